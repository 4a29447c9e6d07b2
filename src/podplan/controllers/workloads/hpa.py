"""HorizontalPodAutoscalers. podplan has no load to measure, so it only keeps replicas within bounds."""

from podplan.apiserver import writes
from podplan.cluster.fields import EDITS, ObjectField
from podplan.cluster.plane import ControlPlane
from podplan.controllers.base import Controller, Watch
from podplan.model.base import Object
from podplan.model.documents import group_kind
from podplan.model.errors import LimitError
from podplan.model.limits import MAX_REPLICAS
from podplan.model.policies import HorizontalPodAutoscaler
from podplan.model.view import AssumptionName
from podplan.model.workloads import Scalable


def target_of(plane: ControlPlane, scaler: HorizontalPodAutoscaler) -> Scalable | None:
    """Return the workload that an autoscaler scales, if it exists."""
    target = scaler.spec.scale_target_ref
    kinds = (group_kind(target.api_version, target.kind), f"{target.kind}.apps")
    found = next(filter(None, (plane.store.find(kind, scaler.namespace, target.name) for kind in kinds)), None)
    return found if isinstance(found, Scalable) else None


def scale_into_bounds(plane: ControlPlane, key: str) -> None:
    """Scale an autoscaler's target up to minReplicas or down to maxReplicas. One at zero stays, as upstream."""
    scaler = plane.store.get_by_key(HorizontalPodAutoscaler, key)
    target = target_of(plane, scaler) if scaler else None
    if scaler is None or target is None or not target.spec.replicas:
        return
    replicas = max(min(target.spec.replicas, scaler.spec.max_replicas), scaler.spec.min_replicas)
    if replicas == target.spec.replicas:
        return
    if replicas > MAX_REPLICAS:
        limit = writes.TOO_MANY_REPLICAS
        raise LimitError(f"HorizontalPodAutoscaler/{scaler.name} asks for too many replicas: {limit}")
    bound = "minimum" if replicas > target.spec.replicas else "maximum"
    writes.patch(plane, target, {"spec": {"replicas": replicas}}, f"the {bound} of its autoscaler {scaler.name}")
    plane.assume(AssumptionName.HPA_MINIMUM, f"a workload outside its autoscaler's bounds is scaled to the {bound}")


def on_autoscaler(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    if new and AssumptionName.HPA_MINIMUM not in plane.assumptions.without:
        plane.workqueue.add(scale_into_bounds, new.key)


def on_workload(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    """Queue the autoscalers of a new workload, since either may be created first."""
    if new:
        for scaler in plane.all(HorizontalPodAutoscaler, new.namespace):
            if scaler.spec.scale_target_ref.name == new.name:
                on_autoscaler(plane, None, scaler)


CONTROLLER = Controller(
    [Watch(HorizontalPodAutoscaler, on_autoscaler, [*EDITS]), Watch(Scalable, on_workload, [ObjectField.EXISTENCE])]
)
