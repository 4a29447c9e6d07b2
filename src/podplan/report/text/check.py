"""The text output of `check`, and the wording that its other formats share."""

import shlex
from collections import Counter
from collections.abc import Sequence

from podplan.analysis.check.results import CheckResult, Finding, Severity, Verdict
from podplan.analysis.summary import ClusterSummary
from podplan.model.words import counted, some
from podplan.report.text.page import Cell, Page, Style, Styled, workload_title

_STYLES: dict[Severity, Style] = {"error": "bad", "warning": "caution", "note": "dim"}
_MAX_FINDINGS, _LONGEST_REPLAY = 30, 400


def replay_command(finding: Finding, inputs: Sequence[str] = ()) -> str | None:
    """Return the `what-if` command that reproduces a finding. `inputs` name the cluster and the manifests."""
    if not finding.steps and not finding.choices:
        return None
    choices = ["--choices", ",".join(finding.choices)] if finding.choices else []
    return shlex.join(["podplan", "what-if", *inputs, *choices, *finding.steps])


def source_of(finding: Finding) -> str | None:
    """Return the place in the manifests, like `web.yaml:12`."""
    return f"{finding.file}:{finding.line}" if finding.file and finding.line else finding.file


def assumed_by_proofs(result: CheckResult) -> str:
    proofs = (verdict for verdict in result.verdicts if verdict.verdict == "proved absent")
    return "; ".join(dict.fromkeys(sentence for verdict in proofs for sentence in verdict.assumptions))


def undecided_message(verdict: Verdict) -> str:
    return f"undecided: the search of ties stopped after {counted(verdict.states, 'state')}; --budget raises the limit"


def details(finding: Finding, inputs: Sequence[str] = ()) -> str:
    """Return the message, the fix and the replay as plain text, for the formats that CI reads."""
    lines = [f"{workload_title(finding.namespace, finding.workload)}: {finding.message}"]
    if finding.fix:
        lines += ["; ".join([f"Fix: {finding.fix.summary}", *finding.fix.moves]), *finding.fix.steps]
    if (command := replay_command(finding, inputs)) and len(command) <= _LONGEST_REPLAY:
        lines.append(f"Replay: {command}")
    return "\n".join(lines)


def _write_finding(page: Page, finding: Finding, inputs: Sequence[str], every: bool) -> None:
    where = f"  {source}" if (source := source_of(finding)) else ""
    page.line(
        Styled(f"{finding.severity} {finding.rule}", _STYLES[finding.severity]),
        "  ",
        Styled(workload_title(finding.namespace, finding.workload), "bold"),
        Styled(where, "dim"),
    )
    page.line("  ", finding.message)
    if finding.fix:
        page.line(Styled("  Fix     ", "good"), "; ".join([f"{finding.fix.summary} (tried)", *finding.fix.moves]))
        for step in finding.fix.steps:
            page.line(" " * 10, step)
    if command := replay_command(finding, inputs):
        shown = command if every or len(command) <= _LONGEST_REPLAY else "--all shows the command, which is long"
        page.line(Styled(f"  Replay  {shown}", "dim"))


def _conclusions(verdicts: list[Verdict]) -> Cell:
    """Sum up how one rule's searches of the scheduler's ties ended."""
    counts = Counter(verdict.verdict for verdict in verdicts)
    said = ", ".join(f"{count:,} {verdict}" if len(verdicts) > 1 else verdict for verdict, count in counts.items())
    return Styled(said, "caution" if "not found within the budget" in counts else "plain")


def _coverage(page: Page, result: CheckResult, every: bool) -> None:
    """Write what was checked, skipped and waived."""
    found = Counter(finding.rule for finding in result.findings)
    undecided = {verdict.rule for verdict in result.undecided()}
    rows: list[list[Cell]] = []
    for checked in result.checked:
        outcome = Styled("ok", "good")
        if found[checked.rule]:
            outcome = Styled(counted(found[checked.rule], "finding"), "bad")
        elif checked.rule in undecided:
            outcome = Styled("undecided", "caution")
        verdicts = [verdict for verdict in result.verdicts if verdict.rule == checked.rule]
        rows.append([checked.rule, outcome, checked.summary, _conclusions(verdicts)])
    page.gap()
    if rows:
        page.table(rows, ["RULE", "RESULT", "CHECKED", "TIES" if result.verdicts else ""])
    skipped: dict[str, tuple[dict[str, None], dict[str, None]]] = {}
    for one in result.skipped:
        rules, workloads = skipped.setdefault(one.reason, ({}, {}))
        rules[one.rule] = None
        if one.workload:
            workloads[workload_title(one.namespace or "", one.workload)] = None
    page.gap()
    for reason, (rules, workloads) in skipped.items():
        whom = f" for {some(list(workloads), width=60, every=every)}" if workloads else ""
        page.line(Styled(f"Skipped {', '.join(rules)}{whom}: {reason}.", "dim"))
    for title, findings in (("Waived", result.waived), ("Already there", result.already_there)):
        if said := [f"{finding.rule} in {workload_title(finding.namespace, finding.workload)}" for finding in findings]:
            page.line(Styled(f"{title}: {some(said, width=100, every=every)}.", "dim"))
    if assumed := assumed_by_proofs(result):
        page.line(Styled(f"Proofs assume: {assumed}.", "dim"))


class CheckWriter:
    """Writes the text report, either whole or with each finding as soon as it is found."""

    def __init__(self, inputs: Sequence[str] = (), *, every: bool) -> None:
        self._inputs, self._every = inputs, every
        self._header: ClusterSummary | None = None
        self._findings = 0

    def write_finding(self, page: Page, cluster: ClusterSummary, finding: Finding) -> None:
        self._findings += 1
        if self._every or self._findings <= _MAX_FINDINGS:
            self._begin_paragraph(page, cluster)
            _write_finding(page, finding, self._inputs, self._every)

    def write_rest(self, page: Page, result: CheckResult, *, interrupted: bool = False) -> None:
        """Write the findings that are not written yet, what was checked, and the totals."""
        for finding in result.findings[self._findings :]:
            self.write_finding(page, result.cluster, finding)
        header = self._begin_paragraph(page, result.cluster)
        for assumption in result.cluster.assumptions:
            if assumption not in header.assumptions:  # it came up after the header was printed
                page.line(Styled(f"Assumed: {assumption}", "dim"))
        if not self._every and len(result.findings) > _MAX_FINDINGS:
            page.line(f"And {counted(len(result.findings) - _MAX_FINDINGS, 'more finding')}; --all lists them.")
        _coverage(page, result, self._every)
        page.gap()
        counts = Counter(finding.severity for finding in result.findings)
        total = ", ".join(counted(counts[one], one) for one in _STYLES if counts[one]) or "no findings"
        if undecided := result.undecided():
            total += f"; {len(undecided):,} of the searches undecided"
        if interrupted:
            page.line(Styled(f"Interrupted: {total} so far.", "bold"))
        else:
            page.line(Styled(f"Checked {counted(len(result.workloads), 'workload')}: {total}.", "bold"))

    def _begin_paragraph(self, page: Page, cluster: ClusterSummary) -> ClusterSummary:
        """Write the header the first time, and a blank line after that. Return the header that was written."""
        if self._header is None:
            self._header = cluster
            page.header(cluster)
        else:
            page.line()
        return self._header
