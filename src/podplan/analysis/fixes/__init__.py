"""Finds fixes for a workload, and keeps those whose exact commands work on a fork of the cluster.

A strategy reads why the scheduler rejects a pod and proposes candidates. `search` turns each into kubectl commands and
has a trial run them. `why` calls `fixes_for`; `check` calls `search` with a trial that also reruns the failed rule.
"""

from functools import partial

from msgspec.structs import replace

from podplan.analysis.fixes.autoscaling import ScaleUpAdvice, scale_up_advice
from podplan.analysis.fixes.candidate import Cost, FixCandidate
from podplan.analysis.fixes.node_copies import nodes_needed
from podplan.analysis.fixes.results import Advice, Attempt, Fix, FixKind, Impact, TrialResult
from podplan.analysis.fixes.search import search
from podplan.analysis.fixes.target import shortfall, target_of
from podplan.analysis.fixes.trial import judge_fork, try_steps
from podplan.analysis.forecast import can_grow
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.pods import Pod

__all__ = ["Advice", "Cost", "Fix", "FixCandidate", "FixKind", "Impact", "TrialResult", "search", "try_steps"]

_TRIALS_PER_REPEAT, _MAX_REPEATS = 8, 3
_MAX_FIXES = 3


def _with_more_nodes(plane: ControlPlane, target: Ref, advice: Advice, rounds: int) -> Advice:
    """Add the fix of providing more nodes. It comes after the others, unless they damage another workload."""
    growth = nodes_needed(plane, target, rounds=rounds)
    if growth is None:
        return advice
    trial = judge_fork(growth.end, target)
    summary = f"add {' and '.join(map(str, growth.additions))}"
    if not trial.works:
        return replace(advice, tried=[*advice.tried, Attempt(summary, trial.result, FixKind.NODES)])
    fixes = [*advice.fixes, Fix(summary, [], trial.result, trial.moves, FixKind.NODES, trial.impact)]
    return replace(advice, fixes=sorted(fixes, key=lambda fix: fix.impact is Impact.DAMAGE))


def fixes_for(plane: ControlPlane, pod: Pod, *, trials: int = 32) -> Advice:
    """Return the cause and the fixes for the workload of a Pending pod. The plane must be settled, and is not changed.

    If an autoscaler can add the nodes that the workload needs, that fix comes first.
    """
    target = target_of(plane, pod)
    repeats = min(trials // _TRIALS_PER_REPEAT, _MAX_REPEATS)
    incomplete = bool(shortfall(plane, target))
    scale_up = scale_up_advice(plane, target) if incomplete and can_grow(plane) else ScaleUpAdvice()
    run_trial = partial(try_steps, plane, target, repeats=repeats, growing=scale_up.falls_short)
    advice = search(plane, target, run_trial, limit=_MAX_FIXES, trials=trials, extra=scale_up.candidates)
    advice = replace(advice, fixes=[*scale_up.fixes, *advice.fixes], tried=[*scale_up.tried, *advice.tried])
    if incomplete and not scale_up.fixes:
        return _with_more_nodes(plane, target, advice, trials)
    return advice
