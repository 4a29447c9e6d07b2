"""The latest lines of the sandbox's timeline."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from podplan.analysis.timeline import timeline_of
from podplan.cluster.plane import Change, Event
from podplan.report.html.lines import Line, lines_of
from podplan.sandbox.session import Session

if TYPE_CHECKING:
    from podplan.verbs.steps import StepResult

_KEPT = 200


class Journal:
    def __init__(self, session: Session) -> None:
        self.written = 0
        self._session = session
        self._lines: list[Line] = []
        session.subscribe(self._tell)

    def after(self, seen: int) -> list[Line]:
        """The lines that follow the first so many, as far as they are kept."""
        return self._lines[max(len(self._lines) - (self.written - seen), 0) :]

    def run(self, line: str) -> "StepResult":
        """Runs a step, and enters it ahead of what it brought about."""
        self._session.catch_up()
        before = self.written
        result = self._session.step(line)
        entered = Line(result.start, line, tone="" if result.ok else "bad", step=True)
        self._lines.insert(len(self._lines) - len(self.after(before)), entered)
        self._count(1)
        return result

    def _tell(self, changes: Sequence[Change], events: Sequence[Event]) -> None:
        lines = list(lines_of(timeline_of(self._session.plane, changes, events)))
        self._lines += lines
        self._count(len(lines))

    def _count(self, more: int) -> None:
        self.written += more
        del self._lines[:-_KEPT]
