"""Kubernetes versions, and the one table of how they differ."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from msgspec import Struct

from podplan.model.errors import InputError
from podplan.model.feature_gates import is_on_by_default, spec_of

_ANY_PATCH = 999


class Version(NamedTuple):
    """Kubernetes 1.minor.patch. With no patch named, it stands for the latest."""

    minor: int
    patch: int = _ANY_PATCH

    @classmethod
    def find(cls, text: str) -> Self | None:
        """Parse `1.34`, `v1.33.5` or `v1.33.5-eks-113cf36`. Return None for any other text."""
        parts = re.fullmatch(r"v?1\.([0-9]{1,3})(?:\.([0-9]{1,3}))?(?:[-+].*)?", text.strip())
        return cls(int(parts[1]), int(parts[2] or _ANY_PATCH)) if parts else None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a version that the user gave. Raise InputError if it is not one."""
        if version := cls.find(text):
            return version
        raise InputError(f"{text!r} is not a Kubernetes version, such as 1.34 or 1.33.5")

    def __str__(self) -> str:
        return f"1.{self.minor}" if self.patch == _ANY_PATCH else f"1.{self.minor}.{self.patch}"


OLDEST, DEFAULT, NEWEST = Version(31, 0), Version(34), Version(37)


class Behaviours(Struct, frozen=True, kw_only=True):
    """What versions and feature gates change. Code reads these fields, and never compares versions."""

    version: Version
    feature_gates: tuple[tuple[str, bool], ...]
    """The gates that are not at this version's default."""
    taint_named_in_reason: bool
    """TaintToleration's message names the first untolerated taint."""
    oversized_request_unresolvable: bool
    """Preemption skips a node whose allocatable is less than the pod's request."""
    sidecar_host_ports: bool
    """Sidecars' host ports count."""
    prefilter_failure_ends_message: bool
    """A PreFilter failure's message has no part about preemption."""
    pod_level_resources: bool
    """The PodLevelResources feature gate is on."""
    namespace_selector_tried_on_no_labels: bool
    """An incoming pod's `namespaceSelector` that matches an empty label set selects every namespace."""
    spread_label_keys_merged_at_admission: bool
    """kube-apiserver merges a spread constraint's `matchLabelKeys` into its selector."""
    single_pod_claim_reason_reworded: bool
    """The message for a ReadWriteOncePod claim that is in use has its newer wording."""
    balance_skips_requestless_pods: bool
    """NodeResourcesBalancedAllocation does not score a pod that requests none of its resources."""
    in_place_resize: bool
    """The InPlacePodVerticalScaling feature gate is on."""
    namespace_loses_pods_first: bool
    """A deleted namespace's pods are deleted before its other objects."""
    volume_affinity_reason_reworded: bool
    """The message for a volume's node affinity has its newer wording."""
    victims_sorted_after_reprieve: bool
    """Preemption sorts a node's victims by importance once it has chosen them."""
    volume_attachments_counted: bool
    """VolumeAttachments count towards a node's limit on volumes."""
    unnamed_nodes_reported: bool
    """The message counts the nodes that a PreFilter plugin left out."""
    placed_sidecars_scored: bool
    """The sidecars of a node's pods count as running containers in resource scores."""
    node_grace_seconds: int
    """The default `--node-monitor-grace-period`."""
    topology_labels_copied_to_pods: bool
    """A pod gets its node's zone and region labels."""
    unknown_fields_only_warn: bool
    """The version may be newer than podplan's schema, so an unknown field may be valid."""
    balance_scores_the_change: bool
    """NodeResourcesBalancedAllocation scores how the pod changes a node's balance."""
    image_volumes_scored: bool
    """ImageLocality counts image volumes."""
    image_volumes_raise_threshold: bool
    """ImageLocality's highest sum grows with image volumes, as it does with containers."""
    preemption_reported: bool
    """A pod's message says where it preempts, and how many victims."""
    storage_capacity_scored: bool
    """VolumeBinding prefers the nodes on which a pod's new volumes leave the most storage."""
    missing_drivers_checked: bool
    """A CSIDriver can keep its volumes' pods off the nodes on which it is not installed."""
    declared_features_checked: bool
    """A node must declare the kubelet features that a pod needs."""
    comparison_tolerations: bool
    """A toleration may have the operator Gt or Lt."""
    zero_sleep_allowed: bool
    """A lifecycle hook may sleep for 0 seconds."""
    container_restart_rules: bool
    """Any container may have a `restartPolicy`, and not only a sidecar."""
    stateful_set_max_unavailable: bool
    """A StatefulSet updates as many pods at once as its `maxUnavailable` allows."""
    unavailable_stateful_pods_updated_first: bool
    """With that, a Parallel StatefulSet replaces its old unavailable pods whatever the limit."""
    gang_scheduling: bool
    """kube-scheduler binds the pods of a group that has the gang policy together."""
    gang_minimum_mutable: bool
    """A PodGroup's `minCount` can be changed."""
    dynamic_resource_allocation: bool
    """Pods can claim devices. Each of the `dra_` fields is the feature gate of that name, and needs this one."""
    dra_admin_access: bool
    dra_prioritized_list: bool
    dra_partitionable_devices: bool
    dra_device_taints: bool
    dra_device_taint_rules: bool
    dra_extended_resource: bool
    dra_device_binding_conditions: bool
    dra_consumable_capacity: bool
    device_pools_validated: bool
    """A pool is judged by all its slices, which share its counters. An incomplete or invalid one is passed over."""
    device_taints_can_be_informational: bool
    """A device's taint may have the effect `None`."""
    device_eviction_needs_selector: bool
    """A DeviceTaintRule with no `deviceSelector` evicts no pod, although the scheduler applies it to every device."""
    device_tolerations_recorded: bool
    """An allocation has its request's tolerations. Without them, any NoExecute taint on the device evicts."""
    extended_resources_like_plugins: bool
    """For an extended resource that a class backs, init containers reuse devices and an allocatable of 0 is none."""
    subrequests_for_all_devices_fixed: bool
    """The allocator no longer confuses a subrequest for all devices with the first subrequest."""
    device_orders_skipped: bool
    """The allocator does not try the same devices again in another order."""
    devices_scored: bool
    """DynamicResources scores a node by how early in `firstAvailable` its devices come."""

    def first_gate_off(self, gates: Iterable[str]) -> str | None:
        """Return the first of these feature gates that this version has and that is off."""
        changed = dict(self.feature_gates)
        for gate in gates:
            spec = spec_of(gate, self.version)
            if spec and not changed.get(gate, spec.default):
                return gate
        return None


