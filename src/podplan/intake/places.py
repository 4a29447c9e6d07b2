"""Where a value stands in its file."""

import re
from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from podplan.model.documents import Origin

Step = str | int
"""A map's key or a list's index."""

_NAME = re.compile(r"\.?([^.\[]*)")
_BRACKETS = re.compile(r"\[([^\]]*)\]")


class Outline(Protocol):
    """The line of a value, and the outlines of its parts. A field's line is that of its key."""

    @property
    def line(self) -> int: ...

    @property
    def parts(self) -> Mapping[Step, "Outline"]: ...


class Place(Struct, frozen=True, gc=False):
    """Cheap to make: lines are looked up only when asked for."""

    file: str
    outline: Outline | None = None
    path: tuple[Step, ...] = ()

    def inside(self, *steps: Step) -> "Place":
        return Place(self.file, self.outline, self.path + steps)

    @property
    def origin(self) -> Origin:
        return self.locate("")

    def locate(self, field: str) -> Origin:
        """The line of a Kubernetes field path, or of the nearest ancestor that the file has."""
        outline = self.outline
        if outline is None:
            return Origin(self.file)
        for step in self.path:
            if step not in outline.parts:
                return Origin(self.file, outline.line)
            outline = outline.parts[step]
        while field:
            step, field = _next_step(field, outline.parts)
            if step not in outline.parts:
                break
            outline = outline.parts[step]
        return Origin(self.file, outline.line)


def _next_step(field: str, parts: Mapping[Step, Outline]) -> tuple[Step, str]:
    if brackets := _BRACKETS.match(field):
        key, rest = brackets[1], field[brackets.end() :]
        return (int(key) if key not in parts and re.fullmatch("[0-9]{1,9}", key) else key), rest
    if field.removeprefix(".") in parts:  # `limits.nvidia.com/gpu`: a last key may hold dots
        return field.removeprefix("."), ""
    name = _NAME.match(field)
    assert name
    return name[1], field[max(name.end(), 1) :]
