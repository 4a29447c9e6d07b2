"""The ReplicaSet and ReplicationController controller: keeps a number of pods."""

from collections import Counter
from datetime import datetime
from itertools import groupby

from podplan.cluster import deletion, spawning, writes
from podplan.cluster.agenda import Sync
from podplan.cluster.controllers import ownership
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import ref_of
from podplan.model.pods import Pod
from podplan.model.workloads import ReplicaSet, ReplicaSetStatus, ReplicationController

Replicator = ReplicaSet | ReplicationController

_COST = "controller.kubernetes.io/pod-deletion-cost"
_PHASES = {"Pending": 0, "Unknown": 1, "Running": 2}


def sync(plane: ControlPlane, key: str) -> None:
    if owner := plane.store.at(ReplicaSet, key):
        _keep_count(plane, owner, sync)
        plane.agenda.later(report, key)


def sync_controller(plane: ControlPlane, key: str) -> None:
    if owner := plane.store.at(ReplicationController, key):
        _keep_count(plane, owner, sync_controller)
        plane.agenda.later(report, key)


def _keep_count(plane: ControlPlane, owner: Replicator, retry: Sync) -> None:
    if owner.terminating:
        return
    missing = owner.spec.replicas - plane.store.census(owner)[0]
    if missing < 0:
        _shrink(plane, owner, -missing)
    if missing <= 0:
        spawning.forgive(plane, owner)
        return
    template = owner.spec.template

    def admitted() -> Pod:
        return spawning.shared_pod(plane, owner, template, lambda: spawning.pod_document(owner, template))

    for _ in range(missing):
        if not spawning.spawn(plane, owner, retry, admitted):
            break


def _youth(now: datetime, time: datetime | None) -> int:
    """Ages count as equal within a power of two."""
    return int((now - time).total_seconds() * 1e9).bit_length() if time and time < now else 0


def _cost(pod: Pod) -> int:
    text = pod.metadata.annotations.get(_COST, "")
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 12 else 0


def _shrink(plane: ControlPlane, owner: Replicator, surplus: int) -> None:
    parent = plane.store.owner(owner)
    family = plane.store.owned(ReplicaSet, parent) if parent else []
    crowding = Counter(pod.node for member in family for pod in plane.store.pods_of(member).values() if pod.active)

    def worth(pod: Pod) -> tuple[int, ...]:
        status = pod.status
        ready_for = _youth(plane.now, status.ready_changed_at) if status.ready else 0
        age = _youth(plane.now, pod.metadata.creation_timestamp)
        phase = _PHASES.get(status.phase, 0)
        return bool(pod.node), phase, status.ready, _cost(pod), -crowding[pod.node], ready_for, -status.restarts, age

    doomed: list[Pod] = []
    pods = sorted((pod for pod in plane.store.pods_of(owner).values() if pod.active), key=worth)
    for _, group in groupby(pods, key=worth):
        tied = list(group)
        while len(tied) > surplus - len(doomed) > 0:
            doomed.append(tied.pop(_pick(plane, owner, tied)))
        if len(doomed) == surplus:
            break
        doomed += tied
    for pod in doomed:
        deletion.delete(plane, pod, "scaled down")
        plane.record(owner, spawning.source_of(owner), "SuccessfulDelete", f"Deleted pod: {pod.name}")


def _pick(plane: ControlPlane, owner: Replicator, tied: list[Pod]) -> int:
    if not tied[0].node:  # it makes no difference which unbound pod goes
        return len(tied) - 1
    return plane.chooser.choose("deletion", owner.key, len(tied), lambda number: tied[number].name)


def available(plane: ControlPlane, owner: Replicator) -> int:
    if not owner.spec.min_ready_seconds:
        return plane.store.census(owner)[1]
    pods = plane.store.pods_of(owner).values()
    return sum(ownership.available(plane, owner, pod, report, owner.key) for pod in pods)


def report(plane: ControlPlane, key: str) -> None:
    namesakes: list[Replicator | None] = [plane.store.at(ReplicaSet, key), plane.store.at(ReplicationController, key)]
    for owner in filter(None, namesakes):
        active, ready = plane.store.census(owner)
        refusal = spawning.REFUSALS(plane).get(ref_of(owner))
        failure = refusal and ownership.condition(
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
        writes.report(plane, owner, status)
