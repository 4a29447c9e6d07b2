"""`kubectl apply` of one object."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from podplan.admission.validation.unchecked import unchecked_fields
from podplan.admission.write import admit
from podplan.apiserver import writes
from podplan.cluster.observed import additions
from podplan.cluster.owners import inferred
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.controllers.workloads import revisions, templates
from podplan.model import schema
from podplan.model.base import LAST_APPLIED, Object
from podplan.model.custom_kinds import DEFINITIONS
from podplan.model.documents import Json, group_kind
from podplan.model.errors import InputError
from podplan.model.kinds import TYPES
from podplan.model.pods import Pod
from podplan.model.workloads import (
    CronJob,
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Workload,
)
from podplan.simulator import digests
from podplan.simulator.load import inference

_sorted_json = msgspec.json.Encoder(order="sorted").encode
_BUILT_IN_WITH_PODS = Pod | Deployment | ReplicaSet | ReplicationController | StatefulSet | DaemonSet | Job | CronJob


class Applied(NamedTuple):
    """The result of an apply: the stored object, and what happened to it."""

    obj: Object
    outcome: str
    """kubectl's word: `created`, `configured` or `unchanged`."""


def _namespaced(plane: ControlPlane, api_version: str, kind: str) -> bool:
    """Return True if a kind is namespaced. A custom kind is, unless its class or its definition says otherwise."""
    if resource := schema.resource_for(api_version, kind):
        return resource.namespaced
    if typed := TYPES.get(group_kind(api_version, kind)):
        return typed.NAMESPACED
    for definition in plane.store.list_kind(DEFINITIONS):
        spec = render(plane, definition).get("spec") or {}
        defined = group_kind(f"{spec.get('group')}/", (spec.get("names") or {}).get("kind", ""))
        if defined == group_kind(api_version, kind):
            return bool(spec.get("scope") != "Cluster")
    return True


def in_namespace(plane: ControlPlane, document: Json, namespace: str | None) -> Json:
    """Return the document with the namespace that kubectl would send it to. `namespace` is the value of `-n`."""
    metadata = dict(document.get("metadata") or {})
    written = metadata.pop("namespace", None)
    if _namespaced(plane, document["apiVersion"], document["kind"]):
        if written and namespace and written != namespace:
            raise InputError(
                f'the object is in namespace "{written}", which does not match the namespace "{namespace}"'
            )
        metadata["namespace"] = written or namespace or "default"
    return document | {"metadata": metadata}


def _with_last_applied(document: Json) -> Json:
    """Add kubectl's last-applied annotation, by which the next apply knows which fields were removed."""
    metadata = document["metadata"]
    annotations = metadata.get("annotations") or {}
    if not isinstance(annotations, dict):
        return document  # admission will refuse it
    annotations = {key: value for key, value in annotations.items() if key != LAST_APPLIED}
    applied = _sorted_json(document | {"metadata": metadata | {"annotations": annotations}}).decode() + "\n"
    if len(applied) > 2**17:  # it would pass the limit on annotations; such objects are applied on the server's side
        return document
    return document | {"metadata": metadata | {"annotations": annotations | {LAST_APPLIED: applied}}}


def _last_applied(plane: ControlPlane, old: Object, live: Json, document: Json) -> Json | None:
    """Return what was last applied to an object, or None if that is not known."""
    try:
        applied = msgspec.json.decode(old.metadata.annotations.get(LAST_APPLIED, "null"), type=Json | None)
    except msgspec.DecodeError:
        applied = None
    if applied is not None or not isinstance(old, Workload):
        return applied
    present = old.spec.template.document()["spec"]
    fields = (*templates.PLACEMENT_FIELDS, "tolerations", "priorityClassName")
    if "meta.helm.sh/release-name" in old.metadata.annotations:
        # Helm keeps its own record, and drops what a chart no longer has.
        return {"spec": {"template": {"spec": {field: present[field] for field in fields if field in present}}}}
    wanted = admit(document | {"metadata": live["metadata"]}, plane)["spec"]["template"]["spec"]
    for field in (field for field in fields if present.get(field) and field not in wanted):
        cause = f"{field} stays though the manifest lacks it, as with kubectl apply on an object that it did not create"
        plane.warnings.add(cause, f"{old.kind}/{old.name}")
    return None


