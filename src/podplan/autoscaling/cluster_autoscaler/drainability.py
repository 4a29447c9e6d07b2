"""The drainability rules: whether a pod blocks the removal of its node."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec

from podplan.apiserver import eviction
from podplan.autoscaling.base import FAILED_DRAINS, Kept, Obstacle
from podplan.autoscaling.cluster_autoscaler.context import AutoscalingContext
from podplan.cluster.budgets import budget_keys, budgets_over, how_to_allow_disruption
from podplan.cluster.observed.cluster_autoscaler import ANNOTATIONS
from podplan.model.base import Part
from podplan.model.documents import DIGEST
from podplan.model.pods import Pod
from podplan.model.podspec import Present
from podplan.model.workloads import Scalable

SAFE_TO_EVICT = f"{ANNOTATIONS}safe-to-evict"
SAFE_VOLUMES = f"{ANNOTATIONS}safe-to-evict-local-volumes"
LOCAL_STORAGE = "BlockedByPod/LocalStorageRequested"
"""The `reason` of a node that a pod's local volumes keep."""

_REPLICATED_KINDS = ("ReplicaSet", "ReplicationController", "StatefulSet", "Job")
_ANNOTATE = f'annotate the pod with {SAFE_TO_EVICT}: "true"'


class _EmptyDir(Part, frozen=True):
    medium: str | None = None

    @property
    def is_in_memory(self) -> bool:
        """True for `Memory`, and for a digest, under which older snapshots hide any medium but the default."""
        return self.medium == "Memory" or DIGEST.fullmatch(self.medium or "") is not None


class _LocalVolume(Part, frozen=True):
    name: str = ""
    host_path: Present | None = None
    empty_dir: _EmptyDir | None = None


class _Volumes(Part, frozen=True):
    volumes: tuple[_LocalVolume, ...] | None = None


class _PodWithVolumes(Part, frozen=True):
    spec: _Volumes = _Volumes()


def local_volumes(pod: Pod) -> Iterator[str]:
    """Yield the names of the pod's hostPath volumes, and of its emptyDir volumes that are on disk."""
    try:
        volumes = msgspec.json.decode(pod.document, type=_PodWithVolumes).spec.volumes
    except msgspec.ValidationError:
        return
    for volume in volumes or ():
        if volume.host_path or (volume.empty_dir and not volume.empty_dir.is_in_memory):
            yield volume.name


def _blocked(pod: Pod, reason: str, because: str, remedy: str, obstacle: Obstacle = Obstacle.POD) -> Kept:
    return Kept(obstacle, f"BlockedByPod/{reason}", f"pod {pod.key} {because}", remedy, pod)


