"""The kubelets: they admit and start the pods bound to their nodes, and end those that are deleted."""

from collections.abc import Hashable
from datetime import datetime

from msgspec.structs import replace

from podplan.apiserver import deletion
from podplan.cluster.fields import EDITS, ObjectField
from podplan.cluster.observed import timing
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.store import Store
from podplan.cluster.workqueue import TimerKind
from podplan.controllers import hot_loops
from podplan.controllers.base import Controller, Watch
from podplan.controllers.nodes import kubelet_admission, kubelet_resize, kubelet_volumes
from podplan.model.base import key_of
from podplan.model.devices import ResourceClaim
from podplan.model.nodes import Node
from podplan.model.pods import PREEMPTED, Pod, PodStatus
from podplan.model.policies import Namespace
from podplan.model.storage import PersistentVolumeClaim

UNREACHABLE_SINCE = ControllerState[str, datetime]("unreachable nodes")
"""Since when each failed node has not been heard from."""

READY_AT = ControllerState[str, datetime]("starting pods")
MARKED_NOT_READY = ControllerState[str, None]("pods that were ready when their node became unreachable")
_DELETED_MIRRORS = ControllerState[str, Pod]("static pods whose mirror was deleted")

_SLOW_DETACH = (
    "a disk is detached from an unreachable node only after 6 minutes, unless the node is tainted out-of-service; "
    "podplan starts its next pod at once"
)


def readiness_key(store: Store, pod: Pod) -> Hashable:
    """Return a pod's workload and images. Pods with the same key are assumed to be equally able to start."""
    return workload_of(store, pod), tuple(container.image for container in pod.spec.containers)


def sync(plane: ControlPlane, key: str) -> None:
    """Start, update or stop a pod, as its kubelet's `SyncPod` does. Nothing happens on an unreachable node."""
    pod = plane.store.get_by_key(Pod, key)
    if pod is None or not pod.node or pod.node in UNREACHABLE_SINCE(plane):
        return
    if pod.metadata.deletion_timestamp:  # a kubelet ends its pods even when its Node has been deleted
        _stop(plane, pod, pod.metadata.deletion_timestamp)
    elif pod.status.phase == "Pending" and pod.status.started_at is None:
        if node := plane.store.get(Node, "", pod.node):
            _start(plane, pod, node)
    elif pod.status.mount_error:
        _run(plane, pod)
    elif not pod.finished:
        _sync_running(plane, pod)


def _stop(plane: ControlPlane, pod: Pod, deadline: datetime) -> None:
    """Remove a terminating pod, at the end of its grace period if those are simulated."""
    if deadline > plane.now and plane.assumptions.use_grace_periods:
        plane.workqueue.add_at(deadline, sync, pod.key)
    elif pod.metadata.deletion_grace_period_seconds or deletion.can_go(plane, pod):
        deletion.delete(plane, pod, grace=0)


def _fail(plane: ControlPlane, pod: Pod, status_reason: str, message: str, cause: str, reason: WriteReason) -> None:
    status = replace(pod.status, phase="Failed", ready=False, failure_reason=status_reason, failure_message=message)
    hot_loops.record_pod_loss(plane, pod, cause, reason)
    plane.write(replace(pod, status=replace(status, ready_changed_at=plane.now, mount_error="")), cause, reason)


def _start(plane: ControlPlane, pod: Pod, node: Node) -> None:
    """Admit a pod and run it, or fail it if the kubelet rejects it."""
    if rejection := kubelet_admission.admit(plane, pod, node):
        status_reason, text = rejection
        plane.record(pod, "kubelet", status_reason, text, warning=True)
        reason = WriteReason.KUBELET_REJECTED
        _fail(plane, pod, status_reason, f"Pod was rejected: {text}", f"{reason.value}: {text}", reason)
        return
    _run(plane, pod)


def _note_mount_error(plane: ControlPlane, key: str) -> None:
    """Find out if a pod that is Pending on its node in the dump waits for a volume."""
    if (pod := plane.store.get_by_key(Pod, key)) and (error := kubelet_volumes.mount_error(plane, pod)):
        _wait_for_volumes(plane, pod, error)


def _wait_for_volumes(plane: ControlPlane, pod: Pod, error: str, reason: str = "FailedMount") -> Pod:
    if error == pod.status.mount_error:
        return pod
    plane.record(pod, "kubelet", reason, error, warning=True)
    status = replace(pod.status, mount_error=error, started_at=pod.status.started_at or plane.now)
    return plane.write(replace(pod, status=status))


