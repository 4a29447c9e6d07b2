"""Builds the report for `check -o html`."""

from collections import Counter
from collections.abc import Sequence

from podplan.analysis.check.results import CheckResult, Finding
from podplan.analysis.fixes import Fix
from podplan.analysis.what_if import Scenario, what_if
from podplan.analysis.why import Case
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.model.words import some
from podplan.report.html.explanations import pod_explanations, waiting_cases
from podplan.report.html.frames import FrameBuilder
from podplan.report.html.lines import Tone
from podplan.report.html.report import ClusterState, Item, Report, Section
from podplan.report.text.check import assumed_by_proofs, headline, replay_command, source_of
from podplan.report.text.page import workload_title
from podplan.steps import runner

_TONES: dict[str, Tone] = {"error": "bad", "warning": "caution", "note": ""}
_MAX_SCENES, _PODS_IN_ALL_SCENES = 12, 200_000


def _played(loaded: ControlPlane, plan: Scenario) -> ControlPlane:
    """Return a fork on which the manifests and steps have been run."""
    plane = loaded.fork()
    what_if(plane, plan)
    return plane


def _cases_of(finding: Finding, cases: list[Case]) -> list[Case]:
    whose = finding.namespace, finding.workload
    return [case for case in cases if (case.explanation.namespace, case.explanation.workload) == whose]


def _item(finding: Finding, inputs: Sequence[str], cases: list[Case], scene: ClusterState | None) -> Item:
    fix = None
    if finding.fix:
        fix = Fix(finding.fix.summary, finding.fix.steps, "the finding is gone", finding.fix.moves)
    return Item(
        title=workload_title(finding.namespace, finding.workload),
        label=f"{finding.severity}: {finding.rule}",
        tone=_TONES[finding.severity],
        messages=[finding.message],
        workload=f"{finding.namespace}/{finding.workload}",
        pod=f"{finding.namespace}/{cases[0].pods[0]}" if cases else None,
        nodes=finding.nodes,
        source=source_of(finding),
        replay=replay_command(finding, inputs),
        scene=scene,
        fix=fix,
    )


def _sections(result: CheckResult) -> list[Section]:
    checked = []
    for each in result.checked:
        ties = Counter(verdict.verdict for verdict in result.verdicts if verdict.rule == each.rule)
        checked.append((each.rule, "; ".join([each.summary, *(f"{count:,} {said}" for said, count in ties.items())])))
    if assumed := assumed_by_proofs(result):
        checked.append(("proofs assume", assumed))
    skipped: dict[tuple[str, str], list[str]] = {}
    for one in result.skipped:
        whom = skipped.setdefault((one.rule, one.reason), [])
        if one.workload:
            whom.append(workload_title(one.namespace or "", one.workload))
    rows = {
        "Checked": checked,
        "Skipped": [(rule, f"{some(whom, width=80)}: {why}" if whom else why) for (rule, why), whom in skipped.items()],
    }
    for title, findings in (("Waived", result.waived), ("Already there", result.already_there)):
        rows[title] = [(f.rule, f"{workload_title(f.namespace, f.workload)}: {f.message}") for f in findings]
    return [Section(title, lines) for title, lines in rows.items() if lines]


def _outcome(result: CheckResult) -> tuple[str, Tone]:
    """Return the headline and its colour."""
    if not result.workloads or not result.checked:
        return "Nothing was checked", "caution"
    found = {finding.severity for finding in result.findings}
    tone: Tone = next((tone for severity, tone in _TONES.items() if severity in found), "")
    return headline(result), tone or ("caution" if result.undecided() else "good")


def check_report(loaded: ControlPlane, applying: Scenario, result: CheckResult, inputs: Sequence[str]) -> Report:
    """Draw the cluster with the manifests applied. The first few findings also get the state after their steps."""
    base = _played(loaded, applying)
    waiting = waiting_cases(base)
    scenes_left = min(_MAX_SCENES, _PODS_IN_ALL_SCENES // max(base.store.count(Pod), 1))
    items = []
    for finding in result.findings:
        cases, scene = [], None
        if not finding.steps and not finding.choices:
            cases = _cases_of(finding, waiting)
        elif scenes_left:
            scenes_left -= 1
            parsed = [runner.parse(line, namespace=applying.namespace) for line in finding.steps]
            end = _played(loaded, applying._replace(steps=parsed, choices=finding.choices))
            cases = _cases_of(finding, waiting_cases(end))
            scene = ClusterState(FrameBuilder(end).since(base), pod_explanations(cases))
        items.append(_item(finding, inputs, cases, scene))
    outcome, tone = _outcome(result)
    return Report(
        command="check",
        headline=outcome,
        tone=tone,
        setting=result.cluster,
        warnings=result.warnings,
        frame=FrameBuilder(base).whole(),
        featured=[item.workload for item in items if item.workload],
        items=items,
        verdicts=pod_explanations(waiting),
        sections=_sections(result),
    )
