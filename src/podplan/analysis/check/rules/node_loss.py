"""node-loss: one node fails for good, and the workload does not get its replicas back."""

from collections.abc import Iterator

from podplan.analysis.check import failures
from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.steady_state import SteadyState
from podplan.model.words import counted


def _suspects(state: SteadyState, nodes: list[str]) -> list[str]:
    return [node for node in nodes if not state.can_spare(node)]


def _examine(context: CheckContext) -> Iterator[Violation]:
    state = context.steady_state
    nodes = state.nodes_of(state.workloads)
    classes = state.one_of_each_class(_suspects(state, sorted(nodes)))
    losses = failures.sweep(context, "Failing nodes", map(failures.node_domain, classes))
    context.cover(RULE.name, f"{counted(len(nodes), 'node')} with pods, of which {len(losses):,} needed a trial")
    return failures.violations_of(losses, lambda loss: loss.short, "if {site} fails, {outcome}", classes)


def _recurs(state: SteadyState, violation: Violation) -> bool:
    if violation.workload not in state.workloads:
        return False
    domains = map(failures.node_domain, _suspects(state, failures.nodes_to_retry(state, violation)))
    return any(violation.workload in state.recall(failures.try_failure, domain).short for domain in domains)


RULE = CheckRule("node-loss", "error", "One node's failure leaves the workload short of replicas.", _examine, _recurs)
