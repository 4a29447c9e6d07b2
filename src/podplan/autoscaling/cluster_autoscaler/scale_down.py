"""Scale-down: find the unneeded nodes, and remove those that have been so for long enough.

The real autoscaler simulates the removal of every candidate in every loop. Here all are simulated when there is a new
candidate, and each once more just before it goes.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime

from podplan.autoscaling.base import DRAINS, FAILED_DRAINS, Decision, Kept, NewEvent, Obstacle, Removal, arrival_for
from podplan.autoscaling.cluster_autoscaler.context import AutoscalingContext
from podplan.autoscaling.cluster_autoscaler.eligibility import at_minimum, below_resource_minimum, why_ineligible
from podplan.autoscaling.cluster_autoscaler.removal import REMOVAL_TAINT, RemovalSimulator, pods_to_move
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.taints import DELETION_CANDIDATE, PREFER_NO_SCHEDULE, Taint
from podplan.model.words import span

_CANDIDATE_TAINT = Taint(key=DELETION_CANDIDATE, effect=PREFER_NO_SCHEDULE)


def _in_order(context: AutoscalingContext, nodes: Sequence[Node]) -> list[Node]:
    """Return the nodes as they are tried: the empty ones first, and then those that were unneeded before."""
    rank = {name: number for number, (name, _) in enumerate(context.memory.unneeded)}
    return sorted(nodes, key=lambda node: (bool(pods_to_move(context, node.name)), rank.get(node.name, len(rank))))


def _wait_of(context: AutoscalingContext, node: Node) -> float:
    """Return for how many seconds the node must have been unneeded before it goes."""
    return context.flags.scale_down_unneeded_time if node.ready else context.flags.scale_down_unready_time


class _Planner:
    """One loop of scale-down."""

    def __init__(self, context: AutoscalingContext) -> None:
        self._context, self._plane = context, context.plane
        memory, drains = context.memory, DRAINS(context.plane)
        shrinkable = (pool for pool in context.pools if len(context.members[pool.name]) > pool.min_size)
        self._nodes = [node for pool in shrinkable for node in context.members[pool.name] if node.key not in drains]
        self._candidates = {node.key: node for node in self._nodes if not why_ineligible(context, node)}
        self._unneeded = {name: since for name, since in memory.unneeded if name in self._candidates}
        self._unremovable = set(memory.unremovable & self._candidates.keys())
        self._memory = memory
        self._wake_times: list[datetime] = []

    def decide(self) -> Decision:
        has_new_candidates = len(self._candidates) > len(self._unneeded) + len(self._unremovable)
        recheck_at = self._recheck_time()
        if has_new_candidates or (recheck_at and recheck_at <= self._plane.now):
            self._simulate_all()
        removed = list(self._remove_due())
        memory = self._memory._replace(
            unneeded=tuple(self._unneeded.items()),
            unremovable=frozenset(self._unremovable),
            last_removal=self._plane.now if removed else self._memory.last_removal,
        )
        if recheck_at := self._recheck_time():
            self._wake_times.append(max(recheck_at, self._plane.after(1)))
        give_up_seconds = self._context.flags.max_pod_eviction_time
        return Decision(
            remove=[Removal(node.name, cause, REMOVAL_TAINT, give_up_seconds) for node, cause in removed],
            taints=dict(self._soft_taints({node.name for node, _ in removed})),
            events=[NewEvent(node, "ScaleDown", "marked the node as toBeDeleted/unschedulable") for node, _ in removed],
            memory=memory,
            recheck_at=min((time for time in self._wake_times if time > self._plane.now), default=None),
        )

    def _recheck_time(self) -> datetime | None:
        """Return when to try the unremovable nodes again. While nothing is written, only a pod's age can free one."""
        if not self._unremovable:
            return None
        if self._memory.checked_version == self._plane.version:
            return self._memory.lapses_at
        return self._memory.recheck_at

    def _simulate_all(self) -> None:
        """Sort the candidates into the unneeded and the unremovable."""
        context, plane = self._context, self._plane
        simulator = RemovalSimulator(context, self._candidates)
        unneeded, self._unremovable = {}, set()
        for node in _in_order(context, list(self._candidates.values())):
            if simulator.remove(node):
                self._unremovable.add(node.name)
            else:
                unneeded[node.name] = self._unneeded.get(node.name, plane.now)
        self._unneeded = unneeded
        self._memory = self._memory._replace(
            recheck_at=plane.after(context.flags.unremovable_node_recheck_timeout),
            checked_version=plane.version,
            lapses_at=simulator.drainability.lapses_at,
        )

    def _cooldown_ends(self) -> dict[str, datetime]:
        """Return, for each pool, when the delays after a scale-up, a removal and a failed drain are all over."""
        context, plane, flags = self._context, self._plane, self._context.flags
        ends = [plane.after(flags.scale_down_delay_after_failure, time) for time in FAILED_DRAINS(plane).values()]
        if self._memory.last_removal:
            ends.append(plane.after(flags.scale_down_delay_after_delete, self._memory.last_removal))
        # A node may be on its way for a waiting pod. That is known only once the node is due.
        waiting = (plane.store.get_by_key(Pod, key) for key in plane.scheduler.queue.first_of_each_group())
        ends += [arrival_for(plane, pod) for pod in waiting if pod and not context.is_expendable(pod)]
        after_add = {pool: plane.after(flags.scale_down_delay_after_add, at) for pool, at in self._memory.scale_ups}
        if not flags.scale_down_delay_type_local:
            ends += after_add.values()
        end = max([plane.now, *ends])
        return {pool.name: max(end, after_add.get(pool.name, end)) for pool in context.pools}

    def _due(self) -> list[Node]:
        """Return the nodes that have been unneeded for long enough, and note when the others will have been."""
        context, plane, due = self._context, self._plane, []
        cooldown_ends = self._cooldown_ends() if self._unneeded else {}
        for name, since in self._unneeded.items():
            node = self._candidates[name]
            when = max(plane.after(_wait_of(context, node), since), cooldown_ends[context.pool_of[name].name])
            self._wake_times.append(when)
            if when <= plane.now:
                due.append(node)
        return due

    def _remove_due(self) -> Iterator[tuple[Node, str]]:
        """Yield the nodes to remove now, each with the cause, within the limits on size and on parallel removals."""
        context, flags = self._context, self._context.flags
        going = [name for name in DRAINS(self._plane) if name in context.pool_of]
        leaving = Counter(context.pool_of[name].name for name in going)
        drains = sum(bool(pods_to_move(context, name)) for name in going)
        simulator: RemovalSimulator | None = None
        chosen: list[Node] = []
        for node in _in_order(context, self._due()):
            pool, has_pods = context.pool_of[node.name], bool(pods_to_move(context, node.name))
            if leaving.total() >= flags.max_scale_down_parallelism:
                return
            if has_pods and drains >= flags.max_drain_parallelism:
                return
            is_at_minimum = len(context.members[pool.name]) - leaving[pool.name] <= pool.min_size
            if is_at_minimum or below_resource_minimum(context, [*chosen, node]):
                continue
            simulator = simulator or RemovalSimulator(context, self._candidates)
            del self._unneeded[node.name]
            if simulator.remove(node):
                self._unremovable.add(node.name)
                continue
            chosen.append(node)
            leaving[pool.name] += 1
            if has_pods:
                drains += 1
            yield node, "it is underutilized" if has_pods else "it is empty"

    def _soft_taints(self, removed: set[str]) -> Iterator[tuple[str, tuple[Taint, ...]]]:
        """Yield the new taints of each node that must gain or lose the DeletionCandidate taint."""
        context = self._context
        if context.flags.max_bulk_soft_taint_count <= 0:
            return
        names = dict.fromkeys([*(node.key for node in self._nodes), *(name for name, _ in context.memory.unneeded)])
        for name in names:
            node = self._plane.get(Node, "", name)
            if node is None or name in removed:
                continue
            others = tuple(taint for taint in node.spec.taints if taint.key != DELETION_CANDIDATE)
            is_marked = len(others) < len(node.spec.taints)
            if is_marked != (name in self._unneeded):
                yield name, others if is_marked else (*others, _CANDIDATE_TAINT)


