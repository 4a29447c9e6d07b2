"""Finds the custom resources that may make pods which podplan does not place."""

from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.controllers.workloads.operators import registry
from podplan.controllers.workloads.operators.state import UNREADABLE
from podplan.model.base import Object
from podplan.model.kinds import TYPES
from podplan.model.view import AssumptionName

_GROUPS_WITHOUT_PODS = (
    "podplan.dev", "karpenter.sh", "karpenter.k8s.aws", "karpenter.azure.com", "karpenter.kwok.sh", "kueue.x-k8s.io",
    "scheduling.x-k8s.io", "scheduling.volcano.sh", "cert-manager.io", "networking.istio.io", "security.istio.io",
    "telemetry.istio.io", "linkerd.io", "traefik.io", "traefik.containo.us", "konghq.com", "projectcontour.io",
    "cilium.io", "projectcalico.org", "metallb.io", "kyverno.io", "gatekeeper.sh", "external-secrets.io", "k8s.aws",
    "gke.io", "services.k8s.aws", "cnrm.cloud.google.com",
)  # fmt: skip
_KINDS_WITHOUT_PODS = (
    "Authentication", "Binding", "Class", "Config", "Configuration", "Dashboard", "Datasource", "Monitor", "Policy",
    "Probe", "Project", "Role", "Route", "Rule", "ScaledObject", "Secret", "Template", "Topic", "User",
)  # fmt: skip
"""The ends of the names of kinds that only configure something."""
_OTHERS_WITHOUT_PODS = (
    "Backup.postgresql.cnpg.io", "ScheduledBackup.postgresql.cnpg.io", "Database.postgresql.cnpg.io",
    "Publication.postgresql.cnpg.io", "Subscription.postgresql.cnpg.io", "ImageCatalog.postgresql.cnpg.io",
    "ClusterImageCatalog.postgresql.cnpg.io", "KafkaConnector.kafka.strimzi.io", "KafkaRebalance.kafka.strimzi.io",
)  # fmt: skip
_GROUPS_WITH_PODS = ("sparkoperator.k8s.io", "nvidia.com", "amd.com", "mellanox.com", "serving.knative.dev")
"""Their names mislead: NVIDIA's ClusterPolicy, AMD's DeviceConfig and Knative's Configuration all make pods."""


def _may_make_pods(kind: str) -> bool:
    """Return False for a built-in kind, and for a custom one that is known to make no pods."""
    name, _, group = kind.partition(".")
    if group in _GROUPS_WITH_PODS:
        return True
    is_built_in = "." not in group or group.endswith(".k8s.io")
    if is_built_in or kind in TYPES or kind in _OTHERS_WITHOUT_PODS or name.endswith(_KINDS_WITHOUT_PODS):
        return False
    return not any(group == known or group.endswith(f".{known}") for known in _GROUPS_WITHOUT_PODS)


def _why_not_checked(plane: ControlPlane, resource: Object) -> str | None:
    if cause := UNREADABLE(plane).get(ref_of(resource)):
        return f"it cannot be read: {cause}"
    # What a resource of the dump has made is in the dump too. Only pods that it owns itself go unreplaced.
    if type(resource) is not Object or not (resource.version or plane.store.pods_of(resource)):
        return None
    if registry.adapter_for(plane.store, resource) is None:
        return "it may make pods, and podplan has no adapter for it"
    if AssumptionName.CUSTOM_OWNERS in plane.assumptions.without:
        return f"--without {AssumptionName.CUSTOM_OWNERS} leaves its pods out"
    return None


def not_checked(plane: ControlPlane) -> dict[Ref, str]:
    """Return the resources whose pods are unknown, each with the reason."""
    resources = (obj for kind in filter(_may_make_pods, plane.store.kinds()) for obj in plane.store.list_kind(kind))
    reasons = {ref_of(resource): _why_not_checked(plane, resource) for resource in resources}
    return {ref: reason for ref, reason in reasons.items() if reason}
