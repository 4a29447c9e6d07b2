"""Why each node rejects one Pending pod, in the form that the fix strategies read."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from podplan.analysis.fixes.patient import editable, outdated_pods, placed_and_wanted, waiting_pod
from podplan.analysis.placement import active_pods
from podplan.analysis.refusals import refusals_of
from podplan.cluster.controllers.daemonset import node_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.base import Object
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.taints import HARD_EFFECTS, UNSCHEDULABLE, Taint, untolerated
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.facts import allocatable, taint_column
from podplan.scheduler.rules import Rule, Stage

CORDON = "NodeUnschedulable"
TAINTS = "TaintToleration"
NODE_AFFINITY = "NodeAffinity"
ROOM = "NodeResourcesFit"
SPREAD = "PodTopologySpread"
POD_AFFINITY = "InterPodAffinity"
PORTS = "NodePorts"

_MAX_NODES_NAMED = 20

_OUT_OF_REACH = 100
"""The distance of a node that no change to the workload could open."""


class Situation:
    """The scheduler's objections to one Pending pod of a workload.

    An obstacle is the name of a filter plugin that rejects some node. A node's distance is the number of obstacles that
    reject it, so a node at distance 1 needs one change. Masks are boolean arrays with one entry for each node.
    """

    def __init__(self, plane: ControlPlane, workload: Object, pod: Pod) -> None:
        self.plane, self.workload, self.pod = plane, workload, pod
        self.editable = editable(workload)
        self.table = plane.scheduler.table
        self.facts = facts = self.table.facts
        self.requests = self.table.shapes.of(pod).requests
        self.refusals = refusals_of(plane.scheduler, pod)
        self.ruled_out_by_name = facts.full(False)
        self.obstacles: dict[str, Mask] = {}
        for rule, mask in self.refusals:
            if rule.stage is Stage.NARROWING:
                self.ruled_out_by_name |= mask
            else:
                self.obstacles[rule.plugin] = self.obstacles.get(rule.plugin, facts.full(False)) | mask
        if TAINTS in self.obstacles:  # a cordon comes with a taint, and the two are one obstacle
            self.obstacles[TAINTS] &= taint_column(facts).where(lambda taints: bool(self.in_the_way(taints or ())))
        self.distance: Ints = _OUT_OF_REACH * self.ruled_out_by_name.astype(np.int64)
        for mask in self.obstacles.values():
            self.distance += mask

    def in_the_way(self, taints: tuple[Taint, ...]) -> list[Taint]:
        """Return those of a node's taints that keep the pod off it, except the one that a cordon adds."""
        found = untolerated(taints, self.pod.spec.tolerations, HARD_EFFECTS)
        return [taint for taint in found if taint.key != UNSCHEDULABLE]

    def refused_by(self, obstacle: str) -> Mask:
        """Return the nodes that a plugin rejects."""
        return self.obstacles.get(obstacle, self.facts.full(False))

    def rejected_only_by(self, *obstacles: str) -> Mask:
        """Return the nodes that no other obstacle rejects."""
        clear: Mask = self.distance == sum((self.refused_by(obstacle) for obstacle in obstacles), 0)
        return clear

    def nearest(self, among: Mask) -> Mask:
        """Return those of these nodes that have the fewest obstacles."""
        nearest: Mask = among & (self.distance == self.distance_of(among))
        return nearest

    def distance_of(self, among: Mask) -> int:
        """Return the fewest obstacles on any of these nodes."""
        return int(self.distance[among].min(initial=_OUT_OF_REACH))

    def rules(self, obstacle: str) -> Iterator[tuple[Rule, Mask]]:
        """Yield a plugin's filters, each with the nodes that it rejects."""
        return ((rule, mask) for rule, mask in self.refusals if rule.plugin == obstacle)

    def names(self, mask: Mask) -> list[str]:
        return [node.key for node in self.facts.where(mask)]

    def by_free_cpu(self, mask: Mask) -> list[Node]:
        """Return these nodes, with the most unrequested CPU first."""
        rows = mask.nonzero()[0]
        free = (allocatable(self.facts, "cpu") - self.table.used("cpu"))[rows]
        return [self.facts.nodes[row] for row in rows[np.argsort(-free, kind="stable")].tolist()]

    def growing_subsets(self, nodes: list[str]) -> list[list[str]]:
        """Return ever longer prefixes of a list, for a change that should touch as few nodes as it can."""
        counts = {min(count, len(nodes), _MAX_NODES_NAMED) for count in (1, 2, 3, self.missing, len(nodes))}
        return [nodes[:count] for count in sorted(counts) if count]

    @cached_property
    def daemon_set_nodes(self) -> list[str]:
        """The nodes that a DaemonSet's pods are on, or are meant for."""
        return [node_of(pod) for pod in active_pods(self.plane, self.workload)]

    @cached_property
    def too_small(self) -> Mask:
        """The nodes that could not hold the pod even if they were empty."""
        small = self.facts.full(False)
        for rule, _ in self.rules(ROOM):
            small |= allocatable(self.facts, rule.about) < self.requests.get(rule.about, 1)
        return small

    @cached_property
    def blocked_by_pods(self) -> Mask:
        """The nodes that reject the pod only because of the pods that are already running."""
        unresolvable = self.too_small | self.ruled_out_by_name
        for rule, mask in self.refusals:
            if rule.fixed is not None:
                unresolvable |= mask
            elif rule.hopeless:
                unresolvable |= mask & rule.hopeless()
        return ~unresolvable

    @cached_property
    def own(self) -> list[Pod]:
        """The workload's pods that have a node."""
        return [pod for pod in active_pods(self.plane, self.workload) if pod.node in self.facts.rows]

    @cached_property
    def outdated(self) -> list[Pod]:
        """The workload's pods that have a node and come from an earlier template."""
        return [pod for pod in outdated_pods(self.plane, self.workload) if pod.node]

    @cached_property
    def wanted(self) -> int:
        """The number of pods that the workload should have."""
        return placed_and_wanted(self.plane, self.workload)[1]

    @cached_property
    def fits_without_old_pods(self) -> bool:
        """False if the replicas would not all fit even with the old pods gone, so that no rollout can end."""
        if self.pod.spec.volumes or min(self.table.priorities, default=0) < self.pod.priority:
            return True  # claims differ from pod to pod, and preemption makes room: only a trial can tell
        scheduler = self.plane.scheduler.fork(self.plane)
        table, shape = scheduler.table, self.table.shapes.of(self.pod)
        for pod in self.own:
            table.remove_pod(pod.key, pod.node)
        for number in range(self.wanted):
            rows = scheduler.best_nodes(self.pod)
            if not len(rows):
                return False
            table.add_pod(f"{self.pod.key}#{number}", shape, table.facts.nodes[rows[0]].key)
        return True

    @property
    def missing(self) -> int:
        """The number of pods of the current template that still need a node."""
        return max(self.wanted - len(self.own) + len(self.outdated), 1)


def situation_in(plane: ControlPlane, ref: Ref) -> Situation | None:
    """Return the blockers of a workload's newest Pending pod, or None if it has no such pod."""
    workload = plane.store.find(*ref)
    pod = waiting_pod(plane, workload) if workload else None
    return Situation(plane, workload, pod) if workload and pod else None
