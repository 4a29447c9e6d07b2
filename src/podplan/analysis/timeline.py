"""Turns the control plane's log of writes into a timeline of what happened to pods, nodes and workloads."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from podplan.analysis.faults import message_of
from podplan.cluster.owners import pods_under
from podplan.cluster.plane import ControlPlane, Event, WatchEvent
from podplan.cluster.reasons import WriteReason
from podplan.cluster.rendering import timestamp
from podplan.cluster.store import ref_of
from podplan.controllers.workloads.deployment_status import TIMED_OUT
from podplan.model.base import Object, find_condition
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.taints import UNSCHEDULABLE
from podplan.model.workloads import Deployment

EntryKind = Literal["step", "node", "workload", "pending", "started", "ready", "unready", "stopped", "gone", "failed"]


class EntryReason(StrEnum):
    """What a timeline entry is about, for code that must tell entries of one kind apart."""

    OTHER = ""

    ADDED = "Added"
    READY = "Ready"
    NOT_READY = "NotReady"
    CORDONED = "Cordoned"
    UNCORDONED = "Uncordoned"
    TAINTED = "Tainted"
    UNTAINTED = "Untainted"

    DELETED = "Deleted"
    EVICTED = "Evicted"
    PREEMPTED = "Preempted"
    SCALED_DOWN = "ScaledDown"
    ROLLED_OUT = "RolledOut"
    NODE_GONE = "NodeGone"


GONE = "Gone"
_ARRIVING = ("pending", "started", "ready")
_READINESS = {"True": "Ready", "False": "NotReady", "Unknown": "NotReady: it does not answer"}
_REMOVAL_REASONS = {
    WriteReason.DELETED: EntryReason.DELETED,
    WriteReason.EVICTED: EntryReason.EVICTED,
    WriteReason.TAINT_EVICTED: EntryReason.EVICTED,
    WriteReason.PREEMPTED: EntryReason.PREEMPTED,
    WriteReason.SCALED_DOWN: EntryReason.SCALED_DOWN,
    WriteReason.JOB_SUSPENDED: EntryReason.SCALED_DOWN,
    WriteReason.ROLLOUT: EntryReason.ROLLED_OUT,
    WriteReason.NODE_GONE: EntryReason.NODE_GONE,
}
_REMOVAL_VERBS = (WriteReason.DELETED, WriteReason.EVICTED, WriteReason.PREEMPTED)
_MAX_OWNER_DEPTH = 8


class TimelineEntry(Struct, frozen=True, gc=False):
    """One thing that happened. The entries of a pod or a node, in order, give its state at each time."""

    seconds: float
    time: str
    kind: EntryKind
    text: str
    """The entry in words. It names neither pod nor node, so that similar entries have the same text."""
    namespace: str | None = None
    workload: str | None = None
    pod: str | None = None
    node: str | None = None
    state: str | None = None
    """Afterwards: a pod's state as in `PodState`, `Ready` or `NotReady` for a node, or `Gone` for either."""
    ready: bool | None = None
    taints: list[str] | None = None
    """All of a node's taints afterwards."""
    reason: EntryReason = EntryReason.OTHER
    anyway: bool = False
    """Whether an autoscaler would have caused this, or the like, without the steps."""
    what: str = ""
    how: str = ""
    why: str = ""
    """For a pod, the parts of `text`, which is `what how: why`. `how` is such as `by the drain`."""


class WorkloadFinder:
    """Finds the workload that an object belongs to, even if one of the given changes deleted that workload."""

    def __init__(self, plane: ControlPlane, changes: Sequence[WatchEvent]) -> None:
        self._plane = plane
        self._deleted = {c.old.uid: c.old for c in changes if c.new is None and c.old and type(c.old) is not Pod}
        self._known: dict[str, str] = {}

    def of(self, obj: Object, depth: int = 0) -> str:
        """Return the object's top controller, or else the object itself, as `Kind/name`."""
        reference = obj.metadata.controller
        if reference is None or reference.kind == "Node" or depth == _MAX_OWNER_DEPTH:
            return str(ref_of(obj))
        if reference.uid not in self._known:
            owner = self._plane.store.owner(obj) or self._deleted.get(reference.uid) or self._plane.loaded.owner(obj)
            self._known[reference.uid] = self.of(owner, depth + 1) if owner else f"{reference.kind}/{reference.name}"
        return self._known[reference.uid]


