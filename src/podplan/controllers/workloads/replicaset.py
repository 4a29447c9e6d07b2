"""The ReplicaSet controller, which also serves ReplicationControllers, as it does upstream."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from itertools import groupby

from podplan.cluster.plane import ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.status import status_condition, update_status
from podplan.cluster.store import ref_of
from podplan.cluster.workqueue import Sync
from podplan.controllers.workloads import ownership, pod_control
from podplan.model.pods import DELETION_COST, Pod
from podplan.model.workloads import ReplicaSet, ReplicaSetStatus, ReplicationController, Scalable, Template

Replicator = ReplicaSet | ReplicationController

_PHASE_RANKS = {"Pending": 0, "Unknown": 1, "Running": 2}


def _owners(plane: ControlPlane, key: str) -> list[Replicator]:
    """Return the ReplicaSet and the ReplicationController with this key. Usually only one exists."""
    found = plane.store.get_by_key(ReplicaSet, key), plane.store.get_by_key(ReplicationController, key)
    return [owner for owner in found if owner]


def sync(plane: ControlPlane, key: str) -> None:
    for owner in _owners(plane, key):
        manage_replicas(plane, owner, sync, owner.spec.template)
        plane.workqueue.add_when_idle(sync_status, key)


def manage_replicas(plane: ControlPlane, owner: Scalable, retry: Sync, template: Template) -> None:
    """Create or delete pods until the owner has as many active ones as it wants."""
    if owner.terminating:
        return
    missing = owner.spec.replicas - plane.store.pod_counts(owner)[0]
    if missing < 0:
        _scale_down(plane, owner, -missing)
    if missing <= 0:
        pod_control.clear_failed_create(plane, owner)
        return

    def admitted() -> Pod:
        return pod_control.shared_pod(plane, owner, template, lambda: pod_control.pod_document(owner, template))

    for _ in range(missing):
        if not pod_control.create_pod(plane, owner, retry, admitted):
            break


@lru_cache
def _age_rank(now: datetime, time: datetime | None) -> int:
    """Return the base-2 logarithm of an age in nanoseconds. Upstream treats ages with the same one as equal."""
    return int((now - time).total_seconds() * 1e9).bit_length() if time and time < now else 0


def _deletion_cost(pod: Pod) -> int:
    text = pod.metadata.annotations.get(DELETION_COST, "")
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 12 else 0


def _deletion_order(plane: ControlPlane, owner: Scalable) -> Iterator[list[Pod]]:
    """Yield the owner's pods in the order of upstream's `ActivePodsWithRanks`, as groups that only UIDs order."""
    parent = plane.store.owner(owner)
    related = plane.store.owned(ReplicaSet, parent) if parent else []
    pods_per_node = Counter(
        pod.node for replica_set in related for pod in plane.store.pods_of(replica_set).values() if pod.active
    )

    def ready_since(pod: Pod) -> datetime | None:
        return pod.status.ready_changed_at if pod.status.ready else None

    def rank(pod: Pod) -> tuple[int, ...]:
        phase, ready_for = _PHASE_RANKS.get(pod.status.phase, 0), _age_rank(plane.now, ready_since(pod))
        return bool(pod.node), phase, pod.status.ready, _deletion_cost(pod), -pods_per_node[pod.node], ready_for

    def restarts_and_age(pod: Pod) -> tuple[int, int]:
        return -pod.status.restarts, _age_rank(plane.now, pod.metadata.creation_timestamp)

    by_rank: dict[tuple[int, ...], list[Pod]] = {}
    for pod in plane.store.pods_of(owner).values():
        if pod.active:
            by_rank.setdefault(rank(pod), []).append(pod)
    for _, equal in sorted(by_rank.items()):
        if len(set(map(ready_since, equal))) > 1:  # restarts and age count only between pods ready at the same time
            yield equal
        else:
            yield from (list(tied) for _, tied in groupby(sorted(equal, key=restarts_and_age), key=restarts_and_age))


def _scale_down(plane: ControlPlane, owner: Scalable, surplus: int) -> None:
    victims: list[Pod] = []
    for tied in _deletion_order(plane, owner):
        victims += _pick(plane, owner, tied, surplus - len(victims))
        if len(victims) == surplus:
            break
    for pod in victims:
        pod_control.delete_pod(plane, owner, pod, WriteReason.SCALED_DOWN)


def _pick(plane: ControlPlane, owner: Scalable, tied: list[Pod], count: int) -> list[Pod]:
    """Return up to `count` of some equally ranked pods."""
    if count >= len(tied) or not tied[0].node:  # it makes no difference which unbound pod goes
        return tied[-count:]
    by_name = {pod.name: pod for pod in tied}
    return [by_name[name] for name in plane.chooser.choose_several("deletion", owner.key, list(by_name), count)]


def available(plane: ControlPlane, owner: Replicator) -> int:
    """Return how many of the owner's pods have been ready for minReadySeconds."""
    if not owner.spec.min_ready_seconds:
        return plane.store.pod_counts(owner)[1]
    pods = plane.store.pods_of(owner).values()
    return sum(ownership.available(plane, owner, pod, sync_status, owner.key) for pod in pods)


def sync_status(plane: ControlPlane, key: str) -> None:
    for owner in _owners(plane, key):
        active, ready = plane.store.pod_counts(owner)
        conditions = []
        if failure := pod_control.FAILED_CREATES(plane).get(ref_of(owner)):
            fields = "ReplicaFailure", "True", "FailedCreate", failure.message
            conditions.append(status_condition(plane, owner.status.conditions, *fields))
        status = ReplicaSetStatus(
            observed_generation=owner.metadata.generation,
            replicas=active,
            fully_labeled_replicas=active,
            ready_replicas=ready,
            available_replicas=available(plane, owner),
            conditions=tuple(conditions),
        )
        update_status(plane, owner, status)
