"""NodePools with what they can launch, worked out from their specs or, if the dump lacks those, from their nodes."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial

import msgspec
import numpy as np

from podplan.autoscaling import catalog, node_pools
from podplan.autoscaling.karpenter import providers
from podplan.autoscaling.karpenter.memo import Memo
from podplan.autoscaling.karpenter.offerings import (
    INITIALIZED,
    REGISTERED,
    OfferingRow,
    may_have,
    nominal_size,
    rows_of,
    size_in_cpus,
)
from podplan.autoscaling.karpenter.providers import Provider, is_well_known
from podplan.autoscaling.karpenter.requirements import (
    ALIASES,
    Requirements,
    Values,
    merged,
    one_of,
    requirements_from,
)
from podplan.autoscaling.node_pools import POOL_LABEL, NodeClaimSpec, NodeClaimTemplate, NodePoolSpec, PoolRequirement
from podplan.cluster.plane import ControlPlane
from podplan.controllers.nodes.registration import permanent_taints
from podplan.model.base import Labels
from podplan.model.instance_types import CAPACITY_TYPE
from podplan.model.nodes import HOSTNAME, ZONE, Node
from podplan.model.selectors import equal_to
from podplan.scheduler.arrays import LARGEST_AMOUNT, Ints, Mask
from podplan.scheduler.cache.node_arrays import Column

_CACHED_POOLS = 256


def _requirements_of(name: str, spec: NodePoolSpec) -> Requirements:
    """Return what is known of the labels of every new node of a pool."""
    labels = spec.template.metadata.labels | {POOL_LABEL: name, REGISTERED: "true", INITIALIZED: "true"}
    if (node_class := spec.template.spec.node_class_ref) and node_class.group:
        labels[f"{node_class.group}/{node_class.kind.lower()}"] = node_class.name
    found = requirements_from([*spec.template.spec.requirements, *equal_to(labels)])
    return merged(found, {HOSTNAME: one_of("hostname-placeholder")})


class NodePool:
    """A NodePool's spec, with its offerings as arrays. A set of offerings is a mask over `rows`."""

    def __init__(
        self, name: str, spec: NodePoolSpec, provider: Provider, rows: Iterable[OfferingRow], *, priced: bool
    ) -> None:
        """Keep those of the rows that the pool allows. If `priced`, they cost their price, and otherwise their size."""
        self.name = name
        self.spec = spec
        self.provider = provider
        self.taints = spec.template.spec.taints
        self.requirements = _requirements_of(name, spec)
        self._min_values = [(key, values.min_values) for key, values in self.requirements.items() if values.min_values]
        self.column = lru_cache(None)(self._column)
        self.matching = lru_cache(1024)(self._matching)
        self.launched_as = lru_cache(256)(self._launched_as)
        self.outside_zones = lru_cache(16)(self._outside_zones)
        self.capacity = lru_cache(None)(self._capacity)
        self.nominal = lru_cache(None)(self._nominal)
        self.allocatable = lru_cache(None)(self._allocatable)
        self.rows = [] if self._contradicts_itself() else [row for row in rows if self._allows(row)]
        self.label_keys = {key for row in self.rows for key in row.labels}
        self.types = Column([row.type.name for row in self.rows])
        self.sizes = {row.type.name: nominal_size(row.type) for row in self.rows}
        """By the type's name."""
        prices = [math.inf if row.price is None else row.price for row in self.rows]
        self.costs = np.array(prices if priced else [size_in_cpus(self.sizes[row.type.name]) for row in self.rows])

    def _contradicts_itself(self) -> bool:
        """Return True if the pool requires a label for which it leaves no value."""
        template = self.spec.template
        required = [one.key for one in template.spec.requirements if one.operator not in ("NotIn", "DoesNotExist")]
        return any(self.requirements[ALIASES.get(key, key)].is_empty for key in (*required, *template.metadata.labels))

    def _allows(self, row: OfferingRow) -> bool:
        for key, values in self.requirements.items():
            value = row.labels.get(key)
            if (value is not None or self.is_provided(key)) and not may_have(key, values, value):
                return False
        return True

    def is_provided(self, key: str) -> bool:
        """Return True for a label that the provider, and not the NodePool, puts on a node."""
        return is_well_known(self.provider, key)

    def is_well_known(self, key: str) -> bool:
        """Return True for a label that a pod may ask for although the pool does not name it."""
        return key in self.label_keys or self.is_provided(key)

    def _column(self, key: str) -> Column[str]:
        return Column([row.labels.get(key) for row in self.rows])

    def _matching(self, key: str, values: Values) -> Mask:
        if not self.is_well_known(key):
            return self.everything()
        return self.column(key).where(lambda value: may_have(key, values, value))

    def _outside_zones(self, zones: frozenset[str]) -> Mask:
        return self.column(ZONE).where(lambda zone: zone not in zones)

    def _launched_as(self, labels: tuple[tuple[str, str], ...]) -> tuple[Requirements, Mask]:
        """Return the requirements and the offering of a node that has been launched with these labels."""
        exactly = {key: one_of(value) for key, value in labels}
        return {**self.requirements, **exactly}, self.meeting(exactly)

    def _capacity(self, resource: str) -> Ints:
        return _array(row.type.capacity.get(resource, 0) for row in self.rows)

    def _nominal(self, resource: str) -> Ints:
        return _array(self.sizes[row.type.name].get(resource, 0) for row in self.rows)

    def _allocatable(self, resource: str) -> Ints:
        return _array(row.type.allocatable.get(resource, 0) for row in self.rows)

    def everything(self) -> Mask:
        return np.ones(len(self.rows), np.bool_)

    def meeting(self, requirements: Requirements) -> Mask:
        """Return a new mask of the offerings whose labels can meet the requirements."""
        mask = self.everything()
        for key, values in requirements.items():
            mask &= self.matching(key, values)
        return mask

    def of_same_types(self, mask: Mask) -> Mask:
        """Return a mask of every offering of the types that have one in this mask."""
        present = np.zeros(self.types.absent_code + 1, np.bool_)
        present[self.types.codes[mask]] = True
        return present[self.types.codes]

    def values(self, key: str, mask: Mask) -> list[str]:
        """Return the values that a label has on these offerings."""
        column = self.column(key)
        return [column.values[code] for code in np.unique(column.codes[mask & column.present])]

    def below_min_values(self, mask: Mask) -> list[str]:
        """Return the labels of which the types of these offerings have fewer values than the pool's `minValues`."""
        return [key for key, least in self._min_values if len(self.values(key, self.of_same_types(mask))) < least]

    def rows_in(self, mask: Mask) -> Sequence[OfferingRow]:
        """Return the rows that are set in a mask."""
        return [self.rows[index] for index in mask.nonzero()[0].tolist()]


