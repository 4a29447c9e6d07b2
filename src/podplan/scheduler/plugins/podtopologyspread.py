"""PodTopologySpread: keeps matching pods evenly spread over zones, nodes or the domains of any other label."""

import math
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from podplan.model.base import Labels, Object, Part
from podplan.model.nodes import HOSTNAME, ZONE
from podplan.model.podspec import SpreadConstraint
from podplan.model.policies import Service
from podplan.model.selectors import Selector, equal_to, requirements_of, selects
from podplan.model.taints import Toleration
from podplan.model.words import some
from podplan.model.workloads import ReplicaSet, ReplicationController, StatefulSet, Workload
from podplan.scheduler.arrays import Floats, Ints, Mask, Scores, highest, lowest
from podplan.scheduler.bounds import UNAFFECTED, FilterBound, MovingPods, SpreadBound, depends_on_binding
from podplan.scheduler.cache.counters import PodCounter, PodQuery, selector_keys
from podplan.scheduler.cache.matching import (
    RequiredNodeAffinity,
    not_matching_affinity,
    required_node_affinity,
    with_untolerated_taint,
)
from podplan.scheduler.cache.node_arrays import Column, NodeArrays, NodeField, cached, label_column
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.cache.table import NodeTable
from podplan.scheduler.cache.topology import Domains
from podplan.scheduler.filters import Filter, Skew, SpreadFilter, StaticFilter
from podplan.scheduler.framework import PluginContext, PodField, Reads, SchedulerPlugin
from podplan.scheduler.inputs import PluginInputs
from podplan.scheduler.scorers import MAX_NODE_SCORE, FeasibleNodes, Scorer

_REASON = "node(s) didn't match pod topology spread constraints"
_SYSTEM_DEFAULTS = (
    SpreadConstraint(topology_key=HOSTNAME, max_skew=3, when_unsatisfiable="ScheduleAnyway"),
    SpreadConstraint(topology_key=ZONE, max_skew=5, when_unsatisfiable="ScheduleAnyway"),
)
_OWNERS: dict[str, type[Workload]] = {kind.KIND: kind for kind in (ReplicaSet, StatefulSet, ReplicationController)}
"""The owners whose selector the default constraints use."""


class PodTopologySpreadArgs(Part, frozen=True):
    defaulting_type: str = "System"
    default_constraints: tuple[SpreadConstraint, ...] = ()


class _MatchingPods(PodQuery, frozen=True):
    """Counts the pods of a namespace that a selector matches."""

    namespace: str
    selector: Selector | None

    def weight(self, shape: PodShape) -> int:
        return shape.namespace == self.namespace and selects(self.selector, shape.labels)

    def index_keys(self, table: NodeTable) -> Iterable[Hashable]:
        return selector_keys(table, self.selector, [self.namespace])


class _CountedPods(_MatchingPods, frozen=True):
    """Counts the matching pods that kube-scheduler counts: none that is terminating, and none for an empty selector."""

    def weight(self, shape: PodShape) -> int:
        return bool(self.selector) and not shape.terminating and _MatchingPods.weight(self, shape)


def _default_selector(context: PluginContext) -> Selector:
    """Return the selector of the default constraints: those of the pod's Services and of its owner, together."""
    pod, view = context.pod, context.view
    labels: Labels = {}
    for service in view.all(Service, pod.namespace):
        if service.spec.selector and service.spec.selector.items() <= pod.labels.items():
            labels |= service.spec.selector
    selector = equal_to(labels)
    reference = pod.example.metadata.controller
    if reference and reference.group_kind in _OWNERS:
        owner = view.get(_OWNERS[reference.group_kind], pod.namespace, reference.name)
        if owner and owner.spec.requirements:
            selector += owner.spec.requirements
    return selector


def _own_selector(constraint: SpreadConstraint, labels: Labels) -> Selector | None:
    """Return a constraint's label selector, narrowed by its matchLabelKeys."""
    selector = requirements_of(constraint.label_selector)
    if selector is None or not constraint.match_label_keys:
        return selector
    narrowing = equal_to({key: labels[key] for key in constraint.match_label_keys if key in labels})
    return tuple(dict.fromkeys(selector + narrowing))


