"""Forecasts what an autoscaler will do about Pending pods, for answers that describe one instant."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from podplan.analysis.faults import Fault, observe_faults
from podplan.autoscaling import controller
from podplan.autoscaling.base import ADDED_NODES, REPLACEMENTS, arrival_for
from podplan.autoscaling.pools import pools_of
from podplan.cluster.owners import pods_by_workload, workload_of
from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import ZONE, Node
from podplan.model.pods import Pod
from podplan.model.words import counted
from podplan.model.workloads import DaemonSet
from podplan.simulator import clock

MAX_FORECAST_NODES = 50
"""Each node is really added to a fork, so a forecast makes no more decisions once it has this many."""


class Forecast(NamedTuple):
    """The nodes that an autoscaler would add for one workload."""

    nodes: str
    """The new nodes, in words: `2 nodes to pool spot`."""
    left: int | None
    """The workload's pods that still wait. None if the forecast stopped before the autoscaler would."""


class ComingNode(Struct, frozen=True):
    """A node that an autoscaler has asked for, and that has not yet arrived."""

    pool: str
    zone: str
    seconds: float
    """When it arrives, counted from the plane's start."""
    workloads: list[str]
    """Those whose waiting pods it will take, each as `namespace/Kind/name`."""


def can_grow(plane: ControlPlane) -> bool:
    """Return True if an autoscaler may add nodes to some pool."""
    return any(pool.grows for pool in pools_of(plane))


def scale_up_now(plane: ControlPlane, limit: int = MAX_FORECAST_NODES) -> int:
    """Add at once the nodes that the autoscaler would add in time, and return their number."""
    added = 0
    while added < limit and (pods := controller.unschedulable_pods(plane)):
        count = controller.add_nodes_for(plane, pods)
        if not count:
            break
        added += count
        clock.settle(plane)
    return added


def coming_nodes(plane: ControlPlane) -> list[ComingNode]:
    """Return the replacements that have been launched, and the nodes that the waiting pods are to get."""
    coming = [
        ComingNode(pool, template.labels.get(ZONE, ""), (at - plane.began).total_seconds(), [])
        for at, nodes in REPLACEMENTS(plane).items()
        for pool, template in nodes
    ]
    waiting = {pod.key: pod for pod in controller.unschedulable_pods(plane) if arrival_for(plane, pod) > plane.now}
    if not waiting or not plane.assumptions.clock_runs or not can_grow(plane):
        return coming
    grown = plane.fork()
    scale_up_now(grown)
    for name, pool in ADDED_NODES(grown).items():
        node, pods = grown.get(Node, "", name), [waiting[p.key] for p in grown.store.pods_on(name) if p.key in waiting]
        if node and pods and name not in ADDED_NODES(plane):
            seconds = (min(arrival_for(plane, pod) for pod in pods) - plane.began).total_seconds()
            workloads = {f"{pod.namespace}/{workload_of(plane.store, pod)}" for pod in pods}
            coming.append(ComingNode(pool, node.zone, seconds, sorted(workloads)))
    return coming


def new_nodes_under(plane: ControlPlane, pods: Iterable[Pod], known: Iterable[str] = ()) -> str:
    """Describe the autoscaler's nodes that hold these pods and are not `known`: `2 nodes to pool spot`, or nothing."""
    added = ADDED_NODES(plane)
    pools = Counter(added[name] for name in sorted({pod.node for pod in pods} & added.keys() - set(known)))
    return " and ".join(f"{counted(count, 'node')} to pool {pool}" for pool, count in pools.items())


def forecasts(plane: ControlPlane, faults: Sequence[Fault]) -> dict[tuple[str, str], Forecast]:
    """Return a forecast, by namespace and name, for each workload whose new Pending pods would get new nodes."""
    waiting = {(f.namespace, f.workload) for f in faults if f.kind == "pending" and f.status == "new"}
    if not waiting or not can_grow(plane):
        return {}
    grown = plane.fork()
    cut_short = scale_up_now(grown) >= MAX_FORECAST_NODES
    after, found = observe_faults(grown), {}
    for ref, pods in pods_by_workload(grown.store).items():
        key = ref.namespace, str(ref)
        if key in waiting and ref.kind != DaemonSet.KIND:
            left = after[ref, "pending"].pods if (ref, "pending") in after else 0
            if nodes := new_nodes_under(grown, pods, ADDED_NODES(plane)):
                found[key] = Forecast(nodes, None if left and cut_short else left)
    return found
