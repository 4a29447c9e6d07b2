"""The report of `check`, and the wording that SARIF and JUnit share with it."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from podplan.analysis.check.results import CheckResult, Finding, Severity, Skipped, Verdict
from podplan.analysis.summary import ClusterSummary
from podplan.model.words import counted, some
from podplan.report.text.page import WITHOUT_HINT, Cell, Page, Style, Styled, Subject, workload_title

_STYLES: dict[Severity, Style] = {"error": "bad", "warning": "caution", "note": "dim"}
_MAX_FINDINGS = 30
_LONGEST_REPLAY, _LONGEST_LOGGED_REPLAY = 1_000, 10_000
"""In characters. A log gets more than a screen or a comment does, since its reader cannot just run `check` again."""


def replay_command(finding: Finding, inputs: Sequence[str] = ()) -> str | None:
    """Return the `what-if` command that reproduces a finding. `inputs` name the cluster and the manifests."""
    if not finding.steps and not finding.choices:
        return None
    choices = ["--choices", ",".join(finding.choices)] if finding.choices else []
    return shlex.join(["podplan", "what-if", *inputs, *choices, *finding.steps])


def _source_of(finding: Finding) -> str | None:
    """Return the place in the manifests, like `web.yaml:12`."""
    return f"{finding.file}:{finding.line}" if finding.file and finding.line else finding.file


def _assumed_by_proofs(result: CheckResult) -> str:
    proofs = (verdict for verdict in result.verdicts if verdict.verdict == "proved absent")
    return "; ".join(dict.fromkeys(sentence for verdict in proofs for sentence in verdict.assumptions))


def undecided_message(verdict: Verdict) -> str:
    return f"undecided: the search of ties stopped after {counted(verdict.states, 'state')}; --budget raises the limit"


def details(finding: Finding, inputs: Sequence[str] = ()) -> str:
    """Return the message, the fix and the replay as plain text, for the formats that CI reads."""
    lines = [f"{workload_title(finding.namespace, finding.workload)}: {finding.message}"]
    if finding.fix:
        lines += ["; ".join([f"Fix: {finding.fix.summary}", *finding.fix.moves]), *finding.fix.steps]
    lines += [f"Replay: {command}" for command in _replays([finding], inputs, _LONGEST_LOGGED_REPLAY, every=False)]
    return "\n".join(lines)


def by_cause(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group the findings that have one cause. The first of a group is as severe as any."""
    groups: dict[tuple[str, str, str], list[Finding]] = {}
    for finding in findings:
        key = finding.namespace, finding.workload, finding.same_cause_as or finding.rule
        groups.setdefault(key, []).append(finding)
    return list(groups.values())


def _totals(result: CheckResult) -> str:
    """Count the causes by severity, and the undecided searches: `2 errors, 1 warning`."""
    counts = Counter(first.severity for first, *_ in by_cause(result.findings))
    total = ", ".join(counted(counts[one], one) for one in _STYLES if counts[one]) or "no findings"
    if undecided := result.undecided():
        total += f"; {len(undecided):,} of the searches undecided"
    if left_out := result.cluster.not_checked:
        total += f"; {counted(len(left_out), 'resource')} not checked"
    return total


def headline(result: CheckResult) -> str:
    return f"Checked {counted(len(result.workloads), 'workload')}: {_totals(result)}"


def _replays(findings: Sequence[Finding], inputs: Sequence[str], longest: int, *, every: bool) -> list[str]:
    """Return the command that reproduces a cause's first finding or, with `every`, each of its findings."""
    commands = filter(None, (replay_command(finding, inputs) for finding in (findings if every else findings[:1])))
    too_long = "# the command is long: --all shows it, and -o json has its steps"
    return [command if every or len(command) <= longest else too_long for command in dict.fromkeys(commands)]


def _left_out(result: CheckResult, *, every: bool) -> Iterator[str]:
    """Yield a sentence for each reason to skip a rule, and for the findings that do not fail the run."""
    by_reason: dict[str, list[Skipped]] = {}
    for one in result.skipped:
        by_reason.setdefault(one.reason, []).append(one)
    for reason, skipped in by_reason.items():
        rules = dict.fromkeys(one.rule for one in skipped)
        workloads = dict.fromkeys(workload_title(one.namespace or "", one.workload) for one in skipped if one.workload)
        whom = f" for {some(list(workloads), width=60, every=every)}" if workloads else ""
        yield f"Skipped {', '.join(rules)}{whom}: {reason}."
    undecided = [f"{one.rule} in {workload_title(one.namespace, one.workload)}" for one in result.undecided()]
    if undecided:
        yield f"Undecided: {some(undecided, width=100, every=every)}; --budget raises the limit."
    for title, findings in (("Waived", result.waived), ("Already there", result.already_there)):
        if said := [f"{finding.rule} in {workload_title(finding.namespace, finding.workload)}" for finding in findings]:
            yield f"{title}: {some(said, width=100, every=every)}."


def _subject_of(finding: Finding) -> Subject:
    return Subject(workload=f"{finding.namespace}/{finding.workload}", nodes=finding.nodes, rule=finding.rule)


