"""Forecasts what an autoscaler will do about Pending pods, for answers that describe one instant."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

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


class Forecast(Struct, frozen=True):
    """The nodes that an autoscaler should add for one workload's Pending pods."""

    namespace: str
    workload: str
    nodes: dict[str, int]
    """The number of new nodes that would hold its pods, by pool."""
    pending: int | None
    """Its pods that would still be Pending. None if the forecast stopped early, so that more nodes may come."""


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


def _new_nodes_by_pool(plane: ControlPlane, pods: Iterable[Pod], known: Iterable[str]) -> dict[str, int]:
    added = ADDED_NODES(plane)
    return dict(Counter(added[name] for name in sorted({pod.node for pod in pods} & added.keys() - set(known))))


def describe_nodes(by_pool: Mapping[str, int]) -> str:
    """Return words such as `2 nodes to pool spot`."""
    return " and ".join(f"{counted(count, 'node')} to pool {pool}" for pool, count in by_pool.items())


def new_nodes_under(plane: ControlPlane, pods: Iterable[Pod], known: Iterable[str]) -> str:
    """Describe the autoscaler's nodes that hold these pods and are not `known`. Empty if there are none."""
    return describe_nodes(_new_nodes_by_pool(plane, pods, known))


def forecasts(plane: ControlPlane, faults: Sequence[Fault]) -> list[Forecast]:
    """Return a forecast for each workload whose new Pending pods would get new nodes."""
    waiting = {(f.namespace, f.workload) for f in faults if f.kind == "pending" and f.status == "new"}
    if not waiting or not can_grow(plane):
        return []
    grown = plane.fork()
    cut_short = scale_up_now(grown) >= MAX_FORECAST_NODES
    after, found = observe_faults(grown), []
    for ref, pods in pods_by_workload(grown.store).items():
        if (ref.namespace, str(ref)) in waiting and ref.kind != DaemonSet.KIND:
            left = after[ref, "pending"].pods if (ref, "pending") in after else 0
            if nodes := _new_nodes_by_pool(grown, pods, ADDED_NODES(plane)):
                found.append(Forecast(ref.namespace, str(ref), nodes, None if left and cut_short else left))
    return found
