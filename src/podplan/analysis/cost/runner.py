"""Works out the result of `cost`: the bill at rest, the blocked nodes, the cheapest fleet, and the savings."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from podplan.analysis import change
from podplan.analysis.cost.bill import CostMeasure, billed_nodes
from podplan.analysis.cost.blocked import KeptNode, find_kept_nodes, has_unknown_pods, has_unknown_policy
from podplan.analysis.cost.changes import blockers, node_groups, node_pools
from podplan.analysis.cost.changes.change import ProposedChange, RestingCluster
from podplan.analysis.cost.cheapest import cheapest_fleet
from podplan.analysis.cost.results import CostResult
from podplan.analysis.cost.runs import Run
from podplan.analysis.cost.trials import Trials
from podplan.analysis.summary import summarize_cluster, warnings_of
from podplan.autoscaling.node_pools import POOL_LABEL
from podplan.autoscaling.pools import pools_of
from podplan.cluster.plane import ControlPlane
from podplan.model.instance_types import HOURS_IN_A_MONTH, INSTANCE_TYPE
from podplan.model.pods import Pod
from podplan.model.policies import HorizontalPodAutoscaler
from podplan.readers.manifests import Manifest
from podplan.simulator import clock


class CostOutcome(NamedTuple):
    """The result, and the cluster that it is about."""

    result: CostResult
    at_rest: ControlPlane


def _changes(cluster: RestingCluster, kept_nodes: list[KeptNode]) -> list[ProposedChange]:
    pools = pools_of(cluster.plane)
    changes = [*node_groups.propose(cluster, [pool for pool in pools if pool.label != POOL_LABEL])]
    if of_karpenter := [pool for pool in pools if pool.label == POOL_LABEL and pool.grows]:
        changes += node_pools.propose(cluster, of_karpenter)
    return [*changes, *blockers.propose(cluster, kept_nodes)]


def _warn(baseline: Run) -> None:
    plane = baseline.plane
    if baseline.failure:
        plane.warnings.add(f"{baseline.failure}, so the bill is that of one moment")
    for each in baseline.nodes:
        if has_unknown_pods(plane, each):
            plane.warnings.add("the dump has no pods, so these nodes count as empty", each.node.name)
        if has_unknown_policy(plane, each):
            message = "the dump does not show these NodePools in full, so no saving or blocked node is found for them"
            plane.warnings.add(message, each.pool or "")
        if each.price is None and plane.assumptions.instance_types:
            if instance_type := each.node.labels.get(INSTANCE_TYPE):
                plane.warnings.add("--instance-types has no price for the type of some nodes", instance_type)
            else:
                plane.warnings.add(f"a node with no label {INSTANCE_TYPE} cannot be given a price", each.node.name)
    for scaler in plane.all(HorizontalPodAutoscaler):
        plane.warnings.add(
            "the bill is for today's replicas, which HorizontalPodAutoscalers change with the load", scaler.key
        )


def cost(
    plane: ControlPlane,
    manifests: Sequence[Manifest] = (),
    namespace: str | None = None,
    *,
    trials: int | None = None,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> CostOutcome:
    """Run `cost` on a settled plane, which is not changed. `trials` is the number of changes to try.

    `progress` is told how much is done, and of how much.
    """
    given, start, without_manifests = billed_nodes(plane), plane.fork(), None
    progress = progress or (lambda *_: None)
    progress(0, 100)
    if manifests:
        change.apply(start, manifests, namespace)
        clock.settle(start)
        without_manifests = Run(plane, [], None).nodes
    baseline = Run(start, [], None)
    rested, nodes = baseline.plane, baseline.nodes
    _warn(baseline)
    cluster, warnings = summarize_cluster(rested), warnings_of(rested)  # before any trial adds its own
    measure = CostMeasure(priced=any(each.price is not None for each in (*given, *nodes)))

    progress(10, 100)
    kept_nodes = find_kept_nodes(rested, measure, nodes)
    cheapest = cheapest_fleet(rested, measure, nodes, seed)
    tried = Trials(start, baseline, measure, seed, trials)
    changes = _changes(RestingCluster(rested, measure, nodes), kept_nodes)
    tried.run(changes, lambda done, total: progress(30 + 70 * done // total, 100))

    at_rest = measure.fleet("at rest", nodes)
    fleets = [measure.fleet("now", given), at_rest]
    added = added_cpu = added_memory = None
    if without_manifests is not None:
        before = measure.fleet("without the manifests", without_manifests)
        fleets.insert(1, before)
        added = measure.hourly(measure.sum(nodes) - measure.sum(without_manifests))
        added_cpu, added_memory = at_rest.cpu - before.cpu, at_rest.memory - before.memory
    if tried.savings:
        fleets.append(measure.fleet("first saving", tried.nodes_after[0]))
    fleets.append(measure.fleet("cheapest", cheapest.nodes))
    blocked = [each for each in kept_nodes if each.is_wasted or each.billed.node.name in tried.freed]
    result = CostResult(
        cluster=cluster,
        now=measure.hourly(measure.sum(given)),
        hourly=at_rest.hourly,
        monthly=measure.hourly(measure.sum(nodes) * HOURS_IN_A_MONTH),
        change=added,
        cpu_change=added_cpu,
        memory_change=added_memory,
        idle=at_rest.idle or 0,
        idle_hourly=measure.hourly(measure.idle(nodes)),
        pending=sum(pod.active and not pod.node for pod in rested.all(Pod)),
        unpriced=[each.node.name for each in nodes if each.price is None and measure.priced],
        fleets=fleets,
        pools=measure.pools(nodes, without_manifests),
        namespaces=measure.namespaces(nodes, without_manifests),
        blocked=[each.describe(rested) for each in blocked],
        cheapest=cheapest.result,
        savings=tried.savings,
        rejected=tried.rejected,
        untried=tried.untried,
        warnings=warnings,
    )
    return CostOutcome(result, rested)
