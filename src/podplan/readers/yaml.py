"""Reads YAML as kubectl does, keeping each value's line, and limits nesting and what aliases expand to."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import yaml
from msgspec import Struct
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from podplan.model.documents import Json, Origin
from podplan.model.errors import InputError, LimitError
from podplan.model.limits import MAX_ALIASED_BYTES, MAX_ALIASED_VALUES, MAX_DEPTH, MIB
from podplan.model.warnings import Warnings
from podplan.readers import json, yaml_scalars
from podplan.readers.quoting import quoted
from podplan.readers.source_map import Location, PathSegment
from podplan.readers.sources import InputFile

_ODD_SPACE = "[\u00a0\u2000-\u200d\u202f\u2060\u3000\ufeff]"
# A non-breaking space that was saved in cp1252 has become U+FFFD.
_FALSE_SPACE = f"(?:{_ODD_SPACE}|\ufffd)"
_ODD_SPACE_IN_KEY = f"{_ODD_SPACE}|^\ufffd"
_ODD_SPACE_AS_SYNTAX = f"{_FALSE_SPACE}*(?:-|[a-z][\\w./-]*:){_FALSE_SPACE}"
_ODD_SPACE_CAUSE = "this line has a non-breaking or invisible space, as text copied from a web page may; retype it"


class _LineTree(Struct, array_like=True, gc=False):
    """The source map of a YAML value."""

    line: int
    children: dict[PathSegment, "_LineTree"]


class _PackedLineTree(Struct, gc=False):
    """A `_LineTree` whose children are kept as MessagePack, in a fraction of the memory."""

    line: int
    packed: bytes

    @property
    def children(self) -> dict[PathSegment, _LineTree]:
        return msgspec.msgpack.decode(self.packed, type=dict[PathSegment, _LineTree])


_YamlNode = tuple[Any, dict[PathSegment, Any]]
"""A value, and the source maps of its children."""

_NO_CHILDREN: dict[PathSegment, _LineTree] = {}


class YamlReader:
    """Builds the values of one file from libyaml's events.

    With `on_raw_item`, each item under a document's `items` is turned into compact JSON (`Raw`) as soon as it is
    built, so that a large dump never has more than one item as Python objects. The callback gets the offset reached.
    """

    def __init__(self, file: InputFile, warnings: Warnings, on_raw_item: Callable[[int], None] | None = None) -> None:
        self._file = file
        self._warnings = warnings
        self._on_raw_item = on_raw_item
        self._anchors: dict[str, _YamlNode | None] = {}
        self._aliased_values = self._aliased_bytes = 0
        self._next: Callable[[], Any] = yaml.CBaseLoader(file.data).get_event

    def documents(self) -> Iterator[tuple[Any, Location]]:
        """Yield the documents that are not empty. Raises InputError."""
        try:
            while (event := self._next()) is not None:
                if isinstance(event, yaml.DocumentStartEvent) and event.explicit:
                    self._anchors.clear()
                elif isinstance(event, yaml.NodeEvent):
                    value, children = self._node(event, 0)
                    if value is not None:
                        yield value, Location(self._file.name, _LineTree(_line(event), children))
        except yaml.YAMLError as error:
            raise _syntax_error(error, self._file) from None

    def _error(self, cause: str, event: Any, error_type: type[InputError] = InputError) -> InputError:
        return error_type(cause, Origin(self._file.name, _line(event)))

    def _node(self, event: Any, depth: int) -> _YamlNode:
        """Build the value that starts with `event`, inside `depth` maps and lists."""
        kind = type(event)
        if kind is AliasEvent:
            return self._alias(event, depth)
        anchor = event.anchor
        if kind is ScalarEvent:
            value, children = self._scalar(event), _NO_CHILDREN
        else:
            if depth >= MAX_DEPTH:
                raise self._error(json.TOO_DEEP, event, LimitError)
            if anchor:
                self._anchors[anchor] = None  # still being built
            value, children = self._map(depth + 1) if kind is MappingStartEvent else self._list(depth + 1)
        if anchor:
            self._anchors[anchor] = value, children
        return value, children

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
        """Refuse or warn of unusual Unicode spaces, which look like spaces but are letters to YAML."""
        misleading = re.search(_ODD_SPACE_IN_KEY, text) if key else re.match(_ODD_SPACE_AS_SYNTAX, text)
        if misleading:
            raise self._error(_ODD_SPACE_CAUSE, event)
        if re.search(_ODD_SPACE, text[0] + text[-1]):
            message = "a value starts or ends with a non-breaking or invisible space"
            self._warnings.add(message, f"{self._file.name}:{_line(event)}")

    def _list(self, depth: int) -> _YamlNode:
        values: list[Any] = []
        lines: dict[PathSegment, _LineTree] = {}
        while type(event := self._next()) is not SequenceEndEvent:
            value, children = self._node(event, depth)
            lines[len(values)] = _LineTree(_line(event), children)
            values.append(value)
        return values, lines

    def _raw_list(self, depth: int, on_item: Callable[[int], None]) -> _YamlNode:
        values: list[msgspec.Raw] = []
        lines: dict[PathSegment, _PackedLineTree] = {}
        while type(event := self._next()) is not SequenceEndEvent:
            value, children = self._node(event, depth)
            lines[len(values)] = _PackedLineTree(_line(event), msgspec.msgpack.encode(children))
            values.append(msgspec.Raw(msgspec.json.encode(value)))
            on_item(event.start_mark.index)
        return values, lines

    def _map(self, depth: int) -> _YamlNode:
        values: Json = {}
        lines: dict[PathSegment, _LineTree] = {}
        merged: set[str] = set()
        repeated: dict[str, int] = {}
        while type(event := self._next()) is not MappingEndEvent:
            key = self._key(event, depth)
            if key == "<<" and _is_merge(event):
                merged.update(self._merge(values, lines, depth))
                continue
            line = _line(event)
            if key in values and key not in merged:
                repeated[key] = line
            event = self._next()
            if depth == 1 and key == "items" and self._on_raw_item and _is_plain_sequence(event):
                values[key], children = self._raw_list(depth + 1, self._on_raw_item)
            else:
                values[key], children = self._node(event, depth)
            lines[key] = _LineTree(line, children)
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

    def _merge(self, values: Json, lines: dict[PathSegment, _LineTree], depth: int) -> list[str]:
        """Merge the value of a `<<` key into `values`, and return the merged keys.

        As with kubectl, they replace keys written above the `<<`, and the first map of a list wins.
        """
        event = self._next()
        value, children = self._node(event, depth - 1 if type(event) is AliasEvent else depth)
        maps = [(value, children)]
        if isinstance(value, list) and type(event) is not AliasEvent:
            maps = [(item, children[index].children) for index, item in enumerate(value)]
        if not all(isinstance(item, dict) for item, _ in maps):
            raise self._error("`<<` merges only a map or a list of maps", event)
        for item, item_children in reversed(maps):
            values.update(item)
            lines.update(item_children)
        return [key for item, _ in maps for key in item]

    def _report_repeats(self, repeated: dict[str, int], depth: int) -> None:
        """Warn of keys that are written twice, or raise InputError if they show two objects run together."""
        if depth == 1 and "kind" in repeated and "metadata" in repeated:
            cause = "a second object starts here, with no `---` line before it"
            raise InputError(cause, Origin(self._file.name, min(repeated.values())))
        for key, line in repeated.items():
            self._warnings.add(
                "a key is written twice, and the last wins, as with kubectl",
                f"{quoted(key)} at {self._file.name}:{line}",
            )

    def _alias(self, event: Any, depth: int) -> _YamlNode:
        if event.anchor not in self._anchors:
            raise self._error("this alias (*) has no anchor (&) above it; quote a value that starts with *", event)
        anchored = self._anchors[event.anchor]
        if anchored is None:
            raise self._error("this alias stands inside the value that it names", event)
        value, children = anchored
        return self._copy(value, depth, event), children

    def _copy(self, value: Any, depth: int, event: Any) -> Any:
        """Return a deep copy for an alias, within the limits. Later stages change documents in place."""
        self._aliased_values += 1
        if self._aliased_values > MAX_ALIASED_VALUES or self._aliased_bytes > MAX_ALIASED_BYTES:
            most = f"{MAX_ALIASED_VALUES:,} values or {MAX_ALIASED_BYTES // MIB} MiB"
            cause = f"this file's aliases expand to more than {most}, the most that podplan allows"
            raise self._error(cause, event, LimitError)
        if isinstance(value, str):
            self._aliased_bytes += len(value)
        if not isinstance(value, dict | list):
            return value
        if depth >= MAX_DEPTH:
            raise self._error(json.TOO_DEEP, event, LimitError)
        if isinstance(value, list):
            return [self._copy(item, depth + 1, event) for item in value]
        self._aliased_bytes += sum(map(len, value))
        return {key: self._copy(item, depth + 1, event) for key, item in value.items()}


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _syntax_error(error: yaml.YAMLError, file: InputFile) -> InputError:
    """Convert libyaml's error into one with the likely line and a plain cause. It never quotes the file."""
    if isinstance(error, yaml.reader.ReaderError):
        return InputError(
            "this line has a control character, which YAML does not allow", file.origin_at(error.position)
        )
    assert isinstance(error, yaml.MarkedYAMLError)
    assert error.problem_mark
    index, problem, lines = error.problem_mark.line, error.problem or "", file.data[:].splitlines()
    start = error.context_mark.line if error.context_mark else index
    if "nesting depth" in problem:  # libyaml's own limit, which it meets as it looks ahead
        return LimitError(json.TOO_DEEP, Origin(file.name, index + 1))
    if "quoted scalar" in (error.context or "") and problem.startswith("found unexpected"):
        index, cause = start, "the quote that opens here is never closed; is the file truncated?"
    elif "simple key" in (error.context or ""):
        index, cause = start, "this line has no `: ` after its key" + _truncation_hint(start, lines)
    else:
        cause = f"this is not valid YAML: {problem}{_truncation_hint(index - 1, lines)}"
    for near in (index, index - 1):
        written = lines[near].decode(errors="replace") if 0 <= near < len(lines) else ""
        if re.match(r" *\t", written):
            index, cause = near, "this line is indented with a tab; YAML allows only spaces"
            break
        if re.search(f"{_ODD_SPACE}|^ *\ufffd|:\ufffd", written):
            index, cause = near, _ODD_SPACE_CAUSE
            break
    return InputError(cause, Origin(file.name, 1 + min(index, max(len(lines) - 1, 0))))


def _truncation_hint(index: int, lines: list[bytes]) -> str:
    return "; is the file truncated?" if index >= len(lines) - 1 else ""


def _is_plain_sequence(event: Any) -> bool:
    """Return True if a sequence starts here that no alias can refer to."""
    return type(event) is yaml.SequenceStartEvent and not event.anchor


def _is_merge(key: Any) -> bool:
    if type(key) is not ScalarEvent:
        return False
    return bool(key.tag == yaml_scalars.TAG_PREFIX + "merge" or not (key.tag or key.style))


def parse_value(text: str) -> Any:
    """Parse one YAML or JSON value, such as a patch on a command line. Empty text is null."""
    data = text.encode(errors="surrogatepass")
    try:
        try:
            return json.decode(data, Origin(""))
        except ValueError:
            values = [value for value, _ in YamlReader(InputFile("", data), Warnings()).documents()]
    except InputError as error:
        raise type(error)(error.cause) from None
    if len(values) > 1:
        raise InputError("this holds several YAML documents, where one value is needed")
    return values[0] if values else None
