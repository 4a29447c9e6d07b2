"""A report as sections of paragraphs, tables and commands.

Each command has one function that writes its result on a `Page`. The terminal, Markdown and HTML all draw that page,
so a fact that is written here appears in every form.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from msgspec import Struct

from podplan.analysis.summary import ClusterSummary
from podplan.model.words import counted, some
from podplan.simulator.load.loader import BUILT_IN

Style = Literal["plain", "bold", "dim", "good", "bad", "caution"]

Rank = Literal["answer", "detail", "evidence"]
"""How soon a reader needs a section. Markdown and HTML order sections by it."""

WITHOUT_HINT = "(--without NAME drops the assumption marked [NAME])"
"""It follows a list of assumptions that has an optional one."""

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


class Gap(Struct, tag=True):
    """A blank line in the terminal."""


class Header(Struct, tag=True):
    """The cluster, and what was assumed."""

    cluster: ClusterSummary


class Paragraph(Struct, tag=True):
    """Text, to the right of a label such as `Cause`. The label includes the terminal's indent."""

    label: Styled
    spans: list[Styled]
    wraps: bool


class CommandLines(Struct, tag=True):
    """Command lines that are run together. The label includes the terminal's indent."""

    label: Styled
    lines: list[Styled]


class Table(Struct, tag=True):
    """Rows of cells. A row whose first cell is empty continues the row above."""

    head: list[str]
    rows: list[list[Styled]]
    indent: int


class TimelineRow(NamedTuple):
    """One line of a timeline."""

    seconds: float
    when: str
    subject: str
    what: Styled
    is_step: bool = False


class Timeline(Struct, tag=True):
    """Steps and what followed them, in order."""

    rows: list[TimelineRow]


class Subject(Struct, frozen=True, kw_only=True):
    """What an entry is about, so that a map can show it."""

    workload: str | None = None
    """As `namespace/Kind/name`."""
    pod: str | None = None
    """As `namespace/name`."""
    nodes: Sequence[str] = ()
    rule: str | None = None
    """For a finding of `check`, its rule."""


class Entry(Struct, tag=True):
    """One fault, finding or explanation: a title, and the blocks that are indented under it."""

    title: list[Styled]
    subject: Subject
    blocks: list["Block"]


Block = Gap | Header | Paragraph | CommandLines | Table | Timeline | Entry


class Section(Struct):
    """Blocks under one heading."""

    title: str
    rank: Rank
    blocks: list[Block]


class Page:
    """Collects a report. Users' text can be added as it is: its control characters are escaped here."""

    def __init__(self) -> None:
        self.title = Styled("", "plain")
        self.cluster: ClusterSummary | None = None
        self.sections = [Section("", "answer", [])]
        self._entry: Entry | None = None

    def headline(self, text: str, style: Style) -> None:
        """Sum the report up in a line. It heads Markdown and HTML; the terminal does not print it."""
        self.title = _styled(Styled(text, style))

    def header(self, cluster: ClusterSummary) -> None:
        """Add what starts every answer: the cluster, and what was assumed."""
        self.cluster = cluster
        self._add(Header(cluster), indented=False)
        if names := [workload_title(each.namespace, each.workload) for each in cluster.not_checked]:
            pods = f"the pods of {some(names, width=100)}, which podplan cannot work out"
            self.prose(Styled(pods, "caution"), label=Styled("Not checked: ", "caution"))
        self.gap()

    def section(self, title: str, rank: Rank = "answer") -> None:
        """Begin a section. In place of its title, the terminal prints a blank line."""
        self.sections.append(Section(escape_controls(title), rank, [Gap()]))
        self._entry = None

    def entry(self, *cells: Cell, subject: Subject | None = None) -> None:
        """Add a title line. The indented blocks that follow belong to it."""
        entry = Entry([_styled(cell) for cell in cells], subject or Subject(), [])
        self._add(entry, indented=False)
        self._entry = entry

    def line(self, *cells: Cell) -> None:
        """Add text that the terminal does not wrap."""
        self._paragraph("", cells, wraps=False)

    def prose(self, *cells: Cell, label: Cell = "") -> None:
        """Add text that is wrapped to the page, to the right of a label or an indent."""
        self._paragraph(label, cells, wraps=True)

    def commands(self, lines: Iterable[Cell], *, label: Cell = "") -> None:
        """Add command lines, to the right of a label or an indent. They are never wrapped."""
        block = CommandLines(_styled(label), [_styled(line) for line in lines])
        if block.lines:
            self._add(block, indented=block.label.text.startswith(" "))

    def table(self, rows: Iterable[Sequence[Cell]], head: Sequence[str] = (), indent: int = 0) -> None:
        """Add rows with aligned columns. The last column is wrapped to the page."""
        cells = [[_styled(cell) for cell in row] for row in rows]
        self._add(Table([escape_controls(title) for title in head], cells, indent), indented=indent > 0)

    def timeline(self, rows: Iterable[TimelineRow]) -> None:
        escaped = [row._replace(subject=escape_controls(row.subject), what=_styled(row.what)) for row in rows]
        self._add(Timeline(escaped), indented=False)

    def gap(self) -> None:
        """Add a blank line, unless the page is empty or already ends with one."""
        self._add(Gap(), indented=True)

    def by_rank(self) -> list[Section]:
        """Return the sections that say something, the answer first, without their header and blank lines."""
        sections = [Section(section.title, section.rank, _content(section.blocks)) for section in self.sections]
        return [section for rank in get_args(Rank) for section in sections if section.rank == rank and section.blocks]

    def _paragraph(self, label: Cell, cells: Sequence[Cell], *, wraps: bool) -> None:
        block = Paragraph(_styled(label), [_styled(cell) for cell in cells], wraps)
        self._add(block, indented=text_of([block.label, *block.spans]).startswith(" "))

    def _add(self, block: Block, *, indented: bool) -> None:
        if not indented:
            self._entry = None
        (self._entry or self.sections[-1]).blocks.append(block)


def blocks_of(write: Callable[[Page], None]) -> list[Block]:
    """Return what a function writes, for a part of a web page."""
    page = Page()
    write(page)
    return [block for section in page.by_rank() for block in section.blocks]


def text_of(spans: Iterable[Styled]) -> str:
    return "".join(span.text for span in spans)


def _content(blocks: Iterable[Block]) -> list[Block]:
    """Return the blocks that say something."""
    kept: list[Block] = []
    for block in blocks:
        match block:
            case Gap() | Header() | Table(rows=[]):
                continue
            case Paragraph() if not text_of(block.spans).strip():
                continue
            case Entry():
                kept.append(Entry(block.title, block.subject, _content(block.blocks)))
            case _:
                kept.append(block)
    return kept


def cluster_title(cluster: ClusterSummary) -> str:
    """Return a cluster's source, size and version."""
    size = f"{counted(cluster.nodes, 'node')}, {counted(cluster.pods, 'pod')}"
    if cluster.source == BUILT_IN:
        size = "1 control plane, 3 workers"
    return f"{cluster.source} ({size}), Kubernetes {cluster.kubernetes}"


def workload_title(namespace: str, workload: str) -> str:
    """Return a workload's name, with its namespace unless that is `default`."""
    return workload if namespace in ("", "default") else f"{workload} in {namespace}"
