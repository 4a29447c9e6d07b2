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


def _unhealthy_and_evictable(pod: Pod, budget: PodDisruptionBudget) -> bool:
    """Return True if the pod is not ready and the budget's unhealthyPodEvictionPolicy lets it go."""
    if pod.status.ready:
        return False
    healthy_enough = budget.status.current_healthy >= budget.status.desired_healthy > 0
    return healthy_enough or budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"


def _refusal_message(budget: PodDisruptionBudget) -> str:
    status = budget.status
    if status.observed_generation < budget.metadata.generation:  # it has never been counted, and never will be
        return "is still being processed by the server."
    return f"needs {status.desired_healthy} healthy pods and has {status.current_healthy} currently"


def check(plane: ControlPlane, pod: Pod) -> None:
    """Raise the ApiError, 429 or 500, with which the pod's eviction would now be refused, if any."""
    if not pod.active or pod.status.phase == "Pending":
        return
    budgets = current_budgets(plane, pod)
    if len(budgets) > 1:
        raise ApiError(500, "", SEVERAL_BUDGETS)
    for budget in budgets:
        if budget.status.disruptions_allowed <= 0 and not _unhealthy_and_evictable(pod, budget):
            cause = Cause("DisruptionBudget", f"The disruption budget {budget.name} {_refusal_message(budget)}")
            raise ApiError(429, "TooManyRequests", OVER_BUDGET, [cause])


def evict(plane: ControlPlane, pod: Pod, cause: str = "", *, grace: int | None = None) -> None:
    """Evict a pod, or raise ApiError. Nothing is deducted from its budget, whose next count finds it terminating."""
    check(plane, pod)
    deletion.disrupt(plane, pod, "Eviction API: evicting", cause, WriteReason.EVICTED, grace)
