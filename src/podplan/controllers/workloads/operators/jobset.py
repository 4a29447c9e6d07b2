"""JobSet: the Jobs of each replicated job, which all restart or fail when one of them fails.

The source is jobset's api/jobset/v1alpha2/jobset_types.go and pkg/webhooks/jobset_webhook.go.
"""

from collections.abc import Set
from typing import Annotated, Literal

import msgspec

from podplan.apiserver import deletion, writes
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Store
from podplan.controllers.workloads.operators import pod_templates
from podplan.controllers.workloads.operators.adapter import (
    Adapter,
    CustomResource,
    Dependency,
    PodSet,
    Replicas,
    api_type,
)
from podplan.controllers.workloads.operators.desired import check_total
from podplan.model.base import Count, Metadata, Object, Part, find_condition
from podplan.model.documents import Json
from podplan.model.workloads import Job

_PREFIX = "jobset.sigs.k8s.io/"
_REPLICATED_JOB, _JOB_KEY = f"{_PREFIX}replicatedjob-name", f"{_PREFIX}job-key"
_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"


class _DependsOn(Part, frozen=True):
    name: str = ""
    status: Literal["Ready", "Complete"] = "Ready"


class _JobSize(Part, frozen=True):
    parallelism: Replicas = 1
    template: Json = {}


class _JobTemplate(Part, frozen=True):
    metadata: Annotated[Json, api_type("apimachinery.pkg.apis.meta.v1.ObjectMeta")] = {}
    spec: Annotated[Json, api_type("api.batch.v1.JobSpec")] = {}


class _ReplicatedJob(Part, frozen=True):
    name: str = ""
    replicas: Replicas = 1
    template: _JobTemplate = _JobTemplate()
    depends_on: tuple[_DependsOn, ...] = ()


class _JobSetFailureRule(Part, frozen=True):
    action: str = ""
    on_job_failure_reasons: tuple[str, ...] = ()
    target_replicated_jobs: tuple[str, ...] = ()

    def matches(self, job: Job, reason: str) -> bool:
        targets, reasons = self.target_replicated_jobs, self.on_job_failure_reasons
        is_target = not targets or job.spec.template.labels.get(_REPLICATED_JOB) in targets
        return is_target and (not reasons or reason in reasons)


class _JobSetFailurePolicy(Part, frozen=True):
    max_restarts: Count = 0
    rules: tuple[_JobSetFailureRule, ...] = ()


class _StartupPolicy(Part, frozen=True):
    startup_policy_order: str = "AnyOrder"


class _JobSetSpec(Part, frozen=True):
    replicated_jobs: tuple[_ReplicatedJob, ...] = ()
    suspend: bool = False
    failure_policy: _JobSetFailurePolicy = _JobSetFailurePolicy()
    startup_policy: _StartupPolicy = _StartupPolicy()


class _JobSetStatus(Part, frozen=True):
    terminal_state: str = ""
    restarts: Count = 0
    restarts_count_towards_max: Count = 0


class JobSet(CustomResource, frozen=True):
    spec: _JobSetSpec = _JobSetSpec()
    status: _JobSetStatus = _JobSetStatus()


def _job(job_set: JobSet, replicated: _ReplicatedJob, index: int, after: list[Dependency]) -> PodSet:
    name, size = f"{job_set.name}-{replicated.name}-{index}", msgspec.convert(replicated.template.spec, _JobSize)
    labels = {
        f"{_PREFIX}jobset-name": job_set.name,
        _REPLICATED_JOB: replicated.name,
        f"{_PREFIX}job-index": str(index),
    }
    template = pod_templates.template_of(labels | {_JOB_KEY: name}, {}, size.template)
    template["spec"].setdefault("restartPolicy", "OnFailure")
    annotations = job_set.metadata.annotations | msgspec.convert(replicated.template.metadata, Metadata).annotations
    if topology_key := annotations.get(_EXCLUSIVE):
        pod_templates.add_exclusive_placement(template, _JOB_KEY, topology_key)
    spec = replicated.template.spec | {"suspend": job_set.spec.suspend}
    if spec.setdefault("completionMode", "Indexed") == "Indexed":
        spec.setdefault("completions", size.parallelism)
    return PodSet(name, template, size.parallelism, "Job", spec, after)


def _pod_sets(job_set: JobSet, store: Store) -> list[PodSet]:
    if job_set.status.terminal_state:
        return []
    check_total(sum(replicated.replicas for replicated in job_set.spec.replicated_jobs))
    jobs: dict[str, list[PodSet]] = {}
    for replicated in job_set.spec.replicated_jobs:
        depends_on = replicated.depends_on
        if job_set.spec.startup_policy.startup_policy_order == "InOrder":
            depends_on = tuple(_DependsOn(name=name) for name in jobs)
        after = [Dependency(job.name, each.status) for each in depends_on for job in jobs.get(each.name, ())]
        jobs[replicated.name] = [_job(job_set, replicated, index, after) for index in range(replicated.replicas)]
    return [job for replicas in jobs.values() for job in replicas]


def _reconcile(plane: ControlPlane, resource: Object, job_set: JobSet, lost: Set[str]) -> None:
    """Follow the failure policy once a Job has failed: recreate all Jobs, or fail the JobSet."""
    jobs = [job for job in plane.store.owned(Job, resource) if not job.terminating]
    failures = ((job, find_condition(job.status.conditions, "Failed")) for job in jobs)
    failure = next(((job, condition.reason) for job, condition in failures if condition), None)
    if failure is None or job_set.status.terminal_state:
        return
    failed_job, reason = failure
    policy, status = job_set.spec.failure_policy, job_set.status
    action = next((rule.action for rule in policy.rules if rule.matches(failed_job, reason)), "RestartJobSet")
    counted = status.restarts_count_towards_max
    if not action.endswith("IgnoreMaxRestarts"):
        counted += 1
    if action == "FailJobSet" or counted > policy.max_restarts:
        writes.patch(plane, resource, {"status": {"terminalState": "Failed"}})
        return
    writes.patch(plane, resource, {"status": {"restarts": status.restarts + 1, "restartsCountTowardsMax": counted}})
    restarted = jobs if action.startswith("RestartJobSet") else [failed_job]
    for job in restarted:
        deletion.delete(plane, job, "its JobSet restarts it", propagation="Background")


ADAPTERS = {"JobSet": Adapter(JobSet, _pod_sets, reconcile=_reconcile, restarts_groups=True, is_batch=True)}
