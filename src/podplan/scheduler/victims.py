"""The pods that preemption may evict from each node. Successive dry runs look at much the same nodes, so it is kept."""

from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.selectors import selects
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.cache.shapes import PodShape

_MAX_CACHED_CLASSES = 1024


class PotentialVictim(NamedTuple):
    pod: Pod
    shape: PodShape
    budgets: list[tuple[str, str]]
    """The namespace and name of each PodDisruptionBudget that covers it."""


def importance(pod: Pod, now: datetime) -> tuple[int, datetime]:
    """Return a sort key that puts higher priority first, then the earlier start. A pod not yet started is last."""
    return -pod.priority, pod.status.started_at or now + timedelta.resolution


class VictimCache:
    """It is valid until a budget is created, deleted or given another selector."""

    def __init__(self, scope: NodeScope) -> None:
        self._scope = scope
        self._by_priority: dict[int, dict[str, list[PotentialVictim]]] = {}
        self._budgets = lru_cache(_MAX_CACHED_CLASSES)(self._find_budgets)

    def forget(self, node: str) -> None:
        """Call this after any write to a pod on the node."""
        for by_node in self._by_priority.values():
            by_node.pop(node, None)

    def below(self, priority: int, node: str, now: datetime) -> list[PotentialVictim]:
        """Return a node's pods of a lower priority, the most important first."""
        by_node = self._by_priority.setdefault(priority, {})
        if node not in by_node:
            found = []
            for key, shape in self._scope.table.pods_on[node].items():
                if shape.priority < priority:
                    namespace, _, name = key.partition("/")
                    pod = self._scope.view.get(Pod, namespace, name)
                    assert pod is not None
                    found.append(PotentialVictim(pod, shape, self._budgets(shape.equivalence_class)))
            by_node[node] = sorted(found, key=lambda victim: importance(victim.pod, now))
        return by_node[node]

    def _find_budgets(self, shape: PodShape) -> list[tuple[str, str]]:
        # Here, unlike in the eviction API, an empty selector matches no pod, and a pod without labels no budget.
        budgets = self._scope.view.all(PodDisruptionBudget, shape.namespace) if shape.labels else ()
        return [(one.namespace, one.name) for one in budgets if selects(one.spec.requirements or None, shape.labels)]
