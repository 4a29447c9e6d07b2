"""The node that one NodePool would launch for one pod alone, for `why` and `check`."""

from collections.abc import Iterator

from podplan.autoscaling import node_pools
from podplan.autoscaling.base import ExpansionOption
from podplan.autoscaling.estimator import estimate
from podplan.autoscaling.karpenter import launching
from podplan.autoscaling.karpenter.cluster import NODES, ClusterState
from podplan.autoscaling.karpenter.node_claims import NodeClaim, Refusal
from podplan.autoscaling.karpenter.plans import NO_TYPES, Plan
from podplan.autoscaling.karpenter.pools import NodePool
from podplan.autoscaling.karpenter.provisioning import message_in_dump, note_assumptions
from podplan.autoscaling.pools import Pool, name_prefix
from podplan.controllers.nodes.registration import NodeTemplate
from podplan.model.nodes import ZONE
from podplan.model.pods import Pod
from podplan.model.quantities import amounts, readable


def _why_it_launches_nothing(cluster: ClusterState, name: str) -> str | None:
    pool = cluster.pools.get(name)
    if pool is None:
        is_unreadable = cluster.plane.store.find(node_pools.KIND, "", name)
        return "the NodePool cannot be read" if is_unreadable else "the NodePool does not exist"
    if not pool.spec.ready:
        return "the NodePool is not Ready"
    if pool.spec.replicas is not None:
        return f"the NodePool is static, with {pool.spec.replicas} replicas"
    return None


def _attempt(cluster: ClusterState, pool: NodePool, pod: Pod, *, limited: bool) -> tuple[Plan, list[Refusal]]:
    """Plan a new node of one pool for a pod, as if no existing node had room."""
    plan = Plan(cluster).for_new_node(pool, limited=limited)
    return plan, plan.place(pod, cluster.needs(pod))


def _describe_limit(cluster: ClusterState, pool: NodePool, claim: NodeClaim) -> str:
    """Say which limit stops a node that would take the pod."""
    remaining, limits = Plan(cluster).remaining(pool), amounts(pool.spec.limits)
    for resource, left in remaining.items():
        if resource != NODES and pool.capacity(resource)[claim.offerings].min() > left:
            return f"another node would pass the pool's limit of {readable(resource, limits[resource])} {resource}"
    if remaining[NODES] <= 0:
        return f"the pool is at its maximum of {int(cluster.existing.staying_in(pool.name).sum())}"
    return "another node would pass the pool's limits"


def _explain(refusal: Refusal) -> str:
    """Return a refusal without the long list of requirements that Karpenter's Event has."""
    sizes = ", ".join(f"{size} {resource}" for resource, size in refusal.sizes().items() if resource != "pods")
    return f"{refusal.message} for {sizes}, DaemonSets included" if sizes else refusal.message


def options(cluster: ClusterState, autoscaled: Pool, pod: Pod) -> Iterator[ExpansionOption]:
    """Yield the node that the pool would launch for the pod alone or, if there is none, its largest and why not."""
    plane, limit = cluster.plane, _why_it_launches_nothing(cluster, autoscaled.name)
    pool = cluster.pools.get(autoscaled.name)
    if pool is None or not pool.rows:
        blank = {"apiVersion": "v1", "kind": "Node", "metadata": {"labels": {}}, "spec": {}, "status": {}}
        template = NodeTemplate(name_prefix(autoscaled.name), blank)
        yield ExpansionOption(autoscaled, "", template, [limit or NO_TYPES.message], None)
        return
    note_assumptions(cluster, pool)
    plan, refusals = _attempt(cluster, pool, pod, limited=True)
    if refusals:
        plan, refusals = _attempt(cluster, pool, pod, limited=False)
        if not refusals:
            limit = limit or _describe_limit(cluster, pool, plan.new_nodes[0])
    if refusals:
        largest = pool.rows[int(pool.allocatable("cpu").argmax())]
        template = launching.template_of(cluster, pool, largest, pool.requirements)
        yield ExpansionOption(autoscaled, "", template, list(map(_explain, refusals)), limit)
        return
    template = launching.launch(cluster, plan.new_nodes)[0].template
    zone, declined = template.labels.get(ZONE, ""), message_in_dump(cluster, pod) is not None
    yield ExpansionOption(autoscaled, zone, template, estimate(plane, template, pod).refusals, limit, declined)