def went_with_its_node(entry: TimelineEntry) -> bool:
    """Return True for the end of a DaemonSet's pod on a deleted node. Nothing should replace that pod."""
    is_daemon = (entry.workload or "").startswith("DaemonSet/")
    return is_daemon and entry.kind == "stopped" and entry.reason is EntryReason.NODE_GONE


def is_serving(pod: Object | None) -> bool:
    """Return True for a pod that a Service would send traffic to: ready, and not being deleted."""
    return isinstance(pod, Pod) and pod.status.ready and pod.metadata.deletion_timestamp is None


class _PodEvent(NamedTuple):
    """The fields of an entry that say what happened to a pod."""

    kind: EntryKind
    what: str
    how: str = ""
    why: str = ""

    @property
    def text(self) -> str:
        text = f"{self.what} {self.how}".rstrip()
        return f"{text}: {self.why}" if self.why else text


def _cause_of(change: WatchEvent) -> str:
    """Return why a write was made, in words for users."""
    if change.reason in _REMOVAL_VERBS:
        return f"{change.reason.value} {change.cause}".rstrip()
    return change.cause or change.reason.value


def _describe_removal(pod: Pod, change: WatchEvent) -> _PodEvent:
    if change.reason in _REMOVAL_VERBS:
        return _PodEvent("stopped", change.reason.value, how=change.cause)
    by_taint = change.reason is WriteReason.TAINT_EVICTED or pod.status.disruption == "DeletionByTaintManager"
    return _PodEvent("stopped", "evicted" if by_taint else "deleted", why=_cause_of(change))


def _describe_pod_change(old: Pod | None, new: Pod | None, change: WatchEvent) -> _PodEvent | None:
    """Describe a write to a pod, or return None if it is not worth an entry."""
    if new is None:
        assert old is not None
        if old.terminating or old.finished:
            return _PodEvent("gone", "gone", why=_cause_of(change))
        return _describe_removal(old, change)
    if new.terminating:
        return None if old and old.terminating else _describe_removal(new, change)
    if new.finished:
        if old and old.finished:
            return None
        if new.status.disruption == "DeletionByPodGC":  # PodGC marks a pod Failed just before it deletes it
            return _PodEvent("stopped", "deleted", why=_cause_of(change))
        return _PodEvent("failed", new.status.phase.lower(), why=_cause_of(change))
    if not new.node:
        if old and (old.status.waiting_message or not new.status.waiting_message):
            return None
        return _PodEvent("pending", "Pending", why=message_of(new) or "")
    if old is None or not old.node or old.status.phase != new.status.phase:
        return _PodEvent("started", "started" if new.status.phase == "Running" else "placed")
    if old.status.ready == new.status.ready:
        return None
    return _PodEvent("ready", "ready") if new.status.ready else _PodEvent("unready", "not ready", why=_cause_of(change))


def _describe_node_change(old: Node | None, new: Node | None, cause: str) -> Iterator[tuple[EntryReason, str]]:
    """Yield a reason and a text for each difference that one write made to a node."""
    if new is None:
        yield EntryReason.DELETED, cause or "deleted"
        return
    if old is None:
        yield EntryReason.ADDED, "added"
        return
    if old.readiness != new.readiness:
        yield EntryReason.READY if new.ready else EntryReason.NOT_READY, _READINESS.get(new.readiness, "NotReady")
    if old.spec.unschedulable != new.spec.unschedulable:
        yield (EntryReason.CORDONED, "cordoned") if new.spec.unschedulable else (EntryReason.UNCORDONED, "uncordoned")
    before, after = ([str(t) for t in node.spec.taints if t.key != UNSCHEDULABLE] for node in (old, new))
    yield from ((EntryReason.TAINTED, f"tainted {taint}") for taint in after if taint not in before)
    yield from ((EntryReason.UNTAINTED, f"untainted {taint}") for taint in before if taint not in after)


def _past_progress_deadline(obj: Object | None) -> bool:
    progress = find_condition(obj.status.conditions, "Progressing") if type(obj) is Deployment else None
    return progress is not None and progress.reason == TIMED_OUT


