"""NodeAffinity: nodeSelector and required terms choose nodes, and preferred terms rank them."""

from collections.abc import Iterator

import numpy as np

from podplan.model.nodes import Node
from podplan.model.podspec import PodSpec, PreferredNodeTerm
from podplan.model.selectors import NodeSelector, NodeSelectorTerm, Requirement, Selector, equal_to
from podplan.scheduler.arrays import Ints, Mask, Scores, highest
from podplan.scheduler.facts import Aspect, NodeFacts, derived, matching_any, matching_term, selected
from podplan.scheduler.rules import Feasible, Rule, Scorer, Stage, Subject, rejection, some, unsatisfied

NAME = "NodeAffinity"

Selection = tuple[Selector, NodeSelector | None]
"""A pod's nodeSelector and required affinity."""


def selection_of(spec: PodSpec) -> Selection:
    return equal_to(spec.node_selector) if spec.node_selector else (), spec.affinity.node_affinity.required


@derived(Aspect.LABELS)
def excluded(facts: NodeFacts, selection: Selection) -> Mask:
    selector, required = selection
    chosen = selected(facts, selector)
    return ~chosen if required is None else ~(chosen & matching_any(facts, required))


def _named_nodes(required: NodeSelector) -> set[str] | None:
    """The only nodes that can match, if every term names some."""
    union: set[str] = set()
    for term in required.node_selector_terms:
        names = [set(f.values) for f in term.match_fields if f.key == "metadata.name" and f.operator == "In"]
        if not names:
            return None
        union |= set.intersection(*names)
    return union if required.node_selector_terms else None


def rules(subject: Subject) -> Iterator[Rule]:
    facts = subject.facts
    selector, required = selection = selection_of(subject.shape.spec)
    names = _named_nodes(required) if required else None
    if names == set():
        yield rejection(facts, "pod affinity terms conflict", "each node affinity term asks for two node names at once")
    elif names:
        only = f"the pod is meant for {some(sorted(names))} alone"
        reason = unsatisfied([NAME])
        yield Rule(reason=reason, fixed=~facts.named(names), explain=lambda _: only, stage=Stage.NARROWING)
    if added := subject.args(NAME).added_affinity.required:
        yield Rule(
            reason="node(s) didn't match scheduler-enforced node affinity",
            fixed=excluded(facts, ((), added)),
            explain=lambda row: explain_terms("the scheduler profile", added, facts.nodes[row]),
        )
    if selector or required:
        yield Rule(
            reason="node(s) didn't match Pod's node affinity/selector",
            fixed=excluded(facts, selection),
            explain=lambda row: _explain(selection, facts.nodes[row]),
            about=selection,
        )


def _unmet(requirements: Selector, labels: dict[str, str]) -> list[str]:
    def found(requirement: Requirement) -> str:
        return f"{requirement.key}={labels[requirement.key]}" if requirement.key in labels else "no such label"

    return [f"{r}, but the node has {found(r)}" for r in requirements if not r.allows(labels.get(r.key))]


def _unmet_in(term: NodeSelectorTerm, node: Node) -> list[str]:
    if not term.usable:
        return ["a term that is empty or cannot be parsed, and so matches nothing"]
    names = [str(field) for field in term.match_fields if not field.allows(node.name)]
    return _unmet(term.match_expressions, node.labels) + names


def explain_terms(asker: str, required: NodeSelector, node: Node) -> str:
    """Empty if the node matches."""
    unmet = [_unmet_in(term, node) for term in required.node_selector_terms]
    if not all(unmet):
        return ""
    if len(unmet) == 1:
        return f"{asker} needs {', and '.join(unmet[0])}"
    return "; ".join(f"{asker} term {number} needs {', and '.join(term)}" for number, term in enumerate(unmet, 1))


def _explain(selection: Selection, node: Node) -> str:
    selector, required = selection
    parts = [f"nodeSelector needs {unmet}" for unmet in _unmet(selector, node.labels)]
    if required:
        parts.append(explain_terms("node affinity", required, node))
    return "; ".join(filter(None, parts)) or "node affinity has no terms, and so matches nothing"


@derived(Aspect.LABELS)
def _preference(facts: NodeFacts, terms: tuple[PreferredNodeTerm, ...]) -> Ints:
    total = np.zeros(facts.size, np.int64)
    for term in terms:
        total += term.weight * matching_term(facts, term.preference)
    return total


def scorer(subject: Subject) -> Scorer | None:
    terms = subject.shape.spec.affinity.node_affinity.preferred + subject.args(NAME).added_affinity.preferred
    if not terms:
        return None
    if not all(requirement.parses for term in terms for requirement in term.preference.match_expressions):
        subject.view.warnings.add(
            "a preferred node affinity term has a value that kube-scheduler cannot parse. podplan passes over the "
            "term; kube-scheduler fails the pod whenever it has nodes to score",
            subject.shape.kin.example.key,  # the same, whichever of its kin a plan is made for
        )
    preference = _preference(subject.facts, terms)

    def score(feasible: Feasible) -> Scores:
        sums = preference.take(feasible.rows)
        return (100 * sums // max(highest(sums), 1)).astype(np.int32)

    return lambda feasible: feasible.recall(terms, score)
