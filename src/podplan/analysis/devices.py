"""Reports each node's devices, and who holds them."""

from msgspec import Struct

from podplan.cluster.plane import ControlPlane


class DeviceState(Struct, frozen=True, gc=False):
    """A device that a node reaches."""

    driver: str
    pool: str
    name: str
    taints: list[str]
    shared: bool
    """True if other nodes may reach it too."""
    claim: str | None
    """The `namespace/name` of the claim that holds it, or None if it is free. Of several that share it, the first."""
    pods: list[str]
    """The `namespace/name` of each pod that uses it."""


def device_states(plane: ControlPlane) -> list[list[DeviceState]]:
    """Return the devices of each node, in the order of `scheduler.nodes`."""
    devices, nodes = plane.scheduler.devices, plane.scheduler.nodes
    if not devices.has_slices:
        return [[] for _ in nodes]
    by_node = []
    for of_node in devices.inventory.by_node(nodes).rows:
        holders = {pool.id: devices.holders(pool.id) for pool in of_node.pools}
        states = []
        for device, taints, _, _ in of_node.reachable():
            driver, pool = device.pool
            claims = holders[device.pool].get(device.name, [])
            state = DeviceState(
                driver=driver,
                pool=pool,
                name=device.name,
                taints=[str(taint) for taint in taints],
                shared=not device.node_selection.node_name,
                claim=claims[0].key if claims else None,
                pods=[key for claim in claims for key in claim.pod_keys],
            )
            states.append(state)
        by_node.append(states)
    return by_node
