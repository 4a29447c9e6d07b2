"""A score that depends on a pod's requests and on each node's usage, kept current for the latest requests."""

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from podplan.scheduler.arrays import Ints, Scores
from podplan.scheduler.rules import Feasible
from podplan.scheduler.table import NodeTable

Rows = Any
"""One row, an array of rows or a slice. NumPy gives a formula the same meaning for each."""
Measure = Callable[[Any, Rows], Any]
"""From how much of a resource would be taken in each of the rows, a number for each."""
Blend = Callable[[list[Any], Rows], Any]
"""From each resource's numbers for the rows, their scores. Fractions are dropped."""

_ALL = slice(None)


class Gauge:
    """One resource's measure on every node. It works in floats, which hold any amount up to the cap exactly."""

    __slots__ = ("_asked", "_held", "_measure", "_offered", "_used", "_values")

    def __init__(self, used: Ints, offered: Ints, measure: Measure) -> None:
        self._used, self._measure = used, measure
        self._held, self._offered = used.astype(float), offered.astype(float)
        self._asked = -1
        self._values: Any = None

    def read(self, asked: int, changed: Rows | None) -> Any:
        held = self._held
        if changed is not None:
            held[changed] = self._used[changed]
        if asked != self._asked or changed is _ALL:
            self._asked, self._values = asked, self._measure(np.minimum(held + float(asked), self._offered), _ALL)
        elif type(changed) is int:  # NumPy's functions are slow on single numbers
            self._values[changed] = self._measure(min(held[changed] + asked, self._offered[changed]), changed)
        elif changed is not None:
            self._values[changed] = self._measure(np.minimum(held[changed] + asked, self._offered[changed]), changed)
        return self._values


class Scoreboard:
    """It redoes only the nodes that changed, and the resources of which a pod asks more or less than the last."""

    def __init__(self, table: NodeTable, gauges: Sequence[Gauge], blend: Blend) -> None:
        self._table, self._gauges, self._blend = table, gauges, blend
        self._asked: Sequence[int] | None = None
        self._scores: Scores = np.zeros(0, np.int32)
        self._seen = table.changes

    def scores(self, asked: Sequence[int], feasible: Feasible) -> Scores:
        rows = self._changed_rows()
        columns = list(map(Gauge.read, self._gauges, asked, repeat(rows)))
        if asked != self._asked or rows is _ALL:
            self._scores, self._asked = self._blend(columns, _ALL).astype(np.int32), asked
        elif rows is not None:
            self._scores[rows] = self._blend([column[rows] for column in columns], rows)
        return self._scores.take(feasible.rows)

    def _changed_rows(self) -> Rows | None:
        table = self._table
        changes, self._seen = table.changes_since(self._seen), table.changes
        if changes is None or len(changes) * 4 > table.facts.size:
            return _ALL
        if len(changes) == 1:
            return changes[0][0]
        return np.array([row for row, _, _ in changes]) if changes else None
