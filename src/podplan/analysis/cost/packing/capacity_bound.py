"""A quick lower bound: the cheapest nodes, in fractions, whose resources add up to what the pods request."""

import numpy as np

from podplan.analysis.cost.packing.highs import Program
from podplan.analysis.cost.packing.problem import PackingProblem, WorkBudget
from podplan.scheduler.arrays import Floats, Ints

_MOST_SETS = 200


def capacity_bound(problem: PackingProblem, kinds: Ints, budget: WorkBudget) -> tuple[float, Floats]:
    """Return the bound, and by group what one more pod would add to it.

    For each set of kinds that some pods are confined to, those kinds must have the resources of all such pods. And the
    nodes must have as many places for each group as it has pods.
    """
    allowed = (problem.per_node[kinds] > 0).T
    sets, sizes = np.unique(allowed, axis=0, return_counts=True)
    sets = np.vstack([np.ones(len(kinds), np.bool_), sets[np.argsort(-sizes, kind="stable")[:_MOST_SETS]]])
    # A row of `needs` is what one pod of each group takes of something, and that of `supplies` what each node has.
    needs, supplies = [], []
    for members in sets:
        confined = ~allowed[:, ~members].any(axis=1)
        for requests, free in zip(problem.requests.T, problem.free[kinds].T, strict=True):
            if (requests * confined).any():
                scale = max(free.max(), 1)
                needs.append(requests * confined / scale)
                supplies.append(free * members / scale)
    needed = np.array(needs) @ problem.replicas
    places = np.minimum(problem.per_node[kinds], problem.replicas).T
    matrix = np.vstack([supplies, places, -problem.usage[kinds].T])
    program = Program(np.concatenate([needed, problem.replicas, -problem.limits]), budget)
    for price, weights in zip(problem.prices[kinds], matrix.T, strict=True):
        program.add(price, np.flatnonzero(weights), weights[weights != 0])
    solution = program.solve()
    if solution is None:
        return 0, np.zeros(len(problem.replicas))
    by_need, by_group, _ = np.split(solution.duals, [len(needs), len(needs) + len(problem.replicas)])
    return solution.objective, by_need @ np.array(needs) + by_group
