"""KubeRay: a head pod, and the pods of each worker group.

The source is kuberay's ray-operator/controllers/ray/raycluster_controller.go, common/pod.go and utils/util.go.
"""

from collections.abc import Iterator
from typing import Literal

from podplan.cluster.store import Store
from podplan.controllers.workloads.operators import pod_templates
from podplan.controllers.workloads.operators.adapter import (
    Adapter,
    CustomResource,
    PodSet,
    PodTemplateJson,
    Replicas,
    ResourcesJson,
)
from podplan.model.base import Count, Part

_NODE_TYPE, _GROUP = "ray.io/node-type", "ray.io/group"
_AUTOSCALER = {"cpu": "500m", "memory": "512Mi"}


class _HeadGroup(Part, frozen=True):
    template: PodTemplateJson = {}


class _WorkerGroup(Part, frozen=True):
    group_name: str = ""
    template: PodTemplateJson = {}
    replicas: Replicas = 0
    min_replicas: Replicas = 0
    max_replicas: Count = 2**31 - 1
    num_of_hosts: Replicas = 1
    suspend: bool = False

    @property
    def pods(self) -> int:
        if self.suspend:
            return 0
        return min(max(self.replicas, self.min_replicas), self.max_replicas) * self.num_of_hosts


class _AutoscalerOptions(Part, frozen=True):
    resources: ResourcesJson = {}


class _UpgradeStrategy(Part, frozen=True):
    type: str = ""


class _RayClusterSpec(Part, frozen=True):
    head_group_spec: _HeadGroup | None = None
    worker_group_specs: tuple[_WorkerGroup, ...] = ()
    suspend: bool = False
    enable_in_tree_autoscaling: bool = False
    autoscaler_options: _AutoscalerOptions = _AutoscalerOptions()
    upgrade_strategy: _UpgradeStrategy = _UpgradeStrategy()


class RayCluster(CustomResource, frozen=True):
    spec: _RayClusterSpec = _RayClusterSpec()


def _pod_sets(cluster: RayCluster, store: Store) -> list[PodSet]:
    spec, pod_sets = cluster.spec, []
    labels = {"ray.io/cluster": cluster.name, "ray.io/is-ray-node": "yes"}
    update: Literal["Recreate", "OnDelete"] = "Recreate" if spec.upgrade_strategy.type == "Recreate" else "OnDelete"
    if spec.head_group_spec:
        selector = {_NODE_TYPE: "head"}
        template = pod_templates.template_of(
            labels | selector | {_GROUP: "headgroup"}, {}, spec.head_group_spec.template
        )
        pod_templates.add_empty_dir(template, "shared-mem", in_memory=True)
        if spec.enable_in_tree_autoscaling:
            resources = spec.autoscaler_options.resources or {"requests": _AUTOSCALER, "limits": _AUTOSCALER}
            template["spec"].setdefault("containers", []).append(pod_templates.container("autoscaler", resources))
        pod_sets.append(PodSet(f"{cluster.name}-head", template, 1, selector=selector, update=update))
    for group in spec.worker_group_specs:
        selector = {_NODE_TYPE: "worker", _GROUP: group.group_name}
        template = pod_templates.template_of(labels | selector, {}, group.template)
        pod_templates.add_empty_dir(template, "shared-mem", in_memory=True)
        name = f"{cluster.name}-{group.group_name}-worker".lower()
        pod_sets.append(PodSet(name, template, group.pods, selector=selector, update=update))
    return [each._replace(replicas=0) for each in pod_sets] if spec.suspend else pod_sets


def _warnings(cluster: RayCluster, store: Store) -> Iterator[str]:
    if any(group.min_replicas > group.max_replicas for group in cluster.spec.worker_group_specs):
        yield (
            "a worker group's minReplicas is over its maxReplicas: KubeRay refuses that from 1.6, and podplan uses"
            " maxReplicas, as earlier releases do"
        )


ADAPTERS = {"RayCluster": Adapter(RayCluster, _pod_sets, warnings=_warnings)}
