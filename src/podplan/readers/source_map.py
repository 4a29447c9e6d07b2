"""Maps a value, or a field path inside it, to its line in the file that it was read from."""

import re
from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from podplan.model.documents import Origin

PathSegment = str | int
"""A map's key or a list's index."""

_NAME = re.compile(r"\.?([^.\[]*)")
_BRACKETS = re.compile(r"\[([^\]]*)\]")


class SourceMap(Protocol):
    """The line of a value, and the source maps of its fields or items. A field's line is that of its key."""

    @property
    def line(self) -> int: ...

    @property
    def children(self) -> Mapping[PathSegment, "SourceMap"]: ...


class Location(Struct, frozen=True, gc=False):
    """Where a value is in a file. It is cheap to make, because its line is looked up only on demand."""

    file: str
    source_map: SourceMap | None = None
    path: tuple[PathSegment, ...] = ()
    """The way from the root of `source_map` to the value."""

    def child(self, segment: PathSegment) -> "Location":
        return Location(self.file, self.source_map, (*self.path, segment))

    @property
    def origin(self) -> Origin:
        """The file and line of the value itself."""
        return self.locate("")

    def locate(self, field: str) -> Origin:
        """Return the file and line of a field path such as `spec.containers[0].name`.

        If the file does not have the field, return the line of its nearest ancestor.
        """
        node = self.source_map
        if node is None:
            return Origin(self.file)
        for segment in self.path:
            if segment not in node.children:
                return Origin(self.file, node.line)
            node = node.children[segment]
        while field:
            segment, field = _split_first(field, node.children)
            if segment not in node.children:
                break
            node = node.children[segment]
        return Origin(self.file, node.line)


def _split_first(field: str, children: Mapping[PathSegment, SourceMap]) -> tuple[PathSegment, str]:
    """Split a field path into its first segment and the rest."""
    if brackets := _BRACKETS.match(field):
        key, rest = brackets[1], field[brackets.end() :]
        is_index = key not in children and re.fullmatch("[0-9]{1,9}", key)
        return (int(key) if is_index else key), rest
    if field.removeprefix(".") in children:  # `limits.nvidia.com/gpu`: a last key may hold dots
        return field.removeprefix("."), ""
    name = _NAME.match(field)
    assert name
    return name[1], field[max(name.end(), 1) :]
