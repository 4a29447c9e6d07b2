"""Provisioning: the nodes that Karpenter launches for the pods that wait."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from podplan.autoscaling.base import Decision, NewEvent
from podplan.autoscaling.karpenter import drift, launching
from podplan.autoscaling.karpenter.candidates import is_reschedulable, protected_until
from podplan.autoscaling.karpenter.cluster import ClusterState
from podplan.autoscaling.karpenter.memory import NAME, PodOutcome, memory_of
from podplan.autoscaling.karpenter.node_claims import NodeClaim, Refusal
from podplan.autoscaling.karpenter.plans import Plan
from podplan.autoscaling.karpenter.pools import NodePool
from podplan.cluster.observed import autoscaler_events
from podplan.model.instance_types import INSTANCE_TYPE
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.view import AssumptionName
from podplan.scheduler.cache.shapes import PodShape

_RELAUNCH_SECONDS = 600
"""A launch this soon after consolidation moved the same workload counts as undoing that."""


def _declined(cluster: ClusterState) -> dict[PodShape, str]:
    """Return the pods for which the dump's Karpenter found no node, with its message, while nothing has changed.

    It knows its cloud's instance types and capacity, and podplan does not.
    """
    plane = cluster.plane
    events = {
        key: event
        for key, event in autoscaler_events.latest(plane).items()
        if event.source == NAME and event.reason == "FailedScheduling"
    }
    if not events or cluster.specs != drift.loaded_specs(plane):
        return {}
    if any(plane.store.lacks(node) for node in plane.loaded.all(Node)):
        return {}
    pods = ((plane.loaded.get_by_key(Pod, key), event) for key, event in events.items())
    return {plane.scheduler.shape(pod): event.message for pod, event in pods if pod and not pod.node}


def message_in_dump(cluster: ClusterState, pod: Pod) -> str | None:
    """Return the message of the dump's FailedScheduling Event for pods like this one, if it still holds."""
    declined = cluster.memo(_declined, lambda: _declined(cluster))
    return declined.get(cluster.plane.scheduler.shape(pod)) if declined else None


def _no_pool_suits(cluster: ClusterState, pod: Pod) -> bool:
    """Return True if no pool could ever launch a node for the pod, whatever the nodes and the other pods are."""
    unrelaxed = cluster.needs(pod)

    def try_all() -> bool:
        for needs in unrelaxed.stages(tolerate_preferences=cluster.tolerates_preferences):
            for pool in cluster.provisioning_pools:
                claim = NodeClaim(cluster, pool, 0, pool.everything())
                if pool.rows and not isinstance(claim.narrowed(pod, needs, ()), Refusal):
                    return False
        return True

    return try_all() if unrelaxed.shape.claims else cluster.memo_for_pools(unrelaxed, try_all)


def plan_for(cluster: ClusterState, waiting: Iterable[Pod]) -> Plan:
    """Return the plan for these pods, and for those on the nodes that are being removed."""
    plane, plan = cluster.plane, Plan(cluster)
    leaving = (pod for node in cluster.nodes.where(~cluster.existing.staying) for pod in plane.store.pods_on(node.name))
    movable = [pod for pod in leaving if is_reschedulable(pod) and not protected_until(plane, pod)]
    pods = [pod for pod in waiting if not message_in_dump(cluster, pod) and not _no_pool_suits(cluster, pod)]
    destinations = memory_of(plane).destinations
    for pod in movable:
        if pod.key not in destinations or not plan.reserve(pod, destinations[pod.key]):
            pods.append(pod)
    plan.solve(cluster.to_place(pods))
    return plan


def _failure(refusals: Sequence[Refusal]) -> str:
    return f"Failed to schedule pod, {'; '.join(map(str, refusals))}"


