"""What a page shows of dynamic resource allocation: the devices that slices publish, their taints and claims."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from podplan.cluster.plane import ControlPlane
from podplan.model.devices import DeviceClass, DeviceTaintRule, ResourceClaim, ResourceSlice


class DeviceRow(NamedTuple):
    """A device, and the node that it belongs to. One that several nodes reach has none."""

    name: str
    node: str
    taints: list[str]
    """Those that its slice gives it."""


class SliceView(Struct, frozen=True):
    """A ResourceSlice. Only those of a pool's highest generation count."""

    driver: str
    pool: str
    generation: int
    devices: list[DeviceRow]


class ClaimView(Struct, frozen=True):
    """An allocated ResourceClaim."""

    devices: list[str]
    """Each as `driver/pool/device`."""
    pods: list[str]
    """The keys of the pods that it is reserved for."""


class TaintRuleView(Struct, frozen=True):
    """A DeviceTaintRule, with the devices that it selects."""

    taint: str
    devices: list[str]
    """Each as `driver/pool/device`."""


def slice_view(resource_slice: ResourceSlice) -> SliceView:
    spec = resource_slice.spec
    rows = []
    for device in spec.devices:
        fields = device.basic or device
        rows.append(DeviceRow(device.name, fields.node_name or spec.node_name, [str(taint) for taint in fields.taints]))
    return SliceView(spec.driver, spec.pool.name, spec.pool.generation, rows)


def taint_rule_view(plane: ControlPlane, rule: DeviceTaintRule, slices: Iterable[ResourceSlice]) -> TaintRuleView:
    """Ask the scheduler's own code which devices of these slices the rule selects."""
    from podplan.scheduler.cache.device_pools import DeviceInventory, PublishedDevice  # only devices need it

    inventory = DeviceInventory.of([], plane.all(DeviceClass), [rule], plane.behaviours)
    devices = (PublishedDevice(each.name, each.spec, device) for each in slices for device in each.spec.devices)
    return TaintRuleView(str(rule.spec.taint), sorted({str(each) for each in devices if inventory.rules_for(each)}))


def claim_view(claim: ResourceClaim) -> ClaimView | None:
    """Return None for a claim that holds no device. Admin access does not hold one."""
    held = [f"{one.driver}/{one.pool}/{one.device}" for one in claim.allocated_devices if not one.admin_access]
    return ClaimView(held, claim.pod_keys) if held else None
