"""InterPodAffinity: places pods in, or away from, the domains of other pods. The terms of both pods count."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from podplan.model.base import Count, Part
from podplan.model.nodes import HOSTNAME
from podplan.model.policies import Namespace
from podplan.model.selectors import Selector, describe, selects
from podplan.model.words import some
from podplan.scheduler.arrays import Ints, Mask, Scores, highest, lowest
from podplan.scheduler.bounds import UNAFFECTED, ConflictBound, FilterBound, MovingPods, depends_on_binding
from podplan.scheduler.cache.counters import PodCounter, PodQuery, selector_keys
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.cache.shapes import AffinityTerm, PodShape, TermType
from podplan.scheduler.cache.table import NodeTable
from podplan.scheduler.cache.topology import domains_of
from podplan.scheduler.filters import ExistingAntiAffinityFilter, Filter, PodAffinityFilter, PodAntiAffinityFilter
from podplan.scheduler.framework import PluginContext, PodField, Reads, SchedulerPlugin
from podplan.scheduler.inputs import PluginInputs
from podplan.scheduler.scorers import MAX_NODE_SCORE, FeasibleNodes, Scorer


class InterPodAffinityArgs(Part, frozen=True):
    hard_pod_affinity_weight: Count = 1
    ignore_preferred_terms_of_existing_pods: bool = False


class _PodSelector(NamedTuple):
    """A term's label selector, with its namespaces resolved."""

    selector: Selector | None
    namespaces: frozenset[str] | None
    """None stands for every namespace."""


class _PodsMatchingAll(PodQuery, frozen=True):
    """Counts the pods that match all of these selectors."""

    selectors: tuple[_PodSelector, ...]

    def weight(self, shape: PodShape) -> int:
        return all(
            (namespaces is None or shape.namespace in namespaces) and selects(selector, shape.labels)
            for selector, namespaces in self.selectors
        )

    def index_keys(self, table: NodeTable) -> Iterable[Hashable]:
        return selector_keys(table, *self.selectors[0])


class MatchingTerms(PodQuery, frozen=True):
    """Sums the weights of placed pods' terms that have one type and topology key, and that match the incoming pod."""

    NEEDS_AFFINITY_TERMS = True

    type: TermType
    key: str
    namespace: str
    namespace_labels: tuple[tuple[str, str], ...]
    labels: tuple[tuple[str, str], ...]

    def weight(self, shape: PodShape) -> int:
        total = 0
        for term, weight in shape.terms.items():
            if term.type is self.type and term.key == self.key:
                total += weight * term.matches(self.namespace, dict(self.namespace_labels), dict(self.labels))
        return total

    def index_keys(self, table: NodeTable) -> Iterable[Hashable]:
        return [(self.type, self.key, label) for label in (None, *self.labels)]


def _matching_pods(context: PluginContext, terms: Iterable[AffinityTerm]) -> _PodsMatchingAll:
    selectors = []
    for term in terms:
        namespaces: frozenset[str] | None = term.namespaces
        if term.namespace_selector is not None:
            tried_on_no_labels = context.view.behaviours.namespace_selector_tried_on_no_labels
            if not term.namespace_selector or (tried_on_no_labels and selects(term.namespace_selector, {})):
                namespaces = None
            else:
                known = context.view.all(Namespace)
                namespaces = term.namespaces | {
                    one.name for one in known if selects(term.namespace_selector, one.labels)
                }
        selectors.append(_PodSelector(term.selector, namespaces))
    return _PodsMatchingAll(tuple(selectors))


class _TermQueries(NamedTuple):
    queries: list[MatchingTerms]
    index_keys: list[Hashable]
    """Those of all the queries."""


class _ExistingTerms:
    """Finds the terms of placed pods that match the incoming pod."""

    def __init__(self, context: PluginContext) -> None:
        self._pod = context.pod
        namespace = context.view.get(Namespace, "", context.pod.namespace)
        self._namespace_labels = tuple(namespace.labels.items()) if namespace else ()
        self._queries: dict[Hashable, _TermQueries] = {}

    def counters(self, scope: NodeScope, term_type: TermType) -> dict[str, PodCounter]:
        """Return, by topology key, the sums of the weights of the terms of one type."""
        queries = self._queries_for(scope.table, term_type).queries
        return {query.key: scope.counter(query, domains_of(scope.nodes, query.key)) for query in queries}

    def may_match(self, scope: NodeScope, term_type: TermType) -> bool:
        """Return False if no placed pod has a term of this type that matches. It is quicker than `counters`."""
        return not scope.table.classes_by_key.keys().isdisjoint(self._queries_for(scope.table, term_type).index_keys)

    def _queries_for(self, table: NodeTable, term_type: TermType) -> _TermQueries:
        in_use = term_type, table.topology_keys[term_type], table.selected_labels
        if in_use not in self._queries:
            # Without the labels that no term reads, such as a StatefulSet's pod name, more pods share a counter.
            labels = tuple(label for label in self._pod.labels.items() if label[0] in table.selected_labels)
            queries = [
                MatchingTerms(term_type, key, self._pod.namespace, self._namespace_labels, labels)
                for key in table.topology_keys[term_type]
            ]
            self._queries[in_use] = _TermQueries(queries, [key for one in queries for key in one.index_keys(table)])
        return self._queries[in_use]


