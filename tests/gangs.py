"""Builders of gangs, under each of the schedulers that have them."""

from tests.manifests import job, manifest

NATIVE = {"kube_version": "1.37", "feature_gates": {"GenericWorkload": True}}
GROUP_LABEL = "scheduling.x-k8s.io/pod-group"


def coscheduling_group(name, minimum, **fields):
    return manifest("scheduling.x-k8s.io/v1alpha1", "PodGroup", name, spec={"minMember": minimum, **fields})


def volcano_group(name, minimum, **fields):
    return manifest("scheduling.volcano.sh/v1beta1", "PodGroup", name, spec={"minMember": minimum, **fields})


def native_group(name, minimum, version="v1beta1"):
    policy = {"gang": {"minCount": minimum}} if minimum else {"basic": {}}
    return manifest(f"scheduling.k8s.io/{version}", "PodGroup", name, spec={"schedulingPolicy": policy})


def join(workload, group):
    """Make a workload's pods members of a group, in the way of the group's scheduler, and return the workload."""
    name, template = group["metadata"]["name"], workload["spec"]["template"]
    match group["apiVersion"].partition("/")[0]:
        case "scheduling.x-k8s.io":
            template["metadata"]["labels"] = template["metadata"]["labels"] | {GROUP_LABEL: name}
        case "scheduling.volcano.sh":
            template["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": name}
            template["spec"]["schedulerName"] = "volcano"
        case _:
            template["spec"]["schedulingGroup"] = {"podGroupName": name}
    return workload


def gang_job(group, pods, name=None, **pod):
    """Return a Job whose pods are in the group, and each ask for 3 cpu unless `pod` says otherwise."""
    return join(job(name or group["metadata"]["name"], {"cpu": "3"} | pod, parallelism=pods, completions=pods), group)
