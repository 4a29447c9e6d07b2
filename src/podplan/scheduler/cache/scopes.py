"""The nodes that a filter is evaluated on: all of them as they are, or with some pods added or removed.

A filter reads pods only through its scope. So the same code serves scheduling, nominated pods and preemption.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from podplan.model.view import ClusterView
from podplan.scheduler.arrays import Ints
from podplan.scheduler.cache.counters import PodCounter, PodQuery
from podplan.scheduler.cache.node_arrays import NodeArrays
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.cache.table import NodeTable
from podplan.scheduler.cache.topology import Domains

Array = TypeVar("Array", bound=NDArray[Any])


class NodeScope:
    """Every node, as it is. The arrays that a scope returns have one entry for each of its nodes.

    Where a subclass adds or removes pods, each node is judged as if it alone had changed.
    """

    adds_pods = False
    """False if no node has a pod in the scope that it does not really have."""

    def __init__(self, table: NodeTable, view: ClusterView) -> None:
        self.table = table
        self.view = view

    def __len__(self) -> int:
        return len(self.table.nodes)

    @property
    def nodes(self) -> NodeArrays:
        """All the cluster's nodes, whichever are in the scope."""
        return self.table.nodes

    def counter(self, query: PodQuery, domains: Domains | None = None) -> PodCounter:
        """Return the counts of the pods that are really placed. `change` gives what the scope adds to them."""
        return self.table.cached(PodCounter, query, domains)

    def select(self, values: Array) -> Array:
        """Return the scope's entries of an array over all nodes."""
        return values

    def row(self, index: int) -> int:
        """Return the row of the scope's node at this index."""
        return index

    def used(self, resource: str) -> Ints:
        """Return each node's sum of requests."""
        return self.table.used(resource)

    def change(self, query: PodQuery) -> Ints | None:
        """Return, for each node, the weight of the pods that the scope adds, less that of the pods that it removes.

        None means that the query counts none of those pods.
        """
        return None

    def count(self, query: PodQuery) -> Ints:
        """Return the query's sum on each node."""
        counts, change = self.select(self.counter(query).by_node()), self.change(query)
        return counts.copy() if change is None else counts + change

    def pods(self, index: int) -> Counter[PodShape]:
        """Return the pods on one node."""
        return Counter(self.table.pods_on[self.nodes[index].key].values())


class WithoutLowerPriority(NodeScope):
    """Every node, with all the pods below a priority removed. Preemption starts from this."""

    def __init__(self, scope: NodeScope, priority: int) -> None:
        super().__init__(scope.table, scope.view)
        self._priority = priority
        self._used: dict[str, Ints] = {}
        self._changes: dict[PodQuery, Ints | None] = {}

    def used(self, resource: str) -> Ints:
        if resource not in self._used:
            self._used[resource] = self.table.used(resource) - self.table.used_below(self._priority, resource)
        return self._used[resource]

    def change(self, query: PodQuery) -> Ints | None:
        if query not in self._changes:
            self._changes[query] = self._removed_weights(query)
        return self._changes[query]

    def _removed_weights(self, query: PodQuery) -> Ints | None:
        removed = [one for one in query.candidates(self.table) if one.priority < self._priority and query.weight(one)]
        if not removed:
            return None
        change = np.zeros(len(self.nodes), np.int64)
        for shape in removed:
            weight = query.weight(shape)
            for row, count in self.table.placed(shape):
                change[row] -= weight * count
        return change

    def pods(self, index: int) -> Counter[PodShape]:
        return Counter({shape: n for shape, n in super().pods(index).items() if shape.priority >= self._priority})


class NodeOverlay(NodeScope):
    """Some of the nodes of a scope over all nodes, each with more pods added or removed."""

    def __init__(
        self, base: NodeScope, changes: Mapping[int, Mapping[PodShape, int]], unchanged: Sequence[int] = ()
    ) -> None:
        """`changes` has, by row, the number of pods of each shape to add. A negative number removes pods.

        The `unchanged` rows follow those. A row that is in both is two separate nodes of the scope.
        """
        super().__init__(base.table, base.view)
        self.rows = np.array([*changes, *unchanged], np.int64)
        self._base = base
        self._changes = list(changes.values())
        self.adds_pods = bool(changes)

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, values: Array) -> Array:
        return values[self.rows]  # type: ignore[return-value]

    def row(self, index: int) -> int:
        return int(self.rows[index])

    def used(self, resource: str) -> Ints:
        return self._base.used(resource)[self.rows] + self._sum(lambda shape: shape.usage.get(resource, 0))

    def change(self, query: PodQuery) -> Ints | None:
        added, below = self._sum(query.weight), self._base.change(query)
        if below is not None:
            return added + below[self.rows]
        return added if np.count_nonzero(added) else None

    def pods(self, index: int) -> Counter[PodShape]:
        return self._base.pods(self.row(index)) + Counter(self._changes[index] if index < len(self._changes) else {})

    def _sum(self, weight: Callable[[PodShape], int]) -> Ints:
        """Return each node's sum of a weight over the added pods."""
        sums = np.zeros(len(self.rows), np.int64)
        for index, counts in enumerate(self._changes):
            sums[index] = sum([weight(shape) * count for shape, count in counts.items()])
        return sums
