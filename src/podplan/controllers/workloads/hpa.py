"""HorizontalPodAutoscalers. podplan has no load to measure, so it only keeps replicas within bounds."""

from msgspec.structs import replace

from podplan.apiserver import writes
from podplan.cluster.fields import EDITS, ObjectField
from podplan.cluster.plane import ControlPlane
from podplan.controllers.base import Controller, Watch
from podplan.model.documents import group_kind
from podplan.model.errors import LimitError
from podplan.model.limits import MAX_REPLICAS
from podplan.model.policies import HorizontalPodAutoscaler
from podplan.model.view import AssumptionName
from podplan.model.workloads import Scalable

_SYNC_SECONDS = 15
"""kube-controller-manager's --horizontal-pod-autoscaler-sync-period."""

_NO_LOAD = "podplan has no load to measure, so a HorizontalPodAutoscaler only keeps its workload within its bounds"


def target_of(plane: ControlPlane, scaler: HorizontalPodAutoscaler) -> Scalable | None:
    """Return the workload that an autoscaler scales, if it exists."""
    target = scaler.spec.scale_target_ref
    kinds = (group_kind(target.api_version, target.kind), f"{target.kind}.apps")
    found = next(filter(None, (plane.store.find(kind, scaler.namespace, target.name) for kind in kinds)), None)
    return found if isinstance(found, Scalable) else None


def suspend(plane: ControlPlane) -> None:
    """Stop the autoscalers of a fork, so that a workload can be tried at any size."""
    plane.assumptions = replace(plane.assumptions, without=plane.assumptions.without | {AssumptionName.HPA_MINIMUM})


def _within_bounds(scaler: HorizontalPodAutoscaler, replicas: int) -> int:
    """Return the nearest count that the autoscaler allows. As upstream, it leaves a workload at zero alone."""
    if not replicas:
        return 0
    return max(min(replicas, scaler.spec.max_replicas), scaler.spec.min_replicas)


def scale_into_bounds(plane: ControlPlane, key: str) -> None:
    """Scale an autoscaler's target up to minReplicas or down to maxReplicas."""
    scaler = plane.store.get_by_key(HorizontalPodAutoscaler, key)
    target = target_of(plane, scaler) if scaler else None
    if scaler is None or target is None or AssumptionName.HPA_MINIMUM in plane.assumptions.without:
        return
    replicas = _within_bounds(scaler, target.spec.replicas)
    if replicas == target.spec.replicas:
        return
    if replicas > MAX_REPLICAS:
        limit = writes.TOO_MANY_REPLICAS
        raise LimitError(f"HorizontalPodAutoscaler/{scaler.name} asks for too many replicas: {limit}")
    bound = "minimum" if replicas > target.spec.replicas else "maximum"
    writes.patch(plane, target, {"spec": {"replicas": replicas}}, f"the {bound} of its autoscaler {scaler.name}")
    plane.assume(AssumptionName.HPA_MINIMUM, f"a workload outside its autoscaler's bounds is scaled to the {bound}")


def _queue_next_sync(plane: ControlPlane, scaler: HorizontalPodAutoscaler, target: Scalable) -> None:
    """Have a target that is out of bounds scaled at the autoscaler's next sync."""
    if _within_bounds(scaler, target.spec.replicas) != target.spec.replicas:
        plane.workqueue.add_at(plane.next_tick(_SYNC_SECONDS), scale_into_bounds, scaler.key)


def _warn_of_load(plane: ControlPlane, scaler: HorizontalPodAutoscaler) -> None:
    """Warn that a real autoscaler might answer a change to itself or its workload with another count."""
    if scaler.spec.min_replicas < scaler.spec.max_replicas:
        plane.warnings.add(_NO_LOAD, scaler.key)


def on_autoscaler(
    plane: ControlPlane, old: HorizontalPodAutoscaler | None, new: HorizontalPodAutoscaler | None
) -> None:
    if new:
        _warn_of_load(plane, new)
        plane.workqueue.add(scale_into_bounds, new.key)


def on_workload(plane: ControlPlane, old: Scalable | None, new: Scalable | None) -> None:
    """Queue the workload's autoscalers. One that is scaled past a bound keeps that size until their next sync."""
    if new is None:
        return
    for scaler in plane.all(HorizontalPodAutoscaler, new.namespace):
        if scaler.spec.scale_target_ref.name != new.name or scaler.spec.scale_target_ref.kind != new.kind:
            continue
        _warn_of_load(plane, scaler)
        if old and plane.assumptions.clock_runs:
            _queue_next_sync(plane, scaler, new)
        else:
            plane.workqueue.add(scale_into_bounds, scaler.key)


def _start(plane: ControlPlane) -> None:
    for scaler in plane.all(HorizontalPodAutoscaler):
        if target := target_of(plane, scaler):
            _queue_next_sync(plane, scaler, target)


CONTROLLER = Controller(
    [Watch(HorizontalPodAutoscaler, on_autoscaler, EDITS), Watch(Scalable, on_workload, [ObjectField.SPEC])], _start
)
