"""The state of a control plane, and the two writes that everything else is made of."""

import copy
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from podplan.cluster.choices import Chooser, Identities
from podplan.cluster.dump_info import DumpInfo
from podplan.cluster.fields import ALL_FIELDS, Fields
from podplan.cluster.reasons import WriteReason
from podplan.cluster.store import Store
from podplan.cluster.workqueue import WorkQueue
from podplan.model.base import Object
from podplan.model.decoding import Decoder
from podplan.model.versions import Behaviours
from podplan.model.view import AssumptionName, Assumptions, Kind
from podplan.model.warnings import Warnings
from podplan.scheduler.engine import Scheduler

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

Handler = Callable[["ControlPlane", Any, Any], None]
"""An informer's event handler. It gets the old and new object, either of which may be None, and must not write."""

DeletionHold = Callable[["ControlPlane", Object], bool]

_FURTHEST = 100 * 365 * 86400


class WatchEvent(Struct, frozen=True, gc=False):
    """One write. A creation has no `old`, and a deletion no `new`."""

    version: int
    time: datetime
    old: Object | None
    new: Object | None
    changed: Fields
    cause: str = ""
    """Why the write was made, in words for users. Code reads `reason` instead."""
    reason: WriteReason = WriteReason.UNSPECIFIED


class Event(Struct, frozen=True, gc=False):
    """What a real controller would record as an Event."""

    time: datetime
    involved_object: Object
    source: str
    reason: str
    message: str
    warning: bool = False


class ControllerState(Generic[Key, Value]):
    """A controller's memory, kept in each control plane under this name. Values must be immutable."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, plane: "ControlPlane") -> dict[Key, Value]:
        notes = plane.controller_state.get(self.name)
        if notes is None:
            notes = plane.controller_state[self.name] = {}
        return notes


class ControlPlane:
    """Make one with `loading.load`, change it through `writes`, and run it with `clock`."""

    scheduler: Scheduler

    def __init__(self, behaviours: Behaviours, assumptions: Assumptions, warnings: Warnings, seed: int, now: datetime):
        self.behaviours = behaviours
        self.assumptions = assumptions
        self.warnings = warnings
        self.now = self.began = now
        self.store = Store()
        self.loaded = self.store
        """The store as the dump had it."""
        self.dump_info = DumpInfo()
        self.assumptions_used: dict[str, AssumptionName] = {}
        """The guesses that have had an effect, in words. Forks share it, as an answer rests on its trials too."""
        self._cache: dict[Hashable, Any] = {}
        self.workqueue = WorkQueue()
        self.chooser = Chooser(seed)
        self.identities = Identities(seed)
        self.decoder = Decoder()
        self.handlers_for: Callable[[type[Object], Fields], Sequence[Handler]] = lambda kind, changed: ()
        self.deletion_holds: Sequence[DeletionHold] = ()
        self.controller_state: dict[str, dict[Any, Any]] = {}
        self.version = 1
        self.log: list[WatchEvent] = []
        """The writes since this plane was loaded or forked. Nothing here reads it back, so a reader may clear it."""
        self.events: list[Event] = []

    def fork(self) -> "ControlPlane":
        twin = copy.copy(self)
        twin.store, twin.workqueue, twin.chooser = self.store.fork(), self.workqueue.fork(), self.chooser.fork()
        twin.identities, twin.warnings = copy.copy(self.identities), self.warnings.fork()
        twin.controller_state = {name: notes.copy() for name, notes in self.controller_state.items()}
        twin.log, twin.events = [], []
        twin.scheduler = self.scheduler.fork(twin)
        return twin

    def isolated_fork(self) -> "ControlPlane":
        """Return a fork that shares no cache with this plane, so that another thread may use it."""
        twin = self.fork()
        twin.assumptions_used, twin._cache, twin.decoder = dict(self.assumptions_used), {}, Decoder()
        twin.loaded = self.loaded.fork()
        twin.scheduler = Scheduler(twin, self.scheduler.profiles)
        return twin

    def write(self, obj: Kind, cause: str = "", reason: WriteReason = WriteReason.UNSPECIFIED) -> Kind:
        """Stores an object as it is, with the next resourceVersion."""
        self.version += 1
        obj = replace(obj, version=self.version)
        old, changed = self.store.put(obj)
        self._notify(type(obj), WatchEvent(self.version, self.now, old, obj, changed, cause or reason.value, reason))
        return obj

    def remove(self, obj: Object, cause: str = "", reason: WriteReason = WriteReason.UNSPECIFIED) -> None:
        """Remove an object at once. For grace periods and finalizers, use `deletion.delete`."""
        self.version += 1
        self.store.drop(obj)
        self._notify(
            type(obj), WatchEvent(self.version, self.now, obj, None, ALL_FIELDS, cause or reason.value, reason)
        )

    def _notify(self, kind: type[Object], event: WatchEvent) -> None:
        self.log.append(event)
        self.scheduler.observe(event.old, event.new)
        for handler in self.handlers_for(kind, event.changed):
            handler(self, event.old, event.new)

    def record(self, about: Object, source: str, reason: str, message: str, *, warning: bool = False) -> None:
        self.events.append(Event(self.now, about, source, reason, message, warning))

    def assume(self, assumption: AssumptionName, sentence: str) -> None:
        self.assumptions_used[sentence] = assumption

    def cached(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Works something out from `loaded`, once for this plane and all its forks."""
        if key not in self._cache:
            self._cache[key] = compute()
        value: Value = self._cache[key]
        return value

    def after(self, seconds: float, since: datetime | None = None) -> datetime:
        """The API allows waits that would overflow a date, so a century stands for any longer one."""
        try:
            return (since or self.now) + timedelta(seconds=max(-_FURTHEST, min(seconds, _FURTHEST)))
        except OverflowError:  # a dump's time at either end of the calendar
            return since or self.now

    def next_tick(self, period: int, since: datetime | None = None) -> datetime:
        """When a controller that looks every so many seconds next does."""
        elapsed = ((since or self.now) - self.began).total_seconds()
        return self.after((elapsed // period + 1) * period, self.began)

    # The rest is the ClusterView that admission and the scheduler read.

    def get(self, kind: type[Kind], namespace: str, name: str) -> Kind | None:
        return self.store.get(kind, namespace, name)

    def all(self, kind: type[Kind], namespace: str | None = None) -> Iterable[Kind]:
        return self.store.all(kind, namespace)

    def unknown(self, kind: type[Object]) -> bool:
        return kind.KIND in self.dump_info.unknown_kinds

    def recorded_priority(self, class_name: str) -> tuple[int, str] | None:
        return self.dump_info.priorities.get(class_name)

    def recorded_zone(self, namespace: str, claim: str) -> str | None:
        return self.dump_info.claim_zones.get((namespace, claim))
