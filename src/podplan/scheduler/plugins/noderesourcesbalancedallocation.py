"""NodeResourcesBalancedAllocation: prefers nodes whose resources would be used in equal shares."""

from functools import partial
from typing import Any

import numpy as np

from podplan.scheduler.facts import allocatable
from podplan.scheduler.plugins.noderesourcesfit import Weights, divisor, weights_of
from podplan.scheduler.rules import Scorer, Subject
from podplan.scheduler.scoreboard import Gauge, Rows, Scoreboard
from podplan.scheduler.table import NodeTable

NAME = "NodeResourcesBalancedAllocation"


def _share(table: NodeTable, resource: str) -> Gauge:
    whole = divisor(table.facts, resource)
    return Gauge(table.used(resource), allocatable(table.facts, resource), lambda taken, rows: taken / whole[rows])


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
            return (2.0 - abs(shares[0] - shares[1])) * 50.0  # to the last bit, (1 - gap / 2) * 100
        return (1 - _deviation(shares, [has[rows] for has in offered], counts[rows])) * 100

    return Scoreboard(table, [_share(table, name) for name, _ in weights], balance)


def scorer(subject: Subject) -> Scorer | None:
    table, requests = subject.table, subject.shape.requests
    weights = weights_of(subject.args(NAME).resources, requests)
    asked = [requests.get(name, 0) for name, _ in weights]
    if subject.behaviours.balance_skips_requestless_pods and not any(asked):
        return None
    build = partial(_scoreboard, table, weights)
    after = partial(table.view((NAME, weights), build).scores, asked)
    if not subject.behaviours.balance_scores_the_change:
        return after
    before = partial(table.view((NAME, weights, "before"), build).scores, [0] * len(asked))
    return lambda feasible: 50 + (50 + after(feasible) - before(feasible)) // 2
