"""A document's trip through kube-apiserver's Go types: checked against the schema, normalised and defaulted.

Each type is compiled into a reader, a field at a time as documents use them, so one pass does all three.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from podplan.admission import defaults, scalars
from podplan.admission.scalars import WrongTypeError
from podplan.model import schema
from podplan.model.documents import Json
from podplan.model.schema import LIST_OF, MAP_OF


class Misfit(NamedTuple):
    """The value at `source[key]` does not fit the schema, and was copied as it stood to `result[key]`."""

    source: Any
    result: Any
    key: str | int
    owner: str
    """The type of the nearest struct around it."""
    wanted: str = ""
    """The type that it should have. Empty for an unknown field."""
    complaint: str = ""
    """Why it cannot be parsed, if it is of the right JSON type."""


class Misfits:
    __slots__ = ("mistyped", "unknown")

    def __init__(self) -> None:
        self.unknown: list[Misfit] = []
        self.mistyped: list[Misfit] = []


Reader = Callable[[Any, Misfits], Any]
_PLAIN = {"string": str, "boolean": bool}


def decode(document: Json, type_name: str) -> tuple[Json, Misfits]:
    """A new document, which shares no known field with the given one. Defaults are whole only if none is mistyped."""
    misfits = Misfits()
    try:
        return _struct_reader(type_name)(document, misfits), misfits
    except RecursionError:  # only a CustomResourceDefinition's schema can nest without end
        misfits.mistyped.append(Misfit(document, document, "spec", type_name, complaint="exceeded max depth"))
        return document, misfits


def _reader(type_name: str, owner: str) -> Reader:
    if type_name.startswith(LIST_OF):
        return _list_reader(type_name.removeprefix(LIST_OF), owner)
    if type_name.startswith(MAP_OF):
        return _map_reader(type_name.removeprefix(MAP_OF), owner)
    if read := scalars.READERS.get(type_name):
        return lambda value, _: read(value)
    if schema.definition(type_name).fields:
        return _struct_reader(type_name)
    return lambda value, _: value


def _zero(type_name: str) -> Any:
    """What a null in a list or map is read as."""
    if type_name.startswith(LIST_OF):
        return []
    if type_name in scalars.READERS:
        return scalars.ZEROS.get(type_name)
    return {} if type_name.startswith(MAP_OF) or schema.definition(type_name).fields else None


def _list_reader(item_type: str, owner: str) -> Reader:
    read_item, zero = _reader(item_type, owner), _zero(item_type)

    def read(source: Any, misfits: Misfits) -> list[Any]:
        if type(source) is not list:
            raise WrongTypeError
        result: list[Any] = []
        for item in source:
            try:
                item = read_item(zero if item is None else item, misfits)
            except (WrongTypeError, ValueError) as error:
                misfits.mistyped.append(Misfit(source, result, len(result), owner, item_type, str(error)))
            result.append(item)
        return result

    return read


def _map_reader(item_type: str, owner: str) -> Reader:
    read_item, zero, plain = _reader(item_type, owner), _zero(item_type), _PLAIN.get(item_type)
    lists_resources = item_type == scalars.QUANTITY and owner.startswith("io.k8s.api.core.")

    def read(source: Any, misfits: Misfits) -> Json:
        if type(source) is not dict:
            raise WrongTypeError
        result = source.copy()
        for key, item in source.items():
            if type(item) is not plain:
                item = zero if item is None else item
                try:
                    result[key] = scalars.resource_amount(item) if lists_resources else read_item(item, misfits)
                except (WrongTypeError, ValueError) as error:
                    misfits.mistyped.append(Misfit(source, result, key, owner, item_type, str(error)))
        return result

    return read


@cache
def _struct_reader(type_name: str) -> Reader:
    definition = schema.definition(type_name)
    fields, short_name = definition.fields, type_name.removeprefix("io.k8s.api.")
    written = {
        name: f.default for name, f in fields.items() if f.default is not None and (f.default or not f.omit_zero)
    }
    constants = {name: value for name, value in written.items() if value != {}} | defaults.CONSTANT.get(short_name, {})
    # Go writes these structs even when they are empty. A whole object's status is not admission's to make.
    inlaid = [name for name, value in written.items() if value == {} and not (name == "status" and definition.kinds)]
    compute_defaults = defaults.COMPUTED.get(short_name)
    strings = frozenset(name for name, field in fields.items() if field.type == "string")
    slots: dict[str, tuple[bool, Reader]] = {}

    def compile_field(name: str) -> tuple[bool, Reader] | None:
        if field := fields.get(name):
            keep_empty = not (field.omit_zero or field.type.startswith((LIST_OF, MAP_OF)))
            slots[name] = keep_empty, _reader(field.type, type_name)
        return slots.get(name)

    def read(source: Any, misfits: Misfits) -> Json:
        if type(source) is not dict:
            raise WrongTypeError
        result = constants.copy()
        for key, item in source.items():
            if type(item) is str and item and key in strings:
                result[key] = item
            elif (slot := slots.get(key) or compile_field(key)) is None:
                misfits.unknown.append(Misfit(source, result, key, type_name))
                result[key] = item
            elif item is not None:
                keep_empty, read_field = slot
                try:
                    item = read_field(item, misfits)
                except (WrongTypeError, ValueError) as error:
                    misfits.mistyped.append(Misfit(source, result, key, type_name, fields[key].type, str(error)))
                if item or keep_empty:
                    result[key] = item
        for key in inlaid:
            if key not in result:
                result[key] = _struct_reader(fields[key].type)({}, misfits)
        if compute_defaults and not misfits.mistyped:
            compute_defaults(result)
        return result

    return read
