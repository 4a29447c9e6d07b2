"""The latest Event that a node autoscaler recorded about each pod of a dump."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from podplan.cluster.plane import ControlPlane
from podplan.model.base import OwnerReference, Part, Time

_SOURCES = ("cluster-autoscaler", "karpenter")


class AutoscalerEvent(NamedTuple):
    source: str
    reason: str
    message: str
    time: datetime

    def __str__(self) -> str:
        return f"{self.source}: {self.reason}: {self.message}"


class _EventSource(Part, frozen=True):
    component: str = ""


class _DumpedEvent(Part, frozen=True):
    """An Event of either API: core/v1 or events.k8s.io/v1."""

    involved_object: OwnerReference | None = None
    regarding: OwnerReference | None = None
    source: _EventSource | None = None
    reporting_component: str = ""
    reporting_controller: str = ""
    reason: str = ""
    message: str = ""
    note: str = ""
    last_timestamp: Time | None = None
    event_time: Time | None = None


def _read(plane: ControlPlane) -> dict[str, AutoscalerEvent]:
    events: dict[str, AutoscalerEvent] = {}
    for obj in (*plane.loaded.list_kind("Event"), *plane.loaded.list_kind("Event.events.k8s.io")):
        try:
            event = msgspec.json.decode(obj.document, type=_DumpedEvent)
        except msgspec.ValidationError:
            continue
        about = event.involved_object or event.regarding
        source = (event.source and event.source.component) or event.reporting_component or event.reporting_controller
        if source.startswith("eks-auto-mode"):  # it is Karpenter, run by EKS
            source = "karpenter"
        if about and about.kind == "Pod" and source in _SOURCES:
            time = event.last_timestamp or event.event_time or obj.metadata.creation_timestamp or plane.began
            key = f"{obj.namespace or 'default'}/{about.name}"
            if key not in events or events[key].time <= time:
                events[key] = AutoscalerEvent(source, event.reason, event.message or event.note, time)
    return events


def latest(plane: ControlPlane) -> dict[str, AutoscalerEvent]:
    """Return each pod's latest autoscaler Event, by the pod's key."""
    return plane.cached("autoscaler events", lambda: _read(plane))
