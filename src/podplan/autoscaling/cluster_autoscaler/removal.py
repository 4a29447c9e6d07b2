"""The removal simulator: whether the pods of one node after another could all be moved."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from podplan.autoscaling.base import DRAINS, Kept, Obstacle
from podplan.autoscaling.cluster_autoscaler.context import AutoscalingContext
from podplan.autoscaling.cluster_autoscaler.drainability import Drainability
from podplan.autoscaling.cluster_autoscaler.eligibility import pods_that_count
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.taints import NO_SCHEDULE, TO_BE_DELETED, Taint
from podplan.scheduler.simulation import Simulation

REMOVAL_TAINT = Taint(key=TO_BE_DELETED, effect=NO_SCHEDULE)


def pods_to_move(context: AutoscalingContext, node: str) -> list[Pod]:
    """Return the pods that need another node if this one goes. A node that has none is empty."""
    return [pod for pod in pods_that_count(context, node) if not pod.static and not pod.is_daemon]


def _has_hard_spread(pod: Pod) -> bool:
    return any(constraint.hard for constraint in pod.spec.topology_spread_constraints)


class RemovalSimulator:
    """Takes nodes out of a simulation in turn. The room that one node's pods were given is gone for the next."""

    def __init__(self, context: AutoscalingContext, candidates: Iterable[str]) -> None:
        """Pods are moved to other `candidates` only if no other node takes them."""
        self._context = context
        self._simulation: Simulation = context.simulation()
        self._candidates = set(candidates)
        self._arrivals: dict[str, list[Pod]] = {}
        """The pods that have been moved to each node."""
        self._emptied: set[str] = set()
        """The nodes that have gone but still have a row. Dropping a row is slow, and only a spread can tell."""
        self._update_masks()
        self.drainability = Drainability(context)
        for name in DRAINS(context.plane):
            if node := context.plane.get(Node, "", name):
                self._move(node, pods_to_move(context, name))

    def remove(self, node: Node) -> Kept | None:
        """Take the node out and return None, or return why it must stay and leave all as it was."""
        pods = [*pods_to_move(self._context, node.name), *self._arrivals.get(node.name, ())]
        for pod in pods:
            if kept := self.drainability.why_blocks(pod):
                return kept
        if stuck := self._move(node, pods):
            message, remedy = f"no other node would take pod {stuck.key}", "make room for the pod, or relax its rules"
            return Kept(Obstacle.NEEDED, "NoPlaceToMovePods", message, remedy, stuck)
        self.drainability.spend_budgets(pods)
        return None

    def _update_masks(self) -> None:
        nodes = self._simulation.scheduler.nodes
        self._destinations, self._preferred = ~nodes.named(self._emptied), ~nodes.named(self._candidates)

    def _show_as_draining(self, node: Node) -> None:
        """Make the nodes look to a topology spread constraint as they do in this version's simulation."""
        simulation, settings = self._simulation, self._context.settings
        nodes = simulation.scheduler.nodes
        for name in self._emptied:
            simulation.remove_node(nodes[nodes.rows[name]])
        self._emptied.clear()
        if settings.drained_node_is_no_domain:
            simulation.remove_node(node)
        else:
            simulation.add_node(replace(node, spec=replace(node.spec, taints=(*node.spec.taints, REMOVAL_TAINT))))
        self._update_masks()

    def _destination(self, pod: Pod) -> str | None:
        feasible = self._simulation.feasible(pod) & self._destinations
        preferred = (feasible & self._preferred).nonzero()[0]
        # Of the candidates, the last is the least likely to go.
        rows = preferred if len(preferred) else feasible.nonzero()[0][::-1]
        return self._simulation.scheduler.nodes[rows[0]].name if len(rows) else None

    def _move(self, node: Node, pods: Sequence[Pod]) -> Pod | None:
        """Move all the pods off the node. If one has no place, put everything back and return that pod."""
        simulation, settings = self._simulation, self._context.settings
        waiting = [simulation.remove_pod(pod) for pod in pods]
        hides_node = settings.drained_node_is_no_domain or settings.drained_node_is_tainted
        is_hidden = hides_node and any(map(_has_hard_spread, pods))
        if is_hidden:
            self._show_as_draining(node)
        row = simulation.scheduler.nodes.rows.get(node.name)
        if row is not None:
            self._destinations[row] = False
        moved: list[Pod] = []
        for pod, original in zip(waiting, pods, strict=True):
            destination = self._destination(pod)
            if destination is None:
                self._put_back(node, pods, moved, is_hidden=is_hidden)
                return original
            simulation.place_pod(pod, destination)
            moved.append(replace(pod, node=destination))
        for pod in moved:
            self._arrivals.setdefault(pod.node, []).append(pod)
        if row is not None:
            self._emptied.add(node.name)
        return None

    def _put_back(self, node: Node, pods: Sequence[Pod], moved: Sequence[Pod], *, is_hidden: bool) -> None:
        for pod in moved:
            self._simulation.remove_pod(pod)
        if is_hidden:
            self._simulation.add_node(node)
        for pod in pods:
            self._simulation.place_pod(pod, node.name)
        self._update_masks()
