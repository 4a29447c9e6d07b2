"""NodeResourcesFit: a node needs room for the requests, and is scored by how full it would be."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from podplan.model.configuration import PluginArgs, ScoringStrategy, ShapePoint, Weighted
from podplan.model.quantities import Amounts, readable
from podplan.model.requests import ASSUMED_REQUESTS, requests_of
from podplan.scheduler.arrays import Ints, Mask, Scores, highest, lowest
from podplan.scheduler.facts import Aspect, NodeFacts, allocatable, derived
from podplan.scheduler.rules import ResourceScorer, Rule, Subject
from podplan.scheduler.scopes import Scope
from podplan.scheduler.scoreboard import Blend, Gauge, Reading, Rows, Scoreboard
from podplan.scheduler.shapes import SCORED, Shape, capped
from podplan.scheduler.table import NodeTable

NAME = "NodeResourcesFit"

_FIRST = ("cpu", "memory", "ephemeral-storage")

Weights = tuple[tuple[str, int], ...]
"""The resources to score, each with its weight."""

_DEFAULT_WEIGHTS: Weights = (("cpu", 1), ("memory", 1))


def _ignored(resource: str, args: PluginArgs) -> bool:
    return resource in args.ignored_resources or resource.partition("/")[0] in args.ignored_resource_groups


def rules(subject: Subject) -> Iterator[Rule]:
    latest: dict[str, tuple[int, Rule]] = subject.table.view(NAME, dict)  # pods in a row share most requests
    for resource, asked in (("pods", 1), *subject.shape.requests.items()):
        if "/" not in resource or not _ignored(resource, subject.args(NAME)):
            if resource not in latest or latest[resource][0] != asked:
                latest[resource] = asked, _room_for(subject, resource, asked)
            yield latest[resource][1]


@derived(Aspect.RESOURCES)
def _offers(facts: NodeFacts, resource: str) -> tuple[Ints, int]:
    """Each node's, and the smallest."""
    offered = allocatable(facts, resource)
    return offered, lowest(offered) if facts.size else 0


@derived(Aspect.RESOURCES)
def _smallest_of_the_usual(facts: NodeFacts) -> Amounts:
    return {resource: _offers(facts, resource)[1] for resource in (*_FIRST, "pods")}


def fits_anywhere(subject: Subject) -> bool:
    """True only if no rule could refuse any node as it is, so that none need be made."""
    smallest, most_used = _smallest_of_the_usual(subject.facts), subject.table.most_used
    for resource, asked in subject.shape.requests.items():
        if most_used.get(resource, 0) + asked > smallest.get(resource, 0):
            return False
    return most_used.get("pods", 0) < smallest["pods"]


class _Room:
    """One request, against what each node has left of that resource."""

    __slots__ = ("_asked", "_fits_anywhere_up_to", "_offered", "_resource", "_used")

    def __init__(self, subject: Subject, resource: str, asked: int) -> None:
        self._resource, self._asked = resource, asked
        self._used = subject.table.used(resource)
        self._offered, smallest = _offers(subject.facts, resource)
        self._fits_anywhere_up_to = smallest - asked

    def lacking(self, scope: Scope) -> Mask | None:
        taken = scope.shifted(self._used, self._weigh)
        if not len(taken) or highest(taken) <= self._fits_anywhere_up_to:
            return None
        return taken + self._asked > scope.of(self._offered)

    def oversized(self) -> Mask:
        return self._offered < self._asked

    def spare(self) -> Ints:
        return self._offered - self._asked - self._used

    def explain(self, row: int) -> str:
        resource, asked, whole, taken = self._resource, self._asked, int(self._offered[row]), int(self._used[row])
        if resource == "pods":
            return f"pods: it holds {taken}, and {whole} are allowed"
        wanted, total, free = (readable(resource, size) for size in (asked, whole, max(whole - taken, 0)))
        if asked > whole:
            return f"{resource}: asks {wanted}, the node has {f'{total} in all' if whole else 'none'}"
        return f"{resource}: asks {wanted}, {free} of {total} is free"

    def _weigh(self, shape: Shape) -> int:
        return shape.usage.get(self._resource, 0)


