"""YAML as kubectl reads it, built from libyaml's events, with lines and with a cap on aliases and depth."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import yaml
from msgspec import Struct
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from podplan.intake import json_reader, yaml_scalars
from podplan.intake.places import Step
from podplan.intake.unpacking import check_utf8
from podplan.intake.wording import quoted
from podplan.model.documents import Json, Origin
from podplan.model.errors import InputError
from podplan.model.limits import MAX_ALIASED_BYTES, MAX_ALIASED_VALUES, MAX_DEPTH, MIB
from podplan.model.warnings import Warnings

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # PyYAML can be built without libyaml

_ODD_SPACE = "[\u00a0\u2000-\u200d\u202f\u2060\u3000\ufeff]"
_ODD_SPACE_AS_SYNTAX = f"{_ODD_SPACE}*(?:-|[a-z][\\w./-]*:){_ODD_SPACE}"
_ODD_SPACE_CAUSE = "this line has a non-breaking or invisible space, as text copied from a web page may; retype it"


class Lines(Struct, gc=False):
    line: int
    parts: dict[Step, "Lines"]


_NO_PARTS: dict[Step, Lines] = {}


class _Anchored(NamedTuple):
    value: Any
    parts: dict[Step, Lines]


class Reader:
    """Reads one file, whole or piece by piece."""

    def __init__(self, file: str, warnings: Warnings) -> None:
        self.file = file
        self._warnings = warnings
        self._anchors: dict[str, _Anchored | None] = {}
        self._aliased_values = self._aliased_bytes = 0
        self._first_line = 1

    def documents(self, text: bytes, first_line: int = 1) -> Iterator[tuple[Any, Lines]]:
        """The documents that are not empty."""
        check_utf8(text, self.file, first_line)
        self._first_line = first_line
        try:
            self._next = _Parser(text).get_event
            while (event := self._next()) is not None:
                if isinstance(event, yaml.DocumentStartEvent) and event.explicit:
                    self._anchors.clear()
                elif isinstance(event, yaml.NodeEvent):
                    value, parts = self._node(event, 0)
                    if value is not None:
                        yield value, Lines(self._line(event), parts)
        except yaml.YAMLError as error:
            raise self._syntax_error(error, text) from None

    def _line(self, event: Any) -> int:
        return self._first_line + int(event.start_mark.line)

    def _error(self, cause: str, event: Any) -> InputError:
        return InputError(cause, Origin(self.file, self._line(event)))

    def _node(self, event: Any, depth: int) -> tuple[Any, dict[Step, Lines]]:
        kind = type(event)
        if kind is AliasEvent:
            return self._alias(event, depth)
        anchor = event.anchor
        if kind is ScalarEvent:
            value, parts = self._scalar(event), _NO_PARTS
        else:
            if depth >= MAX_DEPTH:
                raise self._error(json_reader.TOO_DEEP, event)
            if anchor:
                self._anchors[anchor] = None  # not whole yet
            value, parts = self._map(depth + 1) if kind is MappingStartEvent else self._list(depth + 1)
        if anchor:
            self._anchors[anchor] = _Anchored(value, parts)
        return value, parts

    def _scalar(self, event: Any, *, key: bool = False) -> Any:
        text = event.value
        try:
            if event.tag:
                return yaml_scalars.read_tagged(event.tag, text)
            if event.style:
                return text
            if not text.isascii():
                self._check_spaces(text, event, key=key)
            return yaml_scalars.read_plain_key(text) if key else yaml_scalars.read_plain(text)
        except ValueError as error:
            raise self._error(str(error), event) from None

    def _check_spaces(self, text: str, event: Any, *, key: bool) -> None:
        """To YAML these are letters, so the file is read, but not as it looks."""
        if re.search(_ODD_SPACE, text) if key else re.match(_ODD_SPACE_AS_SYNTAX, text):
            raise self._error(_ODD_SPACE_CAUSE, event)
        if re.search(_ODD_SPACE, text[0] + text[-1]):
            message = "a value starts or ends with a non-breaking or invisible space"
            self._warnings.add(message, f"{self.file}:{self._line(event)}")

    def _list(self, depth: int) -> tuple[Any, dict[Step, Lines]]:
        values: list[Any] = []
        lines: dict[Step, Lines] = {}
        while type(event := self._next()) is not SequenceEndEvent:
            value, parts = self._node(event, depth)
            lines[len(values)] = Lines(self._line(event), parts)
            values.append(value)
        return values, lines

    def _map(self, depth: int) -> tuple[Any, dict[Step, Lines]]:
        values: Json = {}
        lines: dict[Step, Lines] = {}
        merged: set[str] = set()
        repeated: dict[str, int] = {}
        while type(event := self._next()) is not MappingEndEvent:
            key = self._key(event, depth)
            if key == "<<" and _is_merge(event):
                merged.update(self._merge(values, lines, depth))
                continue
            line = self._line(event)
            if key in values and key not in merged:
                repeated[key] = line
            values[key], parts = self._node(self._next(), depth)
            lines[key] = Lines(line, parts)
        if repeated:
            self._report_repeats(repeated, depth)
        return values, lines

    def _key(self, event: Any, depth: int) -> str:
        if type(event) is ScalarEvent and not event.anchor and not event.tag:
            return self._scalar(event, key=True)  # type: ignore[no-any-return]
        try:
            return yaml_scalars.as_key(self._node(event, depth)[0])
        except ValueError as error:
            raise self._error(str(error), event) from None

    def _merge(self, values: Json, lines: dict[Step, Lines], depth: int) -> list[str]:
        """Merged keys replace those written above the `<<`, and the first map of a list wins."""
        event = self._next()
        value, parts = self._node(event, depth - 1 if type(event) is AliasEvent else depth)
        maps = [(value, parts)]
        if isinstance(value, list) and type(event) is not AliasEvent:
            maps = [(item, parts[index].parts) for index, item in enumerate(value)]
        if not all(isinstance(item, dict) for item, _ in maps):
            raise self._error("`<<` merges only a map or a list of maps", event)
        for item, item_lines in reversed(maps):
            values.update(item)
            lines.update(item_lines)
        return [key for item, _ in maps for key in item]

    def _report_repeats(self, repeated: dict[str, int], depth: int) -> None:
        if depth == 1 and "kind" in repeated and "metadata" in repeated:
            cause = "a second object starts here, with no `---` line before it"
            raise InputError(cause, Origin(self.file, min(repeated.values())))
        for key, line in repeated.items():
            self._warnings.add(
                "a key is written twice, and the last wins, as with kubectl", f"{quoted(key)} at {self.file}:{line}"
            )

    def _alias(self, event: Any, depth: int) -> tuple[Any, dict[Step, Lines]]:
        if event.anchor not in self._anchors:
            raise self._error("this alias (*) has no anchor (&) above it; quote a value that starts with *", event)
        anchored = self._anchors[event.anchor]
        if anchored is None:
            raise self._error("this alias stands inside the value that it names", event)
        return self._copy(anchored.value, depth, event), anchored.parts

    def _copy(self, value: Any, depth: int, event: Any) -> Any:
        """Each alias gets a value of its own, because later stages change documents in place."""
        self._aliased_values += 1
        if self._aliased_values > MAX_ALIASED_VALUES or self._aliased_bytes > MAX_ALIASED_BYTES:
            most = f"{MAX_ALIASED_VALUES:,} values or {MAX_ALIASED_BYTES // MIB} MiB"
            raise self._error(f"this file's aliases expand to more than {most}, the most that podplan allows", event)
        if isinstance(value, str):
            self._aliased_bytes += len(value)
        if not isinstance(value, dict | list):
            return value
        if depth >= MAX_DEPTH:
            raise self._error(json_reader.TOO_DEEP, event)
        if isinstance(value, list):
            return [self._copy(item, depth + 1, event) for item in value]
        self._aliased_bytes += sum(map(len, value))
        return {key: self._copy(item, depth + 1, event) for key, item in value.items()}

    def _syntax_error(self, error: yaml.YAMLError, text: bytes) -> InputError:
        if isinstance(error, yaml.reader.ReaderError):
            line = self._first_line + text.count(b"\n", 0, error.position)
            return InputError("this line has a control character, which YAML does not allow", Origin(self.file, line))
        assert isinstance(error, yaml.MarkedYAMLError)
        assert error.problem_mark
        index, problem, lines = error.problem_mark.line, error.problem or "", text.splitlines()
        start = error.context_mark.line if error.context_mark else index
        if "nesting depth" in problem:  # libyaml's own limit, which it meets as it looks ahead
            cause = json_reader.TOO_DEEP
        elif "quoted scalar" in (error.context or "") and problem.startswith("found unexpected"):
            index, cause = start, "the quote that opens here is never closed; is the file truncated?"
        elif "simple key" in (error.context or ""):
            index, cause = start, "this line has no `: ` after its key" + _if_last(start, lines)
        else:
            cause = f"this is not valid YAML: {problem}{_if_last(index - 1, lines)}"
        for near in (index, index - 1):
            written = lines[near].decode() if 0 <= near < len(lines) else ""
            if re.match(r" *\t", written):
                index, cause = near, "this line is indented with a tab; YAML allows only spaces"
                break
            if re.search(_ODD_SPACE, written):
                index, cause = near, _ODD_SPACE_CAUSE
                break
        return InputError(cause, Origin(self.file, self._first_line + min(index, max(len(lines) - 1, 0))))


def _if_last(index: int, lines: list[bytes]) -> str:
    return "; is the file truncated?" if index >= len(lines) - 1 else ""


def _is_merge(key: Any) -> bool:
    if type(key) is not ScalarEvent:
        return False
    return bool(key.tag == yaml_scalars.TAG_PREFIX + "merge" or not (key.tag or key.style))


def parse_value(text: str) -> Any:
    """One YAML or JSON value, such as a patch on a command line. Empty text is null."""
    data = text.encode(errors="surrogatepass")
    try:
        try:
            return json_reader.decode(data, Origin(""))
        except (msgspec.DecodeError, UnicodeError):
            values = [value for value, _ in Reader("", Warnings()).documents(data)]
    except InputError as error:
        raise InputError(error.cause) from None
    if len(values) > 1:
        raise InputError("this holds several YAML documents, where one value is needed")
    return values[0] if values else None
