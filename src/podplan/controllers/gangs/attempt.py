"""Tries a gang on a fork of the cluster, a pod at a time, as kube-scheduler's pod group cycle does.

The fork binds volumes and allocates devices too, so no two members count on the same one.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from podplan.cluster.choices import Chooser
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.controllers import disruption, scheduling
from podplan.controllers.gangs.rules import Gang, members_of, placed_members, waiting_gang, why_not_tried
from podplan.model.limits import MAX_PODS
from podplan.model.pods import Pod
from podplan.model.scheduler_messages import blames_a_volume, plain_message
from podplan.scheduler.cache.node_arrays import allocatable
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.engine import Scheduler
from podplan.scheduler.filters import ResourceFilter
from podplan.scheduler.preemption import Candidate

ASSUMED = ControllerState[str, str]("nodes assumed for a gang")
"""By pod key, the node of each member that has been tried, or "" if it found none.

It is empty except while an attempt is paused at a tie, and lets the next attempt make the same choices up to there.
"""


class Assignment(NamedTuple):
    """A member, and the node that it found."""

    pod: Pod
    node: str
    preemption: Candidate | None = None
    """The victims that must leave first. It has none if they are terminating already."""


class GangAttempt(NamedTuple):
    """How far a gang got."""

    gang: Gang
    plane: ControlPlane
    """A fork on which the members that found a node have it."""
    assignments: list[Assignment]
    obstacle: str | None
    """Why the gang cannot start, in a clause. None if it can."""
    stuck: Pod | None = None
    """The first member that found no node, if that is why."""
    stuck_message: str = ""
    """kube-scheduler's message for that member."""

    @property
    def message(self) -> str:
        """The message that the members of a gang that cannot start get."""
        return f"{self.obstacle}; for the next, {self.stuck_message}" if self.stuck else f"{self.obstacle}."

    @property
    def fitting(self) -> int:
        """The number of members that have a node or found one."""
        return len(placed_members(self.plane, self.gang))


def waiting_members(plane: ControlPlane, gang: Gang) -> list[Pod]:
    """Return the members that are in the scheduling queue, in its order."""
    queue = plane.scheduler.queue
    return sorted((pod for pod in members_of(plane, gang) if pod.key in queue), key=lambda pod: queue.rank(pod.key))


def _choose(chooser: Chooser, kind: str, pod: Pod, nodes: list[str], assumed: dict[str, str]) -> int:
    """Break a tie between nodes, as it was broken before the attempt paused if it got so far."""
    if assumed.get(pod.key) in nodes:
        return nodes.index(assumed[pod.key])
    return chooser.choose(kind, pod.key, len(nodes), nodes.__getitem__)


def _find_node(fork: ControlPlane, pod: Pod, chooser: Chooser, assumed: dict[str, str]) -> Assignment | str:
    """Return the node for one member, with any victims, or else kube-scheduler's message for it."""
    scheduler = fork.scheduler
    if rows := scheduler.best_nodes(pod).tolist():
        if pod.spec.volumes and blames_a_volume(recorded := scheduling.unseen_obstacle(fork, pod)):
            return plain_message(recorded)
        nodes = [scheduler.nodes[row].key for row in rows]
        return Assignment(pod, nodes[_choose(chooser, "node", pod, nodes, assumed)])
    if scheduler.has_pods_below(pod.priority):
        disruption.refresh(fork)
    failure, nominated = scheduler.failure(pod), pod.status.nominated_node
    if failure.candidates:
        nodes = [candidate.node for candidate in failure.candidates]
        candidate = failure.candidates[_choose(chooser, "preemption", pod, nodes, assumed)]
        return Assignment(pod, candidate.node, candidate)
    if nominated and failure.keeps_nomination and any(other.terminating for other in fork.store.pods_on(nominated)):
        return Assignment(pod, nominated, Candidate(nominated, [], 0))
    return failure.message


