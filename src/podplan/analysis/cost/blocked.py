"""The nodes that stay only because something blocks their autoscaler."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from podplan.analysis.cost.bill import BilledNode, CostMeasure, movable_pods
from podplan.analysis.cost.results import BlockedNode
from podplan.analysis.drain_risk import drain_risk
from podplan.autoscaling import controller
from podplan.autoscaling.base import Kept, Obstacle
from podplan.autoscaling.karpenter.cluster import cluster_of
from podplan.autoscaling.karpenter.obstacles import Obstacles
from podplan.autoscaling.node_pools import POOL_LABEL, read_node_pools
from podplan.autoscaling.pools import pools_of
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.readers.node_groups import GROUP_LABEL
from podplan.scheduler.arrays import Mask
from podplan.scheduler.simulation import Simulation


class KeptNode(NamedTuple):
    """A node that its autoscaler keeps for a reason other than need."""

    billed: BilledNode
    kept: Kept
    is_spare: bool
    """True if the other nodes have room for its pods, beside those of the spare nodes before it."""
    is_wasted: bool
    """True if it is spare, or if Karpenter would otherwise replace it with a cheaper node."""

    def describe(self, plane: ControlPlane) -> BlockedNode:
        kept = self.kept
        return BlockedNode(
            node=self.billed.node.name,
            pool=self.billed.pool or "",
            price=self.billed.price,
            reason=kept.reason,
            message=kept.message,
            remedy=kept.remedy,
            risk=drain_risk(plane, self.billed.node.name),
        )


def has_unknown_pods(plane: ControlPlane, each: BilledNode) -> bool:
    """Return True for a real pool's node in a dump that lists no pods."""
    is_real = each.pool is not None and GROUP_LABEL not in each.node.labels and not plane.loaded.lacks(each.node)
    return is_real and not plane.dump_info.has_pods


def has_unknown_policy(plane: ControlPlane, each: BilledNode) -> bool:
    """Return True for a node of Karpenter's whose NodePool the dump lacks, or shows only in part."""
    if POOL_LABEL not in each.node.labels:
        return False
    spec = read_node_pools(plane).get(each.node.labels[POOL_LABEL])
    return spec is None or not spec.is_complete


def find_kept_nodes(plane: ControlPlane, measure: CostMeasure, nodes: Iterable[BilledNode]) -> list[KeptNode]:
    """Return the blocked nodes, those that waste the most first.

    An autoscaler stops at the first obstacle, so it does not say whether it could do without such a node.
    """

    def waste(each: BilledNode) -> float:
        return measure.of(each.node, each.price) * (1 - sum(each.shares().values()))

    nodes = [each for each in nodes if not has_unknown_pods(plane, each) and not has_unknown_policy(plane, each)]
    kept = controller.kept(plane, [each.node for each in nodes])
    obstacles = {name: why for name, why in kept.items() if why.obstacle not in (Obstacle.NEEDED, Obstacle.TIMER)}
    oversized = _oversized(plane, obstacles)
    simulation, kept_nodes = Simulation(plane.scheduler), []
    closed, receiving = simulation.scheduler.nodes.full(False), set[str]()
    rows = simulation.scheduler.nodes.rows
    for each in sorted((each for each in nodes if each.node.name in obstacles), key=waste, reverse=True):
        name = each.node.name
        closed[rows[name]] = True
        targets = None if name in receiving else _move_pods(plane, simulation, name, closed)
        closed[rows[name]] = targets is not None
        receiving.update(targets or ())
        is_spare = targets is not None
        kept_nodes.append(KeptNode(each, obstacles[name], is_spare, is_wasted=is_spare or name in oversized))
    return kept_nodes


def _oversized(plane: ControlPlane, names: Container[str]) -> set[str]:
    """Return those of the nodes that Karpenter's consolidation would replace if nothing blocked it."""
    pools = [pool for pool in pools_of(plane) if pool.label == POOL_LABEL and pool.grows]
    if not pools:
        return set()
    karpenter = Obstacles(cluster_of(plane, pools))
    blocked = (one for one in karpenter.candidates if one.name in names and one.pool.spec.replicas is None)
    commands = {one.name: karpenter.consolidator.command([one]) for one in blocked}
    return {name for name, command in commands.items() if command and command.replacements}


def _move_pods(plane: ControlPlane, simulation: Simulation, node: str, closed: Mask) -> list[str] | None:
    """Move a node's pods to nodes that are not closed, and return those. If one fits nowhere, move none."""
    pods, moved = movable_pods(plane, node), list[Pod]()
    for pod in [simulation.remove_pod(pod) for pod in pods]:
        feasible = simulation.feasible(pod) & ~closed
        if not feasible.any():
            for earlier in moved:
                simulation.remove_pod(earlier)
            for original in pods:
                simulation.place_pod(original, node)
            return None
        target = simulation.scheduler.nodes[int(feasible.argmax())].name
        simulation.place_pod(pod, target)
        moved.append(replace(pod, node=target))
    return [pod.node for pod in moved]
