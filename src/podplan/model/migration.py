"""CSI migration: the in-tree volume plugins, and the CSI drivers that now serve their disks."""

from typing import NamedTuple

from msgspec.structs import replace

from podplan.model.nodes import BETA_REGION, BETA_ZONE, REGION, ZONE
from podplan.model.podspec import Volume
from podplan.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from podplan.model.storage import CSINode, PersistentVolume, VolumeSpec


class Migration(NamedTuple):
    """An in-tree plugin, its CSI driver, and the topology key under which that driver names a zone."""

    plugin: str
    driver: str
    zone_key: str | None


_EBS = Migration("kubernetes.io/aws-ebs", "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone")
_GCE = Migration("kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "topology.gke.io/zone")
_AZURE = Migration("kubernetes.io/azure-disk", "disk.csi.azure.com", None)
_CINDER = Migration("kubernetes.io/cinder", "cinder.csi.openstack.org", "topology.cinder.csi.openstack.org/zone")
_DRIVERS = {migration.plugin: migration.driver for migration in (_EBS, _GCE, _AZURE, _CINDER)}

BLOCK_DRIVERS = frozenset({_EBS.driver, _GCE.driver, _AZURE.driver})
"""The drivers of the clouds' block disks. A file system on such a disk is attached to one node at a time."""


def driver_for(provisioner: str) -> str:
    """Return the CSI driver that replaces an in-tree provisioner. Any other provisioner is its own driver."""
    return _DRIVERS.get(provisioner, provisioner)


def migrated_disk(source: Volume | VolumeSpec) -> tuple[Migration, str] | None:
    """Return the migration that covers an in-tree disk and the disk's volume handle, or None for other volumes."""
    if disk := source.aws_elastic_block_store:
        return _EBS, disk.volume_id.rpartition("/")[2]  # aws://zone/vol-1 is vol-1
    if disk := source.gce_persistent_disk:
        return _GCE, disk.pd_name
    if disk := source.azure_disk:
        return _AZURE, disk.disk_uri
    if disk := source.cinder:
        return _CINDER, disk.volume_id
    return None


def migrated_on(node: CSINode, migration: Migration) -> bool:
    """Return True if the CSINode says that its node has migrated this plugin."""
    plugins = node.metadata.annotations.get("storage.alpha.kubernetes.io/migrated-plugins", "")
    return migration.plugin in plugins.split(",")


def migrated_affinity(volume: PersistentVolume, migration: Migration) -> NodeSelector | None:
    """Return the volume's node affinity on a migrated node, where its zone goes under the driver's topology key."""
    required = volume.spec.node_affinity.required
    if migration.zone_key is None:
        return required
    terms = required.node_selector_terms if required else ()
    keys = {requirement.key for term in terms for requirement in term.match_expressions}
    zone = next((key for place in (keys, volume.labels) for key in (ZONE, BETA_ZONE) if key in place), ZONE)
    renamed = {zone: migration.zone_key}
    if zone == BETA_ZONE:
        renamed[BETA_REGION] = REGION
    added: tuple[Requirement, ...] = ()
    if zone not in keys and zone in volume.labels:
        added = (Requirement(key=migration.zone_key, operator="In", values=tuple(volume.labels[zone].split("__"))),)
        terms = terms or (NodeSelectorTerm(),)

    def translated(term: NodeSelectorTerm) -> NodeSelectorTerm:
        expressions = [replace(r, key=renamed.get(r.key, r.key)) for r in term.match_expressions]
        return replace(term, match_expressions=(*expressions, *added))

    return NodeSelector(node_selector_terms=tuple(map(translated, terms))) if terms else required