def behaviours_of(version: Version, gates: Mapping[str, bool] | None = None) -> Behaviours:
    """Return the behaviours of a version, with these feature gates set over its defaults."""
    changed = {gate: value for gate, value in (gates or {}).items() if value != is_on_by_default(gate, version)}

    def on(gate: str) -> bool:
        return changed.get(gate, is_on_by_default(gate, version))

    minor = version.minor
    dra = on("DynamicResourceAllocation")
    return Behaviours(
        version=version,
        feature_gates=tuple(sorted(changed.items())),
        taint_named_in_reason=version <= (34, 1),
        oversized_request_unresolvable=minor >= 34,
        sidecar_host_ports=minor >= 34,
        prefilter_failure_ends_message=minor >= 34,
        pod_level_resources=on("PodLevelResources"),
        namespace_selector_tried_on_no_labels=minor >= 34,
        spread_label_keys_merged_at_admission=on("MatchLabelKeysInPodTopologySpreadSelectorMerge"),
        single_pod_claim_reason_reworded=minor >= 34,
        balance_skips_requestless_pods=minor >= 33,
        in_place_resize=on("InPlacePodVerticalScaling"),
        namespace_loses_pods_first=on("OrderedNamespaceDeletion"),
        volume_affinity_reason_reworded=minor >= 33,
        victims_sorted_after_reprieve=version >= (31, 3),
        volume_attachments_counted=minor >= 32,
        unnamed_nodes_reported=minor >= 32,
        placed_sidecars_scored=minor >= 32,
        node_grace_seconds=50 if minor >= 32 else 40,
        topology_labels_copied_to_pods=minor >= 35 and on("PodTopologyLabelsAdmission"),
        unknown_fields_only_warn=minor >= 37,
        balance_scores_the_change=minor >= 36,
        image_volumes_scored=minor >= 36,
        image_volumes_raise_threshold=minor >= 37,
        preemption_reported=minor >= 37,
        storage_capacity_scored=on("StorageCapacityScoring"),
        missing_drivers_checked=minor >= 36 and on("VolumeLimitScaling"),
        declared_features_checked=on("NodeDeclaredFeatures"),
        comparison_tolerations=on("TaintTolerationComparisonOperators"),
        zero_sleep_allowed=on("PodLifecycleSleepActionAllowZero"),
        container_restart_rules=on("ContainerRestartRules"),
        stateful_set_max_unavailable=on("MaxUnavailableStatefulSet"),
        unavailable_stateful_pods_updated_first=minor >= 37,
        gang_scheduling=on("GenericWorkload") and (minor >= 37 or on("GangScheduling")),
        gang_minimum_mutable=minor >= 37,
        dynamic_resource_allocation=dra,
        dra_admin_access=dra and on("DRAAdminAccess"),
        dra_prioritized_list=dra and on("DRAPrioritizedList"),
        dra_partitionable_devices=dra and on("DRAPartitionableDevices"),
        dra_device_taints=dra and on("DRADeviceTaints"),
        dra_device_taint_rules=dra and on("DRADeviceTaints") and (minor < 35 or on("DRADeviceTaintRules")),
        dra_extended_resource=dra and on("DRAExtendedResource"),
        dra_device_binding_conditions=dra and on("DRADeviceBindingConditions") and on("DRAResourceClaimDeviceStatus"),
        dra_consumable_capacity=dra and on("DRAConsumableCapacity"),
        device_pools_validated=minor >= 35,
        device_taints_can_be_informational=minor >= 35,
        device_eviction_needs_selector=minor >= 35,
        device_tolerations_recorded=minor >= 35,
        extended_resources_like_plugins=minor >= 35,
        subrequests_for_all_devices_fixed=minor >= 36,
        device_orders_skipped=minor >= 36,
        devices_scored=dra and minor >= 35,
    )
