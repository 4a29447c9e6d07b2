"""DefaultPreemption: finds the nodes on which evicting pods of lower priority disrupts the least."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from podplan.admission.refusals import listed
from podplan.model.pods import PREEMPTED, Pod
from podplan.scheduler.arrays import Floats, Mask, any_set
from podplan.scheduler.cache.scopes import NodeOverlay, WithoutLowerPriority
from podplan.scheduler.diagnosis import Diagnosis, fit_error_message
from podplan.scheduler.prepared import NominatedPods, PreparedPod
from podplan.scheduler.profile import PreemptionArgs
from podplan.scheduler.reprieve import PodGrid, select_victims
from podplan.scheduler.victims import ReprieveOrder, VictimCache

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


class _DryRun(NamedTuple):
    """The victims on each of some nodes."""

    orders: Sequence[ReprieveOrder]
    victims: Mask
    """By node and position in its order."""
    ranks: Floats
    """For each node, a sort key that puts the best first. It begins with the count of violations."""

    @property
    def keeps_budgets(self) -> Mask:
        """The nodes that have victims, of which none breaks a budget."""
        keeps: Mask = self.ranks[:, 0] == 0
        return keeps


def preemption_may_help(prepared: PreparedPod) -> bool:
    """Return False if no node would take a pod that fits nowhere, even without all pods of a lower priority."""
    table, priority = prepared.scope.table, prepared.shape.priority
    emptied = WithoutLowerPriority(prepared.scope, priority)
    return any_set(table.used_below(priority, "pods").astype(bool) & ~prepared.rejected(emptied))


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
        prepared, resolvable = self._prepared, ~diagnosis.unresolvable
        with_victims = resolvable & (prepared.scope.table.used_below(self._pod.priority, "pods") > 0)
        if any_set(with_victims):
            share = np.count_nonzero(resolvable) * args.min_candidate_nodes_percentage // 100
            sample_size = max(args.min_candidate_nodes_absolute, int(share), 1)
            rows = (with_victims & prepared.passing(self._emptied, self._nominated)).nonzero()[0].tolist()
            if rows and (candidates := self._best_candidates(rows, sample_size)):
                return PostFilterResult(candidates)
            errors = prepared.errors(self._emptied, self._nominated)
            if messages := [message for row, message in errors.items() if with_victims[row]]:
                return PostFilterResult([], listed(messages), keeps_nomination=True, is_error=True)
        return PostFilterResult([], self._why_no_candidate(resolvable, with_victims))

    def _why_no_candidate(self, resolvable: Mask, with_victims: Mask) -> str:
        after = Diagnosis(len(resolvable))
        after.reasons[_NOT_HELPFUL] = int(np.count_nonzero(~resolvable))
        after.reasons[_NO_VICTIMS] = int(np.count_nonzero(resolvable & ~with_victims))
        after.rejected |= ~with_victims
        if any_set(with_victims):
            if self._nominated:
                after.add(self._prepared.rejections(NodeOverlay(self._emptied, self._nominated)))
            after.add(self._prepared.rejections(self._emptied))
        return fit_error_message(len(resolvable), after.reasons)

    def _why_not_eligible(self, diagnosis: Diagnosis) -> str | None:
        pod = self._pod
        if pod.spec.preemption_policy == "Never":
            return "not eligible due to preemptionPolicy=Never."
        row = self._emptied.nodes.rows.get(pod.status.nominated_node)
        if row is not None and not diagnosis.unresolvable[row]:
            for other in self._victims.below(pod.priority, pod.status.nominated_node).victims:
                if other.pod.terminating and other.pod.status.disruption == PREEMPTED:
                    return "not eligible due to a terminating pod on the nominated node."
        return None

    def _best_candidates(self, rows: list[int], sample_size: int) -> list[Candidate]:
        """Return the equally good candidates among those that kube-scheduler would look at.

        It stops once it has `sample_size` candidates, of which one breaks no budget. It starts at a random node, and
        podplan at the first.
        """
        run = self._dry_run(rows[:sample_size])
        if len(rows) > sample_size and not run.keeps_budgets.any():
            run = self._dry_run(rows)
            if run.keeps_budgets.any():
                run = run._replace(ranks=run.ranks[: run.keeps_budgets.argmax() + 1])
        best = run.ranks[np.lexsort(run.ranks.T[::-1])[0]]
        lines = (run.ranks == best).all(axis=1).nonzero()[0].tolist() if best[0] < np.inf else []
        return [self._candidate(rows[line], run.orders[line], run.victims[line], int(best[0])) for line in lines]

    def _dry_run(self, rows: list[int]) -> _DryRun:
        """Choose the victims of nodes on which the pod fits once every pod of lower priority is gone."""
        nodes, priority = self._emptied.nodes, self._pod.priority
        grid = PodGrid([self._victims.below(priority, nodes[row].key) for row in rows])
        victims = select_victims(self._prepared, self._emptied, self._nominated, rows, grid)
        return _DryRun(grid.orders, victims, self._ranks(grid, victims))

    def _ranks(self, grid: PodGrid, victims: Mask) -> Floats:
        """Return each node's figures, in the order in which pickOneNodeForPreemption compares them."""
        violates = grid.positions < np.array([order.violating for order in grid.orders])[:, None]
        counts = victims.sum(axis=1)
        violations = np.where(counts, (victims & violates).sum(axis=1), np.inf)  # with no victim it is no candidate
        priorities = grid.array([order.priorities for order in grid.orders])
        start_times = grid.array([order.start_times for order in grid.orders], float)
        highest = priorities.max(axis=1, where=victims, initial=_LOWEST_PRIORITY)
        earliest = start_times.min(axis=1, where=victims & (priorities == highest[:, None]), initial=np.inf)
        if not self._sorts_victims:  # kube-scheduler then takes the first victim for the most important
            highest = priorities[np.arange(len(victims)), victims.argmax(axis=1)]
        priority_sums = (priorities - _LOWEST_PRIORITY).sum(axis=1, where=victims)
        return np.column_stack([violations, highest, priority_sums, counts, -earliest])

    def _candidate(self, row: int, order: ReprieveOrder, is_victim: Mask, violations: int) -> Candidate:
        victims = list(compress(order.victims, is_victim.tolist()))
        if self._sorts_victims:
            victims.sort(key=lambda victim: victim.importance)
        return Candidate(self._emptied.nodes[row].key, [victim.pod for victim in victims], violations)
