"""Karpenter's own rules for topology spread and inter-pod affinity.

They differ from kube-scheduler's: a domain counts if a NodePool could launch a node in it, and a planned node may be in
one of several domains until a rule pins it to one. The pods are counted by the scheduler's own counters.
"""

from collections.abc import Hashable, Iterable
from functools import partial
from typing import NamedTuple
from zlib import crc32

import numpy as np

from podplan.autoscaling.karpenter.cluster import ClusterState
from podplan.autoscaling.karpenter.offerings import NodePool
from podplan.autoscaling.karpenter.pods import PodNeeds, TopologyRule, TopologyType
from podplan.autoscaling.karpenter.requirements import ANY, Requirements, Values, incompatibility, one_of
from podplan.model.nodes import HOSTNAME
from podplan.model.policies import Namespace
from podplan.model.selectors import Selector, selects
from podplan.model.taints import EFFECTS, untolerated
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cache.counters import PodQuery, selector_keys
from podplan.scheduler.cache.node_arrays import label_column
from podplan.scheduler.cache.shapes import PodShape, TermType
from podplan.scheduler.cache.table import NodeTable
from podplan.scheduler.plugins.interpodaffinity import MatchingTerms


class PlannedNode(NamedTuple):
    """A node that does not exist yet, as far as it was decided when a pod was put on it."""

    number: int
    pool: NodePool
    requirements: Requirements


class _SelectedPods(PodQuery, frozen=True):
    """Counts the pods of some namespaces that a selector matches, unless they are terminating."""

    namespaces: frozenset[str]
    selector: Selector | None

    def weight(self, shape: PodShape) -> int:
        return shape.namespace in self.namespaces and not shape.terminating and selects(self.selector, shape.labels)

    def index_keys(self, table: NodeTable) -> Iterable[Hashable]:
        return selector_keys(table, self.selector, self.namespaces)


class _ExistingCounts:
    """What one rule counts in the cluster, before any pod is moved. All plans of an instant share it."""

    def __init__(self, cluster: ClusterState, rule: TopologyRule, query: PodQuery) -> None:
        scope = cluster.plane.scheduler.scope
        self.rule = rule
        self.query = query
        self.index_keys = list(query.index_keys(scope.table))
        self.column = label_column(cluster.nodes, rule.key)
        self.nodes = (
            cluster.nodes.full(True) if rule.tolerations is None else cluster.existing.tolerated(rule.tolerations)
        )
        """A mask of the nodes whose pods count."""
        if rule.node_terms:
            self.nodes &= np.logical_or.reduce([cluster.existing.meeting(dict(term)) for term in rule.node_terms])
        self.by_node: Ints = scope.counter(query).by_node() * self.nodes
        self.offered: list[str] = []
        """The domains in which a pool could launch a node."""
        if rule.key != HOSTNAME:
            pools = (pool for pool in cluster.provisioning if self._tolerates(pool))
            self.offered = [domain for pool in pools for domain in _domains_of(cluster, pool, rule.key)]

    def _tolerates(self, pool: NodePool) -> bool:
        return self.rule.tolerations is None or not untolerated(pool.taints, self.rule.tolerations, EFFECTS)

    def counts_on(self, node: PlannedNode) -> bool:
        """Return True if the pods of a planned node count."""
        terms = self.rule.node_terms
        matches = (not incompatibility(node.requirements, dict(term), node.pool.is_well_known) for term in terms)
        return self._tolerates(node.pool) and (not terms or any(matches))


def _domains_of(cluster: ClusterState, pool: NodePool, key: str) -> list[str]:
    def find() -> list[str]:
        required = pool.requirements.get(key, ANY)
        listed = [] if required.complement else sorted(required.listed)
        return pool.values(key, cluster.available(pool)) if key in pool.label_keys else listed

    return cluster.memo((_domains_of, pool, key), find)


_PlacedPod = tuple[PodShape, int | PlannedNode]
"""A pod, and the row of the node that it was put on or else the planned node."""