def _assume(fork: ControlPlane, assignment: Assignment) -> None:
    """Put a member on its node, without the pods that are to leave it."""
    pod, node, preemption = assignment
    if preemption is None:
        scheduling.place(fork, pod, node)
        return
    for victim in preemption.victims or [other for other in fork.store.pods_on(node) if other.terminating]:
        fork.remove(victim)
    if fork.scheduler.prepare(pod).feasible({})[fork.scheduler.nodes.rows[node]]:
        scheduling.place(fork, pod, node)
    else:  # a victim's volume or device is released only once the controllers have run
        scheduling.bind(fork, pod, node)


def attempt(plane: ControlPlane, gang: Gang, chooser: Chooser, assumed: dict[str, str]) -> GangAttempt:
    """Find nodes for a gang's waiting members until it has its minimum. The plane is not changed.

    Each member's node is noted in `assumed`, so that the same call can be made again after a ChoiceNeeded.
    """
    if obstacle := why_not_tried(plane, gang):
        return GangAttempt(gang, plane, [], obstacle)
    fork, placed = plane.fork(), {pod.key: pod for pod in placed_members(plane, gang)}
    assignments: list[Assignment] = []
    failed: list[tuple[Pod, str]] = []
    messages: dict[PodShape, str] = {}  # of those that have failed since a member was last placed
    for pod in waiting_members(plane, gang):
        shape = fork.scheduler.shape(pod)
        is_known = shape in messages and not pod.status.nominated_node
        found = messages[shape] if is_known else _find_node(fork, pod, chooser, assumed)
        if isinstance(found, str):
            assumed[pod.key], messages[shape] = "", found
            failed.append((pod, found))
            continue
        assumed[pod.key], placed[pod.key] = found.node, pod
        assignments.append(found)
        _assume(fork, found)
        messages.clear()
        if len(placed) >= gang.minimum and not gang.shortfall(placed.values()):
            return GangAttempt(gang, fork, assignments, None)

    shortfall = gang.shortfall(placed.values())
    assert shortfall is not None
    needed, count = shortfall
    obstacle = f"gang {gang.key} needs {needed}, and {count:,} {'fits' if count == 1 else 'fit'}"
    stuck, message = failed[0]
    return GangAttempt(gang, fork, assignments, obstacle, stuck, messages.get(fork.scheduler.shape(stuck), message))


def _room_for(scheduler: Scheduler, pod: Pod) -> int:
    """Return an upper bound on the number of copies of a pod that the nodes' free resources hold."""
    prepared = scheduler.prepare(pod)
    copies = np.where(prepared.statically_rejected(), 0, MAX_PODS)
    for _, one in prepared.filters():
        if isinstance(one, ResourceFilter):
            free = allocatable(scheduler.nodes, one.resource) - scheduler.scope.used(one.resource)
            copies = np.minimum(copies, free // one.requested)
    return int(copies.clip(0).sum())


def is_short_of_resources(plane: ControlPlane, gang: Gang, waiting: list[Pod]) -> bool:
    """Return True if a gang cannot start however ties fall, as too few members could have their requests met."""
    scheduler, counts = plane.scheduler, Counter(map(plane.scheduler.shape, waiting))
    if any(pod.status.nominated_node for pod in waiting):
        return False
    for shape in counts:
        preempts = scheduler.may_preempt and scheduler.prepare(shape.example).profile.preemption
        if preempts and shape.spec.preemption_policy != "Never" and scheduler.has_pods_below(shape.priority):
            return False
    most = sum(min(count, _room_for(scheduler, shape.example)) for shape, count in counts.items())
    return len(placed_members(plane, gang)) + most < gang.minimum


def try_gang_of(plane: ControlPlane, pod: Pod) -> GangAttempt | None:
    """Try the gang that a pod waits with, if it has one, without using up the plane's ties."""
    gang = waiting_gang(plane, pod) if pod.key in plane.scheduler.queue else None
    if gang is None:
        return None
    chooser = plane.chooser.fork()
    chooser.script, chooser.stops = (), False
    return attempt(plane, gang, chooser, {})
