"""The nodes that Karpenter may disrupt, and what keeps it from the others."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import durationpy

from podplan.autoscaling import catalog
from podplan.autoscaling.base import Kept, Obstacle
from podplan.autoscaling.karpenter import drift
from podplan.autoscaling.karpenter.cluster import ClusterState
from podplan.autoscaling.karpenter.offerings import nominal_size, size_in_cpus
from podplan.autoscaling.karpenter.pods import PodToPlace, pod_to_place
from podplan.autoscaling.karpenter.pools import NodePool
from podplan.autoscaling.node_pools import POOL_LABEL, NodeClaimSpec, seconds_of
from podplan.cluster.budgets import budget_keys, how_to_allow_disruption
from podplan.cluster.plane import ControlPlane
from podplan.model.instance_types import INSTANCE_TYPE
from podplan.model.names import is_number
from podplan.model.nodes import Node
from podplan.model.pods import DELETION_COST, Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.taints import KARPENTER_DISRUPTED, NO_SCHEDULE, Taint, first_match

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
DISRUPTED = Taint(key=KARPENTER_DISRUPTED, effect=NO_SCHEDULE)
BLOCKED = "DisruptionBlocked"


def is_reschedulable(pod: Pod) -> bool:
    """Return True if the pod would need a place on another node. A StatefulSet's is not replaced until it has gone."""
    if pod.is_daemon or pod.static:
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
    try:
        seconds = math.inf if value == "true" else durationpy.from_str(value).total_seconds()
    except (durationpy.DurationError, OverflowError, ValueError):
        return None
    until = plane.after(seconds, pod.status.started_at or pod.metadata.creation_timestamp)
    return until if until > plane.now else None


def _eviction_cost(pod: Pod) -> float:
    """Return how much evicting a pod disrupts: about 1, more or less by its priority and its deletion cost."""
    text = pod.metadata.annotations.get(DELETION_COST, "")
    deletion_cost = int(text) if is_number(text.removeprefix("-")) else 0
    return min(max(1 + pod.priority / 2**25 + deletion_cost / 2**27, 0), 10)


class _Eviction(NamedTuple):
    """What it would mean to evict one pod."""

    pod: Pod
    to_place: PodToPlace | None
    """None unless it would need another node."""
    cost: float
    budgets: tuple[str, ...]
    """The keys of the PodDisruptionBudgets that would have to allow it."""
    is_annotated: bool


def _eviction(cluster: ClusterState, pod: Pod) -> _Eviction:
    budgets = budget_keys(cluster.plane, pod) if pod.active and is_drained(pod) else ()
    is_annotated = DO_NOT_DISRUPT in pod.metadata.annotations
    if is_reschedulable(pod):
        to_place = pod_to_place(pod, cluster.needs_of_bound_pod(pod))
        return _Eviction(pod, to_place, _eviction_cost(pod), budgets, is_annotated)
    return _Eviction(pod, None, 0, budgets, is_annotated)


def _launched_with(cluster: ClusterState, node: Node) -> NodeClaimSpec | None:
    """Return the spec that a node was launched with, as far as it is known."""
    plane, name = cluster.plane, node.labels.get(POOL_LABEL, "")
    spec = cluster.specs.get(name)
    if not plane.loaded.lacks(node):
        if claim := drift.dumped_claims(plane).get(node.name):
            return claim.spec
        spec = drift.loaded_specs(plane).get(name, spec)
    return spec.template.spec if spec else None


def grace_seconds(cluster: ClusterState, node: Node) -> float | None:
    """Return a node's `terminationGracePeriod`, after which it is deleted whatever pods are left."""
    spec = _launched_with(cluster, node)
    return seconds_of(spec.termination_grace_period) if spec else None


def _expiry(cluster: ClusterState, node: Node) -> datetime | None:
    """Return when a node expires. One that was already overdue in the dump is taken never to expire."""
    spec, created = _launched_with(cluster, node), node.metadata.creation_timestamp
    seconds = seconds_of(spec.expire_after) if spec else None
    if seconds is None or created is None:
        return None
    when = cluster.plane.after(seconds, created)
    return when if when > cluster.plane.began else None


