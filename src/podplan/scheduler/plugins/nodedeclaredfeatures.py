"""NodeDeclaredFeatures: a node's kubelet must declare the features that the pod's spec needs."""

from collections.abc import Iterator

import numpy as np

from podplan.model.nodes import Node
from podplan.model.podspec import PodSpec
from podplan.model.versions import Version
from podplan.scheduler.arrays import Mask
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, cached
from podplan.scheduler.filters import Filter, StaticFilter
from podplan.scheduler.framework import PluginContext, PodField, Reads, SchedulerPlugin

_DECLARED_BY_DEFAULT_FROM = Version(36, 0)


def _needed_features(spec: PodSpec) -> Iterator[str]:
    rules = (rule for container in spec.containers + spec.init_containers for rule in container.restart_policy_rules)
    if any(rule.action == "RestartAllContainers" for rule in rules):
        yield "RestartAllContainersOnContainerExits"
    if spec.host_network and not spec.host_users:
        yield "UserNamespacesHostNetworkSupport"


def _declares(node: Node, feature: str) -> bool:
    """A recent kubelet always declares something, so a node of that age with no list was written by hand."""
    if node.status.declared_features:
        return feature in node.status.declared_features
    kubelet = Version.find(node.status.node_info.kubelet_version)
    return kubelet is None or kubelet >= _DECLARED_BY_DEFAULT_FROM


@cached(NodeField.FEATURES)
def _lacking(nodes: NodeArrays, feature: str) -> Mask:
    return np.array([not _declares(node, feature) for node in nodes], np.bool_)


class NodeDeclaredFeatures(SchedulerPlugin):
    name = "NodeDeclaredFeatures"
    reads = Reads(PodField.TEMPLATE, NodeField.FEATURES, kinds=())

    def filters(self, context: PluginContext) -> Iterator[Filter]:
        if context.view.behaviours.declared_features_checked:
            for feature in _needed_features(context.pod.spec):
                reason = "node(s) didn't match Pod's required features"
                yield StaticFilter(reason, _lacking(context.nodes, feature), f"its kubelet does not declare {feature}")
