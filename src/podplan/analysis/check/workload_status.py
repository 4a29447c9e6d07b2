"""What can be wrong with a workload in a cluster at rest. Nothing here looks at every pod."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from podplan.analysis.check.pods import waiting_pods
from podplan.analysis.faults import message_of
from podplan.analysis.place import wanted_of
from podplan.analysis.spreads import skew_of
from podplan.cluster.owners import pods_under, workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers import hot_loops
from podplan.controllers.kueue.state import HOLDS, Prospect
from podplan.controllers.nodes import kubelet
from podplan.controllers.workloads.custom_owners import rollout_progress
from podplan.controllers.workloads.pod_control import FAILED_CREATES
from podplan.model.base import Object
from podplan.model.pods import PREEMPTED, Pod
from podplan.model.rollout import Rollable, rollout_status, updates_on_delete
from podplan.model.scheduler_messages import without_preemption_part
from podplan.model.workloads import Deployment, Job

FailureKind = Literal["missing", "stuck", "skewed"]
"""Some pods never run, a rollout never completes, or a rollout ends outside a hard spread constraint."""


class MissingPods(NamedTuple):
    """How many pods of a workload will never run, and why."""

    pods: int
    message: str


def _why_not_running(pod: Pod) -> str:
    """Return the scheduler's message, shortened to the part before preemption."""
    if pod.node and not pod.finished:
        return pod.status.mount_error or f"it is bound to {pod.node}, which does not start it"
    return without_preemption_part(message_of(pod) or "no scheduler takes it").rstrip(".")


def missing_pods(plane: ControlPlane, written: Iterable[Pod] = ()) -> dict[Ref, MissingPods]:
    """Return the workloads with pods that will never run. `written` has one pod of each owner that the run wrote."""
    store = plane.store
    pending: dict[Ref, list[Pod]] = {}
    found: dict[Ref, MissingPods] = {}
    for pod in waiting_pods(plane):
        pending.setdefault(workload_of(store, pod), []).append(pod)
    for pod in written:
        ref, owner, current = workload_of(store, pod), store.owner(pod), store.get_by_key(Pod, pod.key)
        if pod.metadata.controller is None and pod.status.disruption == PREEMPTED:
            found[ref] = MissingPods(1, f"it is preempted on {pod.node}, and nothing replaces it")
        elif pod.metadata.controller is None and current and current.status.phase == "Failed":
            found[ref] = MissingPods(1, _why_not_running(current))
        siblings = store.pods_of(owner).values() if owner else filter(None, [current])
        for one in siblings:
            if one.node and one.active and one.status.phase == "Pending" and plane.loaded.lacks(one):
                pending.setdefault(ref, []).append(one)
    for ref, pods in pending.items():
        stay = f"{len(pods):,} pods stay" if len(pods) > 1 else "1 pod stays"
        found[ref] = MissingPods(len(pods), f"{stay} Pending: {_why_not_running(pods[-1])}")
    failing = [(ref, f"its pods are refused: {failed.message}") for ref, failed in FAILED_CREATES(plane).items()]
    for key, hold in HOLDS(plane).items():
        if hold.prospect is Prospect.NEVER:  # a Job that only waits its turn has no fault
            failing.append((Ref(Job.KIND, *key.split("/")), hold.message))
    for loop in hot_loops.endless(plane):
        failing.append((loop.owner, f"its pods are placed and lost for ever: {loop.cause}"))
    for ref, message in failing:
        obj = store.find(*ref)
        count = max(wanted_of(obj, 0) - store.pod_counts(obj)[0], 1) if obj else 1
        top = workload_of(store, obj) if obj else ref
        found[top] = MissingPods(count + (found[top].pods if top in found else 0), message)
    return found


def why_no_rollout(workload: Object | None) -> str | None:
    """Return why a change of template would not roll out, or None if it would."""
    if isinstance(workload, Deployment):
        return "it is paused" if workload.spec.paused else None
    if isinstance(workload, Rollable):
        return "its update strategy is OnDelete" if updates_on_delete(workload) else None
    return "its kind has no rollout"


def _why_not_ready(plane: ControlPlane, workload: Object) -> str:
    """Say what a rollout waits for when none of its pods is Pending."""
    failed = kubelet.UNREACHABLE_SINCE(plane)
    for pod in pods_under(plane.store, workload):
        if pod.node in failed and (pod.terminating or not pod.status.ready):
            return f"{pod.name} stays {'Terminating' if pod.terminating else 'not ready'} on the unreachable {pod.node}"
    return "a pod never becomes ready"


def rollout_failures(
    plane: ControlPlane, ref: Ref, missing: Mapping[Ref, MissingPods]
) -> dict[tuple[FailureKind, Ref], str]:
    """Return the failure in which a workload's rollout has ended, if any, with its message."""
    workload = plane.store.find(*ref)
    status = rollout_status(workload) if isinstance(workload, Rollable) else rollout_progress(plane, workload)
    if workload is None or status is None:
        return {}
    if not status.complete:
        cause = missing[ref].message if ref in missing else _why_not_ready(plane, workload)
        return {("stuck", ref): f"stops with {status.updated_and_ready} of {status.desired} pods updated; {cause}"}
    skew = skew_of(plane, ref)
    return {("skewed", ref): f"can end with {skew}"} if skew else {}
