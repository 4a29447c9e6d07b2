"""What can be wrong with a workload once all has come to rest. Nothing here looks at every pod."""

from collections.abc import Iterable
from typing import Literal

from podplan.analysis.check.pods import waiting_pods
from podplan.analysis.faults import message_of
from podplan.analysis.place import wanted_of
from podplan.analysis.spreads import skew_of
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers import hot_loops
from podplan.controllers.workloads.pod_control import FAILED_CREATES
from podplan.model.base import Object
from podplan.model.pods import PREEMPTED, Pod
from podplan.model.rollout import Rollable, rollout_status, updates_on_delete
from podplan.model.workloads import Deployment

FailureKind = Literal["stranded", "stuck", "skewed"]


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
        ref, owner, present = workload_of(store, pod), store.owner(pod), store.get_by_key(Pod, pod.key)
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
    barred = [(ref, f"its pods are refused: {refusal.message}") for ref, refusal in FAILED_CREATES(plane).items()]
    barred += [
        (loop.owner, f"its pods are placed and lost for ever: {loop.cause}") for loop in hot_loops.endless(plane)
    ]
    for ref, said in barred:
        obj = store.find(*ref)
        missing = max(wanted_of(obj, 0) - store.pod_counts(obj)[0], 1) if obj else 1
        top = workload_of(store, obj) if obj else ref
        found[top] = found.get(top, (0, ""))[0] + missing, said
    return found


def held_back(workload: Object | None) -> str | None:
    """Why a change of template would not roll out, if it would not."""
    if isinstance(workload, Deployment):
        return "it is paused" if workload.spec.paused else None
    if isinstance(workload, Rollable):
        return "its update strategy is OnDelete" if updates_on_delete(workload) else None
    return "its kind has no rollout"


def rollout_failure(plane: ControlPlane, ref: Ref, why: tuple[int, str] | None) -> tuple[FailureKind, str] | None:
    """How a rollout has ended, if badly. `why` is the workload's entry in `stranded`."""
    workload = plane.store.find(*ref)
    if not isinstance(workload, Rollable):
        return None
    status = rollout_status(workload)
    if not status.complete:
        cause = why[1] if why else "a pod never becomes ready"
        return "stuck", f"stops with {status.updated_and_ready} of {status.desired} pods updated; {cause}"
    skew = skew_of(plane, ref)
    return ("skewed", f"can end with {skew}") if skew else None
