"""The nodes as arrays: everything that does not depend on the pods that they hold."""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from enum import IntFlag, auto
from functools import lru_cache, wraps
from operator import attrgetter
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, TypeVarTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from podplan.model.nodes import Node
from podplan.model.quantities import Amounts
from podplan.model.taints import Taint
from podplan.scheduler.arrays import LARGEST_AMOUNT, Ints, Mask

Args = ParamSpec("Args")
ReadArgs = TypeVarTuple("ReadArgs")
Result = TypeVar("Result")
Number = TypeVar("Number", bound=np.generic)
Value = TypeVar("Value", bound=Hashable)

_MAX_CACHED_RESULTS = 4096
_ALLOCATABLE = attrgetter("allocatable")


class NodeField(IntFlag):
    """The parts of a Node that change separately."""

    NONE = 0
    LABELS = auto()
    TAINTS = auto()
    UNSCHEDULABLE = auto()
    ALLOCATABLE = auto()
    IMAGES = auto()
    FEATURES = auto()
    """The kubelet's version and its declared features."""
    OTHER = auto()
    """Annotations, conditions and the rest. Every write counts as a change of these."""
    ALL = LABELS | TAINTS | UNSCHEDULABLE | ALLOCATABLE | IMAGES | FEATURES | OTHER


def changed_node_fields(old: Node, new: Node) -> NodeField:
    changed = NodeField.OTHER
    if old.labels != new.labels:
        changed |= NodeField.LABELS
    if old.spec.taints != new.spec.taints:
        changed |= NodeField.TAINTS
    if old.spec.unschedulable != new.spec.unschedulable:
        changed |= NodeField.UNSCHEDULABLE
    if old.allocatable != new.allocatable:
        changed |= NodeField.ALLOCATABLE
    if old.status.images != new.status.images:
        changed |= NodeField.IMAGES
    if old.status.declared_features != new.status.declared_features or old.status.node_info != new.status.node_info:
        changed |= NodeField.FEATURES
    return changed


@lru_cache(_MAX_CACHED_RESULTS)
def _shared(taints: tuple[Taint, ...]) -> tuple[Taint, ...]:
    """Return one object for all equal lists of taints, which are then quick to compare."""
    return taints


def _taints_without_times(node: Node) -> tuple[Taint, ...]:
    """Return the node's taints without `timeAdded`, so that nodes that were tainted in turn compare equal."""
    return _shared(tuple(replace(taint, time_added=None) for taint in node.spec.taints))


def _label(node: Node, key: str) -> str | None:
    return node.metadata.labels.get(key)


def _spliced(values: list[Result], row: int, new: list[Result]) -> list[Result]:
    """Return a copy in which `new` takes the place of one row."""
    spliced = values.copy()
    spliced[row : row + 1] = new
    return spliced


class NodeArrays:
    """The nodes in row order, with the arrays that have been computed from them.

    It is immutable, so forks share it. A change returns a new one, which reads only the changed node and keeps every
    array that does not depend on the changed fields.
    """

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._nodes = list(nodes)
        self.rows = {node.key: row for row, node in enumerate(self._nodes)}
        """By the node's name, in row order."""
        self._values: dict[tuple[Callable[..., Any], tuple[Any, ...]], list[Any]] = {}
        self.caches: dict[int, dict[Hashable, Any]] = {}
        """The results of `cached` functions, by the bits of the fields that they depend on."""

    def __len__(self) -> int:
        return len(self._nodes)

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes)

    def __getitem__(self, row: int) -> Node:
        return self._nodes[row]

    def each(self, read: Callable[[Node, *ReadArgs], Result], *args: *ReadArgs) -> list[Result]:
        """Return `read(node, *args)` for each node. Later changes read only the changed node. Do not modify it."""
        if (read, args) not in self._values:
            self._values[read, args] = [read(node, *args) for node in self._nodes]
        return self._values[read, args]

    @property
    def taints(self) -> list[tuple[Taint, ...]]:
        return self.each(_taints_without_times)

    @property
    def amounts(self) -> list[Amounts]:
        return self.each(_ALLOCATABLE)

    def full(self, value: bool) -> Mask:
        """Return a new mask of all nodes, or of none."""
        mask = np.zeros(len(self._nodes), np.bool_)  # several times faster than np.full
        return ~mask if value else mask

    def where(self, mask: Mask) -> list[Node]:
        """Return the nodes that are set in a mask."""
        return [self._nodes[row] for row in mask.nonzero()[0].tolist()]

    def named(self, names: Iterable[str]) -> Mask:
        """Return a new mask of the nodes with these names. Unknown names are ignored."""
        mask = self.full(False)
        mask[[self.rows[name] for name in names if name in self.rows]] = True
        return mask

    def with_updated(self, node: Node, changed: NodeField) -> "NodeArrays":
        updated = self._replace_row(self.rows[node.key], [node])
        updated.caches = {fields: cache for fields, cache in self.caches.items() if not fields & changed.value}
        return updated

    def with_added(self, node: Node) -> "NodeArrays":
        """Return the nodes with this one in a new last row."""
        added = self._replace_row(len(self), [node])
        added.rows = self.rows | {node.key: len(self)}
        return added

    def without(self, name: str) -> "NodeArrays":
        """Return the other nodes. Later rows move up, so that no mask ever has an entry for a missing node."""
        others = self._replace_row(self.rows[name], [])
        others.rows = {node.key: row for row, node in enumerate(others)}
        return others

    def _replace_row(self, row: int, nodes: list[Node]) -> "NodeArrays":
        new = copy.copy(self)
        new._nodes, new._values = _spliced(self._nodes, row, nodes), {}
        for (read, args), values in self._values.items():
            changed = [read(node, *args) for node in nodes]
            new._values[read, args] = values if values[row : row + 1] == changed else _spliced(values, row, changed)
        new.caches = {}
        return new


