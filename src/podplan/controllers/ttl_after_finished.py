"""The TTL-after-finished controller: deletes a finished Job once its ttlSecondsAfterFinished have passed."""

from podplan.apiserver import deletion
from podplan.cluster.plane import ControlPlane
from podplan.controllers.base import Controller, Watch
from podplan.controllers.workloads.job_runs import is_finishing_hook
from podplan.model.workloads import Job

_HOOK_SECONDS = 60


def sync(plane: ControlPlane, key: str) -> None:
    """Delete a Job that has expired, together with its pods, or set a timer for when it will have."""
    job = plane.store.get_by_key(Job, key)
    if job is None or job.terminating or not job.finished or job.spec.ttl_seconds_after_finished is None:
        return
    ending = next(c for c in job.status.conditions if c.type in ("Complete", "Failed") and c.status == "True")
    finished_at = ending.last_transition_time or job.status.completion_time or plane.began
    seconds = job.spec.ttl_seconds_after_finished
    if is_finishing_hook(plane, job):  # it ends within the request that creates it, before Helm begins to watch
        seconds = max(seconds, _HOOK_SECONDS)
    expiry = plane.after(seconds, finished_at)
    if expiry > plane.now:
        plane.workqueue.add_cleanup(expiry, sync, key)
    else:
        deletion.delete(plane, job, "past its ttlSecondsAfterFinished", propagation="Foreground")


def on_job(plane: ControlPlane, old: Job | None, new: Job | None) -> None:
    if new and new.spec.ttl_seconds_after_finished is not None and new.finished:
        plane.workqueue.add(sync, new.key)


def start(plane: ControlPlane) -> None:
    for job in plane.store.all(Job):
        on_job(plane, None, job)


CONTROLLER = Controller([Watch(Job, on_job)], start=start)
