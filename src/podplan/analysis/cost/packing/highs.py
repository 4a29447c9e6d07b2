"""Linear and integer programs, solved by HiGHS. Every limit on a solve is a count, so its result can be repeated."""

from collections.abc import Sequence
from typing import NamedTuple

import highspy
import numpy as np

from podplan.analysis.cost.packing.problem import WorkBudget
from podplan.scheduler.arrays import Floats, Ints

_WORK_PER_VARIABLE = 3000
_WORK_PER_SOLVE = 50_000
_WORK_PER_INTEGER_SOLVE = 1_000_000
_WORK_PER_ITERATION = 2000


class Solution(NamedTuple):
    """The optimum of a linear program."""

    objective: float
    values: Floats
    """By variable."""
    duals: Floats
    """By row."""


class Program:
    """Minimizes the cost of non-negative variables, whose weighted sum in each row has a lower bound."""

    def __init__(self, lower_bounds: Floats, budget: WorkBudget) -> None:
        self._budget = budget
        self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
        self._set(output_flag=False, threads=1)
        count, none = len(lower_bounds), np.zeros(0, np.int32)
        self._highs.addRows(count, lower_bounds, np.full(count, np.inf), 0, none, none, np.zeros(0))

    def _set(self, **options: bool | int | float | str) -> None:
        for name, value in options.items():
            self._highs.setOptionValue(name, value)

    def add(
        self,
        cost: float,
        rows: Sequence[int] | Ints,
        weights: Sequence[float] | Floats,
        least: float = 0,
        most: float = np.inf,
    ) -> None:
        """Add a variable with a weight in each of these rows."""
        self._budget.spend(_WORK_PER_VARIABLE)
        self._highs.addCol(cost, least, most, len(rows), np.array(rows, np.int32), np.array(weights, np.float64))

    def _run(self, fixed_work: int) -> None:
        self._highs.run()
        iterations, size = self._highs.getInfo().simplex_iteration_count, self._highs.getNumNz()
        self._budget.spend(fixed_work + 20 * size + max(iterations, 0) * (_WORK_PER_ITERATION + size / 2))

    def solve(self) -> Solution | None:
        """Return the optimum in real numbers, or None if there is none."""
        self._run(_WORK_PER_SOLVE)
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        found = self._highs.getSolution()
        duals = np.maximum(found.row_dual, 0)
        return Solution(self._highs.getObjectiveValue(), np.array(found.col_value), duals)

    def solve_integer(self, *, branches: int, gap: float) -> tuple[Ints | None, float]:
        """Search so many branches for integer values. Return the best found, and a bound on the cost."""
        count = self._highs.getNumCol()
        integer = np.full(count, highspy.HighsVarType.kInteger.value, np.uint8)
        self._highs.changeColsIntegrality(count, np.arange(count, dtype=np.int32), integer)
        self._set(mip_max_nodes=branches, mip_rel_gap=gap, mip_abs_gap=0.0)
        self._run(_WORK_PER_INTEGER_SOLVE)
        found, bound = self._highs.getSolution(), self._highs.getInfo().mip_dual_bound
        if not found.value_valid:
            return None, bound
        return np.rint(found.col_value).astype(np.int64), bound