def _in_domain(scope: NodeScope, counter: PodCounter) -> Ints:
    """Return, for each node of the scope, the count in its domain."""
    counts, change = scope.select(counter.by_node()), scope.change(counter.query)
    if change is not None and counter.domains:
        return counts + change * scope.select(counter.domains.counted)
    return counts


def _describe_domain(nodes: NodeArrays, key: str, row: int) -> str:
    return "on this node" if key == HOSTNAME else f"in {key}={nodes[row].labels[key]}"


class _AffinityFilter(PodAffinityFilter):
    reason = "node(s) didn't match pod affinity rules"
    holds_while_running = False

    def __init__(self, context: PluginContext, terms: list[AffinityTerm]) -> None:
        self.terms = tuple(terms)
        self._query = _matching_pods(context, terms)
        self._domains = {term.key: domains_of(context.nodes, term.key) for term in terms}
        self._has_keys = np.logical_and.reduce([domains.counted for domains in self._domains.values()])
        self._matches_itself = bool(self._query.weight(context.pod))

    def evaluate(self, scope: NodeScope) -> Mask:
        counters = self._counters(scope).values()
        passes = np.logical_and.reduce([_in_domain(scope, counter) > 0 for counter in counters])
        if self._matches_itself:  # the first pod of a group that is drawn to itself may go anywhere
            change = scope.change(self._query)
            passes |= sum(counter.pod_count() + (0 if change is None else change) for counter in counters) == 0
        rejected: Mask = ~(passes & scope.select(self._has_keys))
        return rejected

    def explain(self, scope: NodeScope, row: int) -> str:
        for key in self._domains:
            if key not in scope.nodes[row].labels:
                return f"pod affinity over {key}: the node has no such label"
        counters = self._counters(scope)
        wanted = " and ".join(dict.fromkeys(describe(term.selector) for term in self.terms))
        if not any(counter.pod_count() for counter in counters.values()):
            namespaces = self._query.selectors[0].namespaces
            where = "any namespace" if namespaces is None else f"namespace {some(sorted(namespaces)) or '<none>'}"
            return f"pod affinity needs a pod with {wanted} in {where}, and no node has one"
        emptiest = min(counters, key=lambda key: counters[key].by_node()[row] > 0)
        return f"pod affinity needs a pod with {wanted} {_describe_domain(scope.nodes, emptiest, row)}"

    def unresolvable(self, nodes: NodeArrays) -> Mask:
        return nodes.full(True)

    def bound(self, scope: NodeScope, moving: MovingPods) -> FilterBound | None:
        if moving is None or any(depends_on_binding(scope.view, term.selector) for term in self.terms):
            return None
        if any(term.may_match(shape) for shape in moving for term in self.terms):
            return None
        return UNAFFECTED

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        for domains in self._domains.values():
            inputs.add_counter(self._query, domains)

    def _counters(self, scope: NodeScope) -> dict[str, PodCounter]:
        return {key: scope.counter(self._query, domains) for key, domains in self._domains.items()}


class _AntiAffinityFilter(PodAntiAffinityFilter):
    reason = "node(s) didn't match pod anti-affinity rules"
    holds_while_running = False  # a namespace selector can match more on arrival than it does for a placed pod

    def __init__(self, context: PluginContext, term: AffinityTerm) -> None:
        self.term = term
        self._query = _matching_pods(context, [term])
        self._domains = domains_of(context.nodes, term.key)

    def evaluate(self, scope: NodeScope) -> Mask | None:
        counter = scope.counter(self._query, self._domains)
        if not counter.pod_count() and scope.change(self._query) is None:
            return None
        return _in_domain(scope, counter) > 0

    def explain(self, scope: NodeScope, row: int) -> str:
        pods = some(scope.counter(self._query, self._domains).matching_pods(row))
        domain = _describe_domain(scope.nodes, self.term.key, row)
        return f"anti-affinity to {describe(self.term.selector)}: {pods} {domain}"

    def topology_keys(self, scope: NodeScope) -> Sequence[str]:
        return [self.term.key]

    def bound(self, scope: NodeScope, moving: MovingPods) -> FilterBound | None:
        if depends_on_binding(scope.view, self.term.selector):
            return None
        return ConflictBound(lambda other: [self.term.key] if self.term.may_match(other) else [])

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        inputs.add_counter(self._query, self._domains)


