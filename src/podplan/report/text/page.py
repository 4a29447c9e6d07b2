"""Text for a terminal. All output is written through `Page` or `escape_controls`, which escape control characters."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import click

from podplan.analysis.summary import ClusterSummary
from podplan.model.words import counted

Style = Literal["plain", "bold", "dim", "good", "bad", "caution"]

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


class Page:
    """Lines of text, collected so that they can be printed together. Users' text can be added as it is."""

    def __init__(self, *, colour: bool) -> None:
        self._colour = colour
        self._lines: list[str] = []

    def __str__(self) -> str:
        return "\n".join(self._lines).rstrip() + "\n" if self._lines else ""

    def _paint(self, cell: Cell) -> str:
        text, style = Styled(cell, "plain") if isinstance(cell, str) else cell
        text = escape_controls(text)
        if not self._colour or style == "plain" or not text:
            return text
        if style in _COLOURS:
            return click.style(text, fg=_COLOURS[style])
        return click.style(text, bold=True) if style == "bold" else click.style(text, dim=True)

    def line(self, *cells: Cell) -> None:
        self._lines.append("".join(self._paint(cell) for cell in cells).rstrip())

    def gap(self) -> None:
        """Add a blank line, unless the page is empty or already ends with one."""
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def table(self, rows: Iterable[Sequence[Cell]], head: Sequence[str] = (), indent: int = 0) -> None:
        """Add rows with aligned columns."""
        import tabulate  # slow to import, and only text output needs it

        if head:
            rows = [[Styled(title, "dim") for title in head], *rows]
        cells = [[self._paint(cell) for cell in row] for row in rows]
        table = tabulate.tabulate(cells, tablefmt=tabulate.simple_separated_format("   "), disable_numparse=True)
        self._lines += [(" " * indent + line).rstrip() for line in table.splitlines()]

    def header(self, setting: ClusterSummary) -> None:
        """Add the lines that start every answer: the cluster, and what was assumed."""
        size = f"{counted(setting.nodes, 'node')}, {counted(setting.pods, 'pod')}"
        if setting.source == "built-in":
            size = "1 control plane, 3 workers"
        self.line(Styled(f"Cluster: {setting.source} ({size}), Kubernetes {setting.kubernetes}", "dim"))
        for number, assumption in enumerate(setting.assumptions):
            self.line(Styled(f"{'Assumed:' if number == 0 else '':9}{assumption}", "dim"))
        if any(assumption.endswith("]") for assumption in setting.assumptions):
            self.line(Styled(f"{'':9}(--without NAME drops the assumption marked [NAME])", "dim"))
        self.gap()


def workload_title(namespace: str, workload: str) -> str:
    """Return a workload's name, with its namespace unless that is `default`."""
    return workload if namespace in ("", "default") else f"{workload} in {namespace}"
