"""What a run did to each workload: the pods that it moved and lost, and how many were ready at each time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from datetime import datetime
from itertools import pairwise
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from podplan.analysis.place import PodState, WorkloadState
from podplan.analysis.timeline import EntryReason, TimelineEntry, WorkloadFinder, is_serving, went_with_its_node
from podplan.cluster.plane import ControlPlane, WatchEvent
from podplan.cluster.reasons import WriteReason
from podplan.model.pods import Pod

WorkloadKey = tuple[str, str]
"""A namespace, and a workload as `Kind/name`."""

ReadySample = tuple[float, int]
"""A time in seconds, and the number of ready pods from then on."""


class Disrupted(Struct, frozen=True, gc=False):
    """A running pod that was evicted, preempted or deleted, or whose node went."""

    namespace: str
    workload: str
    pod: str
    node: str
    cause: str


class Lost(Disrupted, frozen=True):
    """A disrupted pod that nothing replaces."""

    reason: Literal["NoController", "StillTerminating"] | None
    """Why not, if that is known. A StatefulSet does not replace a pod that is still Terminating."""


class Moved(Disrupted, frozen=True):
    """A disrupted pod whose replacement has a node."""

    replacement: str
    to: str


class Availability(Struct, frozen=True):
    """How a workload's number of ready pods changed over a run."""

    namespace: str
    workload: str
    ready: list[ReadySample]
    """Seconds, and the count of ready pods from then on. Two points at one time are a dip that took no time."""
    lowest: int
    """The lowest count. For a workload that grew before it lost pods, the lowest since then."""
    lowest_seconds: float | None
    """The total time at `lowest`. None if the count never fell, or only on purpose and not below where it began."""
    lowest_since: float | None
    """If the count ends at a `lowest` to which it fell, the time from which it stayed there."""
    depth: float
    """The share, from 0 to 1, by which `lowest` is below what it had and still wants. A scale-down alone gives 0."""
    wanted: int
    """The pods that it wants at the end."""
    short: bool
    """True if it ends with fewer ready pods than it wants, and than it began with."""
    down: bool
    """True if it still wants pods, and had none ready for some time."""

    def worst_first(self) -> tuple[float, ...]:
        """Return a sort key: the smallest share of ready pods at the end, then the deepest dip, then the longest.

        Workloads that were only scaled down come last.
        """
        kept = min(self.ready[-1][1] / self.wanted, 1) if self.wanted else 1 - self.depth
        seconds = self.lowest_seconds or 0
        return kept, -self.depth, -seconds if self.depth else seconds


def _add_point(points: list[ReadySample], seconds: float, count: int) -> None:
    """Append a count. Of the counts at one instant, keep only the last, and a dip below it."""
    same = 0
    while same < len(points) - 1 and points[-1 - same][0] == seconds:
        same += 1
    dip = min((each for _, each in points[len(points) - same :]), default=count)
    del points[len(points) - same :]
    if dip < min(count, points[-1][1]):
        points.append((seconds, dip))
    if count != points[-1][1]:
        points.append((seconds, count))


def _lowest(points: list[ReadySample], end: float, wanted: int, setbacks: Set[float]) -> tuple[int, float | None]:
    """Return the lowest count and the time spent at it, as `Availability` defines them.

    `setbacks` are the times at which a pod stopped being ready without its controller asking for that.
    """
    began = points[0][1]
    falls = [number for number, (one, other) in enumerate(pairwise(points), 1) if other[1] < one[1]]
    if began and all(count >= began for _, count in points):  # it grew first
        falls = [number for number in falls if points[number][0] in setbacks and points[number][1] < wanted]
    if not falls:
        return began, None
    judged = points[falls[0] :]
    lowest = min(count for _, count in judged)
    spans = pairwise([*judged, (end, 0)])
    return lowest, sum(stop - start for (start, count), (stop, _) in spans if count == lowest)


def _availability(
    key: WorkloadKey, points: list[ReadySample], end: float, wanted: int, setbacks: Set[float]
) -> Availability:
    lowest, seconds = _lowest(points, end, wanted, setbacks)
    # A bare pod that is lost leaves nothing behind to want it.
    expected = min(max(count for _, count in points), 1 if key[1].startswith("Pod/") else wanted)
    fell, (last_change, last) = seconds is not None, points[-1]
    return Availability(
        *key,
        ready=points,
        lowest=lowest,
        lowest_seconds=seconds,
        lowest_since=last_change if fell and last == lowest else None,
        depth=round(1 - lowest / expected, 4) if fell and lowest < expected else 0,
        wanted=wanted,
        short=last < min(points[0][1], wanted),
        down=bool(wanted and seconds and lowest == 0),
    )


def _is_setback(change: WatchEvent) -> bool:
    """Return True unless the pod's own controller removed it, or it was a DaemonSet's and its node went."""
    if change.reason is WriteReason.NODE_GONE:
        return not (isinstance(change.old, Pod) and change.old.is_daemon)
    return change.reason not in (WriteReason.SCALED_DOWN, WriteReason.JOB_SUSPENDED, WriteReason.ROLLOUT)


