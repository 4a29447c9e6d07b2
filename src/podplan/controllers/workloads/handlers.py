"""The event handlers of the workload controllers: which sync a change to a workload, a pod or a node queues."""

from podplan.cluster.fields import EDITS, ObjectField
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.cluster.workqueue import Sync
from podplan.controllers import hot_loops
from podplan.controllers.base import Controller, Watch
from podplan.controllers.workloads import (
    daemonset,
    daemonset_nodes,
    deployment,
    deployment_status,
    job,
    ownership,
    replicaset,
    statefulset,
)
from podplan.model.base import Object, key_of
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import Namespace
from podplan.model.selectors import selects
from podplan.model.storage import PersistentVolumeClaim
from podplan.model.workloads import (
    ControllerRevision,
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Workload,
)

SYNCS: dict[str, Sync] = {
    Deployment.KIND: deployment.sync,
    ReplicaSet.KIND: replicaset.sync,
    ReplicationController.KIND: replicaset.sync,
    StatefulSet.KIND: statefulset.sync,
    DaemonSet.KIND: daemonset.sync,
    Job.KIND: job.sync,
}
_ADOPTERS = (ReplicaSet, ReplicationController, StatefulSet, DaemonSet)
_ADOPTER_KINDS = [kind.KIND for kind in _ADOPTERS]


def adopt_pods(plane: ControlPlane, namespace: str) -> None:
    """Give each bare pod of a namespace to the first workload whose selector matches it."""
    orphans = [pod for pod in plane.store.bare_pods(namespace) if pod.active and pod.labels]
    if not orphans:
        return
    owners: list[Workload] = [owner for kind in _ADOPTERS for owner in plane.store.all(kind, namespace)]
    for owner in owners:
        suitable = orphans
        if isinstance(owner, StatefulSet):
            suitable = [pod for pod in orphans if pod.name == f"{owner.name}-{statefulset.ordinal_of(pod)}"]
        if adopted := ownership.adopt(plane, owner, suitable):
            orphans = [pod for pod in orphans if pod.key not in adopted]


def adopt_histories(plane: ControlPlane, namespace: str) -> None:
    """Give orphaned ReplicaSets and ControllerRevisions to the workloads that select them.

    A workload that is created again after `--cascade=orphan` therefore rolls nothing out.
    """
    for history_kind, kinds in ((ReplicaSet, (Deployment,)), (ControllerRevision, (StatefulSet, DaemonSet))):
        orphans = [obj for obj in plane.store.list_kind(history_kind.KIND, namespace) if not obj.metadata.controller]
        if not orphans:
            continue
        for kind in kinds:
            for owner in list(plane.store.list_kind(kind.KIND, namespace)):
                assert isinstance(owner, Workload)
                adopted = ownership.adopt(plane, owner, orphans)
                orphans = [obj for obj in orphans if obj.key not in adopted]


def _deployment_key(replica_set: Object | None) -> str | None:
    parent = replica_set.metadata.controller if replica_set else None
    if replica_set and parent and parent.kind == "Deployment":
        return f"{replica_set.metadata.namespace}/{parent.name}"
    return None


def _enqueue_deployment(plane: ControlPlane, replica_set: Object | None) -> None:
    if key := _deployment_key(replica_set):
        plane.workqueue.add(deployment.sync, key)


def on_replica_set_status(plane: ControlPlane, old: ReplicaSet | None, new: ReplicaSet | None) -> None:
    key = _deployment_key(new)
    if key and key in deployment.WAITS_FOR_PODS(plane):
        plane.workqueue.add(deployment.sync, key)
    elif key:
        plane.workqueue.add_when_idle(deployment_status.sync_status, key)


def on_workload(plane: ControlPlane, old: Workload | None, new: Workload | None) -> None:
    """Queue a new or edited workload, and the adoptions by a new one. Forget what was kept for a deleted one."""
    if new and new.KIND in SYNCS:
        if old is None and isinstance(new, Deployment | StatefulSet | DaemonSet):
            plane.workqueue.add(adopt_histories, new.namespace)
        if old is None and plane.store.bare_pods(new.namespace):
            plane.workqueue.add(adopt_pods, new.namespace)
        hot_loops.reset(plane, new.uid)
        plane.workqueue.add(SYNCS[new.KIND], new.key)
    elif old and old.KIND in SYNCS:
        hot_loops.reset(plane, old.uid)
        daemonset_nodes.forget(plane, old.uid)
        statefulset.AVAILABLE_BELOW(plane).pop(old.uid, None)
        deployment_status.PROGRESSING_TO(plane).pop(old.uid, None)


def on_replica_set(plane: ControlPlane, old: ReplicaSet | None, new: ReplicaSet | None) -> None:
    """Queue a ReplicaSet's Deployment, and have the set released or adopted if its labels or owner changed."""
    _enqueue_deployment(plane, new or old)
    if new is None:
        return
    relabelled = old is not None and old.labels != new.labels
    if new.metadata.controller:
        if relabelled:
            plane.workqueue.add(ownership.release_replica_set, new.key)
    elif old is None or relabelled or old.metadata.controller:
        _enqueue_deployment(plane, old)
        plane.workqueue.add(adopt_histories, new.namespace)


