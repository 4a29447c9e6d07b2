"""An object as clients see it: rendered, with what kubelets and controllers outside the model would have added."""

from ipaddress import IPv4Network
from zlib import crc32

import msgspec

from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render, stamp
from podplan.model import schema
from podplan.model.base import Object
from podplan.model.custom_kinds import DEFINITIONS
from podplan.model.documents import Json
from podplan.model.nodes import Node
from podplan.model.paths import at
from podplan.model.pods import Pod
from podplan.model.policies import Namespace
from podplan.sandbox.conversion import convert
from podplan.sandbox.discovery import git_version
from podplan.sandbox.registration import LEASE_NAMESPACE, LEASES

_NODE_NETWORK, _POD_NETWORK = IPv4Network("172.16.0.0/12"), IPv4Network("10.128.0.0/9")
_ZEROS = {"string": "", "int32": 0, "int64": 0, "boolean": False}


def address_in(network: IPv4Network, name: str) -> str:
    """The same for a name every time. Nothing listens there."""
    return str(network[2 + crc32(name.encode()) % (network.num_addresses - 3)])


def pod_address(pod: Pod) -> str:
    """For a pod whose document has none."""
    started = pod.node and pod.status.phase != "Pending" and not pod.status.failure_reason
    return address_in(_POD_NETWORK, pod.uid) if started else ""


def _finish_node(plane: ControlPlane, node: Node, document: Json) -> None:
    document.setdefault("spec", {})
    status = document["status"] = document.get("status") or {}
    sizes = status.get("allocatable") or status.get("capacity")
    created = document["metadata"].get("creationTimestamp")
    conditions = status["conditions"] = status.get("conditions") or []
    if all(condition.type != "Ready" for condition in node.status.conditions):
        ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
        conditions.append(ready | {"lastHeartbeatTime": created, "lastTransitionTime": created})
    addresses = [
        {"type": "InternalIP", "address": address_in(_NODE_NETWORK, node.name)},
        {"type": "Hostname", "address": node.name},
    ]
    for field, value in (("capacity", sizes), ("allocatable", sizes), ("addresses", addresses)):
        if value and not status.get(field):
            status[field] = value
    info = {
        "architecture": node.labels.get("kubernetes.io/arch", ""),
        "operatingSystem": node.labels.get("kubernetes.io/os", ""),
        "kubeletVersion": git_version(plane.behaviours.version),
    }
    status["nodeInfo"] = info | (status.get("nodeInfo") or {})


def _node_address(plane: ControlPlane, name: str) -> str:
    node = plane.store.get(Node, "", name)
    told = node and at(msgspec.json.decode(node.document), '.status.addresses[?(@.type=="InternalIP")].address')
    return told or address_in(_NODE_NETWORK, name)


def _finish_pod(plane: ControlPlane, pod: Pod, document: Json) -> None:
    status = document["status"]
    if "podIP" in status or not (address := pod_address(pod)):
        return
    host = status.get("hostIP") or _node_address(plane, pod.node)
    status |= {"hostIP": host, "hostIPs": [{"ip": host}], "podIP": address, "podIPs": [{"ip": address}]}


def _renew(plane: ControlPlane, lease: Object, document: Json) -> None:
    """A heartbeat every few seconds would make a quiet hour cost something, so it is only shown."""
    node = plane.store.get(Node, "", lease.name)
    if node and node.readiness != "Unknown" and isinstance(document.get("spec"), dict):
        document["spec"].setdefault("renewTime", stamp(plane.now).replace("Z", ".000000Z"))


def _establish(document: Json) -> None:
    spec = document["spec"] = document.get("spec") or {}
    names = spec.get("names") or {}
    kind, since = names.get("kind", ""), document["metadata"].get("creationTimestamp")
    spec["names"] = {"singular": kind.lower(), "listKind": f"{kind}List"} | names
    spec.setdefault("conversion", {"strategy": "None"})
    said = (
        ("NamesAccepted", "NoConflicts", "no conflicts found"),
        ("Established", "InitialNamesAccepted", "the initial names have been accepted"),
    )
    document["status"] = {
        "acceptedNames": spec["names"],
        "storedVersions": [version.get("name") for version in spec.get("versions") or () if version.get("storage")],
        "conditions": [
            {"type": condition, "status": "True", "reason": reason, "message": message, "lastTransitionTime": since}
            for condition, reason, message in said
        ],
    }


def _add_required(value: object, type_name: str) -> None:
    """Go writes a required field even when it is zero, and generated clients refuse a reply without it."""
    if isinstance(value, list):
        for item in value:
            _add_required(item, type_name.removeprefix(schema.LIST_OF))
    elif isinstance(value, dict) and type_name.startswith("io."):
        for name, field in schema.definition(type_name).fields.items():
            if field.required and field.type in _ZEROS:
                value.setdefault(name, _ZEROS[field.type])
            elif name in value:
                _add_required(value[name], field.type)


def presented(plane: ControlPlane, obj: Object, api_version: str) -> Json:
    document = render(plane, obj)
    if isinstance(obj, Pod):
        _finish_pod(plane, obj, document)
        return document
    if isinstance(obj, Node):
        _finish_node(plane, obj, document)
    elif isinstance(obj, Namespace):
        document["spec"] = document.get("spec") or {"finalizers": ["kubernetes"]}
    elif obj.group_kind == LEASES and obj.namespace == LEASE_NAMESPACE:
        _renew(plane, obj, document)
    elif obj.group_kind == DEFINITIONS:
        _establish(document)
    elif obj.group_kind == "Ingress.networking.k8s.io":
        document.setdefault("status", {"loadBalancer": {}})
    if obj.api_version != api_version:
        document = convert(document, api_version)
    resource = schema.resource_for(api_version, obj.kind)
    if resource and (status := schema.definition(resource.type).fields.get("status")):
        _add_required(document.setdefault("status", {}), status.type)
    return document
