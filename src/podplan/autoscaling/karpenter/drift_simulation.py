"""What will come of the nodes that have drifted, worked out at once and without running the clock."""

from typing import NamedTuple

from podplan.autoscaling.base import Kept, Obstacle
from podplan.autoscaling.karpenter import budgets, launching
from podplan.autoscaling.karpenter.cluster import cluster_of
from podplan.autoscaling.karpenter.obstacles import Obstacles
from podplan.autoscaling.karpenter.plans import Plan
from podplan.autoscaling.node_pools import POOL_LABEL
from podplan.autoscaling.pools import pools_of
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod


class DriftedNode(NamedTuple):
    name: str
    pool_name: str
    cause: str
    pods: list[Pod]
    """Those that must move."""
    blocked: Kept | None
    """The annotation or PodDisruptionBudget that keeps it from being replaced."""


class DriftSimulation(NamedTuple):
    nodes: list[DriftedNode]
    at_once: dict[str, int]
    """By pool, how many nodes its budgets let Karpenter replace at a time."""
    unplaced: dict[str, str]
    """By their keys, the pods that have no node once all the drifted ones have gone, with the reason."""


def _solve_in_rounds(plan: Plan, pods: list[Pod]) -> None:
    """Place the pods over as many launches as it takes, as Karpenter does when it replaces one node at a time.

    Until it is launched, a node counts as the largest type that it could be, and in each zone that it could be in.
    """
    while True:
        earlier = set(plan.new_nodes)
        plan.solve(plan.cluster.to_place(pods))
        pods = [pod for pod in pods if pod.key in plan.errors]
        claims = [claim for claim in plan.new_nodes if claim not in earlier]
        if not pods or not claims:
            return
        plan.pin(claims, launching.launch(plan.cluster, claims))


def simulate_drift(plane: ControlPlane) -> DriftSimulation:
    """Return the nodes that have drifted, and what stands in the way of replacing them."""
    cluster = cluster_of(plane, [one for one in pools_of(plane) if one.label == POOL_LABEL and one.grows])
    obstacles = Obstacles(cluster)
    drifted = [one for one in obstacles.candidates if one.drift]
    nodes = []
    for one in drifted:
        kept = obstacles.why_not_replaced(one)
        lasting = kept if kept and kept.obstacle not in (Obstacle.TIMER, Obstacle.NEEDED) else None
        nodes.append(DriftedNode(one.name, one.pool.name, one.drift or "", one.reschedulable, lasting))
    # A static pool's nodes are replaced one for one, whatever their pods need.
    dynamic = [one for one in drifted if one.pool.spec.replicas is None]
    plan = Plan(cluster).without([one.node for one in dynamic], cluster.existing.starting)
    _solve_in_rounds(plan, [pod for one in dynamic for pod in one.reschedulable])
    return DriftSimulation(
        nodes,
        {node.pool_name: budgets.limit(cluster, node.pool_name, "Drifted") for node in nodes},
        {key: "; ".join(one.message for one in refusals) for key, refusals in plan.errors.items()},
    )
