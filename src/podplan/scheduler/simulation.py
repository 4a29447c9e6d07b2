"""A copy of the scheduler's cache on which to try changes, like the cluster autoscaler's ClusterSnapshot.

No controller runs on it, and no object is written. Code outside the scheduler changes the cache only through this.
"""

from msgspec.structs import replace

from podplan.model.devices import ResourceClaim, ResourceClaimStatus
from podplan.model.nodes import Node
from podplan.model.pods import Pod, PodStatus
from podplan.model.view import ClusterView
from podplan.scheduler.arrays import Mask
from podplan.scheduler.engine import Scheduler


class Simulation:
    """A fork of a scheduler with nodes and pods added or removed. It is valid until its cluster is next written."""

    def __init__(self, scheduler: Scheduler, view: ClusterView | None = None) -> None:
        """The filters read other objects, such as claims, from `view`. By default that is the scheduler's own."""
        self.scheduler = scheduler.fork(view or scheduler.view)
        """The changed scheduler, whose `prepare` and `best_nodes` run the filters."""

    def fork(self) -> "Simulation":
        return Simulation(self.scheduler)

    def add_node(self, node: Node) -> None:
        self.scheduler.observe(None, node)

    def remove_node(self, node: Node) -> None:
        """Remove a node. Its pods no longer count anywhere."""
        self.scheduler.observe(node, None)

    def place_pod(self, pod: Pod, node: str, *, copy: int | None = None) -> None:
        """Put a pod on a node without running the filters, and allocate its claims if the node has the devices.

        Copies with different numbers can all be placed.
        """
        key = pod.key if copy is None else f"{pod.key}#{copy}"
        placed = replace(pod, key=key, node=node)
        if self.scheduler.shape(placed).device_claims and node in self.scheduler.nodes.rows:
            for reservation in self.scheduler.reserve(placed, node):
                if isinstance(reservation, ResourceClaim):
                    self._write(reservation)
        self.scheduler.observe(None, placed)

    def remove_pod(self, pod: Pod) -> Pod:
        """Take a pod off its node, if it is there, release its devices, and return it as it would wait for another."""
        self.scheduler.observe(pod, None)
        if self.scheduler.devices.reserved_for(pod.key):
            for claim in self.scheduler.unreserve(pod):
                self._write(claim)
        return replace(pod, node="", status=PodStatus(resource_claims=pod.status.resource_claims))

    def restore_allocations(self, earlier: Scheduler) -> None:
        """Make the devices be held exactly as they are in another scheduler."""
        for claim in self.scheduler.devices.allocated_claims():
            self._write(replace(claim, status=ResourceClaimStatus()))
        for claim in earlier.devices.allocated_claims():
            self._write(claim)

    def _write(self, claim: ResourceClaim) -> None:
        name = claim.name or claim.metadata.generate_name
        claim = replace(claim, metadata=replace(claim.metadata, name=name), key=f"{claim.namespace}/{name}")
        self.scheduler.observe(self.scheduler.devices.claim(claim.namespace, name), claim)

    def feasible(self, pod: Pod) -> Mask:
        """Return a new mask of the rows of `scheduler.nodes` that pass the pod's filters."""
        return self.scheduler.prepare(pod).feasible(self.scheduler.nominated_pods(pod))

    def best_nodes(self, pod: Pod) -> list[Node]:
        """Return the nodes that tie for the highest score. There are none if the pod fits nowhere."""
        return [self.scheduler.nodes[row] for row in self.scheduler.best_nodes(pod).tolist()]
