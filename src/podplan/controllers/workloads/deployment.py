"""The Deployment controller: moves replicas from old ReplicaSets to the one with the current template."""

from podplan.apiserver import deletion, writes
from podplan.cluster.choices import encode
from podplan.cluster.owners import INFERRED, reference_to
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import to_json
from podplan.controllers.workloads import deployment_status, pod_control, replicaset
from podplan.controllers.workloads.deployment_status import Sets, sets_of, surge_and_unavailable
from podplan.model.base import LAST_APPLIED, Object
from podplan.model.documents import Json
from podplan.model.names import is_number
from podplan.model.workloads import REVISION, TEMPLATE_HASH, Deployment, ReplicaSet

MID_ROLLOUT = "mid-rollout"
"""In the INFERRED annotation: the pods are of several revisions, so the Deployment rests until it is changed."""
FROM_SETS = "from its ReplicaSets"
"""In the INFERRED annotation: the template is a real one, and not a pod that has been through admission."""

_SOURCE = "deployment-controller"
DESIRED, _MOST = "deployment.kubernetes.io/desired-replicas", "deployment.kubernetes.io/max-replicas"
_NOT_INHERITED = (REVISION, DESIRED, _MOST, LAST_APPLIED)


def number_in(obj: Object, annotation: str) -> int:
    text = obj.metadata.annotations.get(annotation, "")
    return int(text) if is_number(text) else 0


def sync(plane: ControlPlane, key: str) -> None:
    deployment = plane.store.get_by_key(Deployment, key)
    if deployment is None:
        return
    plane.workqueue.add_when_idle(deployment_status.sync_status, key)
    if deployment.terminating or (
        MID_ROLLOUT in deployment.metadata.annotations.get(INFERRED, "") and deployment.metadata.generation <= 1
    ):
        return
    pod_control.clear_failed_create(plane, deployment)
    sets = sets_of(plane, deployment)
    if sets.new and _renumber(plane, deployment, sets.new, sets):
        return
    if deployment.spec.paused or any(_resized(deployment, member) for member in sets.active):
        _rescale(plane, deployment, sets)
        if deployment.spec.paused:
            _prune(plane, deployment, sets_of(plane, deployment))
    elif deployment.spec.strategy.type == "Recreate":
        _recreate(plane, deployment, sets)
    else:
        _roll(plane, deployment, sets)


def _resized(deployment: Deployment, member: ReplicaSet) -> bool:
    return DESIRED in member.metadata.annotations and number_in(member, DESIRED) != deployment.spec.replicas


def _next_revision(sets: Sets) -> int:
    return max((number_in(member, REVISION) for member in sets.old), default=0) + 1


def _inherited(deployment: Deployment) -> dict[str, str]:
    inherited = {key: value for key, value in deployment.metadata.annotations.items() if key not in _NOT_INHERITED}
    if FROM_SETS in inherited.get(INFERRED, ""):
        del inherited[INFERRED]  # an inferred set's pods would skip admission
    return inherited


def _renumber(plane: ControlPlane, deployment: Deployment, new: ReplicaSet, sets: Sets) -> bool:
    """A set that has become current again, by an undo, takes the next revision. Returns whether anything changed."""
    revision = {REVISION: str(max(number_in(new, REVISION), _next_revision(sets)))}
    wanted = new.metadata.annotations | _inherited(deployment) | revision
    if new.spec.min_ready_seconds != deployment.spec.min_ready_seconds:
        writes.patch(plane, new, {"spec": {"minReadySeconds": deployment.spec.min_ready_seconds}})
    elif wanted != new.metadata.annotations:
        writes.update_metadata(plane, new, annotations=wanted)
    elif not revision.items() <= deployment.metadata.annotations.items():
        writes.update_metadata(plane, deployment, annotations=deployment.metadata.annotations | revision)
    else:
        return False
    plane.workqueue.add(sync, deployment.key)
    return True


def _sizes(deployment: Deployment) -> dict[str, str]:
    replicas = deployment.spec.replicas
    return {DESIRED: str(replicas), _MOST: str(replicas + surge_and_unavailable(deployment)[0])}


def _announce(plane: ControlPlane, deployment: Deployment, name: str, before: int, after: int) -> None:
    if before != after:
        message = f"Scaled {'up' if after > before else 'down'} replica set {name} from {before} to {after}"
        plane.record(deployment, _SOURCE, "ScalingReplicaSet", message)


def _scale(plane: ControlPlane, deployment: Deployment, member: ReplicaSet, replicas: int) -> bool:
    """Returns whether the count changed."""
    sizes, before = _sizes(deployment), member.spec.replicas
    if replicas != before:
        writes.patch(plane, member, {"metadata": {"annotations": sizes}, "spec": {"replicas": replicas}})
        _announce(plane, deployment, member.name, before, replicas)
    elif _resized(deployment, member):
        writes.update_metadata(plane, member, annotations=member.metadata.annotations | sizes)
    return replicas != before


