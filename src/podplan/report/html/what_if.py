"""The HTML report of `what-if`, whose map replays the run."""

from podplan.analysis.what_if import WhatIf, redacted
from podplan.cluster.plane import ControlPlane
from podplan.report.html.replay import replay_of
from podplan.report.html.report import html_report
from podplan.report.text.page import Page
from podplan.report.text.what_if import write_what_if
from podplan.report.text.what_if_timeline import write_timeline


def what_if_report(plane: ControlPlane, result: WhatIf) -> bytes:
    """Return the report of a run, with its steps redacted. `plane` is in its final state."""
    result = redacted(result)
    replay = replay_of(plane, result)

    def write(page: Page) -> None:
        write_timeline(page, result, every=False)  # a summary, ahead of the timeline of every event
        write_what_if(page, result, every=True)

    changed = (each for each in replay.plots if not each.workload.startswith("DaemonSet/"))
    featured = [f"{each.namespace}/{each.workload}" for each in changed]
    return html_report("what-if", write, plane, result.warnings, featured=featured, replay=replay)
