"""Objects as clients see them: with the fields that real kubelets and controllers add, and podplan does not store."""

import msgspec

from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render, timestamp
from podplan.controllers.workloads.hpa import target_of
from podplan.model import schema
from podplan.model.base import Object
from podplan.model.custom_kinds import DEFINITIONS
from podplan.model.documents import Json
from podplan.model.nodes import ARCH, OS, Node
from podplan.model.paths import at
from podplan.model.pods import Pod
from podplan.model.policies import HorizontalPodAutoscaler, Namespace
from podplan.model.versions import Version
from podplan.printers.addresses import node_address, pod_address
from podplan.printers.conversion import convert

LEASES, LEASE_NAMESPACE = "Lease.coordination.k8s.io", "kube-node-lease"

_ZEROS = {"string": "", "int32": 0, "int64": 0, "boolean": False}
_SCHEMA_VERSION = Version(34, 3)


def git_version(version: Version) -> str:
    """Return a version such as `v1.34.3`, supplying the patch number if it is unknown."""
    if version == Version(version.minor):
        version = _SCHEMA_VERSION if version.minor == _SCHEMA_VERSION.minor else Version(version.minor, 0)
    return f"v{version}"


def _complete_node(plane: ControlPlane, node: Node, document: Json) -> None:
    """Add the Ready condition, capacity, addresses and nodeInfo that a hand-written node lacks."""
    document.setdefault("spec", {})
    status = document["status"] = document.get("status") or {}
    sizes = status.get("allocatable") or status.get("capacity")
    created = document["metadata"].get("creationTimestamp")
    conditions = status["conditions"] = status.get("conditions") or []
    if all(condition.type != "Ready" for condition in node.status.conditions):
        ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
        conditions.append(ready | {"lastHeartbeatTime": created, "lastTransitionTime": created})
    addresses = [
        {"type": "InternalIP", "address": node_address(node.name)},
        {"type": "Hostname", "address": node.name},
    ]
    for field, value in (("capacity", sizes), ("allocatable", sizes), ("addresses", addresses)):
        if value and not status.get(field):
            status[field] = value
    info = {
        "architecture": node.labels.get(ARCH, ""),
        "operatingSystem": node.labels.get(OS, ""),
        "kubeletVersion": git_version(plane.behaviours.version),
    }
    status["nodeInfo"] = info | (status.get("nodeInfo") or {})


def _host_ip(plane: ControlPlane, name: str) -> str:
    node = plane.store.get(Node, "", name)
    recorded = node and at(msgspec.json.decode(node.document), '.status.addresses[?(@.type=="InternalIP")].address')
    return recorded or node_address(name)


def _complete_pod(plane: ControlPlane, pod: Pod, document: Json) -> None:
    """Add the addresses of a pod that has started."""
    status = document["status"]
    if "podIP" in status or not (address := pod_address(pod)):
        return
    host = status.get("hostIP") or _host_ip(plane, pod.node)
    status |= {"hostIP": host, "hostIPs": [{"ip": host}], "podIP": address, "podIPs": [{"ip": address}]}


def _complete_autoscaler(plane: ControlPlane, scaler: HorizontalPodAutoscaler, document: Json) -> None:
    """Report the replicas that the autoscaler's target has now."""
    if target := target_of(plane, scaler):
        replicas = dict.fromkeys(("currentReplicas", "desiredReplicas"), target.spec.replicas)
        document["status"] = (document.get("status") or {}) | replicas


def _renew_lease(plane: ControlPlane, lease: Object, document: Json) -> None:
    """Show a healthy node's Lease as just renewed. Storing each heartbeat would make idle time slow to simulate."""
    node = plane.store.get(Node, "", lease.name)
    if node and node.readiness != "Unknown" and isinstance(document.get("spec"), dict):
        document["spec"].setdefault("renewTime", timestamp(plane.now).replace("Z", ".000000Z"))


def _establish_definition(document: Json) -> None:
    """Add a CustomResourceDefinition's default names, and the status that `kubectl wait` looks for."""
    spec = document["spec"] = document.get("spec") or {}
    names = spec.get("names") or {}
    kind, since = names.get("kind", ""), document["metadata"].get("creationTimestamp")
    spec["names"] = {"singular": kind.lower(), "listKind": f"{kind}List"} | names
    spec.setdefault("conversion", {"strategy": "None"})
    conditions = (
        ("NamesAccepted", "NoConflicts", "no conflicts found"),
        ("Established", "InitialNamesAccepted", "the initial names have been accepted"),
    )
    document["status"] = {
        "acceptedNames": spec["names"],
        "storedVersions": [version.get("name") for version in spec.get("versions") or () if version.get("storage")],
        "conditions": [
            {"type": condition, "status": "True", "reason": reason, "message": message, "lastTransitionTime": since}
            for condition, reason, message in conditions
        ],
    }


def _add_required(value: object, type_name: str) -> None:
    """Add required fields that are zero. Go writes them, and generated clients refuse a reply without them."""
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
    """Return the object's document, in this API version."""
    document = render(plane, obj)
    if isinstance(obj, Pod):
        _complete_pod(plane, obj, document)
        return document
    if isinstance(obj, Node):
        _complete_node(plane, obj, document)
    elif isinstance(obj, Namespace):
        document["spec"] = document.get("spec") or {"finalizers": ["kubernetes"]}
    elif isinstance(obj, HorizontalPodAutoscaler):
        _complete_autoscaler(plane, obj, document)
    elif obj.group_kind == LEASES and obj.namespace == LEASE_NAMESPACE:
        _renew_lease(plane, obj, document)
    elif obj.group_kind == DEFINITIONS:
        _establish_definition(document)
    elif obj.group_kind == "Ingress.networking.k8s.io":
        document.setdefault("status", {"loadBalancer": {}})
    if obj.api_version != api_version:
        document = convert(document, api_version)
    resource = schema.resource_for(api_version, obj.kind)
    if resource and (status := schema.definition(resource.type).fields.get("status")):
        _add_required(document.setdefault("status", {}), status.type)
    return document
