"""Puts a dump's objects into the store, with what any cluster has and a hand-written dump leaves out."""

from collections.abc import Hashable, Sequence

import msgspec
from msgspec.structs import replace

from podplan.admission.write import complete
from podplan.cluster import writes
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


def _system_objects(plane: ControlPlane, namespaces: set[str]) -> list[Json]:
    wanted = [name for name in (*_SYSTEM_NAMESPACES, *sorted(namespaces)) if not plane.store.get(Namespace, "", name)]
    classes = {name: value for name, value in SYSTEM_PRIORITIES.items() if not plane.store.get(PriorityClass, "", name)}
    return [
        *(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}, "status": {"phase": "Active"}}
            for name in dict.fromkeys(wanted)
        ),
        *(
            {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value}
            for name, value in classes.items()
        ),
    ]


class _Identifier:
    """Gives hand-written objects the names, UIDs and times that a cluster would have, so that references hold."""

    def __init__(self, plane: ControlPlane, objects: Sequence[Object]) -> None:
        self._plane = plane
        self._uids = {(obj.kind, obj.namespace, obj.name): obj.uid for obj in objects if obj.uid}

    def _uid(self, key: tuple[str, str, str], offered: str = "") -> str:
        return self._uids.get(key) or self._uids.setdefault(key, offered or self._plane.identities.uid())

    def identified(self, obj: Object) -> Object:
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

    def honour_references(self, objects: Sequence[Object]) -> None:
        for obj in objects:
            for owner in obj.metadata.owner_references:
                if owner.uid:
                    self._uid((owner.kind, obj.metadata.namespace, owner.name), owner.uid)


def _lacks_defaults(obj: Object) -> bool:
    # A Deployment finds its set by comparing templates, so both must have their defaults, whatever else is written.
    if isinstance(obj, Deployment | ReplicaSet) and b'"dnsPolicy"' not in bytes(obj.spec.raw_template):
        return True
    return obj.metadata.creation_timestamp is None and type(obj) not in (Node, Object, CustomWorkload)


def _completed(plane: ControlPlane, obj: Object) -> Object:
    document = render(plane, obj)
    try:
        return plane.decoder.from_document(complete(document, plane))
    except ValueError:
        return obj


def stock(plane: ControlPlane, pods: list[Pod], others: list[Object]) -> None:
    store = plane.store = Store()
    identifier = _Identifier(plane, others)
    if any(isinstance(obj, Workload) and not obj.uid for obj in others):
        identifier.honour_references([*pods, *others])
    for obj in others:
        hand_written = _lacks_defaults(obj)
        obj = identifier.identified(obj)
        store.put(_completed(plane, obj) if hand_written else obj)
    namespaces = {obj.metadata.namespace for obj in (*pods, *others)} - {""}
    for document in _system_objects(plane, namespaces):
        store.put(identifier.identified(writes.decode(plane, complete(document, plane))))
    specs: dict[Hashable, PodSpec] = {}
    for pod in pods:
        if pod.spec.priority is None or pod.metadata.creation_timestamp is None:
            pod = _sketched(plane, pod, specs)
        store.put(identifier.identified(pod))


def _sketched(plane: ControlPlane, pod: Pod, specs: dict[Hashable, PodSpec]) -> Pod:
    """A pod that no API server has seen gets its defaults, once for all that are alike. If it has a node, it runs."""
    key = (id(pod.spec), id(pod.metadata.labels))
    spec, status = specs.get(key), pod.status
    if spec is None or status.resized:  # a resize is measured against requests, which the defaults may fill in
        document = msgspec.json.decode(pod.document) | {"apiVersion": "v1", "kind": "Pod"}
        completed = writes.decode(plane, complete(document, plane))
        assert isinstance(completed, Pod)
        spec, status = specs.setdefault(key, completed.spec), replace(status, resized=completed.status.resized)
    if pod.node and status.phase == "Pending" and not (status.started_at or status.scheduled_at):
        status = replace(status, phase="Running", ready=True)
    return replace(pod, spec=spec, status=status, sketched=True)