def decide(context: AutoscalingContext) -> Decision:
    """Run one loop of scale-down."""
    return _Planner(context).decide()


def _waits(context: AutoscalingContext, node: Node) -> Kept:
    reason = "NotUnneededLongEnough" if node.ready else "NotUnreadyLongEnough"
    wait, delay = span(_wait_of(context, node)), span(context.flags.scale_down_delay_after_add)
    return Kept(Obstacle.TIMER, reason, f"it is unneeded, and goes after {wait} of that and {delay} with no scale-up")


def kept(context: AutoscalingContext, nodes: Sequence[Node]) -> dict[str, Kept]:
    """Return why each of the nodes stays. Those that are already unneeded have first claim on room and budgets."""
    found = {node.name: reason for node in nodes if (reason := why_ineligible(context, node))}
    asked = {node.name: node for node in nodes if node.name not in found}
    if not asked:
        return found
    earlier = (context.plane.get(Node, "", name) for name, _ in context.memory.unneeded)
    candidates = {node.name: node for node in earlier if node and node.name in context.pool_of} | asked
    simulator, leaving = RemovalSimulator(context, candidates), Counter[str]()
    going: list[Node] = []
    for node in _in_order(context, [node for node in candidates.values() if node.name not in DRAINS(context.plane)]):
        pool = context.pool_of[node.name]
        if len(context.members[pool.name]) - leaving[pool.name] <= pool.min_size:
            reason = at_minimum(pool)
        else:
            reason = below_resource_minimum(context, [*going, node]) or simulator.remove(node)
        if reason is None:
            leaving[pool.name] += 1
            going.append(node)
        if node.name in asked:
            found[node.name] = reason or _waits(context, node)
    return found
