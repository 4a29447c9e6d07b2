"""Builders of descheduler policies, and of the objects that install one."""

import yaml

from tests.manifests import config_map, cron_job, workload

TAINTS, AFFINITY = "RemovePodsViolatingNodeTaints", "RemovePodsViolatingNodeAffinity"
ANTI_AFFINITY, SPREAD = "RemovePodsViolatingInterPodAntiAffinity", "RemovePodsViolatingTopologySpreadConstraint"
DUPLICATES, LOW, HIGH = "RemoveDuplicates", "LowNodeUtilization", "HighNodeUtilization"


def policy(plugin, args=None, evictor=None, **fields):
    """Return a policy that enables one plugin."""
    configs = [{"name": "DefaultEvictor", "args": evictor or {}}, {"name": plugin, "args": args or {}}]
    point = "balance" if plugin in (SPREAD, DUPLICATES, LOW, HIGH) else "deschedule"
    profile = {"name": "main", "pluginConfig": configs, "plugins": {point: {"enabled": [plugin]}}}
    return {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile], **fields}


def installed(document, *flags, schedule="*/2 * * * *", **fields):
    """Return a descheduler's ConfigMap and CronJob, as its Helm chart has them, or with no schedule a Deployment."""
    owner = cron_job("descheduler", schedule=schedule, **fields) if schedule else workload("descheduler", **fields)
    spec = owner["spec"].get("jobTemplate", owner)["spec"]["template"]["spec"]
    spec["volumes"] = [{"name": "policy-volume", "configMap": {"name": "rules"}}]
    spec["containers"] = [
        {
            "name": "descheduler",
            "image": "registry.k8s.io/descheduler/descheduler:v0.36.0",
            "command": ["/bin/descheduler"],
            "args": ["--policy-config-file", "/policy-dir/policy.yaml", *flags],
            "volumeMounts": [{"name": "policy-volume", "mountPath": "/policy-dir"}],
        }
    ]
    return [config_map("default/rules", **{"policy.yaml": yaml.safe_dump(document)}), owner]


def preferring(key, value):
    term = {"weight": 50, "preference": {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}}
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}


PREFERRED = policy(AFFINITY, {"nodeAffinityType": ["preferredDuringSchedulingIgnoredDuringExecution"]})
