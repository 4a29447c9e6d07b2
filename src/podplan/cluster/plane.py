"""The state of a control plane, and the write and the removal through which every change goes."""

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from podplan.cluster.choices import Chooser, Identities
from podplan.cluster.dump_info import DumpInfo
from podplan.cluster.fields import ALL_FIELDS, Fields
from podplan.cluster.owners import inferred
from podplan.cluster.reasons import WriteReason
from podplan.cluster.store import Store
from podplan.cluster.workqueue import WorkQueue
from podplan.model.base import Object
from podplan.model.decoding import Decoder
from podplan.model.index import Index
from podplan.model.policies import Namespace
from podplan.model.storage import PersistentVolume
from podplan.model.versions import Behaviours
from podplan.model.view import AssumptionName, Assumptions, Kind
from podplan.model.warnings import Warnings
from podplan.scheduler.engine import Scheduler

Group = TypeVar("Group", bound=Hashable)
Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

Handler = Callable[["ControlPlane", Any, Any], None]
"""An informer's event handler. It gets the old and new object, either of which may be None, and must not write."""

HandlerLookup = Callable[[type[Object], Fields], Sequence[Handler]]
DeletionHold = Callable[["ControlPlane", Object], bool]

_CENTURY_SECONDS = 100 * 365 * 86400


@lru_cache
def _duration(seconds: float) -> timedelta:
    return timedelta(seconds=max(-_CENTURY_SECONDS, min(seconds, _CENTURY_SECONDS)))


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


class Event(Struct, frozen=True):
    """A Kubernetes Event, as a controller, a kubelet or the scheduler records it."""

    time: datetime
    involved_object: Object
    source: str
    reason: str
    wording: str | Callable[[], str]
    """The message or, if that is costly and seldom read, a function that returns it."""
    warning: bool = False

    @property
    def message(self) -> str:
        return self.wording if isinstance(self.wording, str) else self.wording()


class ControllerState(Generic[Key, Value]):
    """A controller's in-memory state: call it with a plane for that plane's dict. Values must be immutable."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, plane: "ControlPlane") -> dict[Key, Value]:
        return plane.controller_state[self.name]


class ControllerIndex(Generic[Group, Key, Value]):
    """A ControllerState that is too large to copy at each fork. Forks share a group until one writes to it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, plane: "ControlPlane") -> Index[Group, Key, Value]:
        return plane.controller_indexes[self.name]


