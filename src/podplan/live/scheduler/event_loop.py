"""The scheduler's threads. One makes every decision; the others make requests and post their results to it."""

import sched
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from podplan.model.errors import PodplanError

Callback = Callable[[], object]
OnDone = Callable[[PodplanError | None], object]
"""Takes the error of a request, or None if it succeeded."""

_WAIT_SECONDS = 0.1  # an idle scheduler notices a timer, a signal or the loss of the Lease this late at most


class EventLoop:
    """Runs tasks and timers in the thread that calls `run_once`. Any thread may `post` a task."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[Callback] = SimpleQueue()
        self._timers = sched.scheduler()
        self.post = self._tasks.put

    def call_later(self, seconds: float, task: Callback) -> None:
        self._timers.enter(seconds, 0, task)

    def start_thread(self, job: Callback) -> None:
        """Run `job` in a daemon thread. If it raises, so does `run_once`: a watch must not end unnoticed."""

        def reraise(error: Exception) -> None:
            raise error

        def guarded() -> None:
            try:
                job()
            except Exception as error:
                self.post(partial(reraise, error))

        threading.Thread(target=guarded, daemon=True).start()

    def run_once(self, *, wait: bool) -> None:
        """Run the posted tasks and the timers that are due. With `wait`, first wait briefly for a task."""
        if wait:
            with suppress(Empty):
                self._tasks.get(timeout=_WAIT_SECONDS)()
        for _ in range(self._tasks.qsize()):
            self._tasks.get()()
        self._timers.run(blocking=False)


class RequestPool:
    """Threads that make requests. Those with one key are made in order, so an old status never overwrites a new one."""

    def __init__(self, loop: EventLoop, threads: int) -> None:
        self.pending = 0
        self._loop = loop
        self._queues: list[SimpleQueue[tuple[Callback, OnDone] | None]] = [SimpleQueue() for _ in range(threads)]
        for queue in self._queues:
            loop.start_thread(partial(self._work, queue))

    def submit(self, key: str, request: Callback, on_done: OnDone) -> None:
        """Queue a request. `on_done` will run in the event loop's thread."""
        self.pending += 1
        self._queues[hash(key) % len(self._queues)].put((request, on_done))

    def close(self) -> None:
        """Let each thread end after its queued requests."""
        for queue in self._queues:
            queue.put(None)

    def _work(self, queue: SimpleQueue[tuple[Callback, OnDone] | None]) -> None:
        for request, on_done in iter(queue.get, None):
            failure = None
            try:
                request()
            except PodplanError as error:
                failure = error
            self._loop.post(partial(self._finish, on_done, failure))

    def _finish(self, on_done: OnDone, failure: PodplanError | None) -> None:
        self.pending -= 1
        on_done(failure)
