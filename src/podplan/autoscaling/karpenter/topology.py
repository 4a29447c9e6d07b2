"""Karpenter's own rules for topology spread and inter-pod affinity.

They differ from kube-scheduler's: a domain counts if a NodePool could launch a node in it, and a planned node may be in
one of several domains until a rule pins it to one. The pods are counted by the scheduler's own counters.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import NamedTuple
from zlib import crc32

import numpy as np

from podplan.autoscaling.karpenter.cluster import ClusterState
from podplan.autoscaling.karpenter.memo import Memo
from podplan.autoscaling.karpenter.pods import NodeFilter, PodNeeds, SelectedPods, TopologyRule, TopologyType
from podplan.autoscaling.karpenter.pools import NodePool
from podplan.autoscaling.karpenter.requirements import ANY, Requirements, Values, incompatibility, one_of
from podplan.model.nodes import HOSTNAME
from podplan.model.policies import Namespace
from podplan.model.selectors import selects
from podplan.model.taints import EFFECTS, untolerated
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cache.counters import PodQuery
from podplan.scheduler.cache.node_arrays import label_column
from podplan.scheduler.cache.shapes import PodShape, TermType
from podplan.scheduler.plugins.interpodaffinity import MatchingTerms


class PlannedNode(NamedTuple):
    """A node that does not exist yet, as far as it was decided when a pod was put on it."""

    number: int
    pool: NodePool
    requirements: Requirements


_PlacedPod = tuple[PodShape, int | PlannedNode]
"""A pod, and the row of the node that it was put on or else the planned node."""

_Placements = dict[Hashable, list[_PlacedPod]]
"""The pods that a plan has placed, under each of their index keys."""


class _CountedNodes:
    """The nodes whose pods count under a filter. All rules and all plans of an instant share it."""

    def __init__(self, cluster: ClusterState, node_filter: NodeFilter) -> None:
        self._filter = node_filter
        self.existing = cluster.nodes.full(True)
        """A mask of the existing ones."""
        if node_filter.tolerations is not None:
            self.existing &= cluster.existing.tolerated(node_filter.tolerations)
        if node_filter.terms:
            self.existing &= np.logical_or.reduce([cluster.existing.meeting(dict(term)) for term in node_filter.terms])
        self.pools = list(filter(self._tolerates, cluster.provisioning_pools))

    def _tolerates(self, pool: NodePool) -> bool:
        return self._filter.tolerations is None or not untolerated(pool.taints, self._filter.tolerations, EFFECTS)

    def include(self, node: int | PlannedNode) -> bool:
        """Return True if the pods count that are on the node in this row, or on a planned node."""
        if isinstance(node, int):
            return bool(self.existing[node])
        terms = self._filter.terms
        matches = (not incompatibility(node.requirements, dict(term), node.pool.is_well_known) for term in terms)
        return self._tolerates(node.pool) and (not terms or any(matches))


class _Domains:
    """A topology key's domains in one plan, for all the rules with one node filter."""

    def __init__(self, cluster: ClusterState, key: str, node_filter: NodeFilter, present: Mask) -> None:
        self.nodes = cluster.memo(node_filter, lambda: _CountedNodes(cluster, node_filter))
        self.counted = self.nodes.existing & present
        """A mask of the existing nodes whose pods count."""
        if key != HOSTNAME:
            self.column = label_column(cluster.nodes, key)
            sizes = np.bincount(self.column.codes[self.counted]).tolist()
            self.codes = [code for code, size in enumerate(sizes[: self.column.absent_code]) if size]
            """Those of the domains with such a node."""
            self.offered = cluster.memo_for_pools(
                (key, node_filter, cluster.failed_zones), lambda: _offered(cluster, self.nodes.pools, key)
            )


def _offered(cluster: ClusterState, pools: Iterable[NodePool], key: str) -> list[str]:
    """Return the domains in which these pools could launch a node."""
    domains: list[str] = []
    for pool in pools:
        required = pool.requirements.get(key, ANY)
        if key in pool.label_keys:
            domains += pool.values(key, cluster.available(pool))
        elif not required.complement:
            domains += sorted(required.listed)
    return list(dict.fromkeys(domains))


