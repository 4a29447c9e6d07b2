"""Creates and deletes an owner's pods, as upstream's `PodControl` does.

Replicas share one admission. A refused creation is retried only once its cause may have gone.
"""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from msgspec.structs import replace

from podplan.admission.write import admit_copy, admit_template
from podplan.apiserver import deletion, quota, writes
from podplan.cluster.fields import ObjectField
from podplan.cluster.observed import additions
from podplan.cluster.owners import inferred, owned_metadata, reference_to
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.rendering import to_json
from podplan.cluster.store import Ref, ref_of
from podplan.cluster.workqueue import Sync
from podplan.controllers import hot_loops
from podplan.controllers.base import Controller, Watch
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import ApiError
from podplan.model.limits import MAX_PODS
from podplan.model.pods import Pod
from podplan.model.policies import LimitRange, Namespace, PriorityClass, ResourceQuota, RuntimeClass
from podplan.model.warnings import Warnings
from podplan.model.workloads import Template

_CONTROLLER_NAMES = {"ReplicationController": "replication-controller"}


class FailedCreate(NamedTuple):
    """Why a creation was refused, and the sync that tries it again."""

    message: str
    retry: Sync | None


FAILED_CREATES = ControllerState[Ref, FailedCreate]("failed creates")
"""By owner, why its last pod was not admitted. A bare pod of the manifests is its own owner."""

_POLICY_VERSION = ControllerState[str, object]("a token that is replaced when an object that admission reads changes")


class _Admission(NamedTuple):
    """The result of `admit_pod`, with all that it depends on."""

    inputs: Hashable
    pod: Pod
    warnings: Warnings


def _admissions(plane: ControlPlane) -> dict[str, _Admission]:
    """Return, by the owner's UID, its latest `shared_pod` in this plane or in any other fork."""
    return plane.cached("admitted templates", dict)


def source_of(owner: Object) -> str:
    """Return the name under which an owner's controller records Events."""
    return _CONTROLLER_NAMES.get(owner.kind, f"{owner.kind.lower()}-controller")