def _prepare_error(plane: ControlPlane, pod: Pod) -> str:
    """Return why a pod that named its own node has no devices. Only the scheduler allocates a claim."""
    if pod.status.scheduled_at:
        return ""
    for entry in pod.spec.resource_claims:
        claim = plane.store.get(ResourceClaim, pod.namespace, entry.resource_claim_name)
        may_exist = claim is None and entry.resource_claim_name and plane.unknown(ResourceClaim)
        if not may_exist and (claim is None or claim.status.allocation is None):
            return f"Failed to prepare dynamic resources: claim {entry.name} is not allocated"
    return ""


def _run(plane: ControlPlane, pod: Pod) -> None:
    """Set an admitted pod Running, once its volumes can be mounted and its devices prepared."""
    if pod.spec.resource_claims and (error := _prepare_error(plane, pod)):
        _sync_running(plane, _wait_for_volumes(plane, pod, error, "FailedPrepareDynamicResources"))
        return
    if pod.spec.volumes and (error := kubelet_volumes.mount_error(plane, pod)):
        _sync_running(plane, _wait_for_volumes(plane, pod, error))
        return
    now, delay = plane.now, timing.startup_seconds(plane, pod)
    can_be_ready = not plane.dump_info.never_ready or readiness_key(plane.store, pod) not in plane.dump_info.never_ready
    if delay and can_be_ready:
        READY_AT(plane)[pod.key] = plane.after(delay)
    ready = can_be_ready and not delay
    status = replace(pod.status, phase="Running", ready=ready, started_at=now, ready_changed_at=now, mount_error="")
    pod = plane.write(replace(pod, status=status))
    if delay or pod.spec.active_deadline_seconds:
        _sync_running(plane, pod)


def _set_ready(plane: ControlPlane, pod: Pod, ready: bool, cause: str = "") -> Pod:
    return plane.write(replace(pod, status=replace(pod.status, ready=ready, ready_changed_at=plane.now)), cause)


def _sync_running(plane: ControlPlane, pod: Pod) -> None:
    """Mark a pod ready when its time has come, and fail it at its activeDeadlineSeconds."""
    if (ready_at := READY_AT(plane).get(pod.key)) and ready_at > plane.now:
        plane.workqueue.add_at(ready_at, sync, pod.key)
    elif ready_at or pod.key in MARKED_NOT_READY(plane):
        _forget(plane, pod)
        pod = _set_ready(plane, pod, True)
    if pod.key in kubelet_resize.PENDING(plane) and (node := plane.store.get(Node, "", pod.node)):
        pod = kubelet_resize.allocate(plane, pod, node)
    if pod.spec.active_deadline_seconds:
        deadline = plane.after(pod.spec.active_deadline_seconds, pod.status.started_at or plane.began)
        if deadline > plane.now:
            plane.workqueue.add_at(deadline, sync, pod.key, TimerKind.DEADLINE)
        else:
            message = "Pod was active on the node longer than the specified deadline"
            plane.record(pod, "kubelet", "DeadlineExceeded", message, warning=True)
            reason = WriteReason.DEADLINE_EXCEEDED
            _fail(plane, pod, "DeadlineExceeded", message, reason.value, reason)


def _forget(plane: ControlPlane, pod: Pod) -> None:
    READY_AT(plane).pop(pod.key, None)
    MARKED_NOT_READY(plane).pop(pod.key, None)


def mark_pods_not_ready(plane: ControlPlane, node: str) -> None:
    """Mark an unreachable node's pods not ready, as the node lifecycle controller does."""
    for pod in plane.store.pods_on(node):
        if pod.status.ready:
            MARKED_NOT_READY(plane)[pod.key] = None
            plane.record(pod, "node-controller", "NodeNotReady", "Node is not ready", warning=True)
            _set_ready(plane, pod, False, "its node is unreachable")


