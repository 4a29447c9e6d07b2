"""TaintToleration: untolerated NoSchedule and NoExecute taints reject a node, and PreferNoSchedule lowers its score."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from podplan.model.taints import COMPARISONS, HARD_EFFECTS, PREFER_NO_SCHEDULE, Taint, Toleration, untolerated
from podplan.scheduler.arrays import Ints
from podplan.scheduler.cache.matching import with_untolerated_taint
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, cached, taint_column
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.filters import Filter, StaticFilter
from podplan.scheduler.framework import PluginContext, PodField, Reads, SchedulerPlugin
from podplan.scheduler.scorers import MAX_NODE_SCORE, Scorer, StaticScorer, percent_of_highest


def _explain(taint: Taint, tolerations: tuple[Toleration, ...]) -> str:
    """Say that a taint is not tolerated and, if the pod has a toleration for its key, how the two differ."""
    text = f"taint {taint} is not tolerated"
    same_key = next((toleration for toleration in tolerations if toleration.key == taint.key), None)
    if same_key is None or taint.key.startswith("node.kubernetes.io/"):
        return text
    if same_key.effect not in ("", taint.effect):
        return f"{text} (the toleration is for {same_key.effect})"
    if same_key.operator in COMPARISONS:
        side = "above" if same_key.operator == "Gt" else "below"
        return f"{text} (the toleration is for integers {side} {same_key.value})"
    return f"{text} (the toleration is for the value {same_key.value!r})"


class _TaintFilter(StaticFilter):
    def __init__(self, nodes: NodeArrays, tolerations: tuple[Toleration, ...]) -> None:
        super().__init__("node(s) had untolerated taint(s)", with_untolerated_taint(nodes, tolerations), "")
        self._tolerations = tolerations

    def explain(self, scope: NodeScope, row: int) -> str:
        taints = untolerated(scope.nodes.taints[row], self._tolerations, HARD_EFFECTS)
        return "; ".join(_explain(taint, self._tolerations) for taint in taints)

    def count_reasons(self, scope: NodeScope, indexes: Ints) -> Mapping[str, int]:
        if not scope.view.behaviours.taint_named_in_reason:
            return super().count_reasons(scope, indexes)
        column = taint_column(scope.nodes)
        reasons: Counter[str] = Counter()
        for code, count in Counter(scope.select(column.codes)[indexes].tolist()).items():
            first = untolerated(column.values[code], self._tolerations, HARD_EFFECTS)[0]
            reasons[f"node(s) had untolerated taint {{{first.key}: {first.value}}}"] += count
        return reasons


_filter = cached(NodeField.TAINTS)(_TaintFilter)


@cached(NodeField.TAINTS)
def _scorer(nodes: NodeArrays, tolerations: tuple[Toleration, ...]) -> Scorer:
    column = taint_column(nodes)
    counts = [len(untolerated(taints, tolerations, (PREFER_NO_SCHEDULE,))) for taints in column.values]
    raw = column.by_node(np.array([*counts, 0], np.int64))
    return StaticScorer(raw, lambda counts: MAX_NODE_SCORE - percent_of_highest(counts))


class TaintToleration(SchedulerPlugin):
    name = "TaintToleration"
    reads = Reads(PodField.TEMPLATE, NodeField.TAINTS, kinds=())
    default_weight = 3

    def filters(self, context: PluginContext) -> Iterator[Filter]:
        yield _filter(context.nodes, context.pod.spec.tolerations)

    def scorer(self, context: PluginContext) -> Scorer:
        return _scorer(context.nodes, context.pod.spec.tolerations)

    def is_helped_by_taints(self, pod: PodShape) -> bool:
        return False
