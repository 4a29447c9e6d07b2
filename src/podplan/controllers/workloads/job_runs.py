"""Stands in for the containers of a Job that has a running time: each pod succeeds once it has run that long.

Any other Job runs for ever, since podplan cannot know how long its work takes.
"""

from msgspec.structs import replace

from podplan.cluster.fields import ObjectField
from podplan.cluster.plane import ControlPlane
from podplan.controllers.base import Controller, Watch
from podplan.model.base import Object
from podplan.model.names import is_number
from podplan.model.pods import Pod
from podplan.model.workloads import Job

RUNNING_SECONDS = "podplan.dev/running-seconds"
"""Annotates a Job with how long each of its pods runs."""


def is_finishing_hook(plane: ControlPlane, obj: Object) -> bool:
    """Return True for a Helm hook in the sandbox, where a real Helm waits for it."""
    return plane.assumptions.hooks_finish and "helm.sh/hook" in obj.metadata.annotations


def _running_seconds(plane: ControlPlane, owner: Job | Pod) -> float | None:
    """Return how long the pods of a Job, or a bare pod, run. None means for ever."""
    if isinstance(owner, Job):
        if is_number(text := owner.metadata.annotations.get(RUNNING_SECONDS, "")):
            return int(text)
        if plane.assumptions.job_seconds is not None:
            return plane.assumptions.job_seconds
    return 0 if is_finishing_hook(plane, owner) else None


def _pod_running_seconds(plane: ControlPlane, pod: Pod) -> float | None:
    """Return how long a pod runs. None means for ever, as for any pod that something other than a Job controls."""
    reference = pod.metadata.controller
    if reference is None:
        return _running_seconds(plane, pod)
    job = plane.store.owner(pod) if reference.kind == "Job" else None
    return _running_seconds(plane, job) if isinstance(job, Job) else None


def end_pod(plane: ControlPlane, pod: Pod, phase: str, cause: str) -> None:
    """Have a running pod's containers exit. `phase` is Succeeded or Failed."""
    status = replace(pod.status, phase=phase, ready=False, ready_changed_at=plane.now)
    plane.write(replace(pod, status=status), cause)


def sync(plane: ControlPlane, key: str) -> None:
    """Have a pod succeed if its time is up, or else wait for that."""
    pod = plane.store.get_by_key(Pod, key)
    # A pod on an unreachable node is not ready, and nothing reports its end.
    if pod is None or not (pod.active and pod.status.ready) or (seconds := _pod_running_seconds(plane, pod)) is None:
        return
    end = plane.after(seconds, pod.status.ready_changed_at or plane.began)
    if end > plane.now:
        plane.workqueue.add_at(end, sync, key)
    else:
        end_pod(plane, pod, "Succeeded", "has finished its work")


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    if new and new.status.ready and _pod_running_seconds(plane, new) is not None:
        plane.workqueue.add(sync, new.key)


def on_job(plane: ControlPlane, old: Job | None, new: Job | None) -> None:
    if new and _running_seconds(plane, new) is not None:
        for key in plane.store.pods_of(new):
            plane.workqueue.add(sync, key)


def start(plane: ControlPlane) -> None:
    for job in plane.store.all(Job):
        on_job(plane, None, job)


CONTROLLER = Controller(
    [Watch(Pod, on_pod, [ObjectField.READINESS]), Watch(Job, on_job, [ObjectField.METADATA])], start=start
)
