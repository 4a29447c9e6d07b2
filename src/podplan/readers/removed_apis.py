"""API versions that Kubernetes no longer serves. The facts are from its Deprecated API Migration Guide."""

_ADMISSION = "admissionregistration.k8s.io"
_FLOW_CONTROL = "flowcontrol.apiserver.k8s.io"

# The release that removed it, the apiVersion, its kinds, and their apiVersion now.
_REMOVALS = (
    ("1.16", "extensions/v1beta1", "DaemonSet Deployment ReplicaSet", "apps/v1"),
    ("1.16", "extensions/v1beta1", "NetworkPolicy", "networking.k8s.io/v1"),
    ("1.16", "extensions/v1beta1", "PodSecurityPolicy", ""),
    ("1.16", "apps/v1beta1", "Deployment ReplicaSet StatefulSet", "apps/v1"),
    ("1.16", "apps/v1beta2", "DaemonSet Deployment ReplicaSet StatefulSet", "apps/v1"),
    ("1.22", "extensions/v1beta1", "Ingress", "networking.k8s.io/v1"),
    ("1.22", f"{_ADMISSION}/v1beta1", "MutatingWebhookConfiguration", f"{_ADMISSION}/v1"),
    ("1.22", f"{_ADMISSION}/v1beta1", "ValidatingWebhookConfiguration", f"{_ADMISSION}/v1"),
    ("1.22", "apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", "apiextensions.k8s.io/v1"),
    ("1.22", "apiregistration.k8s.io/v1beta1", "APIService", "apiregistration.k8s.io/v1"),
    ("1.22", "certificates.k8s.io/v1beta1", "CertificateSigningRequest", "certificates.k8s.io/v1"),
    ("1.22", "coordination.k8s.io/v1beta1", "Lease", "coordination.k8s.io/v1"),
    ("1.22", "networking.k8s.io/v1beta1", "Ingress IngressClass", "networking.k8s.io/v1"),
    ("1.22", "rbac.authorization.k8s.io/v1beta1", "ClusterRole ClusterRoleBinding", "rbac.authorization.k8s.io/v1"),
    ("1.22", "rbac.authorization.k8s.io/v1beta1", "Role RoleBinding", "rbac.authorization.k8s.io/v1"),
    ("1.22", "scheduling.k8s.io/v1beta1", "PriorityClass", "scheduling.k8s.io/v1"),
    ("1.22", "storage.k8s.io/v1beta1", "CSIDriver CSINode StorageClass VolumeAttachment", "storage.k8s.io/v1"),
    ("1.25", "autoscaling/v2beta1", "HorizontalPodAutoscaler", "autoscaling/v2"),
    ("1.25", "batch/v1beta1", "CronJob", "batch/v1"),
    ("1.25", "discovery.k8s.io/v1beta1", "EndpointSlice", "discovery.k8s.io/v1"),
    ("1.25", "events.k8s.io/v1beta1", "Event", "events.k8s.io/v1"),
    ("1.25", "node.k8s.io/v1beta1", "RuntimeClass", "node.k8s.io/v1"),
    ("1.25", "policy/v1beta1", "PodDisruptionBudget", "policy/v1"),
    ("1.25", "policy/v1beta1", "PodSecurityPolicy", ""),
    ("1.26", "autoscaling/v2beta2", "HorizontalPodAutoscaler", "autoscaling/v2"),
    ("1.27", "storage.k8s.io/v1beta1", "CSIStorageCapacity", "storage.k8s.io/v1"),
    ("1.26", f"{_FLOW_CONTROL}/v1beta1", "FlowSchema PriorityLevelConfiguration", f"{_FLOW_CONTROL}/v1"),
    ("1.29", f"{_FLOW_CONTROL}/v1beta2", "FlowSchema PriorityLevelConfiguration", f"{_FLOW_CONTROL}/v1"),
)


def _message(release: str, api_version: str, kind: str, successor: str) -> str:
    advice = f"use {successor}" if successor else "no apiVersion has this kind now"
    return f"{api_version} {kind} was removed in Kubernetes {release}; {advice}"


REMOVAL_MESSAGES: dict[tuple[str, str], str] = {
    (api_version, kind): _message(release, api_version, kind, successor)
    for release, api_version, kinds, successor in _REMOVALS
    for kind in kinds.split()
}
"""The message for each removed apiVersion and kind."""
