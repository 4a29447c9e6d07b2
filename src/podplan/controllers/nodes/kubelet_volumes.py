"""The kubelet's volume manager and the attach/detach controller: why a pod on a node cannot mount its claims."""

from collections.abc import Iterator

from podplan.cluster.plane import ControllerIndex, ControlPlane
from podplan.model.base import key_of
from podplan.model.claims import binding_is_unknown, provisioning_error, waits_for_consumer
from podplan.model.migration import BLOCK_DRIVERS, migrated_disk
from podplan.model.pods import Pod
from podplan.model.storage import CSIDriver, PersistentVolume, PersistentVolumeClaim
from podplan.scheduler.plugins.volumebinding import reachable_nodes

_USERS = ControllerIndex[str, str, None]("keys of the pods on nodes, by the key of a claim that they use")


def track(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    """Keep the index of each claim's users up to date."""
    if new and new.node:
        for name in new.claim_names():
            _USERS(plane).writable(key_of(new.namespace, name))[new.key] = None
    elif old and old.node:
        for name in old.claim_names():
            _USERS(plane).discard(key_of(old.namespace, name), old.key)


def users_of(plane: ControlPlane, claim_key: str) -> list[Pod]:
    """Return the pods that use a claim, have a node and have not finished."""
    pods = (plane.store.get_by_key(Pod, key) for key in _USERS(plane)[claim_key])
    return [pod for pod in pods if pod and not pod.finished]


def _attaches_to_one_node(plane: ControlPlane, volume: PersistentVolume) -> bool:
    """Return True if the volume's driver is known to attach it, and its access modes allow only one node."""
    if not {"ReadWriteMany", "ReadOnlyMany"}.isdisjoint(volume.spec.access_modes):
        return False
    if volume.spec.csi is None:
        return migrated_disk(volume.spec) is not None
    driver = plane.store.get(CSIDriver, "", volume.spec.csi.driver)
    return driver.spec.attach_required if driver else volume.spec.csi.driver in BLOCK_DRIVERS


def single_node_claims(plane: ControlPlane, pod: Pod) -> Iterator[PersistentVolumeClaim]:
    """Yield the pod's claims whose disks can be attached to only one node at a time."""
    for name in pod.claim_names():
        claim = plane.store.get(PersistentVolumeClaim, pod.namespace, name)
        volume = plane.store.get(PersistentVolume, "", claim.spec.volume_name) if claim else None
        if claim and volume and _attaches_to_one_node(plane, volume):
            yield claim


def shares_a_disk(plane: ControlPlane, pod: Pod) -> bool:
    """Return True if whether this pod can start depends on the node of another that uses its disk."""
    return any(other.key != pod.key for claim in single_node_claims(plane, pod) for other in users_of(plane, claim.key))


def _claim_error(plane: ControlPlane, pod: Pod, name: str) -> str:
    """Return why the kubelet cannot mount this one claim, or "" if it can."""
    claim = plane.store.get(PersistentVolumeClaim, pod.namespace, name)
    if claim is None:
        return "" if plane.unknown(PersistentVolumeClaim) else f'persistentvolumeclaim "{name}" not found'
    if not claim.bound and claim.status.phase != "Bound" and not binding_is_unknown(plane, claim):
        unbound = f"error processing PVC {claim.key}: PVC is not bound"
        if refusal := provisioning_error(plane, claim):
            return f"{unbound}, as {refusal}"
        if waits_for_consumer(plane, claim) and not pod.status.scheduled_at:
            return f"{unbound}, as only the scheduler binds a WaitForFirstConsumer claim, and nodeName skips it"
        return unbound
    volume, nodes = plane.store.get(PersistentVolume, "", claim.spec.volume_name), plane.scheduler.nodes
    if volume and pod.status.scheduled_at is None and pod.node in nodes.rows:
        reachable = reachable_nodes(nodes, volume.spec.node_affinity.required)
        if not reachable[nodes.rows[pod.node]]:
            return f'MountVolume.NodeAffinity check failed for volume "{volume.name}": no matching NodeSelectorTerms'
    return ""


def mount_error(plane: ControlPlane, pod: Pod) -> str:
    """Return why a pod's kubelet cannot mount its claims, or "" if it can."""
    for name in pod.claim_names():
        if error := _claim_error(plane, pod, name):
            return f"Unable to attach or mount volumes: {error}"
    for claim in single_node_claims(plane, pod):
        for other in users_of(plane, claim.key):
            if other.node != pod.node and other.status.phase != "Pending":
                return (
                    f'Multi-Attach error for volume "{claim.spec.volume_name}": the ReadWriteOnce claim {claim.name} '
                    f"is already used by pod {other.name} on node {other.node}"
                )
    return ""
