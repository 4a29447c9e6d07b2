"""Fills nodes one pod at a time, and builds a fleet one node at a time, by the value that each pod is given."""

import numpy as np

from podplan.analysis.cost.packing.problem import Fleet, PackingProblem, Pattern, WorkBudget
from podplan.scheduler.arrays import Floats, Ints

_WORK_PER_STEP = 5000
"""What a step costs in calls to numpy, however small its arrays are."""
_CELLS_PER_NODE = 5000
_FEWEST_KINDS_PER_NODE = 4


def fill(problem: PackingProblem, kinds: Ints, values: Floats, budget: WorkBudget) -> Ints:
    """Fill one node of each of these kinds. `values` and the result are by node and group.

    Each step adds the pod with the most value for its share of what is still free, which evens out the resources.
    """
    room = problem.room(kinds) * (values > 0)
    groups = np.flatnonzero(room.any(axis=0))
    place_of = np.full(len(problem.replicas), -1)
    place_of[groups] = np.arange(len(groups))
    room, values, requests = room[:, groups], values[:, groups], problem.requests[groups]
    free, counts = problem.free[kinds].copy(), np.zeros((len(kinds), len(problem.replicas)), np.int64)
    has_conflicts = np.array([len(problem.conflicts[group]) > 0 for group in groups.tolist()], np.bool_)
    while True:
        budget.spend(_WORK_PER_STEP + room.size)
        fits = room > 0
        for resource in range(free.shape[1]):
            fits &= requests[:, resource] <= free[:, resource, None]
        nodes = np.flatnonzero(fits.any(axis=1))
        if not len(nodes):
            return counts
        shares = (1 / np.maximum(free, 1)) @ requests.T
        chosen = (fits * values / shares).argmax(axis=1)[nodes]
        counts[nodes, groups[chosen]] += 1
        room[nodes, chosen] -= 1
        free[nodes] -= requests[chosen]
        for index in np.flatnonzero(has_conflicts[chosen]):
            others = place_of[problem.conflicts[groups[chosen[index]]]]
            room[nodes[index], others[others >= 0]] = 0


def build_fleet(problem: PackingProblem, kinds: Ints, values: Floats, budget: WorkBudget) -> Fleet | None:
    """Add the node with the most value for its price until every pod has one. Return None if some pod finds none.

    A kind's value seldom rises as pods are placed. So in a large problem only the kinds that did best last time are
    filled again.
    """
    fleet = Fleet()
    prices = np.maximum(problem.prices[kinds], problem.prices.max() * 1e-9 or 1)
    latest = np.full(len(kinds), np.inf)
    at_once = max(_FEWEST_KINDS_PER_NODE, _CELLS_PER_NODE // len(values))
    while problem.replicas.any():
        if not latest.any():
            return None
        count = len(kinds) if not fleet else at_once
        tried = np.argsort(-latest, kind="stable")[:count]
        counts = fill(problem, kinds[tried], np.tile(values, (len(tried), 1)), budget)
        latest[tried] = counts @ values / prices[tried]
        best = int(latest[tried].argmax())
        if latest[tried[best]] == 0 or latest[tried[best]] < 0.98 * latest.max():
            continue
        node = Pattern.of(kinds[tried[best]], counts[best])
        while problem.trimmed(node) == node:
            fleet[node] += 1
            problem = problem.after(node)
    return fleet


def corrected(problem: PackingProblem, fleet: Fleet, values: Floats, weight: float) -> Floats:
    """Return values nearer to what the pods cost in a fleet, so that the next fleet places awkward pods first."""
    paid = np.zeros(len(values))
    for pattern, nodes in fleet.items():
        shares = problem.counts(pattern) * values
        paid += nodes * problem.prices[pattern.kind] * shares / shares.sum()
    return (1 - weight) * values + weight * paid / np.maximum(problem.replicas, 1)