def availability(
    plane: ControlPlane,
    changes: Sequence[WatchEvent],
    since: datetime,
    at_start: Mapping[WorkloadKey, Sequence[PodState]],
    at_end: Iterable[WorkloadState],
) -> list[Availability]:
    """Return the availability of each workload in `at_start`, which has the pods that they began with."""
    counts = {key: sum(pod.ready and pod.state == "Running" for pod in pods) for key, pods in at_start.items()}
    series = {key: [(0.0, count)] for key, count in counts.items()}
    setbacks: dict[WorkloadKey, set[float]] = defaultdict(set)
    workloads = WorkloadFinder(plane, changes)
    for change in changes:
        if type(change.new or change.old) is not Pod:
            continue
        old, new = (
            (pod.namespace, workloads.of(pod)) if pod and is_serving(pod) else None for pod in (change.old, change.new)
        )
        if old == new:
            continue
        seconds = max((change.time - since).total_seconds(), 0.0)
        if old and _is_setback(change):
            setbacks[old].add(seconds)
        for key, gain in ((old, -1), (new, 1)):
            if key in counts:
                counts[key] += gain
                _add_point(series[key], seconds, counts[key])
    end = (plane.now - since).total_seconds()
    wanted = {(state.namespace, state.workload): state.wanted for state in at_end}
    return [_availability(key, points, end, wanted.get(key, 0), setbacks[key]) for key, points in series.items()]


def entries_by_workload(timeline: Iterable[TimelineEntry]) -> dict[WorkloadKey, list[TimelineEntry]]:
    groups: dict[WorkloadKey, list[TimelineEntry]] = defaultdict(list)
    for entry in timeline:
        if entry.pod and entry.workload:
            groups[entry.namespace or "", entry.workload].append(entry)
    return groups


def removed_on_purpose(entry: TimelineEntry) -> bool:
    """Return True if the pod's own controller removed it, in a rollout or to scale down."""
    return entry.reason in (EntryReason.SCALED_DOWN, EntryReason.ROLLED_OUT)


def deleted_pods(changes: Iterable[WatchEvent]) -> Iterator[tuple[str, str]]:
    """Yield the namespace and name of each pod that was plainly deleted, and not evicted, preempted or the like."""
    for change in changes:
        old, new = change.old, change.new
        is_deletion = isinstance(old, Pod) and not old.terminating and (new is None or new.terminating)
        if old and is_deletion and change.reason in (WriteReason.DELETED, WriteReason.UNSPECIFIED):
            yield old.namespace, old.name


def _departures_and_arrivals(
    key: WorkloadKey, at_start: Sequence[PodState], entries: Sequence[TimelineEntry]
) -> tuple[list[Disrupted], dict[str, str | None]]:
    """Return the running pods that were disrupted, and the node (or None) of each pod created after the first."""
    originals = {pod.name for pod in at_start if pod.state == "Running"}
    pending_before = {pod.name for pod in at_start if pod.state == "Pending"}
    departed: list[Disrupted] = []
    arrived: dict[str, str | None] = {}
    for entry in entries:
        name = entry.pod or ""
        if entry.kind in ("stopped", "failed"):
            arrived.pop(name, None)
            pending_before.discard(name)
            is_expected = entry.state == "Succeeded" or removed_on_purpose(entry) or went_with_its_node(entry)
            if name in originals and not is_expected:
                departed.append(Disrupted(*key, name, entry.node or "", entry.text))
            originals.discard(name)
        elif entry.kind in ("pending", "started"):
            if departed and name not in pending_before:
                arrived[name] = entry.node
            elif entry.node:
                originals.add(name)
            else:
                pending_before.add(name)
    return departed, arrived


def _as_lost(pod: Disrupted, last_states: Mapping[str | None, str | None]) -> Lost:
    if pod.workload.startswith("Pod/"):
        return Lost(**asdict(pod), reason="NoController")
    is_held = pod.workload.startswith("StatefulSet/") and last_states[pod.pod] == "Terminating"
    return Lost(**asdict(pod), reason="StillTerminating" if is_held else None)


def moved_and_lost(key: WorkloadKey, at_start: Sequence[PodState], entries: Sequence[TimelineEntry]) -> list[Disrupted]:
    """Pair a workload's disrupted pods with their replacements. One whose replacement is Pending is left out."""
    departed, arrived = _departures_and_arrivals(key, at_start, entries)
    same_name = {lost.pod for lost in departed if lost.pod in arrived}  # as a StatefulSet replaces its pods
    # The other replacements are taken from the end: those with a node first, and the oldest of them first.
    unpaired = sorted((name for name in reversed(arrived) if name not in same_name), key=lambda n: bool(arrived[n]))
    last_states = {entry.pod: entry.state for entry in entries}
    found: list[Disrupted] = []
    for lost in departed:
        if lost.pod not in same_name and not unpaired:
            found.append(_as_lost(lost, last_states))
            continue
        replacement = lost.pod if lost.pod in same_name else unpaired.pop()
        if node := arrived[replacement]:
            found.append(Moved(*key, lost.pod, lost.node, lost.cause, replacement, node))
    return found
