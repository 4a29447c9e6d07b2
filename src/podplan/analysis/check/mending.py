"""Finds a fix for a finding: the usual remedies are tried, and judged by the rule that made it."""

from collections.abc import Sequence
from functools import partial

from podplan.analysis import fixes
from podplan.analysis.check.arrival import Arrival
from podplan.analysis.check.course import run_out
from podplan.analysis.check.inspection import Harm, Rule
from podplan.analysis.check.results import TriedFix
from podplan.analysis.check.scene import Scene, take
from podplan.analysis.spreads import skew_of
from podplan.cluster.plane import ControlPlane

_TRIALS, _REPEATS = 8, 2


def replayed(arrival: Arrival, harm: Harm) -> ControlPlane:
    """The cluster with the harm done."""
    if harm.on_arrival:
        return arrival.course.run(harm.choices)
    plane = arrival.scene.plane.fork()
    plane.chooser.script = harm.choices
    for step in harm.steps:
        take(plane, step)
    run_out(plane)
    return plane


def _cures(start: ControlPlane, rule: Rule, harm: Harm, steps: Sequence[str]) -> fixes.Trial:
    trial = fixes.try_steps(start, harm.workload, steps, repeats=_REPEATS * harm.on_arrival)
    if not trial.works or trial.end is None:
        return trial
    at_rest = trial.end.fork()
    run_out(at_rest)  # a pod that is still starting would not be missed in a failure
    if rule.recurs(Scene(at_rest), harm) or (rule.name == "rollout-skew" and skew_of(at_rest, harm.workload)):
        return fixes.Trial(False, "the fault remains")
    return trial


def fix_for(arrival: Arrival, rule: Rule, harm: Harm) -> TriedFix | None:
    """A fault that the manifests bring is mended where it stands. Any other is forestalled."""
    faulty = replayed(arrival, harm)
    judge = partial(_cures, faulty if harm.on_arrival else arrival.scene.plane, rule, harm)
    advice = fixes.search(faulty, harm.workload, judge, trials=_TRIALS, also=rule.remedies(arrival.scene, harm))
    return next((TriedFix(fix.summary, fix.steps) for fix in advice.fixes), None)
