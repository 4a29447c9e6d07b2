"""Karpenter: each new node is made for its pod, within what the NodePool allows. No instance type is chosen."""

from collections.abc import Iterator

from podplan.autoscaling import node_pools
from podplan.autoscaling.base import ExpansionOption, NodeAutoscaler, ranked_zones
from podplan.autoscaling.estimator import estimate
from podplan.autoscaling.pools import Pool, members, name_prefix
from podplan.cluster.plane import ControlPlane
from podplan.controllers.nodes.registration import NodeTemplate
from podplan.model.pods import Pod


class Karpenter(NodeAutoscaler):
    """Manages the NodePools, and the pools whose nodes have Karpenter's label."""

    name = "karpenter"

    def manages(self, pool: Pool) -> bool:
        return pool.label == node_pools.POOL_LABEL

    def options(self, plane: ControlPlane, pool: Pool, pod: Pod) -> Iterator[ExpansionOption]:
        """Try the pod on the largest node that the NodePool allows, and offer that node cut to the size needed."""
        spec = pool.node_pool
        if spec is None:  # the dump lacks the NodePool, so all that is known is what its nodes look like
            for zone, limit in ranked_zones(plane, pool, pool.template_nodes):
                template = pool.template_nodes[zone]
                yield ExpansionOption(pool, zone, template, estimate(plane, template, pod).refusals, limit)
            return
        present, requests = members(plane, pool), plane.scheduler.shape(pod).requests
        any_zone = next(iter(pool.template_nodes.values()), NodeTemplate(name_prefix(pool.name), {}))
        for zone, limit in ranked_zones(plane, pool, node_pools.zones_of(plane, spec)):
            example = pool.template_nodes.get(zone, any_zone)
            in_zone = example.node if zone in pool.template_nodes else None
            for largest in node_pools.largest_nodes(pool.name, spec, zone, in_zone, pod, requests):
                found = estimate(plane, example._replace(node=largest), pod)
                node = node_pools.cut_to_size(spec, largest, example.node, found.requests)
                over_limit = limit or node_pools.over_limit(spec, present, node)
                yield ExpansionOption(pool, zone, example._replace(node=node), found.refusals, over_limit)

    def event(self, pool: Pool, node: str) -> tuple[str, str]:
        return "Nominated", f"Pod should schedule on: node/{node}"
