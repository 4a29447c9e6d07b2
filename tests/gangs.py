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


def flavor(name, **spec):
    return manifest("kueue.x-k8s.io/v1beta2", "ResourceFlavor", name, spec=spec)


def cluster_queue(name="shared", cpu=None, **spec):
    """Return a ClusterQueue for all namespaces. `cpu` is its nominal quota by flavor: 9 of `default` unless given."""
    quotas = (cpu or {"default": 9}).items()
    flavors = [{"name": each, "resources": [{"name": "cpu", "nominalQuota": quota}]} for each, quota in quotas]
    spec = {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]} | spec
    return manifest("kueue.x-k8s.io/v1beta2", "ClusterQueue", name, spec=spec)


def local_queue(name="team", **spec):
    return manifest("kueue.x-k8s.io/v1beta2", "LocalQueue", f"default/{name}", spec={"clusterQueue": "shared"} | spec)


def queues(**spec):
    return [flavor("default"), cluster_queue(**spec), local_queue()]


def queued_job(name, pods, labels=None, **pod):
    """Return a Job of the queue `team`, whose pods each ask for 3 cpu unless `pod` says otherwise."""
    made = job(name, {"cpu": "3"} | pod, parallelism=pods, completions=pods)
    made["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "team"} | (labels or {})
    return made
