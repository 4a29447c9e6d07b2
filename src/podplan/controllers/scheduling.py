"""Carries out the scheduler's verdicts: binds pods, preempts for them, or says why they wait."""

from msgspec.structs import replace

from podplan.apiserver import deletion
from podplan.cluster.fields import ObjectField
from podplan.cluster.plane import ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.controllers import disruption, volumes
from podplan.controllers.base import Controller, Watch
from podplan.controllers.devices import claims
from podplan.model.claims import binding_is_unknown
from podplan.model.devices import ResourceClaim
from podplan.model.nodes import REGION, ZONE, Node
from podplan.model.pods import REASON_SCHEDULER_ERROR, REASON_UNSCHEDULABLE, Pod
from podplan.model.scheduler_messages import blames_a_volume, plain_message, unseen_reason
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim
from podplan.scheduler.arrays import Ints
from podplan.scheduler.engine import Messages
from podplan.scheduler.preemption import Candidate

GATED = "Scheduling is blocked due to non-empty scheduling gates"


def next_pod(plane: ControlPlane) -> Pod | None:
    """Return the pod that is first in the scheduling queue, or None if no pod is worth trying."""
    queued = plane.scheduler.next_pod()
    return plane.store.get_by_key(Pod, queued.key) if queued else None


def schedule_one(plane: ControlPlane, pod: Pod) -> None:
    """Run one scheduling cycle for a pod."""
    scheduler = plane.scheduler
    if scheduler.messages is not Messages.CURRENT and scheduler.queue.is_known_not_to_fit(pod.key):
        _handle_no_fit(plane, pod)  # a replica has failed, and nothing since can have helped
        return
    rows = scheduler.best_nodes(pod)
    # A StatefulSet's new pod has no message yet, but it needs the same volumes as the old one of its name.
    may_be_held = pod.status.waiting_message or pod.spec.volumes
    if len(rows) and may_be_held and (recorded := unseen_obstacle(plane, pod)):
        plane.warnings.add("pods that waited for a reason which the dump cannot show are left Pending", pod.key)
        set_status(plane, pod, REASON_UNSCHEDULABLE, plain_message(recorded), "")
        scheduler.queue.remove(pod.key)
    elif len(rows):
        place(plane, pod, select_host(plane, pod, rows).key)
    else:
        _handle_no_fit(plane, pod)


def unseen_obstacle(plane: ControlPlane, pod: Pod) -> str:
    """Return the dump's message for a Pending pod if podplan cannot check one of its reasons, and otherwise ""."""
    was = plane.loaded.get_by_key(Pod, pod.key)
    if was is None or was.node:
        return ""
    if found := unseen_reason(was.status.waiting_message, plane.dump_info.unknown_kinds):
        _, missing_kind = found
        if missing_kind or not plane.scheduler.reads_pod_names:  # a user's plugin may model a foreign reason
            return was.status.waiting_message
    if not blames_a_volume(was.status.waiting_message):
        return ""
    for name in pod.claim_names():
        claim = plane.store.get(PersistentVolumeClaim, pod.namespace, name)
        if claim is None:
            unseen = plane.unknown(PersistentVolumeClaim)
        elif plane.store.get(PersistentVolume, "", claim.spec.volume_name) is None:
            unseen = plane.unknown(PersistentVolume) or binding_is_unknown(plane, claim)
        else:
            unseen = False
        if unseen and not plane.recorded_zone(pod.namespace, name):
            return was.status.waiting_message
    return ""


def select_host(plane: ControlPlane, pod: Pod, rows: Ints) -> Node:
    """Break the tie between the nodes with the highest score."""
    nodes = plane.scheduler.nodes
    chosen = plane.chooser.choose("node", pod.key, len(rows), lambda number: nodes[rows.item(number)].key)
    return nodes[rows.item(chosen)]


def place(plane: ControlPlane, pod: Pod, node: str) -> None:
    """Bind a pod and its claims to a node that has passed the filters."""
    scheduler = plane.scheduler
    for reserved in scheduler.reserve(pod, node):
        if isinstance(reserved, ResourceClaim):
            claims.write(plane, reserved)
        elif reserved.volume:
            volumes.bind(plane, reserved.claim, reserved.volume)
        else:
            volumes.provision(plane, reserved.claim, scheduler.nodes[scheduler.nodes.rows[node]])
    bound = bind(plane, pod, node)
    plane.record(bound, pod.spec.scheduler_name, "Scheduled", f"Successfully assigned {pod.key} to {node}")


def bind(plane: ControlPlane, pod: Pod, node: str) -> Pod:
    """Assign a pod to a node, as the binding subresource does."""
    return plane.write(as_bound(plane, pod, node))


