"""How EKS, GKE and AKS differ from upstream's defaults in admission and scheduling."""

from collections.abc import Sequence

from msgspec.structs import replace

from podplan.admission.containers import is_extended
from podplan.cluster.plane import ControlPlane
from podplan.model.configuration import PluginConfig, ProfileSpec, SchedulerConfiguration
from podplan.model.nodes import Node
from podplan.model.podgroups import COSCHEDULING_SCHEDULER, VOLCANO_SCHEDULER
from podplan.model.podspec import DEFAULT_SCHEDULER, PodSpec
from podplan.model.policies import DEFAULT_TOLERATIONS, NODE_SELECTOR, TOLERATIONS_WHITELIST, Namespace
from podplan.model.view import AssumptionName
from podplan.scheduler.configuration import profile_of, profiles_of
from podplan.scheduler.framework import SchedulerPlugin
from podplan.scheduler.profile import Profile

GKE_SCHEDULER = "gke.io/optimize-utilization-scheduler"
_IGNORED = "a namespace's {} annotation is ignored: the {} admission plugin is taken to be off, as it is by default"

# Each cloud's docs list ExtendedResourceToleration among its admission plugins.
_VERSION_AND_LABEL_MARKERS = {
    "EKS": ("-eks-", "eks.amazonaws.com/"),
    "GKE": ("-gke.", "cloud.google.com/gke-"),
    "AKS": ("-aks", "kubernetes.azure.com/"),
}


def cloud_of(nodes: Sequence[Node]) -> str | None:
    """Return the managed service that the nodes' versions or labels show, if any."""
    for node in nodes[:20]:
        for cloud, (in_version, label) in _VERSION_AND_LABEL_MARKERS.items():
            if in_version in node.status.node_info.kubelet_version or any(key.startswith(label) for key in node.labels):
                return cloud
    return None


def set_admission(plane: ControlPlane, nodes: Sequence[Node]) -> None:
    """Turn the ExtendedResourceToleration admission plugin on if the cloud has it or the user asked for it."""
    assumed, cloud = plane.assumptions, cloud_of(nodes)

    def is_on(name: AssumptionName, *, asked: bool, by_cloud: bool) -> bool:
        return (asked or by_cloud) and name not in assumed.without

    # Of the three clouds, only AKS has the two plugins that read a namespace's annotations.
    on_aks = cloud == "AKS"
    plane.assumptions = replace(
        assumed,
        extended_resource_toleration=is_on(
            AssumptionName.EXTENDED_RESOURCE_TOLERATION,
            asked=assumed.extended_resource_toleration,
            by_cloud=cloud is not None,
        ),
        pod_node_selector=is_on(AssumptionName.POD_NODE_SELECTOR, asked=assumed.pod_node_selector, by_cloud=on_aks),
        pod_toleration_restriction=is_on(
            AssumptionName.POD_TOLERATION_RESTRICTION, asked=assumed.pod_toleration_restriction, by_cloud=on_aks
        ),
    )


def notice_namespace(plane: ControlPlane, namespace: Namespace) -> None:
    """Say whether a namespace's annotations for its pods' placement are taken to have an effect."""
    annotations, assumed = namespace.metadata.annotations, plane.assumptions
    if annotations.get(NODE_SELECTOR):
        if assumed.pod_node_selector:
            plane.assume(AssumptionName.POD_NODE_SELECTOR, "pods get their namespace's node selector, as on AKS")
        else:
            plane.warnings.add(_IGNORED.format("node-selector", "PodNodeSelector"), namespace.name)
    if annotations.get(DEFAULT_TOLERATIONS) or annotations.get(TOLERATIONS_WHITELIST):
        if assumed.pod_toleration_restriction:
            sentence = "namespaces add and restrict their pods' tolerations, as on AKS"
            plane.assume(AssumptionName.POD_TOLERATION_RESTRICTION, sentence)
        else:
            plane.warnings.add(_IGNORED.format("toleration", "PodTolerationRestriction"), namespace.name)


def notice_devices(plane: ControlPlane, spec: PodSpec) -> None:
    """Report the assumption of ExtendedResourceToleration, if this pod requests an extended resource."""
    if any(is_extended(name) for each in spec.containers + spec.init_containers for name in each.resources.requests):
        cloud = plane.cached("cloud", lambda: cloud_of(list(plane.loaded.all(Node))))
        sentence = "pods tolerate the taints named after their extended resources"
        plane.assume(AssumptionName.EXTENDED_RESOURCE_TOLERATION, f"{sentence}, as on {cloud}" if cloud else sentence)


def profiles(plane: ControlPlane, plugins: Sequence[SchedulerPlugin]) -> dict[str, Profile]:
    """Return the configured scheduler profiles, and those assumed for GKE's scheduler and the gang schedulers."""
    found = profiles_of(plane.all(SchedulerConfiguration), plane.warnings, plugins)
    if AssumptionName.GKE_SCHEDULER not in plane.assumptions.without and GKE_SCHEDULER not in found:
        packing = {"scoringStrategy": {"type": "MostAllocated"}}
        found[GKE_SCHEDULER] = profile_of(
            ProfileSpec(plugin_config=(PluginConfig(name="NodeResourcesFit", args=packing),)), plugins
        )
    if AssumptionName.GANGS not in plane.assumptions.without:
        default = found[DEFAULT_SCHEDULER]
        found.setdefault(COSCHEDULING_SCHEDULER, default)
        found.setdefault(VOLCANO_SCHEDULER, default.without_preemption())  # as in Volcano's default configuration
    return found


def notice_scheduler(plane: ControlPlane, name: str) -> None:
    """Report the assumption about a scheduler that a pod names, if no profile is configured for it."""
    configured = (profile for found in plane.all(SchedulerConfiguration) for profile in found.profiles)
    if name not in plane.scheduler.profiles or any(profile.scheduler_name == name for profile in configured):
        return
    if name == VOLCANO_SCHEDULER:
        plane.assume(AssumptionName.GANGS, "Volcano places pods as kube-scheduler does, and does not preempt")
        plane.warnings.add("Volcano's queues and their quotas are not modelled: they may hold back pods that fit")
    elif name == COSCHEDULING_SCHEDULER:
        plane.assume(AssumptionName.GANGS, f"{name} has the default scheduler's plugins")
    elif name == GKE_SCHEDULER:
        plane.assume(AssumptionName.GKE_SCHEDULER, f"{GKE_SCHEDULER} is the default one with MostAllocated scoring")
