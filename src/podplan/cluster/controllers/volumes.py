"""The volume controllers: bind claims, provision volumes, reclaim them, and make pods' ephemeral claims."""

from podplan.cluster import deletion, spawning, writes
from podplan.cluster.owners import reference_to
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import plain, render
from podplan.model.base import key_of
from podplan.model.documents import Json
from podplan.model.nodes import HOSTNAME, ZONE, Node
from podplan.model.pods import Pod
from podplan.model.storage import BIND_COMPLETED, CSINode, PersistentVolume, PersistentVolumeClaim, StorageClass
from podplan.scheduler.plugins.volumebinding import provisionable, volumes_for, waits_for_consumer

_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"


def bind(plane: ControlPlane, claim: PersistentVolumeClaim, volume: PersistentVolume) -> None:
    reference = {
        "apiVersion": "v1",
        "kind": claim.kind,
        "namespace": claim.namespace,
        "name": claim.name,
        "uid": claim.uid,
    }
    writes.amend(plane, volume, {"spec": {"claimRef": reference}, "status": {"phase": "Bound"}})
    status = {"phase": "Bound", "accessModes": list(volume.spec.access_modes), "capacity": volume.spec.capacity}
    annotations = {BIND_COMPLETED: "yes"}
    writes.amend(
        plane, claim, {"metadata": {"annotations": annotations}, "spec": {"volumeName": volume.name}, "status": status}
    )


def _topology_keys(plane: ControlPlane, claim: PersistentVolumeClaim, provisioner: str, node: Node) -> tuple[str, ...]:
    """The node labels that a new volume is tied to. The driver says, if the dump has its CSINode."""
    csi_node = plane.store.get(CSINode, "", node.name)
    for driver in csi_node.spec.drivers if csi_node else ():
        if driver.name == provisioner:
            return driver.topology_keys
    if any(word in provisioner for word in ("local", "hostpath", "lvm")):
        reach, keys = "one node", (HOSTNAME,)
    elif "ReadWriteMany" in claim.spec.access_modes or ZONE not in node.labels:
        return ()
    else:
        reach, keys = "one zone", (ZONE,)
    plane.warnings.add(f"a new volume is taken to be tied to {reach}, as no CSINode describes its driver", provisioner)
    return keys


def provision(plane: ControlPlane, claim: PersistentVolumeClaim, node: Node) -> PersistentVolume:
    storage_class = plane.store.get(StorageClass, "", claim.class_name)
    assert storage_class is not None
    name, driver = f"pvc-{claim.uid}", storage_class.provisioner
    spec: Json = {
        "accessModes": list(claim.spec.access_modes),
        "capacity": {"storage": claim.spec.resources.requests.get("storage", "0")},
        "csi": {"driver": driver, "volumeHandle": name},
        "persistentVolumeReclaimPolicy": storage_class.reclaim_policy,
        "storageClassName": storage_class.name,
        "volumeMode": claim.spec.volume_mode,
    }
    keys = [key for key in _topology_keys(plane, claim, driver, node) if key in node.labels]
    if needs := [{"key": key, "operator": "In", "values": [node.labels[key]]} for key in keys]:
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": needs}]}}
    metadata = {"name": name, "annotations": {_PROVISIONED_BY: driver}}
    document = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}
    volume = plane.store.get(PersistentVolume, "", name) or writes.create(plane, document, verbatim=True)
    assert isinstance(volume, PersistentVolume)
    plane.record(claim, driver, "ProvisioningSucceeded", f"Successfully provisioned volume {name}")
    return volume


def _provision_anywhere(plane: ControlPlane, claim: PersistentVolumeClaim, storage_class: StorageClass) -> None:
    """A class that does not wait for a pod puts the volume in any zone that it allows."""
    facts = plane.scheduler.table.facts
    by_zone = {node.zone: node for node in facts.where(provisionable(facts, storage_class))}
    if zones := sorted(by_zone):
        zone = zones[plane.chooser.choose("zone", claim.key, len(zones), zones.__getitem__)]
        bind(plane, claim, provision(plane, claim, by_zone[zone]))


def sync_claim(plane: ControlPlane, key: str) -> None:
    claim = plane.store.at(PersistentVolumeClaim, key)
    if claim is None or claim.bound or claim.terminating:
        return
    if claim.spec.volume_name:
        volume = plane.store.get(PersistentVolume, "", claim.spec.volume_name)
        if volume and (volume.reserved_for(claim) or (not volume.spec.claim_ref and volume.size >= claim.size)):
            bind(plane, claim, volume)
        return
    waits = waits_for_consumer(plane, claim)
    volumes = [volume for volume in volumes_for(plane, claim) if volume.spec.claim_ref or not waits]
    if volumes:
        bind(plane, claim, volumes[0])
    elif not waits and (storage_class := plane.store.get(StorageClass, "", claim.class_name)):
        _provision_anywhere(plane, claim, storage_class)


def sync_unbound_claims(plane: ControlPlane, _: str = "") -> None:
    for claim in plane.store.all(PersistentVolumeClaim):
        if not claim.bound:
            plane.agenda.soon(sync_claim, claim.key)


def reclaim(plane: ControlPlane, name: str) -> None:
    volume = plane.store.get(PersistentVolume, "", name)
    reference = volume and volume.spec.claim_ref
    if volume and reference and not plane.store.at(PersistentVolumeClaim, key_of(reference.namespace, reference.name)):
        volume = writes.amend(plane, volume, {"status": {"phase": "Released"}})
        if volume.spec.persistent_volume_reclaim_policy == "Delete" and _PROVISIONED_BY in volume.metadata.annotations:
            deletion.delete(plane, volume, "its claim was deleted")


def make_ephemeral_claims(plane: ControlPlane, key: str) -> None:
    pod = plane.store.at(Pod, key)
    if pod is None or not pod.active:
        return
    for volume in render(plane, pod)["spec"].get("volumes") or ():
        template, name = (volume.get("ephemeral") or {}).get("volumeClaimTemplate"), f"{pod.name}-{volume.get('name')}"
        if template and not plane.store.get(PersistentVolumeClaim, pod.namespace, name):
            identity = {"name": name, "namespace": pod.namespace, "ownerReferences": [plain(reference_to(pod))]}
            metadata = (template.get("metadata") or {}) | identity
            claim = {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "metadata": metadata,
                "spec": template.get("spec"),
            }
            spawning.create_owned(plane, pod, claim, make_ephemeral_claims)


def on_claim(plane: ControlPlane, old: PersistentVolumeClaim | None, new: PersistentVolumeClaim | None) -> None:
    if new:
        plane.agenda.soon(sync_claim, new.key)
    elif old and old.spec.volume_name:
        plane.agenda.soon(reclaim, old.spec.volume_name)


def on_supply(plane: ControlPlane, old: object, new: PersistentVolume | StorageClass | None) -> None:
    if new and not (
        isinstance(new, PersistentVolume)
        and (_PROVISIONED_BY in new.metadata.annotations or new.status.phase == "Bound")
    ):
        plane.agenda.soon(sync_unbound_claims, "")


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    if old is None and new and new.spec.volumes and any(volume.ephemeral is not None for volume in new.spec.volumes):
        plane.agenda.soon(make_ephemeral_claims, new.key)
