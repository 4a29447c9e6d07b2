"""A NodePool's disruption budgets: how many of its nodes may be disrupted at once."""

from collections.abc import Iterator
from datetime import UTC, datetime

from podplan.autoscaling.karpenter.candidates import candidates_of
from podplan.autoscaling.karpenter.cluster import ClusterState
from podplan.autoscaling.node_pools import DisruptionReason, NodePoolBudget, seconds_of
from podplan.cluster.plane import ControlPlane
from podplan.model.workloads import scale_int_or_percent


def _window(plane: ControlPlane, budget: NodePoolBudget) -> tuple[datetime, datetime] | None:
    """Return the start and end of the first window of a budget's schedule that has not ended. None means always."""
    if budget.schedule is None:
        return None
    from podplan.autoscaling import cron

    length = seconds_of(budget.duration) or 0
    start = cron.next_time(budget.schedule, plane.after(-length).astimezone(UTC))
    if start is None:
        plane.warnings.add("a NodePool's budget always applies, since its schedule cannot be read", budget.schedule)
        return None
    return start, plane.after(length, start)


def next_changes(cluster: ClusterState) -> Iterator[datetime]:
    """Yield, for each budget with a schedule, when it next begins or ceases to apply."""
    for spec in cluster.specs.values():
        for budget in spec.disruption.budgets:
            if window := _window(cluster.plane, budget):
                yield window[0] if window[0] > cluster.plane.now else window[1]


def limit(cluster: ClusterState, pool_name: str, reason: DisruptionReason) -> int:
    """Return the least of the pool's budgets that apply now to this reason. Percentages are rounded up."""
    size = int((cluster.existing.members(pool_name) & ~cluster.existing.starting).sum())
    allowed = size
    for budget in cluster.specs[pool_name].disruption.budgets:
        window = _window(cluster.plane, budget)
        if (budget.reasons is None or reason in budget.reasons) and (not window or window[0] <= cluster.plane.now):
            nodes = budget.nodes if budget.nodes.endswith("%") else int(budget.nodes)
            allowed = min(allowed, scale_int_or_percent(nodes, size, round_up=True))
    return allowed


def allowances(cluster: ClusterState, reason: DisruptionReason) -> dict[str, int]:
    """Return how many more of each pool's nodes may go. Those that are going, or are not Ready, count as gone."""
    not_ready = cluster.nodes.named(one.name for one in candidates_of(cluster) if not one.ready)
    disrupted = (not_ready | ~cluster.existing.staying) & ~cluster.existing.starting
    return {
        pool_name: max(
            limit(cluster, pool_name, reason) - int((cluster.existing.members(pool_name) & disrupted).sum()), 0
        )
        for pool_name in cluster.specs
    }
