"""The timeline on the sandbox's page."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from podplan.analysis.timeline import timeline_of
from podplan.cluster.plane import Event, WatchEvent
from podplan.model.words import span
from podplan.report.text.page import Styled, TimelineRow
from podplan.report.text.timeline import rows_of
from podplan.sandbox.session import Session

if TYPE_CHECKING:
    from podplan.steps.runner import StepResult

_MAX_LINES = 5000


def _when(seconds: float) -> str:
    """Return a time in whole seconds, as the page's clock shows it."""
    return f"+{span(int(seconds))}"


class PageTimeline:
    """The newest `_MAX_LINES` lines that describe the cluster's changes and the page's steps."""

    def __init__(self, session: Session) -> None:
        self.written = 0
        """How many lines there have ever been."""
        self._session = session
        self._lines: list[TimelineRow] = []
        session.subscribe(self._on_changes)

    def after(self, seen: int) -> list[TimelineRow]:
        """Return the lines after the first `seen`, as far as they are kept."""
        return self._lines[max(len(self._lines) - (self.written - seen), 0) :]

    def run(self, line: str) -> "StepResult":
        """Run a step, and put its line before those of its effects."""
        self._session.catch_up()
        before = self.written
        result = self._session.step(line)
        command = Styled(f"$ {result.redacted_command}", "bold" if result.ok else "bad")
        entered = TimelineRow(result.start, _when(result.start), "", command, is_step=True)
        self._lines.insert(len(self._lines) - len(self.after(before)), entered)
        self._count_and_trim(1)
        return result

    def _on_changes(self, changes: Sequence[WatchEvent], events: Sequence[Event]) -> None:
        by_instant = groupby(timeline_of(self._session.plane, changes, events), lambda entry: entry.seconds)
        lines = [row for _, entries in by_instant for row in rows_of(list(entries), every=False)]
        self._lines += [row._replace(when=_when(row.seconds)) for row in lines]
        self._count_and_trim(len(lines))

    def _count_and_trim(self, more: int) -> None:
        self.written += more
        del self._lines[:-_MAX_LINES]