@cached(NodeField.LABELS)
def _having_labels(nodes: NodeArrays, keys: tuple[str, ...]) -> Mask:
    mask = nodes.full(True)
    for key in keys:
        mask &= label_column(nodes, key).present
    return mask


@cached(NodeField.LABELS)
def _domains_by_labels(
    nodes: NodeArrays, key: str, required_keys: tuple[str, ...], affinity: RequiredNodeAffinity | None
) -> Domains:
    column = label_column(nodes, key)
    counted = _having_labels(nodes, required_keys) & column.present
    if affinity is not None:
        counted &= ~not_matching_affinity(nodes, affinity)
    return Domains(column, counted)


@cached(NodeField.LABELS | NodeField.TAINTS)
def _without_tainted_nodes(nodes: NodeArrays, domains: Domains, tolerations: tuple[Toleration, ...]) -> Domains:
    return Domains(domains.column, domains.counted & ~with_untolerated_taint(nodes, tolerations))


def _domains(context: PluginContext, constraint: SpreadConstraint, required_keys: tuple[str, ...]) -> Domains:
    """Return a constraint's eligible domains. A node counts if it has the required keys and passes the two policies."""
    spec = context.pod.spec
    affinity = required_node_affinity(spec) if constraint.node_affinity_policy == "Honor" else None
    domains = _domains_by_labels(context.nodes, constraint.topology_key, required_keys, affinity)
    if constraint.node_taints_policy == "Honor":
        return _without_tainted_nodes(context.nodes, domains, spec.tolerations)
    return domains


class _MaxSkewFilter(SpreadFilter):
    reason = _REASON

    def __init__(self, pod: PodShape, constraint: SpreadConstraint, selector: Selector | None, domains: Domains):
        self._constraint = constraint
        self._domains = domains
        self._counted = _CountedPods(pod.namespace, selector)
        self._matching = _MatchingPods(pod.namespace, selector)
        self._self_match = int(self._matching.weight(pod))

    def skew(self, scope: NodeScope) -> Skew:
        return Skew(self._constraint, self._domains, scope.counter(self._counted, self._domains))

    def evaluate(self, scope: NodeScope) -> Mask:
        skew, column = self.skew(scope), self._domains.column
        allowance = self._constraint.max_skew - self._self_match
        # kube-scheduler changes a count for any matching pod that is added or removed, even one that it did not count.
        change = scope.change(self._matching)
        if change is None:
            by_domain = skew.counter.sums() > skew.minimum() + allowance
            by_domain[column.absent_code] = False  # another filter rejects the nodes that lack the label
            return scope.select(column.by_node(by_domain))
        counts = scope.select(skew.counter.by_node()) + change * scope.select(self._domains.counted)
        minimum = 0 if skew.too_few_domains else np.minimum(counts, self._minimum_of_other_domains(scope, skew))
        rejected: Mask = (counts > minimum + allowance) & scope.select(column.present)
        return rejected

    def explain(self, scope: NodeScope, row: int) -> str:
        skew, key = self.skew(scope), self._constraint.topology_key
        code = skew.counter.index_of(row)
        here = f"{skew.counter.sums()[code]} {'here' if key == HOSTNAME else f'in {self._domains.column.values[code]}'}"
        if self._self_match:
            here += " + this pod"
        # Finding the minimum takes a pass over the domains, and there may be thousands of nodes to explain.
        minimum = scope.table.cached(self._describe_minimum, skew.counter, scope.table.generation)
        return f"spread over {key}: {here} - {minimum} > maxSkew {self._constraint.max_skew}"

    def bound(self, scope: NodeScope, moving: MovingPods) -> FilterBound | None:
        if depends_on_binding(scope.view, self._counted.selector):
            return None
        if moving is not None and not any(map(self._counted.weight, moving)):
            return UNAFFECTED
        return SpreadBound(self._domains, always_open=not self.skew(scope).too_few_domains)

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        inputs.add_counter(self._counted, self._domains)
        inputs.add_counter(self._matching)

    def _describe_minimum(self, _table: NodeTable, counter: PodCounter, _generation: int) -> str:
        constraint = self._constraint
        skew = Skew(constraint, self._domains, counter)
        if skew.too_few_domains:
            return f"0 ({len(skew.domains.codes)} domains are fewer than minDomains {constraint.min_domains or 1})"
        return f"{skew.minimum()} {'on' if constraint.topology_key == HOSTNAME else 'in'} {some(skew.emptiest())}"

    def _minimum_of_other_domains(self, scope: NodeScope, skew: Skew) -> Ints:
        """Return, for each node of the scope, the lowest count outside its own domain."""
        counts = skew.counter.sums().take(self._domains.codes)
        emptiest = counts.argmin()
        second_lowest = np.delete(counts, emptiest).min(initial=2**31)
        in_emptiest = scope.select(self._domains.column.codes) == self._domains.codes[emptiest]
        minimums: Ints = np.where(in_emptiest, second_lowest, counts[emptiest])
        return minimums


