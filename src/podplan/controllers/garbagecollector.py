"""The garbage collector and the namespace controller: delete the dependents and contents of deleted objects."""

from podplan.apiserver import deletion, writes
from podplan.apiserver.deletion import FOREGROUND, ORPHAN
from podplan.cluster.owners import inferred, other_owners
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.controllers.base import Controller, Watch
from podplan.model.base import Object, OwnerReference
from podplan.model.kinds import TYPES
from podplan.model.pods import Pod
from podplan.model.policies import Namespace
from podplan.model.storage import PersistentVolumeClaim
from podplan.model.workloads import DaemonSet, Deployment, Job, ReplicaSet, ReplicationController, StatefulSet

_DELETED_OWNERS = ControllerState[str, Object]("deleted owners")
_TERMINATING = ControllerState[Ref, None]("objects marked for deletion")


def _remove_owner(plane: ControlPlane, dependent: Object, owner: Object) -> None:
    writes.update_metadata(plane, dependent, owner_references=other_owners(dependent, owner))


def _delete_dependents(plane: ControlPlane, owner: Object, propagation: str) -> None:
    """Delete an owner's dependents. One that has another owner only loses its reference to this one."""
    for dependent in plane.store.dependents(owner):
        if any(plane.store.owner(dependent, reference) for reference in other_owners(dependent, owner)):
            _remove_owner(plane, dependent, owner)
        elif not dependent.terminating:
            policy = propagation if plane.store.dependents(dependent) else ""
            deletion.delete(plane, dependent, f"{owner.kind}/{owner.name} was deleted", propagation=policy)


def collect(plane: ControlPlane, uid: str) -> None:
    """Delete the dependents of an owner that has been removed, as background deletion does."""
    if owner := _DELETED_OWNERS(plane).pop(uid, None):
        _delete_dependents(plane, owner, "")


def _may_exist_unseen(plane: ControlPlane, obj: Object, reference: OwnerReference) -> bool:
    """Return True if the cluster may have this owner although the store lacks it."""
    kind = reference.group_kind
    if namesake := plane.store.find(kind, obj.namespace, reference.name):
        return inferred(namesake)
    return kind not in TYPES or kind in plane.dump_info.unknown_kinds


def collect_if_ownerless(plane: ControlPlane, key: str) -> None:
    """Delete an object that was given owners of which none exists. `key` is its kind, a slash and its own key."""
    kind, _, rest = key.partition("/")
    namespace, _, name = rest.rpartition("/")
    obj = plane.store.find(kind, namespace, name)
    if obj is None or obj.terminating or not _is_ownerless(plane, obj):
        return
    if any(_may_exist_unseen(plane, obj, reference) for reference in obj.metadata.owner_references):
        plane.warnings.add("the garbage collector deletes these unless their owners, which the dump lacks, exist", rest)
    else:
        plane.warnings.add("the garbage collector deletes these, as their ownerReferences name no object", rest)
        deletion.delete(plane, obj, "its owner does not exist")


def _is_ownerless(plane: ControlPlane, obj: Object) -> bool:
    references = obj.metadata.owner_references
    return bool(references) and not any(plane.store.owner(obj, reference) for reference in references)


def _has_blocking_dependents(plane: ControlPlane, owner: Object) -> bool:
    references = (each for dependent in plane.store.dependents(owner) for each in dependent.metadata.owner_references)
    return any(reference.block_owner_deletion and reference.uid == owner.uid for reference in references)


def _finalize(plane: ControlPlane, obj: Object) -> None:
    """Empty a terminating namespace, or orphan or delete dependents. Then remove the object if nothing blocks it."""
    finalizers = obj.metadata.finalizers
    if isinstance(obj, Namespace):
        if obj.status.phase != "Terminating":
            obj = writes.patch(plane, obj, {"status": {"phase": "Terminating"}})
        # Pods go first, so that none outlives the policies that guard it.
        pods = list(plane.store.list_kind(Pod.KIND, obj.name)) if plane.behaviours.namespace_loses_pods_first else []
        for content in pods or list(plane.store.all_objects(obj.name)):
            if not content.terminating:
                deletion.delete(plane, content, f"namespace {obj.name} was deleted")
    if ORPHAN in finalizers:
        for dependent in plane.store.dependents(obj):
            _remove_owner(plane, dependent, obj)
    elif FOREGROUND in finalizers:
        _delete_dependents(plane, obj, "Foreground")
    if {ORPHAN, FOREGROUND} & set(finalizers) and not _has_blocking_dependents(plane, obj):
        others = tuple(name for name in finalizers if name not in (ORPHAN, FOREGROUND))
        obj = writes.update_metadata(plane, obj, finalizers=others)
    if deletion.can_go(plane, obj):
        plane.remove(obj)


def finalize(plane: ControlPlane, _: str = "") -> None:
    """Try to finish the deletion of each terminating object."""
    for ref in list(_TERMINATING(plane)):
        if obj := plane.store.find(*ref):
            _finalize(plane, obj)


def start(plane: ControlPlane) -> None:
    """Note the dump's terminating claims and workloads. They are looked at when another object is removed."""
    for kind in (PersistentVolumeClaim, Deployment, ReplicaSet, ReplicationController, StatefulSet, DaemonSet, Job):
        for obj in plane.store.list_kind(kind.KIND):
            if obj.terminating:
                _TERMINATING(plane)[ref_of(obj)] = None


def on_any(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    if new is None and old:
        if plane.store.dependents(old):
            _DELETED_OWNERS(plane)[old.uid] = old
            plane.workqueue.add(collect, old.uid)
        if _TERMINATING(plane):
            _TERMINATING(plane).pop(ref_of(old), None)
            plane.workqueue.add(finalize, "")
    elif new and new.metadata.deletion_timestamp:
        metadata = new.metadata
        # A pod in its grace period is left to its kubelet.
        if metadata.finalizers or not (isinstance(new, Pod) and metadata.deletion_grace_period_seconds):
            _TERMINATING(plane)[ref_of(new)] = None
            plane.workqueue.add(finalize, "")
        elif old and old.metadata.owner_references != metadata.owner_references:
            plane.workqueue.add(finalize, "")  # it may no longer block its owner
    elif new and new.metadata.owner_references:
        given_owners = old is None or old.metadata.owner_references != new.metadata.owner_references
        if given_owners and _is_ownerless(plane, new):
            plane.workqueue.add(collect_if_ownerless, f"{new.group_kind}/{new.key}")


CONTROLLER = Controller([Watch(Object, on_any)], start=start, state=[_TERMINATING])
