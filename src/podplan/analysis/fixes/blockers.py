"""Why each node rejects one Pending pod, in the form that the fix strategies read."""

from functools import cached_property
from typing import TypeVar

import numpy as np

from podplan.analysis.fixes.commands import is_safe_name
from podplan.analysis.fixes.target import editable, outdated_pods, placed_and_wanted, target_of, waiting_pod
from podplan.analysis.place import active_pods
from podplan.analysis.rejections import rejections_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers.gangs.attempt import try_gang_of
from podplan.controllers.workloads.daemonset_nodes import node_of
from podplan.model.base import Labels, Object
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import RuntimeClass
from podplan.model.taints import HARD_EFFECTS, UNSCHEDULABLE, Taint, untolerated
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cache.matching import with_taint
from podplan.scheduler.cache.node_arrays import allocatable
from podplan.scheduler.filters import DeviceFilter, Filter, ResourceFilter, Skew, SpreadFilter, Stage
from podplan.scheduler.simulation import Simulation

CORDON = "NodeUnschedulable"
TAINTS = "TaintToleration"
NODE_AFFINITY = "NodeAffinity"
RESOURCES = "NodeResourcesFit"
SPREAD = "PodTopologySpread"
POD_AFFINITY = "InterPodAffinity"
PORTS = "NodePorts"
VOLUMES = "VolumeBinding"
DEVICES = "DynamicResources"

FilterType = TypeVar("FilterType", bound=Filter)

_MAX_NODES_NAMED = 20

_OUT_OF_REACH = 100
"""The distance of a node that no change to the workload could open."""


