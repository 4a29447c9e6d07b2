"""rollout-skew: a spread constraint is checked only when a pod is scheduled, so deleting old pods can break it."""

from functools import partial

from podplan.analysis.check import restarts
from podplan.analysis.check.context import CheckRule
from podplan.analysis.spreads import skew_of

RULE = CheckRule(
    "rollout-skew",
    "error",
    "A rollout can end outside the workload's own hard spread.",
    partial(restarts.examine, "rollout-skew", "skewed"),
    partial(restarts.recurs, "skewed"),
    searches_for="skewed",
    remains=lambda plane, violation: skew_of(plane, violation.workload) is not None,
)
