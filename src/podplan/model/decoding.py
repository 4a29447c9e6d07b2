"""Decodes JSON into typed objects."""

import sys
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TypeVar
from weakref import WeakValueDictionary

import msgspec
from msgspec import Raw
from msgspec.structs import force_setattr

from podplan.model import storage, workloads
from podplan.model.base import Condition, Count, Int32, Labels, Metadata, Object, OwnerReference, Part, Time, key_of
from podplan.model.documents import Json, group_kind, without_nulls
from podplan.model.kinds import TYPES
from podplan.model.pods import GeneratedClaim, Pod, PodStatus, Resized
from podplan.model.podspec import PodSpec, Resources
from podplan.model.quantities import Quantity, amounts
from podplan.model.selectors import LabelSelector


class _ContainerStatus(Part, frozen=True, gc=False):
    name: str = ""
    restart_count: Int32 = 0
    resources: Resources | None = None
    allocated_resources: dict[str, Quantity] = {}


class _RawPodStatus(Part, frozen=True, gc=False):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    start_time: Time | None = None
    nominated_node_name: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    resource_claim_statuses: tuple[GeneratedClaim, ...] = ()


class _RawPod(Part, frozen=True, gc=False):
    metadata: Metadata = msgspec.field(default_factory=Metadata)
    spec: PodSpec = msgspec.field(default_factory=PodSpec)
    status: _RawPodStatus | None = None


_Decoded = TypeVar("_Decoded", bound=Part)

_MAX_SHARED = 8192
_NO_CONDITION = Condition()
_NEW_POD_STATUS = PodStatus()


def _resized(spec: PodSpec, status: _RawPodStatus, *, infeasible: bool) -> Resized:
    """Return the requests that the scheduler counts for each container that is being resized in place."""
    reports = {report.name: report for report in status.container_statuses + status.init_container_statuses}
    changed = []
    for container in spec.containers + spec.sidecars:
        report, asked = reports.get(container.name), container.resources.requests
        if not report or not report.resources or report.resources.requests == asked == report.allocated_resources:
            continue
        counted = {} if infeasible else amounts(asked)
        for reported in (report.resources.requests, report.allocated_resources):
            for resource, size in amounts(reported).items():
                counted[resource] = max(size, counted.get(resource, 0))
        if counted != amounts(asked):
            changed.append((container.name, tuple(counted.items())))
    return tuple(changed)


def _summarize_status(spec: PodSpec, status: _RawPodStatus) -> PodStatus:
    """Reduce a pod's status to the flat fields that podplan reads."""
    conditions = {condition.type: condition for condition in status.conditions}
    ready, scheduled = conditions.get("Ready", _NO_CONDITION), conditions.get("PodScheduled", _NO_CONDITION)
    disruption = conditions.get("DisruptionTarget", _NO_CONDITION)
    restarts, reports_resources = 0, False
    for report in status.container_statuses + status.init_container_statuses:
        restarts = max(restarts, report.restart_count)
        reports_resources = reports_resources or report.resources is not None
    infeasible = conditions.get("PodResizePending", _NO_CONDITION).reason == "Infeasible"
    return PodStatus(
        phase=status.phase,
        # A hand-written running pod has no conditions, and is meant to be healthy.
        ready=ready.status == "True" if ready is not _NO_CONDITION else status.phase == "Running",
        ready_changed_at=ready.last_transition_time,
        scheduled_at=scheduled.last_transition_time,
        started_at=status.start_time,
        waiting_reason=scheduled.reason,
        waiting_message=scheduled.message,
        nominated_node=status.nominated_node_name,
        disruption=disruption.reason if disruption.status == "True" else "",
        disruption_message=disruption.message,
        failure_reason=status.reason,
        failure_message=status.message,
        restarts=restarts,
        resource_claims=status.resource_claim_statuses,
        resized=_resized(spec, status, infeasible=infeasible) if reports_resources else (),
    )


def _check_quantities(spec: PodSpec) -> None:
    """Raise ValueError if a request, a limit or the overhead is not a quantity."""
    for container in spec.containers + spec.init_containers:
        amounts(container.resources.requests)
        if container.resources.limits:
            amounts(container.resources.limits)
    if spec.resources:
        amounts(spec.resources.requests)
        amounts(spec.resources.limits)
    if spec.overhead:
        amounts(spec.overhead)


def _decode_as(raw: Raw, kind: type[_Decoded]) -> tuple[_Decoded, Raw]:
    """Return the decoded object and the document to keep, which has no null where the type allows none."""
    try:
        return msgspec.json.decode(raw, type=kind), raw
    except msgspec.ValidationError:
        # Nulls are rare in the fields that we read, so they take the slow way and the types stay plain.
        raw = Raw(msgspec.json.encode(without_nulls(msgspec.json.decode(raw))))
        return msgspec.json.decode(raw, type=kind), raw


class _RawTemplate(workloads.TemplateFields, frozen=True):
    def __post_init__(self) -> None:
        _check_quantities(self.spec)


