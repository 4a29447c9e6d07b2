"""The HTML report of `what-if`."""

from msgspec.structs import replace

from podplan.analysis.what_if import Runs, WhatIf, redacted
from podplan.cluster.plane import ControlPlane
from podplan.model.words import counted
from podplan.report.html.lines import Tone
from podplan.report.html.place import placement_report
from podplan.report.html.replay import replay_of
from podplan.report.html.report import Item, Report, Section
from podplan.report.text.page import Page, workload_title
from podplan.report.text.what_if import write_what_if
from podplan.steps.runner import StepResult

_MAX_MESSAGES = 5


def _failed_step(step: StepResult) -> Item:
    blocked = [
        f"{b.pod} blocks the drain of {b.node} {'for ever' if b.forever else 'past the timeout'}: {b.reason}"
        for b in step.blockers
    ]
    return Item(
        title=step.command,
        label="failed",
        tone="bad",
        messages=blocked[:_MAX_MESSAGES] or step.output[-_MAX_MESSAGES:],
        workload=next((f"{each.namespace}/{each.workload}" for each in step.blockers), None),
        nodes=[each.node for each in step.blockers],
    )


def _chances(runs: Runs) -> Section:
    rows = [
        (
            workload_title(chance.namespace or "", chance.subject),
            "; ".join(f"{each.text} in {len(each.seeds)} (--seed {each.seeds[0]})" for each in chance.outcomes),
        )
        for chance in runs.chances
    ]
    return Section(f"What depended on chance in {counted(runs.count, 'run')}", rows or [("Nothing", "")])


def what_if_report(plane: ControlPlane, result: WhatIf) -> Report:
    """Return the report of a run, with its steps redacted. `plane` is in its final state."""
    result = redacted(result)
    end, replay = placement_report(plane, result), replay_of(plane, result)
    harmed = result.lost or any(each.lowest_seconds for each in result.availability)
    tone: Tone = "caution" if harmed else "good"
    page = Page()
    write_what_if(page, result, every=False)
    return replace(
        end,
        command="what-if",
        headline=page.title.text,
        tone=tone if result.ok else "bad",
        featured=[*end.featured, *(f"{each.namespace}/{each.workload}" for each in replay.availability)],
        items=[*(_failed_step(step) for step in result.steps if not step.ok), *end.items],
        sections=[_chances(result.runs)] if result.runs else [],
        replay=replay,
    )