def _write_cause(page: Page, findings: Sequence[Finding], inputs: Sequence[str], longest: int, every: bool) -> None:
    """Write the findings of one cause: the first in full, and what the others add."""
    first, *others = findings
    title = workload_title(first.namespace, first.workload)
    if first.same_cause_as:  # the cause is on the terminal already
        for finding in findings:
            label = Styled(f"{finding.rule}, with the same cause as {finding.same_cause_as} in {title}: ", "dim")
            page.prose(label, finding.message, label="  Also    ")
        return
    where = f"  {source}" if (source := _source_of(first)) else ""
    rules = ", ".join(finding.rule for finding in findings)
    broken = Styled(f"{first.severity} {rules}", _STYLES[first.severity])
    page.entry(broken, "  ", Styled(title, "bold"), Styled(where, "dim"), subject=_subject_of(first))
    page.prose(first.message, label="  ")
    if fix := next((finding.fix for finding in findings if finding.fix), None):
        page.prose("; ".join([f"{fix.summary} (tried)", *fix.moves]), label=Styled("  Fix     ", "good"))
        page.commands(fix.steps, label=" " * 10)
    for finding in others:
        page.prose(f"{finding.rule}: {finding.message}", label="  Also    ")
    for command in _replays(findings, inputs, longest, every=every):
        page.commands([Styled(command, "dim")], label=Styled("  Replay  ", "dim"))


def _conclusions(verdicts: list[Verdict]) -> Cell:
    """Sum up how one rule's searches of the scheduler's ties ended."""
    counts = Counter(verdict.verdict for verdict in verdicts)
    said = ", ".join(f"{count:,} {verdict}" if len(verdicts) > 1 else verdict for verdict, count in counts.items())
    return Styled(said, "caution" if "not found within the budget" in counts else "plain")


def _write_coverage(page: Page, result: CheckResult) -> None:
    """Write what each rule covered, and what the proofs assume."""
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
    page.section("Rules", "detail")
    if rows:
        page.table(rows, ["RULE", "RESULT", "CHECKED", "TIES" if result.verdicts else ""])
    page.gap()
    if assumed := _assumed_by_proofs(result):
        page.prose(Styled(f"Proofs assume: {assumed}.", "dim"))


def _styled_headline(result: CheckResult) -> Styled:
    if not result.workloads or not result.checked:
        return Styled("Nothing was checked", "caution")
    found = {finding.severity for finding in result.findings}
    if "error" in found:
        return Styled(headline(result), "bad")
    in_doubt = result.undecided() or result.cluster.not_checked
    return Styled(headline(result), "caution" if "warning" in found or in_doubt else "good")


def _write_omitted_count(page: Page, causes: int) -> None:
    if causes > _MAX_FINDINGS:
        page.line(f"And {counted(causes - _MAX_FINDINGS, 'more finding')}; --all lists them.")


def write_check(page: Page, result: CheckResult, inputs: Sequence[str], *, every: bool) -> None:
    """Write a finished check for Markdown or HTML, which always say what each rule covered."""
    page.headline(*_styled_headline(result))
    page.header(result.cluster)
    page.section("Findings")
    causes = by_cause(result.findings)
    for findings in causes if every else causes[:_MAX_FINDINGS]:
        _write_cause(page, findings, inputs, _LONGEST_REPLAY, every)
    if not every:
        _write_omitted_count(page, len(causes))
    _write_coverage(page, result)
    for sentence in _left_out(result, every=every):
        page.prose(sentence)


class CheckWriter:
    """Writes the report for a terminal, either whole or with each finding as soon as it is found."""

    def __init__(self, inputs: Sequence[str] = (), *, every: bool, to_log: bool = False) -> None:
        self._inputs, self._every = inputs, every
        self._longest_replay = _LONGEST_LOGGED_REPLAY if to_log else _LONGEST_REPLAY
        self._header: ClusterSummary | None = None
        self._findings = self._causes = 0

    def write_findings(self, page: Page, cluster: ClusterSummary, findings: Sequence[Finding]) -> None:
        """Write the next findings, grouped by cause."""
        self._findings += len(findings)
        for group in by_cause(findings):
            if not group[0].same_cause_as:
                self._causes += 1
            if self._every or self._causes <= _MAX_FINDINGS:
                self._begin_paragraph(page, cluster)
                _write_cause(page, group, self._inputs, self._longest_replay, self._every)

    def write_rest(self, page: Page, result: CheckResult, *, interrupted: bool = False) -> None:
        """Write the findings that are not written yet, what was left out, and the totals."""
        self.write_findings(page, result.cluster, result.findings[self._findings :])
        header = self._begin_paragraph(page, result.cluster)
        for assumption in result.cluster.assumptions:
            if assumption not in header.assumptions:  # it came up after the header was printed
                page.prose(Styled(assumption, "dim"), label=Styled("Assumed: ", "dim"))
        if result.cluster.optional and not header.optional:
            page.line(Styled(f"{'':9}{WITHOUT_HINT}", "dim"))
        if self._every:
            _write_coverage(page, result)
        else:
            _write_omitted_count(page, self._causes)
        for sentence in _left_out(result, every=self._every):
            page.prose(Styled(sentence, "dim"))
        page.line(Styled(f"Interrupted: {_totals(result)} so far." if interrupted else f"{headline(result)}.", "bold"))

    def _begin_paragraph(self, page: Page, cluster: ClusterSummary) -> ClusterSummary:
        """Write the header the first time, and a blank line after that. Return the header that was written."""
        if self._header is None:
            self._header = cluster
            page.header(cluster)
        else:
            page.line()
        return self._header
