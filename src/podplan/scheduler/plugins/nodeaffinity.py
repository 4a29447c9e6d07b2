"""NodeAffinity: nodeSelector and required terms reject nodes, and preferred terms rank them."""

from collections.abc import Iterator

from podplan.model.base import Labels, Part
from podplan.model.nodes import Node
from podplan.model.podspec import NodeAffinity, PreferredNodeTerm
from podplan.model.selectors import NodeSelector, NodeSelectorTerm, Selector
from podplan.model.words import some
from podplan.scheduler.cache.matching import (
    RequiredNodeAffinity,
    not_matching_affinity,
    preference_weights,
    required_node_affinity,
)
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, cached
from podplan.scheduler.filters import Filter, Stage, StaticFilter, reject_pod
from podplan.scheduler.framework import PluginContext, PodField, Reads, SchedulerPlugin
from podplan.scheduler.scorers import Scorer, StaticScorer, percent_of_highest

_REASON = "node(s) didn't match Pod's node affinity/selector"
_UNPARSABLE_TERM = (
    "a preferred node affinity term has a value that kube-scheduler cannot parse. podplan passes over the term; "
    "kube-scheduler fails the pod whenever it has nodes to score"
)


class NodeAffinityArgs(Part, frozen=True):
    added_affinity: NodeAffinity = NodeAffinity()


def _named_nodes(required: NodeSelector | None) -> set[str] | None:
    """Return the only nodes that can match, if every term names some with matchFields."""
    if required is None or not required.node_selector_terms:
        return None
    union: set[str] = set()
    for term in required.node_selector_terms:
        names = [set(f.values) for f in term.match_fields if f.key == "metadata.name" and f.operator == "In"]
        if not names:
            return None
        union |= set.intersection(*names)
    return union


def _unmet(requirements: Selector, labels: Labels) -> list[str]:
    unmet = []
    for requirement in requirements:
        value = labels.get(requirement.key)
        if not requirement.allows(value):
            found = "no such label" if value is None else f"{requirement.key}={value}"
            unmet.append(f"{requirement}, but the node has {found}")
    return unmet


def _unmet_in_term(term: NodeSelectorTerm, node: Node) -> list[str]:
    if not term.usable:
        return ["a term that is empty or cannot be parsed, and so matches nothing"]
    names = [str(field) for field in term.match_fields if not field.allows(node.name)]
    return _unmet(term.match_expressions, node.labels) + names


def explain_terms(subject: str, required: NodeSelector, node: Node) -> str:
    """Return what each term needs that the node lacks, or "" if it matches. `subject` is whose terms they are."""
    unmet = [_unmet_in_term(term, node) for term in required.node_selector_terms]
    if not all(unmet):
        return ""
    if len(unmet) == 1:
        return f"{subject} needs {', and '.join(unmet[0])}"
    return "; ".join(f"{subject} term {number} needs {', and '.join(term)}" for number, term in enumerate(unmet, 1))


def _explain(affinity: RequiredNodeAffinity, node: Node) -> str:
    parts = [f"nodeSelector needs {unmet}" for unmet in _unmet(affinity.node_selector, node.labels)]
    if affinity.required:
        parts.append(explain_terms("node affinity", affinity.required, node))
    return "; ".join(filter(None, parts)) or "node affinity has no terms, and so matches nothing"


@cached(NodeField.LABELS)
def _scorer(nodes: NodeArrays, terms: tuple[PreferredNodeTerm, ...]) -> Scorer:
    return StaticScorer(preference_weights(nodes, terms), percent_of_highest)


class NodeAffinityPlugin(SchedulerPlugin):
    name = "NodeAffinity"
    args_type = NodeAffinityArgs
    args: NodeAffinityArgs
    reads = Reads(PodField.TEMPLATE, NodeField.LABELS, kinds=())
    default_weight = 2
    cause_if_running = "a changed label: the node was relabelled after the pod was placed"

    def filters(self, context: PluginContext) -> Iterator[Filter]:
        nodes, affinity = context.nodes, required_node_affinity(context.pod.spec)
        names = _named_nodes(affinity.required)
        if names == set():
            explanation = "each node affinity term asks for two node names at once"
            yield reject_pod(nodes, "pod affinity terms conflict", explanation)
        elif names:
            reason = f"node(s) didn't satisfy plugin(s) [{self.name}]"
            explanation = f"the pod is meant for {some(sorted(names))} alone"
            yield StaticFilter(reason, ~nodes.named(names), explanation, Stage.NODE_NAMES)
        if added := self.args.added_affinity.required:
            yield StaticFilter(
                "node(s) didn't match scheduler-enforced node affinity",
                not_matching_affinity(nodes, RequiredNodeAffinity((), added)),
                lambda row: explain_terms("the scheduler profile", added, nodes[row]),
            )
        if affinity.node_selector or affinity.required:
            yield StaticFilter(
                _REASON, not_matching_affinity(nodes, affinity), lambda row: _explain(affinity, nodes[row])
            )

    def scorer(self, context: PluginContext) -> Scorer | None:
        terms = context.pod.spec.affinity.node_affinity.preferred + self.args.added_affinity.preferred
        if not all(requirement.parses for term in terms for requirement in term.preference.match_expressions):
            context.warnings.append(_UNPARSABLE_TERM)
        return _scorer(context.nodes, terms) if terms else None