class TopologyGroup:
    """One rule's count of pods in each domain, in one plan."""

    def __init__(self, counted: _ExistingCounts, present: Mask) -> None:
        self.rule = counted.rule
        self._counted = counted
        self._by_node = counted.by_node * present
        self._by_planned_node: dict[int, int] = {}
        self._replayed = dict.fromkeys(counted.index_keys, 0)
        self._by_domain = dict.fromkeys(counted.offered, 0)
        if self.rule.key != HOSTNAME:
            column = counted.column
            sums = np.bincount(column.codes, self._by_node, column.absent_code).tolist()
            nodes = np.bincount(column.codes, counted.nodes & present, column.absent_code).tolist()
            for code, domain in enumerate(column.values):
                if nodes[code]:
                    self._by_domain[domain] = int(sums[code])

    def catch_up(self, placements: dict[Hashable, list[_PlacedPod]]) -> None:
        """Count the pods that the plan has placed since the last call."""
        for key, replayed in self._replayed.items():
            listed = placements.get(key, ())
            if len(listed) > replayed:
                self._replayed[key] = len(listed)
                for shape, node in listed[replayed:]:
                    if self._counted.query.weight(shape):
                        self._record(node)

    def _record(self, node: int | PlannedNode) -> None:
        domains: Iterable[str] = ()
        if isinstance(node, int):
            if self._counted.nodes[node]:
                self._by_node[node] += 1
                code = self._counted.column.codes[node]
                domains = self._counted.column.values[code : code + 1]
        elif self._counted.counts_on(node):
            self._by_planned_node[node.number] = self._by_planned_node.get(node.number, 0) + 1
            values = node.requirements.get(self.rule.key, ANY)
            # A pod with anti-affinity closes every domain that its node may be in.
            if not values.complement and (len(values.listed) == 1 or self.rule.type is TopologyType.ANTI_AFFINITY):
                domains = values.listed
        if self.rule.key != HOSTNAME:
            for domain in domains:
                self._by_domain[domain] = self._by_domain.get(domain, 0) + 1

    def _range_on_host(self, needs: PodNeeds) -> tuple[int, float]:
        """Return the least and the most counted pods that a node may hold and still take the pod."""
        if self.rule.type is TopologyType.ANTI_AFFINITY:
            return 0, 0
        counts_itself = self._counted.query.weight(needs.shape)
        if self.rule.type is TopologyType.SPREAD:
            return 0, self.rule.max_skew - counts_itself
        is_first = counts_itself and not self._by_planned_node and not self._by_node.any()
        return (0 if is_first else 1), np.inf

    def _allowed_domains(self, needs: PodNeeds) -> list[str]:
        """Return the domains that the rule lets the pod be in."""
        wanted = needs.strict_requirements.get(self.rule.key)
        counts = self._by_domain
        if wanted:
            counts = {domain: count for domain, count in counts.items() if wanted.allows(domain)}
        if self.rule.type is TopologyType.ANTI_AFFINITY:
            return [domain for domain, count in counts.items() if not count]
        counts_itself = self._counted.query.weight(needs.shape)
        if self.rule.type is TopologyType.SPREAD:
            least = min(counts.values(), default=0) if len(counts) >= self.rule.min_domains else 0
            return [domain for domain, count in counts.items() if count + counts_itself - least <= self.rule.max_skew]
        occupied = [domain for domain, count in counts.items() if count]
        return occupied if occupied or not counts_itself else list(counts)

    def allowed_nodes(self, needs: PodNeeds) -> Mask:
        """Return a mask of the existing nodes on which the rule lets the pod be."""
        if self.rule.key == HOSTNAME:
            least, most = self._range_on_host(needs)
            return self._by_node >= least if least else self._by_node <= most
        return self._counted.column.where(self._allowed_domains(needs).__contains__)

    def narrow(self, needs: PodNeeds, uid: str, node: PlannedNode) -> Values | None:
        """Return the domains to which the pod narrows a planned node, or None if the rule keeps the pod off it."""
        if self.rule.key == HOSTNAME:
            least, most = self._range_on_host(needs)
            return ANY if least <= self._by_planned_node.get(node.number, 0) <= most else None
        possible = node.requirements.get(self.rule.key, ANY)
        domains = [domain for domain in self._allowed_domains(needs) if possible.allows(domain)]
        if not domains:
            return None
        joins_others = self.rule.type is TopologyType.AFFINITY and self._by_domain[domains[0]]
        if joins_others or self.rule.type is TopologyType.ANTI_AFFINITY:
            return one_of(*domains)
        return one_of(min(domains, key=lambda domain: (self._by_domain[domain], _tie_break(domain, uid))))

    def refusal(self) -> str:
        """Return Karpenter's words for a pod that the rule keeps off a new node."""
        counts = " ".join(f"{domain}:{count}" for domain, count in sorted(self._by_domain.items()))
        return f"unsatisfiable topology constraint for {self.rule.type}, key={self.rule.key} (counts = [{counts}])"


