"""What keeps each node from being disrupted or, if nothing does, the command that would remove it."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property

from podplan.autoscaling.base import Kept, Obstacle, wants_a_node
from podplan.autoscaling.karpenter import budgets, consolidation, drift, forced, provisioning
from podplan.autoscaling.karpenter.candidates import (
    BLOCKED,
    DisruptionCandidate,
    candidates_of,
    grace_seconds,
    protected_until,
)
from podplan.autoscaling.karpenter.cluster import ClusterState
from podplan.autoscaling.karpenter.consolidation import UNCONSOLIDATABLE, Consolidator, DisruptionCommand
from podplan.autoscaling.karpenter.memory import PodEvents, memory_of
from podplan.autoscaling.karpenter.offerings import INITIALIZED, REGISTERED
from podplan.autoscaling.karpenter.plans import Plan
from podplan.autoscaling.node_pools import POOL_LABEL, DisruptionReason
from podplan.model.nodes import Node
from podplan.model.pods import Pod

_MOST_RELAUNCHES = 10


def _pod_uids(pods: Mapping[str, Pod]) -> frozenset[str]:
    return frozenset(pod.metadata.uid for pod in pods.values() if pod.active and not pod.is_daemon)


class Obstacles:
    """Finds what keeps each candidate, at one instant."""

    def __init__(self, cluster: ClusterState) -> None:
        self._cluster = cluster
        self._plane = cluster.plane
        self._memory = memory_of(cluster.plane)
        self._relaunched_too_often = {uid for uid, n in self._memory.relaunches.items() if n >= _MOST_RELAUNCHES}
        self.candidates = candidates_of(cluster)

    @cached_property
    def _base(self) -> Plan:
        """The plan for the pods that already need a node."""
        waiting = (self._plane.store.get_by_key(Pod, key) for key in self._plane.scheduler.queue)
        pods = (pod for pod in waiting if pod and wants_a_node(self._plane, pod))
        return provisioning.plan_for(self._cluster, pods)

    @cached_property
    def _nominated(self) -> set[str]:
        """The nodes that are to take pods which wait, or which are on a node that is being removed."""
        return {node.name for node in self._base.on_existing.values()}

    @cached_property
    def nominated_until(self) -> dict[str, datetime]:
        """The nodes that a recent command has nominated, with the time at which that ends."""
        return {name: until for name, until in self._memory.nominated_until.items() if until > self._plane.now}

    # consolidateAfter

    @cached_property
    def pod_events(self) -> dict[str, PodEvents]:
        """When the pods last changed on each node whose pool has a `consolidateAfter`."""
        events = {}
        for one in self.candidates:
            if one.pool.spec.consolidate_after_seconds:
                known = self._memory.pod_events.get(one.name) or self._pod_events_in_dump(one.node)
                if known and (known.pods is one.pods or _pod_uids(known.pods) == _pod_uids(one.pods)):
                    events[one.name] = PodEvents(one.pods, known.changed_at)
                else:
                    events[one.name] = PodEvents(one.pods, self._plane.now)
        return events

    def _pod_events_in_dump(self, node: Node) -> PodEvents | None:
        if self._plane.loaded.lacks(node):
            return None
        claim = drift.dumped_claims(self._plane).get(node.name)
        # With no NodeClaim, a pod may have left just before the dump was taken.
        changed_at = claim.status.last_pod_event_time if claim else None
        pods = {pod.key: pod for pod in self._plane.loaded.pods_on(node.name)}
        return PodEvents(pods, changed_at or self._plane.began)

    @cached_property
    def recently_changed(self) -> dict[str, datetime]:
        """The nodes whose `consolidateAfter` has not yet passed, with the time at which it will."""
        ends = {
            one.name: self._plane.after(seconds, self.pod_events[one.name].changed_at)
            for one in self.candidates
            if (seconds := one.pool.spec.consolidate_after_seconds)
        }
        return {name: when for name, when in ends.items() if when > self._plane.now}

    # Budgets

    def allowances(self, reason: DisruptionReason) -> dict[str, int]:
        """Return how many more of each pool's nodes may go for this reason."""
        return self._cluster.memo((budgets.allowances, reason), lambda: budgets.allowances(self._cluster, reason))

    def over_budget(self, pool_name: str, reason: DisruptionReason) -> Kept:
        """Return the obstacle of a pool whose budgets let no more nodes go."""
        message = f"No allowed disruptions for disruption reason {reason} due to blocking budget"
        if budgets.limit(self._cluster, pool_name, reason):
            return Kept(Obstacle.TIMER, BLOCKED, f"{message}, which nodes that are going or not Ready have used up")
        return Kept(Obstacle.POOL, BLOCKED, message, f"raise the budget of NodePool {pool_name} for {reason}")

    # Consolidation

    @cached_property
    def consolidator(self) -> Consolidator:
        return Consolidator(self._base, self.candidates, self._cluster.nodes.named(self.recently_changed))

    @cached_property
    def _consolidator_at_rest(self) -> Consolidator:
        """Like `consolidator`, once `consolidateAfter` has passed and so every node may be given pods."""
        return Consolidator(self._base, self.candidates, self._cluster.nodes.full(False))

    def _blocked(self, one: DisruptionCandidate, *, ignores_pods: bool = False) -> Kept | None:
        """Return what keeps a node from being a candidate for any method."""
        if kept := one.blocked_by_node(self._cluster):
            return kept
        if not ignores_pods and (kept := one.blocked_by_pods(self._cluster)):
            return kept
        if one.name in self._nominated:
            return Kept(Obstacle.NEEDED, BLOCKED, "Node is nominated for a pending pod")
        if one.name in self.nominated_until:
            return Kept(Obstacle.TIMER, BLOCKED, "Node is nominated for a pending pod", "wait")
        return None

    def why_not_consolidated(self, one: DisruptionCandidate) -> Kept | None:
        """Return what keeps a node from being consolidated, before any simulation."""
        name, spec = one.pool.name, one.pool.spec
        # A node that the dump shows as only registered is about to be initialized.
        if INITIALIZED not in one.node.labels and REGISTERED not in one.node.labels:
            return Kept(Obstacle.POOL, BLOCKED, "Node isn't initialized", f"give the node the label {INITIALIZED}=true")
        if not self._plane.dump_info.has_pods and drift.HASH not in one.node.metadata.annotations:
            return Kept(Obstacle.NEEDED, BLOCKED, "The dump has no pods, so those of this node are not known")
        if kept := self._blocked(one):
            return kept
        if spec.replicas is not None:
            return Kept(Obstacle.POOL, UNCONSOLIDATABLE, f'NodePool "{name}" is static', "lower its replicas")
        if spec.consolidate_after_seconds is None:
            message = f'NodePool "{name}" has consolidation disabled'
            return Kept(Obstacle.POOL, UNCONSOLIDATABLE, message, f"give NodePool {name} a consolidateAfter")
        if not one.is_empty and spec.disruption.consolidation_policy == "WhenEmpty":
            message = f'NodePool "{name}" has consolidation policy WhenEmpty, but node is not empty'
            remedy = f"set the consolidationPolicy of NodePool {name} to WhenEmptyOrUnderutilized"
            return Kept(Obstacle.POOL, UNCONSOLIDATABLE, message, remedy)
        return self._moved_without_end(one)

    def _moved_without_end(self, one: DisruptionCandidate) -> Kept | None:
        """Return an obstacle if moving one of the node's pods has again and again ended with a new node for it."""
        if not self._relaunched_too_often or self._relaunched_too_often.isdisjoint(one.owners):
            return None
        for pod in one.reschedulable:
            reference = pod.metadata.controller
            if reference and reference.uid in self._relaunched_too_often:
                warning = "Karpenter would move these pods without end, so podplan has stopped moving them"
                self._plane.warnings.add(warning, f"{pod.namespace}/{reference.name}")
                message = f"Karpenter would move {pod.key} without end, since the scheduler does not follow its plan"
                return Kept(Obstacle.NEEDED, UNCONSOLIDATABLE, message, pod=pod)
        return None

    # Drift

    def why_not_replaced(self, one: DisruptionCandidate) -> Kept | None:
        """Return what keeps a drifted node from being replaced. With a `terminationGracePeriod`, no pod does."""
        return self._blocked(one, ignores_pods=grace_seconds(self._cluster, one.node) is not None)

    def replace_drifted(self, one: DisruptionCandidate) -> DisruptionCommand | Kept:
        """Return the command that replaces a drifted node, at any price, or why there is none."""
        if kept := self.why_not_replaced(one):
            return kept
        if not self.allowances("Drifted")[one.pool.name]:
            return self.over_budget(one.pool.name, "Drifted")
        plan = self._base.without([one.node], self._cluster.nodes.full(False))
        if one.pool.spec.replicas is not None:
            if claim := forced.static_node(plan, one.pool):
                return DisruptionCommand("Drifted", [one], [claim])
            return Kept(Obstacle.POOL, BLOCKED, f"NodePool {one.pool.name} can launch no node in its place")
        plan.solve(each for each in one.to_place if not protected_until(self._plane, each.pod))
        if plan.errors:
            return consolidation.unplaced_pods(plan, BLOCKED)
        return DisruptionCommand("Drifted", [one], plan.new_nodes, plan.on_existing)

    # Why a node stays

    def kept(self, nodes: Sequence[Node]) -> dict[str, Kept]:
        """Return why each of these nodes stays."""
        by_name = {one.name: one for one in self.candidates}
        staying = (node for node in nodes if not node.terminating)
        return {
            node.name: self._why_kept(by_name[node.name]) if node.name in by_name else self._why_no_candidate(node)
            for node in staying
        }

    def _why_no_candidate(self, node: Node) -> Kept:
        name = node.labels.get(POOL_LABEL, "")
        if name in self._cluster.pools:
            remedy = "to see what Karpenter does, dump the NodePools too, or take a new snapshot"
            return Kept(Obstacle.POOL, BLOCKED, f"The dump does not show the policy of NodePool {name}", remedy)
        return Kept(Obstacle.POOL, BLOCKED, f"NodePool not found (NodePool={name})")

    def _why_kept(self, one: DisruptionCandidate) -> Kept:
        if one.drift:
            result = self.replace_drifted(one)
            if isinstance(result, Kept):
                return result._replace(message=f"{result.message}; it has drifted, since {one.drift}")
            return Kept(Obstacle.TIMER, "Drifted", f"It is to be replaced, since {one.drift}", "wait")
        if kept := self.why_not_consolidated(one):
            return kept
        result = DisruptionCommand("Empty", [one]) if one.is_empty else self._consolidator_at_rest.explain([one])
        if isinstance(result, Kept):
            return result
        if not self.allowances(result.reason)[one.pool.name]:
            return self.over_budget(one.pool.name, result.reason)
        message = f"It is to be removed, since {consolidation.describe(result)}"
        if one.name in self.recently_changed:
            message += f", once its pods have not changed for {one.pool.spec.disruption.consolidate_after}"
        return Kept(Obstacle.TIMER, result.reason, message, "wait")
