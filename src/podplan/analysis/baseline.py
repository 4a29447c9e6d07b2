"""Tells what the autoscalers and the descheduler did because of the steps from what they would have done anyway."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set

from msgspec import Struct
from msgspec.structs import replace

from podplan.analysis.aftermath import WorkloadKey, entries_by_workload
from podplan.analysis.faults import ObservedFaults, observe_faults
from podplan.analysis.timeline import EntryReason, TimelineEntry
from podplan.autoscaling import controller
from podplan.autoscaling.base import ADDED_NODES, REMOVED_NODES
from podplan.autoscaling.descheduler import EVENT_SOURCE, loops
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane, Event
from podplan.cluster.rendering import timestamp
from podplan.cluster.store import Ref
from podplan.simulator import clock

_PodAtTime = tuple[str, str, str]
"""A pod's namespace and name, and a timestamp. A StatefulSet uses its names again."""


class ScaledNode(Struct, frozen=True):
    """A node that an autoscaler added or removed."""

    name: str
    pool: str
    anyway: bool
    """Whether it would have done that, to this node or to another of the pool, without the steps."""


def without_steps(start: ControlPlane, end: ControlPlane) -> ControlPlane | None:
    """Return the cluster as time alone would have left it, or None if no autoscaler or descheduler makes that matter.

    `start` is a fork from before the steps, and `end` is the cluster after them.
    """
    has_removed = len(REMOVED_NODES(end)) > len(REMOVED_NODES(start)) or controller.is_removing(end)
    may_have_added = len(ADDED_NODES(end)) > len(ADDED_NODES(start)) and any(start.scheduler.queue)
    has_other_loops = any(sync is not controller.scale_down for sync, _ in start.workqueue.periods)
    if not (has_removed or may_have_added or has_other_loops):
        return None
    baseline = start.fork()
    baseline.assumptions_used, baseline.chooser.script = {}, ()
    clock.run_until(baseline, end.now)
    if end.workqueue.next_due() is None:
        clock.run_until(baseline, None)
    return baseline


def faults_anyway(before: ObservedFaults, baseline: ControlPlane, end: ControlPlane) -> ObservedFaults:
    """Return the faults to compare the end with: the baseline's, less those that the run itself never had."""
    real = before.keys() | observe_faults(end).keys()
    return {key: pods for key, pods in observe_faults(baseline).items() if key in real}


def _matched(nodes: Mapping[str, str], in_baseline: Mapping[str, str]) -> list[ScaledNode]:
    """Match nodes, given with their pools, to the baseline's: by name and then, since ties differ, by pool."""
    unmatched = Counter(pool for name, pool in in_baseline.items() if name not in nodes)
    found = []
    for name, pool in nodes.items():
        anyway = name in in_baseline
        if not anyway and unmatched[pool]:
            unmatched[pool] -= 1
            anyway = True
        found.append(ScaledNode(name, pool, anyway))
    return found


def _added_since(start: ControlPlane, plane: ControlPlane) -> dict[str, str]:
    return {name: pool for name, pool in ADDED_NODES(plane).items() if name not in ADDED_NODES(start)}


def _removed_since(start: ControlPlane, plane: ControlPlane) -> dict[str, str]:
    return {name: drain.pool for name, drain in REMOVED_NODES(plane).items() if name not in REMOVED_NODES(start)}


def scaled_nodes(
    start: ControlPlane, end: ControlPlane, baseline: ControlPlane | None
) -> tuple[list[ScaledNode], list[ScaledNode]]:
    """Return the nodes that the autoscalers added, and those that they removed."""
    added = _matched(_added_since(start, end), _added_since(start, baseline or start))
    return added, _matched(_removed_since(start, end), _removed_since(start, baseline or start))


def _descheduled(plane: ControlPlane) -> dict[Ref, list[Event]]:
    """Return the Events of the descheduler's evictions, by workload."""
    found: dict[Ref, list[Event]] = {}
    for event in plane.events:
        if event.source == EVENT_SOURCE:
            found.setdefault(workload_of(plane.store, event.involved_object), []).append(event)
    return found


def evicted_anyway(end: ControlPlane, baseline: ControlPlane | None) -> set[_PodAtTime]:
    """Return the descheduler's evictions that the baseline has too: of the same pod or, as ties differ, its like."""
    if baseline is None:
        return set()
    evictions, anyway = _descheduled(end), []
    for ref, in_baseline in _descheduled(baseline).items():
        names = {event.involved_object.name for event in in_baseline}
        events = sorted(evictions.get(ref, ()), key=lambda event: event.involved_object.name not in names)
        anyway += events if ref in loops.endless(baseline) else events[: len(in_baseline)]
    return {(event.involved_object.namespace, event.involved_object.name, timestamp(event.time)) for event in anyway}


def _only_moved_anyway(entries: Sequence[TimelineEntry]) -> bool:
    """Return True if all that happened to a workload is that pods were evicted anyway, and were replaced."""
    stopped = [entry for entry in entries if entry.kind in ("stopped", "failed", "unready")]
    arrived = {entry.pod for entry in entries if entry.kind in ("pending", "started")}
    return bool(stopped) and all(entry.anyway for entry in stopped) and len(arrived) <= len(stopped)


def mark_anyway(
    end: ControlPlane,
    timeline: Sequence[TimelineEntry],
    added: Sequence[ScaledNode],
    removed: Sequence[ScaledNode],
    evicted: Set[_PodAtTime],
) -> tuple[list[TimelineEntry], set[WorkloadKey]]:
    """Return the timeline with `anyway` set, and the workloads to which nothing else happened."""
    came = {node.name for node in added if node.anyway}
    drained_at = {node.name: REMOVED_NODES(end)[node.name].starts_at for node in removed if node.anyway}
    if not came and not drained_at and not evicted:
        return list(timeline), set()
    since = {name: timestamp(time) for name, time in drained_at.items()}

    def is_anyway(entry: TimelineEntry) -> bool:
        if entry.reason is EntryReason.ADDED:
            return entry.node in came
        if entry.kind == "stopped" and (entry.namespace, entry.pod, entry.time) in evicted:
            return True
        is_removal = entry.kind in ("stopped", "gone") or entry.reason is EntryReason.DELETED
        return is_removal and entry.node in since and entry.time >= since[entry.node]

    marked = [replace(entry, anyway=True) if is_anyway(entry) else entry for entry in timeline]
    bystanders = {key for key, entries in entries_by_workload(marked).items() if _only_moved_anyway(entries)}
    return [replace(e, anyway=True) if (e.namespace, e.workload) in bystanders else e for e in marked], bystanders
