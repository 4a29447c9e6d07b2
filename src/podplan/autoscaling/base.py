"""The interface of a node autoscaler, and the values that it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from datetime import datetime
from enum import Enum, auto
from operator import attrgetter
from typing import ClassVar, NamedTuple

from podplan.autoscaling.pools import Pool
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.controllers.nodes import kubelet
from podplan.controllers.nodes.registration import NodeTemplate
from podplan.model.base import Object
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.taints import Taint
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, cached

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
        size = self.template.allocatable
        devices = sum(amount for resource, amount in size.items() if "/" in resource)
        return devices, size.get("cpu", 0), size.get("memory", 0)


class NewNode(NamedTuple):
    """A node to add to a pool."""

    pool: str
    template: NodeTemplate


class Removal(NamedTuple):
    """A node to taint, drain and delete."""

    node: str
    cause: str
    """Why it goes, in words for the timeline: `it is empty`."""
    taint: Taint
    give_up_seconds: float | None = None
    """If pods are still to be evicted after so long, the taint is taken off and the node stays."""
    force_seconds: float | None = None
    """If pods are still there after so long, the node is deleted with them."""


class NewEvent(NamedTuple):
    """An Event to record."""

    about: Object
    reason: str
    message: str | Callable[[], str]
    warning: bool = False


class Decision(NamedTuple):
    """What an autoscaler would do now. `controller.execute` carries it out."""

    add: Sequence[NewNode] = ()
    """With `remove`, these are replacements: they take `--grow-delay` to arrive, and only then do the drains begin."""
    remove: Sequence[Removal] = ()
    taints: Mapping[str, tuple[Taint, ...]] = {}
    """By name, the nodes that stay but whose taints change, each with all its new taints."""
    events: Sequence[NewEvent] = ()
    memory: Hashable = None
    """Unless None, it replaces the autoscaler's entry in `MEMORY`."""
    recheck_at: datetime | None = None
    """When `scale_down` may decide otherwise although nothing has been written."""
    wake_at: datetime | None = None
    """Like `recheck_at`, for what recurs without end, such as expiry. The cluster may come to rest before it."""


class Obstacle(Enum):
    """The kind of thing that keeps a node, whichever autoscaler it belongs to."""

    NEEDED = auto()
    """It is well used, or its pods have no other or cheaper place."""
    TIMER = auto()
    """It is to go, or to be looked at again, once some time has passed."""
    POOL = auto()
    """A setting of the pool or of the autoscaler: a minimum size, a policy or a disruption budget for nodes."""
    NODE_ANNOTATION = auto()
    POD_ANNOTATION = auto()
    POD = auto()
    """A pod that the autoscaler does not evict by default, such as one with no controller or with local storage."""
    BUDGET = auto()
    """A PodDisruptionBudget."""


class Kept(NamedTuple):
    """Why an autoscaler does not remove a node."""

    obstacle: Obstacle
    reason: str
    """The autoscaler's own word for it: `NotUnderutilized`."""
    message: str
    remedy: str = ""
    """What would lift this obstacle, in words."""
    pod: Pod | None = None
    budget: PodDisruptionBudget | None = None


class Drain(NamedTuple):
    """A removal that is under way."""

    removal: Removal
    pool: str
    starts_at: datetime
    """When evictions begin, which is later than the taint if the node is being replaced."""


MEMORY = ControllerState[str, Hashable]("what each autoscaler remembers")
"""By the autoscaler's name."""

DRAINS = ControllerState[str, Drain]("nodes that an autoscaler is removing")
"""By the node's name."""

ADDED_NODES = ControllerState[str, str]("nodes that the autoscaler added")
"""The pool of each node that an autoscaler has added, by the node's name. The node may have gone since."""

REMOVED_NODES = ControllerState[str, Drain]("nodes that the autoscaler removed")
"""By the node's name."""

REPLACEMENTS = ControllerState[datetime, tuple[NewNode, ...]]("nodes that an autoscaler has launched")
"""The replacements that have not yet arrived, by the time at which they will."""