class _MissingLabelFilter(StaticFilter, SpreadFilter):
    def __init__(self, key: str, domains: Domains, max_skew: _MaxSkewFilter) -> None:
        explanation = f"spread over {key}: the node has no such label"
        super().__init__(f"{_REASON} (missing required label)", ~domains.column.present, explanation)
        self._max_skew = max_skew

    def skew(self, scope: NodeScope) -> Skew:
        return self._max_skew.skew(scope)


class _ScoredKeys:
    """The topology keys of a pod's ScheduleAnyway constraints, on the present nodes. It is compared by identity."""

    def __init__(self, nodes: NodeArrays, keys: tuple[str, ...], required_keys: tuple[str, ...]) -> None:
        self.columns: list[Column[str] | None] = [None if key == HOSTNAME else label_column(nodes, key) for key in keys]
        """None for the hostname, where kube-scheduler takes each node as a domain whatever its label says."""
        self.present = [label_column(nodes, key).present for key in keys]
        self.scored = _having_labels(nodes, required_keys)
        """Any other node is ignored, and scores 0."""


_scored_keys = cached(NodeField.LABELS)(_ScoredKeys)


class _ScoredTopology(NamedTuple):
    """One topology key among the scored nodes."""

    codes: Ints
    """Each scored node's domain."""
    weight: float
    """kube-scheduler's topologyNormalizingWeight, which grows with the number of domains."""
    lacking: Ints
    """The indexes of the scored nodes that lack the label."""


def _scored_topologies(feasible_rows: Ints, keys: _ScoredKeys) -> tuple[Ints, list[_ScoredTopology]]:
    """Return the indexes of the feasible nodes that are scored, and each key's topology among them."""
    indexes = keys.scored.take(feasible_rows).nonzero()[0]
    rows = feasible_rows.take(indexes)
    topologies = []
    for column, present in zip(keys.columns, keys.present, strict=True):
        codes = rows if column is None else column.codes.take(rows)
        domain_count = len(rows) if column is None else np.count_nonzero(np.bincount(codes))
        topologies.append(_ScoredTopology(codes, math.log(domain_count + 2), (~present.take(rows)).nonzero()[0]))
    return indexes, topologies


def _raw_scores(topology: _ScoredTopology, counts: Ints, max_skew: int) -> Floats:
    """Return one constraint's part of each scored node's raw score, which is higher in a fuller domain."""
    if len(counts) < len(topology.codes):  # the same sum, over whichever is fewer: domains or nodes
        scores = (counts * topology.weight + (max_skew - 1)).take(topology.codes)
    else:
        scores = counts.take(topology.codes) * topology.weight
        if max_skew > 1:
            scores += max_skew - 1
    if len(topology.lacking):
        scores[topology.lacking] = 0
    return scores


def _normalize(raw: Floats) -> Scores:
    """Round the raw scores, and give the emptiest domain 100. It works in place on floats, which are exact here."""
    raw += 0.5
    np.floor(raw, raw)
    most = highest(raw)
    if not most:
        return np.full(len(raw), MAX_NODE_SCORE, np.int32)
    raw -= most + lowest(raw)
    raw *= -float(MAX_NODE_SCORE)
    raw /= most
    return raw.astype(np.int32)


