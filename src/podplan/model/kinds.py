"""The table of the kinds that podplan reads.

It is used for decoding, snapshots, `--live`, the live scheduler, and the warnings about kinds that a dump leaves out.
"""

from typing import NamedTuple

from podplan.model import devices, kueue, podgroups, policies, storage, workloads
from podplan.model.base import Object
from podplan.model.configuration import SchedulerConfiguration
from podplan.model.custom_kinds import WorkloadAdapter
from podplan.model.documents import group_kind
from podplan.model.nodes import Node
from podplan.model.pods import Pod


class ApiKind(NamedTuple):
    """A kind that podplan reads, and where the API serves it."""

    api_version: str
    kind: str
    plural: str
    if_missing: str
    """The end of the warning that is given if a cluster refuses to list it."""
    object_class: type[Object] = Object
    """The class that it is decoded as. A plain Object has only metadata and the document."""
    watched: bool = False
    """Whether the live scheduler watches it."""

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def group_kind(self) -> str:
        return group_kind(self.api_version, self.kind)

    @property
    def path(self) -> str:
        return f"/{'apis' if self.group else 'api'}/{self.api_version}/{self.plural}"


def _typed(object_class: type[Object], version: str, plural: str, if_missing: str, *, watched: bool = False) -> ApiKind:
    """Return the entry of a kind that has a class, whose KIND gives the name and the group."""
    kind, _, group = object_class.KIND.partition(".")
    return ApiKind(f"{group}/{version}" if group else version, kind, plural, if_missing, object_class, watched)


_INFERRED = "they are inferred from their pods, and their update strategies are guesses"
_IN_ITS_ZONE = "each claim is taken to hold its pod in its present zone"
_ATTACHED = "limits on attached volumes may be missed"
_NO_GANGS = "the pods of a gang are placed one by one"
_NO_QUOTA = "no Job waits for Kueue's quota"
_DEVICES_FREE = "new pods are placed as if their devices were free"
_SPEC_UNKNOWN = "what these ask of their operator is unknown"
_ADMISSION = "admissionregistration.k8s.io/v1"

POD = _typed(Pod, "v1", "pods", "every node looks empty, so far too much seems to fit", watched=True)
NODE = _typed(Node, "v1", "nodes", "no pod can be placed", watched=True)
SERVICE_ACCOUNT = ApiKind("v1", "ServiceAccount", "serviceaccounts", "no pod is refused for a missing one")
EVENT = ApiKind("v1", "Event", "events", "what an autoscaler said about a Pending pod is not shown")

# Pods come first: whatever they refer to is older than they are, so the later lists have it.
BUILT_IN = (
    POD,
    NODE,
    _typed(policies.Namespace, "v1", "namespaces",
           "namespace selectors see only names, and no Pod Security level applies", watched=True),
    _typed(workloads.ReplicaSet, "v1", "replicasets", _INFERRED, watched=True),
    _typed(workloads.Deployment, "v1", "deployments", _INFERRED),
    _typed(workloads.ControllerRevision, "v1", "controllerrevisions",
           "old revisions are unknown, so none can be restored"),
    _typed(workloads.StatefulSet, "v1", "statefulsets", _INFERRED, watched=True),
    _typed(workloads.DaemonSet, "v1", "daemonsets", _INFERRED),
    _typed(workloads.ReplicationController, "v1", "replicationcontrollers", _INFERRED, watched=True),
    _typed(workloads.Job, "v1", "jobs", "they are inferred from their pods"),
    _typed(workloads.CronJob, "v1", "cronjobs", "the pods that they will make are not considered"),
    _typed(policies.PodDisruptionBudget, "v1", "poddisruptionbudgets",
           "no budget holds back a drain or a preemption", watched=True),
    _typed(policies.PriorityClass, "v1", "priorityclasses", "only the priorities of present pods are known"),
    _typed(policies.RuntimeClass, "v1", "runtimeclasses", "new pods lack their class's overhead and selectors"),
    _typed(policies.LimitRange, "v1", "limitranges",
           "new pods get no default requests, and none is refused for its size"),
    _typed(policies.ResourceQuota, "v1", "resourcequotas", "no pod is refused for a quota"),
    SERVICE_ACCOUNT,
    _typed(policies.Service, "v1", "services", "the default spreading of pods may be scored differently", watched=True),
    _typed(storage.PersistentVolumeClaim, "v1", "persistentvolumeclaims", _IN_ITS_ZONE, watched=True),
    _typed(storage.PersistentVolume, "v1", "persistentvolumes", _IN_ITS_ZONE, watched=True),
    _typed(storage.StorageClass, "v1", "storageclasses", "an unbound claim is taken to be met anywhere", watched=True),
    _typed(storage.CSINode, "v1", "csinodes", _ATTACHED, watched=True),
    _typed(storage.CSIDriver, "v1", "csidrivers", "storage capacity is not checked", watched=True),
    _typed(storage.CSIStorageCapacity, "v1", "csistoragecapacities",
           "a driver that tracks capacity seems to have none"),
    _typed(storage.VolumeAttachment, "v1", "volumeattachments", _ATTACHED, watched=True),
    _typed(policies.HorizontalPodAutoscaler, "v2", "horizontalpodautoscalers", "their bounds are not considered"),
)  # fmt: skip
"""The kinds that every supported version of Kubernetes serves."""

