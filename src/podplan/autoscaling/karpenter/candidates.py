"""The nodes that Karpenter may disrupt, and what keeps it from the others."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import durationpy

from podplan.autoscaling import catalog
from podplan.autoscaling.base import Kept, Obstacle, is_daemon
from podplan.autoscaling.karpenter.cluster import Cluster, capacity_of
from podplan.autoscaling.karpenter.offerings import Offerings, size_in_cpus
from podplan.cluster.budgets import budget_keys
from podplan.cluster.plane import ControlPlane
from podplan.model.names import is_number
from podplan.model.nodes import Node
from podplan.model.pods import DELETION_COST, Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.taints import NO_SCHEDULE, Taint, first_match

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
DISRUPTED = Taint(key="karpenter.sh/disrupted", effect=NO_SCHEDULE)
BLOCKED = "DisruptionBlocked"


def is_reschedulable(pod: Pod) -> bool:
    """Return True if the pod would need a place on another node. A StatefulSet's is not replaced until it has gone."""
    if is_daemon(pod) or pod.static:
        return False
    owner = pod.metadata.controller
    return pod.active or (pod.terminating and owner is not None and owner.kind == "StatefulSet")


def is_drained(pod: Pod) -> bool:
    """Return True if Karpenter evicts the pod from a node that it removes, and waits for it."""
    return not pod.finished and not pod.static and not first_match(pod.spec.tolerations, DISRUPTED)


def protected_until(plane: ControlPlane, pod: Pod) -> datetime | None:
    """Return when a pod's `do-not-disrupt` ends, or None if it is not protected. `true` never ends."""
    value = pod.metadata.annotations.get(DO_NOT_DISRUPT)
    if value is None or not pod.active:
        return None
    seconds = math.inf if value == "true" else 0
    with suppress(durationpy.DurationError, OverflowError, ValueError):
        seconds = seconds or durationpy.from_str(value).total_seconds()
    until = plane.after(seconds, pod.status.started_at or pod.metadata.creation_timestamp)
    return until if until > plane.now else None


def _eviction_cost(pod: Pod) -> float:
    deletion_cost = pod.metadata.annotations.get(DELETION_COST, "0")
    magnitude = int(deletion_cost.lstrip("-")) if is_number(deletion_cost.lstrip("-")) else 0
    signed = -magnitude if deletion_cost.startswith("-") else magnitude
    return min(max(1 + pod.priority / 2**25 + signed / 2**27, 0), 10)


class Contents(NamedTuple):
    """What Karpenter reads of the pods on one node. It is kept until one of them changes."""

    pods: Sequence[Pod]
    reschedulable: Sequence[Pod]
    eviction_cost: float
    annotated: Sequence[Pod]
    """Those with `do-not-disrupt`, whatever its value."""
    budgets: Sequence[tuple[Pod, tuple[str, ...]]]
    """Each pod that would be evicted and that has PodDisruptionBudgets, with their keys."""


def _contents(cluster: Cluster, node: Node) -> Contents:
    plane = cluster.plane
    selectors = cluster.memo(_contents, lambda: [(one.key, one.spec) for one in plane.all(PodDisruptionBudget)])
    known: dict[str, tuple[object, Contents]] = plane.cached("contents of Karpenter's nodes", dict)
    pods = plane.store.pods_on(node.name)
    if node.name in known and known[node.name][1].pods == pods and known[node.name][0] == selectors:
        return known[node.name][1]
    reschedulable = list(filter(is_reschedulable, pods))
    evicted = (pod for pod in pods if pod.active and is_drained(pod))
    contents = Contents(
        pods,
        reschedulable,
        sum(map(_eviction_cost, reschedulable)),
        [pod for pod in pods if DO_NOT_DISRUPT in pod.metadata.annotations],
        [(pod, keys) for pod in evicted if (keys := budget_keys(plane, pod))],
    )
    if len(known) > 2 * len(cluster.nodes):  # most entries are of nodes that have gone
        known.clear()
    known[node.name] = selectors, contents
    return contents


class Candidate:
    """A node of a NodePool, with what it costs and what its removal would disrupt."""

    def __init__(self, cluster: Cluster, pool: Offerings, node: Node) -> None:
        self.node = node
        self.name = node.name
        self.pool = pool
        self.contents = _contents(cluster, node)
        self.cost = catalog.price_of(cluster.plane, node.labels) if cluster.priced else size_in_cpus(capacity_of(node))
        """Its price or, where there are no prices, its size. None if the prices lack this node's."""
        self._cluster = cluster

    @property
    def is_empty(self) -> bool:
        return self.contents.eviction_cost == 0

    @property
    def disruption_cost(self) -> float:
        return 1 + self.contents.eviction_cost

    @property
    def savings_ratio(self) -> float:
        """Consolidation tries the nodes with the highest first."""
        return (self.cost or 0) / self.disruption_cost

    def movable_pods(self) -> list[Pod]:
        """Return the pods for which a place must be found. One that may not be evicted gets none."""
        return [pod for pod in self.contents.reschedulable if not protected_until(self._cluster.plane, pod)]

    def blocked_by_node(self) -> Kept | None:
        """Return what keeps the node from every kind of disruption, if anything does."""
        if taints := self._cluster.startup_taints(self.node):
            return Kept(Obstacle.TIMER, BLOCKED, "Node isn't initialized", f"remove its startup taint {taints[0]}")
        if self.node.metadata.annotations.get(DO_NOT_DISRUPT) == "true":
            message = f'Disruption is blocked through the "{DO_NOT_DISRUPT}" annotation'
            return Kept(Obstacle.NODE_ANNOTATION, BLOCKED, message, f"remove the node's annotation {DO_NOT_DISRUPT}")
        return None

    def blocked_by_pods(self) -> Kept | None:
        """Return the first pod that cannot be evicted, if there is one."""
        return next(self._blocking_pods(), None)

    def _blocking_pods(self) -> Iterator[Kept]:
        plane = self._cluster.plane
        for pod in self.contents.annotated:
            if protected_until(plane, pod):
                message = f'Pod has "{DO_NOT_DISRUPT}" annotation (Pod={pod.key})'
                remedy = f"remove the annotation {DO_NOT_DISRUPT} from {pod.key}, or let the pod finish"
                yield Kept(Obstacle.POD_ANNOTATION, BLOCKED, message, remedy, pod)
        exhausted = self._cluster.memo(Candidate, lambda: _exhausted_budgets(plane))
        for pod, keys in self.contents.budgets:
            if len(keys) > 1:
                message = f"Eviction does not support multiple PDBs (PodDisruptionBudget(s)=[{' '.join(keys)}])"
                remedy = f"let only one PodDisruptionBudget select {pod.key}"
                yield Kept(
                    Obstacle.BUDGET, BLOCKED, message, remedy, pod, plane.store.get_by_key(PodDisruptionBudget, keys[0])
                )
            budget = exhausted.get(keys[0])
            if budget and (pod.status.ready or budget.spec.unhealthy_pod_eviction_policy != "AlwaysAllow"):
                message = f"Pdb prevents pod evictions (PodDisruptionBudget=[{budget.key}])"
                remedy = f"let PodDisruptionBudget {budget.key} allow a disruption, or add a replica"
                yield Kept(Obstacle.BUDGET, BLOCKED, message, remedy, pod, budget)


def _exhausted_budgets(plane: ControlPlane) -> dict[str, PodDisruptionBudget]:
    return {budget.key: budget for budget in plane.all(PodDisruptionBudget) if budget.status.disruptions_allowed <= 0}
