"""DefaultPreemption: finds the nodes on which evicting pods of lower priority disrupts the least."""

from collections import Counter
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from podplan.model.pods import PREEMPTED, Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.selectors import selects
from podplan.scheduler.cache.scopes import NodeOverlay, NodeScope, WithoutLowerPriority
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.diagnosis import Diagnosis, fit_error_message
from podplan.scheduler.prepared import NominatedPods, PreparedPod
from podplan.scheduler.profile import PreemptionArgs

_NOT_HELPFUL = "Preemption is not helpful for scheduling"
_NO_VICTIMS = "No preemption victims found for incoming pod"


class Candidate(NamedTuple):
    """A node on which the pod fits once the victims are gone."""

    node: str
    victims: list[Pod]
    violations: int
    """How many of the victims' evictions break a PodDisruptionBudget."""


class PostFilterResult(NamedTuple):
    """The equally good candidates or, if there is none, the end of the scheduler's message."""

    candidates: list[Candidate]
    message: str = ""
    keeps_nomination: bool = False


class _PotentialVictim(NamedTuple):
    pod: Pod
    shape: PodShape
    violates_budget: bool


def _lower_priority_pods(prepared: PreparedPod, node: str) -> list[tuple[Pod, PodShape]]:
    found = []
    for key, shape in prepared.scope.table.pods_on[node].items():
        if shape.priority < prepared.shape.priority:
            namespace, _, name = key.partition("/")
            pod = prepared.scope.view.get(Pod, namespace, name)
            assert pod is not None
            found.append((pod, shape))
    return found


class _DryRun:
    """Finds the victims on nodes where the pod fits with every pod of lower priority removed."""

    def __init__(self, prepared: PreparedPod, emptied: NodeScope, nominated: NominatedPods, now: datetime) -> None:
        self._prepared = prepared
        self._emptied = emptied
        self._nominated = nominated
        self._now = now
        self._view = prepared.scope.view
        self._budgets: dict[PodShape, list[PodDisruptionBudget]] = {}

    def best_candidates(self, rows: list[int], sample_size: int) -> list[Candidate]:
        """Return the equally good candidates among those that kube-scheduler would look at.

        It stops once it has `sample_size` candidates, of which one breaks no budget. It starts at a random node, and
        podplan at the first.
        """
        found = self._candidates(rows[:sample_size])
        for start in range(sample_size, len(rows), sample_size):
            if any(not candidate.violations for candidate in found):
                break
            for candidate in self._candidates(rows[start : start + sample_size]):
                found.append(candidate)
                if not candidate.violations:
                    break
        ranks = [self._rank(candidate) for candidate in found]
        best = min(ranks, default=None)
        return [candidate for candidate, rank in zip(found, ranks, strict=True) if rank == best]

    def _candidates(self, rows: list[int]) -> list[Candidate]:
        """Put the pods back one by one, on all these nodes at once. Those that break the fit are the victims."""
        overlays = [NodeOverlay(self._emptied, {row: {} for row in rows})]
        if self._nominated:
            overlays.append(NodeOverlay(self._emptied, {row: self._nominated.get(row, {}) for row in rows}))
        names = [self._emptied.nodes[row].name for row in rows]
        victims: list[list[_PotentialVictim]] = [[] for _ in rows]
        for next_on_each_node in zip_longest(*map(self._reprieve_order, names)):
            for overlay in overlays:
                for index, entry in enumerate(next_on_each_node):
                    if entry:
                        overlay.add(index, entry.shape, 1)
            rejected = np.logical_or.reduce([self._prepared.rejected(overlay) for overlay in overlays])
            for index in rejected.nonzero()[0].tolist():
                victims[index].append(next_on_each_node[index])
                for overlay in overlays:
                    overlay.add(index, next_on_each_node[index].shape, -1)

        candidates = []
        for name, chosen in zip(names, victims, strict=True):
            pods = [victim.pod for victim in chosen]
            if self._view.behaviours.victims_sorted_after_reprieve:
                pods.sort(key=self._importance)
            if pods:
                candidates.append(Candidate(name, pods, sum(victim.violates_budget for victim in chosen)))
        return candidates

    def _reprieve_order(self, node: str) -> list[_PotentialVictim]:
        """Return a node's pods of lower priority: first those whose eviction breaks a budget, then by importance."""
        evictions: Counter[str] = Counter()
        order = []
        for pod, shape in sorted(_lower_priority_pods(self._prepared, node), key=lambda one: self._importance(one[0])):
            violates = False
            for budget in self._budgets_of(shape):
                if pod.name not in budget.status.disrupted_pods:
                    evictions[budget.key] += 1
                    violates |= evictions[budget.key] > budget.status.disruptions_allowed
            order.append(_PotentialVictim(pod, shape, violates))
        return sorted(order, key=lambda victim: not victim.violates_budget)

    def _budgets_of(self, shape: PodShape) -> list[PodDisruptionBudget]:
        if shape not in self._budgets:
            # Here, unlike in the eviction API, an empty selector matches no pod, and a pod without labels no budget.
            budgets = self._view.all(PodDisruptionBudget, shape.namespace) if shape.labels else ()
            self._budgets[shape] = [one for one in budgets if selects(one.spec.requirements or None, shape.labels)]
        return self._budgets[shape]

    def _importance(self, pod: Pod) -> tuple[int, datetime]:
        """Return a sort key that puts higher priority first, then the earlier start. A pod not yet started is last."""
        return -pod.priority, pod.status.started_at or self._now + timedelta.resolution

    def _rank(self, candidate: Candidate) -> tuple[int, int, int, int, float]:
        """Return a sort key that puts the best candidate first, as pickOneNodeForPreemption does."""
        victims = candidate.victims
        _, earliest_start = min(map(self._importance, victims))
        priority_sum = sum(pod.priority + 2**31 for pod in victims)
        return candidate.violations, victims[0].priority, priority_sum, len(victims), -earliest_start.timestamp()