def cached(
    fields: NodeField,
) -> Callable[[Callable[Concatenate[NodeArrays, Args], Result]], Callable[Concatenate[NodeArrays, Args], Result]]:
    """Cache a function of the nodes until a node is added or removed, or one of these fields changes.

    Pass its arguments by position. Its results are shared, so do not modify them.
    """
    bits = fields.value

    def decorate(
        compute: Callable[Concatenate[NodeArrays, Args], Result],
    ) -> Callable[Concatenate[NodeArrays, Args], Result]:
        @wraps(compute)
        def lookup(nodes: NodeArrays, /, *args: Args.args, **kwargs: Args.kwargs) -> Result:
            try:
                result: Result = nodes.caches[bits][compute, args]
            except KeyError:
                result = compute(nodes, *args, **kwargs)
                # An lru_cache would key on the NodeArrays, and so miss after every change to any node.
                cache = nodes.caches.setdefault(bits, {})
                if len(cache) >= _MAX_CACHED_RESULTS:
                    cache.clear()
                cache[compute, args] = result
            return result

        return lookup

    return decorate


class Column(Generic[Value]):
    """One value for each node, such as a label's, stored as an index into the distinct values.

    That index is the value's code. The code after the last value stands for a node that has no value.
    """

    def __init__(self, values: Sequence[Value | None]) -> None:
        self.values = [value for value in dict.fromkeys(values) if value is not None]
        self.absent_code = len(self.values)
        self.code_of: dict[Value | None, int] = {value: code for code, value in enumerate([*self.values, None])}
        self.codes: Ints = np.fromiter(map(self.code_of.__getitem__, values), np.int64, len(values))
        self.present: Mask = self.codes != self.absent_code

    @property
    def has_shared_values(self) -> bool:
        """True if some nodes have the same value, as with zones and unlike with hostnames."""
        return len(self.values) < int(np.count_nonzero(self.present))

    def where(self, test: Callable[[Value | None], bool]) -> Mask:
        """Return a mask of the nodes whose value passes a test, which runs once for each distinct value."""
        return np.array([test(value) for value in self.code_of], np.bool_).take(self.codes)

    def by_node(self, by_code: NDArray[Number]) -> NDArray[Number]:
        """Turn an array with an entry for each code into one with an entry for each node."""
        if self.absent_code == len(self.codes):  # every node has a value of its own, so the codes are the rows
            return by_code[:-1]
        return by_code.take(self.codes)


@cached(NodeField.LABELS)
def label_column(nodes: NodeArrays, key: str) -> Column[str]:
    return Column(nodes.each(_label, key))


@cached(NodeField.TAINTS)
def taint_column(nodes: NodeArrays) -> Column[tuple[Taint, ...]]:
    return Column(nodes.taints)


@cached(NodeField.ALLOCATABLE)
def allocatable(nodes: NodeArrays, resource: str) -> Ints:
    amounts = np.array([amounts.get(resource, 0) for amounts in nodes.amounts], np.float64)  # floats cannot overflow
    return amounts.clip(0, LARGEST_AMOUNT).astype(np.int64)
