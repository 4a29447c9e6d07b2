"""Cluster IPs and node ports. They lead nowhere, but clients expect a Service to have them."""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Network
from itertools import chain
from zlib import crc32

import msgspec

from podplan.admission import refusals
from podplan.apiserver import writes
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import ApiError
from podplan.model.paths import at, every
from podplan.model.policies import Service

_NETWORK = IPv4Network("10.96.0.0/12")
_NODE_PORTS = range(30000, 32768)
_KUBERNETES_SERVICE: Json = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {
        "name": "kubernetes",
        "namespace": "default",
        "labels": {"component": "apiserver", "provider": "kubernetes"},
    },
    "spec": {"clusterIP": str(_NETWORK[1]), "ports": [{"name": "https", "port": 443, "targetPort": 6443}]},
}


def _allocations(document: Json) -> list[str | int]:
    """Return the cluster IP and node ports that a Service holds."""
    found = every(document, ".spec.clusterIP") + every(document, ".spec.ports[*].nodePort")
    return [allocation for allocation in found if isinstance(allocation, str | int) and allocation != "None"]


def _from_hashed_start(choices: range, key: str) -> Iterable[int]:
    """Yield every choice, starting at one that depends on the key, so that a Service gets the same in each run."""
    start = crc32(key.encode()) % len(choices)
    return chain(choices[start:], choices[:start])


def _wants_node_ports(spec: Json) -> bool:
    balanced = spec.get("type") == "LoadBalancer" and spec.get("allocateLoadBalancerNodePorts", True)
    return spec.get("type") == "NodePort" or bool(balanced)


def _needs_allocation(document: Json) -> bool:
    spec = at(document, ".spec", {})
    lacks_port = len(every(spec, ".ports[*].nodePort")) < len(every(spec, ".ports[*]")) and _wants_node_ports(spec)
    return spec.get("type") != "ExternalName" and (lacks_port or not spec.get("clusterIPs"))


class ServiceAllocator:
    """Hands out the cluster IPs and node ports that no stored Service holds."""

    def __init__(self, plane: ControlPlane) -> None:
        self._holders = {
            allocation: service.key
            for service in plane.store.all(Service)
            for allocation in _allocations(msgspec.json.decode(service.document))
        }

    def check(self, key: str, document: Json) -> None:
        """Raise a 422 if the Service asks for an address or port that is taken or out of range."""
        faults = refusals.FieldErrors()
        if self._holders.get(address := at(document, ".spec.clusterIP"), key) != key:
            why = f"failed to allocate IP {address}: provided IP is already allocated"
            faults.invalid("spec.clusterIPs", [address], why)
        for index, port in enumerate(every(document, ".spec.ports[*]")):
            number, field = port.get("nodePort"), f"spec.ports[{index}].nodePort"
            if self._holders.get(number, key) != key:
                faults.invalid(field, number, "provided port is already allocated")
            elif number and number not in _NODE_PORTS and number not in self._holders:
                why = "provided port is not in the valid range. The range of valid ports is 30000-32767"
                faults.invalid(field, number, why)
        if faults:
            raise refusals.invalid(document, faults)

    def fill(self, key: str, document: Json) -> None:
        """Give the Service the cluster IP and node ports that it lacks."""
        if not _needs_allocation(document):
            return
        spec = document.setdefault("spec", {})
        if not spec.get("clusterIP"):
            addresses = (str(_NETWORK[n]) for n in _from_hashed_start(range(2, _NETWORK.num_addresses - 1), key))
            spec["clusterIP"] = self._take(addresses, key)
        for field, value in (("clusterIPs", [spec["clusterIP"]]), ("ipFamilies", ["IPv4"])):
            spec[field] = spec.get(field) or value
        spec.setdefault("ipFamilyPolicy", "SingleStack")
        if _wants_node_ports(spec):
            for port in every(spec, ".ports[*]"):
                port["nodePort"] = port.get("nodePort") or self._take(_from_hashed_start(_NODE_PORTS, key), key)

    def _take(self, choices: Iterable[str | int], key: str) -> str | int:
        for choice in choices:
            if choice not in self._holders:
                self._holders[choice] = key
                return choice
        raise ApiError(500, "InternalError", "Internal error occurred: failed to allocate a nodePort: range is full")


def allocate_missing(plane: ControlPlane, objects: Iterable[Object | None]) -> None:
    """Complete the Services among these. Those from dumps, manifests and steps have not passed through a request."""
    allocator = None
    for key in dict.fromkeys(obj.key for obj in objects if type(obj) is Service):
        service = plane.store.get_by_key(Service, key)
        if service and _needs_allocation(document := render(plane, service)):
            allocator = allocator or ServiceAllocator(plane)
            try:
                allocator.fill(key, document)
            except (ApiError, TypeError, AttributeError):
                continue  # no port is left, or a dump's Service is malformed: it stays as it came
            plane.write(writes.decode(plane, document))


def start(plane: ControlPlane) -> None:
    """Create the `kubernetes` Service, and complete those that were loaded."""
    if not plane.store.get_by_key(Service, "default/kubernetes"):
        with suppress(ApiError):  # a quota of the dump's may have no room for it
            writes.create(plane, _KUBERNETES_SERVICE)
    allocate_missing(plane, list(plane.store.all(Service)))
