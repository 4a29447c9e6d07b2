"""What happened, told from the change log."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from podplan.analysis.faults import message_of
from podplan.cluster.controllers.deployment_status import TIMED_OUT
from podplan.cluster.plane import Change, ControlPlane, Event
from podplan.cluster.rendering import stamp
from podplan.cluster.store import ref_of
from podplan.model.base import Object, find_condition
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.taints import UNSCHEDULABLE
from podplan.model.workloads import Deployment

Kind = Literal["step", "node", "workload", "pending", "started", "ready", "unready", "stopped", "gone", "failed"]

GONE = "Gone"
_ARRIVING = ("pending", "started", "ready")
_READINESS = {"True": "Ready", "False": "NotReady", "Unknown": "NotReady: it does not answer"}
_DEEPEST = 8


class Entry(Struct, frozen=True, gc=False):
    """One happening. A pod's entries, in order, say where it was at each time, and so do a node's."""

    seconds: float
    time: str
    kind: Kind
    text: str
    """What happened and why. It names neither pod nor node, so that like entries have the same text."""
    namespace: str | None = None
    workload: str | None = None
    pod: str | None = None
    node: str | None = None
    state: str | None = None
    """Afterwards. A pod's is as in `PodState`, a node's is `Ready` or `NotReady`, and either's may be `Gone`."""
    ready: bool | None = None
    taints: list[str] | None = None
    """All of a node's, afterwards."""


class Workloads:
    """Names the top owner of an object, even if these changes have deleted it."""

    def __init__(self, plane: ControlPlane, changes: Sequence[Change]) -> None:
        self._plane = plane
        self._deleted = {c.old.uid: c.old for c in changes if c.new is None and c.old and type(c.old) is not Pod}
        self._known: dict[str, str] = {}

    def of(self, obj: Object, depth: int = 0) -> str:
        reference = obj.metadata.controller
        if reference is None or reference.kind == "Node" or depth == _DEEPEST:
            return str(ref_of(obj))
        if reference.uid not in self._known:
            owner = self._plane.store.owner(obj) or self._deleted.get(reference.uid) or self._plane.loaded.owner(obj)
            self._known[reference.uid] = self.of(owner, depth + 1) if owner else f"{reference.kind}/{reference.name}"
        return self._known[reference.uid]


def went_with_its_node(entry: Entry) -> bool:
    """A DaemonSet's pod on a deleted node: nothing misses it, and nothing stands in for it."""
    return (entry.workload or "").startswith("DaemonSet/") and entry.text == "deleted: its node is gone"


def serves(pod: Object | None) -> bool:
    return isinstance(pod, Pod) and pod.status.ready and pod.metadata.deletion_timestamp is None


def _departure(pod: Pod, cause: str) -> str:
    if cause.startswith(("evicted", "deleted", "preempted")):
        return cause
    verb = "evicted" if pod.status.disruption == "DeletionByTaintManager" else "deleted"
    return f"{verb}: {cause}" if cause else verb


def _about_pod(old: Pod | None, new: Pod | None, cause: str) -> tuple[Kind, str] | None:
    if new is None:
        assert old is not None
        if old.terminating or old.finished:
            return "gone", f"gone: {cause}" if cause else "gone"
        return "stopped", _departure(old, cause)
    if new.metadata.deletion_timestamp:
        return None if old and old.terminating else ("stopped", _departure(new, cause))
    if new.finished and new.status.disruption == "DeletionByPodGC" and not (old and old.finished):
        return "stopped", f"deleted: {cause}"  # it is marked Failed only on its way out
    if new.finished:
        return None if old and old.finished else ("failed", f"{new.status.phase.lower()}: {cause}".removesuffix(": "))
    if not new.node:
        if old and (old.status.waiting_message or not new.status.waiting_message):
            return None
        return "pending", f"Pending: {message_of(new)}" if new.status.waiting_message else "Pending"
    if old is None or not old.node or old.status.phase != new.status.phase:
        return "started", "started" if new.status.phase == "Running" else "placed"
    if old.status.ready != new.status.ready:
        return ("ready", "ready") if new.status.ready else ("unready", f"not ready: {cause}".removesuffix(": "))
    return None


