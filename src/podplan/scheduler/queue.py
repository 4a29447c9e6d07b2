"""The scheduling queue: higher priority first, and then the earlier arrival.

Pods with the same shape wait as a group. Only its first pod is tried, and if that fails the whole group is
unschedulable. It becomes due for another attempt after a change that its queueing hint names.
"""

import copy
import heapq
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Iterator

from msgspec import Struct

from podplan.scheduler.hints import RETRY_ON_ANY_CHANGE, QueueingHint, QueueingHints

_RANKS_PER_PRIORITY = 2**48


class QueuedPod(Struct, frozen=True):
    key: str
    unschedulable: bool = False
    due: bool = False
    """True if it is unschedulable, and a change since then may have helped it."""


class SchedulingQueue:
    def __init__(self) -> None:
        self._groups: dict[Hashable, OrderedDict[str, int]] = {}
        """By group and pod key, each pod's rank. The lowest rank goes first."""
        self._group_of: dict[str, Hashable] = {}
        self._pod_by_rank: dict[int, str] = {}
        self._active: list[int] = []
        """A heap with the rank of each active group's first pod, and with stale ranks that `peek` drops."""
        self._unschedulable: dict[Hashable, int | None] = {}
        """By group, the scheduler's generation for which its pods' message is true."""
        self._due: set[Hashable] = set()
        self.hints = QueueingHints()
        """Those of the groups that have failed, and that no change has made due since."""
        self.times_due = 0
        """Counts the times that a change has made a group due."""
        self._arrivals = 0

    def fork(self) -> "SchedulingQueue":
        fork = copy.copy(self)
        fork._groups = {group: pods.copy() for group, pods in self._groups.items()}
        fork._group_of = self._group_of.copy()
        fork._pod_by_rank = self._pod_by_rank.copy()
        fork._active = self._active.copy()
        fork._unschedulable = self._unschedulable.copy()
        fork._due = self._due.copy()
        fork.hints = self.hints.fork()
        return fork

    def __contains__(self, pod: str) -> bool:
        return pod in self._group_of

    def __iter__(self) -> Iterator[str]:
        return iter(self._group_of)

    def in_order(self) -> list[QueuedPod]:
        """Return every pod, in the order in which they would be tried."""
        return [self._queued(pod) for _, pod in sorted(self._pod_by_rank.items())]

    def rank(self, pod: str) -> int:
        """Return a number that is lower for a pod that is tried earlier."""
        return self._groups[self._group_of[pod]][pod]

    def hint_of(self, pod: str) -> QueueingHint | None:
        """Return the hint of a pod that is known not to fit. It is one object until what the filters read changes."""
        hint = self.hints.get(self._group_of.get(pod))
        return None if hint is RETRY_ON_ANY_CHANGE else hint

    def is_known_not_to_fit(self, pod: str) -> bool:
        """Return True if the pod's group has failed, and no change that its own hint names has happened since."""
        return self.hint_of(pod) is not None

    def replicas_of(self, pod: str) -> list[str]:
        """Return the pods of a pod's group."""
        return list(self._groups[self._group_of[pod]])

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
            self._retry_with_hint(group)  # every new pod gets its turn, and so a status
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
            self._forget_failure(group)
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
                    return QueuedPod(pod)
            heapq.heappop(self._active)
        return None

    def mark_unschedulable(self, pod: str, generation: int | None, hint: QueueingHint = RETRY_ON_ANY_CHANGE) -> None:
        """Set aside the pod's whole group. `generation` is None if its pods keep an old message."""
        group = self._group_of[pod]
        if self.hints.get(group) is not hint:
            self._forget_failure(group)
            self.hints.add(group, hint)
        self._unschedulable[group] = generation

    def mark_due(self, groups: Iterable[Hashable]) -> None:
        """Record that a change may have helped these groups that have failed."""
        for group in groups:
            self.hints.discard(group)
            if group in self._unschedulable:
                self._due.add(group)
                self.times_due += 1

    def retry_due(self, after_rank: int | None = None) -> None:
        """Move the groups that are due to the active queue: all of them, or those that come after a rank."""
        if self._due:
            self._move_to_active([g for g in self._due if after_rank is None or self._first_rank(g) > after_rank])

    def retry_unschedulable(self) -> None:
        """Move every unschedulable group to the active queue."""
        self.hints = QueueingHints()
        self._move_to_active(list(self._unschedulable))

    def retry_outdated(self, generation: int) -> None:
        """Move the groups whose message is from another generation to the active queue."""
        for group in [group for group, tried_at in self._unschedulable.items() if tried_at != generation]:
            self._retry_with_hint(group)

    def _retry_with_hint(self, group: Hashable) -> None:
        """Move a group to the active queue for the sake of its pods' statuses. Its hint still holds."""
        del self._unschedulable[group]
        self._due.discard(group)
        self._activate(group)

    def _move_to_active(self, groups: list[Hashable]) -> None:
        for group in groups:
            self._forget_failure(group)
            self._activate(group)

    def _forget_failure(self, group: Hashable) -> None:
        self._unschedulable.pop(group, None)
        self._due.discard(group)
        self.hints.discard(group)

    def _first_rank(self, group: Hashable) -> int:
        return next(iter(self._groups[group].values()))

    def _activate(self, group: Hashable) -> None:
        heapq.heappush(self._active, self._first_rank(group))

    def _queued(self, pod: str) -> QueuedPod:
        group = self._group_of[pod]
        return QueuedPod(pod, group in self._unschedulable, group in self._due)
