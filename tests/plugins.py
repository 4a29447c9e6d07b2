"""Plugins that the proofs of `check` know nothing of: users' ones, and built-in ones that declare little or nothing."""

import zlib

import numpy as np

from podplan import Plugin
from podplan.plugin.scheduling import UserPlugin
from podplan.scheduler.cache.node_arrays import NodeField
from podplan.scheduler.filters import Filter, StaticFilter
from podplan.scheduler.framework import PodField, Reads, SchedulerPlugin


class OneOfEachSize(Plugin):
    """Reads the requests of the pod and of its neighbours."""

    def filter(self, pod, node):
        if any(other.requests["cpu"] == pod.requests["cpu"] for other in node.pods):
            return "node(s) had a pod of this size"
        return None


class ByName(Plugin):
    """Treats replicas differently, and nodes that are alike in everything but their names."""

    def filter(self, pod, node):
        return "node(s) had the wrong name" if zlib.crc32(f"{pod.name} {node.name}".encode()) % 4 == 0 else None


class NeedsCompany(Plugin):
    """A pod that arrives can open a node, which no built-in filter but affinity and spread allows."""

    def filter(self, pod, node):
        if pod.labels.get("app") == "y" and not node.pods:
            return "node(s) were empty"
        return None


class LikesOddNodes(Plugin):
    weight = 5

    def score(self, pod, node):
        return 100 * (int(node.name[-1]) % 2)


class _Occupied(Filter):
    reason = "node(s) had a pod"

    def evaluate(self, scope):
        return scope.used("pods") > 0

    def explain(self, scope, row):
        return "it has a pod"


class OnePodPerNode(SchedulerPlugin):
    """Declares what it reads, so its work is shared, but its filter gives no bound and records no inputs."""

    name = "OnePodPerNode"
    reads = Reads(PodField.TEMPLATE, NodeField.NONE, kinds=())

    def filters(self, context):
        yield _Occupied()


class LargePodsAvoidFirstNode(SchedulerPlugin):
    """Declares nothing, and reads the pod's requests."""

    name = "LargePodsAvoidFirstNode"

    def filters(self, context):
        if context.pod.requests.get("cpu", 0) >= 1000:
            yield StaticFilter("node(s) were first", np.arange(len(context.nodes)) == 0, "it is the first node")


UNKNOWN_PLUGINS = [
    *(UserPlugin(plugin()) for plugin in (OneOfEachSize, ByName, NeedsCompany, LikesOddNodes)),
    OnePodPerNode(),
    LargePodsAvoidFirstNode(),
]
