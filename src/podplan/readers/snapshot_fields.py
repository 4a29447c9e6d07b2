"""The allow-list of a snapshot: the text that podplan reads, and that therefore stays readable.

Numbers, booleans, quantities, times and the fields that the API declares as enums need no entry.
"""

from functools import cache

from podplan.model import schema
from podplan.model.podspec import APPARMOR_ANNOTATION, SECCOMP_ANNOTATION
from podplan.model.schema import Field

# By the last part of the type's OpenAPI name.
_TEXT_FIELDS = {
    # Identity and references
    "ObjectMeta": "name generateName namespace uid resourceVersion labels finalizers",
    "OwnerReference": "apiVersion kind name uid",
    "ObjectReference": "apiVersion kind name namespace uid",
    "CrossVersionObjectReference": "apiVersion kind name",
    "LabelSelector": "matchLabels",
    "LabelSelectorRequirement": "key operator values",
    "NamespaceSpec": "finalizers",
    # Pods
    "PodSpec": "nodeName nodeSelector priorityClassName runtimeClassName schedulerName hostname subdomain "
    "serviceAccount serviceAccountName",
    "NodeSelectorRequirement": "key values",
    "PodAffinityTerm": "namespaces topologyKey matchLabelKeys mismatchLabelKeys",
    "TopologySpreadConstraint": "topologyKey matchLabelKeys",
    "Toleration": "key value",
    "PodOS": "name",
    "PodReadinessGate": "conditionType",
    "PodSchedulingGate": "name",
    "PodResourceClaim": "name resourceClaimName resourceClaimTemplateName",
    "ResourceClaim": "name request",
    "Container": "name image restartPolicy",
    "ContainerRestartRule": "action",
    "EphemeralContainer": "name image",
    "ContainerPort": "name hostIP",
    "HTTPGetAction": "port",
    "TCPSocketAction": "port",
    "VolumeMount": "name",
    "Capabilities": "add drop",
    "SELinuxOptions": "type",
    "Sysctl": "name",
    "PodStatus": "nominatedNodeName podIP reason message",
    "ContainerStatus": "name",
    "ContainerStateWaiting": "reason",
    "ContainerStateTerminated": "reason",
    # Nodes
    "Taint": "key value",
    "ContainerImage": "names",
    "NodeStatus": "declaredFeatures",
    "NodeSystemInfo": "kubeletVersion",
    # Workloads
    "RollingUpdateDeployment": "maxSurge maxUnavailable",
    "RollingUpdateDaemonSet": "maxSurge maxUnavailable",
    "RollingUpdateStatefulSetStrategy": "maxUnavailable",
    "ReplicationControllerSpec": "selector",
    "StatefulSetSpec": "serviceName",
    "StatefulSetStatus": "currentRevision updateRevision",
    "StatefulSetPersistentVolumeClaimRetentionPolicy": "whenDeleted whenScaled",
    "JobSpec": "managedBy",
    "JobStatus": "completedIndexes failedIndexes",
    "PodFailurePolicyOnExitCodesRequirement": "containerName",
    "PodFailurePolicyOnPodConditionsPattern": "type status",
    "SuccessPolicyRule": "succeededIndexes",
    "CronJobSpec": "schedule timeZone",
    # Policies and Services
    "PodDisruptionBudgetSpec": "minAvailable maxUnavailable",
    "Scheduling": "nodeSelector",
    "LimitRangeItem": "type",
    "ResourceQuotaSpec": "scopes",
    "ScopedResourceSelectorRequirement": "values",
    "ServiceSpec": "selector clusterIP",
    "ServicePort": "name targetPort",
    "MetricSpec": "type",
    "MetricTarget": "type",
    "ResourceMetricSource": "name",
    "HPAScalingRules": "selectPolicy",
    "HPAScalingPolicy": "type",
    # Storage
    "Volume": "name",
    "EmptyDirVolumeSource": "medium",
    "PersistentVolumeClaimVolumeSource": "claimName",
    "ImageVolumeSource": "reference",
    "AWSElasticBlockStoreVolumeSource": "volumeID",
    "AzureDiskVolumeSource": "diskURI",
    "CinderVolumeSource": "volumeID",
    "CinderPersistentVolumeSource": "volumeID",
    "GCEPersistentDiskVolumeSource": "pdName",
    "ISCSIVolumeSource": "iqn",
    "RBDVolumeSource": "monitors pool image",
    "CSIPersistentVolumeSource": "driver volumeHandle",
    "PersistentVolumeClaimSpec": "accessModes storageClassName volumeName",
    "PersistentVolumeClaimStatus": "accessModes",
    "PersistentVolumeSpec": "accessModes storageClassName",
    "StorageClass": "provisioner",
    "TopologySelectorLabelRequirement": "key values",
    "CSINodeDriver": "name topologyKeys",
    "CSIDriverSpec": "fsGroupPolicy volumeLifecycleModes",
    "CSIStorageCapacity": "storageClassName",
    "VolumeAttachmentSpec": "attacher nodeName",
    "VolumeAttachmentSource": "persistentVolumeName",
    # Gangs and Kueue
    "PodSchedulingGroup": "podGroupName",
    "WorkloadReference": "name podGroup podGroupReplicaKey",
    "PodGroup": "name",
    "PodGroupSpec": "parentCompositePodGroupName",
    "ClusterQueueSpec": "queueingStrategy stopPolicy cohort cohortName",
    "QueuePreemption": "withinClusterQueue",
    "ResourceGroup": "coveredResources",
    "FlavorResources": "name",
    "FlavorResource": "name",
    "LocalQueueSpec": "clusterQueue stopPolicy",
    "ResourceFlavorSpec": "nodeLabels",
    # Devices
    "PodResourceClaimStatus": "name resourceClaimName",
    "DeviceClassSpec": "extendedResourceName",
    "CELDeviceSelector": "expression",
    "ResourceSliceSpec": "driver nodeName",
    "ResourcePool": "name",
    "Device": "name nodeName attributes capacity bindingConditions",
    "BasicDevice": "nodeName attributes capacity bindingConditions",
    "DeviceAttribute": "string version strings versions",
    "DeviceTaintSelector": "driver pool device deviceClassName",
    "CounterSet": "name counters",
    "DeviceCounterConsumption": "counterSet counters",
    "DeviceTaint": "key value",
    "DeviceToleration": "key value",
    "DeviceRequest": "name deviceClassName allocationMode",
    "ExactDeviceRequest": "deviceClassName allocationMode",
    "DeviceSubRequest": "name deviceClassName allocationMode",
    "DeviceConstraint": "requests matchAttribute distinctAttribute",
    "DeviceRequestAllocationResult": "request driver pool device shareID",
    "ResourceClaimConsumerReference": "apiGroup resource name uid",
    # Autoscalers
    "Event": "type reason message reportingComponent",
    "EventSource": "component",
    "NodePoolMetadata": "labels",
    "NodePoolRequirement": "key operator values",
    "NodePoolDisruption": "consolidationPolicy consolidateAfter",
    "NodePoolBudget": "nodes reasons schedule duration",
    "NodeClassReference": "group kind name",
    "NodeClaimSpec": "expireAfter terminationGracePeriod",
    "NodeClaimStatus": "nodeName",
}
_CONDITION_FIELDS = ("type", "status", "reason")
READ_MESSAGES = (
    ("PodCondition", "PodScheduled"),  # the scheduler's reasons
    ("DeploymentCondition", "Progressing"),  # it names the ReplicaSet whose deadline runs
    ("JobCondition", "FailureTarget"),  # these two become the Job's final condition
    ("JobCondition", "SuccessCriteriaMet"),
)
"""The conditions whose message is kept. Another may quote anything, such as a webhook's reason for a refusal."""
_NOT_TEXT = ("boolean", "int32", "int64", "double", ".Quantity", ".Time", ".MicroTime")

