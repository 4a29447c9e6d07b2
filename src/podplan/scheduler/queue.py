"""The pods that wait for a node: higher priority first, then the earlier. Pods alike wait as a group."""

import copy
import heapq
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

_UNTRIED = -1
_RANKS_PER_PRIORITY = 2**48


class Turn(NamedTuple):
    pod: str
    retry: bool
    """The group failed before, and is only asking whether there is room by now."""


class Queue:
    def __init__(self) -> None:
        self._groups: dict[Hashable, OrderedDict[str, int]] = {}
        self._group_of: dict[str, Hashable] = {}
        self._pod_at: dict[int, str] = {}
        self._heap: list[int] = []
        """The rank of each group's first pod, and stale ones that `peek` drops."""
        self._parked: dict[Hashable, int] = {}
        self._retrying: set[Hashable] = set()
        self._arrivals = 0

    def fork(self) -> "Queue":
        twin = copy.copy(self)
        twin._groups = {group: pods.copy() for group, pods in self._groups.items()}
        twin._group_of, twin._pod_at, twin._heap = self._group_of.copy(), self._pod_at.copy(), self._heap.copy()
        twin._parked, twin._retrying = self._parked.copy(), self._retrying.copy()
        return twin

    def __contains__(self, pod: str) -> bool:
        return pod in self._group_of

    def __iter__(self) -> Iterator[str]:
        return iter(self._group_of)

    def in_order(self) -> list[tuple[str, tuple[bool, bool]]]:
        """Each pod by its place in line, with whether it is parked and whether it is up for a retry."""
        line = sorted(self._pod_at.items())
        return [(pod, (self._group_of[pod] in self._parked, self._group_of[pod] in self._retrying)) for _, pod in line]

    def unparked(self) -> int:
        return len(self._group_of) - sum(len(self._groups[group]) for group in self._parked)

    def heads(self) -> list[str]:
        """The first pod of each group."""
        return [next(iter(pods)) for pods in self._groups.values()]

    def put(self, pod: str, group: Hashable, priority: int) -> None:
        """A pod that already waits keeps its place in line."""
        if self._group_of.get(pod) == group:
            return
        self._arrivals += 1
        rank = self.remove(pod) or self._arrivals - priority * _RANKS_PER_PRIORITY
        self._group_of[pod], self._pod_at[rank] = group, pod
        if group not in self._groups:
            self._groups[group] = OrderedDict()
            heapq.heappush(self._heap, rank)
        elif group in self._parked:
            self._parked[group] = _UNTRIED  # the newcomer has no message yet
        self._groups[group][pod] = rank

    def remove(self, pod: str) -> int | None:
        group = self._group_of.pop(pod, None)
        if group is None:
            return None
        pods = self._groups[group]
        was_first, rank = next(iter(pods)) == pod, pods.pop(pod)
        del self._pod_at[rank]
        if pods and was_first:
            self._line_up(group)
        elif not pods:
            del self._groups[group]
            self._parked.pop(group, None)
            self._retrying.discard(group)
        return rank

    def peek(self) -> Turn | None:
        while self._heap:
            if (pod := self._pod_at.get(self._heap[0])) is not None:
                group = self._group_of[pod]
                if group not in self._parked and next(iter(self._groups[group])) == pod:
                    return Turn(pod, group in self._retrying)
            heapq.heappop(self._heap)
        return None

    def park(self, pod: str, moment: int | None) -> Iterable[str]:
        """Sets aside the pod and those like it, and lists them. `moment` is that of a full attempt."""
        group = self._group_of[pod]
        self._parked[group] = _UNTRIED if moment is None else moment
        return self._groups[group].keys()

    def wake(self, *, unless_tried_at: int | None = None, only: Callable[[Hashable], bool] | None = None) -> bool:
        """Queues parked groups again: all for a retry or, given a moment, the stale ones for a full attempt."""
        woken = [group for group, moment in self._parked.items() if moment != unless_tried_at]
        if only:
            woken = [group for group in woken if self._parked[group] == _UNTRIED or only(group)]
        for group in woken:
            del self._parked[group]
            self._line_up(group)
        self._retrying = self._retrying.union(woken) if unless_tried_at is None else set()
        return bool(woken)

    def _line_up(self, group: Hashable) -> None:
        heapq.heappush(self._heap, next(iter(self._groups[group].values())))
