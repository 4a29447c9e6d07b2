"""A score that depends on a pod's requests and on each node's usage, kept current for the latest requests."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from podplan.scheduler.arrays import Ints
from podplan.scheduler.rules import Feasible
from podplan.scheduler.table import NodeTable

Rows = Any
"""One row, an array of rows or a slice. NumPy gives a formula the same meaning for each."""
Measure = Callable[[int, Rows], Any]
"""From the request for one resource, a number for each of the rows."""
Blend = Callable[[list[Any], Rows], Any]
"""From each resource's numbers for the rows, their scores."""

_ALL = slice(None)


class Scoreboard:
    """It redoes only the nodes that changed, and the resources of which a pod asks more or less than the last."""

    def __init__(self, table: NodeTable, measures: Sequence[Measure], blend: Blend) -> None:
        self._table, self._measures, self._blend = table, measures, blend
        self._asked: Sequence[int] = [-1] * len(measures)
        self._columns: list[Any] = [None] * len(measures)
        self._scores: Ints | None = None
        self._seen = table.changes

    def scores(self, asked: Sequence[int], feasible: Feasible) -> Ints:
        rows, columns = self._changed_rows(), self._columns
        for number, measure in enumerate(self._measures):
            if rows is _ALL or asked[number] != self._asked[number]:
                columns[number] = measure(asked[number], _ALL)
            elif rows is not None:
                columns[number][rows] = measure(asked[number], rows)
        if self._scores is None or rows is _ALL or asked != self._asked:
            self._scores, self._asked = self._blend(columns, _ALL), asked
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
