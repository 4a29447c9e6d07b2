"""A score that depends on a pod's requests and on each node's usage, kept current for the latest requests."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

import numpy as np

from podplan.model.quantities import Amounts
from podplan.scheduler.arrays import Scores
from podplan.scheduler.facts import Aspect, NodeFacts, allocatable, derived
from podplan.scheduler.table import Entry, NodeTable

Rows = Any
"""One row, or a slice of them all. NumPy gives a formula the same meaning for both."""
Blend = Callable[[list[Any], Rows], Any]
"""From each resource's readings for the rows, their scores. Fractions are dropped."""

_ALL = slice(None)
_WORTH_FOLLOWING = 16


class Reading(Enum):
    """What a gauge shows, as `(start * offered + step * taken) / offered`. Percentages are rounded down."""

    SHARE_TAKEN = 0, 1
    PERCENT_TAKEN = 0, 100
    PERCENT_FREE = 100, -100


@derived(Aspect.RESOURCES)
def _divisors(facts: NodeFacts, resource: str, kind: type) -> Any:
    return allocatable(facts, resource).clip(1).astype(kind)


class Gauge:
    """One resource's reading on every node, were a pod added. No node has more taken than it offers."""

    def __init__(self, table: NodeTable, resource: str, counted: str, reading: Reading) -> None:
        """`counted` is the resource's name in a shape's usage."""
        self.counted = counted
        self._used, self._offered = table.used(counted), allocatable(table.facts, resource)
        self._start, self._step = reading.value
        self._is_share = reading is Reading.SHARE_TAKEN
        # While they are exact, floats give the integers' answer at four times the speed.
        exact = int(self._offered.max(initial=0)) * abs(self._step) < 2**53
        self._divisors = _divisors(table.facts, resource, float if exact else np.int64)
        self._divide = np.true_divide if exact else np.floor_divide
        self.readings: Any = None
        self.reload()

    def reload(self) -> None:
        taken = np.minimum(self._used, self._offered)
        self._numerators = (self._start * self._offered + self._step * taken).astype(self._divisors.dtype)
        self._least_free = int((self._offered - taken).min(initial=2**62))
        self._asked = -1

    def read(self, asked: int, changed: list[Entry]) -> bool:
        """Brings the readings up to date, and says whether any but those of the changed rows may have moved."""
        steady = asked == self._asked
        for row, _, _ in changed:  # for one node, Python's numbers are faster than NumPy's
            offered = self._offered.item(row)
            free = offered - self._used.item(row)
            if free < self._least_free:
                self._least_free = free = max(free, 0)
            numerator = self._numerators[row] = self._start * offered + self._step * (offered - free)
            if steady:
                numerator += self._step * (asked if asked < free else free)
                self.readings[row] = numerator / (offered or 1) if self._is_share else numerator // (offered or 1)
        if not steady:
            fitting = asked if asked <= self._least_free else (self._offered - self._used).clip(0, asked)
            readings = self._numerators + self._step * fitting
            self._divide(readings, self._divisors, readings)
            self.readings, self._asked = readings if self._is_share else readings.astype(np.int32), asked
        return not steady


class Scoreboard:
    """It redoes only the nodes that changed, and the resources of which a pod asks more or less than the last."""

    def __init__(self, table: NodeTable, gauges: Sequence[Gauge], blend: Blend) -> None:
        self._table, self._gauges, self._blend = table, gauges, blend
        self.counted = {gauge.counted for gauge in gauges}
        self._scores: Scores = np.zeros(table.facts.size, np.int32)
        self._seen = table.changes

    def scores(self, asked: Amounts) -> Scores:
        """For every node. The array is the board's own, and holds until it is next asked."""
        table, gauges = self._table, self._gauges
        changed, self._seen = table.changes_since(self._seen), table.changes
        if changed is None or len(changed) > _WORTH_FOLLOWING:
            changed = []
            for gauge in gauges:
                gauge.reload()
        moved = not gauges
        for gauge in gauges:
            moved |= gauge.read(asked.get(gauge.counted, 0), changed)
        if moved:
            self._scores = self._blend([gauge.readings for gauge in gauges], _ALL).astype(np.int32, copy=False)
        else:
            for row, _, _ in changed:
                self._scores[row] = self._blend([gauge.readings.item(row) for gauge in gauges], row)
        return self._scores
