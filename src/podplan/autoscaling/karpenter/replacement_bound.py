"""A lower bound on what a replacement costs. In a full cluster it spares most of consolidation's simulations.

A pod for which no other node has room, even before any pod is moved, must go to the one node that may be launched.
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

_Stages = tuple[NodeNeeds, ...]
"""What a pod needs of its node, at each stage of relaxation."""


def _may_take(pool: NodePool, needs: NodeNeeds) -> bool:
    """Return False if no node of the pool would take the pod, whichever pods it had taken before."""
    for key, values in needs.requirements.items():
        offered = pool.requirements.get(key, ANY)
        if offered.operator == "In" and intersection(offered, values).is_empty:
            return False
    return not untolerated(pool.taints, needs.tolerations, HARD_EFFECTS)


class ReplacementBound:
    """Bounds the cost of replacing nodes, on top of the plan for the pods that already wait."""

    def __init__(self, base: Plan, closed: Mask) -> None:
        self._base = base
        self._cluster = base.cluster
        self._open = ~closed
        self._rows: dict[_Stages, list[int]] = {}

    def least_cost(self, candidates: Sequence[DisruptionCandidate]) -> float:
        """Return a cost below which no node can replace these. It is minus infinity if none may be needed."""
        leaving = {self._cluster.nodes.rows[one.name] for one in candidates}
        stages = (queued.needs.least_of_node for one in candidates for queued in one.queued)
        unplaced = tuple(each for each in stages if leaving.issuperset(self._rows_with_room(each)))
        if not unplaced:
            return -math.inf
        return self._cluster.memo_for_pools(unplaced, lambda: self._cheapest_node(unplaced))

    def _rows_with_room(self, stages: _Stages) -> list[int]:
        if stages not in self._rows:
            masks = (self._base.with_room_for(needs) & self._open for needs in stages)
            self._rows[stages] = reduce(or_, masks).nonzero()[0].tolist()
        return self._rows[stages]

    def _cheapest_node(self, pods: Sequence[_Stages]) -> float:
        requests: Counter[str] = Counter()
        for stages in pods:
            requests.update(stages[0].requests)
        cheapest = math.inf
        for pool in self._cluster.provisioning:
            if all(any(_may_take(pool, needs) for needs in stages) for stages in set(pods)):
                large_enough = self._cluster.overhead(pool).with_room_for(*requests.items())
                cheapest = pool.costs[large_enough].min(initial=cheapest)
        return cheapest
