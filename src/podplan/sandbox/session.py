"""A control plane whose clock follows the wall. All of it runs on one event loop, so a request is never interleaved."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from podplan.cluster import clock
from podplan.cluster.plane import Change, ControlPlane, Event
from podplan.sandbox.events import Recorder
from podplan.sandbox.history import History

if TYPE_CHECKING:
    from podplan.verbs.steps import StepResult

Subscriber = Callable[[Sequence[Change], Sequence[Event]], None]

_LONGEST_CATCH_UP = 5  # wall seconds


class Session:
    def __init__(self, plane: ControlPlane, speed: float = 1) -> None:
        """`plane` has been brought up. `speed` is virtual seconds to the wall's one."""
        self.plane = plane
        self.speed = speed
        self.history = History()
        self._recorder = Recorder(plane)
        self._subscribers: list[Subscriber] = []
        self._wall = time.monotonic()
        self._news = asyncio.Event()

    def subscribe(self, callback: Subscriber) -> None:
        """`callback` gets each batch of changes and events, once. It may write."""
        self._subscribers.append(callback)

    def catch_up(self) -> None:
        """Runs the clock up to the wall, and does all that is due."""
        wall = time.monotonic()
        end = self.plane.after((wall - self._wall) * self.speed)
        # Where the model cannot keep up with its speed, the clock falls behind and requests are still answered.
        overran = clock.run_until(self.plane, end, lambda: time.monotonic() - wall > _LONGEST_CATCH_UP)
        self._wall = time.monotonic() if overran else wall
        self._publish()

    def step(self, line: str | Sequence[str], folder: Path | None = None, namespace: str | None = None) -> "StepResult":
        """Raises InputError if the line is not a step. With no `folder` to start from, it may read no file."""
        from podplan.verbs import steps

        step = steps.parse(line, namespace=namespace, folder=folder)
        self.catch_up()
        try:
            return steps.run(self.plane, step, at_once=True, files=None if folder else {})
        finally:
            self.catch_up()

    async def changed(self, since_version: int) -> None:
        """Returns once `plane.version` is past this one."""
        while self.plane.version <= since_version:
            await self._news.wait()

    async def keep_time(self) -> None:
        """Fires timers while no request comes, so that watchers hear of them on time. Runs until cancelled."""
        while True:
            self.catch_up()
            due = self.plane.agenda.next_due()
            delay = max((due - self.plane.now).total_seconds() / self.speed, 0.02) if due and self.speed else None
            with suppress(TimeoutError):
                async with asyncio.timeout(delay):
                    await self.changed(self.plane.version)

    def _publish(self) -> None:
        plane = self.plane
        plane.chooser.made.clear()  # nothing here replays ties, and the list would only grow
        while plane.log or plane.events:
            changes, events, plane.log, plane.events = plane.log, plane.events, [], []
            self._recorder.record(events)
            self.history.extend(changes + plane.log)
            plane.log = []
            for subscriber in self._subscribers:
                subscriber(changes, events)
            clock.settle(plane)
            self._news.set()
            self._news = asyncio.Event()
