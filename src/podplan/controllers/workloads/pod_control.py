"""Pods from templates. Replicas share one admission, and a refusal is remembered until its cause may have gone."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from msgspec.structs import replace

from podplan.admission.write import admit_template, complete
from podplan.apiserver import deletion, quota, writes
from podplan.cluster.fields import ObjectField
from podplan.cluster.observed import additions
from podplan.cluster.owners import inferred, reference_to
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.rendering import to_json
from podplan.cluster.store import Ref, ref_of
from podplan.cluster.workqueue import Sync
from podplan.controllers import hot_loops
from podplan.controllers.base import Controller, Watch
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import ApiError, ObjectName
from podplan.model.limits import MAX_PODS
from podplan.model.pods import Pod
from podplan.model.policies import LimitRange, Namespace, PriorityClass, ResourceQuota, RuntimeClass
from podplan.model.workloads import Template

_CONTROLLER_NAMES = {"ReplicationController": "replication-controller"}
_COUNTED_EVERY = 1000


class FailedCreate(NamedTuple):
    message: str
    retry: Sync | None


FAILED_CREATES = ControllerState[Ref, FailedCreate]("refusals")
"""By owner, why its last pod was not admitted. A bare pod of the manifests is its own owner."""

_ADMITTED = ControllerState[str, tuple[Hashable, Pod]]("admitted templates")
"""By the owner's UID, the key and result of its latest `shared_pod`."""
_MADE = ControllerState[str, int]("pods made")


def source_of(owner: Object) -> str:
    return _CONTROLLER_NAMES.get(owner.kind, f"{owner.kind.lower()}-controller")


