"""The node lifecycle controller: sets Ready=Unknown on nodes without heartbeats, and taints nodes by condition."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from podplan.apiserver import writes
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.rendering import render, timestamp, to_json
from podplan.controllers.base import Controller, Watch
from podplan.controllers.nodes import kubelet
from podplan.model import taints
from podplan.model.nodes import BETA_REGION, REGION, Node
from podplan.model.taints import NO_EXECUTE, NO_SCHEDULE, NOT_READY, UNREACHABLE, Taint

CONDITION_TAINTS = {
    "MemoryPressure": taints.MEMORY_PRESSURE,
    "DiskPressure": taints.DISK_PRESSURE,
    "PIDPressure": taints.PID_PRESSURE,
    "NetworkUnavailable": taints.NETWORK_UNAVAILABLE,
}
_READINESS_TAINTS = {"False": NOT_READY, "Unknown": UNREACHABLE}
_MANAGED_TAINTS = {*CONDITION_TAINTS.values(), *_READINESS_TAINTS.values(), taints.UNSCHEDULABLE}
_EXCLUDE_DISRUPTION = "node.kubernetes.io/exclude-disruption"
_STATUS_UNKNOWN = "NodeStatusUnknown", "Kubelet stopped posting node status."
_HEALTHY_CONDITIONS = {
    "MemoryPressure": ("False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    "DiskPressure": ("False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    "PIDPressure": ("False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
    "Ready": ("True", "KubeletReady", "kubelet is posting ready status"),
}
"""The conditions that a kubelet reports, as they are when all is well."""
_LARGE_ZONE, _UNHEALTHY_SHARE = 50, 0.55
_EVICTION_SECONDS, _SECONDARY_EVICTION_SECONDS = 10, 100

_Zone = tuple[str, str]
"""A region and a zone."""


class _ZoneHealth(NamedTuple):
    """Counts of a zone's nodes, without those labelled to be excluded."""

    nodes: int = 0
    ready: int = 0


_LAST_TAINTED = ControllerState[_Zone, datetime]("last NoExecute taint by zone")
_ZONE_HEALTH = ControllerState[_Zone, _ZoneHealth]("node counts by zone")
_UNTAINTED = ControllerState[str, _Zone]("unready nodes that wait for a NoExecute taint")
_WRONGLY_TAINTED = ControllerState[str, None]("nodes whose NoExecute taint does not match their readiness")


def set_condition(plane: ControlPlane, node: Node, kind: str, status: str, reason: str, message: str = "") -> Node:
    return _set_conditions(plane, node, [(kind, status, reason, message)])


def _set_conditions(plane: ControlPlane, node: Node, updates: list[tuple[str, str, str, str]]) -> Node:
    """Write a node's conditions, each given as its type, status, reason and message."""
    conditions = {c.get("type"): c for c in (render(plane, node).get("status") or {}).get("conditions") or []}
    times = dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), timestamp(plane.now))
    for kind, status, reason, message in updates:
        conditions[kind] = {"type": kind, "status": status, "reason": reason, "message": message} | times
    return writes.patch(plane, node, {"status": {"conditions": list(conditions.values())}})


def stop_heartbeats(plane: ControlPlane, node: Node) -> None:
    """Make a node's kubelet stop reporting. The Node changes only once the monitor's grace period is over."""
    kubelet.UNREACHABLE_SINCE(plane).setdefault(node.name, plane.now)
    plane.workqueue.add(_monitor_node_health, node.name)


def resume_heartbeats(plane: ControlPlane, node: Node) -> None:
    """Make a node's kubelet report again, as healthy."""
    kubelet.UNREACHABLE_SINCE(plane).pop(node.name, None)
    plane.workqueue.cancel(_monitor_node_health, node.name)
    if not node.ready:
        unknown = [c.type for c in node.status.conditions if c.type in _HEALTHY_CONDITIONS and c.status == "Unknown"]
        _set_conditions(plane, node, [(kind, *_HEALTHY_CONDITIONS[kind]) for kind in (*unknown, "Ready")])
        plane.record(node, "kubelet", "NodeReady", f"Node {node.name} status is now: NodeReady")
    kubelet.enqueue_pods(plane, node.name)


def _monitor_node_health(plane: ControlPlane, name: str) -> None:
    """Set a node's conditions to Unknown once it has sent no heartbeat for the grace period."""
    node, since = plane.store.get(Node, "", name), kubelet.UNREACHABLE_SINCE(plane).get(name)
    if node is None or since is None or node.readiness == "Unknown":
        return
    deadline = plane.after(plane.behaviours.node_grace_seconds, since)
    if deadline > plane.now:
        plane.workqueue.add_at(deadline, _monitor_node_health, name)
        return
    reported = [condition.type for condition in node.status.conditions if condition.type in _HEALTHY_CONDITIONS]
    _set_conditions(plane, node, [(kind, "Unknown", *_STATUS_UNKNOWN) for kind in (*reported, "Ready")])
    plane.record(node, "node-controller", "NodeNotReady", f"Node {name} status is now: NodeNotReady")
    kubelet.mark_pods_not_ready(plane, name)


def _set_taints(plane: ControlPlane, node: Node, keep: Sequence[Taint], add: Sequence[Taint]) -> None:
    if add or len(keep) != len(node.spec.taints):
        writes.patch(plane, node, {"spec": {"taints": [to_json(taint) for taint in (*keep, *add)] or None}})


