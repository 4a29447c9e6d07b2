"""PersistentVolumes, their claims, StorageClasses and the CSI kinds that limit where a volume can be used."""

from msgspec import field

from podplan.model.base import Count, Object, Part, Phase
from podplan.model.podspec import DiskSource, Resources
from podplan.model.quantities import Quantity, amount, amounts
from podplan.model.selectors import LabelSelector, NodeSelector

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
NO_PROVISIONER = "kubernetes.io/no-provisioner"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"


class ClaimSpec(Part, frozen=True):
    access_modes: tuple[str, ...] = ()
    resources: Resources = Resources()
    selector: LabelSelector | None = None
    storage_class_name: str | None = None
    volume_mode: str = "Filesystem"
    volume_name: str = ""

    def __post_init__(self) -> None:
        amounts(self.resources.requests)


class PersistentVolumeClaim(Object, frozen=True):
    KIND = "PersistentVolumeClaim"

    spec: ClaimSpec = ClaimSpec()
    status: Phase = Phase()

    @property
    def bound(self) -> bool:
        """True once the volume controller has completed the binding. Naming a volume is not enough."""
        return bool(self.spec.volume_name) and BIND_COMPLETED in self.metadata.annotations

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(BETA_CLASS, self.spec.storage_class_name or "")

    @property
    def size(self) -> int:
        return amount("storage", self.spec.resources.requests.get("storage", 0))


class ClaimReference(Part, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class CsiSource(Part, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class VolumeAffinity(Part, frozen=True):
    required: NodeSelector | None = None


class VolumeSpec(Part, frozen=True):
    access_modes: tuple[str, ...] = ()
    capacity: dict[str, Quantity] = {}
    claim_ref: ClaimReference | None = None
    csi: CsiSource | None = None
    aws_elastic_block_store: DiskSource | None = None
    gce_persistent_disk: DiskSource | None = None
    azure_disk: DiskSource | None = None
    cinder: DiskSource | None = None
    node_affinity: VolumeAffinity = VolumeAffinity()
    persistent_volume_reclaim_policy: str = "Retain"
    storage_class_name: str = ""
    volume_mode: str = "Filesystem"

    def __post_init__(self) -> None:
        amounts(self.capacity)


class PersistentVolume(Object, frozen=True):
    KIND = "PersistentVolume"
    NAMESPACED = False

    spec: VolumeSpec = VolumeSpec()
    status: Phase = Phase()

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(BETA_CLASS, self.spec.storage_class_name)

    @property
    def size(self) -> int:
        return amount("storage", self.spec.capacity.get("storage", 0))

    def reserved_for(self, claim: PersistentVolumeClaim) -> bool:
        """Return True if the volume's `claimRef` names this claim."""
        ref = self.spec.claim_ref
        return bool(ref and (ref.namespace, ref.name) == (claim.namespace, claim.name) and ref.uid in ("", claim.uid))


class TopologyRequirement(Part, frozen=True):
    key: str = ""
    values: tuple[str, ...] = ()


class TopologyTerm(Part, frozen=True):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageClass(Object, frozen=True):
    KIND = "StorageClass.storage.k8s.io"
    NAMESPACED = False

    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    reclaim_policy: str = "Delete"
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    @property
    def waits_for_consumer(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"

    @property
    def provisions(self) -> bool:
        """True if the class creates volumes dynamically."""
        return self.provisioner not in ("", NO_PROVISIONER)


class VolumeCount(Part, frozen=True):
    count: Count | None = None


class NodeDriver(Part, frozen=True):
    name: str = ""
    allocatable: VolumeCount = VolumeCount()
    topology_keys: tuple[str, ...] = ()


class CsiNodeSpec(Part, frozen=True):
    drivers: tuple[NodeDriver, ...] = ()


class CSINode(Object, frozen=True):
    KIND = "CSINode.storage.k8s.io"
    NAMESPACED = False

    spec: CsiNodeSpec = CsiNodeSpec()


class CsiDriverSpec(Part, frozen=True):
    storage_capacity: bool = False
    attach_required: bool = True
    prevent_pod_scheduling_if_missing: bool = False


class CSIDriver(Object, frozen=True):
    KIND = "CSIDriver.storage.k8s.io"
    NAMESPACED = False

    spec: CsiDriverSpec = CsiDriverSpec()


class CSIStorageCapacity(Object, frozen=True):
    KIND = "CSIStorageCapacity.storage.k8s.io"

    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None

    def __post_init__(self) -> None:
        self.holds(0)  # a bad quantity fails here, where its file is still known

    def holds(self, size: int) -> bool:
        """Return True if a volume of `size` bytes can be provisioned from this capacity."""
        limit = self.capacity if self.maximum_volume_size is None else self.maximum_volume_size
        return limit is not None and amount("storage", limit) >= size


class AttachmentSource(Part, frozen=True):
    volume_name: str = field(default="", name="persistentVolumeName")


class AttachmentSpec(Part, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = AttachmentSource()


class VolumeAttachment(Object, frozen=True):
    KIND = "VolumeAttachment.storage.k8s.io"
    NAMESPACED = False

    spec: AttachmentSpec = AttachmentSpec()
