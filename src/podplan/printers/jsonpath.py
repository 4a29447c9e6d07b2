"""kubectl's JSONPath templates, with the paths that `model.paths` can evaluate."""

import json
import re
from typing import NamedTuple

from podplan.model.errors import InputError
from podplan.model.paths import every

_FIELD = r"\.(?:\\.|[\w/-])+"
_PATH = re.compile(
    rf"""(?: {_FIELD} | \['(?:\\.|[\w/-])+'\] | \[(?:-?\d{{1,9}}|\*)\]
           | \[\?\(@(?:{_FIELD})+\s*==\s*(?:"[^"')]*"|'[^"')]*'|\w+)\)\] )*""",
    re.VERBOSE,
)
_PIECE = re.compile(r"""\{\s*(?:"(?P<double>(?:\\.|[^"\\])*)"|'(?P<single>[^']*)'|(?P<action>[^{}]*))\s*\}|[^{]+|\{""")
_ESCAPES = {"n": "\n", "t": "\t"}
_MAX_DEPTH = 8


class _Lookup(NamedTuple):
    """`{PATH}`, or with a `body`, `{range PATH}...{end}`."""

    path: str
    body: "JsonPathTemplate | None" = None


JsonPathTemplate = list[str | _Lookup]


def parse_path(text: str) -> str:
    """Return `{.a.b}`, `.a.b` or `a.b` as `.a.b`. Raise InputError for a path that cannot be evaluated."""
    path = text.removeprefix("{").removesuffix("}").strip().removeprefix("@")
    if path[:1].isalpha():
        path = f".{path}"
    if not _PATH.fullmatch(path):
        raise InputError("podplan's JSONPath has only fields, indexes, [*], == filters and range")
    return path


def parse_template(text: str) -> JsonPathTemplate:
    """Parse the argument of `-o jsonpath=`. Raise InputError if it is malformed or cannot be evaluated."""
    open_bodies: list[JsonPathTemplate] = [[]]
    for piece in _PIECE.finditer(text):
        action, current = (piece["action"] or "").strip(), open_bodies[-1]
        if piece[0] == "{" or (action == "end" and len(open_bodies) == 1) or len(open_bodies) > _MAX_DEPTH:
            raise InputError("the JSONPath template is malformed")
        if piece.lastgroup is None:  # text outside braces
            current.append(piece[0])
        elif piece.lastgroup != "action":  # a quoted string, such as {"\n"}
            current.append(re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), piece[piece.lastgroup]))
        elif action == "end":
            open_bodies.pop()
        elif action.startswith("range "):
            open_bodies.append([])
            current.append(_Lookup(parse_path(action.removeprefix("range ")), open_bodies[-1]))
        else:
            current.append(_Lookup(parse_path(action)))
    return open_bodies[0]


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), sort_keys=True)


def execute(template: JsonPathTemplate, document: object) -> str:
    """Return the template's text for this document. A missing field gives no text."""
    parts = []
    for piece in template:
        if isinstance(piece, str):
            parts.append(piece)
        elif piece.body is None:
            parts.append(" ".join(map(_text, every(document, piece.path))))
        else:
            parts += [execute(piece.body, item) for item in every(document, piece.path)]
    return "".join(parts)
