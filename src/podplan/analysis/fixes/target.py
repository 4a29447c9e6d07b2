"""The target of a fix: which workload it is, whether it can be patched, and whether all its pods run."""

from podplan.analysis.place import active_pods, wanted_of
from podplan.cluster.owners import inferred, workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.controllers.workloads import ownership
from podplan.controllers.workloads.deployment_status import sets_of
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.rollout import Rollable, rollout_status, updates_on_delete
from podplan.model.workloads import (
    ARGO_HASH_LABEL,
    REVISION_HASH,
    CronJob,
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    Scalable,
    StatefulSet,
    Workload,
)


def target_of(plane: ControlPlane, pod: Pod) -> Ref:
    """Return the pod's highest owner that podplan has a controller for, or else the pod itself."""
    top = workload_of(plane.store, pod)
    if isinstance(plane.store.find(*top), Workload):
        return top
    owner = plane.store.owner(pod)
    if not isinstance(owner, Workload):
        return ref_of(pod)
    parent = plane.store.owner(owner)
    return ref_of(parent if isinstance(parent, Workload) else owner)


def editable(workload: Object) -> bool:
    """Return True if the pod template can be patched. A Job's is immutable, and an operator would undo the change."""
    if workload.metadata.controller is not None:
        return False
    if isinstance(workload, ReplicaSet) and ARGO_HASH_LABEL in workload.spec.template.labels:
        return False  # a dump of pods alone does not show the Rollout that owns it
    return isinstance(workload, Scalable | DaemonSet)


def can_be_recreated(plane: ControlPlane, workload: Object) -> bool:
    """Return True for a Job or a bare pod, whose spec is immutable, if it comes from a user or from a CronJob."""
    if not isinstance(workload, Job | Pod) or inferred(workload):
        return False
    return workload.metadata.controller is None or isinstance(plane.store.owner(workload), CronJob)


def outdated_pods(plane: ControlPlane, workload: Object) -> list[Pod]:
    """Return the pods that a Deployment or StatefulSet made from an earlier template."""
    if isinstance(workload, StatefulSet):
        current = workload.status.update_revision
        return [pod for pod in active_pods(plane, workload) if pod.labels.get(REVISION_HASH, current) != current]
    if isinstance(workload, Deployment):
        return [pod for old in sets_of(plane, workload).old for pod in active_pods(plane, old)]
    return []


def waiting_pod(plane: ControlPlane, workload: Object) -> Pod | None:
    """Return the workload's newest unscheduled pod, preferring those of its current template."""
    outdated = {pod.key for pod in outdated_pods(plane, workload)}
    waiting = [pod for pod in active_pods(plane, workload) if not pod.node]
    return max(waiting, key=lambda pod: (pod.key not in outdated, ownership.created_at(plane, pod)), default=None)


def placed_and_wanted(plane: ControlPlane, workload: Object) -> tuple[int, int]:
    """Return how many of the workload's pods have a node, and how many should."""
    pods = active_pods(plane, workload)
    return sum(bool(pod.node) for pod in pods), wanted_of(workload, len(pods))


def shortfall(plane: ControlPlane, target: Ref) -> str | None:
    """Say what is still wrong with a workload. Return None if every replica has a node and its rollout is done."""
    workload = plane.store.find(*target)
    if workload is None:
        return "it is deleted"
    placed, wanted = placed_and_wanted(plane, workload)
    mid_rollout = False
    if isinstance(workload, Rollable) and not updates_on_delete(workload):
        mid_rollout = rollout_status(workload).has_old_pods
    if 0 < placed < wanted and mid_rollout:
        return f"{placed} of {wanted} run, and the rollout sticks"
    if placed < wanted or not wanted:
        return f"{placed} of {wanted} run"
    if mid_rollout or waiting_pod(plane, workload):
        return "the rollout sticks"
    return None
