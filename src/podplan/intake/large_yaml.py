"""A large YAML dump, one object at a time.

yaml-rs is several times as fast as our own builder, but reads odd scalars otherwise than kubectl, has no merges, and
crashes on very deep nesting. So it gets only pieces that are as plain as kubectl's own output.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import yaml_rs

from podplan.intake import objects
from podplan.intake.objects import NO_HEAD, Head
from podplan.intake.places import Outline, Place, Step
from podplan.intake.sources import Content
from podplan.intake.unpacking import count_lines
from podplan.intake.yaml_reader import Lines, Reader
from podplan.model.limits import MAX_DEPTH
from podplan.model.warnings import Warnings

_ITEMS = re.compile(rb"(?m)^items: *\r?\n(?=( *)- )")
_MARKER = re.compile(rb"\n---(?=\s)")
_BOOLEAN = rb"[yYnN]|[yY][eE][sS]|[nN][oO]|[oO][nN]|[oO][fF][fF]"
_ODD_KEY = re.compile(rb"\n[ -]*+(?:%s) *:" % _BOOLEAN)
_NUMBER = b"|".join(
    (
        rb"[-+]?\.(?i:inf|nan)",
        rb"[-+]?0[xXoObB]\w+",
        rb"(?=[-+.0-9])[-+]*+[0-9]*+\.?[0-9]*+(?:[eE][-+]?[0-9]+)?",
        rb"(?:[-+.0-9][-+.0-9a-fA-FxXoO]*+)?_\S*",  # yaml-rs drops underscores even at the start
    )
)
_PLAIN_INTEGER = rb"(?:0|-?[1-9][0-9]{0,17})\r?\n"
_ANCHOR_TAG_OR_FLOW = rb"[&*!?]|[\[{](?![\]}]\r?\n)"
_ODD_VALUE = re.compile(
    rb"[:-]\s++(?:%s|(?:%s|(?!%s)(?:%s))[ \t]*(?:[ \t]#|\r?\n))"
    % (_ANCHOR_TAG_OR_FLOW, _BOOLEAN, _PLAIN_INTEGER, _NUMBER)
)
_UNICODE_BREAK = re.compile("\x85|\u2028|\u2029".encode())
_INDICATORS_AS_SPACES = bytes.maketrans(b"\t-?:", b"    ")
_DEEP_INDENT = b" " * (MAX_DEPTH - 10)


class Piece(NamedTuple):
    value: Any
    place: Place
    implied: Head
    size: int


class _LinesOnDemand:
    """yaml-rs knows no lines, so an error has the piece read again by the reader that does."""

    def __init__(self, text: bytes, file: str, line: int) -> None:
        self._text, self._file, self._first_line = text, file, line

    @cached_property
    def _lines(self) -> Lines:
        documents = Reader(self._file, Warnings()).documents(self._text, self._first_line)
        return next((lines for _, lines in documents), Lines(self._first_line, {}))

    @property
    def line(self) -> int:
        return self._lines.line

    @property
    def parts(self) -> Mapping[Step, Outline]:
        return self._lines.parts


def pieces_of(content: Content, warnings: Warnings) -> Iterator[Piece]:
    reader, data = Reader(content.name, warnings), content.data
    start, line = 0, 1
    while start < len(data):
        marker = _MARKER.search(data, start)
        end = marker.start() + 1 if marker else len(data)
        if items := _ITEMS.search(data, start, end):
            yield from _list_pieces(content, reader, start, end, line, items)
        else:
            for value, lines in _read(data[start:end], reader, line):
                yield Piece(value, Place(content.name, lines), NO_HEAD, end - start)
        if marker:
            line += count_lines(data, start, end)
        start = end


def _list_pieces(
    content: Content, reader: Reader, start: int, end: int, line: int, items: re.Match[bytes]
) -> Iterator[Piece]:
    data, at = content.data, items.end()
    next_field = re.compile(rb"\n[^\s#-]").search(data, at, end)
    items_end = next_field.start() + 1 if next_field else end
    blank_items = b"\n" * count_lines(data, at, items_end)
    content.release()
    # The list's own fields come first: they say what the items are, and whether the file is whole.
    envelope = list(reader.documents(data[start:at] + blank_items + data[items_end:end], line))
    implied = _item_head(envelope, content.name)
    if implied is None:
        for value, lines in reader.documents(data[start:end], line):
            yield Piece(value, Place(content.name, lines), NO_HEAD, end - start)
        return
    separator = re.compile(b"\n%s- " % items[1])
    line += count_lines(data, start, at)
    while at < items_end:
        following = separator.search(data, at, items_end)
        text = data[at : following.start() + 1 if following else items_end]
        for value, outline in _read(text, reader, line):
            yield Piece(value, Place(content.name, outline), implied, len(text))
        at, line = at + len(text), line + text.count(b"\n")


def _item_head(envelope: list[tuple[Any, Lines]], file: str) -> Head | None:
    """None, unless this is one list whose items were taken out."""
    match envelope:
        case [({"items": None} as document, lines)]:
            head = objects.head_of(document, Place(file, lines))
            return objects.item_head(*head) if objects.is_list(*head, has_items=True) else None
    return None


def _read(text: bytes, reader: Reader, line: int) -> list[tuple[Any, Outline]]:
    if _is_plain(text):
        try:
            value = yaml_rs.loads(text.decode(), parse_datetime=False)
            # A key that is not a string is one more thing that kubectl reads its own way.
            msgspec.json.encode(value, order="deterministic")
        except (ValueError, TypeError):
            pass
        else:
            return [(value, _LinesOnDemand(text, reader.file, line))] if value else []
    return list(reader.documents(text, line))


def _is_plain(text: bytes) -> bool:
    return (
        text.endswith(b"\n")
        and b"<<" not in text
        and (text.isascii() or not _UNICODE_BREAK.search(text))
        and not _ODD_VALUE.search(text)
        and not _ODD_KEY.search(text)
        and _DEEP_INDENT not in text.translate(_INDICATORS_AS_SPACES)
    )
