"""The constraints that hold only when a pod is scheduled, judged on any placement of one workload's pods.

A placement is an array with the row of each pod's node. Other workloads' pods stay where they are.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from podplan.analysis.spreads import describe_skew, hard_spreads, newest
from podplan.cluster.plane import ControlPlane
from podplan.model import taints
from podplan.model.pods import Pod
from podplan.model.policies import Namespace
from podplan.model.selectors import describe, selects
from podplan.model.words import counted, some
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cache.matching import (
    RequiredNodeAffinity,
    not_matching_affinity,
    required_node_affinity,
    with_taint,
)
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, cached, label_column
from podplan.scheduler.cache.shapes import AffinityTerm, PodShape, TermType
from podplan.scheduler.filters import Skew

_TEMPORARY_TAINTS = (taints.UNSCHEDULABLE, *taints.AUTOSCALER_DRAINS, taints.NOT_READY, taints.UNREACHABLE)


class Constraint(Protocol):
    """One constraint of a workload. Each method takes a placement of its pods."""

    def moves_needed(self, rows: Ints) -> int:
        """Return a lower bound on the pods that must move for the constraint to hold. It is 0 only if it holds."""

    def excess(self, rows: Ints) -> Ints:
        """Return, for each pod, how far it is outside the constraint. Pods with more are better ones to move."""

    def describe(self, rows: Ints) -> str:
        """Say how the pods, as they stand, break the constraint."""


class _Spread:
    """A DoNotSchedule topology spread constraint."""

    def __init__(self, skew: Skew, shapes: Sequence[PodShape], rows: Ints) -> None:
        self._skew, self._codes = skew, skew.domains.column.codes
        weights = {shape: skew.counter.query.weight(shape) for shape in dict.fromkeys(shapes)}
        self._selected = np.array([weights[shape] for shape in shapes], np.bool_)
        self._others = skew.counter.sums() - self._own_counts(rows)

    def _counted(self, rows: Ints) -> Mask:
        return self._selected & self._skew.domains.counted[rows]

    def _own_counts(self, rows: Ints) -> Ints:
        return np.bincount(self._codes[rows[self._counted(rows)]], minlength=self._skew.domains.column.absent_code + 1)

    def moves_needed(self, rows: Ints) -> int:
        counts = (self._others + self._own_counts(rows))[self._skew.domains.codes]
        if not len(counts):
            return 0
        # In the end every count lies within maxSkew of some minimum. A move lowers one count and raises another.
        minimums = np.arange(1) if self._skew.too_few_domains else np.arange(counts.min(), counts.max() + 1)
        above = (counts - self._skew.constraint.max_skew - minimums[:, None]).clip(0).sum(axis=1)
        below = (minimums[:, None] - counts).clip(0).sum(axis=1)
        return int(np.maximum(above, below).min())

    def excess(self, rows: Ints) -> Ints:
        counts = self._others + self._own_counts(rows)
        least = 0 if self._skew.too_few_domains else counts[self._skew.domains.codes].min(initial=counts.max())
        return np.where(self._counted(rows), counts[self._codes[rows]] - least - self._skew.constraint.max_skew, 0)

    def describe(self, rows: Ints) -> str:
        return f"has {describe_skew(self._skew)}"


class _PerPod:
    """A constraint that each pod either keeps or breaks."""

    def __init__(self, nodes: NodeArrays) -> None:
        self._nodes = nodes

    def broken(self, rows: Ints) -> Mask:
        raise NotImplementedError

    def moves_needed(self, rows: Ints) -> int:
        return int(self.broken(rows).sum())

    def excess(self, rows: Ints) -> Ints:
        return np.where(self.broken(rows), len(rows), 0)  # so that these pods move before those of a spread

    def _where(self, rows: Ints) -> str:
        """Return text like `has 3 pods on n1, n2`."""
        offending = rows[self.broken(rows)].tolist()
        names = [self._nodes[row].name for row in dict.fromkeys(offending)]
        return f"has {counted(len(offending), 'pod')} on {some(names)}"


class _NodeConstraint(_PerPod):
    """Some nodes that some of the pods must not be on."""

    def __init__(self, nodes: NodeArrays, holders: list[int], forbidden: Mask, what: str) -> None:
        super().__init__(nodes)
        self._holders, self._forbidden, self._what = holders, forbidden, what

    def broken(self, rows: Ints) -> Mask:
        broken = np.zeros(len(rows), np.bool_)
        broken[self._holders] = self._forbidden[rows[self._holders]]
        return broken

    def describe(self, rows: Ints) -> str:
        return f"{self._where(rows)}, {self._what}"


class _InterPod(_PerPod):
    """One term of required affinity or anti-affinity."""

    def __init__(self, plane: ControlPlane, pods: Sequence[Pod], holders: Mask, term: AffinityTerm, matching: set[str]):
        """`matching` has the keys of the running pods that the term counts."""
        super().__init__(plane.scheduler.nodes)
        self._holders, self._term, self._column = holders, term, label_column(self._nodes, term.key)
        self._matches = np.array([pod.key in matching for pod in pods])
        others = (plane.store.get_by_key(Pod, key) for key in matching.difference(pod.key for pod in pods))
        self._others = self._by_domain(np.array([self._nodes.rows[pod.node] for pod in others if pod], np.int64))

    def _by_domain(self, rows: Ints) -> Ints:
        counts = np.bincount(self._column.codes[rows], minlength=self._column.absent_code + 1)
        counts[-1] = 0  # a node that lacks the topology key is in no domain
        return counts

    def _neighbours(self, rows: Ints) -> Ints:
        """Return, for each pod, the number of other matching pods in its domain."""
        counts = self._others + self._by_domain(rows[self._matches])
        neighbours: Ints = counts[self._column.codes[rows]] - self._matches
        return neighbours.clip(0)

    def _selector(self) -> str:
        return f"{describe(self._term.selector)} in the same {self._term.key}"


class _AntiAffinity(_InterPod):
    def broken(self, rows: Ints) -> Mask:
        return self._holders & (self._neighbours(rows) > 0)

    def moves_needed(self, rows: Ints) -> int:
        beside_others = self._by_domain(rows[self._holders])
        beside_each_other = (self._by_domain(rows[self._holders & self._matches]) - 1).clip(0)
        needed = int(np.where(self._others > 0, beside_others, beside_each_other).sum())
        return max(needed, 1) if self.broken(rows).any() else needed

    def describe(self, rows: Ints) -> str:
        return f"{self._where(rows)} against its required anti-affinity, with a pod {self._selector()}"


class _Affinity(_InterPod):
    def broken(self, rows: Ints) -> Mask:
        in_a_domain = self._column.present[rows]
        total = self._others.sum() + (self._matches & in_a_domain).sum()
        is_first = self._matches & in_a_domain & (total == 1)  # the first pod of a series needs no other
        broken: Mask = self._holders & (self._neighbours(rows) == 0) & ~is_first
        return broken

    def moves_needed(self, rows: Ints) -> int:
        broken = super().moves_needed(rows)
        return min(broken, 1) if self._matches.any() else broken  # a pod that moves may be the one that others need

    def describe(self, rows: Ints) -> str:
        return f"{self._where(rows)} against its required affinity, with no pod {self._selector()}"


def _matching_pods(plane: ControlPlane, term: AffinityTerm) -> set[str]:
    """Return the keys of the placed, active pods that a term matches."""
    namespaces = set(term.namespaces)
    if term.namespace_selector is not None:
        namespaces.update(each.name for each in plane.all(Namespace) if selects(term.namespace_selector, each.labels))
    pods = (pod for namespace in namespaces for pod in plane.store.select(namespace, term.selector))
    return {pod.key for pod in pods if pod.active and pod.node in plane.scheduler.nodes.rows}


def _sees_all_pods(plane: ControlPlane, term: AffinityTerm) -> bool:
    """Return False if the pods that a term needs may be in a namespace that the dump leaves out."""
    if term.namespace_selector is not None and plane.unknown(Namespace):
        return False
    return all(any(plane.all(Pod, namespace)) for namespace in term.namespaces)


@cached(NodeField.TAINTS)
def _lasting_taints(nodes: NodeArrays) -> dict[taints.Taint, Mask]:
    """Return the nodes of each NoSchedule taint, except for the taints of a cordoned or failed node."""
    present = dict.fromkeys(taint for each in nodes.taints for taint in each if taint.effect == taints.NO_SCHEDULE)
    return {taint: with_taint(nodes, taint.__eq__) for taint in present if taint.key not in _TEMPORARY_TAINTS}


def _node_constraints(nodes: NodeArrays, pods: Sequence[Pod], rows: Ints) -> Iterator[Constraint]:
    """Yield the node affinity and the taints that the pods break. A pod that the scheduler places keeps them all."""
    mismatched: dict[RequiredNodeAffinity, list[int]] = defaultdict(list)
    untolerated: dict[taints.Taint, list[int]] = defaultdict(list)
    tainted = _lasting_taints(nodes)
    for index, (pod, row) in enumerate(zip(pods, rows.tolist(), strict=True)):
        if pod.spec.node_selector or pod.spec.affinity.node_affinity.required:
            affinity = required_node_affinity(pod.spec)
            if not_matching_affinity(nodes, affinity)[row]:
                mismatched[affinity].append(index)
        for taint in nodes.taints[row]:
            if taint in tainted and not taints.first_match(pod.spec.tolerations, taint):
                untolerated[taint].append(index)
    for affinity, indexes in mismatched.items():
        what = "against its nodeSelector or required node affinity"
        yield _NodeConstraint(nodes, indexes, not_matching_affinity(nodes, affinity), what)
    for taint, indexes in untolerated.items():
        yield _NodeConstraint(nodes, indexes, tainted[taint], f"whose taint {taint} it does not tolerate")


def constraints_of(plane: ControlPlane, pods: list[Pod], rows: Ints) -> list[Constraint]:
    """Return the constraints of one workload's pods, which are on the nodes with these rows."""
    scheduler = plane.scheduler
    shapes = [scheduler.pods_on(pod.node)[pod.key].equivalence_class for pod in pods]
    found: list[Constraint] = [_Spread(skew, shapes, rows) for skew in hard_spreads(plane, newest(pods))]
    found += _node_constraints(scheduler.nodes, pods, rows)
    for term in dict.fromkeys(term for shape in shapes for term in shape.terms if term.type is not TermType.PREFERRED):
        holders = np.array([term in shape.terms for shape in shapes])
        if term.type is TermType.ANTI_AFFINITY:
            found.append(_AntiAffinity(plane, pods, holders, term, _matching_pods(plane, term)))
        elif _sees_all_pods(plane, term):
            found.append(_Affinity(plane, pods, holders, term, _matching_pods(plane, term)))
    return found
