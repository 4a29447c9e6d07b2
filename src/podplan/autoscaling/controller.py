"""The scale-up controller: asks the autoscalers about pods that have waited long enough, and adds their nodes."""

from collections.abc import Sequence

from podplan.autoscaling import node_pools
from podplan.autoscaling.base import ExpansionOption, ScaleUp
from podplan.autoscaling.cluster_autoscaler import ClusterAutoscaler
from podplan.autoscaling.estimator import add_nodes
from podplan.autoscaling.karpenter import Karpenter
from podplan.autoscaling.pools import Pool, pools_of
from podplan.cluster.fields import ObjectField
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.controllers.base import Controller, Watch
from podplan.controllers.nodes.registration import free_names
from podplan.model.base import Object
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.view import AssumptionName
from podplan.model.workloads import DaemonSet

AUTOSCALERS = (ClusterAutoscaler(), Karpenter())

ADDED_NODES = ControllerState[str, str]("nodes that the autoscaler added")
"""The pool of each node that an autoscaler has added, by the node's name."""

_ENABLED = ControllerState[str, None]("whether any pool can grow")
"""Empty until some pool can grow, so that the watchers cost nothing in other clusters."""


def best_option(plane: ControlPlane, pool: Pool, pod: Pod) -> ExpansionOption | None:
    """Return the node that the pool's autoscaler would add for the pod or, if none will do, the nearest."""
    autoscaler = next(autoscaler for autoscaler in AUTOSCALERS if autoscaler.manages(pool))
    return autoscaler.best_option(plane, pool, pod)


def unschedulable_pods(plane: ControlPlane) -> list[Pod]:
    """Return one of each group of equal pods that an autoscaler would add a node for, highest priority first."""
    heads = filter(None, (plane.store.get_by_key(Pod, key) for key in plane.scheduler.queue.first_of_each_group()))
    pods = (p for p in heads if not p.status.nominated_node and not isinstance(plane.store.owner(p), DaemonSet))
    return sorted(pods, key=lambda pod: -pod.priority)


def decide(plane: ControlPlane, pods: Sequence[Pod]) -> ScaleUp | None:
    """Ask each autoscaler about these pods. The decision for the earlier pod wins, and then the smaller node."""
    growing = [pool for pool in pools_of(plane) if pool.grows]
    decisions = (each.decide(plane, list(filter(each.manages, growing)), pods) for each in AUTOSCALERS)
    return min(filter(None, decisions), key=lambda made: (pods.index(made.pod), made.option.size), default=None)


def execute(plane: ControlPlane, decision: ScaleUp) -> None:
    """Add the node that an autoscaler decided on, and record its Event."""
    pool, template = decision.option.pool, decision.option.template
    name = next(name for name in free_names(plane, template) if name not in ADDED_NODES(plane))
    add_nodes(plane, template, [name])
    ADDED_NODES(plane)[name] = pool.name
    plane.record(decision.pod, decision.autoscaler.name, *decision.autoscaler.event(pool, name))


def scale_up(plane: ControlPlane, _: str = "") -> None:
    """Add one node for the pods that have waited out the delay, and run again once the scheduler has filled it."""
    if not plane.assumptions.clock_runs:
        return
    overdue = []
    for pod in unschedulable_pods(plane):
        when = plane.after(plane.assumptions.grow_seconds, max(pod.status.scheduled_at or plane.now, plane.began))
        if when > plane.now:
            plane.workqueue.add_at(when, scale_up, "")
        else:
            overdue.append(pod)
    if any(len(plane.scheduler.best_nodes(pod)) for pod in overdue):
        plane.workqueue.add_when_idle(scale_up, "")
    elif overdue and (decision := decide(plane, overdue)):
        execute(plane, decision)
        plane.workqueue.add_when_idle(scale_up, "")


def announce(plane: ControlPlane, _: str = "") -> None:
    """Name the growing pools among the assumptions, and start the delay for the pods that already wait."""
    growing = [p.name if p.max_size is None else f"{p.name} (to {p.max_size})" for p in pools_of(plane) if p.grows]
    if growing and plane.assumptions.clock_runs:
        plane.assume(
            AssumptionName.GROWTH, f"these pools grow after {plane.assumptions.grow_seconds:g}s: {', '.join(growing)}"
        )
        _ENABLED(plane)[""] = None
        plane.workqueue.add_when_idle(scale_up, "")
    elif growing:
        plane.assume(AssumptionName.GROWTH, f"no time passes, so these pools have not yet grown: {', '.join(growing)}")


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    """While a pod waits, another that comes or goes may decide whether a new node would take it."""
    if _ENABLED(plane) and any(plane.scheduler.queue):
        plane.workqueue.add_when_idle(scale_up, "")


def on_node(plane: ControlPlane, old: Node | None, new: Node | None) -> None:
    """A change to a node may bring its pool under its limit, or its zone back."""
    if _ENABLED(plane):
        plane.workqueue.add_when_idle(scale_up, "")


def on_node_pool(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    obj = new or old
    if obj and obj.group_kind == node_pools.KIND:
        plane.workqueue.add(announce, "")


CONTROLLER = Controller(
    [Watch(Pod, on_pod), Watch(Node, on_node), Watch(Object, on_node_pool, [ObjectField.DOCUMENT])],
    state=[ADDED_NODES],
)
