"""Fixes that are known to work, because their very steps were run on a fork.

`fixes_for` is all that `why` needs. A caller with a test of its own gives `search` the faulty state and a `Judge`,
which runs steps on a plane of its choosing and returns a `Trial`. `try_steps` is the usual test.
"""

from functools import partial

from msgspec.structs import replace

from podplan.analysis.fixes.autoscaling import Prospects, prospects
from podplan.analysis.fixes.growth import nodes_needed
from podplan.analysis.fixes.patient import patient_of, shortfall
from podplan.analysis.fixes.remedy import Cost, Remedy
from podplan.analysis.fixes.results import Advice, Attempt, Fix, FixKind, Trial
from podplan.analysis.fixes.search import search
from podplan.analysis.fixes.trial import try_steps, verdict
from podplan.analysis.forecast import can_grow
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.pods import Pod

__all__ = ["Advice", "Attempt", "Cost", "Fix", "FixKind", "Remedy", "Trial", "fixes_for", "search", "try_steps"]

_TRIALS_PER_REPEAT, _MOST_REPEATS = 8, 3
_MOST_FIXES = 3


def _with_more_nodes(plane: ControlPlane, patient: Ref, advice: Advice, rounds: int) -> Advice:
    growth = nodes_needed(plane, patient, rounds=rounds)
    if growth is None:
        return advice
    trial, summary = verdict(growth.end, patient), f"add {' and '.join(map(str, growth.additions))}"
    if not trial.works:
        return replace(advice, tried=[*advice.tried, Attempt(summary, trial.result, FixKind.NODES)])
    return replace(advice, fixes=[*advice.fixes, Fix(summary, [], trial.result, trial.moves, FixKind.NODES)])


def fixes_for(plane: ControlPlane, pod: Pod, *, trials: int = 32) -> Advice:
    """The cause and the fixes for the workload of a Pending pod, in a settled plane. The plane is not changed.

    A fix that adds nodes follows those that have steps or, where pools grow, leads.
    """
    patient = patient_of(plane, pod)
    repeats = min(trials // _TRIALS_PER_REPEAT, _MOST_REPEATS)
    lacking = bool(shortfall(plane, patient))
    ahead = prospects(plane, patient) if lacking and can_grow(plane) else Prospects()
    judge = partial(try_steps, plane, patient, repeats=repeats, growing=ahead.falls_short)
    advice = search(plane, patient, judge, limit=_MOST_FIXES, trials=trials, also=ahead.remedies)
    advice = replace(advice, fixes=[*ahead.fixes, *advice.fixes], tried=[*ahead.tried, *advice.tried])
    return _with_more_nodes(plane, patient, advice, trials) if lacking and not ahead.fixes else advice
