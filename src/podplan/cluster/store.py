"""The objects of a cluster, with the indexes that keep controllers from scanning them."""

import copy
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple, cast

from podplan.cluster.fields import Fields, ObjectField, changed_fields
from podplan.model.base import Object, OwnerReference, key_of
from podplan.model.index import Index
from podplan.model.podgroups import GroupKey, group_key
from podplan.model.pods import Pod
from podplan.model.selectors import Selector, selects
from podplan.model.storage import PersistentVolume
from podplan.model.view import Kind

_ByNamespace = Index[str, str, Object]
_LabelSet = tuple[str, tuple[tuple[str, str], ...]]
_EMPTY: _ByNamespace = Index()


class Ref(NamedTuple):
    """The name of an object. `kind` includes the API group: `Deployment.apps`."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind.partition('.')[0]}/{self.name}"


def ref_of(obj: Object) -> Ref:
    return Ref(obj.group_kind, obj.metadata.namespace, obj.metadata.name)


def _claim_key(volume: PersistentVolume) -> str:
    reference = volume.spec.claim_ref
    return key_of(reference.namespace, reference.name) if reference else ""


def _indexed_metadata(pod: Pod) -> object:
    """Return the metadata that decides under which keys a pod is indexed."""
    return pod.metadata.labels, pod.metadata.annotations, pod.metadata.owner_references


class Store:
    """All objects of a cluster, as etcd and the informers' indexers hold them. Write through ControlPlane."""

    def __init__(self, objects: Iterable[Object] = ()) -> None:
        self._by_kind: dict[str, _ByNamespace] = {}
        self._counts: dict[str, int] = {}
        self._on_node: Index[str, str, Pod] = Index()
        self._by_controller: Index[str, str, Pod] = Index()
        """Pods by their controller's UID. Bare pods are under a slash and their namespace."""
        self._by_group: Index[GroupKey, str, None] = Index()
        self._pod_counts: dict[str, tuple[int, int]] = {}
        self._dependents: Index[str, Ref, None] = Index()
        self.volumes_by_claim: Index[str, str, PersistentVolume] = Index()
        """Volumes by the key of the claim in their claimRef, which is empty if they have none."""
        self._by_labels: _LabelIndex | None = None
        for obj in objects:
            self.put(obj)

    def fork(self) -> "Store":
        """Return an independent copy, which shares its contents with this store until either is written."""
        fork = copy.copy(self)
        fork._by_kind = {kind: objects.fork() for kind, objects in self._by_kind.items()}
        fork._on_node, fork._by_controller = self._on_node.fork(), self._by_controller.fork()
        fork._pod_counts, fork._dependents = self._pod_counts.copy(), self._dependents.fork()
        fork._counts, fork.volumes_by_claim = self._counts.copy(), self.volumes_by_claim.fork()
        fork._by_group = self._by_group.fork()
        fork._by_labels = self._by_labels.fork() if self._by_labels else None
        return fork

    def find(self, kind: str, namespace: str, name: str) -> Object | None:
        """Return an object of a kind that is given by name, such as `Deployment.apps`."""
        return self._by_kind.get(kind, _EMPTY)[namespace].get(name)

    def get(self, kind: type[Kind], namespace: str, name: str) -> Kind | None:
        return self._by_kind.get(kind.KIND, _EMPTY)[namespace].get(name)  # type: ignore[return-value]

    def get_by_key(self, kind: type[Kind], key: str) -> Kind | None:
        """Return the object whose key is `namespace/name`, or the name alone if it is cluster-scoped."""
        namespace, _, name = key.rpartition("/")
        return self._by_kind.get(kind.KIND, _EMPTY)[namespace].get(name)  # type: ignore[return-value]

    def list_kind(self, kind: str, namespace: str | None = None) -> Iterable[Object]:
        """Return a live view of the objects of a kind. Make a list of it before writing."""
        objects = self._by_kind.get(kind, _EMPTY)
        return objects.entries() if namespace is None else objects[namespace].values()

    def all(self, kind: type[Kind], namespace: str | None = None) -> Iterable[Kind]:
        """Return `list_kind` for a kind that has a class."""
        if kind.KIND not in self._by_kind:
            return ()
        return cast("Iterable[Kind]", self.list_kind(kind.KIND, namespace))

    def has_any(self, kinds: Iterable[str]) -> bool:
        """Return True if there is an object of any of these kinds."""
        return any(map(self._counts.get, kinds))

    def count(self, kind: type[Object]) -> int:
        return self._counts.get(kind.KIND, 0)

    def lacks(self, obj: Object) -> bool:
        """Return True if no stored object has this one's name and UID."""
        stored = self.find(obj.group_kind, obj.metadata.namespace, obj.metadata.name)
        return stored is None or stored.metadata.uid != obj.metadata.uid

    def kinds(self) -> list[str]:
        """Return the kinds of which there is at least one object."""
        return [kind for kind, count in self._counts.items() if count]

    def all_objects(self, namespace: str | None = None) -> Iterator[Object]:
        return chain.from_iterable(self.list_kind(kind, namespace) for kind in self.kinds())

    def pods_on(self, node: str) -> list[Pod]:
        """Return the pods that are bound to a node, finished and terminating ones included."""
        return list(self._on_node[node].values())

    def pods_by_node(self) -> Index[str, str, Pod]:
        """Return a copy of the index of bound pods. A node has the same entry in two copies if no pod of it changed."""
        return self._on_node.fork()

    def pods_of(self, owner: Object) -> Mapping[str, Pod]:
        """Return a live view of the pods that an object controls, by key."""
        return self._by_controller[owner.metadata.uid]

    def pods_in_group(self, group: GroupKey) -> Iterator[Pod]:
        """Return a live view of the pods that name a PodGroup."""
        pods = cast("Mapping[str, Pod]", self._by_kind.get(Pod.KIND, _EMPTY)[group.namespace])
        return (pods[name] for name in self._by_group[group])

    def pods_controlled_by(self, uid: str) -> Mapping[str, Pod]:
        """Return `pods_of` for the owner with this UID, which need not exist."""
        return self._by_controller[uid]

    def bare_pods(self, namespace: str) -> Collection[Pod]:
        """Return a live view of a namespace's pods that have no controller."""
        return self._by_controller[f"/{namespace}"].values()

    def pods_by_owner(self) -> list[list[Pod]]:
        """Return a list of pods for each controller."""
        return [list(self._by_controller[uid].values()) for uid in self._by_controller if not uid.startswith("/")]

    def pod_counts(self, owner: Object) -> tuple[int, int]:
        """Return how many of an owner's pods are active, and how many of those are ready."""
        return self._pod_counts.get(owner.metadata.uid, (0, 0))

    def dependents(self, owner: Object) -> list[Object]:
        """Return the objects that have an owner reference to this one."""
        others = filter(None, (self.find(*ref) for ref in self._dependents[owner.uid]))
        return [*self.pods_of(owner).values(), *others]

    def owned(self, kind: type[Kind], owner: Object) -> list[Kind]:
        """Return the dependents of one kind. For pods, use `pods_of`."""
        refs = (ref for ref in self._dependents[owner.uid] if ref.kind == kind.KIND)
        return [obj for ref in refs if (obj := self.get(kind, ref.namespace, ref.name))]

    def owner(self, obj: Object, reference: OwnerReference | None = None) -> Object | None:
        """Return the object that an owner reference names, by default the controller, if it exists."""
        reference = reference or obj.metadata.controller
        if reference is None:
            return None
        kind = reference.group_kind
        found = self.find(kind, obj.metadata.namespace, reference.name) or self.find(kind, "", reference.name)
        return found if found and found.metadata.uid == reference.uid else None

    def select(self, namespace: str, selector: Selector | None) -> list[Pod]:
        """Return the pods of a namespace that match a label selector."""
        if self._by_labels is None:
            self._by_labels = _LabelIndex()
            for pod in self.all(Pod):
                self._by_labels.add(pod)
        pods = cast("Mapping[str, Pod]", self._by_kind.get(Pod.KIND, _EMPTY)[namespace])
        return [pods[name] for names in self._by_labels.names(namespace, selector) for name in names]

    def put(self, obj: Object) -> tuple[Object | None, Fields]:
        """Store an object. Return the one that it replaces, and the fields in which the two differ."""
        kind, metadata = obj.KIND or obj.group_kind, obj.metadata
        objects = self._by_kind.get(kind)
        if objects is None:
            objects = self._by_kind[kind] = Index()
        names = objects.writable(metadata.namespace)
        old = names.get(metadata.name)
        names[metadata.name] = obj
        if old is None:
            self._counts[kind] = self._counts.get(kind, 0) + 1
        changed = changed_fields(old, obj)
        if type(obj) is Pod:
            self._index_pod(old, obj, changed)  # type: ignore[arg-type]
        elif old is None or old.metadata.owner_references != metadata.owner_references:
            self._index_owners(old, obj)
        if type(obj) is PersistentVolume:
            if type(old) is PersistentVolume and _claim_key(old) != _claim_key(obj):
                self.volumes_by_claim.discard(_claim_key(old), old.name)
            self.volumes_by_claim.writable(_claim_key(obj))[obj.name] = obj
        return old, changed

    def drop(self, obj: Object) -> None:
        if obj.name in self._by_kind[obj.group_kind][obj.namespace]:
            self._counts[obj.group_kind] -= 1
        self._by_kind[obj.group_kind].discard(obj.namespace, obj.name)
        if isinstance(obj, Pod):
            self._unindex_pod(obj)
        else:
            self._index_owners(obj, None)
        if isinstance(obj, PersistentVolume):
            self.volumes_by_claim.discard(_claim_key(obj), obj.name)

    def _index_owners(self, old: Object | None, new: Object | None) -> None:
        """Move an object in the index of dependents. A pod's controller has an index of its own."""
        if old:
            for owner in old.metadata.owner_references:
                self._dependents.discard(owner.uid, ref_of(old))
        if new:
            for owner in new.metadata.owner_references:
                if not (owner.controller and type(new) is Pod):
                    self._dependents.writable(owner.uid)[ref_of(new)] = None

    def _index_pod(self, old: Pod | None, new: Pod, changed: Fields) -> None:
        metadata = new.metadata
        reindex = old is None or old.node not in ("", new.node)
        if old and ObjectField.METADATA in changed:
            reindex |= _indexed_metadata(old) != _indexed_metadata(new)
        if old and reindex:
            self._unindex_pod(old)
        owner = metadata.controller
        uid = owner.uid if owner else f"/{metadata.namespace}"
        self._by_controller.writable(uid)[new.key] = new
        if new.node:
            self._on_node.writable(new.node)[new.key] = new
        if reindex:
            self._count(uid, new, 1)
            if len(metadata.owner_references) > (1 if owner else 0):
                self._index_owners(None, new)
            if self._by_labels:
                self._by_labels.add(new)
            if group := group_key(new):
                self._by_group.writable(group)[metadata.name] = None
        elif old and (ObjectField.READINESS in changed or ObjectField.METADATA in changed):
            self._count(uid, old, -1)
            self._count(uid, new, 1)

    def _unindex_pod(self, pod: Pod) -> None:
        owner = pod.metadata.controller
        uid = owner.uid if owner else f"/{pod.namespace}"
        self._by_controller.discard(uid, pod.key)
        self._on_node.discard(pod.node, pod.key)
        self._count(uid, pod, -1)
        self._index_owners(pod, None)
        if self._by_labels:
            self._by_labels.remove(pod)
        if group := group_key(pod):
            self._by_group.discard(group, pod.name)

    def _count(self, uid: str, pod: Pod, sign: int) -> None:
        """Add a pod to its controller's counts or, with a sign of -1, take it out."""
        if pod.active:
            active, ready = self._pod_counts.get(uid, (0, 0))
            if active + sign:
                self._pod_counts[uid] = (active + sign, ready + sign * pod.status.ready)
            else:
                del self._pod_counts[uid]


