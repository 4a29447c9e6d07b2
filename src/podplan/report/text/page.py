"""Text for a terminal. All output is written through `Page` or `escape_controls`, which escape control characters."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import click

from podplan.analysis.summary import ClusterSummary
from podplan.model.words import counted

Style = Literal["plain", "bold", "dim", "good", "bad", "caution"]

LOG_WIDTH = 160
"""The width of text that goes to a file or a pipe."""

_MIN_WIDTH, _COLUMN_GAP = 30, "   "
_WORD = re.compile(r"(?:`[^`]*`|\S)+")  # a command in backquotes counts as one word
_COLOURS = {"good": "green", "bad": "red", "caution": "yellow"}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff\ufeff]")
"""C0 and C1 controls, bidirectional and zero-width controls, line separators and lone surrogates."""


class Styled(NamedTuple):
    """A piece of text, and the style that it has where there is colour."""

    text: str
    style: Style


Cell = str | Styled


def escape_controls(text: str) -> str:
    """Return the text with each character that could command a terminal written as an escape, such as `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _styled(cell: Cell) -> Styled:
    """Return the cell with its control characters escaped."""
    text, style = Styled(cell, "plain") if isinstance(cell, str) else cell
    return Styled(escape_controls(text), style)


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


class Page:
    """Lines of text, collected so that they can be printed together. Users' text can be added as it is."""

    def __init__(self, *, colour: bool, width: int = LOG_WIDTH) -> None:
        self._colour, self._width = colour, width
        self._lines: list[str] = []

    def __str__(self) -> str:
        return "\n".join(self._lines).rstrip() + "\n" if self._lines else ""

    def _paint(self, cell: Cell) -> str:
        text, style = _styled(cell)
        if not self._colour or style == "plain" or not text:
            return text
        if style in _COLOURS:
            return click.style(text, fg=_COLOURS[style])
        return click.style(text, bold=True) if style == "bold" else click.style(text, dim=True)

    def _wrap(self, cells: Sequence[Cell], margin: int) -> list[str]:
        """Return the cells as painted lines that fit to the right of a margin."""
        parts, lines = [_styled(cell) for cell in cells], []
        for start, end in _line_spans("".join(part.text for part in parts), max(self._width - margin, _MIN_WIDTH)):
            line, offset = "", 0
            for text, style in parts:
                line += self._paint(Styled(text[max(start - offset, 0) : max(end - offset, 0)], style))
                offset += len(text)
            lines.append(line)
        return lines or [""]

    def line(self, *cells: Cell) -> None:
        """Add one line, however long, as a command needs."""
        self._lines.append("".join(self._paint(cell) for cell in cells).rstrip())

    def prose(self, *cells: Cell, label: Cell = "") -> None:
        """Add text that is wrapped to the page, to the right of a label or an indent."""
        margin = len(_styled(label).text)
        first, *rest = self._wrap(cells, margin)
        self._lines += [(self._paint(label) + first).rstrip(), *(" " * margin + line for line in rest)]

    def gap(self) -> None:
        """Add a blank line, unless the page is empty or already ends with one."""
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def table(self, rows: Iterable[Sequence[Cell]], head: Sequence[str] = (), indent: int = 0) -> None:
        """Add rows with aligned columns. The last column is wrapped to the page."""
        import tabulate  # slow to import, and only text output needs it

        if head:
            rows = [[Styled(title, "dim") for title in head], *rows]
        rows = list(rows)
        widths = [max(len(_styled(cell).text) for cell in column) for column in zip(*rows, strict=False)]
        margin = indent + sum(width + len(_COLUMN_GAP) for width in widths[:-1])
        cells = []
        for *leading, last in rows:
            first, *rest = self._wrap([last], margin)
            cells += [[*map(self._paint, leading), first], *([*("" for _ in leading), line] for line in rest)]
        layout = tabulate.simple_separated_format(_COLUMN_GAP)
        table = tabulate.tabulate(cells, tablefmt=layout, disable_numparse=True)
        self._lines += [(" " * indent + line).rstrip() for line in table.splitlines()]

    def header(self, setting: ClusterSummary) -> None:
        """Add the lines that start every answer: the cluster, and what was assumed."""
        self.line(Styled(f"Cluster: {cluster_title(setting)}", "dim"))
        for number, assumption in enumerate(setting.assumptions):
            self.prose(Styled(assumption, "dim"), label=Styled(f"{'' if number else 'Assumed:':9}", "dim"))
        if setting.optional:
            self.line(Styled(f"{'':9}(--without NAME drops the assumption marked [NAME])", "dim"))
        self.gap()


def cluster_title(cluster: ClusterSummary) -> str:
    """Return a cluster's source, size and version."""
    size = f"{counted(cluster.nodes, 'node')}, {counted(cluster.pods, 'pod')}"
    if cluster.source == "built-in":
        size = "1 control plane, 3 workers"
    return f"{cluster.source} ({size}), Kubernetes {cluster.kubernetes}"


def workload_title(namespace: str, workload: str) -> str:
    """Return a workload's name, with its namespace unless that is `default`."""
    return workload if namespace in ("", "default") else f"{workload} in {namespace}"
