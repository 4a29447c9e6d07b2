"""Counts of the pods that match a query, for each node or topology domain. They follow the table's journal."""

from collections.abc import Collection, Hashable, Iterable
from typing import ClassVar

import numpy as np
from msgspec import Struct

from podplan.model.selectors import Selector
from podplan.scheduler.arrays import Ints
from podplan.scheduler.cache.shapes import EVERY_POD, PodShape
from podplan.scheduler.cache.table import NodeTable
from podplan.scheduler.cache.topology import Domains

_REBUILD_OVERHEAD = 8
"""What a rebuild costs before it looks at any pod, in journal entries replayed."""


class PodQuery(Struct, frozen=True, cache_hash=True):
    """A number to sum over placed pods. Equal queries share a counter."""

    NEEDS_AFFINITY_TERMS: ClassVar[bool] = False
    """True if only pods with inter-pod affinity terms can have a weight."""

    def weight(self, shape: PodShape) -> int:
        """Return what one pod adds to the sum, usually 1 or 0. It must not depend on the pod's requests."""
        raise NotImplementedError

    def index_keys(self, table: NodeTable) -> Iterable[Hashable]:
        """Return keys of which every pod with a weight has one among its own `index_keys`, placed or not."""
        return [EVERY_POD]

    def candidates(self, table: NodeTable) -> Collection[PodShape]:
        """Return each placed equivalence class whose weight may be other than 0."""
        return table.classes_under(self.index_keys(table))


def selector_keys(table: NodeTable, selector: Selector | None, namespaces: Iterable[str] | None) -> list[Hashable]:
    """Return the index keys that cover the pods which a selector matches, and the fewest other placed pods."""
    if selector is None:
        return []
    options: list[list[Hashable]] = [
        [(requirement.key, value) for value in dict.fromkeys(requirement.values)]
        for requirement in selector
        if requirement.operator == "In"
    ]
    if namespaces is not None:
        options.append(list(namespaces))
    sizes = [sum([len(table.classes_by_key[key]) for key in keys]) for keys in options]
    return options[sizes.index(min(sizes))] if options else [EVERY_POD]


class PodCounter:
    """A query's sum in each domain or, with no domains, on each node. Get one from `NodeScope.counter`."""

    def __init__(self, table: NodeTable, query: PodQuery, domains: Domains | None) -> None:
        self.query = query
        self.domains = domains
        self._table = table
        self._latest: tuple[PodShape | None, int] = None, 0
        self._index_keys = set(query.index_keys(table))
        self._rebuild()

    def sums(self) -> Ints:
        """Return the sums, indexed by domain code or, with no domains, by row."""
        if self._generation != self._table.generation:
            self._catch_up()
        return self._sums

    def by_node(self) -> Ints:
        """Return, for each node, the sum in its domain."""
        return self.sums() if self.domains is None else self.domains.column.by_node(self.sums())

    def pod_count(self) -> int:
        """Return how many pods add to the sums."""
        table = self._table
        if self._generation < (table.terms_generation if self.query.NEEDS_AFFINITY_TERMS else table.generation):
            self._catch_up()
        return self._pod_count

    def matching_pods(self, row: int) -> list[str]:
        """Return the keys of the pods that add to the sum in a node's domain."""
        by_domain = self._table.cached(_matching_pods_by_domain, self, self._table.generation)
        return by_domain.get(self.index_of(row), [])

    def index_of(self, row: int) -> int:
        """Return the index in `sums` of a node's domain."""
        return row if self.domains is None else self.domains.column.codes.item(row)

    def _weight(self, shape: PodShape) -> int:
        if shape is not self._latest[0]:  # replicas come and go one after another
            self._latest = shape, self.query.weight(shape)
        return self._latest[1]

    def _add(self, weight: int, counts: Iterable[tuple[int, int]]) -> None:
        """Add pods of one weight. `counts` has the row of each node, with the number of pods to add there."""
        sums, indexes = self._sums, self.domains and self.domains.counted_codes
        for row, count in counts:
            index = indexes[row] if indexes else row
            if index is not None:
                sums[index] = sums.item(index) + weight * count
                self._pod_count += count

    def _rebuild(self) -> None:
        table = self._table
        size = len(table.nodes) if self.domains is None else self.domains.column.absent_code + 1
        self._sums = np.zeros(size, np.int64)
        self._pod_count = 0
        self._generation = table.generation
        candidates = table.classes_under(self._index_keys)
        self._candidate_count = len(candidates)
        for shape in candidates:
            if weight := self._weight(shape):
                self._add(weight, table.placed(shape))

    def _catch_up(self) -> None:
        """Replay the journal, or rebuild the sums if that is quicker."""
        rebuild_cost = _REBUILD_OVERHEAD + self._candidate_count + self._pod_count
        entries = self._table.journal_since(self._generation, limit=rebuild_cost)
        if entries is None:
            self._rebuild()
            return
        for row, shape, sign in entries:
            if not self._index_keys.isdisjoint(shape.index_keys) and (weight := self._weight(shape)):
                self._add(weight, [(row, sign)])
        self._generation = self._table.generation


def _matching_pods_by_domain(table: NodeTable, counter: PodCounter, _generation: int) -> dict[int, list[str]]:
    by_domain: dict[int, list[str]] = {}
    for shape in filter(counter.query.weight, counter.query.candidates(table)):
        for row, _ in table.placed(shape):
            pods = table.pods_on[table.nodes[row].key]
            keys = [key for key, other in pods.items() if other.equivalence_class is shape]
            by_domain.setdefault(counter.index_of(row), []).extend(keys)
    return by_domain