def pod_document(owner: Object, template: Template) -> Json:
    """Return the pod that an owner would submit, without a name, as upstream's `GetPodFromTemplate` does."""
    document = template.document()
    kept = {key: value for key, value in document["metadata"].items() if key in ("labels", "annotations", "finalizers")}
    ownership = {"namespace": owner.namespace, "ownerReferences": [to_json(reference_to(owner))]}
    metadata = kept | ownership | {"generateName": f"{owner.name}-"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": document["spec"]}


def admit_pod(plane: ControlPlane, owner: Object, document: Json) -> Pod:
    """Return a pod after admission, or raise ApiError. An inferred owner's template has been admitted already."""
    document["metadata"].setdefault("name", writes.generated_name(document["metadata"]["generateName"], "xxxxx"))
    if not inferred(owner):
        additions.add(plane, owner, document)
    pod = writes.decode(plane, admit_copy(document, plane) if inferred(owner) else admit_template(document, plane))
    assert isinstance(pod, Pod)
    return pod


def shared_pod(plane: ControlPlane, owner: Object, key: Hashable, document: Callable[[], Json]) -> Pod:
    """Return the result of `admit_pod`, which is reused for as long as the owner gives the same key."""
    inputs = (
        key,
        owner.kind,
        owner.key,
        _POLICY_VERSION(plane).get(""),
    )  # two forks may give one UID to different owners
    latest = _admissions(plane).get(owner.metadata.uid)
    if latest and latest.inputs == inputs:
        plane.warnings.update(latest.warnings)
        return latest.pod
    with plane.warnings.recording() as warnings:
        pod = admit_pod(plane, owner, document())
    _admissions(plane)[owner.metadata.uid] = _Admission(inputs, pod, warnings)
    return pod


def create_pod(
    plane: ControlPlane, owner: Object, retry: Sync, admitted: Callable[[], Pod], name: str = ""
) -> Pod | None:
    """Create the pod that `admitted` returns. If that is refused, return None and have `retry` run later."""
    if hot_loops.pauses_owner(plane, owner):
        return None
    try:
        pod = _with_name_and_uid(plane, admitted(), name)
        writes.check_namespace(plane, "pods", pod.metadata.namespace, pod.metadata.name)
        quota.check(plane, pod)
        if plane.store.count(Pod) >= MAX_PODS:  # no check of the input sees this coming, as with many DaemonSets
            raise ApiError(403, "Forbidden", f"podplan models at most {MAX_PODS:,} pods")
    except ApiError as error:
        _record_failed_create(plane, owner, error, retry, f"Pod {name}")
        return None
    clear_failed_create(plane, owner)
    pod = plane.write(pod)
    message = _stateful_set_message(owner, f"create Pod {name}", "successful") or f"Created pod: {pod.metadata.name}"
    plane.record(owner, source_of(owner), "SuccessfulCreate", message)
    return pod


def delete_pod(plane: ControlPlane, owner: Object, pod: Pod, reason: WriteReason) -> None:
    """Delete one of an owner's pods, and record the owner's Event."""
    deletion.delete(plane, pod, reason=reason)
    message = _stateful_set_message(owner, f"delete Pod {pod.name}", "successful") or f"Deleted pod: {pod.name}"
    plane.record(owner, source_of(owner), "SuccessfulDelete", message)


def _stateful_set_message(owner: Object, action: str, outcome: str) -> str:
    """Return an Event's message in a StatefulSet's own wording, or an empty string for other owners."""
    return f"{action} in StatefulSet {owner.name} {outcome}" if owner.kind == "StatefulSet" else ""


def _with_name_and_uid(plane: ControlPlane, pod: Pod, fixed_name: str) -> Pod:
    """Return a copy of a pod with a new UID, and a generated name unless it has a fixed one."""
    namespace = pod.metadata.namespace
    while True:
        suffix, uid = plane.identities.next()
        name = fixed_name or writes.generated_name(pod.metadata.generate_name, suffix)
        if plane.store.get(Pod, namespace, name) is None:
            metadata = replace(pod.metadata, name=name, uid=uid, creation_timestamp=plane.now, generation=1)
            return replace(pod, metadata=metadata, key=f"{namespace}/{name}")
        if fixed_name:
            raise writes.already_exists("pods", name)


def create_owned(plane: ControlPlane, owner: Object, document: Json, retry: Sync) -> Object | None:
    """Create a ReplicaSet, Job or claim, or note the refusal. A ReplicaSet's template is stored unchanged."""
    try:
        created = writes.create(plane, document, strict=False, verbatim=document["kind"] == "ReplicaSet")
    except ApiError as error:
        _record_failed_create(plane, owner, error, retry, f"Claim {document['metadata']['name']}")
        return None
    clear_failed_create(plane, owner)
    return created


def create_from_template(plane: ControlPlane, owner: Object, kind: str, name: str, template: Json, retry: Sync) -> None:
    """Create a Job or a PersistentVolumeClaim that `owner` controls, from the metadata and spec of a template."""
    metadata = (template.get("metadata") or {}) | owned_metadata(owner, name)
    document = {"apiVersion": "batch/v1" if kind == "Job" else "v1", "kind": kind, "metadata": metadata}
    create_owned(plane, owner, document | {"spec": template.get("spec")}, retry)


def _record_failed_create(plane: ControlPlane, owner: Object, error: ApiError, retry: Sync, subject: str) -> None:
    if (namespace := plane.store.get(Namespace, "", owner.namespace)) and namespace.terminating:
        return  # the owner is about to go too
    if ref_of(owner) not in FAILED_CREATES(plane):
        lead = _stateful_set_message(owner, f"create {subject}", "failed error") or "Error creating"
        plane.record(owner, source_of(owner), "FailedCreate", f"{lead}: {error.message}", warning=True)
    FAILED_CREATES(plane)[ref_of(owner)] = FailedCreate(error.message, retry)


def clear_failed_create(plane: ControlPlane, owner: Object) -> None:
    """Forget an owner's refused creation, because it has since succeeded or is no longer wanted."""
    if FAILED_CREATES(plane):
        FAILED_CREATES(plane).pop(ref_of(owner), None)


def _retry(plane: ControlPlane, namespace: str) -> None:
    """Queue the owners with a refused creation in a namespace, or in all if it is empty."""
    for ref, failure in FAILED_CREATES(plane).items():
        if failure.retry and namespace in ("", ref.namespace):
            plane.workqueue.add(failure.retry, f"{ref.namespace}/{ref.name}")


def on_policy(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    """Retry refused creations and have templates admitted again, as an object that admission reads has changed."""
    if isinstance(old, ResourceQuota) and isinstance(new, ResourceQuota) and old.spec == new.spec:
        _retry(plane, new.namespace)  # only what it has used
    elif obj := new or old:
        _POLICY_VERSION(plane)[""] = object()
        _retry(plane, obj.namespace)


def on_any(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    """Forget what is known of a created or deleted object. A deleted pod may free quota or a name, so retry."""
    if (obj := old or new) and obj.kind == "ServiceAccount":  # it has no type of its own to watch
        on_policy(plane, old, new)
    if old:
        _admissions(plane).pop(old.uid, None)
    if FAILED_CREATES(plane) and (obj := old or new):
        FAILED_CREATES(plane).pop(ref_of(obj), None)  # it is gone, or has been created after all
        if isinstance(old, Pod):
            _retry(plane, old.namespace)


_READ_BY_ADMISSION = LimitRange | Namespace | PriorityClass | ResourceQuota | RuntimeClass

CONTROLLER = Controller(
    [Watch(_READ_BY_ADMISSION, on_policy), Watch(Object, on_any, [ObjectField.EXISTENCE])], state=[FAILED_CREATES]
)
