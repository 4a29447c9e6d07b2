"""Node pools: which there are, what a new node of each would look like, and which may grow."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from podplan.autoscaling import catalog, node_pools, retyping
from podplan.cluster.observed import cluster_autoscaler
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.cluster.store import Store
from podplan.controllers.nodes import csi_topology
from podplan.controllers.nodes.registration import NodeTemplate, permanent_taints, template_from
from podplan.model.errors import InputError
from podplan.model.nodes import HOSTNAME, Node
from podplan.model.view import AssumptionName
from podplan.readers import node_groups
from podplan.readers.autoscaler_maps import GroupSize

NODE_GROUP = f"{node_groups.KIND}.podplan.dev"
_NODE_GROUP_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    node_groups.GROUP_LABEL,
)
LABELS = (node_pools.POOL_LABEL, *_NODE_GROUP_LABELS)
"""The first of these that a node has names its pool."""


class Pool(NamedTuple):
    """The nodes that have one value of a pool label: a cloud's node group, a NodePool or a NodeGroup."""

    name: str
    label: str
    template_nodes: Mapping[str, NodeTemplate]
    """What a new node would look like, by zone."""
    grows: bool = False
    max_size: int | None = None
    min_size: int = 0
    """The size below which the cluster autoscaler does not shrink it."""
    price: float | None = None
    """What a node costs by the hour, if a NodeGroup says."""
    min_is_assumed: bool = False
    """True if nothing gives a minimum, so that `min_size` is the size at the start."""
    group_names: tuple[str, ...] = ()
    """What the cluster autoscaler calls the cloud's node groups that make up the pool, if the dump shows it."""
    listed: frozenset[str] = frozenset()
    """The names of nodes that belong to it whatever their labels, as those of a NodeGroup do."""

    @property
    def example(self) -> NodeTemplate:
        """What a new node would look like in the pool's first zone."""
        return next(iter(self.template_nodes.values()))

    def has(self, node: Node) -> bool:
        return node.metadata.labels.get(self.label) == self.name or node.key in self.listed


def name_prefix(pool: str) -> str:
    """Return how the names of a pool's new nodes begin."""
    return f"{pool[:50].rstrip('-.')}-new-"


def members(plane: ControlPlane, pool: Pool) -> list[Node]:
    """Return the pool's present nodes."""
    return [node for node in plane.all(Node) if pool.has(node)]


def members_by_pool(plane: ControlPlane, pools: Sequence[Pool]) -> dict[str, list[Node]]:
    """Return the present nodes of each of these pools, by the pool's name."""
    found: dict[str, list[Node]] = {pool.name: [] for pool in pools}
    for node in plane.all(Node):
        if pool := pool_of(pools, node):
            found[pool.name].append(node)
    return found


def pool_of(pools: Iterable[Pool], node: Node) -> Pool | None:
    """Return the one of these pools that the node belongs to."""
    return next((pool for pool in pools if pool.has(node)), None)


def price_of(plane: ControlPlane, pool: Pool | None, labels: Mapping[str, str]) -> float | None:
    """Return the hourly price of a node of this pool with these labels, if it is known."""
    if pool and pool.price is not None:
        return pool.price
    return catalog.price_of(plane, labels)


def _rank_as_template(node: Node) -> tuple[bool, int]:
    """Return a key that is lowest for the node most like a new one. A taint on only some nodes is not the pool's."""
    return node.spec.unschedulable or not node.ready, len(permanent_taints(node))


def _template_like(plane: ControlPlane, node: Node, best: Node) -> NodeTemplate:
    """Return the template of a new node like `node`. If that is cordoned or unready, the taints are `best`'s."""
    template = template_from(plane, node, plane.loaded)
    is_unavailable, _ = _rank_as_template(node)
    source = template_from(plane, best, plane.loaded) if is_unavailable else template
    taints = source.node["spec"]["taints"]
    if taints:
        flags = cluster_autoscaler.settings(plane).flags
        ignored = {*flags.startup_taint, *flags.status_taint}
        taints = [t for t in taints if t["key"] not in ignored and not t["key"].startswith(flags.startup_taint_prefix)]
    return template._replace(node=template.node | {"spec": {"taints": taints}})


def _pool_key(node: Node, labels: Sequence[str], group_of: Mapping[str, str]) -> tuple[str, str] | None:
    """Return the label and name of a node's pool. A NodeGroup that lists the node wins over a cloud's label."""
    label = next((label for label in labels if label in node.metadata.labels), None)
    if node.key in group_of and label in (None, *_NODE_GROUP_LABELS):
        return node_groups.GROUP_LABEL, group_of[node.key]
    return (label, node.labels[label]) if label else None


def _from_nodes(plane: ControlPlane) -> dict[str, Pool]:
    """Return the pools that the dump's nodes show, each with one node per zone as its template."""
    labels = (plane.assumptions.pool_label, *LABELS) if plane.assumptions.pool_label else LABELS
    autoscaled = (group for group in _node_groups(plane, plane.loaded) if group.max is not None)
    group_of = {name: group.name for group in autoscaled for name in group.names}
    nodes_of: dict[tuple[str, str], list[Node]] = {}
    for node in (*plane.loaded.all(Node), *plane.dump_info.deleted_nodes):
        if key := _pool_key(node, labels, group_of):
            nodes_of.setdefault(key, []).append(node)
    pools = {}
    for (label, name), nodes in nodes_of.items():
        best_first = sorted(nodes, key=_rank_as_template)
        by_zone = {node.zone: node for node in reversed(best_first)}
        templates = {
            zone: _template_like(plane, node, best_first[0])._replace(name_prefix=name_prefix(name))
            for zone, node in sorted(by_zone.items())
        }
        size = sum(not plane.loaded.lacks(node) for node in nodes)
        pools[name] = Pool(name, label, templates, min_size=size, min_is_assumed=True)
    return pools


