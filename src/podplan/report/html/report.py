"""An HTML report: a command's page, beside a map of the cluster."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct

from podplan.analysis.summary import ClusterSummary, WarningSummary, summarize_cluster
from podplan.analysis.why import Case
from podplan.cluster.plane import ControlPlane
from podplan.report.html.document import ASSETS, document
from podplan.report.html.explanations import PodExplanation, pod_explanations, waiting_cases
from podplan.report.html.frames import Frame, FrameBuilder
from podplan.report.html.replay import Replay
from podplan.report.text.page import Entry, Page, Section, Styled


class Scene(Struct, frozen=True):
    """The state of the cluster to which a finding's steps lead."""

    frame: Frame
    explanations: list[PodExplanation]


class Report(Struct, frozen=True, kw_only=True):
    """The data that a report's script draws."""

    command: str
    title: Styled
    summary: ClusterSummary
    warnings: list[WarningSummary]
    sections: list[Section]
    frame: Frame
    featured: list[str]
    """The keys of the workloads that it is about."""
    explanations: list[PodExplanation]
    scenes: Mapping[str, Scene]
    """By a finding's rule and the key of its workload, with a space between them."""
    replay: Replay | None


def html_report(
    command: str,
    write: Callable[[Page], None],
    plane: ControlPlane,
    warnings: Iterable[WarningSummary],
    *,
    featured: Iterable[str] = (),
    cases: Sequence[Case] | None = None,
    scenes: Mapping[str, Scene] | None = None,
    replay: Replay | None = None,
) -> bytes:
    """Return the page that `write` writes, with a map of `plane`. The script folds what is long, so cut nothing.

    The map lists first the workloads that the page's entries are about, and then the `featured`. It explains the pods
    of `cases`, which are by default the Pending ones.
    """
    page = Page()
    write(page)
    sections = page.by_rank()
    entries = (block for section in sections for block in section.blocks if isinstance(block, Entry))
    subjects = dict.fromkeys(entry.subject.workload for entry in entries if entry.subject.workload)
    if cases is None:
        cases = sorted(waiting_cases(plane), key=lambda case: workload_key(case) not in subjects)
    report = Report(
        command=command,
        title=page.title,
        summary=page.cluster or summarize_cluster(plane),
        warnings=list(warnings),
        sections=sections,
        frame=FrameBuilder(plane).whole(),
        featured=[*subjects, *featured],
        explanations=pod_explanations(plane, cases),
        scenes=scenes or {},
        replay=replay,
    )
    return document(f"podplan {command}: {page.title.text}", ASSETS / "report.bundle.js", report).content


def workload_key(case: Case) -> str:
    """Return `namespace/Kind/name`."""
    return f"{case.explanation.namespace}/{case.explanation.workload}"
