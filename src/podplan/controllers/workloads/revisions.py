"""ControllerRevisions: the history of a StatefulSet's or DaemonSet's template."""

from podplan.apiserver import deletion, writes
from podplan.cluster.choices import encode
from podplan.cluster.owners import reference_to
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import timestamp, to_json
from podplan.model.documents import Json
from podplan.model.workloads import REVISION_HASH, ControllerRevision, DaemonSet, StatefulSet

Versioned = StatefulSet | DaemonSet

_CHANGE_CAUSE = "kubernetes.io/change-cause"
_STATEFUL_HASH = "controller.kubernetes.io/hash"


def revision_hash(owner: Versioned, revision: ControllerRevision) -> str:
    """The revision's `controller-revision-hash` label on pods."""
    return revision.labels.get(REVISION_HASH, revision.name if isinstance(owner, StatefulSet) else "")


def new_hash(owner: Versioned) -> str:
    suffix = encode(int(owner.spec.template.digest, 16), 10)
    return f"{owner.name}-{suffix}" if isinstance(owner, StatefulSet) else suffix


def revision_document(owner: Versioned, template: Json, mark: str, number: int) -> Json:
    name = mark if mark.startswith(f"{owner.name}-") else f"{owner.name}-{mark or 'first'}"
    named_by_its_mark = isinstance(owner, StatefulSet) and name == mark
    label = {_STATEFUL_HASH: mark.removeprefix(f"{owner.name}-")} if named_by_its_mark else {REVISION_HASH: mark}
    metadata = {
        "name": name,
        "namespace": owner.namespace,
        "labels": owner.spec.template.labels | label,
        "annotations": {key: value for key, value in owner.metadata.annotations.items() if key == _CHANGE_CAUSE},
        "ownerReferences": [to_json(reference_to(owner))],
    }
    data = {"spec": {"template": template | {"$patch": "replace"}}}
    return {
        "apiVersion": "apps/v1",
        "kind": "ControllerRevision",
        "metadata": metadata,
        "data": data,
        "revision": number,
    }


def history(plane: ControlPlane, owner: Versioned) -> list[ControllerRevision]:
    """Oldest first."""
    return sorted(plane.store.owned(ControllerRevision, owner), key=lambda revision: revision.revision)


def current_hash(plane: ControlPlane, owner: Versioned) -> str:
    """The mark of pods that have the owner's present template, whose revision is made if it is new."""
    past, digest = history(plane, owner), owner.spec.template.digest
    following = past[-1].revision + 1 if past else 1
    for revision in reversed(past):
        if revision.data.spec.template.digest == digest:
            if revision is not past[-1]:
                writes.patch(plane, revision, {"revision": following})
            return revision_hash(owner, revision)
    mark = new_hash(owner)
    document = revision_document(owner, owner.spec.template.document(), mark, following)
    document["metadata"] |= {"uid": plane.identities.uid(), "creationTimestamp": timestamp(plane.now)}
    plane.write(writes.decode(plane, document))
    return mark


def prune(plane: ControlPlane, owner: Versioned) -> None:
    """Revisions in use are kept. They count against a DaemonSet's limit, and not against a StatefulSet's."""
    old, limit = history(plane, owner)[:-1], owner.spec.revision_history_limit
    if len(old) <= limit:
        return
    in_use = {pod.labels.get(REVISION_HASH, "") for pod in plane.store.pods_of(owner).values()}
    if isinstance(owner, StatefulSet):
        in_use.add(owner.status.current_revision)
    unused = [revision for revision in old if revision_hash(owner, revision) not in in_use]
    counted = unused if isinstance(owner, StatefulSet) else old
    for revision in unused[: max(len(counted) - limit, 0)]:
        deletion.delete(plane, revision, "past revisionHistoryLimit")
