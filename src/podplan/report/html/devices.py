"""What a page shows of dynamic resource allocation: the devices that slices publish, and those that claims hold."""

from typing import NamedTuple

from msgspec import Struct

from podplan.model.devices import ResourceClaim, ResourceSlice


class DeviceRow(NamedTuple):
    """A device, and the node that it belongs to. One that several nodes reach has none."""

    name: str
    node: str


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


def slice_view(resource_slice: ResourceSlice) -> SliceView:
    spec = resource_slice.spec
    rows = [DeviceRow(device.name, (device.basic or device).node_name or spec.node_name) for device in spec.devices]
    return SliceView(spec.driver, spec.pool.name, spec.pool.generation, rows)


def claim_view(claim: ResourceClaim) -> ClaimView | None:
    """Return None for a claim that holds no device. Admin access does not hold one."""
    held = [f"{one.driver}/{one.pool}/{one.device}" for one in claim.allocated_devices if not one.admin_access]
    return ClaimView(held, claim.pod_keys) if held else None
