"""Which nodes match a selector, and which have taints that a pod does not tolerate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from podplan.model.podspec import PodSpec, PreferredNodeTerm
from podplan.model.selectors import NodeSelector, NodeSelectorTerm, Requirement, Selector, equal_to
from podplan.model.taints import HARD_EFFECTS, Taint, Toleration, untolerated
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, cached, label_column, taint_column


class RequiredNodeAffinity(NamedTuple):
    """A pod's nodeSelector and its required node affinity. A node must match both."""

    node_selector: Selector
    required: NodeSelector | None

    @property
    def requirements(self) -> list[Requirement]:
        """Every requirement on labels, from all the terms."""
        terms = self.required.node_selector_terms if self.required else ()
        return [*self.node_selector, *(requirement for term in terms for requirement in term.match_expressions)]


def required_node_affinity(spec: PodSpec) -> RequiredNodeAffinity:
    return RequiredNodeAffinity(equal_to(spec.node_selector), spec.affinity.node_affinity.required)


@cached(NodeField.LABELS)
def matching_requirement(nodes: NodeArrays, requirement: Requirement) -> Mask:
    column = label_column(nodes, requirement.key)
    if requirement.operator != "In":
        return column.where(requirement.allows)
    # The values are looked up and not tested, because a hostname column has as many as there are nodes.
    allowed = np.zeros(column.absent_code + 1, np.bool_)
    allowed[[column.code_of[value] for value in requirement.values if value in column.code_of]] = True
    return allowed.take(column.codes)


def matching_selector(nodes: NodeArrays, selector: Selector) -> Mask:
    mask = nodes.full(True)
    for requirement in selector:
        mask &= matching_requirement(nodes, requirement)
    return mask


def matching_term(nodes: NodeArrays, term: NodeSelectorTerm) -> Mask:
    if not term.usable:
        return nodes.full(False)
    mask = matching_selector(nodes, term.match_expressions)
    for field in term.match_fields:
        named = nodes.named(field.values if field.key == "metadata.name" else ())
        mask &= named if field.operator == "In" else ~named
    return mask


@cached(NodeField.LABELS)
def preference_weights(nodes: NodeArrays, terms: tuple[PreferredNodeTerm, ...]) -> Ints:
    """Return each node's sum of the weights of the terms that it matches."""
    weights = np.zeros(len(nodes), np.int64)
    for term in terms:
        weights += term.weight * matching_term(nodes, term.preference)
    return weights


@cached(NodeField.LABELS)
def not_matching_affinity(nodes: NodeArrays, affinity: RequiredNodeAffinity) -> Mask:
    matching = matching_selector(nodes, affinity.node_selector)
    if affinity.required is not None:
        any_term = nodes.full(False)
        for term in affinity.required.node_selector_terms:
            any_term |= matching_term(nodes, term)
        matching &= any_term
    return ~matching


def with_taint(nodes: NodeArrays, test: Callable[[Taint], bool]) -> Mask:
    """Return a mask of the nodes that have a taint which passes a test."""
    return taint_column(nodes).where(lambda taints: any(map(test, taints or ())))


@cached(NodeField.TAINTS)
def with_untolerated_taint(
    nodes: NodeArrays, tolerations: tuple[Toleration, ...], effects: tuple[str, ...] = HARD_EFFECTS
) -> Mask:
    return with_taint(nodes, lambda taint: bool(untolerated([taint], tolerations, effects)))
