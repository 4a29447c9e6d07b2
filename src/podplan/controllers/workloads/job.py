"""The Job controller."""

from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from podplan.cluster.fields import ObjectField
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.rendering import render
from podplan.cluster.status import status_condition, update_status
from podplan.cluster.workqueue import TimerKind
from podplan.controllers import garbagecollector
from podplan.controllers.base import Controller, Watch
from podplan.controllers.nodes import kubelet
from podplan.controllers.workloads import job_outcomes, ownership, pod_control
from podplan.controllers.workloads.job_outcomes import INDEX, OUTCOMES, IndexFailures, Outcomes, index_of, outcomes_of
from podplan.model.base import Condition, Object, find_condition
from podplan.model.pods import Pod
from podplan.model.workloads import Job

_INTERIM_CONDITIONS = {"Failed": "FailureTarget", "Complete": "SuccessCriteriaMet"}
_BUILT_IN = "kubernetes.io/job-controller"

_DELETED_BY_CONTROLLER = ControllerState[str, None]("job pods that the controller itself deleted")
_TRIMMED = ControllerState[str, int | None]("completions that indexed jobs were trimmed to")
_MANAGERS = ControllerState[str, str]("managedBy of jobs")


class _Ending(NamedTuple):
    """The condition with which a Job ends. Its type is Complete or Failed."""

    type: str
    reason: str
    message: str


def _manager(plane: ControlPlane, job: Job) -> str:
    """Return the controller that a Job's managedBy names, by default the built-in one."""
    known = _MANAGERS(plane)
    if job.uid not in known:
        known[job.uid] = (render(plane, job).get("spec") or {}).get("managedBy") or _BUILT_IN
    return known[job.uid]


def _out_of_range(job: Job, index: int) -> bool:
    """Return True if an Indexed Job's completions have been lowered to this index or below."""
    return job.spec.completion_mode == "Indexed" and index >= (job.spec.completions or 0)


def _waits_for_failure(job: Job) -> bool:
    """Return True if the Job replaces a terminating pod only once it has failed."""
    return job.spec.pod_replacement_policy == "Failed" or job.spec.pod_failure_policy is not None


def _count_outcome(plane: ControlPlane, job: Job, old: Pod, new: Pod | None) -> None:
    """Count a pod that this write has ended. One that is deleted before it succeeds has failed."""

    def ended(pod: Pod | None) -> bool:
        return pod is None or pod.finished or (pod.terminating and not _waits_for_failure(job))

    if ended(old) or not ended(new) or job.finished or old.uid in _DELETED_BY_CONTROLLER(plane):
        return
    job_outcomes.count_pod(plane, job, new or old)


def holds_deletion(plane: ControlPlane, pod: Object) -> bool:
    """Return True if the Job's finalizer blocks this pod's deletion, even by force.

    The Job waits for the pod to fail, which an unreachable node never reports.
    """
    if not isinstance(pod, Pod) or pod.finished or pod.node not in kubelet.UNREACHABLE_SINCE(plane):
        return False
    job = plane.store.owner(pod)
    if not isinstance(job, Job):
        return False
    return _waits_for_failure(job) and not (
        job.terminating or _decided_ending(job) or pod.uid in _DELETED_BY_CONTROLLER(plane)
    )


def _delete_pods(plane: ControlPlane, job: Job, pods: list[Pod], reason: WriteReason) -> None:
    """Delete pods without counting them as failed."""
    for pod in pods:
        _DELETED_BY_CONTROLLER(plane)[pod.uid] = None
        pod_control.delete_pod(plane, job, pod, reason)


def _decided_ending(job: Job) -> _Ending | None:
    """Return the ending that a FailureTarget or SuccessCriteriaMet condition has fixed, if any."""
    for kind, interim in _INTERIM_CONDITIONS.items():
        if (condition := find_condition(job.status.conditions, interim)) and condition.status == "True":
            return _Ending(kind, condition.reason, condition.message)
    return None


