"""How far a Deployment has come: its ReplicaSets, its counts and its conditions."""

from typing import NamedTuple

from msgspec.structs import replace

from podplan.cluster.plane import ControlPlane
from podplan.cluster.status import status_condition, update_status
from podplan.cluster.workqueue import TimerKind
from podplan.controllers.workloads import ownership, replicaset
from podplan.model.base import Condition, find_condition
from podplan.model.workloads import Deployment, DeploymentStatus, ReplicaSet, scale_int_or_percent

TIMED_OUT = "ProgressDeadlineExceeded"
_DONE, _UNDER_WAY, _PAUSED = "NewReplicaSetAvailable", "ReplicaSetUpdated", "DeploymentPaused"
_NO_DEADLINE = 2**31 - 1


class Sets(NamedTuple):
    """A Deployment's ReplicaSets. Lists are oldest first."""

    new: ReplicaSet | None
    old: list[ReplicaSet]
    active: list[ReplicaSet]


def sets_of(plane: ControlPlane, deployment: Deployment) -> Sets:
    members = sorted(plane.store.owned(ReplicaSet, deployment), key=lambda member: ownership.created_at(plane, member))
    digest = deployment.spec.template.digest
    active = [member for member in members if member.spec.replicas]
    new = next((member for member in (*active, *members) if member.spec.template.digest == digest), None)
    return Sets(new, [member for member in members if member is not new], active)


def surge_and_unavailable(deployment: Deployment) -> tuple[int, int]:
    if deployment.spec.strategy.type == "Recreate":
        return 0, 0
    replicas, limits = deployment.spec.replicas, deployment.spec.strategy.rolling_update
    surge = scale_int_or_percent("25%" if limits.max_surge is None else limits.max_surge, replicas, round_up=True)
    unavailable = scale_int_or_percent(
        "25%" if limits.max_unavailable is None else limits.max_unavailable, replicas, round_up=False
    )
    return surge, min(unavailable if surge or unavailable else 1, replicas)


def complete(deployment: Deployment, status: DeploymentStatus) -> bool:
    return deployment.spec.replicas == status.replicas == status.updated_replicas == status.available_replicas


def _advanced(before: DeploymentStatus, after: DeploymentStatus) -> bool:
    return (
        after.updated_replicas > before.updated_replicas
        or after.replicas - after.updated_replicas < before.replicas - before.updated_replicas
        or after.ready_replicas > before.ready_replicas
        or after.available_replicas > before.available_replicas
    )


def _progress(plane: ControlPlane, deployment: Deployment, status: DeploymentStatus, sets: Sets) -> Condition:
    present = deployment.status.conditions
    last = find_condition(present, "Progressing")
    subject = f'ReplicaSet "{sets.new.name}"' if sets.new else f'Deployment "{deployment.name}"'

    def saying(holds: str, reason: str, message: str) -> Condition:
        return replace(status_condition(plane, present, "Progressing", holds, reason), message=message)

    if deployment.spec.paused and not (last and last.reason == TIMED_OUT):
        return saying("Unknown", _PAUSED, "Deployment is paused")
    only_scaling = (
        last and last.reason == _DONE and status.replicas == status.updated_replicas and subject in last.message
    )
    if only_scaling or complete(deployment, status):
        return saying("True", _DONE, f"{subject} has successfully progressed.")
    if (
        last is None
        or last.reason in (_DONE, _PAUSED)
        or subject.partition(" ")[2] not in last.message  # its name: a dump may word the rest otherwise
        or _advanced(deployment.status, status)
    ):
        last = replace(saying("True", _UNDER_WAY, f"{subject} is progressing."), last_update_time=plane.now)
    if last.reason != TIMED_OUT and deployment.spec.progress_deadline_seconds != _NO_DEADLINE:
        deadline = plane.after(deployment.spec.progress_deadline_seconds, last.last_update_time or plane.began)
        if deadline <= plane.now:
            return saying("False", TIMED_OUT, f"{subject} has timed out progressing.")
        plane.workqueue.add_at(deadline, sync_status, deployment.key, TimerKind.DEADLINE)
    return last


def _availability(plane: ControlPlane, deployment: Deployment, available: int) -> Condition:
    present = deployment.status.conditions
    if available >= deployment.spec.replicas - surge_and_unavailable(deployment)[1]:
        words = "True", "MinimumReplicasAvailable", "Deployment has minimum availability."
    else:
        words = "False", "MinimumReplicasUnavailable", "Deployment does not have minimum availability."
    return status_condition(plane, present, "Available", *words)


def sync_status(plane: ControlPlane, key: str) -> None:
    plane.workqueue.cancel(sync_status, key)
    deployment = plane.store.get_by_key(Deployment, key)
    if deployment is None:
        return
    sets = sets_of(plane, deployment)
    members = [*sets.old, sets.new] if sets.new else sets.old
    counts = [plane.store.pod_counts(member) for member in members]
    available = sum(replicaset.available(plane, member) for member in members)
    status = DeploymentStatus(
        observed_generation=deployment.metadata.generation,
        replicas=sum(active for active, _ in counts),
        updated_replicas=counts[-1][0] if sets.new else 0,
        ready_replicas=sum(ready for _, ready in counts),
        available_replicas=available,
        unavailable_replicas=max(sum(member.spec.replicas for member in members) - available, 0),
    )
    failures = [condition for member in reversed(members) for condition in member.status.conditions]
    said = [_availability(plane, deployment, available), _progress(plane, deployment, status, sets), *failures[:1]]
    order = [condition.type for condition in (*deployment.status.conditions, *said)]
    conditions = sorted(
        (
            condition if condition.last_update_time else replace(condition, last_update_time=plane.now)
            for condition in said
        ),
        key=lambda condition: order.index(condition.type),
    )
    update_status(plane, deployment, replace(status, conditions=tuple(conditions)))