class DisruptionCandidate:
    """A node of a NodePool, with what it costs and what its removal would disrupt.

    It is reused by every pass and every fork, until the node, its pods or its pool change.
    """

    def __init__(
        self,
        cluster: ClusterState,
        pool: NodePool,
        node: Node,
        pods: Mapping[str, Pod],
        earlier: "DisruptionCandidate | None",
    ) -> None:
        """`earlier` is the node's last candidate, from which what is known of its unchanged pods is taken."""
        plane, known = cluster.plane, earlier._evictions if earlier else {}
        self.node = node
        self.name = node.name
        self.pool = pool
        self.pods = pods
        self.ready = node.ready
        self._evictions: dict[str, _Eviction] = {
            key: known[key] if key in known and known[key].pod is pod else _eviction(cluster, pod)
            for key, pod in pods.items()
        }
        evictions = self._evictions.values()
        self.to_place = [one.to_place for one in evictions if one.to_place]
        self.reschedulable = [each.pod for each in self.to_place]
        self.pod_counts = tuple(Counter([each.needs.relaxed_node_needs for each in self.to_place]).items())
        """Each `relaxed_node_needs` of the pods to place, with its number of pods."""
        self.annotated = [one.pod for one in evictions if one.is_annotated]
        """The pods with `do-not-disrupt`, whatever its value."""
        self._budgets = [(one.pod, one.budgets) for one in evictions if one.budgets]
        self._budget_keys = {key for _, keys in self._budgets for key in keys}
        self._has_overlapping_budgets = any(len(keys) > 1 for _, keys in self._budgets)
        self.disruption_cost = 1 + sum([one.cost for one in evictions])
        self.is_empty = self.disruption_cost == 1
        """As for Karpenter, True also if its only pods cost nothing to evict."""
        self.size = pool.sizes.get(node.labels.get(INSTANCE_TYPE, "")) or nominal_size(catalog.type_of(node))
        self.cost = catalog.price_of(plane, node.labels) if cluster.priced else size_in_cpus(self.size)
        """Its price or, where there are no prices, its size. None if the prices lack this node's."""
        self.savings_ratio = (self.cost or 0) / self.disruption_cost
        """Consolidation tries the nodes with the highest first."""
        self.expires_at = _expiry(cluster, node)
        self.drift = cluster.memo((drift.DriftCheck, pool), lambda: drift.DriftCheck(plane, pool)).cause(node)
        """How it has drifted, if it has."""

    @cached_property
    def owners(self) -> set[str]:
        """The UIDs of the controllers of the pods that would move."""
        return {owner.uid for pod in self.reschedulable if (owner := pod.metadata.controller)}

    def blocked_by_node(self, cluster: ClusterState) -> Kept | None:
        """Return what keeps the node from every kind of disruption, if anything does."""
        if taints := cluster.existing.startup_taints(self.node):
            return Kept(Obstacle.TIMER, BLOCKED, "Node isn't initialized", f"remove its startup taint {taints[0]}")
        if self.node.metadata.annotations.get(DO_NOT_DISRUPT) == "true":
            message = f'Disruption is blocked through the "{DO_NOT_DISRUPT}" annotation'
            return Kept(Obstacle.NODE_ANNOTATION, BLOCKED, message, f"remove the node's annotation {DO_NOT_DISRUPT}")
        return None

    def blocked_by_pods(self, cluster: ClusterState) -> Kept | None:
        """Return the first pod that cannot be evicted, if there is one."""
        plane = cluster.plane
        for pod in self.annotated:
            if protected_until(plane, pod):
                message = f'Pod has "{DO_NOT_DISRUPT}" annotation (Pod={pod.key})'
                remedy = f"remove the annotation {DO_NOT_DISRUPT} from {pod.key}, or let the pod finish"
                return Kept(Obstacle.POD_ANNOTATION, BLOCKED, message, remedy, pod)
        if self._budget_keys.isdisjoint(cluster.exhausted_budgets) and not self._has_overlapping_budgets:
            return None
        for pod, keys in self._budgets:
            budget = plane.store.get_by_key(PodDisruptionBudget, keys[0])
            assert budget is not None
            if len(keys) > 1:
                message = f"Eviction does not support multiple PDBs (PodDisruptionBudget(s)=[{' '.join(keys)}])"
                remedy = f"let only one PodDisruptionBudget select {pod.key}"
                return Kept(Obstacle.BUDGET, BLOCKED, message, remedy, pod, budget)
            is_exempt = not pod.status.ready and budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
            if budget.status.disruptions_allowed <= 0 and not is_exempt:
                message = f"Pdb prevents pod evictions (PodDisruptionBudget=[{budget.key}])"
                return Kept(Obstacle.BUDGET, BLOCKED, message, how_to_allow_disruption(budget), pod, budget)
        return None


class _CandidateCache:
    """The candidates that were last worked out, and the PodDisruptionBudgets that they were matched against."""

    def __init__(self) -> None:
        self.budgets: object = None
        self.candidates: dict[str, DisruptionCandidate] = {}


def _candidates(cluster: ClusterState) -> Iterator[DisruptionCandidate]:
    """Yield the candidates, making anew only those whose node, pods, pool or PodDisruptionBudgets have changed."""
    plane = cluster.plane
    known = plane.cached("Karpenter's candidates", _CandidateCache)
    budgets = [(budget.key, budget.spec) for budget in plane.all(PodDisruptionBudget)]
    earlier = known.candidates if budgets == known.budgets else {}
    known.budgets, known.candidates = budgets, {}
    pods_by_node = plane.store.pods_by_node()
    for pool in cluster.pools.values():
        if pool.name in cluster.specs and pool.spec.is_complete:
            for node in cluster.nodes.where(cluster.existing.staying_in(pool.name)):
                one, pods = earlier.get(node.key), pods_by_node[node.key]
                if one is None or one.node is not node or one.pool is not pool or one.pods is not pods:
                    one = DisruptionCandidate(cluster, pool, node, pods, one)
                known.candidates[node.key] = one
                yield one


def candidates_of(cluster: ClusterState) -> list[DisruptionCandidate]:
    """Return the nodes that are not being removed, of the pools whose policy is known."""
    return cluster.memo(candidates_of, lambda: list(_candidates(cluster)))
