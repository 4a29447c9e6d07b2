"""The status of a Deployment: its counts, and its Available and Progressing conditions."""

from typing import NamedTuple

from msgspec.structs import replace

from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.status import status_condition, update_status
from podplan.cluster.store import ref_of
from podplan.cluster.workqueue import TimerKind
from podplan.controllers.workloads import ownership, pod_control, replicaset
from podplan.model.base import Condition, find_condition
from podplan.model.workloads import Deployment, DeploymentStatus, ReplicaSet, scale_int_or_percent

TIMED_OUT = "ProgressDeadlineExceeded"
_COMPLETE, _UPDATED, _PAUSED = "NewReplicaSetAvailable", "ReplicaSetUpdated", "DeploymentPaused"
_NO_DEADLINE = 2**31 - 1

PROGRESSING_TO = ControllerState[str, str]("subjects of Progressing conditions")
"""By a Deployment's UID, the name of the ReplicaSet that its Progressing condition is about."""


class ReplicaSets(NamedTuple):
    """A Deployment's ReplicaSets. Lists are oldest first."""

    new: ReplicaSet | None
    old: list[ReplicaSet]
    active: list[ReplicaSet]
    """Those that want at least one replica."""


def sets_of(plane: ControlPlane, deployment: Deployment) -> ReplicaSets:
    """Return a Deployment's ReplicaSets. The new one is that with the Deployment's template."""
    replica_sets = ownership.replica_sets(plane, deployment)
    digest = deployment.spec.template.digest
    active = [each for each in replica_sets if each.spec.replicas]
    new = next((each for each in (*active, *replica_sets) if each.spec.template.digest == digest), None)
    return ReplicaSets(new, [each for each in replica_sets if each is not new], active)


def surge_and_unavailable(deployment: Deployment) -> tuple[int, int]:
    """Return maxSurge and maxUnavailable as numbers of pods, as upstream's `ResolveFenceposts` does."""
    if deployment.spec.strategy.type == "Recreate":
        return 0, 0
    replicas, limits = deployment.spec.replicas, deployment.spec.strategy.rolling_update
    max_surge = "25%" if limits.max_surge is None else limits.max_surge
    max_unavailable = "25%" if limits.max_unavailable is None else limits.max_unavailable
    surge = scale_int_or_percent(max_surge, replicas, round_up=True)
    unavailable = scale_int_or_percent(max_unavailable, replicas, round_up=False)
    return surge, min(unavailable if surge or unavailable else 1, replicas)


def complete(deployment: Deployment, status: DeploymentStatus) -> bool:
    """Return True if all replicas are updated and available, and no old one is left."""
    return deployment.spec.replicas == status.replicas == status.updated_replicas == status.available_replicas


def _made_progress(before: DeploymentStatus, after: DeploymentStatus) -> bool:
    """Return True if the rollout has moved on, as upstream's `DeploymentProgressing` judges it."""
    return (
        after.updated_replicas > before.updated_replicas
        or after.replicas - after.updated_replicas < before.replicas - before.updated_replicas
        or after.ready_replicas > before.ready_replicas
        or after.available_replicas > before.available_replicas
    )


def _is_same_rollout(plane: ControlPlane, deployment: Deployment, subject: str) -> bool:
    """Return True if the present Progressing condition is about the rollout to the ReplicaSet named `subject`."""
    if deployment.uid in PROGRESSING_TO(plane):
        return PROGRESSING_TO(plane)[deployment.uid] == subject
    # The condition is the dump's, so it is about the template that the real controller last saw.
    loaded = plane.loaded.get_by_key(Deployment, deployment.key)
    if loaded is None or 0 < loaded.status.observed_generation < loaded.metadata.generation:
        return False
    return loaded.spec.template.digest == deployment.spec.template.digest


def _progress(plane: ControlPlane, deployment: Deployment, status: DeploymentStatus, sets: ReplicaSets) -> Condition:
    """Return the Progressing condition, and set the timer of the progress deadline."""
    present = deployment.status.conditions
    last = find_condition(present, "Progressing")
    subject = f'ReplicaSet "{sets.new.name}"' if sets.new else f'Deployment "{deployment.name}"'
    name = (sets.new or deployment).name
    same_rollout = _is_same_rollout(plane, deployment, name)
    PROGRESSING_TO(plane)[deployment.uid] = name

    def progressing(truth: str, reason: str, message: str) -> Condition:
        return replace(status_condition(plane, present, "Progressing", truth, reason), message=message)

    if deployment.spec.paused and not (last and last.reason == TIMED_OUT):
        return progressing("Unknown", _PAUSED, "Deployment is paused")
    only_scaling = last and last.reason == _COMPLETE and same_rollout and status.replicas == status.updated_replicas
    if only_scaling or complete(deployment, status):
        return progressing("True", _COMPLETE, f"{subject} has successfully progressed.")
    if refusal := pod_control.FAILED_CREATES(plane).get(ref_of(deployment)):
        return progressing("False", "ReplicaSetCreateError", f"Failed to create new replica set: {refusal.message}")
    if not (last and same_rollout) or last.reason == _COMPLETE or _made_progress(deployment.status, status):
        last = replace(progressing("True", _UPDATED, f"{subject} is progressing."), last_update_time=plane.now)
    elif last.reason == _PAUSED:
        last = replace(progressing("Unknown", "DeploymentResumed", "Deployment is resumed"), last_update_time=plane.now)
    if last.reason != TIMED_OUT and deployment.spec.progress_deadline_seconds != _NO_DEADLINE:
        deadline = plane.after(deployment.spec.progress_deadline_seconds, last.last_update_time or plane.began)
        if deadline <= plane.now:
            return progressing("False", TIMED_OUT, f"{subject} has timed out progressing.")
        plane.workqueue.add_at(deadline, sync_status, deployment.key, TimerKind.DEADLINE)
    return last


def _availability(plane: ControlPlane, deployment: Deployment, available: int) -> Condition:
    """Return the Available condition."""
    present = deployment.status.conditions
    if available >= deployment.spec.replicas - surge_and_unavailable(deployment)[1]:
        fields = "True", "MinimumReplicasAvailable", "Deployment has minimum availability."
    else:
        fields = "False", "MinimumReplicasUnavailable", "Deployment does not have minimum availability."
    return status_condition(plane, present, "Available", *fields)


def sync_status(plane: ControlPlane, key: str) -> None:
    plane.workqueue.cancel(sync_status, key)
    deployment = plane.store.get_by_key(Deployment, key)
    if deployment is None:
        return
    sets = sets_of(plane, deployment)
    replica_sets = [*sets.old, sets.new] if sets.new else sets.old
    counts = [plane.store.pod_counts(each) for each in replica_sets]
    available = sum(replicaset.available(plane, each) for each in replica_sets)
    status = DeploymentStatus(
        observed_generation=deployment.metadata.generation,
        replicas=sum(active for active, _ in counts),
        updated_replicas=counts[-1][0] if sets.new else 0,
        ready_replicas=sum(ready for _, ready in counts),
        available_replicas=available,
        unavailable_replicas=max(sum(each.spec.replicas for each in replica_sets) - available, 0),
    )
    failures = [condition for each in reversed(replica_sets) for condition in each.status.conditions]
    current = [_availability(plane, deployment, available), _progress(plane, deployment, status, sets), *failures[:1]]
    order = [condition.type for condition in (*deployment.status.conditions, *current)]
    conditions = [replace(each, last_update_time=each.last_update_time or plane.now) for each in current]
    conditions.sort(key=lambda condition: order.index(condition.type))
    update_status(plane, deployment, replace(status, conditions=tuple(conditions)))
