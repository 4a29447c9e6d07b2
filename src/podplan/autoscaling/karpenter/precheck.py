"""Rules out consolidations without simulating them. In a full cluster, that is most of them.

It looks at the pods for which no other node has room even before any pod is moved. They must share the one
replacement, which bounds its cost. And none may suit a node that is on its way, since that is not yet initialized.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import or_

from podplan.autoscaling.karpenter.candidates import DisruptionCandidate
from podplan.autoscaling.karpenter.plans import Plan
from podplan.autoscaling.karpenter.pods import NodeNeeds
from podplan.autoscaling.karpenter.pools import NodePool
from podplan.autoscaling.karpenter.requirements import ANY, intersection
from podplan.model.taints import HARD_EFFECTS, untolerated
from podplan.scheduler.arrays import Mask

_Alternatives = tuple[NodeNeeds, ...]
"""A pod's `relaxed_node_needs`."""

_PodCounts = dict[_Alternatives, int]


def _may_take(pool: NodePool, needs: NodeNeeds) -> bool:
    """Return False if no node of the pool would take the pod, whichever pods it had taken before."""
    for key, values in needs.requirements.items():
        offered = pool.requirements.get(key, ANY)
        if offered.operator == "In" and intersection(offered, values).is_empty:
            return False
    return not untolerated(pool.taints, needs.tolerations, HARD_EFFECTS)


class Precheck:
    """Looks at the removal of nodes, on top of the plan for the pods that already wait."""

    def __init__(self, base: Plan, closed: Mask) -> None:
        """No pod may move to the `closed` nodes."""
        self._base = base
        self._cluster = base.cluster
        self._open = ~closed
        self._rows: dict[_Alternatives, list[int]] = {}

    def pods_without_room(self, candidates: Sequence[DisruptionCandidate]) -> _PodCounts:
        """Return those of these nodes' pods for which no other node has room."""
        leaving = {self._cluster.nodes.rows[one.name] for one in candidates}
        found: _PodCounts = {}
        for one in candidates:
            for alternatives, count in one.pod_counts:
                if leaving.issuperset(self._rows_with_room(alternatives)):
                    found[alternatives] = found.get(alternatives, 0) + count
        return found

    def affordable_pools(self, pods: _PodCounts, limit: float) -> list[NodePool]:
        """Return the pools that may have a node which holds all these pods and costs under `limit`."""
        costs = self._cluster.memo_for_pools(tuple(pods.items()), lambda: self._least_costs(pods))
        return [pool for pool, cost in costs.items() if cost < limit]

    def would_join_planned_node(self, candidates: Sequence[DisruptionCandidate], without_room: _PodCounts) -> bool:
        """Return True if one of the pods without room is sure to be put on a node that is on its way."""
        pods = (each for one in candidates for each in one.to_place if each.needs.relaxed_node_needs in without_room)
        return any(self._base.always_has_planned_node_for(pod, needs) for pod, needs, _ in pods)

    def _rows_with_room(self, alternatives: _Alternatives) -> list[int]:
        if alternatives not in self._rows:
            mask = reduce(or_, map(self._base.with_room_for, alternatives)) & self._open
            self._rows[alternatives] = mask.nonzero()[0].tolist()
        return self._rows[alternatives]

    def _least_costs(self, pods: _PodCounts) -> dict[NodePool, float]:
        """Return, for each pool that may take the pods, a cost below which no node holds so many of each."""
        requests: Counter[str] = Counter()
        for alternatives, count in pods.items():
            requests.update({resource: count * amount for resource, amount in alternatives[0].requests.items()})
        costs = {}
        for pool in self._cluster.provisioning_pools:
            if all(any(_may_take(pool, needs) for needs in alternatives) for alternatives in pods):
                large_enough = self._cluster.overhead(pool).with_room_for(*requests.items())
                costs[pool] = float(pool.costs[large_enough].min(initial=math.inf))
        return costs
