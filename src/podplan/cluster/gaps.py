"""What a dump leaves out, what its pods show of that anyway, and the warning that says so."""

from collections.abc import Hashable

import msgspec

from podplan.cluster.controllers import kubelet
from podplan.cluster.dump_info import Recorded
from podplan.cluster.owners import inferred, pods_under, workload_of
from podplan.cluster.plane import ControlPlane
from podplan.model.base import Object, Part
from podplan.model.decoding import TYPES
from podplan.model.documents import Json
from podplan.model.errors import InputError
from podplan.model.nodes import ZONE, Node
from podplan.model.pods import Pod
from podplan.model.policies import SYSTEM_PRIORITIES, PodDisruptionBudget, PriorityClass, RuntimeClass
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim
from podplan.model.warnings import Warnings
from podplan.model.workloads import DaemonSet, Deployment, Job, ReplicaSet, ReplicationController, StatefulSet

INVENTORY = "Inventory.podplan.dev"
FORMAT_VERSION = 1

_POD_OWNERS = (ReplicaSet, ReplicationController, StatefulSet, DaemonSet, Job)
_EVERYTHING = (
    "kubectl get nodes,pods,pdb,deploy,rs,rc,sts,ds,jobs,ns,svc,quota,limits,pc,runtimeclasses,pvc,pv,sc,csinodes "
    "-A -o json"
)


class _Inventory(Part, frozen=True):
    kinds: tuple[str, ...] = ()
    format_version: int = FORMAT_VERSION
    kubernetes: str = ""
    salt: str = ""
    forbidden: dict[str, str] = {}


def inventory(kinds: list[str]) -> Json:
    """The object by which a dump says that it holds all there are of these kinds (`Deployment.apps`), even none."""
    return {"apiVersion": "podplan.dev/v1", "kind": "Inventory", "metadata": {"name": "kinds"}, "kinds": sorted(kinds)}


def _inventories(others: list[Object]) -> list[_Inventory]:
    try:
        found = [msgspec.json.decode(obj.document, type=_Inventory) for obj in others if obj.group_kind == INVENTORY]
    except msgspec.ValidationError as error:
        raise InputError(f"the dump's Inventory cannot be read: {error}") from None
    if any(stated.format_version > FORMAT_VERSION for stated in found):
        raise InputError("this snapshot is in a later format than this podplan reads: upgrade podplan")
    return found


def server_versions(others: list[Object]) -> set[str]:
    return {stated.kubernetes for stated in _inventories(others)}


def forbidden_warning(kind: str, missed: str) -> str:
    return f"the cluster would not list {kind}: {missed}"


def require_pods(plane: ControlPlane) -> None:
    """For a question about the cluster's own pods, to which "there are none" would be a wrong answer."""
    if plane.recorded.pods_forbidden:
        raise InputError("the cluster would not list the pods of all namespaces, which this answer needs")


def _claim_zones(pods: list[Pod], nodes: list[Node]) -> dict[tuple[str, str], str]:
    """A claim that is used in two zones is held in neither."""
    zones = {node.name: node.labels.get(ZONE, "") for node in nodes}
    held: dict[tuple[str, str], str] = {}
    for pod in (pod for pod in pods if pod.spec.volumes and zones.get(pod.node)):
        for claim in pod.claim_names():
            if held.setdefault((pod.namespace, claim), zones[pod.node]) != zones[pod.node]:
                held[pod.namespace, claim] = ""
    return held


def survey(pods: list[Pod], nodes: list[Node], others: list[Object], warnings: Warnings) -> Recorded:
    inventories = _inventories(others)
    salt = next((stated.salt for stated in inventories if stated.salt), "")
    forbidden = {kind: missed for stated in inventories for kind, missed in stated.forbidden.items()}
    for kind, missed in forbidden.items():
        warnings.add(forbidden_warning(kind, missed))
    if not pods:
        unknown = frozenset(forbidden.keys() & TYPES.keys() - {Pod.KIND})
        return Recorded(pods_forbidden=Pod.KIND in forbidden, unknown_kinds=unknown, salt=salt)
    listed = {obj.group_kind for obj in others}.union(*(stated.kinds for stated in inventories))
    classes = (pod.spec for pod in pods if pod.spec.priority_class_name and pod.spec.priority is not None)
    return Recorded(
        has_pods=True,
        unknown_kinds=frozenset(TYPES.keys() - listed - {Pod.KIND}),
        salt=salt,
        priorities={spec.priority_class_name: (spec.priority or 0, spec.preemption_policy) for spec in classes},
        claim_zones=_claim_zones(pods, nodes),
    )


def never_ready(plane: ControlPlane) -> frozenset[Hashable]:
    """The workloads that run on healthy nodes, yet have no ready pod."""
    store, ailing = plane.store, set()
    for owner in (owner for kind in _POD_OWNERS for owner in store.all(kind)):
        active, ready = store.census(owner)
        if ready or not active:
            continue
        workload = workload_of(store, owner)
        healthy = {
            kubelet.ailment(store, p) for p in pods_under(store, store.find(*workload) or owner) if p.status.ready
        }
        for pod in store.pods_of(owner).values():
            node = store.get(Node, "", pod.node)
            if pod.active and node and node.ready and (ailment := kubelet.ailment(store, pod)) not in healthy:
                ailing.add(ailment)
                cause = "no pod of these workloads is ready, so new ones with the same images are taken never to be"
                plane.warnings.add(cause, f"{workload.namespace}/{workload}")
    return frozenset(ailing)


def _assumptions(plane: ControlPlane, pods: list[Pod]) -> list[str]:
    specs = {id(pod.spec): pod.spec for pod in pods}.values()
    uses_claims = any(v.persistent_volume_claim or v.ephemeral is not None for spec in specs for v in spec.volumes)
    classes = {spec.priority_class_name for spec in specs} - {"", *SYSTEM_PRIORITIES}
    owners = [k for k in (Deployment, *_POD_OWNERS) if plane.unknown(k) and any(map(inferred, plane.all(k)))]
    said = {
        "no disruption budgets, so none holds back a drain or steers preemption": plane.unknown(PodDisruptionBudget),
        f"no {', '.join(f'{kind.__name__}s' for kind in owners)}, so they are inferred from their pods": owners,
        "no claims or no volumes, so each claim is taken to hold its pod in its present zone": uses_claims
        and (plane.unknown(PersistentVolumeClaim) or plane.unknown(PersistentVolume)),
        "no PriorityClasses, so priorities stay as recorded": classes and plane.unknown(PriorityClass),
        "no RuntimeClasses, so overhead stays as recorded": plane.unknown(RuntimeClass)
        and any(spec.runtime_class_name for spec in specs),
    }
    return [sentence for sentence, holds in said.items() if holds]


def warn(plane: ControlPlane, pods: list[Pod]) -> None:
    if assumptions := _assumptions(plane, pods):
        plane.warnings.add(f"the dump has {'; '.join(assumptions)}. This gives a whole one: {_EVERYTHING}")
    for name in sorted({pod.node for pod in pods} - {""}):
        if plane.store.get(Node, "", name) is None:
            plane.warnings.add("the dump has pods on nodes that it lacks; they take up no room", name)
