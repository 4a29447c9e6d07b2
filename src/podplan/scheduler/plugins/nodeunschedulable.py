"""NodeUnschedulable: a cordoned node takes only pods that tolerate the unschedulable taint."""

from collections.abc import Iterator

import numpy as np

from podplan.model.taints import NO_SCHEDULE, UNSCHEDULABLE, Taint, first_match
from podplan.scheduler.arrays import Mask
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, cached
from podplan.scheduler.filters import Filter, StaticFilter
from podplan.scheduler.framework import PluginContext, PodField, Reads, SchedulerPlugin

_TAINT = Taint(key=UNSCHEDULABLE, effect=NO_SCHEDULE)


@cached(NodeField.UNSCHEDULABLE)
def _cordoned(nodes: NodeArrays) -> Mask:
    return np.array([node.spec.unschedulable for node in nodes], np.bool_)


class NodeUnschedulable(SchedulerPlugin):
    name = "NodeUnschedulable"
    reads = Reads(PodField.TEMPLATE, NodeField.UNSCHEDULABLE, kinds=())

    def filters(self, context: PluginContext) -> Iterator[Filter]:
        if not first_match(context.pod.spec.tolerations, _TAINT):
            yield StaticFilter("node(s) were unschedulable", _cordoned(context.nodes), "the node is cordoned")
