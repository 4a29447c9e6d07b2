"""The kinds that own pods, and their pod templates."""

import hashlib
from functools import cached_property, lru_cache
from typing import Annotated

import msgspec
from msgspec import Raw

from podplan.model.base import (
    NO_DOCUMENT,
    Condition,
    Count,
    Int32,
    Int64,
    Labels,
    Metadata,
    Object,
    OwnerReference,
    Part,
    Time,
)
from podplan.model.documents import Json, without_nulls
from podplan.model.errors import InputError
from podplan.model.podspec import PodSpec
from podplan.model.selectors import LabelSelector, Selector, equal_to

CHANGE_CAUSE = "kubernetes.io/change-cause"
ARGO_HASH_LABEL = "rollouts-pod-template-hash"
TEMPLATE_HASH = "pod-template-hash"
REVISION_HASH = "controller-revision-hash"
REVISION = "deployment.kubernetes.io/revision"

IntOrPercent = Int32 | Annotated[str, msgspec.Meta(max_length=64)]


def scale_int_or_percent(value: IntOrPercent, total: int, *, round_up: bool) -> int:
    """Return a count as it is, or a percentage of `total`, as upstream's `GetScaledValueFromIntOrPercent` does."""
    if isinstance(value, int):
        return value
    digits = value.removesuffix("%")
    hundredths = int(digits) * total if digits.isdecimal() else 0
    return -(-hundredths // 100) if round_up else hundredths // 100


def _without_blanks(value: object) -> object:
    """Return a copy with no empty maps or lists, which mean the same as absent ones."""
    if isinstance(value, dict):
        kept = {key: _without_blanks(item) for key, item in value.items()}
        # An empty selector matches everything and an absent one nothing.
        return {key: item for key, item in kept.items() if item not in ({}, []) or key.endswith("Selector")}
    return [_without_blanks(item) for item in value] if isinstance(value, list) else value


class TemplateFields(Part, frozen=True):
    """The typed fields of a pod template."""

    metadata: Metadata = Metadata()
    spec: PodSpec = PodSpec()


def _decode_template(template: object) -> TemplateFields:
    """Decode a pod template. Raise InputError if it is malformed."""
    try:
        return msgspec.convert(template, TemplateFields)
    except msgspec.ValidationError as error:
        raise InputError(f"a workload's pod template cannot be read: {error}") from None


class Template:
    """A pod template, decoded on first use. Two are the same revision if their digests are equal."""

    def __init__(self, raw: Raw | bytes) -> None:
        self._raw = raw

    @classmethod
    def of(cls, document: Json) -> "Template":
        return cls(msgspec.json.encode(document))

    def document(self) -> Json:
        """Return a fresh copy as JSON, which always has `metadata` and `spec`."""
        document: Json = msgspec.json.decode(self._checked)
        return document

    @cached_property
    def _checked(self) -> bytes:
        found: Json = without_nulls(msgspec.json.decode(self._raw)) or {}
        _decode_template(found)
        found.pop("$patch", None)
        return msgspec.json.encode({"metadata": {}, "spec": {}} | found)

    @cached_property
    def labels(self) -> Labels:
        return dict(self.document()["metadata"].get("labels", {}))

    @cached_property
    def spec(self) -> PodSpec:
        """The pod spec as it is written, before admission."""
        return _decode_template(self.document()).spec

    @cached_property
    def digest(self) -> str:
        """A hash that ignores `pod-template-hash`, empty fields and the order of keys."""
        document = self.document()
        document["metadata"].get("labels", {}).pop(TEMPLATE_HASH, None)
        return hashlib.sha256(msgspec.json.encode(_without_blanks(document), order="sorted")).hexdigest()


_shared_template = lru_cache(maxsize=1024)(Template)


class WorkloadSpec(Part, frozen=True, dict=True):
    """What the specs of all workloads have in common."""

    raw_template: Raw = msgspec.field(default=NO_DOCUMENT, name="template")
    min_ready_seconds: Count = 0

    @cached_property
    def template(self) -> Template:
        return _shared_template(bytes(self.raw_template))

    @property
    def requirements(self) -> Selector | None:
        """The selector of the workload's pods, or None if it has none."""
        return None


class SelectingSpec(WorkloadSpec, frozen=True):
    """The spec of a workload whose `selector` is a LabelSelector: all but ReplicationController."""

    selector: LabelSelector | None = None

    @property
    def requirements(self) -> Selector | None:
        return None if self.selector is None else self.selector.requirements


class Workload(Object, frozen=True):
    """An object that creates pods from a template."""

    spec: WorkloadSpec = WorkloadSpec()

    @property
    def requested_pods(self) -> int:
        """The number of pods that the spec asks for at once. A DaemonSet's spec names none."""
        return getattr(self.spec, "replicas", 0)


class RollingUpdate(Part, frozen=True):
    max_surge: IntOrPercent | None = None
    max_unavailable: IntOrPercent | None = None
    partition: Count = 0


class Strategy(Part, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate = RollingUpdate()


class ReplicaSetSpec(SelectingSpec, frozen=True):
    replicas: Count = 1


class ReplicaSetStatus(Part, frozen=True, omit_defaults=False):
    observed_generation: Int64 = 0
    replicas: Int32 = 0
    fully_labeled_replicas: Int32 = 0
    ready_replicas: Int32 = 0
    available_replicas: Int32 = 0
    conditions: tuple[Condition, ...] = ()


class ReplicaSet(Workload, frozen=True):
    KIND = "ReplicaSet.apps"

    spec: ReplicaSetSpec = ReplicaSetSpec()
    status: ReplicaSetStatus = ReplicaSetStatus()


class ReplicationControllerSpec(WorkloadSpec, frozen=True):
    replicas: Count = 1
    selector: Labels = {}

    @property
    def requirements(self) -> Selector:
        return equal_to(self.selector or self.template.labels)


class ReplicationController(Workload, frozen=True):
    KIND = "ReplicationController"

    spec: ReplicationControllerSpec = ReplicationControllerSpec()
    status: ReplicaSetStatus = ReplicaSetStatus()


class DeploymentSpec(SelectingSpec, frozen=True):
    replicas: Count = 1
    strategy: Strategy = Strategy()
    paused: bool = False
    revision_history_limit: Count = 10
    progress_deadline_seconds: Count = 600


class DeploymentStatus(Part, frozen=True, omit_defaults=False):
    observed_generation: Int64 = 0
    replicas: Int32 = 0
    updated_replicas: Int32 = 0
    ready_replicas: Int32 = 0
    available_replicas: Int32 = 0
    unavailable_replicas: Int32 = 0
    conditions: tuple[Condition, ...] = ()


class Deployment(Workload, frozen=True):
    KIND = "Deployment.apps"

    spec: DeploymentSpec = DeploymentSpec()
    status: DeploymentStatus = DeploymentStatus()


class Ordinals(Part, frozen=True):
    start: Count = 0


class ClaimRetention(Part, frozen=True):
    when_deleted: str = "Retain"
    when_scaled: str = "Retain"


class StatefulSetSpec(SelectingSpec, frozen=True):
    replicas: Count = 1
    service_name: str = ""
    pod_management_policy: str = "OrderedReady"
    update_strategy: Strategy = Strategy()
    ordinals: Ordinals = Ordinals()
    volume_claim_templates: tuple[Json, ...] = ()
    persistent_volume_claim_retention_policy: ClaimRetention = ClaimRetention()
    revision_history_limit: Count = 10


class StatefulSetStatus(Part, frozen=True, omit_defaults=False):
    observed_generation: Int64 = 0
    replicas: Int32 = 0
    ready_replicas: Int32 = 0
    available_replicas: Int32 = 0
    current_replicas: Int32 = 0
    updated_replicas: Int32 = 0
    current_revision: str = ""
    update_revision: str = ""


class StatefulSet(Workload, frozen=True):
    KIND = "StatefulSet.apps"

    spec: StatefulSetSpec = StatefulSetSpec()
    status: StatefulSetStatus = StatefulSetStatus()


class DaemonSetSpec(SelectingSpec, frozen=True):
    update_strategy: Strategy = Strategy()
    revision_history_limit: Count = 10


class DaemonSetStatus(Part, frozen=True, omit_defaults=False):
    observed_generation: Int64 = 0
    desired_number_scheduled: Int32 = 0
    current_number_scheduled: Int32 = 0
    updated_number_scheduled: Int32 = 0
    number_misscheduled: Int32 = 0
    number_ready: Int32 = 0
    number_available: Int32 = 0
    number_unavailable: Int32 = 0


class DaemonSet(Workload, frozen=True):
    KIND = "DaemonSet.apps"

    spec: DaemonSetSpec = DaemonSetSpec()
    status: DaemonSetStatus = DaemonSetStatus()


class ControllerRevision(Object, frozen=True):
    KIND = "ControllerRevision.apps"

    class Data(Part, frozen=True):
        spec: WorkloadSpec = WorkloadSpec()

    data: Data = Data()
    revision: Int64 = 0


class SuccessRule(Part, frozen=True):
    succeeded_indexes: str = ""
    succeeded_count: Count = 0


class SuccessPolicy(Part, frozen=True):
    rules: tuple[SuccessRule, ...] = ()


class JobSpec(SelectingSpec, frozen=True):
    parallelism: Count = 1
    completions: Count | None = None
    completion_mode: str = "NonIndexed"
    backoff_limit: Count = 6
    active_deadline_seconds: Int64 | None = None
    suspend: bool = False
    pod_replacement_policy: str = ""
    pod_failure_policy: Json | None = None
    success_policy: SuccessPolicy = SuccessPolicy()
    backoff_limit_per_index: Count | None = None
    max_failed_indexes: Count | None = None
    ttl_seconds_after_finished: Count | None = None


class JobStatus(Part, frozen=True, omit_defaults=False):
    active: Int32 = 0
    ready: Int32 = 0
    succeeded: Int32 = 0
    failed: Int32 = 0
    start_time: Time | None = None
    completion_time: Time | None = None
    completed_indexes: str = ""
    failed_indexes: str = ""
    conditions: tuple[Condition, ...] = ()


class Job(Workload, frozen=True):
    KIND = "Job.batch"

    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()

    @property
    def finished(self) -> bool:
        """True if the Job has the Complete or the Failed condition."""
        return any(c.type in ("Complete", "Failed") and c.status == "True" for c in self.status.conditions)

    @property
    def requested_pods(self) -> int:
        if self.finished:
            return 0
        spec = self.spec
        return spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions)

    @property
    def finishing(self) -> bool:
        """True if the Job's outcome is settled, though its pods may not have stopped yet."""
        interim = ("SuccessCriteriaMet", "FailureTarget")
        return self.finished or any(c.type in interim and c.status == "True" for c in self.status.conditions)


class CronJobSpec(Part, frozen=True):
    suspend: bool = False
    job_template: Json = {}


class CronJob(Object, frozen=True):
    KIND = "CronJob.batch"

    spec: CronJobSpec = CronJobSpec()


class CustomSpec(SelectingSpec, frozen=True):
    replicas: Count = 1
    workload_ref: OwnerReference | None = None


class CustomWorkload(Workload, frozen=True):
    """A custom resource with replicas and a pod template, or with a reference to a workload that has one."""

    spec: CustomSpec = CustomSpec()


Scalable = Deployment | ReplicaSet | ReplicationController | StatefulSet | CustomWorkload
