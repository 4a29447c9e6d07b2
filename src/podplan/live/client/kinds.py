"""The kinds that bear on placement, and what an answer misses without each."""

from typing import NamedTuple

from podplan.model.documents import group_kind


class ApiKind(NamedTuple):
    """A kind to list, and where the API serves it."""

    api_version: str
    kind: str
    plural: str
    missed: str
    """What answers miss if the cluster will not list it."""

    @property
    def group_kind(self) -> str:
        return group_kind(self.api_version, self.kind)

    @property
    def path(self) -> str:
        return f"/{'apis' if '/' in self.api_version else 'api'}/{self.api_version}/{self.plural}"


_INFERRED = "they are inferred from their pods, and their update strategies are guesses"
_IN_ITS_ZONE = "each claim is taken to hold its pod in its present zone"
_ATTACHED = "limits on attached volumes may be missed"
_STORAGE, _ADMISSION = "storage.k8s.io/v1", "admissionregistration.k8s.io/v1"

POD = ApiKind("v1", "Pod", "pods", "every node looks empty, so far too much seems to fit")
NODE = ApiKind("v1", "Node", "nodes", "no pod can be placed")
SERVICE_ACCOUNT = ApiKind("v1", "ServiceAccount", "serviceaccounts", "no pod is refused for a missing one")
EVENT = ApiKind("v1", "Event", "events", "what an autoscaler said about a Pending pod is not shown")

# Pods come first: whatever they refer to is older than they are, so the later lists have it.
BUILT_IN = (
    POD,
    NODE,
    ApiKind("v1", "Namespace", "namespaces", "namespace selectors see only names, and no Pod Security level applies"),
    ApiKind("apps/v1", "ReplicaSet", "replicasets", _INFERRED),
    ApiKind("apps/v1", "Deployment", "deployments", _INFERRED),
    ApiKind("apps/v1", "ControllerRevision", "controllerrevisions",
         "old revisions are unknown, so none can be restored"),
    ApiKind("apps/v1", "StatefulSet", "statefulsets", _INFERRED),
    ApiKind("apps/v1", "DaemonSet", "daemonsets", _INFERRED),
    ApiKind("v1", "ReplicationController", "replicationcontrollers", _INFERRED),
    ApiKind("batch/v1", "Job", "jobs", "they are inferred from their pods"),
    ApiKind("batch/v1", "CronJob", "cronjobs", "the pods that they will make are not considered"),
    ApiKind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", "no budget holds back a drain or a preemption"),
    ApiKind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses",
         "only the priorities of present pods are known"),
    ApiKind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", "new pods lack their class's overhead and selectors"),
    ApiKind("v1", "LimitRange", "limitranges", "new pods get no default requests, and none is refused for its size"),
    ApiKind("v1", "ResourceQuota", "resourcequotas", "no pod is refused for a quota"),
    SERVICE_ACCOUNT,
    ApiKind("v1", "Service", "services", "the default spreading of pods may be scored differently"),
    ApiKind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", _IN_ITS_ZONE),
    ApiKind("v1", "PersistentVolume", "persistentvolumes", _IN_ITS_ZONE),
    ApiKind(_STORAGE, "StorageClass", "storageclasses", "an unbound claim is taken to be met anywhere"),
    ApiKind(_STORAGE, "CSINode", "csinodes", _ATTACHED),
    ApiKind(_STORAGE, "CSIDriver", "csidrivers", "storage capacity is not checked"),
    ApiKind(_STORAGE, "CSIStorageCapacity", "csistoragecapacities", "a driver that tracks capacity seems to have none"),
    ApiKind(_STORAGE, "VolumeAttachment", "volumeattachments", _ATTACHED),
    ApiKind("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", "their bounds are not considered"),
)  # fmt: skip

WEBHOOKS = (
    ApiKind(_ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", "no warning names them"),
    ApiKind(_ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", "no warning names them"),
)

ADD_ONS = {
    ("karpenter.sh", "NodePool"): "the nodes that Karpenter would add are unknown",
    ("argoproj.io", "Rollout"): "a Rollout's replicas and template are unknown",
    ("autoscaling.k8s.io", "VerticalPodAutoscaler"): "no warning says that they change requests",
}
"""By group and kind, the custom resources that are listed if the cluster has them, and what answers miss otherwise."""
OWNER_MISSED = "the replicas and templates of these owners are unknown"
