"""Proves that some pods are all sure to be replaced, however ties fall. A trial that this answers is not run."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from podplan.analysis.check.pods import owner_key, pods_in, uses_storage, waiting_pods
from podplan.analysis.check.proofs.fit_bound import FitBound, could_fit_if_empty, evicting_nodes, stays_on
from podplan.apiserver import deletion
from podplan.cluster.plane import ControlPlane
from podplan.controllers.gangs.rules import gang_of
from podplan.controllers.nodes import kubelet, kubelet_volumes
from podplan.controllers.workloads.operators.controller import restarts_with_others
from podplan.model.pods import Pod
from podplan.model.policies import ResourceQuota
from podplan.model.taints import NO_SCHEDULE, UNREACHABLE, UNSCHEDULABLE, Taint, first_match
from podplan.model.workloads import Scalable, StatefulSet
from podplan.scheduler.arrays import Mask
from podplan.scheduler.bounds import CapacityBound, ConflictBound
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.prepared import Rejection
from podplan.simulator import clock

_TAINTS_OF_A_LOST_NODE = [Taint(key=key, effect=NO_SCHEDULE) for key in (UNREACHABLE, UNSCHEDULABLE)]
_MAX_CACHED_BOUNDS = 512
_MAX_PAIRS = 1_000_000
"""With more pairs of shapes to compare, the trial is quicker than the proof."""


class _Replacement(NamedTuple):
    shape: PodShape
    spare_nodes: int


class ReplacementProver:
    """Knows, for a cluster at rest, what each controller would create for a lost pod, and where that could go."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane.fork()
        self._scheduler = scheduler = self._plane.scheduler
        self._evicting = evicting_nodes(scheduler.nodes)
        self._replacements: dict[str, _Replacement | None] = {}
        self._fit = lru_cache(_MAX_CACHED_BOUNDS)(lambda shape: FitBound(scheduler.prepare(shape.example), None))
        self._rejections = lru_cache(_MAX_CACHED_BOUNDS)(self._find_rejections)

    def all_replaced(self, pods: Sequence[Pod], lost: Sequence[str] = ()) -> bool:
        """Return True if the nodes that are not lost have room for a new pod for each of these, with none removed."""
        new_pods: Counter[PodShape] = Counter()
        short_of_nodes: dict[PodShape, None] = {}
        for pod in pods:
            replacement = self._replacement(pod)
            if replacement is None:
                return False
            new_pods[replacement.shape] += 1
            if replacement.spare_nodes < len(pods) + len(lost) + self._waiting.total():
                short_of_nodes[replacement.shape] = None
        if not short_of_nodes:
            return True
        competitors, lost_mask = new_pods.copy(), self._scheduler.nodes.named(lost)
        moving = {*new_pods, *self._waiting, *map(self._scheduler.shape, pods)}
        for shape, count in self._waiting.items():
            if not self._stays_pending(shape, pods, moving, lost_mask):
                competitors[shape] += count
        if len(short_of_nodes) * len(competitors) > _MAX_PAIRS:
            return False
        return all(
            self._fit(shape).guaranteed({**competitors, shape: competitors[shape] - 1}, lost_mask)
            for shape in short_of_nodes
        )

    @cached_property
    def _new_pod_by_owner(self) -> dict[str, Pod]:
        """What each healthy controller creates when it loses a pod, as admission leaves it."""
        plane = self._plane.fork()
        with_quota = {quota.namespace for quota in plane.store.all(ResourceQuota)}
        for pods in plane.store.pods_by_owner():
            active = [pod for pod in pods if pod.active]
            if not active or not all(pod.status.ready for pod in active) or active[0].namespace in with_quota:
                continue
            if isinstance(plane.store.owner(active[0]), Scalable):
                deletion.delete(plane, active[0], grace=0)
        plane.log = []
        clock.run_controllers(plane)
        created = pods_in(event for event in plane.log if not event.old)
        return {owner_key(pod): pod for pod in created if not pod.node}

    @cached_property
    def _waiting(self) -> Counter[PodShape]:
        """The pods that wait already, and might yet take a node."""
        counts = Counter(map(self._scheduler.shape, waiting_pods(self._plane)))
        for shape in list(counts):
            if not could_fit_if_empty(self._scheduler.prepare(shape.example)).any():
                del counts[shape]
        return counts

    def _stays_pending(self, shape: PodShape, removed: Sequence[Pod], moving: set[PodShape], lost: Mask) -> bool:
        """Return True if no node opens for a waiting pod when these pods are removed and the moving ones placed."""
        scheduler, rejected = self._scheduler, lost.copy()
        if shape.spec.preemption_policy != "Never" and scheduler.has_pods_below(shape.priority):
            return False
        for rejection in self._rejections(shape):
            bound = rejection.filter.bound(rejection.scope, moving)
            if isinstance(bound, CapacityBound):
                spare = bound.spare.copy()
                for pod in removed:
                    if pod.node in scheduler.nodes.rows:
                        spare[scheduler.nodes.rows[pod.node]] += scheduler.shape(pod).usage.get(bound.resource, 0)
                rejected |= spare < 0
            elif isinstance(bound, ConflictBound) and not any(map(bound.keys_against, map(scheduler.shape, removed))):
                rejected |= rejection.mask
        return bool(rejected.all())

    def _find_rejections(self, shape: PodShape) -> list[Rejection]:
        prepared = self._scheduler.prepare(shape.example)
        return prepared.rejections(prepared.scope)

    def _replacement(self, old: Pod) -> _Replacement | None:
        """Return the pod that would replace this one, or None if that cannot be told or is not sure to run."""
        key = old.key if uses_storage(old.spec) else owner_key(old)
        if key not in self._replacements:
            self._replacements[key] = self._find_replacement(old)
        return self._replacements[key]

    def _find_replacement(self, old: Pod) -> _Replacement | None:
        plane, pod = self._plane, self._new_pod_by_owner.get(owner_key(old))
        if pod is None or kubelet.readiness_key(plane.store, pod) in plane.dump_info.never_ready:
            return None
        if gang_of(plane, pod) or restarts_with_others(plane, old):
            return None  # other pods need nodes too
        if any(first_match(pod.spec.tolerations, taint) for taint in _TAINTS_OF_A_LOST_NODE):
            return None  # it could be sent back to the node that was lost
        if uses_storage(old.spec) or uses_storage(pod.spec):
            if len(old.claim_names()) != len(pod.claim_names()):
                return None
            reuses_name = isinstance(plane.store.owner(old), StatefulSet)
            if not reuses_name and any(kubelet_volumes.single_node_claims(plane, old)):
                return None  # the old pod may still hold the disk
            pod = replace(old, spec=replace(pod.spec, volumes=old.spec.volumes), node="")  # it keeps its claims
        shape = self._scheduler.shape(pod)
        fit = self._fit(shape)
        if not stays_on(pod, self._scheduler.nodes.where(fit.open & self._evicting)):
            return None
        return _Replacement(shape, fit.spare_nodes(self._waiting))
