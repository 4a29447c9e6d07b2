"""Karpenter's scheduling simulation: first fit on the existing nodes, then on the planned ones, then on a new one."""

import copy
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from operator import attrgetter

import numpy as np

from podplan.autoscaling.base import REPLACEMENTS, NewNode
from podplan.autoscaling.karpenter.cluster import NODES, ClusterState, counted_in_limits
from podplan.autoscaling.karpenter.node_claims import NodeClaim, Refusal
from podplan.autoscaling.karpenter.pods import NodeNeeds, PodNeeds, PodToPlace, why_ignored
from podplan.autoscaling.karpenter.pools import NodePool
from podplan.autoscaling.karpenter.topology import Topology, TopologyGroup
from podplan.autoscaling.node_pools import POOL_LABEL
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.quantities import Amounts
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cache.scopes import NodeOverlay
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.framework import PluginContext
from podplan.scheduler.plugins.nodeports import NodePorts
from podplan.scheduler.plugins.nodevolumelimits import NodeVolumeLimits

NO_POOLS = Refusal("no dynamic nodepools found")
NO_TYPES = Refusal("nodepool requirements filtered out all available instance types")


class Plan:
    """Where some pods would go, and the nodes to launch for them. It changes nothing in the cluster."""

    def __init__(self, cluster: ClusterState) -> None:
        """Start from the nodes that stay, and the replacements that are on their way."""
        self.cluster = cluster
        self.new_nodes: list[NodeClaim] = []
        self.launched: list[NodeClaim] = []
        """The nodes that have been launched and have not yet joined."""
        self.on_existing: dict[str, Node] = {}
        """By the pod's key."""
        self.errors: dict[str, list[Refusal]] = {}
        """By the pod's key, the refusal of each pool."""
        self.open_nodes = cluster.existing.staying
        """A mask of the existing nodes that may be given pods."""
        self._pools = cluster.provisioning_pools
        self._limited = True
        self._present = cluster.existing.staying
        self._topology = Topology(cluster, self._present)
        self._free: dict[str, Ints] = {}
        self._added: dict[int, Mapping[PodShape, int]] = {}
        """By row, the pods with host ports or volumes that were put on an existing node."""
        self._remaining: dict[NodePool, Amounts] = {}
        """What is left of the limits of each pool in which the plan adds or removes a node."""
        self._needs_initialized_nodes = False
        """Whether it is an error for a pod to go to a node that is not yet initialized."""
        self._replacements: list[NewNode] = []
        """What each of `launched` was launched as."""
        for nodes in REPLACEMENTS(cluster.plane).values():
            for node in nodes:
                self._add_launched(node)

    def _add_launched(self, node: NewNode) -> None:
        if pool := self.cluster.pools.get(node.pool):
            requirements, offerings = pool.launched_as(tuple(node.template.labels.items()))
            claim = NodeClaim(self.cluster, pool, len(self.launched), offerings)
            claim.requirements = requirements
            self.launched.append(claim)
            self._replacements.append(node)
            self._count_towards_limits(claim)

    def reserve(self, pod: Pod, destination: str | NewNode) -> bool:
        """Put a pod where an earlier plan put it. Return False if that node is no longer there to take it."""
        needs = self.cluster.needs_of_bound_pod(pod)
        if isinstance(destination, str):
            row = self.cluster.nodes.rows.get(destination)
            if row is None or not self.open_nodes[row]:
                return False
            if any(self._free_of(resource)[row] < amount for resource, amount in needs.node_needs.requests.items()):
                return False
            self._add_to_existing(pod, needs, row)
            return True
        for node, claim in zip(self._replacements, self.launched, strict=True):
            if node is destination:
                claim.add(pod, needs, claim.requirements, claim.offerings)
                self._topology.record(needs.shape, claim.planned_node)
                return True
        return False

    def without(self, nodes: Collection[Node], closed: Mask) -> "Plan":
        """Return a plan for these nodes' pods, in which they are gone and this plan's nodes have been launched.

        No pod is put on the `closed` nodes. A pod that would go to a node which is not initialized gets an error.
        """
        present = self.cluster.existing.staying & ~self.cluster.nodes.named(node.name for node in nodes)
        plan = copy.copy(self)
        plan.new_nodes, plan.launched, plan.on_existing, plan.errors = [], self.launched + self.new_nodes, {}, {}
        plan.open_nodes, plan._present = present & ~closed, present
        plan._topology = Topology(self.cluster, present, self._topology)
        plan._free = {resource: free.copy() for resource, free in self._free.items()}
        plan._added, plan._remaining = self._added.copy(), self._remaining.copy()
        plan._needs_initialized_nodes = True
        for node in nodes:
            pool, freed = self.cluster.pools[node.labels[POOL_LABEL]], counted_in_limits(node)
            plan._remaining[pool] = {name: left + freed.get(name, 0) for name, left in plan.remaining(pool).items()}
        return plan

    def for_new_node(self, pool: NodePool, *, limited: bool) -> "Plan":
        """Have the plan give pods nothing but a new node of this pool, within its limits or not. Return the plan."""
        self._pools, self._limited = [pool], limited
        self.open_nodes, self.launched = self.cluster.nodes.full(False), []
        return self

    def solve(self, pods: Iterable[PodToPlace], *, until: Callable[["Plan"], bool] | None = None) -> None:
        """Place the pods, largest first, and stop once `until` is true.

        It is not called after a pod goes to an existing node, so that must not change its result.
        """
        queue = deque(sorted(pods, key=attrgetter("order")))
        failed: dict[PodNeeds, list[Refusal]] = {}  # since a pod was last placed
        failures_in_a_row = 0
        while failures_in_a_row < len(queue):
            pod, needs, _ = entry = queue.popleft()
            if refusals := failed.get(needs) or self.place(pod, needs):
                self.errors[pod.key] = failed[needs] = refusals
                if not refusals[0].is_final:
                    queue.append(entry)
                    failures_in_a_row += 1
            else:
                self.errors.pop(pod.key, None)
                failed.clear()
                failures_in_a_row = 0
            if until and pod.key not in self.on_existing and until(self):
                return

    def place(self, pod: Pod, unrelaxed: PodNeeds) -> list[Refusal]:
        """Place a pod, relaxing its preferences as far as is needed. Return the refusals if that fails."""
        shape = unrelaxed.shape
        if (shape.claims or shape.spec.resource_claims) and (reason := why_ignored(self.cluster.plane, shape)):
            return [Refusal(reason, is_final=True)]
        refusals: list[Refusal] = []
        for needs in unrelaxed.stages(tolerate_preferences=self.cluster.tolerates_preferences):
            groups = self._topology.groups_for(needs)
            row = self._first_fit(needs, groups)
            if row is not None:
                return self._add_to_existing(pod, needs, row)
            self.new_nodes.sort(key=lambda claim: len(claim.pods))
            for claim in (*self.launched, *self.new_nodes):
                narrowed = claim.narrowed(pod, needs, groups)
                if not isinstance(narrowed, Refusal):
                    if self._needs_initialized_nodes and claim in self.launched:
                        return [_uninitialized(f"node of NodePool {claim.pool.name}")]
                    claim.add(pod, needs, *narrowed)
                    self._topology.record(shape, claim.planned_node)
                    return []
            refusals = self._add_to_new_node(pod, needs, groups)
            if not refusals:
                break
        return refusals

    def always_has_planned_node_for(self, pod: Pod, needs: PodNeeds) -> bool:
        """Return True if one of the planned nodes takes the pod, whatever happens on the other nodes."""
        claims = (*self.launched, *self.new_nodes)
        if not claims or not all(rule.is_per_node for rule in needs.rules):
            return False
        groups = self._topology.groups_for(needs)
        if not all(group.rule.is_per_node for group in groups):
            return False
        return any(not isinstance(claim.narrowed(pod, needs, groups), Refusal) for claim in claims)

    # Existing nodes

    def _free_of(self, resource: str) -> Ints:
        if resource not in self._free:
            self._free[resource] = self.cluster.existing.free(resource)
        return self._free[resource]

    def with_room_for(self, needs: NodeNeeds) -> Mask:
        """Return a new mask of the open nodes that suit a pod and have room for it."""
        fits = self.cluster.existing.suitable(needs) & self.open_nodes
        for resource, amount in needs.requests.items():
            fits &= self._free_of(resource) >= amount
        return fits

    def _first_fit(self, needs: PodNeeds, groups: Sequence[TopologyGroup]) -> int | None:
        """Return the row of the first existing node that takes the pod."""
        fits = self.with_room_for(needs.node_needs)
        if not np.count_nonzero(fits):
            return None
        if needs.shape.claims:
            alternatives = self.cluster.volume_alternatives(needs.shape)
            fits &= np.logical_or.reduce([self.cluster.existing.meeting(one) for one in alternatives])
        for group in groups:
            fits &= group.allowed_nodes()
        if (needs.shape.host_ports or needs.shape.claims) and np.count_nonzero(fits):
            fits &= ~self._lack_ports_or_volumes(needs.shape)
        order = self.cluster.existing.order
        row: int = order.item(fits[order].argmax())
        return row if fits[row] else None

    def _lack_ports_or_volumes(self, shape: PodShape) -> Mask:
        """Return a mask of the nodes on which a host port is taken or a volume limit is reached."""
        plane = self.cluster.plane
        scope, profiles = plane.scheduler.scope, plane.scheduler.profiles
        profile = profiles.get(shape.spec.scheduler_name) or next(iter(profiles.values()))
        context = PluginContext(shape, scope.nodes, plane, plane.scheduler.devices)
        rejected = scope.nodes.full(False)
        for plugin in profile.filter_plugins:
            if isinstance(plugin, NodePorts | NodeVolumeLimits):
                for one in plugin.filters(context):
                    if (mask := one.evaluate(scope)) is not None:
                        rejected |= mask
                    changed = NodeOverlay(scope, self._added)
                    if self._added and (mask := one.evaluate(changed)) is not None:
                        rejected[changed.rows] |= mask
        return rejected

    def _add_to_existing(self, pod: Pod, needs: PodNeeds, row: int) -> list[Refusal]:
        node = self.cluster.nodes[row]
        if self._needs_initialized_nodes and self.cluster.existing.starting[row]:
            return [_uninitialized(f"node/{node.name}")]
        self.on_existing[pod.key] = node
        for resource, amount in needs.node_needs.requests.items():
            self._free[resource][row] -= amount
        if needs.shape.host_ports or needs.shape.claims:
            added = self._added.get(row, {})
            self._added[row] = {**added, needs.shape: added.get(needs.shape, 0) + 1}
        self._topology.record(needs.shape, row)
        return []

    # New nodes

    def _add_to_new_node(self, pod: Pod, needs: PodNeeds, groups: Sequence[TopologyGroup]) -> list[Refusal]:
        """Plan a node of the first pool that can have one for the pod. Return each pool's refusal if none can."""
        refusals = []
        for pool in self._pools:
            if not pool.rows:
                continue
            claim = self.new_claim(pool)
            if isinstance(claim, Refusal):
                refusals.append(claim)
                continue
            narrowed = claim.narrowed(pod, needs, groups)
            if isinstance(narrowed, Refusal):
                refusals.append(narrowed)
                continue
            claim.add(pod, needs, *narrowed)
            self._topology.record(needs.shape, claim.planned_node)
            self.add_new_node(claim)
            return []
        return refusals or [NO_TYPES if self._pools else NO_POOLS]

    def add_new_node(self, claim: NodeClaim) -> None:
        self.new_nodes.append(claim)
        self._count_towards_limits(claim)

    def remaining(self, pool: NodePool) -> Amounts:
        """Return what is left of each of the pool's limits. Do not modify it."""
        return self._remaining.get(pool) or self.cluster.remaining(pool)

    def new_claim(self, pool: NodePool) -> NodeClaim | Refusal:
        """Return an empty node of the offerings that the pool's limits leave, or why there are none."""
        offerings = self.cluster.available(pool)
        remaining = self.remaining(pool).copy() if self._limited else {}
        if remaining.pop(NODES, 1) <= 0:
            return Refusal(f"node limits have been exhausted for nodepool (NodePool={pool.name})")
        for resource, left in remaining.items():
            offerings = offerings & (pool.capacity(resource) <= left)
            if not offerings.any():
                return Refusal(f"all available instance types exceed limits for nodepool (NodePool={pool.name})")
        return NodeClaim(self.cluster, pool, len(self.launched) + len(self.new_nodes), offerings)

    def _count_towards_limits(self, claim: NodeClaim) -> None:
        """Count a node towards its pool's limits, as the largest type that it could be."""
        remaining = self._remaining[claim.pool] = self.remaining(claim.pool).copy()
        for resource in remaining:
            largest = 1 if resource == NODES else claim.pool.capacity(resource)[claim.offerings].max(initial=0)
            remaining[resource] -= int(largest) - claim.charged.get(resource, 0)
            claim.charged[resource] = int(largest)

    def pin(self, claims: Sequence[NodeClaim], nodes: Sequence[NewNode]) -> None:
        """Narrow planned nodes to the nodes that they are launched as. That frees zones, and some of the limits."""
        for claim, node in zip(claims, nodes, strict=True):
            labels = node.template.labels
            claim.requirements, claim.offerings = claim.pool.launched_as(tuple(labels.items()))
            self._count_towards_limits(claim)
        plane, rows = self.cluster.plane, self.cluster.nodes.rows
        self._topology = Topology(self.cluster, self._present)
        for key, existing in self.on_existing.items():
            if pod := plane.store.get_by_key(Pod, key):
                self._topology.record(plane.scheduler.shape(pod), rows[existing.name])
        for claim in (*self.launched, *self.new_nodes):
            for pod in claim.pods:
                self._topology.record(plane.scheduler.shape(pod), claim.planned_node)


def _uninitialized(node: str) -> Refusal:
    return Refusal(f"would schedule against uninitialized {node}", is_final=True)
