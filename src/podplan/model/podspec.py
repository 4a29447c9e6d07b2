"""The fields of a pod's spec that bear on placement."""

from msgspec import field

from podplan.model.base import Count, Int32, Int64, Labels, Part
from podplan.model.quantities import Quantity
from podplan.model.selectors import LabelSelector, NodeSelector, NodeSelectorTerm
from podplan.model.taints import Toleration

DEFAULT_SCHEDULER = "default-scheduler"
# The annotations that came before the fields of a security context. The first two end in a container's name.
APPARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"
SECCOMP_ANNOTATION = "container.seccomp.security.alpha.kubernetes.io/"
SECCOMP_POD_ANNOTATION = "seccomp.security.alpha.kubernetes.io/pod"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Resources(Part, frozen=True, gc=False):
    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] = {}


class ContainerPort(Part, frozen=True, gc=False):
    container_port: Int32 = 0
    host_port: Int32 = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = ""


class RestartRule(Part, frozen=True, gc=False):
    action: str = ""


class Container(Part, frozen=True, gc=False):
    name: str = ""
    image: str = ""
    resources: Resources = Resources()
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""
    restart_policy_rules: tuple[RestartRule, ...] = ()


class PreferredNodeTerm(Part, frozen=True):
    weight: Int32 = 0
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(Part, frozen=True):
    required: NodeSelector | None = field(default=None, name=REQUIRED)
    preferred: tuple[PreferredNodeTerm, ...] = field(default=(), name=PREFERRED)


class PodAffinityTerm(Part, frozen=True):
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    topology_key: str = ""
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedPodTerm(Part, frozen=True):
    weight: Int32 = 0
    pod_affinity_term: PodAffinityTerm = PodAffinityTerm()


class PodAffinity(Part, frozen=True):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name=REQUIRED)
    preferred: tuple[WeightedPodTerm, ...] = field(default=(), name=PREFERRED)


class Affinity(Part, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class SpreadConstraint(Part, frozen=True):
    """One entry of `topologySpreadConstraints`."""

    max_skew: Count = 0
    topology_key: str = ""
    when_unsatisfiable: str = ""
    label_selector: LabelSelector | None = None
    min_domains: Count | None = None
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: tuple[str, ...] = ()

    @property
    def hard(self) -> bool:
        return self.when_unsatisfiable == "DoNotSchedule"


class Named(Part, frozen=True, gc=False):
    """An entry of which podplan reads only the name."""

    name: str = ""


class Present(Part, frozen=True, gc=False):
    """An object of which podplan reads only whether it is there."""


class PodResourceClaim(Part, frozen=True, gc=False):
    """One entry of `resourceClaims`, which names either a claim or a template."""

    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class ClaimSource(Part, frozen=True, gc=False):
    claim_name: str = ""


class ImageSource(Part, frozen=True, gc=False):
    reference: str = ""


class DiskSource(Part, frozen=True):
    """The fields that identify an EBS, GCE, Azure, Cinder, iSCSI or RBD disk."""

    volume_id: str = field(default="", name="volumeID")
    pd_name: str = ""
    disk_uri: str = field(default="", name="diskURI")
    iqn: str = ""
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str = ""
    read_only: bool = False


class Volume(Part, frozen=True, gc=False):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None
    empty_dir: Present | None = None
    image: ImageSource | None = None
    aws_elastic_block_store: DiskSource | None = None
    gce_persistent_disk: DiskSource | None = None
    azure_disk: DiskSource | None = None
    cinder: DiskSource | None = None
    iscsi: DiskSource | None = None
    rbd: DiskSource | None = None

    @property
    def affects_placement(self) -> bool:
        """True if the volume has a source that podplan reads. A ConfigMap or a Secret, for example, has none."""
        return self != Volume(name=self.name)


class SchedulingGroup(Part, frozen=True, gc=False):
    pod_group_name: str = ""


class WorkloadReference(Part, frozen=True, gc=False):
    """How a pod names its group in 1.35."""

    name: str = ""
    pod_group: str = ""
    pod_group_replica_key: str = ""


class PodSpec(Part, frozen=True, weakref=True):
    """A pod's spec, which replicas share. `node_name` is set only in templates: a pod's node is `Pod.node`."""

    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: dict[str, Quantity] = {}
    node_name: str = ""
    node_selector: Labels = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    priority: Int32 | None = None
    priority_class_name: str = ""
    preemption_policy: str = ""
    runtime_class_name: str = ""
    scheduler_name: str = DEFAULT_SCHEDULER
    scheduling_gates: tuple[Named, ...] = ()
    scheduling_group: SchedulingGroup | None = None
    workload_ref: WorkloadReference | None = None
    resource_claims: tuple[PodResourceClaim, ...] = ()
    readiness_gates: tuple[Present, ...] = ()
    os: Named | None = None
    host_network: bool = False
    host_users: bool = True
    restart_policy: str = "Always"
    active_deadline_seconds: Int64 | None = None
    termination_grace_period_seconds: Int64 = 30

    @property
    def sidecars(self) -> tuple[Container, ...]:
        """The init containers that keep running, because their `restartPolicy` is Always."""
        return tuple(container for container in self.init_containers if container.restart_policy == "Always")

    @property
    def named_claims(self) -> list[str]:
        """The claims that the volumes refer to by name, which leaves out those of ephemeral volumes."""
        return [volume.persistent_volume_claim.claim_name for volume in self.volumes if volume.persistent_volume_claim]