def as_bound(plane: ControlPlane, pod: Pod, node: str) -> Pod:
    """Return the pod with the labels and status that binding gives it. Nothing is written."""
    if plane.behaviours.topology_labels_copied_to_pods and (found := plane.store.get(Node, "", node)):
        copied = {key: found.labels[key] for key in (ZONE, REGION) if key in found.labels}
        pod = replace(pod, metadata=replace(pod.metadata, labels=plane.decoder.shared_labels(pod.labels | copied)))
    status = replace(pod.status, scheduled_at=plane.now, waiting_reason="", waiting_message="", nominated_node="")
    return replace(pod, node=node, status=status)


def set_status(plane: ControlPlane, pod: Pod, reason: str, message: str, nominated: str) -> None:
    """Write a waiting pod's status if it has changed, and record an Event if its message has."""
    if plain_message(pod.status.waiting_message) == message:  # a dump's own words stand while they are true
        message = pod.status.waiting_message
    since = pod.status.scheduled_at or plane.now
    status = replace(
        pod.status, waiting_reason=reason, waiting_message=message, nominated_node=nominated, scheduled_at=since
    )
    if status != pod.status:
        plane.write(replace(pod, status=status))
    if reason in (REASON_UNSCHEDULABLE, REASON_SCHEDULER_ERROR) and message != pod.status.waiting_message:
        plane.record(pod, pod.spec.scheduler_name, "FailedScheduling", message, warning=True)


def _replicas_to_update(plane: ControlPlane, pod: Pod) -> list[Pod]:
    """Return those of a pod and its waiting replicas that get a new status if it fits nowhere."""
    messages, replicas = plane.scheduler.messages, []
    for key in plane.scheduler.queue.replicas_of(pod.key):
        if replica := plane.store.get_by_key(Pod, key):
            status = replica.status
            lacks_message = messages is Messages.FIRST and not status.waiting_message
            if messages is Messages.CURRENT or lacks_message or status.waiting_reason != REASON_UNSCHEDULABLE:
                replicas.append(replica)
    return replicas


def _handle_no_fit(plane: ControlPlane, pod: Pod) -> None:
    """Preempt for a pod that fits nowhere, or else mark it and its replicas unschedulable."""
    scheduler, replicas = plane.scheduler, _replicas_to_update(plane, pod)
    may_be_helped = not scheduler.queue.is_known_not_to_fit(pod.key) and scheduler.post_filter_may_help(pod)
    needs_message = bool(replicas) and scheduler.messages is not Messages.NONE
    if not may_be_helped and not needs_message:
        scheduler.mark_unschedulable(pod)
        for replica in replicas:
            set_status(plane, replica, REASON_UNSCHEDULABLE, "", "")
        return
    if may_be_helped:
        disruption.refresh(plane)
    failure = scheduler.failure(pod)
    if failure.deallocated:
        claims.write(plane, failure.deallocated)
        return
    if candidates := failure.candidates:
        chosen = plane.chooser.choose("preemption", pod.key, len(candidates), lambda number: candidates[number].node)
        preempt(plane, pod, candidates[chosen])
        message, (node, victims, _) = failure.message, candidates[chosen]
        if plane.behaviours.preemption_reported:
            message += f" preemption: found a potential placement for pod on node {node}"
            message += f", preempting {len(victims)} victims"
        set_status(plane, pod, REASON_UNSCHEDULABLE, message, node)
        return
    nominated = pod.status.nominated_node if failure.keeps_nomination else ""
    if nominated != pod.status.nominated_node:
        set_status(plane, pod, REASON_UNSCHEDULABLE, failure.message, nominated)
        return
    scheduler.mark_unschedulable(pod, failure)
    for replica in replicas:
        reason = REASON_SCHEDULER_ERROR if failure.is_error else REASON_UNSCHEDULABLE
        set_status(plane, replica, reason, failure.message, nominated)


def preempt(plane: ControlPlane, pod: Pod, candidate: Candidate) -> None:
    """Delete the victims, and clear the nominations of pods of lower priority for their node."""
    source = pod.spec.scheduler_name
    for victim in candidate.victims:
        plane.record(victim, source, "Preempted", f"Preempted by pod {pod.uid} on node {candidate.node}")
        message = f"{source}: preempting to accommodate a higher priority pod"
        deletion.disrupt(plane, victim, message, f"by {pod.key}", WriteReason.PREEMPTED)
    for key, (node, shape) in list(plane.scheduler.nominations.items()):
        if node == candidate.node and shape.priority < pod.priority and (nominee := plane.store.get_by_key(Pod, key)):
            plane.write(replace(nominee, status=replace(nominee.status, nominated_node="")))


def mark_gated(plane: ControlPlane, key: str) -> None:
    pod = plane.store.get_by_key(Pod, key)
    if pod and not pod.node and pod.spec.scheduling_gates:
        set_status(plane, pod, "SchedulingGated", GATED, "")


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    if old is None and new and new.spec.scheduling_gates:
        plane.workqueue.add(mark_gated, new.key)


def start(plane: ControlPlane) -> None:
    for pod in plane.store.all(Pod):
        if not pod.node:
            on_pod(plane, None, pod)


CONTROLLER = Controller([Watch(Pod, on_pod, [ObjectField.EXISTENCE])], start=start)
