"""A control plane that runs in real time."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from podplan.cluster.plane import ControlPlane, Event, WatchEvent
from podplan.printers.events import EventRecorder
from podplan.sandbox.watch_cache import WatchCache
from podplan.simulator import clock

if TYPE_CHECKING:
    from podplan.steps.runner import StepResult

Subscriber = Callable[[Sequence[WatchEvent], Sequence[Event]], None]

_MAX_CATCH_UP_SECONDS = 5


class Session:
    """A running cluster: advances its clock, and publishes its changes to watchers and subscribers.

    Only the event loop may use it, so no two requests are interleaved.
    """

    def __init__(self, plane: ControlPlane, speed: float = 1) -> None:
        """Take a plane whose controllers have started. `speed` is the cluster's seconds to each real one."""
        self.plane = plane
        self.speed = speed
        self.watch_cache = WatchCache()
        self._recorder = EventRecorder(plane)
        self._subscribers: list[Subscriber] = []
        self._wall = time.monotonic()
        self._published = asyncio.Event()

    def subscribe(self, callback: Subscriber) -> None:
        """Call `callback` once with each batch of changes and events. It may write to the plane."""
        self._subscribers.append(callback)

    def catch_up(self) -> None:
        """Advance the cluster's clock by the real time that has passed, do all that is due, and publish the changes."""
        wall = time.monotonic()
        end = self.plane.after((wall - self._wall) * self.speed)
        # Where the model cannot keep up with its speed, the clock falls behind and requests are still answered.
        overran = clock.run_until(self.plane, end, lambda: time.monotonic() - wall > _MAX_CATCH_UP_SECONDS)
        self._wall = time.monotonic() if overran else wall
        self._publish()

    def step(self, line: str | Sequence[str], folder: Path | None = None, namespace: str | None = None) -> "StepResult":
        """Run a step, or raise InputError if the line is not one.

        Without a `folder`, as from the page, the step may read no file and print no object's fields.
        """
        from podplan.steps import runner

        step = runner.parse(line, namespace=namespace, folder=folder)
        self.catch_up()
        try:
            return runner.run(self.plane, step, at_once=True, files=None if folder else {}, hides_fields=folder is None)
        finally:
            self.catch_up()

    async def changed(self, since_version: int, timeout: float | None) -> None:
        """Wait until `plane.version` is past this one, or for `timeout` seconds."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while self.plane.version <= since_version:
                    await self._published.wait()

    async def keep_time(self) -> None:
        """Fire timers between requests, so that watchers see their effects on time. Run until cancelled."""
        while True:
            self.catch_up()
            due, delay = self.plane.workqueue.next_due_or_cleanup(), None
            if due and self.speed:
                delay = max((due - self.plane.now).total_seconds() / self.speed, 0.02)
            await self.changed(self.plane.version, delay)

    def _publish(self) -> None:
        """Hand the plane's new changes and events to the watch cache and the subscribers, until none is left."""
        plane = self.plane
        plane.chooser.made.clear()  # nothing here replays ties, and the list would only grow
        while plane.log or plane.events:
            changes, events, plane.log, plane.events = plane.log, plane.events, [], []
            self._recorder.track(changes)
            self._recorder.record(events)
            self.watch_cache.extend(changes + plane.log)
            plane.log = []
            for subscriber in self._subscribers:
                subscriber(changes, events)
            clock.settle(plane)
            self._published.set()
            self._published = asyncio.Event()
