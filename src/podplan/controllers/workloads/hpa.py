"""HorizontalPodAutoscalers. podplan has no load to measure, so it only starts a workload at its minimum."""

import msgspec

from podplan.apiserver import writes
from podplan.cluster.fields import ObjectField
from podplan.cluster.plane import ControlPlane
from podplan.controllers.base import Controller, Watch
from podplan.model.base import LAST_APPLIED, Object
from podplan.model.documents import group_kind
from podplan.model.errors import LimitError
from podplan.model.limits import MAX_REPLICAS
from podplan.model.policies import HorizontalPodAutoscaler
from podplan.model.view import AssumptionName
from podplan.model.workloads import Scalable


class _ReplicaCount(msgspec.Struct):
    replicas: int | None = None


class _LastApplied(msgspec.Struct):
    spec: _ReplicaCount = msgspec.field(default_factory=_ReplicaCount)


def target_of(plane: ControlPlane, scaler: HorizontalPodAutoscaler) -> Scalable | None:
    """Return the workload that an autoscaler scales, if it exists."""
    target = scaler.spec.scale_target_ref
    kinds = (group_kind(target.api_version, target.kind), f"{target.kind}.apps")
    found = next(filter(None, (plane.store.find(kind, scaler.namespace, target.name) for kind in kinds)), None)
    return found if isinstance(found, Scalable) else None


def _applied_without_replicas(workload: Object) -> bool:
    try:
        return msgspec.json.decode(workload.metadata.annotations[LAST_APPLIED], type=_LastApplied).spec.replicas is None
    except (KeyError, msgspec.DecodeError):
        return False


def start_at_minimum(plane: ControlPlane, namespace: str) -> None:
    """Scale each new workload whose manifest gives no replicas to its autoscaler's minReplicas."""
    for scaler in list(plane.all(HorizontalPodAutoscaler, namespace)):
        target, minimum = target_of(plane, scaler), scaler.spec.min_replicas
        is_new = target is not None and plane.loaded.lacks(target)
        if target and is_new and target.spec.replicas == 1 and minimum > 1 and _applied_without_replicas(target):
            if minimum > MAX_REPLICAS:
                limit = writes.TOO_MANY_REPLICAS
                raise LimitError(f"HorizontalPodAutoscaler/{scaler.name} asks for too many replicas: {limit}")
            writes.patch(plane, target, {"spec": {"replicas": minimum}}, f"the minimum of its autoscaler {scaler.name}")
            sentence = "a new workload with no replicas starts at its autoscaler's minimum"
            plane.assume(AssumptionName.HPA_MINIMUM, sentence)


def on_any(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    """Queue the namespace of a new workload or autoscaler, since either may be created first."""
    if new and AssumptionName.HPA_MINIMUM not in plane.assumptions.without:
        plane.workqueue.add(start_at_minimum, new.namespace)


CONTROLLER = Controller([Watch(HorizontalPodAutoscaler | Scalable, on_any, [ObjectField.EXISTENCE])])
