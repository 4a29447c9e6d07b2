"""Runs a control plane: all that is due at this instant, and then from timer to timer."""

from collections import OrderedDict
from collections.abc import Callable
from datetime import datetime

from podplan.autoscaling.controller import nodes_added_and_removed
from podplan.cluster.choices import ChoiceNeeded
from podplan.cluster.plane import ControlPlane
from podplan.cluster.workqueue import Task, TimerKind
from podplan.controllers import hot_loops, scheduling
from podplan.controllers.gangs.controller import schedule_with_gang
from podplan.model.nodes import Node
from podplan.scheduler.engine import Messages

_MAX_NODES_CYCLED = 200


def _run_first(plane: ControlPlane, tasks: OrderedDict[Task, None]) -> None:
    """Run the first task. If it pauses at a tie, it is put back, so that the run can resume."""
    task, _ = tasks.popitem(last=False)
    sync, key = task
    try:
        sync(plane, key)
    except ChoiceNeeded:
        tasks[task] = None
        tasks.move_to_end(task, last=False)
        raise


def run_controllers(plane: ControlPlane) -> None:
    """Run the controllers until they have no work. No pod is scheduled."""
    while plane.workqueue.ready:
        _run_first(plane, plane.workqueue.ready)


def _set_periodic_timers(plane: ControlPlane) -> None:
    """Give each periodic task another pass if anything was written since the timers were last set."""
    workqueue = plane.workqueue
    if workqueue.periodic_version != plane.version:
        workqueue.periodic_version = plane.version
        for (sync, key), seconds in workqueue.periods.items():
            workqueue.add_at(plane.next_tick(seconds), sync, key, TimerKind.PERIODIC)


def settle(plane: ControlPlane) -> None:
    """Do all that is due at this instant."""
    _finish_instant(plane)
    _set_periodic_timers(plane)


def with_current_messages(plane: ControlPlane) -> ControlPlane:
    """Return a fork of a settled cluster in which the Pending pods' messages are up to date."""
    fork = plane.fork()  # a fork starts with Messages.CURRENT
    settle(fork)
    return fork


def _finish_instant(plane: ControlPlane) -> None:
    workqueue = plane.workqueue
    if workqueue.periodic_version != plane.version:  # something was written since the cluster last settled
        workqueue.outside_version = plane.version
    workqueue.add_due(plane.now)
    while True:
        run_controllers(plane)
        if pod := scheduling.next_pod(plane):
            if not schedule_with_gang(plane, pod):
                scheduling.schedule_one(plane, pod)
            continue
        if not workqueue.when_idle:
            return
        # A task that asks to run again does so after the work and the scheduling that it has set off.
        for _ in range(len(workqueue.when_idle)):
            if workqueue.when_idle:  # a task may have done another's work
                _run_first(plane, workqueue.when_idle)


def _gives_up(plane: ControlPlane, nodes_cycled_before: int) -> bool:
    """Return True, with a warning, if a loop of pods or of nodes has gone round too often to wait for its end."""
    nodes_cycled = nodes_added_and_removed(plane) - nodes_cycled_before
    if stuck := nodes_cycled > _MAX_NODES_CYCLED + plane.store.count(Node) * 2 or hot_loops.exceeds_cycle_limit(plane):
        plane.warnings.add("a loop never ends, so the clock was stopped with other things still due; --for runs it on")
    return stuck


def run_until(plane: ControlPlane, end: datetime | None, done: Callable[[], bool] = lambda: False) -> bool:
    """Run until `done` returns True, or else until `end`. Return True in the first case.

    With no end it runs until nothing is due. A loop that never ends is not run, once it is all that goes on.
    """
    settle(plane)
    messages = plane.scheduler.messages
    plane.scheduler.messages = min(messages, Messages.FIRST)  # only the last instant's must be current
    try:
        finished = _advance(plane, end, done)
    finally:
        plane.scheduler.messages = messages
    _set_periodic_timers(plane)
    _finish_instant(plane)
    plane.workqueue.periodic_version = plane.version  # fresh messages give a periodic task nothing to do
    return finished


def _advance(plane: ControlPlane, end: datetime | None, done: Callable[[], bool]) -> bool:
    nodes_cycled = nodes_added_and_removed(plane)
    while not done():
        due = plane.workqueue.next_due_or_cleanup() if end else plane.workqueue.next_due()
        if (
            due is None
            or (end and due > end)
            or hot_loops.only_loops_remain(plane)
            or (not end and _gives_up(plane, nodes_cycled))
        ):
            plane.now = max(end or plane.now, plane.now)
            settle(plane)  # one lap of a loop that was skipped over, so that no timer is left overdue
            return False
        plane.now = max(due, plane.now)
        settle(plane)
    return True