def apply(plane: ControlPlane, document: Json, *, keep_replicas: bool = False) -> Applied:
    """Create or update an object from a document that has been through `in_namespace`.

    Raises ApiError, having changed nothing.
    """
    applied = _create_or_update(plane, document, keep_replicas=keep_replicas)
    if applied.outcome != "unchanged" and isinstance(applied.obj, _BUILT_IN_WITH_PODS):
        for field in unchecked_fields(document):
            cause = f"podplan does not validate {field}, so the API server may refuse these"
            plane.warnings.add(cause, f"{applied.obj.kind}/{applied.obj.name}")
    return applied


def _create_or_update(plane: ControlPlane, document: Json, *, keep_replicas: bool) -> Applied:
    metadata, kind = document["metadata"], group_kind(document["apiVersion"], document["kind"])
    name, namespace = metadata.get("name"), metadata.get("namespace", "")
    old = None
    if isinstance(name, str) and isinstance(namespace, str):
        old = plane.store.find(kind, namespace, name)
    if old is None:
        document = _with_last_applied(document)
        if kind == "Pod":
            document = additions.with_sidecars(plane, document)
        return Applied(writes.create(plane, document), "created")
    document = digests.comparable(plane, document, old)
    if inferred(old) and isinstance(old, Workload):
        return Applied(_replace_inferred(plane, old, _with_last_applied(document)), "configured")
    from podplan.admission.patches import three_way_merge

    live = render(plane, old)
    last = _last_applied(plane, old, live, document)
    if keep_replicas and last and isinstance(last.get("spec"), dict):
        last["spec"].pop("replicas", None)
    merged = three_way_merge(live, last, _with_last_applied(document))
    merged["metadata"].pop("resourceVersion", None)  # a manifest that was once a dump is not stale for that
    new = writes.update(plane, old, merged)
    return Applied(new, "unchanged" if new is old else "configured")


def _replace_inferred(plane: ControlPlane, old: Workload, document: Json) -> Object:
    """Replace an inferred owner by the real one. Pods that its template could have made count as up to date."""
    live = render(plane, old)
    identity = {field: live["metadata"][field] for field in ("uid", "creationTimestamp")}
    admitted = admit(document | {"metadata": document["metadata"] | identity}, plane)
    admitted["metadata"] |= identity | {"generation": old.metadata.generation + 1}
    if "replicas" in live["spec"] and document["spec"].get("replicas") is None:
        admitted["spec"]["replicas"] = live["spec"]["replicas"]
    new = writes.decode(plane, admitted | {"status": live.get("status")})
    assert isinstance(new, Workload)
    template = new.spec.template.document()
    if isinstance(new, Deployment):
        for replica_set in plane.store.owned(ReplicaSet, old):
            if templates.could_make(template, replica_set.spec.template.document(), new.kind):
                plane.write(inference.with_template(plane, replica_set, template))
    elif isinstance(new, StatefulSet | DaemonSet):
        for revision in revisions.history(plane, new):
            if templates.could_make(template, revision.data.spec.template.document(), new.kind):
                updated = inference.revision_of(plane, new, revisions.revision_hash(new, revision), revision.revision)
                plane.write(replace(updated, metadata=revision.metadata, key=revision.key))
    elif isinstance(new, Job) and not templates.could_make(template, old.spec.template.document(), new.kind):
        cause = "a Job's pods differ from its manifest: if its template has changed, the API server refuses the apply"
        plane.warnings.add(cause, new.key)
    return plane.write(new)
