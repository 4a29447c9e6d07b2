"""Finds a cheap fleet and a lower bound, within a budget of work."""

from typing import NamedTuple

import numpy as np

from podplan.analysis.cost.packing import greedy
from podplan.analysis.cost.packing.capacity_bound import capacity_bound
from podplan.analysis.cost.packing.column_generation import PatternProgram, dive
from podplan.analysis.cost.packing.problem import Fleet, PackingProblem, WorkBudget
from podplan.scheduler.arrays import Floats, Ints

DEFAULT_WORK = 5e8

_MOST_GREEDY_FLEETS = 20
_MOST_DIVES = 4
_MOST_ROWS = 200
"""With more groups and zones, column generation takes minutes. But many unlike pods pack well without it."""
_GOOD_ENOUGH = 1.005


class BoundedFleet(NamedTuple):
    """A fleet, and a cost that no fleet is below."""

    fleet: Fleet | None
    """The cheapest that was found, if any was."""
    lower_bound: float


def solve(problem: PackingProblem, relaxed: PackingProblem, *, seed: int, work: float = DEFAULT_WORK) -> BoundedFleet:
    """Return a fleet for `problem`, and a bound for `relaxed`, which has the same pods and nodes and no stricter rules.

    However little `work` is allowed, one greedy fleet is tried and the bound is true.
    """
    if not problem.replicas.any():
        return BoundedFleet(Fleet(), 0)
    if not relaxed.per_node.any(axis=0).all():
        return BoundedFleet(None, 0)
    random, budget = np.random.default_rng(abs(seed)), WorkBudget(0.25 * work)
    kinds, relaxed_kinds = problem.useful_kinds(), relaxed.useful_kinds()
    bound, marginal_costs = capacity_bound(relaxed, relaxed_kinds, budget)
    fleets = _greedy_fleets(problem, kinds, marginal_costs, budget, random)

    def is_solved() -> bool:
        return any(problem.cost(fleet) <= bound * _GOOD_ENOUGH for fleet in fleets)

    if problem.least.size <= _MOST_ROWS and not is_solved():
        program = PatternProgram(relaxed, relaxed_kinds, WorkBudget(0.45 * work), random)
        program.add(pattern for fleet in fleets for pattern in fleet)
        bound = max(bound, program.lower_bound())
        budget = WorkBudget(0.4 * work)
        for _ in range(_MOST_DIVES):
            if budget and not is_solved() and (fleet := dive(problem, kinds, program.patterns, budget, random)):
                fleets.append(fleet)
    # HiGHS meets its rows only to within a tolerance.
    return BoundedFleet(min(fleets, key=problem.cost, default=None), max(float(bound) * (1 - 1e-6), 0))


def _greedy_fleets(
    problem: PackingProblem, kinds: Ints, marginal_costs: Floats, budget: WorkBudget, random: np.random.Generator
) -> list[Fleet]:
    """Build fleets, each with values that the one before has corrected."""
    # Every pod needs some value, and a large pod more than its share, or it would be left for last.
    sizes = (problem.requests / np.maximum(problem.free.max(axis=0), 1)).max(axis=1)
    values = marginal_costs + 0.02 * sizes * (problem.prices.max() or 1)
    values *= (values / values.mean()) ** 0.1
    fleets: list[Fleet] = []
    while fleet := greedy.build_fleet(problem, kinds, values, budget):
        fleets.append(fleet)
        if not budget or len(fleets) == _MOST_GREEDY_FLEETS:
            break
        values = greedy.corrected(problem, fleet, values, 0.3) * random.uniform(0.97, 1.03, len(values))
    return fleets
