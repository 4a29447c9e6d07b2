"""The patch strategies and merge keys of the schema, like apimachinery's `strategicpatch.PatchMeta`."""

from typing import NamedTuple, Self

from podplan.model import schema
from podplan.model.documents import Json


class PatchMeta(NamedTuple):
    """How to merge the value at one place in a document.

    The default stands for a value that the schema does not know: its maps are merged and its lists replaced.
    """

    type_name: str = ""
    strategies: tuple[str, ...] = ()
    merge_key: str = ""

    @classmethod
    def of(cls, document: Json) -> Self | None:
        """Return the PatchMeta of a whole object, or None if the schema lacks its kind."""
        resource = schema.resource_for(str(document.get("apiVersion")), str(document.get("kind")))
        return cls(resource.type) if resource else None

    def field(self, name: str) -> "PatchMeta":
        """Return the PatchMeta of one of this value's fields or, if it is a list, of its items' fields."""
        type_name = self.type_name.removeprefix(schema.LIST_OF)
        if type_name.startswith(schema.MAP_OF):
            return PatchMeta(type_name.removeprefix(schema.MAP_OF))
        field = schema.definition(type_name).fields.get(name) if type_name.startswith("io.") else None
        if field is None:
            return PatchMeta()
        return PatchMeta(field.type, tuple(field.patch_strategy.split(",")), field.merge_key)

    @property
    def merges(self) -> bool:
        """True for a list that is merged, not replaced."""
        return "merge" in self.strategies
