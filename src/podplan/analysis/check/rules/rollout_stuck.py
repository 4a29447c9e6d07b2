"""rollout-stuck: in some ending, a rollout is not complete."""

from functools import partial

from podplan.analysis.check import restarts
from podplan.analysis.check.inspection import Rule

RULE = Rule(
    restarts.RULES["stuck"],
    "error",
    "A rollout never completes: the one that the manifests start, or else a restart.",
    partial(restarts.examine, "stuck"),
    partial(restarts.recurs, "stuck"),
)
