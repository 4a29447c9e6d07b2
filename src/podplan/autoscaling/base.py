"""The interface of a node autoscaler, and the values that it returns."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, NamedTuple

from podplan.autoscaling.node_pools import size_of
from podplan.autoscaling.pools import Pool, members
from podplan.cluster.plane import ControlPlane
from podplan.controllers.nodes import kubelet
from podplan.controllers.nodes.registration import NodeTemplate
from podplan.model.limits import MAX_GROUP_NODES
from podplan.model.nodes import Node
from podplan.model.pods import Pod

_DECLINED = "the autoscaler has declined to add one, perhaps at a maximum or quota that the dump does not show"


class ExpansionOption(NamedTuple):
    """A node that a pool could add for a pod, and what speaks against it."""

    pool: Pool
    zone: str
    template: NodeTemplate
    refusals: list[str]
    """Why the node would reject the pod."""
    limit: str | None
    """Why the pool can have no further node in this zone, such as its maximum."""
    declined: bool = False
    """Whether the dump shows that the real autoscaler would not add a node for this pod."""

    @property
    def hindrance(self) -> str | None:
        """Why the node is not added even if it would take the pod."""
        if self.declined and not self.limit:
            return _DECLINED
        return self.limit

    @property
    def viable(self) -> bool:
        return not self.refusals and not self.hindrance

    @property
    def size(self) -> tuple[int, int, int]:
        """The node's devices, cpu and memory: the order in which they count towards its cost."""
        size = size_of(self.template.node)
        devices = sum(amount for resource, amount in size.items() if "/" in resource)
        return devices, size.get("cpu", 0), size.get("memory", 0)


class ScaleUp(NamedTuple):
    """An autoscaler's decision to add a node for a pod. `controller.execute` carries it out."""

    autoscaler: "NodeAutoscaler"
    pod: Pod
    option: ExpansionOption


class NodeAutoscaler(ABC):
    """Decides which nodes to add to the pools that it manages. It keeps no state, and never writes to the cluster."""

    name: ClassVar[str]
    """The source of its Events."""

    @abstractmethod
    def manages(self, pool: Pool) -> bool:
        """Return True if the pool is this autoscaler's. Each pool has exactly one."""

    @abstractmethod
    def options(self, plane: ControlPlane, pool: Pool, pod: Pod) -> Iterator[ExpansionOption]:
        """Yield the nodes that the pool could add for the pod, the preferred ones first."""

    @abstractmethod
    def event(self, pool: Pool, node: str) -> tuple[str, str]:
        """Return the reason and message of the Event for a pod that this node was added for."""

    def best_option(self, plane: ControlPlane, pool: Pool, pod: Pod) -> ExpansionOption | None:
        """Return the first viable option or, if there is none, the one with the fewest refusals."""
        nearest = None
        for option in self.options(plane, pool, pod):
            if option.viable:
                return option
            if nearest is None or len(option.refusals) < len(nearest.refusals):
                nearest = option
        return nearest

    def decide(self, plane: ControlPlane, pools: Sequence[Pool], pods: Sequence[Pod]) -> ScaleUp | None:
        """Choose the smallest node of these pools for the first of these unschedulable pods that one would take."""
        for pod in pods:
            options = (self.best_option(plane, pool, pod) for pool in pools)
            if viable := [option for option in options if option and option.viable]:
                return ScaleUp(self, pod, min(viable, key=lambda option: option.size))
        return None


def _failed_zones(plane: ControlPlane) -> set[str]:
    """Return the zones that have, or had, nodes and in which none is alive."""
    nodes = list(plane.all(Node))
    alive = {node.zone for node in nodes if node.ready and node.name not in kubelet.UNREACHABLE_SINCE(plane)}
    # As the dump had them, since a cloud deletes its dead nodes.
    unreachable = filter(None, (plane.loaded.get(Node, "", name) for name in kubelet.UNREACHABLE_SINCE(plane)))
    # With no zones, the failure of every node says nothing of new ones.
    return {node.zone for node in (*nodes, *unreachable)} - alive - {""}


def ranked_zones(plane: ControlPlane, pool: Pool, zones: Iterable[str]) -> Iterator[tuple[str, str | None]]:
    """Yield each zone, and why the pool cannot grow there or else None. Its emptiest zones come first."""
    present, failed = members(plane, pool), _failed_zones(plane)
    sizes = Counter(node.zone for node in present)
    max_size = MAX_GROUP_NODES if pool.max_size is None else pool.max_size
    for zone in sorted(zones, key=lambda zone: (zone in failed, sizes[zone])):
        if len(present) >= max_size:
            yield zone, f"the pool is at its maximum of {max_size}"
        elif zone in failed:
            yield zone, "the zone has failed"
        else:
            yield zone, None
