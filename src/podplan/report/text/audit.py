"""The text output of `audit`."""

from podplan.analysis.audit import Audit, Difference, Stranded
from podplan.model.words import counted, some
from podplan.report.text.page import Page, Styled, workload_title

_MAX_SHOWN = 20


def _write_title(page: Page, found: Difference | Stranded, every: bool) -> None:
    names = "" if found.workload.startswith("Pod/") else f": {some(found.pods, width=70, every=every)}"
    page.gap()
    page.line("  ", Styled(workload_title(found.namespace, found.workload), "bold"), names)


def _write_omitted_count(page: Page, count: int, every: bool) -> None:
    if count > _MAX_SHOWN and not every:
        page.gap()
        page.line(Styled(f"  and {count - _MAX_SHOWN:,} more; see --all", "dim"))


def write_audit(page: Page, audit: Audit, *, every: bool) -> None:
    """Write the differences, and the pods that could not be rescheduled. With `every`, leave none out."""
    page.header(audit.cluster)
    checked, shown = audit.checked, None if every else _MAX_SHOWN
    scope = f"{checked.pending:,} Pending and {counted(checked.running, 'running pod')}"
    if differing := sum(len(difference.pods) for difference in audit.differences):
        page.line(Styled(f"podplan and the cluster differ on {differing:,}", "bad"), f" of {scope}:")
    else:
        page.line(Styled("podplan and the cluster agree", "good"), f" on {scope}.")
    for difference in audit.differences[:shown]:
        _write_title(page, difference, every)
        rows = [("cluster", difference.recorded), ("podplan", difference.podplan), ("likely", difference.cause)]
        page.table([[Styled(label, "dim"), text] for label, text in rows], indent=4)
    _write_omitted_count(page, len(audit.differences), every)
    if checked.untried:
        page.gap()
        page.line(f"Not compared: {counted(checked.untried, 'Pending pod')} that no scheduler has tried.")
    page.gap()
    if stranded := len({(found.namespace, name) for found in audit.stranded for name in found.pods}):
        page.line(Styled(f"{counted(stranded, 'running pod')} could not come back if deleted:", "caution"))
    elif checked.running:
        page.line("Each running pod would find a node again if it were deleted.")
    for found in audit.stranded[:shown]:
        _write_title(page, found, every)
        page.prose(found.message, label="    ")
    _write_omitted_count(page, len(audit.stranded), every)
