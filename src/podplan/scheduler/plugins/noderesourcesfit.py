"""NodeResourcesFit: a node needs room for the requests, and is scored by how full it would be."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from podplan.model.configuration import PluginArgs, ScoringStrategy, ShapePoint, Weighted
from podplan.model.quantities import Amounts, readable
from podplan.model.requests import ASSUMED_REQUESTS, requests_of
from podplan.scheduler.arrays import Floats, Ints
from podplan.scheduler.facts import Aspect, NodeFacts, allocatable, derived
from podplan.scheduler.rules import Rule, Scorer, Subject
from podplan.scheduler.shapes import SCORED, Shape, capped
from podplan.scheduler.tallies import PerNode, Rows

NAME = "NodeResourcesFit"

_FIRST = ("cpu", "memory", "ephemeral-storage")

Asks = tuple[tuple[str, int, int], ...]
"""The resources to score: each one's name, weight and request."""


def _ignored(resource: str, args: PluginArgs) -> bool:
    group, slash, _ = resource.partition("/")
    return bool(slash) and (resource in args.ignored_resources or group in args.ignored_resource_groups)


def rules(subject: Subject) -> Iterator[Rule]:
    yield subject.table.latest(_room_for, subject, "pods", 1)
    for resource, asked in subject.shape.requests.items():
        if resource in _FIRST or not _ignored(resource, subject.args(NAME)):
            yield subject.table.latest(_room_for, subject, resource, asked)


def _room_for(subject: Subject, resource: str, asked: int) -> Rule:
    facts, used = subject.facts, subject.table.used(resource)
    bound = allocatable(facts, resource) - asked  # the most that a node may already have given away

    def weigh(shape: Shape) -> int:
        return shape.usage.get(resource, 0)

    def explain(row: int) -> str:
        whole, taken = int(bound[row]) + asked, int(used[row])
        if resource == "pods":
            return f"pods: it holds {taken}, and {whole} are allowed"
        wanted, total, free = (readable(resource, size) for size in (asked, whole, max(whole - taken, 0)))
        if asked > whole:
            return f"{resource}: asks {wanted}, the node has {f'{total} in all' if whole else 'none'}"
        return f"{resource}: asks {wanted}, {free} of {total} is free"

    oversized_is_final = resource != "pods" and subject.behaviours.oversized_request_unresolvable
    return Rule(
        reason="Too many pods" if resource == "pods" else f"Insufficient {resource}",
        test=lambda scope: scope.shifted(used, weigh) > scope.of(bound),
        hopeless=(lambda: bound < 0) if oversized_is_final else None,
        closeness=lambda: bound - used,
        explain=explain,
        about=resource,
    )


def asks_of(resources: tuple[Weighted, ...], requests: Amounts) -> Asks:
    """An extended resource or huge page size is left out unless the pod asks for it."""
    if not resources:
        return ("cpu", 1, requests.get("cpu", 0)), ("memory", 1, requests.get("memory", 0))
    scored = (resource for resource in resources if resource.name in _FIRST or requests.get(resource.name))
    return tuple((resource.name, resource.weight or 1, requests.get(resource.name, 0)) for resource in scored)


@derived(Aspect.RESOURCES)
def capacity(facts: NodeFacts, resource: str) -> tuple[Ints, Floats, bool]:
    """Allocatable; the same, safe to divide by; and whether a percentage in floats, being faster, is still exact."""
    whole = allocatable(facts, resource)
    return whole, np.maximum(whole, 1).astype(np.float64), bool(whole.max(initial=0) * 100 < 2**53)


@derived(Aspect.RESOURCES)
def _total_weight(facts: NodeFacts, weights: tuple[tuple[str, int], ...]) -> Ints | int:
    """A resource that a node lacks is left out of its average. One number, if it can be: it divides far faster."""
    total = np.zeros(facts.size, np.int64)
    for resource, weight in weights:
        total += weight * (allocatable(facts, resource) > 0)
    total[total == 0] = 1
    return int(total[0]) if len(set(total.tolist())) == 1 else total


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


def _percentages(subject: Subject, topic: tuple[str, bool], asked: int) -> PerNode:
    """How much of a resource would be free or, if that is not the topic, in use."""
    resource, free = topic
    used = subject.table.used(SCORED.get(resource, resource))
    whole, divisor, exact = capacity(subject.facts, resource)

    def percentage(rows: Rows) -> Any:
        part = np.minimum(used[rows] + asked, whole[rows])
        if free:
            part = whole[rows] - part
        part *= 100
        return np.floor(part / divisor[rows]) if exact else part // np.maximum(whole[rows], 1)

    return PerNode(subject.table, percentage)


def _formula(subject: Subject, strategy: ScoringStrategy, asks: Asks) -> Callable[[Rows], Any]:
    facts, free, latest = subject.facts, strategy.type == "LeastAllocated", subject.table.latest
    parts = [(name, weight, latest(_percentages, subject, (name, free), asked)) for name, weight, asked in asks]
    total_weight = _total_weight(facts, tuple([ask[:2] for ask in asks]))

    def mean(rows: Rows) -> Any:
        total: Any = None
        for _, weight, percentages in parts:
            score = percentages.values()[rows] if weight == 1 else weight * percentages.values()[rows]
            total = score if total is None else total + score
        return (total / (total_weight if isinstance(total_weight, int) else total_weight[rows])).astype(np.int64)

    if parts and not strategy.type.endswith("Ratio"):
        return mean
    return partial(_mean_on_line, facts, parts, _broken_line(strategy.requested_to_capacity_ratio.shape))


def _mean_on_line(facts: NodeFacts, parts: list[tuple[str, int, PerNode]], line: Ints, rows: Rows) -> Any:
    """The rounded mean of the scores above 0."""
    total = weights = np.zeros(facts.size, np.int64)[rows]
    for name, weight, percentages in parts:
        score = line[percentages.values()[rows].astype(np.int64)] * (allocatable(facts, name)[rows] > 0)
        total, weights = total + weight * score, weights + weight * (score > 0)
    return (2 * total + weights) // np.maximum(2 * weights, 1)


def _scored_requests(shape: Shape) -> Amounts:
    # This score alone looks past an incoming pod's pod-level requests. Its sidecars count in every version.
    if shape.spec.resources or shape.spec.init_containers:
        return capped(requests_of(shape.spec, pod_level=False, assumed=ASSUMED_REQUESTS))
    return shape.requests | {"cpu": shape.usage[SCORED["cpu"]], "memory": shape.usage[SCORED["memory"]]}


def scorer(subject: Subject) -> Scorer:
    strategy = subject.args(NAME).scoring_strategy
    asks = asks_of(strategy.resources, _scored_requests(subject.shape))
    return PerNode(subject.table, _formula(subject, strategy, asks)).among
