"""The controller that runs the autoscalers: it asks them for decisions at the right times, and carries those out.

A node takes `grow_seconds` to arrive. So a scale-up is decided once its pods have waited that long, and its nodes are
then added at once. Scale-down is considered at the next scan after each write, and so rests when the cluster does.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from msgspec.structs import replace

from podplan.apiserver import writes
from podplan.autoscaling import node_pools
from podplan.autoscaling.actuation import add_new_nodes, drain, taints_without
from podplan.autoscaling.base import (
    ADDED_NODES,
    DRAINS,
    FAILED_DRAINS,
    MEMORY,
    REMOVED_NODES,
    REPLACEMENTS,
    Decision,
    Drain,
    ExpansionOption,
    Kept,
    NodeAutoscaler,
    arrival_for,
    wants_a_node,
)
from podplan.autoscaling.pools import NODE_GROUP, Pool, pool_of, pools_of
from podplan.autoscaling.registry import autoscaler_of, autoscalers
from podplan.cluster.fields import ObjectField
from podplan.cluster.observed import cluster_autoscaler
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.workqueue import TimerKind
from podplan.controllers.base import Controller, Watch
from podplan.model.base import Object
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.view import AssumptionName
from podplan.model.workloads import DaemonSet, Deployment, Workload

SCAN_SECONDS = 10
"""The interval of both autoscalers' loops. Pods that begin to wait within it are one batch."""

_WAKE_TIMES = ControllerState[str, datetime]("the latest wake_at of each autoscaler")

_TIMES_DUE_SEEN = ControllerState[str, int]("the scheduling queue's times_due when last looked at")

_HELD = ControllerState[str, None]("whether scale-down is held")

_ENABLED = ControllerState[str, None]("whether any pool can grow")
"""Empty until some pool can grow, so that the watchers cost nothing in other clusters."""


# Questions


def best_option(plane: ControlPlane, pool: Pool, pod: Pod) -> ExpansionOption | None:
    """Return the node that the pool's autoscaler would add for the pod or, if none will do, the least refused."""
    return autoscaler_of(pool).best_option(plane, pool, pod)


def kept(plane: ControlPlane, nodes: Iterable[Node] | None = None) -> dict[str, Kept]:
    """Return, by name, why each autoscaled node stays: each of these, or of all. A node being removed is left out."""
    staying = [node for node in (plane.all(Node) if nodes is None else nodes) if node.name not in DRAINS(plane)]
    found: dict[str, Kept] = {}
    for autoscaler, pools in autoscalers(plane).items():
        found |= autoscaler.kept(plane, pools, [node for node in staying if pool_of(pools, node)])
    return found


def verdict(plane: ControlPlane, pod: Pod) -> str | None:
    """Return what the autoscalers say of a pod that waits for a node, or None if none looks at it."""
    if not wants_a_node(plane, pod):
        return None
    said = (autoscaler.verdict(plane, pools, pod) for autoscaler, pools in autoscalers(plane).items())
    return "; ".join(filter(None, said)) or None


def verdicts(plane: ControlPlane, pods: Iterable[Pod]) -> dict[str, str | None]:
    """Return the `verdict` on each pod, by its key. Pods that the filters cannot tell apart are asked about once."""
    by_shape: dict[Hashable, str | None] = {}
    found = {}
    for pod in pods:
        if wants_a_node(plane, pod):
            shape = plane.scheduler.shape(pod)
            if shape not in by_shape:
                by_shape[shape] = verdict(plane, pod)
            found[pod.key] = by_shape[shape]
    return found


def unschedulable_pods(plane: ControlPlane, keys: Iterable[str] | None = None) -> list[Pod]:
    """Return the waiting pods that an autoscaler looks at, of these or of all, highest priority first."""
    pods = (plane.store.get_by_key(Pod, key) for key in (plane.scheduler.queue if keys is None else keys))
    return sorted((pod for pod in pods if pod and wants_a_node(plane, pod)), key=lambda pod: -pod.priority)


# Carrying out a decision


