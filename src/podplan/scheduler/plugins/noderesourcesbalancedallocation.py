"""NodeResourcesBalancedAllocation: prefers nodes whose resources would be used in equal shares."""

from collections.abc import Callable
from typing import Any

import numpy as np

from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.facts import Aspect, NodeFacts, allocatable, derived
from podplan.scheduler.plugins.noderesourcesfit import Asks, asks_of, capacity
from podplan.scheduler.rules import Scorer, Subject
from podplan.scheduler.tallies import PerNode, Rows

NAME = "NodeResourcesBalancedAllocation"


@derived(Aspect.RESOURCES)
def _offered(facts: NodeFacts, resources: tuple[str, ...]) -> tuple[list[Mask], Ints, bool]:
    """Which nodes have each resource, how many of them each node has, and whether all have all."""
    masks = [allocatable(facts, resource) > 0 for resource in resources]
    counts = np.array(masks, np.int64).reshape(len(masks), facts.size).sum(axis=0)
    return masks, counts, bool((counts == len(resources)).all())


def _shares(subject: Subject, resource: str, asked: int) -> PerNode:
    used, whole = subject.table.used(resource), capacity(subject.facts, resource)[1]
    return PerNode(subject.table, lambda rows: np.minimum((used[rows] + asked) / whole[rows], 1.0))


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
    offered, counts, everywhere = _offered(subject.facts, tuple([name for name, _, _ in asks]))

    def balance(rows: Rows, columns: list[PerNode]) -> Any:
        shares = [column.values()[rows] for column in columns]
        if everywhere and len(shares) == 2:
            scores = (2 - abs(shares[0] - shares[1])) * 50  # to the last bit, (1 - gap / 2) * 100
        else:
            scores = (1 - _deviation(shares, [has[rows] for has in offered], counts[rows])) * 100
        return scores.astype(np.int64)

    after = [subject.table.latest(_shares, subject, name, asked) for name, _, asked in asks]
    if subject.behaviours.balance_scores_the_change:
        before = [_shares(subject, name, 0) for name, _, _ in asks]
        return lambda rows: 50 + (50 + balance(rows, after) - balance(rows, before)) // 2
    return lambda rows: balance(rows, after)


def scorer(subject: Subject) -> Scorer | None:
    asks = asks_of(subject.args(NAME).resources, subject.shape.requests)
    if subject.behaviours.balance_skips_requestless_pods and not any(asked for _, _, asked in asks):
        return None
    return PerNode(subject.table, _formula(subject, asks)).among