def _why_not_eligible(prepared: PreparedPod, pod: Pod, diagnosis: Diagnosis) -> str | None:
    if pod.spec.preemption_policy == "Never":
        return "not eligible due to preemptionPolicy=Never."
    row = prepared.scope.nodes.rows.get(pod.status.nominated_node)
    if row is not None and not diagnosis.unresolvable[row]:
        for other, _ in _lower_priority_pods(prepared, pod.status.nominated_node):
            if other.terminating and other.status.disruption == PREEMPTED:
                return "not eligible due to a terminating pod on the nominated node."
    return None


def preempt(
    prepared: PreparedPod, pod: Pod, diagnosis: Diagnosis, nominated: NominatedPods, args: PreemptionArgs, now: datetime
) -> PostFilterResult:
    """Return where the pod could preempt, or why it cannot. Nothing is evicted here."""
    if message := _why_not_eligible(prepared, pod, diagnosis):
        return PostFilterResult([], message, keeps_nomination=True)
    scope = prepared.scope
    resolvable = ~diagnosis.unresolvable
    resolvable_count = int(resolvable.sum())
    with_victims = resolvable & (scope.table.used_below(pod.priority, "pods") > 0)
    after = Diagnosis(len(scope.nodes))
    after.reasons[_NOT_HELPFUL] = len(scope.nodes) - resolvable_count
    after.reasons[_NO_VICTIMS] = resolvable_count - int(with_victims.sum())
    after.rejected |= ~with_victims
    if with_victims.any():
        emptied = WithoutLowerPriority(scope, pod.priority)
        if nominated:
            after.add(prepared.rejections(NodeOverlay(emptied, nominated)))
        after.add(prepared.rejections(emptied))
        share = resolvable_count * args.min_candidate_nodes_percentage // 100
        sample_size = max(args.min_candidate_nodes_absolute, share, 1)
        rows = (~after.rejected).nonzero()[0].tolist()
        if rows and (candidates := _DryRun(prepared, emptied, nominated, now).best_candidates(rows, sample_size)):
            return PostFilterResult(candidates)
    return PostFilterResult([], fit_error_message(len(scope.nodes), after.reasons))