class _LabelIndex:
    """An index of pods by their whole set of labels, and of those sets by each label. It is built on first use."""

    def __init__(self) -> None:
        self._names: Index[_LabelSet, str, None] = Index()
        self._sets: Index[tuple[str, ...], _LabelSet, None] = Index()

    def fork(self) -> "_LabelIndex":
        fork = _LabelIndex()
        fork._names, fork._sets = self._names.fork(), self._sets.fork()
        return fork

    @staticmethod
    def _lookup_keys(label_set: _LabelSet) -> list[tuple[str, ...]]:
        namespace, labels = label_set
        return [(namespace,), *((namespace, *label) for label in labels)]

    def add(self, pod: Pod) -> None:
        label_set = pod.metadata.namespace, tuple(pod.metadata.labels.items())
        names = self._names.writable(label_set)
        if not names:
            for lookup_key in self._lookup_keys(label_set):
                self._sets.writable(lookup_key)[label_set] = None
        names[pod.metadata.name] = None

    def remove(self, pod: Pod) -> None:
        label_set = pod.namespace, tuple(pod.labels.items())
        self._names.discard(label_set, pod.name)
        if not self._names[label_set]:
            for lookup_key in self._lookup_keys(label_set):
                self._sets.discard(lookup_key, label_set)

    def names(self, namespace: str, selector: Selector | None) -> Iterator[Iterable[str]]:
        """Yield the names of the pods of each set of labels that matches."""
        exact = [(namespace, r.key, *r.values) for r in selector or () if r.operator == "In" and len(r.values) == 1]
        for label_set in min((self._sets[lookup_key] for lookup_key in [(namespace,), *exact]), key=len):
            if selects(selector, dict(label_set[1])):
                yield self._names[label_set]