class _SpreadScorer(Scorer):
    def __init__(
        self, context: PluginContext, constraints: list[tuple[SpreadConstraint, Selector | None]], *, system: bool
    ) -> None:
        """`system` is True for the system defaults, which also score nodes that lack one of the labels."""
        keys = tuple(constraint.topology_key for constraint, _ in constraints)
        required_keys = () if system else keys
        self._keys = _scored_keys(context.nodes, keys, required_keys)
        self._constraints = [
            (
                _CountedPods(context.pod.namespace, selector),
                None if constraint.topology_key == HOSTNAME else _domains(context, constraint, required_keys),
                constraint.max_skew,
            )
            for constraint, selector in constraints
        ]

    def score(self, scope: NodeScope, feasible: FeasibleNodes) -> Scores:
        indexes, topologies = feasible.cached(_scored_topologies, self._keys)
        if not len(indexes):
            return np.zeros(len(feasible.rows), np.int32)
        total, *others = [
            _raw_scores(topology, scope.counter(query, domains).sums(), max_skew)
            for topology, (query, domains, max_skew) in zip(topologies, self._constraints, strict=True)
        ]
        for other in others:
            total += other
        if len(indexes) == len(feasible.rows):
            return _normalize(total)
        scores = np.zeros(len(feasible.rows), np.int32)
        scores[indexes] = _normalize(total)
        return scores

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        for mask in (self._keys.scored, *self._keys.present):
            inputs.add_array(mask)
        for query, domains, _ in self._constraints:
            inputs.add_counter(query, domains)


class PodTopologySpread(SchedulerPlugin):
    name = "PodTopologySpread"
    args_type = PodTopologySpreadArgs
    args: PodTopologySpreadArgs
    reads = Reads(PodField.TEMPLATE, NodeField.LABELS | NodeField.TAINTS, kinds=(Service, *_OWNERS.values()))
    default_weight = 2

    def filters(self, context: PluginContext) -> Iterator[Filter]:
        constraints = self._constraints(context, hard=True)
        keys = tuple(constraint.topology_key for constraint, _ in constraints)
        for constraint, selector in constraints:
            domains = _domains(context, constraint, keys)
            max_skew = _MaxSkewFilter(context.pod, constraint, selector, domains)
            yield _MissingLabelFilter(constraint.topology_key, domains, max_skew)
            yield max_skew

    def scorer(self, context: PluginContext) -> Scorer | None:
        constraints = self._constraints(context, hard=False)
        system = not context.pod.spec.topology_spread_constraints and self.args.defaulting_type != "List"
        return _SpreadScorer(context, constraints, system=system) if constraints else None

    def is_affected_by(self, old: Object | None, new: Object | None) -> bool:
        if isinstance(old, Workload) and isinstance(new, Workload):
            return old.spec.requirements != new.spec.requirements
        return True

    def node_fields_for(self, pod: PodShape) -> NodeField:
        constraints = pod.spec.topology_spread_constraints or self._default_constraints()
        honors_taints = any(one.node_taints_policy == "Honor" for one in constraints)
        return self.reads.node_fields if honors_taints else NodeField.LABELS

    def _default_constraints(self) -> tuple[SpreadConstraint, ...]:
        return self.args.default_constraints if self.args.defaulting_type == "List" else _SYSTEM_DEFAULTS

    def _constraints(self, context: PluginContext, *, hard: bool) -> list[tuple[SpreadConstraint, Selector | None]]:
        """Return the pod's DoNotSchedule or ScheduleAnyway constraints, or else the defaults, with their selectors."""
        if own := context.pod.spec.topology_spread_constraints:
            return [(one, _own_selector(one, context.pod.labels)) for one in own if one.hard == hard]
        defaults = [one for one in self._default_constraints() if one.hard == hard]
        selector = _default_selector(context) if defaults else ()
        return [(one, selector) for one in defaults] if selector else []
