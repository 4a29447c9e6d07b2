"""What LowNodeUtilization and HighNodeUtilization share: measuring nodes, and evicting while others have room."""

from collections.abc import Callable, Mapping
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from podplan.autoscaling.descheduler.args import Namespaces
from podplan.autoscaling.descheduler.framework import DeschedulerPlugin, EvictionCause, Handle, eviction_order
from podplan.autoscaling.descheduler.snapshot import PassSnapshot
from podplan.model.pods import Pod
from podplan.model.taints import EFFECTS, untolerated
from podplan.scheduler.arrays import Mask
from podplan.scheduler.cache.node_arrays import allocatable

Thresholds = dict[str, Annotated[float, Meta(ge=0, le=100)]]
"""By resource, a percentage of a node's allocatable."""


def percent_used(snapshot: PassSnapshot, resource: str) -> NDArray[np.float64]:
    """Return each node's requests as a percentage of its allocatable, or 0 if it has none."""
    capacity = allocatable(snapshot.nodes, resource)
    shares: NDArray[np.float64] = np.zeros(len(capacity))
    np.divide(snapshot.used(resource), capacity, out=shares, where=capacity > 0)
    return shares * 100


def above_any(snapshot: PassSnapshot, thresholds: Mapping[str, float]) -> Mask:
    """Return the nodes that are above at least one threshold."""
    above = snapshot.nodes.full(False)
    for resource, percent in thresholds.items():
        above |= percent_used(snapshot, resource) > percent
    return above


class Transfer:
    """The eviction of pods towards some nodes, whose room below their targets is counted as one sum."""

    def __init__(self, handle: Handle, destinations: Mask, targets: Mapping[str, float]) -> None:
        self._handle, snapshot = handle, handle.snapshot
        resources = dict.fromkeys(["cpu", "memory", "pods", *targets])
        self._used = {resource: snapshot.used(resource).copy() for resource in resources}
        self._limits = {resource: allocatable(snapshot.nodes, resource) for resource in resources}
        for resource, percent in targets.items():
            self._limits[resource] = (percent * 0.01 * self._limits[resource]).astype(np.int64)
        self._room = {name: sum((self._limits[name] - self._used[name])[destinations].tolist()) for name in resources}
        self._taints = {snapshot.nodes.taints[row] for row in destinations.nonzero()[0].tolist()}

    def by_usage(self, nodes: Mask) -> list[int]:
        """Return the nodes' rows, least used first. Upstream adds up millicores, bytes and pods."""
        return sorted(nodes.nonzero()[0].tolist(), key=lambda row: sum(used.item(row) for used in self._used.values()))

    def above_target(self, row: int) -> bool:
        return any(used[row] > self._limits[resource][row] for resource, used in self._used.items())

    def _tolerates_a_destination(self, pod: Pod) -> bool:
        """Return True if the pod tolerates every taint of some destination. Upstream wants a toleration for each."""
        own = pod.spec.tolerations
        return any(len(own) >= len(taints) and not untolerated(taints, own, EFFECTS) for taints in self._taints)

    def evict_from(
        self, row: int, cause: EvictionCause, wanted: Callable[[Pod], bool], limit: int | None = None
    ) -> None:
        """Evict a node's `wanted` pods in order, up to `limit` and while there is room. No pod's size is checked."""
        snapshot, evictor, evict = self._handle
        evicted = 0
        for pod in sorted(filter(evictor.filter, snapshot.pods_on[snapshot.nodes[row].name]), key=eviction_order):
            if evicted == limit or min(self._room.values()) <= 0:
                return
            may_go = wanted(pod) and self._tolerates_a_destination(pod) and evictor.pre_eviction_filter(pod)
            if may_go and evict(pod, cause):
                evicted += 1
                usage = snapshot.shape(pod).usage
                for resource in self._room:
                    self._room[resource] -= usage.get(resource, 0)
                    self._used[resource][row] -= usage.get(resource, 0)


class UtilizationPlugin(DeschedulerPlugin, frozen=True):
    """The arguments of both plugins."""

    EXTENSION_POINT = "balance"

    thresholds: Thresholds = {}
    number_of_nodes: int = 0
    evictable_namespaces: Namespaces = Namespaces()

    def __post_init__(self) -> None:
        if self.evictable_namespaces.include:
            raise ValueError("evictableNamespaces can only exclude")
        if not self.thresholds:
            raise ValueError("no resource threshold is configured")

    def has_enough_underused(self, underused: Mask) -> bool:
        """Return True if there are more underused nodes than `numberOfNodes`."""
        return int(underused.sum()) > max(self.number_of_nodes, 0)
