"""Runs Kueue's admission when a Job or a queue changes. A cluster with no queues does not import it."""

from podplan.cluster.fields import ObjectField
from podplan.cluster.plane import ControlPlane
from podplan.controllers.base import Controller, Watch
from podplan.controllers.kueue.state import HOLDS, RESERVATIONS
from podplan.model.base import Object
from podplan.model.kueue import QUEUE_LABEL, ClusterQueue, LocalQueue, ResourceFlavor, WorkloadPriorityClass
from podplan.model.policies import Namespace
from podplan.model.view import AssumptionName
from podplan.model.workloads import Deployment, Job, StatefulSet

_NO_QUEUES = "these Jobs name a queue of Kueue, which is taken not to run, so no quota holds them back"
_STAYS_SUSPENDED = "these Jobs wait for Kueue, which is taken not to run, so they get no pods; add its queues with -c"
_DEFAULT_QUEUE = "Kueue is modelled only for Jobs, and may also hold these in their namespace's LocalQueue `default`"


def is_installed(plane: ControlPlane) -> bool:
    """Return True if the cluster has a queue, and so is taken to run Kueue."""
    has_queues = plane.store.has_any((ClusterQueue.KIND, LocalQueue.KIND))
    return has_queues and AssumptionName.KUEUE not in plane.assumptions.without


def sync(plane: ControlPlane, _: str) -> None:
    from podplan.controllers.kueue import queueing

    queueing.admit_jobs(plane)
    plane.workqueue.ready.pop((sync, ""), None)  # its own writes ask for another pass, which would change nothing


def _bears_on_quota(old: Job, new: Job) -> bool:
    """Return True if an update may change what Kueue admits. A Job is admitted only once its old pods are gone."""
    before, after = ((job.spec, job.labels, job.terminating, job.finished, job.status.succeeded) for job in (old, new))
    return before != after or (old.status.active > 0 and not new.status.active)


def on_job(plane: ControlPlane, old: Job | None, new: Job | None) -> None:
    if is_installed(plane) or HOLDS(plane):
        if old is None or new is None or _bears_on_quota(old, new):
            plane.workqueue.add(sync, "")
    elif new and not old and QUEUE_LABEL in new.labels:
        plane.workqueue.add_when_idle(_warn_of_no_queues, new.key)  # they may come later in the same manifests


def _warn_of_no_queues(plane: ControlPlane, key: str) -> None:
    job = plane.store.get_by_key(Job, key)
    if job and not is_installed(plane):
        plane.warnings.add(_STAYS_SUSPENDED if job.spec.suspend else _NO_QUEUES, key)


def on_other_workload(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    """Warn of a new workload that names no queue, and that Kueue would give its namespace's default one."""
    if old or new is None or new.metadata.controller or QUEUE_LABEL in new.labels or not is_installed(plane):
        return
    if plane.get(LocalQueue, new.namespace, "default"):
        plane.warnings.add(_DEFAULT_QUEUE, f"{new.kind} {new.key}")


def on_queue(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    if is_installed(plane) or HOLDS(plane):
        plane.workqueue.add(sync, "")


def start(plane: ControlPlane) -> None:
    if is_installed(plane):
        from podplan.controllers.kueue import queueing

        queueing.read_dump(plane)
        plane.workqueue.add(sync, "")


_QUEUE_KINDS = ClusterQueue | LocalQueue | ResourceFlavor | WorkloadPriorityClass | Namespace
CONTROLLER = Controller(
    [
        Watch(Job, on_job),
        Watch(Deployment | StatefulSet, on_other_workload, [ObjectField.EXISTENCE]),
        Watch(_QUEUE_KINDS, on_queue, [ObjectField.SPEC, ObjectField.METADATA]),
    ],
    start=start,
    state=[RESERVATIONS],
)
