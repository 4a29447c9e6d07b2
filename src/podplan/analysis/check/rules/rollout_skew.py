"""rollout-skew: a spread is checked only when a pod is placed, so the old pods' going can break it."""

from functools import partial

from podplan.analysis.check import restarts
from podplan.analysis.check.inspection import Rule

RULE = Rule(
    restarts.RULES["skewed"],
    "error",
    "A rollout can end outside the workload's own hard spread.",
    partial(restarts.examine, "skewed"),
    partial(restarts.recurs, "skewed"),
)
