"""DefaultPreemption: finds the node on which evicting pods of lower priority does the least harm."""

from collections import Counter
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from podplan.model.pods import PREEMPTED, Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.selectors import selects
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cycle import Nominees, Plan, Reported, unavailable
from podplan.scheduler.profiles import PREEMPTION
from podplan.scheduler.rules import Subject
from podplan.scheduler.scopes import Trial
from podplan.scheduler.shapes import Shape

_NOT_HELPFUL = "Preemption is not helpful for scheduling"
_NO_VICTIMS = "No preemption victims found for incoming pod"


class Candidate(NamedTuple):
    node: str
    victims: list[Pod]
    violations: int


class Preemption(NamedTuple):
    """The equally good candidates or, if there is none, the end of the scheduler's message."""

    candidates: list[Candidate]
    message: str = ""
    keeps_nomination: bool = False


class _Trials:
    """Nodes with pods taken away, judged both with and without their nominees."""

    def __init__(self, plan: Plan, rows: Ints, nominees: Nominees) -> None:
        self._plan = plan
        self._trials = [Trial(rows, [Counter() for _ in rows])]
        if nominees:
            self._trials.insert(0, Trial(rows, [Counter(nominees.get(row, ())) for row in rows.tolist()]))

    def move(self, place: int, shape: Shape, sign: int) -> None:
        for trial in self._trials:
            trial.move(place, shape, sign)

    def refused(self) -> Mask:
        refused: Mask = np.logical_or.reduce([self._plan.refused(trial) for trial in self._trials])
        return refused

    def reasons(self) -> Counter[str]:
        reported = Reported(self._plan.subject.facts.size)
        for trial in self._trials:
            reported.add(self._plan.refusals(trial), trial)
        return reported.reasons


def _lower(subject: Subject, node: str) -> dict[str, Shape]:
    priority = subject.shape.priority
    return {key: shape for key, shape in subject.table.pods_on[node].items() if shape.priority < priority}


def _pod(subject: Subject, key: str) -> Pod:
    namespace, _, name = key.partition("/")
    pod = subject.view.get(Pod, namespace, name)
    assert pod is not None
    return pod


def _emptied(plan: Plan, lower: dict[int, dict[str, Shape]], nominees: Nominees) -> _Trials:
    trials = _Trials(plan, np.array(list(lower), np.int64), nominees)
    for place, pods in enumerate(lower.values()):
        for shape in pods.values():
            trials.move(place, shape, -1)
    return trials


class _Search:
    def __init__(self, plan: Plan, nominees: Nominees, now: datetime) -> None:
        self.plan, self.subject, self.nominees, self.now = plan, plan.subject, nominees, now
        self._budgets: dict[Shape, list[PodDisruptionBudget]] = {}

    def importance(self, pod: Pod) -> tuple[int, datetime]:
        return -pod.priority, pod.status.started_at or self.now + timedelta.resolution  # after all that have started

    def budgets_over(self, shape: Shape) -> list[PodDisruptionBudget]:
        if shape not in self._budgets:
            budgets = self.subject.view.all(PodDisruptionBudget, shape.namespace) if shape.labels else ()
            self._budgets[shape] = [b for b in budgets if selects(b.spec.requirements or None, shape.labels)]
        return self._budgets[shape]

    def reprieve_order(self, lower: dict[str, Shape]) -> list[tuple[Pod, Shape, bool]]:
        """Pods whose eviction would break a budget come first, and then the more important."""
        spent: Counter[str] = Counter()
        order = []
        for pod in sorted((_pod(self.subject, key) for key in lower), key=self.importance):
            budgets = [b for b in self.budgets_over(lower[pod.key]) if pod.name not in b.status.disrupted_pods]
            spent.update(budget.key for budget in budgets)
            order.append((pod, lower[pod.key], any(spent[b.key] > b.status.disruptions_allowed for b in budgets)))
        return sorted(order, key=lambda entry: not entry[2])

    def candidates(self, lower: dict[int, dict[str, Shape]]) -> list[Candidate]:
        """Puts the pods back one by one, on all nodes at once. Those that break the fit are the victims."""
        trials = _emptied(self.plan, lower, self.nominees)
        victims: list[list[tuple[Pod, bool]]] = [[] for _ in lower]
        for turn in zip_longest(*map(self.reprieve_order, lower.values())):
            for place, entry in enumerate(turn):
                if entry:
                    trials.move(place, entry[1], 1)
            for place in trials.refused().nonzero()[0].tolist():
                pod, shape, violating = turn[place]
                trials.move(place, shape, -1)
                victims[place].append((pod, violating))
        found = []
        for row, evicted in zip(lower, victims, strict=True):
            pods = [pod for pod, _ in evicted]
            if self.subject.behaviours.victims_sorted_after_reprieve:
                pods.sort(key=self.importance)
            if pods:
                found.append(Candidate(self.subject.facts.nodes[row].name, pods, sum(v for _, v in evicted)))
        return found

    def harm(self, candidate: Candidate) -> tuple[int, int, int, int, float]:
        victims = candidate.victims
        _, earliest_start = min(map(self.importance, victims))
        priorities = sum(pod.priority + 2**31 for pod in victims)
        return candidate.violations, victims[0].priority, priorities, len(victims), -earliest_start.timestamp()


def _ineligible(subject: Subject, pod: Pod, reported: Reported) -> str | None:
    if pod.spec.preemption_policy == "Never":
        return "not eligible due to preemptionPolicy=Never."
    row = subject.facts.rows.get(pod.status.nominated_node)
    if row is not None and not reported.hopeless[row]:
        leaving = (key for key, shape in _lower(subject, pod.status.nominated_node).items() if shape.terminating)
        if any(_pod(subject, key).status.disruption == PREEMPTED for key in leaving):
            return "not eligible due to a terminating pod on the nominated node."
    return None


def preempt(plan: Plan, pod: Pod, reported: Reported, nominees: Nominees, now: datetime) -> Preemption:
    subject = plan.subject
    if excuse := _ineligible(subject, pod, reported):
        return Preemption([], excuse, keeps_nomination=True)
    helpful = (~reported.hopeless).nonzero()[0].tolist()
    lower: dict[int, dict[str, Shape]] = {}
    if min(subject.table.priorities, default=pod.priority) < pod.priority:
        lower = {row: pods for row in helpful if (pods := _lower(subject, subject.facts.nodes[row].key))}
    reasons = Counter({_NOT_HELPFUL: subject.facts.size - len(helpful), _NO_VICTIMS: len(helpful) - len(lower)})
    if lower:
        emptied = _emptied(plan, lower, nominees)
        possible = [row for row, refused in zip(lower, emptied.refused(), strict=True) if not refused]
        args = subject.args(PREEMPTION)
        enough = max(args.min_candidate_nodes_absolute, len(helpful) * args.min_candidate_nodes_percentage // 100, 1)
        search = _Search(plan, nominees, now)
        found: list[Candidate] = []
        # kube-scheduler starts at a random node; the first is one of its draws.
        for start in range(0, len(possible), enough):
            batch = search.candidates({row: lower[row] for row in possible[start : start + enough]})
            harmless = next((n for n, candidate in enumerate(batch) if not candidate.violations), None)
            found += batch if harmless is None or not start else batch[: harmless + 1]
            if harmless is not None:
                break
        if found:
            least = min(map(search.harm, found))
            return Preemption([candidate for candidate in found if search.harm(candidate) == least])
        reasons += emptied.reasons()
    return Preemption([], unavailable(subject.facts.size, reasons))
