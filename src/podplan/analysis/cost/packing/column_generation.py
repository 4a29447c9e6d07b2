"""Column generation: a linear program over node patterns, to which the patterns that lower its cost are added."""

from collections.abc import Iterable

import numpy as np

from podplan.analysis.cost.packing.greedy import fill
from podplan.analysis.cost.packing.highs import Program, Solution
from podplan.analysis.cost.packing.problem import Fleet, PackingProblem, Pattern, WorkBudget
from podplan.scheduler.arrays import Floats, Ints

_TOLERANCE = 0.002
"""A pattern that would save less than this share of its price is not added."""
_FILLS_PER_KIND = 8
_KNAPSACK_BRANCHES = 100


class PatternProgram:
    """How many nodes of each known pattern hold the pods most cheaply.

    It has a row for each group in each zone, one for each group, and one for each limit. A variable for each group and
    zone says how many pods go there, and the patterns must have at least as many places.
    """

    def __init__(self, problem: PackingProblem, kinds: Ints, budget: WorkBudget, random: np.random.Generator) -> None:
        self._problem, self._kinds, self._budget, self._random = problem, kinds, budget, random
        groups, self._zones = problem.least.shape
        self._first_limit = problem.least.size + groups
        bounds = np.concatenate([np.zeros(problem.least.size), problem.replicas, -problem.limits], dtype=float)
        self._program = Program(bounds, budget)
        penalty = 10 * problem.prices.max() + 1
        for row in range(problem.least.size):
            rows = [row, problem.least.size + row // self._zones]
            self._program.add(0, rows, [-1, 1], problem.least.item(row), problem.most.item(row))
            self._program.add(penalty, [row], [1])  # a pod with no node, so that there is always a solution
        self._first_pattern = 2 * problem.least.size
        self.patterns: dict[Pattern, None] = {}

    def add(self, patterns: Iterable[Pattern]) -> int:
        """Add those of the patterns that are new, and return their number."""
        known, problem = len(self.patterns), self._problem
        for pattern in patterns:
            if pattern.pods and pattern not in self.patterns:
                self.patterns[pattern] = None
                limits = np.flatnonzero(problem.usage[pattern.kind])
                rows = [group * self._zones + problem.zones[pattern.kind] for group, _ in pattern.pods]
                weights = [*(count for _, count in pattern.pods), *-problem.usage[pattern.kind, limits]]
                self._program.add(problem.prices[pattern.kind], [*rows, *(limits + self._first_limit)], weights)
        return len(self.patterns) - known

    def _values(self, solution: Solution) -> tuple[Floats, Floats]:
        """Return what a pod is worth by kind and group, and by kind what a node's share of the limits is worth."""
        by_zone = solution.duals[: self._problem.least.size].reshape(-1, self._zones).T
        charges = self._problem.usage[self._kinds] @ solution.duals[self._first_limit :]
        return by_zone[self._problem.zones[self._kinds]], charges

    def _greedy_patterns(self, solution: Solution) -> list[Pattern]:
        """Return the best of several greedy fills of each kind, where that is worth more than it costs."""
        values, charges = self._values(solution)
        noise = self._random.uniform(0.7, 1.3, (_FILLS_PER_KIND, *values.shape))
        noise[0] = 1
        noisy = (values * noise).reshape(-1, values.shape[1])
        counts = fill(self._problem, np.tile(self._kinds, _FILLS_PER_KIND), noisy, self._budget).reshape(noise.shape)
        worth = (counts * values).sum(axis=2)
        costs = self._problem.prices[self._kinds] + charges
        gaining = np.flatnonzero(worth.max(axis=0) > costs * (1 + _TOLERANCE) + 1e-9)
        return [Pattern.of(self._kinds[index], counts[worth[:, index].argmax(), index]) for index in gaining]

    def improve(self) -> Solution | None:
        """Add greedy patterns until none helps or the budget is spent, and return the optimum over the patterns."""
        while True:
            solution = self._program.solve()
            if solution is None or not self._budget or not self.add(self._greedy_patterns(solution)):
                return solution

    def usage(self, solution: Solution) -> dict[Pattern, float]:
        """Return the number of nodes, a fraction, of each pattern that a solution has."""
        counts = zip(self.patterns, solution.values[self._first_pattern :].tolist(), strict=False)
        return {pattern: count for pattern, count in counts if count > 1e-6}

    def lower_bound(self) -> float:
        """Return a cost that no fleet is below. It rises with the budget, and is 0 if that allows no proof.

        If no node can hold pods that are worth more than r times its price, at the values of an optimum over the known
        patterns, then no fleet costs less than that optimum divided by r. This is Farley's bound.
        """
        best = 0.0
        while (solution := self.improve()) and self._budget:
            values, charges = self._values(solution)
            total, ratio, gaining = solution.objective, 1.0, []
            for kind, pod_values, charge in zip(self._kinds, values, charges, strict=True):
                if not self._budget:
                    return best
                counts, most_worth = _best_pattern(self._problem, kind, pod_values, self._budget)
                price = self._problem.prices[kind]
                if price:
                    ratio = max(ratio, (most_worth - charge) / price)
                else:
                    total -= max(most_worth - charge, 0) * _most_nodes(self._problem, kind)
                if counts @ pod_values > (price + charge) * (1 + _TOLERANCE) + 1e-9:
                    gaining.append(Pattern.of(kind, counts))
            best = max(best, total / ratio)
            if best > solution.objective * (1 - 4 * _TOLERANCE) or not self.add(gaining):
                break
        return best


def _most_nodes(problem: PackingProblem, kind: int) -> float:
    """Return the most nodes of a kind that a fleet with no empty node can have."""
    used = problem.usage[kind] > 0
    return float(np.min(problem.limits[used] // problem.usage[kind, used], initial=problem.replicas.sum()))


def _best_pattern(problem: PackingProblem, kind: int, values: Floats, budget: WorkBudget) -> tuple[Ints, float]:
    """Solve one node's knapsack. Return the best pods found, by group, and a worth that no pods on it exceed."""
    room = problem.room(kind) * (values > 0)
    groups, counts = np.flatnonzero(room).tolist(), np.zeros(len(room), np.int64)
    if not groups:
        return counts, 0
    # Each group has a second variable, which is 1 if the node has any of its pods. Only one of two that conflict may.
    pairs = [(one, other) for one in groups for other in problem.conflicts[one].tolist() if one < other and room[other]]
    conflicting = sorted({group for pair in pairs for group in pair})
    scale = np.maximum(problem.free[kind], 1)
    row_of = {key: row for row, key in enumerate([*conflicting, *pairs], len(scale))}
    program = Program(
        -np.concatenate([problem.free[kind] / scale, np.zeros(len(conflicting)), np.ones(len(pairs))]), budget
    )
    for group in groups:
        weights = dict(enumerate(-problem.requests[group] / scale))
        if group in row_of:
            weights[row_of[group]] = -1
        program.add(-values[group], list(weights), list(weights.values()), most=room[group])
    for group in conflicting:
        rows = [row_of[pair] for pair in pairs if group in pair]
        program.add(0, [row_of[group], *rows], [room[group], *(-1 for _ in rows)], most=1)
    found, bound = program.solve_integer(branches=_KNAPSACK_BRANCHES, gap=_TOLERANCE)
    if found is not None:
        counts[groups] = found[: len(groups)]
    return counts, min(-bound, float(room @ values))


def dive(
    problem: PackingProblem, kinds: Ints, patterns: Iterable[Pattern], budget: WorkBudget, random: np.random.Generator
) -> Fleet | None:
    """Take the pattern that the program spends most on, and solve again for the pods that are left, until none is.

    Return None if the budget runs out first, or if some pod finds no node.
    """
    fleet = Fleet()
    while problem.replicas.any():
        program = PatternProgram(problem, kinds, budget, random)
        program.add(map(problem.trimmed, patterns))
        solution = program.improve()
        if solution is None or not budget or not (usage := program.usage(solution)):
            return None
        chosen = max(usage, key=lambda each: usage[each] * problem.prices[each.kind] * random.uniform(0.7, 1.3))
        for _ in range(max(1, int(usage[chosen]))):
            if (node := problem.trimmed(chosen)).pods:
                fleet[node] += 1
                problem = problem.after(node)
        patterns = program.patterns
    return fleet
