"""NodeResourcesBalancedAllocation: prefers nodes whose resources would be used in equal shares."""

from collections.abc import Callable
from typing import Any

import numpy as np

from podplan.scheduler.arrays import Floats, Ints, Mask
from podplan.scheduler.facts import Aspect, NodeFacts, allocatable, derived
from podplan.scheduler.plugins.noderesourcesfit import Asks, asks_of, divisor
from podplan.scheduler.rules import Scorer, Subject
from podplan.scheduler.tallies import PerNode, Rows

NAME = "NodeResourcesBalancedAllocation"


@derived(Aspect.RESOURCES)
def _offered(facts: NodeFacts, resources: tuple[str, ...]) -> tuple[list[Mask], Ints, bool]:
    """Which nodes have each resource, how many of them each node has, and whether all have all."""
    masks = [allocatable(facts, resource) > 0 for resource in resources]
    counts = np.array(masks, np.int64).reshape(len(masks), facts.size).sum(axis=0)
    return masks, counts, bool((counts == len(resources)).all())


@derived(Aspect.RESOURCES)
def _whole(facts: NodeFacts, resource: str) -> Floats:
    return divisor(facts, resource).astype(np.float64)


def _deviation(shares: list[Any], offered: list[Any], count: Any) -> Any:
    """Over the resources that a node has. Two get a formula of their own, which rounds differently."""
    zero = np.zeros(np.shape(count))
    mean = sum((share * has for share, has in zip(shares, offered, strict=True)), zero) / np.maximum(count, 1)
    squares = sum(((share - mean) * (share - mean) * has for share, has in zip(shares, offered, strict=True)), zero)
    gap = zero
    for share, has in zip(shares, offered, strict=True):
        gap = np.where(has, share - gap, gap)
    return np.where(count == 2, abs(gap / 2), np.sqrt(squares / np.maximum(count, 1)))


def _formula(subject: Subject, asks: Asks) -> Callable[[Rows], Any]:
    facts = subject.facts
    columns = [(asked, subject.table.used(name), _whole(facts, name)) for name, _, asked in asks]
    offered, counts, everywhere = _offered(facts, tuple([name for name, _, _ in asks]))

    def balance(rows: Rows, copies: int) -> Any:
        shares = [np.minimum((used[rows] + asked * copies) / whole[rows], 1.0) for asked, used, whole in columns]
        if everywhere and len(shares) == 2:
            deviation = abs(shares[0] - shares[1]) * 0.5
        else:
            deviation = _deviation(shares, [has[rows] for has in offered], counts[rows])
        return ((1 - deviation) * 100).astype(np.int64)

    if subject.behaviours.balance_scores_the_change:
        return lambda rows: 50 + (50 + balance(rows, 1) - balance(rows, 0)) // 2
    return lambda rows: balance(rows, 1)


def scorer(subject: Subject) -> Scorer | None:
    asks = asks_of(subject.args(NAME).resources, subject.shape.requests)
    if subject.behaviours.balance_skips_requestless_pods and not any(asked for _, _, asked in asks):
        return None
    scores = PerNode(subject.table, _formula(subject, asks))
    return lambda feasible: scores.values().take(feasible.rows)
