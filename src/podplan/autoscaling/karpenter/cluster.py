"""The cluster as Karpenter sees it at one instant: its NodePools' offerings, its nodes, and its DaemonSets."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from boltons.cacheutils import LRU  # type: ignore[import-untyped]

from podplan.autoscaling import catalog, node_pools
from podplan.autoscaling.base import DRAINS, failed_zones
from podplan.autoscaling.karpenter import pods, providers
from podplan.autoscaling.karpenter.offerings import INITIALIZED, OfferingRow, PoolOfferings, rows_of
from podplan.autoscaling.karpenter.options import read_options
from podplan.autoscaling.karpenter.pods import PodNeeds
from podplan.autoscaling.karpenter.requirements import ALIASES, Requirements, Values, incompatibility
from podplan.autoscaling.node_pools import POOL_LABEL, NodeClaimSpec, NodeClaimTemplate, NodePool, PoolRequirement
from podplan.autoscaling.pools import Pool
from podplan.cluster.plane import ControlPlane
from podplan.controllers.nodes.registration import permanent_taints
from podplan.model.base import Labels
from podplan.model.instance_types import CAPACITY_TYPE
from podplan.model.limits import MAX_GROUP_NODES
from podplan.model.nodes import HOSTNAME, ZONE, Node
from podplan.model.pods import Pod
from podplan.model.quantities import Amounts, amounts
from podplan.model.requests import requests_of
from podplan.model.taints import EFFECTS, HARD_EFFECTS, PREFER_NO_SCHEDULE, Taint, Toleration, untolerated
from podplan.model.workloads import DaemonSet
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cache.matching import with_untolerated_taint
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, allocatable, cached, label_column
from podplan.scheduler.cache.shapes import HostPort, PodShape

Value = TypeVar("Value")

NODES = "nodes"
"""The resource under which a NodePool's limits count its nodes."""

_CACHED_SHAPES, _CACHED_VALUES = 16384, 256


class Overhead(NamedTuple):
    """What the DaemonSets take on each of a pool's offerings."""

    requests: dict[str, Ints]
    host_ports: list[tuple[HostPort, Mask]]
    room: dict[str, Ints]
    """By resource, what is left for other pods. It is filled on use."""


@cached(NodeField.LABELS)
def _allowing(nodes: NodeArrays, key: str, values: Values) -> Mask:
    return label_column(nodes, key).where(values.allows)


@cached(NodeField.NONE)
def _rows_by_name(nodes: NodeArrays) -> Ints:
    return np.array([nodes.rows[name] for name in sorted(nodes.rows)], np.int64)


def counted_in_limits(node: Node) -> Amounts:
    """Return what a node counts for in its pool's limits."""
    return node.capacity | {NODES: 1}


def _inferred_pool(nodes: Sequence[Node]) -> NodePool:
    """Return a NodePool that would launch nodes like these, for a dump that lacks the real one."""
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
    return NodePool(template=NodeClaimTemplate(spec=NodeClaimSpec(taints=taints, requirements=tuple(requirements))))


class _Caches:
    """What a plane and all its forks share. Each entry is keyed on everything that it depends on."""

    def __init__(self, plane: ControlPlane) -> None:
        self.options = read_options(plane)
        self.dump_nodes = [*plane.loaded.all(Node), *plane.dump_info.deleted_nodes]
        self.label_keys = {key for node in self.dump_nodes for key in node.labels}
        self.needs = lru_cache(_CACHED_SHAPES)(self._needs)
        self._values: dict[Hashable, Any] = LRU(_CACHED_VALUES)
        self.latest: tuple[Hashable, ClusterState] | None = None

    def _needs(self, shape: PodShape) -> PodNeeds:
        spec = pods.without_preferences(shape.spec) if self.options.ignores_preferences else shape.spec
        return PodNeeds(shape, spec)

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._values:
            self._values[key] = compute()
        value: Value = self._values[key]
        return value


