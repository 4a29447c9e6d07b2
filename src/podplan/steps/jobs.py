"""`complete job` and `fail job`: how a Job's containers end, for which kubectl has no verb."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from podplan.apiserver import writes
from podplan.cluster.plane import ControlPlane
from podplan.cluster.status import status_condition, update_status
from podplan.controllers.workloads import job as job_controller
from podplan.controllers.workloads import job_runs
from podplan.model.errors import InputError
from podplan.model.workloads import Job
from podplan.simulator import clock
from podplan.steps.context import StepAction, StepContext, StepError, Verb
from podplan.steps.parsing.flags import Arguments


def _complete(plane: ControlPlane, job: Job) -> str:
    """Have each of a Job's pods succeed as soon as it runs."""
    writes.update_metadata(plane, job, annotations=job.metadata.annotations | {job_runs.RUNNING_SECONDS: "0"})
    clock.settle(plane)
    current = plane.store.get_by_key(Job, job.key)
    return "completed" if current is None or current.finishing else "completes once its pods run"


def _fail(plane: ControlPlane, job: Job) -> str:
    """Fail a Job's running pods, and the Job as if it had no retries left."""
    reason, message = "BackoffLimitExceeded", "Job has reached the specified backoff limit"
    failure = status_condition(plane, job.status.conditions, "FailureTarget", "True", reason, message)
    update_status(plane, job, replace(job.status, conditions=(*job.status.conditions, failure)))
    for pod in [pod for pod in plane.store.pods_of(job).values() if pod.active and pod.status.ready]:
        job_runs.end_pod(plane, pod, "Failed", "has failed")
    plane.workqueue.add(job_controller.sync, job.key)
    return "failed"


def _end(end: Callable[[ControlPlane, Job], str], arguments: Arguments) -> StepAction:
    """Return an action that calls `end` on each named Job, and prints the words that it returns."""
    if not arguments.words:
        raise InputError("name a Job")

    def run(context: StepContext) -> None:
        for name in arguments.words:
            job = context.plane.store.get(Job, context.namespace, name)
            if job is None:
                raise writes.not_found("jobs.batch", name)
            if job.finishing:
                raise StepError(f"job {name} has already ended")
            context.print_result(job, end(context.plane, job))

    return run


VERBS = tuple(
    Verb(f"{verb} {noun}", (), partial(_end, end))
    for verb, end in (("complete", _complete), ("fail", _fail))
    for noun in ("job", "jobs")
)
