"""Launching a planned node: the provider takes the cheapest offering that is left, and labels the node."""

from collections import Counter
from collections.abc import Iterable

from podplan.autoscaling.base import NewNode
from podplan.autoscaling.karpenter import drift
from podplan.autoscaling.karpenter.cluster import ClusterState
from podplan.autoscaling.karpenter.node_claims import NodeClaim
from podplan.autoscaling.karpenter.offerings import CAPACITY_TYPES, INITIALIZED, OfferingRow
from podplan.autoscaling.karpenter.pools import NodePool, dump_nodes
from podplan.autoscaling.karpenter.providers import Provider
from podplan.autoscaling.karpenter.requirements import ALIASES, EBS_ZONE, Requirements
from podplan.autoscaling.node_pools import POOL_LABEL
from podplan.autoscaling.pools import name_prefix
from podplan.cluster.rendering import to_json
from podplan.controllers.nodes import csi_topology
from podplan.controllers.nodes.registration import NodeTemplate
from podplan.model.base import Labels
from podplan.model.instance_types import INSTANCE_TYPE
from podplan.model.nodes import HOSTNAME, OS
from podplan.model.quantities import Amounts, format_nanos
from podplan.model.taints import Taint, first_match
from podplan.model.workloads import DaemonSet


def _labels(cluster: ClusterState, pool: NodePool, row: OfferingRow, requirements: Requirements) -> Labels:
    """Return a new node's labels: its offering's, a value for each other requirement, and the aliases in use."""
    labels = row.labels.copy()
    for key, values in requirements.items():
        is_left_out = key == HOSTNAME or (pool.is_well_known(key) and values.allows_absence)
        if not is_left_out and (value := values.any_value()) is not None:
            if key not in labels and key.startswith(pool.provider.value):
                warning = "a new node is taken to meet a requirement on a label whose value podplan does not know"
                cluster.plane.warnings.add(warning, key)
            labels.setdefault(key, value)
    labels.setdefault(OS, "linux")
    plane = cluster.plane
    aliases = plane.cached("label keys", lambda: {key for node in dump_nodes(plane) for key in node.labels})
    if pool.provider in (Provider.AWS, Provider.AUTO_MODE):
        aliases = aliases | {EBS_ZONE}
    labels |= csi_topology.missing_labels(cluster.plane, labels)
    return labels | {alias: labels[key] for alias, key in ALIASES.items() if alias in aliases and key in labels}


def _lasting_startup_taints(cluster: ClusterState, pool: NodePool) -> list[Taint]:
    """Return the startup taints that no DaemonSet tolerates, and that no node of the dump is rid of."""
    nodes = [node for node in dump_nodes(cluster.plane) if node.labels.get(POOL_LABEL) == pool.name]
    daemons = [owner.spec.template.spec for owner in cluster.plane.all(DaemonSet)]
    was_listed = drift.loaded_specs(cluster.plane).get(pool.name, pool.spec).template.spec.startup_taints
    lasting = []
    for taint in pool.spec.template.spec.startup_taints:
        is_gone = taint in was_listed and any(all(t.key != taint.key for t in node.spec.taints) for node in nodes)
        if not is_gone and not any(first_match(spec.tolerations, taint) for spec in daemons):
            cluster.plane.warnings.add("a NodePool's startup taint stays, since no DaemonSet tolerates it", str(taint))
            lasting.append(taint)
    return lasting


def _quantities(amounts: Amounts) -> dict[str, str]:
    """Return amounts as a kubelet writes them."""

    def text(resource: str, amount: int) -> str:
        if resource == "cpu":
            return format_nanos(amount * 10**6)
        is_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
        return format_nanos(amount * 10**9, "1Ki") if is_bytes else str(amount)

    return {resource: text(resource, amount) for resource, amount in amounts.items()}


def template_of(cluster: ClusterState, pool: NodePool, row: OfferingRow, requirements: Requirements) -> NodeTemplate:
    """Return the node that an offering becomes. A node of the pool, if it has one, supplies its CSINode."""
    examples = cluster.autoscaled[pool.name].template_nodes
    example = examples.get(row.zone) or next(iter(examples.values()), NodeTemplate("", {}))
    labels = _labels(cluster, pool, row, requirements)
    startup_taints = []
    if pool.spec.template.spec.startup_taints:
        startup_taints = cluster.memo((_lasting_startup_taints, pool), lambda: _lasting_startup_taints(cluster, pool))
    if startup_taints:
        del labels[INITIALIZED]
    annotations = pool.spec.template.metadata.annotations | {
        drift.HASH: drift.template_hash(cluster.plane.store, pool.spec)
    }
    status = {"capacity": _quantities(row.type.capacity), "allocatable": _quantities(row.type.allocatable)}
    node = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"labels": labels, "annotations": annotations},
        "spec": {"taints": [to_json(taint) for taint in (*pool.taints, *startup_taints)]},
        "status": example.node.get("status", {}) | status,
    }
    is_same_type = example.node.get("metadata", {}).get("labels", {}).get(INSTANCE_TYPE) == labels.get(INSTANCE_TYPE)
    return example._replace(
        name_prefix=name_prefix(pool.name), node=node, slices=example.slices if is_same_type else ()
    )


def cheapest(claim: NodeClaim, nodes_by_zone: Counter[str]) -> OfferingRow:
    """Return the offering that the provider takes. A tie goes to spot, and then to the emptiest zone."""
    rows = claim.pool.rows_in(claim.offerings & (claim.pool.costs == claim.least_cost))

    def preference(row: OfferingRow) -> tuple[int, int]:
        known = row.capacity_type in CAPACITY_TYPES
        return CAPACITY_TYPES.index(row.capacity_type) if known else len(CAPACITY_TYPES), nodes_by_zone[row.zone]

    return min(rows, key=preference)


def launch(cluster: ClusterState, claims: Iterable[NodeClaim]) -> list[NewNode]:
    """Return the node that each of these planned nodes becomes."""
    by_pool: dict[str, Counter[str]] = {}
    launched = []
    for claim in claims:
        pool = claim.pool
        if pool.name not in by_pool:
            members = cluster.nodes.where(cluster.existing.staying_in(pool.name))
            by_pool[pool.name] = Counter(node.zone for node in members)
        row = cheapest(claim, by_pool[pool.name])
        by_pool[pool.name][row.zone] += 1
        launched.append(NewNode(pool.name, template_of(cluster, pool, row, claim.requirements)))
    return launched
