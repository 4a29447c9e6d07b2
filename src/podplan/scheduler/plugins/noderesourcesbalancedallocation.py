"""NodeResourcesBalancedAllocation: prefers nodes whose resources would be used in equal shares."""

from typing import Any

import numpy as np

from podplan.model.base import Part
from podplan.model.configuration import Weighted
from podplan.model.quantities import Amounts
from podplan.scheduler.arrays import Scores
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, allocatable, cached
from podplan.scheduler.cache.resource_scores import Measure, ResourceScoreCache, Rows, ScoreFormula, Utilization
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.cache.table import NodeTable
from podplan.scheduler.framework import PluginContext, PodField, Reads, SchedulerPlugin
from podplan.scheduler.inputs import PluginInputs
from podplan.scheduler.plugins.noderesourcesfit import ResourceWeights, weights_of
from podplan.scheduler.scorers import FeasibleNodes, Scorer


class BalancedAllocationArgs(Part, frozen=True):
    resources: tuple[Weighted, ...] = ()


def _standard_deviation(fractions: list[Any], present: list[Any], count: Any) -> Any:
    """Return the deviation over the resources that a node has.

    For two resources kube-scheduler takes half their difference, which rounds differently.
    """
    pairs = list(zip(fractions, present, strict=True))
    zero = np.zeros(np.shape(count))
    mean = sum((fraction * has for fraction, has in pairs), zero) / np.maximum(count, 1)
    squares = sum(((fraction - mean) * (fraction - mean) * has for fraction, has in pairs), zero)
    difference = zero
    for fraction, has in pairs:
        difference = np.where(has, fraction - difference, difference)
    return np.where(count == 2, abs(difference / 2), np.sqrt(squares / np.maximum(count, 1)))


@cached(NodeField.ALLOCATABLE)
def _formula(nodes: NodeArrays, weights: ResourceWeights) -> ScoreFormula:
    """Return the formula that scores a node by how evenly its resources are used."""
    present = [allocatable(nodes, name) > 0 for name, _ in weights]
    counts = sum(present, np.zeros(len(nodes), np.int64))
    two_on_every_node = len(present) == 2 and bool((counts == 2).all())

    def balance(fractions: list[Any], rows: Rows) -> Any:
        if two_on_every_node:  # (1 - difference / 2) * 100 to the last bit, computed in place
            score = abs(fractions[0] - fractions[1])
            score -= 2.0
            score *= -50.0
            return score
        return (1 - _standard_deviation(fractions, [has[rows] for has in present], counts[rows])) * 100

    return balance


def _score_cache(table: NodeTable, weights: ResourceWeights, _with_pod: bool) -> ResourceScoreCache:
    """Return a new cache. Scores with and without the pod each have their own, as a cache holds one request."""
    utilizations = [Utilization(table, name, name, Measure.FRACTION_USED) for name, _ in weights]
    return ResourceScoreCache(table, utilizations, _formula(table.nodes, weights))


class _BalanceScorer(Scorer):
    def __init__(self, weights: ResourceWeights, requests: Amounts) -> None:
        self._weights = weights
        self._requests = requests

    def score(self, scope: NodeScope, feasible: FeasibleNodes) -> Scores:
        after = scope.table.cached(_score_cache, self._weights, True).scores(self._requests).take(feasible.rows)
        if not scope.view.behaviours.balance_scores_the_change:
            return after
        before = scope.table.cached(_score_cache, self._weights, False).scores({}).take(feasible.rows)
        return 50 + (50 + after - before) // 2

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        inputs.resources.update(name for name, _ in self._weights)


class NodeResourcesBalancedAllocation(SchedulerPlugin):
    name = "NodeResourcesBalancedAllocation"
    args_type = BalancedAllocationArgs
    args: BalancedAllocationArgs
    reads = Reads(PodField.REQUESTS, NodeField.ALLOCATABLE, kinds=())

    def scorer(self, context: PluginContext) -> Scorer | None:
        requests = context.pod.requests
        weights = weights_of(self.args.resources, requests)
        if context.view.behaviours.balance_skips_requestless_pods and requests.keys().isdisjoint(dict(weights)):
            return None
        return _BalanceScorer(weights, requests)
