"""Finds owners whose pods are placed and lost again for ever."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.store import Ref, ref_of
from podplan.model.base import Object
from podplan.model.nodes import Node
from podplan.model.pods import Pod

# A pod may get out by a lucky tie. With even odds, so many losses in a row come once in a million million.
_LAPS, _LAPS_PER_REPLICA = 40, 3
_PATIENCE = 25


class HotLoop(NamedTuple):
    owner: Ref
    cause: str
    reason: WriteReason
    cycles: int
    since: datetime
    last: datetime
    cycles_this_instant: int
    limit: int

    @property
    def endless(self) -> bool:
        return self.cycles >= self.limit

    @property
    def held(self) -> bool:
        return self.cycles_this_instant >= self.limit


LOSSES = ControllerState[str, HotLoop]("losses")
_DISTURBED = ControllerState[str, datetime]("disturbed")


def record_pod_loss(plane: ControlPlane, pod: Pod, cause: str, reason: WriteReason) -> None:
    """A pod was evicted or rejected. It is a lap if the pod was itself made since anything else last changed."""
    owner = plane.store.owner(pod)
    if owner is None or not plane.loaded.lacks(pod):
        return
    if (pod.metadata.creation_timestamp or plane.began) < _DISTURBED(plane).get("at", plane.began):
        return
    loop = LOSSES(plane).get(owner.uid)
    if loop is None:
        limit = _LAPS + _LAPS_PER_REPLICA * plane.store.pod_counts(owner)[0]
        loop = HotLoop(ref_of(owner), cause, reason, 0, plane.now, plane.now, 0, limit)
    now = loop.cycles_this_instant + 1 if loop.last == plane.now else 1
    LOSSES(plane)[owner.uid] = loop._replace(
        cycles=loop.cycles + 1, last=plane.now, cycles_this_instant=now, cause=cause, reason=reason
    )


def pauses_owner(plane: ControlPlane, owner: Object) -> bool:
    """A loop that takes no time would hang the clock, so its owner makes no more pods until something changes."""
    loop = LOSSES(plane).get(owner.metadata.uid)
    return loop is not None and loop.held


def reset(plane: ControlPlane, uid: str | None = None) -> list[Ref]:
    """A node or an owner has changed, which may end a loop. Returns the owners that were being held."""
    losses = LOSSES(plane)
    if uid is None:
        _DISTURBED(plane)["at"] = plane.now
    forgotten = [losses.pop(key) for key in list(losses) if uid in (None, key)]
    return [loop.owner for loop in forgotten if loop.held]


def record_freed_room(plane: ControlPlane, gone: Pod) -> list[Ref]:
    """A pod that was in no loop has left its node, where one may now fit. Returns the owners that were being held."""
    losses, owner = LOSSES(plane), gone.metadata.controller
    if not losses or gone.finished or (owner and owner.uid in losses):
        return []
    rejected = [uid for uid, loop in losses.items() if loop.held and loop.reason is WriteReason.KUBELET_REJECTED]
    return [losses.pop(uid).owner for uid in rejected]


def _timer_keys(plane: ControlPlane, owner: Object) -> set[str]:
    """Those of the owner, of its pods, and of the missing nodes that they are collected from."""
    pods = plane.store.pods_of(owner)
    return {owner.key, *pods, *(p.node for p in pods.values() if p.node and not plane.store.get(Node, "", p.node))}


def _going_on(plane: ControlPlane) -> Iterator[tuple[HotLoop, Object]]:
    """A loop with no timer has ended after all: its pods got out, or its Job gave up."""
    long = [(uid, loop) for uid, loop in LOSSES(plane).items() if loop.endless]
    timed = {key for _, key in plane.workqueue.due} if long else set()
    for uid, loop in long:
        owner = plane.store.find(*loop.owner)
        if owner and owner.uid == uid and (loop.held or timed & _timer_keys(plane, owner)):
            yield loop, owner


def endless(plane: ControlPlane) -> list[HotLoop]:
    return [loop for loop, _ in _going_on(plane)]


def only_loops_remain(plane: ControlPlane) -> bool:
    """Whether every timer belongs to a loop or to its Deployment."""
    keys: set[str] = set()
    for loop, owner in _going_on(plane):
        if not loop.held:
            keys |= _timer_keys(plane, owner) | {(plane.store.owner(owner) or owner).key}
    return bool(keys) and all(key in keys for _, key in plane.workqueue.due)


def exceeds_cycle_limit(plane: ControlPlane) -> bool:
    """A loop can keep other timers going too, as when it preempts the same workload on every lap."""
    return any(loop.cycles >= _PATIENCE * loop.limit and not loop.held for loop, _ in _going_on(plane))
