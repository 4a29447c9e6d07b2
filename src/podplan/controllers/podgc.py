"""The PodGC controller: force-deletes the pods that no kubelet will ever stop."""

from datetime import datetime

from msgspec.structs import replace

from podplan.apiserver import deletion
from podplan.cluster.fields import ObjectField
from podplan.cluster.plane import ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.controllers import hot_loops
from podplan.controllers.base import Controller, Watch
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.taints import OUT_OF_SERVICE

_PERIOD_SECONDS, _QUARANTINE_SECONDS = 20, 40


def _next_round(plane: ControlPlane, wait: int) -> datetime:
    return plane.after(wait, plane.next_tick(_PERIOD_SECONDS))


def _out_of_service(node: Node | None) -> bool:
    return node is not None and not node.ready and any(taint.key == OUT_OF_SERVICE for taint in node.spec.taints)


def collect(plane: ControlPlane, name: str) -> None:
    """Force-delete all pods of a deleted node, or the terminating pods of one that is out of service."""
    node = plane.store.get(Node, "", name)
    for pod in plane.store.pods_on(name):
        if node is None or (pod.terminating and _out_of_service(node)):
            status = replace(pod.status, phase=pod.status.phase if pod.finished else "Failed", ready=False)
            reason = WriteReason.NODE_OUT_OF_SERVICE if node else WriteReason.NODE_GONE
            if node is None:
                message = "PodGC: node no longer exists"
                status = replace(status, disruption="DeletionByPodGC", disruption_message=message)
                if not pod.terminating:
                    hot_loops.record_pod_loss(plane, pod, reason.value, reason)
            failed = plane.write(replace(pod, status=status), reason=reason)
            deletion.delete(plane, failed, reason=reason, grace=0)


def on_node(plane: ControlPlane, old: Node | None, new: Node | None) -> None:
    if new and _out_of_service(new):
        plane.workqueue.add_at(_next_round(plane, 0), collect, new.name)
    elif old and not new and plane.store.pods_on(old.name):
        plane.workqueue.add_at(_next_round(plane, _QUARANTINE_SECONDS), collect, old.name)


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    if new and new.node and (old is None or (new.metadata.deletion_timestamp and not old.terminating)):
        node = plane.store.get(Node, "", new.node)
        # A node that a dump merely lacks is not gone, so deleting one of its pods must not delete the others.
        if (node is None and old is None) or _out_of_service(node):
            plane.workqueue.add_at(_next_round(plane, 0 if node else _QUARANTINE_SECONDS), collect, new.node)


def start(plane: ControlPlane) -> None:
    for node in plane.store.all(Node):
        on_node(plane, None, node)


CONTROLLER = Controller([Watch(Pod, on_pod, [ObjectField.METADATA]), Watch(Node, on_node)], start=start)
