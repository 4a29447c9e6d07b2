"""Scale-up: pack the waiting pods for each pool, let the expander choose one, and add its nodes."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from podplan.autoscaling.base import Decision, NewEvent, NewNode
from podplan.autoscaling.cluster_autoscaler import balancing, expanders
from podplan.autoscaling.cluster_autoscaler.binpacking import EquivalentPods, Packing, pack
from podplan.autoscaling.cluster_autoscaler.context import AutoscalingContext
from podplan.autoscaling.cluster_autoscaler.limits import cluster_limit, pool_limit, reached_limit
from podplan.autoscaling.estimator import estimate, fits
from podplan.autoscaling.pools import Pool
from podplan.cluster.observed import autoscaler_events
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.scheduler.filters import Stage
from podplan.scheduler.simulation import Simulation

_BACKOFF = "in backoff after failed scale-up"


def has_declined(plane: ControlPlane, pool: Pool, pod: Pod) -> bool:
    """Return True if the dump's autoscaler refused the pod, and may know of a maximum that podplan does not."""
    if pool.max_size is not None or pool.name in dict(plane.assumptions.grow):
        return False
    event = autoscaler_events.latest(plane).get(pod.key)
    return event is not None and event.reason == "NotTriggerScaleUp"


def _refusals(context: AutoscalingContext, pool: Pool, pod: Pod) -> Sequence[str]:
    """Return the scheduler's words for why no new node of the pool would take the pod. There are none if one would."""
    prepared = context.plane.scheduler.prepare(pod)
    for _, one in prepared.filters():
        if one.stage is Stage.PRE_FILTER:  # no node can help
            return [one.reason]
    refusals: Sequence[str] = [_BACKOFF]
    for zone, template in pool.template_nodes.items():
        if zone not in context.failed_zones:
            refusals = estimate(context.plane, template, pod).reasons
            if not refusals:
                break
    return refusals


def _groups_without_room(
    context: AutoscalingContext, simulation: Simulation, pods: Sequence[Pod]
) -> list[EquivalentPods]:
    """Put the pods that fit the present nodes on those, and return the others in groups."""
    scheduler = simulation.scheduler
    groups: dict[Hashable, list[Pod]] = {}
    for pod in pods:
        shape = scheduler.shape(pod)
        if shape in groups:
            groups[shape].append(pod)
        elif len(rows := simulation.feasible(pod).nonzero()[0]):
            simulation.place_pod(pod, scheduler.nodes[rows[0]].name)
        else:
            groups[shape] = [pod]
    return list(groups.values())


class _ScaleUpOptions:
    """Finds, for each pool that may grow, the pods that it would take and the pools to share its nodes with."""

    def __init__(self, context: AutoscalingContext, pools: Sequence[Pool], pods: Sequence[Pod]) -> None:
        self._context, self._pools = context, pools
        self._simulation = context.simulation()
        self._groups = _groups_without_room(context, self._simulation, pods)
        self._taken = {
            pool.name: {number for number, group in enumerate(self._groups) if self._takes(pool, group)}
            for pool in pools
        }

    def _takes(self, pool: Pool, group: EquivalentPods) -> bool:
        plane, failed_zones = self._context.plane, self._context.failed_zones
        if all(has_declined(plane, pool, pod) for pod in group):
            return False
        templates = (template for zone, template in pool.template_nodes.items() if zone not in failed_zones)
        return any(fits(plane, template, group[0]) for template in templates)

    def similar_to(self, pool: Pool) -> list[Pool]:
        """Return the pool and, if balancing is on, those that are like it and take all the pods that it does."""
        if not self._context.flags.balance_similar_node_groups:
            return [pool]
        others = (p for p in self._pools if p is not pool and self._taken[p.name] >= self._taken[pool.name])
        return [pool, *(other for other in others if balancing.are_similar(self._context, pool, other))]

    def packings(self) -> Iterator[Packing]:
        context = self._context
        for pool in self._pools:
            if groups := [self._groups[number] for number in sorted(self._taken[pool.name])]:
                room = sum(pool_limit(context, each).room for each in self.similar_to(pool))
                limit = min(room, cluster_limit(context, pool).room)
                packing = pack(context, self._simulation, pool, groups, limit)
                if packing.zones:
                    yield packing


