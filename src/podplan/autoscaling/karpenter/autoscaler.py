"""Karpenter behind the interface of a node autoscaler."""

from collections.abc import Iterator, Sequence

from podplan.autoscaling.base import Decision, ExpansionOption, Kept, NodeAutoscaler
from podplan.autoscaling.karpenter import disruption, expansion, provisioning
from podplan.autoscaling.karpenter.candidates import is_drained, protected_until
from podplan.autoscaling.karpenter.cluster import cluster_of
from podplan.autoscaling.karpenter.memory import NAME
from podplan.autoscaling.karpenter.obstacles import Obstacles
from podplan.autoscaling.node_pools import POOL_LABEL
from podplan.autoscaling.pools import Pool, pools_of
from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import SYSTEM_PRIORITIES


class Karpenter(NodeAutoscaler):
    """Manages the NodePools, and the pools whose nodes have Karpenter's label."""

    name = NAME

    def options(self, plane: ControlPlane, pool: Pool, pod: Pod) -> Iterator[ExpansionOption]:
        pools = [pool if one.name == pool.name else one for one in pools_of(plane) if one.label == POOL_LABEL]
        return expansion.options(cluster_of(plane, pools), pool, pod)

    def scale_up(self, plane: ControlPlane, pools: Sequence[Pool], pods: Sequence[Pod]) -> Decision:
        return provisioning.provision(cluster_of(plane, pools), pods)

    def scale_down(self, plane: ControlPlane, pools: Sequence[Pool]) -> Decision:
        return disruption.decide(cluster_of(plane, pools))

    def kept(self, plane: ControlPlane, pools: Sequence[Pool], nodes: Sequence[Node]) -> dict[str, Kept]:
        return Obstacles(cluster_of(plane, pools)).kept(nodes)

    def verdict(self, plane: ControlPlane, pools: Sequence[Pool], pod: Pod) -> str | None:
        return provisioning.outcome_alone(cluster_of(plane, pools), pod).message

    def pods_to_drain(self, plane: ControlPlane, node: Node) -> list[Pod]:
        return list(filter(is_drained, super().pods_to_drain(plane, node)))

    def next_to_evict(self, plane: ControlPlane, pods: Sequence[Pod]) -> Sequence[Pod]:
        """Return the ordinary pods and, once those have gone, the critical ones. `do-not-disrupt` pods stay."""
        if ordinary := [pod for pod in pods if pod.spec.priority_class_name not in SYSTEM_PRIORITIES]:
            pods = ordinary
        return [pod for pod in pods if not protected_until(plane, pod)]
