"""What can be wrong with a workload once all has come to rest. Nothing here looks at every pod."""

from collections.abc import Iterable
from typing import Literal

from podplan.analysis.check.states import waiting_pods
from podplan.analysis.faults import message_of
from podplan.analysis.placement import wanted_of
from podplan.analysis.spreads import skew_of
from podplan.cluster import loops
from podplan.cluster.controllers import deployment_status
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.spawning import REFUSALS
from podplan.cluster.store import Ref
from podplan.model.base import Object
from podplan.model.pods import PREEMPTED, Pod
from podplan.model.workloads import DaemonSet, Deployment, StatefulSet

Ailment = Literal["stranded", "stuck", "skewed"]
Rolling = Deployment | StatefulSet | DaemonSet


def _reason_of(pod: Pod) -> str:
    """The scheduler's message, less what it says of preemption."""
    if pod.node and not pod.finished:
        return f"it is bound to {pod.node}, which does not start it"
    return (message_of(pod) or "no scheduler takes it").partition(" preemption: ")[0].rstrip(".")


def stranded(plane: ControlPlane, touched: Iterable[Pod] = ()) -> dict[Ref, tuple[int, str]]:
    """By workload, how many pods will never run, and why. `touched` has a pod of each owner that has been busy."""
    store = plane.store
    waiting: dict[Ref, list[Pod]] = {}
    found: dict[Ref, tuple[int, str]] = {}
    for pod in waiting_pods(plane):
        waiting.setdefault(workload_of(store, pod), []).append(pod)
    for pod in touched:
        ref, owner, present = workload_of(store, pod), store.owner(pod), store.at(Pod, pod.key)
        if pod.metadata.controller is None and pod.status.disruption == PREEMPTED:
            found[ref] = 1, f"it is preempted on {pod.node}, and nothing replaces it"
        elif pod.metadata.controller is None and present and present.status.phase == "Failed":
            found[ref] = 1, _reason_of(present)
        for one in store.pods_of(owner).values() if owner else filter(None, [present]):
            if one.node and one.active and one.status.phase == "Pending" and plane.loaded.lacks(one):
                waiting.setdefault(ref, []).append(one)
    for ref, pods in waiting.items():
        stay = f"{len(pods):,} pods stay" if pods[1:] else "1 pod stays"
        found[ref] = len(pods), f"{stay} Pending: {_reason_of(pods[-1])}"
    barred = [(ref, f"its pods are refused: {refusal.message}") for ref, refusal in REFUSALS(plane).items()]
    barred += [(loop.owner, f"its pods are placed and lost for ever: {loop.cause}") for loop in loops.endless(plane)]
    for ref, said in barred:
        obj = store.find(*ref)
        missing = max(wanted_of(obj, 0) - store.census(obj)[0], 1) if obj else 1
        top = workload_of(store, obj) if obj else ref
        found[top] = found.get(top, (0, ""))[0] + missing, said
    return found


def held_back(workload: Object | None) -> str | None:
    """Why a change of template would not roll out, if it would not."""
    if isinstance(workload, Deployment):
        return "it is paused" if workload.spec.paused else None
    if isinstance(workload, StatefulSet | DaemonSet):
        return "its update strategy is OnDelete" if workload.spec.update_strategy.type == "OnDelete" else None
    return "its kind has no rollout"


def progress_of(workload: Rolling) -> tuple[int, int, bool]:
    """How many pods are updated and ready, how many should be, and whether the rollout is complete."""
    if isinstance(workload, Deployment):
        status = workload.status
        updated = status.updated_replicas - (status.replicas - status.ready_replicas)
        return max(updated, 0), workload.spec.replicas, deployment_status.complete(workload, status)
    if isinstance(workload, StatefulSet):
        due = max(workload.spec.replicas - workload.spec.update_strategy.rolling_update.partition, 0)
        updated, unready = workload.status.updated_replicas, workload.spec.replicas - workload.status.ready_replicas
    else:
        due, updated = workload.status.desired_number_scheduled, workload.status.updated_number_scheduled
        unready = due - workload.status.number_available
    return max(updated - unready, 0), due, updated >= due and unready <= 0


def has_old_pods(workload: Rolling) -> bool:
    if isinstance(workload, Deployment):
        return workload.status.updated_replicas < workload.status.replicas
    if isinstance(workload, StatefulSet):
        kept = workload.spec.update_strategy.rolling_update.partition
        return workload.status.updated_replicas < workload.status.replicas - kept
    return workload.status.updated_number_scheduled < workload.status.current_number_scheduled


def rollout_ailment(plane: ControlPlane, ref: Ref, why: tuple[int, str] | None) -> tuple[Ailment, str] | None:
    """How a rollout has ended, if badly. `why` is the workload's entry in `stranded`."""
    workload = plane.store.find(*ref)
    if not isinstance(workload, Rolling):
        return None
    updated, due, complete = progress_of(workload)
    if not complete:
        return "stuck", f"stops with {updated} of {due} pods updated; {why[1] if why else 'a pod never becomes ready'}"
    skew = skew_of(plane, ref)
    return ("skewed", f"can end with {skew}") if skew else None
