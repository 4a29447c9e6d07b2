"""The Deployment controller: moves replicas from old ReplicaSets to the one with the current template."""

from podplan.apiserver import deletion, writes
from podplan.cluster.choices import encode
from podplan.cluster.owners import INFERRED, owned_metadata
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.rendering import to_json
from podplan.controllers.workloads import deployment_status, pod_control, replicaset
from podplan.controllers.workloads.deployment_status import ReplicaSets, sets_of, surge_and_unavailable
from podplan.model.base import LAST_APPLIED, number_in
from podplan.model.documents import Json
from podplan.model.workloads import REVISION, TEMPLATE_HASH, Deployment, ReplicaSet

MID_ROLLOUT = "mid-rollout"
"""In the INFERRED annotation: the pods are of several revisions, so it is left alone until it is changed."""
FROM_SETS = "from its ReplicaSets"
"""In the INFERRED annotation: the template is a real one, and not a pod that has been through admission."""

_SOURCE = "deployment-controller"
DESIRED, _MAX_REPLICAS = "deployment.kubernetes.io/desired-replicas", "deployment.kubernetes.io/max-replicas"
_NOT_INHERITED = (REVISION, DESIRED, _MAX_REPLICAS, LAST_APPLIED)

WAITS_FOR_PODS = ControllerState[str, None]("Deployments with old ReplicaSets to scale down or delete")
"""The keys of the Deployments whose next step depends on their pods. For the rest, pods change only the status."""


def sync(plane: ControlPlane, key: str) -> None:
    """Take the next step of a Deployment's scaling or rollout, as upstream's `syncDeployment` does."""
    WAITS_FOR_PODS(plane).pop(key, None)
    deployment = plane.store.get_by_key(Deployment, key)
    if deployment is None:
        return
    plane.workqueue.add_when_idle(deployment_status.sync_status, key)
    inferred_mid_rollout = MID_ROLLOUT in deployment.metadata.annotations.get(INFERRED, "")
    if deployment.terminating or (inferred_mid_rollout and deployment.metadata.generation <= 1):
        return
    pod_control.clear_failed_create(plane, deployment)
    sets = sets_of(plane, deployment)
    in_use = any(old.spec.replicas or plane.store.pods_of(old) for old in sets.old)
    if in_use or len(sets.old) > deployment.spec.revision_history_limit:
        WAITS_FOR_PODS(plane)[key] = None
    if sets.new and _sync_revision(plane, deployment, sets.new, sets):
        return
    if deployment.spec.paused or any(_is_scaling_event(deployment, replica_set) for replica_set in sets.active):
        _scale_proportionally(plane, deployment, sets)
        if deployment.spec.paused:
            _clean_up(plane, deployment, sets_of(plane, deployment))
    elif deployment.spec.strategy.type == "Recreate":
        _rollout_recreate(plane, deployment, sets)
    else:
        _rollout_rolling(plane, deployment, sets)


def _is_scaling_event(deployment: Deployment, replica_set: ReplicaSet) -> bool:
    """Return True if the Deployment's replicas have changed since it last scaled this ReplicaSet."""
    return DESIRED in replica_set.metadata.annotations and number_in(replica_set, DESIRED) != deployment.spec.replicas


def _next_revision(sets: ReplicaSets) -> int:
    return max((number_in(replica_set, REVISION) for replica_set in sets.old), default=0) + 1


def _inherited_annotations(deployment: Deployment) -> dict[str, str]:
    """Return the annotations that a Deployment copies to its new ReplicaSet."""
    inherited = {key: value for key, value in deployment.metadata.annotations.items() if key not in _NOT_INHERITED}
    if FROM_SETS in inherited.get(INFERRED, ""):
        del inherited[INFERRED]  # an inferred set's pods would skip admission
    return inherited


def _sync_revision(plane: ControlPlane, deployment: Deployment, new: ReplicaSet, sets: ReplicaSets) -> bool:
    """Update the new ReplicaSet's revision, annotations and minReadySeconds. Return True if anything changed.

    A set that an undo has made current again takes the next revision.
    """
    revision = {REVISION: str(max(number_in(new, REVISION), _next_revision(sets)))}
    wanted = new.metadata.annotations | _inherited_annotations(deployment) | revision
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


def _replica_annotations(deployment: Deployment) -> dict[str, str]:
    replicas = deployment.spec.replicas
    return {DESIRED: str(replicas), _MAX_REPLICAS: str(replicas + surge_and_unavailable(deployment)[0])}


def _record_scaling(plane: ControlPlane, deployment: Deployment, name: str, before: int, after: int) -> None:
    if before != after:
        message = f"Scaled {'up' if after > before else 'down'} replica set {name} from {before} to {after}"
        plane.record(deployment, _SOURCE, "ScalingReplicaSet", message)


def _scale(plane: ControlPlane, deployment: Deployment, replica_set: ReplicaSet, replicas: int) -> bool:
    """Set a ReplicaSet's replicas. Return True if they changed."""
    sizes, before = _replica_annotations(deployment), replica_set.spec.replicas
    if replicas != before:
        writes.scale_replica_set(plane, replica_set, replicas, replica_set.metadata.annotations | sizes)
        _record_scaling(plane, deployment, replica_set.name, before, replicas)
    elif _is_scaling_event(deployment, replica_set):
        writes.update_metadata(plane, replica_set, annotations=replica_set.metadata.annotations | sizes)
    return replicas != before


