"""Runs the rules, and sorts what they find into new, waived and already there."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from podplan.analysis.check.apply_run import ApplyRun
from podplan.analysis.check.context import CheckContext, CheckRule, Progress, Violation
from podplan.analysis.check.parallel import usable_cores
from podplan.analysis.check.results import CheckResult, Finding, Skipped, Subject
from podplan.analysis.check.rules import BUILT_IN_RULES
from podplan.analysis.check.selection import chosen_rules, waived_by
from podplan.analysis.summary import summarize_cluster, warnings_of
from podplan.cluster.plane import ControlPlane
from podplan.model.documents import Origin
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.workloads import CustomWorkload
from podplan.readers.manifests import Manifest

_STATES_ON_A_SMALL_CLUSTER = 10_000
_NODES_THAT_DOUBLE_A_STATE, _PODS_THAT_DOUBLE_A_STATE = 1000, 5000
_MOST_FIXES = 10


class Options(NamedTuple):
    rules: Sequence[str] = ()
    budget: int | None = None
    shard: tuple[int, int] = (1, 1)
    fixes: bool = True
    jobs: int | None = None
    registry: Mapping[str, CheckRule] = BUILT_IN_RULES


def default_budget(plane: ControlPlane) -> int:
    """A state costs more in a larger cluster, so there are fewer."""
    store = plane.store
    cost = 1 + store.count(Node) / _NODES_THAT_DOUBLE_A_STATE + store.count(Pod) / _PODS_THAT_DOUBLE_A_STATE
    return int(_STATES_ON_A_SMALL_CLUSTER / cost)


def _origin(apply_run: ApplyRun, rule: CheckRule, violation: Violation) -> Origin | None:
    """Return the manifest of the workload, or else of what the rule blames, or else of the first that changed."""
    applied = apply_run.applied
    suspects = (
        [violation.workload, *rule.blame(apply_run.steady_state, violation), *apply_run.busy, *applied]
        if applied
        else []
    )
    return next((applied[suspect].origin for suspect in suspects if suspect in applied), None)


def _finding(apply_run: ApplyRun, rule: CheckRule, violation: Violation) -> Finding:
    state, origin = apply_run.steady_state, _origin(apply_run, rule, violation)
    return Finding(
        rule=rule.name,
        severity=violation.severity or rule.severity,
        namespace=violation.workload.namespace,
        workload=str(violation.workload),
        message=violation.message,
        file=origin.file if origin else None,
        line=origin.line if origin else None,
        steps=[*state.steps, *violation.steps] if violation.steps else [],
        choices=[*(() if violation.on_apply else state.choices), *violation.choices] if violation.replays else [],
        nodes=list(violation.nodes),
    )


def _stranded_before(apply_run: ApplyRun) -> list[Finding]:
    still = {ref: why for ref, (_, why) in apply_run.stranded_before.items() if ref in apply_run.steady_state.workloads}
    waiting = (ref for ref in still if any(not pod.node for pod in apply_run.steady_state.workloads[ref]))
    old = (ref for ref in waiting if ("stranded", ref) not in apply_run.exploration.counterexamples)
    return [_finding(apply_run, BUILT_IN_RULES["unschedulable"], Violation(ref, still[ref])) for ref in old]


def _not_modelled(apply_run: ApplyRun) -> list[Skipped]:
    plane, skipped = apply_run.steady_state.plane, []
    for ref in apply_run.subjects:
        pods = apply_run.steady_state.workloads.get(ref, [])
        if any(not pod.node and pod.key not in plane.scheduler.queue for pod in pods):
            reason = "its pods wait for a scheduling gate or for another scheduler"
            skipped.append(Skipped("unschedulable", reason, ref.namespace, str(ref)))
        elif pods and ref.kind != Pod.KIND and plane.store.find(*ref) is None:
            reason = "podplan does not know how its kind replaces pods"
            skipped.append(Skipped("node-loss", reason, ref.namespace, str(ref)))
        elif isinstance(plane.store.find(*ref), CustomWorkload):
            reason = "its own rollout strategy is not checked"
            skipped += [Skipped(rule, reason, ref.namespace, str(ref)) for rule in ("rollout-stuck", "rollout-skew")]
    return skipped


def check(
    plane: ControlPlane,
    manifests: Sequence[Manifest],
    namespace: str | None,
    options: Options,
    progress: Progress = lambda *_: None,
) -> CheckResult:
    """`plane` is loaded or settled, and may be changed. Raises InputError."""
    rules = chosen_rules(options.rules, options.registry)
    names = frozenset(rule.name for rule in rules)
    apply_run = ApplyRun(plane, manifests, namespace)
    budget = default_budget(apply_run.reference_run) if options.budget is None else options.budget
    # A third is kept for the restarts, whatever the arrival could have used.
    first = budget * 2 // 3 if any(rule.needs_restarts for rule in rules) else budget
    if not any(rule.needs_search for rule in rules):
        first = 0
    apply_run.explore(first, lambda done: progress("Searching ties", done, first), spreads="rollout-skew" in names)
    left = max(budget - apply_run.exploration.states, 0)
    context = CheckContext(apply_run, names, left, options.shard, options.jobs or usable_cores(), progress)
    final = apply_run.steady_state.plane
    waivers = {ref: waived_by(final, ref, options.registry) for ref in apply_run.steady_state.workloads}
    findings: list[Finding] = []
    waived: list[Finding] = []
    known = _stranded_before(apply_run) if "unschedulable" in names and context.leads else []
    for rule in rules if apply_run.subjects else ():
        for violation in list(rule.examine(context)):
            finding = _finding(apply_run, rule, violation)
            if apply_run.before and rule.recurs(apply_run.before, violation):
                known.append(finding)
            elif rule.name in waivers.get(violation.workload, ()):
                waived.append(finding)
            elif options.fixes and finding.severity != "note" and len(findings) < _MOST_FIXES:
                from podplan.analysis.check.suggest_fix import fix_for

                findings.append(replace(finding, fix=fix_for(apply_run, rule, violation)))
            else:
                findings.append(finding)
    skipped = context.skipped + [one for one in _not_modelled(apply_run) if one.rule in names and context.leads]
    workloads = [Subject(ref.namespace, str(ref)) for ref in apply_run.subjects]
    return CheckResult(
        summarize_cluster(final),
        findings,
        waived,
        known,
        context.verdicts,
        workloads,
        context.checked,
        skipped,
        warnings_of(final),
    )
