"""rollout-stuck: a rollout never completes, for some or all ways in which ties fall."""

from functools import partial
from typing import TYPE_CHECKING

from podplan.analysis.check import restarts
from podplan.analysis.check.context import CheckRule, Violation
from podplan.analysis.check.steady_state import SteadyState
from podplan.model.policies import ResourceQuota
from podplan.model.workloads import Deployment

if TYPE_CHECKING:
    from podplan.analysis.fixes import FixCandidate


def _fix_candidates(state: SteadyState, violation: Violation) -> list["FixCandidate"]:
    """Suggest no surge under a quota, which refuses the extra pod and so leaves no Pending pod to learn from."""
    from podplan.analysis.fixes.strategies.rollout import without_surge

    store, ref = state.plane.store, violation.workload
    return [without_surge()] if ref.kind == Deployment.KIND and store.all(ResourceQuota, ref.namespace) else []


RULE = CheckRule(
    "rollout-stuck",
    "error",
    "A rollout never completes: the one that the manifests start, or else a restart.",
    partial(restarts.examine, "rollout-stuck", "stuck"),
    partial(restarts.recurs, "stuck"),
    _fix_candidates,
    searches_for="stuck",
)
