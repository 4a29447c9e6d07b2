"""The one run that podplan gives a CronJob, in place of its schedule."""

from podplan.cluster.fields import ObjectField
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.controllers.base import Controller, Watch
from podplan.controllers.workloads import pod_control
from podplan.model.workloads import CronJob, Job
from podplan.readers.descheduler import command_of


def warn_of_schedule(plane: ControlPlane, key: str) -> None:
    """Warn that a CronJob which has no Job will not be run on its schedule."""
    cron = plane.store.get_by_key(CronJob, key)
    if cron is None or cron.spec.suspend or plane.store.dependents(cron) or _has_active_run(plane, cron):
        return
    if command_of(render(plane, cron)) is None:  # a descheduler's schedule is kept
        plane.warnings.add("podplan keeps no schedule: a CronJob runs only if it is given with -f, and then once", key)


def _has_active_run(plane: ControlPlane, cron: CronJob) -> bool:
    """Return True if the dump, which leaves CronJobs out, has a running Job of this one."""
    if not plane.unknown(CronJob):
        return False
    runs = [job for job in plane.store.all(Job, cron.namespace) if job.name.removeprefix(f"{cron.name}-").isdecimal()]
    return any(plane.store.pod_counts(job)[0] and not plane.loaded.lacks(job) for job in runs)


def run_once(plane: ControlPlane, key: str) -> None:
    """Create a Job for a new or changed CronJob now, to show where its pods go. podplan follows no schedule."""
    cron = plane.store.get_by_key(CronJob, key)
    if cron is None or cron.spec.suspend or cron.terminating or _has_active_run(plane, cron):
        return
    name, template = f"{cron.name}-{int(plane.now.timestamp()) // 60}", cron.spec.job_template
    if not plane.store.get(Job, cron.namespace, name):
        pod_control.create_from_template(plane, cron, "Job", name, template, run_once)


def on_cron_job(plane: ControlPlane, old: CronJob | None, new: CronJob | None) -> None:
    if new:
        plane.workqueue.add(warn_of_schedule, new.key)


CONTROLLER = Controller([Watch(CronJob, on_cron_job, [ObjectField.EXISTENCE])])
