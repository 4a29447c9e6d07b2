"""What a node gets when it joins a real cluster, and only API clients would miss."""

from collections.abc import Iterable
from contextlib import suppress

from podplan.apiserver import writes
from podplan.cluster.plane import ControlPlane
from podplan.model.base import Object
from podplan.model.errors import ApiError
from podplan.model.nodes import Node
from podplan.printers.presentation import LEASE_NAMESPACE, LEASES


def _create_lease(plane: ControlPlane, node: Node) -> None:
    owner = {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid}
    metadata = {"name": node.name, "namespace": LEASE_NAMESPACE, "ownerReferences": [owner]}
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}
    writes.create(plane, lease | {"spec": {"holderIdentity": node.name, "leaseDurationSeconds": 40}}, verbatim=True)


def register(plane: ControlPlane, objects: Iterable[Object | None]) -> None:
    """Give each Node among these its Lease and, if it is new, a RegisteredNode event."""
    for name in dict.fromkeys(obj.name for obj in objects if type(obj) is Node):
        node = plane.store.get(Node, "", name)
        if node is None:
            continue
        if not plane.store.find(LEASES, LEASE_NAMESPACE, name):
            with suppress(ApiError):  # its namespace may have been deleted
                _create_lease(plane, node)
        if (node.metadata.creation_timestamp or plane.now) >= plane.began:
            message = f"Node {name} event: Registered Node {name} in Controller"
            plane.record(node, "node-controller", "RegisteredNode", message)
