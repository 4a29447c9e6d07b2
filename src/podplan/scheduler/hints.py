"""Queueing hints: which changes to the cluster could let an unschedulable pod fit, or preempt.

A hint only saves attempts that would fail. It is derived from the pod's filters, so a plugin need not write one.
"""

import copy
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from podplan.model.index import Index
from podplan.scheduler.arrays import Ints, any_set
from podplan.scheduler.cache.counters import PodQuery
from podplan.scheduler.cache.node_arrays import allocatable
from podplan.scheduler.cache.scopes import NodeScope, WithoutLowerPriority
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.filters import ResourceFilter, rejected_by
from podplan.scheduler.framework import SchedulerPlugin
from podplan.scheduler.inputs import PluginInputs
from podplan.scheduler.prepared import NominatedPods, PreparedPod


class Change(IntEnum):
    ANY = auto()
    TAINT_ADDED = auto()
    NODE_REMOVED = auto()


ClusterEvent = Change | SchedulerPlugin | str
"""A plugin stands for a change to something that it reads, and a node's name for a change to the node or its pods."""


class ResourceNeed(NamedTuple):
    """The room that a pod needs, and the nodes that pass its other filters."""

    requests: Sequence[tuple[str, int]]
    priority: int
    preempts: bool
    """True if the room that pods of a lower priority take counts as free."""
    open_rows: int
    """A bit for each row, set if it passes. One `&` of two ints is much faster than indexing a mask."""


class QueueingHint(NamedTuple):
    """The changes after which an unschedulable pod is worth another attempt."""

    events: Collection[ClusterEvent]
    queries: Collection[PodQuery] = ()
    """It is retried when a pod that one of these counts is placed, nominated or removed."""
    index_keys: Collection[Hashable] = ()
    """Those of the queries."""
    need: ResourceNeed | None = None
    """It is retried when a pod leaves a node, if that node then has this room."""


RETRY_ON_ANY_CHANGE = QueueingHint([Change.ANY])


def queueing_hint(prepared: PreparedPod, nominated_node: str, *, preempts: bool) -> QueueingHint:
    """Return the hint for a pod that has just found no node. `preempts` is False if it was not eligible to."""
    scope, shape = prepared.scope, prepared.shape
    plugins: set[SchedulerPlugin] = set()
    requests, counting, inputs = [], [], PluginInputs()
    for plugin, one in prepared.filters():
        plugins.add(plugin)
        if isinstance(one, ResourceFilter):
            requests.append((one.resource, one.requested))
        elif one.static_mask is None:
            counting.append(one)
            one.record_inputs(scope, inputs)
    if not inputs.complete or inputs.resources:
        return RETRY_ON_ANY_CHANGE

    events: list[ClusterEvent] = [*plugins]
    if any(plugin.is_helped_by_taints(shape) for plugin in plugins):
        events.append(Change.TAINT_ADDED)
    # A filter that reads the whole cluster may pass once a node is removed, as when a spread loses its emptiest domain.
    if any(one.topology_keys(scope) is None for one in counting):
        events.append(Change.NODE_REMOVED)
    if nominated_node:  # any new reason to reject that node may end the wait for its victims
        events += [nominated_node, *prepared.profile.filter_plugins]

    # These verdicts stand until one of the events, or until a pod that a query counts comes or goes.
    ruled_out = rejected_by(counting, scope)
    if preempts and any_set(ruled_out):
        ruled_out &= rejected_by(counting, WithoutLowerPriority(scope, shape.priority))
    open_rows = np.packbits(~(ruled_out | prepared.statically_rejected()), bitorder="little")
    requests.sort(key=lambda request: request[0] == "pods")  # last, since it is seldom what a node lacks
    need = ResourceNeed(requests, shape.priority, preempts, int.from_bytes(open_rows.tobytes(), "little"))
    index_keys = [key for query in inputs.queries for key in query.index_keys(scope.table)]
    return QueueingHint(events, inputs.queries, index_keys, need)


