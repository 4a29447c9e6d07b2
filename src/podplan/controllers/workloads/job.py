"""The Job controller, and the one run that podplan gives a CronJob."""

from datetime import datetime, timedelta
from functools import partial
from itertools import count, groupby, islice
from typing import NamedTuple

from msgspec.structs import replace

from podplan.cluster.fields import ObjectField
from podplan.cluster.owners import reference_to
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.rendering import render, to_json
from podplan.cluster.status import status_condition, update_status
from podplan.cluster.workqueue import TimerKind
from podplan.controllers import garbagecollector
from podplan.controllers.base import Controller, Watch
from podplan.controllers.nodes import kubelet
from podplan.controllers.workloads import ownership, pod_control
from podplan.model.base import Condition, Object, find_condition
from podplan.model.documents import Json, without_nulls
from podplan.model.names import is_number
from podplan.model.pods import Pod
from podplan.model.workloads import CronJob, Job

INDEX = "batch.kubernetes.io/job-completion-index"

_FIRST_DELAY, _LONGEST_DELAY = 10, 600
_HERALDS = {"Failed": "FailureTarget", "Complete": "SuccessCriteriaMet"}
_BUILT_IN = "kubernetes.io/job-controller"


class Outcomes(NamedTuple):
    """What has become of a Job's pods. Pods that are gone still count."""

    succeeded: int
    failed: int
    done_indexes: frozenset[int]
    failures_in_a_row: int = 0
    last_failure: datetime | None = None
    must_fail: bool = False


_OUTCOMES = ControllerState[str, Outcomes]("job outcomes")
_DISMISSED = ControllerState[str, None]("job pods that the controller itself deleted")
_TRIMMED = ControllerState[str, int | None]("completions that indexed jobs were trimmed to")
_MANAGERS = ControllerState[str, str]("managedBy of jobs")


def _index(pod: Pod) -> int:
    text = pod.metadata.annotations.get(INDEX) or pod.labels.get(INDEX, "")
    return int(text) if is_number(text) else -1


def _manager(plane: ControlPlane, job: Job) -> str:
    known = _MANAGERS(plane)
    if job.uid not in known:
        known[job.uid] = (render(plane, job).get("spec") or {}).get("managedBy") or _BUILT_IN
    return known[job.uid]


def _out_of_range(job: Job, index: int) -> bool:
    """An Indexed Job's completions can be lowered, which leaves some pods with no place in it."""
    return job.spec.completion_mode == "Indexed" and index >= (job.spec.completions or 0)


def _outcomes(plane: ControlPlane, job: Job) -> Outcomes:
    if known := _OUTCOMES(plane).get(job.uid):
        return known
    spans = [ends for span in job.status.completed_indexes.split(",") if all(map(is_number, ends := span.split("-")))]
    done = frozenset(i for span in spans for i in range(int(span[0]), min(int(span[-1]), 10**5) + 1))
    # A hand-written Job has no status, but may have pods that show some of it.
    seen = [pod for pod in plane.loaded.pods_of(job).values() if pod.status.phase == "Succeeded"]
    return Outcomes(max(job.status.succeeded, len(seen)), job.status.failed, done | {_index(pod) for pod in seen})


