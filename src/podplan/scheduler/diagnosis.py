"""Why a pod fits nowhere, as kube-scheduler reports it: only the first plugin that rejects each node counts."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cache.scopes import NodeOverlay
from podplan.scheduler.filters import Stage
from podplan.scheduler.framework import SchedulerPlugin
from podplan.scheduler.prepared import NominatedPods, PreparedPod, Rejection


class Diagnosis:
    """The reasons for the rejected nodes, with the number of nodes for each."""

    def __init__(self, node_count: int) -> None:
        self.reasons: Counter[str] = Counter()
        self.pre_filter_reason = ""
        """If PreFilter failed, its reason, which then stands for all nodes."""
        self.pre_filter_plugin: SchedulerPlugin | None = None
        self.rejected = np.zeros(node_count, np.bool_)
        self.unresolvable = np.zeros(node_count, np.bool_)
        """The rejected nodes on which preemption cannot help."""
        self.rows_by_plugin: list[tuple[SchedulerPlugin, Ints]] = []

    def add(self, rejections: Iterable[Rejection]) -> None:
        """Count the rejections of one scope, in order. A node that is counted already keeps its reasons."""
        previous: SchedulerPlugin | None = None
        counted_by_reason: dict[str, Mask] = {}
        for rejection in rejections:
            plugin, scope = rejection.plugin, rejection.scope
            if plugin is not previous or not plugin.reports_every_reason:
                previous, counted_by_reason = plugin, {}
                counted_by_earlier = scope.select(self.rejected.copy())
            counted = counted_by_reason.get(rejection.filter.reason, counted_by_earlier)
            counted_by_reason[rejection.filter.reason] = counted | rejection.mask
            indexes = (rejection.mask & ~counted).nonzero()[0]
            if len(indexes):
                self._count(rejection, indexes)

    def rows_of(self, plugin: SchedulerPlugin) -> Ints:
        """Return the nodes that this plugin was the first to reject."""
        return np.array([row for other, rows in self.rows_by_plugin if other is plugin for row in rows], np.int64)

    def _count(self, rejection: Rejection, indexes: Ints) -> None:
        scope = rejection.scope
        rows = scope.select(np.arange(len(self.rejected)))[indexes]
        self.reasons.update(rejection.filter.count_reasons(scope, indexes))
        self.rejected[rows] = True
        self.rows_by_plugin.append((rejection.plugin, rows))
        unresolvable = rejection.filter.unresolvable(scope.nodes)
        if unresolvable is not None:
            self.unresolvable[rows] |= unresolvable[rows]


def diagnose(prepared: PreparedPod, nominated: NominatedPods, nominated_node: str) -> Diagnosis:
    """Return the diagnosis of a pod that fits nowhere. `nominated_node` is the pod's own, if it has one."""
    nodes = prepared.scope.nodes
    diagnosis = Diagnosis(len(nodes))
    rejections = prepared.rejections(prepared.scope)
    if rejections and rejections[0].filter.stage is Stage.PRE_FILTER:
        diagnosis.pre_filter_reason, diagnosis.pre_filter_plugin = rejections[0].filter.reason, rejections[0].plugin

    # The pod's nominated node is filtered first, even if PreFilter names only other nodes.
    tried_first = nodes.named([nominated_node])
    naming = [rejection for rejection in rejections if rejection.filter.stage is Stage.NODE_NAMES]
    for rejection in naming:
        diagnosis.rejected |= rejection.mask & ~tried_first
    diagnosis.unresolvable |= diagnosis.rejected
    unnamed_count = int(diagnosis.rejected.sum())

    by_scope = [rejections]
    if nominated:
        by_scope.insert(0, prepared.rejections(NodeOverlay(prepared.scope, nominated)))
    for found in by_scope:
        diagnosis.add(rejection for rejection in found if rejection.filter.stage is not Stage.NODE_NAMES)

    if unnamed_count and prepared.scope.view.behaviours.unnamed_nodes_reported:
        plugins = {rejection.plugin.name for rejection in naming}
        plugins.update(plugin.name for plugin, rows in diagnosis.rows_by_plugin if tried_first[rows].any())
        diagnosis.reasons[f"node(s) didn't satisfy plugin(s) [{' '.join(sorted(plugins))}]"] = unnamed_count
    return diagnosis


def fit_error_message(node_count: int, reasons: Mapping[str, int]) -> str:
    """Return the sentence that begins "0/3 nodes are available"."""
    message = f"0/{node_count} nodes are available:"
    items = sorted(f"{count} {reason}" for reason, count in reasons.items() if count)
    return f"{message} {', '.join(items)}." if items else message
