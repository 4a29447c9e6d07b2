"""The fields of an object as server-side apply sees them, like Kubernetes' structured-merge-diff.

A path is a tuple of steps such as `.spec` and `[name="app"]`. A list is one field, unless its schema keys its items.
"""

from collections.abc import Callable, Mapping, Set
from functools import cache
from typing import Any, NamedTuple

from podplan.admission.custom.structural_schema import StructuralSchema
from podplan.admission.refusals import shown
from podplan.model.documents import Json
from podplan.model.schema import LIST_OF, MAP_OF, Resource, definition
from podplan.sandbox.discovery.catalog import schema_of

FieldPath = tuple[str, ...]

NO_VALUE = object()
"""The value of a field that only holds others: a list's item or an empty map. Managers share it without conflict."""

_OBJECT_META = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"


class MergeSchema(NamedTuple):
    """What a schema says of how a value is divided into fields."""

    inner: Callable[[str], "MergeSchema"]
    """Returns the schema of a map's field by its name, or of a list's items."""
    is_atomic_map: bool = False
    list_type: str = ""
    keys: Mapping[str, Any] = {}
    """The fields that identify a list's items, each with its default."""


_UNKNOWN: MergeSchema = MergeSchema(lambda name: _UNKNOWN)


@cache
def _built_in(type_name: str, map_type: str = "", list_type: str = "", keys: tuple[str, ...] = ()) -> MergeSchema:
    if type_name.startswith(LIST_OF):
        item = type_name.removeprefix(LIST_OF)
        defaults = {key: definition(item).fields[key].default or None for key in keys}
        return MergeSchema(lambda name: _built_in(item), list_type=list_type, keys=defaults)
    if type_name.startswith(MAP_OF):
        return MergeSchema(lambda name: _built_in(type_name.removeprefix(MAP_OF)), map_type == "atomic")
    if not type_name.startswith("io."):
        return _UNKNOWN
    struct = definition(type_name)

    def inner(name: str) -> MergeSchema:
        field = struct.fields.get(name)
        return _built_in(field.type, field.map_type, field.list_type, field.list_map_keys) if field else _UNKNOWN

    return MergeSchema(inner, (map_type or struct.map_type) == "atomic")


def _custom(written: StructuralSchema | None) -> MergeSchema:
    if written is None:
        return _UNKNOWN
    if items := written.items:
        defaults = {name: each.default or None for name, each in items.properties.items()}
        keys = {key: defaults.get(key) for key in written.list_map_keys}
        return MergeSchema(lambda name: _custom(items), list_type=written.list_type, keys=keys)
    return MergeSchema(lambda name: _custom(written.of_field(name)), written.map_type == "atomic")


def merge_schema_of(resource: Resource | None) -> MergeSchema:
    """Return the schema of a resource's objects."""
    if resource and resource.type:
        return _built_in(resource.type)
    custom = _custom(schema_of(resource) if resource else None)
    return MergeSchema(lambda name: _built_in(_OBJECT_META) if name == "metadata" else custom.inner(name))


def _item_step(item: Any, schema: MergeSchema) -> str:
    """Return the step that names a list's item: `[="a"]` in a set, or else its keys, such as `[name="app"]`."""
    if schema.list_type == "set" or not isinstance(item, dict):
        return f"[={shown(item)}]"
    keys = (f"{key}={shown(item.get(key, default))}" for key, default in sorted(schema.keys.items()))
    return f"[{','.join(keys)}]"


def _parts(value: Any, schema: MergeSchema) -> dict[str, Any] | None:
    """Return the parts of a value by their steps, or None if it is a single field."""
    if isinstance(value, dict) and not schema.is_atomic_map:
        return {f".{name}": item for name, item in value.items()}
    if isinstance(value, list) and schema.list_type in ("map", "set"):
        items = {_item_step(item, schema): item for item in value}
        return items if len(items) == len(value) else None
    return None


def _joined(parts: dict[str, Any], like: Any) -> Any:
    """Undo `_parts`."""
    return {step[1:]: item for step, item in parts.items()} if isinstance(like, dict) else list(parts.values())


def fields_of(value: Any, schema: MergeSchema, path: FieldPath = ()) -> dict[FieldPath, Any]:
    """Return the value of each field, by its path."""
    parts = _parts(value, schema)
    if parts is None:
        return {path: value}
    fields: dict[FieldPath, Any] = {}
    if path and (not parts or path[-1].startswith("[")):
        fields[path] = NO_VALUE
    for step, item in parts.items():
        fields |= fields_of(item, schema.inner(step[1:]), (*path, step))
    return fields


def merged(live: Any, applied: Any, schema: MergeSchema) -> Any:
    """Return the live value with the applied fields set.

    Live items that are not applied keep their places. The applied items fill the other places, in the applied order.
    """
    present, wanted = _parts(live, schema), _parts(applied, schema)
    if present is None or wanted is None or type(live) is not type(applied):
        return applied
    order, unplaced = [], iter(wanted)
    for step in present:
        if step not in wanted:
            order.append(step)
            continue
        for placed in unplaced:
            order.append(placed)
            if placed in present:
                break
    parts = present | {step: merged(present.get(step), item, schema.inner(step[1:])) for step, item in wanted.items()}
    return _joined({step: parts[step] for step in (*order, *unplaced)}, live)


def _with_parents(paths: Set[FieldPath]) -> set[FieldPath]:
    return {path[:length] for path in paths for length in range(1, len(path) + 1)}


def without_fields(document: Json, schema: MergeSchema, dropped: Set[FieldPath], kept: Set[FieldPath]) -> Json:
    """Remove the dropped fields. A parent that holds no kept field goes too, as only defaults could be left in it."""
    touched, needed = _with_parents(dropped), _with_parents(kept) | {(".metadata",)}

    def pruned(value: Any, schema: MergeSchema, path: FieldPath, keys: Set[str]) -> Any:
        parts = _parts(value, schema)
        if parts is None:
            return value
        for step in [step for step in parts if (*path, step) in touched and step[1:] not in keys]:
            if (*path, step) in needed:
                parts[step] = pruned(parts[step], schema.inner(step[1:]), (*path, step), schema.keys.keys())
            else:
                del parts[step]
        return _joined(parts, value)

    result: Json = pruned(document, schema, (), set())
    return result
