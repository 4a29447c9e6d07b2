"""The cluster as Karpenter sees it at one instant. It holds what all the plans of that instant share."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property, lru_cache

from podplan.autoscaling import node_pools
from podplan.autoscaling.base import DRAINS, failed_zones
from podplan.autoscaling.karpenter import pods
from podplan.autoscaling.karpenter.daemons import DaemonOverhead, DaemonPod, daemon_pods
from podplan.autoscaling.karpenter.existing_nodes import ExistingNodes
from podplan.autoscaling.karpenter.memo import Memo
from podplan.autoscaling.karpenter.options import read_options
from podplan.autoscaling.karpenter.pods import PodNeeds, PodToPlace
from podplan.autoscaling.karpenter.pools import NodePool, has_prices, resolve_pools
from podplan.autoscaling.karpenter.requirements import Requirements
from podplan.autoscaling.pools import Pool
from podplan.cluster.plane import ControlPlane
from podplan.model.limits import MAX_GROUP_NODES
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.quantities import Amounts, amounts
from podplan.model.taints import PREFER_NO_SCHEDULE
from podplan.scheduler.arrays import Mask
from podplan.scheduler.cache.shapes import PodShape

NODES = "nodes"
"""The resource under which a NodePool's limits count its nodes."""

_CACHED_SHAPES, _CACHED_SETS_OF_POOLS = 16384, 64


def counted_in_limits(node: Node) -> Amounts:
    """Return what a node counts for in its pool's limits."""
    return node.capacity | {NODES: 1}


class _Caches:
    """What a plane and all its forks share. Each entry is keyed on everything that it depends on."""

    def __init__(self, plane: ControlPlane) -> None:
        self.options = read_options(plane)
        self.needs = lru_cache(_CACHED_SHAPES)(self._needs)
        self.memos = Memo(_CACHED_SETS_OF_POOLS)
        self.latest: tuple[Hashable, ClusterState] | None = None

    def _needs(self, shape: PodShape) -> PodNeeds:
        spec = pods.without_preferences(shape.spec) if self.options.ignores_preferences else shape.spec
        return PodNeeds(shape, spec)


class ClusterState:
    """Karpenter's cluster state. It is valid until the plane is next written. Get one from `cluster_of`."""

    def __init__(self, plane: ControlPlane, autoscaled: Sequence[Pool], caches: _Caches) -> None:
        self.plane = plane
        self.autoscaled = {one.name: one for one in autoscaled}
        """By a NodePool's name, what any autoscaler is told of a pool: its `--grow` maximum and its template nodes."""
        self.options = caches.options
        self.specs = node_pools.read_node_pools(plane)
        """Those of the NodePools that the cluster has, by name."""
        self.priced = has_prices(plane)
        self.nodes = plane.scheduler.nodes
        self.existing = ExistingNodes(plane, self.specs)
        self.memo = Memo()
        """For values that hold for this instant."""
        self._caches = caches

    @cached_property
    def memo_for_pools(self) -> Memo:
        """For values that hold for as long as the NodePools and the DaemonSets stay as they are."""
        return self._caches.memos((*self.provisioning_pools, self._daemons), lambda: Memo(_CACHED_SHAPES))

    @cached_property
    def pools(self) -> dict[str, NodePool]:
        """By name, in the order in which Karpenter tries them."""
        return resolve_pools(self.plane, self.autoscaled, self.specs)

    @cached_property
    def provisioning_pools(self) -> list[NodePool]:
        """The pools that launch nodes for pods."""
        return [one for one in self.pools.values() if one.spec.ready and one.spec.replicas is None]

    @cached_property
    def tolerates_preferences(self) -> bool:
        """True if a pod's last relaxation is to tolerate PreferNoSchedule taints."""
        return any(taint.effect == PREFER_NO_SCHEDULE for pool in self.provisioning_pools for taint in pool.taints)

    @cached_property
    def failed_zones(self) -> frozenset[str]:
        return frozenset(failed_zones(self.plane))

    def available(self, pool: NodePool) -> Mask:
        """Return a mask of the pool's offerings that can be launched now: those outside failed zones."""
        return pool.outside_zones(self.failed_zones)

    def remaining(self, pool: NodePool) -> Amounts:
        """Return what the nodes that stay leave of each of the pool's limits."""

        def count() -> Amounts:
            max_size = self.autoscaled[pool.name].max_size
            limits = amounts(pool.spec.limits)
            limits[NODES] = min(limits.get(NODES, MAX_GROUP_NODES), MAX_GROUP_NODES if max_size is None else max_size)
            members = self.existing.staying_in(pool.name)
            if len(limits) == 1:
                return {NODES: limits[NODES] - int(members.sum())}
            used: Counter[str] = Counter()
            for node in self.nodes.where(members):
                used.update(counted_in_limits(node))
            return {resource: limit - used[resource] for resource, limit in limits.items()}

        return self.memo((ClusterState.remaining, pool), count)

    @cached_property
    def _daemons(self) -> tuple[DaemonPod, ...]:
        return tuple(daemon_pods(self.plane))

    def overhead(self, pool: NodePool) -> DaemonOverhead:
        return self.memo_for_pools(pool, lambda: DaemonOverhead(pool, self._daemons))

    @cached_property
    def exhausted_budgets(self) -> set[str]:
        """The keys of the PodDisruptionBudgets that allow no disruption."""
        return {one.key for one in self.plane.all(PodDisruptionBudget) if one.status.disruptions_allowed <= 0}

    def needs(self, pod: Pod) -> PodNeeds:
        """Return what a pod needs before any preference is relaxed."""
        return self._caches.needs(self.plane.scheduler.shape(pod))

    def needs_of_bound_pod(self, pod: Pod) -> PodNeeds:
        """Return `needs` from the scheduler's cached shape. The pod must be the store's current version."""
        shape = self.plane.scheduler.pods_on(pod.node).get(pod.key)
        return self._caches.needs(shape) if shape else self.needs(pod)

    def to_place(self, waiting: Iterable[Pod]) -> list[PodToPlace]:
        """Return pods as a plan takes them."""
        return [pods.pod_to_place(pod, self.needs(pod)) for pod in waiting]

    def volume_alternatives(self, shape: PodShape) -> list[Requirements]:
        return self.memo((ClusterState.volume_alternatives, shape), lambda: pods.volume_alternatives(self.plane, shape))


def cluster_of(plane: ControlPlane, autoscaled: Sequence[Pool]) -> ClusterState:
    """Return Karpenter's view of the plane as it is now, in which it manages these pools."""
    caches = plane.cached("karpenter", lambda: _Caches(plane))
    key = plane, plane.version, plane.now, tuple(DRAINS(plane)), tuple((one.name, one.max_size) for one in autoscaled)
    if caches.latest is None or caches.latest[0] != key:
        caches.latest = key, ClusterState(plane, autoscaled, caches)
    return caches.latest[1]