def sync_no_schedule_taints(plane: ControlPlane, name: str) -> None:
    """Make a node's NoSchedule taints match its conditions, as upstream's `doNoScheduleTaintingPass` does."""
    node = plane.store.get(Node, "", name)
    if node is None:
        return
    reported = [condition.type for condition in node.status.conditions if condition.status == "True"]
    wanted = [CONDITION_TAINTS[kind] for kind in reported if kind in CONDITION_TAINTS]
    if node.readiness in _READINESS_TAINTS:
        wanted.append(_READINESS_TAINTS[node.readiness])
    if node.spec.unschedulable:
        wanted.append(taints.UNSCHEDULABLE)
    keep = [t for t in node.spec.taints if t.effect != NO_SCHEDULE or t.key not in _MANAGED_TAINTS or t.key in wanted]
    present = {taint.key for taint in keep if taint.effect == NO_SCHEDULE}
    add = [Taint(key=key, effect=NO_SCHEDULE, time_added=plane.now) for key in wanted if key not in present]
    _set_taints(plane, node, keep, add)


def _no_execute_taints(node: Node) -> list[Taint]:
    """Return a node's not-ready and unreachable NoExecute taints."""
    return [t for t in node.spec.taints if t.effect == NO_EXECUTE and t.key in (NOT_READY, UNREACHABLE)]


def _set_no_execute_taint(plane: ControlPlane, node: Node, key: str | None) -> None:
    """Leave a node with the not-ready or the unreachable NoExecute taint, as `key` says, or with neither."""
    present = _no_execute_taints(node)
    keep = [taint for taint in node.spec.taints if taint not in present or taint.key == key]
    if key and all(taint.key != key for taint in present):
        _set_taints(plane, node, keep, [Taint(key=key, effect=NO_EXECUTE, time_added=plane.now)])
    else:
        _set_taints(plane, node, keep, [])


def _interval(health: _ZoneHealth) -> int | None:
    """Return the seconds between two nodes' taints in a zone, or None if tainting has stopped there."""
    unready = health.nodes - health.ready
    if 2 < unready < health.nodes and unready / health.nodes >= _UNHEALTHY_SHARE:
        return _SECONDARY_EVICTION_SECONDS if health.nodes > _LARGE_ZONE else None
    return _EVICTION_SECONDS


def _sync_no_execute_taint(plane: ControlPlane, name: str) -> None:
    """Give a node the NoExecute taint that its readiness calls for, if any, and take off the other."""
    if node := plane.store.get(Node, "", name):
        _set_no_execute_taint(plane, node, _READINESS_TAINTS.get(node.readiness))


def sync_no_execute_taints(plane: ControlPlane, _: str = "") -> None:
    """Add NoExecute taints to unready nodes, at each zone's rate, and remove them from ready ones.

    If no node at all is ready, the controller assumes that the fault is its own and removes these taints.
    """
    zones = _ZONE_HEALTH(plane)
    if any(zone.nodes for zone in zones.values()) and not any(zone.ready for zone in zones.values()):
        for node in list(plane.store.all(Node)):
            _set_no_execute_taint(plane, node, None)
        return
    for name in list(_WRONGLY_TAINTED(plane)):
        _sync_no_execute_taint(plane, name)
    queues: dict[_Zone, list[str]] = defaultdict(list)
    for name, zone in _UNTAINTED(plane).items():
        queues[zone].append(name)
    for zone, waiting in queues.items():
        interval = _interval(zones.get(zone, _ZoneHealth()))
        if interval is None:
            continue
        last = _LAST_TAINTED(plane).get(zone)
        if last is None or plane.after(interval, last) <= plane.now:
            # Kubernetes leaves the order open. By name, it is the same after a save and a reload.
            waiting.sort(reverse=True)
            _sync_no_execute_taint(plane, waiting.pop())
            last = _LAST_TAINTED(plane)[zone] = plane.now
        if waiting:
            plane.workqueue.add_at(plane.after(interval, last), sync_no_execute_taints, "")


def _zone_of(node: Node) -> _Zone:
    return node.labels.get(REGION) or node.labels.get(BETA_REGION, ""), node.zone


def _count(plane: ControlPlane, node: Node, sign: int) -> None:
    """Add a node to its zone's counts or, with a sign of -1, take it out."""
    if _EXCLUDE_DISRUPTION not in node.labels:
        zones, zone = _ZONE_HEALTH(plane), _zone_of(node)
        health = zones.get(zone, _ZoneHealth())
        zones[zone] = _ZoneHealth(health.nodes + sign, health.ready + sign * node.ready)


def _classify(plane: ControlPlane, name: str, node: Node | None) -> None:
    """Note whether a node lacks its NoExecute taint or has the wrong one. `node` is None if it was deleted."""
    wanted = _READINESS_TAINTS.get(node.readiness) if node else None
    present = _no_execute_taints(node) if node else []
    if node and wanted and not present:
        _UNTAINTED(plane)[name] = _zone_of(node)
    else:
        _UNTAINTED(plane).pop(name, None)
    if any(taint.key != wanted for taint in present):
        _WRONGLY_TAINTED(plane)[name] = None
    else:
        _WRONGLY_TAINTED(plane).pop(name, None)


def on_node(plane: ControlPlane, old: Node | None, new: Node | None) -> None:
    if old:
        _count(plane, old, -1)
    if new:
        _count(plane, new, 1)
        _classify(plane, new.name, new)
        plane.workqueue.add(sync_no_schedule_taints, new.name)
    elif old:
        _classify(plane, old.name, None)
    plane.workqueue.add(sync_no_execute_taints, "")


def start(plane: ControlPlane) -> None:
    _ZONE_HEALTH(plane).clear()
    for node in plane.store.all(Node):
        _count(plane, node, 1)
        if node.spec.taints or node.spec.unschedulable or node.status.conditions:
            _classify(plane, node.name, node)
            plane.workqueue.add(sync_no_schedule_taints, node.name)
    plane.workqueue.add(sync_no_execute_taints, "")


CONTROLLER = Controller([Watch(Node, on_node)], start=start, state=[_LAST_TAINTED])