def _outcomes(plan: Plan) -> dict[str, PodOutcome]:
    """Return what Karpenter says of each of a plan's pods, by the pod's key."""
    outcomes = {key: PodOutcome(False, _failure(refusals)) for key, refusals in plan.errors.items()}
    outcomes |= {
        key: PodOutcome(True, f"Pod should schedule on: node/{node.name}") for key, node in plan.on_existing.items()
    }
    for claim in (*plan.launched, *plan.new_nodes):
        message = f"Pod should schedule on: a new node of NodePool {claim.pool.name}"
        outcomes |= {pod.key: PodOutcome(True, message) for pod in claim.pods}
    return outcomes


def note_assumptions(cluster: ClusterState, pool: NodePool) -> None:
    """Say what the choice among a pool's instance types rests on, where the user has not given it."""
    plane = cluster.plane
    if pool.name not in cluster.specs:
        sentence = "the dump lacks Karpenter's NodePools, so new nodes have only the instance types of the present ones"
    elif not plane.assumptions.instance_types:
        sentence = (
            "with no --instance-types, Karpenter chooses by size and not by price, among the dump's instance types and "
            "the common ones"
        )
    elif not cluster.priced:
        sentence = "--instance-types has no prices, so Karpenter chooses by size"
    else:
        return
    plane.assume(AssumptionName.GROWTH, sentence)


def _relaunches(plan: Plan) -> dict[str, int]:
    """Return the counts of relaunches, with one more for each owner that was just moved and now gets a node."""
    plane = plan.cluster.plane
    memory = memory_of(plane)
    relaunches = dict(memory.relaunches)
    owners = (pod.metadata.controller for claim in plan.new_nodes for pod in claim.pods)
    for uid in {owner.uid for owner in owners if owner} & memory.moved_at.keys():
        if plane.after(_RELAUNCH_SECONDS + 2 * plane.assumptions.grow_seconds, memory.moved_at[uid]) > plane.now:
            relaunches[uid] = relaunches.get(uid, 0) + 1
    return relaunches


def provision(cluster: ClusterState, pods: Sequence[Pod]) -> Decision:
    """Return the nodes to launch for a batch of pods, with an Event for each pod whose outcome is new."""
    memory, plan = memory_of(cluster.plane), plan_for(cluster, pods)
    outcomes, said, events = _outcomes(plan), {}, []
    for pod in pods:
        earlier = memory.last_outcomes.get(pod.uid)
        if pod.key in outcomes:
            outcome = outcomes[pod.key]
        else:  # it has no prospect of a node, and so was left out of the plan
            outcome = earlier if earlier and not earlier.is_placed else outcome_alone(cluster, pod)
        said[pod.uid] = outcome
        if outcome != earlier:
            reason = "Nominated" if outcome.is_placed else "FailedScheduling"
            events.append(NewEvent(pod, reason, outcome.message, warning=not outcome.is_placed))
    pools_used = [claim.pool for claim in plan.new_nodes]
    if any(event.warning for event in events):
        pools_used = cluster.provisioning_pools
    for pool in dict.fromkeys(pools_used):
        note_assumptions(cluster, pool)
    memory = replace(memory, last_outcomes=said, relaunches=_relaunches(plan))
    return Decision(add=launching.launch(cluster, plan.new_nodes), events=events, memory=memory)


def outcome_alone(cluster: ClusterState, pod: Pod) -> PodOutcome:
    """Return what Karpenter would say of a pod if no other waited."""
    if words := message_in_dump(cluster, pod):
        return PodOutcome(False, words)

    def decide() -> PodOutcome:
        plan = Plan(cluster)
        plan.solve(cluster.to_place([pod]))
        outcome = _outcomes(plan)[pod.key]
        for node in launching.launch(cluster, plan.new_nodes):
            if instance_type := node.template.labels.get(INSTANCE_TYPE):
                return PodOutcome(True, f"{outcome.message} ({instance_type})")
        return outcome

    return cluster.memo((outcome_alone, cluster.plane.scheduler.shape(pod)), decide)
