"""NodeResourcesFit: a node needs room for the requests, and is scored by how full it would be."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from podplan.model.configuration import PluginArgs, ScoringStrategy, ShapePoint, Weighted
from podplan.model.quantities import Amounts, readable
from podplan.model.requests import ASSUMED_REQUESTS, requests_of
from podplan.scheduler.arrays import Ints
from podplan.scheduler.facts import Aspect, NodeFacts, allocatable, derived
from podplan.scheduler.rules import Rule, Scorer, Subject
from podplan.scheduler.shapes import SCORED, Shape, capped
from podplan.scheduler.tallies import PerNode, Rows

NAME = "NodeResourcesFit"

_FIRST = ("cpu", "memory", "ephemeral-storage")
_DEFAULT_RESOURCES = (Weighted(name="cpu"), Weighted(name="memory"))

Asks = tuple[tuple[str, int, int], ...]
"""The resources to score: each one's name, weight and request."""


def _ignored(resource: str, args: PluginArgs) -> bool:
    group, slash, _ = resource.partition("/")
    return bool(slash) and (resource in args.ignored_resources or group in args.ignored_resource_groups)


def rules(subject: Subject) -> Iterator[Rule]:
    yield _room_for(subject, "pods", 1)
    for resource, asked in subject.shape.requests.items():
        if resource in _FIRST or not _ignored(resource, subject.args(NAME)):
            yield _room_for(subject, resource, asked)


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
    return tuple(
        [
            (resource.name, resource.weight or 1, requests.get(resource.name, 0))
            for resource in resources or _DEFAULT_RESOURCES
            if resource.name in _FIRST or requests.get(resource.name)
        ]
    )


@derived(Aspect.RESOURCES)
def divisor(facts: NodeFacts, resource: str) -> Ints:
    """Allocatable, but safe to divide by."""
    safe: Ints = np.maximum(allocatable(facts, resource), 1)
    return safe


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


def _formula(subject: Subject, strategy: ScoringStrategy, asks: Asks) -> Callable[[Rows], Any]:
    facts, table = subject.facts, subject.table
    columns = [
        (weight, asked, table.used(SCORED.get(name, name)), allocatable(facts, name), divisor(facts, name))
        for name, weight, asked in asks
    ]
    total_weight = _total_weight(facts, tuple([(name, weight) for name, weight, _ in asks]))
    line = _broken_line(strategy.requested_to_capacity_ratio.shape) if strategy.type.endswith("Ratio") else None
    least = strategy.type == "LeastAllocated"

    def formula(rows: Rows) -> Any:
        total: Any = 0 if columns else np.zeros(facts.size, np.int64)[rows]
        weights: Any = 0
        for weight, asked, used, whole, safe in columns:
            taken = np.minimum(used[rows] + asked, whole[rows])
            score = (whole[rows] - taken if least else taken) * 100 // safe[rows]
            if line is not None:
                score = line[score] * (whole[rows] > 0)
                weights = weights + weight * (score > 0)
            total = total + (score if weight == 1 else weight * score)
        if line is None or not columns:
            return total // (total_weight if isinstance(total_weight, int) else total_weight[rows])
        return (2 * total + weights) // np.maximum(2 * weights, 1)  # the rounded mean of the scores above 0

    return formula


def _scored_requests(shape: Shape) -> Amounts:
    # This score alone looks past an incoming pod's pod-level requests. Its sidecars count in every version.
    if shape.spec.resources or shape.spec.init_containers:
        return capped(requests_of(shape.spec, pod_level=False, assumed=ASSUMED_REQUESTS))
    return shape.requests | {resource: shape.usage[name] for resource, name in SCORED.items()}


def scorer(subject: Subject) -> Scorer:
    strategy = subject.args(NAME).scoring_strategy
    asks = asks_of(strategy.resources, _scored_requests(subject.shape))
    scores = PerNode(subject.table, _formula(subject, strategy, asks))
    return lambda feasible: scores.values().take(feasible.rows)
