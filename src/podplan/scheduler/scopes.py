"""The nodes that a rule judges: all of them as they are, or some with pods added or taken away."""

from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from podplan.scheduler.arrays import Ints
from podplan.scheduler.shapes import Shape

Array = TypeVar("Array", bound=NDArray[Any])
Weigh = Callable[[Shape], int]


class Scope:
    """Every node, as it is."""

    hypothetical = False

    def of(self, values: Array) -> Array:
        """The entries of this scope's nodes."""
        return values

    def change(self, weigh: Weigh) -> Ints | int:
        """For each node, the weight of the pods added to it less that of the pods taken away."""
        return 0

    def shifted(self, sums: Ints, weigh: Weigh) -> Ints:
        return sums

    def row(self, place: int) -> int:
        return place

    def moved(self, place: int) -> Counter[Shape]:
        return Counter()


EVERY_NODE = Scope()


class Trial(Scope):
    """Some nodes, each judged as if it alone had changed."""

    hypothetical = True

    def __init__(self, rows: Ints, moves: list[Counter[Shape]]) -> None:
        self.rows = rows
        self.moves = moves
        self._changes: dict[Weigh, Ints] = {}

    def move(self, place: int, shape: Shape, sign: int) -> None:
        self.moves[place][shape] += sign
        for weigh, change in self._changes.items():
            change[place] += sign * weigh(shape)

    def of(self, values: Array) -> Array:
        return values[self.rows]  # type: ignore[return-value]

    def change(self, weigh: Weigh) -> Ints:
        if weigh not in self._changes:
            sums = [sum([weigh(shape) * count for shape, count in moves.items()]) for moves in self.moves]
            self._changes[weigh] = np.array(sums, np.int64)
        return self._changes[weigh]

    def shifted(self, sums: Ints, weigh: Weigh) -> Ints:
        return sums[self.rows] + self.change(weigh)

    def row(self, place: int) -> int:
        return int(self.rows[place])

    def moved(self, place: int) -> Counter[Shape]:
        return self.moves[place]
