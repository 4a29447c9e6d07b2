"""The PersistentVolume and ephemeral volume controllers, and a stand-in for the CSI provisioners."""

from msgspec.structs import replace

from podplan.admission.plugins.storage_class import default_class
from podplan.apiserver import deletion, writes
from podplan.cluster.fields import ObjectField
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.controllers.base import Controller, Watch
from podplan.controllers.workloads import pod_control
from podplan.model.base import Metadata, key_of
from podplan.model.claims import can_bind, provisioning_error, volumes_for, waits_for_consumer
from podplan.model.documents import Json
from podplan.model.nodes import HOSTNAME, ZONE, Node
from podplan.model.pods import Pod
from podplan.model.storage import BIND_COMPLETED, CSINode, PersistentVolume, PersistentVolumeClaim, StorageClass
from podplan.scheduler.plugins.volumebinding import provisionable

_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"


def _reference(claim: PersistentVolumeClaim) -> Json:
    return {"apiVersion": "v1", "kind": claim.kind, "namespace": claim.namespace, "name": claim.name, "uid": claim.uid}


def bind(plane: ControlPlane, claim: PersistentVolumeClaim, volume: PersistentVolume) -> None:
    """Bind a claim and a volume to each other."""
    writes.patch(plane, volume, {"spec": {"claimRef": _reference(claim)}, "status": {"phase": "Bound"}})
    status = {"phase": "Bound", "accessModes": list(volume.spec.access_modes), "capacity": volume.spec.capacity}
    metadata = {"annotations": {BIND_COMPLETED: "yes"}}
    writes.patch(plane, claim, {"metadata": metadata, "spec": {"volumeName": volume.name}, "status": status})


def _topology_keys(plane: ControlPlane, claim: PersistentVolumeClaim, provisioner: str, node: Node) -> tuple[str, ...]:
    """Return the node labels that a new volume is tied to: those in the CSINode, or else a guess."""
    shared = "ReadWriteMany" in claim.spec.access_modes
    is_local = any(word in provisioner for word in ("local", "hostpath", "lvm"))
    if csi_node := plane.store.get(CSINode, "", node.name):
        for driver in csi_node.spec.drivers:
            if driver.name == provisioner:
                return driver.topology_keys
    if is_local and shared:
        cause = "a ReadWriteMany volume is taken to be on a shared file system; without one, its provisioner refuses it"
        plane.warnings.add(cause, claim.key)
        return ()
    if is_local:
        scope, keys = "one node", (HOSTNAME,)
    elif shared or ZONE not in node.labels:
        return ()
    else:
        scope, keys = "one zone", (ZONE,)
    plane.warnings.add(f"a new volume is taken to be tied to {scope}, as no CSINode describes its driver", provisioner)
    return keys


def _class_of(plane: ControlPlane, claim: PersistentVolumeClaim) -> StorageClass:
    """Return a claim's StorageClass, or a stand-in if the dump lacks it."""
    if known := plane.store.get(StorageClass, "", claim.class_name):
        return known
    name = claim.class_name or "default"
    plane.warnings.add("a StorageClass is not in the dump: it is taken to make each volume where its pod lands", name)
    return StorageClass(metadata=Metadata(name=claim.class_name), provisioner=name)


def provision(plane: ControlPlane, claim: PersistentVolumeClaim, node: Node) -> None:
    """Create a volume that this node can reach and bind the claim to it, unless its provisioner refuses."""
    if error := provisioning_error(plane, claim):
        plane.record(claim, "persistentvolume-controller", "ProvisioningFailed", error, warning=True)
        plane.warnings.add(f"a claim is never bound, as {error}", claim.key)
        return
    storage_class = _class_of(plane, claim)
    name, driver = f"pvc-{claim.uid}", storage_class.provisioner
    spec: Json = {
        "accessModes": list(claim.spec.access_modes),
        "capacity": {"storage": claim.spec.resources.requests.get("storage", "0")},
        "claimRef": _reference(claim),
        "csi": {"driver": driver, "volumeHandle": name},
        "persistentVolumeReclaimPolicy": storage_class.reclaim_policy,
        "storageClassName": storage_class.name,
        "volumeMode": claim.spec.volume_mode,
    }
    keys = [key for key in _topology_keys(plane, claim, driver, node) if key in node.labels]
    if expressions := [{"key": key, "operator": "In", "values": [node.labels[key]]} for key in keys]:
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": expressions}]}}
    metadata = {"name": name, "annotations": {_PROVISIONED_BY: driver}}
    document = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}
    volume = plane.store.get(PersistentVolume, "", name) or writes.create(plane, document, verbatim=True)
    assert isinstance(volume, PersistentVolume)
    plane.record(claim, driver, "ProvisioningSucceeded", f"Successfully provisioned volume {name}")
    bind(plane, claim, volume)


def _provision_anywhere(plane: ControlPlane, claim: PersistentVolumeClaim, storage_class: StorageClass) -> None:
    """Provision and bind a volume in any zone that the class allows, as Immediate binding does."""
    nodes = plane.scheduler.nodes
    by_zone = {node.zone: node for node in nodes.where(provisionable(nodes, storage_class))}
    if zones := sorted(by_zone):
        zone = zones[plane.chooser.choose("zone", claim.key, len(zones), zones.__getitem__)]
        provision(plane, claim, by_zone[zone])


def _should_bind(claim: PersistentVolumeClaim, volume: PersistentVolume) -> bool:
    """Return True if the volume that a claim names is not yet bound to it, and can be."""
    if claim.bound:
        return volume.spec.claim_ref is None
    return volume.reserved_for(claim) or can_bind(volume, replace(claim, spec=replace(claim.spec, selector=None)))


