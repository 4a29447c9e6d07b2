"""The part of JSONPath that columns and field selectors use."""

import re
from functools import lru_cache
from typing import Any

_STEP = re.compile(
    r"""\.(?P<field>(?:\\.|[^.\[\\])+)|\[['"](?P<quoted>[^\]]*)['"]\]|\[(?P<index>-?[0-9]{1,9}|\*)\]"""
    r"""|\[\?\(@(?P<tested>[^=\s]+)\s*==\s*['"]?(?P<wanted>[^'")]*)['"]?\)\]"""
)


@lru_cache(maxsize=1024)
def _steps(path: str) -> list[dict[str, Any]]:
    return [step.groupdict() for step in _STEP.finditer(path)]


def every(document: object, path: str) -> list[Any]:
    """The values at a path such as `.status.conditions[?(@.type=="Ready")].status` or `.spec.ports[*].port`."""
    found: list[Any] = [document]
    for step in _steps(path):
        if name := step["field"] or step["quoted"]:
            found = [value.get(name.replace("\\", "")) for value in found if isinstance(value, dict)]
            continue
        lists = [value for value in found if isinstance(value, list)]
        if step["tested"]:
            found = [item for items in lists for item in items if text(item, step["tested"]) == step["wanted"]]
        elif step["index"] in ("*", None):
            found = [item for items in lists for item in items]
        else:
            found = [item for items in lists for item in items[int(step["index"]) :][:1]]
    return [value for value in found if value is not None]


def at(document: object, path: str, default: Any = None) -> Any:
    return next(iter(every(document, path)), default)


def text(document: object, path: str, default: str = "") -> str:
    value = at(document, path, "")
    return (str(value).lower() if isinstance(value, bool) else str(value)) or default