class TopologyGroup(ABC):
    """One rule's count of pods in each domain, in one plan. It answers for the pod last given to `begin_pod`."""

    def __init__(self, cluster: ClusterState, rule: TopologyRule, query: PodQuery, domains: _Domains) -> None:
        self._cluster = cluster
        self.rule = rule
        self._query = query
        self._domains = domains
        self._by_domain: dict[str, int] = {}
        keys = cluster.memo_for_pools(query, lambda: list(query.index_keys(cluster.plane.scheduler.scope.table)))
        self._replayed = dict.fromkeys(keys, 0)
        """By index key, how many of the plan's placements have been counted."""

    def _count_by_node(self) -> Ints:
        """Return a new array of the pods that count on each node, before the plan places any."""
        return self._cluster.plane.scheduler.scope.counter(self._query).by_node() * self._domains.counted

    def begin_pod(self, needs: PodNeeds, placements: _Placements) -> None:
        """Count the pods that the plan has placed since the last call, and work out where this pod may go."""
        for key, replayed in self._replayed.items():
            listed = placements.get(key, ())
            if len(listed) > replayed:
                self._replayed[key] = len(listed)
                self._count(listed[replayed:])
        self._find_allowed(needs)

    def count_earlier(self, placements: _Placements) -> None:
        """Count the pods of the plan that this one builds on."""
        for key in self._replayed:
            self._count(placements.get(key, ()))

    def _count(self, pods: Iterable[_PlacedPod]) -> None:
        for shape, node in pods:
            if self._query.weight(shape) and self._domains.nodes.include(node):
                self._record(node)

    @abstractmethod
    def _record(self, node: int | PlannedNode) -> None:
        """Count one more pod on the node in this row, or on a planned node."""

    @abstractmethod
    def _find_allowed(self, needs: PodNeeds) -> None:
        """Work out where the rule lets the pod be, for `allowed_nodes` and `narrow`."""

    @abstractmethod
    def allowed_nodes(self) -> Mask:
        """Return a mask of the existing nodes on which the rule lets the pod be. Do not modify it."""

    @abstractmethod
    def narrow(self, uid: str, number: int, requirements: Requirements) -> Values | None:
        """Return the domains to which the pod narrows a planned node, or None if the rule keeps the pod off it."""

    def refusal(self) -> str:
        """Return Karpenter's words for a pod that the rule keeps off a new node."""
        counts = " ".join(f"{domain}:{count}" for domain, count in sorted(self._by_domain.items()))
        return f"unsatisfiable topology constraint for {self.rule.type}, key={self.rule.key} (counts = [{counts}])"


class _HostGroup(TopologyGroup):
    """A rule over hostnames, under which each node is a domain of its own."""

    def __init__(self, cluster: ClusterState, rule: TopologyRule, query: PodQuery, domains: _Domains) -> None:
        super().__init__(cluster, rule, query, domains)
        self._by_planned_node: dict[int, int] = {}
        self._least, self._most = 0, 0.0
        """The fewest and the most counted pods that a node may hold and still take the pod."""

    @cached_property
    def _by_node(self) -> Ints:
        return self._count_by_node()

    def _record(self, node: int | PlannedNode) -> None:
        if isinstance(node, int):
            self._by_node[node] += 1
        else:
            self._by_planned_node[node.number] = self._by_planned_node.get(node.number, 0) + 1

    def _find_allowed(self, needs: PodNeeds) -> None:
        if self.rule.type is TopologyType.SPREAD:
            self._most = self.rule.max_skew - self._query.weight(needs.shape)
        elif self.rule.type is TopologyType.AFFINITY:
            is_first = self._query.weight(needs.shape) and not self._by_planned_node and not self._by_node.any()
            self._least, self._most = 0 if is_first else 1, math.inf

    def allowed_nodes(self) -> Mask:
        return self._by_node >= self._least if self._least else self._by_node <= self._most

    def narrow(self, uid: str, number: int, requirements: Requirements) -> Values | None:
        return ANY if self._least <= self._by_planned_node.get(number, 0) <= self._most else None


class _LabelGroup(TopologyGroup):
    """A rule over any other label, such as the zone."""

    def __init__(self, cluster: ClusterState, rule: TopologyRule, query: PodQuery, domains: _Domains) -> None:
        super().__init__(cluster, rule, query, domains)
        column = domains.column
        sums = np.bincount(column.codes, self._count_by_node()).tolist()
        self._by_domain = dict.fromkeys(domains.offered, 0)
        for code in domains.codes:
            self._by_domain[column.values[code]] = int(sums[code])
        self._allowed: list[str] = []
        """The domains that the rule lets the pod be in."""

    def _record(self, node: int | PlannedNode) -> None:
        domains: Iterable[str] = ()
        if isinstance(node, int):
            code = self._domains.column.codes[node]
            domains = self._domains.column.values[code : code + 1]
        else:
            values = node.requirements.get(self.rule.key, ANY)
            # A pod with anti-affinity closes every domain that its node may be in.
            if not values.complement and (len(values.listed) == 1 or self.rule.type is TopologyType.ANTI_AFFINITY):
                domains = values.listed
        for domain in domains:
            self._by_domain[domain] = self._by_domain.get(domain, 0) + 1

    def _find_allowed(self, needs: PodNeeds) -> None:
        rule, counts = self.rule, self._by_domain
        if wanted := needs.strict_requirements.get(rule.key):
            counts = {domain: count for domain, count in counts.items() if wanted.allows(domain)}
        if rule.type is TopologyType.ANTI_AFFINITY:
            self._allowed = [domain for domain, count in counts.items() if not count]
        elif rule.type is TopologyType.SPREAD:
            least = min(counts.values(), default=0) if len(counts) >= rule.min_domains else 0
            most = least + rule.max_skew - self._query.weight(needs.shape)
            self._allowed = [domain for domain, count in counts.items() if count <= most]
        else:
            self._allowed = [domain for domain, count in counts.items() if count]
            if not self._allowed and self._query.weight(needs.shape):
                self._allowed = list(counts)

    def allowed_nodes(self) -> Mask:
        column = self._domains.column
        return self._cluster.memo((column, *self._allowed), lambda: column.where(self._allowed.__contains__))

    def narrow(self, uid: str, number: int, requirements: Requirements) -> Values | None:
        domains = list(filter(requirements.get(self.rule.key, ANY).allows, self._allowed))
        if not domains:
            return None
        joins_others = self.rule.type is TopologyType.AFFINITY and self._by_domain[domains[0]]
        if len(domains) == 1 or joins_others or self.rule.type is TopologyType.ANTI_AFFINITY:
            return one_of(*domains)
        return one_of(min(domains, key=lambda domain: (self._by_domain[domain], _tie_break(domain, uid))))


