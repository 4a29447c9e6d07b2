"""The eviction API: a deletion that disruption budgets may refuse."""

from podplan.apiserver import deletion
from podplan.cluster.budgets import current_budgets
from podplan.cluster.plane import ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.model.errors import ApiError, Cause
from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget

SEVERAL_BUDGETS = "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."
OVER_BUDGET = "Cannot evict pod as it would violate the pod's disruption budget."


def _free_to_go(pod: Pod, budget: PodDisruptionBudget) -> bool:
    if pod.status.ready:
        return False
    healthy_enough = budget.status.current_healthy >= budget.status.desired_healthy > 0
    return healthy_enough or budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"


def _objection(budget: PodDisruptionBudget) -> str:
    status = budget.status
    if status.observed_generation < budget.metadata.generation:  # it has never been counted, and never will be
        return "is still being processed by the server."
    return f"needs {status.desired_healthy} healthy pods and has {status.current_healthy} currently"


def check(plane: ControlPlane, pod: Pod) -> None:
    """Raises the ApiError, 429 or 500, with which an eviction would be refused now."""
    if not pod.active or pod.status.phase == "Pending":
        return
    budgets = current_budgets(plane, pod)
    if len(budgets) > 1:
        raise ApiError(500, "", SEVERAL_BUDGETS)
    for budget in budgets:
        if budget.status.disruptions_allowed <= 0 and not _free_to_go(pod, budget):
            cause = Cause("DisruptionBudget", f"The disruption budget {budget.name} {_objection(budget)}")
            raise ApiError(429, "TooManyRequests", OVER_BUDGET, [cause])


def evict(plane: ControlPlane, pod: Pod, cause: str = "", *, grace: int | None = None) -> None:
    """A terminating pod is not healthy, so the budget's next count already has this eviction in it."""
    check(plane, pod)
    deletion.disrupt(plane, pod, "Eviction API: evicting", cause, WriteReason.EVICTED, grace)
