"""kube-apiserver's validation, of every field that bears on placement and of the commonplace ones.

A rule sees a decoded document: it has its defaults, and an empty list or map is absent.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module

from podplan.admission import refusals
from podplan.admission.refusals import Faults
from podplan.admission.validation.metadata import check_metadata
from podplan.model import names
from podplan.model.documents import Json, group_kind

Rule = Callable[[Json, Json | None, Faults], None]
"""Checks an object and, on an update, how it differs from the old one."""

# By name, so that a run imports only the rules of the kinds that it meets.
_RULES = {
    "Pod": "pods.check_pod",
    "Deployment.apps": "workloads.check_deployment",
    "ReplicaSet.apps": "workloads.check_replica_set",
    "ReplicationController": "workloads.check_replication_controller",
    "DaemonSet.apps": "workloads.check_daemon_set",
    "StatefulSet.apps": "workloads.check_stateful_set",
    "Job.batch": "jobs.check_job",
    "CronJob.batch": "jobs.check_cron_job",
    "Node": "nodes.check_node",
    "Service": "services.check_service",
    "ConfigMap": "settings.check_settings",
    "Secret": "settings.check_settings",
    "PodDisruptionBudget.policy": "policies.check_budget",
    "PriorityClass.scheduling.k8s.io": "policies.check_priority_class",
    "RuntimeClass.node.k8s.io": "policies.check_runtime_class",
    "HorizontalPodAutoscaler.autoscaling": "policies.check_autoscaler",
    "LimitRange": "limits.check_limit_range",
    "ResourceQuota": "limits.check_quota",
    "PersistentVolumeClaim": "storage.check_claim",
    "PersistentVolume": "storage.check_volume",
    "StorageClass.storage.k8s.io": "storage.check_storage_class",
    "CSINode.storage.k8s.io": "storage.check_csi_node",
    "CSIStorageCapacity.storage.k8s.io": "storage.check_capacity",
}
_NAME_RULES: dict[str, names.NameRule] = {
    "Namespace": names.dns_label,
    "StatefulSet.apps": names.dns_label,
    "Service": names.service_name,
}
_FREELY_NAMED = (
    "Event",
    "IPAddress.networking.k8s.io",
    "PodDisruptionBudget.policy",
    "CertificateSigningRequest.certificates.k8s.io",
    *(f"{kind}.rbac.authorization.k8s.io" for kind in ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")),
)


@cache
def _rules_for(api_version: str, kind: str) -> tuple[names.NameRule, Rule | None]:
    key = group_kind(api_version, kind)
    name_rule = names.path_segment if key in _FREELY_NAMED else _NAME_RULES.get(key, names.subdomain)
    module, _, function = _RULES.get(key, "").partition(".")
    return name_rule, getattr(import_module(f"{__name__}.{module}"), function) if module else None


def _faults(document: Json, old: Json | None) -> Faults:
    name_rule, rule = _rules_for(document["apiVersion"], document["kind"])
    faults = Faults()
    check_metadata(document["metadata"], name_rule, faults)
    if rule:
        rule(document, old, faults)
    return faults


def validate(document: Json, old: Json | None) -> None:
    """Raises ApiError with every fault that `old` does not have too."""
    if faults := _faults(document, old):
        inherited = set() if old is None else set(_faults(old, old))
        if new := [fault for fault in faults if fault not in inherited]:
            raise refusals.invalid(document, new)
