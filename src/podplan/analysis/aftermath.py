"""What a run did to each workload: the pods that it moved and lost, and how many were ready at each time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import pairwise

from msgspec import Struct

from podplan.analysis.placement import PodState
from podplan.analysis.timeline import Entry, Workloads, serves, went_with_its_node
from podplan.cluster.plane import Change, ControlPlane
from podplan.model.pods import Pod

Whose = tuple[str, str]
"""Namespace and workload."""

Point = tuple[float, int]

_ON_PURPOSE = ("scaled down", "replaced by the rollout")


class Lost(Struct, frozen=True, gc=False):
    """A pod that was evicted, preempted or deleted, and that nothing replaces."""

    namespace: str
    workload: str
    pod: str
    node: str
    cause: str


class Moved(Lost, frozen=True):
    """Such a pod, whose workload has another on a node in its stead."""

    replacement: str
    to: str


class Availability(Struct, frozen=True):
    namespace: str
    workload: str
    ready: list[Point]
    """Seconds, and the count of ready pods from then on. Two points at one time are a dip that took no time."""
    lowest: int
    """For a workload that began with none ready, the lowest since it first fell."""
    lowest_seconds: float | None
    """In all. None if the count never fell below where it began."""


def _add_point(points: list[Point], seconds: float, count: int) -> None:
    """Of the counts at one instant, only the last and a dip below it are kept."""
    same = 0
    while same < len(points) - 1 and points[-1 - same][0] == seconds:
        same += 1
    dip = min((each for _, each in points[len(points) - same :]), default=count)
    del points[len(points) - same :]
    if dip < min(count, points[-1][1]):
        points.append((seconds, dip))
    if count != points[-1][1]:
        points.append((seconds, count))


def _availability(whose: Whose, points: list[Point], end: float) -> Availability:
    began = points[0][1]
    falls = [number for number, (one, other) in enumerate(pairwise(points), 1) if other[1] < one[1]]
    judged = points[falls[0] :] if falls else []
    lowest = min((count for _, count in judged), default=began)
    if not judged or 0 < began <= lowest:
        return Availability(*whose, points, began, None)
    spans = pairwise([*judged, (end, 0)])
    return Availability(*whose, points, lowest, sum(stop - start for (start, n), (stop, _) in spans if n == lowest))


def availability(
    plane: ControlPlane, changes: Sequence[Change], since: datetime, at_start: Mapping[Whose, Sequence[PodState]]
) -> list[Availability]:
    """`at_start` has the pods that each affected workload began with."""
    counts = {whose: sum(pod.ready and pod.state == "Running" for pod in pods) for whose, pods in at_start.items()}
    series = {whose: [(0.0, count)] for whose, count in counts.items()}
    workloads = Workloads(plane, changes)
    for change in changes:
        if type(change.new or change.old) is not Pod:
            continue
        old, new = (
            (pod.namespace, workloads.of(pod)) if pod and serves(pod) else None for pod in (change.old, change.new)
        )
        for whose, gain in ((old, -1), (new, 1)) if old != new else ():
            if whose in counts:
                counts[whose] += gain
                _add_point(series[whose], max((change.time - since).total_seconds(), 0.0), counts[whose])
    end = (plane.now - since).total_seconds()
    return [_availability(whose, points, end) for whose, points in series.items()]


def entries_by_workload(timeline: Iterable[Entry]) -> dict[Whose, list[Entry]]:
    groups: dict[Whose, list[Entry]] = defaultdict(list)
    for entry in timeline:
        if entry.pod and entry.workload:
            groups[entry.namespace or "", entry.workload].append(entry)
    return groups


def removed_on_purpose(entry: Entry) -> bool:
    return entry.text.endswith(_ON_PURPOSE)


def fates(whose: Whose, at_start: Sequence[PodState], entries: Sequence[Entry]) -> list[Lost]:
    """Pairs the pods that were driven out with those made since. One whose heir waits is neither moved nor lost."""
    originals = {pod.name for pod in at_start if pod.state == "Running"}
    waited_before = {pod.name for pod in at_start if pod.state == "Pending"}
    departed: list[Lost] = []
    arrived: dict[str, str | None] = {}
    for entry in entries:
        name = entry.pod or ""
        if entry.kind in ("stopped", "failed"):
            arrived.pop(name, None)
            waited_before.discard(name)
            if name in originals and not removed_on_purpose(entry) and not went_with_its_node(entry):
                departed.append(Lost(*whose, name, entry.node or "", entry.text))
            originals.discard(name)
        elif entry.kind in ("pending", "started"):
            if departed and name not in waited_before:
                arrived[name] = entry.node
            else:
                (originals if entry.node else waited_before).add(name)
    namesakes = {lost.pod for lost in departed if lost.pod in arrived}
    strangers = sorted((name for name in reversed(arrived) if name not in namesakes), key=lambda n: bool(arrived[n]))
    found: list[Lost] = []
    for lost in departed:
        heir = lost.pod if lost.pod in namesakes else strangers.pop() if strangers else None
        if heir is None:
            found.append(lost)
        elif node := arrived[heir]:
            found.append(Moved(*whose, lost.pod, lost.node, lost.cause, heir, node))
    return found
