"""A node that Karpenter plans to launch. It is a set of offerings, which each pod that is added narrows."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from podplan.autoscaling.karpenter.cluster import ClusterState
from podplan.autoscaling.karpenter.pods import NodeNeeds, PodNeeds
from podplan.autoscaling.karpenter.pools import NodePool
from podplan.autoscaling.karpenter.requirements import ANY, Requirements, describe, incompatibility, merged
from podplan.autoscaling.karpenter.topology import PlannedNode, TopologyGroup
from podplan.model.instance_types import CAPACITY_TYPE
from podplan.model.nodes import ZONE
from podplan.model.pods import Pod
from podplan.model.quantities import Amounts, readable
from podplan.model.taints import EFFECTS, untolerated
from podplan.scheduler.arrays import Mask
from podplan.scheduler.cache.shapes import HostPort
from podplan.scheduler.plugins.nodeports import ports_conflict


class Refusal(NamedTuple):
    """Why a pod cannot have a node, in the words of Karpenter's Event."""

    message: str
    requirements: Requirements | None = None
    requests: Amounts | None = None
    is_final: bool = False
    """Unless True, Karpenter tries the pod again once it has placed another."""

    def sizes(self) -> dict[str, str]:
        """Return what the pod and the DaemonSets request."""
        return {resource: readable(resource, amount) for resource, amount in sorted((self.requests or {}).items())}

    def __str__(self) -> str:
        if self.requirements is None or self.requests is None:
            return self.message
        resources = json.dumps(self.sizes(), separators=(",", ":"))
        return f"{self.message}, requirements={describe(self.requirements)}, resources={resources}"


_CANNOT_JOIN = Refusal("the planned node cannot take it")
"""Stands for any refusal by a node that has pods. Only an empty node's reason is ever shown."""


