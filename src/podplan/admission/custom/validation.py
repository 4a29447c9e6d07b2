"""Validates a custom resource against its schema, with kube-apiserver's messages. It is imported on use."""

import base64
import ipaddress
import re
import uuid
from collections.abc import Callable, Iterator
from datetime import date, datetime
from typing import Any

import msgspec
from jsonschema import Draft4Validator, ValidationError, validators

from podplan.admission.custom.structural_schema import StructuralSchema
from podplan.admission.refusals import shown
from podplan.admission.schema_mismatches import UNITS
from podplan.model.documents import Json
from podplan.model.errors import Cause

_TYPE_NAMES = {
    type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"
}  # fmt: skip
_FORMATS: dict[str, Callable[[str], object]] = {
    "byte": lambda text: base64.b64decode(text, validate=True),
    "cidr": ipaddress.ip_interface,
    "date": date.fromisoformat,
    "date-time": lambda text: datetime.fromisoformat(text.upper()),
    "ipv4": ipaddress.IPv4Address,
    "ipv6": ipaddress.IPv6Address,
    "uuid": uuid.UUID,
}
"""Each raises ValueError for a string that is not in its format."""
_COMBINATIONS = {
    "anyOf": "must validate at least one schema (anyOf)",
    "oneOf": "must validate one and only one schema (oneOf). Found {found}",
    "not": "must not validate the schema (not)",
}
_LIST_TYPE, _INT_OR_STRING = "x-kubernetes-list-type", "x-kubernetes-int-or-string"

_PATTERN_ADVICE = {
    "[KMGTPE]i": f"must be a quantity{UNITS}",
    "(s|m|h)": "must be a duration; write it like 30s, 10m or 720h",
}
"""By a part that only that kind of pattern has, what to say in place of the pattern."""

_Errors = Iterator[ValidationError]


# These functions replace jsonschema's own for keywords that Kubernetes reads differently. `_causes` words the errors.


def _allowed_types(schema: Json) -> list[str]:
    return ["integer", "string"] if schema.get(_INT_OR_STRING) else [schema["type"]]


def _type(validator: Any, _: object, value: Any, schema: Json) -> _Errors:
    found = {_TYPE_NAMES.get(type(value))}
    if type(value) in (int, float) and value == value // 1:
        found = {"integer", "number"}
    if found.isdisjoint(_allowed_types(schema)) and not (value is None and schema.get("nullable")):
        yield ValidationError("")


def _pattern(validator: Any, pattern: str, value: Any, schema: Json) -> _Errors:
    if not isinstance(value, str) or "[:" in pattern:  # Python misreads Go's POSIX classes
        return
    try:
        if not re.search(pattern, value):
            yield ValidationError("")
    except re.error:  # Go has syntax that Python lacks, such as \p{L}
        return


def _format(validator: Any, name: str, value: Any, schema: Json) -> _Errors:
    if isinstance(value, str) and name in _FORMATS:
        try:
            _FORMATS[name](value)
        except ValueError:
            yield ValidationError("")


def _list_type(validator: Any, list_type: str, value: Any, schema: Json) -> _Errors:
    if list_type not in ("set", "map") or not isinstance(value, list):
        return
    seen = set()
    for index, item in enumerate(value):
        key = item
        if list_type == "map" and isinstance(item, dict):
            key = {name: item[name] for name in schema.get("x-kubernetes-list-map-keys", ()) if name in item}
        if shown(key) in seen:
            yield ValidationError("", path=[index], instance=key)
        seen.add(shown(key))


def _required(validator: Any, names: list[str], value: Any, schema: Json) -> _Errors:
    if isinstance(value, dict):
        yield from (ValidationError("", path=[name]) for name in names if name not in value)


_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft4Validator,
    {
        "type": _type,
        _INT_OR_STRING: _type,
        "pattern": _pattern,
        "format": _format,
        "required": _required,
        _LIST_TYPE: _list_type,
    },
)


def _requirement(keyword: str, limit: Any, schema: Json) -> str:
    """Return what a value should be, as kube-openapi words it."""
    if keyword in ("minimum", "maximum"):
        side = "greater" if keyword == "minimum" else "less"
        or_equal = "" if schema.get(f"exclusive{keyword.title()}") else " or equal to"
        return f"should be {side} than{or_equal} {limit}"
    return {
        "minLength": f"should be at least {limit} chars long",
        "minItems": f"should have at least {limit} items",
        "minProperties": f"should have at least {limit} properties",
        "multipleOf": f"should be a multiple of {limit}",
        "pattern": f"should match '{limit}'",
    }.get(keyword, "is not allowed")


def _reason_and_message(error: Any, path: str) -> tuple[str, str]:
    """Return the end of a cause's `FieldValue...` reason, and its message, for an error in one keyword."""
    keyword, limit, value = error.validator, error.validator_value, error.instance
    if keyword == "required":
        return "Required", "Required value"
    if keyword == _LIST_TYPE:
        return "Duplicate", f"Duplicate value: {shown(value)}"
    if keyword == "enum":
        choices = ", ".join(shown(each if isinstance(each, str) else shown(each)) for each in limit)
        return "NotSupported", f"Unsupported value: {shown(value)}: supported values: {choices}"
    if keyword == "maxLength":
        return "TooLong", f"Too long: may not be more than {limit} {'byte' if limit == 1 else 'bytes'}"
    if keyword in ("maxItems", "maxProperties"):
        return "TooMany", f"Too many: {len(value)}: must have at most {limit} {'item' if limit == 1 else 'items'}"
    if keyword in ("type", _INT_OR_STRING, "format"):
        if keyword != "format":
            limit, value = ",".join(_allowed_types(error.schema)), _TYPE_NAMES.get(type(value))
        return "TypeInvalid", f"Invalid value: {shown(value)}: {path} in body must be of type {limit}: {shown(value)}"
    if keyword in ("minItems", "minProperties"):
        value = len(value)
    return "Invalid", f"Invalid value: {shown(value)}: {path} in body {_requirement(keyword, limit, error.schema)}"


def _causes(error: Any, *, with_advice: bool) -> Iterator[Cause]:
    """Yield the causes that kube-apiserver gives for one of jsonschema's errors."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.absolute_path)
    path = "".join(steps).removeprefix(".")
    if error.validator not in _COMBINATIONS:
        reason, message = _reason_and_message(error, path)
        if with_advice and error.validator == "pattern":
            for part, advice in _PATTERN_ADVICE.items():
                if part in error.validator_value:
                    message = f"Invalid value: {shown(error.instance)}: {advice}"
        yield Cause(f"FieldValue{reason}", message, path or "<nil>")
        return
    found = "none valid"
    if error.validator == "oneOf" and not error.context:
        valid = sum(_Validator(each).is_valid(error.instance) for each in error.validator_value)
        found = f"{valid} valid alternatives"
    rule = _COMBINATIONS[error.validator].format(found=found)
    yield Cause("FieldValueInvalid", f'Invalid value: "": "{path}" {rule}', "<nil>")
    for inner in error.context:
        if inner.relative_schema_path[0] == 0:  # only the first alternative is explained
            yield from _causes(inner, with_advice=with_advice)


def causes_against(document: Json, schema: StructuralSchema, *, with_advice: bool = False) -> list[Cause]:
    """Return what is wrong with a custom resource that has been pruned and defaulted.

    `with_advice` puts an example in place of the pattern of a quantity or a duration.
    """
    errors = _Validator(msgspec.to_builtins(schema)).iter_errors(document)
    return list(dict.fromkeys(cause for error in errors for cause in _causes(error, with_advice=with_advice)))
