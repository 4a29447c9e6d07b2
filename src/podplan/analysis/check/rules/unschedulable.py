"""unschedulable: every ending leaves some of the workload's pods without a node."""

from collections.abc import Iterator

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.model.words import counted


def _examine(context: CheckContext) -> Iterator[Violation]:
    if not context.leads:
        return
    found = context.apply_run.exploration
    context.cover(RULE.name, counted(len(context.apply_run.subjects), "workload"))
    doubt = (
        ""
        if found.counts_are_decided
        else f" (in {counted(found.final_states, 'placement')} tried; the budget ended the search)"
    )
    for (kind, ref), counterexample in found.counterexamples.items():
        if kind == "stranded" and found.always(kind, ref):
            context.conclude(RULE.name, ref, "found", found.states)
            yield Violation(ref, counterexample.message + doubt, choices=counterexample.choices, on_apply=True)


RULE = CheckRule(
    "unschedulable", "error", "Pods stay Pending or are refused, however ties fall.", _examine, needs_search=True
)
