"""Deletion as the API does it: grace periods, finalizers and propagation."""

from datetime import datetime

from msgspec.structs import replace

from podplan.admission.refusals import forbidden
from podplan.cluster.plane import ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.model.base import Object
from podplan.model.pods import PREEMPTED, Pod
from podplan.model.policies import SYSTEM_PRIORITIES, Namespace, PriorityClass
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim

FOREGROUND, ORPHAN = "foregroundDeletion", "orphan"

_FINALIZERS = {"Foreground": (FOREGROUND,), "Orphan": (ORPHAN,), "Background": ()}
_PROTECTION = {
    PersistentVolumeClaim.KIND: "kubernetes.io/pvc-protection",
    PersistentVolume.KIND: "kubernetes.io/pv-protection",
}
_BUILT_IN_FINALIZERS = (*_PROTECTION.values(), "batch.kubernetes.io/job-tracking")
"""Finalizers that no controller here removes. `_in_use` and `Controller.holds_deletion` have their effect."""
_DISRUPTION_REASONS = {
    WriteReason.EVICTED: "EvictionByEvictionAPI",
    WriteReason.PREEMPTED: PREEMPTED,
    WriteReason.TAINT_EVICTED: "DeletionByTaintManager",
}
_UNDELETABLE_NAMESPACES = ("default", "kube-system", "kube-public")


def _has_released(plane: ControlPlane, pod: Pod, claim: PersistentVolumeClaim) -> bool:
    """Return True if the pod has shut down and owns this ephemeral claim.

    It then stops counting as a user. Otherwise, in a foreground deletion, each would wait for the other.
    """
    shut_down = pod.terminating and not pod.metadata.deletion_grace_period_seconds
    return shut_down and plane.store.owner(claim) is pod


def _in_use(plane: ControlPlane, obj: Object) -> bool:
    """Return True for a pod in its grace period, a namespace with contents, or a protected claim or volume in use."""
    if isinstance(obj, Pod):
        return bool(obj.metadata.deletion_grace_period_seconds)
    if isinstance(obj, Namespace):
        return any(plane.store.all_objects(obj.name))
    if _PROTECTION.get(obj.KIND) not in obj.metadata.finalizers:
        return False
    if isinstance(obj, PersistentVolumeClaim):
        users = (pod for pod in plane.store.all(Pod, obj.namespace) if pod.spec.volumes and pod.node)
        return any(obj.name in pod.claim_names() and not _has_released(plane, pod, obj) for pod in users)
    return isinstance(obj, PersistentVolume) and obj.status.phase == "Bound"


def can_go(plane: ControlPlane, obj: Object) -> bool:
    """Return True if nothing blocks the removal of an object that is marked for deletion."""
    if _in_use(plane, obj) or any(name not in _BUILT_IN_FINALIZERS for name in obj.metadata.finalizers):
        return False
    return not any(holds(plane, obj) for holds in plane.deletion_holds)


def _grace_period(pod: Pod, requested: int | None) -> int:
    if not pod.node or pod.finished:
        return 0
    grace = pod.spec.termination_grace_period_seconds if requested is None else requested
    return 1 if grace < 0 else grace


def _deadline(plane: ControlPlane, obj: Object, requested: int | None) -> tuple[datetime, int]:
    """Return the deletionTimestamp and the grace period. A later deletion can only shorten the first one's."""
    seconds = _grace_period(obj, requested) if isinstance(obj, Pod) else 0
    deadline, earlier = obj.metadata.deletion_timestamp, obj.metadata.deletion_grace_period_seconds or 0
    if deadline is None:
        return plane.after(seconds), seconds
    if seconds >= earlier or (requested is None and isinstance(obj, Pod) and obj.node and not obj.finished):
        return deadline, earlier
    deadline = plane.after(seconds - earlier, deadline)
    return (deadline, seconds) if deadline >= plane.now else (plane.now, min(seconds, 1))


def _finalizers(obj: Object, propagation: str) -> tuple[str, ...]:
    """Return the finalizers that an object has after this deletion.

    A propagation policy replaces that of an earlier deletion. The first deletion adds storage protection.
    """
    finalizers = obj.metadata.finalizers
    if propagation:
        finalizers = (*(name for name in finalizers if name not in (FOREGROUND, ORPHAN)), *_FINALIZERS[propagation])
    if (protection := _PROTECTION.get(obj.KIND)) and not obj.terminating and protection not in finalizers:
        return (protection, *finalizers)
    return finalizers


def check_deletable(obj: Object) -> None:
    """Raise ApiError for a namespace or PriorityClass that Kubernetes never lets anyone delete."""
    if isinstance(obj, Namespace) and obj.name in _UNDELETABLE_NAMESPACES:
        raise forbidden("namespaces", obj.name, "this namespace may not be deleted")
    if isinstance(obj, PriorityClass) and obj.name in SYSTEM_PRIORITIES:
        why = "this is a system priority class and cannot be deleted"
        raise forbidden("priorityclasses.scheduling.k8s.io", obj.name, why)


def delete(
    plane: ControlPlane,
    obj: Object,
    cause: str = "",
    reason: WriteReason = WriteReason.UNSPECIFIED,
    *,
    grace: int | None = None,
    propagation: str = "",
) -> Object:
    """Remove an object or, if something blocks that, set its deletionTimestamp. Return its last version."""
    check_deletable(obj)
    deadline, seconds = _deadline(plane, obj, grace)
    if obj.terminating and seconds and seconds == obj.metadata.deletion_grace_period_seconds:
        return obj
    finalizers = _finalizers(obj, propagation)
    metadata = replace(
        obj.metadata, deletion_timestamp=deadline, deletion_grace_period_seconds=seconds, finalizers=finalizers
    )
    marked = replace(obj, metadata=metadata)
    if can_go(plane, marked):
        plane.remove(obj, cause, reason)
        return marked
    unchanged = seconds == (obj.metadata.deletion_grace_period_seconds or 0) and finalizers == obj.metadata.finalizers
    return obj if obj.terminating and unchanged else plane.write(marked, cause, reason)


def disrupt(
    plane: ControlPlane, pod: Pod, message: str, cause: str, reason: WriteReason, grace: int | None = None
) -> None:
    """Give a pod a DisruptionTarget condition with this message, and delete it."""
    disruption = _DISRUPTION_REASONS[reason]
    if pod.status.disruption != disruption:
        pod = plane.write(replace(pod, status=replace(pod.status, disruption=disruption, disruption_message=message)))
    delete(plane, pod, cause, reason, grace=grace)
