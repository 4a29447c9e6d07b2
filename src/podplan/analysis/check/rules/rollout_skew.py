"""rollout-skew: a spread is checked only when a pod is placed, so the old pods' going can break it."""

from functools import partial

from podplan.analysis.check import restarts
from podplan.analysis.check.context import CheckRule
from podplan.analysis.spreads import skew_of

RULE = CheckRule(
    restarts.RULES["skewed"],
    "error",
    "A rollout can end outside the workload's own hard spread.",
    partial(restarts.examine, "skewed"),
    partial(restarts.recurs, "skewed"),
    needs_search=True,
    needs_restarts=True,
    remains=lambda plane, violation: skew_of(plane, violation.workload) is not None,
)
