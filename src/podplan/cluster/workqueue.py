"""The controllers' work queue and timers. They are plain data, so a fork can copy them."""

import copy
import heapq
from collections import OrderedDict
from collections.abc import Callable
from datetime import datetime
from enum import Enum, auto
from typing import Any

Sync = Callable[[Any, str], None]
"""A module-level function of the control plane and a key. It may run at any time, any number of times."""

Task = tuple[Sync, str]


class TimerKind(Enum):
    """What a timer is for."""

    WORK = auto()
    """The cluster has not finished until it fires: a pod becomes ready, a back-off ends."""
    DEADLINE = auto()
    """It only gives up on something that takes too long: activeDeadlineSeconds, a rollout's progress deadline."""
    PERIODIC = auto()
    """The next pass of a controller that looks at the cluster at intervals. See `WorkQueue.every`."""


class WorkQueue:
    """The work queue that all controllers share. It holds tasks to run now, when idle, and on a timer."""

    def __init__(self) -> None:
        self.ready: OrderedDict[Task, None] = OrderedDict()
        self.when_idle: OrderedDict[Task, None] = OrderedDict()
        self.due: dict[Task, datetime] = {}
        self.timer_kinds: dict[Task, TimerKind] = {}
        self.periods: dict[Task, int] = {}
        """The seconds between the passes of each periodic task."""
        self.periodic_version = 0
        """The resourceVersion at which the periodic timers were last set."""
        self.outside_version = 0
        """The resourceVersion of the last write that was not a controller's or the scheduler's."""
        self._heap: list[tuple[datetime, int, Task]] = []
        """An entry whose time is not that in `due` was cancelled or moved, and is skipped."""
        self._cleanups: list[tuple[datetime, int, Task]] = []
        """A heap of the timers that `add_cleanup` has set."""
        self._timers_set = 0

    def fork(self) -> "WorkQueue":
        fork = copy.copy(self)
        fork.ready, fork.when_idle, fork.due = self.ready.copy(), self.when_idle.copy(), self.due.copy()
        fork.timer_kinds, fork.periods, fork._heap = self.timer_kinds.copy(), self.periods.copy(), self._heap.copy()
        fork._cleanups = self._cleanups.copy()
        return fork

    def add(self, sync: Sync, key: str) -> None:
        """Run a task before the next scheduling cycle."""
        self.ready[sync, key] = None

    def add_when_idle(self, sync: Sync, key: str) -> None:
        """Run a task once all else at this instant is done, so that a status is written once and not for each pod."""
        self.when_idle[sync, key] = None

    def add_at(self, when: datetime, sync: Sync, key: str, kind: TimerKind = TimerKind.WORK) -> None:
        """Run a task at a time. A task has one timer: the earlier of two, which is work if either is."""
        task = sync, key
        if self.timer_kinds.get(task) is not TimerKind.WORK:
            self.timer_kinds[task] = kind
        if task in self.due and self.due[task] <= when:
            return
        self.due[task] = when
        self._timers_set += 1
        heapq.heappush(self._heap, (when, self._timers_set, task))
        if len(self._heap) > 2 * len(self.due):
            # Keyed by task, because a timer that was cancelled and set again has several entries for the same time.
            live = {entry[2]: entry for entry in self._heap if self.due.get(entry[2]) == entry[0]}
            self._heap = sorted(live.values())

    def add_cleanup(self, when: datetime, sync: Sync, key: str) -> None:
        """Run a task if the clock reaches a time. Unlike other timers, it does not keep the cluster from resting."""
        self._timers_set += 1
        heapq.heappush(self._cleanups, (when, self._timers_set, (sync, key)))

    def every(self, seconds: int, sync: Sync, key: str) -> None:
        """Run a task at intervals. It rests once a pass changes nothing, and goes on after the next write.

        A task that waits for time alone to pass must therefore set a timer with `add_at`.
        """
        self.periods[sync, key] = seconds
        self.periodic_version = 0

    def cancel(self, sync: Sync, key: str) -> None:
        """Cancel a task's timer, if it has one."""
        if self.due.pop((sync, key), None):
            del self.timer_kinds[sync, key]

    def only_deadlines_remain(self) -> bool:
        """Return True if every timer is a deadline, or there is none."""
        return all(kind is TimerKind.DEADLINE for kind in self.timer_kinds.values())

    def next_due(self) -> datetime | None:
        """Return the time of the first timer, or None if the cluster is idle."""
        while self._heap and self.due.get(self._heap[0][2]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def next_due_or_cleanup(self) -> datetime | None:
        """Return the time of the first timer, counting those that `add_cleanup` has set."""
        due = self.next_due()
        if self._cleanups and (due is None or self._cleanups[0][0] < due):
            return self._cleanups[0][0]
        return due

    def add_due(self, now: datetime) -> None:
        """Turn the timers that are due into work."""
        while self._cleanups and self._cleanups[0][0] <= now:
            self.add(*heapq.heappop(self._cleanups)[2])
        while self.due:
            when = self.next_due()
            if when is None or when > now:
                return
            task = heapq.heappop(self._heap)[2]
            self.cancel(*task)
            self.add(*task)