class Drainability:
    """Applies the rules during one loop. The disruptions that one node's pods use up are not there for the next."""

    def __init__(self, context: AutoscalingContext) -> None:
        self._context = context
        self._disruptions: Counter[str] = Counter()
        self.lapses_at: datetime | None = None
        """The first time at which a pod that was found to block will stop doing so, only by getting older."""

    def spend_budgets(self, pods: Iterable[Pod]) -> None:
        """Count these pods against their disruption budgets."""
        for pod in pods:
            self._disruptions.update(budget_keys(self._context.plane, pod))

    def why_blocks(self, pod: Pod) -> Kept | None:
        """Return why a pod that is neither static nor a DaemonSet's keeps its node, or None if it may be evicted."""
        if found := self._too_few_replicas(pod) or self._could_not_be_evicted(pod):
            return found
        safe_to_evict = pod.metadata.annotations.get(SAFE_TO_EVICT)
        if safe_to_evict == "true":
            return None
        if safe_to_evict == "on-completion" and self._context.settings.waits_for_completion:
            message, remedy = f"pod {pod.key} is to be left until it completes", "wait for the pod to complete"
            return Kept(Obstacle.POD_ANNOTATION, "BlockedByOnCompletionPod", message, remedy, pod)
        if found := self._not_replicated(pod):
            return found
        if self._is_unbudgeted_system_pod(pod):
            return self._young_system_pod(pod)
        if safe_to_evict == "false":
            because = f'has the annotation {SAFE_TO_EVICT}: "false"'
            return _blocked(pod, "NotSafeToEvictAnnotation", because, "remove the annotation", Obstacle.POD_ANNOTATION)
        return self._has_local_storage(pod) or self._has_no_budget_left(pod)

    def _too_few_replicas(self, pod: Pod) -> Kept | None:
        flags, owner = self._context.flags, self._context.plane.store.owner(pod)
        if not flags.skip_nodes_with_custom_controller_pods or not isinstance(owner, Scalable):
            return None
        if owner.kind in ("ReplicaSet", "ReplicationController") and owner.spec.replicas < flags.min_replica_count:
            because = f"has fewer replicas than --min-replica-count={flags.min_replica_count}"
            return _blocked(pod, "MinReplicasReached", because, "add replicas, or lower the flag")
        return None

    def _could_not_be_evicted(self, pod: Pod) -> Kept | None:
        """Keep a node whose drain has failed and would fail again. The real autoscaler goes on trying for ever."""
        if pod.node not in FAILED_DRAINS(self._context.plane):
            return None
        budgets = budgets_over(self._context.plane, pod)
        if len(budgets) > 1:
            message = f"pod {pod.key} cannot be evicted: {eviction.SEVERAL_BUDGETS}"
        elif budgets and budgets[0].status.disruptions_allowed < 1:
            message = f"pod {pod.key} cannot be evicted, since its budget {budgets[0].name} allows no disruption"
        else:
            return None
        return Kept(Obstacle.BUDGET, "ScaleDownFailed", message, "change the budget", pod, budgets[0])

    def _not_replicated(self, pod: Pod) -> Kept | None:
        owner = pod.metadata.controller
        if owner is None:
            return _blocked(pod, "NotReplicated", "has no controller", f"delete the pod, or {_ANNOTATE}")
        if owner.kind not in _REPLICATED_KINDS and self._context.flags.skip_nodes_with_custom_controller_pods:
            remedy = f"{_ANNOTATE}, or set --skip-nodes-with-custom-controller-pods=false"
            return _blocked(pod, "NotReplicated", f"belongs to a {owner.kind}, which is a custom controller", remedy)
        return None

    def _is_unbudgeted_system_pod(self, pod: Pod) -> bool:
        if pod.namespace != "kube-system" or not self._context.flags.skip_nodes_with_system_pods:
            return False
        return not budget_keys(self._context.plane, pod)

    def _young_system_pod(self, pod: Pod) -> Kept | None:
        """Return why a kube-system pod with no budget blocks, or None if it is old enough not to."""
        plane, created = self._context.plane, pod.metadata.creation_timestamp
        if created and self._context.settings.system_pods_time_out:
            lapses_at = plane.after(self._context.flags.blocking_system_pod_distruption_timeout, created)
            if lapses_at <= plane.now:
                return None
            self.lapses_at = min(lapses_at, self.lapses_at or lapses_at)
        because, remedy = "is in kube-system and has no disruption budget", "give the pod a PodDisruptionBudget"
        return _blocked(pod, "UnmovableKubeSystemPod", because, remedy)

    def _has_local_storage(self, pod: Pod) -> Kept | None:
        if not self._context.flags.skip_nodes_with_local_storage:
            return None
        volumes, safe = list(local_volumes(pod)), pod.metadata.annotations.get(SAFE_VOLUMES, "").split(",")
        if blocking := [name for name in volumes if name not in safe]:
            remedy = f"annotate the pod with {SAFE_VOLUMES}: {','.join(volumes)}"
            message = f"pod {pod.key} has local storage in volume {blocking[0]}"
            return Kept(Obstacle.POD, LOCAL_STORAGE, message, remedy, pod)
        return None

    def _has_no_budget_left(self, pod: Pod) -> Kept | None:
        for budget in budgets_over(self._context.plane, pod):
            allowed = budget.status.disruptions_allowed
            if allowed - self._disruptions[budget.key] >= 1:
                continue
            if allowed >= 1:
                because = f"is under the budget {budget.name}, whose disruptions are promised to other nodes"
                kept = _blocked(pod, "NotEnoughPdb", because, "wait for those nodes to go", Obstacle.TIMER)
            else:
                because = f"is under the budget {budget.name}, which allows no disruption"
                kept = _blocked(pod, "NotEnoughPdb", because, how_to_allow_disruption(budget), Obstacle.BUDGET)
            return kept._replace(budget=budget)
        return None
