"""Runs a control plane: all that is due at this instant, and then from timer to timer."""

from collections import OrderedDict
from collections.abc import Callable
from datetime import datetime

from podplan.cluster.choices import ChoiceNeeded
from podplan.cluster.plane import ControlPlane
from podplan.cluster.workqueue import Task, TimerKind
from podplan.controllers import hot_loops, scheduling


def _run(plane: ControlPlane, tasks: OrderedDict[Task, None], most: int = -1) -> None:
    while tasks and most:
        most -= 1
        task, _ = tasks.popitem(last=False)
        try:
            task[0](plane, task[1])
        except ChoiceNeeded:
            tasks[task] = None
            tasks.move_to_end(task, last=False)
            raise


def run_controllers(plane: ControlPlane) -> None:
    """Until they are quiet. No pod is scheduled."""
    _run(plane, plane.workqueue.ready)


def _set_periodic_timers(plane: ControlPlane) -> None:
    """Give each periodic task another pass if anything was written since the timers were last set."""
    workqueue = plane.workqueue
    if workqueue.periodic_version != plane.version:
        workqueue.periodic_version = plane.version
        for (sync, key), seconds in workqueue.periods.items():
            workqueue.add_at(plane.next_tick(seconds), sync, key, TimerKind.PERIODIC)


def settle(plane: ControlPlane) -> None:
    """Does all that is due at this instant."""
    workqueue = plane.workqueue
    workqueue.add_due(plane.now)
    while True:
        _run(plane, workqueue.ready)
        if scheduling.schedule_one(plane):
            continue
        if not workqueue.when_idle:
            _set_periodic_timers(plane)
            return
        # One that asks to run again does so after the work and the scheduling that it has set off.
        _run(plane, workqueue.when_idle, len(workqueue.when_idle))


def _gives_up(plane: ControlPlane) -> bool:
    if stuck := hot_loops.exceeds_cycle_limit(plane):
        plane.warnings.add("a loop never ends, so the clock was stopped with other things still due; --for runs it on")
    return stuck


def run_until(plane: ControlPlane, end: datetime | None, done: Callable[[], bool] = lambda: False) -> bool:
    """Runs until `done`, which it returns, or else to the end.

    With no end it runs until nothing is due. A loop that never ends is not run, once it is all that goes on.
    """
    settle(plane)
    plane.scheduler.uses_queueing_hints = True  # only the last instant's messages are ever read
    try:
        finished = _advance(plane, end, done)
    finally:
        plane.scheduler.uses_queueing_hints = False
    settle(plane)
    return finished


def _advance(plane: ControlPlane, end: datetime | None, done: Callable[[], bool]) -> bool:
    while not done():
        due = plane.workqueue.next_due()
        if due is None or (end and due > end) or hot_loops.only_loops_remain(plane) or (not end and _gives_up(plane)):
            plane.now = max(end or plane.now, plane.now)
            settle(plane)  # one lap of a loop that was skipped over, so that no timer is left overdue
            return False
        plane.now = max(due, plane.now)
        settle(plane)
    return True