def _tie_break(domain: str, uid: str) -> int:
    """Return a rank that stands in for the order of a Go map. A CRC is linear, and the remainder mixes its bits."""
    return crc32(f"{domain}{uid}".encode()) % 997


def _existing_counts(cluster: ClusterState, rule: TopologyRule) -> _ExistingCounts:
    namespaces = rule.namespaces
    if rule.namespace_selector is not None:
        known = cluster.plane.all(Namespace)
        namespaces |= {one.name for one in known if selects(rule.namespace_selector, one.labels)}
    return _ExistingCounts(cluster, rule, _SelectedPods(namespaces, rule.selector))


class Topology:
    """The topology groups of one plan, and the pods that it has placed."""

    def __init__(self, cluster: ClusterState, present: Mask) -> None:
        """`present` is a mask of the nodes whose pods count."""
        self._cluster = cluster
        self._present = present
        self._table = cluster.plane.scheduler.scope.table
        self._groups: dict[Hashable, TopologyGroup] = {}
        self._placements: dict[Hashable, list[_PlacedPod]] = {}
        """Under each of the pod's index keys."""
        self._anti_affinity_keys = dict.fromkeys(self._table.topology_keys[TermType.ANTI_AFFINITY])

    def fork(self, present: Mask) -> "Topology":
        """Return a topology with the same placements, in which other nodes' pods count."""
        fork = Topology(self._cluster, present)
        fork._placements = {key: listed.copy() for key, listed in self._placements.items()}
        fork._anti_affinity_keys = self._anti_affinity_keys.copy()
        return fork

    def record(self, shape: PodShape, node: int | PlannedNode) -> None:
        """Note that the plan has put a pod on the node in this row, or on a planned node."""
        placement = shape, node
        for key in shape.index_keys:
            self._placements.setdefault(key, []).append(placement)
        for term in shape.terms:
            if term.type is TermType.ANTI_AFFINITY:
                self._anti_affinity_keys[term.key] = None

    def groups_for(self, needs: PodNeeds) -> list[TopologyGroup]:
        """Return the groups of the pod's own rules, and those of other pods' anti-affinity to it."""
        cluster, groups = self._cluster, []
        for rule in needs.rules:
            if rule not in self._groups:
                counted = cluster.memo(rule, partial(_existing_counts, cluster, rule))
                self._groups[rule] = TopologyGroup(counted, self._present)
            groups.append(self._groups[rule])
        for key in self._anti_affinity_keys:
            if group := self._inverse_group(needs.shape, key):
                groups.append(group)
        for group in groups:
            group.catch_up(self._placements)
        return groups

    def _inverse_group(self, shape: PodShape, key: str) -> TopologyGroup | None:
        """Return the group of the pods whose anti-affinity over a key matches this pod, if there may be any."""
        for label in (None, *shape.labels.items()):
            index_key = TermType.ANTI_AFFINITY, key, label
            if index_key in self._placements or self._table.classes_by_key[index_key]:
                break
        else:
            return None
        namespace = self._cluster.plane.get(Namespace, "", shape.namespace)
        namespace_labels = tuple(namespace.labels.items()) if namespace else ()
        query = MatchingTerms(
            TermType.ANTI_AFFINITY, key, shape.namespace, namespace_labels, tuple(shape.labels.items())
        )
        if query not in self._groups:
            rule = TopologyRule(TopologyType.ANTI_AFFINITY, key, None, frozenset())
            counted = self._cluster.memo(query, lambda: _ExistingCounts(self._cluster, rule, query))
            self._groups[query] = TopologyGroup(counted, self._present)
        return self._groups[query]
