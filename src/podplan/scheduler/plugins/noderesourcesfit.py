"""NodeResourcesFit: a node needs room for the pod's requests, and is scored by how full it would be."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from podplan.model.base import Part
from podplan.model.configuration import Weighted
from podplan.model.quantities import Amounts, readable
from podplan.model.requests import ASSUMED_REQUESTS, requests_of
from podplan.model.versions import Behaviours
from podplan.scheduler.arrays import Ints, Mask, Scores, lowest
from podplan.scheduler.bounds import CapacityBound, FilterBound, MovingPods
from podplan.scheduler.cache.devices import has_device_plugin
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, allocatable, cached
from podplan.scheduler.cache.resource_scores import Measure, ResourceScoreCache, Rows, ScoreFormula, Utilization
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.cache.shapes import NON_ZERO, capped
from podplan.scheduler.cache.table import NodeTable
from podplan.scheduler.filters import Filter, ResourceFilter
from podplan.scheduler.framework import NOT_SCHEDULED, PluginContext, PodField, Reads, SchedulerPlugin
from podplan.scheduler.inputs import PluginInputs
from podplan.scheduler.scorers import FeasibleNodes, Scorer, UtilizationShapePoint, score_by_percentage

ResourceWeights = tuple[tuple[str, int], ...]
"""The resources to score, each with its weight."""

_DEFAULT_WEIGHTS: ResourceWeights = (("cpu", 1), ("memory", 1))
_ALWAYS_SCORED = ("cpu", "memory", "ephemeral-storage")


class RequestedToCapacityRatio(Part, frozen=True):
    shape: tuple[UtilizationShapePoint, ...] = ()


class ScoringStrategy(Part, frozen=True):
    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"] = "LeastAllocated"
    resources: tuple[Weighted, ...] = ()
    requested_to_capacity_ratio: RequestedToCapacityRatio = RequestedToCapacityRatio()


class NodeResourcesFitArgs(Part, frozen=True):
    scoring_strategy: ScoringStrategy = ScoringStrategy()
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()


@cached(NodeField.ALLOCATABLE)
def _allocatable_and_least(nodes: NodeArrays, resource: str) -> tuple[Ints, int]:
    amounts = allocatable(nodes, resource)
    return amounts, lowest(amounts) if len(amounts) else 0


class _FitFilter(ResourceFilter):
    def __init__(self, context: PluginContext, resource: str, requested: int) -> None:
        self.resource = resource
        self.requested = requested
        self.reason = "Too many pods" if resource == "pods" else f"Insufficient {resource}"
        self._allocatable, self._least_allocatable = _allocatable_and_least(context.nodes, resource)
        self._behaviours = context.view.behaviours

    def evaluate(self, scope: NodeScope) -> Mask | None:
        peak_used = scope.table.peak_used.get(self.resource, 0)
        if not scope.adds_pods and peak_used + self.requested <= self._least_allocatable:
            return None
        return scope.used(self.resource) + self.requested > scope.select(self._allocatable)

    def explain(self, scope: NodeScope, row: int) -> str:
        resource = self.resource
        total, used = int(self._allocatable[row]), int(scope.used(resource)[row])
        if resource == "pods":
            return f"pods: it holds {used}, and {total} are allowed"
        opening = f"{resource}: asks {readable(resource, self.requested)}"
        if not total:
            return f"{opening}, the node has none"
        if self.requested > total:
            return f"{opening}, the node has {readable(resource, total)} in all"
        return f"{opening}, {readable(resource, max(total - used, 0))} of {readable(resource, total)} is free"

    def unresolvable(self, nodes: NodeArrays) -> Mask | None:
        if self.resource != "pods" and self._behaviours.oversized_request_unresolvable:
            return self._allocatable < self.requested
        return None

    def closeness(self, scope: NodeScope) -> Ints:
        return self._allocatable - self.requested - scope.used(self.resource)

    def topology_keys(self, scope: NodeScope) -> Sequence[str]:
        return ()

    def bound(self, scope: NodeScope, moving: MovingPods) -> FilterBound:
        return CapacityBound(self.resource, self.closeness(scope))

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        inputs.resources.add(self.resource)


class _DevicePluginFilter(Filter):
    """Checks an extended resource on the nodes that have a device plugin for it. On the others a class backs it."""

    def __init__(self, fit: _FitFilter, with_plugin: Mask) -> None:
        self.reason = fit.reason
        self._fit, self._with_plugin = fit, with_plugin

    def evaluate(self, scope: NodeScope) -> Mask | None:
        rejected = self._fit.evaluate(scope)
        return None if rejected is None else rejected & scope.select(self._with_plugin)

    def explain(self, scope: NodeScope, row: int) -> str:
        return self._fit.explain(scope, row)

    def unresolvable(self, nodes: NodeArrays) -> Mask | None:
        return self._fit.unresolvable(nodes)


@cached(NodeField.ALLOCATABLE)
def _with_device_plugin(nodes: NodeArrays, resource: str, behaviours: Behaviours) -> Mask:
    return np.array([has_device_plugin(node, resource, behaviours) for node in nodes], np.bool_)


def _is_left_to_devices(context: PluginContext, resource: str) -> bool:
    """Return True if a resource is not checked on the nodes that do not advertise it."""
    behaviours = context.view.behaviours
    if not behaviours.dra_extended_resource:
        return False
    if resource.startswith("hugepages-") and not behaviours.extended_resources_like_plugins:
        # 1.34 looks up classes only for a pod with an extended resource, and otherwise skips any scalar resource.
        return not any("/" in name for name in context.pod.requests)
    return any(claim.extended and claim.name == resource for claim in context.pod.device_claims)


def weights_of(resources: tuple[Weighted, ...], requests: Amounts) -> ResourceWeights:
    """Return the resources that count for a pod. Extended resources and huge pages count only if it requests them."""
    if not resources:
        return _DEFAULT_WEIGHTS
    scored = {*_ALWAYS_SCORED, *requests} - {"pods"}
    return tuple((resource.name, resource.weight or 1) for resource in resources if resource.name in scored)


@cached(NodeField.ALLOCATABLE)
def _weighted_mean(nodes: NodeArrays, weights: ResourceWeights) -> ScoreFormula:
    """Return the formula of LeastAllocated and MostAllocated. A resource that a node lacks is left out of its mean."""
    weight_sums = np.maximum(sum(weight * (allocatable(nodes, name) > 0) for name, weight in weights), 1.0)
    if [weight for _, weight in weights] == [1, 1] and (weight_sums == 2).all():  # the default, in integers
        return lambda percentages, _: (percentages[0] + percentages[1]) >> 1

    def mean(percentages: list[Any], rows: Rows) -> Any:
        total = sum(float(weight) * percentage for (_, weight), percentage in zip(weights, percentages, strict=True))
        return total / weight_sums[rows]

    return mean


def _mean_on_line(nodes: NodeArrays, weights: ResourceWeights, line: Ints) -> ScoreFormula:
    """Return the formula of RequestedToCapacityRatio: the rounded, weighted mean of the scores above 0."""

    def mean(percentages: list[Any], rows: Rows) -> Any:
        total = weight_sum = np.zeros(len(nodes), np.int64)[rows]
        for (name, weight), percentage in zip(weights, percentages, strict=True):
            score = line[percentage] * (allocatable(nodes, name)[rows] > 0)
            total = total + weight * score
            weight_sum = weight_sum + weight * (score > 0)
        return (2 * total + weight_sum) // np.maximum(2 * weight_sum, 1)

    return mean


def _score_cache(table: NodeTable, strategy: ScoringStrategy, weights: ResourceWeights) -> ResourceScoreCache:
    measure = Measure.PERCENT_FREE if strategy.type == "LeastAllocated" else Measure.PERCENT_USED
    utilizations = [Utilization(table, name, NON_ZERO.get(name, name), measure) for name, _ in weights]
    if weights and strategy.type != "RequestedToCapacityRatio":
        return ResourceScoreCache(table, utilizations, _weighted_mean(table.nodes, weights))
    line = score_by_percentage(strategy.requested_to_capacity_ratio.shape)
    return ResourceScoreCache(table, utilizations, _mean_on_line(table.nodes, weights, line))


class _FitScorer(Scorer):
    def __init__(self, strategy: ScoringStrategy, usage: Amounts) -> None:
        self._strategy = strategy
        self._usage = usage
        self._weights = weights_of(strategy.resources, usage)

    def score(self, scope: NodeScope, feasible: FeasibleNodes) -> Scores:
        return scope.table.cached(_score_cache, self._strategy, self._weights).scores(self._usage).take(feasible.rows)

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        inputs.resources.update(name for name, _ in self._weights)


class NodeResourcesFit(SchedulerPlugin):
    name = "NodeResourcesFit"
    args_type = NodeResourcesFitArgs
    args: NodeResourcesFitArgs
    reads = Reads(PodField.TEMPLATE | PodField.REQUESTS, NodeField.ALLOCATABLE, kinds=())
    reports_every_reason = True
    cause_if_running = f"the node's allocatable resources shrank, or {NOT_SCHEDULED}"

    def filters(self, context: PluginContext) -> Iterator[Filter]:
        yield _FitFilter(context, "pods", 1)
        for resource, requested in context.pod.requests.items():
            if self._ignores(resource):
                continue
            fit = _FitFilter(context, resource, requested)
            if not _is_left_to_devices(context, resource):
                yield fit
            elif (with_plugin := _with_device_plugin(context.nodes, resource, context.view.behaviours)).any():
                yield _DevicePluginFilter(fit, with_plugin)

    def scorer(self, context: PluginContext) -> Scorer:
        spec, usage = context.pod.spec, context.pod.usage
        if spec.resources or spec.init_containers:
            # This score alone ignores the incoming pod's pod-level requests, and counts its sidecars in every version.
            requests = capped(requests_of(spec, pod_level=False, assumed=ASSUMED_REQUESTS))
            usage = {NON_ZERO.get(resource, resource): size for resource, size in requests.items()}
        return _FitScorer(self.args.scoring_strategy, usage)

    def _ignores(self, resource: str) -> bool:
        """Return True for an extended resource that the arguments leave to an extender."""
        if "/" not in resource:
            return False
        return (
            resource in self.args.ignored_resources or resource.partition("/")[0] in self.args.ignored_resource_groups
        )
