"""States groups of pods and their rules as two packing problems: one for the fleet, and one for the bound.

Not every rule can be stated exactly. Where one cannot, the strict problem asks for more than the rule does, so that its
fleet passes the filters. The relaxed problem asks for less, so that its bound is true.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from podplan.analysis.cost.packing.problem import PackingProblem, fitting
from podplan.analysis.cost.pod_groups import InterPodRule, PackingGroup, RuleType
from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import HOSTNAME, ZONE, Node
from podplan.model.pods import Pod
from podplan.scheduler.arrays import Floats, Ints
from podplan.scheduler.cache.node_arrays import allocatable
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.engine import Scheduler


class Supply(NamedTuple):
    """The kinds of node to choose from. `scheduler` has one node of each, with only the pods that do not move."""

    scheduler: Scheduler
    rows: Ints
    """By kind, the row of its node. The other arrays are as in the packing problem."""
    prices: Floats
    usage: Floats
    limits: Floats

    @property
    def nodes(self) -> list[Node]:
        return [self.scheduler.nodes[row] for row in self.rows.tolist()]


class Formulation(NamedTuple):
    """The two problems, and the groups of pods by which their arrays are indexed."""

    groups: Sequence[PackingGroup]
    strict: PackingProblem
    relaxed: PackingProblem


def _rules_of(group: PackingGroup) -> Iterator[InterPodRule]:
    """Yield the rules that a group has or is selected by, but for those over single nodes."""
    return (rule for rule in (*group.needs.rules, *group.selected_by) if rule.key != HOSTNAME)


def _held_keys(
    plane: ControlPlane, groups: Sequence[PackingGroup], selected: dict[InterPodRule, list[PodShape]], nodes: list[Node]
) -> dict[PackingGroup, list[str]]:
    """Return, by group, the topology keys in whose present domains the strict problem keeps its pods.

    Counts by zone can state only a spread or an anti-affinity over zones that concerns one group and no other pod.
    """
    involved: dict[InterPodRule, set[PackingGroup]] = defaultdict(set)
    for group in groups:
        for rule in _rules_of(group):
            involved[rule].add(group)

    def is_countable(rule: InterPodRule, group: PackingGroup) -> bool:
        if rule.key != ZONE or rule.type is RuleType.AFFINITY or len(involved[rule]) > 1:
            return False
        table = plane.scheduler.scope.table
        count = sum(pods for shape in selected[rule] for _, pods in table.placed(shape))
        if rule not in group.selected_by or count != len(group.pods):
            return False
        reachable = {nodes[index].labels.get(ZONE) for index in np.flatnonzero(group.needs.allowed)}
        return None not in reachable and (rule.type is RuleType.ANTI_AFFINITY or reachable == set(rule.domains))

    return {
        group: list(dict.fromkeys(rule.key for rule in _rules_of(group)))
        for group in groups
        if not all(is_countable(rule, group) for rule in _rules_of(group))
    }


def _split_by_domain(
    plane: ControlPlane, group: PackingGroup, keys: list[str]
) -> dict[tuple[str | None, ...], PackingGroup]:
    pods: dict[tuple[str | None, ...], list[Pod]] = defaultdict(list)
    for pod in group.pods:
        labels = plane.scheduler.nodes[plane.scheduler.nodes.rows[pod.node]].labels
        pods[tuple(map(labels.get, keys))].append(pod)
    return {domains: replace(group, pods=members) for domains, members in pods.items()}


def _counts_by_zone(rule: InterPodRule, replicas: int, *, strict: bool) -> tuple[int, int]:
    """Return the fewest and the most pods that a zone may have."""
    if rule.type is RuleType.ANTI_AFFINITY:
        return 0, 1
    zones, skew = len(rule.domains), rule.max_skew
    if strict:
        least = max(replicas // zones - (skew - 1) // 2, 0)
        return least, least + skew
    # One zone is at an extreme when all the others are maxSkew away from it.
    slack = (zones - 1) * skew
    return max(math.ceil((replicas - slack) / zones), 0), (replicas + slack) // zones


def _zone_bounds(
    groups: Sequence[PackingGroup], counted: list[bool], zones: list[str], *, strict: bool
) -> tuple[Ints, Ints]:
    replicas = np.array([len(group.pods) for group in groups], np.int64)
    least = np.zeros((len(groups), len(zones)), np.int64)
    most = least + replicas[:, None]
    for index in np.flatnonzero(counted).tolist():
        for rule in _rules_of(groups[index]):
            fewest, greatest = _counts_by_zone(rule, int(replicas[index]), strict=strict)
            least[index] = np.maximum(least[index], np.where(np.isin(zones, rule.domains), fewest, 0))
            most[index] = np.minimum(most[index], greatest)
    return least, most


def _conflicts(groups: Sequence[PackingGroup]) -> list[set[int]]:
    """Return, by group, the groups that it cannot share a node with. It may be one of them."""
    selected: dict[InterPodRule, list[int]] = defaultdict(list)
    for index, group in enumerate(groups):
        for rule in group.selected_by:
            selected[rule].append(index)
    with_ports = [index for index, group in enumerate(groups) if group.shape.host_ports]
    conflicts: list[set[int]] = [set() for _ in groups]
    for index, group in enumerate(groups):
        apart = [rule for rule in group.needs.rules if rule.type is RuleType.ANTI_AFFINITY and rule.key == HOSTNAME]
        others = [other for rule in apart for other in selected[rule]]
        for bound in group.needs.conflicts:
            others += [other for other in with_ports if bound.keys_against(groups[other].shape)]
        for other in others:
            conflicts[index].add(other)
            conflicts[other].add(index)
    return conflicts


def formulate(
    plane: ControlPlane, merged: Sequence[PackingGroup], selected: dict[InterPodRule, list[PodShape]], supply: Supply
) -> Formulation:
    """Return the two problems. The pods are on their present nodes in `plane`."""
    nodes, scheduler = supply.nodes, supply.scheduler
    held = _held_keys(plane, merged, selected, nodes)
    groups, counted, in_present_domains = [], [], []
    for whole in merged:
        keys = held.get(whole, [])
        for domains, group in _split_by_domain(plane, whole, keys).items():
            same = group.needs.allowed
            if keys:
                same = same & np.array([tuple(map(node.labels.get, keys)) == domains for node in nodes])
            groups.append(group)
            counted.append(not keys)
            in_present_domains.append(same if same.any() else group.needs.allowed)

    resources = sorted({resource for group in groups for resource in group.needs.requests})
    requests = np.array([[group.needs.requests.get(name, 0) for name in resources] for group in groups], np.float64)
    free = np.array([allocatable(scheduler.nodes, name) - scheduler.scope.used(name) for name in resources], np.float64)
    free = free.T[supply.rows].clip(0)
    per_node = fitting(free, requests) * np.array([group.needs.allowed for group in groups]).T
    conflicts = _conflicts(groups)
    alone = [index for index, others in enumerate(conflicts) if index in others]
    per_node[:, alone] = per_node[:, alone].clip(max=1)

    zones = sorted({node.labels.get(ZONE, "") for node in nodes})
    least, most = _zone_bounds(groups, counted, zones, strict=False)
    relaxed = PackingProblem(
        replicas=np.array([len(group.pods) for group in groups], np.int64),
        requests=requests,
        conflicts=[np.array(sorted(others - {index}), np.int64) for index, others in enumerate(conflicts)],
        least=least,
        most=most,
        prices=supply.prices,
        free=free,
        zones=np.array([zones.index(node.labels.get(ZONE, "")) for node in nodes], np.int64),
        per_node=per_node,
        usage=supply.usage,
        limits=supply.limits,
    )

    per_node = per_node * np.array(in_present_domains).T
    for index, group in enumerate(groups):
        for rule in group.needs.rules:
            if rule.type is RuleType.SPREAD and rule.key == HOSTNAME:  # some node may have none of these pods
                per_node[:, index] = per_node[:, index].clip(max=rule.max_skew)
    least, most = _zone_bounds(groups, counted, zones, strict=True)
    return Formulation(groups, replace(relaxed, per_node=per_node, least=least, most=most), relaxed)
