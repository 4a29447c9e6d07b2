"""The nodes as arrays: everything that does not depend on the pods they hold."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Flag, auto
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from podplan.model.nodes import Node
from podplan.model.quantities import amount
from podplan.model.selectors import NodeSelector, NodeSelectorTerm, Requirement, Selector
from podplan.model.taints import Taint
from podplan.scheduler.arrays import LARGEST_AMOUNT, Ints, Mask

Args = ParamSpec("Args")
Result = TypeVar("Result")
Entry = TypeVar("Entry", bound=np.generic)
Value = TypeVar("Value", bound=Hashable)

_REMEMBERED = 1024


class Aspect(Flag):
    LABELS = auto()
    TAINTS = auto()
    RESOURCES = auto()
    IMAGES = auto()


def changed_aspects(old: Node, new: Node) -> Aspect:
    changed = Aspect(0)
    if old.labels != new.labels:
        changed |= Aspect.LABELS
    if old.spec != new.spec:
        changed |= Aspect.TAINTS
    if old.allocatable != new.allocatable:
        changed |= Aspect.RESOURCES
    if old.status.images != new.status.images:
        changed |= Aspect.IMAGES
    return changed


class NodeFacts:
    """Immutable but for its memory of derived arrays, so forks share it."""

    def __init__(self, nodes: Sequence[Node], rows: dict[str, int] | None = None) -> None:
        self.nodes = nodes
        self.size = len(nodes)
        self.rows = rows or {node.key: row for row, node in enumerate(nodes)}
        self.memory: dict[Hashable, dict[Hashable, Any]] = {}
        self.sources: dict[Hashable, Aspect] = {}

    def replacing(self, node: Node, changed: Aspect) -> "NodeFacts":
        nodes = list(self.nodes)
        nodes[self.rows[node.key]] = node
        facts = NodeFacts(nodes, self.rows)
        facts.sources = {name: aspects for name, aspects in self.sources.items() if not aspects & changed}
        facts.memory = {name: self.memory[name].copy() for name in facts.sources}
        return facts

    def full(self, value: bool) -> Mask:
        return np.ones(self.size, np.bool_) if value else np.zeros(self.size, np.bool_)

    def where(self, mask: Mask) -> list[Node]:
        return [self.nodes[row] for row in mask.nonzero()[0].tolist()]

    def named(self, names: Iterable[str]) -> Mask:
        mask = self.full(False)
        mask[[self.rows[name] for name in names if name in self.rows]] = True
        return mask


def derived(
    aspects: Aspect,
) -> Callable[[Callable[Concatenate[NodeFacts, Args], Result]], Callable[Concatenate[NodeFacts, Args], Result]]:
    """Remembers a function's results until one of these aspects of a node changes. Never write to them."""

    def decorate(
        compute: Callable[Concatenate[NodeFacts, Args], Result],
    ) -> Callable[Concatenate[NodeFacts, Args], Result]:
        @wraps(compute)
        def recall(facts: NodeFacts, /, *args: Args.args, **kwargs: Args.kwargs) -> Result:
            try:
                result: Result = facts.memory[compute][args]
            except KeyError:
                result = compute(facts, *args, **kwargs)
                if len(facts.memory.get(compute, ())) % _REMEMBERED == 0:
                    facts.memory[compute], facts.sources[compute] = {}, aspects
                facts.memory[compute][args] = result
            return result

        return recall

    return decorate


class Column(Generic[Value]):
    """One value for each node, stored as codes into the few distinct ones. Absence has the last code."""

    def __init__(self, values: Sequence[Value | None]) -> None:
        self.values = [value for value in dict.fromkeys(values) if value is not None]
        self.absent = len(self.values)
        self.code_of: dict[Value | None, int] = {value: code for code, value in enumerate([*self.values, None])}
        self.codes: Ints = np.array([self.code_of[value] for value in values], np.int64)
        self.present: Mask = self.codes != self.absent
        self.one_node_each = self.absent == len(values)

    def where(self, test: Callable[[Value | None], bool]) -> Mask:
        return np.array([test(value) for value in self.code_of], np.bool_).take(self.codes)

    def spread(self, per_value: NDArray[Entry]) -> NDArray[Entry]:
        """From an entry for each code to an entry for each node."""
        return per_value[:-1] if self.one_node_each else per_value.take(self.codes)


@derived(Aspect.LABELS)
def label_column(facts: NodeFacts, key: str) -> Column[str]:
    return Column([node.metadata.labels.get(key) for node in facts.nodes])


@derived(Aspect.TAINTS)
def taint_column(facts: NodeFacts) -> Column[tuple[Taint, ...]]:
    return Column([node.spec.taints for node in facts.nodes])


@derived(Aspect.RESOURCES)
def allocatable(facts: NodeFacts, resource: str) -> Ints:
    offers = (node.status.allocatable or node.status.capacity for node in facts.nodes)
    sizes = [amount(resource, offer.get(resource, 0)) for offer in offers]
    return np.array([max(0, min(size, LARGEST_AMOUNT)) for size in sizes], np.int64)


@derived(Aspect.LABELS)
def meeting(facts: NodeFacts, requirement: Requirement) -> Mask:
    column = label_column(facts, requirement.key)
    if requirement.operator != "In":
        return column.where(requirement.allows)
    # Looked up, not tested: a hostname column has as many values as there are nodes.
    allowed = np.zeros(column.absent + 1, np.bool_)
    allowed[[column.code_of[value] for value in requirement.values if value in column.code_of]] = True
    return allowed.take(column.codes)


def selected(facts: NodeFacts, selector: Selector) -> Mask:
    mask = facts.full(True)
    for requirement in selector:
        mask &= meeting(facts, requirement)
    return mask


def matching_term(facts: NodeFacts, term: NodeSelectorTerm) -> Mask:
    if not term.usable:
        return facts.full(False)
    mask = selected(facts, term.match_expressions)
    for field in term.match_fields:
        named = facts.named(field.values if field.key == "metadata.name" else ())
        mask &= named if field.operator == "In" else ~named
    return mask


def matching_any(facts: NodeFacts, selector: NodeSelector) -> Mask:
    mask = facts.full(False)
    for term in selector.node_selector_terms:
        mask |= matching_term(facts, term)
    return mask
