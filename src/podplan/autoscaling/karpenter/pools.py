"""Works out what each NodePool can launch: from its spec or, if the dump lacks that, from its nodes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import msgspec

from podplan.autoscaling import catalog, node_pools
from podplan.autoscaling.karpenter import providers
from podplan.autoscaling.karpenter.memo import Memo
from podplan.autoscaling.karpenter.offerings import NodePool, OfferingRow, rows_of
from podplan.autoscaling.karpenter.requirements import ALIASES
from podplan.autoscaling.node_pools import POOL_LABEL, NodeClaimSpec, NodeClaimTemplate, NodePoolSpec, PoolRequirement
from podplan.cluster.plane import ControlPlane
from podplan.controllers.nodes.registration import permanent_taints
from podplan.model.base import Labels
from podplan.model.instance_types import CAPACITY_TYPE
from podplan.model.nodes import HOSTNAME, ZONE, Node

_CACHED_POOLS = 256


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
    plane: ControlPlane, provider: providers.Provider, nodes: Sequence[Node], zones: dict[str, Labels]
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


def resolve(plane: ControlPlane, names: Iterable[str], specs: Mapping[str, NodePoolSpec]) -> dict[str, NodePool]:
    """Return those of the named NodePools that exist, in the order in which Karpenter tries them.

    A pool is the same object, in a plane and all its forks, for as long as nothing that it depends on changes.
    """
    memo = plane.cached(resolve, lambda: Memo(_CACHED_POOLS))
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
