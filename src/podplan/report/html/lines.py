"""Turns timeline entries into the rows that a page lists."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal

from msgspec import Struct

from podplan.analysis.timeline import TimelineEntry
from podplan.report.text.timeline import rows_of

Tone = Literal["good", "caution", "bad", ""]

_TONES: dict[str, Tone] = {"good": "good", "caution": "caution", "bad": "bad"}


class TimelineRow(Struct, frozen=True):
    """One row of a page's timeline."""

    seconds: float
    text: str
    subject: str = ""
    tone: Tone = ""
    step: bool = False


def lines_of(entries: Iterable[TimelineEntry]) -> Iterator[TimelineRow]:
    """Yield a row for each step, and for each group of similar entries within one instant."""
    for (seconds, step), run in groupby(entries, lambda entry: (entry.seconds, entry.kind == "step")):
        if step:
            yield from (TimelineRow(seconds, entry.text, step=True) for entry in run)
        else:
            for row in rows_of(list(run), every=False):
                yield TimelineRow(seconds, row.what.text, row.subject, _TONES.get(row.what.style, ""))