def _about_node(old: Node | None, new: Node | None, cause: str) -> Iterator[str]:
    if old is None or new is None:
        yield "added" if new else cause or "deleted"
        return
    if old.readiness != new.readiness:
        yield _READINESS.get(new.readiness, "NotReady")
    if old.spec.unschedulable != new.spec.unschedulable:
        yield "cordoned" if new.spec.unschedulable else "uncordoned"
    before, after = ([str(t) for t in node.spec.taints if t.key != UNSCHEDULABLE] for node in (old, new))
    yield from (f"tainted {taint}" for taint in after if taint not in before)
    yield from (f"untainted {taint}" for taint in before if taint not in after)


def _stalled(deployment: Object | None) -> bool:
    progress = find_condition(deployment.status.conditions, "Progressing") if type(deployment) is Deployment else None
    return progress is not None and progress.reason == TIMED_OUT


class _Teller:
    """Within one instant, a pod's arrival is one entry, and so is its departure."""

    def __init__(self, plane: ControlPlane, changes: Sequence[Change], since: datetime) -> None:
        self.entries: list[Entry | None] = []
        self._workloads, self._since = Workloads(plane, changes), since
        self._now: datetime | None = None
        self._when = 0.0, ""
        self._latest: dict[str, int] = {}

    def _move_to(self, time: datetime) -> None:
        if time != self._now:
            self._now, self._latest = time, {}
            self._when = max((time - self._since).total_seconds(), 0.0), stamp(time)

    def tell(self, change: Change) -> None:
        self._move_to(change.time)
        old, new = change.old, change.new
        if isinstance(old, Pod | None) and isinstance(new, Pod | None):
            self._pod(old, new, change.cause)
        elif isinstance(old, Node | None) and isinstance(new, Node | None):
            self._node(old, new, change.cause)
        elif new and _stalled(new) and not _stalled(old):
            self.tell_of_workload(change.time, new, "rollout has passed its progress deadline")

    def tell_of_workload(self, time: datetime, obj: Object, text: str) -> None:
        self._move_to(time)
        self.entries.append(Entry(*self._when, "workload", text, obj.namespace, self._workloads.of(obj)))

    def _pod(self, old: Pod | None, new: Pod | None, cause: str) -> None:
        happened, pod = _about_pod(old, new, cause), new or old
        if happened is None or pod is None:
            return
        (kind, text), metadata = happened, pod.metadata
        at = self._latest.get(metadata.uid)
        if at is not None and (earlier := self.entries[at]):
            if kind in ("gone", "stopped") and earlier.kind in ("stopped", "failed"):
                self.entries[at] = replace(earlier, state=new.state if new else GONE)
                return
            if kind in _ARRIVING and earlier.kind in _ARRIVING:
                self.entries[at] = None
                kind, text = (earlier.kind, earlier.text) if kind == "ready" else (kind, text)
        self._latest[metadata.uid] = len(self.entries)
        whose = metadata.namespace, self._workloads.of(pod), metadata.name
        self.entries.append(
            Entry(*self._when, kind, text, *whose, pod.node or None, new.state if new else GONE, serves(new))
        )

    def _node(self, old: Node | None, new: Node | None, cause: str) -> None:
        node = new or old
        assert node is not None
        ready, taints = new is not None and new.ready, [str(taint) for taint in node.spec.taints]
        state = GONE if new is None else "Ready" if ready else "NotReady"
        texts, at = list(_about_node(old, new, cause)), self._latest.get(node.uid)
        if at is not None and (earlier := self.entries[at]) and (not texts or (new and earlier.text == "added")):
            self.entries[at] = replace(earlier, state=state, ready=ready, taints=taints)
            return
        for text in texts:
            self._latest[node.uid] = len(self.entries)
            self.entries.append(Entry(*self._when, "node", text, None, None, None, node.key, state, ready, taints))


def timeline_of(
    plane: ControlPlane, changes: Sequence[Change], events: Sequence[Event] = (), *, since: datetime | None = None
) -> list[Entry]:
    """Any run of the log, such as what is new since the last call. Seconds count from `since`, or the plane's start."""
    teller = _Teller(plane, changes, since or plane.began)
    for change in changes:
        teller.tell(change)
    told = set()
    for event in events:
        if event.warning and not isinstance(event.about, Pod | Node) and (event.about.uid, event.reason) not in told:
            told.add((event.about.uid, event.reason))
            teller.tell_of_workload(event.time, event.about, event.message)
    return sorted(filter(None, teller.entries), key=lambda entry: entry.seconds)
