"""NodeResourcesBalancedAllocation: prefers nodes whose resources would be used in equal shares."""

from typing import Any

import numpy as np

from podplan.scheduler.arrays import Scores
from podplan.scheduler.facts import allocatable
from podplan.scheduler.plugins.noderesourcesfit import Weights, weights_of
from podplan.scheduler.rules import ResourceScorer, Subject
from podplan.scheduler.scoreboard import Gauge, Reading, Rows, Scoreboard
from podplan.scheduler.shapes import Shape
from podplan.scheduler.table import NodeTable

NAME = "NodeResourcesBalancedAllocation"


def _deviation(shares: list[Any], offered: list[Any], count: Any) -> Any:
    """Over the resources that a node has. Two get a formula of their own, which rounds differently."""
    zero = np.zeros(np.shape(count))
    mean = sum((share * has for share, has in zip(shares, offered, strict=True)), zero) / np.maximum(count, 1)
    squares = sum(((share - mean) * (share - mean) * has for share, has in zip(shares, offered, strict=True)), zero)
    gap = zero
    for share, has in zip(shares, offered, strict=True):
        gap = np.where(has, share - gap, gap)
    return np.where(count == 2, abs(gap / 2), np.sqrt(squares / np.maximum(count, 1)))


def _scoreboard(table: NodeTable, weights: Weights) -> Scoreboard:
    offered = [allocatable(table.facts, name) > 0 for name, _ in weights]
    counts = sum(offered, np.zeros(table.facts.size, np.int64))
    two_everywhere = len(offered) == 2 and bool((counts == 2).all())

    def balance(shares: list[Any], rows: Rows) -> Any:
        if two_everywhere:
            score = abs(shares[0] - shares[1])
            score -= 2.0
            score *= -50.0  # to the last bit, (1 - gap / 2) * 100
            return score
        return (1 - _deviation(shares, [has[rows] for has in offered], counts[rows])) * 100

    gauges = [Gauge(table, name, name, Reading.SHARE_TAKEN) for name, _ in weights]
    return Scoreboard(table, gauges, balance)


def scorer(subject: Subject) -> ResourceScorer:
    table, resources, behaviours = subject.table, subject.args(NAME).resources, subject.behaviours

    def score(shape: Shape) -> Scores | None:
        weights = weights_of(resources, shape.requests)
        board = table.view((NAME, weights), lambda: _scoreboard(table, weights))
        if behaviours.balance_skips_requestless_pods and board.counted.isdisjoint(shape.requests):
            return None
        after = board.scores(shape.requests)
        if not behaviours.balance_scores_the_change:
            return after
        before = table.view((NAME, weights, "before"), lambda: _scoreboard(table, weights)).scores({})
        return 50 + (50 + after - before) // 2

    return score
