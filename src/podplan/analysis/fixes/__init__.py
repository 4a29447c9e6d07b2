"""Fixes that are known to work, because their very steps were run on a fork.

`fixes_for` is all that `why` needs. A caller with a test of its own gives `search` the faulty state and a `Judge`,
which takes steps, runs them (`run_steps`, or `try_steps` for the usual test) on a plane of its choosing, and returns a
`Trial`.
"""

from podplan.analysis.fixes.patient import patient_of
from podplan.analysis.fixes.remedy import Cost, Remedy
from podplan.analysis.fixes.results import Advice, Attempt, Fix, Judge, Trial
from podplan.analysis.fixes.search import search
from podplan.analysis.fixes.trial import run_steps, try_steps
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod

__all__ = [
    "Advice", "Attempt", "Cost", "Fix", "Judge", "Remedy", "Trial", "fixes_for", "run_steps", "search", "try_steps",
]  # fmt: skip


def fixes_for(plane: ControlPlane, pod: Pod, *, limit: int = 3, trials: int = 24) -> Advice:
    """The cause and the fixes for the workload of a Pending pod, in a settled plane. The plane is not changed."""
    patient = patient_of(plane, pod)
    return search(plane, patient, lambda steps: try_steps(plane, patient, steps, repeats=2), limit=limit, trials=trials)
