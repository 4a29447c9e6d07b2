"""Scorers: what a plugin returns for a pod at PreScore. Like filters, they are immutable and shared."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, TypeVarTuple

import numpy as np

from podplan.model.base import Count, Part
from podplan.scheduler.arrays import Ints, Mask, Scores, any_set, highest
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.inputs import PluginInputs

Result = TypeVar("Result")
Args = TypeVarTuple("Args")

MAX_NODE_SCORE = 100

_MAX_CACHED = 64


class FeasibleNodes:
    """The nodes that passed the filters. The same ones often do, so it caches what is computed for them."""

    def __init__(self, mask: Mask) -> None:
        self.rows: Ints = mask.nonzero()[0]
        self._results: dict[Hashable, Any] = {}

    def cached(self, compute: Callable[[Ints, *Args], Result], *args: *Args) -> Result:
        """Return `compute(self.rows, *args)`, which must depend on nothing else."""
        result: Result | None = self._results.get((compute, args))
        if result is None:
            if len(self._results) >= _MAX_CACHED:
                self._results.clear()
            result = self._results[compute, args] = compute(self.rows, *args)
        return result


class Scorer:
    """Ranks the feasible nodes for a pod."""

    def score(self, scope: NodeScope, feasible: FeasibleNodes) -> Scores | None:
        """Return a normalized score of 0 to 100 for each feasible node, or None if the plugin skips this pod."""
        raise NotImplementedError

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        """Record everything that the scorer reads of a node."""
        inputs.complete = False


class StaticScorer(Scorer):
    """A scorer whose raw score depends on the node alone."""

    def __init__(self, raw: Ints, normalize: Callable[[Ints], Ints] | None = None) -> None:
        """`normalize` turns the feasible nodes' raw scores into final ones. By default they are final already."""
        self._raw = raw
        self._normalize = normalize
        self.is_uniform = not any_set(raw != raw[:1])
        """True if it gives every node the same score."""

    def score(self, scope: NodeScope, feasible: FeasibleNodes) -> Scores:
        return self.score_rows(feasible.rows)

    def score_rows(self, rows: Ints) -> Scores:
        scores = self._raw.take(rows)
        if self._normalize:
            scores = self._normalize(scores)
        return scores.astype(np.int32)

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        inputs.add_array(self._raw)


def percent_of_highest(raw: Ints) -> Ints:
    """Scale raw scores so that the highest is 100, as kube-scheduler's DefaultNormalizeScore does."""
    return MAX_NODE_SCORE * raw // max(highest(raw), 1)


class UtilizationShapePoint(Part, frozen=True):
    utilization: Count = 0
    score: Count = 0


def score_by_percentage(points: tuple[UtilizationShapePoint, ...]) -> Ints:
    """Return the score at each whole percentage of use, on the broken line through the points."""

    def score_at(percentage: int) -> int:
        for before, point in zip((None, *points), points, strict=False):
            if percentage <= point.utilization:
                if before is None:
                    return point.score * 10
                rise = (point.score - before.score) * 10 * (percentage - before.utilization)
                return before.score * 10 + int(rise / (point.utilization - before.utilization))
        return points[-1].score * 10 if points else 0

    return np.array([score_at(percentage) for percentage in range(101)], np.int64)
