"""Finds the paths of the values that do not fit the schema, and words kube-apiserver's errors about them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from podplan.admission import refusals
from podplan.admission.decoding import SchemaMismatch, decode
from podplan.admission.scalars import QUANTITY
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
_QUALIFIER = re.compile(r"io\.k8s\.[\w.-]*\.")
_NEARBY_LEVELS = 4
UNITS = "; write it like 256Mi, 1G or 500m, with no B and no space"


def _joined(path: str, key: str | int) -> str:
    if isinstance(key, int):
        return f"{path}[{key}]"
    return f"{path}.{key}" if path else key


def paths(document: object, mismatches: Sequence[SchemaMismatch]) -> list[str]:
    """Return the field path of each mismatch. Finding them afterwards saves tracking paths in valid documents."""
    path_by_id: dict[int, str] = {}
    queue: list[tuple[str, Any]] = [("", document)]
    for path, value in queue:
        if isinstance(value, dict | list) and id(value) not in path_by_id:
            path_by_id[id(value)] = path
            items = value.items() if isinstance(value, dict) else enumerate(value)
            queue += ((_joined(path, key), item) for key, item in items)
    return [_joined(path_by_id[id(mismatch.source)], mismatch.key) for mismatch in mismatches]


def unknown_paths(document: Json, type_name: str) -> list[str]:
    """Return the paths of the document's fields that the schema lacks."""
    return paths(document, decode(document, type_name)[1].unknown)


def _decoding_error(document: Json, why: str, with_advice: str, causes: Sequence[Cause]) -> ApiError:
    kind, version = document["kind"], document["apiVersion"].rpartition("/")[2]
    lead = f'{kind} in version "{version}" cannot be handled as a {kind}: '
    return ApiError(400, "BadRequest", lead + why, causes, with_advice=lead + with_advice)


def _wrong_type_message(mismatch: SchemaMismatch, path: str) -> str:
    """Return the message of Go's JSON decoder for a mistyped value."""
    if mismatch.parse_error:
        return mismatch.parse_error
    value = mismatch.source[mismatch.key]
    expected = re.sub(r"io\.k8s\.[\w.-]*\.(\w+\.\w+)$", r"\1", mismatch.expected_type)
    expected = _GO_TYPES.get(expected, expected)
    given = _JSON_TYPES.get(type(value), "value")
    if given == "number" and expected.startswith("int"):
        given = f"number {value}"
    is_map_entry = isinstance(mismatch.key, str) and mismatch.key not in schema.definition(mismatch.parent_type).fields
    field = re.sub(r"\[\d+\]", "", path.removesuffix(f".{mismatch.key}") if is_map_entry else path)
    struct = mismatch.parent_type.rpartition(".")[2]
    return f"json: cannot unmarshal {given} into Go struct field {struct}.{field} of type {expected}"


def wrong_types_error(document: Json, mismatches: Sequence[SchemaMismatch]) -> ApiError:
    """Return the error for mistyped values. As in Go, its message names the first. Its causes list them all."""
    causes = [
        Cause("FieldValueTypeInvalid", _wrong_type_message(mismatch, path), path)
        for mismatch, path in zip(mismatches, paths(document, mismatches), strict=True)
    ]
    why = causes[0].message
    advice = UNITS if mismatches[0].expected_type == QUANTITY else ""
    return _decoding_error(document, why, why + advice, causes)


def rule(mismatch: SchemaMismatch) -> str:
    """Return what a mistyped value should be, for a field of a custom resource."""
    if mismatch.parse_error:
        return mismatch.parse_error + (UNITS if mismatch.expected_type == QUANTITY else "")
    if mismatch.expected_type == "string":
        return "must be of type string; quote a number, true, false, yes, no, y or n"
    return f"must be of type {_QUALIFIER.sub('', mismatch.expected_type)}"


def _fields_below(type_name: str) -> Iterator[tuple[str, str]]:
    """Yield the name and path of each field of a type and of the structs nested in it, the shallowest first."""
    structs = [("", type_name)]
    for _ in range(_NEARBY_LEVELS + 1):
        nested = []
        for path, struct in structs:
            for name, field in schema.definition(struct).fields.items():
                yield name, _joined(path, name)
                if field.type.startswith("io.") and name != "status":
                    nested.append((_joined(path, name), field.type))
        structs = nested


def suggested_field(mismatch: SchemaMismatch) -> str | None:
    """Return the path of a field of the same name a few levels deeper, or else a similar name at this level."""
    key = str(mismatch.key)
    for name, path in _fields_below(mismatch.parent_type):
        if name == key:
            return path
    similar = close_matches(key, schema.definition(mismatch.parent_type).fields, cutoff=0.8)
    return similar[0] if similar else None


def _unknown_field(path: str) -> str:
    return f"unknown field {refusals.shown(path)}"


def unknown_field_message(mismatch: SchemaMismatch, path: str) -> str:
    """Return kube-apiserver's words for an unknown field, and the field that was probably meant."""
    message = _unknown_field(path)
    if field := schema.definition(mismatch.parent_type).fields.get(str(mismatch.key)):
        until = f", and is gone in 1.{field.until}" if field.until else ""
        message += f" (it exists from Kubernetes 1.{field.since}{until}; see --kube-version)"
    elif suggestion := suggested_field(mismatch):
        message += f' (did you mean "{suggestion}"?)'
    return message


def unknown_fields_error(document: Json, messages: Mapping[str, str]) -> ApiError:
    """Return the error of strict field validation, given each unknown field's message, with advice, by its path."""
    causes = [Cause("FieldValueUnknown", _unknown_field(path), path) for path in messages]
    lead = "strict decoding error: "
    with_advice = lead + ", ".join(dict.fromkeys(messages.values()))
    return _decoding_error(document, lead + ", ".join(cause.message for cause in causes), with_advice, causes)