class Blockers:
    """The scheduler's objections to one Pending pod of a workload.

    An obstacle is the name of a filter plugin that rejects some node. A node's distance is the number of obstacles that
    reject it, so a node at distance 1 needs one change. Masks are boolean arrays with one entry for each node.
    """

    def __init__(self, plane: ControlPlane, workload: Object, pod: Pod) -> None:
        self.gang_attempt = tried = try_gang_of(plane, pod)
        """Set if the pod waits with a gang. The blockers are then those of its next pod, with the others in place."""
        if tried and tried.stuck:
            plane, pod = tried.plane, tried.stuck
            if all(own.key != pod.key for own in active_pods(plane, workload)):
                workload = plane.store.find(*target_of(plane, pod)) or pod
        self.plane, self.workload, self.pod = plane, workload, pod
        self.editable = editable(workload)
        self.scheduler = plane.scheduler
        self.nodes = nodes = plane.scheduler.nodes
        self.requests = plane.scheduler.shape(pod).requests
        self.rejections = rejections_of(plane.scheduler, pod)
        self.ruled_out_by_name = nodes.full(False)
        self.obstacles: dict[str, Mask] = {}
        for rejection in self.rejections:
            if rejection.filter.stage is Stage.NODE_NAMES:
                self.ruled_out_by_name |= rejection.mask
            else:
                self.obstacles[rejection.plugin.name] = self.rejected_by(rejection.plugin.name) | rejection.mask
        if TAINTS in self.obstacles:  # a cordon comes with a taint, and the two are one obstacle
            self.obstacles[TAINTS] &= with_taint(nodes, lambda taint: bool(self.blocking_taints((taint,))))
        self.distance: Ints = _OUT_OF_REACH * self.ruled_out_by_name.astype(np.int64)
        for mask in self.obstacles.values():
            self.distance += mask

    def blocking_taints(self, taints: tuple[Taint, ...]) -> list[Taint]:
        """Return those of a node's taints that keep the pod off it, except the one that a cordon adds."""
        found = untolerated(taints, self.pod.spec.tolerations, HARD_EFFECTS)
        return [taint for taint in found if taint.key != UNSCHEDULABLE]

    def rejected_by(self, obstacle: str) -> Mask:
        """Return the nodes that a plugin rejects."""
        return self.obstacles.get(obstacle, self.nodes.full(False))

    def rejected_only_by(self, *obstacles: str) -> Mask:
        """Return the nodes that no other obstacle rejects."""
        clear: Mask = self.distance == sum((self.rejected_by(obstacle) for obstacle in obstacles), 0)
        return clear

    def nearest(self, among: Mask) -> Mask:
        """Return those of these nodes that have the fewest obstacles."""
        nearest: Mask = among & (self.distance == self.distance_of(among))
        return nearest

    def distance_of(self, among: Mask) -> int:
        """Return the fewest obstacles on any of these nodes."""
        return int(self.distance[among].min(initial=_OUT_OF_REACH))

    def filters(self, kind: type[FilterType]) -> dict[FilterType, Mask]:
        """Return the filters of one type that reject some node, each with those nodes."""
        found: dict[FilterType, Mask] = {}
        for rejection in self.rejections:
            if isinstance(rejection.filter, kind):
                found[rejection.filter] = found.get(rejection.filter, False) | rejection.mask
        return found

    def skews(self, *, exceeded: bool = False) -> list[Skew]:
        """Return the spread constraints that reject some node or, with `exceeded`, that do so by their maxSkew."""
        filters = (one for one in self.filters(SpreadFilter) if not exceeded or one.static_mask is None)
        skews = (one.skew(self.scheduler.scope) for one in filters)
        return list({skew.constraint.topology_key: skew for skew in skews}.values())

    def names(self, mask: Mask) -> list[str]:
        return [node.key for node in self.nodes.where(mask)]

    def by_free_cpu(self, mask: Mask) -> list[Node]:
        """Return these nodes, with the most unrequested CPU first."""
        rows = mask.nonzero()[0]
        free = (allocatable(self.nodes, "cpu") - self.scheduler.scope.used("cpu"))[rows]
        return [self.nodes[row] for row in rows[np.argsort(-free, kind="stable")].tolist()]

    def nodes_to_change(self, among: Mask) -> list[str]:
        """Return the names of the nodes with the fewest obstacles that a command can name, with the roomiest first."""
        return [node.key for node in self.by_free_cpu(self.nearest(among)) if is_safe_name(node.key)]

    def nearest_for_devices(self, among: Mask) -> list[int]:
        """Return these rows, best first: by having suitable devices, having any, their obstacles, and free devices."""
        rows, closeness = among.nonzero()[0], np.zeros(len(self.nodes), np.int64)
        with_devices = self.nodes.full(False).copy()
        for one in self.filters(DeviceFilter):
            closeness += one.closeness(self.scheduler.scope)
            with_devices |= one.with_devices(self.scheduler.scope)
        last_key_first = -closeness[rows], self.distance[rows], ~with_devices[rows], closeness[rows] == 0
        ranked: list[int] = rows[np.lexsort(last_key_first)].tolist()
        return ranked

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
        small = self.nodes.full(False)
        for fit in self.filters(ResourceFilter):
            small |= allocatable(self.nodes, fit.resource) < fit.requested
        for one in self.filters(DeviceFilter):
            small |= one.rejected_if_all_free(self.scheduler.scope)
        return small

    @cached_property
    def lacking_resource(self) -> Mask:
        """The nodes that have none at all of something that the pod requests, such as a GPU."""
        lacking = self.nodes.full(False)
        for fit in self.filters(ResourceFilter):
            lacking |= allocatable(self.nodes, fit.resource) == 0
        for one, rejected in self.filters(DeviceFilter).items():
            lacking |= rejected & (one.closeness(self.scheduler.scope) == 0)
        return lacking

    @cached_property
    def runtime_selector(self) -> Labels:
        """The nodeSelector that the pod's RuntimeClass adds at admission."""
        runtime = self.plane.get(RuntimeClass, "", self.pod.spec.runtime_class_name or "")
        return runtime.scheduling.node_selector if runtime and runtime.scheduling else {}

    @cached_property
    def blocked_by_pods(self) -> Mask:
        """The nodes that reject the pod only because of the pods that are already running."""
        unresolvable = self.too_small | self.ruled_out_by_name
        for rejection in self.rejections:
            mask = rejection.filter.unresolvable(self.nodes)
            if mask is not None and not isinstance(rejection.filter, DeviceFilter):  # devices are freed by a rollout
                unresolvable |= rejection.mask & mask
        return ~unresolvable

    @cached_property
    def placed_pods(self) -> list[Pod]:
        """The workload's pods that have a node."""
        return [pod for pod in active_pods(self.plane, self.workload) if pod.node in self.nodes.rows]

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
        if self.pod.spec.volumes or self.scheduler.has_pods_below(self.pod.priority):
            return True  # claims differ from pod to pod, and preemption makes room: only a trial can tell
        simulation = Simulation(self.scheduler)
        for pod in self.placed_pods:
            simulation.remove_pod(pod)
        for number in range(self.wanted):
            nodes = simulation.best_nodes(self.pod)
            if not nodes:
                return False
            simulation.place_pod(self.pod, nodes[0].key, copy=number)
        return True

    @property
    def missing(self) -> int:
        """The number of pods of the current template that still need a node."""
        return max(self.wanted - len(self.placed_pods) + len(self.outdated), 1)


def blockers_in(plane: ControlPlane, ref: Ref) -> Blockers | None:
    """Return the blockers of a workload's newest Pending pod, or None if it has no such pod."""
    workload = plane.store.find(*ref)
    pod = waiting_pod(plane, workload) if workload else None
    return Blockers(plane, workload, pod) if workload and pod else None
