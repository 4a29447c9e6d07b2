"""The first test of scale-down: whether a node is a candidate, by its pool's size, annotation and utilization."""

from collections.abc import Iterator

from podplan.autoscaling.base import Kept, Obstacle
from podplan.autoscaling.cluster_autoscaler.context import AutoscalingContext
from podplan.autoscaling.cluster_autoscaler.limits import resource_bounds
from podplan.autoscaling.pools import Pool
from podplan.cluster.observed.cluster_autoscaler import ANNOTATIONS
from podplan.model.nodes import Node
from podplan.model.pods import Pod

SCALE_DOWN_DISABLED = f"{ANNOTATIONS}scale-down-disabled"

_GPU = "nvidia.com/gpu"


def pods_that_count(context: AutoscalingContext, node: str) -> Iterator[Pod]:
    """Yield the node's pods that the autoscaler sees: not those that are expendable, finished or on their way out."""
    return (pod for pod in context.plane.store.pods_on(node) if pod.active and not context.is_expendable(pod))


def _utilization(context: AutoscalingContext, node: Node) -> tuple[float, str]:
    """Return the largest share of cpu or memory that is requested, with its name. On a GPU node, only GPUs count."""
    scheduler, flags = context.plane.scheduler, context.flags
    allocatable, shapes = scheduler.nodes.amounts[scheduler.nodes.rows[node.key]], scheduler.pods_on(node.key)
    counted, ignored = [], []
    for pod in pods_that_count(context, node.key):
        is_ignored_daemon = flags.ignore_daemonsets_utilization and pod.is_daemon
        if is_ignored_daemon or (flags.ignore_mirror_pods_utilization and pod.static):
            ignored.append(shapes[pod.key].requests)
        else:
            counted.append(shapes[pod.key].requests)

    def share(resource: str) -> float:
        available = allocatable.get(resource, 0) - sum(requests.get(resource, 0) for requests in ignored)
        return sum(requests.get(resource, 0) for requests in counted) / available if available > 0 else 1.0

    resources = [_GPU] if allocatable.get(_GPU) else ["cpu", "memory"]
    return max((share(resource), resource) for resource in resources)


def at_minimum(pool: Pool) -> Kept:
    """Return the obstacle of a pool that is at its minimum size."""
    remedy = f"lower the minimum of pool {pool.name}"
    if pool.min_is_assumed:
        message = f"no minimum of pool {pool.name} is known, so it is taken to be its {pool.min_size} at the start"
        remedy = "give its NodeGroup a min, or add the autoscaler's status ConfigMap to the dump"
    else:
        message = f"pool {pool.name} is at its minimum of {pool.min_size}"
    return Kept(Obstacle.POOL, "NodeGroupMinSizeReached", message, remedy)


def below_resource_minimum(context: AutoscalingContext, leaving: list[Node]) -> Kept | None:
    """Return the reason if the cluster would be under `--cores-total` or `--memory-total` without these nodes."""
    for resource, flag, (least, _), unit in resource_bounds(context.flags):
        if least and context.totals[resource] - sum(n.capacity.get(resource, 0) for n in leaving) < least * unit:
            message = f"without it the cluster would be under the minimum of {least} in {flag}"
            return Kept(Obstacle.POOL, "MinimalResourceLimitExceeded", message, f"lower the minimum in {flag}")
    return None


def why_ineligible(context: AutoscalingContext, node: Node) -> Kept | None:
    """Return why a node of one of the pools is no candidate for removal, or None if it is one."""
    flags, pool = context.flags, context.pool_of[node.key]
    if len(context.members[pool.name]) <= pool.min_size:
        return at_minimum(pool)
    if node.metadata.annotations.get(SCALE_DOWN_DISABLED) == "true":
        message, remedy = f"it has the annotation {SCALE_DOWN_DISABLED}", "remove the annotation"
        return Kept(Obstacle.NODE_ANNOTATION, "ScaleDownDisabledAnnotation", message, remedy)
    if not flags.scale_down_unready_enabled and not node.ready:
        return Kept(Obstacle.POOL, "ScaleDownUnreadyDisabled", "it is unready", "set --scale-down-unready-enabled")
    used, resource = _utilization(context, node)
    flag, threshold = "--scale-down-utilization-threshold", flags.scale_down_utilization_threshold
    if resource == _GPU:
        flag, threshold = "--scale-down-gpu-utilization-threshold", flags.scale_down_gpu_utilization_threshold
    if used > threshold or (used == threshold and not context.settings.threshold_is_inclusive):
        message = f"{used:.0%} of its {resource} is requested, and the threshold is {threshold:.0%}"
        return Kept(Obstacle.NEEDED, "NotUnderutilized", message, f"lower its pods' requests, or raise {flag}")
    return None
