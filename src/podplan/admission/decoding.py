"""Decodes a document as kube-apiserver does: checks it against the schema, normalises it and sets its defaults.

Each type is compiled into a decoder, a field at a time as documents use them, so one pass does all three.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from podplan.admission import defaults, scalars
from podplan.admission.scalars import WrongTypeError
from podplan.model import schema
from podplan.model.documents import Json
from podplan.model.schema import LIST_OF, MAP_OF


class SchemaMismatch(NamedTuple):
    """A value that does not fit the schema. It was at `source[key]`, and was copied unchanged to `result[key]`."""

    source: Any
    result: Any
    key: str | int
    parent_type: str
    """The type of the nearest struct around it."""
    expected_type: str = ""
    """The type that it should have. Empty for an unknown field."""
    parse_error: str = ""
    """Why it cannot be parsed, if it is of the right JSON type."""


class SchemaMismatches:
    """The unknown fields and the mistyped values that were found in one document."""

    __slots__ = ("mistyped", "unknown", "versioned")

    def __init__(self) -> None:
        self.unknown: list[SchemaMismatch] = []
        self.mistyped: list[SchemaMismatch] = []
        self.versioned: list[SchemaMismatch] = []
        """The fields that only some versions have, or that are behind a feature gate."""


FieldDecoder = Callable[[Any, SchemaMismatches], Any]
"""Returns the normalised value, and records mismatches inside it. Raises if the value itself does not fit."""

_PYTHON_TYPES = {"string": str, "boolean": bool}


def decode(document: Json, type_name: str) -> tuple[Json, SchemaMismatches]:
    """Return the normalised and defaulted document, and what in it does not fit the schema.

    The result shares no known field with `document`. Its defaults are complete only if no value is mistyped.
    """
    mismatches = SchemaMismatches()
    try:
        return _struct_decoder(type_name)(document, mismatches), mismatches
    except RecursionError:  # only a CustomResourceDefinition's schema can nest without end
        mismatches.mistyped.append(
            SchemaMismatch(document, document, "spec", type_name, parse_error="exceeded max depth")
        )
        return document, mismatches


def decode_items(items: list[Any], item_type: str) -> tuple[list[Any], SchemaMismatches]:
    """Like `decode`, for values of any type. An item that is itself mistyped is among the mismatches."""
    mismatches = SchemaMismatches()
    return _list_decoder(item_type, "")(items, mismatches), mismatches


def _decoder_for(type_name: str, parent_type: str) -> FieldDecoder:
    if type_name.startswith(LIST_OF):
        return _list_decoder(type_name.removeprefix(LIST_OF), parent_type)
    if type_name.startswith(MAP_OF):
        return _map_decoder(type_name.removeprefix(MAP_OF), parent_type)
    if read := scalars.DECODERS.get(type_name):
        return lambda value, _: read(value)
    if schema.definition(type_name).fields:
        return _struct_decoder(type_name)
    return lambda value, _: value


def _zero_value(type_name: str) -> Any:
    """Return Go's zero value for a type, which is what a null in a list or map becomes."""
    if type_name.startswith(LIST_OF):
        return []
    if type_name in scalars.DECODERS:
        return scalars.ZERO_VALUES.get(type_name)
    return {} if type_name.startswith(MAP_OF) or schema.definition(type_name).fields else None


def _list_decoder(item_type: str, parent_type: str) -> FieldDecoder:
    decode_item, zero = _decoder_for(item_type, parent_type), _zero_value(item_type)

    def read(source: Any, mismatches: SchemaMismatches) -> list[Any]:
        if type(source) is not list:
            raise WrongTypeError
        result: list[Any] = []
        for item in source:
            try:
                item = decode_item(zero if item is None else item, mismatches)
            except (WrongTypeError, ValueError) as error:
                mismatches.mistyped.append(
                    SchemaMismatch(source, result, len(result), parent_type, item_type, str(error))
                )
            result.append(item)
        return result

    return read


def _map_decoder(item_type: str, parent_type: str) -> FieldDecoder:
    decode_item, zero = _decoder_for(item_type, parent_type), _zero_value(item_type)
    python_type = _PYTHON_TYPES.get(item_type)
    is_resource_list = item_type == scalars.QUANTITY and parent_type.startswith("io.k8s.api.core.")

    def read(source: Any, mismatches: SchemaMismatches) -> Json:
        if type(source) is not dict:
            raise WrongTypeError
        result = source.copy()
        for key, item in source.items():
            if type(item) is not python_type:
                if item is None:
                    item = zero
                try:
                    result[key] = scalars.resource_amount(item) if is_resource_list else decode_item(item, mismatches)
                except (WrongTypeError, ValueError) as error:
                    mismatches.mistyped.append(SchemaMismatch(source, result, key, parent_type, item_type, str(error)))
        return result

    return read


@cache
def _struct_decoder(type_name: str) -> FieldDecoder:
    """Return the decoder of a struct. Like Go's `omitempty`, it drops the empty values of fields that are so marked."""
    definition = schema.definition(type_name)
    fields, short_name = definition.fields, type_name.removeprefix("io.k8s.api.")
    schema_defaults = {
        name: field.default
        for name, field in fields.items()
        if field.default is not None and (field.default or not field.omit_zero) and not field.is_versioned
    }
    constants = {name: value for name, value in schema_defaults.items() if value != {}}
    constants |= defaults.CONSTANT.get(short_name, {})
    # Go writes these structs even when they are empty. An object's own status is left to the caller.
    embedded_structs = [name for name, value in schema_defaults.items() if value == {}]
    if definition.kinds and "status" in embedded_structs:
        embedded_structs.remove("status")
    compute_defaults = defaults.COMPUTED.get(short_name)
    versioned = frozenset(name for name, field in fields.items() if field.is_versioned)
    string_fields = frozenset(name for name, field in fields.items() if field.type == "string") - versioned
    compiled: dict[str, tuple[bool, FieldDecoder]] = {}

    def compile_field(name: str) -> tuple[bool, FieldDecoder] | None:
        if field := fields.get(name):
            keep_empty = not (field.omit_zero or field.type.startswith((LIST_OF, MAP_OF)))
            compiled[name] = keep_empty, _decoder_for(field.type, type_name)
        return compiled.get(name)

    def read(source: Any, mismatches: SchemaMismatches) -> Json:
        if type(source) is not dict:
            raise WrongTypeError
        result = constants.copy()
        for key, item in source.items():
            if type(item) is str and item and key in string_fields:  # the commonest case, done without a call
                result[key] = item
            elif (entry := compiled.get(key) or compile_field(key)) is None:
                mismatches.unknown.append(SchemaMismatch(source, result, key, type_name))
                result[key] = item
            elif item is not None:
                keep_empty, decode_field = entry
                if key in versioned:
                    mismatches.versioned.append(SchemaMismatch(source, result, key, type_name))
                try:
                    item = decode_field(item, mismatches)
                except (WrongTypeError, ValueError) as error:
                    mismatches.mistyped.append(
                        SchemaMismatch(source, result, key, type_name, fields[key].type, str(error))
                    )
                if item or keep_empty:
                    result[key] = item
        for key in embedded_structs:
            if key not in result:
                result[key] = _struct_decoder(fields[key].type)({}, mismatches)
        if compute_defaults and not mismatches.mistyped:
            compute_defaults(result)
        return result

    return read
