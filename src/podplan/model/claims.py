"""Which volumes a claim can be bound to. The scheduler and the volume controller both decide by these rules."""

from podplan.model.migration import BLOCK_DRIVERS, driver_for
from podplan.model.selectors import selects
from podplan.model.storage import CSIDriver, CSINode, PersistentVolume, PersistentVolumeClaim, StorageClass
from podplan.model.view import ClusterView


def can_bind(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    """Return True if the volume satisfies the claim, whatever its node affinity."""
    if volume.spec.claim_ref and not volume.reserved_for(claim):
        return False
    if volume.terminating or volume.size < claim.size or volume.spec.volume_mode != claim.spec.volume_mode:
        return False
    if volume.spec.claim_ref:
        return True
    return (
        volume.status.phase in ("", "Available")
        and volume.class_name == claim.class_name
        and set(claim.spec.access_modes) <= set(volume.spec.access_modes)
        and (claim.spec.selector is None or selects(claim.spec.selector.requirements, volume.labels))
    )


def volumes_for(view: ClusterView, claim: PersistentVolumeClaim, *, any_class: bool = True) -> list[PersistentVolume]:
    """Return the volume that is reserved for the claim, or else all that satisfy it, smallest first.

    The volume controller honours a reservation in any class. kube-scheduler looks only in the claim's own.
    """
    volumes = [volume for volume in view.candidate_volumes(claim.key) if can_bind(volume, claim)]
    if not any_class:
        volumes = [volume for volume in volumes if volume.class_name == claim.class_name]
    reserved = [volume for volume in volumes if volume.spec.claim_ref]
    return reserved[:1] or sorted(volumes, key=lambda volume: volume.size)


def waits_for_consumer(view: ClusterView, claim: PersistentVolumeClaim) -> bool:
    """Return True if the claim is unbound, and its class has volumeBindingMode WaitForFirstConsumer."""
    storage_class = view.get(StorageClass, "", claim.class_name)
    return bool(storage_class and storage_class.waits_for_consumer and not claim.spec.volume_name)


def _driver_is_missing(view: ClusterView, driver: str) -> bool:
    """Return True if the cluster has CSINodes, and neither they nor a CSIDriver show that the driver is installed."""
    if view.get(CSIDriver, "", driver) or not any(view.all(CSINode)):
        return False
    return not any(each.name == driver for node in view.all(CSINode) for each in node.spec.drivers)


def provisioning_error(view: ClusterView, claim: PersistentVolumeClaim) -> str:
    """Return why a claim's provisioner will not create a volume for it, or "" if nothing shows that."""
    storage_class = view.get(StorageClass, "", claim.class_name)
    if storage_class is None or not storage_class.provisions:
        return ""
    driver = driver_for(storage_class.provisioner)
    if claim.spec.selector:
        return f"{driver} cannot provision a claim that has a selector"
    if driver not in BLOCK_DRIVERS:
        return ""
    if "ReadWriteMany" in claim.spec.access_modes and claim.spec.volume_mode != "Block":
        return f"{driver} cannot provision a ReadWriteMany file system"
    return f"{driver} is not installed on any node" if _driver_is_missing(view, driver) else ""


def class_is_unknown(view: ClusterView, claim: PersistentVolumeClaim) -> bool:
    """Return True if the claim needs a class that the dump may have left out. It is taken to provision anywhere."""
    needs_class = claim.spec.storage_class_name != "" and not claim.spec.volume_name
    return needs_class and view.unknown(StorageClass) and view.get(StorageClass, "", claim.class_name) is None


def binding_is_unknown(view: ClusterView, claim: PersistentVolumeClaim) -> bool:
    """Return True if the dump lacks what would say where an unbound claim can be bound."""
    if claim.spec.storage_class_name == "" or claim.spec.volume_name:
        return view.unknown(PersistentVolume)
    return class_is_unknown(view, claim)
