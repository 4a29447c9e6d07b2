"""The scheduling queue: higher priority first, and then the earlier arrival.

Pods with the same shape wait as a group. Only its first pod is tried, and if that fails the whole group is
unschedulable.
"""

import copy
import heapq
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

_NO_MESSAGE = -1
"""Stands in place of a generation, for an unschedulable group whose pods lack a current message."""
_RANKS_PER_PRIORITY = 2**48


class QueuedPod(NamedTuple):
    key: str
    retry: bool
    """True if its group failed before, and is only asking whether it fits by now. A failure then needs no message."""
    unschedulable: bool = False


class SchedulingQueue:
    def __init__(self) -> None:
        self._groups: dict[Hashable, OrderedDict[str, int]] = {}
        """By group and pod key, each pod's rank. The lowest rank goes first."""
        self._group_of: dict[str, Hashable] = {}
        self._pod_by_rank: dict[int, str] = {}
        self._active: list[int] = []
        """A heap with the rank of each active group's first pod, and with stale ranks that `peek` drops."""
        self._unschedulable: dict[Hashable, int] = {}
        """By group, the scheduler's generation at its last full attempt."""
        self._retrying: set[Hashable] = set()
        self._arrivals = 0

    def fork(self) -> "SchedulingQueue":
        fork = copy.copy(self)
        fork._groups = {group: pods.copy() for group, pods in self._groups.items()}
        fork._group_of = self._group_of.copy()
        fork._pod_by_rank = self._pod_by_rank.copy()
        fork._active = self._active.copy()
        fork._unschedulable = self._unschedulable.copy()
        fork._retrying = self._retrying.copy()
        return fork

    def __contains__(self, pod: str) -> bool:
        return pod in self._group_of

    def __iter__(self) -> Iterator[str]:
        return iter(self._group_of)

    def in_order(self) -> list[QueuedPod]:
        """Return every pod, in the order in which they would be tried."""
        return [self._queued(pod) for _, pod in sorted(self._pod_by_rank.items())]

    def first_of_each_group(self) -> list[str]:
        return [next(iter(pods)) for pods in self._groups.values()]

    def add(self, pod: str, group: Hashable, priority: int) -> None:
        """Add a pod, or move it to another group. A pod that is queued already keeps its rank."""
        if self._group_of.get(pod) == group:
            return
        self._arrivals += 1
        rank = self.remove(pod) or self._arrivals - priority * _RANKS_PER_PRIORITY
        self._group_of[pod] = group
        self._pod_by_rank[rank] = pod
        if group not in self._groups:
            self._groups[group] = OrderedDict()
            heapq.heappush(self._active, rank)
        elif group in self._unschedulable:
            self._unschedulable[group] = _NO_MESSAGE
        self._groups[group][pod] = rank

    def remove(self, pod: str) -> int | None:
        """Remove a pod, and return the rank that it had."""
        group = self._group_of.pop(pod, None)
        if group is None:
            return None
        pods = self._groups[group]
        was_first = next(iter(pods)) == pod
        rank = pods.pop(pod)
        del self._pod_by_rank[rank]
        if not pods:
            del self._groups[group]
            self._unschedulable.pop(group, None)
            self._retrying.discard(group)
        elif was_first:
            self._activate(group)
        return rank

    def peek(self) -> QueuedPod | None:
        """Return the pod to try next. It stays first until it is removed or marked unschedulable."""
        while self._active:
            pod = self._pod_by_rank.get(self._active[0])
            if pod is not None:
                group = self._group_of[pod]
                if group not in self._unschedulable and next(iter(self._groups[group])) == pod:
                    return QueuedPod(pod, group in self._retrying)
            heapq.heappop(self._active)
        return None

    def mark_unschedulable(self, pod: str, generation: int | None) -> Iterable[str]:
        """Set aside the pod's whole group, and return its pods. `generation` is None if they were given no message."""
        group = self._group_of[pod]
        self._unschedulable[group] = _NO_MESSAGE if generation is None else generation
        return self._groups[group].keys()

    def retry_unschedulable(self, should_requeue: Callable[[Hashable], bool] = lambda _: True) -> None:
        """Move unschedulable groups to the active queue, to see whether they fit by now."""
        self._retrying.update(self._move_to_active(list(self._unschedulable), should_requeue))

    def requeue_outdated(self, generation: int, should_requeue: Callable[[Hashable], bool]) -> None:
        """Move the groups whose message is from another generation to the active queue, for a full attempt."""
        outdated = [group for group, tried_at in self._unschedulable.items() if tried_at != generation]
        self._move_to_active(outdated, should_requeue)
        self._retrying.clear()

    def _move_to_active(self, groups: list[Hashable], should_requeue: Callable[[Hashable], bool]) -> list[Hashable]:
        moved = [group for group in groups if self._unschedulable[group] == _NO_MESSAGE or should_requeue(group)]
        for group in moved:
            del self._unschedulable[group]
            self._activate(group)
        return moved

    def _activate(self, group: Hashable) -> None:
        heapq.heappush(self._active, next(iter(self._groups[group].values())))

    def _queued(self, pod: str) -> QueuedPod:
        group = self._group_of[pod]
        return QueuedPod(pod, group in self._retrying, group in self._unschedulable)
