"""How long a workload's pods take to become ready, by what the dump shows."""

from podplan.cluster.owners import pods_under, workload_of
from podplan.cluster.plane import ControlPlane
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.view import AssumptionName

_MAX_STARTUP_SECONDS = 30 * 60
"""A pod that became ready later than this has lost and regained readiness, which says nothing of starting."""


def _median_startup(plane: ControlPlane, owner: Object) -> float:
    statuses = (pod.status for pod in pods_under(plane.loaded, owner))
    durations = [
        (status.ready_changed_at - status.scheduled_at).total_seconds()
        for status in statuses
        if status.ready and status.ready_changed_at and status.scheduled_at and not status.restarts
    ]
    usable = sorted(seconds for seconds in durations if 0 <= seconds <= _MAX_STARTUP_SECONDS)
    return usable[(len(usable) - 1) // 2] if usable else 0


def startup_seconds(plane: ControlPlane, pod: Pod) -> float:
    """Return how long a pod takes to become ready: the user's figure, or else its workload's median in the dump."""
    assumed = plane.assumptions
    observable = assumed.clock_runs and plane.dump_info.has_pods and AssumptionName.TIMING not in assumed.without
    if assumed.startup_seconds or not observable:
        return assumed.startup_seconds
    workload = workload_of(plane.store, pod)
    owner = plane.loaded.find(*workload)
    if owner is None:
        return 0
    seconds = plane.cached(("start-up time", workload), lambda: _median_startup(plane, owner))
    if seconds:
        plane.assume(AssumptionName.TIMING, "pods take as long to become ready as their workload's did in the dump")
    return seconds
