"""Fills the store from a dump, adding the defaults, UIDs and system objects that a hand-written one leaves out."""

from collections.abc import Hashable, Sequence

import msgspec
from msgspec.structs import replace

from podplan.admission.write import complete
from podplan.apiserver import writes
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.cluster.store import Store
from podplan.model.base import Object, key_of
from podplan.model.documents import Json
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.podspec import PodSpec
from podplan.model.policies import SYSTEM_PRIORITIES, Namespace, PriorityClass
from podplan.model.workloads import CustomWorkload, Deployment, ReplicaSet, Workload

_SYSTEM_NAMESPACES = ("default", "kube-node-lease", "kube-public", "kube-system")


def _missing_system_objects(plane: ControlPlane, namespaces: set[str]) -> list[Json]:
    """Return the system namespaces and PriorityClasses, and the namespaces in use, that the store lacks."""
    missing: list[Json] = []
    for name in dict.fromkeys((*_SYSTEM_NAMESPACES, *sorted(namespaces))):
        if not plane.store.get(Namespace, "", name):
            head = {"apiVersion": "v1", "kind": "Namespace"}
            missing.append(head | {"metadata": {"name": name}, "status": {"phase": "Active"}})
    for name, value in SYSTEM_PRIORITIES.items():
        if not plane.store.get(PriorityClass, "", name):
            head = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
            missing.append(head | {"metadata": {"name": name}, "value": value})
    return missing


class _MetadataFiller:
    """Gives hand-written objects the names, UIDs and times that a cluster would have, so that references hold."""

    def __init__(self, plane: ControlPlane, objects: Sequence[Object]) -> None:
        self._plane = plane
        self._uids = {(obj.kind, obj.namespace, obj.name): obj.uid for obj in objects if obj.uid}

    def _uid(self, key: tuple[str, str, str], offered: str = "") -> str:
        """Return the UID of a kind, namespace and name. The first time, it is the one offered or else a new one."""
        if key not in self._uids:
            self._uids[key] = offered or self._plane.identities.uid()
        return self._uids[key]

    def fill(self, obj: Object) -> Object:
        """Return the object with a name, a UID, a creation time and its owners' UIDs."""
        metadata = obj.metadata
        references = metadata.owner_references
        if metadata.uid and metadata.creation_timestamp and metadata.name and (not references or references[0].uid):
            return obj
        name = metadata.name or metadata.generate_name + self._plane.identities.next()[0]
        references = tuple(
            replace(owner, uid=owner.uid or self._uid((owner.kind, obj.namespace, owner.name))) for owner in references
        )
        metadata = replace(
            metadata,
            name=name,
            uid=self._uid((obj.kind, obj.namespace, name), metadata.uid),
            creation_timestamp=metadata.creation_timestamp or self._plane.now,
            owner_references=references,
        )
        return replace(obj, metadata=metadata, key=key_of(metadata.namespace, name))

    def adopt_referenced_uids(self, objects: Sequence[Object]) -> None:
        """Give owners that have no UID the one by which these objects refer to them."""
        for obj in objects:
            for owner in obj.metadata.owner_references:
                if owner.uid:
                    self._uid((owner.kind, obj.metadata.namespace, owner.name), owner.uid)


def _lacks_defaults(obj: Object) -> bool:
    """Return True if the object seems hand-written, so that no API server has filled in its defaults."""
    # A Deployment finds its ReplicaSet by comparing templates, so both must always have their defaults.
    if isinstance(obj, Deployment | ReplicaSet) and b'"dnsPolicy"' not in bytes(obj.spec.raw_template):
        return True
    return obj.metadata.creation_timestamp is None and type(obj) not in (Node, Object, CustomWorkload)


def _with_defaults(plane: ControlPlane, obj: Object) -> Object:
    document = render(plane, obj)
    try:
        return plane.decoder.from_document(complete(document, plane))
    except ValueError:
        return obj


def populate_store(plane: ControlPlane, pods: list[Pod], others: list[Object]) -> None:
    """Give the plane a new store that holds a dump's pods and other objects."""
    store = plane.store = Store()
    filler = _MetadataFiller(plane, others)
    if any(isinstance(obj, Workload) and not obj.uid for obj in others):
        filler.adopt_referenced_uids([*pods, *others])
    for obj in others:
        hand_written = _lacks_defaults(obj)
        obj = filler.fill(obj)
        store.put(_with_defaults(plane, obj) if hand_written else obj)
    namespaces = {obj.metadata.namespace for obj in (*pods, *others)} - {""}
    for document in _missing_system_objects(plane, namespaces):
        store.put(filler.fill(writes.decode(plane, complete(document, plane))))
    specs: dict[Hashable, PodSpec] = {}
    for pod in pods:
        if pod.spec.priority is None or pod.metadata.creation_timestamp is None:
            pod = _pod_with_defaults(plane, pod, specs)
        store.put(filler.fill(pod))


def _pod_with_defaults(plane: ControlPlane, pod: Pod, specs: dict[Hashable, PodSpec]) -> Pod:
    """Fill in a hand-written pod's defaults, and take it as running if it has a node.

    `specs` caches the results, so that replicas are defaulted once and go on sharing one spec.
    """
    key = (id(pod.spec), id(pod.metadata.labels))
    spec, status = specs.get(key), pod.status
    if spec is None or status.resized:  # a resize is measured against requests, which the defaults may fill in
        document = msgspec.json.decode(pod.document) | {"apiVersion": "v1", "kind": "Pod"}
        completed = writes.decode(plane, complete(document, plane))
        assert isinstance(completed, Pod)
        spec, status = specs.setdefault(key, completed.spec), replace(status, resized=completed.status.resized)
    if pod.node and status.phase == "Pending" and not (status.started_at or status.scheduled_at):
        status = replace(status, phase="Running", ready=True)
    return replace(pod, spec=spec, status=status, needs_defaults=True)
