"""Tells whether a new node of each pool would take a pod."""

from msgspec import Struct

from podplan.autoscaling import controller
from podplan.autoscaling.base import ExpansionOption
from podplan.autoscaling.pools import pools_of
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.model.workloads import DaemonSet

_MAX_PODS_ASKED = 20


class PoolVerdict(Struct, frozen=True):
    """What a new node of one pool would do for a pod that fits nowhere."""

    name: str
    grows: bool
    """Whether an autoscaler manages the pool."""
    takes: bool
    """Whether a new node would pass every filter."""
    zone: str | None
    reasons: list[str]
    """Why the new node would reject the pod."""
    hindrance: str | None
    """Why the pool can have no new node, such as its maximum."""


def pool_verdicts(plane: ControlPlane, pod: Pod) -> list[PoolVerdict]:
    """Return a verdict for each pool, best first. A DaemonSet's pod is for one node, so it gets none."""
    if isinstance(plane.store.owner(pod), DaemonSet):
        return []
    options = filter(None, (controller.best_option(plane, pool, pod) for pool in pools_of(plane)))
    devices = [name for name in plane.scheduler.shape(pod).requests if "/" in name]

    def rank(option: ExpansionOption) -> tuple[bool, bool, int]:
        return not option.viable, not all(map(option.template.allocatable.get, devices)), len(option.refusals)

    return [
        PoolVerdict(one.pool.name, one.pool.grows, not one.refusals, one.zone or None, one.refusals, one.hindrance)
        for one in sorted(options, key=rank)
    ]


def hindrances(plane: ControlPlane) -> list[str]:
    """Say why each autoscaled pool that would take a Pending pod gets no new node."""
    growing = [pool for pool in pools_of(plane) if pool.grows]
    pods = controller.unschedulable_pods(plane, plane.scheduler.queue.first_of_each_group())[:_MAX_PODS_ASKED]
    options = filter(None, (controller.best_option(plane, pool, pod) for pod in pods for pool in growing))
    held = {option.pool.name: option.hindrance for option in options if option.hindrance and not option.refusals}
    return [f"a new node of {pool} would take a Pending pod, but {why}" for pool, why in held.items()]


def with_pools(cause: str, pools: list[PoolVerdict], *, falls_short: bool) -> str:
    """Add to a pod's cause what the autoscaler can do. It `falls_short` if its nodes were tried and were not enough."""
    growing = [pool for pool in pools if pool.grows]
    taking = [pool for pool in growing if pool.takes]
    if taking and not taking[0].hindrance:
        outlook = "and the autoscaler cannot add enough" if falls_short else "which the autoscaler should add"
        return f"it needs a new node of {taking[0].name}, {outlook}; for now, {cause}"
    if taking:
        return f"a new node of {taking[0].name} would take it, but {taking[0].hindrance}; {cause}"
    if growing:
        return f"{cause}; a new node of {growing[0].name} would refuse it too ({'; '.join(growing[0].reasons)})"
    return cause
