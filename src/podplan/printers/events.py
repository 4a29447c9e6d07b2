"""Stores the events that controllers record as Event objects, and reads those back."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from podplan.cluster.plane import ControlPlane, Event, WatchEvent
from podplan.cluster.rendering import render, timestamp
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.paths import at, text
from podplan.model.policies import Namespace
from podplan.printers.cells import age

MAX_EVENTS = 2000


class EventRecorder:
    """Writes Events. A repeat raises its Event's count. Beyond `MAX_EVENTS`, the least recently seen is deleted."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._names: dict[tuple[str, str, str], tuple[str, str]] = {}
        """By UID, reason and message, the namespace and name of the Event. The least recently seen comes first."""
        self._serial = 0

    def track(self, changes: Sequence[WatchEvent]) -> None:
        """Count the Events that clients create towards `MAX_EVENTS`. A real cluster would expire them."""
        for change in changes:
            if change.new and not change.old and change.new.group_kind == "Event":
                self._names[change.new.uid, "", ""] = change.new.namespace, change.new.name

    def record(self, events: Sequence[Event]) -> None:
        plane = self._plane
        for event in events[-MAX_EVENTS:]:
            namespace = plane.store.get(Namespace, "", event.involved_object.namespace or "default")
            if namespace is None or namespace.terminating:
                continue
            key = event.involved_object.uid, event.reason, event.message
            earlier = plane.store.find("Event", *self._names.pop(key)) if key in self._names else None
            document = render(plane, earlier) if earlier else self._new_event(event, namespace.name)
            document |= {"count": document.get("count", 0) + 1, "lastTimestamp": timestamp(event.time)}
            stored = plane.write(plane.decoder.from_document(document))
            self._names[key] = stored.namespace, stored.name
        while len(self._names) > MAX_EVENTS:
            if oldest := plane.store.find("Event", *self._names.pop(next(iter(self._names)))):
                plane.remove(oldest)

    def _new_event(self, event: Event, namespace: str) -> Json:
        about, time = event.involved_object, timestamp(event.time)
        # Real names end in the time in nanoseconds, so a list has each object's events in order.
        self._serial = max(self._serial + 1, int(event.time.timestamp() * 1e9))
        serial = f"{self._serial:016x}"
        uid = f"{serial[:8]}-{serial[8:12]}-4000-8000-00000000{serial[12:16]}"
        involved = {"apiVersion": about.api_version, "kind": about.kind, "name": about.name, "uid": about.uid}
        return {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {
                "name": f"{about.name[:236]}.{serial}",
                "namespace": namespace,
                "uid": uid,
                "creationTimestamp": time,
            },
            "involvedObject": involved | ({"namespace": about.namespace} if about.namespace else {}),
            "reason": event.reason,
            "message": event.message,
            "type": "Warning" if event.warning else "Normal",
            "source": {"component": event.source},
            "firstTimestamp": time,
            "eventTime": None,
            "reportingComponent": event.source,
            "reportingInstance": "",
        }


def with_events(plane: ControlPlane, events: Sequence[Event]) -> ControlPlane:
    """Return a fork in which these events are stored. Only the sandbox stores them as they happen."""
    fork = plane.fork()
    EventRecorder(fork).record(events)
    return fork


def _last_seen(event: Json) -> str:
    times = (text(event, f".{path}") for path in ("series.lastObservedTime", "lastTimestamp", "eventTime"))
    return next(filter(None, times), text(event, ".firstTimestamp"))


def oldest_first(plane: ControlPlane, events: Iterable[Object]) -> list[Json]:
    """Return the documents of Events, by the time at which each was last seen."""
    return sorted((render(plane, event) for event in events), key=_last_seen)


def event_age(event: Json, now: datetime) -> str:
    """Return how long ago an Event was last seen and, if it repeated, how often: `5s (x3 over 2m)`."""
    last, count = age(_last_seen(event), now), at(event, ".series.count") or at(event, ".count") or 1
    first = at(event, ".firstTimestamp") or at(event, ".eventTime")
    return last if count == 1 else f"{last} (x{count} over {age(first, now)})"
