"""A copy of the cluster that watches keep current."""

from collections import defaultdict
from collections.abc import Iterable
from typing import cast

from podplan.model.base import Object
from podplan.model.versions import Behaviours
from podplan.model.view import Assumptions, Kind
from podplan.model.warnings import Warnings


class Mirror:
    """The ClusterView of a live scheduler. It lacks no kind, so nothing is assumed."""

    def __init__(self, behaviours: Behaviours) -> None:
        self.behaviours, self.assumptions, self.warnings = behaviours, Assumptions(), Warnings()
        self._objects: dict[str, dict[str, dict[str, Object]]] = defaultdict(dict)

    def put(self, obj: Object) -> Object | None:
        """Returns what it replaces."""
        named = self._objects[obj.KIND].setdefault(obj.namespace, {})
        old, named[obj.name] = named.get(obj.name), obj
        return old

    def drop(self, obj: Object) -> Object | None:
        spaces = self._objects[obj.KIND]
        old = spaces.get(obj.namespace, {}).pop(obj.name, None)
        if old and not spaces[obj.namespace]:
            del spaces[obj.namespace]
        return old

    def each(self, kind: str, namespace: str | None = None) -> list[Object]:
        spaces = self._objects[kind]
        chosen = spaces.values() if namespace is None else [spaces.get(namespace, {})]
        return [obj for named in chosen for obj in named.values()]

    def get(self, kind: type[Kind], namespace: str, name: str) -> Kind | None:
        return cast("Kind | None", self._objects[kind.KIND].get(namespace, {}).get(name))

    def all(self, kind: type[Kind], namespace: str | None = None) -> Iterable[Kind]:
        return cast("list[Kind]", self.each(kind.KIND, namespace))

    def unknown(self, kind: type[Object]) -> bool:
        return False

    def recorded_priority(self, class_name: str) -> tuple[int, str] | None:
        return None

    def recorded_zone(self, namespace: str, claim: str) -> str | None:
        return None
