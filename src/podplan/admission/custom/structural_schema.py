"""A CustomResourceDefinition's structural schema, and the pruning and defaulting of objects by it."""

from typing import Any

import msgspec
from msgspec import UNSET, field

from podplan.model.base import Part
from podplan.model.documents import Json

_OBJECT_FIELDS = ("apiVersion", "kind", "metadata")


class StructuralSchema(Part, frozen=True):
    """The keywords that podplan follows. `$ref` is not among them, so no schema can make it fetch anything."""

    type: str = ""
    nullable: bool = False
    default: Any = UNSET
    properties: dict[str, "StructuralSchema"] = {}
    additional_properties: "StructuralSchema | bool | None" = None
    items: "StructuralSchema | None" = None
    required: list[str] = []
    enum: list[Any] = []
    format: str = ""
    pattern: str = ""
    minimum: int | float | None = None
    maximum: int | float | None = None
    exclusive_minimum: bool = False
    exclusive_maximum: bool = False
    multiple_of: int | float = 0
    min_length: int | None = None
    max_length: int | None = None
    min_items: int | None = None
    max_items: int | None = None
    min_properties: int | None = None
    max_properties: int | None = None
    all_of: list["StructuralSchema"] = []
    any_of: list["StructuralSchema"] = []
    one_of: list["StructuralSchema"] = []
    negated: "StructuralSchema | None" = field(default=None, name="not")
    int_or_string: bool = field(default=False, name="x-kubernetes-int-or-string")
    preserves_unknown_fields: bool = field(default=False, name="x-kubernetes-preserve-unknown-fields")
    is_embedded_resource: bool = field(default=False, name="x-kubernetes-embedded-resource")
    list_type: str = field(default="", name="x-kubernetes-list-type")
    list_map_keys: list[str] = field(default=[], name="x-kubernetes-list-map-keys")
    map_type: str = field(default="", name="x-kubernetes-map-type")

    def of_field(self, name: str) -> "StructuralSchema | None":
        """Return the schema of one of an object's fields, if it has one."""
        others = self.additional_properties
        return self.properties.get(name) or (others if isinstance(others, StructuralSchema) else None)


def structural(written: object) -> StructuralSchema | None:
    """Return an `openAPIV3Schema`, typed. A definition in a dump may have none, or a malformed one."""
    try:
        return msgspec.convert(written, StructuralSchema) if written else None
    except msgspec.ValidationError:
        return None


def _pruned_and_defaulted(
    value: Any, schema: StructuralSchema, path: str, unknown: list[str], *, keeps_unknown: bool = False
) -> Any:
    keeps_unknown = keeps_unknown or schema.preserves_unknown_fields
    if isinstance(value, list) and (items := schema.items):
        has_default = items.default is not UNSET and not items.nullable
        filled = (items.default if item is None and has_default else item for item in value)
        return [
            _pruned_and_defaulted(item, items, f"{path}[{index}]", unknown, keeps_unknown=keeps_unknown)
            for index, item in enumerate(filled)
        ]
    if not isinstance(value, dict):
        return value
    result: Json = {}
    for name in dict.fromkeys((*value, *schema.properties)):
        inner, item = schema.of_field(name), value.get(name, UNSET)
        if name in _OBJECT_FIELDS and (not path or schema.is_embedded_resource):
            result[name] = item
        elif inner:
            if item is UNSET or (item is None and not inner.nullable):
                item = inner.default
            result[name] = _pruned_and_defaulted(item, inner, f"{path}.{name}", unknown)
        elif keeps_unknown or schema.additional_properties is True:
            result[name] = item
        else:
            unknown.append(f"{path}.{name}".removeprefix("."))
    # kube-apiserver returns a custom resource's fields in alphabetical order.
    return {name: result[name] for name in sorted(result) if result[name] is not UNSET}


def pruned_and_defaulted(document: Json, schema: StructuralSchema) -> tuple[Json, list[str]]:
    """Return a copy with its defaults, and without nulls and unknown fields. Return the paths of those fields too."""
    unknown: list[str] = []
    return _pruned_and_defaulted(document, schema, "", unknown), sorted(unknown)