class _FailureRule(Part, frozen=True):
    on_pod_conditions: tuple[Condition, ...] = ()


class _FailurePolicy(Part, frozen=True):
    rules: tuple[_FailureRule, ...] = ()


class _LazySpec(Part, frozen=True):
    template: _RawTemplate | None = None
    volume_claim_templates: tuple[storage.PersistentVolumeClaim, ...] = ()
    pod_failure_policy: _FailurePolicy | None = None
    job_template: "_LazyParts | None" = None


class _LazyParts(Part, frozen=True):
    """The parts of a workload that are decoded only when they are first used."""

    spec: _LazySpec = _LazySpec()


def check_templates(workload: Object) -> None:
    """Raise ValueError if a lazily decoded part is malformed. Call it while the workload's file is still known."""
    try:
        _decode_as(workload.document, _LazyParts)
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None


class _RawCustomSpec(Part, frozen=True):
    replicas: Count | None = None
    selector: LabelSelector | None = None
    template: _RawTemplate = _RawTemplate()
    workload_ref: OwnerReference | None = None


class _Custom(Part, frozen=True):
    spec: _RawCustomSpec = _RawCustomSpec()


def _custom_type(document: Raw, api_version: str, kind: str) -> type[Object]:
    """Return CustomWorkload for a custom resource with replicas and a pod template, and Object for any other."""
    group = api_version.rpartition("/")[0]
    if "." not in group or group.endswith(".k8s.io"):
        return Object
    try:
        found, _ = _decode_as(document, _Custom)
    except msgspec.DecodeError:
        return Object
    has_replicas = found.spec.replicas is not None or kind == "Rollout"  # a Rollout may leave them to an autoscaler
    if found.spec.workload_ref or (has_replicas and found.spec.template.spec.containers):
        return workloads.CustomWorkload
    return Object


class Decoder:
    """Decodes objects. The pods that one decoder makes share their equal specs, labels and owners.

    It forgets a spec with the last pod that uses it. Labels and owners cannot be held weakly, so it keeps recent ones.
    The objects are frozen to everyone else; here they are still being built, hence `force_setattr`.
    """

    def __init__(self) -> None:
        self._specs: WeakValueDictionary[bytes, PodSpec] = WeakValueDictionary()
        self._labels: Callable[[Hashable], Labels] = lru_cache(maxsize=_MAX_SHARED)(dict)
        self._owners: Callable[[Hashable], Hashable] = lru_cache(maxsize=_MAX_SHARED)(lambda owners: owners)
        """Returns the first equal tuple of owner references that it saw."""

    def decode(self, raw: Raw | bytes, api_version: str, kind: str) -> Object:
        """Decode one object. Raise ValueError, which names the field, if it is malformed."""
        document = raw if isinstance(raw, Raw) else Raw(raw)
        typed = TYPES.get(group_kind(api_version, kind)) or _custom_type(document, api_version, kind)
        try:
            return self._pod(document) if typed is Pod else self._object(document, typed, api_version, kind)
        except msgspec.DecodeError as error:
            raise ValueError(str(error)) from None

    def from_document(self, document: Json) -> Object:
        return self.decode(msgspec.json.encode(document), document["apiVersion"], document["kind"])

    def shared_labels(self, labels: Labels) -> Labels:
        """Return the copy of these labels that pods share."""
        return self._labels(tuple(labels.items()))

    def _object(self, document: Raw, typed: type[Object], api_version: str, kind: str) -> Object:
        obj, document = _decode_as(document, typed)
        metadata = obj.metadata
        if typed is not Object and bool(metadata.namespace) != typed.NAMESPACED:
            metadata = msgspec.structs.replace(metadata, namespace="default" if typed.NAMESPACED else "")
        key = key_of(metadata.namespace, metadata.name)
        return msgspec.structs.replace(
            obj, api_version=api_version, kind=kind, metadata=metadata, document=document, key=key, version=0
        )

    def _pod(self, document: Raw) -> Pod:
        pod, document = _decode_as(document, _RawPod)
        metadata, spec, node = pod.metadata, pod.spec, pod.spec.node_name
        force_setattr(metadata, "labels", self.shared_labels(metadata.labels))
        force_setattr(metadata, "owner_references", self._owners(metadata.owner_references))
        force_setattr(metadata, "namespace", sys.intern(metadata.namespace or "default"))
        force_setattr(spec, "node_name", "")
        if spec.volumes:
            force_setattr(spec, "volumes", tuple([volume for volume in spec.volumes if volume.affects_placement]))
        shared = self._specs.setdefault(msgspec.msgpack.encode(spec), spec)
        if shared is spec:
            _check_quantities(spec)
        return Pod(
            api_version="v1",
            kind="Pod",
            metadata=metadata,
            document=document,
            key=f"{metadata.namespace}/{metadata.name}",
            spec=shared,
            node=sys.intern(node),
            status=_summarize_status(shared, pod.status) if pod.status else _NEW_POD_STATUS,
        )