def execute(plane: ControlPlane, autoscaler: NodeAutoscaler, decision: Decision) -> None:
    """Carry out a decision: record its Events, add its nodes, and taint those to remove and begin to drain them."""
    if decision.memory is not None:
        MEMORY(plane)[autoscaler.name] = decision.memory
    for event in decision.events:
        plane.record(event.about, autoscaler.name, event.reason, event.message, warning=event.warning)
    for name, taints in decision.taints.items():
        if node := plane.get(Node, "", name):
            writes.set_taints(plane, node, taints)
    drains_start = plane.now
    if decision.add and decision.remove:
        drains_start = plane.after(plane.assumptions.grow_seconds)
        REPLACEMENTS(plane)[drains_start] = (*REPLACEMENTS(plane).get(drains_start, ()), *decision.add)
    else:
        add_new_nodes(plane, decision.add)
    pools = pools_of(plane) if decision.remove else []
    for removal in decision.remove:
        node = plane.get(Node, "", removal.node)
        pool = pool_of(pools, node) if node else None
        if node and pool:
            DRAINS(plane)[node.name] = Drain(removal, pool.name, drains_start)
            writes.set_taints(plane, node, (*taints_without(node, removal.taint), removal.taint))
            plane.workqueue.add(drain, node.name)
    if decision.recheck_at and decision.recheck_at > plane.now:
        plane.workqueue.add_at(decision.recheck_at, scale_down, "", TimerKind.PERIODIC)
    is_timer_set = decision.wake_at == _WAKE_TIMES(plane).get(autoscaler.name)
    if decision.wake_at and decision.wake_at > plane.now and not is_timer_set:
        _WAKE_TIMES(plane)[autoscaler.name] = decision.wake_at
        plane.workqueue.add_cleanup(decision.wake_at, scale_down, "")


# The loops


def add_nodes_for(plane: ControlPlane, pods: Sequence[Pod]) -> int:
    """Carry out the decision of the first autoscaler that adds nodes for these pods, and return their number."""
    for autoscaler, pools in autoscalers(plane).items():
        decision = autoscaler.scale_up(plane, pools, pods)
        execute(plane, autoscaler, decision)
        if decision.add:
            return len(decision.add)
    return 0


def scale_up(plane: ControlPlane, _: str = "") -> None:
    """Add nodes for the pods that have waited out the delay, and run again once the scheduler has filled them."""
    pods = unschedulable_pods(plane)
    arrivals = [arrival_for(plane, pod) for pod in pods]
    if later := [arrival for arrival in arrivals if arrival > plane.now]:
        plane.workqueue.add_at(min(later), _scale_up_when_scheduled, "")
    is_batch_open = bool(later) and min(later) < plane.next_tick(SCAN_SECONDS)
    if len(later) == len(pods) or is_batch_open:
        return
    batch_end = plane.after(SCAN_SECONDS)
    if add_nodes_for(plane, [pod for pod, at in zip(pods, arrivals, strict=True) if at < batch_end]):
        plane.workqueue.add_when_idle(_scale_up_when_scheduled, "")


def _scale_up_when_scheduled(plane: ControlPlane, _: str = "") -> None:
    """Run `scale_up` once the scheduler has placed all that it can, so that no new pod finds a node waiting."""
    if plane.workqueue.ready or plane.scheduler.next_pod():
        plane.workqueue.add_when_idle(_scale_up_when_scheduled, "")
    else:
        scale_up(plane)


def scale_down(plane: ControlPlane, _: str = "") -> None:
    """Retry the evictions that were refused, and ask each autoscaler what to remove."""
    for name in DRAINS(plane):
        plane.workqueue.add(drain, name)
    # The ties that `check` has given for replay come from a run with no removals.
    if _HELD(plane) or plane.chooser.script:
        return
    for autoscaler, pools in autoscalers(plane).items():
        decision = autoscaler.scale_down(plane, pools)
        execute(plane, autoscaler, decision)
        if decision.remove:
            plane.assume(AssumptionName.SCALE_DOWN, f"{autoscaler.name} removes the nodes that it does not need")


def is_removing(plane: ControlPlane) -> bool:
    """Return True if a drain is under way, or one has been given up."""
    return bool(DRAINS(plane) or FAILED_DRAINS(plane))


def nodes_added_and_removed(plane: ControlPlane) -> int:
    """Return how many nodes the autoscalers have added and then removed again."""
    return len(REMOVED_NODES(plane).keys() & ADDED_NODES(plane).keys()) if _ENABLED(plane) else 0


def announce(plane: ControlPlane, _: str = "") -> None:
    """Name the growing pools among the assumptions, and start the loops."""
    growing = [p.name if p.max_size is None else f"{p.name} (to {p.max_size})" for p in pools_of(plane) if p.grows]
    if growing and plane.assumptions.clock_runs:
        plane.assume(
            AssumptionName.GROWTH, f"these pools grow after {plane.assumptions.grow_seconds:g}s: {', '.join(growing)}"
        )
        _ENABLED(plane)[""] = None
        plane.workqueue.add_when_idle(_scale_up_when_scheduled, "")
        _start_scanning(plane)
    elif growing:
        plane.assume(AssumptionName.GROWTH, f"no time passes, so these pools have not yet grown: {', '.join(growing)}")


