"""The disruption controller: queues a budget's sync when the budget, its pods or their workload change."""

from podplan.cluster.budgets import MATCHERS, budget_keys, sync_budget
from podplan.cluster.fields import EDITS, ObjectField
from podplan.cluster.plane import ControlPlane
from podplan.controllers.base import Controller, Watch
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.selectors import selects
from podplan.model.workloads import Scalable


def refresh(plane: ControlPlane) -> None:
    """Count now the budgets that are waiting to be counted at the end of this instant."""
    for task in [task for task in plane.workqueue.when_idle if task[0] is sync_budget]:
        del plane.workqueue.when_idle[task]
        sync_budget(plane, task[1])


def start(plane: ControlPlane) -> None:
    for budget in plane.store.all(PodDisruptionBudget):
        plane.workqueue.add_when_idle(sync_budget, budget.key)


def on_budget(plane: ControlPlane, old: PodDisruptionBudget | None, new: PodDisruptionBudget | None) -> None:
    MATCHERS(plane).clear()
    if new:
        plane.workqueue.add_when_idle(sync_budget, new.key)


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    if old and new and old.labels == new.labels:
        old = None  # it has the same budgets
    for pod in filter(None, (old, new)):
        for key in budget_keys(plane, pod):
            plane.workqueue.add_when_idle(sync_budget, key)


def on_owner(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    """Queue the budgets of a workload that was scaled, since their expected count may follow its replicas."""
    if isinstance(old, Scalable) and isinstance(new, Scalable) and old.spec.replicas != new.spec.replicas:
        for budget in plane.store.all(PodDisruptionBudget, new.namespace):
            if selects(budget.spec.requirements, new.spec.template.labels):
                plane.workqueue.add_when_idle(sync_budget, budget.key)


CONTROLLER = Controller(
    [
        Watch(PodDisruptionBudget, on_budget, EDITS),
        Watch(Pod, on_pod, [ObjectField.METADATA, ObjectField.READINESS]),
        Watch(Scalable, on_owner, [ObjectField.SPEC]),
    ],
    start=start,
)
