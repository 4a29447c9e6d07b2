"""The binpacking estimator: how many new nodes of one pool the waiting pods need."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from podplan.autoscaling.cluster_autoscaler.context import AutoscalingContext
from podplan.autoscaling.estimator import NodeSimulation
from podplan.autoscaling.pools import Pool
from podplan.model.pods import Pod
from podplan.scheduler.simulation import Simulation

EquivalentPods = Sequence[Pod]
"""Waiting pods that the filters cannot tell apart."""


class Packing(NamedTuple):
    """The nodes that one pool would add, and the pods that they would take."""

    pool: Pool
    zones: list[str]
    """The zone of each new node."""
    pods: list[Pod]


class _Packer:
    """Adds nodes of one pool to a fork of the cluster, and puts pods on them."""

    def __init__(self, context: AutoscalingContext, simulation: Simulation, pool: Pool) -> None:
        self._simulation = NodeSimulation(context.plane, simulation)
        self._first_row = len(self._simulation.scheduler.nodes)
        present = Counter(node.zone for node in context.members[pool.name])
        self._sizes = {zone: present[zone] for zone in pool.template_nodes if zone not in context.failed_zones}
        self.packing = Packing(pool, [], [])

    def place_on_new_node(self, pod: Pod) -> bool:
        """Put the pod on the first of the nodes added so far that takes it. Return False if none does."""
        if not self.packing.zones:
            return False
        rows = self._simulation.feasible(pod)[self._first_row :].nonzero()[0]
        if not len(rows):
            return False
        self._simulation.place_pod(pod, self._simulation.scheduler.nodes[self._first_row + rows[0]].name)
        self.packing.pods.append(pod)
        return True

    def add_node_for(self, pod: Pod) -> bool:
        """Add a node with the pod on it, in the pool's emptiest zone that will do. Return False if none will."""
        for zone in sorted(self._sizes, key=self._sizes.__getitem__):
            node = self._simulation.add_new_node(self.packing.pool.template_nodes[zone])
            self.packing.zones.append(zone)
            if self.place_on_new_node(pod):
                self._sizes[zone] += 1
                return True
            self.packing.zones.pop()
            self._simulation.remove_node(node)
        return False


def pack(
    context: AutoscalingContext, simulation: Simulation, pool: Pool, groups: Sequence[EquivalentPods], limit: int
) -> Packing:
    """Pack the pods onto at most `limit` new nodes of the pool, the largest first, by the filters alone."""
    allocatable = pool.example.allocatable

    def share_of_a_node(group: EquivalentPods) -> float:
        requests = context.plane.scheduler.shape(group[0]).requests
        return sum(requests.get(name, 0) / allocatable[name] for name in ("cpu", "memory") if allocatable.get(name))

    packer = _Packer(context, simulation, pool)
    for group in sorted(groups, key=share_of_a_node, reverse=True):
        for pod in group:
            if packer.place_on_new_node(pod):
                continue
            if len(packer.packing.zones) >= limit or not packer.add_node_for(pod):
                break
    return packer.packing
