"""The ReplicaSet and ReplicationController controller: keeps a number of pods."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby

from podplan.cluster.plane import ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.status import status_condition, update_status
from podplan.cluster.store import ref_of
from podplan.cluster.workqueue import Sync
from podplan.controllers.workloads import ownership, pod_control
from podplan.model.pods import Pod
from podplan.model.workloads import ReplicaSet, ReplicaSetStatus, ReplicationController, Scalable, Template

Replicator = ReplicaSet | ReplicationController

_COST = "controller.kubernetes.io/pod-deletion-cost"
_PHASES = {"Pending": 0, "Unknown": 1, "Running": 2}


def sync(plane: ControlPlane, key: str) -> None:
    if owner := plane.store.get_by_key(ReplicaSet, key):
        manage_replicas(plane, owner, sync, owner.spec.template)
        plane.workqueue.add_when_idle(sync_status, key)


def sync_controller(plane: ControlPlane, key: str) -> None:
    if owner := plane.store.get_by_key(ReplicationController, key):
        manage_replicas(plane, owner, sync_controller, owner.spec.template)
        plane.workqueue.add_when_idle(sync_status, key)


def manage_replicas(plane: ControlPlane, owner: Scalable, retry: Sync, template: Template) -> None:
    if owner.terminating:
        return
    missing = owner.spec.replicas - plane.store.pod_counts(owner)[0]
    if missing < 0:
        _shrink(plane, owner, -missing)
    if missing <= 0:
        pod_control.clear_failed_create(plane, owner)
        return

    def admitted() -> Pod:
        return pod_control.shared_pod(plane, owner, template, lambda: pod_control.pod_document(owner, template))

    for _ in range(missing):
        if not pod_control.create_pod(plane, owner, retry, admitted):
            break


def _youth(now: datetime, time: datetime | None) -> int:
    """Ages count as equal within a power of two."""
    return int((now - time).total_seconds() * 1e9).bit_length() if time and time < now else 0


def _cost(pod: Pod) -> int:
    text = pod.metadata.annotations.get(_COST, "")
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 12 else 0


def _ties(plane: ControlPlane, owner: Scalable) -> Iterator[list[Pod]]:
    """The owner's pods in the order of their deletion. Within a list, their UIDs would decide."""
    parent = plane.store.owner(owner)
    family = plane.store.owned(ReplicaSet, parent) if parent else []
    crowding = Counter(pod.node for member in family for pod in plane.store.pods_of(member).values() if pod.active)

    def ready_since(pod: Pod) -> datetime | None:
        return pod.status.ready_changed_at if pod.status.ready else None

    def worth(pod: Pod) -> tuple[int, ...]:
        phase, ready_for = _PHASES.get(pod.status.phase, 0), _youth(plane.now, ready_since(pod))
        return bool(pod.node), phase, pod.status.ready, _cost(pod), -crowding[pod.node], ready_for

    def record(pod: Pod) -> tuple[int, int]:
        return -pod.status.restarts, _youth(plane.now, pod.metadata.creation_timestamp)

    pods = sorted((pod for pod in plane.store.pods_of(owner).values() if pod.active), key=worth)
    for _, group in groupby(pods, key=worth):
        alike = list(group)
        if len(set(map(ready_since, alike))) > 1:  # restarts and age count only between pods ready at the same time
            yield alike
        else:
            yield from (list(tied) for _, tied in groupby(sorted(alike, key=record), key=record))


def _shrink(plane: ControlPlane, owner: Scalable, surplus: int) -> None:
    doomed: list[Pod] = []
    for tied in _ties(plane, owner):
        doomed += _pick(plane, owner, tied, surplus - len(doomed))
        if len(doomed) == surplus:
            break
    for pod in doomed:
        pod_control.delete_pod(plane, owner, pod, WriteReason.SCALED_DOWN)


def _pick(plane: ControlPlane, owner: Scalable, tied: list[Pod], count: int) -> list[Pod]:
    if count >= len(tied) or not tied[0].node:  # it makes no difference which unbound pod goes
        return tied[-count:]
    by_name = {pod.name: pod for pod in tied}
    return [by_name[name] for name in plane.chooser.choose_several("deletion", owner.key, list(by_name), count)]


def available(plane: ControlPlane, owner: Replicator) -> int:
    if not owner.spec.min_ready_seconds:
        return plane.store.pod_counts(owner)[1]
    pods = plane.store.pods_of(owner).values()
    return sum(ownership.available(plane, owner, pod, sync_status, owner.key) for pod in pods)


def sync_status(plane: ControlPlane, key: str) -> None:
    namesakes: list[Replicator | None] = [
        plane.store.get_by_key(ReplicaSet, key),
        plane.store.get_by_key(ReplicationController, key),
    ]
    for owner in filter(None, namesakes):
        active, ready = plane.store.pod_counts(owner)
        refusal = pod_control.FAILED_CREATES(plane).get(ref_of(owner))
        failure = refusal and status_condition(
            plane, owner.status.conditions, "ReplicaFailure", "True", "FailedCreate", refusal.message
        )
        status = ReplicaSetStatus(
            observed_generation=owner.metadata.generation,
            replicas=active,
            fully_labeled_replicas=active,
            ready_replicas=ready,
            available_replicas=available(plane, owner),
            conditions=(failure,) if failure else (),
        )
        update_status(plane, owner, status)
