"""TaintToleration: hard taints refuse a pod that does not tolerate them, and soft ones lower the score."""

from collections.abc import Iterator

import numpy as np

from podplan.model.taints import HARD_EFFECTS, PREFER_NO_SCHEDULE, Taint, Toleration, untolerated
from podplan.scheduler.arrays import Mask, Scores, highest
from podplan.scheduler.facts import Aspect, NodeFacts, derived, taint_column
from podplan.scheduler.rules import Feasible, Rule, Scorer, Subject


@derived(Aspect.TAINTS)
def repelling(facts: NodeFacts, tolerations: tuple[Toleration, ...], effects: tuple[str, ...] = HARD_EFFECTS) -> Mask:
    return taint_column(facts).where(lambda taints: bool(untolerated(taints or (), tolerations, effects)))


def rules(subject: Subject) -> Iterator[Rule]:
    facts, tolerations = subject.facts, subject.shape.spec.tolerations

    def in_the_way(row: int) -> list[Taint]:
        return untolerated(facts.nodes[row].spec.taints, tolerations, HARD_EFFECTS)

    def naming_the_first(row: int) -> str:
        taint = in_the_way(row)[0]
        return f"node(s) had untolerated taint {{{taint.key}: {taint.value}}}"

    yield Rule(
        reason="node(s) had untolerated taint(s)",
        reason_at=naming_the_first if subject.behaviours.taint_named_in_reason else None,
        fixed=repelling(facts, tolerations),
        explain=lambda row: "; ".join(_explain(taint, tolerations) for taint in in_the_way(row)),
    )


def _explain(taint: Taint, tolerations: tuple[Toleration, ...]) -> str:
    text = f"taint {taint} is not tolerated"
    near = next((toleration for toleration in tolerations if toleration.key == taint.key), None)
    if near is None or taint.key.startswith("node.kubernetes.io/"):
        return text
    if near.effect not in ("", taint.effect):
        return f"{text} (the toleration is for {near.effect})"
    return f"{text} (the toleration is for the value {near.value!r})"


@derived(Aspect.TAINTS)
def _soft_taints(facts: NodeFacts, tolerations: tuple[Toleration, ...]) -> Scores:
    column = taint_column(facts)
    counts = [len(untolerated(taints, tolerations, (PREFER_NO_SCHEDULE,))) for taints in column.values]
    return column.spread(np.array([*counts, 0], np.int64)).astype(np.int32)


def scorer(subject: Subject) -> Scorer:
    tolerations = subject.shape.spec.tolerations
    soft = _soft_taints(subject.facts, tolerations)
    key = ("TaintToleration", tolerations)

    def score(feasible: Feasible) -> Scores:
        counts = soft.take(feasible.rows)
        return 100 - 100 * counts // max(highest(counts), 1)

    return lambda feasible: feasible.recall(key, score)
