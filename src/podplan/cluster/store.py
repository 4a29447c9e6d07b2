"""The objects of a cluster, with the indexes that keep controllers from scanning them."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple, cast

from podplan.cluster.fields import Fields, ObjectField, changed_fields
from podplan.model.base import Object, OwnerReference
from podplan.model.index import Index
from podplan.model.pods import Pod
from podplan.model.selectors import Selector, selects
from podplan.model.view import Kind

_Shelf = Index[str, str, Object]
_LabelSet = tuple[str, tuple[tuple[str, str], ...]]
_NOTHING: _Shelf = Index()


class Ref(NamedTuple):
    """Names an object. `kind` has its group: `Deployment.apps`."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind.partition('.')[0]}/{self.name}"


def ref_of(obj: Object) -> Ref:
    return Ref(obj.group_kind, obj.metadata.namespace, obj.metadata.name)


class Store:
    def __init__(self, objects: Iterable[Object] = ()) -> None:
        self._shelves: dict[str, _Shelf] = {}
        self._on_node: Index[str, str, Pod] = Index()
        self._controlled: Index[str, str, Pod] = Index()
        self._census: dict[str, tuple[int, int]] = {}
        self._dependents: Index[str, Ref, None] = Index()
        self._by_labels: _LabelIndex | None = None
        for obj in objects:
            self.put(obj)

    def fork(self) -> "Store":
        twin = copy.copy(self)
        twin._shelves = {kind: shelf.fork() for kind, shelf in self._shelves.items()}
        twin._on_node, twin._controlled = self._on_node.fork(), self._controlled.fork()
        twin._census, twin._dependents = self._census.copy(), self._dependents.fork()
        twin._by_labels = self._by_labels and self._by_labels.fork()
        return twin

    def find(self, kind: str, namespace: str, name: str) -> Object | None:
        return self._shelves.get(kind, _NOTHING)[namespace].get(name)

    def get(self, kind: type[Kind], namespace: str, name: str) -> Kind | None:
        return self._shelves.get(kind.KIND, _NOTHING)[namespace].get(name)  # type: ignore[return-value]

    def get_by_key(self, kind: type[Kind], key: str) -> Kind | None:
        namespace, _, name = key.rpartition("/")
        return self._shelves.get(kind.KIND, _NOTHING)[namespace].get(name)  # type: ignore[return-value]

    def list_kind(self, kind: str, namespace: str | None = None) -> Iterable[Object]:
        """A live view: make a list of it before writing."""
        shelf = self._shelves.get(kind, _NOTHING)
        if namespace is not None:
            return shelf[namespace].values()
        return shelf.values()

    def all(self, kind: type[Kind], namespace: str | None = None) -> Iterable[Kind]:
        if kind.KIND not in self._shelves:
            return ()
        return cast("Iterable[Kind]", self.list_kind(kind.KIND, namespace))

    def has_any(self, kinds: Iterable[str]) -> bool:
        """False only if there is no object of these kinds."""
        return not self._shelves.keys().isdisjoint(kinds)

    def count(self, kind: type[Object]) -> int:
        shelf = self._shelves.get(kind.KIND, _NOTHING)
        return sum(len(shelf[namespace]) for namespace in shelf.groups())

    def lacks(self, obj: Object) -> bool:
        """Whether this very object is absent. One that has its name may be there."""
        namesake = self.find(obj.group_kind, obj.metadata.namespace, obj.metadata.name)
        return namesake is None or namesake.metadata.uid != obj.metadata.uid

    def kinds(self) -> list[str]:
        return [kind for kind, shelf in self._shelves.items() if shelf.groups()]

    def all_objects(self, namespace: str | None = None) -> Iterator[Object]:
        return chain.from_iterable(self.list_kind(kind, namespace) for kind in self.kinds())

    def pods_on(self, node: str) -> list[Pod]:
        return list(self._on_node[node].values())

    def pods_of(self, owner: Object) -> Mapping[str, Pod]:
        """By key, the pods that an object controls. A live view."""
        return self._controlled[owner.metadata.uid]

    def bare_pods(self, namespace: str) -> list[Pod]:
        return list(self._controlled[f"/{namespace}"].values())

    def pods_by_owner(self) -> list[list[Pod]]:
        """The pods of each controller."""
        return [list(self._controlled[uid].values()) for uid in self._controlled.groups() if not uid.startswith("/")]

    def has_bare_pods(self, namespace: str) -> bool:
        return bool(self._controlled[f"/{namespace}"])

    def pod_counts(self, owner: Object) -> tuple[int, int]:
        """How many of an owner's pods are active, and how many of those are ready."""
        return self._census.get(owner.metadata.uid, (0, 0))

    def dependents(self, owner: Object) -> list[Object]:
        others = filter(None, (self.find(*ref) for ref in self._dependents[owner.uid]))
        return [*self.pods_of(owner).values(), *others]

    def owned(self, kind: type[Kind], owner: Object) -> list[Kind]:
        """Dependents of one kind. For pods there is `pods_of`."""
        refs = (ref for ref in self._dependents[owner.uid] if ref.kind == kind.KIND)
        return [obj for ref in refs if (obj := self.get(kind, ref.namespace, ref.name))]

    def owner(self, obj: Object, reference: OwnerReference | None = None) -> Object | None:
        """The object that a reference names: by default, the controller."""
        reference = reference or obj.metadata.controller
        if reference is None:
            return None
        kind = reference.group_kind
        found = self.find(kind, obj.metadata.namespace, reference.name) or self.find(kind, "", reference.name)
        return found if found and found.metadata.uid == reference.uid else None

    def select(self, namespace: str, selector: Selector | None) -> list[Pod]:
        if self._by_labels is None:
            self._by_labels = _LabelIndex()
            for pod in self.all(Pod):
                self._by_labels.add(pod)
        pods = cast("Mapping[str, Pod]", self._shelves.get(Pod.KIND, _NOTHING)[namespace])
        return [pods[name] for name in self._by_labels.names(namespace, selector)]

    def put(self, obj: Object) -> tuple[Object | None, Fields]:
        """Store an object. Return the one that it replaces, and the fields in which the two differ."""
        kind, metadata = obj.KIND or obj.group_kind, obj.metadata
        shelf = self._shelves.get(kind)
        if shelf is None:
            shelf = self._shelves[kind] = Index()
        names = shelf.writable(metadata.namespace)
        old = names.get(metadata.name)
        names[metadata.name] = obj
        changed = changed_fields(old, obj)
        if type(obj) is Pod:
            self._index_pod(old, obj, changed)  # type: ignore[arg-type]
        elif old is None or old.metadata.owner_references != metadata.owner_references:
            self._index_owners(old, obj)
        return old, changed

    def drop(self, obj: Object) -> None:
        self._shelves[obj.group_kind].discard(obj.namespace, obj.name)
        if isinstance(obj, Pod):
            self._forget_pod(obj)
        else:
            self._index_owners(obj, None)

    def _index_owners(self, old: Object | None, new: Object | None) -> None:
        for obj in filter(None, (old, new)):
            for owner in obj.metadata.owner_references:
                if obj is old:
                    self._dependents.discard(owner.uid, ref_of(obj))
                elif not (owner.controller and type(obj) is Pod):
                    self._dependents.writable(owner.uid)[ref_of(obj)] = None

    def _index_pod(self, old: Pod | None, new: Pod, changed: Fields) -> None:
        metadata = new.metadata
        moved = old is None or ObjectField.METADATA in changed or old.node not in ("", new.node)
        if old and moved:
            self._forget_pod(old)
        owner = metadata.controller
        uid = owner.uid if owner else f"/{metadata.namespace}"
        self._controlled.writable(uid)[new.key] = new
        if new.node:
            self._on_node.writable(new.node)[new.key] = new
        if moved:
            self._count(uid, new, 1)
            if len(metadata.owner_references) > (owner is not None):
                self._index_owners(None, new)
            if self._by_labels:
                self._by_labels.add(new)
        elif old and ObjectField.READINESS in changed:
            self._count(uid, old, -1)
            self._count(uid, new, 1)

    def _forget_pod(self, pod: Pod) -> None:
        owner = pod.metadata.controller
        uid = owner.uid if owner else f"/{pod.namespace}"
        self._controlled.discard(uid, pod.key)
        self._on_node.discard(pod.node, pod.key)
        self._count(uid, pod, -1)
        self._index_owners(pod, None)
        if self._by_labels:
            self._by_labels.remove(pod)

    def _count(self, uid: str, pod: Pod, sign: int) -> None:
        if pod.active:
            active, ready = self._census.get(uid, (0, 0))
            if active + sign:
                self._census[uid] = (active + sign, ready + sign * pod.status.ready)
            else:
                del self._census[uid]