def _start_time(plane: ControlPlane, job: Job) -> datetime | None:
    """Return the Job's start time. A suspension keeps it, and it starts afresh when the Job is resumed."""
    if job.spec.suspend:
        return job.status.start_time
    suspended = find_condition(job.status.conditions, "Suspended")
    if suspended and suspended.status == "True":
        return plane.now
    return job.status.start_time or plane.now


def _ending(plane: ControlPlane, job: Job, outcomes: Outcomes, active: int) -> _Ending | None:
    """Return the condition that ends the Job, or None if it goes on."""
    if settled := _decided_ending(job):
        return settled
    if outcomes.must_fail:
        return _Ending("Failed", "PodFailurePolicy", "A pod failed and matches a FailJob rule")
    if outcomes.failed > job.spec.backoff_limit:
        return _Ending("Failed", "BackoffLimitExceeded", "Job has reached the specified backoff limit")
    if job.spec.active_deadline_seconds is not None and not job.spec.suspend:
        deadline = plane.after(job.spec.active_deadline_seconds, _start_time(plane, job))
        if deadline <= plane.now:
            return _Ending("Failed", "DeadlineExceeded", "Job was active longer than specified deadline")
        plane.workqueue.add_at(deadline, sync, job.key, TimerKind.DEADLINE)
    if failed := len(outcomes.failed_indexes):
        if job.spec.max_failed_indexes is not None and failed > job.spec.max_failed_indexes:
            message = "Job has exceeded the specified maximal number of failed indexes"
            return _Ending("Failed", "MaxFailedIndexesExceeded", message)
        if failed + len(outcomes.done_indexes) >= (job.spec.completions or 0):
            return _Ending("Failed", "FailedIndexes", "Job has failed indexes")
    if (rule := job_outcomes.met_success_rule(job, outcomes)) is not None:
        return _Ending("Complete", "SuccessPolicy", f"Matched rules at index {rule}")
    if not active and outcomes.succeeded >= (1 if job.spec.completions is None else job.spec.completions):
        return _Ending("Complete", "CompletionsReached", "Reached expected number of succeeded pods")
    return None


def _wanted(job: Job, outcomes: Outcomes, active: int) -> int:
    """Return how many active pods the Job should have."""
    if job.spec.suspend:
        return 0
    if job.spec.completions is None:
        return active if outcomes.succeeded else job.spec.parallelism
    return max(min(job.spec.parallelism, job.spec.completions - outcomes.succeeded), 0)


def _indexed_pod(plane: ControlPlane, job: Job, index: int, failures: IndexFailures | None) -> Pod:
    """Return the admitted pod for an index. It carries the count of that index's failures so far."""
    document = pod_control.pod_document(job, job.spec.template)
    metadata = document["metadata"]
    metadata["generateName"] = f"{job.name}-{index}-"
    for field in ("labels", "annotations"):
        metadata.setdefault(field, {})[INDEX] = str(index)
    if job.spec.backoff_limit_per_index is not None:
        metadata["annotations"][job_outcomes.INDEX_FAILURES] = str(failures.counted if failures else 0)
    if failures and failures.ignored:
        metadata["annotations"][job_outcomes.INDEX_IGNORED_FAILURES] = str(failures.ignored)
    return pod_control.admit_pod(plane, job, document)


def _create_indexed(plane: ControlPlane, job: Job, missing: int, outcomes: Outcomes, present: list[Pod]) -> None:
    """Create pods for the lowest free indexes. An index that is backing off keeps its place, and waits."""
    taken = outcomes.done_indexes | outcomes.failed_indexes | {index_of(pod) for pod in present}
    failures_by_index = {each.completion_index: each for each in outcomes.index_failures}
    free = (index for index in range(job.spec.completions or 0) if index not in taken)
    for index in islice(free, missing):
        if failures := failures_by_index.get(index):
            when = job_outcomes.retry_time(plane, failures.counted + failures.ignored, failures.last)
            if when > plane.now:
                plane.workqueue.add_at(when, sync, job.key)
                continue
        if not pod_control.create_pod(plane, job, sync, partial(_indexed_pod, plane, job, index, failures)):
            return