class _FreeResources:
    """Each node's allocatable, less the requests of its bound and nominated pods. It is valid until those change."""

    def __init__(self, scope: NodeScope, nominated_from: Callable[[int], NominatedPods]) -> None:
        self._scope = scope
        self._nominated_from = nominated_from
        self._free: dict[tuple[str, int, bool], Ints] = {}

    def fits(self, need: ResourceNeed, row: int) -> bool:
        for resource, requested in need.requests:
            key = resource, need.priority, need.preempts
            if key not in self._free:
                self._free[key] = self._find_free(*key)
            if requested > self._free[key].item(row):
                return False
        return True

    def _find_free(self, resource: str, priority: int, preempts: bool) -> Ints:
        scope = WithoutLowerPriority(self._scope, priority) if preempts else self._scope
        free = allocatable(scope.nodes, resource) - scope.used(resource)
        for row, nominated in self._nominated_from(priority).items():
            free[row] -= sum([shape.usage.get(resource, 0) * count for shape, count in nominated.items()])
        return free


class QueueingHints:
    """The hints of the queue's groups, indexed so that a change finds the groups that it concerns."""

    def __init__(self) -> None:
        self._hints: dict[Hashable, QueueingHint] = {}
        self._by_event: Index[ClusterEvent, Hashable, None] = Index()
        self._by_index_key: Index[Hashable, Hashable, None] = Index()

    def fork(self) -> "QueueingHints":
        fork = copy.copy(self)
        fork._hints = self._hints.copy()
        fork._by_event = self._by_event.fork()
        fork._by_index_key = self._by_index_key.fork()
        return fork

    def get(self, group: Hashable) -> QueueingHint | None:
        return self._hints.get(group)

    def add(self, group: Hashable, hint: QueueingHint) -> None:
        self._hints[group] = hint
        for event in hint.events:
            self._by_event.writable(event)[group] = None
        for key in hint.index_keys:
            self._by_index_key.writable(key)[group] = None

    def discard(self, group: Hashable) -> None:
        if hint := self._hints.pop(group, None):
            for event in hint.events:
                self._by_event.discard(event, group)
            for key in hint.index_keys:
                self._by_index_key.discard(key, group)

    def remove_row(self, row: int) -> None:
        """Drop a removed node's bit from each hint. The new hints expire what others have cached for the old ones."""
        for group, hint in self._hints.items():
            if need := hint.need:
                earlier, later = need.open_rows & ((1 << row) - 1), need.open_rows >> (row + 1)
                self._hints[group] = hint._replace(need=need._replace(open_rows=earlier | later << row))

    def concerned_by(self, events: Iterable[ClusterEvent]) -> list[Hashable]:
        """Return the groups that wait for one of these events."""
        return [group for event in (Change.ANY, *events) for group in self._by_event[event]]

    def concerned_by_pod(self, shape: PodShape, node: str) -> list[Hashable]:
        """Return the groups that wait for such a pod to come to this node, or to leave it."""
        if not self._hints:
            return []
        groups = [*self._by_event.get(Change.ANY, ()), *self._by_event.get(node, ())]
        for key in filter(self._by_index_key.__contains__, shape.index_keys):
            for group in self._by_index_key[key]:
                if any(query.weight(shape) for query in self._hints[group].queries):
                    groups.append(group)
        return groups

    def with_room_on(
        self, scope: NodeScope, rows: Sequence[int], nominated_from: Callable[[int], NominatedPods]
    ) -> list[Hashable]:
        """Return the groups that one of these nodes has room for. `nominated_from` takes the lowest priority."""
        free = _FreeResources(scope, nominated_from)
        vacated, groups = sum(1 << row for row in rows), []
        for group, hint in self._hints.items():
            need = hint.need
            if need and need.open_rows & vacated:
                for row in rows:
                    if need.open_rows >> row & 1 and free.fits(need, row):
                        groups.append(group)
                        break
        return groups
