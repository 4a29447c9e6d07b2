"""The nodes that a cluster's pools can launch, and the limits on how many."""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from podplan.analysis.cost.bill import BilledNode
from podplan.autoscaling.karpenter.cluster import NODES, cluster_of
from podplan.autoscaling.karpenter.launching import template_of
from podplan.autoscaling.karpenter.requirements import one_of
from podplan.autoscaling.node_pools import POOL_LABEL, read_node_pools
from podplan.autoscaling.pools import Pool, members, pools_of, price_of
from podplan.cluster.plane import ControlPlane
from podplan.controllers.nodes.registration import NodeTemplate
from podplan.model.nodes import HOSTNAME, Node
from podplan.model.quantities import amounts
from podplan.scheduler.arrays import Floats

_MOST_LABEL_SETS = 16


class Offer(NamedTuple):
    """A node that a pool can launch."""

    pool: Pool
    template: NodeTemplate
    price: float | None


def _node_pool_templates(plane: ControlPlane, pools: list[Pool]) -> Iterator[tuple[Pool, NodeTemplate]]:
    cluster = cluster_of(plane, pools)
    for offerings in cluster.provisioning_pools:
        pool = cluster.autoscaled[offerings.name]
        # Where a NodePool leaves a label of its own open, the pods choose the value. Its nodes show which they want.
        nodes, choices = members(plane, pool), {}
        for key, allowed in offerings.requirements.items():
            seen = {node.labels[key] for node in nodes if key in node.labels and allowed.allows(node.labels[key])}
            if seen and key != HOSTNAME and key not in offerings.label_keys:
                choices[key] = [one_of(value) for value in sorted(seen)]
        for chosen in islice(product(*choices.values()), _MOST_LABEL_SETS):
            requirements = {**offerings.requirements, **dict(zip(choices, chosen, strict=True))}
            for row in offerings.rows_in(cluster.available(offerings)):
                yield pool, template_of(cluster, offerings, row, requirements)


def offers_of(plane: ControlPlane) -> list[Offer]:
    """Return the nodes of the autoscaled pools or, in a cluster with no autoscaler, those of every pool."""
    every = pools_of(plane)
    pools = [pool for pool in every if pool.grows] or every
    groups = [pool for pool in pools if pool.label != POOL_LABEL]
    templates = [(pool, template) for pool in groups for template in pool.template_nodes.values()]
    if node_pools := [pool for pool in pools if pool.label == POOL_LABEL]:
        templates += _node_pool_templates(plane, node_pools)
    return [Offer(pool, each, price_of(plane, pool, each.labels)) for pool, each in templates]


def _maxima(plane: ControlPlane, pool: Pool) -> dict[str, int]:
    spec = read_node_pools(plane).get(pool.name)
    maxima = amounts(spec.limits) if spec else {}
    return maxima if pool.max_size is None else maxima | {NODES: pool.max_size}


def limits_of(
    plane: ControlPlane, offered: Sequence[tuple[Offer, Node]], staying: Sequence[BilledNode]
) -> tuple[Floats, Floats]:
    """Return the share of each of the pools' limits that each offer's node takes, and the share that is left."""
    pools = {offer.pool.name: offer.pool for offer, _ in offered}
    limits = [(name, resource, most) for name, pool in pools.items() for resource, most in _maxima(plane, pool).items()]

    def shares(pool: str | None, node: Node) -> list[float]:
        size = {**node.capacity, NODES: 1}
        # A limit of 0 counts as 0.5, which no node fits in.
        return [size.get(resource, 0) / max(most, 0.5) if name == pool else 0 for name, resource, most in limits]

    left = np.ones(len(limits))
    for each in staying:
        left -= shares(each.pool, each.node)
    usage = np.array([shares(offer.pool.name, node) for offer, node in offered]).reshape(len(offered), len(limits))
    return usage, left.clip(0) + 1e-9  # shares that add up to 1 must not fail by a rounding error
