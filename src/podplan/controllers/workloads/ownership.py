"""Adoption and release by label, as in upstream's `ControllerRefManager`, and the availability of pods."""

from collections.abc import Iterable
from datetime import datetime

from podplan.apiserver import writes
from podplan.cluster.owners import inferred, other_owners, reference_to
from podplan.cluster.plane import ControlPlane
from podplan.cluster.workqueue import Sync
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.selectors import selects
from podplan.model.workloads import ReplicaSet, Workload


def adopt(plane: ControlPlane, owner: Workload, orphans: Iterable[Object]) -> set[str]:
    """Make the owner the controller of the orphans that its selector matches, and return their keys."""
    selector = owner.spec.requirements
    if not selector or owner.terminating or inferred(owner):
        return set()
    matching = [orphan for orphan in orphans if selects(selector, orphan.metadata.labels) and not orphan.terminating]
    for orphan in matching:
        writes.update_metadata(plane, orphan, owner_references=(*orphan.metadata.owner_references, reference_to(owner)))
    return {orphan.key for orphan in matching}


def _release(plane: ControlPlane, obj: Object | None) -> None:
    owner = plane.store.owner(obj) if obj else None
    if obj and isinstance(owner, Workload) and not selects(owner.spec.requirements or (), obj.labels):
        others = other_owners(obj, owner)
        writes.update_metadata(plane, obj, f"released by {owner.kind}/{owner.name}", owner_references=others)


def release_pod(plane: ControlPlane, key: str) -> None:
    """Orphan a pod whose labels no longer match its controller's selector."""
    _release(plane, plane.store.get_by_key(Pod, key))


def release_replica_set(plane: ControlPlane, key: str) -> None:
    """Orphan a ReplicaSet whose labels no longer match its Deployment's selector."""
    _release(plane, plane.store.get_by_key(ReplicaSet, key))


def available(plane: ControlPlane, owner: Workload, pod: Pod, sync: Sync, key: str) -> bool:
    """Return True if a pod has been ready for minReadySeconds. If it only has to wait, queue `sync` for then."""
    if not (pod.status.ready and pod.active):
        return False
    if owner.spec.min_ready_seconds and pod.status.ready_changed_at:
        when = plane.after(owner.spec.min_ready_seconds, pod.status.ready_changed_at)
        if when > plane.now:
            plane.workqueue.add_at(when, sync, key)
            return False
    return True


def replica_sets(plane: ControlPlane, owner: Object) -> list[ReplicaSet]:
    """Return an owner's ReplicaSets, oldest first."""
    return sorted(plane.store.owned(ReplicaSet, owner), key=lambda replica_set: created_at(plane, replica_set))


def created_at(plane: ControlPlane, obj: Object) -> datetime:
    return obj.metadata.creation_timestamp or plane.began
