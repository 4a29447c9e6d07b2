"""Scores that depend on a pod's requests and on how full each node is. They follow the table's journal."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

import numpy as np

from podplan.model.quantities import Amounts
from podplan.scheduler.arrays import Scores, lowest
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, allocatable, cached
from podplan.scheduler.cache.table import JournalEntry, NodeTable

Rows = Any
"""One row, or a slice of all rows. NumPy gives a formula the same meaning for both."""
ScoreFormula = Callable[[list[Any], Rows], Any]
"""Takes each resource's utilization on some rows, and returns their scores. Fractions are dropped."""

_ALL_ROWS = slice(None)
_MAX_ROWS_UPDATED = 16
"""With more changed rows than this, it is quicker to compute whole arrays again."""


class Measure(Enum):
    """How utilization is expressed: `(offset * allocatable + factor * used) / allocatable`.

    Each value is the offset and the factor. Percentages are rounded down.
    """

    FRACTION_USED = 0, 1
    PERCENT_USED = 0, 100
    PERCENT_FREE = 100, -100


@cached(NodeField.ALLOCATABLE)
def _divisors(nodes: NodeArrays, resource: str, factor: int) -> Any:
    """Return each node's allocatable amount, or 1 if it has none."""
    amounts = allocatable(nodes, resource)
    # While they are exact, floats give the integers' answer at four times the speed.
    floats_are_exact = int(amounts.max(initial=0)) * abs(factor) < 2**53
    return np.maximum(amounts, 1).astype(float if floats_are_exact else np.int64)


class Utilization:
    """How much of one resource each node would use with one more pod. Use is capped at what is allocatable."""

    def __init__(self, table: NodeTable, resource: str, usage_key: str, measure: Measure) -> None:
        """`usage_key` is the resource's key in a shape's usage."""
        self.usage_key = usage_key
        self.values: Any = None
        self._used = table.used(usage_key)
        self._allocatable = allocatable(table.nodes, resource)
        self._offset, self._factor = measure.value
        self._is_fraction = measure is Measure.FRACTION_USED
        self._divisors = _divisors(table.nodes, resource, self._factor)
        self._divide = np.true_divide if self._divisors.dtype == float else np.floor_divide
        self.reload()

    def reload(self) -> None:
        """Read every node's usage again."""
        used = np.minimum(self._used, self._allocatable)
        self._numerators = (self._offset * self._allocatable + self._factor * used).astype(self._divisors.dtype)
        self._free = self._allocatable - used
        self._least_free = lowest(self._free) if len(self._free) else 0
        self._request: int | None = None

    def update(self, request: int, entries: list[JournalEntry]) -> bool:
        """Bring `values` up to date for a request. Return True if rows other than the entries' may have changed."""
        same_request = request == self._request
        for row, _, _ in entries:  # for one node, Python's numbers are faster than NumPy's
            total = self._allocatable.item(row)
            free = self._free[row] = max(total - self._used.item(row), 0)
            self._least_free = min(self._least_free, free)
            numerator = self._numerators[row] = self._offset * total + self._factor * (total - free)
            if same_request:
                numerator += self._factor * min(request, free)
                self.values[row] = numerator / (total or 1) if self._is_fraction else numerator // (total or 1)
        if same_request:
            return False
        fitting = request if request <= self._least_free else np.minimum(self._free, request)
        values = self._numerators + self._factor * fitting
        self._divide(values, self._divisors, values)
        self.values = values if self._is_fraction else values.astype(np.int32)
        self._request = request
        return True


class ResourceScoreCache:
    """Every node's score for the latest requests.

    It computes again only the nodes that changed, and the resources of which a pod asks more or less than the last.
    """

    def __init__(self, table: NodeTable, utilizations: Sequence[Utilization], formula: ScoreFormula) -> None:
        self._table = table
        self._utilizations = utilizations
        self._formula = formula
        self._scores: Scores = np.zeros(len(table.nodes), np.int32)
        self._generation = table.generation

    def scores(self, requests: Amounts) -> Scores:
        """Return every node's score. The array is the cache's own, and is valid until the next call."""
        utilizations = self._utilizations
        entries = self._table.journal_since(self._generation, limit=_MAX_ROWS_UPDATED)
        self._generation = self._table.generation
        if entries is None:
            entries = []
            for utilization in utilizations:
                utilization.reload()
        all_changed = not utilizations
        for utilization in utilizations:
            all_changed |= utilization.update(requests.get(utilization.usage_key, 0), entries)
        if all_changed:
            self._scores = self._formula([one.values for one in utilizations], _ALL_ROWS).astype(np.int32, copy=False)
        else:
            for row, _, _ in entries:
                self._scores[row] = self._formula([one.values.item(row) for one in utilizations], row)
        return self._scores