class _ExistingTermsFilter(ExistingAntiAffinityFilter):
    reason = "node(s) didn't satisfy existing pods anti-affinity rules"

    def __init__(self, context: PluginContext) -> None:
        self._pod = context.pod
        self._existing = _ExistingTerms(context)
        self._has_required_terms = any(term.type is not TermType.PREFERRED for term in context.pod.terms)

    def counters(self, scope: NodeScope) -> dict[str, PodCounter]:
        return self._existing.counters(scope, TermType.ANTI_AFFINITY)

    def evaluate(self, scope: NodeScope) -> Mask | None:
        if not scope.table.topology_keys[TermType.ANTI_AFFINITY]:
            return None
        # kube-scheduler skips a filter that has nothing to do, and decides that before it adds nominated pods.
        may_skip = not (scope.adds_pods and self._has_required_terms)
        if may_skip and not self._existing.may_match(scope, TermType.ANTI_AFFINITY):
            return None
        counters = self.counters(scope).values()
        if may_skip and not any(map(PodCounter.pod_count, counters)):
            return None
        return reduce(or_, [_in_domain(scope, counter) > 0 for counter in counters])

    def explain(self, scope: NodeScope, row: int) -> str:
        return "; ".join(
            f"repelled by the anti-affinity of {some(counter.matching_pods(row))} "
            + _describe_domain(scope.nodes, key, row)
            for key, counter in self.counters(scope).items()
            if counter.by_node()[row]
        )

    def topology_keys(self, scope: NodeScope) -> Sequence[str]:
        return [key for key, counter in self.counters(scope).items() if counter.pod_count()]

    def bound(self, scope: NodeScope, moving: MovingPods) -> FilterBound:
        return ConflictBound(self._keys_against)

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        for counter in self.counters(scope).values():
            inputs.add_counter(counter.query, counter.domains)

    def _keys_against(self, other: PodShape) -> list[str]:
        return [term.key for term in other.terms if term.type is TermType.ANTI_AFFINITY and term.may_match(self._pod)]


class _AffinityScorer(Scorer):
    def __init__(self, context: PluginContext, preferred: dict[AffinityTerm, int], hard_affinity_weight: int) -> None:
        self._own = [
            (weight, _matching_pods(context, [term]), domains_of(context.nodes, term.key))
            for term, weight in preferred.items()
        ]
        self._existing = _ExistingTerms(context)
        self._existing_weights = {TermType.PREFERRED: 1, TermType.AFFINITY: hard_affinity_weight}

    def score(self, scope: NodeScope, feasible: FeasibleNodes) -> Scores | None:
        if not self._own and not any(scope.table.topology_keys.values()):
            return None
        term_types = [one for one in self._existing_weights if self._existing.may_match(scope, one)]
        sums = [
            counter.domains.column.by_node(weight * counter.sums())
            for weight, counter in self._weighted_counters(scope, term_types)
            if counter.domains and counter.pod_count()
        ]
        if not sums:
            return None
        raw = sum(sums[1:], sums[0]).take(feasible.rows)
        least, most = lowest(raw), highest(raw)
        return (MAX_NODE_SCORE * ((raw - least) / max(most - least, 1))).astype(np.int32)

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        for _, counter in self._weighted_counters(scope, self._existing_weights):
            inputs.add_counter(counter.query, counter.domains)

    def _weighted_counters(self, scope: NodeScope, term_types: Iterable[TermType]) -> Iterator[tuple[int, PodCounter]]:
        for weight, query, domains in self._own:
            yield weight, scope.counter(query, domains)
        for term_type in term_types:
            for counter in self._existing.counters(scope, term_type).values():
                yield self._existing_weights[term_type], counter


class InterPodAffinity(SchedulerPlugin):
    name = "InterPodAffinity"
    args_type = InterPodAffinityArgs
    args: InterPodAffinityArgs
    reads = Reads(PodField.TEMPLATE, NodeField.LABELS, kinds=(Namespace,))
    default_weight = 2
    cause_if_running = "a changed label on a pod, a namespace or a node, after the pods were placed"

    def filters(self, context: PluginContext) -> Iterator[Filter]:
        if required := [term for term in context.pod.terms if term.type is TermType.AFFINITY]:
            yield _AffinityFilter(context, required)
        for term in context.pod.terms:
            if term.type is TermType.ANTI_AFFINITY:
                yield _AntiAffinityFilter(context, term)
        yield _ExistingTermsFilter(context)

    def scorer(self, context: PluginContext) -> Scorer | None:
        preferred = {term: weight for term, weight in context.pod.terms.items() if term.type is TermType.PREFERRED}
        if not preferred and self.args.ignore_preferred_terms_of_existing_pods:
            return None
        return _AffinityScorer(context, preferred, self.args.hard_pod_affinity_weight)
