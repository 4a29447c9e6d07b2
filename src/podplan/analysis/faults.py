"""Finds the workloads whose pods do not run, and tells whether a change caused or cured that."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from podplan.autoscaling.descheduler import loops
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers import hot_loops
from podplan.controllers.kueue.state import HOLDS
from podplan.controllers.workloads.pod_control import FAILED_CREATES
from podplan.model.base import find_condition
from podplan.model.pods import Pod
from podplan.model.scheduler_messages import plain_message
from podplan.model.workloads import Job
from podplan.simulator.hooks import FAILED_HOOKS

FaultKind = Literal["pending", "failed", "refused", "loop"]
"""Pods are Pending, have Failed, are refused by admission or Kueue, or are evicted and replaced without end."""


class AffectedPods(NamedTuple):
    """The number of a workload's pods that have one kind of fault, and their distinct messages."""

    pods: int
    messages: tuple[str, ...]


ObservedFaults = Mapping[tuple[Ref, FaultKind], AffectedPods]
"""A cluster's faults at one instant, by workload and kind."""


class Fault(Struct, frozen=True):
    """One way in which a workload's pods do not run, and whether that was so before the change."""

    namespace: str
    workload: str
    kind: FaultKind
    pods: int
    messages: tuple[str, ...]
    status: Literal["new", "already there", "cured"]


def message_of(pod: Pod) -> str | None:
    """Return the message that says why a pod is Pending or has failed."""
    text = (pod.status.failure_message or pod.status.mount_error) if pod.node else pod.status.waiting_message
    return plain_message(text) if text else None


def top_owner(plane: ControlPlane, ref: Ref) -> Ref:
    """Return the workload that an object belongs to. An object that is gone stands for itself."""
    obj = plane.store.find(*ref)
    return workload_of(plane.store, obj) if obj else ref


def _removed_pods_of_failed(plane: ControlPlane, job: Job) -> list[str]:
    """Return a message for each pod of a newly failed Job that counted as failed and is gone, as after a drain."""
    failure = find_condition(job.status.conditions, "Failed")
    loaded = plane.loaded.get(Job, job.namespace, job.name)
    if failure is None or failure.status != "True" or (loaded and loaded.uid == job.uid and loaded.finishing):
        return []
    left = sum(pod.status.phase == "Failed" and not pod.terminating for pod in plane.store.pods_of(job).values())
    return [f"{failure.reason}: {failure.message}"] * (max(job.status.failed, 1) - left)


def observe_faults(plane: ControlPlane) -> ObservedFaults:
    """Return the faults that the cluster has now."""
    found: dict[tuple[Ref, FaultKind], list[str | None]] = {}
    for pod in plane.store.all(Pod):
        phase = pod.status.phase
        if phase in ("Pending", "Failed") and not pod.terminating:
            kind: FaultKind = "pending" if phase == "Pending" else "failed"
            found.setdefault((workload_of(plane.store, pod), kind), []).append(message_of(pod))
    for job in plane.store.all(Job):
        if messages := _removed_pods_of_failed(plane, job):
            found.setdefault((workload_of(plane.store, job), "failed"), []).extend(messages)
    for ref, refusal in FAILED_CREATES(plane).items():
        found[top_owner(plane, ref), "refused"] = [refusal.message]
    for key, hold in HOLDS(plane).items():
        found.setdefault((top_owner(plane, Ref(Job.KIND, *key.split("/"))), "refused"), []).append(hold.message)
    for loop in hot_loops.endless(plane):
        found[top_owner(plane, loop.owner), "loop"] = [f"its pods are placed and lost again for ever: {loop.cause}"]
    for ref, history in loops.endless(plane).items():
        found[ref, "loop"] = [f"the descheduler's {history.latest.plugin} evicts its pods for ever"]
    return {key: AffectedPods(len(texts), tuple(filter(None, dict.fromkeys(texts)))) for key, texts in found.items()}


def faults_since(before: ObservedFaults | None, plane: ControlPlane) -> list[Fault]:
    """Return the cluster's faults, and then those that were cured. A fault is new if it has more pods than before."""
    before, after = before or {}, observe_faults(plane)
    failed_hooks, faulty = FAILED_HOOKS(plane), {ref for ref, _ in after}
    # A hook may come to run once the rest of the release is there, but Helm would not have got so far.
    faults = [
        Fault(ref.namespace, str(ref), "failed", 1, (reason,), "new")
        for ref, reason in failed_hooks.items()
        if ref not in faulty
    ]
    for (ref, kind), affected in after.items():
        is_old = ref not in failed_hooks and (ref, kind) in before and affected.pods <= before[ref, kind].pods
        faults.append(Fault(ref.namespace, str(ref), kind, *affected, "already there" if is_old else "new"))
    for (ref, kind), affected in before.items():
        if (ref, kind) not in after:
            faults.append(Fault(ref.namespace, str(ref), kind, *affected, "cured"))
    return faults
