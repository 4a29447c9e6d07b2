"""What a run did to each workload: the pods that it moved and lost, and how many were ready at each time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import pairwise

from msgspec import Struct

from podplan.analysis.place import PodState
from podplan.analysis.timeline import EntryReason, TimelineEntry, WorkloadFinder, is_serving, went_with_its_node
from podplan.cluster.plane import ControlPlane, WatchEvent
from podplan.cluster.reasons import WriteReason
from podplan.model.pods import Pod

WorkloadKey = tuple[str, str]
"""A namespace, and a workload as `Kind/name`."""

ReadySample = tuple[float, int]
"""A time in seconds, and the number of ready pods from then on."""


class Lost(Struct, frozen=True, gc=False):
    """A pod that was evicted or preempted, or whose node went, and that nothing replaces."""

    namespace: str
    workload: str
    pod: str
    node: str
    cause: str


class Moved(Lost, frozen=True):
    """A pod that was evicted, preempted or deleted, and whose replacement has a node."""

    replacement: str
    to: str


class Availability(Struct, frozen=True):
    """How a workload's number of ready pods changed over a run."""

    namespace: str
    workload: str
    ready: list[ReadySample]
    """Seconds, and the count of ready pods from then on. Two points at one time are a dip that took no time."""
    lowest: int
    """The lowest count. For a workload that began with none ready, the lowest since the count first fell."""
    lowest_seconds: float | None
    """The total time spent at `lowest`. None if the count never fell below where it began."""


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


def _availability(key: WorkloadKey, points: list[ReadySample], end: float) -> Availability:
    began = points[0][1]
    falls = [number for number, (one, other) in enumerate(pairwise(points), 1) if other[1] < one[1]]
    judged = points[falls[0] :] if falls else []
    lowest = min((count for _, count in judged), default=began)
    if not judged or 0 < began <= lowest:
        return Availability(*key, points, began, None)
    spans = pairwise([*judged, (end, 0)])
    return Availability(*key, points, lowest, sum(stop - start for (start, n), (stop, _) in spans if n == lowest))


def availability(
    plane: ControlPlane,
    changes: Sequence[WatchEvent],
    since: datetime,
    at_start: Mapping[WorkloadKey, Sequence[PodState]],
) -> list[Availability]:
    """Return the availability of each workload in `at_start`, which has the pods that they began with."""
    counts = {key: sum(pod.ready and pod.state == "Running" for pod in pods) for key, pods in at_start.items()}
    series = {key: [(0.0, count)] for key, count in counts.items()}
    workloads = WorkloadFinder(plane, changes)
    for change in changes:
        if type(change.new or change.old) is not Pod:
            continue
        old, new = (
            (pod.namespace, workloads.of(pod)) if pod and is_serving(pod) else None for pod in (change.old, change.new)
        )
        if old == new:
            continue
        for key, gain in ((old, -1), (new, 1)):
            if key in counts:
                counts[key] += gain
                _add_point(series[key], max((change.time - since).total_seconds(), 0.0), counts[key])
    end = (plane.now - since).total_seconds()
    return [_availability(key, points, end) for key, points in series.items()]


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
) -> tuple[list[Lost], dict[str, str | None]]:
    """Return the running pods that were disrupted, and the node (or None) of each pod created after the first."""
    originals = {pod.name for pod in at_start if pod.state == "Running"}
    pending_before = {pod.name for pod in at_start if pod.state == "Pending"}
    departed: list[Lost] = []
    arrived: dict[str, str | None] = {}
    for entry in entries:
        name = entry.pod or ""
        if entry.kind in ("stopped", "failed"):
            arrived.pop(name, None)
            pending_before.discard(name)
            is_expected = entry.state == "Succeeded" or removed_on_purpose(entry) or went_with_its_node(entry)
            if name in originals and not is_expected:
                departed.append(Lost(*key, name, entry.node or "", entry.text))
            originals.discard(name)
        elif entry.kind in ("pending", "started"):
            if departed and name not in pending_before:
                arrived[name] = entry.node
            elif entry.node:
                originals.add(name)
            else:
                pending_before.add(name)
    return departed, arrived


def moved_and_lost(key: WorkloadKey, at_start: Sequence[PodState], entries: Sequence[TimelineEntry]) -> list[Lost]:
    """Pair a workload's disrupted pods with their replacements. One whose replacement is Pending is left out."""
    departed, arrived = _departures_and_arrivals(key, at_start, entries)
    same_name = {lost.pod for lost in departed if lost.pod in arrived}  # as a StatefulSet replaces its pods
    # The other replacements are taken from the end: those with a node first, and the oldest of them first.
    unpaired = sorted((name for name in reversed(arrived) if name not in same_name), key=lambda n: bool(arrived[n]))
    found: list[Lost] = []
    for lost in departed:
        if lost.pod not in same_name and not unpaired:
            found.append(lost)
            continue
        replacement = lost.pod if lost.pod in same_name else unpaired.pop()
        if node := arrived[replacement]:
            found.append(Moved(*key, lost.pod, lost.node, lost.cause, replacement, node))
    return found
