"""Every rule that each node fails, in words, and the nodes grouped by cause."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.scheduler.arrays import Ints
from podplan.scheduler.cycle import Refusals, with_nominees
from podplan.scheduler.engine import Scheduler
from podplan.scheduler.rules import Rule, Stage, some
from podplan.scheduler.scopes import EVERY_NODE

_MOST_WORDINGS = 4
"""Nodes that fail the same rules are told apart by their figures, up to this many ways."""
_MOST_SETS = 8
"""Beyond this many sets, those that differ only in their figures are joined, so that no cause is crowded out."""


class Reason(Struct, frozen=True, gc=False):
    plugin: str
    reason: str
    """kube-scheduler's words."""
    detail: str


class NodeSet(Struct, frozen=True):
    nodes: list[str]
    details: list[str]
    example: str | None
    """If the nodes' figures differ, the one that `details` is about: the nearest to passing, where that is known."""


def refusals_of(scheduler: Scheduler, pod: Pod) -> Refusals:
    """A node that is ruled out by its name is not examined further, since nothing else about it matters."""
    plan, nominees = scheduler.plan(pod), scheduler.nominees(pod)
    refusals = plan.refusals(EVERY_NODE)
    if nominees:
        trial, keys = with_nominees(nominees), _nominee_keys(scheduler, pod)
        passing = ~trial.of(plan.refused(EVERY_NODE))
        for rule, refused in plan.refusals(trial):
            mask = scheduler.table.facts.full(False)
            mask[trial.rows] = refused & passing
            refusals.append((replace(rule, explain=_kept_for(rule, keys), closeness=None), mask))
    for rule, left_out in refusals:
        if rule.stage is Stage.NARROWING:
            refusals = [(other, mask if other.stage < Stage.FILTER else mask & ~left_out) for other, mask in refusals]
            break
    return [(rule, mask) for rule, mask in refusals if mask.any()]


def _nominee_keys(scheduler: Scheduler, pod: Pod) -> dict[int, list[str]]:
    keys: dict[int, list[str]] = {}
    for key, (node, shape) in scheduler.nominations.items():
        if key != pod.key and shape.priority >= pod.priority:
            keys.setdefault(scheduler.table.facts.rows.get(node, -1), []).append(key)
    return keys


def _kept_for(rule: Rule, nominees: dict[int, list[str]]) -> Callable[[int], str]:
    return lambda row: f"the node is kept for the nominated {some(nominees[row])}; with that: {rule.reason}"


def reasons_by_row(refusals: Refusals) -> dict[int, list[Reason]]:
    reasons: dict[int, list[Reason]] = {}
    for rule, mask in refusals:
        for row in mask.nonzero()[0].tolist():
            words = rule.reason_at(row) if rule.reason_at else rule.reason
            reasons.setdefault(row, []).append(Reason(rule.plugin, words, rule.explain(row)))
    return reasons


def _by_wording(rules: list[Rule], rows: Ints, nodes: Sequence[Node], most: int) -> list[NodeSet]:
    def details(row: int) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rule.explain(row) for rule in rules))

    wordings: dict[tuple[str, ...], list[str]] = {}
    for row in rows.tolist():
        wordings.setdefault(details(row), []).append(nodes[row].key)
        if len(wordings) > most:
            closeness = next((rule.closeness() for rule in rules if rule.closeness), None)
            example = int(rows[0 if closeness is None else closeness[rows].argmax()])
            return [NodeSet([nodes[n].key for n in rows.tolist()], list(details(example)), nodes[example].key)]
    return [NodeSet(names, list(wording), None) for wording, names in wordings.items()]


def node_sets(refusals: Refusals, nodes: Sequence[Node]) -> list[NodeSet]:
    """Those that fail the fewest rules come first."""
    if not refusals:
        return []
    failed = np.array([mask for _, mask in refusals]).T
    groups: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(failed.any(axis=1)).tolist():
        groups.setdefault(failed[row].tobytes(), []).append(row)
    for most in (_MOST_WORDINGS, 1):
        sets = []
        for rows in groups.values():
            rules = [rule for (rule, _), fails in zip(refusals, failed[rows[0]], strict=True) if fails]
            sets += _by_wording(rules, np.array(rows), nodes, most)
        if len(sets) <= _MOST_SETS:
            break
    return sorted(sets, key=lambda found: len(found.details))
