"""Detects the workloads that a descheduler evicts without end.

A random tie may end a loop, so one repeat shows nothing. A workload is taken to loop once the descheduler has evicted
its own replacements many times. Its evictions are then skipped until a user changes something, so the clock rests.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from podplan.autoscaling.base import ADDED_NODES
from podplan.cluster.owners import pods_under
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.store import Ref

if TYPE_CHECKING:
    from podplan.autoscaling.descheduler.passes import PluginEviction

_MAX_REPEATS = 10
"""At even odds of leaving a loop in each pass, one in a thousand would be taken for endless."""
_MAX_ROUNDS = 40


class History(NamedTuple):
    """The passes that have evicted one workload's pods."""

    first: "PluginEviction"
    latest: "PluginEviction"
    since: datetime
    placements: frozenset[Hashable] = frozenset()
    """Where the workload's pods stood at each pass."""
    rounds: int = 0
    """The passes that evicted a pod which was made since the first."""
    repeats: int = 0
    """Those of them that found the pods where an earlier pass had."""

    @property
    def endless(self) -> bool:
        return self.repeats >= _MAX_REPEATS or self.rounds >= _MAX_ROUNDS


HISTORIES = ControllerState[Ref, History]("the descheduler's evictions")
_AS_OF = ControllerState[str, int]("the outside write that the descheduler's evictions follow")


def histories(plane: ControlPlane) -> dict[Ref, History]:
    """Return each workload's evictions since the last write that no controller made, since that may end any loop."""
    if _AS_OF(plane).get("") != plane.workqueue.outside_version:
        _AS_OF(plane)[""] = plane.workqueue.outside_version
        HISTORIES(plane).clear()
    return HISTORIES(plane)


def endless(plane: ControlPlane) -> dict[Ref, History]:
    """Return the histories of the workloads that are taken to loop."""
    return {ref: history for ref, history in histories(plane).items() if history.endless}


def _placement(plane: ControlPlane, ref: Ref, evicted: list["PluginEviction"]) -> Hashable:
    """Return a workload's pods by node as they were before a pass. A node that an autoscaler added goes by its pool."""
    workload = plane.store.find(*ref)
    pods = [pod for pod in pods_under(plane.store, workload) if pod.active] if workload else []
    by_node = Counter(pod.node for pod in (*pods, *(each.pod for each in evicted)))
    return tuple(sorted((ADDED_NODES(plane).get(node, node), count) for node, count in by_node.items()))


def record(plane: ControlPlane, evictions: Iterable["PluginEviction"]) -> None:
    """Add one pass to the histories."""
    by_workload: dict[Ref, list[PluginEviction]] = {}
    for each in evictions:
        by_workload.setdefault(each.workload, []).append(each)
    known = histories(plane)
    for ref, evicted in by_workload.items():
        history = known.get(ref) or History(evicted[0], evicted[0], plane.now)
        placement = _placement(plane, ref, evicted)
        made_since = ((each.pod.metadata.creation_timestamp or plane.began) >= history.since for each in evicted)
        if ref in known and any(made_since):
            history = history._replace(rounds=history.rounds + 1)
            if placement in history.placements:
                history = history._replace(repeats=history.repeats + 1)
        placements = history.placements | {placement}
        known[ref] = history._replace(latest=evicted[0], placements=placements)
