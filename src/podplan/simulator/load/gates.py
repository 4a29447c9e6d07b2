"""Works out a cluster's feature gates from its version, its dump and `--feature-gates`."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from podplan.model import feature_gates, schema
from podplan.model.base import Object
from podplan.model.devices import DeviceClass, DeviceTaintRule, ResourceClaim, ResourceClaimTemplate, ResourceSlice
from podplan.model.podgroups import PodGroup, SchedulingWorkload
from podplan.model.pods import Pod
from podplan.model.podspec import PodSpec
from podplan.model.taints import COMPARISONS
from podplan.model.versions import Behaviours, Version, behaviours_of
from podplan.model.warnings import Warnings
from podplan.model.workloads import StatefulSet, Workload

_NOT_MODELLED = "these feature gates are not modelled, and decide at most which fields and kinds are accepted"
_GANG_GATES = ("GenericWorkload", "GangScheduling")  # groups have no use without the second


def _used_by_pod(spec: PodSpec) -> Iterator[str]:
    if spec.resources:
        yield "PodLevelResources"
    if any(toleration.operator in COMPARISONS for toleration in spec.tolerations):
        yield "TaintTolerationComparisonOperators"
    if spec.resource_claims:
        yield "DynamicResourceAllocation"
    if spec.scheduling_group or spec.workload_ref:
        yield from _GANG_GATES


def _used_by_slice(obj: ResourceSlice) -> Iterator[str]:
    if obj.spec.shared_counters or obj.spec.per_device_node_selection:
        yield "DRAPartitionableDevices"
    for device in obj.spec.devices:
        details = device.basic or device
        if details.taints:
            yield "DRADeviceTaints"
        if details.binding_conditions:
            yield "DRADeviceBindingConditions"
        if details.allow_multiple_allocations:
            yield "DRAConsumableCapacity"


def _used_by_claim(obj: ResourceClaim | ResourceClaimTemplate) -> Iterator[str]:
    spec = obj.spec if isinstance(obj, ResourceClaim) else obj.spec.spec
    for request in spec.devices.requests:
        if request.first_available:
            yield "DRAPrioritizedList"
        for _, details in request.alternatives():
            if details.tolerations:
                yield "DRADeviceTaints"
            if details.admin_access:
                yield "DRAAdminAccess"
            if details.capacity:
                yield "DRAConsumableCapacity"


def _used_by(obj: Object) -> Iterator[str]:
    if isinstance(obj, ResourceSlice):
        yield from _used_by_slice(obj)
    if isinstance(obj, ResourceClaim | ResourceClaimTemplate):
        yield from _used_by_claim(obj)
    if isinstance(obj, DeviceTaintRule):
        yield from ("DRADeviceTaints", "DRADeviceTaintRules")
    if isinstance(obj, DeviceClass) and obj.spec.extended_resource_name:
        yield "DRAExtendedResource"
    if isinstance(obj, PodGroup | SchedulingWorkload):
        yield from _GANG_GATES
    # The default of 1 shows nothing, as it stays on the sets that were made while an earlier release had the gate on.
    if isinstance(obj, StatefulSet) and obj.spec.update_strategy.rolling_update.max_unavailable not in (None, 1):
        yield "MaxUnavailableStatefulSet"


def _kind_gates(others: Sequence[Object]) -> Iterator[str]:
    """Yield the gates without which the dump's kinds are not served."""
    for api_version, kind in {(obj.api_version, obj.kind) for obj in others}:
        if ".k8s.io/" in api_version and (resource := schema.resource_for(api_version, kind)) and resource.gate:
            yield resource.gate


def in_use(pods: Sequence[Pod], others: Sequence[Object]) -> set[str]:
    """Return the gates that a dump shows to be on: kube-apiserver would otherwise have dropped or refused a field."""
    examples = {id(pod.spec): pod for pod in pods}.values()  # replicas share a spec
    specs = [pod.spec for pod in examples]
    # A template takes time to decode, and says no more than its pods do.
    with_pods = {owner.uid for obj in (*examples, *others) for owner in obj.metadata.owner_references}
    idle = (obj for obj in others if isinstance(obj, Workload) and obj.uid not in with_pods)
    specs += [obj.spec.template.spec for obj in idle if not obj.metadata.controller]
    used = {gate for spec in specs for gate in _used_by_pod(spec)}
    return used | {gate for obj in others for gate in _used_by(obj)} | set(_kind_gates(others))


def choose_behaviours(
    version: Version, shown: Mapping[str, bool], asked: Mapping[str, bool], warnings: Warnings
) -> Behaviours:
    """Return a version's behaviours with the gates that the dump has `shown`, and over those the ones `asked` for."""
    settings = {gate: on for gate, on in shown.items() if feature_gates.can_be_set(gate, version)}
    resolved = feature_gates.resolve(asked, version)
    settings |= resolved
    behaviours = behaviours_of(version, settings)
    for gate, on in resolved.items():
        if on != feature_gates.is_on_by_default(gate, version) or feature_gates.spec_of(gate, version) is None:
            # A gate is modelled if its other value changes some behaviour.
            otherwise = behaviours_of(version, settings | {gate: not on})
            has_no_effect = replace(otherwise, feature_gates=behaviours.feature_gates) == behaviours
            if has_no_effect and gate not in _GANG_GATES:  # each of those has an effect only with the other
                warnings.add(_NOT_MODELLED, gate)
    return behaviours
