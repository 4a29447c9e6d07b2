"""Node pools: which there are, what a new node of each would look like, and which may grow."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from podplan.autoscaling import node_pools
from podplan.autoscaling.node_pools import NodePool
from podplan.cluster.observed import autoscaler_events
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.controllers.nodes.registration import AUTOSCALER_TAINTS, NodeTemplate, template_from
from podplan.model.errors import InputError
from podplan.model.nodes import HOSTNAME, Node
from podplan.model.pods import Pod
from podplan.model.view import AssumptionName
from podplan.readers import node_groups

LABELS = (
    node_pools.POOL_LABEL,
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    node_groups.GROUP_LABEL,
)

_CLUSTER_AUTOSCALER = "cluster-autoscaler"
_NODES_FLAG = re.compile(r"--nodes=[0-9]+:([0-9]{1,6}):([^\s\"]+)")


class Pool(NamedTuple):
    """The nodes that have one value of a pool label: a cloud's node group, a NodePool or a NodeGroup."""

    name: str
    label: str
    template_nodes: Mapping[str, NodeTemplate]
    """What a new node would look like, by zone."""
    grows: bool = False
    max_size: int | None = None
    node_pool: NodePool | None = None
    """The spec of Karpenter's NodePool, if the cluster has it."""
    min_size: int = 0
    """The size below which the cluster autoscaler does not shrink it."""
    price: float | None = None
    """What a node costs by the hour, if a NodeGroup says."""


def name_prefix(pool: str) -> str:
    """Return how the names of a pool's new nodes begin."""
    return f"{pool[:50].rstrip('-.')}-new-"


def members(plane: ControlPlane, pool: Pool) -> list[Node]:
    """Return the pool's present nodes."""
    return [node for node in plane.all(Node) if node.metadata.labels.get(pool.label) == pool.name]


def pool_of(pools: Iterable[Pool], node: Node) -> Pool | None:
    """Return the one of these pools that the node belongs to."""
    labels = node.metadata.labels
    return next((pool for pool in pools if labels.get(pool.label) == pool.name), None)


def price_of(plane: ControlPlane, pool: Pool | None, labels: Mapping[str, str]) -> float | None:
    """Return the hourly price of a node of this pool with these labels, if it is known."""
    return pool.price if pool else None


def _from_nodes(plane: ControlPlane) -> dict[str, Pool]:
    """Return the pools that the labels of the dump's nodes show, each with one node per zone as its template."""
    labels = (plane.assumptions.pool_label, *LABELS) if plane.assumptions.pool_label else LABELS
    examples: dict[tuple[str, str], dict[str, Node]] = {}
    for node in (*plane.loaded.all(Node), *plane.dump_info.deleted_nodes):
        if not node.metadata.labels.keys().isdisjoint(labels):
            label = next(label for label in labels if label in node.labels)
            by_zone = examples.setdefault((label, node.labels[label]), {})
            # A taint that someone put on one node is not the pool's.
            if node.zone not in by_zone or len(node.spec.taints) < len(by_zone[node.zone].spec.taints):
                by_zone[node.zone] = node
    pools = {}
    for (label, name), by_zone in examples.items():
        templates = {
            zone: template_from(plane, node, plane.loaded)._replace(name_prefix=name_prefix(name))
            for zone, node in sorted(by_zone.items())
        }
        pools[name] = Pool(name, label, templates)
    return pools


def _from_node_group(group: node_groups.NodeGroup, present: Pool | None) -> Pool:
    """Return a NodeGroup's pool. Its present nodes, if any, supply the CSINode and the static pods."""
    example = NodeTemplate(name_prefix(group.name), {})
    if present:
        example = next(iter(present.template_nodes.values()))
    templates = {}
    for zone in group.zones or ("",):
        document = node_groups.node_document(group, "", zone)
        del document["metadata"]["labels"][HOSTNAME]
        templates[zone] = example._replace(node=document)
    return Pool(group.name, node_groups.GROUP_LABEL, templates, group.max is not None, group.max)


