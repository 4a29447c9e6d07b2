"""Partial dumps: which kinds a dump leaves out, what its pods show of them, and the warnings that say so."""

from typing import Any

from podplan.cluster.dump_info import DumpInfo, WorkloadImages
from podplan.cluster.inventory import Inventory
from podplan.cluster.owners import inferred, pods_under, workload_of
from podplan.cluster.plane import ControlPlane
from podplan.controllers.nodes import kubelet
from podplan.model.base import Object
from podplan.model.devices import ResourceClaim, ResourceSlice
from podplan.model.errors import InputError
from podplan.model.kinds import TYPES
from podplan.model.nodes import ZONE, Node
from podplan.model.pods import Pod
from podplan.model.policies import SYSTEM_PRIORITIES, PodDisruptionBudget, PriorityClass, RuntimeClass
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim
from podplan.model.warnings import Topic
from podplan.model.workloads import DaemonSet, Deployment, Job, ReplicaSet, ReplicationController, StatefulSet

_POD_OWNERS = (ReplicaSet, ReplicationController, StatefulSet, DaemonSet, Job)
_FULL_DUMP_COMMAND = (
    "kubectl get nodes,pods,pdb,hpa,deploy,rs,rc,sts,ds,controllerrevisions,jobs,cj,ns,sa,svc,quota,limits,pc,"
    "runtimeclasses,pvc,pv,sc,csinodes,csidrivers,csistoragecapacities,volumeattachments -A -o json"
)

ADD_DEVICES = (
    ": add what `kubectl get deviceclasses,resourceslices,resourceclaims,resourceclaimtemplates -A -o json` prints"
)


def forbidden_warning(kind: str, missed: str) -> str:
    return f"the cluster would not list {kind}: {missed}"


def kubectl_hint(plane: ControlPlane, hint: str) -> str:
    """Return a hint on completing the dump with kubectl, or nothing if podplan read the cluster itself.

    podplan has then listed all that it was allowed to, and the command might reach another cluster.
    """
    inventory = plane.dump_info.inventory
    was_listed = inventory.forbidden or (inventory.kinds and not inventory.sandbox)
    return "" if was_listed else hint


def require_pods(plane: ControlPlane) -> None:
    """Refuse a question about the cluster's pods if they could not be listed, since "there are none" would be wrong."""
    if Pod.KIND in plane.dump_info.inventory.forbidden and not plane.dump_info.has_pods:
        raise InputError("the cluster would not list the pods of all namespaces, which this answer needs")


def _claim_zones(pods: list[Pod], nodes: list[Node]) -> dict[tuple[str, str], str]:
    """Return the zone in which each claim is used, or "" for one that is used in several."""
    node_zones = {node.name: node.labels.get(ZONE, "") for node in nodes}
    claim_zones: dict[tuple[str, str], str] = {}
    for pod in pods:
        if pod.spec.volumes and (zone := node_zones.get(pod.node)):
            for claim in pod.claim_names():
                if claim_zones.setdefault((pod.namespace, claim), zone) != zone:
                    claim_zones[pod.namespace, claim] = ""
    return claim_zones


def inspect_dump(source: str, inventory: Inventory, pods: list[Pod], others: list[Object]) -> DumpInfo:
    """Work out which kinds a dump leaves out, and what its pods show of them."""
    if not pods and not (inventory.sandbox and inventory.sandbox.has_pods):
        # A dump with no pods describes a cluster that its author made up, so it lacks only what was forbidden.
        unknown = inventory.forbidden.keys() & TYPES.keys() - {Pod.KIND}
        return DumpInfo(source, inventory, unknown_kinds=frozenset(unknown))
    listed = {Pod.KIND, *inventory.kinds, *(obj.group_kind for obj in others)}
    with_class = (pod.spec for pod in pods if pod.spec.priority_class_name and pod.spec.priority is not None)
    return DumpInfo(
        source,
        inventory,
        has_pods=True,
        unknown_kinds=frozenset(TYPES.keys() - listed),
        namespaces=frozenset(obj.name for obj in others if obj.group_kind == "Namespace"),
        priorities={spec.priority_class_name: (spec.priority or 0, spec.preemption_policy) for spec in with_class},
        claim_zones=_claim_zones(pods, [obj for obj in others if isinstance(obj, Node)]),
    )