class _TimelineBuilder:
    """Collects entries. The writes that start a pod within one instant make one entry, as do those that remove it."""

    def __init__(self, plane: ControlPlane, changes: Sequence[WatchEvent], since: datetime) -> None:
        self.entries: list[TimelineEntry | None] = []
        self._plane, self._workloads, self._since = plane, WorkloadFinder(plane, changes), since
        self._now: datetime | None = None
        self._when = 0.0, ""
        self._latest: dict[str, int] = {}
        """The index of each object's last entry in this instant, by uid."""

    def _move_to(self, time: datetime) -> None:
        if time != self._now:
            self._now, self._latest = time, {}
            self._when = max((time - self._since).total_seconds(), 0.0), timestamp(time)

    def add(self, change: WatchEvent) -> None:
        self._move_to(change.time)
        old, new = change.old, change.new
        if isinstance(old, Pod | None) and isinstance(new, Pod | None):
            self._add_pod_change(old, new, change)
        elif isinstance(old, Node | None) and isinstance(new, Node | None):
            self._add_node_change(old, new, _cause_of(change))
        elif new and _past_progress_deadline(new) and not _past_progress_deadline(old):
            text = "rollout has passed its progress deadline"
            if any(map(self._was_pending_at_start, pods_under(self._plane.store, new))):
                text += ", with pods that were Pending already"
            self.add_workload_entry(change.time, new, text)

    def _was_pending_at_start(self, pod: Pod) -> bool:
        created = pod.metadata.creation_timestamp or self._plane.began
        return pod.status.phase == "Pending" and (created < self._since or created <= self._plane.began)

    def add_workload_entry(self, time: datetime, obj: Object, text: str) -> None:
        self._move_to(time)
        self.entries.append(TimelineEntry(*self._when, "workload", text, obj.namespace, self._workloads.of(obj)))

    def _add_pod_change(self, old: Pod | None, new: Pod | None, change: WatchEvent) -> None:
        event, pod = _describe_pod_change(old, new, change), new or old
        if event is None or pod is None:
            return
        state = new.state if new else GONE
        index = self._latest.get(pod.uid)
        if index is not None and (earlier := self.entries[index]):
            if event.kind in ("gone", "stopped") and earlier.kind in ("stopped", "failed"):
                self.entries[index] = replace(earlier, state=state)
                return
            if event.kind in _ARRIVING and earlier.kind in _ARRIVING:
                self.entries[index] = None
                if event.kind == "ready":
                    event = _PodEvent(earlier.kind, earlier.what, earlier.how, earlier.why)
        reason = _REMOVAL_REASONS.get(change.reason, EntryReason.OTHER)
        subject = pod.namespace, self._workloads.of(pod), pod.name, pod.node or None
        self._latest[pod.uid] = len(self.entries)
        entry = TimelineEntry(*self._when, event.kind, event.text, *subject, state, is_serving(new), reason=reason)
        self.entries.append(replace(entry, what=event.what, how=event.how, why=event.why))

    def _add_node_change(self, old: Node | None, new: Node | None, cause: str) -> None:
        node = new or old
        assert node is not None
        ready, taints = new is not None and new.ready, [str(taint) for taint in node.spec.taints]
        state = GONE
        if new:
            state = "Ready" if ready else "NotReady"
        differences = list(_describe_node_change(old, new, cause))
        index = self._latest.get(node.uid)
        if index is not None and (earlier := self.entries[index]):
            just_added = new is not None and earlier.reason is EntryReason.ADDED
            if just_added or not differences:
                self.entries[index] = replace(earlier, state=state, ready=ready, taints=taints)
                return
        for reason, text in differences:
            self._latest[node.uid] = len(self.entries)
            entry = TimelineEntry(*self._when, "node", text, node=node.key, reason=reason)
            self.entries.append(replace(entry, state=state, ready=ready, taints=taints))


def timeline_of(
    plane: ControlPlane, changes: Sequence[WatchEvent], events: Sequence[Event] = (), *, since: datetime | None = None
) -> list[TimelineEntry]:
    """Return the timeline of any stretch of the log. Seconds count from `since`, or from the plane's start."""
    builder = _TimelineBuilder(plane, changes, since or plane.began)
    for change in changes:
        builder.add(change)
    seen = set()  # of the warning Events about workloads, the first with each reason
    for event in events:
        obj = event.involved_object
        if event.warning and not isinstance(obj, Pod | Node) and (obj.uid, event.reason) not in seen:
            seen.add((obj.uid, event.reason))
            builder.add_workload_entry(event.time, obj, event.message)
    return sorted(filter(None, builder.entries), key=lambda entry: entry.seconds)
