"""Schedules a gang: binds all the members that it needs, preempts for them all, or leaves them all waiting."""

from podplan.cluster.fields import EDITS
from podplan.cluster.plane import ControlPlane
from podplan.controllers import scheduling
from podplan.controllers.base import Controller, Watch
from podplan.controllers.devices import claims
from podplan.controllers.gangs import rules
from podplan.controllers.gangs.attempt import (
    ASSUMED,
    GangAttempt,
    attempt,
    is_short_of_resources,
    try_gang_of,
    waiting_members,
)
from podplan.model.base import Object
from podplan.model.devices import ResourceClaim
from podplan.model.podgroups import AnyPodGroup, group_key
from podplan.model.pods import REASON_UNSCHEDULABLE, Pod
from podplan.scheduler.engine import Messages

_PREEMPTS = "a gang's victims are chosen pod by pod, and evicted only if it then fits; its scheduler may differ"


def schedule_with_gang(plane: ControlPlane, pod: Pod) -> bool:
    """Run one scheduling cycle for the gang that a pod waits with. Return False if the pod is to be placed alone."""
    key = group_key(pod)
    if key is None:
        return False
    rules.report_assumptions(plane, pod, key)
    gang = rules.waiting_gang(plane, pod)
    if gang is None:
        return False
    waiting = waiting_members(plane, gang)
    if is_short_of_resources(plane, gang, waiting):
        _leave_untried(plane, waiting)
        return True
    # Every tie is met here, before anything is written.
    tried = attempt(plane, gang, plane.chooser, ASSUMED(plane))
    ASSUMED(plane).clear()
    if stale := _stale_allocation(tried):
        claims.write(plane, stale)  # the gang stays first in the queue, and is tried again
    elif tried.obstacle:
        _leave_waiting(plane, gang, tried.message, {})
    elif any(assignment.preemption for assignment in tried.assignments):
        _preempt(plane, tried)
    else:
        for member, node, _ in tried.assignments:
            scheduling.place(plane, member, node)
    return True


def _leave_untried(plane: ControlPlane, waiting: list[Pod]) -> None:
    """Leave waiting a gang that no attempt could start. One is made only when its pods need a new message."""
    scheduler = plane.scheduler
    if not all(member.status.waiting_reason for member in waiting):
        _update_message(plane, waiting[0].key)
    elif scheduler.messages is Messages.CURRENT:
        plane.workqueue.add_when_idle(_update_message, waiting[0].key)
    for member in waiting:
        scheduler.queue.mark_unschedulable(member.key, scheduler.message_generation)


def _update_message(plane: ControlPlane, key: str) -> None:
    """Give a pod and the rest of its gang the message that is true now, if the gang still cannot start."""
    pod = plane.store.get_by_key(Pod, key)
    tried = try_gang_of(plane, pod) if pod else None
    if tried and tried.obstacle:
        for member in waiting_members(plane, tried.gang):
            scheduling.set_status(plane, member, REASON_UNSCHEDULABLE, tried.message, member.status.nominated_node)


def _stale_allocation(tried: GangAttempt) -> ResourceClaim | None:
    """Return a claim of the stuck member that the scheduler would deallocate, as no pod uses its devices."""
    if tried.stuck is None or not tried.stuck.spec.resource_claims:
        return None
    return tried.plane.scheduler.failure(tried.stuck).deallocated


def _preempt(plane: ControlPlane, tried: GangAttempt) -> None:
    """Nominate every member for its node, and delete the victims."""
    plane.warnings.add(_PREEMPTS, f"{tried.gang.key.namespace}/{tried.gang.key}")
    nominations = {assignment.pod.key: assignment.node for assignment in tried.assignments}
    _leave_waiting(plane, tried.gang, f"gang {tried.gang.key} is waiting for preemption to complete.", nominations)
    for member, _, preemption in tried.assignments:
        if preemption and preemption.victims:
            scheduling.preempt(plane, member, preemption)


def _leave_waiting(plane: ControlPlane, gang: rules.Gang, message: str, nominations: dict[str, str]) -> None:
    """Give the waiting members a message, and set them aside until the cluster changes."""
    members, scheduler = waiting_members(plane, gang), plane.scheduler
    for member in members:
        scheduling.set_status(plane, member, REASON_UNSCHEDULABLE, message, nominations.get(member.key, ""))
    for member in members:  # last, since a new nomination wakes the queue
        scheduler.queue.mark_unschedulable(member.key, scheduler.generation)


def on_group(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    plane.scheduler.queue.retry_unschedulable()


CONTROLLER = Controller([Watch(AnyPodGroup, on_group, EDITS)])