def _autoscaler_maxima(plane: ControlPlane) -> dict[str, int] | None:
    """Return the maximum of each group that cluster-autoscaler's flags name, or None if the dump has no sign of it."""
    store = plane.loaded
    one_per_spec = {id(pod.spec): pod for pod in store.all(Pod)}.values()
    running = [pod for pod in one_per_spec if any(_CLUSTER_AUTOSCALER in c.image for c in pod.spec.containers)]
    if running:
        flags = (flag for pod in running for flag in _NODES_FLAG.findall(bytes(pod.document).decode()))
        return {group: int(size) for size, group in flags}
    marked = any(
        any(taint.key in AUTOSCALER_TAINTS for taint in node.spec.taints)
        or any(key.startswith(f"{_CLUSTER_AUTOSCALER}.kubernetes.io/") for key in node.metadata.annotations)
        for node in store.all(Node)
    )
    has_events = any(event.source == _CLUSTER_AUTOSCALER for event in autoscaler_events.latest(plane).values())
    has_status = store.find("ConfigMap", "kube-system", f"{_CLUSTER_AUTOSCALER}-status")
    return {} if marked or has_events or has_status else None


def _is_group_of(group: str, name: str, pools: Iterable[str]) -> bool:
    """Return True if a cloud's node group is this pool's.

    The group's name contains the pool's. If it contains both `general` and `general-spot`, the longer name wins.
    """

    def inside(pool: str) -> bool:
        return bool(re.search(rf"(^|[-/]){re.escape(pool)}($|-)", group))

    return inside(name) and not any(other != name and name in other and inside(other) for other in pools)


def _of_the_dump(plane: ControlPlane) -> dict[str, Pool]:
    """Return the pools that the dump shows, and whether each is autoscaled."""
    pools = _from_nodes(plane)
    maxima = _autoscaler_maxima(plane) if pools else None
    for name, pool in pools.items():
        if pool.label == node_pools.POOL_LABEL:
            pools[name] = pool._replace(grows=True)
        elif maxima is not None:
            sizes = [size for group, size in maxima.items() if _is_group_of(group, name, pools)]
            pools[name] = pool._replace(grows=bool(sizes) or not maxima, max_size=sum(sizes) if sizes else None)
    for obj in plane.loaded.list_kind(f"{node_groups.KIND}.podplan.dev"):
        group = node_groups.parse(render(plane, obj) | {"metadata": {"name": obj.name}})
        pools[group.name] = _from_node_group(group, pools.get(group.name))
    return pools


def pools_of(plane: ControlPlane) -> list[Pool]:
    """Return the cluster's pools: those of the dump and the NodePools, as changed by --grow and --without."""
    pools = dict(plane.cached("pools", lambda: _of_the_dump(plane)))
    as_loaded = plane.cached("loaded NodePools", lambda: node_pools.read_node_pools(plane, plane.loaded))
    for name, node_pool in node_pools.read_node_pools(plane).items():
        templates = pools[name].template_nodes if name in pools else {}
        if name in as_loaded and (dropped := as_loaded[name].own_labels - node_pool.own_labels):
            templates = {zone: template.without_labels(dropped) for zone, template in templates.items()}
        pools[name] = Pool(name, node_pools.POOL_LABEL, templates, grows=True, node_pool=node_pool)
    for name, size in plane.assumptions.grow:
        if name not in pools:
            known = f"its pools are {', '.join(pools)}" if pools else "name the label of its pools with --pool-label"
            raise InputError(f"--grow: the cluster has no pool {name}; {known}")
        pools[name] = pools[name]._replace(grows=True, max_size=pools[name].max_size if size is None else size)
    off = AssumptionName.GROWTH in plane.assumptions.without
    return [pool._replace(grows=False) if off else pool for pool in pools.values()]