def _array(amounts: Iterable[int]) -> Ints:
    return np.array([min(amount, LARGEST_AMOUNT) for amount in amounts], np.int64)


def dump_nodes(plane: ControlPlane) -> list[Node]:
    """Return the nodes that the dump has, or shows to have been deleted."""
    return plane.cached(dump_nodes, lambda: [*plane.loaded.all(Node), *plane.dump_info.deleted_nodes])


def has_prices(plane: ControlPlane) -> bool:
    """Return True if --instance-types gives any price."""
    offerings = (offering for one in plane.assumptions.instance_types for offering in one.offerings)
    return plane.cached(has_prices, lambda: any(offering.price is not None for offering in offerings))


def _inferred_spec(nodes: Sequence[Node]) -> NodePoolSpec:
    """Return a spec that would launch nodes like these, for a dump that lacks the real one."""
    own = [
        {key: value for key, value in node.labels.items() if key not in catalog.type_of(node).labels} for node in nodes
    ]
    keys = sorted(set.intersection(*map(set, own)) - {HOSTNAME, ZONE, providers.ZONE_ID, *ALIASES})
    requirements = [
        PoolRequirement(key=key, operator="In", values=tuple({labels[key]: None for labels in own}))
        for key in keys
        if not key.startswith(catalog.TYPE_LABEL_PREFIXES)
    ]
    taints = min(map(permanent_taints, nodes), key=len)
    return NodePoolSpec(template=NodeClaimTemplate(spec=NodeClaimSpec(taints=taints, requirements=tuple(requirements))))


def _rows_like(
    plane: ControlPlane, provider: Provider, nodes: Sequence[Node], zones: dict[str, Labels]
) -> Iterator[OfferingRow]:
    """Yield the offerings of the types that these nodes have, in their zones."""
    types = {one.name: one for one in map(catalog.type_of, nodes)}
    capacity_types = {catalog.capacity_type_of(node.labels) for node in nodes}
    for row in rows_of(provider, types.values(), {node.zone: zones.get(node.zone, {}) for node in nodes}):
        if row.labels[CAPACITY_TYPE] in capacity_types:
            yield row._replace(price=catalog.price_of(plane, row.labels))


def _build(plane: ControlPlane, name: str, listed: NodePoolSpec | None, zones: dict[str, Labels]) -> NodePool:
    nodes = [node for node in dump_nodes(plane) if node.labels.get(POOL_LABEL) == name]
    spec = listed or _inferred_spec(nodes)
    provider = providers.provider_of(spec, nodes or dump_nodes(plane))
    if listed:
        rows = rows_of(provider, providers.instance_types(plane, spec, provider, nodes), zones)
    else:
        rows = _rows_like(plane, provider, nodes, zones)
    return NodePool(name, spec, provider, rows, priced=has_prices(plane))


def _warn_about_types(plane: ControlPlane, pool: NodePool, *, is_listed: bool) -> None:
    """Warn if a NodePool allows no instance type, or names a family that may not exist."""
    if is_listed and not pool.rows:
        source = "of --instance-types" if plane.assumptions.instance_types else "that podplan knows"
        plane.warnings.add(f"these NodePools allow no instance type {source}, so they launch nothing", pool.name)
    elif not plane.assumptions.instance_types:
        for family in catalog.unconfirmed_families(plane, pool.spec):
            plane.warnings.add("these instance families are taken to exist, and are sized by their names", family)


def resolve_pools(plane: ControlPlane, names: Iterable[str], specs: Mapping[str, NodePoolSpec]) -> dict[str, NodePool]:
    """Return those of the named NodePools that exist, in the order in which Karpenter tries them.

    A pool is the same object, in a plane and all its forks, for as long as nothing that it depends on changes.
    """
    memo = plane.cached(resolve_pools, lambda: Memo(_CACHED_POOLS))
    zones = memo(msgspec.json.encode(specs), lambda: providers.zone_labels(dump_nodes(plane), specs.values()))
    lists_pools = plane.store.has_any([node_pools.KIND]) or plane.loaded.has_any([node_pools.KIND])
    pools = []
    for name in names:
        spec = specs.get(name)
        if spec or not lists_pools:
            node_class = node_pools.node_class_hash(plane.store, spec) if spec else ""
            key = name, msgspec.json.encode(spec), node_class, tuple(zones)
            pools.append(memo(key, partial(_build, plane, name, spec, zones)))
    pools.sort(key=lambda pool: (pool.spec.weight, pool.name), reverse=True)
    for pool in pools:
        _warn_about_types(plane, pool, is_listed=pool.name in specs)
    return {pool.name: pool for pool in pools}
