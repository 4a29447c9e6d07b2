"""Runs the rules, and sorts what they find into new, waived and already there."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from podplan.analysis.check.arrival import Arrival
from podplan.analysis.check.inspection import CheckRule, Harm, Inspection, Progress
from podplan.analysis.check.results import CheckResult, Finding, Skipped, Subject
from podplan.analysis.check.rules import BUILT_IN_RULES
from podplan.analysis.check.selection import chosen_rules, waived_by
from podplan.analysis.check.sweeping import usable_cores
from podplan.analysis.setting import setting_of, warnings_of
from podplan.cluster.plane import ControlPlane
from podplan.intake.manifests import Manifest
from podplan.model.documents import Origin
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.workloads import CustomWorkload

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


def _origin(arrival: Arrival, rule: CheckRule, harm: Harm) -> Origin | None:
    """Return the manifest of the workload, or else of what the rule blames, or else of the first that changed."""
    applied = arrival.applied
    suspects = [harm.workload, *rule.blame(arrival.scene, harm), *arrival.busy, *applied] if applied else []
    return next((applied[suspect].origin for suspect in suspects if suspect in applied), None)


def _finding(arrival: Arrival, rule: CheckRule, harm: Harm) -> Finding:
    scene, origin = arrival.scene, _origin(arrival, rule, harm)
    return Finding(
        rule=rule.name,
        severity=harm.severity or rule.severity,
        namespace=harm.workload.namespace,
        workload=str(harm.workload),
        message=harm.message,
        file=origin.file if origin else None,
        line=origin.line if origin else None,
        steps=[*scene.steps, *harm.steps] if harm.steps else [],
        choices=[*(() if harm.on_arrival else scene.choices), *harm.choices] if harm.replays else [],
        nodes=list(harm.nodes),
    )


def _stranded_before(arrival: Arrival) -> list[Finding]:
    still = {ref: why for ref, (_, why) in arrival.stranded_before.items() if ref in arrival.scene.workloads}
    waiting = (ref for ref in still if any(not pod.node for pod in arrival.scene.workloads[ref]))
    old = (ref for ref in waiting if ("stranded", ref) not in arrival.exploration.counterexamples)
    return [_finding(arrival, BUILT_IN_RULES["unschedulable"], Harm(ref, still[ref])) for ref in old]


def _not_modelled(arrival: Arrival) -> list[Skipped]:
    plane, skipped = arrival.scene.plane, []
    for ref in arrival.subjects:
        pods = arrival.scene.workloads.get(ref, [])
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
    arrival = Arrival(plane, manifests, namespace)
    budget = default_budget(arrival.reference_run) if options.budget is None else options.budget
    # A third is kept for the restarts, whatever the arrival could have used.
    first = budget * 2 // 3 if any(rule.needs_restarts for rule in rules) else budget
    if not any(rule.needs_search for rule in rules):
        first = 0
    arrival.explore(first, lambda done: progress("Searching ties", done, first), spreads="rollout-skew" in names)
    left = max(budget - arrival.exploration.states, 0)
    inspection = Inspection(arrival, names, left, options.shard, options.jobs or usable_cores(), progress)
    final = arrival.scene.plane
    waivers = {ref: waived_by(final, ref, options.registry) for ref in arrival.scene.workloads}
    findings: list[Finding] = []
    waived: list[Finding] = []
    known = _stranded_before(arrival) if "unschedulable" in names and inspection.leads else []
    for rule in rules if arrival.subjects else ():
        for harm in list(rule.examine(inspection)):
            finding = _finding(arrival, rule, harm)
            if arrival.before and rule.recurs(arrival.before, harm):
                known.append(finding)
            elif rule.name in waivers.get(harm.workload, ()):
                waived.append(finding)
            elif options.fixes and finding.severity != "note" and len(findings) < _MOST_FIXES:
                from podplan.analysis.check.mending import fix_for

                findings.append(replace(finding, fix=fix_for(arrival, rule, harm)))
            else:
                findings.append(finding)
    skipped = inspection.skipped + [one for one in _not_modelled(arrival) if one.rule in names and inspection.leads]
    workloads = [Subject(ref.namespace, str(ref)) for ref in arrival.subjects]
    return CheckResult(
        setting_of(final),
        findings,
        waived,
        known,
        inspection.verdicts,
        workloads,
        inspection.checked,
        skipped,
        warnings_of(final),
    )