def on_claim(plane: ControlPlane, old: PersistentVolumeClaim | None, new: PersistentVolumeClaim | None) -> None:
    """Queue the StatefulSet of a deleted claim, which may be waiting to create it again."""
    if old:
        for owner in plane.store.all(StatefulSet, old.namespace):
            if old.name.rpartition("-")[0].endswith(f"-{owner.name}"):
                plane.workqueue.add(statefulset.sync, owner.key)


def on_pod_readiness(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    if old and new:
        _enqueue_owner(plane, old, only_readiness=not new.finished)


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    """Queue the controller of a pod that was created, deleted or relabelled, and any adoption or release."""
    if old:
        _enqueue_owner(plane, old)
    if new is None:
        if old and old.node:
            _enqueue_paused(plane, hot_loops.record_pod_removal(plane, old))
        return
    if new.metadata.controller is None:
        if _has_adopter(plane, new):
            plane.workqueue.add(adopt_pods, new.namespace)
        return
    if old and old.labels != new.labels:
        plane.workqueue.add(ownership.release_pod, new.key)
    if old is None or old.metadata.owner_references != new.metadata.owner_references:
        _enqueue_owner(plane, new)


def _has_adopter(plane: ControlPlane, pod: Pod) -> bool:
    """Return True if the selector of some workload matches this bare pod."""
    namespace, labels = pod.metadata.namespace, pod.metadata.labels
    if not labels or not plane.store.has_any(_ADOPTER_KINDS):
        return False
    owners = (owner for kind in _ADOPTERS for owner in plane.store.all(kind, namespace))
    return any(selects(owner.spec.requirements, labels) for owner in owners)


def _enqueue_owner(plane: ControlPlane, pod: Pod, *, only_readiness: bool = False) -> None:
    """Queue a pod's controller, and its Deployment. A change of readiness alone affects only a ReplicaSet's status."""
    reference = pod.metadata.controller
    if reference is None:
        return
    kind, namespace = reference.kind, pod.metadata.namespace
    key = f"{namespace}/{reference.name}"
    if kind in ("ReplicaSet", "ReplicationController"):
        if only_readiness:
            plane.workqueue.add_when_idle(replicaset.sync_status, key)
        else:
            plane.workqueue.add(replicaset.sync, key)
        waiting = deployment.WAITS_FOR_PODS(plane)
        replica_set = plane.store.get(ReplicaSet, namespace, reference.name) if waiting else None
        # Under minReadySeconds a ready pod is not yet available, and the set's status will change when it is.
        too_early = only_readiness and replica_set and replica_set.spec.min_ready_seconds
        if _deployment_key(replica_set) in waiting and not too_early:
            _enqueue_deployment(plane, replica_set)
    elif kind == "DaemonSet" and only_readiness:
        # The rollout takes its next step once all the pods that can start at this instant have.
        plane.workqueue.add_when_idle(daemonset.sync, key)
    elif sync := SYNCS.get(reference.group_kind):
        statefulset.note_change(plane, reference.uid, pod)
        plane.workqueue.add(sync, key)


def on_node(plane: ControlPlane, old: Node | None, new: Node | None) -> None:
    """Queue the DaemonSets and the paused hot loops, if a node came, went, or changed its labels or taints."""
    node = new or old
    if node is None or (old and new and old.labels == new.labels and old.spec.taints == new.spec.taints):
        return
    for owner in plane.store.all(DaemonSet):
        spec = owner.spec.template.spec
        if old and new and old.labels == new.labels and not daemonset.is_affected_by_taints(spec, old, new):
            continue
        daemonset_nodes.mark_stale(plane, owner.uid, node.name)
        plane.workqueue.add(daemonset.sync, owner.key)
    _enqueue_paused(plane, hot_loops.reset(plane))


def _enqueue_paused(plane: ControlPlane, owners: list[Ref]) -> None:
    for paused in owners:
        if sync := SYNCS.get(paused.kind):
            plane.workqueue.add(sync, key_of(paused.namespace, paused.name))


def start(plane: ControlPlane) -> None:
    """Queue the adoption of orphans, and then a sync of each workload."""
    for namespace in plane.store.all(Namespace):
        plane.workqueue.add(adopt_pods, namespace.name)
    for owner in plane.store.all(Deployment):
        if not plane.store.dependents(owner):
            on_workload(plane, None, owner)
    for kind, sync in SYNCS.items():
        for workload in plane.store.list_kind(kind):
            plane.workqueue.add(sync, workload.key)


CONTROLLER = Controller(
    [
        Watch(Workload, on_workload, EDITS),
        Watch(ReplicaSet, on_replica_set, EDITS),
        Watch(ReplicaSet, on_replica_set_status, [ObjectField.STATUS]),
        Watch(Pod, on_pod, [ObjectField.METADATA]),
        Watch(Pod, on_pod_readiness, [ObjectField.READINESS]),
        Watch(Pod, daemonset_nodes.on_pod, [*EDITS, ObjectField.NODE, ObjectField.READINESS]),
        Watch(Node, on_node),
        Watch(PersistentVolumeClaim, on_claim, [ObjectField.EXISTENCE]),
    ],
    start=start,
    state=[hot_loops.HOT_LOOPS],
)