_ANNOTATIONS = frozenset(
    {
        "alpha.jobset.sigs.k8s.io/exclusive-topology",
        "batch.kubernetes.io/job-completion-index",
        "batch.kubernetes.io/job-index-failure-count",
        "batch.kubernetes.io/job-index-ignored-failure-count",
        "cluster-autoscaler.kubernetes.io/safe-to-evict",
        "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes",
        "cluster-autoscaler.kubernetes.io/scale-down-disabled",
        "cnpg.io/hibernation",
        "config.linkerd.io/proxy-cpu-limit",
        "config.linkerd.io/proxy-cpu-request",
        "config.linkerd.io/proxy-ephemeral-storage-limit",
        "config.linkerd.io/proxy-ephemeral-storage-request",
        "config.linkerd.io/proxy-memory-limit",
        "config.linkerd.io/proxy-memory-request",
        "controller.kubernetes.io/pod-deletion-cost",
        "descheduler.alpha.kubernetes.io/evict",
        "descheduler.alpha.kubernetes.io/prefer-no-eviction",
        "deployment.kubernetes.io/desired-replicas",
        "deployment.kubernetes.io/max-replicas",
        "deployment.kubernetes.io/revision",
        "deprecated.daemonset.template.generation",
        "helm.sh/hook",
        "helm.sh/hook-delete-policy",
        "inject.istio.io/templates",
        "karpenter.sh/do-not-disrupt",
        "karpenter.sh/nodepool-hash",
        "karpenter.sh/nodepool-hash-version",
        "kubernetes.io/config.mirror",
        "kueue.x-k8s.io/job-min-parallelism",
        "leaderworkerset.sigs.k8s.io/exclusive-topology",
        "linkerd.io/inject",
        "meta.helm.sh/release-name",
        "meta.helm.sh/release-namespace",
        "pv.kubernetes.io/bind-completed",
        "pv.kubernetes.io/provisioned-by",
        "resource.kubernetes.io/extended-resource-claim",
        "resource.kubernetes.io/pod-claim-name",
        "scheduler.alpha.kubernetes.io/defaultTolerations",
        "scheduler.alpha.kubernetes.io/node-selector",
        "scheduler.alpha.kubernetes.io/tolerationsWhitelist",
        "scheduling.k8s.io/group-name",
        "scheduling.volcano.sh/group-min-member",
        "seccomp.security.alpha.kubernetes.io/pod",
        "sidecar.istio.io/inject",
        "sidecar.istio.io/proxyCPU",
        "sidecar.istio.io/proxyCPULimit",
        "sidecar.istio.io/proxyMemory",
        "sidecar.istio.io/proxyMemoryLimit",
        "storage.alpha.kubernetes.io/migrated-plugins",
        "storageclass.beta.kubernetes.io/is-default-class",
        "storageclass.kubernetes.io/is-default-class",
        "volcano.sh/task-spec",
        "strimzi.io/node-pools",
        "volume.beta.kubernetes.io/storage-class",
        "volume.kubernetes.io/selected-node",
    }
)
AUTOSCALER_ANNOTATIONS = "cluster-autoscaler.kubernetes.io/"
"""Any key with this prefix shows that the cluster autoscaler runs, so the key is kept even if its value is not."""

