"""Renders an object as the API would return it: its stored document, updated from its typed fields."""

from datetime import UTC, datetime

import msgspec

from podplan.admission.write import complete
from podplan.model.base import Metadata, Object
from podplan.model.devices import ResourceClaim
from podplan.model.documents import Json, without
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget, ResourceQuota
from podplan.model.requests import qos_class
from podplan.model.view import ClusterView
from podplan.model.workloads import ReplicaSet, Workload

_METADATA_FIELDS = frozenset(Metadata.__struct_encode_fields__)
_ALWAYS_SHOWN = frozenset(
    {
        "replicas", "desiredNumberScheduled", "currentNumberScheduled", "numberMisscheduled", "numberReady",
        "disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods",
    }
)  # fmt: skip
_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def timestamp(time: datetime) -> str:
    """Format a time as Kubernetes does: RFC 3339, in UTC and whole seconds."""
    time = min(max(time, _EARLIEST), _LATEST)  # a zone's offset can take it out of the calendar
    return time.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def to_json(value: object) -> Json:
    """Return a typed part of an object as JSON, with its times in whole seconds."""
    document: Json = _with_timestamps(msgspec.to_builtins(value, builtin_types=(datetime,)))  # type: ignore[assignment]
    return document


def _with_timestamps(value: object) -> object:
    if isinstance(value, dict):
        return {key: item if type(item) is str else _with_timestamps(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_timestamps(item) for item in value]
    return timestamp(value) if isinstance(value, datetime) else value


def render(view: ClusterView, obj: Object) -> Json:
    """Return an object's current document. It is a new copy, which the caller may change."""
    document: Json = msgspec.json.decode(obj.document)
    untyped = {key: value for key, value in (document.get("metadata") or {}).items() if key not in _METADATA_FIELDS}
    metadata = untyped | to_json(obj.metadata) | {"resourceVersion": str(obj.version or 1)}
    document |= {"apiVersion": obj.api_version, "kind": obj.kind, "metadata": metadata}
    if isinstance(obj, Pod):
        if obj.needs_defaults:
            document = complete(document, view)
        return _update_pod(document, obj)
    if isinstance(obj, ResourceClaim):
        status = document["status"] = to_json(obj.status) | (document.get("status") or {})
        if obj.status.reserved_for:  # an allocation never changes, and the document's may have more fields
            status["reservedFor"] = to_json(obj.status)["reservedFor"]
    # Controllers write a node's taints and a ReplicaSet's replicas as typed fields, so the document's may be outdated.
    if isinstance(obj, Node) and (obj.spec.taints or document.get("spec")):
        taints = {"taints": [to_json(taint) for taint in obj.spec.taints]} if obj.spec.taints else {}
        document["spec"] = without(document.get("spec") or {}, "taints") | taints
    if isinstance(obj, Workload):
        document.setdefault("spec", {})  # a hand-written owner may have none
    if isinstance(obj, ReplicaSet):
        document["spec"] = (document["spec"] or {}) | {"replicas": obj.spec.replicas}
    if isinstance(obj, Workload | PodDisruptionBudget | ResourceQuota) and hasattr(obj, "status"):
        status = (document.get("status") or {}) | to_json(obj.status)
        document["status"] = {key: value for key, value in status.items() if value or key in _ALWAYS_SHOWN}
    return document


def _set_condition(
    status: Json, kind: str, holds: bool, since: datetime | None, reason: str = "", message: str = ""
) -> None:
    """Add or replace a pod's condition. One that already says the same keeps its times."""
    conditions = status["conditions"] = status.get("conditions") or []
    wanted = {"type": kind, "status": str(holds)}
    if reason:
        wanted["reason"] = reason
    if message:
        wanted["message"] = message
    present = next((condition for condition in conditions if condition.get("type") == kind), None)
    if present is None:
        present = {}
        conditions.append(present)
    elif wanted.items() <= present.items():
        return
    present.clear()
    present |= wanted | {"lastProbeTime": None, "lastTransitionTime": timestamp(since) if since else None}


def _containers_ready(pod: Pod) -> bool:
    """Return True if the pod's containers are ready.

    When the node controller marks a running pod not ready, it leaves the containers as they were.
    """
    status = pod.status
    changed_after_start = status.started_at and status.ready_changed_at and status.ready_changed_at > status.started_at
    return status.ready or (status.phase == "Running" and bool(changed_after_start))


def _container_status(container: Json, pod: Pod, started: datetime, *, init: bool) -> Json:
    """Return the status that a kubelet would report for a container, given its pod's phase."""
    state: Json = {"running": {"startedAt": timestamp(started)}}
    done = pod.finished or (init and container.get("restartPolicy") != "Always")
    if done:
        code, reason = (1, "Error") if pod.status.phase == "Failed" and not init else (0, "Completed")
        state = {"terminated": {"exitCode": code, "reason": reason, "startedAt": timestamp(started)}}
    elif pod.status.phase == "Pending":
        state = {"waiting": {"reason": "ContainerCreating"}}
    return {
        "name": container.get("name", ""),
        "image": container.get("image", ""),
        "imageID": "",
        "ready": _containers_ready(pod) or (init and done),
        "started": "running" in state,
        "restartCount": pod.status.restarts,
        "state": state,
    }


def _update_container_statuses(status: Json, spec: Json, pod: Pod) -> None:
    since = pod.status.started_at
    if since is None and pod.status.phase == "Running":  # a hand-written pod runs with no start time
        since = pod.metadata.creation_timestamp
    if since is None:
        return
    _set_condition(status, "Initialized", True, since)
    _set_condition(status, "ContainersReady", _containers_ready(pod), pod.status.ready_changed_at)
    status["containerStatuses"] = [_container_status(c, pod, since, init=False) for c in spec.get("containers") or ()]
    if spec.get("initContainers"):
        status["initContainerStatuses"] = [_container_status(c, pod, since, init=True) for c in spec["initContainers"]]


def _update_pod(document: Json, pod: Pod) -> Json:
    """Write a pod's node and typed status into its document."""
    spec = document["spec"] = document.get("spec") or {}
    status = document["status"] = document.get("status") or {}
    typed, started = pod.status, pod.status.started_at
    changed_phase = status.get("phase") != typed.phase
    status["phase"] = typed.phase
    status.setdefault("qosClass", qos_class(pod.spec))
    optional = {
        "nominatedNodeName": typed.nominated_node,
        "reason": typed.failure_reason,
        "message": typed.failure_message,
    }
    for field, value in optional.items():
        status.pop(field, None)
        if value:
            status[field] = value
    if typed.resource_claims:
        status["resourceClaimStatuses"] = [to_json(claim) for claim in typed.resource_claims]
    if typed.disruption:
        since = pod.metadata.deletion_timestamp
        _set_condition(status, "DisruptionTarget", True, since, typed.disruption, typed.disruption_message)
    if started:
        status["startTime"] = timestamp(started)
    reports = status.get("containerStatuses")
    if changed_phase or not reports or (typed.ready and not all(report.get("ready") for report in reports)):
        _update_container_statuses(status, spec, pod)
    if started or typed.phase == "Running":
        _set_condition(status, "Ready", typed.ready, typed.ready_changed_at)
    if pod.node:
        spec["nodeName"] = pod.node
        _set_condition(status, "PodScheduled", True, typed.scheduled_at or pod.metadata.creation_timestamp)
    elif typed.waiting_reason:
        _set_condition(status, "PodScheduled", False, typed.scheduled_at, typed.waiting_reason, typed.waiting_message)
    return document
