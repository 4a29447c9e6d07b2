"""DefaultPreemption: finds the nodes on which evicting pods of lower priority disrupts the least."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from podplan.admission.refusals import listed
from podplan.model.pods import PREEMPTED, Pod
from podplan.scheduler.arrays import Mask
from podplan.scheduler.cache.scopes import NodeOverlay, WithoutLowerPriority
from podplan.scheduler.diagnosis import Diagnosis, fit_error_message
from podplan.scheduler.prepared import NominatedPods, PreparedPod
from podplan.scheduler.profile import PreemptionArgs
from podplan.scheduler.reprieve import PodGrid, select_victims
from podplan.scheduler.victims import VictimCache, importance

_NOT_HELPFUL = "Preemption is not helpful for scheduling"
_NO_VICTIMS = "No preemption victims found for incoming pod"
_LOWEST_PRIORITY = -(2**31)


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
    is_error: bool = False


class _Rank(NamedTuple):
    """A sort key that puts the best candidate first, as pickOneNodeForPreemption does."""

    violations: int
    highest_priority: int
    priority_sum: int
    victim_count: int
    negated_start_time: float
    """That of the first to start among the victims with the highest priority."""


class _RankedNode(NamedTuple):
    rank: _Rank
    row: int
    is_victim: list[bool]
    """For each of its potential victims."""


def preemption_may_help(prepared: PreparedPod) -> bool:
    """Return False if no node would take a pod that fits nowhere, even without all pods of a lower priority."""
    table, priority = prepared.scope.table, prepared.shape.priority
    emptied = WithoutLowerPriority(prepared.scope, priority)
    return bool((table.used_below(priority, "pods").astype(bool) & ~prepared.rejected(emptied)).any())


class Preemption:
    """One attempt to make room for a pod that fits nowhere. Nothing is evicted here."""

    def __init__(self, prepared: PreparedPod, pod: Pod, nominated: NominatedPods, victims: VictimCache) -> None:
        self._prepared = prepared
        self._pod = pod
        self._nominated = nominated
        self._victims = victims
        self._emptied = WithoutLowerPriority(prepared.scope, pod.priority)
        self._sorts_victims = prepared.scope.view.behaviours.victims_sorted_after_reprieve

    def run(self, diagnosis: Diagnosis, args: PreemptionArgs) -> PostFilterResult:
        """Return where the pod could preempt, or why it cannot."""
        if message := self._why_not_eligible(diagnosis):
            return PostFilterResult([], message, keeps_nomination=True)
        prepared, scope = self._prepared, self._prepared.scope
        resolvable = ~diagnosis.unresolvable
        resolvable_count = int(resolvable.sum())
        with_victims = resolvable & (scope.table.used_below(self._pod.priority, "pods") > 0)
        after = Diagnosis(len(scope.nodes))
        after.reasons[_NOT_HELPFUL] = len(scope.nodes) - resolvable_count
        after.reasons[_NO_VICTIMS] = resolvable_count - int(with_victims.sum())
        after.rejected |= ~with_victims
        if with_victims.any():
            if self._nominated:
                after.add(prepared.rejections(NodeOverlay(self._emptied, self._nominated)))
            after.add(prepared.rejections(self._emptied))
            share = resolvable_count * args.min_candidate_nodes_percentage // 100
            sample_size = max(args.min_candidate_nodes_absolute, share, 1)
            rows = (~after.rejected).nonzero()[0].tolist()
            if rows and (candidates := self._best_candidates(rows, sample_size)):
                return PostFilterResult(candidates)
            errors = prepared.errors(self._emptied, self._nominated)
            if messages := [message for row, message in errors.items() if with_victims[row]]:
                return PostFilterResult([], listed(messages), keeps_nomination=True, is_error=True)
        return PostFilterResult([], fit_error_message(len(scope.nodes), after.reasons))

    def _why_not_eligible(self, diagnosis: Diagnosis) -> str | None:
        pod = self._pod
        if pod.spec.preemption_policy == "Never":
            return "not eligible due to preemptionPolicy=Never."
        row = self._emptied.nodes.rows.get(pod.status.nominated_node)
        if row is not None and not diagnosis.unresolvable[row]:
            for other in self._victims.below(pod.priority, pod.status.nominated_node).pods:
                if other.terminating and other.status.disruption == PREEMPTED:
                    return "not eligible due to a terminating pod on the nominated node."
        return None

    def _best_candidates(self, rows: list[int], sample_size: int) -> list[Candidate]:
        """Return the equally good candidates among those that kube-scheduler would look at.

        It stops once it has `sample_size` candidates, of which one breaks no budget. It starts at a random node, and
        podplan at the first.
        """
        found = self._ranked_nodes(rows[:sample_size])
        for start in range(sample_size, len(rows), sample_size):
            if any(not node.rank.violations for node in found):
                break
            for node in self._ranked_nodes(rows[start : start + sample_size]):
                found.append(node)
                if not node.rank.violations:
                    break
        best = min((node.rank for node in found), default=None)
        return [self._candidate(node) for node in found if node.rank == best]

    def _ranked_nodes(self, rows: list[int]) -> list[_RankedNode]:
        """Choose the victims of nodes on which the pod fits once every pod of lower priority is gone."""
        nodes, priority = self._emptied.nodes, self._pod.priority
        grid = PodGrid([self._victims.below(priority, nodes[row].key) for row in rows])
        victims = select_victims(self._prepared, self._emptied, self._nominated, rows, grid)
        ranked = map(_RankedNode, self._ranks(grid, victims), rows, victims.tolist())
        return [node for node in ranked if node.rank.victim_count]

    def _ranks(self, grid: PodGrid, victims: Mask) -> list[_Rank]:
        violates = grid.positions < np.array([node.violating for node in grid.nodes])[:, None]
        priorities = grid.array([node.priorities for node in grid.nodes])
        start_times = grid.array([node.start_times for node in grid.nodes], float)
        highest = priorities.max(axis=1, where=victims, initial=_LOWEST_PRIORITY)
        earliest = start_times.min(axis=1, where=victims & (priorities == highest[:, None]), initial=np.inf)
        if not self._sorts_victims:  # kube-scheduler then takes the first victim for the most important
            highest = priorities[np.arange(len(victims)), victims.argmax(axis=1)]
        priority_sums = (priorities - _LOWEST_PRIORITY).sum(axis=1, where=victims)
        columns = (victims & violates).sum(axis=1), highest, priority_sums, victims.sum(axis=1), -earliest
        return list(map(_Rank, *(column.tolist() for column in columns)))

    def _candidate(self, node: _RankedNode) -> Candidate:
        name = self._emptied.nodes[node.row].key
        pods = list(compress(self._victims.below(self._pod.priority, name).pods, node.is_victim))
        if self._sorts_victims:
            pods.sort(key=importance)
        return Candidate(name, pods, node.rank.violations)
