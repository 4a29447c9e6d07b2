"""The node table: the nodes, the pods on them, and sums that follow each change of one node."""

import copy
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from podplan.model.index import Index
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.versions import Behaviours
from podplan.scheduler.arrays import Ints
from podplan.scheduler.facts import NodeFacts, changed_aspects
from podplan.scheduler.shapes import Role, Shape, Shapes, Term

View = TypeVar("View")
Entry = tuple[int, Shape, int]
"""A row, the kin of a pod, and +1 if the pod came or -1 if it left."""

_JOURNAL_LENGTH = 4096
_REMEMBERED = 1024


class NodeTable:
    """Changes of pods join a journal, from which views (tallies, scores) catch up when they are next read."""

    def __init__(self, nodes: Iterable[Node], pods: Iterable[Pod], behaviours: Behaviours) -> None:
        self.facts = NodeFacts(list(nodes))
        self.shapes = Shapes(behaviours)
        self.pods_on: Index[str, str, Shape] = Index()
        self.nodes_of: Index[Shape, str, int] = Index()
        """This and the other indexes have one shape for all its kin."""
        self.tagged: Index[Hashable, Shape, None] = Index()
        self.terms: Index[Hashable, Term, None] = Index()
        self.term_kinds: tuple[tuple[Role, str], ...] = ()
        self.priorities: Counter[int] = Counter()
        self.most_used: dict[str, int] = {}
        """No node uses more of a resource than this. It is not lowered when a pod leaves."""
        self.changes = 0
        self.last_with_terms = 0
        """`changes` as it stood after a pod with inter-pod terms last came or left."""
        self.layout = 0
        """Counts the changes after which nothing prepared earlier may be used."""
        self._journal: list[Entry] = []
        self._views: dict[Hashable, Any] = {}
        self._used: dict[str, Ints] = {}
        self._load(pods)

    def fork(self) -> "NodeTable":
        twin = copy.copy(self)
        twin.pods_on, twin.nodes_of = self.pods_on.fork(), self.nodes_of.fork()
        twin.tagged, twin.terms, twin.priorities = self.tagged.fork(), self.terms.fork(), self.priorities.copy()
        twin._used = {resource: sums.copy() for resource, sums in self._used.items()}
        twin.most_used, twin._journal, twin._views = self.most_used.copy(), [], {}
        return twin

    def used(self, resource: str) -> Ints:
        """The sum of each node's requests. The array stays current until the layout changes."""
        sums = self._used.get(resource)
        if sums is None:
            sums = self._used[resource] = np.zeros(self.facts.size, np.int64)
        return sums

    def resources(self) -> Iterable[str]:
        """Those that some placed pod asks for."""
        return [resource for resource, sums in self._used.items() if sums.any()]

    def view(self, key: Hashable, build: Callable[[], View]) -> View:
        found: View | None = self._views.get(key)
        if found is None:
            if len(self._views) >= _REMEMBERED:
                self._views.clear()
            found = self._views[key] = build()
        return found

    def views(self) -> Iterable[Any]:
        """Those that plans have asked for since the table was forked."""
        return self._views.values()

    def changes_since(self, count: int) -> list[Entry] | None:
        """None if the journal does not reach back so far."""
        start = len(self._journal) - self.changes + count
        return self._journal[start:] if start >= 0 else None

    def placed(self, kin: Shape) -> Iterator[tuple[int, int]]:
        """The rows that hold pods of this kin, and how many. Pods on a missing node count nowhere."""
        rows = self.facts.rows
        return ((rows[node], count) for node, count in self.nodes_of[kin].items() if node in rows)

    def add_pod(self, key: str, shape: Shape, node: str) -> None:
        self.pods_on.writable(node)[key] = shape
        nodes = self.nodes_of.writable(shape.kin)
        if not nodes:
            self._index(shape.kin)
        nodes[node] = nodes.get(node, 0) + 1
        self._count(shape, node, 1)

    def remove_pod(self, key: str, node: str) -> None:
        shape = self.pods_on[node][key]
        self.pods_on.discard(node, key)
        if self.nodes_of[shape.kin][node] > 1:
            self.nodes_of.writable(shape.kin)[node] -= 1
        else:
            self.nodes_of.discard(shape.kin, node)
            if not self.nodes_of[shape.kin]:
                self._unindex(shape.kin)
        self._count(shape, node, -1)

    def expect(self, shape: Shape) -> None:
        """Notes the kinds of term that a placed or nominated pod has, which other pods must look out for."""
        for term in shape.terms:
            if (term.role, term.key) not in self.term_kinds:
                self.term_kinds += ((term.role, term.key),)
                self.layout += 1

    def put_node(self, node: Node) -> bool:
        """Returns whether anything that the scheduler reads has changed."""
        row = self.facts.rows.get(node.key)
        if row is not None:
            changed = changed_aspects(self.facts.nodes[row], node)
            if changed:
                self._lay_out(self.facts.replacing(node, changed))
            return bool(changed)
        self._used = {resource: np.append(sums, 0) for resource, sums in self._used.items()}
        self._lay_out(NodeFacts([*self.facts.nodes, node], self.facts.rows | {node.key: self.facts.size}))
        for shape in self.pods_on[node.key].values():
            self._count(shape, node.key, 1)
        return True

    def remove_node(self, name: str) -> None:
        row = self.facts.rows[name]
        self._used = {resource: np.delete(sums, row) for resource, sums in self._used.items()}
        self._lay_out(NodeFacts([*self.facts.nodes[:row], *self.facts.nodes[row + 1 :]]))

    def _lay_out(self, facts: NodeFacts) -> None:
        self.facts = facts
        self.layout += 1
        self._journal, self._views = [], {}

    def _count(self, shape: Shape, node: str, sign: int) -> None:
        row = self.facts.rows.get(node)
        if row is None:
            return
        used, most_used = self._used, self.most_used
        for resource, size in shape.usage.items():
            sums = used[resource] if resource in used else self.used(resource)
            taken = sums[row] = sums[row] + sign * size
            if taken > most_used.get(resource, 0):
                most_used[resource] = int(taken)
        if len(self._journal) >= 2 * _JOURNAL_LENGTH:
            del self._journal[:_JOURNAL_LENGTH]
        self._journal.append((row, shape.kin, sign))
        self.changes += 1
        if shape.terms:
            self.last_with_terms = self.changes

    def _index(self, shape: Shape) -> None:
        self.priorities[shape.priority] += 1
        for tag in shape.tags:
            self.tagged.writable(tag)[shape] = None
        self.expect(shape)
        for term in shape.terms:
            for shelf in term.shelves():
                self.terms.writable(shelf)[term] = None

    def _unindex(self, shape: Shape) -> None:
        self.priorities -= Counter([shape.priority])
        for tag in shape.tags:
            self.tagged.discard(tag, shape)
        for term in shape.terms:
            for shelf in () if self.tagged[term] else term.shelves():
                self.terms.discard(shelf, term)

    def _load(self, pods: Iterable[Pod]) -> None:
        shape_of, pods_on, nodes_of = self.shapes.of, self.pods_on.writable, self.nodes_of.writable
        rows, numbers, shapes = [], [], dict[Shape, int]()
        for pod in pods:
            shape = pods_on(pod.node)[pod.key] = shape_of(pod)
            nodes = nodes_of(shape.kin)
            nodes[pod.node] = nodes.get(pod.node, 0) + 1
            if (row := self.facts.rows.get(pod.node)) is not None:
                rows.append(row)
                numbers.append(shapes.setdefault(shape, len(shapes)))
        for kin in self.nodes_of.groups():
            self._index(kin)
        at, which = np.array([rows, numbers], np.int64)
        for resource in {resource for shape in shapes for resource in shape.usage}:
            sizes = np.array([shape.usage.get(resource, 0) for shape in shapes], np.int64)
            np.add.at(self.used(resource), at, sizes[which])
            self.most_used[resource] = int(self.used(resource).max(initial=0))
