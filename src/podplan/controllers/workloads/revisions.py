"""ControllerRevisions: the history of a StatefulSet's or DaemonSet's template."""

from podplan.apiserver import deletion, writes
from podplan.cluster.choices import encode
from podplan.cluster.owners import owned_metadata
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import timestamp
from podplan.model.documents import Json
from podplan.model.pods import Pod
from podplan.model.workloads import CHANGE_CAUSE, REVISION_HASH, ControllerRevision, DaemonSet, StatefulSet

Versioned = StatefulSet | DaemonSet

_STATEFUL_HASH = "controller.kubernetes.io/hash"


def revision_hash(owner: Versioned, revision: ControllerRevision) -> str:
    """Return the `controller-revision-hash` label that the pods of a revision have."""
    return revision.labels.get(REVISION_HASH, revision.name if isinstance(owner, StatefulSet) else "")


def hash_of(pod: Pod) -> str:
    """Return a pod's `controller-revision-hash` label, or an empty string."""
    return pod.metadata.labels.get(REVISION_HASH, "")


def new_hash(owner: Versioned) -> str:
    """Return the hash for a new revision of the owner's template."""
    suffix = encode(int(owner.spec.template.digest, 16), 10)
    return f"{owner.name}-{suffix}" if isinstance(owner, StatefulSet) else suffix


def revision_document(owner: Versioned, template: Json, pod_hash: str, number: int) -> Json:
    """Return the ControllerRevision of a template whose pods have this hash."""
    name = pod_hash if pod_hash.startswith(f"{owner.name}-") else f"{owner.name}-{pod_hash or 'first'}"
    named_by_hash = isinstance(owner, StatefulSet) and name == pod_hash
    label = {_STATEFUL_HASH: pod_hash.removeprefix(f"{owner.name}-")} if named_by_hash else {REVISION_HASH: pod_hash}
    metadata = owned_metadata(owner, name) | {
        "labels": owner.spec.template.labels | label,
        "annotations": {key: value for key, value in owner.metadata.annotations.items() if key == CHANGE_CAUSE},
    }
    data = {"spec": {"template": template | {"$patch": "replace"}}}
    head = {"apiVersion": "apps/v1", "kind": "ControllerRevision"}
    return head | {"metadata": metadata, "data": data, "revision": number}


def history(plane: ControlPlane, owner: Versioned) -> list[ControllerRevision]:
    """Return the owner's ControllerRevisions, oldest first."""
    return sorted(plane.store.owned(ControllerRevision, owner), key=lambda revision: revision.revision)


def current_hash(plane: ControlPlane, owner: Versioned) -> str:
    """Return the hash of the owner's template. Create its revision, or make an earlier one the latest."""
    revisions, digest = history(plane, owner), owner.spec.template.digest
    next_number = revisions[-1].revision + 1 if revisions else 1
    for revision in reversed(revisions):
        if revision.data.spec.template.digest == digest:
            if revision is not revisions[-1]:
                writes.patch(plane, revision, {"revision": next_number})
            return revision_hash(owner, revision)
    pod_hash = new_hash(owner)
    document = revision_document(owner, owner.spec.template.document(), pod_hash, next_number)
    document["metadata"] |= {"uid": plane.identities.uid(), "creationTimestamp": timestamp(plane.now)}
    plane.write(writes.decode(plane, document))
    return pod_hash


def prune(plane: ControlPlane, owner: Versioned) -> None:
    """Delete unused revisions past revisionHistoryLimit. Those in use count against a DaemonSet's limit only."""
    old, limit = history(plane, owner)[:-1], owner.spec.revision_history_limit
    if len(old) <= limit:
        return
    in_use = {hash_of(pod) for pod in plane.store.pods_of(owner).values()}
    if isinstance(owner, StatefulSet):
        in_use.add(owner.status.current_revision)
    unused = [revision for revision in old if revision_hash(owner, revision) not in in_use]
    counted = unused if isinstance(owner, StatefulSet) else old
    for revision in unused[: max(len(counted) - limit, 0)]:
        deletion.delete(plane, revision, "past revisionHistoryLimit")