def _set_document(deployment: Deployment, mark: str, replicas: int, revision: int) -> Json:
    template = deployment.spec.template.document()
    labels = template["metadata"]["labels"] = template["metadata"].get("labels", {}) | {TEMPLATE_HASH: mark}
    selector = to_json(deployment.spec.selector) if deployment.spec.selector else {}
    selector["matchLabels"] = selector.get("matchLabels", {}) | {TEMPLATE_HASH: mark}
    metadata = {
        "name": f"{deployment.name[:242]}-{mark}",
        "namespace": deployment.namespace,
        "labels": labels,
        "annotations": _inherited(deployment) | _sizes(deployment) | {REVISION: str(revision)},
        "ownerReferences": [to_json(reference_to(deployment))],
    }
    spec = {"replicas": replicas, "minReadySeconds": deployment.spec.min_ready_seconds, "selector": selector}
    return {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec | {"template": template}}


def _create_set(plane: ControlPlane, deployment: Deployment, sets: Sets, replicas: int) -> None:
    number = int(deployment.spec.template.digest, 16)
    while plane.store.get(ReplicaSet, deployment.namespace, f"{deployment.name[:242]}-{encode(number, 10)}"):
        number += 1
    document = _set_document(deployment, encode(number, 10), replicas, _next_revision(sets))
    if created := pod_control.create_owned(plane, deployment, document, sync):
        _announce(plane, deployment, created.name, 0, replicas)


def _recreate(plane: ControlPlane, deployment: Deployment, sets: Sets) -> None:
    for member in sets.old:
        _scale(plane, deployment, member, 0)
    if any(not pod.finished for member in sets.old for pod in plane.store.pods_of(member).values()):
        return
    wanted = deployment.spec.replicas
    if sets.new is None:
        _create_set(plane, deployment, sets, wanted)
    elif not _scale(plane, deployment, sets.new, wanted) and replicaset.available(plane, sets.new) == wanted:
        _prune(plane, deployment, sets)


def _roll(plane: ControlPlane, deployment: Deployment, sets: Sets) -> None:
    """Takes the first step that changes something. Each change wakes the controller for the next."""
    wanted, (surge, unavailable) = deployment.spec.replicas, surge_and_unavailable(deployment)
    total, current = sum(member.spec.replicas for member in sets.active), sets.new.spec.replicas if sets.new else 0
    grown = min(current + max(wanted + surge - total, 0), wanted)
    if sets.new is None:
        _create_set(plane, deployment, sets, grown)
    elif not _scale(plane, deployment, sets.new, grown):
        if total > current:
            _retire(plane, deployment, sets.new, [m for m in sets.old if m.spec.replicas], wanted - unavailable)
        elif replicaset.available(plane, sets.new) == wanted:
            _prune(plane, deployment, sets)


def _retire(plane: ControlPlane, deployment: Deployment, new: ReplicaSet, old: list[ReplicaSet], needed: int) -> None:
    available = {member.key: min(replicaset.available(plane, member), member.spec.replicas) for member in (new, *old)}
    sizes = {member.key: member.spec.replicas for member in old}
    budget = sum(sizes.values()) + available[new.key] - needed
    if budget <= 0:
        return
    for key in sizes:
        cut = min(budget, sizes[key] - available[key])
        sizes[key], budget = sizes[key] - cut, budget - cut
    spare = max(sum(available.values()) - needed, 0)
    for member in old:
        cut = min(spare, sizes[member.key])
        spare -= cut
        _scale(plane, deployment, member, sizes[member.key] - cut)


def _rescale(plane: ControlPlane, deployment: Deployment, sets: Sets) -> None:
    """The count has changed, or the rollout is paused: the sets keep their proportions."""
    wanted, active, new = deployment.spec.replicas, sets.active, sets.new
    if len(active) <= 1:
        if only := (active[0] if active else new or next(reversed(sets.old), None)):
            _scale(plane, deployment, only, wanted)
    elif new and new.spec.replicas == wanted == number_in(new, DESIRED) == replicaset.available(plane, new):
        for member in sets.old:
            _scale(plane, deployment, member, 0)
    elif deployment.spec.strategy.type != "Recreate":
        allowed = wanted + surge_and_unavailable(deployment)[0] if wanted else 0
        total = sum(member.spec.replicas for member in active)
        left = change = allowed - total
        by_size = sorted(reversed(active) if change > 0 else active, key=lambda member: -member.spec.replicas)
        sizes = []
        for member in by_size:
            share = int(member.spec.replicas * allowed / (number_in(member, _MOST) or total) + 0.5)
            step = (min if change > 0 else max)(share - member.spec.replicas, left) if left else 0
            sizes.append(member.spec.replicas + step)
            left -= step
        sizes[0] = max(sizes[0] + left, 0)
        for member, size in zip(by_size, sizes, strict=True):
            _scale(plane, deployment, member, size)


def _prune(plane: ControlPlane, deployment: Deployment, sets: Sets) -> None:
    history = sorted((member for member in sets.old if not member.terminating), key=lambda m: number_in(m, REVISION))
    for member in history[: max(len(history) - deployment.spec.revision_history_limit, 0)]:
        if not member.spec.replicas and not plane.store.pod_counts(member)[0]:
            deletion.delete(plane, member, "past revisionHistoryLimit")
