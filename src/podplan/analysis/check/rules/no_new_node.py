"""no-new-node: after a change to a NodePool, the workload runs only on the nodes that Karpenter is to replace."""

from collections.abc import Iterator

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.proofs.fit_bound import could_fit_if_empty
from podplan.analysis.check.rules.drift import simulated_drift
from podplan.analysis.check.steady_state import SteadyState, tied_to_node
from podplan.analysis.pools import PoolVerdict, pool_verdicts
from podplan.analysis.spreads import newest
from podplan.autoscaling import node_pools
from podplan.cluster.store import Ref
from podplan.model.words import counted


def _verdicts(state: SteadyState, ref: Ref) -> list[PoolVerdict]:
    """Return what a new node of each autoscaled pool would do for the workload's newest pod once it is evicted."""
    pods = state.workloads.get(ref)
    if not pods or tied_to_node(pods[0]):
        return []
    pod = newest(pods)
    without_it = state.plane.fork()
    without_it.remove(pod)  # or its anti-affinity and its spread would count it against itself
    return [pool for pool in pool_verdicts(without_it, pod) if pool.grows]


def _gets_no_node(state: SteadyState, ref: Ref) -> bool:
    verdicts = state.cached(_verdicts, ref)
    return bool(verdicts) and not any(pool.takes for pool in verdicts)


def _left_over(state: SteadyState, ref: Ref, before: SteadyState | None) -> Iterator[Violation]:
    """Yield a violation if new nodes would take the workload, but not all of its pods, as at a pool's limit."""
    unplaced = state.cached(simulated_drift, None).unplaced
    if reasons := [unplaced[pod.key] for pod in state.workloads[ref] if pod.key in unplaced]:
        earlier = before.cached(simulated_drift, None).unplaced if before else {}
        message = f"Karpenter finds no node for {counted(len(reasons), 'pod')} of the drifted nodes: {reasons[0]}"
        yield Violation(ref, message, already_there=any(pod.key in earlier for pod in state.workloads[ref]))


def _examine(context: CheckContext) -> Iterator[Violation]:
    scope, state = context.apply_run.scope, context.steady_state
    if not context.is_first_shard or not scope or not scope.changed_pools:
        return
    scheduler = state.plane.scheduler
    drifted = scheduler.nodes.named(scope.drifted_nodes)
    context.add_checked(RULE.name, counted(len(scope.changed_pools), "changed NodePool"))
    for ref in scope.on_drifted_nodes():
        if not _gets_no_node(state, ref):
            yield from _left_over(state, ref, context.apply_run.before)
            continue
        if (could_fit_if_empty(scheduler.prepare(newest(state.workloads[ref]))) & ~drifted).any():
            continue
        pool = min(state.cached(_verdicts, ref), key=lambda pool: pool.name not in scope.changed_pools)
        reasons = "; ".join(pool.reasons)
        yield Violation(ref, f"it can get no new node, as NodePool {pool.name} offers none that suits it: {reasons}")


def _recurs(state: SteadyState, violation: Violation) -> bool:
    unplaced, pods = state.cached(simulated_drift, None).unplaced, state.workloads.get(violation.workload, ())
    return any(pod.key in unplaced for pod in pods) or _gets_no_node(state, violation.workload)


def _pools_under(state: SteadyState, violation: Violation) -> Iterator[Ref]:
    nodes = state.plane.scheduler.nodes
    for node in nodes.where(nodes.named(state.nodes_of([violation.workload]))):
        yield Ref(node_pools.KIND, "", node.labels.get(node_pools.POOL_LABEL, ""))


RULE = CheckRule(
    "no-new-node",
    "error",
    "After a change to a NodePool, no new node would take the workload.",
    _examine,
    recurs=_recurs,
    related_objects=_pools_under,
)
