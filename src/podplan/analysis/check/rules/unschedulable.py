"""unschedulable: some of the workload's pods never run, however ties fall."""

from collections.abc import Iterator

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.model.words import counted


def _examine(context: CheckContext) -> Iterator[Violation]:
    if not context.is_first_shard:
        return
    run, found, state = context.apply_run, context.apply_run.exploration, context.steady_state
    context.add_checked(RULE.name, counted(len(run.subjects), "workload"))
    for ref in run.subjects:
        if any(not pod.node and pod.key not in state.plane.scheduler.queue for pod in state.workloads.get(ref, ())):
            context.add_skipped(RULE.name, "its pods wait for a scheduling gate or for another scheduler", ref)
    for ref, missing in run.missing_before.items():
        if ("missing", ref) not in found.counterexamples and any(not pod.node for pod in state.workloads.get(ref, ())):
            yield Violation(ref, missing.message, already_there=True)
    for (kind, ref), example in found.counterexamples.items():
        if kind == "missing" and found.always(kind, ref):
            context.add_verdict(RULE.name, ref, "found", found.states)
            message = example.message
            if not found.counts_are_decided:
                message += f" (in {counted(found.final_states, 'placement')} tried; the budget ended the search)"
            yield Violation(ref, message, choices=example.choices, on_apply=True)


RULE = CheckRule(
    "unschedulable", "error", "Pods stay Pending or are refused, however ties fall.", _examine, searches_for="missing"
)
