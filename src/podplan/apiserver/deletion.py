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
_MODELLED_OTHERWISE = (*_PROTECTION.values(), "batch.kubernetes.io/job-tracking")
_DISRUPTION_REASONS = {
    WriteReason.EVICTED: "EvictionByEvictionAPI",
    WriteReason.PREEMPTED: PREEMPTED,
    WriteReason.TAINT_EVICTED: "DeletionByTaintManager",
}
_IMMORTAL_NAMESPACES = ("default", "kube-system", "kube-public")


def _done_with(plane: ControlPlane, pod: Pod, claim: PersistentVolumeClaim) -> bool:
    """A pod that has shut down lets its ephemeral claim go, or in a foreground deletion each would await the other."""
    shut_down = pod.terminating and not pod.metadata.deletion_grace_period_seconds
    return shut_down and plane.store.owner(claim) is pod


def _in_use(plane: ControlPlane, obj: Object) -> bool:
    if isinstance(obj, Pod):
        return bool(obj.metadata.deletion_grace_period_seconds)
    if isinstance(obj, Namespace):
        return any(plane.store.all_objects(obj.name))
    if _PROTECTION.get(obj.KIND) not in obj.metadata.finalizers:
        return False
    if isinstance(obj, PersistentVolumeClaim):
        users = (pod for pod in plane.store.all(Pod, obj.namespace) if pod.spec.volumes and pod.node)
        return any(obj.name in pod.claim_names() and not _done_with(plane, pod, obj) for pod in users)
    return isinstance(obj, PersistentVolume) and obj.status.phase == "Bound"


def can_go(plane: ControlPlane, obj: Object) -> bool:
    """Whether nothing holds back an object that has been marked for deletion."""
    if any(name not in _MODELLED_OTHERWISE for name in obj.metadata.finalizers) or _in_use(plane, obj):
        return False
    return not any(holds(plane, obj) for holds in plane.deletion_holds)


def _grace(pod: Pod, asked: int | None) -> int:
    if not pod.node or pod.finished:
        return 0
    grace = pod.spec.termination_grace_period_seconds if asked is None else asked
    return 1 if grace < 0 else grace


def _deadline(plane: ControlPlane, obj: Object, asked: int | None) -> tuple[datetime, int]:
    """The deletionTimestamp and the grace. A second deletion can only shorten that, which counts from the first."""
    seconds = _grace(obj, asked) if isinstance(obj, Pod) else 0
    deadline, earlier = obj.metadata.deletion_timestamp, obj.metadata.deletion_grace_period_seconds or 0
    if deadline is None:
        return plane.after(seconds), seconds
    if seconds >= earlier or (asked is None and isinstance(obj, Pod) and obj.node and not obj.finished):
        return deadline, earlier
    deadline = plane.after(seconds - earlier, deadline)
    return (deadline, seconds) if deadline >= plane.now else (plane.now, min(seconds, 1))


def _finalizers(obj: Object, propagation: str) -> tuple[str, ...]:
    """A policy that is named takes the place of an earlier deletion's. Protection can be taken off only after this."""
    finalizers = obj.metadata.finalizers
    if propagation:
        finalizers = (*(name for name in finalizers if name not in (FOREGROUND, ORPHAN)), *_FINALIZERS[propagation])
    if (protection := _PROTECTION.get(obj.KIND)) and not obj.terminating and protection not in finalizers:
        return (protection, *finalizers)
    return finalizers


def check_deletable(obj: Object) -> None:
    if isinstance(obj, Namespace) and obj.name in _IMMORTAL_NAMESPACES:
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
    """Removes an object or, if something holds it back, marks it. Returns it as it last was."""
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
