"""The disruption controller: queues a budget's sync when the budget, its pods or their workload change."""

from podplan.cluster.budgets import MATCHERS, budget_keys, sync_budget
from podplan.cluster.fields import EDITS, ObjectField
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.controllers.base import Controller, Watch
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.selectors import selects
from podplan.model.workloads import Scalable

_STALE = ControllerState[str, None]("budgets that were queued since the last refresh")


def _enqueue(plane: ControlPlane, key: str) -> None:
    _STALE(plane)[key] = None
    plane.workqueue.add_when_idle(sync_budget, key)


def refresh(plane: ControlPlane) -> None:
    """Count now the budgets that are waiting to be counted at the end of this instant."""
    for key in _STALE(plane):
        if (sync_budget, key) in plane.workqueue.when_idle:
            del plane.workqueue.when_idle[sync_budget, key]
            sync_budget(plane, key)
    _STALE(plane).clear()


def start(plane: ControlPlane) -> None:
    for budget in plane.store.all(PodDisruptionBudget):
        _enqueue(plane, budget.key)


def on_budget(plane: ControlPlane, old: PodDisruptionBudget | None, new: PodDisruptionBudget | None) -> None:
    MATCHERS(plane).clear()
    if old:
        _STALE(plane).pop(old.key, None)
    if new:
        _enqueue(plane, new.key)


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    if old and (new is None or old.metadata.labels != new.metadata.labels):
        for key in budget_keys(plane, old):
            _enqueue(plane, key)
    if new:
        for key in budget_keys(plane, new):
            _enqueue(plane, key)


def on_owner(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    """Queue the budgets of a workload that was scaled, since their expected count may follow its replicas."""
    if isinstance(old, Scalable) and isinstance(new, Scalable) and old.spec.replicas != new.spec.replicas:
        for budget in plane.store.all(PodDisruptionBudget, new.namespace):
            if selects(budget.spec.requirements, new.spec.template.labels):
                _enqueue(plane, budget.key)


CONTROLLER = Controller(
    [
        Watch(PodDisruptionBudget, on_budget, EDITS),
        Watch(Pod, on_pod, [ObjectField.METADATA, ObjectField.READINESS]),
        Watch(Scalable, on_owner, [ObjectField.SPEC]),
    ],
    start=start,
)
