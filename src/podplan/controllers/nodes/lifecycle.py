"""The node lifecycle controller: sets Ready=Unknown on nodes without heartbeats, and taints nodes by condition."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from podplan.apiserver import writes
from podplan.cluster.plane import ControllerIndex, ControllerState, ControlPlane
from podplan.cluster.rendering import render, timestamp
from podplan.controllers.base import Controller, Watch
from podplan.controllers.nodes import kubelet
from podplan.model import taints
from podplan.model.nodes import ARCH, BETA_REGION, OS, REGION, Node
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
_LABELS_WITH_BETA_FORM = (OS, ARCH)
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
_UNTAINTED = ControllerIndex[_Zone, str, None]("unready nodes that wait for a NoExecute taint")
_TAINTED = ControllerIndex[bool, str, None]("nodes with a NoExecute taint, by whether it matches their readiness")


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
        writes.set_taints(plane, node, (*keep, *add))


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


def sync_beta_labels(plane: ControlPlane, name: str) -> None:
    """Copy a node's os and arch labels to their beta forms, as upstream's `reconcileNodeLabels` does."""
    if node := plane.store.get(Node, "", name):
        beta_labels = {f"beta.{key}": node.labels[key] for key in _LABELS_WITH_BETA_FORM if key in node.labels}
        if not beta_labels.items() <= node.labels.items():
            writes.update_metadata(plane, node, labels=node.labels | beta_labels)


def _no_execute_taints(node: Node) -> list[Taint]:
    """Return a node's not-ready and unreachable NoExecute taints."""
    return [t for t in node.spec.taints if t.effect == NO_EXECUTE and t.key in (NOT_READY, UNREACHABLE)]


def _sync_no_execute_taint(plane: ControlPlane, name: str, *, suspended: bool = False) -> None:
    """Leave a node with the NoExecute taint that its readiness calls for, or with none if tainting is suspended."""
    node = plane.store.get(Node, "", name)
    assert node is not None
    key = None if suspended else _READINESS_TAINTS.get(node.readiness)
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


def sync_no_execute_taints(plane: ControlPlane, _: str = "") -> None:
    """Add NoExecute taints to unready nodes, at each zone's rate, and remove them from ready ones.

    If no node at all is ready, the controller assumes that the fault is its own and removes these taints.
    """
    zones = _ZONE_HEALTH(plane)
    if any(zone.nodes for zone in zones.values()) and not any(zone.ready for zone in zones.values()):
        for name in [*_TAINTED(plane)[True], *_TAINTED(plane)[False]]:
            _sync_no_execute_taint(plane, name, suspended=True)
        return
    for name in list(_TAINTED(plane)[False]):
        _sync_no_execute_taint(plane, name)
    untainted = _UNTAINTED(plane)
    for zone in sorted(untainted):
        interval = _interval(zones.get(zone, _ZoneHealth()))
        if interval is None:
            continue
        last = _LAST_TAINTED(plane).get(zone)
        if last is None or plane.after(interval, last) <= plane.now:
            # Kubernetes leaves the order open. By name, it is the same after a save and a reload.
            _sync_no_execute_taint(plane, min(untainted[zone]))
            last = _LAST_TAINTED(plane)[zone] = plane.now
        if untainted[zone]:
            plane.workqueue.add_at(plane.after(interval, last), sync_no_execute_taints, "")


def _zone_of(node: Node) -> _Zone:
    return node.labels.get(REGION) or node.labels.get(BETA_REGION, ""), node.zone


def _track(plane: ControlPlane, node: Node, sign: int) -> None:
    """Add a node to its zone's counts and to the indexes or, with a sign of -1, take it out."""
    zones, zone = _ZONE_HEALTH(plane), _zone_of(node)
    if _EXCLUDE_DISRUPTION not in node.labels:
        health = zones.get(zone, _ZoneHealth())
        zones[zone] = _ZoneHealth(health.nodes + sign, health.ready + sign * node.ready)
    wanted, present = _READINESS_TAINTS.get(node.readiness), _no_execute_taints(node)
    matches = all(taint.key == wanted for taint in present)
    if sign < 0:
        _TAINTED(plane).discard(matches, node.name)
        _UNTAINTED(plane).discard(zone, node.name)
    elif present:
        _TAINTED(plane).writable(matches)[node.name] = None
    elif wanted:
        _UNTAINTED(plane).writable(zone)[node.name] = None


def on_node(plane: ControlPlane, old: Node | None, new: Node | None) -> None:
    if old:
        _track(plane, old, -1)
    if new:
        _track(plane, new, 1)
        plane.workqueue.add(sync_no_schedule_taints, new.name)
        plane.workqueue.add(sync_beta_labels, new.name)
    plane.workqueue.add(sync_no_execute_taints, "")


def start(plane: ControlPlane) -> None:
    _ZONE_HEALTH(plane).clear()
    for node in plane.store.all(Node):
        _track(plane, node, 1)
        plane.workqueue.add(sync_no_schedule_taints, node.name)
        plane.workqueue.add(sync_beta_labels, node.name)
    plane.workqueue.add(sync_no_execute_taints, "")


CONTROLLER = Controller([Watch(Node, on_node)], start=start, state=[_LAST_TAINTED])
