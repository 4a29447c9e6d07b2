"""Creates and updates, as kube-apiserver does them. Steps, the sandbox and controllers all use these."""

from collections.abc import Iterable
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from podplan.admission.refusals import forbidden
from podplan.admission.write import admit
from podplan.apiserver import quota, warnings
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render, timestamp
from podplan.model.base import Object
from podplan.model.documents import Json, without
from podplan.model.errors import ApiError, Cause, ObjectName
from podplan.model.limits import MAX_REPLICAS
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import Namespace
from podplan.model.schema import resource_name
from podplan.model.taints import Taint
from podplan.model.view import Kind
from podplan.model.workloads import ReplicaSet

TOO_MANY_REPLICAS = f"podplan models at most {MAX_REPLICAS:,} pods a workload"

_SERVER_SET_FIELDS = ("uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "generation")
_INITIAL_STATUS: dict[str, Json] = {
    "Namespace": {"phase": "Active"},
    "PersistentVolumeClaim": {"phase": "Pending"},
    "PersistentVolume": {"phase": "Available"},
    "Service": {"loadBalancer": {}},
}
_WITHOUT_GENERATION = frozenset(
    {
        *_INITIAL_STATUS, "Node", "ConfigMap", "Secret", "ServiceAccount", "Event", "Endpoints", "Lease", "LimitRange",
        "ResourceQuota", "StorageClass", "HorizontalPodAutoscaler", "Role", "RoleBinding", "ClusterRole",
        "ClusterRoleBinding",
    }
)  # fmt: skip
_MAX_PREFIX_LENGTH = 58

_cached_timestamp = lru_cache(maxsize=1)(timestamp)


def not_found(resource: str, name: str) -> ApiError:
    return ApiError(404, "NotFound", f'{resource} "{name}" not found', about=ObjectName(resource, name))


def already_exists(resource: str, name: str) -> ApiError:
    return ApiError(409, "AlreadyExists", f'{resource} "{name}" already exists', about=ObjectName(resource, name))


def generated_name(prefix: str, suffix: str) -> str:
    return prefix[:_MAX_PREFIX_LENGTH] + suffix


def check_namespace(plane: ControlPlane, resource: str, namespace: str, name: str) -> None:
    """Raise ApiError if the namespace is missing or terminating, as the NamespaceLifecycle plugin does."""
    found = plane.store.get(Namespace, "", namespace)
    if found is None:
        raise not_found("namespaces", namespace)
    if found.terminating:
        why = f"unable to create new content in namespace {namespace} because it is being terminated"
        raise forbidden(resource, name, why)


def decode(plane: ControlPlane, document: Json) -> Object:
    """Return a document as a typed object. Raise ApiError if it is malformed or asks for too many replicas."""
    try:
        obj = plane.decoder.from_document(document)
    except ValueError as error:
        raise ApiError(400, "BadRequest", f"{document['kind']} cannot be read: {error}") from None
    if type(obj) is not Pod:
        _check_replica_limit(obj)
    return obj


def _check_replica_limit(obj: Object) -> None:
    spec = getattr(obj, "spec", None)
    for field in ("replicas", "parallelism"):
        if getattr(spec, field, 0) > MAX_REPLICAS:
            cause = Cause("FieldValueInvalid", TOO_MANY_REPLICAS, f"spec.{field}")
            message = f'{obj.group_kind} "{obj.name}": {cause.field}: {cause.message}'
            raise ApiError(422, "Invalid", message, [cause], about=ObjectName(obj.group_kind, obj.name))


def _prepare_create(plane: ControlPlane, document: Json, uid: str, *, strict: bool, verbatim: bool) -> Json:
    """Return the document to store: admitted, and with the fields that the API server sets."""
    api_version, kind = document["apiVersion"], document["kind"]
    metadata = without(document.get("metadata") or {}, *_SERVER_SET_FIELDS, "resourceVersion") | {"uid": uid}
    document = document | {"metadata": metadata}
    admitted = document if verbatim else admit(document, plane, strict=strict)
    admitted["metadata"]["creationTimestamp"] = _cached_timestamp(plane.now)
    if kind not in _WITHOUT_GENERATION:
        admitted["metadata"]["generation"] = 1
    if kind != "Node":  # a kubelet registers its node with a status
        admitted.pop("status", None)
        if api_version == "v1" and kind in _INITIAL_STATUS:
            admitted["status"] = _INITIAL_STATUS[kind]
    return admitted


def create(
    plane: ControlPlane, document: Json, *, strict: bool = True, dry_run: bool = False, verbatim: bool = False
) -> Object:
    """Admit and store a new object, or raise ApiError and change nothing.

    `metadata.namespace` must be set if and only if the kind is namespaced. `verbatim` skips defaults and validation,
    for what a controller has copied from a stored object.
    """
    metadata = document.get("metadata") or {}
    suffix, uid = plane.identities.next()
    if not metadata.get("name") and isinstance(metadata.get("generateName"), str) and metadata["generateName"]:
        document = document | {"metadata": metadata | {"name": generated_name(metadata["generateName"], suffix)}}
    admitted = _prepare_create(plane, document, uid, strict=strict, verbatim=verbatim)
    obj = decode(plane, admitted)
    resource = resource_name(obj.api_version, obj.kind)
    if obj.namespace:
        check_namespace(plane, resource, obj.namespace, obj.name)
    if plane.store.find(obj.group_kind, obj.namespace, obj.name):
        raise already_exists(resource, obj.name)
    quota.check(plane, obj)
    warnings.record(plane, None, obj, admitted)
    return obj if dry_run else plane.write(obj)


def update(
    plane: ControlPlane,
    old: Object,
    document: Json,
    *,
    status: bool = False,
    strict: bool = True,
    dry_run: bool = False,
) -> Object:
    """Replace all of `old` but its status or, with `status`, that alone. Return `old` if nothing changes."""
    before = render(plane, old)
    given = document.get("metadata") or {}
    if given.get("resourceVersion") not in (None, "", before["metadata"]["resourceVersion"]):
        why = "the object has been modified; please apply your changes to the latest version and try again"
        resource = resource_name(old.api_version, old.kind)
        message = f'Operation cannot be fulfilled on {resource} "{old.name}": {why}'
        raise ApiError(409, "Conflict", message, about=ObjectName(resource, old.name))
    if given.get("name") != old.name:
        message = f"the name of the object ({given.get('name')}) does not match the name on the URL ({old.name})"
        raise ApiError(400, "BadRequest", message)
    kept = (*_SERVER_SET_FIELDS, "namespace", "resourceVersion")
    metadata = without(given, *kept)
    metadata |= {key: value for key, value in before["metadata"].items() if key in kept}
    wanted = before | {"status": document.get("status")} if status else document | {"metadata": metadata}
    wanted |= {"apiVersion": old.api_version, "kind": old.kind}
    # The stored object goes through admission too, so that a missing default is not taken for a change.
    admitted, unchanged = (admit(doc, plane, old=before, strict=strict) for doc in (wanted, before))
    if not status:
        old_status = {key: value for key, value in before.items() if key == "status"}
        admitted, unchanged = (without(doc, "status") | old_status for doc in (admitted, unchanged))
    if admitted == unchanged:
        return old
    spec_changed = without(admitted, "metadata", "status") != without(unchanged, "metadata", "status")
    if spec_changed and old.kind not in _WITHOUT_GENERATION:
        admitted["metadata"]["generation"] = old.metadata.generation + 1
    obj = decode(plane, admitted)
    if isinstance(obj, Pod) and isinstance(old, Pod) and not status:
        obj = replace(obj, status=old.status)
    if not status:
        quota.check(plane, obj, old)
        warnings.record(plane, old, obj, admitted)
    return obj if dry_run else plane.write(obj)


def patch(plane: ControlPlane, obj: Kind, changes: Json, cause: str = "") -> Kind:
    """Apply a controller's JSON merge patch, without admission."""
    from podplan.admission.patches import merge_patch

    document = merge_patch(render(plane, obj), changes)
    if "spec" in changes and obj.kind not in _WITHOUT_GENERATION:
        document["metadata"]["generation"] = obj.metadata.generation + 1
    patched = plane.decoder.decode(msgspec.json.encode(document), obj.api_version, obj.kind)
    assert isinstance(patched, type(obj))
    return plane.write(patched, cause)


def update_metadata(plane: ControlPlane, obj: Kind, cause: str = "", **metadata: object) -> Kind:
    """Replace fields of an object's metadata, without admission."""
    return plane.write(replace(obj, metadata=replace(obj.metadata, **metadata)), cause)


def set_taints(plane: ControlPlane, node: Node, taints: Iterable[Taint]) -> None:
    """Replace a node's taints, without admission."""
    plane.write(replace(node, spec=replace(node.spec, taints=tuple(taints))))


def scale_replica_set(plane: ControlPlane, replica_set: ReplicaSet, replicas: int, annotations: dict[str, str]) -> None:
    """Set a ReplicaSet's replicas, replace its annotations and raise its generation, without admission."""
    metadata = replace(replica_set.metadata, annotations=annotations, generation=replica_set.metadata.generation + 1)
    plane.write(replace(replica_set, metadata=metadata, spec=replace(replica_set.spec, replicas=replicas)))
