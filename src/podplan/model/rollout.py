"""How far a workload's rollout has come, judged from its status as `kubectl rollout status` judges it."""

from typing import NamedTuple

from podplan.model.workloads import DaemonSet, Deployment, StatefulSet

Rollable = Deployment | StatefulSet | DaemonSet
"""The kinds that replace their pods when their template changes."""


class RolloutStatus(NamedTuple):
    """The progress of a rollout. A StatefulSet's pods below its partition are not meant to be updated."""

    desired: int
    """The number of pods that should run the current template."""
    updated_and_ready: int
    """The number of those that are sure to be ready. A status does not say which of its pods are the unready ones."""
    has_old_pods: bool
    """Whether pods of an earlier template are still to be replaced. Under OnDelete, only a user replaces them."""
    complete: bool
    message: str
    """The line that `kubectl rollout status` prints."""


def rollout_status(workload: Rollable) -> RolloutStatus:
    """Return the progress of the workload's rollout, whatever its update strategy."""
    if isinstance(workload, Deployment):
        return _deployment_status(workload)
    if isinstance(workload, StatefulSet):
        return _stateful_set_status(workload)
    return _daemon_set_status(workload)


def updates_on_delete(workload: Rollable) -> bool:
    """Return True if the controller leaves old pods running until someone deletes them."""
    return not isinstance(workload, Deployment) and workload.spec.update_strategy.type == "OnDelete"


def _message(subject: str, awaited: str) -> str:
    return f"Waiting for {subject} rollout to finish: {awaited}..." if awaited else f"{subject} successfully rolled out"


def _deployment_status(deployment: Deployment) -> RolloutStatus:
    status, desired = deployment.status, deployment.spec.replicas
    updated, unready = status.updated_replicas, status.replicas - status.ready_replicas
    old = status.replicas - updated
    awaited = ""
    if updated < desired:
        awaited = f"{updated} out of {desired} new replicas have been updated"
    elif old > 0:
        awaited = f"{old} old replicas are pending termination"
    elif status.available_replicas < updated:
        awaited = f"{status.available_replicas} of {updated} updated replicas are available"
    message = _message(f'deployment "{deployment.name}"', awaited)
    return RolloutStatus(desired, max(updated - unready, 0), old > 0, not awaited, message)


def _daemon_set_status(daemon_set: DaemonSet) -> RolloutStatus:
    status = daemon_set.status
    desired, updated = status.desired_number_scheduled, status.updated_number_scheduled
    unready, old = desired - status.number_available, status.current_number_scheduled - updated
    awaited = ""
    if updated < desired:
        awaited = f"{updated} out of {desired} new pods have been updated"
    elif unready > 0:
        awaited = f"{status.number_available} of {desired} updated pods are available"
    message = _message(f'daemon set "{daemon_set.name}"', awaited)
    return RolloutStatus(desired, max(updated - unready, 0), old > 0, not awaited, message)


def _stateful_set_status(stateful_set: StatefulSet) -> RolloutStatus:
    spec, status = stateful_set.spec, stateful_set.status
    partition = spec.update_strategy.rolling_update.partition
    desired, updated = max(spec.replicas - partition, 0), status.updated_replicas
    unready, old = spec.replicas - status.ready_replicas, status.replicas - partition - updated
    if unready > 0:
        message = f"Waiting for {unready} pods to be ready..."
    elif updated < desired:
        awaited = f"{updated} out of {desired} new pods have been updated"
        message = f"Waiting for partitioned roll out to finish: {awaited}..."
    else:
        message = f"partitioned roll out complete: {updated} new pods have been updated..."
    return RolloutStatus(desired, max(updated - unready, 0), old > 0, unready <= 0 and updated >= desired, message)
