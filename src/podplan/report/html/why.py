"""Builds the report for `why -o html`."""

from podplan.analysis.why import Case, Why
from podplan.cluster.plane import ControlPlane
from podplan.model.words import counted
from podplan.report.html.explanations import pod_explanations
from podplan.report.html.frames import FrameBuilder
from podplan.report.html.report import Item, Report
from podplan.report.text.page import workload_title


def _case_item(case: Case) -> Item:
    found, waiting = case.explanation, len(case.pods)
    share = "" if found.workload.startswith("Pod/") else f"{waiting:,} of {max(case.workload_pods, waiting):,} "
    return Item(
        title=workload_title(found.namespace, found.workload),
        label=f"on {found.node}" if found.node else f"{share}Pending",
        tone="good" if found.node else "bad",
        workload=f"{found.namespace}/{found.workload}",
        pod=f"{found.namespace}/{case.pods[0]}",
    )


def why_report(plane: ControlPlane, answer: Why) -> Report:
    items = [_case_item(case) for case in answer.cases]
    for refusal in answer.refused:
        title = workload_title(refusal.namespace, refusal.workload)
        items.append(Item(title=title, label="refused", tone="bad", messages=[refusal.message]))
    waiting = sum(len(case.pods) for case in answer.cases if not case.explanation.node)
    if len(items) == 1:
        headline = f"{items[0].title}: {items[0].label}"
    else:
        refused = f", {counted(len(answer.refused), 'workload')} refused" if answer.refused else ""
        headline = f"{counted(waiting, 'pod')} Pending{refused}" if items else "No pod is waiting for a node"
    return Report(
        command="why",
        headline=headline,
        tone="bad" if waiting or answer.refused else "good",
        setting=answer.cluster,
        warnings=answer.warnings,
        frame=FrameBuilder(plane).whole(),
        featured=[item.workload for item in items if item.workload],
        items=items,
        verdicts=pod_explanations(answer.cases),
    )
