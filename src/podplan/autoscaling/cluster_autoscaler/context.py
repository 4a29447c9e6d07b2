"""The cluster as the autoscaler sees it in one loop, and what it remembers between loops."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from podplan.autoscaling.base import DRAINS, MEMORY, failed_zones
from podplan.autoscaling.pools import Pool, members_by_pool
from podplan.cluster.observed import cluster_autoscaler
from podplan.cluster.observed.cluster_autoscaler import NAME
from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.scheduler.simulation import Simulation

Times = tuple[tuple[str, datetime], ...]
"""Names, each with a time. Unlike a dict it is hashable."""


class ClusterAutoscalerMemory(NamedTuple):
    """What the autoscaler remembers."""

    scale_ups: Times = ()
    """When each pool was last asked to grow."""
    last_removal: datetime | None = None
    unneeded: Times = ()
    """Since when each node has been found unneeded, longest first."""
    unremovable: frozenset[str] = frozenset()
    """The underutilized nodes whose pods could not be moved. They are not tried again before `recheck_at`."""
    recheck_at: datetime | None = None
    checked_version: int = 0
    """The cluster's resourceVersion when they were last tried."""
    lapses_at: datetime | None = None
    """When a pod that blocks one of them will be old enough not to."""


class AutoscalingContext:
    """The settings, the pools and their nodes at one instant. It is valid until the cluster is next written."""

    def __init__(self, plane: ControlPlane, pools: Sequence[Pool]) -> None:
        self.plane = plane
        self.pools = pools
        self.settings = cluster_autoscaler.settings(plane)
        self.flags = self.settings.flags
        remembered = MEMORY(plane).get(NAME)
        self.memory = remembered if isinstance(remembered, ClusterAutoscalerMemory) else ClusterAutoscalerMemory()

    @cached_property
    def members(self) -> dict[str, list[Node]]:
        """The nodes of each pool, by the pool's name."""
        return members_by_pool(self.plane, self.pools)

    @cached_property
    def pool_of(self) -> dict[str, Pool]:
        """The pool of each node, by the node's name."""
        return {node.name: pool for pool in self.pools for node in self.members[pool.name]}

    @cached_property
    def failed_zones(self) -> set[str]:
        return failed_zones(self.plane)

    @cached_property
    def totals(self) -> Counter[str]:
        """The capacity of all the nodes that are not being removed, including those in no pool."""
        totals: Counter[str] = Counter()
        for node in self.plane.all(Node):
            if node.name not in DRAINS(self.plane):
                totals.update(node.capacity)
        return totals

    @cached_property
    def halted(self) -> str | None:
        """Why the autoscaler does nothing at all, or None if it works."""
        if self.settings.stopped:
            return "the cluster autoscaler has been stopped"
        nodes = self.plane.scheduler.nodes
        unready, percentage = sum(not node.ready for node in nodes), self.flags.max_total_unready_percentage
        if unready > self.flags.ok_total_unready_count and unready > percentage / 100 * len(nodes):
            return f"the cluster autoscaler does nothing while over {percentage:g}% of the nodes are unready"
        return None

    def is_expendable(self, pod: Pod) -> bool:
        """Return True if the pod's priority is so low that it neither gets a node nor keeps one."""
        return pod.priority < self.flags.expendable_pods_priority_cutoff

    def simulation(self) -> Simulation:
        """Return a simulation of the cluster without its expendable pods."""
        simulation = Simulation(self.plane.scheduler)
        if self.plane.scheduler.has_pods_below(self.flags.expendable_pods_priority_cutoff):
            for pod in self.plane.all(Pod):
                if pod.node and self.is_expendable(pod):
                    simulation.remove_pod(pod)
        return simulation
