"""Reads JSON: one value, several in a row, or one a line. Line numbers are worked out only on demand."""

import gc
import math
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Raw

from podplan.model.documents import Origin
from podplan.model.errors import InputError, LimitError
from podplan.model.limits import MAX_DEPTH
from podplan.readers.source_map import Location, PathSegment, SourceMap
from podplan.readers.sources import InputFile
from podplan.readers.unpacking import count_lines
from podplan.readers.yaml_scalars import whole_if_possible

TOO_DEEP = f"this is nested more than {MAX_DEPTH} levels deep, the most that podplan reads"
DECODE_ERRORS = (ValueError, RecursionError)
"""What decoding may raise."""

_START = re.compile(rb"\s*[{\[]")
_BEFORE_ITEM = re.compile(rb"\s*,?\s*")
_BEFORE_FIELD = re.compile(rb'\s*,?\s*("(?:[^"\\]|\\.)*+")\s*:\s*')


class MaybeYamlError(InputError):
    """A JSON syntax error in text that may still be valid YAML."""


def _parse_float(text: str) -> int | float:
    if not math.isfinite(number := float(text)):
        raise ValueError("a number is out of range")
    return whole_if_possible(number)


_VALUE_DECODER = msgspec.json.Decoder(float_hook=_parse_float)
_RAW_DECODER = msgspec.json.Decoder(Raw)


def looks_like_json(file: InputFile) -> bool:
    return _START.match(file.data) is not None


def split(file: InputFile) -> list[Raw]:
    """Return the file's top-level values, undecoded."""
    return _RAW_DECODER.decode_lines(file.data)


def decode(text: bytes | Raw, origin: Origin) -> Any:
    """Decode one value. Raises ValueError for bad syntax, and LimitError at `origin` if it is nested too deeply."""
    try:
        return _check_depth([_VALUE_DECODER.decode(text)], origin)[0]
    except RecursionError:
        raise LimitError(TOO_DEEP, origin) from None


def decode_all(file: InputFile) -> list[Any]:
    """Decode the file's top-level values."""
    return _check_depth(_VALUE_DECODER.decode_lines(file.data), Origin(file.name))


def _check_depth(values: list[Any], origin: Origin) -> list[Any]:
    """Return `values`, or raise LimitError if one is nested too deeply."""
    level = values
    for _ in range(MAX_DEPTH + 1):
        # The items of every map and list of one level, at a tenth of the cost of a walk in Python.
        if not (level := gc.get_referents(*level)):
            return values
    raise LimitError(TOO_DEEP, origin)


def syntax_error(error: Exception, file: InputFile) -> InputError:
    """Convert one of DECODE_ERRORS into an error with the line and a plain cause. msgspec gives only a message."""
    if isinstance(error, RecursionError):
        return LimitError(TOO_DEEP, Origin(file.name))
    if "truncated" in str(error):
        cause = "the file is truncated: it ends in the middle of a JSON value"
        return InputError(cause, file.origin_at(len(file.data) - 1))
    found = re.fullmatch(r"JSON is malformed: (.*) \(byte ([0-9]+)\)", str(error))
    if not found:
        return InputError("this JSON has a number that is out of range", Origin(file.name))
    problem, offset = found[1], int(found[2])
    near = file.data[max(offset - 1, 0) : offset + 2]
    if b"\xc2\xa0" in near:
        cause = "this line has a non-breaking space, as text copied from a web page may; retype it"
        return InputError(cause, file.origin_at(offset))
    if b"//" in near or b"/*" in near:
        return InputError("JSON has no comments", file.origin_at(offset))
    if near.startswith(b"\n") and "character in" in problem:
        offset -= 1  # a string that is not closed: name its line, not the next
    return MaybeYamlError(f"this is not valid JSON: {problem}", file.origin_at(offset))


def with_locations(values: list[Any], file: InputFile) -> list[tuple[Any, Location]]:
    """Pair each of the file's top-level values with its location."""
    source_map = _FileSourceMap(file) if file.has_lines else None
    return [(value, Location(file.name, source_map, (index,))) for index, value in enumerate(values)]


class _FileSourceMap:
    """The source map of a JSON file, whose children are its top-level values.

    msgspec reports no offsets, so they are found by adding up the lengths of undecoded values and the gaps between
    them.
    """

    line = 1

    def __init__(self, file: InputFile) -> None:
        self._input = file
        self.data = file.data
        self._last_lookup = (0, 1)

    @cached_property
    def children(self) -> Mapping[PathSegment, SourceMap]:
        return self.items(split(self._input), 0)

    def items(self, spans: list[Raw], at: int) -> dict[PathSegment, SourceMap]:
        """Return the source maps of an array's items, which start at offset `at`."""
        children: dict[PathSegment, SourceMap] = {}
        for index, span in enumerate(spans):
            gap = _BEFORE_ITEM.match(self.data, at)
            assert gap
            children[index] = _ValueSourceMap(self, span, gap.end(), gap.end())
            at = gap.end() + len(span)
        return children

    def fields(self, spans: dict[str, Raw], at: int) -> dict[PathSegment, SourceMap]:
        """Return the source maps of an object's fields, which start at offset `at`."""
        children: dict[PathSegment, SourceMap] = {}
        for key, span in spans.items():
            gap = _BEFORE_FIELD.match(self.data, at)
            # A key that is written twice puts `spans` out of step with the text; the parent's line must do.
            if not gap or memoryview(self.data)[gap.end() : gap.end() + len(span)][:256] != memoryview(span)[:256]:
                break
            children[key] = _ValueSourceMap(self, span, gap.start(1), gap.end())
            at = gap.end() + len(span)
        return children

    def line_at(self, offset: int) -> int:
        """Return the line of an offset. Count from the last lookup, since lookups tend to come in file order."""
        known, line = self._last_lookup
        line += count_lines(self.data, known, offset) - count_lines(self.data, offset, known)
        self._last_lookup = (offset, line)
        return line


class _ValueSourceMap:
    """The source map of one JSON value, built on demand."""

    def __init__(self, file: _FileSourceMap, span: Raw, key_start: int, start: int) -> None:
        self._file, self._span, self._key_start, self._start = file, span, key_start, start

    @property
    def line(self) -> int:
        return self._file.line_at(self._key_start)

    @cached_property
    def children(self) -> Mapping[PathSegment, SourceMap]:
        opening = self._file.data[self._start : self._start + 1]
        try:
            if opening == b"[":
                return self._file.items(msgspec.json.decode(self._span, type=list[Raw]), self._start + 1)
            if opening == b"{":
                return self._file.fields(msgspec.json.decode(self._span, type=dict[str, Raw]), self._start + 1)
        except DECODE_ERRORS:
            pass
        return {}
