"""drain-blocked: `kubectl drain` of some node would wait for one of the workload's pods for ever."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.failures import nodes_to_retry
from podplan.analysis.check.steady_state import SteadyState, take
from podplan.analysis.check.workload_status import stranded
from podplan.cluster.budgets import budgets_over
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.controllers.nodes import kubelet
from podplan.model.pods import Pod
from podplan.model.words import counted, some
from podplan.steps.parsing.shell import kubectl

if TYPE_CHECKING:
    from podplan.analysis.fixes import FixCandidate


class _Drain(NamedTuple):
    steps: list[str]
    choices: list[str]
    reason: str


def _step(node: str, *flags: str) -> str:
    return kubectl("drain", node, "--ignore-daemonsets", "--delete-emptydir-data", *flags)


def _attempt(state: SteadyState, step: str) -> Iterator[tuple[Ref, _Drain]]:
    plane = state.plane.fork()
    blockers = take(plane, step).blockers
    waiting = stranded(plane) if blockers else {}
    for blocker in blockers:
        if pod := plane.store.get(Pod, blocker.namespace, blocker.pod):
            ref = workload_of(plane.store, pod)
            why = blocker.reason + (f"; {waiting[ref][1]}" if ref in waiting and blocker.budgets else "")
            yield ref, _Drain([step], plane.chooser.made, why)


def _try_drain(state: SteadyState, node: str) -> dict[Ref, _Drain]:
    """A bare pod stops a drain before it begins, so what else would block it shows only with --force."""
    blocked = dict(_attempt(state, _step(node)))
    if any(pod.metadata.controller is None for pod in state.movable(node)):
        return dict(_attempt(state, _step(node, "--force"))) | blocked
    return blocked


def _could_block(state: SteadyState, scratch: ControlPlane, node: str) -> bool:
    """A budget with one eviction to spare gives it back with each replacement that becomes ready."""
    pods = state.movable(node)
    if any(pod.metadata.controller is None or pod.metadata.finalizers for pod in pods):
        return True
    budgets = [over for pod in pods if (over := budgets_over(scratch, pod))]
    if any(over[1:] or over[0].status.disruptions_allowed <= 0 for over in budgets):
        return True
    return bool(budgets) and not state.can_spare(node)


def _suspects(state: SteadyState, nodes: list[str]) -> list[str]:
    scratch = state.plane.fork()
    return [
        node for node in nodes if node not in kubelet.UNREACHABLE_SINCE(scratch) and _could_block(state, scratch, node)
    ]


def _examine(context: CheckContext) -> Iterator[Violation]:
    state = context.steady_state
    nodes = state.nodes_of(state.workloads)
    classes = state.one_of_each_class(_suspects(state, sorted(nodes)))
    tried = context.share(classes)
    blocked: dict[Ref, list[tuple[str, _Drain]]] = {}
    for node, drains in zip(tried, context.sweep("Draining nodes", _try_drain, tried), strict=True):
        for ref, drain in drains.items():
            blocked.setdefault(ref, []).append((node, drain))
    context.cover(RULE.name, f"{counted(len(nodes), 'node')} with pods, of which {len(tried):,} needed a trial")
    for ref, found in blocked.items():
        drain, every = found[0][1], [like for node, _ in found for like in classes[node]]
        also = f" (likewise {some(every[1:])})" * bool(every[1:])
        message = f"a drain of {every[0]}{also} never finishes: {drain.reason}"
        yield Violation(ref, message, drain.steps, drain.choices, every)


def _recurs(state: SteadyState, violation: Violation) -> bool:
    holding = set(state.nodes_of([violation.workload]))
    nodes = _suspects(state, [node for node in nodes_to_retry(state, violation) if node in holding])
    return any(violation.workload in state.recall(_try_drain, node) for node in nodes)


def _remedies(state: SteadyState, violation: Violation) -> list["FixCandidate"]:
    from podplan.analysis.fixes import Cost, FixCandidate
    from podplan.analysis.fixes.commands import is_safe_name

    scratch, pods = state.plane.fork(), state.workloads.get(violation.workload, [])
    budgets = {budget.name: budget for pod in pods for budget in budgets_over(scratch, pod)}
    patch = '{"spec":{"minAvailable":null,"maxUnavailable":1}}'
    return [
        FixCandidate(
            group="budget",
            summary=f"give budget {name} maxUnavailable: 1",
            cost=Cost.STRATEGY,
            steps_before=(kubectl("patch", "pdb", name, "-n", budget.namespace, "-p", patch),),
        )
        for name, budget in budgets.items()
        if budget.status.disruptions_allowed <= 0 and is_safe_name(name)
    ]


def _budgets(state: SteadyState, violation: Violation) -> list[Ref]:
    scratch, pods = state.plane.fork(), state.workloads.get(violation.workload, [])
    return [ref_of(budget) for pod in pods[:1] for budget in budgets_over(scratch, pod)]


RULE = CheckRule(
    "drain-blocked",
    "error",
    "The workload blocks a node's drain for ever.",
    _examine,
    _recurs,
    _remedies,
    blame=_budgets,
)