def pod_document(owner: Object, template: Template) -> Json:
    """The pod that an owner would send, still without a name."""
    document = template.document()
    kept = {key: value for key, value in document["metadata"].items() if key in ("labels", "annotations", "finalizers")}
    ownership = {"namespace": owner.namespace, "ownerReferences": [to_json(reference_to(owner))]}
    metadata = kept | ownership | {"generateName": f"{owner.name}-"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": document["spec"]}


def admit_pod(plane: ControlPlane, owner: Object, document: Json) -> Pod:
    """Raises ApiError. An inferred owner's template is a pod that its cluster has admitted already."""
    document["metadata"].setdefault("name", writes.generated_name(document["metadata"]["generateName"], "xxxxx"))
    if not inferred(owner):
        additions.add(plane, owner, document)
    pod = writes.decode(plane, complete(document, plane) if inferred(owner) else admit_template(document, plane))
    assert isinstance(pod, Pod)
    return pod


def shared_pod(plane: ControlPlane, owner: Object, key: Hashable, document: Callable[[], Json]) -> Pod:
    """Return the result of `admit_pod`, which is reused for as long as the owner gives the same key."""
    cached = _ADMITTED(plane).get(owner.metadata.uid)
    if cached is None or cached[0] != key:
        cached = _ADMITTED(plane)[owner.metadata.uid] = key, admit_pod(plane, owner, document())
    return cached[1]


def create_pod(
    plane: ControlPlane, owner: Object, retry: Sync, admitted: Callable[[], Pod], name: str = ""
) -> Pod | None:
    """Creates one pod. If that is refused, `retry` runs for the owner when it is worth trying again."""
    if hot_loops.pauses_owner(plane, owner):
        return None
    try:
        pod = _named(plane, admitted(), name)
        writes.check_namespace(plane, "pods", pod.metadata.namespace, pod.metadata.name)
        quota.check(plane, pod)
        _check_total(plane)
    except ApiError as error:
        _refuse(plane, owner, error, retry, f"Pod {name}")
        return None
    clear_failed_create(plane, owner)
    pod = plane.write(pod)
    message = _stateful_news(owner, f"create Pod {name}", "successful") or f"Created pod: {pod.metadata.name}"
    plane.record(owner, source_of(owner), "SuccessfulCreate", message)
    return pod


def _check_total(plane: ControlPlane) -> None:
    """For what no file shows, such as many DaemonSets on many nodes."""
    made = _MADE(plane)
    count = made.get("", 0) + 1
    if count % _COUNTED_EVERY == 0 and plane.store.count(Pod) >= MAX_PODS:
        raise ApiError(403, "Forbidden", f"podplan models at most {MAX_PODS:,} pods")
    made[""] = count


def delete_pod(plane: ControlPlane, owner: Object, pod: Pod, reason: WriteReason) -> None:
    """Delete one of an owner's pods, and record the owner's Event."""
    deletion.delete(plane, pod, reason=reason)
    message = _stateful_news(owner, f"delete Pod {pod.name}", "successful") or f"Deleted pod: {pod.name}"
    plane.record(owner, source_of(owner), "SuccessfulDelete", message)


def _stateful_news(owner: Object, deed: str, outcome: str) -> str:
    """A StatefulSet words its events as no other owner does."""
    return f"{deed} in StatefulSet {owner.name} {outcome}" if owner.kind == "StatefulSet" else ""


def _named(plane: ControlPlane, model: Pod, given: str) -> Pod:
    namespace = model.metadata.namespace
    while True:
        suffix, uid = plane.identities.next()
        name = given or writes.generated_name(model.metadata.generate_name, suffix)
        if plane.store.get(Pod, namespace, name) is None:
            metadata = replace(model.metadata, name=name, uid=uid, creation_timestamp=plane.now, generation=1)
            return replace(model, metadata=metadata, key=f"{namespace}/{name}")
        if given:
            raise ApiError(409, "AlreadyExists", f'pods "{name}" already exists', about=ObjectName("pods", name))


def create_owned(plane: ControlPlane, owner: Object, document: Json, retry: Sync) -> Object | None:
    """Creates a ReplicaSet, Job or claim. A copy of a stored template is kept as it is, so that the two stay equal."""
    try:
        created = writes.create(plane, document, strict=False, verbatim=document["kind"] == "ReplicaSet")
    except ApiError as error:
        _refuse(plane, owner, error, retry, f"Claim {document['metadata']['name']}")
        return None
    clear_failed_create(plane, owner)
    return created


def _refuse(plane: ControlPlane, owner: Object, error: ApiError, retry: Sync, wanted: str) -> None:
    if (namespace := plane.store.get(Namespace, "", owner.namespace)) and namespace.terminating:
        return  # the owner is about to go too
    if ref_of(owner) not in FAILED_CREATES(plane):
        lead = _stateful_news(owner, f"create {wanted}", "failed error") or "Error creating"
        plane.record(owner, source_of(owner), "FailedCreate", f"{lead}: {error.message}", warning=True)
    FAILED_CREATES(plane)[ref_of(owner)] = FailedCreate(error.message, retry)


def clear_failed_create(plane: ControlPlane, owner: Object) -> None:
    """The owner has got what was refused, or no longer wants it."""
    if FAILED_CREATES(plane):
        FAILED_CREATES(plane).pop(ref_of(owner), None)


def _retry(plane: ControlPlane, namespace: str) -> None:
    for ref, refusal in FAILED_CREATES(plane).items():
        if refusal.retry and namespace in ("", ref.namespace):
            plane.workqueue.add(refusal.retry, f"{ref.namespace}/{ref.name}")


def on_policy(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    """Something that admission reads has changed."""
    if isinstance(old, ResourceQuota) and isinstance(new, ResourceQuota) and old.spec == new.spec:
        _retry(plane, new.namespace)  # only what it has used
    elif obj := new or old:
        _ADMITTED(plane).clear()
        _retry(plane, obj.namespace)


def on_any(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    if old:
        _ADMITTED(plane).pop(old.uid, None)
    if FAILED_CREATES(plane) and (obj := old or new):
        FAILED_CREATES(plane).pop(ref_of(obj), None)  # it is gone, or has been created after all
        if isinstance(old, Pod):
            _retry(plane, old.namespace)


_READ_BY_ADMISSION = LimitRange | Namespace | PriorityClass | ResourceQuota | RuntimeClass

CONTROLLER = Controller(
    [Watch(_READ_BY_ADMISSION, on_policy), Watch(Object, on_any, [ObjectField.EXISTENCE])], state=[FAILED_CREATES]
)
