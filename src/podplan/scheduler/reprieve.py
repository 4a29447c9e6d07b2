"""Chooses preemption's victims as `SelectVictimsOnNode` does, on many nodes at once.

With all pods of a lower priority removed, each is put back in turn. It is a victim if the pod then no longer fits.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from podplan.scheduler.arrays import Ints, Mask, any_set
from podplan.scheduler.cache.counters import PodQuery
from podplan.scheduler.cache.scopes import NodeOverlay, WithoutLowerPriority
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.filters import Filter, ResourceFilter, rejected_by
from podplan.scheduler.inputs import PluginInputs
from podplan.scheduler.prepared import NominatedPods, PreparedPod
from podplan.scheduler.victims import ReprieveOrder


class PodGrid:
    """The potential victims of some nodes. Its arrays are indexed by line and position.

    A line is a node's index among these nodes, and a position is a pod's index in that node's order.
    """

    def __init__(self, orders: Sequence[ReprieveOrder]) -> None:
        self.orders = orders
        counts = [len(order.victims) for order in orders]
        self.positions = np.arange(max(counts))
        self.has_pod: Mask = self.positions < np.array(counts)[:, None]

    def array(self, values_by_node: Iterable[Sequence[float]], dtype: type = np.int64) -> NDArray[Any]:
        """Return an array of one value for each pod, with 0 where a node has no pod at a position."""
        values: NDArray[Any] = np.zeros(self.has_pod.shape, dtype)
        values[self.has_pod] = np.fromiter(chain.from_iterable(values_by_node), dtype)
        return values


class _PartlyReprieved(NodeOverlay):
    """Nodes without their pods of a lower priority, but for those that are set in `reprieved`."""

    def __init__(self, emptied: WithoutLowerPriority, nominated: NominatedPods, rows: list[int], grid: PodGrid) -> None:
        """A node must pass both with its nominated pods and without them, so one that has any is in the scope twice."""
        doubled = [line for line, row in enumerate(rows) if row in nominated]
        super().__init__(emptied, {rows[line]: nominated[rows[line]] for line in doubled}, rows)
        self.lines = np.array([*doubled, *range(len(rows))])
        """For each node of the scope, its line in the grid."""
        self.reprieved = np.zeros(grid.has_pod.shape, np.int64)
        self._grid = grid
        self._usage: dict[str, tuple[Ints, Ints]] = {}
        self._weights: dict[PodQuery, Ints] = {}

    def used(self, resource: str) -> Ints:
        if resource not in self._usage:
            by_pod = self._grid.array([order.usage(resource) for order in self._grid.orders])
            self._usage[resource] = super().used(resource), by_pod
        by_others, by_pod = self._usage[resource]
        return by_others + self._sum_of_reprieved(by_pod)

    def change(self, query: PodQuery) -> Ints:
        if query not in self._weights:
            self._weights[query] = self._grid.array([[*map(query.weight, order.shapes)] for order in self._grid.orders])
        by_others, by_reprieved = super().change(query), self._sum_of_reprieved(self._weights[query])
        return by_reprieved if by_others is None else by_others + by_reprieved

    def pods(self, index: int) -> Counter[PodShape]:
        line = self.lines[index]
        return super().pods(index) + Counter(compress(self._grid.orders[line].shapes, self.reprieved[line]))

    def _sum_of_reprieved(self, by_pod: Ints) -> Ints:
        sums: Ints = np.einsum("ij,ij->i", by_pod, self.reprieved).take(self.lines)
        return sums


def _may_need_victims(one: Filter, emptied: WithoutLowerPriority, as_they_are: NodeOverlay) -> bool:
    """Return False if a filter that passes on the emptied nodes is sure to pass whichever pods are put back."""
    if isinstance(one, ResourceFilter):
        return any_set(rejected_by([one], as_they_are))
    inputs = PluginInputs()
    one.record_inputs(emptied, inputs)
    return not inputs.complete or bool(inputs.resources) or any(emptied.change(q) is not None for q in inputs.queries)


def select_victims(
    prepared: PreparedPod, emptied: WithoutLowerPriority, nominated: NominatedPods, rows: list[int], grid: PodGrid
) -> Mask:
    """Return the grid's victims. The pod must fit on these nodes, one for each line, once they are emptied."""
    as_they_are = NodeOverlay(prepared.scope, {row: nominated[row] for row in rows if row in nominated}, rows)
    filters = [one for one in prepared.dynamic_filters() if _may_need_victims(one, emptied, as_they_are)]
    scope = _PartlyReprieved(emptied, nominated, rows, grid)
    for position in grid.positions.tolist():
        scope.reprieved[:, position] = 1
        scope.reprieved[scope.lines[rejected_by(filters, scope)], position] = 0
    victims: Mask = grid.has_pod & (scope.reprieved == 0)
    return victims
