"""Validates objects as kube-apiserver does, with its exact messages and field paths.

The functions take defaulted documents. Each adds what it finds to `errors`, under the field path `path`.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module

from podplan.admission import refusals
from podplan.admission.refusals import FieldErrors
from podplan.admission.validation.metadata import check_metadata
from podplan.model import names
from podplan.model.documents import Json, group_kind
from podplan.model.versions import Behaviours

Validator = Callable[[Json, Json | None, FieldErrors], None]
"""Checks an object and, on an update, how it differs from the old one."""

# By name, so that a run imports only the validators of the kinds that it meets.
_VALIDATORS = {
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
    "ConfigMap": "config_data.check_config_data",
    "Secret": "config_data.check_config_data",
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
    "ResourceClaim.resource.k8s.io": "devices.check_claim",
    "ResourceClaimTemplate.resource.k8s.io": "devices.check_template",
    "ResourceSlice.resource.k8s.io": "devices.check_slice",
    "DeviceTaintRule.resource.k8s.io": "devices.check_taint_rule",
    "NodePool.karpenter.sh": "node_pools.check_node_pool",
}
_NAME_RULES: dict[str, names.NameRule] = {
    "Namespace": names.dns_label,
    "StatefulSet.apps": names.dns_label,
    "Service": names.service_name,
}
_NAMED_AS_PATH_SEGMENT = (
    "Event",
    "IPAddress.networking.k8s.io",
    "PodDisruptionBudget.policy",
    "CertificateSigningRequest.certificates.k8s.io",
    *(f"{kind}.rbac.authorization.k8s.io" for kind in ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")),
)


@cache
def _validators_for(api_version: str, kind: str) -> tuple[names.NameRule, Validator | None]:
    key = group_kind(api_version, kind)
    name_rule = names.path_segment if key in _NAMED_AS_PATH_SEGMENT else _NAME_RULES.get(key, names.subdomain)
    if key not in _VALIDATORS:
        return name_rule, None
    module, _, function = _VALIDATORS[key].partition(".")
    return name_rule, getattr(import_module(f"{__name__}.{module}"), function)


def _errors_in(document: Json, old: Json | None, behaviours: Behaviours) -> FieldErrors:
    name_rule, validator = _validators_for(document["apiVersion"], document["kind"])
    errors = FieldErrors(behaviours)
    check_metadata(document["metadata"], name_rule, errors)
    if validator:
        validator(document, old, errors)
    return errors


def validate(document: Json, old: Json | None, behaviours: Behaviours) -> None:
    """Raise ApiError with every error in the document, except those that `old` has too."""
    if errors := _errors_in(document, old, behaviours):
        inherited = set() if old is None else set(_errors_in(old, old, behaviours))
        if new := [error for error in errors if error not in inherited]:
            raise refusals.invalid(document, new)
