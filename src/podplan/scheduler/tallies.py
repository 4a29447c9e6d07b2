"""Views of the node table that are kept current by redoing only the nodes that changed."""

from collections.abc import Hashable, Iterable
from typing import ClassVar

import numpy as np
from msgspec import Struct

from podplan.model.selectors import Selector
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.facts import Column
from podplan.scheduler.shapes import Shape
from podplan.scheduler.table import NodeTable

_WORTH_REPLAYING = 128


class Question(Struct, frozen=True, cache_hash=True):
    """A number to sum over pods, which does not depend on their resources. Equal questions share a tally."""

    ABOUT_TERMS: ClassVar[bool] = False
    """Whether only pods with inter-pod terms can count."""

    def weight(self, shape: Shape) -> int:
        raise NotImplementedError

    def candidates(self, table: NodeTable) -> Iterable[Shape]:
        """Every placed kin whose weight may be other than 0, each once."""
        raise NotImplementedError


def shapes_selected(table: NodeTable, selector: Selector, namespaces: Iterable[str] | None) -> Iterable[Shape]:
    """The fewest kin, by the table's index, among which all that a selector matches must be."""
    choices: list[list[Hashable]] = [
        [(requirement.key, value) for value in dict.fromkeys(requirement.values)]
        for requirement in selector
        if requirement.operator == "In"
    ]
    if namespaces is not None:
        choices.append(list(namespaces))
    if not choices:
        return table.nodes_of.groups()
    tags = min(choices, key=lambda tags: sum(len(table.tagged[tag]) for tag in tags))
    return [shape for tag in tags for shape in table.tagged[tag]]


class Tally:
    """A question's sum for each node or, with a column, for each of its domains."""

    def __init__(self, table: NodeTable, question: Question, column: Column[str] | None, counted: Mask | None) -> None:
        self.question = question
        self.column = column
        self.counted = column.present if counted is None and column is not None else counted
        self._table = table
        self._weights: dict[Shape, int] = {}
        self._by_domain: dict[int, list[str]] = {}
        self._seen_by_domain = -1
        self._rebuild()

    def weight(self, shape: Shape) -> int:
        weight = self._weights.get(shape.kin)
        if weight is None:
            weight = self._weights[shape.kin] = self.question.weight(shape)
        return weight

    def sums(self) -> Ints:
        if self.seen != self._table.changes:
            self._catch_up()
        return self._sums

    def by_node(self) -> Ints:
        """For each node, the sum in its domain."""
        return self.sums() if self.column is None else self.column.spread(self.sums())

    def pods(self) -> int:
        """How many pods add to the sums."""
        if self.seen < (self._table.last_with_terms if self.question.ABOUT_TERMS else self._table.changes):
            self._catch_up()
        return self._pods

    def culprits(self, row: int) -> list[str]:
        """The pods that add to the sum in a node's domain."""
        table, codes = self._table, self.column.codes if self.column else range(self._table.facts.size)
        if self._seen_by_domain != table.changes:
            self._by_domain = {}
            self._seen_by_domain = table.changes
            for shape in filter(self.weight, self.question.candidates(table)):
                for there, _ in table.placed(shape):
                    pods = table.pods_on[table.facts.nodes[there].key]
                    self._by_domain.setdefault(int(codes[there]), []).extend(k for k in pods if pods[k].kin is shape)
        return self._by_domain.get(int(codes[row]), [])

    def _add(self, row: int, weight: int, count: int) -> None:
        if self.counted is None or self.counted[row]:
            self._sums[row if self.column is None else self.column.codes[row]] += weight * count
            self._pods += count

    def _rebuild(self) -> None:
        table = self._table
        self._sums = np.zeros(table.facts.size if self.column is None else self.column.absent + 1, np.int64)
        self._pods, self.seen = 0, table.changes
        self._weights.clear()
        for shape in self.question.candidates(table):
            if weight := self.weight(shape):
                for row, count in table.placed(shape):
                    self._add(row, weight, count)

    def _catch_up(self) -> None:
        changes = self._table.changes_since(self.seen)
        if changes is None or (len(changes) > _WORTH_REPLAYING and len(changes) > self._pods):
            self._rebuild()
            return
        for row, kin, sign in changes:
            if self._weights.get(kin) != 0 and (weight := self.weight(kin)):
                self._add(row, weight, sign)
        self.seen = self._table.changes


def tally(table: NodeTable, question: Question, column: Column[str] | None = None, only: Mask | None = None) -> Tally:
    """`only` narrows the nodes whose pods count. It must be a derived array: it is told apart by identity."""
    return table.view((question, column, id(only)), lambda: Tally(table, question, column, only))
