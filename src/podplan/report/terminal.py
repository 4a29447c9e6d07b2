"""Draws a page as text for a terminal, a file or a pipe."""

import re
from collections.abc import Iterable, Iterator, Sequence

import click

from podplan.analysis.summary import ClusterSummary
from podplan.report.text.page import (
    WITHOUT_HINT,
    Block,
    CommandLines,
    Entry,
    Gap,
    Header,
    Page,
    Paragraph,
    Styled,
    Table,
    Timeline,
    TimelineRow,
    cluster_title,
    text_of,
)

LOG_WIDTH = 160
"""The width of text that goes to a file or a pipe."""

_MIN_WIDTH, _MAX_SUBJECT_WIDTH, _COLUMN_GAP = 30, 44, "   "
_WORD = re.compile(r"(?:`[^`]*`|\S)+")  # a command in backquotes counts as one word
_COLOURS = {"good": "green", "bad": "red", "caution": "yellow"}


def _line_spans(text: str, width: int) -> Iterator[tuple[int, int]]:
    """Yield where each line starts and ends. A line ends with a clause if it can, so that a search finds a phrase."""
    words = list(_WORD.finditer(text))
    while words:
        start = words[0].start()
        fitting = [word for word in words[:width] if word.end() - start <= width] or words[:1]
        last = fitting[-1]
        if last is not words[-1]:
            clause_ends = [word for word in fitting if word[0][-1] in ",;:." and word.end() - start > width // 2]
            last = clause_ends[-1] if clause_ends else last
        yield start, last.end()
        del words[: fitting.index(last) + 1]


def _header_blocks(cluster: ClusterSummary) -> list[Block]:
    page = Page()
    page.line(Styled(f"Cluster: {cluster_title(cluster)}", "dim"))
    for number, assumption in enumerate(cluster.assumptions):
        page.prose(Styled(assumption, "dim"), label=Styled(f"{'' if number else 'Assumed:':9}", "dim"))
    if cluster.optional:
        page.line(Styled(f"{'':9}{WITHOUT_HINT}", "dim"))
    return page.sections[0].blocks


class Terminal:
    """A width to wrap text to, and whether there is colour."""

    def __init__(self, *, colour: bool, width: int = LOG_WIDTH) -> None:
        self._colour, self._width = colour, width

    def draw(self, page: Page) -> str:
        """Return the page's sections in the order in which they were written."""
        lines: list[str] = []
        for section in page.sections:
            self._extend(lines, section.blocks)
        return "\n".join(lines).rstrip() + "\n" if lines else ""

    def timeline(self, rows: Sequence[TimelineRow]) -> Iterator[str]:
        """Yield a line for each row. A time is not repeated."""
        time_width = max(len(row.when) for row in rows)
        subject_width = min(max(len(row.subject) for row in rows), _MAX_SUBJECT_WIDTH)
        last = ""
        for row in rows:
            time = "" if row.when == last and not row.is_step else row.when
            indent = "  " if row.is_step else "    "
            subject = f"{row.subject:{subject_width}}   " if row.subject else ""
            yield self._line([Styled(time.ljust(time_width), "dim"), Styled(indent + subject, "plain"), row.what])
            last = row.when

    def _extend(self, lines: list[str], blocks: Iterable[Block]) -> None:
        for block in blocks:
            match block:
                case Gap():
                    if lines and lines[-1]:
                        lines.append("")
                case Header():
                    self._extend(lines, _header_blocks(block.cluster))
                case Entry():
                    lines.append(self._line(block.title))
                    self._extend(lines, block.blocks)
                case Paragraph():
                    lines += self._paragraph(block)
                case CommandLines():
                    lines += [self._line([block.label, line]) for line in block.lines]
                case Table():
                    lines += self._table(block)
                case Timeline():
                    lines += self.timeline(block.rows)

    def _paint(self, span: Styled) -> str:
        text, style = span
        if not self._colour or style == "plain" or not text:
            return text
        if style in _COLOURS:
            return click.style(text, fg=_COLOURS[style])
        return click.style(text, bold=True) if style == "bold" else click.style(text, dim=True)

    def _line(self, spans: Iterable[Styled]) -> str:
        return "".join(map(self._paint, spans)).rstrip()

    def _wrap(self, spans: Sequence[Styled], margin: int) -> list[str]:
        """Return the spans as painted lines that fit to the right of a margin."""
        lines = []
        for start, end in _line_spans(text_of(spans), max(self._width - margin, _MIN_WIDTH)):
            line, offset = "", 0
            for text, style in spans:
                line += self._paint(Styled(text[max(start - offset, 0) : max(end - offset, 0)], style))
                offset += len(text)
            lines.append(line)
        return lines or [""]

    def _paragraph(self, paragraph: Paragraph) -> list[str]:
        if not paragraph.wraps:
            return [self._line(paragraph.spans)]
        margin = len(paragraph.label.text)
        first, *rest = self._wrap(paragraph.spans, margin)
        return [(self._paint(paragraph.label) + first).rstrip(), *(" " * margin + line for line in rest)]

    def _table(self, table: Table) -> list[str]:
        import tabulate  # slow to import, and only text output needs it

        rows = table.rows
        if table.head:
            rows = [[Styled(title, "dim") for title in table.head], *rows]
        widths = [max(len(cell.text) for cell in column) for column in zip(*rows, strict=False)]
        margin = table.indent + sum(width + len(_COLUMN_GAP) for width in widths[:-1])
        cells = []
        for *leading, last in rows:
            first, *rest = self._wrap([last], margin)
            cells += [[*map(self._paint, leading), first], *([*("" for _ in leading), line] for line in rest)]
        layout = tabulate.simple_separated_format(_COLUMN_GAP)
        text = tabulate.tabulate(cells, tablefmt=layout, disable_numparse=True)
        return [(" " * table.indent + line).rstrip() for line in text.splitlines()]