OBJECT_META = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"
POD_TEMPLATE = "io.k8s.api.core.v1.PodTemplateSpec"

KeptFields = dict[str, "KeptFields | str"]
"""The fields of a custom resource that an adapter reads. Each has its own fields, an API type's name, or AS_IT_IS."""
AS_IT_IS = ""

# The types that have no published schema, with only the fields that podplan reads.
PARTIAL_TYPES = {
    "CustomObject": {"metadata": OBJECT_META, "spec": "CustomSpec"},
    "CustomSpec": {
        "replicas": "int32",
        "minReadySeconds": "int32",
        "selector": "io.k8s.apimachinery.pkg.apis.meta.v1.LabelSelector",
        "template": POD_TEMPLATE,
        "workloadRef": "io.k8s.api.autoscaling.v2.CrossVersionObjectReference",
    },
    "NodePool": {"metadata": OBJECT_META, "spec": "NodePoolSpec", "status": "NodePoolStatus"},
    "NodePoolStatus": {"conditions": "[]io.k8s.apimachinery.pkg.apis.meta.v1.Condition"},
    "NodePoolSpec": {
        "template": "NodePoolTemplate",
        "disruption": "NodePoolDisruption",
        **dict.fromkeys(("weight", "replicas"), "int32"),
        "limits": "map[string]io.k8s.apimachinery.pkg.api.resource.Quantity",
    },
    "NodePoolTemplate": {"metadata": "NodePoolMetadata", "spec": "NodeClaimSpec"},
    "NodePoolMetadata": {"labels": "map[string]string"},
    "NodeClaimSpec": {
        **dict.fromkeys(("taints", "startupTaints"), "[]io.k8s.api.core.v1.Taint"),
        **dict.fromkeys(("expireAfter", "terminationGracePeriod"), "string"),
        "requirements": "[]NodePoolRequirement",
        "nodeClassRef": "NodeClassReference",
    },
    "NodePoolRequirement": {"key": "string", "operator": "string", "values": "[]string", "minValues": "int32"},
    "NodeClassReference": dict.fromkeys(("group", "kind", "name"), "string"),
    "NodePoolDisruption": {
        "consolidationPolicy": "string",
        "consolidateAfter": "string",
        "budgets": "[]NodePoolBudget",
    },
    "NodePoolBudget": {"nodes": "string", "reasons": "[]string", "schedule": "string", "duration": "string"},
    "NodeClaim": {"metadata": OBJECT_META, "spec": "NodeClaimSpec", "status": "NodeClaimStatus"},
    "NodeClaimStatus": {
        "nodeName": "string",
        "lastPodEventTime": "io.k8s.apimachinery.pkg.apis.meta.v1.Time",
        "conditions": "[]io.k8s.apimachinery.pkg.apis.meta.v1.Condition",
    },
    "CustomPodGroup": {"metadata": OBJECT_META, "spec": "CustomPodGroupSpec"},
    "CustomPodGroupSpec": {
        "minMember": "int32",
        "minTaskMember": "map[string]int32",
        "minResources": "map[string]io.k8s.apimachinery.pkg.api.resource.Quantity",
        "networkTopology": "Unread",
        "subGroupPolicy": "[]Unread",
    },
    "ClusterQueue": {"metadata": OBJECT_META, "spec": "ClusterQueueSpec", "status": "ClusterQueueStatus"},
    "ClusterQueueSpec": {
        **dict.fromkeys(("queueingStrategy", "stopPolicy", "cohort", "cohortName"), "string"),
        "resourceGroups": "[]ResourceGroup",
        "namespaceSelector": "io.k8s.apimachinery.pkg.apis.meta.v1.LabelSelector",
        "preemption": "QueuePreemption",
        "admissionChecks": "[]string",
        "admissionChecksStrategy": "Unread",
    },
    "ClusterQueueStatus": {"flavorsReservation": "[]FlavorResources"},
    "QueuePreemption": {"withinClusterQueue": "string"},
    "ResourceGroup": {"coveredResources": "[]string", "flavors": "[]FlavorResources"},
    "FlavorResources": {"name": "string", "resources": "[]FlavorResource"},
    "FlavorResource": {
        "name": "string",
        **dict.fromkeys(("nominalQuota", "borrowingLimit", "total"), "io.k8s.apimachinery.pkg.api.resource.Quantity"),
    },
    "LocalQueue": {"metadata": OBJECT_META, "spec": "LocalQueueSpec"},
    "LocalQueueSpec": {"clusterQueue": "string", "stopPolicy": "string"},
    "ResourceFlavor": {"metadata": OBJECT_META, "spec": "ResourceFlavorSpec"},
    "ResourceFlavorSpec": {
        "nodeLabels": "map[string]string",
        "nodeTaints": "[]io.k8s.api.core.v1.Taint",
        "tolerations": "[]io.k8s.api.core.v1.Toleration",
        "topologyName": "string",
    },
    "WorkloadPriorityClass": {"metadata": OBJECT_META, "value": "int32"},
    "RevisionData": {"spec": "RevisionSpec"},
    "RevisionSpec": {"template": POD_TEMPLATE},
}
TYPE_BY_KIND = {
    "PodGroup.scheduling.x-k8s.io": "CustomPodGroup",
    "PodGroup.scheduling.volcano.sh": "CustomPodGroup",
    "ClusterQueue.kueue.x-k8s.io": "ClusterQueue",
    "LocalQueue.kueue.x-k8s.io": "LocalQueue",
    "ResourceFlavor.kueue.x-k8s.io": "ResourceFlavor",
    "WorkloadPriorityClass.kueue.x-k8s.io": "WorkloadPriorityClass",
    "NodePool.karpenter.sh": "NodePool",
    "NodeClaim.karpenter.sh": "NodeClaim",
}
"""The partial type of each kind that has no published schema. Any other such kind is a `CustomObject`."""


@cache
def fields_of(type_name: str) -> dict[str, Field]:
    """Return the fields of a built-in or partial type. A scalar type has none."""
    if type_name in PARTIAL_TYPES:
        return {name: Field(field_type) for name, field_type in PARTIAL_TYPES[type_name].items()}
    if type_name.startswith("io.k8s."):
        return schema.definition(type_name).fields
    return {}


@cache
def allowed_fields(type_name: str) -> frozenset[str]:
    """Return the fields of a type whose values a snapshot keeps as they are."""
    fields = fields_of(type_name)
    allowed = set(_TEXT_FIELDS.get(type_name.rpartition(".")[2], "").split())
    allowed.update(name for name, field in fields.items() if field.enum or field.type.endswith(_NOT_TEXT))
    if type_name.endswith("Condition"):
        allowed.update(_CONDITION_FIELDS)
    if "metadata" in fields and "apiVersion" in fields:
        allowed.update(("apiVersion", "kind"))
    return frozenset(allowed)


def is_allowed_annotation(key: str) -> bool:
    return key in _ANNOTATIONS or key.startswith(("podplan.dev/", APPARMOR_ANNOTATION, SECCOMP_ANNOTATION))
