"""The cluster autoscaler as a `NodeAutoscaler`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from podplan.autoscaling.base import Decision, ExpansionOption, Kept, NodeAutoscaler, Obstacle, failed_zones
from podplan.autoscaling.cluster_autoscaler import scale_down, scale_up
from podplan.autoscaling.cluster_autoscaler.context import AutoscalingContext
from podplan.autoscaling.cluster_autoscaler.limits import reached_limit
from podplan.autoscaling.estimator import estimate
from podplan.autoscaling.pools import Pool, members
from podplan.cluster.observed.cluster_autoscaler import NAME
from podplan.cluster.plane import ControlPlane
from podplan.model.limits import MAX_GROUP_NODES
from podplan.model.nodes import Node
from podplan.model.pods import Pod


def _why_nothing_goes(context: AutoscalingContext) -> Kept | None:
    if context.halted:
        return Kept(Obstacle.POOL, "NotRunning", context.halted)
    if not context.flags.scale_down_enabled:
        return Kept(Obstacle.POOL, "ScaleDownDisabled", "scale-down is off", "remove --scale-down-enabled=false")
    return None


def _ranked_zones(plane: ControlPlane, pool: Pool) -> Iterator[tuple[str, str | None]]:
    """Yield each zone, and why the pool cannot grow there or else None. Its emptiest zones come first."""
    present, failed = members(plane, pool), failed_zones(plane)
    sizes = Counter(node.zone for node in present)
    max_size = MAX_GROUP_NODES if pool.max_size is None else pool.max_size
    for zone in sorted(pool.template_nodes, key=lambda zone: (zone in failed, sizes[zone])):
        if len(present) >= max_size:
            yield zone, f"the pool is at its maximum of {max_size}"
        elif zone in failed:
            yield zone, "the zone has failed"
        else:
            yield zone, None


class ClusterAutoscaler(NodeAutoscaler):
    """Manages every pool that is not Karpenter's."""

    name = NAME

    def options(self, plane: ControlPlane, pool: Pool, pod: Pod) -> Iterator[ExpansionOption]:
        context, declined = AutoscalingContext(plane, [pool]), scale_up.has_declined(plane, pool, pod)
        limit = reached_limit(context, pool) if pool.grows else None
        hindrance = limit.explanation if limit else None
        if pool.grows and context.is_expendable(pod):
            cutoff = context.flags.expendable_pods_priority_cutoff
            hindrance = f"the autoscaler adds none for a priority below {cutoff}"
        for zone, zone_limit in _ranked_zones(plane, pool):
            template = pool.template_nodes[zone]
            refusals = estimate(plane, template, pod).refusals
            yield ExpansionOption(pool, zone, template, refusals, hindrance or zone_limit, declined)

    def scale_up(self, plane: ControlPlane, pools: Sequence[Pool], pods: Sequence[Pod]) -> Decision:
        return scale_up.decide(AutoscalingContext(plane, pools), pods)

    def scale_down(self, plane: ControlPlane, pools: Sequence[Pool]) -> Decision:
        context = AutoscalingContext(plane, pools)
        if context.flags.enforce_node_group_min_size and (decision := scale_up.to_minimum(context)):
            return decision
        if _why_nothing_goes(context):
            return Decision(memory=context.memory._replace(unneeded=()))
        return scale_down.decide(context)

    def kept(self, plane: ControlPlane, pools: Sequence[Pool], nodes: Sequence[Node]) -> dict[str, Kept]:
        context = AutoscalingContext(plane, pools)
        if reason := _why_nothing_goes(context):
            return {node.name: reason for node in nodes}
        return scale_down.kept(context, nodes)

    def verdict(self, plane: ControlPlane, pools: Sequence[Pool], pod: Pod) -> str | None:
        return scale_up.verdict(AutoscalingContext(plane, pools), pod)

    def pods_to_drain(self, plane: ControlPlane, node: Node) -> list[Pod]:
        """Leave out the expendable pods, which go down with the node."""
        context = AutoscalingContext(plane, [])
        return [pod for pod in super().pods_to_drain(plane, node) if not context.is_expendable(pod)]
