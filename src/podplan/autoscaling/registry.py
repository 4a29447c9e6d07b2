"""Which autoscaler manages which pool."""

from functools import cache

from podplan.autoscaling import node_pools
from podplan.autoscaling.base import (
    NodeAutoscaler,
)
from podplan.autoscaling.pools import Pool, pools_of
from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import Node


@cache
def _autoscaler(*, of_node_pools: bool) -> NodeAutoscaler:
    """Return Karpenter or the cluster autoscaler. Each is imported on use, since most clusters lack one or both."""
    if of_node_pools:
        from podplan.autoscaling.karpenter import Karpenter

        return Karpenter()
    from podplan.autoscaling.cluster_autoscaler.autoscaler import ClusterAutoscaler

    return ClusterAutoscaler()


def autoscaler_of(pool: Pool) -> NodeAutoscaler:
    """Return the autoscaler that manages a pool, or would if the pool were autoscaled."""
    return _autoscaler(of_node_pools=pool.label == node_pools.POOL_LABEL)


def autoscaler_of_node(node: Node) -> NodeAutoscaler:
    """Return the autoscaler that would remove a node."""
    return _autoscaler(of_node_pools=node_pools.POOL_LABEL in node.labels)


def autoscalers(plane: ControlPlane) -> dict[NodeAutoscaler, list[Pool]]:
    """Return the autoscalers that run in the cluster, each with its pools."""
    found: dict[NodeAutoscaler, list[Pool]] = {}
    for pool in pools_of(plane):
        if pool.grows:
            found.setdefault(autoscaler_of(pool), []).append(pool)
    return found