def _spans(indexes: frozenset[int]) -> str:
    """`0-2,5`."""
    ordered = enumerate(sorted(indexes - {-1}))
    runs = ([index for _, index in run] for _, run in groupby(ordered, key=lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in runs)


def _waits_for_failure(job: Job) -> bool:
    return job.spec.pod_replacement_policy == "Failed" or job.spec.pod_failure_policy is not None


def _action(job: Job, pod: Pod) -> str:
    """What podFailurePolicy says of a disrupted pod. No container runs here, so no rule on exit codes applies."""
    if not pod.status.disruption:
        return "Count"
    for rule in without_nulls(job.spec.pod_failure_policy or {}).get("rules", ()):
        if any(pattern.get("type") == "DisruptionTarget" for pattern in rule.get("onPodConditions") or ()):
            return str(rule.get("action"))
    return "Count"


def _failed_at(plane: ControlPlane, pod: Pod) -> datetime:
    """The delay runs from when the pod stopped being ready, so on a dead node it is long over."""
    return (None if pod.status.ready else pod.status.ready_changed_at) or plane.now


def _count_outcome(plane: ControlPlane, job: Job, old: Pod, new: Pod | None) -> None:
    """A pod that is deleted before it succeeds has failed."""

    def over(pod: Pod | None) -> bool:
        return pod is None or pod.finished or (pod.terminating and not _waits_for_failure(job))

    if over(old) or not over(new) or job.finished or old.uid in _DISMISSED(plane):
        return
    pod, past = new or old, _outcomes(plane, job)
    if pod.status.phase == "Succeeded":
        done = past.done_indexes | {_index(pod)}
        past = past._replace(succeeded=past.succeeded + 1, done_indexes=done, failures_in_a_row=0, last_failure=None)
    else:
        action = _action(job, pod)
        past = past._replace(
            failed=past.failed + (action != "Ignore"),
            failures_in_a_row=past.failures_in_a_row + 1,
            last_failure=max(filter(None, (past.last_failure, _failed_at(plane, pod)))),
            must_fail=past.must_fail or action == "FailJob",
        )
    _OUTCOMES(plane)[job.uid] = past


def holds_deletion(plane: ControlPlane, pod: Object) -> bool:
    """Return True if the Job's finalizer blocks this pod's deletion, even by force.

    The Job waits for the pod to fail, which an unreachable node never reports.
    """
    if not isinstance(pod, Pod) or pod.finished or pod.node not in kubelet.UNREACHABLE_SINCE(plane):
        return False
    job = plane.store.owner(pod)
    if not isinstance(job, Job):
        return False
    return _waits_for_failure(job) and not (job.terminating or _heralded(job) or pod.uid in _DISMISSED(plane))


def _dismiss(plane: ControlPlane, job: Job, pods: list[Pod], reason: WriteReason) -> None:
    for pod in pods:
        _DISMISSED(plane)[pod.uid] = None
        pod_control.delete_pod(plane, job, pod, reason)


def _heralded(job: Job) -> tuple[str, str, str] | None:
    for kind, herald in _HERALDS.items():
        if (said := find_condition(job.status.conditions, herald)) and said.status == "True":
            return kind, said.reason, said.message
    return None


def _ending(plane: ControlPlane, job: Job, past: Outcomes, active: int) -> tuple[str, str, str] | None:
    if settled := _heralded(job):
        return settled
    if past.must_fail:
        return "Failed", "PodFailurePolicy", "A pod failed and matches a FailJob rule"
    if past.failed > job.spec.backoff_limit:
        return "Failed", "BackoffLimitExceeded", "Job has reached the specified backoff limit"
    if job.spec.active_deadline_seconds is not None and not job.spec.suspend:
        deadline = plane.after(job.spec.active_deadline_seconds, job.status.start_time)
        if deadline <= plane.now:
            return "Failed", "DeadlineExceeded", "Job was active longer than specified deadline"
        plane.workqueue.add_at(deadline, sync, job.key, TimerKind.DEADLINE)
    if not active and past.succeeded >= (1 if job.spec.completions is None else job.spec.completions):
        return "Complete", "CompletionsReached", "Reached expected number of succeeded pods"
    return None


def _wanted(job: Job, past: Outcomes, active: int) -> int:
    if job.spec.suspend:
        return 0
    if job.spec.completions is None:
        return active if past.succeeded else job.spec.parallelism
    return max(min(job.spec.parallelism, job.spec.completions - past.succeeded), 0)


def _create(plane: ControlPlane, job: Job, missing: int, past: Outcomes, present: list[Pod]) -> None:
    template = job.spec.template
    taken = past.done_indexes | {_index(pod) for pod in present}

    def admitted(index: int) -> Pod:
        if job.spec.completion_mode != "Indexed":
            return pod_control.shared_pod(plane, job, template, lambda: pod_control.pod_document(job, template))
        document: Json = pod_control.pod_document(job, template)
        document["metadata"]["generateName"] = f"{job.name}-{index}-"
        for field in ("labels", "annotations"):
            document["metadata"].setdefault(field, {})[INDEX] = str(index)
        return pod_control.admit_pod(plane, job, document)

    for index in islice((index for index in count() if index not in taken), missing):
        if not pod_control.create_pod(plane, job, sync, partial(admitted, index)):
            return


def _progress(plane: ControlPlane, pod: Pod) -> tuple[bool, bool, bool, timedelta, int, timedelta]:
    ready_for = plane.now - (pod.status.ready_changed_at or plane.now) if pod.status.ready else timedelta()
    age = plane.now - ownership.created_at(plane, pod)
    return bool(pod.node), pod.status.phase == "Running", pod.status.ready, ready_for, -pod.status.restarts, age


def _trim(plane: ControlPlane, job: Job) -> None:
    """Forgets the indexes that a change of the Job has cut off, and deletes their pods."""
    past = _outcomes(plane, job)
    if cut := {index for index in past.done_indexes if _out_of_range(job, index)}:
        _OUTCOMES(plane)[job.uid] = past._replace(
            succeeded=max(past.succeeded - len(cut), 0), done_indexes=past.done_indexes - cut
        )
    pods = plane.store.pods_of(job).values()
    _dismiss(
        plane, job, [pod for pod in pods if pod.active and _out_of_range(job, _index(pod))], WriteReason.SCALED_DOWN
    )


def _adjust(plane: ControlPlane, job: Job, past: Outcomes) -> None:
    active = plane.store.pod_counts(job)[0]
    missing = _wanted(job, past, active) - active
    if not missing:
        return
    pods = [pod for pod in plane.store.pods_of(job).values() if not pod.finished]
    if missing < 0:
        least_advanced = sorted((pod for pod in reversed(pods) if pod.active), key=partial(_progress, plane))
        _dismiss(
            plane,
            job,
            least_advanced[:-missing],
            WriteReason.JOB_SUSPENDED if job.spec.suspend else WriteReason.SCALED_DOWN,
        )
        return
    if past.last_failure:
        delay = min(_FIRST_DELAY * 2 ** min(past.failures_in_a_row - 1, 10), _LONGEST_DELAY)
        if (when := plane.after(delay, past.last_failure)) > plane.now:
            plane.workqueue.add_at(when, sync, job.key)
            return
    present = [pod for pod in pods if pod.active or _waits_for_failure(job)]
    _create(plane, job, max(missing - (len(present) - active), 0), past, present)


def _suspension(plane: ControlPlane, job: Job) -> list[Condition]:
    """A Job that was never suspended has no such condition."""
    present = job.status.conditions
    if job.spec.suspend:
        return [status_condition(plane, present, "Suspended", "True", "JobSuspended", "Job suspended")]
    resumed = status_condition(plane, present, "Suspended", "False", "JobResumed", "Job resumed")
    return [resumed] if find_condition(present, "Suspended") else []


def _end(plane: ControlPlane, job: Job, kind: str, reason: str, message: str) -> list[Condition]:
    """The herald comes at once, and the condition that ends the Job only when its last pod has stopped."""
    plane.workqueue.cancel(sync, job.key)
    if cut_short := [pod for pod in plane.store.pods_of(job).values() if pod.active]:
        _dismiss(plane, job, cut_short, WriteReason.JOB_FAILED if kind == "Failed" else WriteReason.JOB_SUCCEEDED)
        past = _outcomes(plane, job)
        _OUTCOMES(plane)[job.uid] = past._replace(failed=past.failed + len(cut_short))
    said = [status_condition(plane, job.status.conditions, _HERALDS[kind], "True", reason, message)]
    if all(pod.finished for pod in plane.store.pods_of(job).values()):
        news = (reason, message) if kind == "Failed" else ("Completed", "Job completed")
        plane.record(job, "job-controller", *news, warning=kind == "Failed")
        said.append(status_condition(plane, (), kind, "True", reason, message))
    else:
        plane.workqueue.add(garbagecollector.finalize, "")  # for the pods whose deletion it no longer holds
    return said


def sync(plane: ControlPlane, key: str) -> None:
    job = plane.store.get_by_key(Job, key)
    if job is None or job.terminating or job.finished:
        return
    if (manager := _manager(plane, job)) != _BUILT_IN:
        plane.warnings.add(f"a Job that is managed by {manager} is left as it is", job.key)
        return
    if job.spec.backoff_limit_per_index is not None or job.spec.success_policy is not None:
        plane.warnings.add("a Job's backoffLimitPerIndex and successPolicy are not modelled", job.key)
    pod_control.clear_failed_create(plane, job)
    if job.spec.completion_mode == "Indexed" and _TRIMMED(plane).get(job.uid) != job.spec.completions:
        _TRIMMED(plane)[job.uid] = job.spec.completions
        _trim(plane, job)
    past, status = _outcomes(plane, job), job.status
    if ending := _ending(plane, job, past, plane.store.pod_counts(job)[0]):
        said, past = _end(plane, job, *ending), _outcomes(plane, job)
        status = replace(status, completion_time=plane.now if said[-1].type == "Complete" else None)
    else:
        _adjust(plane, job, past)
        said = _suspension(plane, job)
    conditions = tuple({condition.type: condition for condition in (*status.conditions, *said)}.values())
    status = replace(status, conditions=conditions, completed_indexes=_spans(past.done_indexes))
    active, ready = plane.store.pod_counts(job)
    started = None if job.spec.suspend else status.start_time or plane.now
    counts = {"active": active, "ready": ready, "succeeded": past.succeeded, "failed": past.failed}
    update_status(plane, job, replace(status, start_time=started, **counts))


def mention_schedule(plane: ControlPlane, key: str) -> None:
    cron = plane.store.get_by_key(CronJob, key)
    if cron and not cron.spec.suspend and not plane.store.dependents(cron) and not _under_way(plane, cron):
        plane.warnings.add("podplan keeps no schedule: a CronJob runs only if it is given with -f, and then once", key)


def _under_way(plane: ControlPlane, cron: CronJob) -> bool:
    """Whether the dump, which lacks the CronJob, has a run of it that goes on."""
    jobs = plane.store.all(Job, cron.namespace) if plane.unknown(CronJob) else ()
    runs = (
        job for job in jobs if job.name.removeprefix(f"{cron.name}-").isdecimal() and plane.store.pod_counts(job)[0]
    )
    return any(not plane.loaded.lacks(job) for job in runs)


def run_once(plane: ControlPlane, key: str) -> None:
    """podplan keeps no schedule. A new or changed CronJob of the manifests runs now, to show where its pods go."""
    cron = plane.store.get_by_key(CronJob, key)
    if cron is None or cron.spec.suspend or cron.terminating or _under_way(plane, cron):
        return
    name, template = f"{cron.name}-{int(plane.now.timestamp()) // 60}", cron.spec.job_template
    if not plane.store.get(Job, cron.namespace, name):
        identity = {"name": name, "namespace": cron.namespace, "ownerReferences": [to_json(reference_to(cron))]}
        metadata = (template.get("metadata") or {}) | identity
        document = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": template.get("spec")}
        pod_control.create_owned(plane, cron, document, run_once)


def on_cron_job(plane: ControlPlane, old: CronJob | None, new: CronJob | None) -> None:
    if new:
        plane.workqueue.add(mention_schedule, new.key)


def on_job(plane: ControlPlane, old: Job | None, new: Job | None) -> None:
    """Forget a Job that is gone."""
    if old:
        plane.workqueue.cancel(sync, old.key)
        _OUTCOMES(plane).pop(old.uid, None)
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
        _DISMISSED(plane).pop(old.uid, None)


CONTROLLER = Controller(
    [
        Watch(CronJob, on_cron_job, [ObjectField.EXISTENCE]),
        Watch(Job, on_job, [ObjectField.EXISTENCE]),
        Watch(Pod, on_pod, [ObjectField.METADATA, ObjectField.READINESS]),
    ],
    holds_deletion=holds_deletion,
    state=[_OUTCOMES, _DISMISSED],
)
