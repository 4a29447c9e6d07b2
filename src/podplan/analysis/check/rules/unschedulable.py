"""unschedulable: every ending leaves some of the workload's pods without a node."""

from collections.abc import Iterator

from podplan.analysis.check.inspection import CheckRule, Harm, Inspection
from podplan.model.words import counted


def _examine(inspection: Inspection) -> Iterator[Harm]:
    if not inspection.leads:
        return
    found = inspection.arrival.exploration
    inspection.cover(RULE.name, counted(len(inspection.arrival.subjects), "workload"))
    doubt = (
        ""
        if found.counts_are_decided
        else f" (in {counted(found.final_states, 'placement')} tried; the budget ended the search)"
    )
    for (kind, ref), counterexample in found.counterexamples.items():
        if kind == "stranded" and found.always(kind, ref):
            inspection.conclude(RULE.name, ref, "found", found.states)
            yield Harm(ref, counterexample.message + doubt, choices=counterexample.choices, on_arrival=True)


RULE = CheckRule(
    "unschedulable", "error", "Pods stay Pending or are refused, however ties fall.", _examine, needs_search=True
)
