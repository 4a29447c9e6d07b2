"""The objects of dynamic resource allocation: DeviceClasses, ResourceSlices, ResourceClaims and DeviceTaintRules."""

from msgspec import field
from msgspec.structs import replace

from podplan.model.base import Int64, Labels, Object, Part
from podplan.model.pods import Pod
from podplan.model.quantities import Quantity, amounts, nanos
from podplan.model.selectors import NodeSelector
from podplan.model.taints import Taint, Toleration

API_VERSION = "resource.k8s.io/v1"
DELETE_PROTECTION = "resource.kubernetes.io/delete-protection"
"""The finalizer of an allocated claim."""
MAX_DEVICES_PER_CLAIM = 32

PoolId = tuple[str, str]
"""A driver, and the name of one of its pools."""


class CelSelector(Part, frozen=True, gc=False):
    expression: str = ""


class DeviceSelector(Part, frozen=True, gc=False):
    cel: CelSelector = CelSelector()


class DeviceClassSpec(Part, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(Object, frozen=True):
    KIND = "DeviceClass.resource.k8s.io"
    NAMESPACED = False

    spec: DeviceClassSpec = DeviceClassSpec()


class DeviceAttribute(Part, frozen=True, gc=False):
    """A value of one of four types. Two attributes are equal only if their types are too."""

    integer: Int64 | None = field(default=None, name="int")
    boolean: bool | None = field(default=None, name="bool")
    string: str | None = None
    version: str | None = None

    def __str__(self) -> str:
        if self.boolean is not None:
            return str(self.boolean).lower()
        if self.integer is not None:
            return str(self.integer)
        return self.string or self.version or ""


class ValidRange(Part, frozen=True, gc=False):
    min: Quantity = 0
    max: Quantity | None = None
    step: Quantity = 0


class RequestPolicy(Part, frozen=True, gc=False):
    """What one request may consume of a capacity."""

    default: Quantity | None = None
    valid_values: tuple[Quantity, ...] = ()
    valid_range: ValidRange = ValidRange()

    def __post_init__(self) -> None:
        limits = self.valid_range
        for quantity in (self.default or 0, *self.valid_values, limits.min, limits.max or 0, limits.step):
            nanos(quantity)  # raises for a malformed one

    def rounded_up(self, size: int) -> int | None:
        """Return the least valid amount that is not below `size`, in billionths, or None if there is none."""
        if self.valid_values:
            return min((valid for valid in map(nanos, self.valid_values) if valid >= size), default=None)
        least, step, most = nanos(self.valid_range.min), nanos(self.valid_range.step), self.valid_range.max
        size = max(size, least)
        if step:
            size += (least - size) % step
        return size if most is None or size <= nanos(most) else None


class Amount(Part, frozen=True, gc=False):
    """A device's capacity, or a counter."""

    value: Quantity = 0
    request_policy: RequestPolicy = RequestPolicy()

    def __post_init__(self) -> None:
        nanos(self.value)


class Counters(Part, frozen=True, gc=False):
    """A slice's counter set, which has a `name`, or what a device consumes of one, which has a `counter_set`."""

    name: str = ""
    counter_set: str = ""
    counters: dict[str, Amount] = {}


class Device(Part, frozen=True, gc=False):
    """One device of a ResourceSlice."""

    name: str = ""
    attributes: dict[str, DeviceAttribute] = {}
    capacity: dict[str, Amount | Quantity] = {}
    """v1alpha3 has the bare quantities."""
    consumes_counters: tuple[Counters, ...] = ()
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    taints: tuple[Taint, ...] = ()
    binding_conditions: tuple[str, ...] = ()
    binds_to_node: bool = False
    allow_multiple_allocations: bool = False
    basic: "Device | None" = None
    """Up to v1beta1, all the fields but the name are in here."""

    @property
    def capacities(self) -> dict[str, Amount]:
        return {name: each if isinstance(each, Amount) else Amount(value=each) for name, each in self.capacity.items()}


class ResourcePool(Part, frozen=True, gc=False):
    name: str = ""
    generation: Int64 = 0
    resource_slice_count: Int64 = 1


class ResourceSliceSpec(Part, frozen=True):
    driver: str = ""
    pool: ResourcePool = ResourcePool()
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    per_device_node_selection: bool = False
    devices: tuple[Device, ...] = ()
    shared_counters: tuple[Counters, ...] = ()


class ResourceSlice(Object, frozen=True):
    KIND = "ResourceSlice.resource.k8s.io"
    NAMESPACED = False

    spec: ResourceSliceSpec = ResourceSliceSpec()


class DeviceTaintSelector(Part, frozen=True):
    driver: str | None = None
    pool: str | None = None
    device: str | None = None
    device_class_name: str | None = None
    selectors: tuple[DeviceSelector, ...] = ()


class DeviceTaintRuleSpec(Part, frozen=True):
    device_selector: DeviceTaintSelector | None = None
    taint: Taint = Taint()


class DeviceTaintRule(Object, frozen=True):
    KIND = "DeviceTaintRule.resource.k8s.io"
    NAMESPACED = False

    spec: DeviceTaintRuleSpec = DeviceTaintRuleSpec()


class CapacityRequirements(Part, frozen=True, gc=False):
    requests: dict[str, Quantity] = {}

    def __post_init__(self) -> None:
        amounts(self.requests)

    def __hash__(self) -> int:
        return hash(frozenset(self.requests.items()))


class DeviceRequest(Part, frozen=True, gc=False):
    """A request, its `exactly`, or one of its `firstAvailable`. Up to v1beta1 a request has the details itself."""

    name: str = ""
    exactly: "DeviceRequest | None" = None
    first_available: "tuple[DeviceRequest, ...]" = ()
    device_class_name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: Int64 = 1
    admin_access: bool = False
    tolerations: tuple[Toleration, ...] = ()
    capacity: CapacityRequirements | None = None

    def alternatives(self) -> "list[tuple[str, DeviceRequest]]":
        """Return each way to meet the request, best first, with the name that an allocation gives it."""
        if self.first_available:
            return [(f"{self.name}/{subrequest.name}", subrequest) for subrequest in self.first_available]
        return [(self.name, self.exactly or self)]


class DeviceConstraint(Part, frozen=True, gc=False):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""

    def applies_to(self, request: str) -> bool:
        """Return True if it covers a request, or a subrequest that is named `request/subrequest`."""
        return not self.requests or request in self.requests or request.partition("/")[0] in self.requests


class DeviceClaim(Part, frozen=True, cache_hash=True):
    """What a claim asks for."""

    requests: tuple[DeviceRequest, ...] = ()
    constraints: tuple[DeviceConstraint, ...] = ()


class ResourceClaimSpec(Part, frozen=True):
    devices: DeviceClaim = DeviceClaim()


class AllocatedDevice(Part, frozen=True, gc=False):
    """One of an allocation's `results`."""

    request: str = ""
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False
    tolerations: tuple[Toleration, ...] = ()
    share_id: str = field(default="", name="shareID")
    """Set if the device allows multiple allocations, of which this one takes `consumed_capacity`."""
    consumed_capacity: dict[str, Quantity] = {}

    def __post_init__(self) -> None:
        amounts(self.consumed_capacity)

    def __hash__(self) -> int:
        return hash((self.request, self.driver, self.pool, self.device))


class AllocatedDevices(Part, frozen=True, gc=False):
    results: tuple[AllocatedDevice, ...] = ()


class Allocation(Part, frozen=True, gc=False):
    devices: AllocatedDevices = AllocatedDevices()
    node_selector: NodeSelector | None = None
    """The nodes that reach the devices. None stands for all."""


class Consumer(Part, frozen=True, gc=False):
    """One entry of `reservedFor`."""

    api_group: str = ""
    resource: str = ""
    name: str = ""
    uid: str = ""


class ResourceClaimStatus(Part, frozen=True, gc=False):
    allocation: Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()


class ResourceClaim(Object, frozen=True):
    KIND = "ResourceClaim.resource.k8s.io"

    spec: ResourceClaimSpec = ResourceClaimSpec()
    status: ResourceClaimStatus = ResourceClaimStatus()

    @property
    def allocated_devices(self) -> tuple[AllocatedDevice, ...]:
        return self.status.allocation.devices.results if self.status.allocation else ()

    @property
    def pod_keys(self) -> list[str]:
        """The keys of the pods that it is reserved for."""
        return [f"{self.namespace}/{each.name}" for each in self.status.reserved_for if each.resource == "pods"]

    @property
    def owner_key(self) -> str:
        """The key of the pod that it was generated for, or "" if it is not one pod's own."""
        owner = self.metadata.controller
        return f"{self.namespace}/{owner.name}" if owner and owner.kind == "Pod" else ""

    def with_pod(self, pod: Pod, allocation: Allocation | None) -> "ResourceClaim":
        """Return the claim with this allocation, and reserved for a pod too."""
        name, metadata = pod.key.partition("/")[2], self.metadata
        consumers = (*self._other_consumers(name), Consumer(resource="pods", name=name, uid=pod.metadata.uid))
        if DELETE_PROTECTION not in metadata.finalizers:
            metadata = replace(metadata, finalizers=(*metadata.finalizers, DELETE_PROTECTION))
        return replace(
            self, metadata=metadata, status=ResourceClaimStatus(allocation=allocation, reserved_for=consumers)
        )

    def without_pod(self, key: str) -> "ResourceClaim":
        """Return the claim once a pod is done with it. With no consumer left, it is deallocated."""
        if others := self._other_consumers(key.partition("/")[2]):
            return replace(self, status=replace(self.status, reserved_for=others))
        finalizers = tuple(name for name in self.metadata.finalizers if name != DELETE_PROTECTION)
        return replace(self, metadata=replace(self.metadata, finalizers=finalizers), status=ResourceClaimStatus())

    def _other_consumers(self, pod_name: str) -> tuple[Consumer, ...]:
        return tuple([each for each in self.status.reserved_for if (each.resource, each.name) != ("pods", pod_name)])


class ClaimMetadata(Part, frozen=True):
    labels: Labels = {}
    annotations: dict[str, str] = {}


class ResourceClaimTemplateSpec(Part, frozen=True):
    metadata: ClaimMetadata = ClaimMetadata()
    spec: ResourceClaimSpec = ResourceClaimSpec()


class ResourceClaimTemplate(Object, frozen=True):
    KIND = "ResourceClaimTemplate.resource.k8s.io"

    spec: ResourceClaimTemplateSpec = ResourceClaimTemplateSpec()