class NodeClaim:
    """The offerings that hold some pods, and the labels that those pods require."""

    def __init__(self, cluster: ClusterState, pool: NodePool, number: int, offerings: Mask) -> None:
        self.pool = pool
        self.offerings = offerings
        self.requirements = pool.requirements
        self.pods: list[Pod] = []
        self.requests: Amounts = {}
        self.charged: Amounts = {}
        """What it counts for in its pool's limits."""
        self._cluster = cluster
        self._number = number
        self._host_ports: list[HostPort] = []
        self._refused: set[NodeNeeds] = set()
        """The needs that the node can never meet, since pods only narrow it."""

    @property
    def planned_node(self) -> PlannedNode:
        return PlannedNode(self._number, self.pool, self.requirements)

    @property
    def least_cost(self) -> float:
        costs = self.pool.costs[self.offerings]
        return float(costs[costs.argmin()])  # several times as fast as min()

    def narrowed(
        self, pod: Pod, needs: PodNeeds, groups: Sequence[TopologyGroup]
    ) -> tuple[Requirements, Mask] | Refusal:
        """Return the requirements and offerings that the node would have with the pod, or why it cannot take it."""
        node_needs = needs.node_needs
        if node_needs in self._refused:
            return _CANNOT_JOIN
        if taints := untolerated(self.pool.taints, node_needs.tolerations, EFFECTS):
            return self._refuse_always(node_needs, Refusal(f"did not tolerate taint (taint={taints[0]})"))
        if reason := incompatibility(self.requirements, node_needs.requirements, self.pool.is_well_known):
            return self._refuse_always(node_needs, Refusal(f"incompatible requirements, {reason}"))
        large_enough = self._large_enough(node_needs)
        if self.pods and not np.count_nonzero(large_enough):
            return self._refuse_always(node_needs, _CANNOT_JOIN)
        with_pod = merged(self.requirements, node_needs.requirements)
        result: tuple[Requirements, Mask] | Refusal = _CANNOT_JOIN
        for of_volumes in self._cluster.volume_alternatives(needs.shape):
            if reason := incompatibility(with_pod, of_volumes, self.pool.is_well_known):
                result = Refusal(f"incompatible volume requirements, {reason}")
                continue
            requirements = self._with_topology(pod, groups, merged(with_pod, of_volumes))
            if isinstance(requirements, Refusal):
                result = requirements
                continue
            result = self._with_offerings(node_needs, requirements, large_enough)
            if not isinstance(result, Refusal):
                break
        return result

    def add(self, pod: Pod, needs: PodNeeds, requirements: Requirements, offerings: Mask) -> None:
        """Put a pod on the node, with what `narrowed` returned for it."""
        self.requirements, self.offerings = requirements, offerings
        self.pods.append(pod)
        self.requests = self._requests_with(needs.node_needs)
        self._host_ports += needs.shape.host_ports

    def _requests_with(self, needs: NodeNeeds) -> Amounts:
        requests = self.requests.copy()
        for resource, amount in needs.requests.items():
            requests[resource] = requests.get(resource, 0) + amount
        return requests

    def _refuse_always(self, needs: NodeNeeds, refusal: Refusal) -> Refusal:
        self._refused.add(needs)
        return refusal

    def _large_enough(self, needs: NodeNeeds) -> Mask:
        """Return the offerings that have room and free host ports for one more pod."""
        overhead = self._cluster.overhead(self.pool)
        totals = [(resource, self.requests.get(resource, 0) + amount) for resource, amount in needs.requests.items()]
        mask = self.offerings & overhead.with_room_for(*totals)
        for port in needs.host_ports:
            if any(ports_conflict(port, other) for other in self._host_ports):
                return ~self.pool.everything()
            for other, runs in overhead.host_ports:
                if ports_conflict(port, other):
                    mask &= ~runs
        return mask

    def _with_topology(
        self, pod: Pod, groups: Sequence[TopologyGroup], requirements: Requirements
    ) -> Requirements | Refusal:
        """Return the requirements, narrowed to the domains that the pod's topology rules allow."""
        for group in groups:
            domains = group.narrow(pod.uid, self._number, requirements)
            if domains is None:
                return _CANNOT_JOIN if self.pods else Refusal(group.refusal())
            if domains is ANY:
                continue
            if reason := incompatibility(requirements, {group.rule.key: domains}, self.pool.is_well_known):
                return Refusal(reason)
            requirements = merged(requirements, {group.rule.key: domains})
        return requirements

    def _with_offerings(
        self, needs: NodeNeeds, requirements: Requirements, large_enough: Mask
    ) -> tuple[Requirements, Mask] | Refusal:
        """Return the requirements, with those of the offerings that meet them."""
        mask = large_enough
        for key, values in requirements.items():
            if values is not self.requirements.get(key) and values != self.requirements.get(key):
                mask = mask & self.pool.matching(key, values)
        too_few = self.pool.below_min_values(mask)
        if np.count_nonzero(mask) and not too_few:
            return requirements, mask
        if self.pods:
            return _CANNOT_JOIN
        message = self._why_none_is_left(requirements, large_enough)
        if too_few:
            message = f"minValues requirement is not met for label(s) (label(s)=[{' '.join(too_few)}])"
        requests = Counter(needs.requests)
        requests.update({name: int(sums.min()) for name, sums in self._cluster.overhead(self.pool).requests.items()})
        return Refusal(message, requirements, +requests)

    def _why_none_is_left(self, requirements: Requirements, large_enough: Mask) -> str:
        """Return Karpenter's words for which of requirements, resources and offerings no instance type has."""
        of_offering = {key: values for key, values in requirements.items() if key in (ZONE, CAPACITY_TYPE)}
        offered = self.offerings & self.pool.meeting(of_offering)
        # A type's own requirements list all its zones and all its capacity types, so each label is judged alone.
        compatible = self.offerings.copy()
        for key, values in requirements.items():
            compatible &= self.pool.of_same_types(self.pool.matching(key, values))
        meets, fits = compatible.any(), (offered & large_enough).any()
        if not offered.any():
            if meets:
                return "no instance type had enough resources or had a required offering"
            return "no instance type met the scheduling requirements or had enough resources or had a required offering"
        if not meets and not fits:
            return "no instance type met the scheduling requirements or had enough resources"
        if not meets:
            return "no instance type met all requirements"
        if not fits:
            return "no instance type has enough resources"
        return "no instance type which had enough resources and the required offering met the scheduling requirements"
