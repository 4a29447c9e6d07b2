"""The node table: the nodes, the pods on them, and each node's sums of requests. It is kube-scheduler's cache."""

import copy
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeVar, TypeVarTuple

import numpy as np

from podplan.model.index import Index
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.scheduler.arrays import Ints
from podplan.scheduler.cache.devices import DeviceCache
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, changed_node_fields
from podplan.scheduler.cache.shapes import NON_ZERO, PodShape, ShapeCache, TermType

Result = TypeVar("Result")
Args = TypeVarTuple("Args")

_JOURNAL_LENGTH = 1024
_MAX_CACHED = 1024


JournalEntry = tuple[int, PodShape, int]
"""A node's row, a pod's equivalence class, and 1 if the pod was added to the node or -1 if it was removed."""


class NodeTable:
    """The nodes and the pods that hold resources on them.

    Each addition or removal of a pod goes into a journal. Counters and scores read it when they are next used, and
    so update only the nodes that changed.
    """

    def __init__(self, nodes: Iterable[Node], pods: Iterable[Pod], shapes: ShapeCache, devices: DeviceCache) -> None:
        self.nodes = NodeArrays(nodes)
        self.devices = devices
        self.pods_on: Index[str, str, PodShape] = Index()
        """By node name and pod key, each pod's shape."""
        self.nodes_of: Index[PodShape, str, int] = Index()
        """By equivalence class and node name, the number of pods."""
        self.classes_by_key: Index[Hashable, PodShape, None] = Index()
        """The placed equivalence classes, under each of their `index_keys`."""
        self.topology_keys: dict[TermType, tuple[str, ...]] = dict.fromkeys(TermType, ())
        """The topology keys in the terms of all pods that have been placed or nominated."""
        self.selected_labels: frozenset[str] = frozenset()
        """The label keys in the selectors of those terms."""
        self.priorities: Counter[int] = Counter()
        """By priority, the number of placed equivalence classes."""
        self.peak_used: dict[str, int] = {}
        """By resource, an amount that no node's sum exceeds. It is not lowered when a pod is removed."""
        self.generation = 0
        """The number of journal entries so far."""
        self.terms_generation = 0
        """The generation at which a pod with affinity terms was last added or removed."""
        self._used: dict[str, Ints] = {}
        self._used_by_priority: dict[tuple[int, str], Ints] = {}
        self._drop_cached()
        self._load(pods, shapes)

    def fork(self, devices: DeviceCache) -> "NodeTable":
        fork = copy.copy(self)
        fork.devices = devices
        fork.pods_on = self.pods_on.fork()
        fork.nodes_of = self.nodes_of.fork()
        fork.classes_by_key = self.classes_by_key.fork()
        fork.topology_keys = self.topology_keys.copy()
        fork.priorities = self.priorities.copy()
        fork.peak_used = self.peak_used.copy()
        fork._replace_sums(np.ndarray.copy)
        return fork

    def used(self, resource: str) -> Ints:
        """Return each node's sum of requests. The array stays current until a node is added or removed."""
        if resource not in self._used:
            self._used[resource] = np.zeros(len(self.nodes), np.int64)
        return self._used[resource]

    def used_below(self, priority: int, resource: str) -> Ints:
        """Return each node's sum of requests by pods of a lower priority."""
        total = np.zeros(len(self.nodes), np.int64)
        for other in self.priorities:
            if other < priority and (other, resource) in self._used_by_priority:
                total += self._used_by_priority[other, resource]
        return total

    def resources(self) -> list[str]:
        """Return the resources that some placed pod uses."""
        return [resource for resource, sums in self._used.items() if sums.any()]

    def cached(self, build: Callable[["NodeTable", *Args], Result], *args: *Args) -> Result:
        """Return `build(self, *args)`, and keep it until a node is added, removed or resized."""
        result: Result = self._cached(build, *args)
        return result

    def journal_since(self, generation: int, limit: int) -> list[JournalEntry] | None:
        """Return the later entries, or None if they are more than `limit` or the journal no longer has them all."""
        count = self.generation - generation
        if count > limit or count > len(self._journal):
            return None
        return self._journal[len(self._journal) - count :]

    def classes_under(self, index_keys: Iterable[Hashable]) -> Collection[PodShape]:
        """Return the placed equivalence classes that have any of these index keys."""
        classes: dict[PodShape, None] = {}
        for key in index_keys:
            if key in self.classes_by_key:
                classes.update(self.classes_by_key[key])
        return classes

    def placed(self, equivalence_class: PodShape) -> Iterator[tuple[int, int]]:
        """Yield each row that holds pods of a class, with their number. Pods on a missing node count nowhere."""
        rows = self.nodes.rows
        for node, count in self.nodes_of[equivalence_class].items():
            if node in rows:
                yield rows[node], count

    def add_pod(self, key: str, shape: PodShape, node: str) -> None:
        self._add_usage(shape, node, 1)
        self._add_shape(key, shape, node)

    def remove_pod(self, key: str, node: str) -> None:
        self._add_usage(self.pods_on[node][key], node, -1)
        self._remove_shape(key, node)

    def update_pod(self, key: str, shape: PodShape, node: str) -> None:
        """Give a pod another shape with the same usage and priority, as when it begins to terminate."""
        self.priorities[shape.priority] += 1  # so that the sums of its priority are not dropped in between
        self._remove_shape(key, node)
        self._add_shape(key, shape, node)
        self.priorities[shape.priority] -= 1

    def add_terms(self, shape: PodShape) -> None:
        """Record the keys in a placed or nominated pod's affinity terms, so that other pods are checked for them."""
        for term in shape.terms:
            if term.key not in self.topology_keys[term.type]:
                self.topology_keys[term.type] += (term.key,)
            for requirement in term.selector or ():
                if requirement.key not in self.selected_labels:
                    self.selected_labels |= {requirement.key}

    def add_node(self, node: Node) -> None:
        self.nodes = self.nodes.with_added(node)
        self._replace_sums(lambda sums: np.append(sums, 0))
        for shape in self.pods_on[node.key].values():  # its pods may have been seen first
            self._add_usage(shape, node.key, 1)
            self._add_to_journal(shape, node.key, 1)

    def update_node(self, node: Node) -> NodeField:
        """Replace the node of this name, and return the fields that changed."""
        changed = changed_node_fields(self.nodes[self.nodes.rows[node.key]], node)
        self.nodes = self.nodes.with_updated(node, changed)
        if NodeField.ALLOCATABLE in changed:
            self._drop_cached()
        return changed

    def remove_node(self, name: str) -> None:
        row = self.nodes.rows[name]
        self.nodes = self.nodes.without(name)
        self._replace_sums(lambda sums: np.delete(sums, row))

    def _replace_sums(self, change: Callable[[Ints], Ints]) -> None:
        self._used = {key: change(sums) for key, sums in self._used.items()}
        self._used_by_priority = {key: change(sums) for key, sums in self._used_by_priority.items()}
        self._drop_cached()

    def _drop_cached(self) -> None:
        self._journal: list[JournalEntry] = []
        self._cached: Callable[..., Any] = lru_cache(_MAX_CACHED)(lambda build, *args: build(self, *args))

    def _used_at(self, priority: int, resource: str) -> Ints:
        if (priority, resource) not in self._used_by_priority:
            self._used_by_priority[priority, resource] = np.zeros(len(self.nodes), np.int64)
        return self._used_by_priority[priority, resource]

    def _add_shape(self, key: str, shape: PodShape, node: str) -> None:
        self.pods_on.writable(node)[key] = shape
        counts = self.nodes_of.writable(shape.equivalence_class)
        if not counts:
            self._index(shape.equivalence_class)
        counts[node] = counts.get(node, 0) + 1
        self._add_to_journal(shape, node, 1)

    def _remove_shape(self, key: str, node: str) -> None:
        shape = self.pods_on[node][key]
        equivalence_class = shape.equivalence_class
        self.pods_on.discard(node, key)
        self._add_to_journal(shape, node, -1)
        if self.nodes_of[equivalence_class][node] > 1:
            self.nodes_of.writable(equivalence_class)[node] -= 1
        else:
            self.nodes_of.discard(equivalence_class, node)
            if equivalence_class not in self.nodes_of:
                self._unindex(equivalence_class)

    def _add_usage(self, shape: PodShape, node: str, sign: int) -> None:
        """Add a pod to its node's sums, or subtract it."""
        row = self.nodes.rows.get(node)
        if row is None:
            return
        for resource, size in shape.usage.items():
            sums = self.used(resource)
            used = sums[row] = sums.item(row) + sign * size
            if used > self.peak_used.get(resource, 0):
                self.peak_used[resource] = used
        self._used_at(shape.priority, "pods")[row] += sign
        for resource, size in shape.requests.items():
            self._used_at(shape.priority, resource)[row] += sign * size

    def _add_to_journal(self, shape: PodShape, node: str, sign: int) -> None:
        row = self.nodes.rows.get(node)
        if row is None:
            return
        if len(self._journal) >= 2 * _JOURNAL_LENGTH:
            del self._journal[:_JOURNAL_LENGTH]
        self._journal.append((row, shape.equivalence_class, sign))
        self.generation += 1
        if shape.terms:
            self.terms_generation = self.generation

    def _index(self, equivalence_class: PodShape) -> None:
        self.priorities[equivalence_class.priority] += 1
        for key in equivalence_class.index_keys:
            self.classes_by_key.writable(key)[equivalence_class] = None
        self.add_terms(equivalence_class)

    def _unindex(self, equivalence_class: PodShape) -> None:
        self.priorities[equivalence_class.priority] -= 1
        if not self.priorities[equivalence_class.priority]:
            del self.priorities[equivalence_class.priority]
            for resource in self._used:
                self._used_by_priority.pop((equivalence_class.priority, resource), None)
        for key in equivalence_class.index_keys:
            self.classes_by_key.discard(key, equivalence_class)

    def _load(self, pods: Iterable[Pod], shapes: ShapeCache) -> None:
        """Add many pods at once. Their requests are summed as arrays, which is much faster than `add_pod`."""
        rows: list[int] = []
        shape_numbers: list[int] = []
        numbered: dict[PodShape, int] = {}
        for pod in pods:
            shape = self.pods_on.writable(pod.node)[pod.key] = shapes.of(pod, self.devices.claims_of(pod))
            counts = self.nodes_of.writable(shape.equivalence_class)
            counts[pod.node] = counts.get(pod.node, 0) + 1
            if pod.node in self.nodes.rows:
                rows.append(self.nodes.rows[pod.node])
                shape_numbers.append(numbered.setdefault(shape, len(numbered)))
        for equivalence_class in self.nodes_of:
            self._index(equivalence_class)

        pod_rows, pod_shapes = np.array([rows, shape_numbers], np.int64)
        priorities = np.array([shape.priority for shape in numbered], np.int64)[pod_shapes]
        for resource in dict.fromkeys(resource for shape in numbered for resource in shape.usage):
            sizes = np.array([shape.usage.get(resource, 0) for shape in numbered], np.int64)[pod_shapes]
            np.add.at(self.used(resource), pod_rows, sizes)
            self.peak_used[resource] = int(self.used(resource).max(initial=0))
            if resource not in NON_ZERO.values():
                for priority in self.priorities:
                    chosen = priorities == priority
                    np.add.at(self._used_at(priority, resource), pod_rows[chosen], sizes[chosen])
