"""What the schema says about merging the value at one place in a document."""

from typing import NamedTuple, Self

from podplan.model import schema
from podplan.model.documents import Json


class Merging(NamedTuple):
    """The default is a value that the schema does not know: its objects merge and its lists are replaced."""

    type_name: str = ""
    strategies: tuple[str, ...] = ()
    merge_key: str = ""

    @classmethod
    def of(cls, document: Json) -> Self | None:
        resource = schema.resource_for(str(document.get("apiVersion")), str(document.get("kind")))
        return cls(resource.type) if resource else None

    def field(self, name: str) -> "Merging":
        """Of a list, the field of its items."""
        type_name = self.type_name.removeprefix(schema.LIST_OF)
        if type_name.startswith(schema.MAP_OF):
            return Merging(type_name.removeprefix(schema.MAP_OF))
        field = schema.definition(type_name).fields.get(name) if type_name.startswith("io.") else None
        return Merging(field.type, tuple(field.patch_strategy.split(",")), field.merge_key) if field else Merging()

    @property
    def merges(self) -> bool:
        return "merge" in self.strategies
