"""Where in a document the values that do not fit the schema are, and what to say about them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from podplan.admission import refusals
from podplan.admission.decoding import Misfit
from podplan.model import schema
from podplan.model.documents import Json
from podplan.model.errors import ApiError, Cause
from podplan.model.words import close_matches

_JSON_TYPES = {str: "string", bool: "bool", int: "number", float: "number", list: "array", dict: "object"}
_GO_TYPES = {
    "map[string]resource.Quantity": "v1.ResourceList",
    "v1.Time": "string",
    "boolean": "bool",
    "double": "float64",
    "byte": "[]uint8",
    "intstr.IntOrString": "int32",
}
_NEARBY_LEVELS = 4


def _joined(path: str, key: str | int) -> str:
    if isinstance(key, int):
        return f"{path}[{key}]"
    return f"{path}.{key}" if path else key


def paths(document: Json, misfits: Sequence[Misfit]) -> list[str]:
    """Looked up afterwards, which spares sound documents the cost of tracking a path."""
    found: dict[int, str] = {}
    waiting: list[tuple[str, Any]] = [("", document)]
    for path, value in waiting:
        if isinstance(value, dict | list) and id(value) not in found:
            found[id(value)] = path
            items = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += ((_joined(path, key), item) for key, item in items)
    return [_joined(found[id(misfit.source)], misfit.key) for misfit in misfits]


def _undecodable(document: Json, why: str, causes: Sequence[Cause]) -> ApiError:
    kind, version = document["kind"], document["apiVersion"].rpartition("/")[2]
    return refusals.bad_request(f'{kind} in version "{version}" cannot be handled as a {kind}: {why}', causes)


def _type_complaint(misfit: Misfit, path: str) -> str:
    if misfit.complaint:
        return misfit.complaint
    value = misfit.source[misfit.key]
    wanted = re.sub(r"io\.k8s\.[\w.-]*\.(\w+\.\w+)$", r"\1", misfit.wanted)
    wanted = _GO_TYPES.get(wanted, wanted)
    given = _JSON_TYPES.get(type(value), "value")
    if given == "number" and wanted.startswith("int"):
        given = f"number {value}"
    is_map_entry = isinstance(misfit.key, str) and misfit.key not in schema.definition(misfit.owner).fields
    field = re.sub(r"\[\d+\]", "", path.removesuffix(f".{misfit.key}") if is_map_entry else path)
    owner = misfit.owner.rpartition(".")[2]
    return f"json: cannot unmarshal {given} into Go struct field {owner}.{field} of type {wanted}"


def wrong_types(document: Json, misfits: Sequence[Misfit]) -> ApiError:
    """Go stops at the first; the causes list them all."""
    causes = [
        Cause("FieldValueTypeInvalid", _type_complaint(misfit, path), path)
        for misfit, path in zip(misfits, paths(document, misfits), strict=True)
    ]
    return _undecodable(document, causes[0].message, causes)


def _fields_below(type_name: str) -> Iterator[tuple[str, str]]:
    """The name and path of the fields of the structs that a type holds, nearest first."""
    level = [("", type_name)]
    for _ in range(_NEARBY_LEVELS + 1):
        fields = [(path, *item) for path, name in level for item in schema.definition(name).fields.items()]
        yield from ((name, _joined(path, name)) for path, name, _ in fields)
        level = [
            (_joined(path, name), f.type) for path, name, f in fields if f.type.startswith("io.") and name != "status"
        ]


def _nearest_field(misfit: Misfit) -> str | None:
    """A field of this very name a few levels further in, or else one of a like name here."""
    key = str(misfit.key)
    deeper = (path for name, path in _fields_below(misfit.owner) if name == key)
    alike = iter(close_matches(key, schema.definition(misfit.owner).fields, cutoff=0.8))
    return next(deeper, None) or next(alike, None)


def unknown_field(misfit: Misfit, path: str) -> str:
    nearest = _nearest_field(misfit)
    return f"unknown field {refusals.shown(path)}" + (f' (did you mean "{nearest}"?)' if nearest else "")


def unknown_fields(document: Json, misfits: Sequence[tuple[Misfit, str]]) -> ApiError:
    causes = [Cause("FieldValueUnknown", unknown_field(misfit, path), path) for misfit, path in misfits]
    return _undecodable(document, "strict decoding error: " + ", ".join(cause.message for cause in causes), causes)
