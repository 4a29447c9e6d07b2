"""What the workload controllers share: claiming by label, and when a pod is available."""

from collections.abc import Iterable
from datetime import datetime

from podplan.apiserver import writes
from podplan.cluster.owners import inferred, reference_to
from podplan.cluster.plane import ControlPlane
from podplan.cluster.workqueue import Sync
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.selectors import selects
from podplan.model.workloads import ReplicaSet, Workload


def adopt(plane: ControlPlane, owner: Workload, orphans: Iterable[Object]) -> set[str]:
    """Takes the orphans that the owner's selector matches, and returns their keys."""
    selector = owner.spec.requirements
    if not selector or owner.terminating or inferred(owner):
        return set()
    matching = [orphan for orphan in orphans if selects(selector, orphan.metadata.labels) and not orphan.terminating]
    for orphan in matching:
        writes.update_metadata(plane, orphan, owner_references=(*orphan.metadata.owner_references, reference_to(owner)))
    return {orphan.key for orphan in matching}


def _release(plane: ControlPlane, member: Object | None) -> None:
    owner = member and plane.store.owner(member)
    if member and isinstance(owner, Workload) and not selects(owner.spec.requirements or (), member.labels):
        others = tuple(reference for reference in member.metadata.owner_references if not reference.controller)
        writes.update_metadata(plane, member, f"released by {owner.kind}/{owner.name}", owner_references=others)


def release(plane: ControlPlane, key: str) -> None:
    """A pod whose labels have left its owner's selector becomes a bare pod."""
    _release(plane, plane.store.get_by_key(Pod, key))


def release_set(plane: ControlPlane, key: str) -> None:
    """So does a Deployment let go of a ReplicaSet, which keeps its pods."""
    _release(plane, plane.store.get_by_key(ReplicaSet, key))


def available(plane: ControlPlane, owner: Workload, pod: Pod, wake: Sync, key: str) -> bool:
    """Ready for minReadySeconds. If that is only a matter of time, `wake` is set for then."""
    if not (pod.status.ready and pod.active):
        return False
    if owner.spec.min_ready_seconds and pod.status.ready_changed_at:
        when = plane.after(owner.spec.min_ready_seconds, pod.status.ready_changed_at)
        if when > plane.now:
            plane.workqueue.add_at(when, wake, key)
            return False
    return True


def created_at(plane: ControlPlane, obj: Object) -> datetime:
    return obj.metadata.creation_timestamp or plane.began
