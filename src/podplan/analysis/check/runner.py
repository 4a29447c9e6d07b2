"""Runs the rules, and sorts what they find into new, waived and already there."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from podplan.analysis.check.apply_run import ApplyRun
from podplan.analysis.check.causes import Causes, line_to_change
from podplan.analysis.check.context import CheckContext, CheckRule, Progress, Violation
from podplan.analysis.check.parallel import usable_cores
from podplan.analysis.check.results import CheckedWorkload, CheckResult, Finding, Skipped
from podplan.analysis.check.rules import BUILT_IN_RULES
from podplan.analysis.check.search.tree import SearchBudget
from podplan.analysis.check.selection import chosen_rules, waived_by
from podplan.analysis.summary import summarize_cluster, warnings_of
from podplan.autoscaling.descheduler import controller as descheduler
from podplan.cluster.plane import ControlPlane
from podplan.model.documents import Origin
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.readers.manifests import Manifest
from podplan.readers.sources import Text

_STATES_ON_A_SMALL_CLUSTER = 10_000
_NODES_THAT_DOUBLE_A_STATE, _PODS_THAT_DOUBLE_A_STATE = 1000, 5000
_FINDINGS_WITH_FIXES = 10


class Options(NamedTuple):
    """The command's flags."""

    rules: Sequence[str] = ()
    budget: int | None = None
    shard: tuple[int, int] = (1, 1)
    fixes: bool | Literal["all"] = True
    """True looks for fixes for the first few findings, and `all` for every one, however long that takes."""
    jobs: int | None = None
    registry: Mapping[str, CheckRule] = BUILT_IN_RULES
    policy: Text | None = None


def _default_budget(plane: ControlPlane) -> SearchBudget:
    """Return fewer states for a larger cluster, in which each costs more."""
    store = plane.store
    cost = 1 + store.count(Node) / _NODES_THAT_DOUBLE_A_STATE + store.count(Pod) / _PODS_THAT_DOUBLE_A_STATE
    return SearchBudget(int(_STATES_ON_A_SMALL_CLUSTER / cost), may_give_up=True)