def _start_scanning(plane: ControlPlane) -> None:
    if _ENABLED(plane) and not _HELD(plane) and AssumptionName.SCALE_DOWN not in plane.assumptions.without:
        plane.workqueue.every(SCAN_SECONDS, scale_down, "")


def hold_scale_down(plane: ControlPlane) -> None:
    """Have the autoscalers of this plane, and of its later forks, begin no more removals."""
    _HELD(plane)[""] = None
    if not DRAINS(plane):
        plane.workqueue.periods.pop((scale_down, ""), None)
        plane.workqueue.cancel(scale_down, "")


def resume_scale_down(plane: ControlPlane) -> None:
    """Undo `hold_scale_down`. `--without scale-down` still holds."""
    _HELD(plane).clear()
    _start_scanning(plane)


@contextmanager
def scale_down_held(plane: ControlPlane) -> Iterator[None]:
    """Hold scale-down for the length of a block, as a cloud does while it upgrades a pool."""
    was_held = bool(_HELD(plane))
    hold_scale_down(plane)
    try:
        yield
    finally:
        if not was_held:
            resume_scale_down(plane)


def _woke_a_waiting_pod(plane: ControlPlane) -> bool:
    """Return True if, since the last call, the scheduler's queueing hints have said that a change may help a pod."""
    times_due, seen = plane.scheduler.queue.times_due, _TIMES_DUE_SEEN(plane).get("", 0)
    _TIMES_DUE_SEEN(plane)[""] = times_due
    return times_due != seen


def _may_change_scale_up(plane: ControlPlane, old: Pod | None, new: Pod | None) -> bool:
    """Return True if a write to a pod may decide whether a new node would take some waiting pod."""
    woke_a_pod, pod = _woke_a_waiting_pod(plane), new or old
    if pod is None or pod.is_daemon:  # a new node's own come from the DaemonSet, which `on_workload` watches
        return False
    if woke_a_pod:
        return True
    if new is None or new.node or not new.status.waiting_reason:
        return False
    if old is None or old.spec is not new.spec or old.labels != new.labels:
        return True
    return replace(old.status, waiting_message=new.status.waiting_message) != new.status  # a message changes nothing


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    if not _ENABLED(plane):
        return
    if _may_change_scale_up(plane, old, new) and any(plane.scheduler.queue):
        plane.workqueue.add_when_idle(_scale_up_when_scheduled, "")
    if old and not new and old.node in DRAINS(plane):
        plane.workqueue.add_when_idle(drain, old.node)


def on_node(plane: ControlPlane, old: Node | None, new: Node | None) -> None:
    """A change to a node may bring its pool under its limit, or its zone back."""
    if not _ENABLED(plane):
        return
    woke_a_pod = _woke_a_waiting_pod(plane)
    if woke_a_pod or old is None or new is None or old.labels != new.labels or (new.ready and not old.ready):
        plane.workqueue.add_when_idle(_scale_up_when_scheduled, "")


def on_workload(plane: ControlPlane, old: Workload | None, new: Workload | None) -> None:
    """A DaemonSet takes room on each new node, and an edit to the cluster autoscaler's flags may lift a limit."""
    workload = new or old
    if not _ENABLED(plane) or workload is None:
        return
    if isinstance(workload, DaemonSet) or cluster_autoscaler.runs_it(workload.spec.template.spec):
        plane.workqueue.add_when_idle(_scale_up_when_scheduled, "")


def on_object(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    obj = new or old
    if obj and obj.group_kind in (node_pools.KIND, NODE_GROUP):
        plane.workqueue.add(announce, "")
    # A workload wakes every pod that has a topology spread, only for the sake of the default constraints.
    if _ENABLED(plane) and _woke_a_waiting_pod(plane) and not isinstance(obj, Workload):
        plane.workqueue.add_when_idle(_scale_up_when_scheduled, "")


CONTROLLER = Controller(
    [
        Watch(Pod, on_pod),
        Watch(Node, on_node),
        Watch(DaemonSet | Deployment, on_workload, [ObjectField.SPEC]),
        Watch(Object, on_object, [ObjectField.DOCUMENT]),
    ],
    state=[ADDED_NODES, DRAINS],
)