class ClusterState:
    """Karpenter's cluster state. It is valid until the plane is next written. Get one from `cluster_of`."""

    def __init__(self, plane: ControlPlane, pools: Sequence[Pool], caches: _Caches) -> None:
        self.plane = plane
        self.pools = {pool.name: pool for pool in pools}
        self.options = caches.options
        self.dump_nodes = caches.dump_nodes
        self.dump_label_keys = caches.label_keys
        """The keys of all the labels that the dump's nodes have."""
        self.specs = node_pools.read_node_pools(plane)
        """The NodePools that the cluster has, by name."""
        self.priced = plane.cached("has prices", lambda: _has_prices(plane))
        self.nodes = plane.scheduler.nodes
        self._caches = caches
        self._memo: dict[Hashable, Any] = {}
        self._overheads: dict[PoolOfferings, Overhead] = {}
        deleted = [node.key for node in self.nodes if node.metadata.deletion_timestamp]
        self.staying = ~self.nodes.named([*DRAINS(plane), *deleted])
        """A mask of the nodes that are not being removed."""

    def memo(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return a value that is computed once for this instant."""
        if key not in self._memo:
            self._memo[key] = compute()
        value: Value = self._memo[key]
        return value

    def memo_for_pools(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return a value that is computed once for as long as the NodePools and the DaemonSets stay as they are."""
        values: dict[Hashable, Value] = self._memo_for_pools
        if key not in values:
            if len(values) >= _CACHED_SHAPES:
                values.clear()
            values[key] = compute()
        return values[key]

    @cached_property
    def _memo_for_pools(self) -> dict[Hashable, Any]:
        return self._caches.get((*self.provisioning, self._daemons_key), dict)

    # NodePools

    @cached_property
    def offerings(self) -> dict[str, PoolOfferings]:
        """The offerings of each NodePool that exists, in the order in which Karpenter tries them."""
        lists_pools = self.plane.store.has_any([node_pools.KIND]) or self.plane.loaded.has_any([node_pools.KIND])
        found = [self._offerings(name) for name in self.pools if name in self.specs or not lists_pools]
        found.sort(key=lambda one: (one.spec.weight, one.name), reverse=True)
        for one in found:
            self._warn_about_types(one)
        return {one.name: one for one in found}

    def _warn_about_types(self, pool: PoolOfferings) -> None:
        """Warn if a NodePool allows no instance type, or names a family that may not exist."""
        plane = self.plane
        if pool.name in self.specs and not pool.rows:
            source = "of --instance-types" if plane.assumptions.instance_types else "that podplan knows"
            plane.warnings.add(f"these NodePools allow no instance type {source}, so they launch nothing", pool.name)
        elif not plane.assumptions.instance_types:
            for family in catalog.unconfirmed_families(plane, pool.spec):
                plane.warnings.add("these instance families are taken to exist, and are sized by their names", family)

    @cached_property
    def provisioning(self) -> list[PoolOfferings]:
        """The pools that launch nodes for pods."""
        return [one for one in self.offerings.values() if one.spec.ready and one.spec.replicas is None]

    @cached_property
    def tolerates_preferences(self) -> bool:
        """True if a pod's last relaxation is to tolerate PreferNoSchedule taints."""
        return any(taint.effect == PREFER_NO_SCHEDULE for pool in self.provisioning for taint in pool.taints)

    @cached_property
    def _zones(self) -> dict[str, Labels]:
        specs = msgspec.json.encode(self.specs)
        return self._caches.get(specs, lambda: providers.zone_labels(self.dump_nodes, self.specs.values()))

    def _offerings(self, name: str) -> PoolOfferings:
        spec = self.specs.get(name)

        def build() -> PoolOfferings:
            nodes = [node for node in self.dump_nodes if node.labels.get(POOL_LABEL) == name]
            pool = spec or _inferred_pool(nodes)
            provider = providers.provider_of(pool, nodes or self.dump_nodes)
            if spec:
                rows = rows_of(provider, providers.instance_types(self.plane, pool, provider, nodes), self._zones)
            else:
                rows = self._rows_like(provider, nodes)
            return PoolOfferings(name, pool, provider, rows, priced=self.priced)

        node_class = node_pools.node_class_hash(self.plane.store, spec) if spec else ""
        return self._caches.get((name, msgspec.json.encode(spec), node_class, tuple(self._zones)), build)

    def _rows_like(self, provider: providers.Provider, nodes: Sequence[Node]) -> Iterator[OfferingRow]:
        """Yield the offerings of the types that these nodes have, in their zones."""
        types = {one.name: one for one in map(catalog.type_of, nodes)}
        zones = {node.zone: self._zones.get(node.zone, {}) for node in nodes}
        capacity_types = {catalog.capacity_type_of(node.labels) for node in nodes}
        for row in rows_of(provider, types.values(), zones):
            if row.labels[CAPACITY_TYPE] in capacity_types:
                yield row._replace(price=catalog.price_of(self.plane, row.labels))

    @cached_property
    def failed_zones(self) -> set[str]:
        return failed_zones(self.plane)

    def available(self, pool: PoolOfferings) -> Mask:
        """Return a mask of the pool's offerings that can be launched now: those outside failed zones."""
        return self.memo((ClusterState.available, pool), lambda: pool.column(ZONE).where(self._is_alive))

    def _is_alive(self, zone: str | None) -> bool:
        return zone not in self.failed_zones

    def members(self, name: str) -> Mask:
        """Return a mask of a pool's nodes."""
        return _allowing(self.nodes, POOL_LABEL, Values(frozenset([name])))

    def remaining(self, pool: PoolOfferings) -> Amounts:
        """Return what the nodes that stay leave of each of the pool's limits."""

        def count() -> Amounts:
            max_size = self.pools[pool.name].max_size
            limits = amounts(pool.spec.limits)
            limits[NODES] = min(limits.get(NODES, MAX_GROUP_NODES), MAX_GROUP_NODES if max_size is None else max_size)
            members = self.members(pool.name) & self.staying
            if len(limits) == 1:
                return {NODES: limits[NODES] - int(members.sum())}
            used: Counter[str] = Counter()
            for node in self.nodes.where(members):
                used.update(counted_in_limits(node))
            return {resource: limit - used[resource] for resource, limit in limits.items()}

        return self.memo((ClusterState.remaining, pool), count)

    # DaemonSets

    @cached_property
    def _daemons(self) -> tuple[tuple[DaemonSet, Amounts, Sequence[HostPort]], ...]:
        """Each DaemonSet with the requests and host ports of one of its pods, which admission may have added to."""
        found: list[tuple[DaemonSet, Amounts, Sequence[HostPort]]] = []
        for owner in self.plane.all(DaemonSet):
            pod = next(iter(self.plane.store.pods_of(owner).values()), None)
            if pod:
                shape = self.plane.scheduler.shape(pod)
                found.append((owner, shape.requests, shape.host_ports))
            else:
                spec = owner.spec.template.spec
                found.append((owner, requests_of(spec), self.plane.scheduler.shape(Pod(spec=spec)).host_ports))
        return tuple(found)

    @cached_property
    def _daemons_key(self) -> Hashable:
        return tuple((owner.spec.template, tuple(requests.items())) for owner, requests, _ in self._daemons)

    def overhead(self, pool: PoolOfferings) -> Overhead:
        """Return what the DaemonSets take. One counts on a type if it could run on any node of that type."""

        def build() -> Overhead:
            overhead = Overhead({}, [], {})
            for owner, requests, host_ports in self._daemons:
                spec = owner.spec.template.spec
                runs = ~pool.everything()
                for term in pods.node_terms(spec):
                    if not incompatibility(pool.requirements, term, pool.is_well_known):
                        runs |= pool.of_same_types(pool.meeting(term))
                if not untolerated(pool.taints, spec.tolerations, HARD_EFFECTS):
                    for resource, amount in (requests | {"pods": 1}).items():
                        overhead.requests[resource] = overhead.requests.get(resource, 0) + runs * amount
                    overhead.host_ports.extend((port, runs) for port in host_ports)
            return overhead

        if pool not in self._overheads:
            self._overheads[pool] = self._caches.get((ClusterState.overhead, pool, self._daemons_key), build)
        return self._overheads[pool]

    def room(self, pool: PoolOfferings, resource: str) -> Ints:
        """Return how much of a resource each of the pool's offerings has for pods other than DaemonSets'."""
        overhead = self.overhead(pool)
        if resource not in overhead.room:
            overhead.room[resource] = pool.allocatable(resource) - overhead.requests.get(resource, 0)
        return overhead.room[resource]

    # Nodes

    def startup_taints(self, node: Node) -> list[Taint]:
        """Return the startup taints that keep a node from being initialized."""
        spec = self.specs.get(node.labels.get(POOL_LABEL, ""))
        if spec is None or INITIALIZED in node.labels:
            return []
        listed = {(taint.key, taint.effect) for taint in spec.template.spec.startup_taints}
        return [taint for taint in node.spec.taints if (taint.key, taint.effect) in listed]

    @cached_property
    def starting(self) -> Mask:
        """A mask of the nodes that still have startup taints."""
        if not any(spec.template.spec.startup_taints for spec in self.specs.values()):
            return self.nodes.full(False)
        return self.nodes.named(node.name for node in self.nodes if self.startup_taints(node))

    @cached_property
    def order(self) -> Ints:
        """The rows of the nodes in the order in which they are tried: initialized ones first, and then by name."""
        by_name = _rows_by_name(self.nodes)
        return by_name[np.argsort(self.starting[by_name], kind="stable")]

    def free(self, resource: str) -> Ints:
        """Return a new array of each node's allocatable amount, less its pods' requests."""
        return allocatable(self.nodes, resource) - self.plane.scheduler.scope.used(resource)

    def meeting(self, requirements: Requirements) -> Mask:
        """Return a new mask of the nodes whose labels meet the requirements."""
        mask = self.nodes.full(True)
        for key, values in requirements.items():
            mask &= _allowing(self.nodes, key, values)
        return mask

    def tolerated(self, tolerations: tuple[Toleration, ...]) -> Mask:
        """Return a new mask of the nodes with no untolerated taint of any effect, startup taints aside."""
        mask = ~with_untolerated_taint(self.nodes, tolerations, EFFECTS)
        for node in self.nodes.where(self.starting):
            lasting = [taint for taint in node.spec.taints if taint not in self.startup_taints(node)]
            mask[self.nodes.rows[node.name]] = not untolerated(lasting, tolerations, EFFECTS)
        return mask

    def suitable(self, needs: PodNeeds) -> Mask:
        """Return a mask of the nodes whose taints and labels suit a pod and its volumes. Do not modify it."""
        mask: Mask | None = self._memo.get(needs)
        if mask is None:
            mask = self.tolerated(needs.spec.tolerations)
            if needs.requirements:
                mask &= self.meeting(needs.requirements)
            if needs.shape.claims:
                mask &= np.logical_or.reduce([self.meeting(one) for one in self.volume_alternatives(needs.shape)])
            self._memo[needs] = mask
        return mask

    # Pods

    def needs(self, shape: PodShape) -> PodNeeds:
        """Return what pods of this shape need before any preference is relaxed."""
        return self._caches.needs(shape)

    def volume_alternatives(self, shape: PodShape) -> list[Requirements]:
        return self.memo((ClusterState.volume_alternatives, shape), lambda: pods.volume_alternatives(self.plane, shape))


def _has_prices(plane: ControlPlane) -> bool:
    return any(offering.price is not None for one in plane.assumptions.instance_types for offering in one.offerings)


def cluster_of(plane: ControlPlane, pools: Sequence[Pool]) -> ClusterState:
    """Return Karpenter's view of the plane as it is now, with these pools."""
    caches = plane.cached("karpenter", lambda: _Caches(plane))
    key = plane, plane.version, plane.now, tuple(DRAINS(plane)), tuple((pool.name, pool.max_size) for pool in pools)
    if caches.latest is None or caches.latest[0] != key:
        caches.latest = key, ClusterState(plane, pools, caches)
    return caches.latest[1]