def find_never_ready(plane: ControlPlane) -> frozenset[WorkloadImages]:
    """Return the workloads, each with its images, that run on healthy nodes and yet have no ready pod."""
    store = plane.store
    never_ready: set[Any] = set()
    for owner in (owner for kind in _POD_OWNERS for owner in store.all(kind)):
        active, ready = store.pod_counts(owner)
        if ready or not active:
            continue
        workload = store.find(*workload_of(store, owner)) or owner
        working = {kubelet.readiness_key(store, pod) for pod in pods_under(store, workload) if pod.status.ready}
        for pod in store.pods_of(owner).values():
            node = store.get(Node, "", pod.node)
            if pod.active and node and node.ready and kubelet.readiness_key(store, pod) not in working:
                never_ready.add(kubelet.readiness_key(store, pod))
    return frozenset(never_ready)


def _missing_kinds(plane: ControlPlane, pods: list[Pod]) -> list[str]:
    """Describe each kind that the dump lacks and its pods need, with what is assumed in its place."""
    specs = {id(pod.spec): pod.spec for pod in pods}.values()
    uses_claims = any(v.persistent_volume_claim or v.ephemeral is not None for spec in specs for v in spec.volumes)
    classes = {spec.priority_class_name for spec in specs} - {"", *SYSTEM_PRIORITIES}
    owners = [k for k in (Deployment, *_POD_OWNERS) if plane.unknown(k) and any(map(inferred, plane.all(k)))]
    missing = []
    if owners:
        names = ", ".join(f"{kind.__name__}s" for kind in owners)
        missing.append(f"no {names}, so they are inferred from their pods")
    if uses_claims and (plane.unknown(PersistentVolumeClaim) or plane.unknown(PersistentVolume)):
        missing.append("no PVCs or no PVs, so a pod with a claim is taken to stay in its present zone")
    if classes and plane.unknown(PriorityClass):
        missing.append("no PriorityClasses, so priorities stay as recorded")
    if plane.unknown(RuntimeClass) and any(spec.runtime_class_name for spec in specs):
        missing.append("no RuntimeClasses, so overhead stays as recorded")
    return missing


def warn(plane: ControlPlane, pods: list[Pod]) -> None:
    """Warn of what the dump leaves out, and of what is assumed because of it."""
    dump, warnings = plane.dump_info, plane.warnings
    for kind, missed in dump.inventory.forbidden.items():
        warnings.add(forbidden_warning(kind, missed))
    for workload in sorted(workload for workload, _ in dump.never_ready):
        cause = "no pod of these workloads is ready, so new ones with the same images are taken never to be"
        warnings.add(cause, f"{workload.namespace}/{workload}")
    missing, hint = _missing_kinds(plane, pods), kubectl_hint(plane, f". This gives a whole one: {_FULL_DUMP_COMMAND}")
    if plane.unknown(PodDisruptionBudget):
        message = "the dump has no disruption budgets, so none holds back a drain or steers preemption"
        warnings.add(message if missing else message + hint, topic=Topic.EVICTIONS)
    if missing:
        warnings.add(f"the dump has {'; '.join(missing)}{hint}")
    lacks_devices = plane.unknown(ResourceSlice) or plane.unknown(ResourceClaim)
    if lacks_devices and any(pod.spec.resource_claims for pod in pods):
        hint = kubectl_hint(plane, ADD_DEVICES)
        warnings.add(f"the dump's pods claim devices, and it has no ResourceSlices or no ResourceClaims{hint}")
    deleted = dump.inventory.sandbox.pod_collections if dump.inventory.sandbox else {}
    for name in sorted({pod.node for pod in pods} - {"", *deleted}):
        if plane.store.get(Node, "", name) is None:
            warnings.add("the dump has pods on nodes that it lacks; they take up no room", name)
