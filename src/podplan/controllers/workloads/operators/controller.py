"""The controller that takes the place of each operator that has an adapter.

The modules that do the work are imported only once such a resource is seen.
"""

from podplan.cluster.fields import ObjectField
from podplan.cluster.owners import controllers_of, inferred
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.controllers.base import Controller, Watch
from podplan.controllers.workloads import pod_control
from podplan.controllers.workloads.operators import registry
from podplan.controllers.workloads.operators.state import (
    DESIRED,
    KINDS,
    LOST_PODS,
    PODS_CREATED,
    REPLICAS,
    UNREADABLE,
    WARNED,
)
from podplan.model.base import Object
from podplan.model.custom_kinds import WorkloadAdapter
from podplan.model.errors import ApiError, InputError
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.view import AssumptionName
from podplan.model.workloads import CustomWorkload, Job, StatefulSet

_QUEUE_LABELS = ("kueue.x-k8s.io/queue-name", "ray.io/gang-scheduling-enabled", "volcano.sh/queue-name")


def sync(plane: ControlPlane, key: str) -> None:
    """Sync the resources that have this namespace and name, whatever their kinds."""
    namespace, _, name = key.rpartition("/")
    for kind in list(KINDS(plane)):
        resource = plane.store.find(kind, namespace, name)
        if resource and not resource.terminating:
            _sync(plane, resource)


def _sync(plane: ControlPlane, resource: Object) -> None:
    """Write a resource's budgets, workloads and pods, and then run its adapter's `reconcile`."""
    from podplan.controllers.workloads.operators import desired, owned_pods, owned_workloads

    ref, adapter = ref_of(resource), registry.adapter_for(plane.store, resource)
    if adapter is None or AssumptionName.CUSTOM_OWNERS in plane.assumptions.without:
        return
    if ref not in DESIRED(plane):
        try:
            now = desired.desired_of(adapter, resource, plane.store)
        except InputError as error:
            UNREADABLE(plane)[ref] = error.cause
            return
        UNREADABLE(plane).pop(ref, None)
        DESIRED(plane)[ref] = now, desired.desired_in_dump(plane, adapter, resource)
        _report_assumptions(plane, resource)
        if not inferred(resource):
            _replace_warnings(plane, resource, tuple(adapter.warnings(now.fields, plane.store)))
    now, before = DESIRED(plane)[ref]
    pod_control.clear_failed_create(plane, resource)
    try:
        owned_workloads.sync_budgets(plane, resource, now, before)
        owned_workloads.sync_workloads(plane, resource, now, before)
        own_pods = owned_pods.sync_pods(plane, resource, now, before, sync)
        if not adapter.is_batch:
            REPLICAS(plane)[ref] = own_pods + owned_workloads.stateful_replicas(plane, resource, now)
    except ApiError as error:
        pod_control.FAILED_CREATES(plane)[ref] = pod_control.FailedCreate(error.message, sync)
    if adapter.reconcile:
        adapter.reconcile(plane, resource, now.fields, LOST_PODS(plane).get(ref, frozenset()))
    LOST_PODS(plane).pop(ref, None)  # last, so that the pods that `reconcile` deletes do not count as lost


def check_readable(plane: ControlPlane, resource: Object) -> None:
    """Raise InputError if a resource's adapter cannot read it. The message ends with the field, as msgspec's do."""
    if adapter := registry.adapter_for(plane.store, resource):
        from podplan.controllers.workloads.operators.desired import desired_of

        desired_of(adapter, resource, plane.store)


def _replace_warnings(plane: ControlPlane, resource: Object, causes: tuple[str, ...]) -> None:
    """Give an adapter's warnings in place of its last ones: what a resource lacked may be in a later manifest."""
    for cause in WARNED(plane).get(ref_of(resource), ()):
        plane.warnings.withdraw(cause, resource.key)
    WARNED(plane)[ref_of(resource)] = causes
    for cause in causes:
        plane.warnings.add(cause, resource.key)


def _report_assumptions(plane: ControlPlane, resource: Object) -> None:
    sentence = f"the operator of each {resource.kind} runs with its default settings, and makes and replaces its pods"
    plane.assume(AssumptionName.CUSTOM_OWNERS, sentence)
    if not inferred(resource) and any(label in resource.labels for label in _QUEUE_LABELS):
        cause = "podplan cannot tell whether a queue admits an operator's resource, and places its pods one by one"
        plane.warnings.add(cause, resource.key)


