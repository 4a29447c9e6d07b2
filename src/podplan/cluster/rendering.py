"""An object as the API would show it: its document, under the typed fields that the engine owns."""

from datetime import UTC, datetime

import msgspec

from podplan.admission.write import complete
from podplan.model.base import Metadata, Object
from podplan.model.documents import Json
from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget, ResourceQuota
from podplan.model.requests import qos_class
from podplan.model.view import ClusterView
from podplan.model.workloads import Workload

_METADATA_FIELDS = frozenset(Metadata.__struct_encode_fields__)
_ALWAYS_SHOWN = frozenset(
    {
        "replicas", "desiredNumberScheduled", "currentNumberScheduled", "numberMisscheduled", "numberReady",
        "disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods",
    }
)  # fmt: skip
_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def stamp(time: datetime) -> str:
    time = min(max(time, _EARLIEST), _LATEST)  # a zone's offset can take it out of the calendar
    return time.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def plain(value: object) -> Json:
    """A typed part as JSON, its times in whole seconds."""
    document: Json = _stamped(msgspec.to_builtins(value, builtin_types=(datetime,)))  # type: ignore[assignment]
    return document


def _stamped(value: object) -> object:
    if isinstance(value, dict):
        return {key: _stamped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_stamped(item) for item in value]
    return stamp(value) if isinstance(value, datetime) else value


def render(view: ClusterView, obj: Object) -> Json:
    """A fresh document, which the caller may change."""
    document: Json = msgspec.json.decode(obj.document)
    foreign = {key: value for key, value in (document.get("metadata") or {}).items() if key not in _METADATA_FIELDS}
    metadata = foreign | plain(obj.metadata) | {"resourceVersion": str(obj.version or 1)}
    document |= {"apiVersion": obj.api_version, "kind": obj.kind, "metadata": metadata}
    if isinstance(obj, Pod):
        return _pod(complete(document, view) if obj.sketched else document, obj)
    if isinstance(obj, Workload):
        document.setdefault("spec", {})  # a hand-written owner may have none
    if isinstance(obj, Workload | PodDisruptionBudget | ResourceQuota) and hasattr(obj, "status"):
        status = (document.get("status") or {}) | plain(obj.status)
        document["status"] = {key: value for key, value in status.items() if value or key in _ALWAYS_SHOWN}
    return document


def _set_condition(
    status: Json, kind: str, holds: bool, since: datetime | None, reason: str = "", why: str = ""
) -> None:
    conditions = status["conditions"] = status.get("conditions") or []
    said = (
        {"type": kind, "status": str(holds)}
        | ({"reason": reason} if reason else {})
        | ({"message": why} if why else {})
    )
    present = next((condition for condition in conditions if condition.get("type") == kind), None)
    if present is None:
        conditions.append(present := {})
    elif said.items() <= present.items():
        return
    present.clear()
    present |= said | {"lastProbeTime": None, "lastTransitionTime": since and stamp(since)}


def _containers_ready(pod: Pod) -> bool:
    """The node controller, which makes a pod unready after its start, leaves its containers as they were."""
    status = pod.status
    lost_since = status.started_at and status.ready_changed_at and status.ready_changed_at > status.started_at
    return status.ready or (status.phase == "Running" and bool(lost_since))


def _container_statuses(containers: list[Json], pod: Pod, started: datetime, *, init: bool) -> list[Json]:
    def report(container: Json) -> Json:
        done = pod.finished or (init and container.get("restartPolicy") != "Always")
        state: Json = {"running": {"startedAt": stamp(started)}}
        if done:
            code, reason = (1, "Error") if pod.status.phase == "Failed" and not init else (0, "Completed")
            state = {"terminated": {"exitCode": code, "reason": reason, "startedAt": stamp(started)}}
        elif pod.status.phase == "Pending":
            state = {"waiting": {"reason": "ContainerCreating"}}
        named = {"name": container.get("name", ""), "image": container.get("image", ""), "imageID": ""}
        ready = _containers_ready(pod) or (init and done)
        return named | {
            "ready": ready,
            "started": "running" in state,
            "restartCount": pod.status.restarts,
            "state": state,
        }

    return [report(container) for container in containers]


def _pod(document: Json, pod: Pod) -> Json:
    spec = document["spec"] = document.get("spec") or {}
    status = document["status"] = document.get("status") or {}
    facts, started = pod.status, pod.status.started_at
    changed_phase = status.get("phase") != facts.phase
    status["phase"] = facts.phase
    status.setdefault("qosClass", qos_class(pod.spec))
    told = {"nominatedNodeName": facts.nominated_node, "reason": facts.failure_reason, "message": facts.failure_message}
    for field, value in told.items():
        status.pop(field, None)
        status |= {field: value} if value else {}
    if facts.disruption:
        since = pod.metadata.deletion_timestamp
        _set_condition(status, "DisruptionTarget", True, since, facts.disruption, facts.disruption_message)
    if started:
        status["startTime"] = stamp(started)
    reports = status.get("containerStatuses")
    stale = changed_phase or not reports or (facts.ready and not all(report.get("ready") for report in reports))
    # A hand-written pod runs with no start time.
    if stale and (since := started or (pod.metadata.creation_timestamp if facts.phase == "Running" else None)):
        _set_condition(status, "Initialized", True, since)
        _set_condition(status, "ContainersReady", _containers_ready(pod), facts.ready_changed_at)
        status["containerStatuses"] = _container_statuses(spec.get("containers") or [], pod, since, init=False)
        if spec.get("initContainers"):
            status["initContainerStatuses"] = _container_statuses(spec["initContainers"], pod, since, init=True)
    if started or facts.phase == "Running":
        _set_condition(status, "Ready", facts.ready, facts.ready_changed_at)
    if pod.node:
        spec["nodeName"] = pod.node
        _set_condition(status, "PodScheduled", True, facts.scheduled_at or pod.metadata.creation_timestamp)
    elif facts.waiting_reason:
        _set_condition(status, "PodScheduled", False, facts.scheduled_at, facts.waiting_reason, facts.waiting_message)
    return document
