"""Every filter that each node fails, in words, and the nodes grouped by cause."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from podplan.model.pods import Pod
from podplan.model.words import some
from podplan.scheduler.cache.node_arrays import NodeArrays
from podplan.scheduler.cache.scopes import NodeOverlay
from podplan.scheduler.engine import Scheduler
from podplan.scheduler.filters import Stage
from podplan.scheduler.prepared import Rejection

_MAX_WORDINGS = 4
"""Nodes that fail the same filters are told apart by their figures, up to this many ways."""
_MAX_SETS = 8
"""Beyond this many sets, those that differ only in their figures are joined, so that no cause is crowded out."""


class Reason(Struct, frozen=True, gc=False):
    """One filter that a node fails."""

    plugin: str
    reason: str
    """kube-scheduler's words."""
    detail: str


class NodeSet(Struct, frozen=True):
    """Nodes that fail the same filters."""

    nodes: list[str]
    details: list[str]
    example: str | None
    """If the nodes' figures differ, the one that `details` is about: the nearest to passing, where that is known."""


@dataclass
class _RejectionForNominated(Rejection):
    """Nodes that pass a filter as they are, and fail it once their nominated pods are added."""

    overlay: NodeOverlay
    nominated: dict[int, list[str]]
    """By row, the keys of those pods."""

    def reason(self, index: int) -> str:
        (reason,) = self.filter.count_reasons(self.overlay, (self.overlay.rows == index).nonzero()[0])
        return reason

    def explain(self, row: int) -> str:
        return f"the node is kept for the nominated {some(self.nominated[row])}; with that: {self.reason(row)}"

    def closeness(self) -> None:
        return None


def rejections_of(scheduler: Scheduler, pod: Pod) -> list[Rejection]:
    """Return every filter that rejects a node. A node that is ruled out by its name is not examined further."""
    prepared, nominated = scheduler.prepare(pod), scheduler.nominated_pods(pod)
    rejections = prepared.rejections(scheduler.scope)
    if nominated:
        overlay, keys = NodeOverlay(scheduler.scope, nominated), _nominated_keys(scheduler, pod)
        passing = ~overlay.select(prepared.rejected(scheduler.scope))
        for found in prepared.rejections(overlay):
            mask = scheduler.nodes.full(False)
            mask[overlay.rows] = found.mask & passing
            rejections.append(_RejectionForNominated(found.plugin, found.filter, mask, scheduler.scope, overlay, keys))
    for naming in rejections:
        if naming.filter.stage is Stage.NODE_NAMES:
            for other in rejections:
                if other.filter.stage is Stage.FILTER:
                    other.mask = other.mask & ~naming.mask
    return [rejection for rejection in rejections if rejection.mask.any()]


def _nominated_keys(scheduler: Scheduler, pod: Pod) -> dict[int, list[str]]:
    keys: dict[int, list[str]] = {}
    for key, (node, shape) in scheduler.nominations.items():
        if key != pod.key and shape.priority >= pod.priority and node in scheduler.nodes.rows:
            keys.setdefault(scheduler.nodes.rows[node], []).append(key)
    return keys


def reasons_by_row(rejections: list[Rejection]) -> dict[int, list[Reason]]:
    reasons: dict[int, list[Reason]] = {}
    for rejection in rejections:
        for row in rejection.mask.nonzero()[0].tolist():
            reason = Reason(rejection.plugin.name, rejection.reason(row), rejection.explain(row))
            reasons.setdefault(row, []).append(reason)
    return reasons


def _split_by_wording(rejections: list[Rejection], rows: list[int], nodes: NodeArrays, limit: int) -> list[NodeSet]:
    """Return a set for each wording of the rejections or, with more than `limit` wordings, one set with an example."""

    def details(row: int) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rejection.explain(row) for rejection in rejections))

    wordings: dict[tuple[str, ...], list[str]] = {}
    for row in rows:
        wordings.setdefault(details(row), []).append(nodes[row].key)
        if len(wordings) > limit:
            example = _nearest_to_passing(rejections, rows)
            return [NodeSet([nodes[each].key for each in rows], list(details(example)), nodes[example].key)]
    return [NodeSet(names, list(wording), None) for wording, names in wordings.items()]


def _nearest_to_passing(rejections: list[Rejection], rows: list[int]) -> int:
    for rejection in rejections:
        closeness = rejection.closeness()
        if closeness is not None:
            return rows[int(closeness[rows].argmax())]
    return rows[0]


def node_sets(rejections: list[Rejection], nodes: NodeArrays) -> list[NodeSet]:
    """Group the rejected nodes by cause. Those that fail the fewest filters come first."""
    if not rejections:
        return []
    failed = np.array([rejection.mask for rejection in rejections]).T
    groups: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(failed.any(axis=1)).tolist():
        groups.setdefault(failed[row].tobytes(), []).append(row)
    for limit in (_MAX_WORDINGS, 1):
        sets = []
        for rows in groups.values():
            sets += _split_by_wording([one for one in rejections if one.mask[rows[0]]], rows, nodes, limit)
        if len(sets) <= _MAX_SETS:
            break
    return sorted(sets, key=lambda found: len(found.details))
