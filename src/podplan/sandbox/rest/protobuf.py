"""Protobuf request bodies, as JSON. kubectl's generators and Helm send these, and accept JSON in reply.

The field numbers are in protobuf.json, which tools/generate_protobuf.py writes.
"""

import base64
import struct
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from podplan.admission.refusals import bad_request
from podplan.cluster.rendering import timestamp
from podplan.model.documents import Json

MEDIA_TYPE = "application/vnd.kubernetes.protobuf"
META = "io.k8s.apimachinery.pkg.apis.meta.v1"

_MAGIC = b"k8s\x00"
_EXTENSIONS = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIXED_WIDTHS = {1: 8, 5: 4}
_VARINT, _DELIMITED = 0, 2

WireValue = int | memoryview


def _timestamp(fields: Json) -> datetime:
    return _EPOCH + timedelta(seconds=fields.get("seconds", 0), microseconds=fields.get("nanos", 0) // 1000)


def _embedded_json(fields: Json) -> Any:
    return next((msgspec.json.decode(base64.b64decode(raw)) for raw in fields.values() if raw), None)


CUSTOM_JSON: dict[str, Callable[[Json], Any]] = {
    f"{META}.Time": lambda f: timestamp(_timestamp(f)) if f else None,
    f"{META}.MicroTime": lambda f: _timestamp(f).strftime("%Y-%m-%dT%H:%M:%S.%fZ") if f else None,
    f"{META}.FieldsV1": _embedded_json,
    "io.k8s.apimachinery.pkg.runtime.RawExtension": _embedded_json,
    "io.k8s.apimachinery.pkg.api.resource.Quantity": lambda f: f.get("string", "0"),
    "io.k8s.apimachinery.pkg.util.intstr.IntOrString": lambda f: f.get("strVal" if f.get("type") else "intVal"),
    f"{_EXTENSIONS}.JSON": _embedded_json,
    f"{_EXTENSIONS}.JSONSchemaPropsOrArray": lambda f: f.get("jSONSchemas") or f.get("schema"),
    f"{_EXTENSIONS}.JSONSchemaPropsOrBool": lambda f: f.get("schema", f.get("allows", False)),
    f"{_EXTENSIONS}.JSONSchemaPropsOrStringArray": lambda f: f.get("property") or f.get("schema"),
    **{
        f"io.k8s.api.{group}.v1.ExtraValue": lambda f: f.get("items", [])
        for group in ("authentication", "authorization", "certificates")
    },
}
"""The messages whose JSON form is not an object of their fields, each with the function that converts it."""


class _MessageTable(msgspec.Struct):
    """The content of protobuf.json."""

    messages: dict[str, dict[int, tuple[str, str, str]]]
    """By number, a field's JSON name (none if Go embeds it), its type, and `list`, `map` or nothing."""


@cache
def _table() -> _MessageTable:
    return msgspec.json.decode(Path(__file__).with_name("protobuf.json").read_bytes(), type=_MessageTable)


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    """Return the unsigned varint at this offset, and the offset after it."""
    value = 0
    for place, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value & 2**64 - 1, at + place + 1
    raise ValueError("a number does not end")


def wire_fields(data: memoryview) -> Iterator[tuple[int, WireValue]]:
    """Yield the number and the undecoded value of each field of a message."""
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        number, wire_type = divmod(tag, 8)
        if wire_type in (_VARINT, _DELIMITED):
            value, at = _varint(data, at)
        elif wire_type in _FIXED_WIDTHS:
            value = _FIXED_WIDTHS[wire_type]
        else:
            raise ValueError(f"illegal wire type {wire_type}")
        if wire_type == _VARINT:
            yield number, value
        elif at + value > len(data):
            raise ValueError("unexpected EOF")
        else:
            yield number, data[at : at + value]
            at += value


def _delimited(data: WireValue) -> memoryview:
    if isinstance(data, int):
        raise ValueError("wrong wire type")
    return data


def _value(kind: str, wire: WireValue) -> Any:
    """Decode one field's value. `kind` is a scalar type or a message's name."""
    if isinstance(wire, int) and kind in ("int", "bool"):
        if kind == "bool":
            return bool(wire)
        return wire - 2**64 if wire >= 2**63 else wire  # two's complement
    data = _delimited(wire)
    match kind:
        case "string":
            return str(data, "utf-8")
        case "bytes":
            return base64.b64encode(data).decode()
        case "double":
            return struct.unpack("<d", data)[0]
        case "int" | "bool":
            raise ValueError("wrong wire type")
    fields = _message(kind, data)
    return CUSTOM_JSON[kind](fields) if kind in CUSTOM_JSON else fields


def _message(name: str, data: memoryview) -> Json:
    """Decode a message, skipping unknown fields."""
    known = _table().messages[name]
    fields: Json = {}
    for number, wire in wire_fields(data):
        if number not in known:
            continue
        field, kind, shape = known[number]
        if shape == "map":
            entry = dict(wire_fields(_delimited(wire)))
            key, item = (entry.get(part, memoryview(b"")) for part in (1, 2))
            fields.setdefault(field, {})[_value("string", key)] = _value(kind, item)
        elif shape == "list":
            fields.setdefault(field, []).append(_value(kind, wire))
        elif field:
            fields[field] = _value(kind, wire)
        else:
            fields |= _value(kind, wire)
    return fields


def decode(body: bytes, type_name: str) -> Json:
    """Decode a request's body, whose OpenAPI type is `type_name`. Raise a 400 if it is malformed."""
    try:
        if not body.startswith(_MAGIC) or type_name not in _table().messages:
            raise ValueError("provided data does not appear to be a protobuf message of this resource")
        envelope = dict(wire_fields(memoryview(body)[len(_MAGIC) :]))
        head = dict(wire_fields(_delimited(envelope.get(1, 0))))
        document = _message(type_name, _delimited(envelope.get(2, 0)))
        return document | {"apiVersion": _value("string", head.get(1, 0)), "kind": _value("string", head.get(2, 0))}
    except (ValueError, OverflowError, RecursionError, struct.error, msgspec.DecodeError) as error:
        raise bad_request(f"the protobuf body cannot be read: {error}") from None
