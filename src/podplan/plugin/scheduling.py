"""Runs a user's Plugin as a scheduler plugin, by calling it for one node at a time.

It gives no bound and does not record its inputs, so `check` proves nothing of a pod that it filters, and takes no two
nodes or pods to be interchangeable.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from numbers import Real
from types import MappingProxyType

import numpy as np

from podplan.plugin.errors import call, call_for_message, wrong_result
from podplan.plugin.interface import NodeInfo, Plugin, PodInfo
from podplan.scheduler.arrays import Ints, Mask, Scores
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, cached
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.filters import Filter
from podplan.scheduler.framework import PluginContext, PodField, Reads, SchedulerPlugin
from podplan.scheduler.scorers import MAX_NODE_SCORE, FeasibleNodes, Scorer


def _pod_info(shape: PodShape) -> PodInfo:
    requests = {"cpu": 0, "memory": 0} | shape.requests
    return PodInfo(shape.example.name, shape.namespace, MappingProxyType(shape.labels), MappingProxyType(requests))


@cached(NodeField.LABELS)
def _latest_node_infos(_nodes: NodeArrays) -> dict[str, tuple[list[PodShape], NodeInfo]]:
    """Return an empty cache of each node's last NodeInfo, with the pods that it was made from."""
    return {}


def _node_info(scope: NodeScope, index: int) -> NodeInfo:
    node, shapes = scope.nodes[scope.row(index)], list(scope.pods(index).elements())
    cache = _latest_node_infos(scope.nodes)
    cached_shapes, info = cache.get(node.key, (None, None))
    if info is None or cached_shapes != shapes:
        pods = sorted(map(_pod_info, shapes), key=lambda pod: (pod.namespace, pod.name))
        info = NodeInfo(node.name, MappingProxyType(node.labels), tuple(pods))
        cache[node.key] = shapes, info
    return info


class _UserFilter(Filter):
    def __init__(self, plugin: Plugin, pod: PodInfo) -> None:
        self._plugin = plugin
        self._pod = pod

    def evaluate(self, scope: NodeScope) -> Mask:
        reasons = (call_for_message(self._plugin.filter, self._pod, _node_info(scope, n)) for n in range(len(scope)))
        return np.array([reason is not None for reason in reasons], np.bool_)

    def explain(self, scope: NodeScope, row: int) -> str:
        return f"plugin {type(self._plugin).__name__}: {self._reason(scope, row)}"

    def count_reasons(self, scope: NodeScope, indexes: Ints) -> Mapping[str, int]:
        return Counter(self._reason(scope, index) for index in indexes.tolist())

    def _reason(self, scope: NodeScope, index: int) -> str:
        reason = call_for_message(self._plugin.filter, self._pod, _node_info(scope, index))
        if reason is None:
            raise wrong_result(self._plugin.filter, reason, "the same answer each time for the same pod and node")
        return reason


class _UserScorer(Scorer):
    def __init__(self, plugin: Plugin, pod: PodInfo) -> None:
        self._plugin = plugin
        self._pod = pod

    def score(self, scope: NodeScope, feasible: FeasibleNodes) -> Scores:
        scores = [call(self._plugin.score, self._pod, _node_info(scope, row)) for row in feasible.rows.tolist()]
        for score in scores:
            if not isinstance(score, Real) or not 0 <= float(score) <= MAX_NODE_SCORE:
                raise wrong_result(self._plugin.score, score, "a number from 0 to 100")
        return np.array(scores, np.float64).astype(np.int32)


class UserPlugin(SchedulerPlugin):
    reads = Reads(PodField.ALL, NodeField.LABELS, kinds=())

    def __init__(self, plugin: Plugin) -> None:
        super().__init__()
        self.name = type(plugin).__name__
        self.default_weight = plugin.weight
        self._plugin = plugin

    def filters(self, context: PluginContext) -> Iterator[Filter]:
        if type(self._plugin).filter is not Plugin.filter:
            yield _UserFilter(self._plugin, _pod_info(context.pod))

    def scorer(self, context: PluginContext) -> Scorer | None:
        if type(self._plugin).score is Plugin.score:
            return None
        return _UserScorer(self._plugin, _pod_info(context.pod))
