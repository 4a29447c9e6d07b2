"""Helm's chart hooks: which of them run, in what order, and how they finish and are deleted."""

from collections.abc import Iterable
from typing import NamedTuple

from podplan.apiserver import deletion
from podplan.cluster.owners import pods_under
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers.base import Controller
from podplan.controllers.workloads.job_runs import end_pod
from podplan.controllers.workloads.pod_control import FAILED_CREATES
from podplan.model.custom_kinds import DEFINITIONS
from podplan.model.pods import Pod
from podplan.model.scheduler_messages import plain_message, without_preemption_part
from podplan.model.workloads import Job
from podplan.readers.manifests import Manifest
from podplan.simulator import clock

FAILED_HOOKS = ControllerState[Ref, str]("failed hooks")
"""The hooks at which Helm would give up, each with the reason. podplan goes on, so that the rest is judged too."""
_CREATED = ControllerState[int, Ref]("hooks of the current event")

_AWAITED_KINDS = (Pod.KIND, Job.KIND)
_NEVER_DELETED = (DEFINITIONS, "Namespace", "PersistentVolume", "PersistentVolumeClaim")
"""Helm spares definitions. Deleting the others would wait for, or take along, objects that are no hooks."""


class Hook(NamedTuple):
    """One hook of an event such as pre-install."""

    number: int
    """Its place in the order in which the event's hooks run."""
    manifest: Manifest

    @property
    def is_awaited(self) -> bool:
        """True for a Job or a Pod, which Helm waits for. Any other hook is done once it is created."""
        return self.manifest.kind in _AWAITED_KINDS

    @property
    def delete_policies(self) -> list[str]:
        return self.manifest.annotation_values("helm.sh/hook-delete-policy") or ["before-hook-creation"]


def _run_order(manifest: Manifest) -> tuple[int, str, bool]:
    try:
        weight = int(",".join(manifest.annotation_values("helm.sh/hook-weight")))
    except ValueError:
        weight = 0  # as in Helm
    return weight, str(manifest.document["metadata"].get("name")), manifest.kind in _AWAITED_KINDS


def hooks_for(event: str, manifests: Iterable[Manifest]) -> list[Hook]:
    """Return an event's hooks in the order in which they run: by weight, then by name, then Jobs and Pods last."""
    chosen = sorted((manifest for manifest in manifests if event in manifest.hook_events), key=_run_order)
    return [Hook(number, manifest) for number, manifest in enumerate(chosen)]


def _delete(plane: ControlPlane, ref: Ref, cause: str) -> None:
    if ref.kind not in _NEVER_DELETED and (obj := plane.store.find(*ref)):
        deletion.delete(plane, obj, cause, grace=0, propagation="Background")


def delete_last_run(plane: ControlPlane, hook: Hook, ref: Ref) -> None:
    """Delete what an earlier release left of a hook. A Job or Pod whose policy forbids that fails the release."""
    if "before-hook-creation" not in hook.delete_policies:
        if not hook.is_awaited or plane.store.find(*ref) is None:
            return
        FAILED_HOOKS(plane)[ref] = "its last run still exists, and its hook-delete-policy lacks before-hook-creation"
    _delete(plane, ref, "Helm replaces the hook's last run")
    clock.run_controllers(plane)


def record_created(plane: ControlPlane, hook: Hook, ref: Ref) -> None:
    """Note the object that a hook has become. With generateName, its manifest does not tell."""
    _CREATED(plane)[hook.number] = ref


def _unfinished_pods(plane: ControlPlane, ref: Ref) -> list[Pod]:
    obj = plane.store.find(*ref)
    return [pod for pod in pods_under(plane.store, obj) if pod.active] if obj else []


def _why_stuck(plane: ControlPlane, ref: Ref) -> str | None:
    """Return why a hook cannot finish. One that waits for something that podplan does not run is not known to fail."""
    if refusal := FAILED_CREATES(plane).get(ref):
        return f"its pods are refused: {refusal.message}"
    for pod in _unfinished_pods(plane, ref):
        if pod.key in plane.scheduler.queue:
            reason = without_preemption_part(plain_message(pod.status.waiting_message)).rstrip(".")
            return f"its pod stays Pending: {reason}"
        if pod.node and pod.status.phase == "Pending":
            return f"its pod is bound to {pod.node}, which does not start it"
    return None


def wait_for(plane: ControlPlane, hook: Hook) -> None:
    """Run the cluster until a Job or Pod has finished, or never will. Each of its pods succeeds as soon as it runs."""
    ref = _CREATED(plane)[hook.number]

    def running() -> list[Pod]:
        return [pod for pod in _unfinished_pods(plane, ref) if pod.status.phase == "Running"]

    def wait_is_over() -> bool:
        return bool(running()) or not _why_stuck(plane, ref) or plane.workqueue.only_deadlines_remain()

    while True:
        clock.settle(plane)
        if plane.assumptions.clock_runs:
            clock.run_until(plane, None, wait_is_over)
        pods = running()
        if not pods:
            break
        for pod in pods:
            end_pod(plane, pod, "Succeeded", "the hook has finished")
    if _why_stuck(plane, ref):
        reason = _why_stuck(clock.with_current_messages(plane), ref)  # a search of ties lets messages go stale
        FAILED_HOOKS(plane)[ref] = f"Helm waits for this hook, and {reason}"


def _has_succeeded(plane: ControlPlane, ref: Ref) -> bool:
    obj = plane.store.find(*ref)
    if isinstance(obj, Job):
        return obj.status.completion_time is not None
    return not isinstance(obj, Pod) or obj.status.phase == "Succeeded"


def delete_succeeded(plane: ControlPlane, hooks: Iterable[Hook]) -> None:
    """End an event: if all its hooks have succeeded, delete those whose policy is hook-succeeded."""
    created = dict(_CREATED(plane))
    _CREATED(plane).clear()
    if all(_has_succeeded(plane, ref) and ref not in FAILED_HOOKS(plane) for ref in created.values()):
        for hook in hooks:
            if "hook-succeeded" in hook.delete_policies:
                _delete(plane, created[hook.number], "Helm deletes the hook, which has succeeded")
    clock.run_controllers(plane)


CONTROLLER = Controller([], state=[FAILED_HOOKS, _CREATED])
