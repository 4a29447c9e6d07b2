"""Proves that some pods are all sure to be replaced, however ties fall. A trial that this answers is not run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from podplan.analysis.check.pods import owner_key, pods_in, uses_storage, waiting_pods
from podplan.analysis.check.proofs.fit_bound import (
    FitBound,
    could_fit_if_empty,
    evicting_nodes,
    only_domain,
    spread_filters,
    stays_on,
)
from podplan.apiserver import deletion
from podplan.cluster.plane import ControlPlane
from podplan.controllers.gangs.rules import gang_of
from podplan.controllers.nodes import kubelet, kubelet_volumes
from podplan.controllers.workloads.operators.controller import restarts_with_others
from podplan.controllers.workloads.statefulset import POD_INDEX, POD_NAME
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.policies import ResourceQuota
from podplan.model.taints import NO_SCHEDULE, UNREACHABLE, UNSCHEDULABLE, Taint, first_match
from podplan.model.workloads import Scalable, StatefulSet
from podplan.scheduler.arrays import Mask
from podplan.scheduler.bounds import CapacityBound, ConflictBound
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.filters import Filter
from podplan.scheduler.prepared import Rejection
from podplan.simulator import clock

_TAINTS_OF_A_LOST_NODE = [Taint(key=key, effect=NO_SCHEDULE) for key in (UNREACHABLE, UNSCHEDULABLE)]
_MAX_CACHED_BOUNDS = 512
_MAX_PAIRS = 1_000_000
"""With more pairs of shapes to compare, the trial is quicker than the proof."""


class _Replacement(NamedTuple):
    shape: PodShape
    spare_nodes: int


def _has_two_templates(owner: StatefulSet) -> bool:
    """Return True if a partition makes the template of a new pod depend on its ordinal."""
    is_updating = owner.status.current_revision != owner.status.update_revision
    return is_updating and owner.spec.update_strategy.rolling_update.partition > 0


class ReplacementProver:
    """Knows, for a cluster at rest, what each controller would create for a lost pod, and where that could go."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane.fork()
        self._with_lost_pods = plane.fork()
        self._new_pods: dict[str, Pod | None] = {}
        self._scheduler = scheduler = self._plane.scheduler
        self._evicting = evicting_nodes(scheduler.nodes)
        self._replacements: dict[str, _Replacement | None] = {}
        self._fit = lru_cache(_MAX_CACHED_BOUNDS)(self._find_fit)
        self._rejections = lru_cache(_MAX_CACHED_BOUNDS)(self._find_rejections)

    def all_replaced(self, pods: Sequence[Pod], lost: Sequence[str] = ()) -> bool:
        """Return True if the nodes that are not lost have room for a new pod for each of these, with none removed."""
        old_and_new: list[tuple[PodShape, PodShape]] = []
        short_of_nodes: dict[PodShape, None] = {}
        for pod in pods:
            replacement = self._replacement(pod)
            if replacement is None:
                return False
            old_and_new.append((self._scheduler.shape(pod), replacement.shape))
            if replacement.spare_nodes < len(pods) + len(lost) + self._waiting.total():
                short_of_nodes[replacement.shape] = None
        if not short_of_nodes:
            return True
        competitors, lost_mask = Counter(new for _, new in old_and_new), self._scheduler.nodes.named(lost)
        moving = {*chain.from_iterable(old_and_new), *self._waiting}
        removed = [(pod.node, old) for pod, (old, _) in zip(pods, old_and_new, strict=True)]
        for shape, count in self._waiting.items():
            if not self._stays_pending(shape, removed, moving, lost_mask):
                competitors[shape] += count
        if len(short_of_nodes) * len(competitors) > _MAX_PAIRS:
            return False
        return all(
            self._fit(shape, *self._spread_filters_sure_to_pass(shape, old_and_new, lost_mask)).guaranteed(
                {**competitors, shape: competitors[shape] - 1}, lost_mask
            )
            for shape in short_of_nodes
        )

    def _find_fit(self, shape: PodShape, *passing: Filter) -> FitBound:
        return FitBound(self._scheduler.prepare(shape.example), None, passing)

    def _spread_filters_sure_to_pass(
        self, shape: PodShape, old_and_new: list[tuple[PodShape, PodShape]], lost: Mask
    ) -> Iterator[Filter]:
        """Yield the spread filters that a pod is sure to pass, because it can only return to the lost nodes' domain.

        That domain is within maxSkew now, and gets back no more pods than it loses.
        """
        prepared = self._scheduler.prepare(shape.example)
        for one, skew in spread_filters(prepared).items():
            code = only_domain(lost | ~prepared.statically_rejected(), skew.domains) if lost.any() else None
            if code is not None and skew.counter.sums()[code] - skew.minimum() <= skew.constraint.max_skew:
                weight = skew.counter.query.weight
                if all(weight(new) <= weight(old) for old, new in old_and_new) and not any(map(weight, self._waiting)):
                    yield one

    def _new_pod_for(self, old: Pod) -> Pod | None:
        """Return what the pod's controller creates when it loses a pod, as admission leaves it."""
        key = owner_key(old)
        if key not in self._new_pods:
            created = self._lose_a_pod(self._plane.store.owner(old))
            self._new_pods[key] = next((pod for pod in created if owner_key(pod) == key and not pod.node), None)
        return self._new_pods[key]

    def _lose_a_pod(self, owner: Object | None) -> list[Pod]:
        """Delete one pod of a healthy controller that no quota limits, and return the pods that are then created."""
        plane = self._with_lost_pods
        if not isinstance(owner, Scalable) or any(plane.store.all(ResourceQuota, owner.namespace)):
            return []
        active = [pod for pod in plane.store.pods_of(owner).values() if pod.active]
        if not active or not all(pod.status.ready for pod in active):
            return []
        plane.log = []
        deletion.delete(plane, active[0], grace=0)
        clock.run_controllers(plane)
        return pods_in(event for event in plane.log if not event.old)

    @cached_property
    def _waiting(self) -> Counter[PodShape]:
        """The pods that wait already, and might yet take a node."""
        counts = Counter(map(self._scheduler.shape, waiting_pods(self._plane)))
        for shape in list(counts):
            if not could_fit_if_empty(self._scheduler.prepare(shape.example)).any():
                del counts[shape]
        return counts

    def _stays_pending(
        self, shape: PodShape, removed: list[tuple[str, PodShape]], moving: set[PodShape], lost: Mask
    ) -> bool:
        """Return True if no node opens for a waiting pod when these pods leave their nodes and moving ones come."""
        scheduler, rejected = self._scheduler, lost.copy()
        if shape.spec.preemption_policy != "Never" and scheduler.has_pods_below(shape.priority):
            return False
        for rejection in self._rejections(shape):
            bound = rejection.filter.bound(rejection.scope, moving)
            if isinstance(bound, CapacityBound):
                spare = bound.spare.copy()
                for node, old in removed:
                    if node in scheduler.nodes.rows:
                        spare[scheduler.nodes.rows[node]] += old.usage.get(bound.resource, 0)
                rejected |= spare < 0
            elif isinstance(bound, ConflictBound) and not any(bound.keys_against(old) for _, old in removed):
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
        plane, pod = self._plane, self._new_pod_for(old)
        if pod is None or kubelet.readiness_key(plane.store, pod) in plane.dump_info.never_ready:
            return None
        if gang_of(plane, pod) or restarts_with_others(plane, old):
            return None  # other pods need nodes too
        if any(first_match(pod.spec.tolerations, taint) for taint in _TAINTS_OF_A_LOST_NODE):
            return None  # it could be sent back to the node that was lost
        owner = plane.store.owner(old)
        if isinstance(owner, StatefulSet) and _has_two_templates(owner):
            return None
        if uses_storage(old.spec) or uses_storage(pod.spec):
            if len(old.claim_names()) != len(pod.claim_names()):
                return None
            if not isinstance(owner, StatefulSet) and any(kubelet_volumes.single_node_claims(plane, old)):
                return None  # it has another name, so the old pod may still hold the disk
            labels = pod.labels | {key: old.labels[key] for key in (POD_NAME, POD_INDEX) if key in old.labels}
            spec = replace(pod.spec, volumes=old.spec.volumes)  # it keeps its claims
            pod = replace(old, metadata=replace(old.metadata, labels=labels), spec=spec, node="")
        shape = self._scheduler.shape(pod)
        fit = self._fit(shape)
        if not stays_on(pod, self._scheduler.nodes.where(fit.open & self._evicting)):
            return None
        return _Replacement(shape, fit.spare_nodes(self._waiting))