class CheckRun:
    """One run of `check`. Iterate over it for each new finding as it is found. `result` can be called at any time."""

    def __init__(
        self,
        plane: ControlPlane,
        manifests: Sequence[Manifest],
        namespace: str | None,
        options: Options,
        progress: Progress = lambda *_: None,
    ) -> None:
        """`plane` is loaded or settled, and may be changed. Raise InputError for a bad rule or manifest."""
        self._options = options
        self._rules_left = chosen_rules(options.rules, options.registry)
        descheduler.hold(plane)  # no search or proof allows for its passes; `eviction-loop` runs it on a fork
        self._run = run = ApplyRun(plane, manifests, namespace)
        budget = _default_budget(run.reference_run) if options.budget is None else SearchBudget(options.budget)
        in_rollouts = tuple(rule.searches_for for rule in self._rules_left if rule.searches_for in ("stuck", "skewed"))
        jobs = options.jobs or usable_cores()
        self._context = CheckContext(run, in_rollouts, budget, options.shard, jobs, progress, options.policy)
        self._findings: list[Finding] = []
        self._waived: list[Finding] = []
        self._already_there: list[Finding] = []
        self._subjects: list[CheckedWorkload] = []
        self._plane = run.reference_run

    def __iter__(self) -> Iterator[Finding]:
        self._search_ties()
        run, state = self._run, self._run.steady_state
        self._plane, self._subjects = state.plane, [CheckedWorkload(ref.namespace, str(ref)) for ref in run.subjects]
        waivers = {ref: waived_by(state.plane, ref, self._options.registry) for ref in state.workloads}
        if not run.subjects:
            self._rules_left.clear()
        causes = Causes()
        while self._rules_left:
            rule, new = self._rules_left[0], {}
            for violation in [one for one in rule.examine(self._context) if run.covers(one.workload)]:
                finding = self._finding(rule, violation)
                if self._was_there_before(rule, violation):
                    self._already_there.append(finding)
                elif rule.name in waivers.get(violation.workload, ()):
                    self._waived.append(finding)
                else:
                    new[len(self._findings)] = violation
                    self._findings.append(finding)
            del self._rules_left[0]
            for number, (index, violation) in enumerate(new.items()):
                finding = self._findings[index]
                rank = number if rule.find_fix else index  # a rule that finds its own fixes has its own allowance
                if self._gets_a_fix(rule, finding, rank):
                    finding = self._with_fix(finding, rule, violation)
                self._findings[index] = causes.linked(finding, violation)
                yield self._findings[index]

    def _gets_a_fix(self, rule: CheckRule, finding: Finding, rank: int) -> bool:
        """Return True if a fix is to be sought for a finding that has `rank` others before it."""
        if not self._options.fixes or (finding.severity == "note" and not rule.find_fix):
            return False
        return self._options.fixes == "all" or rank < _FINDINGS_WITH_FIXES

    def _was_there_before(self, rule: CheckRule, violation: Violation) -> bool:
        if violation.already_there is not None:
            return violation.already_there
        return self._run.before is not None and rule.recurs(self._run.before, violation)

    def _with_fix(self, finding: Finding, rule: CheckRule, violation: Violation) -> Finding:
        """Return the finding with a fix, if one works, and pointing at the line that the fix changes."""
        from podplan.analysis.check.suggest_fix import fix_for

        if rule.find_fix:
            fix = rule.find_fix(self._context, violation)
        else:
            fix = fix_for(self._run, rule, violation, bounded=self._options.fixes != "all")
        if fix and (origin := line_to_change(fix, self._run.applied)):
            finding = replace(finding, file=origin.file, line=origin.line)
        return replace(finding, fix=fix)

    def _search_ties(self) -> None:
        context, budget = self._context, self._context.budget
        states = budget.states
        if not any(rule.searches_for for rule in self._rules_left):
            states = 0
        elif context.rollout_failures:
            states = states * 2 // 3  # the rest is kept for restarts
        self._run.explore(
            budget._replace(states=states),
            lambda done: context.progress("Searching ties", done, states),
            spreads="skewed" in context.rollout_failures,
        )
        context.budget = budget._replace(states=max(budget.states - self._run.exploration.states, 0))

    def _origin(self, rule: CheckRule, violation: Violation) -> Origin | None:
        """Return the manifest of the workload, or else of a related object, or else the likeliest to be the cause."""
        run = self._run
        if not run.scope:
            return None
        related = () if violation.already_there else rule.related_objects(run.steady_state, violation)
        suspects = (violation.workload, *related, *run.scope.growing, *run.written, *run.applied)
        return next((run.applied[ref].origin for ref in suspects if ref in run.applied), None)

    def _finding(self, rule: CheckRule, violation: Violation) -> Finding:
        state, origin = self._run.steady_state, self._origin(rule, violation)
        choices = [*violation.choices] if violation.on_apply else [*state.choices, *violation.choices]
        return Finding(
            rule=rule.name,
            severity=violation.severity or rule.severity,
            namespace=violation.workload.namespace,
            workload=str(violation.workload),
            message=violation.message,
            file=origin.file if origin else None,
            line=origin.line if origin else None,
            steps=[*state.steps, *violation.steps] if violation.steps else [],
            choices=choices if violation.replays else [],
            nodes=list(violation.nodes),
        )

    def result(self) -> CheckResult:
        """Return what has been found so far. A rule that has not finished is listed as skipped."""
        context, left = self._context, [rule.name for rule in self._rules_left]
        cluster = summarize_cluster(self._plane)
        skipped = [Skipped("unschedulable", each.reason, each.namespace, each.workload) for each in cluster.not_checked]
        return CheckResult(
            cluster=cluster,
            findings=self._findings,
            waived=self._waived,
            already_there=self._already_there,
            verdicts=context.verdicts,
            workloads=self._subjects,
            checked=[one for one in context.checked if one.rule not in left],
            skipped=skipped + context.skipped + [Skipped(rule, "the check was interrupted") for rule in left],
            warnings=warnings_of(self._plane),
        )


def check(plane: ControlPlane, manifests: Sequence[Manifest], namespace: str | None, options: Options) -> CheckResult:
    """Run `check` to its end."""
    run = CheckRun(plane, manifests, namespace, options)
    list(run)
    return run.result()
