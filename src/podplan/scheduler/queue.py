"""The pods that wait for a node: higher priority first, then the earlier. Pods alike wait as a group."""

import copy
import heapq
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

_UNTRIED = -1


class Turn(NamedTuple):
    pod: str
    retry: bool
    """The group failed before, and is only asking whether there is room by now."""


class Queue:
    def __init__(self) -> None:
        self._groups: dict[Hashable, OrderedDict[str, tuple[int, int]]] = {}
        self._group_of: dict[str, Hashable] = {}
        self._heap: list[tuple[tuple[int, int], Any]] = []
        self._parked: dict[Hashable, int] = {}
        self._retrying: set[Hashable] = set()
        self._arrivals = 0

    def fork(self) -> "Queue":
        twin = copy.copy(self)
        twin._groups = {group: pods.copy() for group, pods in self._groups.items()}
        twin._group_of, twin._heap = self._group_of.copy(), self._heap.copy()
        twin._parked, twin._retrying = self._parked.copy(), self._retrying.copy()
        return twin

    def __contains__(self, pod: str) -> bool:
        return pod in self._group_of

    def __iter__(self) -> Iterator[str]:
        return iter(self._group_of)

    def in_order(self) -> list[tuple[str, tuple[bool, bool]]]:
        """Each pod by its place in line, with whether it is parked and whether it is up for a retry."""
        line = sorted((rank, pod) for pods in self._groups.values() for pod, rank in pods.items())
        return [(pod, (self._group_of[pod] in self._parked, self._group_of[pod] in self._retrying)) for _, pod in line]

    def heads(self) -> list[str]:
        """The first pod of each group."""
        return [next(iter(pods)) for pods in self._groups.values()]

    def put(self, pod: str, group: Hashable, priority: int) -> None:
        """A pod that already waits keeps its place in line."""
        if self._group_of.get(pod) == group:
            return
        self._arrivals += 1
        rank = self.remove(pod) or (-priority, self._arrivals)
        self._group_of[pod] = group
        if group not in self._groups:
            self._groups[group] = OrderedDict()
            heapq.heappush(self._heap, (rank, _Unordered(group)))
        elif group in self._parked:
            self._parked[group] = _UNTRIED  # the newcomer has no message yet
        self._groups[group][pod] = rank

    def remove(self, pod: str) -> tuple[int, int] | None:
        group = self._group_of.pop(pod, None)
        if group is None:
            return None
        rank = self._groups[group].pop(pod)
        if not self._groups[group]:
            del self._groups[group]
            self._parked.pop(group, None)
            self._retrying.discard(group)
        return rank

    def peek(self) -> Turn | None:
        while self._heap:
            rank, entry = self._heap[0]
            pods = self._groups.get(entry.group)
            if pods is None or entry.group in self._parked:
                heapq.heappop(self._heap)
                continue
            pod, first = next(iter(pods.items()))
            if first == rank:
                return Turn(pod, entry.group in self._retrying)
            heapq.heapreplace(self._heap, (first, entry))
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
            heapq.heappush(self._heap, (next(iter(self._groups[group].values())), _Unordered(group)))
        self._retrying = self._retrying.union(woken) if unless_tried_at is None else set()
        return bool(woken)


class _Unordered:
    """Keeps the heap from comparing groups when one rank is in it twice."""

    __slots__ = ("group",)

    def __init__(self, group: Hashable) -> None:
        self.group = group

    def __lt__(self, other: object) -> bool:
        return False
