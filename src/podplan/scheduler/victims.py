"""The pods that preemption may evict from each node. Successive dry runs look at much the same nodes, so it is kept."""

import math
from functools import lru_cache
from operator import attrgetter

from msgspec import Struct

from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.selectors import selects
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.cache.shapes import PodShape

_MAX_CACHED_CLASSES = 1024


class PotentialVictim(Struct, frozen=True, gc=False):
    pod: Pod
    shape: PodShape
    importance: tuple[int, float]
    """A sort key that puts higher priority first, then the earlier start. A pod not yet started is last."""
    budgets: tuple[str, ...]
    """The names of the PodDisruptionBudgets that cover it."""


class ReprieveOrder:
    """A node's pods of a lower priority: first those whose eviction breaks a budget, and then by importance."""

    def __init__(self, violating: list[PotentialVictim], others: list[PotentialVictim]) -> None:
        self.victims = violating + others
        self.violating = len(violating)
        """How many of them break a budget."""
        self.shapes = [victim.shape for victim in self.victims]
        self.priorities = [shape.priority for shape in self.shapes]
        self.start_times = [victim.importance[1] for victim in self.victims]
        self._usage: dict[str, list[int]] = {}

    def usage(self, resource: str) -> list[int]:
        """Return how much of a resource each pod uses."""
        if resource not in self._usage:
            self._usage[resource] = [shape.usage.get(resource, 0) for shape in self.shapes]
        return self._usage[resource]


class VictimCache:
    """Each node's potential victims, by the preemptor's priority.

    It is valid until a budget is created, deleted or given another selector.
    """

    def __init__(self, scope: NodeScope) -> None:
        self._scope = scope
        self._by_key: dict[str, PotentialVictim] = {}
        self._by_node: dict[str, dict[int, ReprieveOrder]] = {}
        self._counts_by_budget: dict[tuple[str, str], dict[str, int]] = {}
        """By budget and node, the most evictions that one of the node's ReprieveOrders charges to the budget."""
        self._budget_names = lru_cache(_MAX_CACHED_CLASSES)(self._find_budget_names)

    def forget_pod(self, pod: Pod) -> None:
        """Call this after any write to a pod on a node."""
        self._by_key.pop(pod.key, None)
        if by_priority := self._by_node.get(pod.node):
            self._by_node[pod.node] = {above: kept for above, kept in by_priority.items() if above <= pod.priority}

    def update_budget(self, old: PodDisruptionBudget, new: PodDisruptionBudget) -> None:
        """Call this when a budget's status has changed."""
        before, after = old.status.disruptions_allowed, new.status.disruptions_allowed
        same_disrupted_pods = old.status.disrupted_pods == new.status.disrupted_pods
        if same_disrupted_pods and before == after:
            return
        # Up to this many evictions break the budget neither before nor after. With other disruptedPods, even a count
        # of 0 is outdated.
        max_safe_evictions = min(before, after) if same_disrupted_pods else -1
        counts = self._counts_by_budget.get((new.namespace, new.name), {})
        for node in [node for node, count in counts.items() if count > max_safe_evictions]:
            del counts[node]
            self._by_node.pop(node, None)

    def below(self, priority: int, node: str) -> ReprieveOrder:
        """Return a node's pods of a lower priority."""
        by_priority = self._by_node.setdefault(node, {})
        if priority not in by_priority:
            by_priority[priority] = self._order(priority, node)
        return by_priority[priority]

    def _order(self, priority: int, node: str) -> ReprieveOrder:
        pods, known = self._scope.table.pods_on[node].items(), self._by_key
        victims = [known.get(key) or self._read(key, shape) for key, shape in pods if shape.priority < priority]
        evictions: dict[tuple[str, str], int] = {}
        violating, others = [], []
        for victim in sorted(victims, key=attrgetter("importance")):
            violates = False
            for name in victim.budgets:
                key = victim.shape.namespace, name
                budget = self._scope.view.get(PodDisruptionBudget, *key)
                assert budget is not None
                evictions.setdefault(key, 0)  # `update_budget` needs a count of 0 too
                if victim.pod.metadata.name not in budget.status.disrupted_pods:
                    evictions[key] += 1
                    violates |= evictions[key] > budget.status.disruptions_allowed
            if violates:
                violating.append(victim)
            else:
                others.append(victim)
        for key, count in evictions.items():
            counts = self._counts_by_budget.setdefault(key, {})
            counts[node] = max(count, counts.get(node, 0))
        return ReprieveOrder(violating, others)

    def _read(self, key: str, shape: PodShape) -> PotentialVictim:
        pod = self._scope.view.get(Pod, shape.namespace, key.partition("/")[2])
        assert pod is not None
        started = pod.status.started_at
        importance = -shape.priority, started.timestamp() if started else math.inf
        self._by_key[key] = PotentialVictim(pod, shape, importance, self._budget_names(shape.equivalence_class))
        return self._by_key[key]

    def _find_budget_names(self, shape: PodShape) -> tuple[str, ...]:
        # Here, unlike in the eviction API, an empty selector matches no pod, and a pod without labels no budget.
        budgets = self._scope.view.all(PodDisruptionBudget, shape.namespace) if shape.labels else ()
        return tuple(one.name for one in budgets if selects(one.spec.requirements or None, shape.labels))
