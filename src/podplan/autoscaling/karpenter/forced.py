"""The changes to a pool that heed no budget: expiry, deletion by a user, and a static pool's replicas."""

from collections.abc import Iterator

from podplan.autoscaling import node_pools
from podplan.autoscaling.base import DRAINS, Decision, Removal
from podplan.autoscaling.karpenter import drift, launching
from podplan.autoscaling.karpenter.candidates import DISRUPTED, candidates_of, grace_seconds
from podplan.autoscaling.karpenter.cluster import ClusterState
from podplan.autoscaling.karpenter.node_claims import NodeClaim
from podplan.autoscaling.karpenter.plans import Plan
from podplan.autoscaling.karpenter.pools import NodePool
from podplan.model.nodes import Node

_FINALIZER = "karpenter.sh/termination"


def removal(cluster: ClusterState, node: Node, cause: str) -> Removal:
    """Return a node's removal. Karpenter never gives up a drain, but may end it by force."""
    return Removal(node.name, cause, DISRUPTED, force_seconds=grace_seconds(cluster, node))


def _deleted(cluster: ClusterState) -> Iterator[tuple[Node, str]]:
    plane = cluster.plane
    for node in cluster.nodes.where(~cluster.existing.staying):
        if _FINALIZER in node.metadata.finalizers and node.name not in DRAINS(plane):
            yield node, "it was deleted"
    live = {claim.name for claim in plane.store.list_kind(node_pools.CLAIM_KIND) if not claim.terminating}
    unclaimed = (node for node, claim in drift.dumped_claims(plane).items() if claim.name not in live)
    for node in cluster.nodes.where(cluster.nodes.named(unclaimed) & cluster.existing.staying):
        yield node, "its NodeClaim was deleted"
    for name in drift.loaded_specs(plane):
        pool = plane.store.find(node_pools.KIND, "", name)
        if pool is None or pool.terminating:
            for node in cluster.nodes.where(cluster.existing.staying_in(name)):
                yield node, "its NodePool was deleted"


def deletions(cluster: ClusterState) -> list[Removal]:
    """Return the removals of the nodes that a user has deleted, directly or through their NodeClaim or NodePool."""
    return list({node.name: removal(cluster, node, cause) for node, cause in _deleted(cluster)}.values())


def static_node(plan: Plan, pool: NodePool) -> NodeClaim | None:
    """Return a new node of a static pool, if it can have one."""
    claim = plan.new_claim(pool)
    return claim if isinstance(claim, NodeClaim) and pool.spec.ready and claim.offerings.any() else None


def _resize(cluster: ClusterState, pool: NodePool, replicas: int) -> Decision | None:
    """Return what brings a static pool to its replicas. The nodes that disrupt least go first."""
    members = [one for one in candidates_of(cluster) if one.pool is pool]
    if len(members) > replicas:
        members.sort(key=lambda one: (one.blocked_by_pods(cluster) is not None, one.disruption_cost))
        surplus = members[: len(members) - replicas]
        return Decision(remove=[removal(cluster, one.node, "its NodePool has too many nodes") for one in surplus])
    plan = Plan(cluster)
    missing = replicas - len(members) - sum(claim.pool is pool for claim in plan.launched)
    while len(plan.new_nodes) < missing and (claim := static_node(plan, pool)):
        plan.add_new_node(claim)
    return Decision(add=launching.launch(cluster, plan.new_nodes)) if plan.new_nodes else None


def decide(cluster: ClusterState) -> Decision | None:
    """Return the change that is due, if one is."""
    expired = (one for one in candidates_of(cluster) if one.expires_at and one.expires_at <= cluster.plane.now)
    if removals := deletions(cluster) or [removal(cluster, one.node, "it has expired") for one in expired]:
        return Decision(remove=removals)
    for pool in cluster.pools.values():
        replicas = pool.spec.replicas
        if replicas is not None and pool.spec.is_complete and (decision := _resize(cluster, pool, replicas)):
            return decision
    return None