def _create(plane: ControlPlane, job: Job, missing: int) -> None:
    """Create pods for a Job that is not Indexed."""
    template = job.spec.template
    admitted = partial(pod_control.shared_pod, plane, job, template, lambda: pod_control.pod_document(job, template))
    for _ in range(missing):
        if not pod_control.create_pod(plane, job, sync, admitted):
            return


def _deletion_rank(plane: ControlPlane, pod: Pod) -> tuple[bool, bool, bool, timedelta, int, timedelta]:
    """Return a sort key that puts the least advanced pod first, as upstream's `ActivePods` does."""
    ready_for = plane.now - (pod.status.ready_changed_at or plane.now) if pod.status.ready else timedelta()
    age = plane.now - ownership.created_at(plane, pod)
    return bool(pod.node), pod.status.phase == "Running", pod.status.ready, ready_for, -pod.status.restarts, age


def _drop_excess_indexes(plane: ControlPlane, job: Job) -> None:
    """Forget the indexes beyond the Job's completions, and delete their pods."""
    outcomes = outcomes_of(plane, job)
    if excess := {index for index in outcomes.done_indexes | outcomes.failed_indexes if _out_of_range(job, index)}:
        OUTCOMES(plane)[job.uid] = outcomes._replace(
            succeeded=max(outcomes.succeeded - len(excess & outcomes.done_indexes), 0),
            done_indexes=outcomes.done_indexes - excess,
            failed_indexes=outcomes.failed_indexes - excess,
        )
    pods = [pod for pod in plane.store.pods_of(job).values() if pod.active and _out_of_range(job, index_of(pod))]
    _delete_pods(plane, job, pods, WriteReason.SCALED_DOWN)


def _manage_pods(plane: ControlPlane, job: Job, outcomes: Outcomes) -> None:
    """Create or delete pods, as upstream's `manageJob` does. After a failure, creation waits for the back-off."""
    active = plane.store.pod_counts(job)[0]
    missing = _wanted(job, outcomes, active) - active
    if not missing:
        return
    pods = [pod for pod in plane.store.pods_of(job).values() if not pod.finished]
    if missing < 0:
        ranked = sorted((pod for pod in reversed(pods) if pod.active), key=partial(_deletion_rank, plane))
        reason = WriteReason.JOB_SUSPENDED if job.spec.suspend else WriteReason.SCALED_DOWN
        _delete_pods(plane, job, ranked[:-missing], reason)
        return
    if outcomes.last_failure:
        when = job_outcomes.retry_time(plane, outcomes.failures_in_a_row, outcomes.last_failure)
        if when > plane.now:
            plane.workqueue.add_at(when, sync, job.key)
            return
    present = [pod for pod in pods if pod.active or _waits_for_failure(job)]
    missing = max(missing - (len(present) - active), 0)
    if job.spec.completion_mode == "Indexed":
        _create_indexed(plane, job, missing, outcomes, present)
    else:
        _create(plane, job, missing)


def _suspended_condition(plane: ControlPlane, job: Job) -> list[Condition]:
    """Return the Suspended condition, or nothing for a Job that was never suspended."""
    present = job.status.conditions
    if job.spec.suspend:
        return [status_condition(plane, present, "Suspended", "True", "JobSuspended", "Job suspended")]
    resumed = status_condition(plane, present, "Suspended", "False", "JobResumed", "Job resumed")
    return [resumed] if find_condition(present, "Suspended") else []


