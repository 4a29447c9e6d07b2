"""Shares a bounded number of trials among the workloads that `why` explains."""

from collections.abc import Sequence

from podplan.analysis.change import bring_up
from podplan.analysis.fixes import fixes_for
from podplan.analysis.fixes.causes import cause_of
from podplan.analysis.fixes.patient import patient_of, placed_and_wanted, waiting_pod
from podplan.analysis.fixes.results import Advice
from podplan.analysis.fixes.situation import Situation
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.pods import Pod

# Effort is counted and never timed, so that results repeat. One unit is about a trial of a few pods on a few nodes.
_EFFORT, _EFFORT_IF_NAMED = 240, 1200
_NODES_A_UNIT, _PODS_A_UNIT, _REPLICAS_A_UNIT = 1000, 30_000, 8
_RUNS_OF_A_FIX = 3
"""One that works is repeated, or has its nodes added in rounds."""
_FEWEST_TRIALS, _MOST_TRIALS = 6, 32


def cause_for(plane: ControlPlane, pod: Pod) -> str:
    """Without the trials that would single out one of several obstacles."""
    return cause_of(Situation(plane, plane.store.find(*patient_of(plane, pod)) or pod, pod))


def _effort_of_a_trial(plane: ControlPlane, replicas: int) -> int:
    size = plane.scheduler.table.facts.size // _NODES_A_UNIT + plane.store.count(Pod) // _PODS_A_UNIT
    return 1 + size + replicas // _REPLICAS_A_UNIT


def consult(plane: ControlPlane, pods: Sequence[Pod], *, started: bool, named: bool) -> list[Advice | None]:
    """Advice for each pod, in order, and None once the effort is spent. The first always gets some.

    Unless the plane's controllers have been `started`, they are started on a fork.
    """
    ward = plane
    if pods and not started:
        ward = plane.fork()
        bring_up(ward)
    patients = [patient_of(plane, pod) for pod in pods]
    advice: dict[Ref, Advice] = {}
    left = _EFFORT_IF_NAMED if named else _EFFORT
    for patient in dict.fromkeys(patients):
        workload = ward.store.find(*patient)
        waiting = waiting_pod(ward, workload) if workload else None
        if workload is None or waiting is None:
            advice[patient] = Advice()
            continue
        each = _effort_of_a_trial(ward, placed_and_wanted(ward, workload)[1])
        if left >= each * _FEWEST_TRIALS or not any(found.cause for found in advice.values()):
            trials = max(min(left // each, _MOST_TRIALS), _FEWEST_TRIALS)
            found = advice[patient] = fixes_for(ward, waiting, trials=trials)
            left -= each * (found.trials + _RUNS_OF_A_FIX * len(found.fixes)) + 1 + each // 4
    return [advice.get(patient) for patient in patients]