class _LabelIndex:
    """Pods by their whole set of labels, and those sets by each label. Built when a selector is first used."""

    def __init__(self) -> None:
        self._names: Index[_LabelSet, str, None] = Index()
        self._sets: Index[tuple[str, ...], _LabelSet, None] = Index()

    def fork(self) -> "_LabelIndex":
        twin = _LabelIndex()
        twin._names, twin._sets = self._names.fork(), self._sets.fork()
        return twin

    @staticmethod
    def _tags(label_set: _LabelSet) -> list[tuple[str, ...]]:
        namespace, labels = label_set
        return [(namespace,), *((namespace, *label) for label in labels)]

    def add(self, pod: Pod) -> None:
        label_set = pod.metadata.namespace, tuple(pod.metadata.labels.items())
        names = self._names.writable(label_set)
        if not names:
            for tag in self._tags(label_set):
                self._sets.writable(tag)[label_set] = None
        names[pod.metadata.name] = None

    def remove(self, pod: Pod) -> None:
        label_set = pod.namespace, tuple(pod.labels.items())
        self._names.discard(label_set, pod.name)
        if not self._names[label_set]:
            for tag in self._tags(label_set):
                self._sets.discard(tag, label_set)

    def names(self, namespace: str, selector: Selector | None) -> Iterator[str]:
        exact = [(namespace, r.key, *r.values) for r in selector or () if r.operator == "In" and len(r.values) == 1]
        for label_set in min((self._sets[tag] for tag in [(namespace,), *exact]), key=len):
            if selects(selector, dict(label_set[1])):
                yield from self._names[label_set]
