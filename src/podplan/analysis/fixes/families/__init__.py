"""The kinds of change that are derived from a pod's refusals: one file for each."""

from podplan.analysis.fixes.families import (
    cordons,
    labels,
    neighbours,
    priorities,
    requests,
    rollout,
    spread,
    tolerations,
)
from podplan.analysis.fixes.remedy import Remedy
from podplan.analysis.fixes.situation import Situation
from podplan.model.base import Object

_FAMILIES = (cordons, tolerations, labels, spread, neighbours, requests, priorities, rollout)


def remedies(situation: Situation) -> list[Remedy]:
    return [remedy for family in _FAMILIES for remedy in family.remedies(situation)]


def follow_ups(situation: Situation) -> list[Remedy]:
    return list(rollout.follow_ups(situation))


def precautions(workload: Object) -> list[Remedy]:
    """For a fault that leaves no pod waiting, such as a rollout that ends skewed."""
    return list(spread.by_revision(workload))
