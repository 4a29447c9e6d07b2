"""Text for a terminal. Everything goes through here, so no control character from the input gets out."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from podplan.analysis.setting import Setting
from podplan.model.words import counted

Style = Literal["plain", "bold", "dim", "good", "bad", "caution"]

_CODES = {"bold": "1", "dim": "2", "good": "32", "bad": "31", "caution": "33"}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff\ufeff]")
"""C0 and C1 controls, bidirectional and zero-width controls, line separators and lone surrogates."""


class Styled(NamedTuple):
    text: str
    style: Style


Cell = str | Styled


def harmless(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _styled(cell: Cell) -> Styled:
    return Styled(harmless(cell), "plain") if isinstance(cell, str) else Styled(harmless(cell.text), cell.style)


class Page:
    def __init__(self, *, colour: bool) -> None:
        self._colour = colour
        self._lines: list[str] = []

    def __str__(self) -> str:
        return "\n".join(self._lines).rstrip() + "\n" if self._lines else ""

    def _paint(self, cell: Styled) -> str:
        plain = not self._colour or cell.style == "plain" or not cell.text
        return cell.text if plain else f"\x1b[{_CODES[cell.style]}m{cell.text}\x1b[0m"

    def line(self, *cells: Cell) -> None:
        self._lines.append("".join(self._paint(_styled(cell)) for cell in cells).rstrip())

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def table(self, rows: Iterable[Sequence[Cell]], head: Sequence[str] = (), indent: int = 0) -> None:
        cells = [[_styled(cell) for cell in row] for row in rows]
        if head:
            cells.insert(0, [_styled(Styled(title, "dim")) for title in head])
        widths = [max(len(cell.text) for cell in column) for column in zip(*cells, strict=True)]
        for row in cells:
            padded = (
                self._paint(cell) + " " * (width - len(cell.text)) for cell, width in zip(row, widths, strict=True)
            )
            self._lines.append((" " * indent + "   ".join(padded)).rstrip())

    def header(self, setting: Setting) -> None:
        size = f"{counted(setting.nodes, 'node')}, {counted(setting.pods, 'pod')}"
        size = "1 control plane, 3 workers" if setting.source == "built-in" else size
        self.line(Styled(f"Cluster: {setting.source} ({size}), Kubernetes {setting.kubernetes}", "dim"))
        for number, assumption in enumerate(setting.assumptions):
            self.line(Styled(f"{'Assumed:' if number == 0 else '':9}{assumption}", "dim"))
        if any(assumption.endswith("]") for assumption in setting.assumptions):
            self.line(Styled(f"{'':9}(--without NAME drops the assumption marked [NAME])", "dim"))
        self.gap()


def listed(names: Sequence[str], width: int = 40, *, every: bool = False) -> str:
    """As many names as fit, and a count of the rest."""
    shown = len(names) if every else 1
    while shown < len(names) and len(", ".join(names[: shown + 1])) <= width:
        shown += 1
    rest = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {rest:,} more" if rest > 0 else "")


def titled(namespace: str, workload: str) -> str:
    return workload if namespace in ("", "default") else f"{workload} in {namespace}"
