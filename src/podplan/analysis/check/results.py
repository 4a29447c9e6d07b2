"""The result of `check`. The fields are its JSON."""

from typing import Literal

from msgspec import Struct

from podplan.analysis.summary import ClusterSummary, WarningSummary

Severity = Literal["note", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = ("note", "warning", "error")

Conclusion = Literal["found", "proved absent", "not found within the budget"]


class TriedFix(Struct, frozen=True):
    """A change that removed a finding on a fork of the cluster."""

    summary: str
    steps: list[str]
    moves: list[str] = []
    """The side effects of the steps."""


class Finding(Struct, frozen=True, kw_only=True):
    """A fault that one rule has found in one workload."""

    rule: str
    severity: Severity
    namespace: str
    workload: str
    message: str
    file: str | None = None
    line: int | None = None
    steps: list[str] = []
    choices: list[str] = []
    """With `steps`, what `what-if --choices` replays to the fault."""
    nodes: list[str] = []
    """The nodes that the message is about."""
    fix: TriedFix | None = None
    same_cause_as: str | None = None
    """The rule of this workload's first finding with the same cause, if this is a later one."""


class Verdict(Struct, frozen=True):
    """How a search of the ties ended, for one workload."""

    rule: str
    namespace: str
    workload: str
    verdict: Conclusion
    states: int
    assumptions: list[str]


class Checked(Struct, frozen=True):
    """What one rule covered."""

    rule: str
    summary: str


class Skipped(Struct, frozen=True):
    """A rule that was not run, for one workload or at all."""

    rule: str
    reason: str
    namespace: str | None = None
    workload: str | None = None


class CheckedWorkload(Struct, frozen=True):
    """A workload that every rule checks."""

    namespace: str
    workload: str


class CheckResult(Struct, frozen=True):
    """All that one `check` found and covered."""

    cluster: ClusterSummary
    findings: list[Finding]
    waived: list[Finding]
    already_there: list[Finding]
    """The faults that were seen, but that the manifests do not cause."""
    verdicts: list[Verdict]
    workloads: list[CheckedWorkload]
    """Those that the manifests bear on or, with no manifests, all."""
    checked: list[Checked]
    skipped: list[Skipped]
    warnings: list[WarningSummary]

    def failing(self, threshold: Severity = "warning") -> list[Finding]:
        """Return the findings of at least this severity."""
        return [f for f in self.findings if SEVERITIES.index(f.severity) >= SEVERITIES.index(threshold)]

    def undecided(self) -> list[Verdict]:
        """Return the searches that stopped with neither a fault nor a proof."""
        return [verdict for verdict in self.verdicts if verdict.verdict == "not found within the budget"]
