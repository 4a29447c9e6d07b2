"""One thread decides. This is how it waits for news, for timers and for the requests that other threads make."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from podplan.model.errors import PodplanError

Task = Callable[[], object]
Outcome = Callable[[PodplanError | None], object]

_LONGEST_SLEEP = 0.5  # on Windows, a signal waits for the end of it


class Inbox:
    """Any thread may `post`. The tasks run in the thread that calls `work`."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[Task] = SimpleQueue()
        self._timers: list[tuple[float, int, Task]] = []
        self._order = itertools.count()
        self.post = self._tasks.put

    def after(self, seconds: float, task: Task) -> None:
        heapq.heappush(self._timers, (time.monotonic() + seconds, next(self._order), task))

    def spawn(self, job: Task) -> None:
        """A thread that died unnoticed would leave the scheduler half blind, so its fault ends the program."""

        def fail(error: Exception) -> None:
            raise error

        def guarded() -> None:
            try:
                job()
            except Exception as error:
                self.post(partial(fail, error))

        threading.Thread(target=guarded, daemon=True).start()

    def work(self, *, wait: bool) -> None:
        if wait:
            due = self._timers[0][0] - time.monotonic() if self._timers else _LONGEST_SLEEP
            with suppress(Empty):
                self._tasks.get(timeout=min(max(due, 0), _LONGEST_SLEEP))()
        for _ in range(self._tasks.qsize()):
            self._tasks.get()()
        while self._timers and self._timers[0][0] <= time.monotonic():
            heapq.heappop(self._timers)[2]()


class Couriers:
    """Threads that make requests. Those about one pod are made in order, so that no old status lands on a new."""

    def __init__(self, inbox: Inbox, count: int) -> None:
        self.under_way = 0
        self._inbox = inbox
        self._lanes: list[SimpleQueue[tuple[Task, Outcome]]] = [SimpleQueue() for _ in range(count)]
        for lane in self._lanes:
            inbox.spawn(partial(self._serve, lane))

    def send(self, about: str, request: Task, outcome: Outcome) -> None:
        self.under_way += 1
        self._lanes[hash(about) % len(self._lanes)].put((request, outcome))

    def _serve(self, lane: SimpleQueue[tuple[Task, Outcome]]) -> None:
        while True:
            request, outcome = lane.get()
            failure = None
            try:
                request()
            except PodplanError as error:
                failure = error
            self._inbox.post(partial(self._done, outcome, failure))

    def _done(self, outcome: Outcome, failure: PodplanError | None) -> None:
        self.under_way -= 1
        outcome(failure)
