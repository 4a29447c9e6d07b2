"""JSON: one value, several in a row, or one a line. Lines are worked out only when they are asked for."""

import gc
import math
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Raw

from podplan.intake.places import Outline, Place, Step
from podplan.intake.sources import Content
from podplan.intake.unpacking import count_lines
from podplan.intake.yaml_scalars import whole_if_possible
from podplan.model.documents import Origin
from podplan.model.errors import InputError
from podplan.model.limits import MAX_DEPTH

TOO_DEEP = f"this is nested more than {MAX_DEPTH} levels deep, the most that podplan reads"
FAULTS = (msgspec.DecodeError, ValueError, RecursionError)
"""What decoding may raise. In msgspec 0.19 a DecodeError is no ValueError."""

_START = re.compile(rb"\s*[{\[]")
_BEFORE_ITEM = re.compile(rb"\s*,?\s*")
_BEFORE_FIELD = re.compile(rb'\s*,?\s*("(?:[^"\\]|\\.)*+")\s*:\s*')


def _number(text: str) -> int | float:
    if not math.isfinite(number := float(text)):
        raise ValueError("a number is out of range")
    return whole_if_possible(number)


_VALUES = msgspec.json.Decoder(float_hook=_number)
_SPANS = msgspec.json.Decoder(Raw)


def looks_like_json(content: Content) -> bool:
    return _START.match(content.data) is not None


def split(content: Content) -> list[Raw]:
    """The file's values, undecoded."""
    return _SPANS.decode_lines(content.data)


def decode(text: bytes | Raw, origin: Origin) -> Any:
    try:
        return _shallow([_VALUES.decode(text)], origin)[0]
    except RecursionError:
        raise InputError(TOO_DEEP, origin) from None


def decode_all(content: Content) -> list[Any]:
    return _shallow(_VALUES.decode_lines(content.data), Origin(content.name))


def _shallow(values: list[Any], origin: Origin) -> list[Any]:
    level = values
    for _ in range(MAX_DEPTH + 1):
        # The items of every map and list of one level, at a tenth of the cost of a walk in Python.
        if not (level := gc.get_referents(*level)):
            return values
    raise InputError(TOO_DEEP, origin)


def syntax_error(error: Exception, content: Content) -> InputError:
    if isinstance(error, RecursionError):
        return InputError(TOO_DEEP, Origin(content.name))
    if isinstance(error, UnicodeError):
        return InputError("this is not valid UTF-8; save the file as UTF-8", Origin(content.name))
    if "truncated" in str(error):
        cause = "the file is truncated: it ends in the middle of a JSON value"
        return InputError(cause, content.origin_at(len(content.data) - 1))
    found = re.fullmatch(r"JSON is malformed: (.*) \(byte ([0-9]+)\)", str(error))
    if not found:
        return InputError("this JSON has a number that is out of range", Origin(content.name))
    cause, offset = f"this is not valid JSON: {found[1]}", int(found[2])
    near = content.data[max(offset - 1, 0) : offset + 2]
    if b"\xc2\xa0" in near:
        cause = "this line has a non-breaking space, as text copied from a web page may; retype it"
    elif b"//" in near or b"/*" in near:
        cause = "JSON has no comments"
    return InputError(cause, content.origin_at(offset - 1 if near[:1] == b"\n" and "character in" in cause else offset))


def place_of(content: Content) -> Place:
    """The file as a whole. Its parts are its values, by number."""
    return Place(content.name, _File(content) if content.has_lines else None)


class _File:
    line = 1

    def __init__(self, content: Content) -> None:
        self._content = content
        self.data = content.data
        self._counted = (0, 1)

    @cached_property
    def parts(self) -> Mapping[Step, Outline]:
        return self.items(split(self._content), 0)

    def items(self, spans: list[Raw], at: int) -> dict[Step, Outline]:
        parts: dict[Step, Outline] = {}
        for index, span in enumerate(spans):
            gap = _BEFORE_ITEM.match(self.data, at)
            assert gap
            parts[index] = _Value(self, span, gap.end(), gap.end())
            at = gap.end() + len(span)
        return parts

    def fields(self, spans: dict[str, Raw], at: int) -> dict[Step, Outline]:
        parts: dict[Step, Outline] = {}
        for key, span in spans.items():
            gap = _BEFORE_FIELD.match(self.data, at)
            # A key that is written twice puts `spans` out of step with the text; the parent's line must do.
            if not gap or memoryview(self.data)[gap.end() : gap.end() + len(span)][:256] != memoryview(span)[:256]:
                break
            parts[key] = _Value(self, span, gap.start(1), gap.end())
            at = gap.end() + len(span)
        return parts

    def line_at(self, offset: int) -> int:
        """Counts from the last answer, since questions tend to come in file order."""
        known, line = self._counted
        line += count_lines(self.data, known, offset) - count_lines(self.data, offset, known)
        self._counted = (offset, line)
        return line


class _Value:
    def __init__(self, file: _File, span: Raw, key_start: int, start: int) -> None:
        self._file, self._span, self._key_start, self._start = file, span, key_start, start

    @property
    def line(self) -> int:
        return self._file.line_at(self._key_start)

    @cached_property
    def parts(self) -> Mapping[Step, Outline]:
        opening = self._file.data[self._start : self._start + 1]
        try:
            if opening == b"[":
                return self._file.items(msgspec.json.decode(self._span, type=list[Raw]), self._start + 1)
            if opening == b"{":
                return self._file.fields(msgspec.json.decode(self._span, type=dict[str, Raw]), self._start + 1)
        except FAULTS:
            pass
        return {}
