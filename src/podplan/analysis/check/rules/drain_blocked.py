"""drain-blocked: `kubectl drain` of some node would wait for one of the workload's pods for ever."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from podplan.analysis.check.context import CheckContext, CheckRule, Violation, likewise
from podplan.analysis.check.steady_state import SteadyState, run_step
from podplan.analysis.check.workload_status import missing_pods
from podplan.cluster.budgets import budgets_over
from podplan.cluster.owners import workload_of
from podplan.cluster.store import Ref, ref_of
from podplan.controllers.nodes import kubelet
from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.words import counted
from podplan.steps.parsing.shell import kubectl

if TYPE_CHECKING:
    from podplan.analysis.fixes import FixCandidate


class _BlockedDrain(NamedTuple):
    step: str
    choices: list[str]
    reason: str


def _blockers(state: SteadyState, node: str, *flags: str) -> Iterator[tuple[Ref, _BlockedDrain]]:
    plane, step = state.plane.fork(), kubectl("drain", node, "--ignore-daemonsets", "--delete-emptydir-data", *flags)
    blockers = run_step(plane, step).blockers
    missing = missing_pods(plane) if blockers else {}
    for blocker in blockers:
        if pod := plane.store.get(Pod, blocker.namespace, blocker.pod):
            ref, reason = workload_of(plane.store, pod), blocker.reason
            if ref in missing and blocker.budgets:
                reason += f"; {missing[ref].message}"
            yield ref, _BlockedDrain(step, plane.chooser.made, reason)


def try_drain(state: SteadyState, node: str) -> dict[Ref, _BlockedDrain]:
    """Drain a node on a fork, and return the workloads that block it."""
    blocked = dict(_blockers(state, node))
    if any(pod.metadata.controller is None for pod in state.movable_pods(node)):
        # A bare pod stops a drain before it begins, so other blockers show only with --force.
        return dict(_blockers(state, node, "--force")) | blocked
    return blocked


def _may_block(state: SteadyState, node: str) -> bool:
    """Return False if the node's drain is sure to finish, or if the node is unreachable already."""
    if node in kubelet.UNREACHABLE_SINCE(state.plane):
        return False
    evictions: Counter[str] = Counter()
    needs_replacements = False
    for pod in state.movable_pods(node):
        budgets = budgets_over(state.plane, pod)
        if pod.metadata.controller is None or pod.metadata.finalizers or len(budgets) > 1:
            return True
        for budget in budgets:
            if budget.status.disruptions_allowed <= 0:
                return True
            evictions[budget.key] += 1
            needs_replacements |= evictions[budget.key] > budget.status.disruptions_allowed
    # A budget that is used up allows another eviction with each replacement that becomes ready.
    return needs_replacements and not state.can_spare(node)


def _examine(context: CheckContext) -> Iterator[Violation]:
    state, affected = context.steady_state, context.apply_run.affected
    nodes = sorted(state.nodes_of(affected))
    groups = state.group_interchangeable([node for node in nodes if _may_block(state, node)])
    tried = context.in_shard(groups)
    blocked_nodes: dict[Ref, list[str]] = {}
    first_drain: dict[Ref, _BlockedDrain] = {}
    for node, drains in zip(tried, context.run_trials("Draining nodes", try_drain, tried), strict=True):
        for ref in filter(affected.__contains__, drains):
            first_drain.setdefault(ref, drains[ref])
            blocked_nodes.setdefault(ref, []).extend(groups[node])
    context.add_checked(RULE.name, f"{counted(len(nodes), 'node')} with pods, of which {len(tried):,} needed a trial")
    for ref, drain in first_drain.items():
        message = f"a drain of {likewise(blocked_nodes[ref])} never finishes: {drain.reason}"
        yield Violation(ref, message, [drain.step], drain.choices, blocked_nodes[ref])


def _recurs(state: SteadyState, violation: Violation) -> bool:
    nodes = sorted(state.nodes_of([violation.workload]), key=lambda node: node not in violation.nodes)
    return any(_may_block(state, node) and violation.workload in state.cached(try_drain, node) for node in nodes)


def _budgets(state: SteadyState, violation: Violation) -> dict[Ref, PodDisruptionBudget]:
    """Return the budgets that select any of the workload's pods."""
    pods = state.workloads.get(violation.workload, [])
    return {ref_of(budget): budget for pod in pods for budget in budgets_over(state.plane, pod)}


def _fix_candidates(state: SteadyState, violation: Violation) -> list["FixCandidate"]:
    from podplan.analysis.fixes import Cost, FixCandidate
    from podplan.analysis.fixes.commands import is_safe_name

    changes = {"maxUnavailable: 1": '{"spec":{"minAvailable":null,"maxUnavailable":1}}'}
    if not all(pod.status.ready for pod in state.workloads.get(violation.workload, [])):
        allow = '{"spec":{"unhealthyPodEvictionPolicy":"AlwaysAllow"}}'
        changes = {"unhealthyPodEvictionPolicy: AlwaysAllow": allow, **changes}
    return [
        FixCandidate(
            group="budget",
            summary=f"give budget {budget.name} {change}",
            cost=Cost.STRATEGY,
            steps_before=(kubectl("patch", "pdb", budget.name, "-n", budget.namespace, "-p", patch),),
        )
        for budget in _budgets(state, violation).values()
        if budget.status.disruptions_allowed <= 0 and is_safe_name(budget.name)
        for change, patch in changes.items()
    ]


RULE = CheckRule(
    "drain-blocked",
    "error",
    "The workload blocks a node's drain for ever.",
    _examine,
    _recurs,
    _fix_candidates,
    related_objects=_budgets,
)
