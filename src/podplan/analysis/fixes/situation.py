"""What stands between one waiting pod and each node, for the families of remedies to read."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from podplan.analysis.fixes import patient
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

CORDON, TAINTS, LABELS = "NodeUnschedulable", "TaintToleration", "NodeAffinity"
ROOM, SPREAD, NEIGHBOURS, PORTS = "NodeResourcesFit", "PodTopologySpread", "InterPodAffinity", "NodePorts"

_MOST_NODES_NAMED = 20

FAR = 100
"""The distance of a node that no change to the workload could open."""


class Situation:
    """An obstacle is a plugin that refuses some node. A node's distance is how many refuse it."""

    def __init__(self, plane: ControlPlane, workload: Object, pod: Pod) -> None:
        self.plane, self.workload, self.pod = plane, workload, pod
        self.editable = patient.editable(workload)
        self.table = plane.scheduler.table
        self.facts = facts = self.table.facts
        self.requests = self.table.shapes.of(pod).requests
        self.refusals = refusals_of(plane.scheduler, pod)
        self.unnamed = facts.full(False)
        self.obstacles: dict[str, Mask] = {}
        for rule, mask in self.refusals:
            if rule.stage is Stage.NARROWING:
                self.unnamed |= mask
            else:
                self.obstacles[rule.plugin] = self.obstacles.get(rule.plugin, facts.full(False)) | mask
        if TAINTS in self.obstacles:  # a cordon comes with a taint, and the two are one obstacle
            self.obstacles[TAINTS] &= taint_column(facts).where(lambda taints: bool(self.in_the_way(taints or ())))
        self.distance: Ints = FAR * self.unnamed.astype(np.int64)
        for mask in self.obstacles.values():
            self.distance += mask

    def in_the_way(self, taints: tuple[Taint, ...]) -> list[Taint]:
        found = untolerated(taints, self.pod.spec.tolerations, HARD_EFFECTS)
        return [taint for taint in found if taint.key != UNSCHEDULABLE]

    def refused_by(self, obstacle: str) -> Mask:
        return self.obstacles.get(obstacle, self.facts.full(False))

    def clear_but_for(self, *obstacles: str) -> Mask:
        """The nodes that nothing else refuses."""
        clear: Mask = self.distance == sum((self.refused_by(obstacle) for obstacle in obstacles), 0)
        return clear

    def nearest(self, among: Mask) -> Mask:
        """Those of these nodes that have the fewest obstacles."""
        nearest: Mask = among & (self.distance == self.distance_of(among))
        return nearest

    def distance_of(self, among: Mask) -> int:
        return int(self.distance[among].min(initial=FAR))

    def rules(self, obstacle: str) -> Iterator[tuple[Rule, Mask]]:
        return ((rule, mask) for rule, mask in self.refusals if rule.plugin == obstacle)

    def names(self, mask: Mask) -> list[str]:
        return [node.key for node in self.facts.where(mask)]

    def roomiest(self, mask: Mask) -> list[Node]:
        rows = mask.nonzero()[0]
        free = (allocatable(self.facts, "cpu") - self.table.used("cpu"))[rows]
        return [self.facts.nodes[row] for row in rows[np.argsort(-free, kind="stable")].tolist()]

    def more_and_more(self, nodes: list[str]) -> list[list[str]]:
        """Ever more of these nodes, for a change that should touch as few as will do."""
        counts = {min(count, len(nodes), _MOST_NODES_NAMED) for count in (1, 2, 3, self.missing, len(nodes))}
        return [nodes[:count] for count in sorted(counts) if count]

    @cached_property
    def daemon_nodes(self) -> list[str]:
        return [node_of(pod) for pod in active_pods(self.plane, self.workload)]

    @cached_property
    def too_small(self) -> Mask:
        """The nodes that could not hold the pod even if they were empty."""
        small = self.facts.full(False)
        for rule, _ in self.rules(ROOM):
            small |= allocatable(self.facts, rule.about) < self.requests.get(rule.about, 1)
        return small

    @cached_property
    def crowded(self) -> Mask:
        """The nodes that refuse the pod only because of other pods."""
        hopeless = self.too_small | self.unnamed
        for rule, mask in self.refusals:
            if rule.fixed is not None:
                hopeless |= mask
            elif rule.hopeless:
                hopeless |= mask & rule.hopeless()
        return ~hopeless

    @cached_property
    def own(self) -> list[Pod]:
        """The workload's pods that have a node."""
        return [pod for pod in active_pods(self.plane, self.workload) if pod.node in self.facts.rows]

    @cached_property
    def outdated(self) -> list[Pod]:
        return [pod for pod in patient.outdated_pods(self.plane, self.workload) if pod.node]

    @cached_property
    def wanted(self) -> int:
        return patient.placed_and_wanted(self.plane, self.workload)[1]

    @cached_property
    def fits_afresh(self) -> bool:
        """Whether every replica could be like this pod once the old ones are gone. If not, no rollout will end."""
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
        """How many pods of the present template still need a node."""
        return max(self.wanted - len(self.own) + len(self.outdated), 1)


def situation_in(plane: ControlPlane, ref: Ref) -> Situation | None:
    workload = plane.store.find(*ref)
    pod = patient.waiting_pod(plane, workload) if workload else None
    return Situation(plane, workload, pod) if workload and pod else None
