"""The garbage collector and the namespace controller: what depends on a deleted object goes with it."""

from podplan.apiserver import deletion, writes
from podplan.apiserver.deletion import FOREGROUND, ORPHAN
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.controllers.base import Controller, Watch
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.policies import Namespace
from podplan.model.storage import PersistentVolumeClaim
from podplan.model.workloads import DaemonSet, Deployment, Job, ReplicaSet, ReplicationController, StatefulSet

_GONE = ControllerState[str, Object]("deleted owners")
_WAITING = ControllerState[Ref, None]("objects marked for deletion")


def _disown(plane: ControlPlane, dependent: Object, owner: Object) -> None:
    others = tuple(reference for reference in dependent.metadata.owner_references if reference.uid != owner.uid)
    writes.update_metadata(plane, dependent, owner_references=others)


def _delete_dependents(plane: ControlPlane, owner: Object, propagation: str) -> None:
    for dependent in plane.store.dependents(owner):
        others = (reference for reference in dependent.metadata.owner_references if reference.uid != owner.uid)
        if any(plane.store.owner(dependent, reference) for reference in others):
            _disown(plane, dependent, owner)
        elif not dependent.terminating:
            how = propagation if plane.store.dependents(dependent) else ""
            deletion.delete(plane, dependent, f"{owner.kind}/{owner.name} was deleted", propagation=how)


def collect(plane: ControlPlane, uid: str) -> None:
    if owner := _GONE(plane).pop(uid, None):
        _delete_dependents(plane, owner, "")


def _blocked(plane: ControlPlane, owner: Object) -> bool:
    references = (each for dependent in plane.store.dependents(owner) for each in dependent.metadata.owner_references)
    return any(reference.block_owner_deletion and reference.uid == owner.uid for reference in references)


def _finalize(plane: ControlPlane, obj: Object) -> None:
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
            _disown(plane, dependent, obj)
    elif FOREGROUND in finalizers:
        _delete_dependents(plane, obj, "Foreground")
    if {ORPHAN, FOREGROUND} & set(finalizers) and not _blocked(plane, obj):
        obj = writes.update_metadata(
            plane, obj, finalizers=tuple(name for name in finalizers if name not in (ORPHAN, FOREGROUND))
        )
    if deletion.can_go(plane, obj):
        plane.remove(obj)


def finalize(plane: ControlPlane, _: str = "") -> None:
    for ref in list(_WAITING(plane)):
        if obj := plane.store.find(*ref):
            _finalize(plane, obj)


def start(plane: ControlPlane) -> None:
    """Note the dump's claims and workloads that are marked for deletion. They are looked at when anything else goes."""
    for kind in (PersistentVolumeClaim, Deployment, ReplicaSet, ReplicationController, StatefulSet, DaemonSet, Job):
        for obj in plane.store.list_kind(kind.KIND):
            if obj.terminating:
                _WAITING(plane)[ref_of(obj)] = None


def on_any(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    if new is None and old:
        if plane.store.dependents(old):
            _GONE(plane)[old.uid] = old
            plane.workqueue.add(collect, old.uid)
        if _WAITING(plane):
            _WAITING(plane).pop(ref_of(old), None)
            plane.workqueue.add(finalize, "")
    elif new and new.metadata.deletion_timestamp:
        metadata = new.metadata
        # A pod in its grace period is its kubelet's to end.
        if metadata.finalizers or not (isinstance(new, Pod) and metadata.deletion_grace_period_seconds):
            _WAITING(plane)[ref_of(new)] = None
            plane.workqueue.add(finalize, "")
        elif old and old.metadata.owner_references is not metadata.owner_references:
            plane.workqueue.add(finalize, "")  # it may no longer block its owner


CONTROLLER = Controller([Watch(Object, on_any)], start=start, state=[_WAITING])
