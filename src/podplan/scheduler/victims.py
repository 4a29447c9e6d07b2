"""The pods that preemption may evict from each node. Successive dry runs look at much the same nodes, so it is kept."""

import math
from functools import lru_cache

from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.selectors import selects
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.cache.shapes import PodShape

_MAX_CACHED_CLASSES = 1024


def _start_time(pod: Pod) -> float:
    started = pod.status.started_at
    return started.timestamp() if started else math.inf


def importance(pod: Pod) -> tuple[int, float]:
    """Return a sort key that puts higher priority first, then the earlier start. A pod not yet started is last."""
    return -pod.priority, _start_time(pod)


class PotentialVictims:
    """A node's pods of a lower priority: first those whose eviction breaks a budget, and then by importance."""

    def __init__(self, violating: list[Pod], others: list[Pod], shapes: dict[str, PodShape]) -> None:
        self.pods = violating + others
        self.violating = len(violating)
        """How many of them break a budget."""
        self.shapes = [shapes[pod.key] for pod in self.pods]
        self.priorities = [shape.priority for shape in self.shapes]
        self.start_times = [_start_time(pod) for pod in self.pods]
        self._usage: dict[str, list[int]] = {}

    def usage(self, resource: str) -> list[int]:
        """Return how much of a resource each pod uses."""
        if resource not in self._usage:
            self._usage[resource] = [shape.usage.get(resource, 0) for shape in self.shapes]
        return self._usage[resource]


class VictimCache:
    """It is valid until a budget is created, deleted or given another selector."""

    def __init__(self, scope: NodeScope) -> None:
        self._scope = scope
        self._by_node: dict[str, dict[int, PotentialVictims]] = {}
        self._nodes_by_budget: dict[str, set[str]] = {}
        self._budget_names = lru_cache(_MAX_CACHED_CLASSES)(self._find_budget_names)

    def forget_pod(self, pod: Pod) -> None:
        """Call this after any write to a pod on a node."""
        if by_priority := self._by_node.get(pod.node):
            self._by_node[pod.node] = {above: kept for above, kept in by_priority.items() if above <= pod.priority}

    def forget_budget(self, key: str) -> None:
        """Call this when the disruptions that a budget allows have changed."""
        for node in self._nodes_by_budget.pop(key, ()):
            self._by_node.pop(node, None)

    def below(self, priority: int, node: str) -> PotentialVictims:
        by_priority = self._by_node.setdefault(node, {})
        if priority not in by_priority:
            by_priority[priority] = self._find(priority, node)
        return by_priority[priority]

    def _find(self, priority: int, node: str) -> PotentialVictims:
        view = self._scope.view
        shapes = {key: shape for key, shape in self._scope.table.pods_on[node].items() if shape.priority < priority}
        pods = [pod for key in shapes if (pod := view.get(Pod, *key.split("/", 1)))]
        evictions: dict[str, int] = {}
        violating, others = [], []
        for pod in sorted(pods, key=importance):
            violates = False
            for name in self._budget_names(shapes[pod.key].equivalence_class):
                budget = view.get(PodDisruptionBudget, pod.metadata.namespace, name)
                assert budget is not None
                self._nodes_by_budget.setdefault(budget.key, set()).add(node)
                if pod.metadata.name not in budget.status.disrupted_pods:
                    evictions[budget.key] = evictions.get(budget.key, 0) + 1
                    violates |= evictions[budget.key] > budget.status.disruptions_allowed
            if violates:
                violating.append(pod)
            else:
                others.append(pod)
        return PotentialVictims(violating, others, shapes)

    def _find_budget_names(self, shape: PodShape) -> list[str]:
        # Here, unlike in the eviction API, an empty selector matches no pod, and a pod without labels no budget.
        budgets = self._scope.view.all(PodDisruptionBudget, shape.namespace) if shape.labels else ()
        return [one.name for one in budgets if selects(one.spec.requirements or None, shape.labels)]
