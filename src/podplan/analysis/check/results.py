"""What `check` answers."""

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
    """What else the steps do, including all the harm."""


class Finding(Struct, frozen=True, kw_only=True):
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


class Verdict(Struct, frozen=True):
    """How a search of the ties ended, for one workload."""

    rule: str
    namespace: str
    workload: str
    verdict: Conclusion
    states: int
    assumptions: list[str]


class Checked(Struct, frozen=True):
    rule: str
    summary: str


class Skipped(Struct, frozen=True):
    rule: str
    reason: str
    namespace: str | None = None
    workload: str | None = None


class Subject(Struct, frozen=True):
    namespace: str
    workload: str


class CheckResult(Struct, frozen=True):
    cluster: ClusterSummary
    findings: list[Finding]
    waived: list[Finding]
    already_there: list[Finding]
    """What the cluster had before the manifests."""
    verdicts: list[Verdict]
    workloads: list[Subject]
    """Those that the manifests bear on or, with no manifests, all."""
    checked: list[Checked]
    skipped: list[Skipped]
    warnings: list[WarningSummary]

    def failing(self, threshold: Severity = "warning") -> list[Finding]:
        """The findings of at least this severity."""
        return [f for f in self.findings if SEVERITIES.index(f.severity) >= SEVERITIES.index(threshold)]