def _finish(plane: ControlPlane, job: Job, kind: str, reason: str, message: str) -> list[Condition]:
    """Delete the active pods, and return the interim condition. Return the final one too once all pods have stopped."""
    plane.workqueue.cancel(sync, job.key)
    if active := [pod for pod in plane.store.pods_of(job).values() if pod.active]:
        _delete_pods(plane, job, active, WriteReason.JOB_FAILED if kind == "Failed" else WriteReason.JOB_SUCCEEDED)
        outcomes = outcomes_of(plane, job)
        OUTCOMES(plane)[job.uid] = outcomes._replace(failed=outcomes.failed + len(active))
    conditions = [status_condition(plane, job.status.conditions, _INTERIM_CONDITIONS[kind], "True", reason, message)]
    if all(pod.finished for pod in plane.store.pods_of(job).values()):
        event = (reason, message) if kind == "Failed" else ("Completed", "Job completed")
        plane.record(job, "job-controller", *event, warning=kind == "Failed")
        conditions.append(status_condition(plane, (), kind, "True", reason, message))
    else:
        plane.workqueue.add(garbagecollector.finalize, "")  # for the pods whose deletion it no longer holds
    return conditions


def sync(plane: ControlPlane, key: str) -> None:
    """Finish a Job or manage its pods, and write its status, as upstream's `syncJob` does."""
    job = plane.store.get_by_key(Job, key)
    if job is None or job.terminating or job.finished:
        return
    if (manager := _manager(plane, job)) != _BUILT_IN:
        plane.warnings.add(f"a Job that is managed by {manager} is left as it is", job.key)
        return
    pod_control.clear_failed_create(plane, job)
    if job.spec.completion_mode == "Indexed" and _TRIMMED(plane).get(job.uid) != job.spec.completions:
        _TRIMMED(plane)[job.uid] = job.spec.completions
        _drop_excess_indexes(plane, job)
    outcomes, status = outcomes_of(plane, job), job.status
    if ending := _ending(plane, job, outcomes, plane.store.pod_counts(job)[0]):
        conditions, outcomes = _finish(plane, job, *ending), outcomes_of(plane, job)
        status = replace(status, completion_time=plane.now if conditions[-1].type == "Complete" else None)
    else:
        _manage_pods(plane, job, outcomes)
        conditions = _suspended_condition(plane, job)
    by_type = {condition.type: condition for condition in (*status.conditions, *conditions)}
    status = replace(
        status,
        conditions=tuple(by_type.values()),
        completed_indexes=job_outcomes.format_indexes(outcomes.done_indexes),
        failed_indexes=job_outcomes.format_indexes(outcomes.failed_indexes),
    )
    active, ready = plane.store.pod_counts(job)
    started = _start_time(plane, job)
    counts = {"active": active, "ready": ready, "succeeded": outcomes.succeeded, "failed": outcomes.failed}
    update_status(plane, job, replace(status, start_time=started, **counts))


def on_job(plane: ControlPlane, old: Job | None, new: Job | None) -> None:
    """Forget a Job that is gone."""
    if old:
        plane.workqueue.cancel(sync, old.key)
        OUTCOMES(plane).pop(old.uid, None)
        _TRIMMED(plane).pop(old.uid, None)
        _MANAGERS(plane).pop(old.uid, None)


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    """Count a Job's pod that has ended, and forget one that is gone."""
    if old is None:
        return
    reference = old.metadata.controller
    if reference and reference.kind == "Job" and isinstance(owner := plane.store.owner(old), Job):
        _count_outcome(plane, owner, old, new)
    if new is None:
        _DELETED_BY_CONTROLLER(plane).pop(old.uid, None)


CONTROLLER = Controller(
    [
        Watch(Job, on_job, [ObjectField.EXISTENCE]),
        Watch(Pod, on_pod, [ObjectField.METADATA, ObjectField.READINESS]),
    ],
    holds_deletion=holds_deletion,
    state=[OUTCOMES, _DELETED_BY_CONTROLLER],
)
