"""kube-apiserver's defaults by type: its `SetDefaults_*` functions. Those that OpenAPI states are in the schema."""

import re
from collections.abc import Callable
from functools import lru_cache

from podplan.admission import containers
from podplan.model.documents import Json
from podplan.model.policies import NAMESPACE_NAME

_FILE_MODE = {"defaultMode": 0o644}
_TERMINATION = {"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}
_UNLIMITED_RETRIES = 2**31 - 1

CONSTANT: dict[str, Json] = {
    "apps.v1.DaemonSetSpec": {"revisionHistoryLimit": 10},
    "apps.v1.DaemonSetUpdateStrategy": {"type": "RollingUpdate"},
    "apps.v1.DeploymentSpec": {"replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600},
    "apps.v1.DeploymentStrategy": {"type": "RollingUpdate"},
    "apps.v1.ReplicaSetSpec": {"replicas": 1},
    "apps.v1.StatefulSetSpec": {"replicas": 1, "revisionHistoryLimit": 10, "podManagementPolicy": "OrderedReady"},
    "autoscaling.v1.HorizontalPodAutoscalerSpec": {"minReplicas": 1},
    "autoscaling.v2.HorizontalPodAutoscalerSpec": {"minReplicas": 1},
    "batch.v1.CronJobSpec": {
        "concurrencyPolicy": "Allow",
        "suspend": False,
        "successfulJobsHistoryLimit": 3,
        "failedJobsHistoryLimit": 1,
    },
    "core.v1.AzureDiskVolumeSource": {"readOnly": False},
    "core.v1.ConfigMapVolumeSource": _FILE_MODE,
    "core.v1.Container": _TERMINATION,
    "core.v1.DownwardAPIVolumeSource": _FILE_MODE,
    "core.v1.EndpointPort": {"protocol": "TCP"},
    "core.v1.EphemeralContainer": _TERMINATION,
    "core.v1.HTTPGetAction": {"path": "/", "scheme": "HTTP", "port": 0},
    "core.v1.HostPathVolumeSource": {"type": ""},
    "core.v1.NamespaceStatus": {"phase": "Active"},
    "core.v1.ObjectFieldSelector": {"apiVersion": "v1"},
    "core.v1.PersistentVolumeClaimSpec": {"volumeMode": "Filesystem"},
    "core.v1.PersistentVolumeSpec": {"persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem"},
    "core.v1.PodSpec": {
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "terminationGracePeriodSeconds": 30,
    },
    "core.v1.Probe": {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3},
    "core.v1.ProjectedVolumeSource": _FILE_MODE,
    "core.v1.ResourceFieldSelector": {"divisor": "0"},
    "core.v1.Secret": {"type": "Opaque"},
    "core.v1.SecretVolumeSource": _FILE_MODE,
    "core.v1.ServiceAccountTokenProjection": {"expirationSeconds": 3600},
    "core.v1.ServiceSpec": {"type": "ClusterIP", "sessionAffinity": "None"},
    "core.v1.TCPSocketAction": {"port": 0},
    "networking.v1.NetworkPolicyPort": {"protocol": "TCP"},
    "scheduling.v1.PriorityClass": {"preemptionPolicy": "PreemptLowerPriority"},
    "storage.v1.CSIDriverSpec": {
        "attachRequired": True,
        "fsGroupPolicy": "ReadWriteOnceWithFSType",
        "podInfoOnMount": False,
        "requiresRepublish": False,
        "seLinuxMount": False,
        "storageCapacity": False,
    },
    "storage.v1.StorageClass": {"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"},
}
"""By type, the defaults that do not depend on other fields."""


@lru_cache(maxsize=1024)
def _pull_policy(image: str) -> str:
    """Return Always if the image's tag is `latest`, stated or implied, and its reference is well formed."""
    name, _, digest = image.partition("@")
    if digest and not name.endswith(":latest"):
        return "IfNotPresent"
    host, slash, path = name.removesuffix(":latest").partition("/")
    if not (slash and re.fullmatch(r"[A-Za-z0-9.-]+(:[0-9]+)?", host)):
        path = host + slash + path
    return "Always" if re.fullmatch(r"[a-z0-9]+(([./_]|__|-+)[a-z0-9]+)*", path) else "IfNotPresent"


def _container(container: Json) -> None:
    if "imagePullPolicy" not in container:
        container["imagePullPolicy"] = _pull_policy(container.get("image", ""))


def _volume(volume: Json) -> None:
    if len(volume) == 1:  # a name, and no source
        volume["emptyDir"] = {}
    elif "image" in volume:
        volume["image"].setdefault("pullPolicy", _pull_policy(volume["image"].get("reference", "")))


def _pod_spec(spec: Json) -> None:
    spec.setdefault("securityContext", {})
    if account := spec.get("serviceAccountName") or spec.get("serviceAccount"):
        spec["serviceAccountName"] = spec["serviceAccount"] = account


def _pod(pod: Json) -> None:
    """Set the defaults that a Pod gets and a pod template does not."""
    spec = pod["spec"]
    spec.setdefault("enableServiceLinks", True)
    if spec["terminationGracePeriodSeconds"] < 0:
        spec["terminationGracePeriodSeconds"] = 1
    for container in containers.all_containers(spec):
        resources = container["resources"]
        if "limits" in resources:
            resources["requests"] = resources["limits"] | resources.get("requests", {})
        if "hostNetwork" in spec:
            for port in container.get("ports", ()):
                port.setdefault("hostPort", port["containerPort"])
    if spec.get("resources"):
        _pod_level_resources(spec, spec["resources"])


def _pod_level_resources(spec: Json, resources: Json) -> None:
    """Default a pod's own requests and limits from those of its containers."""
    if "limits" not in resources and "requests" not in resources:
        return
    for name, total in containers.total(spec, "limits").items():
        if name.startswith("hugepages-") and name not in resources.get("requests", {}):
            resources.setdefault("limits", {}).setdefault(name, total)
    if "limits" in resources:
        summed = {
            name: total for name, total in containers.total(spec, "requests").items() if name in ("cpu", "memory")
        }
        limits = {name: limit for name, limit in resources["limits"].items() if containers.is_pod_level(name)}
        if requests := limits | summed | resources.get("requests", {}):
            resources["requests"] = requests


def _rolling_update(**parameters: int | str) -> Callable[[Json], None]:
    """Return a function that gives a RollingUpdate strategy these default parameters."""

    def fill(strategy: Json) -> None:
        if strategy["type"] == "RollingUpdate":
            strategy["rollingUpdate"] = parameters | strategy.get("rollingUpdate", {})

    return fill


def _stateful_set_spec(spec: Json) -> None:
    strategy = spec["updateStrategy"]
    if "type" not in strategy:
        strategy["type"] = "RollingUpdate"
        strategy.setdefault("rollingUpdate", {})
    if strategy["type"] == "RollingUpdate" and "rollingUpdate" in strategy:
        strategy["rollingUpdate"].setdefault("partition", 0)
    retention = "persistentVolumeClaimRetentionPolicy"
    spec[retention] = {"whenDeleted": "Retain", "whenScaled": "Retain"} | spec.get(retention, {})
    for claim in spec.get("volumeClaimTemplates", ()):
        claim.update(apiVersion="v1", kind="PersistentVolumeClaim")
        claim.setdefault("status", {}).setdefault("phase", "Pending")


def _inherit_labels(owner: Json) -> None:
    """Give a workload that has no labels those of its pod template."""
    labels = owner["spec"].get("template", {}).get("metadata", {}).get("labels")
    if labels:
        owner["metadata"].setdefault("labels", labels.copy())


def _replication_controller(controller: Json) -> None:
    _inherit_labels(controller)
    spec = controller["spec"]
    if labels := spec.get("template", {}).get("metadata", {}).get("labels"):
        spec.setdefault("selector", labels.copy())


def _job(job: Json) -> None:
    """Set the defaults that a Job gets and a CronJob's template does not."""
    _inherit_labels(job)
    spec = job["spec"]
    if "parallelism" not in spec:
        spec["parallelism"] = 1
        spec.setdefault("completions", 1)
    spec.setdefault("backoffLimit", _UNLIMITED_RETRIES if "backoffLimitPerIndex" in spec else 6)
    spec.setdefault("completionMode", "NonIndexed")
    spec.setdefault("suspend", False)
    spec.setdefault("manualSelector", False)
    spec.setdefault("podReplacementPolicy", "Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed")
    for rule in spec.get("podFailurePolicy", {}).get("rules", ()):
        for pattern in rule.get("onPodConditions", ()):
            pattern.setdefault("status", "True")


def _service_spec(spec: Json) -> None:
    if spec["sessionAffinity"] == "None":
        spec.pop("sessionAffinityConfig", None)
    elif spec["sessionAffinity"] == "ClientIP":
        spec.setdefault("sessionAffinityConfig", {}).setdefault("clientIP", {}).setdefault("timeoutSeconds", 10800)
    for port in spec.get("ports", ()):
        port["targetPort"] = port.get("targetPort") or port["port"]
    if spec["type"] in ("NodePort", "LoadBalancer") or (spec["type"] == "ClusterIP" and "externalIPs" in spec):
        spec.setdefault("externalTrafficPolicy", "Cluster")
    if spec["type"] != "ExternalName":
        spec.setdefault("internalTrafficPolicy", "Cluster")
    if spec["type"] == "LoadBalancer":
        spec.setdefault("allocateLoadBalancerNodePorts", True)


def _limit_range_item(item: Json) -> None:
    if item["type"] == "Container":
        limits = item.get("max", {}) | item.get("default", {})
        requests = item.get("min", {}) | limits | item.get("defaultRequest", {})
        if limits:
            item["default"] = limits
        if requests:
            item["defaultRequest"] = requests


def _namespace(namespace: Json) -> None:
    metadata = namespace["metadata"]
    if "name" in metadata:
        metadata.setdefault("labels", {})[NAMESPACE_NAME] = metadata["name"]


def _node_status(status: Json) -> None:
    if "capacity" in status:
        status.setdefault("allocatable", status["capacity"].copy())


def _secret(secret: Json) -> None:
    from base64 import b64encode

    for key, text in secret.pop("stringData", {}).items():
        secret.setdefault("data", {})[key] = b64encode(text.encode(errors="replace")).decode()


def _autoscaler_spec(spec: Json) -> None:
    target = {"type": "Utilization", "averageUtilization": 80}
    spec.setdefault("metrics", [{"type": "Resource", "resource": {"name": "cpu", "target": target}}])


def _role_binding(binding: Json) -> None:
    group = "rbac.authorization.k8s.io"
    binding["roleRef"]["apiGroup"] = binding["roleRef"].get("apiGroup") or group
    for subject in binding.get("subjects", ()):
        if subject["kind"] in ("User", "Group"):
            subject.setdefault("apiGroup", group)


def _network_policy_spec(spec: Json) -> None:
    spec.setdefault("policyTypes", ["Ingress", "Egress"] if "egress" in spec else ["Ingress"])


def _device_request(request: Json) -> None:
    if "deviceClassName" in request and request.setdefault("allocationMode", "ExactCount") == "ExactCount":
        request.setdefault("count", 1)


COMPUTED: dict[str, Callable[[Json], object]] = {
    "apps.v1.DaemonSetUpdateStrategy": _rolling_update(maxUnavailable=1, maxSurge=0),
    "apps.v1.DeploymentStrategy": _rolling_update(maxUnavailable="25%", maxSurge="25%"),
    "apps.v1.StatefulSetSpec": _stateful_set_spec,
    "autoscaling.v2.HorizontalPodAutoscalerSpec": _autoscaler_spec,
    "batch.v1.Job": _job,
    "core.v1.Container": _container,
    "core.v1.EphemeralContainer": _container,
    "core.v1.LimitRangeItem": _limit_range_item,
    "core.v1.Namespace": _namespace,
    "core.v1.NodeStatus": _node_status,
    "core.v1.Pod": _pod,
    "core.v1.PodSpec": _pod_spec,
    "core.v1.ReplicationController": _replication_controller,
    "core.v1.Secret": _secret,
    "core.v1.ServiceSpec": _service_spec,
    "core.v1.Volume": _volume,
    "networking.v1.NetworkPolicySpec": _network_policy_spec,
    "rbac.v1.ClusterRoleBinding": _role_binding,
    "rbac.v1.RoleBinding": _role_binding,
    **{
        f"resource.{version}.{name}": _device_request
        for version in ("v1", "v1beta2", "v1beta1", "v1alpha3")
        for name in ("DeviceRequest", "DeviceSubRequest", "ExactDeviceRequest")
    },
    "storage.v1.CSIDriverSpec": lambda spec: spec.setdefault("volumeLifecycleModes", ["Persistent"]),
}
"""By type, a function that sets the defaults that depend on other fields. Nested values have theirs already."""