def _room_for(subject: Subject, resource: str, asked: int) -> Rule:
    room = _Room(subject, resource, asked)
    oversized_is_final = resource != "pods" and subject.behaviours.oversized_request_unresolvable
    return Rule(
        reason="Too many pods" if resource == "pods" else f"Insufficient {resource}",
        test=room.lacking,
        hopeless=room.oversized if oversized_is_final else None,
        closeness=room.spare,
        explain=room.explain,
        about=resource,
    )


def weights_of(resources: tuple[Weighted, ...], requests: Amounts) -> Weights:
    """An extended resource or huge page size is left out unless the pod asks for it, and `pods` always is."""
    if not resources:
        return _DEFAULT_WEIGHTS
    scored = {*_FIRST, *requests} - {"pods"}
    return tuple((one.name, one.weight or 1) for one in resources if one.name in scored)


def _broken_line(points: tuple[ShapePoint, ...]) -> Ints:
    """The score at each whole percentage of use."""

    def at(use: int) -> int:
        for before, point in zip((None, *points), points, strict=False):
            if use <= point.utilization:
                if before is None:
                    return point.score * 10
                rise = (point.score - before.score) * 10 * (use - before.utilization)
                return before.score * 10 + int(rise / (point.utilization - before.utilization))
        return points[-1].score * 10 if points else 0

    return np.array([at(use) for use in range(101)], np.int64)


def _mean(facts: NodeFacts, weights: Weights) -> Blend:
    """A resource that a node lacks is left out of its mean."""
    totals = np.maximum(sum(weight * (allocatable(facts, name) > 0) for name, weight in weights), 1.0)
    halved = [weight for _, weight in weights] == [1, 1] and bool((totals == 2).all())

    def mean(percentages: list[Any], rows: Rows) -> Any:
        if halved:
            return percentages[0] + percentages[1] >> 1
        return sum(float(weight) * part for (_, weight), part in zip(weights, percentages, strict=True)) / totals[rows]

    return mean


def _mean_on_line(facts: NodeFacts, weights: Weights, line: Ints) -> Blend:
    """The rounded mean of the scores above 0."""

    def mean(percentages: list[Any], rows: Rows) -> Any:
        total = counted = np.zeros(facts.size, np.int64)[rows]
        for (name, weight), percentage in zip(weights, percentages, strict=True):
            score = line[percentage] * (allocatable(facts, name)[rows] > 0)
            total, counted = total + weight * score, counted + weight * (score > 0)
        return (2 * total + counted) // np.maximum(2 * counted, 1)

    return mean


def _scoreboard(table: NodeTable, strategy: ScoringStrategy, weights: Weights) -> Scoreboard:
    reading = Reading.PERCENT_FREE if strategy.type == "LeastAllocated" else Reading.PERCENT_TAKEN
    gauges = [Gauge(table, name, SCORED.get(name, name), reading) for name, _ in weights]
    if weights and not strategy.type.endswith("Ratio"):
        return Scoreboard(table, gauges, _mean(table.facts, weights))
    line = _broken_line(strategy.requested_to_capacity_ratio.shape)
    return Scoreboard(table, gauges, _mean_on_line(table.facts, weights, line))


@lru_cache(maxsize=128)
def _usage_by_containers(shape: Shape) -> Amounts:
    # This score alone looks past an incoming pod's pod-level requests. Its sidecars count in every version.
    requests = capped(requests_of(shape.spec, pod_level=False, assumed=ASSUMED_REQUESTS))
    return {SCORED.get(resource, resource): size for resource, size in requests.items()}


def scorer(subject: Subject) -> ResourceScorer:
    table, strategy = subject.table, subject.args(NAME).scoring_strategy

    def score(shape: Shape) -> Scores:
        usage = _usage_by_containers(shape) if shape.spec.resources or shape.spec.init_containers else shape.usage
        weights = weights_of(strategy.resources, usage)
        return table.view((NAME, strategy, weights), lambda: _scoreboard(table, strategy, weights)).scores(usage)

    return score
