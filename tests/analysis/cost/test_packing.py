"""The solver, against a brute-force search of small seeded problems."""

import math
from itertools import product

import numpy as np
import pytest

from podplan.analysis.cost.packing.problem import PackingProblem, fitting
from podplan.analysis.cost.packing.solver import solve

ZONES = 2


def random_problem(seed):
    chance = np.random.default_rng(seed)
    groups, kinds = 3, 4
    replicas = chance.integers(1, 4, groups)
    requests = np.column_stack([chance.integers(1, 6, (groups, 2)), np.ones(groups)]).astype(float)
    free = np.column_stack([chance.integers(4, 13, (kinds, 2)), chance.integers(2, 6, kinds)]).astype(float)
    prices = (free[:, :2].sum(axis=1) * chance.uniform(0.7, 1.3, kinds)).round(2)
    per_node = np.minimum(fitting(free, requests), chance.choice([1, 9, 9], groups))
    per_node *= chance.random((kinds, groups)) < 0.9
    spread = (chance.random(groups) < 0.4)[:, None]
    least = np.where(spread, replicas[:, None] // ZONES, 0).repeat(ZONES, axis=1)
    most = np.where(spread, -(-replicas[:, None] // ZONES), replicas[:, None]).repeat(ZONES, axis=1)
    conflicts = [[1], [0], []] if chance.random() < 0.5 else [[], [], []]
    usage = np.column_stack([np.eye(kinds)[0], [0, 0, 1, 1]])
    if chance.random() < 0.5:
        prices[0] = 0  # a node that is there anyway
    conflicts = [np.array(each, int) for each in conflicts]
    limits = np.array([1, chance.integers(1, 9)], float)
    return PackingProblem(
        replicas, requests, conflicts, least, most, prices, free, np.arange(kinds) % ZONES, per_node, usage, limits
    )


def holds(problem, kind, counts):
    apart = all(not (counts[one] and counts[other]) for one, others in enumerate(problem.conflicts) for other in others)
    return (
        apart and (counts <= problem.per_node[kind]).all() and (counts @ problem.requests <= problem.free[kind]).all()
    )


def is_complete(problem, by_zone):
    within = (problem.least <= by_zone).all() and (by_zone <= problem.most).all()
    return within and (by_zone.sum(axis=1) == problem.replicas).all()


def brute_force(problem):
    """Return the least cost of every set of nodes, built up one node at a time."""
    every = [np.array(counts) for counts in product(*(range(n + 1) for n in problem.replicas)) if any(counts)]
    nodes = [(kind, counts) for kind in range(len(problem.prices)) for counts in every if holds(problem, kind, counts)]
    best, states = math.inf, {None: (0, np.zeros_like(problem.least), np.zeros_like(problem.limits))}
    while states:
        following = {}
        for (cost, by_zone, used), (kind, counts) in product(states.values(), nodes):
            cost, by_zone, used = cost + problem.prices[kind], by_zone.copy(), used + problem.usage[kind]
            by_zone[:, problem.zones[kind]] += counts
            if cost >= best or (by_zone.sum(axis=1) > problem.replicas).any() or (used > problem.limits).any():
                continue
            key = by_zone.tobytes(), used.tobytes()
            if is_complete(problem, by_zone):
                best = cost
            elif key not in following or cost < following[key][0]:
                following[key] = cost, by_zone, used
        states = following
    return best


@pytest.mark.parametrize("seed", range(16))
def test_the_bound_never_exceeds_the_optimum_and_the_fleet_keeps_the_rules(seed):
    problem = random_problem(seed)
    optimum = brute_force(problem)
    for work in (0, 1e7, 1e8):
        fleet, bound = solve(problem, problem, seed=seed, work=work)
        assert bound <= optimum
        if fleet is None:
            continue
        by_zone = np.zeros_like(problem.least)
        for node in fleet.elements():
            assert holds(problem, node.kind, problem.counts(node))
            by_zone[:, problem.zones[node.kind]] += problem.counts(node)
        assert is_complete(problem, by_zone)
        assert (sum(problem.usage[node.kind] for node in fleet.elements()) <= problem.limits).all()
    if optimum < math.inf:
        assert problem.cost(fleet) <= optimum * 1.25


def test_column_generation_proves_what_sums_of_resources_cannot():
    # No two of these ten pods share a node of 10, although their requests add up to only 65.
    replicas, requests, free = np.array([5, 5]), np.array([[6.0], [7.0]]), np.array([[10.0]])
    problem = PackingProblem(
        replicas=replicas,
        requests=requests,
        conflicts=[np.zeros(0, int)] * 2,
        least=np.zeros((2, 1), int),
        most=replicas[:, None],
        prices=np.ones(1),
        free=free,
        zones=np.zeros(1, int),
        per_node=fitting(free, requests),
        usage=np.zeros((1, 0)),
        limits=np.zeros(0),
    )
    assert solve(problem, problem, seed=0, work=0).lower_bound == pytest.approx(6.5, rel=1e-4)
    assert solve(problem, problem, seed=0).lower_bound == pytest.approx(10, rel=1e-4)
