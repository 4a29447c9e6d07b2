"""The taint eviction controller: deletes pods that do not tolerate a NoExecute taint. It ignores budgets."""

from datetime import datetime

from podplan.apiserver import deletion
from podplan.cluster.fields import EDITS, ObjectField
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.controllers import hot_loops
from podplan.controllers.base import Controller, Watch
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.taints import NO_EXECUTE, Taint, first_match

_SOURCE, _REASON = "taint-eviction-controller", "TaintManagerEviction"

DEADLINES = ControllerState[str, tuple[datetime, str]]("taint evictions")
"""By a pod's key, when it will be evicted and why."""


def _no_execute_taints(node: Node | None) -> list[Taint]:
    return [taint for taint in node.spec.taints if taint.effect == NO_EXECUTE] if node and node.spec.taints else []


def _min_toleration(pod: Pod, taints: list[Taint]) -> tuple[int | None, Taint] | None:
    """Return the seconds for which a pod tolerates these taints, and the taint that sets that limit.

    The seconds are None if that taint is not tolerated at all. The result is None if there is no limit.
    """
    limits: list[tuple[int | None, Taint]] = []
    for taint in taints:
        toleration = first_match(pod.spec.tolerations, taint)
        if toleration is None:
            return None, taint
        if toleration.toleration_seconds is not None:
            limits.append((max(toleration.toleration_seconds, 0), taint))
    return min(limits, key=lambda limit: limit[0] or 0, default=None)


def _deadline(plane: ControlPlane, pod: Pod, *, resumed: bool) -> tuple[datetime, str] | None:
    """Return when a pod must be evicted and why, or None. A running timer is never moved, and outlives its node."""
    node, running = plane.store.get(Node, "", pod.node), DEADLINES(plane).get(pod.key)
    if node is None:
        return running
    tolerated = _min_toleration(pod, _no_execute_taints(node))
    if tolerated is None:
        return None
    seconds, taint = tolerated
    if seconds is None:
        return plane.now, f"does not tolerate {taint}"
    began = plane.now
    if resumed and taint.time_added:
        began = max(taint.time_added, pod.status.scheduled_at or taint.time_added)
    return running or (plane.after(seconds, began), f"tolerated {taint} for {seconds}s")


def sync(plane: ControlPlane, key: str, *, resumed: bool = False) -> None:
    """Evict a pod, or set or cancel its timer.

    With `resumed`, for a dump, the time counts from the taint's timeAdded.
    """
    pod = plane.store.get_by_key(Pod, key)
    if pod is None or pod.terminating or pod.static:
        return
    eviction = _deadline(plane, pod, resumed=resumed)
    if eviction is None:
        if DEADLINES(plane).pop(key, None):
            plane.workqueue.cancel(sync, key)
            plane.record(pod, _SOURCE, _REASON, f"Cancelling deletion of Pod {key}")
        return
    deadline, cause = DEADLINES(plane)[key] = eviction
    if deadline > plane.now:
        plane.workqueue.add_at(deadline, sync, key)
        return
    plane.record(pod, _SOURCE, _REASON, f"Marking for deletion Pod {key}")
    hot_loops.record_pod_loss(plane, pod, cause, WriteReason.TAINT_EVICTED)
    deletion.disrupt(plane, pod, "Taint manager: deleting due to NoExecute taint", cause, WriteReason.TAINT_EVICTED)


def _resume(plane: ControlPlane, name: str) -> None:
    for pod in plane.store.pods_on(name):
        sync(plane, pod.key, resumed=True)


def start(plane: ControlPlane) -> None:
    for node in plane.store.all(Node):
        if _no_execute_taints(node):
            plane.workqueue.add(_resume, node.name)


def on_node(plane: ControlPlane, old: Node | None, new: Node | None) -> None:
    if (node := new or old) and _no_execute_taints(old) != _no_execute_taints(new):
        for pod in plane.store.pods_on(node.name):
            plane.workqueue.add(sync, pod.key)


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    if new is None or new.metadata.deletion_timestamp:
        if old and DEADLINES(plane).pop(old.key, None):
            plane.workqueue.cancel(sync, old.key)
    elif new.node and _no_execute_taints(plane.store.get(Node, "", new.node)):
        plane.workqueue.add(sync, new.key)


CONTROLLER = Controller([Watch(Pod, on_pod, [*EDITS, ObjectField.NODE]), Watch(Node, on_node)], start=start)
