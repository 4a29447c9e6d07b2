"""The node controller: turns silence into Ready=Unknown, and conditions into taints, at each zone's pace."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from podplan.cluster import writes
from podplan.cluster.controllers import kubelet
from podplan.cluster.plane import ControlPlane, Notes
from podplan.cluster.rendering import plain, render, stamp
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
_MIRRORED = {*CONDITION_TAINTS.values(), *_READINESS_TAINTS.values(), taints.UNSCHEDULABLE}
_EXCLUDED = "node.kubernetes.io/exclude-disruption"
_SILENCE = "NodeStatusUnknown", "Kubelet stopped posting node status."
_SOUND = {
    "MemoryPressure": ("False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    "DiskPressure": ("False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    "PIDPressure": ("False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
    "Ready": ("True", "KubeletReady", "kubelet is posting ready status"),
}
"""The conditions that a kubelet reports, as they are when all is well."""
_LARGE_ZONE, _UNHEALTHY_SHARE = 50, 0.55
_USUAL_INTERVAL, _SLOW_INTERVAL = 10, 100

_LAST_TAINTED = Notes[tuple[str, str], datetime]("last NoExecute taint by zone")


def set_condition(plane: ControlPlane, node: Node, kind: str, status: str, reason: str, message: str = "") -> Node:
    return _set_conditions(plane, node, [(kind, status, reason, message)])


def _set_conditions(plane: ControlPlane, node: Node, news: list[tuple[str, str, str, str]]) -> Node:
    conditions = {c.get("type"): c for c in (render(plane, node).get("status") or {}).get("conditions") or []}
    times = dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), stamp(plane.now))
    for kind, status, reason, message in news:
        conditions[kind] = {"type": kind, "status": status, "reason": reason, "message": message} | times
    return writes.amend(plane, node, {"status": {"conditions": list(conditions.values())}})


def silence(plane: ControlPlane, node: Node) -> None:
    """The node's kubelet stops answering. Nothing shows until the grace period is over."""
    kubelet.SILENT(plane).setdefault(node.name, plane.now)
    plane.agenda.soon(_monitor, node.name)


def revive(plane: ControlPlane, node: Node) -> None:
    kubelet.SILENT(plane).pop(node.name, None)
    plane.agenda.cancel(_monitor, node.name)
    if not node.ready:
        unknown = [c.type for c in node.status.conditions if c.type in _SOUND and c.status == "Unknown"]
        _set_conditions(plane, node, [(kind, *_SOUND[kind]) for kind in (*unknown, "Ready")])
        plane.record(node, "kubelet", "NodeReady", f"Node {node.name} status is now: NodeReady")
    kubelet.wake(plane, node.name)


def _monitor(plane: ControlPlane, name: str) -> None:
    node, since = plane.store.get(Node, "", name), kubelet.SILENT(plane).get(name)
    if node is None or since is None or node.readiness == "Unknown":
        return
    deadline = plane.after(plane.behaviours.node_grace_seconds, since)
    if deadline > plane.now:
        plane.agenda.at(deadline, _monitor, name)
        return
    reported = [condition.type for condition in node.status.conditions if condition.type in _SOUND]
    _set_conditions(plane, node, [(kind, "Unknown", *_SILENCE) for kind in (*reported, "Ready")])
    plane.record(node, "node-controller", "NodeNotReady", f"Node {name} status is now: NodeNotReady")
    kubelet.cut_off(plane, name)


def _retaint(plane: ControlPlane, node: Node, keep: Sequence[Taint], add: Sequence[Taint]) -> None:
    if add or len(keep) != len(node.spec.taints):
        writes.amend(plane, node, {"spec": {"taints": [plain(taint) for taint in (*keep, *add)] or None}})


def mirror(plane: ControlPlane, name: str) -> None:
    """NoSchedule taints follow the node's state at once."""
    node = plane.store.get(Node, "", name)
    if node is None:
        return
    wanted = [
        CONDITION_TAINTS[c.type] for c in node.status.conditions if c.status == "True" and c.type in CONDITION_TAINTS
    ]
    wanted += [_READINESS_TAINTS[node.readiness]] if node.readiness in _READINESS_TAINTS else []
    wanted += [taints.UNSCHEDULABLE] if node.spec.unschedulable else []
    keep = [t for t in node.spec.taints if t.effect != NO_SCHEDULE or t.key not in _MIRRORED or t.key in wanted]
    present = {taint.key for taint in keep if taint.effect == NO_SCHEDULE}
    _retaint(
        plane, node, keep, [Taint(key=k, effect=NO_SCHEDULE, time_added=plane.now) for k in wanted if k not in present]
    )


def _evicting(node: Node) -> list[Taint]:
    return [t for t in node.spec.taints if t.effect == NO_EXECUTE and t.key in (NOT_READY, UNREACHABLE)]


def _set_evicting(plane: ControlPlane, node: Node, key: str | None) -> None:
    wrong = [taint for taint in _evicting(node) if taint.key != key]
    add = (
        [Taint(key=key, effect=NO_EXECUTE, time_added=plane.now)] if key and len(wrong) == len(_evicting(node)) else []
    )
    _retaint(plane, node, [taint for taint in node.spec.taints if taint not in wrong], add)


def _interval(counted: int, unready: int) -> int | None:
    """The seconds between two nodes' taints in a zone, or None if tainting has stopped there."""
    if 2 < unready < counted and unready / counted >= _UNHEALTHY_SHARE:
        return _SLOW_INTERVAL if counted > _LARGE_ZONE else None
    return _USUAL_INTERVAL


def police(plane: ControlPlane, _: str = "") -> None:
    """Gives and takes the NoExecute taints. With no ready node anywhere, it blames itself and taints none."""
    zones: dict[tuple[str, str], list[Node]] = defaultdict(list)
    for node in plane.store.all(Node):
        zones[node.labels.get(REGION) or node.labels.get(BETA_REGION, ""), node.zone].append(node)
    health = {zone: [node.ready for node in nodes if _EXCLUDED not in node.labels] for zone, nodes in zones.items()}
    all_down = any(health.values()) and not any(map(any, health.values()))
    for zone, nodes in zones.items():
        waiting = []
        for node in nodes:
            key = None if all_down else _READINESS_TAINTS.get(node.readiness)
            if node.spec.taints and _evicting(node):
                _set_evicting(plane, node, key)
            elif key:
                waiting.append(node)
        interval = _interval(len(health[zone]), health[zone].count(False))
        if not waiting or interval is None:
            continue
        last = _LAST_TAINTED(plane).get(zone)
        if last is None or plane.after(interval, last) <= plane.now:
            node = waiting.pop(0)
            _set_evicting(plane, node, _READINESS_TAINTS[node.readiness])
            last = _LAST_TAINTED(plane)[zone] = plane.now
        if waiting:
            plane.agenda.at(plane.after(interval, last), police, "")


def needs_policing(node: Node) -> bool:
    return not node.ready or bool(_evicting(node))


def on_node(plane: ControlPlane, old: Node | None, new: Node | None) -> None:
    if new:
        plane.agenda.soon(mirror, new.name)
    if old and new:
        worth_a_look = old.readiness != new.readiness or bool(_evicting(new)) == new.ready
    else:
        worth_a_look = bool(old or _LAST_TAINTED(plane) or kubelet.SILENT(plane) or (new and needs_policing(new)))
    if worth_a_look:
        plane.agenda.soon(police, "")
