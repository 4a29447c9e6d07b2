"""What the controllers have yet to do: now, once all is quiet, and at set times. Plain data, so it forks."""

import heapq
from collections import OrderedDict
from collections.abc import Callable
from datetime import datetime
from typing import Any

Sync = Callable[[Any, str], None]
"""A module-level function of the control plane and a key. It may run at any time, any number of times."""

Task = tuple[Sync, str]


class Agenda:
    def __init__(self) -> None:
        self.work: OrderedDict[Task, None] = OrderedDict()
        self.reports: OrderedDict[Task, None] = OrderedDict()
        self.due: dict[Task, datetime] = {}
        self._timers: list[tuple[datetime, int, Task]] = []
        self._timers_set = 0

    def fork(self) -> "Agenda":
        twin = Agenda()
        twin.work, twin.reports, twin.due = self.work.copy(), self.reports.copy(), self.due.copy()
        twin._timers, twin._timers_set = self._timers.copy(), self._timers_set
        return twin

    def soon(self, sync: Sync, key: str) -> None:
        """Before the next scheduling cycle."""
        self.work[sync, key] = None

    def later(self, sync: Sync, key: str) -> None:
        """Once all else at this instant is done. For status, which is then written once and not for each pod."""
        self.reports[sync, key] = None

    def at(self, when: datetime, sync: Sync, key: str) -> None:
        """A task has one timer, and the earlier of two stands."""
        if when < self.due.get((sync, key), when.max.replace(tzinfo=when.tzinfo)):
            self.due[sync, key] = when
            self._timers_set += 1
            heapq.heappush(self._timers, (when, self._timers_set, (sync, key)))

    def cancel(self, sync: Sync, key: str) -> bool:
        return self.due.pop((sync, key), None) is not None

    def next_due(self) -> datetime | None:
        while self._timers and self.due.get(self._timers[0][2]) != self._timers[0][0]:
            heapq.heappop(self._timers)
        return self._timers[0][0] if self._timers else None

    def release(self, now: datetime) -> None:
        """Turns the timers that are due into work."""
        while (when := self.next_due()) is not None and when <= now:
            task = heapq.heappop(self._timers)[2]
            del self.due[task]
            self.work[task] = None
