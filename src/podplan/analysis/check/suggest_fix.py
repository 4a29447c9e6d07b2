"""Suggests a fix for a finding: the usual candidates are tried, and the rule that made the finding judges them."""

from collections.abc import Sequence
from functools import partial

from podplan.analysis import fixes
from podplan.analysis.check.apply_run import ApplyRun
from podplan.analysis.check.context import CheckRule, Violation
from podplan.analysis.check.results import TriedFix
from podplan.analysis.check.search.resumable import run_to_rest
from podplan.analysis.check.steady_state import SteadyState
from podplan.analysis.fixes.autoscaling import ScaleUpAdvice, scale_up_advice
from podplan.analysis.fixes.target import shortfall
from podplan.analysis.forecast import can_grow
from podplan.cluster.plane import ControlPlane

_TRIALS, _REPEATS = 8, 2
_WRITES_FOR_TRIALS = 20_000
"""The writes that one finding's trials may make. Each repeats the drain or failure, so a large one gets fewer."""
_TOO_LARGE = "no fix was tried for these, since each trial would repeat a large failure; --all-fixes tries them"


def _try_against_rule(
    start: ControlPlane, rule: CheckRule, violation: Violation, steps: Sequence[str], *, growing: bool
) -> fixes.TrialResult:
    """Run the usual trial, and then fail it if the rule still finds the fault."""
    repeats = _REPEATS if violation.on_apply else 0
    trial = fixes.try_steps(start, violation.workload, steps, repeats=repeats, growing=growing)
    if not trial.works or trial.end is None:
        return trial
    settled = trial.end.fork()
    run_to_rest(settled)  # a pod that is still starting would not be missed in a failure
    if rule.recurs(SteadyState(settled), violation) or rule.remains(settled, violation):
        return fixes.TrialResult(False, "the fault remains")
    return trial


def fix_for(apply_run: ApplyRun, rule: CheckRule, violation: Violation, *, bounded: bool) -> TriedFix | None:
    """Return the best fix that works, if any.

    A fault that the manifests cause is fixed afterwards. One that needs a drain or a failure is fixed beforehand.
    """
    trials = _TRIALS
    if violation.on_apply:
        start = faulty = apply_run.replay(violation.choices)
    else:
        start, faulty = apply_run.steady_state.plane, apply_run.steady_state.replay(violation.steps, violation.choices)
        if bounded and faulty.log:
            trials = min(trials, _WRITES_FOR_TRIALS // len(faulty.log))
    if not trials:
        start.warnings.add(_TOO_LARGE, f"{violation.workload.namespace}/{violation.workload}")
        return None
    scale_up = ScaleUpAdvice()
    if can_grow(faulty) and shortfall(faulty, violation.workload):
        scale_up = scale_up_advice(faulty, violation.workload)
    run_trial = partial(_try_against_rule, start, rule, violation, growing=scale_up.falls_short)
    extra = [*rule.fix_candidates(apply_run.steady_state, violation), *scale_up.candidates]
    advice = fixes.search(faulty, violation.workload, run_trial, trials=trials, extra=extra)
    return next((TriedFix(fix.summary, fix.steps, list(fix.moves)) for fix in advice.fixes), None)
