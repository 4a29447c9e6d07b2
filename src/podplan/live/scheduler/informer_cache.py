"""The scheduler's copy of the watched objects."""

from collections import defaultdict
from collections.abc import Iterable
from typing import cast

from podplan.model.base import Object
from podplan.model.versions import Behaviours
from podplan.model.view import Assumptions, Kind
from podplan.model.warnings import Warnings


class InformerCache:
    """Objects by kind, namespace and name: the engine's ClusterView. Unlike a dump, it lacks no kind."""

    def __init__(self, behaviours: Behaviours) -> None:
        self.behaviours, self.assumptions, self.warnings = behaviours, Assumptions(), Warnings()
        self._objects: dict[str, dict[str, dict[str, Object]]] = defaultdict(dict)

    def put(self, obj: Object) -> Object | None:
        """Store an object, and return the one that it replaces."""
        by_name = self._objects[obj.KIND].setdefault(obj.namespace, {})
        old, by_name[obj.name] = by_name.get(obj.name), obj
        return old

    def delete(self, obj: Object) -> Object | None:
        """Remove the object of this kind and name, and return it."""
        namespaces = self._objects[obj.KIND]
        old = namespaces.get(obj.namespace, {}).pop(obj.name, None)
        if old and not namespaces[obj.namespace]:
            del namespaces[obj.namespace]
        return old

    def of_kind(self, kind: str, namespace: str | None = None) -> list[Object]:
        namespaces = self._objects[kind]
        chosen = namespaces.values() if namespace is None else [namespaces.get(namespace, {})]
        return [obj for by_name in chosen for obj in by_name.values()]

    def get(self, kind: type[Kind], namespace: str, name: str) -> Kind | None:
        return cast("Kind | None", self._objects[kind.KIND].get(namespace, {}).get(name))

    def all(self, kind: type[Kind], namespace: str | None = None) -> Iterable[Kind]:
        return cast("list[Kind]", self.of_kind(kind.KIND, namespace))

    def unknown(self, kind: type[Object]) -> bool:
        return False

    def recorded_priority(self, class_name: str) -> tuple[int, str] | None:
        return None

    def recorded_zone(self, namespace: str, claim: str) -> str | None:
        return None
