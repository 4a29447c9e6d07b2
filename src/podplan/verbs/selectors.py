"""Selectors as they are written on a command line."""

import re
from collections.abc import Callable

from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.intake.wording import quoted
from podplan.model.base import Object
from podplan.model.errors import ApiError, InputError
from podplan.model.names import qualified_name
from podplan.model.pods import Pod
from podplan.model.selectors import Requirement, Selector

_WORD = r"[^\s,=!<>()]"
_TERM = re.compile(
    rf"""\s*(?: !\s*(?P<absent>{_WORD}+)
      | (?P<key>{_WORD}++) (?: \s*(?P<sign>==?|!=|<|>)\s*(?P<value>{_WORD}*)
                             | \s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\) )?
    )\s*(?:,(?!\s*$)|$)""",
    re.VERBOSE,
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt", None: "Exists"}

_OF_EVERY_KIND = ("metadata.name", "metadata.namespace")
_FIELDS = {
    "Pod": ("spec.nodeName", "status.phase", "spec.schedulerName", "spec.restartPolicy", "status.nominatedNodeName"),
    "Node": ("spec.unschedulable",),
    "Namespace": ("status.phase",),
}
_WITHOUT_RENDERING: dict[str, Callable[[Pod], str]] = {
    "spec.nodeName": lambda pod: pod.node,
    "status.phase": lambda pod: pod.status.phase,
    "metadata.name": lambda pod: pod.name,
    "metadata.namespace": lambda pod: pod.namespace,
}


def _terms(text: str) -> Selector:
    found, at = [], 0
    while text[at:].strip():
        term = _TERM.match(text, at)
        if term is None:
            raise InputError(f"{quoted(text)} is not a selector: write it like app=web,tier!=db or 'zone in (a,b)'")
        at, how = term.end(), term["sign"] or term["word"]
        values = tuple(value.strip() for value in (term["values"] or term["value"] or "").split(",")) if how else ()
        operator = "DoesNotExist" if term["absent"] else _OPERATORS[how]
        found.append(Requirement(key=term["absent"] or term["key"], operator=operator, values=values))
    return tuple(found)


def label_selector(text: str) -> Selector:
    selector = _terms(text)
    for term in selector:
        if qualified_name(term.key) or not term.parses:
            raise InputError(f"in the selector, {quoted(term)} has a key or value that no label can have")
    return selector


def field_selector(text: str) -> Selector:
    selector = _terms(text)
    if any(term.operator not in ("In", "NotIn") or len(term.values) != 1 for term in selector):
        raise InputError(f"{quoted(text)} is not a field selector: write it like spec.nodeName=worker")
    return selector


def _field(plane: ControlPlane, obj: Object, path: str) -> str:
    if path not in (*_OF_EVERY_KIND, *_FIELDS.get(obj.group_kind, ())):
        raise ApiError(400, "BadRequest", f"field label not supported: {path}")
    if isinstance(obj, Pod) and path in _WITHOUT_RENDERING:
        return _WITHOUT_RENDERING[path](obj)
    part, name = path.split(".")
    value = (render(plane, obj).get(part) or {}).get(name)
    return str(bool(value)).lower() if name == "unschedulable" else str(value or "")


def has_fields(plane: ControlPlane, obj: Object, selector: Selector) -> bool:
    return all(term.allows(_field(plane, obj, term.key)) for term in selector)
