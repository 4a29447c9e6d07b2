"""Finds owners whose pods are placed and lost again for ever."""

from datetime import datetime
from typing import NamedTuple

from podplan.cluster.plane import ControlPlane, Notes
from podplan.cluster.store import Ref, ref_of
from podplan.model.base import Object
from podplan.model.pods import Pod

# A pod may get out by a lucky tie. With even odds, so many losses in a row come once in a million million.
_LAPS, _LAPS_PER_REPLICA = 40, 3


class Loop(NamedTuple):
    owner: Ref
    cause: str
    laps: int
    since: datetime
    last: datetime
    laps_this_instant: int
    limit: int

    @property
    def endless(self) -> bool:
        return self.laps >= self.limit


_LOSSES = Notes[str, Loop]("losses")
_DISTURBED = Notes[str, int]("disturbed")


def note_loss(plane: ControlPlane, pod: Pod, cause: str) -> None:
    """A pod was evicted or rejected. It is a lap if the pod was itself made since anything else last changed."""
    owner = plane.store.owner(pod)
    if owner is None or pod.version <= _DISTURBED(plane).get("version", 1):
        return
    loop = _LOSSES(plane).get(owner.uid)
    if loop is None:
        limit = _LAPS + _LAPS_PER_REPLICA * plane.store.census(owner)[0]
        loop = Loop(ref_of(owner), cause, 0, plane.now, plane.now, 0, limit)
    now = loop.laps_this_instant + 1 if loop.last == plane.now else 1
    _LOSSES(plane)[owner.uid] = loop._replace(laps=loop.laps + 1, last=plane.now, laps_this_instant=now, cause=cause)


def holds(plane: ControlPlane, owner: Object) -> bool:
    """A loop that takes no time would hang the clock, so its owner makes no more pods until something changes."""
    loop = _LOSSES(plane).get(owner.metadata.uid)
    return loop is not None and loop.laps_this_instant >= loop.limit


def disturb(plane: ControlPlane, uid: str | None = None) -> list[Ref]:
    """A node or an owner has changed, which may end a loop. Returns the owners that were being held."""
    losses = _LOSSES(plane)
    if uid is None:
        _DISTURBED(plane)["version"] = plane.version
    forgotten = [losses.pop(key) for key in list(losses) if uid in (None, key)]
    return [loop.owner for loop in forgotten if loop.laps_this_instant >= loop.limit]


def endless(plane: ControlPlane) -> list[Loop]:
    return [loop for loop in _LOSSES(plane).values() if loop.endless]


def is_all_that_remains(plane: ControlPlane) -> bool:
    """Whether every timer belongs to a looping owner, to its own owner or to one of its pods."""
    keys: set[str] = set()
    for loop in endless(plane):
        if owner := plane.store.find(*loop.owner):
            keys |= {owner.key, (plane.store.owner(owner) or owner).key, *plane.store.pods_of(owner)}
    return bool(keys) and all(key in keys for _, key in plane.agenda.due)