def _announcement(context: AutoscalingContext, nodes: Sequence[NewNode]) -> str:
    """Return the message of a TriggeredScaleUp Event."""
    added, changes = Counter(node.pool for node in nodes), []
    for pool in context.pools:
        if added[pool.name]:
            size = len(context.members[pool.name])
            most = "" if pool.max_size is None else f" (max: {pool.max_size})"
            changes.append(f"{{{pool.name} {size}->{size + added[pool.name]}{most}}}")
    return f"pod triggered scale-up: [{' '.join(changes)}]"


def _adding(context: AutoscalingContext, nodes: Sequence[NewNode], pods: Sequence[Pod]) -> Decision:
    """Return the decision that adds these nodes for these pods. They were asked for one `--grow-delay` ago."""
    plane, message = context.plane, _announcement(context, nodes)
    requested_at = plane.after(-plane.assumptions.grow_seconds)
    scale_ups = dict(context.memory.scale_ups) | dict.fromkeys((node.pool for node in nodes), requested_at)
    return Decision(
        add=nodes,
        events=[NewEvent(pod, "TriggeredScaleUp", message) for pod in pods],
        memory=context.memory._replace(scale_ups=tuple(scale_ups.items())),
    )


def decide(context: AutoscalingContext, pods: Sequence[Pod]) -> Decision:
    """Run one loop of scale-up, which grows one pool or one set of similar pools."""
    pods = [pod for pod in pods if not context.is_expendable(pod)]
    pools = [pool for pool in context.pools if not reached_limit(context, pool)] if pods else []
    if not pools:
        return Decision()
    options = _ScaleUpOptions(context, pools, pods)
    packings = list(options.packings())
    if not packings:
        return Decision()
    best = expanders.choose(context.plane, context.settings.expanders, packings)
    similar = options.similar_to(best.pool)
    if len(similar) > 1:
        return _adding(context, balancing.share(context, similar, len(best.zones)), best.pods)
    nodes = [NewNode(best.pool.name, best.pool.template_nodes[zone]) for zone in best.zones]
    return _adding(context, nodes, best.pods)


def to_minimum(context: AutoscalingContext) -> Decision | None:
    """Raise a pool that is below its minimum, as `--enforce-node-group-min-size` asks."""
    for pool in context.pools:
        missing = min(pool.min_size - len(context.members[pool.name]), cluster_limit(context, pool).room)
        if nodes := balancing.share(context, [pool], missing):
            return _adding(context, nodes, [])
    return None


def verdict(context: AutoscalingContext, pod: Pod) -> str | None:
    """Return the message of the Event that the autoscaler would record for an unschedulable pod."""
    plane = context.plane
    if context.halted:
        return context.halted
    if context.is_expendable(pod):
        cutoff = context.flags.expendable_pods_priority_cutoff
        return f"pod didn't trigger scale-up: its priority is below the cutoff of {cutoff}, so it is expendable"
    reasons: Counter[str] = Counter()
    taking = []
    for pool in context.pools:
        limit = reached_limit(context, pool)
        if limit and limit.stops_every_pool:
            return f"pod didn't trigger scale-up: {limit.reason}"
        refusals = [limit.reason] if limit else _refusals(context, pool, pod)
        reasons.update(refusals)
        if not refusals:
            taking.append(pool)
    if not taking:
        return f"pod didn't trigger scale-up: {', '.join(sorted(f'{n} {text}' for text, n in reasons.items()))}"
    if names := [pool.name for pool in taking if not has_declined(plane, pool, pod)]:
        return f"pod triggers scale-up: {' or '.join(names)}"
    return autoscaler_events.latest(plane)[pod.key].message
