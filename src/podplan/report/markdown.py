"""Draws a page as GitHub-flavoured Markdown, for a pull request's comment or a job summary. Users' text stays text."""

import html
import re
from collections.abc import Iterable, Iterator

from podplan.analysis.summary import ClusterSummary, WarningSummary
from podplan.report.terminal import Terminal
from podplan.report.text.page import (
    WITHOUT_HINT,
    Block,
    CommandLines,
    Entry,
    Page,
    Paragraph,
    Section,
    Styled,
    Table,
    Timeline,
    cluster_title,
    escape_controls,
    text_of,
)

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$]")
_AUTOLINK = re.compile(r"@|#|:(?=//)|\bwww(?=\.)|\bGH(?=-\d)", re.IGNORECASE)
_LIST_MARKER = re.compile(r"^(\d*)([-+.)])")
_WORD_JOINER = "&#8288;"


def _text(text: str) -> str:
    """Escape text for the middle of a line. GitHub links mentions and URLs even if escaped, so they are broken up."""
    escaped = _MARKUP.sub(r"\\\g<0>", escape_controls(text))
    return _AUTOLINK.sub(rf"\g<0>{_WORD_JOINER}", escaped)


def _code_block(lines: Iterable[str], language: str) -> str:
    """Return the lines inside a fence that is longer than any run of backquotes in them."""
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _folded(summary: str, parts: Iterable[str]) -> str:
    """Return a collapsed section. The parts must be escaped already."""
    return "\n\n".join([f"<details><summary>{html.escape(summary)}</summary>", *parts, "</details>"])


def _label(label: Styled) -> str:
    word = label.text.strip().removesuffix(":")
    return f"**{_text(word)}:** " if word else ""


def _paragraph(paragraph: Paragraph) -> str:
    line = _label(paragraph.label) + _text(text_of(paragraph.spans).strip())
    return _LIST_MARKER.sub(r"\1\\\2", line)


def _table(table: Table) -> str:
    width = max(len(table.head), *map(len, table.rows))

    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells + [''] * (width - len(cells)))} |"

    rows = [line([_text(cell.text) for cell in row]) for row in table.rows]
    return "\n".join([line([_text(title) for title in table.head]), line(["---"] * width), *rows])


def _blocks(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Entry():
                yield f"#### {_text(text_of(block.title))}"
                yield from _blocks(block.blocks)
            case Paragraph():
                yield _paragraph(block)
            case CommandLines():
                if label := _label(block.label):
                    yield label.rstrip()
                yield _code_block((line.text for line in block.lines), "sh")
            case Table():
                yield _table(block)
            case Timeline():
                yield _code_block(Terminal(colour=False).timeline(block.rows), "text")


def _section(section: Section) -> list[str]:
    if section.rank == "evidence":
        return [_folded(section.title, _blocks(section.blocks))]
    heading = [f"### {_text(section.title)}"] if section.title else []
    return [*heading, *_blocks(section.blocks)]


def _cluster(cluster: ClusterSummary) -> str:
    lines = [f"Cluster: {cluster_title(cluster)}", *(f"Assumed: {assumption}" for assumption in cluster.assumptions)]
    if cluster.optional:
        lines.append(WITHOUT_HINT)
    return _folded("Cluster and assumptions", ["\n".join(f"- {_text(line)}" for line in lines)])


def markdown_of(heading: str, page: Page, warnings: Iterable[WarningSummary]) -> str:
    """Return the heading, the page's headline, the warnings, and then its sections, with the evidence folded."""
    parts = [f"## {heading}"]
    if page.title.text:
        parts.append(f"**{_text(page.title.text)}**")
    parts += [f"> **Warning:** {_text(warning.message)}" for warning in warnings]
    for section in page.by_rank():
        parts += _section(section)
    if page.cluster:
        parts.append(_cluster(page.cluster))
    return "\n\n".join(parts)
