"""Evaluates the subset of JSONPath that printer columns and field selectors use."""

import re
from functools import lru_cache
from typing import Any

_SEGMENT = re.compile(
    r"""\.(?P<field>(?:\\.|[^.\[\\])+)|\[['"](?P<quoted>[^\]]*)['"]\]|\[(?P<index>-?[0-9]{1,9}|\*)\]"""
    r"""|\[\?\(@(?P<tested>[^=\s]+)\s*==\s*['"]?(?P<wanted>[^'")]*)['"]?\)\]"""
)


@lru_cache(maxsize=1024)
def _segments(path: str) -> list[dict[str, Any]]:
    return [segment.groupdict() for segment in _SEGMENT.finditer(path)]


def is_path(text: str) -> bool:
    """Return True if all of a text is a path that `every` can follow."""
    return bool(text) and not _SEGMENT.sub("", text) and " " not in text.partition("[?")[0]


def every(document: object, path: str) -> list[Any]:
    """Return all the values at a path such as `.status.conditions[?(@.type=="Ready")].status` or `.ports[*].port`."""
    found: list[Any] = [document]
    for segment in _segments(path):
        if name := segment["field"] or segment["quoted"]:
            found = [value.get(name.replace("\\", "")) for value in found if isinstance(value, dict)]
            continue
        lists = [value for value in found if isinstance(value, list)]
        if segment["tested"]:
            found = [item for items in lists for item in items if text(item, segment["tested"]) == segment["wanted"]]
        elif segment["index"] in ("*", None):
            found = [item for items in lists for item in items]
        else:
            found = [item for items in lists for item in items[int(segment["index"]) :][:1]]
    return [value for value in found if value is not None]


def at(document: object, path: str, default: Any = None) -> Any:
    """Return the first value at a path, or `default`."""
    return next(iter(every(document, path)), default)


def text(document: object, path: str, default: str = "") -> str:
    """Return the first value at a path as kubectl prints it, or `default` if it is absent or empty."""
    value = at(document, path, "")
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) or default
