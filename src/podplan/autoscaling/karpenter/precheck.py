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
from podplan.autoscaling.karpenter.offerings import NodePool
from podplan.autoscaling.karpenter.plans import Plan
from podplan.autoscaling.karpenter.pods import NodeNeeds
from podplan.autoscaling.karpenter.requirements import ANY, intersection
from podplan.model.taints import HARD_EFFECTS, untolerated
from podplan.scheduler.arrays import Mask

_Alternatives = tuple[NodeNeeds, ...]
"""A pod's `least_of_node`."""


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

    def possible_pools(self, candidates: Sequence[DisruptionCandidate], limit: float) -> list[NodePool] | None:
        """Return the pools that may have a replacement which costs under `limit`, or None if the nodes cannot go."""
        leaving = {self._cluster.nodes.rows[one.name] for one in candidates}
        without_room: dict[_Alternatives, int] = {}
        for one in candidates:
            for alternatives, count in one.needs:
                if leaving.issuperset(self._rows_with_room(alternatives)):
                    without_room[alternatives] = without_room.get(alternatives, 0) + count
        if not without_room:
            return self._cluster.provisioning
        costs = self._cluster.memo_for_pools(tuple(without_room.items()), lambda: self._least_costs(without_room))
        pools = [pool for pool, cost in costs.items() if cost < limit]
        pods = (queued for one in candidates for queued in one.queued if queued.needs.least_of_node in without_room)
        if not pools or any(self._base.always_has_planned_node_for(pod, needs) for pod, needs, _ in pods):
            return None
        return pools

    def _rows_with_room(self, alternatives: _Alternatives) -> list[int]:
        if alternatives not in self._rows:
            mask = reduce(or_, map(self._base.with_room_for, alternatives)) & self._open
            self._rows[alternatives] = mask.nonzero()[0].tolist()
        return self._rows[alternatives]

    def _least_costs(self, pods: dict[_Alternatives, int]) -> dict[NodePool, float]:
        """Return, for each pool that may take the pods, a cost below which no node holds so many of each."""
        requests: Counter[str] = Counter()
        for alternatives, count in pods.items():
            requests.update({resource: count * amount for resource, amount in alternatives[0].requests.items()})
        costs = {}
        for pool in self._cluster.provisioning:
            if all(any(_may_take(pool, needs) for needs in alternatives) for alternatives in pods):
                large_enough = self._cluster.overhead(pool).with_room_for(*requests.items())
                costs[pool] = float(pool.costs[large_enough].min(initial=math.inf))
        return costs
