"""One run of a cluster: some steps on a fork, and then the clock until the autoscalers rest."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from podplan.analysis.check.context import Violation
from podplan.analysis.check.rules import outage
from podplan.analysis.check.runner import Options, check
from podplan.analysis.check.steady_state import SteadyState, run_step, tied_to_node
from podplan.analysis.cost.bill import billed_nodes
from podplan.analysis.faults import observe_faults
from podplan.cluster.choices import Chooser
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.simulator import clock

SLOW_RULES = ("drain-blocked", "node-loss", "zone-loss", "scale-out")
"""The rules of `check`, besides `outage`, whose findings depend on the nodes. Each tries every node or workload."""

_LONGEST_RUN_SECONDS = 86400

# Work is counted and never timed, so that results repeat. One unit is about a millisecond.
_WORK_PER_WRITE = 0.3
_WORK_PER_INSTANT, _WORK_PER_POD_AND_INSTANT = 4, 0.012
_WORK_PER_CHECKED_NODE = 12


class FindingKey(NamedTuple):
    rule: str
    namespace: str
    workload: str


class Run:
    """A fork of the cluster, at rest after some steps. It is what `what-if` gives for the same seed."""

    def __init__(
        self, start: ControlPlane, steps: Sequence[str], seed: int | None, most_work: float = math.inf
    ) -> None:
        """With no `seed`, ties go on falling as they would in `start`."""
        self.plane = plane = start.fork()
        self.work = 0.0
        self.failure: str | None = None
        if seed is not None:
            plane.chooser = Chooser(seed)
        for step in steps:
            result = run_step(plane, step)
            if not result.ok:
                self.failure = f"a step fails: {result.redacted_errors[0]}" if result.errors else "a drain is blocked"
                break
        else:
            self._run_to_rest(start.version, most_work)
        self.is_cut_short = self.work > most_work
        self.nodes = billed_nodes(plane)
        self.faults = observe_faults(plane)
        gone = (write.old for write in plane.log if write.new is None)
        self.moved = sum(isinstance(pod, Pod) and bool(pod.node) and not tied_to_node(pod) for pod in gone)
        plane.log, plane.events = [], []
        self._findings: set[FindingKey] = set()
        self._checked: set[str] = set()

    def _run_to_rest(self, version: int, most_work: float) -> None:
        plane, end = self.plane, self.plane.after(_LONGEST_RUN_SECONDS)

        def is_done() -> bool:
            nonlocal version
            self.work += _WORK_PER_INSTANT + _WORK_PER_POD_AND_INSTANT * plane.store.count(Pod)
            self.work += _WORK_PER_WRITE * (plane.version - version)
            version = plane.version
            return self.work > most_work or (plane.workqueue.next_due() or end) >= end

        if not clock.run_until(plane, end, is_done):
            self.failure = "the cluster does not come to rest"

    @cached_property
    def _outages(self) -> set[FindingKey]:
        state = SteadyState(self.plane)
        exposed = (ref for ref in state.workloads if outage.RULE.recurs(state, Violation(ref, "")))
        return {FindingKey(outage.RULE.name, ref.namespace, str(ref)) for ref in exposed}

    def findings(self, rules: Iterable[str]) -> set[FindingKey]:
        """Return the findings of `outage`, and the warnings and errors of each slow rule asked for so far."""
        if unchecked := sorted(set(rules).intersection(SLOW_RULES) - self._checked):
            result = check(self.plane.fork(), [], None, Options(unchecked, budget=0, fixes=False, jobs=1))
            self._findings |= {FindingKey(each.rule, each.namespace, each.workload) for each in result.failing()}
            self._checked.update(unchecked)
            self.work += _WORK_PER_CHECKED_NODE * len(self.nodes) * len(unchecked)
        return self._findings | self._outages
