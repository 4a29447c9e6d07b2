"""Counts the room for a pod, to tell a shortage that a change has caused from one that was there before."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np

from podplan.analysis.check.pods import waiting_pods
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.pods import Pod
from podplan.model.quantities import Amounts
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cache.node_arrays import allocatable
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.filters import ResourceFilter


class Headroom:
    """The resources that are left on the nodes of a cluster at rest, and the Pending pods that wait for them."""

    def __init__(self, plane: ControlPlane, released: Iterable[tuple[Pod, Amounts]] = ()) -> None:
        """`released` are placed pods, each with an amount of its usage that is to count as free."""
        self._plane = plane
        self._released = list(released)
        self._free: dict[tuple[int | None, str], Ints] = {}

    def _free_for(self, pod: Pod, resource: str) -> Ints:
        """Return each node's free amount, with that of the pods which this one may preempt."""
        priority = None if pod.spec.preemption_policy == "Never" else pod.priority
        if (priority, resource) not in self._free:
            scheduler = self._plane.scheduler
            nodes, table = scheduler.nodes, scheduler.prepare(pod).scope.table
            free = allocatable(nodes, resource) - table.used(resource)
            if priority is not None:
                free += table.used_below(priority, resource)
            for other, amounts in self._released:
                if other.node in nodes.rows and (priority is None or other.priority >= priority):
                    free[nodes.rows[other.node]] += amounts.get(resource, 0)
            self._free[priority, resource] = free
        return self._free[priority, resource]

    def allowed_nodes(self, pod: Pod) -> Mask:
        """Return the nodes that would take the pod if they had room. For a placed pod, only static filters count."""
        prepared = self._plane.scheduler.prepare(pod)
        allowed = ~prepared.statically_rejected()
        if not pod.node:
            for rejection in prepared.rejections(prepared.scope):
                if not isinstance(rejection.filter, ResourceFilter):
                    allowed &= ~rejection.mask
        return allowed

    def replicas_by_node(self, pod: Pod) -> Ints:
        """Return how many copies of the pod each node has the resources for."""
        requests = self._plane.scheduler.shape(pod).requests | {"pods": 1}
        fitting: Ints = np.min([self._free_for(pod, name) // amount for name, amount in requests.items()], axis=0)
        return fitting.clip(0)

    @cached_property
    def _pending(self) -> list[tuple[Ref, PodShape, int, Mask, Mask]]:
        """For each shape that is Pending only since the cluster was loaded: its count, allowed and fitting nodes."""
        plane, found = self._plane, []
        pods = [pod for pod in waiting_pods(plane) if plane.loaded.lacks(pod)]
        examples = {plane.scheduler.shape(pod): pod for pod in pods}
        for shape, count in Counter(map(plane.scheduler.shape, pods)).items():
            pod = examples[shape]
            allowed = self.allowed_nodes(pod)
            if allowed.any():
                fitting = allowed & (self.replicas_by_node(pod) > 0)
                found.append((workload_of(plane.store, pod), shape, count, allowed, fitting))
        return found

    def is_oversubscribed(self, pod: Pod, replicas: int, ignored: Collection[Ref]) -> bool:
        """Return True if other Pending pods want the same nodes, and would leave no room for so many replicas.

        Pods of a lower priority do not count, and nor do those of the `ignored` workloads.
        """
        allowed = self.allowed_nodes(pod)
        room = self.replicas_by_node(pod) * allowed
        requests = self._plane.scheduler.shape(pod).requests
        with_room, left, contested = room > 0, int(room.sum()), False
        for ref, other, count, other_allowed, other_fitting in self._pending:
            if other.priority < pod.priority or ref in ignored or not (allowed & other_allowed).any():
                continue
            contested = True
            if (with_room & other_fitting).any():
                sizes = (-(-other.requests.get(name, 0) // amount) for name, amount in requests.items())
                left -= count * max(sizes, default=1)
            if left < replicas:
                break
        return contested and left < replicas