OPTIONAL = (
    _typed(devices.ResourceClaim, "v1", "resourceclaims", "the devices that running pods hold are guessed"),
    _typed(devices.ResourceClaimTemplate, "v1", "resourceclaimtemplates", _DEVICES_FREE),
    _typed(devices.ResourceSlice, "v1", "resourceslices", _DEVICES_FREE),
    _typed(devices.DeviceClass, "v1", "deviceclasses", _DEVICES_FREE),
    _typed(devices.DeviceTaintRule, "v1", "devicetaintrules", "the taints that they give devices are missed"),

    _typed(podgroups.PodGroup, "v1beta1", "podgroups", _NO_GANGS),
    _typed(podgroups.SchedulingWorkload, "v1alpha1", "workloads", _NO_GANGS),
    _typed(podgroups.CoschedulingPodGroup, "v1alpha1", "podgroups", _NO_GANGS),
    _typed(podgroups.VolcanoPodGroup, "v1beta1", "podgroups", _NO_GANGS),
    _typed(kueue.ClusterQueue, "v1beta2", "clusterqueues", _NO_QUOTA),
    _typed(kueue.LocalQueue, "v1beta2", "localqueues", _NO_QUOTA),
    _typed(kueue.ResourceFlavor, "v1beta2", "resourceflavors", _NO_QUOTA),
    _typed(kueue.WorkloadPriorityClass, "v1beta2", "workloadpriorityclasses", "queued Jobs go in order of age"),

    ApiKind("karpenter.sh/v1", "NodePool", "nodepools", "the nodes that Karpenter would add are unknown"),
    ApiKind("karpenter.sh/v1", "NodeClaim", "nodeclaims", "nodes that have drifted from their node class are unknown"),

    ApiKind("argoproj.io/v1alpha1", "Rollout", "rollouts", "a Rollout's replicas and template are unknown"),
    ApiKind("monitoring.coreos.com/v1", "Prometheus", "prometheuses", _SPEC_UNKNOWN),
    ApiKind("monitoring.coreos.com/v1", "Alertmanager", "alertmanagers", _SPEC_UNKNOWN),
    ApiKind("postgresql.cnpg.io/v1", "Cluster", "clusters", _SPEC_UNKNOWN),
    ApiKind("kafka.strimzi.io/v1beta2", "Kafka", "kafkas", _SPEC_UNKNOWN),
    ApiKind("kafka.strimzi.io/v1beta2", "KafkaNodePool", "kafkanodepools", _SPEC_UNKNOWN),
    ApiKind("core.strimzi.io/v1beta2", "StrimziPodSet", "strimzipodsets", _SPEC_UNKNOWN),
    ApiKind("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "elasticsearches", _SPEC_UNKNOWN),
    ApiKind("ray.io/v1", "RayCluster", "rayclusters", _SPEC_UNKNOWN),
    ApiKind("sparkoperator.k8s.io/v1beta2", "SparkApplication", "sparkapplications", _SPEC_UNKNOWN),
    ApiKind("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets", _SPEC_UNKNOWN),
    ApiKind("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "leaderworkersets", _SPEC_UNKNOWN),

    ApiKind("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "verticalpodautoscalers",
            "no warning says that they change requests"),
)  # fmt: skip
"""Custom resources, and kinds behind a feature gate. Each is listed if discovery shows it, in the version shown."""

WEBHOOKS = (
    ApiKind(_ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", "no warning names them"),
    ApiKind(_ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", "no warning names them"),
)

IF_OWNERS_MISSING = "the replicas and templates of these owners are unknown"
"""The `if_missing` of a custom kind that is listed only because it owns pods."""

TYPES: dict[str, type[Object]] = {
    SchedulerConfiguration.KIND: SchedulerConfiguration,
    WorkloadAdapter.KIND: WorkloadAdapter,
    **{kind.group_kind: kind.object_class for kind in (*BUILT_IN, *OPTIONAL) if kind.object_class is not Object},
}
"""The class of each kind that has one, by group and kind: `Deployment.apps`."""