def _node_groups(plane: ControlPlane, store: Store) -> list[node_groups.NodeGroup]:
    """Return the NodeGroups of a store. One that an edit has made invalid is left out, with a warning."""
    groups = []
    for obj in store.list_kind(NODE_GROUP):
        try:
            groups.append(node_groups.parse(render(plane, obj) | {"metadata": {"name": obj.name}}))
        except InputError as error:
            plane.warnings.add(f"these are left out: {error.cause}", obj.name)
    return groups


def _from_node_group(plane: ControlPlane, group: node_groups.NodeGroup, present: Pool | None) -> Pool:
    """Return a NodeGroup's pool. Its present nodes, if any, supply the CSINode and the static pods."""
    example = NodeTemplate(name_prefix(group.name), {})
    listed = set(group.names)
    if present:
        example = present.example
        unlabelled = (node for node in plane.loaded.all(Node) if node_groups.GROUP_LABEL not in node.labels)
        listed.update(node.key for node in unlabelled if present.has(node))
    templates = {}
    for zone in group.zones or ("",):
        document = node_groups.node_document(group, "", zone)
        labels = document["metadata"]["labels"]
        del labels[HOSTNAME]
        labels |= csi_topology.missing_labels(plane, labels)
        templates[zone] = example._replace(node=document)
    return Pool(
        group.name,
        node_groups.GROUP_LABEL,
        templates,
        grows=group.max is not None,
        max_size=group.max,
        min_size=len(listed) if group.min is None else group.min,
        min_is_assumed=group.min is None,
        price=group.price,
        listed=frozenset(listed),
    )


def _is_group_of(group: str, name: str, pools: Iterable[str]) -> bool:
    """Return True if a cloud's node group is this pool's.

    The group's name contains the pool's. If it contains both `general` and `general-spot`, the longer name wins.
    """

    def inside(pool: str) -> bool:
        return bool(re.search(rf"(^|[-/]){re.escape(pool)}($|-)", group))

    return inside(name) and not any(other != name and name in other and inside(other) for other in pools)


def _with_bounds(pools: dict[str, Pool], sizes: Mapping[str, GroupSize], *, named_by_flags: bool) -> dict[str, Pool]:
    """Return the pools as the cluster autoscaler manages them, given the bounds of the groups that it names."""
    groups = {name: tuple(group for group in sizes if _is_group_of(group, name, pools)) for name in pools}
    # If the status names no group that can be told to be a pool's, any pool may be one of them.
    manages_all = not named_by_flags and not any(groups.values())
    bounded = {}
    for name, pool in pools.items():
        if groups[name] and pool.label != node_pools.POOL_LABEL:
            least, most = map(sum, zip(*(sizes[group] for group in groups[name]), strict=True))
            pool = pool._replace(min_size=least, min_is_assumed=False, max_size=most, group_names=groups[name])
        bounded[name] = pool._replace(grows=manages_all or bool(groups[name]))
    return bounded


def _node_group_pools(plane: ControlPlane, sizes: Mapping[str, GroupSize] | None) -> dict[str, Pool]:
    """Return the pools of the dump's nodes and of the NodeGroups. `sizes` is None with no cluster autoscaler."""
    pools = dict(plane.cached("pools of the dump's nodes", lambda: _from_nodes(plane)))
    if sizes is not None:
        pools = _with_bounds(pools, sizes, named_by_flags=bool(cluster_autoscaler.settings(plane).flags.nodes))
    for name, pool in pools.items():
        if pool.label == node_pools.POOL_LABEL:
            pools[name] = pool._replace(grows=True)
    for group in _node_groups(plane, plane.store):
        pools[group.name] = _from_node_group(plane, group, pools.get(group.name))
    return pools


def pools_of(plane: ControlPlane) -> list[Pool]:
    """Return the cluster's pools: those of the dump and the NodePools, as changed by --grow and --without."""
    sizes = None
    has_pools = bool(plane.cached("pools of the dump's nodes", lambda: _from_nodes(plane)))
    if has_pools and plane.cached("whether the cluster autoscaler runs", lambda: cluster_autoscaler.is_shown(plane)):
        sizes = cluster_autoscaler.group_sizes(plane)
    groups = tuple(bytes(obj.document) for obj in plane.store.list_kind(NODE_GROUP))
    key = "pools", groups, None if sizes is None else tuple(sizes.items())
    pools = dict(plane.cached(key, lambda: _node_group_pools(plane, sizes)))
    for name in node_pools.read_node_pools(plane):
        templates = pools[name].template_nodes if name in pools else {}
        pools[name] = Pool(name, node_pools.POOL_LABEL, templates, grows=True)
    for name, new in retyping.NEW_TYPES(plane).items():
        if name in pools:
            templates = {zone: retyping.with_type(each, new) for zone, each in pools[name].template_nodes.items()}
            pools[name] = pools[name]._replace(template_nodes=templates, price=None)
    for name, size in plane.assumptions.grow:
        if name not in pools:
            known = f"its pools are {', '.join(pools)}" if pools else "name the label of its pools with --pool-label"
            raise InputError(f"--grow: the cluster has no pool {name}; {known}")
        pools[name] = pools[name]._replace(grows=True, max_size=pools[name].max_size if size is None else size)
    off = AssumptionName.GROWTH in plane.assumptions.without
    return [pool._replace(grows=False) if off else pool for pool in pools.values()]
