"""How many more nodes a pool may have: its own maximum, and the limits on the whole cluster."""

from typing import NamedTuple

from podplan.autoscaling.cluster_autoscaler.context import AutoscalingContext
from podplan.autoscaling.pools import Pool
from podplan.model.limits import MAX_GROUP_NODES
from podplan.model.nodes import Node
from podplan.readers.autoscaler_flags import Bounds, Flags

_GIB = 2**30


class Limit(NamedTuple):
    """One bound on a scale-up."""

    room: int
    """The number of nodes that it still allows."""
    reason: str
    """The autoscaler's words for it, once it has been reached."""
    explanation: str
    stops_every_pool: bool = False
    """Whether the autoscaler gives this reason alone, without looking at any pool."""


def resource_bounds(flags: Flags) -> list[tuple[str, str, Bounds, int]]:
    """Return each bounded resource with its flag, the flag's bounds and the size of their unit."""
    return [("cpu", "--cores-total", flags.cores_total, 1000), ("memory", "--memory-total", flags.memory_total, _GIB)]


def pool_limit(context: AutoscalingContext, pool: Pool) -> Limit:
    """Return the bound that is the pool's own."""
    size = len(context.members[pool.name])
    if not size and not context.flags.scale_up_from_zero:
        return Limit(0, "not ready for scale-up", "the pool is empty, and --scale-up-from-zero is off")
    most = MAX_GROUP_NODES if pool.max_size is None else pool.max_size
    return Limit(max(most - size, 0), "max node group size reached", f"the pool is at its maximum of {most}")


def cluster_limit(context: AutoscalingContext, pool: Pool) -> Limit:
    """Return the tightest of the bounds on the whole cluster, counted in nodes of this pool."""
    flags, capacity = context.flags, pool.example.capacity
    if context.halted:
        return Limit(0, "not ready for scale-up", context.halted)
    per_scale_up = flags.max_nodes_per_scaleup if flags.max_nodes_per_scaleup > 0 else MAX_GROUP_NODES
    limits = [Limit(per_scale_up, "", "")]  # it is never reached, and so needs no words
    if flags.max_nodes_total > 0:
        room = max(flags.max_nodes_total - context.plane.store.count(Node), 0)
        explanation = f"the cluster is at --max-nodes-total={flags.max_nodes_total}"
        limits.append(Limit(room, "max total nodes in cluster reached", explanation, stops_every_pool=True))
    # The defaults are out of reach, and adding up the nodes is slow.
    given = [bounds for bounds in resource_bounds(flags) if bounds not in resource_bounds(Flags())]
    for resource, flag, (_, most), unit in given:
        if capacity.get(resource):
            room = max((most * unit - context.totals[resource]) // capacity[resource], 0)
            explanation = f"another node would pass the maximum of {most} in {flag}"
            limits.append(Limit(room, f"max cluster {resource} limit reached", explanation))
    return min(limits, key=lambda limit: limit.room)


def reached_limit(context: AutoscalingContext, pool: Pool) -> Limit | None:
    """Return the bound that keeps the pool from having one more node, if any does."""
    limits = pool_limit(context, pool), cluster_limit(context, pool)
    return next((limit for limit in limits if not limit.room), None)