def sync_claim(plane: ControlPlane, key: str) -> None:
    """Bind a claim to a matching or new volume, unless it waits for its first consumer."""
    claim = plane.store.get_by_key(PersistentVolumeClaim, key)
    if claim is None or claim.terminating:
        return
    if claim.spec.volume_name:
        volume = plane.store.get(PersistentVolume, "", claim.spec.volume_name)
        if volume and _should_bind(claim, volume):
            bind(plane, claim, volume)
        return
    if claim.spec.storage_class_name is None and not claim.class_name and (default := default_class(plane)):
        claim = writes.patch(plane, claim, {"spec": {"storageClassName": default.name}})
    waits = waits_for_consumer(plane, claim)
    volumes = [volume for volume in volumes_for(plane, claim) if volume.spec.claim_ref or not waits]
    if volumes:
        bind(plane, claim, volumes[0])
    elif not waits and (storage_class := plane.store.get(StorageClass, "", claim.class_name)):
        _provision_anywhere(plane, claim, storage_class)


def sync_unbound_claims(plane: ControlPlane, _: str = "") -> None:
    """Queue the unbound claims. Those that name their volume go first, so that no other takes it."""
    for claim in sorted(plane.store.all(PersistentVolumeClaim), key=lambda claim: not claim.spec.volume_name):
        volume = plane.store.get(PersistentVolume, "", claim.spec.volume_name)
        if not claim.bound or (volume and _should_bind(claim, volume)):
            plane.workqueue.add(sync_claim, claim.key)


def reclaim(plane: ControlPlane, name: str) -> None:
    """Release or delete a volume whose claim is gone. It is Available again only once its claimRef is cleared."""
    volume = plane.store.get(PersistentVolume, "", name)
    if volume is None:
        return
    reference = volume.spec.claim_ref
    if reference is None or not reference.uid:
        if volume.status.phase in ("Released", "Failed"):
            writes.patch(plane, volume, {"status": {"phase": "Available"}})
        return
    claim = plane.store.get(PersistentVolumeClaim, reference.namespace, reference.name)
    if not (claim and volume.reserved_for(claim)):
        volume = writes.patch(plane, volume, {"status": {"phase": "Released"}})
        if volume.spec.persistent_volume_reclaim_policy == "Delete" and _PROVISIONED_BY in volume.metadata.annotations:
            deletion.delete(plane, volume, "its claim was deleted")
        elif volume.spec.persistent_volume_reclaim_policy == "Recycle":
            plane.warnings.add("recycling is not modelled: a released volume does not become Available again", name)


def mark_lost(plane: ControlPlane, key: str) -> None:
    """Set the phase of a bound claim to Lost if its volume was deleted."""
    claim = plane.store.get_by_key(PersistentVolumeClaim, key)
    if claim and claim.bound and not plane.store.get(PersistentVolume, "", claim.spec.volume_name):
        writes.patch(plane, claim, {"status": {"phase": "Lost", "accessModes": None, "capacity": None}})


def create_ephemeral_claims(plane: ControlPlane, key: str) -> None:
    """Create the claims of a pod's generic ephemeral volumes."""
    pod = plane.store.get_by_key(Pod, key)
    if pod is None or not pod.active:
        return
    for volume in render(plane, pod)["spec"].get("volumes") or ():
        template, name = (volume.get("ephemeral") or {}).get("volumeClaimTemplate"), f"{pod.name}-{volume.get('name')}"
        if template and not plane.store.get(PersistentVolumeClaim, pod.namespace, name):
            pod_control.create_from_template(
                plane, pod, "PersistentVolumeClaim", name, template, create_ephemeral_claims
            )


def on_claim(plane: ControlPlane, old: PersistentVolumeClaim | None, new: PersistentVolumeClaim | None) -> None:
    if new:
        plane.workqueue.add(sync_claim, new.key)
    elif old and old.spec.volume_name:
        plane.workqueue.add(reclaim, old.spec.volume_name)


def on_volume_or_class(plane: ControlPlane, old: object, new: PersistentVolume | StorageClass | None) -> None:
    """Queue the claims that a changed volume or StorageClass may bind, or that a deleted volume leaves Lost."""
    if isinstance(new, PersistentVolume):
        if new.spec.claim_ref and new.spec.claim_ref.uid:
            plane.workqueue.add(sync_claim, key_of(new.spec.claim_ref.namespace, new.spec.claim_ref.name))
            return
        plane.workqueue.add(reclaim, new.name)
    if new:
        plane.workqueue.add(sync_unbound_claims, "")
    elif isinstance(old, PersistentVolume) and (reference := old.spec.claim_ref) and old.status.phase == "Bound":
        plane.workqueue.add(mark_lost, key_of(reference.namespace, reference.name))


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    if new and new.spec.volumes and any(volume.ephemeral is not None for volume in new.spec.volumes):
        plane.workqueue.add(create_ephemeral_claims, new.key)


def start(plane: ControlPlane) -> None:
    """Look at the dump's claims, but create and bind nothing of a kind that the dump leaves out."""
    if not plane.unknown(PersistentVolumeClaim):
        for pod in plane.store.all(Pod):
            if not pod.node:
                on_pod(plane, None, pod)
    if not plane.unknown(PersistentVolume):
        plane.workqueue.add(sync_unbound_claims, "")


CONTROLLER = Controller(
    [
        Watch(Pod, on_pod, [ObjectField.EXISTENCE]),
        Watch(PersistentVolumeClaim, on_claim),
        Watch(PersistentVolume | StorageClass, on_volume_or_class),
    ],
    start=start,
)
