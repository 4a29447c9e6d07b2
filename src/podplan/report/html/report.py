"""The data of an HTML report, which its script draws."""

from collections.abc import Sequence

from msgspec import Struct

from podplan.analysis.fixes import Fix
from podplan.analysis.summary import ClusterSummary, WarningSummary
from podplan.report.html.document import ASSETS, document
from podplan.report.html.explanations import PodExplanation
from podplan.report.html.frames import Frame
from podplan.report.html.lines import Tone
from podplan.report.html.replay import Replay


class ClusterState(Struct, frozen=True):
    """Another state of the report's cluster, such as the one in which a finding shows."""

    frame: Frame
    verdicts: Sequence[PodExplanation]


class Item(Struct, frozen=True, kw_only=True):
    """A fault or a finding, in the list beside the map."""

    title: str
    label: str
    tone: Tone
    messages: Sequence[str] = ()
    workload: str | None = None
    """The key of the workload to show when it is chosen: `namespace/Kind/name`."""
    pod: str | None = None
    """The key of a pod to explain in place of that."""
    nodes: Sequence[str] = ()
    source: str | None = None
    replay: str | None = None
    """The command that leads to it."""
    scene: ClusterState | None = None
    fix: Fix | None = None


class Section(Struct, frozen=True):
    """A table of details at the foot of the report: a title, and rows of a name and a text."""

    title: str
    rows: list[tuple[str, str]]


class Report(Struct, frozen=True, kw_only=True):
    """Everything that one report shows."""

    command: str
    headline: str
    tone: Tone
    setting: ClusterSummary
    warnings: list[WarningSummary]
    frame: Frame
    featured: list[str]
    """The keys of the workloads that it is about."""
    items: list[Item]
    verdicts: Sequence[PodExplanation] = ()
    sections: Sequence[Section] = ()
    replay: Replay | None = None

    def html(self) -> bytes:
        return document(f"podplan {self.command}: {self.headline}", ASSETS / "report.bundle.js", self).content
