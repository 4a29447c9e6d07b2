"""The workload that a fix is for: what may be changed in it, and whether it is whole."""

from podplan.analysis.placement import active_pods, wanted_of
from podplan.cluster.controllers import ownership
from podplan.cluster.controllers.deployment_status import sets_of
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.workloads import REVISION_HASH, DaemonSet, Deployment, ReplicaSet, Scalable, StatefulSet, Workload

_ROLLOUT_HASH = "rollouts-pod-template-hash"


def patient_of(plane: ControlPlane, pod: Pod) -> Ref:
    """The highest owner whose pods podplan's controllers manage, or else the pod."""
    top = workload_of(plane.store, pod)
    if isinstance(plane.store.find(*top), Workload):
        return top
    owner = plane.store.owner(pod)
    if not isinstance(owner, Workload):
        return ref_of(pod)
    parent = plane.store.owner(owner)
    return ref_of(parent if isinstance(parent, Workload) else owner)


def editable(workload: Object) -> bool:
    """A Job's template is immutable, and an operator would undo a change to what it owns."""
    owned = workload.metadata.controller is not None
    if isinstance(workload, ReplicaSet):  # a dump of pods alone does not show the Rollout above it
        owned = owned or _ROLLOUT_HASH in workload.spec.template.labels
    return isinstance(workload, Scalable | DaemonSet) and not owned


def outdated_pods(plane: ControlPlane, workload: Object) -> list[Pod]:
    """Those that a Deployment or StatefulSet made from an earlier template."""
    if isinstance(workload, StatefulSet):
        current = workload.status.update_revision
        return [pod for pod in active_pods(plane, workload) if pod.labels.get(REVISION_HASH, current) != current]
    old = sets_of(plane, workload).old if isinstance(workload, Deployment) else []
    return [pod for member in old for pod in plane.store.pods_of(member).values() if pod.active]


def waiting_pod(plane: ControlPlane, workload: Object) -> Pod | None:
    """The pod that best stands for the present template, of those that have no node."""
    outdated = {pod.key for pod in outdated_pods(plane, workload)}
    waiting = [pod for pod in active_pods(plane, workload) if not pod.node]
    return max(waiting, key=lambda pod: (pod.key not in outdated, ownership.born(plane, pod)), default=None)


def placed_and_wanted(plane: ControlPlane, workload: Object) -> tuple[int, int]:
    pods = active_pods(plane, workload)
    return sum(bool(pod.node) for pod in pods), wanted_of(workload, len(pods))


def rolling(workload: Object) -> bool:
    """Whether its controller still has pods to replace."""
    if isinstance(workload, Deployment):
        return workload.status.updated_replicas < workload.status.replicas
    if isinstance(workload, StatefulSet) and workload.spec.update_strategy.type != "OnDelete":
        held_back = workload.spec.update_strategy.rolling_update.partition
        return workload.status.updated_replicas < workload.spec.replicas - held_back
    if isinstance(workload, DaemonSet) and workload.spec.update_strategy.type != "OnDelete":
        return workload.status.updated_number_scheduled < workload.status.desired_number_scheduled
    return False


def shortfall(plane: ControlPlane, patient: Ref) -> str | None:
    """What keeps a workload from being whole with its rollout ended, if anything does."""
    workload = plane.store.find(*patient)
    if workload is None:
        return "it is deleted"
    placed, wanted = placed_and_wanted(plane, workload)
    if placed < wanted or not wanted:
        return f"{placed} of {wanted} run" + ", and the rollout sticks" * (rolling(workload) and placed > 0)
    if rolling(workload) or waiting_pod(plane, workload):
        return "the rollout sticks"
    return None