class ControlPlane:
    """The objects, work queue, clock and scheduler of one simulated cluster.

    Make one with `loader.load`, change it through `apiserver`, and run it with `clock`.
    """

    scheduler: Scheduler

    def __init__(self, behaviours: Behaviours, assumptions: Assumptions, warnings: Warnings, seed: int, now: datetime):
        self.behaviours = behaviours
        self.assumptions = assumptions
        self.warnings = warnings
        self.now = self.began = now
        self.store = Store()
        self.loaded = self.store
        """The store as it was when the dump had been loaded."""
        self.dump_info = DumpInfo()
        self.assumptions_used: dict[str, AssumptionName] = {}
        """The assumptions that have had an effect, by their text. Forks share it, since answers depend on them too."""
        self._cache: dict[Hashable, Any] = {}
        self.workqueue = WorkQueue()
        self.chooser = Chooser(seed)
        self.identities = Identities(seed)
        self.decoder = Decoder()
        self.handlers_for: HandlerLookup = lambda kind, changed: ()
        self._handlers: dict[tuple[type[Object], Fields], Sequence[Handler]] = {}
        self.deletion_holds: Sequence[DeletionHold] = ()
        self.controller_state: defaultdict[str, dict[Any, Any]] = defaultdict(dict)
        self.controller_indexes: defaultdict[str, Index[Any, Any, Any]] = defaultdict(Index)
        self.version = 1
        self.log: list[WatchEvent] = []
        """The writes since this plane was loaded or forked. Nothing here reads it back, so a reader may clear it."""
        self.events: list[Event] = []

    def connect(self, handlers_for: HandlerLookup, deletion_holds: Sequence[DeletionHold]) -> None:
        """Set the controllers' event handlers, and their checks that block deletions."""
        self.handlers_for, self._handlers, self.deletion_holds = handlers_for, {}, deletion_holds

    def fork(self) -> "ControlPlane":
        """Return a copy that can be changed and run without affecting this plane. Its log starts empty."""
        fork = self.fork_without_scheduler()
        fork.scheduler = self.scheduler.fork(fork)
        return fork

    def fork_without_scheduler(self) -> "ControlPlane":
        """Return a fork to which the caller must give a scheduler."""
        fork = copy.copy(self)
        fork.store, fork.workqueue, fork.chooser = self.store.fork(), self.workqueue.fork(), self.chooser.fork()
        fork.identities, fork.warnings = copy.copy(self.identities), self.warnings.fork()
        fork.controller_state = defaultdict(dict, {name: each.copy() for name, each in self.controller_state.items()})
        indexes = {name: index.fork() for name, index in self.controller_indexes.items()}
        fork.controller_indexes = defaultdict(Index, indexes)
        fork.log, fork.events = [], []
        del fork.scheduler
        return fork

    def isolated_fork(self) -> "ControlPlane":
        """Return a fork that shares no cache with this plane, so that another thread may use it."""
        fork = self.fork_without_scheduler()
        fork.assumptions_used, fork._cache, fork.decoder = dict(self.assumptions_used), {}, Decoder()
        fork.loaded, fork._handlers = self.loaded.fork(), {}
        fork.scheduler = Scheduler(fork, self.scheduler.profiles)
        return fork

    def write(self, obj: Kind, cause: str = "", reason: WriteReason = WriteReason.UNSPECIFIED) -> Kind:
        """Store an object with the next resourceVersion, without admission, and run the event handlers."""
        self.version += 1
        obj = replace(obj, version=self.version)
        old, changed = self.store.put(obj)
        self._notify(type(obj), WatchEvent(self.version, self.now, old, obj, changed, cause, reason))
        return obj

    def remove(self, obj: Object, cause: str = "", reason: WriteReason = WriteReason.UNSPECIFIED) -> None:
        """Remove an object at once. For grace periods and finalizers, use `deletion.delete`."""
        self.version += 1
        self.store.drop(obj)
        self._notify(type(obj), WatchEvent(self.version, self.now, obj, None, ALL_FIELDS, cause, reason))

    def _notify(self, kind: type[Object], event: WatchEvent) -> None:
        self.log.append(event)
        self.scheduler.observe(event.old, event.new)
        handlers = self._handlers.get((kind, event.changed))
        if handlers is None:
            handlers = self._handlers[kind, event.changed] = self.handlers_for(kind, event.changed)
        for handler in handlers:
            handler(self, event.old, event.new)

    def record(
        self, about: Object, source: str, reason: str, message: str | Callable[[], str], *, warning: bool = False
    ) -> None:
        """Record a Kubernetes Event about an object."""
        self.events.append(Event(self.now, about, source, reason, message, warning))

    def assume(self, assumption: AssumptionName, sentence: str) -> None:
        """Note that an assumption has affected the answer, with the sentence to show to users."""
        self.assumptions_used[sentence] = assumption

    def cached(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return a value that is computed once for this plane and all its forks. It must hold for each of them."""
        if key not in self._cache:
            self._cache[key] = compute()
        value: Value = self._cache[key]
        return value

    def after(self, seconds: float, since: datetime | None = None) -> datetime:
        """Return the time so many seconds after now, or after `since`.

        The API allows waits that would overflow a date, so a century stands for any longer one.
        """
        try:
            return (since or self.now) + _duration(seconds)
        except OverflowError:  # a dump's time at either end of the calendar
            return since or self.now

    def next_tick(self, period: int, since: datetime | None = None) -> datetime:
        """Return the next time that a controller runs, if it has run every `period` seconds from the start."""
        elapsed = ((since or self.now) - self.began).total_seconds()
        return self.after((elapsed // period + 1) * period, self.began)

    # The rest is the ClusterView that admission and the scheduler read.

    def get(self, kind: type[Kind], namespace: str, name: str) -> Kind | None:
        return self.store.get(kind, namespace, name)

    def all(self, kind: type[Kind], namespace: str | None = None) -> Iterable[Kind]:
        return self.store.all(kind, namespace)

    def candidate_volumes(self, claim_key: str) -> Iterable[PersistentVolume]:
        return [*self.store.volumes_by_claim[claim_key].values(), *self.store.volumes_by_claim[""].values()]

    def unknown(self, kind: type[Object]) -> bool:
        return kind.KIND in self.dump_info.unknown_kinds

    def lacks_service_account(self, namespace: str, name: str) -> bool:
        if self.store.find("ServiceAccount", namespace, name):
            return False
        # Every namespace has a `default`, so a dump without that one has not listed the namespace's accounts.
        if self.loaded.get(Namespace, "", namespace):
            return self._lists_accounts(namespace)
        # A new namespace has only those made since. A dump of nodes alone does not show which namespaces are new.
        shows_namespaces = self.dump_info.has_pods or self._lists_accounts("default")
        return shows_namespaces and not self.unknown(Namespace)

    def _lists_accounts(self, namespace: str) -> bool:
        account = self.loaded.find("ServiceAccount", namespace, "default")
        return account is not None and not inferred(account)

    def recorded_priority(self, class_name: str) -> tuple[int, str] | None:
        return self.dump_info.priorities.get(class_name)

    def recorded_zone(self, namespace: str, claim: str) -> str | None:
        return self.dump_info.claim_zones.get((namespace, claim))
