"""What controllers record, as stored Event objects; and those objects as events.k8s.io shows them."""

from collections.abc import Sequence

from podplan.cluster.plane import ControlPlane, Event
from podplan.cluster.rendering import render, stamp
from podplan.model.documents import Json
from podplan.model.policies import Namespace

KEPT = 2000
NEWER_VERSION = "events.k8s.io/v1"

_NEWER_NAMES = {
    "involvedObject": "regarding",
    "message": "note",
    "source": "deprecatedSource",
    "count": "deprecatedCount",
    "firstTimestamp": "deprecatedFirstTimestamp",
    "lastTimestamp": "deprecatedLastTimestamp",
    "reportingComponent": "reportingController",
}
_CORE_NAMES = {newer: core for core, newer in _NEWER_NAMES.items()}


def as_newer(document: Json) -> Json:
    return {_NEWER_NAMES.get(key, key): value for key, value in document.items()} | {"apiVersion": NEWER_VERSION}


def as_core(document: Json) -> Json:
    return {_CORE_NAMES.get(key, key): value for key, value in document.items()} | {"apiVersion": "v1"}


class Recorder:
    """A repeat raises the count of its Event. Past `KEPT`, the one that was last seen longest ago goes."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._names: dict[tuple[str, str, str], tuple[str, str]] = {}
        self._serial = 0

    def record(self, events: Sequence[Event]) -> None:
        plane = self._plane
        for event in events[-KEPT:]:
            namespace = plane.store.get(Namespace, "", event.about.namespace or "default")
            if namespace is None or namespace.terminating:
                continue
            key = event.about.uid, event.reason, event.message
            earlier = plane.store.find("Event", *self._names.pop(key)) if key in self._names else None
            document = render(plane, earlier) if earlier else self._first(event, namespace.name)
            document |= {"count": document.get("count", 0) + 1, "lastTimestamp": stamp(event.time)}
            stored = plane.write(plane.decoder.from_document(document))
            self._names[key] = stored.namespace, stored.name
        while len(self._names) > KEPT:
            if stalest := plane.store.find("Event", *self._names.pop(next(iter(self._names)))):
                plane.remove(stalest)

    def _first(self, event: Event, namespace: str) -> Json:
        about, time = event.about, stamp(event.time)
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
