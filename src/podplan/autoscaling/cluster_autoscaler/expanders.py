"""The expanders, which choose among the pools that could grow."""

from collections.abc import Callable, Sequence

from podplan.autoscaling.cluster_autoscaler.binpacking import Packing
from podplan.autoscaling.pools import price_of
from podplan.cluster.observed import cluster_autoscaler
from podplan.cluster.plane import ControlPlane

_NO_PRIORITY = -1


def _waste(plane: ControlPlane, packing: Packing) -> float:
    """Return the sum of the fractions of the new nodes' cpu and memory that the pods would leave unused."""
    capacity, waste = packing.pool.example.capacity, 0.0
    for resource in ("cpu", "memory"):
        available = capacity.get(resource, 0) * len(packing.zones)
        requested = sum(plane.scheduler.shape(pod).requests.get(resource, 0) for pod in packing.pods)
        waste += (available - requested) / available if available else 0
    return waste


def _priority(plane: ControlPlane, packing: Packing) -> int:
    """Return the highest priority that has a pattern for the pool's node groups. Negative ones count as none."""
    names = packing.pool.group_names or (packing.pool.name,)
    priorities = cluster_autoscaler.priorities(plane).items()
    matching = (priority for priority, patterns in priorities if any(p.search(n) for p in patterns for n in names))
    return max([_NO_PRIORITY, *matching])


def _price_per_pod(plane: ControlPlane, packing: Packing) -> float:
    """Stand in for the price expander, which needs the cloud's own model of what a pod is worth."""
    plane.warnings.add("the price expander is taken to choose the pool whose nodes cost the least for each pod")
    labels = packing.pool.template_nodes[packing.zones[0]].labels
    price = price_of(plane, packing.pool, labels)
    return float("inf") if price is None else price * len(packing.zones) / len(packing.pods)


_RANKS: dict[str, Callable[[ControlPlane, Packing], float]] = {
    "random": lambda plane, packing: 0,
    "least-waste": _waste,
    "least-nodes": lambda plane, packing: len(packing.zones),
    "most-pods": lambda plane, packing: -len(packing.pods),
    "priority": lambda plane, packing: -_priority(plane, packing),
    "price": _price_per_pod,
}
"""For each expander, a function that is lowest for the options that it prefers."""


def choose(plane: ControlPlane, expanders: Sequence[str], options: Sequence[Packing]) -> Packing:
    """Let each expander in turn narrow the options, and leave any tie to chance."""
    for name in expanders:
        if len(options) == 1:
            break
        if name not in _RANKS:
            plane.warnings.add("these expanders are not modelled, and are taken to prefer no pool", name)
            continue
        ranks = [_RANKS[name](plane, option) for option in options]
        options = [option for option, rank in zip(options, ranks, strict=True) if rank == min(ranks)]
    subject = options[0].pods[0].key
    return options[plane.chooser.choose("pool", subject, len(options), lambda number: options[number].pool.name)]
