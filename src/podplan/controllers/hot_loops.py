"""Detects hot loops: owners whose pods are created, placed, evicted or rejected, and created again without end."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.store import Ref, ref_of
from podplan.model.base import Object
from podplan.model.nodes import Node
from podplan.model.pods import Pod

# A random choice of node may end a loop. At even odds, 40 bad choices in a row have a chance of 1 in 10**12.
_MIN_CYCLES, _CYCLES_PER_REPLICA = 40, 3
_GIVE_UP_FACTOR = 25


class HotLoop(NamedTuple):
    """The count of one owner's lost pods. Each pod that is created and lost is one cycle."""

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
    def paused(self) -> bool:
        """True if the loop reached its limit without time passing, so that its owner was stopped."""
        return self.cycles_this_instant >= self.limit


HOT_LOOPS = ControllerState[str, HotLoop]("hot loops")
"""By the owner's UID."""
_LAST_NODE_CHANGE = ControllerState[str, datetime]("time of the last node change")


def record_pod_loss(plane: ControlPlane, pod: Pod, cause: str, reason: WriteReason) -> None:
    """Count an evicted or rejected pod as a cycle, if it was created since a node last changed."""
    owner = plane.store.owner(pod)
    if owner is None or not plane.loaded.lacks(pod):
        return
    if (pod.metadata.creation_timestamp or plane.began) < _LAST_NODE_CHANGE(plane).get("at", plane.began):
        return
    loop = HOT_LOOPS(plane).get(owner.uid)
    if loop is None:
        limit = _MIN_CYCLES + _CYCLES_PER_REPLICA * plane.store.pod_counts(owner)[0]
        loop = HotLoop(ref_of(owner), cause, reason, 0, plane.now, plane.now, 0, limit)
    at_once = loop.cycles_this_instant + 1 if loop.last == plane.now else 1
    HOT_LOOPS(plane)[owner.uid] = loop._replace(
        cycles=loop.cycles + 1, last=plane.now, cycles_this_instant=at_once, cause=cause, reason=reason
    )


def pauses_owner(plane: ControlPlane, owner: Object) -> bool:
    """Return True if the owner must create no pods, because its loop takes no time and would hang the clock."""
    loop = HOT_LOOPS(plane).get(owner.metadata.uid)
    return loop is not None and loop.paused


def reset(plane: ControlPlane, uid: str | None = None) -> list[Ref]:
    """Forget one owner's loop or, after a node change, all loops. Return the owners that were paused."""
    loops = HOT_LOOPS(plane)
    if uid is None:
        _LAST_NODE_CHANGE(plane)["at"] = plane.now
    forgotten = [loops.pop(key) for key in list(loops) if uid in (None, key)]
    return [loop.owner for loop in forgotten if loop.paused]


def record_pod_removal(plane: ControlPlane, gone: Pod) -> list[Ref]:
    """Forget the paused loops of rejected pods, which may fit now that another has gone. Return their owners."""
    loops, owner = HOT_LOOPS(plane), gone.metadata.controller
    if not loops or gone.finished or (owner and owner.uid in loops):
        return []
    rejected = [uid for uid, loop in loops.items() if loop.paused and loop.reason is WriteReason.KUBELET_REJECTED]
    return [loops.pop(uid).owner for uid in rejected]


def _timer_keys(plane: ControlPlane, owner: Object) -> set[str]:
    """Return the work queue keys of the owner, of its pods, and of the deleted nodes that they are bound to."""
    pods = plane.store.pods_of(owner)
    return {owner.key, *pods, *(p.node for p in pods.values() if p.node and not plane.store.get(Node, "", p.node))}


def _running_loops(plane: ControlPlane) -> Iterator[tuple[HotLoop, Object]]:
    """Yield each endless loop with its owner. A loop that has no timer and is not paused has ended."""
    suspects = [(uid, loop) for uid, loop in HOT_LOOPS(plane).items() if loop.endless]
    timed = {key for _, key in plane.workqueue.due} if suspects else set()
    for uid, loop in suspects:
        owner = plane.store.find(*loop.owner)
        if owner and owner.uid == uid and (loop.paused or timed & _timer_keys(plane, owner)):
            yield loop, owner


def endless(plane: ControlPlane) -> list[HotLoop]:
    """Return the loops that have reached their limit and still go on."""
    return [loop for loop, _ in _running_loops(plane)]


def only_loops_remain(plane: ControlPlane) -> bool:
    """Return True if every timer belongs to an endless loop or to its Deployment."""
    keys: set[str] = set()
    for loop, owner in _running_loops(plane):
        if not loop.paused:
            keys |= _timer_keys(plane, owner) | {(plane.store.owner(owner) or owner).key}
    return bool(keys) and all(key in keys for _, key in plane.workqueue.due)


def exceeds_cycle_limit(plane: ControlPlane) -> bool:
    """Return True if a loop has run so long that the clock should stop.

    A loop can keep other timers going too, as when it preempts the same workload in every cycle.
    """
    return any(loop.cycles >= _GIVE_UP_FACTOR * loop.limit and not loop.paused for loop, _ in _running_loops(plane))
