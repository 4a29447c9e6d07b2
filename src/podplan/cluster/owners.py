"""Owner references, and the workload at the top of each chain of them."""

from collections.abc import Iterator

from podplan.cluster.rendering import to_json
from podplan.cluster.store import Ref, Store, ref_of
from podplan.model.base import Object, OwnerReference
from podplan.model.documents import Json
from podplan.model.pods import Pod
from podplan.model.workloads import CronJob, Workload

INFERRED = "podplan.dev/inferred"
"""Annotates an owner that the dump lacked, and that podplan made up from its pods."""

_MAX_OWNER_DEPTH = 8


def reference_to(owner: Object) -> OwnerReference:
    """Return a controller reference to an owner, as upstream's `NewControllerRef` does."""
    return OwnerReference(
        api_version=owner.api_version,
        kind=owner.kind,
        name=owner.name,
        uid=owner.uid,
        controller=True,
        block_owner_deletion=True,
    )


def owned_metadata(owner: Object, name: str) -> Json:
    """Return the name, namespace and owner reference of a new object that `owner` controls."""
    return {"name": name, "namespace": owner.namespace, "ownerReferences": [to_json(reference_to(owner))]}


def other_owners(obj: Object, owner: Object) -> tuple[OwnerReference, ...]:
    """Return an object's owner references without the one to `owner`."""
    return tuple(reference for reference in obj.metadata.owner_references if reference.uid != owner.uid)


def inferred(obj: Object) -> bool:
    """Return True if the dump lacked this owner, and podplan reconstructed it from its pods."""
    return INFERRED in obj.metadata.annotations


def controllers_of(store: Store, obj: Object) -> Iterator[Object]:
    """Yield an object's controller, then that one's, and so on, as far as they are stored."""
    for _ in range(_MAX_OWNER_DEPTH):
        owner = store.owner(obj)
        if owner is None:
            return
        yield owner
        obj = owner


def workload_of(store: Store, obj: Object) -> Ref:
    """Return the topmost controller, whether or not it is stored. A bare or static pod is its own workload."""
    for _ in range(_MAX_OWNER_DEPTH):
        reference = obj.metadata.controller
        if reference is None or reference.kind == "Node":
            break
        owner = store.owner(obj, reference)
        if owner is None:
            return Ref(reference.group_kind, obj.namespace, reference.name)
        obj = owner
    return ref_of(obj)


def pods_by_workload(store: Store) -> dict[Ref, list[Pod]]:
    """Return all pods, grouped by `workload_of`."""
    groups: dict[Ref, list[Pod]] = {}
    by_owner: dict[str, list[Pod]] = {}
    for pod in store.all(Pod):
        owner = pod.metadata.controller
        pods = by_owner.get(owner.uid) if owner else None
        if pods is None:
            pods = groups.setdefault(workload_of(store, pod), [])
            if owner and owner.kind != "Node":
                by_owner[owner.uid] = pods
        pods.append(pod)
    return groups


def pods_under(store: Store, workload: Object) -> list[Pod]:
    """Return a workload's pods, including those of its ReplicaSets or Jobs, and all below an operator's resource."""
    if isinstance(workload, Pod):
        return [workload]
    if not isinstance(workload, Workload | CronJob):
        pods, owners = dict[str, Pod](), [workload]
        for _ in range(_MAX_OWNER_DEPTH):
            owners = [child for owner in owners for child in store.dependents(owner) if store.owner(child) is owner]
            pods |= {child.key: child for child in owners if isinstance(child, Pod)}
        return list(pods.values())
    children = (child for child in store.dependents(workload) if not isinstance(child, Pod))
    return [*store.pods_of(workload).values(), *(pod for child in children for pod in store.pods_of(child).values())]
