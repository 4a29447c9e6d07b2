"""`--balance-similar-node-groups`: which pools are alike, and how new nodes are shared among them."""

from collections import Counter
from collections.abc import Sequence

from podplan.autoscaling.base import NewNode
from podplan.autoscaling.cluster_autoscaler.context import AutoscalingContext
from podplan.autoscaling.cluster_autoscaler.limits import pool_limit
from podplan.autoscaling.estimator import daemon_pods
from podplan.autoscaling.pools import LABELS, Pool
from podplan.model.nodes import BETA_REGION, BETA_ZONE, HOSTNAME, REGION, ZONE
from podplan.model.quantities import Amounts

# Each cloud provider ignores its own of these, and no node has another cloud's.
_IGNORED_LABELS = frozenset(
    {
        *LABELS, HOSTNAME, ZONE, REGION, BETA_ZONE, BETA_REGION,
        "beta.kubernetes.io/fluentd-ds-ready", "kops.k8s.io/instancegroup",
        "alpha.eksctl.io/instance-id", "k8s.amazonaws.com/eniConfig", "lifecycle", "topology.ebs.csi.aws.com/zone",
        "topology.k8s.aws/zone-id", "topology.gke.io/zone", "topology.disk.csi.azure.com/zone",
        "aksEngineVersion", "creationSource", "poolName", "resourceNameSuffix",
        "kubernetes.azure.com/consolidated-additional-properties", "kubernetes.azure.com/node-image-version",
    }
)  # fmt: skip


def _within(one: Amounts, other: Amounts, ratio: float) -> bool:
    """Return True if both have the same resources, and no amount differs by more than this share of the larger."""
    if one.keys() != other.keys():
        return False
    return all(abs(one[name] - other[name]) <= ratio * max(one[name], other[name]) for name in one)


def _free(context: AutoscalingContext, pool: Pool) -> Amounts:
    """Return what a new node has left once its DaemonSets' pods run."""
    free = Counter(pool.example.allocatable)
    for pod in daemon_pods(context.plane, pool.example):
        free.subtract(context.plane.scheduler.shape(pod).requests)
    return dict(free)


def are_similar(context: AutoscalingContext, one: Pool, other: Pool) -> bool:
    """Return True if the pools' nodes have the same labels and nearly the same resources."""
    flags, labels, other_labels = context.flags, one.example.labels, other.example.labels
    if flags.balancing_label:
        return all(key in labels and labels[key] == other_labels.get(key) for key in flags.balancing_label)
    differing = {key for key, _ in labels.items() ^ other_labels.items()}
    if differing - _IGNORED_LABELS - {*flags.balancing_ignore_label, one.label, other.label}:
        return False
    capacity, other_capacity = dict(one.example.capacity), dict(other.example.capacity)
    memory, other_memory = {"memory": capacity.pop("memory", 0)}, {"memory": other_capacity.pop("memory", 0)}
    return (
        capacity == other_capacity
        and _within(memory, other_memory, flags.memory_difference_ratio)
        and _within(one.example.allocatable, other.example.allocatable, flags.max_allocatable_difference_ratio)
        and _within(_free(context, one), _free(context, other), flags.max_free_difference_ratio)
    )


def share(context: AutoscalingContext, pools: Sequence[Pool], count: int) -> list[NewNode]:
    """Give each of `count` new nodes to the smallest pool that has room, in that pool's emptiest zone."""
    failed = context.failed_zones
    sizes = {pool.name: Counter(node.zone for node in context.members[pool.name]) for pool in pools}
    room = {pool.name: pool_limit(context, pool).room for pool in pools if pool.template_nodes.keys() - failed}
    nodes = []
    for _ in range(min(count, sum(room.values()))):
        pool = min((pool for pool in pools if room.get(pool.name)), key=lambda pool: sizes[pool.name].total())
        zone = min((zone for zone in pool.template_nodes if zone not in failed), key=sizes[pool.name].__getitem__)
        room[pool.name] -= 1
        sizes[pool.name][zone] += 1
        nodes.append(NewNode(pool.name, pool.template_nodes[zone]))
    return nodes
