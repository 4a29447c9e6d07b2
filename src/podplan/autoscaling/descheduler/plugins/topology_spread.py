"""RemovePodsViolatingTopologySpreadConstraint: evicts pods from the domains that hold too many of them."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from podplan.autoscaling.descheduler.args import PodScope
from podplan.autoscaling.descheduler.framework import DeschedulerPlugin, EvictionCause, Handle
from podplan.autoscaling.descheduler.snapshot import PassSnapshot
from podplan.model.pods import Pod
from podplan.model.podspec import NodeAffinity, SpreadConstraint
from podplan.model.selectors import Selector, equal_to
from podplan.model.taints import Toleration
from podplan.scheduler.arrays import Mask
from podplan.scheduler.cache.matching import (
    RequiredNodeAffinity,
    not_matching_affinity,
    required_node_affinity,
    with_untolerated_taint,
)
from podplan.scheduler.cache.node_arrays import label_column
from podplan.scheduler.cache.shapes import PodShape


class _Constraint(NamedTuple):
    """A spread constraint with what it takes from its pod. Equal ones are balanced once."""

    namespace: str
    max_skew: int
    key: str
    selector: Selector | None
    affinity: RequiredNodeAffinity | None
    """None if nodeAffinityPolicy is Ignore."""
    tolerations: tuple[Toleration, ...] | None
    """None if nodeTaintsPolicy is Ignore."""

    def eligible_nodes(self, snapshot: PassSnapshot) -> Mask:
        eligible = snapshot.visible & label_column(snapshot.nodes, self.key).present
        if self.affinity is not None:
            eligible &= ~not_matching_affinity(snapshot.nodes, self.affinity)
        if self.tolerations is not None:
            eligible &= ~with_untolerated_taint(snapshot.nodes, self.tolerations)
        return eligible


def _constraint_of(pod: Pod, written: SpreadConstraint) -> _Constraint:
    selector = None
    if written.label_selector is not None:
        own_labels = {key: pod.labels[key] for key in written.match_label_keys if key in pod.labels}
        selector = written.label_selector.requirements + equal_to(own_labels)
    return _Constraint(
        pod.namespace,
        written.max_skew,
        written.topology_key,
        selector,
        required_node_affinity(pod.spec) if written.node_affinity_policy == "Honor" else None,
        pod.spec.tolerations if written.node_taints_policy == "Honor" else None,
    )


def _keeping_order(pod: Pod) -> tuple[bool, int]:
    """Return a key that puts last the pods to move first: those that select no nodes, by rising priority."""
    chooses_nodes = bool(pod.spec.node_selector) or pod.spec.affinity.node_affinity != NodeAffinity()
    return not chooses_nodes, pod.priority


def _moves(sizes: list[int], max_skew: int) -> Iterator[tuple[int, int, int]]:
    """Yield the source, destination and number of each move of upstream's `balanceDomains`. `sizes` is ascending."""
    mean = sum(sizes) / len(sizes)
    low, high = 0, len(sizes) - 1
    while low < high:
        if sizes[high] <= mean:
            high -= 1
        excess = sizes[high] - sizes[low] - max_skew
        count = math.ceil(min(sizes[high] - mean, mean - sizes[low], excess / 2))
        if count <= 0:
            low += 1
            continue
        yield high, low, count
        sizes[high] -= count
        sizes[low] += count


class ViolatingTopologySpread(PodScope, DeschedulerPlugin, frozen=True):
    NAME = "RemovePodsViolatingTopologySpreadConstraint"
    EXTENSION_POINT = "balance"

    constraints: tuple[Literal["DoNotSchedule", "ScheduleAnyway"], ...] = ()
    topology_balance_node_fit: bool = True

    def _counts(self, handle: Handle, pod: Pod) -> bool:
        """Return True if the pod counts in its domain. Unlike the scheduler, the plugin leaves out protected pods."""
        return pod.node in handle.snapshot.pods_on and self.sees(pod) and handle.evictor.filter(pod)

    def _distinct_constraints(self, handle: Handle) -> list[_Constraint]:
        kinds = self.constraints or ("DoNotSchedule",)
        examples: dict[PodShape, Pod] = {}
        for pod in handle.snapshot.pods():
            if pod.spec.topology_spread_constraints:
                alike = handle.snapshot.shape(pod).equivalence_class
                if alike not in examples and self._counts(handle, pod):
                    examples[alike] = pod
        found = (
            _constraint_of(pod, written)
            for pod in examples.values()
            for written in pod.spec.topology_spread_constraints
            if written.when_unsatisfiable in kinds
        )
        return list(dict.fromkeys(found))

    def _victims(self, handle: Handle, constraint: _Constraint) -> Iterator[tuple[Pod, EvictionCause]]:
        """Yield the pods to evict for one constraint, each with the cause."""
        snapshot = handle.snapshot
        column, eligible = label_column(snapshot.nodes, constraint.key), constraint.eligible_nodes(snapshot)
        by_code: dict[int, list[Pod]] = {code: [] for code in np.unique(column.codes[eligible]).tolist()}
        for pod in snapshot.select(constraint.namespace, constraint.selector):
            is_leaving = pod.terminating or pod.key in snapshot.evicted
            if not is_leaving and column.present[snapshot.row(pod)] and self._counts(handle, pod):
                by_code.setdefault(column.codes.item(snapshot.row(pod)), []).append(pod)
        codes = sorted(by_code, key=lambda code: len(by_code[code]))
        sizes = [len(by_code[code]) for code in codes]
        if not sizes or sizes[-1] - sizes[0] <= constraint.max_skew:
            return
        text = (
            f"it counts {sizes[-1]} evictable pods in {column.values[codes[-1]]} and {sizes[0]} in "
            f"{column.values[codes[0]]}, and maxSkew over {constraint.key} is {constraint.max_skew}"
        )
        emptiest = snapshot.nodes.where(column.codes == codes[0])[0]
        cause, mean = EvictionCause(text, emptiest.name), sum(sizes) / len(sizes)
        below_mean = eligible & np.isin(column.codes, [code for code in codes if len(by_code[code]) < mean])
        domains = [sorted(by_code[code], key=_keeping_order) for code in codes]
        for source, destination, count in _moves(sizes, constraint.max_skew):
            domains[source].sort(key=lambda pod: snapshot.fits_another_node(pod, below_mean))
            moved = domains[source][-count:]
            del domains[source][-count:]
            domains[destination] += moved
            for pod in moved:
                if not self.topology_balance_node_fit or snapshot.fits_another_node(pod, below_mean):
                    yield pod, cause

    def run(self, handle: Handle) -> None:
        constraints = self._distinct_constraints(handle)
        victims = {pod.key: (pod, cause) for each in constraints for pod, cause in self._victims(handle, each)}
        for pod, cause in victims.values():
            if handle.evictor.pre_eviction_filter(pod):
                handle.evict(pod, cause)