def controlling_resource(plane: ControlPlane, obj: Object) -> Object | None:
    """Return the nearest of an object's controllers that has an adapter."""
    if not KINDS(plane):
        return None
    return next((owner for owner in controllers_of(plane.store, obj) if owner.group_kind in KINDS(plane)), None)


def restarts_with_others(plane: ControlPlane, pod: Pod) -> bool:
    """Return True if the loss of this pod may make its operator delete other pods."""
    resource = controlling_resource(plane, pod)
    adapter = registry.adapter_for(plane.store, resource) if resource else None
    return adapter is not None and adapter.restarts_groups


def _enqueue(plane: ControlPlane, resource: Object) -> None:
    """Queue a resource, and have its adapter read it again."""
    KINDS(plane)[resource.group_kind] = None
    DESIRED(plane).pop(ref_of(resource), None)
    plane.workqueue.add(sync, resource.key)


def _enqueue_kind(plane: ControlPlane, kind: str, namespace: str | None = None) -> None:
    for resource in plane.store.list_kind(kind, namespace):
        _enqueue(plane, resource)


def start(plane: ControlPlane) -> None:
    for kind in (*registry.MODULES, *(each.described_kind for each in plane.store.all(WorkloadAdapter))):
        _enqueue_kind(plane, kind)


def on_any(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    """Queue a resource that has changed, and those that are read with it, such as a Kafka's node pools."""
    obj = new or old
    if isinstance(obj, WorkloadAdapter):
        _enqueue_kind(plane, obj.described_kind)
    elif obj and type(obj) in (Object, CustomWorkload) and registry.has_adapter(plane.store, obj.group_kind):
        ref = ref_of(obj)
        _enqueue(plane, obj)
        related = [kind for kind, module in registry.MODULES.items() if module == registry.MODULES.get(ref.kind)]
        if len(related) > 1:
            for kind in related:
                _enqueue_kind(plane, kind, obj.namespace)
        if new is None:
            _forget(plane, ref, obj.uid)


def _forget(plane: ControlPlane, ref: Ref, uid: str) -> None:
    LOST_PODS(plane).pop(ref, None)
    REPLICAS(plane).pop(ref, None)
    UNREADABLE(plane).pop(ref, None)
    WARNED(plane).pop(ref, None)
    for key in [key for key in PODS_CREATED(plane) if key[0] == uid]:
        del PODS_CREATED(plane)[key]


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    pod = new or old
    resource = controlling_resource(plane, pod) if pod else None
    if resource is None:
        return
    if old and new and old.active == new.active:
        plane.workqueue.add_when_idle(sync, resource.key)  # once for all the pods that become ready together
        return
    if old and old.active and restarts_with_others(plane, old):
        LOST_PODS(plane)[ref_of(resource)] = LOST_PODS(plane).get(ref_of(resource), frozenset()) | {old.name}
    plane.workqueue.add(sync, resource.key)


def on_workload(plane: ControlPlane, old: Job | StatefulSet | None, new: Job | StatefulSet | None) -> None:
    """Queue the resource that controls a deleted workload or a finished Job."""
    has_ended = new is None or (isinstance(new, Job) and new.finishing)
    if old is None or not has_ended or not KINDS(plane):
        return
    if resource := controlling_resource(plane, old):
        plane.workqueue.add(sync, resource.key)
    else:  # its owner may be a pod that is gone, as a LeaderWorkerSet's leader is
        for ref, (now, _) in DESIRED(plane).items():
            if old.name in now.pod_sets:
                plane.workqueue.add(sync, f"{ref.namespace}/{ref.name}")


def on_node(plane: ControlPlane, old: Node | None, new: Node | None) -> None:
    """Queue the resources with a pod on a node that was cordoned or tainted."""
    if new and KINDS(plane):
        for pod in plane.store.pods_on(new.name):
            if resource := controlling_resource(plane, pod):
                plane.workqueue.add(sync, resource.key)


CONTROLLER = Controller(
    [
        Watch(Object, on_any, [ObjectField.DOCUMENT]),
        Watch(Pod, on_pod, [ObjectField.METADATA, ObjectField.READINESS]),
        Watch(Job | StatefulSet, on_workload, [ObjectField.STATUS]),
        Watch(Node, on_node, [ObjectField.SPEC]),
    ],
    start=start,
    state=[LOST_PODS, PODS_CREATED],
)
