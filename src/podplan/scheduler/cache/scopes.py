"""The nodes that a filter is evaluated on: all of them as they are, or with some pods added or removed.

A filter reads pods only through its scope. So the same code serves scheduling, nominated pods and preemption.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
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
    """Every node, as it is. The arrays that a scope returns have one entry for each of its nodes."""

    hypothetical = False
    """True if pods are added or removed. Each node is then judged as if it alone had changed."""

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

    def change(self, query: PodQuery) -> Ints | int:
        """Return, for each node, the weight of the pods that the scope adds, less that of the pods that it removes."""
        return 0

    def count(self, query: PodQuery) -> Ints:
        """Return the query's sum on each node."""
        return self.select(self.counter(query).by_node()) + self.change(query)

    def pods(self, index: int) -> Counter[PodShape]:
        """Return the pods on one node."""
        return Counter(self.table.pods_on[self.nodes[index].key].values())


class WithoutLowerPriority(NodeScope):
    """Every node, with all the pods below a priority removed. Preemption starts from this."""

    hypothetical = True

    def __init__(self, scope: NodeScope, priority: int) -> None:
        super().__init__(scope.table, scope.view)
        self._priority = priority
        self._changes: dict[PodQuery, Ints] = {}

    def used(self, resource: str) -> Ints:
        return self.table.used(resource) - self.table.used_below(self._priority, resource)

    def change(self, query: PodQuery) -> Ints:
        if query not in self._changes:
            self._changes[query] = change = np.zeros(len(self.nodes), np.int64)
            for shape in query.candidates(self.table):
                if shape.priority < self._priority and (weight := query.weight(shape)):
                    for row, count in self.table.placed(shape):
                        change[row] -= weight * count
        return self._changes[query]

    def pods(self, index: int) -> Counter[PodShape]:
        return Counter({shape: n for shape, n in super().pods(index).items() if shape.priority >= self._priority})


class NodeOverlay(NodeScope):
    """Some of the nodes of a scope over all nodes, each with more pods added or removed."""

    hypothetical = True

    def __init__(
        self, base: NodeScope, changes: Mapping[int, Mapping[PodShape, int]], unchanged: Sequence[int] = ()
    ) -> None:
        """`changes` has, by row, the number of pods of each shape to add. A negative number removes pods.

        The `unchanged` rows follow those. A row that is in both is two separate nodes of the scope.
        """
        super().__init__(base.table, base.view)
        self.rows = np.array([*changes, *unchanged], np.int64)
        self._base = base
        self._changes = [*map(dict, changes.values()), *({} for _ in unchanged)]
        self._sums: dict[Hashable, tuple[Callable[[PodShape], int], Ints]] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def add(self, shapes: Mapping[int, PodShape], count: int) -> None:
        """Add so many pods of a shape to the node at each of these indexes."""
        for index, shape in shapes.items():
            counts = self._changes[index]
            counts[shape] = counts.get(shape, 0) + count
        indexes = np.fromiter(shapes, np.int64, len(shapes))
        for weight, sums in self._sums.values():
            sums[indexes] += count * np.fromiter(map(weight, shapes.values()), np.int64, len(shapes))

    def select(self, values: Array) -> Array:
        return values[self.rows]  # type: ignore[return-value]

    def row(self, index: int) -> int:
        return int(self.rows[index])

    def used(self, resource: str) -> Ints:
        return self._base.used(resource)[self.rows] + self._sum(resource, lambda shape: shape.usage.get(resource, 0))

    def change(self, query: PodQuery) -> Ints:
        below = self._base.change(query)
        return self._sum(query, query.weight) + (below if isinstance(below, int) else below[self.rows])

    def pods(self, index: int) -> Counter[PodShape]:
        return self._base.pods(self.row(index)) + Counter(self._changes[index])

    def _sum(self, key: Hashable, weight: Callable[[PodShape], int]) -> Ints:
        """Return each node's sum of a weight over the added pods. `add` keeps it current from then on."""
        if key not in self._sums:
            sums = [sum([weight(shape) * count for shape, count in counts.items()]) for counts in self._changes]
            self._sums[key] = weight, np.array(sums, np.int64)
        return self._sums[key][1]