def _set_document(deployment: Deployment, template_hash: str, replicas: int, revision: int) -> Json:
    template = deployment.spec.template.document()
    labels = template["metadata"]["labels"] = template["metadata"].get("labels", {}) | {TEMPLATE_HASH: template_hash}
    selector = to_json(deployment.spec.selector) if deployment.spec.selector else {}
    selector["matchLabels"] = selector.get("matchLabels", {}) | {TEMPLATE_HASH: template_hash}
    annotations = _inherited_annotations(deployment) | _replica_annotations(deployment) | {REVISION: str(revision)}
    metadata = owned_metadata(deployment, f"{deployment.name[:242]}-{template_hash}")
    metadata |= {"labels": labels, "annotations": annotations}
    spec = {"replicas": replicas, "minReadySeconds": deployment.spec.min_ready_seconds, "selector": selector}
    return {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec | {"template": template}}


def _create_set(plane: ControlPlane, deployment: Deployment, sets: ReplicaSets, replicas: int) -> None:
    """Create the new ReplicaSet, under another hash if the name is taken."""
    number = int(deployment.spec.template.digest, 16)
    while plane.store.get(ReplicaSet, deployment.namespace, f"{deployment.name[:242]}-{encode(number, 10)}"):
        number += 1
    document = _set_document(deployment, encode(number, 10), replicas, _next_revision(sets))
    if created := pod_control.create_owned(plane, deployment, document, sync):
        _record_scaling(plane, deployment, created.name, 0, replicas)


def _rollout_recreate(plane: ControlPlane, deployment: Deployment, sets: ReplicaSets) -> None:
    """Scale the old ReplicaSets to zero, and the new one up once their pods are gone."""
    for replica_set in sets.old:
        _scale(plane, deployment, replica_set, 0)
    if any(not pod.finished for replica_set in sets.old for pod in plane.store.pods_of(replica_set).values()):
        return
    wanted = deployment.spec.replicas
    if sets.new is None:
        _create_set(plane, deployment, sets, wanted)
    elif not _scale(plane, deployment, sets.new, wanted) and replicaset.available(plane, sets.new) == wanted:
        _clean_up(plane, deployment, sets)


def _rollout_rolling(plane: ControlPlane, deployment: Deployment, sets: ReplicaSets) -> None:
    """Scale the new ReplicaSet up or else the old ones down. Each write queues the next step."""
    wanted, (surge, unavailable) = deployment.spec.replicas, surge_and_unavailable(deployment)
    total, current = (
        sum(replica_set.spec.replicas for replica_set in sets.active),
        sets.new.spec.replicas if sets.new else 0,
    )
    target = min(current + max(wanted + surge - total, 0), wanted)
    if sets.new is None:
        _create_set(plane, deployment, sets, target)
    elif not _scale(plane, deployment, sets.new, target):
        if total > current:
            _scale_down_old(plane, deployment, sets.new, [m for m in sets.old if m.spec.replicas], wanted - unavailable)
        elif replicaset.available(plane, sets.new) == wanted:
            _clean_up(plane, deployment, sets)


def _scale_down_old(
    plane: ControlPlane, deployment: Deployment, new: ReplicaSet, old: list[ReplicaSet], needed: int
) -> None:
    """Remove unavailable old replicas and then available ones, as long as `needed` stay available."""
    available = {
        replica_set.key: min(replicaset.available(plane, replica_set), replica_set.spec.replicas)
        for replica_set in (new, *old)
    }
    sizes = {replica_set.key: replica_set.spec.replicas for replica_set in old}
    budget = sum(sizes.values()) + available[new.key] - needed
    if budget <= 0:
        return
    for key in sizes:
        cut = min(budget, sizes[key] - available[key])
        sizes[key], budget = sizes[key] - cut, budget - cut
    spare = max(sum(available.values()) - needed, 0)
    for replica_set in old:
        cut = min(spare, sizes[replica_set.key])
        spare -= cut
        _scale(plane, deployment, replica_set, sizes[replica_set.key] - cut)


def _scale_proportionally(plane: ControlPlane, deployment: Deployment, sets: ReplicaSets) -> None:
    """Spread a change of replicas over the active ReplicaSets by their sizes, as upstream's `scale` does."""
    wanted, active, new = deployment.spec.replicas, sets.active, sets.new
    if len(active) <= 1:
        if only := next(iter(active), new) or next(reversed(sets.old), None):
            _scale(plane, deployment, only, wanted)
    elif new and new.spec.replicas == wanted == number_in(new, DESIRED) == replicaset.available(plane, new):
        for replica_set in sets.old:
            _scale(plane, deployment, replica_set, 0)
    elif deployment.spec.strategy.type != "Recreate":
        allowed = wanted + surge_and_unavailable(deployment)[0] if wanted else 0
        total = sum(replica_set.spec.replicas for replica_set in active)
        left = change = allowed - total
        by_size = sorted(reversed(active) if change > 0 else active, key=lambda replica_set: -replica_set.spec.replicas)
        sizes = []
        for replica_set in by_size:
            share = int(replica_set.spec.replicas * allowed / (number_in(replica_set, _MAX_REPLICAS) or total) + 0.5)
            step = share - replica_set.spec.replicas if left else 0
            step = min(step, left) if change > 0 else max(step, left)
            sizes.append(replica_set.spec.replicas + step)
            left -= step
        sizes[0] = max(sizes[0] + left, 0)
        for replica_set, size in zip(by_size, sizes, strict=True):
            _scale(plane, deployment, replica_set, size)


def _clean_up(plane: ControlPlane, deployment: Deployment, sets: ReplicaSets) -> None:
    """Delete the empty old ReplicaSets past revisionHistoryLimit."""
    history = sorted(
        (replica_set for replica_set in sets.old if not replica_set.terminating), key=lambda m: number_in(m, REVISION)
    )
    for replica_set in history[: max(len(history) - deployment.spec.revision_history_limit, 0)]:
        if not replica_set.spec.replicas and not plane.store.pod_counts(replica_set)[0]:
            deletion.delete(plane, replica_set, "past revisionHistoryLimit")
