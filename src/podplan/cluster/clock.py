"""Runs a control plane: all that is due at this instant, and then from timer to timer."""

from collections import OrderedDict
from collections.abc import Callable
from datetime import datetime

from podplan.cluster import loops
from podplan.cluster.agenda import Task, TimerKind
from podplan.cluster.chance import ChoiceNeeded
from podplan.cluster.controllers import scheduling
from podplan.cluster.plane import ControlPlane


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
    _run(plane, plane.agenda.work)


def _set_periodic_timers(plane: ControlPlane) -> None:
    """Give each periodic task another pass if anything was written since the timers were last set."""
    agenda = plane.agenda
    if agenda.periodic_version != plane.version:
        agenda.periodic_version = plane.version
        for (sync, key), seconds in agenda.periods.items():
            agenda.at(plane.next_round(seconds), sync, key, TimerKind.PERIODIC)


def settle(plane: ControlPlane) -> None:
    """Does all that is due at this instant."""
    agenda = plane.agenda
    agenda.release(plane.now)
    while True:
        _run(plane, agenda.work)
        if scheduling.take_turn(plane):
            continue
        if not agenda.reports:
            _set_periodic_timers(plane)
            return
        # One that asks to run again does so after the work and the scheduling that it has set off.
        _run(plane, agenda.reports, len(agenda.reports))


def _gives_up(plane: ControlPlane) -> bool:
    if stuck := loops.outlasts_patience(plane):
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
        due = plane.agenda.next_due()
        if due is None or (end and due > end) or loops.is_all_that_remains(plane) or (not end and _gives_up(plane)):
            plane.now = max(end or plane.now, plane.now)
            settle(plane)  # one lap of a loop that was skipped over, so that no timer is left overdue
            return False
        plane.now = max(due, plane.now)
        settle(plane)
    return True
