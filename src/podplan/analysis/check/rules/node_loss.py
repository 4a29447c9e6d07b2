"""node-loss: one node fails for good, and the workload does not get its replicas back."""

from collections.abc import Iterator

from podplan.analysis.check import losses
from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.failures import ONLY_WORKER, node_domain, only_worker, try_failure
from podplan.analysis.check.steady_state import SteadyState
from podplan.model.pods import Pod
from podplan.model.words import counted


def _examine(context: CheckContext) -> Iterator[Violation]:
    state = context.steady_state
    for ref in context.apply_run.subjects:
        if state.workloads.get(ref) and ref.kind != Pod.KIND and state.plane.store.find(*ref) is None:
            context.add_skipped(RULE.name, "podplan does not know how its kind replaces pods", ref)
    nodes = sorted(state.nodes_of(context.apply_run.affected))
    if (only := only_worker(state)) in nodes:
        context.add_skipped(RULE.name, ONLY_WORKER)
        nodes = [node for node in nodes if node != only]
        if not nodes:
            return iter(())
    groups = state.group_interchangeable([node for node in nodes if not state.can_spare(node)])
    titles = {node_domain(first): [node_domain(node).title for node in group] for first, group in groups.items()}
    outcomes = context.run_trials("Failing nodes", try_failure, context.in_shard(titles))
    summary = f"{counted(len(nodes), 'node')} with pods, of which {len(outcomes):,} needed a trial"
    context.add_checked(RULE.name, summary)
    return losses.violations(context, outcomes, titles)


def _recurs(state: SteadyState, violation: Violation) -> bool:
    return losses.ends_short(state, violation.workload, map(node_domain, violation.nodes_in(state)))


RULE = CheckRule("node-loss", "error", "One node's failure leaves the workload short of replicas.", _examine, _recurs)
