"""DefaultPreemption: finds the nodes on which evicting pods of lower priority disrupts the least."""

from bisect import bisect_left
from datetime import datetime
from itertools import zip_longest
from typing import NamedTuple

from podplan.admission.refusals import listed
from podplan.model.pods import PREEMPTED, Pod
from podplan.model.policies import BudgetStatus, PodDisruptionBudget
from podplan.scheduler.cache.scopes import NodeOverlay, WithoutLowerPriority
from podplan.scheduler.diagnosis import Diagnosis, fit_error_message
from podplan.scheduler.prepared import NominatedPods, PreparedPod
from podplan.scheduler.profile import PreemptionArgs
from podplan.scheduler.victims import PotentialVictim, VictimCache, importance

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
    is_error: bool = False


class _ReprieveOrder(NamedTuple):
    """A node's pods of lower priority: first those whose eviction breaks a budget, and then by importance."""

    pods: list[PotentialVictim]
    violating: int
    """How many of them break a budget."""


class Preemption:
    """One attempt to make room for a pod that fits nowhere. Nothing is evicted here."""

    def __init__(
        self, prepared: PreparedPod, pod: Pod, nominated: NominatedPods, victims: VictimCache, now: datetime
    ) -> None:
        self._prepared = prepared
        self._pod = pod
        self._nominated = nominated
        self._victims = victims
        self._now = now
        self._view = prepared.scope.view
        self._emptied = WithoutLowerPriority(prepared.scope, pod.priority)
        self._budgets: dict[tuple[str, str], BudgetStatus] = {}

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
            for other, _, _ in self._victims.below(pod.priority, pod.status.nominated_node, self._now):
                if other.terminating and other.status.disruption == PREEMPTED:
                    return "not eligible due to a terminating pod on the nominated node."
        return None

    def _best_candidates(self, rows: list[int], sample_size: int) -> list[Candidate]:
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
        """Return the candidates among nodes on which the pod fits once every pod of lower priority is gone."""
        names = [self._emptied.nodes[row].name for row in rows]
        orders = [self._reprieve_order(name) for name in names]
        candidates = []
        for name, order, positions in zip(names, orders, self._reprieve(rows, orders), strict=True):
            pods = [order.pods[position].pod for position in positions]
            if len(pods) > 1 and self._view.behaviours.victims_sorted_after_reprieve:
                pods.sort(key=lambda pod: importance(pod, self._now))
            if pods:
                candidates.append(Candidate(name, pods, bisect_left(positions, order.violating)))
        return candidates

    def _reprieve(self, rows: list[int], orders: list[_ReprieveOrder]) -> list[list[int]]:
        """Put the pods back one by one, on all nodes at once. Return the positions of each node's victims."""
        # A node must pass both without its nominated pods and with them, so one that has any is in the overlay twice.
        doubled = [index for index, row in enumerate(rows) if row in self._nominated]
        node_of = [*doubled, *range(len(rows))]
        overlay = NodeOverlay(self._emptied, {rows[index]: self._nominated[rows[index]] for index in doubled}, rows)
        victims: list[list[int]] = [[] for _ in rows]
        for position, next_pods in enumerate(zip_longest(*(orders[index].pods for index in node_of))):
            shapes = {index: victim.shape for index, victim in enumerate(next_pods) if victim}
            overlay.add(shapes, 1)
            failing = {node_of[index] for index in self._prepared.rejected(overlay).nonzero()[0].tolist()}
            if failing:
                overlay.add({index: shape for index, shape in shapes.items() if node_of[index] in failing}, -1)
            for index in failing:
                victims[index].append(position)
        return victims

    def _reprieve_order(self, node: str) -> _ReprieveOrder:
        evictions: dict[tuple[str, str], int] = {}
        violating, others = [], []
        for victim in self._victims.below(self._pod.priority, node, self._now):
            violates = False
            for key in victim.budgets:
                status = self._budgets.get(key) or self._read_budget(key)
                if victim.pod.metadata.name not in status.disrupted_pods:
                    evictions[key] = evictions.get(key, 0) + 1
                    violates |= evictions[key] > status.disruptions_allowed
            if violates:
                violating.append(victim)
            else:
                others.append(victim)
        return _ReprieveOrder(violating + others, len(violating))

    def _read_budget(self, key: tuple[str, str]) -> BudgetStatus:
        budget = self._view.get(PodDisruptionBudget, *key)
        assert budget is not None
        self._budgets[key] = budget.status
        return budget.status

    def _rank(self, candidate: Candidate) -> tuple[int, int, int, int, float]:
        """Return a sort key that puts the best candidate first, as pickOneNodeForPreemption does."""
        victims = candidate.victims
        _, earliest_start = min([importance(pod, self._now) for pod in victims])
        priority_sum = sum([pod.priority + 2**31 for pod in victims])
        return candidate.violations, victims[0].priority, priority_sum, len(victims), -earliest_start.timestamp()