def start(plane: ControlPlane) -> None:
    """Note the dump's unreachable nodes, whose running pods would be ready if they came back. Resume pods' timers."""
    for node in plane.store.all(Node):
        if node.readiness == "Unknown":
            UNREACHABLE_SINCE(plane)[node.name] = plane.now
            running = (pod for pod in plane.store.pods_on(node.name) if pod.status.phase == "Running")
            MARKED_NOT_READY(plane).update({pod.key: None for pod in running})
    for pod in plane.store.all(Pod):
        if pod.spec.volumes and pod.node:
            kubelet_volumes.track(plane, None, pod)
            if pod.status.phase == "Pending" and pod.active:
                plane.workqueue.add(_note_mount_error, pod.key)
        deadline = pod.metadata.deletion_timestamp
        if deadline is None:
            if pod.spec.active_deadline_seconds and pod.node:
                plane.workqueue.add(sync, pod.key)
        elif pod.node and deadline > plane.now:
            # An overdue deletion is stuck on something that the dump does not show, and stays so.
            plane.workqueue.add_at(deadline, sync, pod.key)


def enqueue_pods(plane: ControlPlane, node: str) -> None:
    """Queue the work of a kubelet that has just registered or come back."""
    for pod in plane.store.pods_on(node):
        plane.workqueue.add(sync, pod.key)
    for key in _DELETED_MIRRORS(plane):
        plane.workqueue.add(_recreate_mirror, key)


def _recreate_mirror(plane: ControlPlane, key: str) -> None:
    """Create a deleted mirror pod again. Its static pod never stopped."""
    pod = _DELETED_MIRRORS(plane).get(key)
    if pod is None or pod.node in UNREACHABLE_SINCE(plane) or plane.store.get(Node, "", pod.node) is None:
        return
    del _DELETED_MIRRORS(plane)[key]
    namespace = plane.store.get(Namespace, "", pod.namespace)
    if namespace and not namespace.terminating and plane.store.get_by_key(Pod, key) is None:
        fresh = {"uid": plane.identities.uid(), "creation_timestamp": plane.now, "finalizers": ()}
        metadata = replace(pod.metadata, deletion_timestamp=None, deletion_grace_period_seconds=None, **fresh)
        status = PodStatus(phase="Running", ready=True, scheduled_at=plane.now, started_at=plane.now)
        plane.write(replace(pod, metadata=metadata, status=status), "a static pod, which its kubelet keeps")


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    if old and new and old.spec is not new.spec:
        kubelet_resize.observe(plane, old, new)
    elif old and new is None:
        kubelet_resize.PENDING(plane).pop(old.key, None)
    if old and old.node:  # it may have left room for a deferred resize
        for key in kubelet_resize.PENDING(plane):
            plane.workqueue.add(sync, key)
    if new and new.node:
        plane.workqueue.add(sync, new.key)
    elif old and new is None:
        _forget(plane, old)
        plane.workqueue.cancel(sync, old.key)
        # A mirror that came back after its preemption would be preempted again, for ever.
        if old.static and old.status.disruption != PREEMPTED:
            _DELETED_MIRRORS(plane)[old.key] = old
            plane.workqueue.add(_recreate_mirror, old.key)


def _retry_mounts(plane: ControlPlane, claim_key: str) -> None:
    for pod in kubelet_volumes.users_of(plane, claim_key):
        if pod.status.mount_error:
            plane.workqueue.add(sync, pod.key)


def on_claim(plane: ControlPlane, old: PersistentVolumeClaim | None, new: PersistentVolumeClaim | None) -> None:
    if new:
        _retry_mounts(plane, new.key)


def on_claim_user(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    """Track which pods use a claim, and retry those that wait for its disk when one of them ends."""
    pod = new or old
    if pod is None or not pod.spec.volumes:
        return
    kubelet_volumes.track(plane, old, new)
    if new is None or new.finished:
        for name in pod.claim_names():
            plane.workqueue.add(_retry_mounts, key_of(pod.namespace, name))
        if pod.node in UNREACHABLE_SINCE(plane) and any(kubelet_volumes.single_node_claims(plane, pod)):
            plane.warnings.add(_SLOW_DETACH, pod.key)


def on_node(plane: ControlPlane, old: Node | None, new: Node | None) -> None:
    if new:
        UNREACHABLE_SINCE(plane).pop(new.name, None)
        enqueue_pods(plane, new.name)


CONTROLLER = Controller(
    [
        Watch(Pod, on_pod, [*EDITS, ObjectField.NODE]),
        Watch(Pod, on_claim_user, [ObjectField.NODE, ObjectField.READINESS]),
        Watch(PersistentVolumeClaim, on_claim),
        Watch(Node, on_node, [ObjectField.EXISTENCE]),
    ],
    start=start,
    state=[UNREACHABLE_SINCE, MARKED_NOT_READY, kubelet_resize.PENDING],
)