FAILED_DRAINS = ControllerState[str, datetime]("drains that an autoscaler gave up")
"""When each was last given up, by the node's name."""


class NodeAutoscaler(ABC):
    """Decides which nodes to add to its pools, and which to remove. It never writes to the cluster.

    Each method that takes `pools` is given those of this autoscaler that are autoscaled.
    """

    name: ClassVar[str]
    """The source of its Events."""

    @abstractmethod
    def options(self, plane: ControlPlane, pool: Pool, pod: Pod) -> Iterator[ExpansionOption]:
        """Yield the nodes that the pool could add for this pod alone, the preferred ones first."""

    def best_option(self, plane: ControlPlane, pool: Pool, pod: Pod) -> ExpansionOption | None:
        """Return the first viable option or, if there is none, the one with the fewest refusals."""
        nearest = None
        for option in self.options(plane, pool, pod):
            if option.viable:
                return option
            if nearest is None or len(option.refusals) < len(nearest.refusals):
                nearest = option
        return nearest

    @abstractmethod
    def scale_up(self, plane: ControlPlane, pools: Sequence[Pool], pods: Sequence[Pod]) -> Decision:
        """Return the nodes to add for a batch of unschedulable pods, which have waited as long as a node takes.

        It is called again when a node comes, goes or recovers, or when the scheduler would retry one of the pods.
        `check` pauses at a tie and then calls this again, so it may ask `plane.chooser` at most once.
        """

    @abstractmethod
    def scale_down(self, plane: ControlPlane, pools: Sequence[Pool]) -> Decision:
        """Return the nodes to remove or replace. It is called at the next scan after any write, and at `recheck_at`."""

    @abstractmethod
    def kept(self, plane: ControlPlane, pools: Sequence[Pool], nodes: Sequence[Node]) -> dict[str, Kept]:
        """Return, by name, why each of these nodes of the pools stays. One that is about to go may be left out."""

    @abstractmethod
    def verdict(self, plane: ControlPlane, pools: Sequence[Pool], pod: Pod) -> str | None:
        """Return what the autoscaler says of an unschedulable pod, in the words of its Event."""

    def pods_to_drain(self, plane: ControlPlane, node: Node) -> list[Pod]:
        """Return the pods that must have left a node before it is deleted."""
        pods = plane.store.pods_on(node.name)
        return [pod for pod in pods if not (pod.finished or pod.static or pod.is_daemon)]

    def next_to_evict(self, plane: ControlPlane, pods: Sequence[Pod]) -> Sequence[Pod]:
        """Return those of `pods_to_drain` to evict now."""
        return pods


def arrival_for(plane: ControlPlane, pod: Pod) -> datetime:
    """Return when a node would arrive that was asked for as soon as the pod began to wait."""
    return plane.after(plane.assumptions.grow_seconds, max(pod.status.scheduled_at or plane.now, plane.began))


def wants_a_node(plane: ControlPlane, pod: Pod) -> bool:
    """Return True for a pod that an autoscaler looks at: it waits, has preempted none, and is no DaemonSet's."""
    return pod.key in plane.scheduler.queue and not pod.status.nominated_node and not pod.is_daemon


_ZONE = attrgetter("zone")


@cached(NodeField.LABELS)
def _rows_by_zone(nodes: NodeArrays) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    for row, zone in enumerate(nodes.each(_ZONE)):
        rows.setdefault(zone, []).append(row)
    return rows


def failed_zones(plane: ControlPlane) -> set[str]:
    """Return the zones that have, or had, nodes and in which none is alive."""
    nodes, dead = plane.scheduler.nodes, kubelet.UNREACHABLE_SINCE(plane)
    is_alive = {
        zone: any(nodes[row].ready and nodes[row].name not in dead for row in rows)
        for zone, rows in _rows_by_zone(nodes).items()
    }
    # As the dump had them, since a cloud deletes its dead nodes.
    unreachable = filter(None, (plane.loaded.get(Node, "", name) for name in dead))
    # With no zones, the failure of every node says nothing of new ones.
    return {zone for zone in (*is_alive, *(node.zone for node in unreachable)) if zone and not is_alive.get(zone)}
