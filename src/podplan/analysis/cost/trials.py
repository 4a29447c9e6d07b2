"""Tries each change with several seeds, and keeps those that save without harm."""

import math
from collections.abc import Callable, Hashable, Sequence

from podplan.analysis.cost.bill import BilledNode, CostMeasure
from podplan.analysis.cost.changes.change import ProposedChange
from podplan.analysis.cost.results import Rejected, Saving
from podplan.analysis.cost.runs import SLOW_RULES, FindingKey, Run
from podplan.analysis.drain_risk import bare_pods
from podplan.analysis.faults import faults_since
from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import Node
from podplan.model.pods import Pod

_SEEDS = 3

_LEAST_SAVING = 0.005
_MOST_TRIALS, _MOST_SAVINGS = 16, 5
_WORK, _WORK_PER_POD = 14_000, 3
_MOST_NODES_FOR_SLOW_RULES = 100


def _unpriced(nodes: list[BilledNode]) -> int:
    return sum(each.price is None for each in nodes)


def _added_findings(runs: Sequence[Run], baselines: Sequence[Run], rules: Sequence[str]) -> set[FindingKey]:
    """Return the findings of every run that no baseline has. One that comes and goes with the seed is due to chance."""
    added = runs[0].findings(rules)
    for run, baseline in zip(runs, baselines, strict=True):
        added &= run.findings(finding.rule for finding in added)
        added -= baseline.findings(finding.rule for finding in added)
    return added


class Trials:
    """Runs each change once, and then the best of them with more seeds, for as long as the work allows."""

    def __init__(self, start: ControlPlane, baseline: Run, measure: CostMeasure, seed: int, trials: int | None) -> None:
        """`baseline` is the run of `start` with no change. So many `trials` are made, however long they take."""
        self._start, self._measure, self._seed = start, measure, seed
        self._most_trials = _MOST_TRIALS if trials is None else trials
        self._most_work = _WORK + _WORK_PER_POD * baseline.plane.store.count(Pod) if trials is None else math.inf
        self._baselines = [baseline]
        self._work = 0.0
        self.savings: list[Saving] = []
        self.rejected: list[Rejected] = []
        self.untried: list[str] = []
        self.nodes_after: list[list[BilledNode]] = []
        """For each saving, the nodes of its first run."""
        self.freed: set[str] = set()
        """The blocked nodes that went once their obstacle was lifted, for a lower bill."""

    def run(self, changes: Sequence[ProposedChange], progress: Callable[[int, int], None]) -> None:
        """Try the changes, the safe and promising ones first."""
        ordered = sorted(changes, key=lambda change: (change.risk is not None, -change.gain))
        total, passed = len(ordered) + _MOST_SAVINGS, list[tuple[ProposedChange, Run]]()
        for done, change in enumerate(ordered):
            progress(done, total)
            # Once a change has saved, most of the work is kept for its other seeds.
            if done >= self._most_trials or (passed and self._work > self._most_work / 3):
                self.untried.append(change.summary)
            elif run := self._try(change, 0):
                passed.append((change, run))
                # Only a node that both runs start with is the same node in both.
                given = (name for name in change.frees if self._start.get(Node, "", name))
                self.freed.update(name for name in given if not run.plane.get(Node, "", name))
        passed.sort(key=lambda each: (each[0].risk is not None, self._measure.sum(each[1].nodes)))
        advised: set[Hashable] = set()
        for change, first in passed:
            progress(len(ordered) + len(advised), total)
            if change.setting in advised or len(advised) == _MOST_SAVINGS:
                self.rejected.append(Rejected(change.summary, "another change saves more"))
            elif saving := self._confirm(change, first):
                self.savings.append(saving)
                self.nodes_after.append(first.nodes)
                advised.add(change.setting)

    def _run(self, steps: Sequence[str], number: int) -> Run | None:
        """Return the run with one of the seeds, or None if the work that is left is not enough."""
        left = self._most_work - self._work
        if left < self._baselines[0].work:
            return None
        run = Run(self._start, steps, self._seed + number if number else None, left)
        self._work += run.work
        return None if run.is_cut_short else run

    def _try(self, change: ProposedChange, number: int) -> Run | None:
        """Return the change's run with one of the seeds, or list the change as rejected or untried."""
        if number == len(self._baselines) and (baseline := self._run([], number)):
            self._baselines.append(baseline)
        run = self._run(change.steps, number) if number < len(self._baselines) else None
        if run is None:
            self.untried.append(f"{change.summary} (it saved with one seed)" if number else change.summary)
            return None
        if because := run.failure or self._objection(run, self._baselines[number]):
            self.rejected.append(Rejected(change.summary, f"with another seed, {because}" if number else because))
            return None
        return run

    def _objection(self, run: Run, baseline: Run) -> str | None:
        """Return why a run is no better than the baseline, or None if it is better."""
        for fault in faults_since(baseline.faults, run.plane):
            if fault.status == "new":
                return f"some pods of {fault.workload} in {fault.namespace} no longer run"
        if lost := set(bare_pods(baseline.plane.all(Pod))).difference(bare_pods(run.plane.all(Pod))):
            return f"pod {min(lost)} is lost for good, having no controller"
        if self._measure.priced and _unpriced(run.nodes) > _unpriced(baseline.nodes):
            return "it launches nodes that have no price"
        if self._measure.sum(run.nodes) >= self._measure.sum(baseline.nodes) * (1 - _LEAST_SAVING):
            return "it saves nothing"
        return None

    def _confirm(self, change: ProposedChange, first: Run) -> Saving | None:
        """Return the saving if the change saves with the other seeds too, and adds no finding of `check`."""
        runs = [first]
        for number in range(1, _SEEDS):
            if not (run := self._try(change, number)):
                return None
            runs.append(run)
        rules = SLOW_RULES if len(first.nodes) <= _MOST_NODES_FOR_SLOW_RULES else ()
        before = sum(run.work for run in (*runs, *self._baselines))
        added = _added_findings(runs, self._baselines, rules)
        self._work += sum(run.work for run in (*runs, *self._baselines)) - before
        if added:
            rule, namespace, workload = min(added)
            self.rejected.append(Rejected(change.summary, f"check then finds {rule} for {workload} in {namespace}"))
            return None
        measure = self._measure
        bills, total = [measure.sum(run.nodes) for run in runs], measure.total(first.nodes)
        return Saving(
            summary=change.summary,
            steps=list(change.steps),
            hourly=measure.hourly(bills[0]),
            hourly_range=(round(min(bills), 6), round(max(bills), 6)) if measure.priced else None,
            saves=round(1 - bills[0] / measure.sum(self._baselines[0].nodes), 4),
            cpu=total.cpu,
            memory=total.memory,
            runs=len(runs),
            moved=max(run.moved for run in runs),
            unchecked=[rule for rule in SLOW_RULES if rule not in rules],
            risk=change.risk,
            manual=change.manual,
        )