def _tie_break(domain: str, uid: str) -> int:
    """Return a rank that stands in for the order of a Go map. A CRC is linear, and the remainder mixes its bits."""
    return crc32(f"{domain}{uid}".encode()) % 997


class Topology:
    """The topology groups of one plan, and the pods that it has placed."""

    def __init__(self, cluster: ClusterState, present: Mask, earlier: "Topology | None" = None) -> None:
        """`present` is a mask of the nodes whose pods count. The pods that `earlier` has placed count too."""
        self._cluster = cluster
        self._present = present
        self._table = cluster.plane.scheduler.scope.table
        self._groups: dict[Hashable, TopologyGroup] = {}
        self._domains = Memo()
        self._earlier: _Placements = earlier._placements if earlier else {}
        self._placements: _Placements = {}
        self._anti_affinity_keys: tuple[str, ...] = (
            earlier._anti_affinity_keys if earlier else self._table.topology_keys[TermType.ANTI_AFFINITY]
        )

    def record(self, shape: PodShape, node: int | PlannedNode) -> None:
        """Note that the plan has put a pod on the node in this row, or on a planned node."""
        placement = shape, node
        for key in shape.index_keys:
            self._placements.setdefault(key, []).append(placement)
        for term in shape.terms:
            if term.type is TermType.ANTI_AFFINITY and term.key not in self._anti_affinity_keys:
                self._anti_affinity_keys += (term.key,)

    def groups_for(self, needs: PodNeeds) -> list[TopologyGroup]:
        """Return the groups of the pod's own rules, and those of other pods' anti-affinity to it."""
        groups = []
        for rule in needs.rules:
            if rule not in self._groups:
                self._groups[rule] = self._new_group(rule, self._selected_pods(rule))
            groups.append(self._groups[rule])
        for key in self._anti_affinity_keys:
            if group := self._inverse_group(needs.shape, key):
                groups.append(group)
        for group in groups:
            group.begin_pod(needs, self._placements)
        return groups

    def _selected_pods(self, rule: TopologyRule) -> SelectedPods:
        if rule.namespace_selector is None:
            return rule.pods
        selected = {
            one.name for one in self._cluster.plane.all(Namespace) if selects(rule.namespace_selector, one.labels)
        }
        return SelectedPods(rule.pods.namespaces | selected, rule.pods.selector)

    def _new_group(self, rule: TopologyRule, query: PodQuery) -> TopologyGroup:
        key = rule.key, rule.node_filter
        domains = self._domains(key, lambda: _Domains(self._cluster, *key, self._present))
        group = (_HostGroup if rule.key == HOSTNAME else _LabelGroup)(self._cluster, rule, query, domains)
        group.count_earlier(self._earlier)
        return group

    def _inverse_group(self, shape: PodShape, key: str) -> TopologyGroup | None:
        """Return the group of the pods whose anti-affinity over a key matches this pod, if there may be any."""
        for label in (None, *shape.labels.items()):
            index_key = TermType.ANTI_AFFINITY, key, label
            if index_key in self._table.classes_by_key or index_key in self._placements or index_key in self._earlier:
                break
        else:
            return None
        namespace = self._cluster.plane.get(Namespace, "", shape.namespace)
        namespace_labels = tuple(namespace.labels.items()) if namespace else ()
        query = MatchingTerms(
            TermType.ANTI_AFFINITY, key, shape.namespace, namespace_labels, tuple(shape.labels.items())
        )
        if query not in self._groups:
            rule = TopologyRule(TopologyType.ANTI_AFFINITY, key, SelectedPods(frozenset(), None))
            self._groups[query] = self._new_group(rule, query)
        return self._groups[query]
