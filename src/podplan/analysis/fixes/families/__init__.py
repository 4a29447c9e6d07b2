"""Fix strategies, one to a file. Each has a `candidates` function that proposes changes for a pod's blockers."""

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

_STRATEGIES = (cordons, tolerations, labels, spread, neighbours, requests, priorities, rollout)


def remedies(blockers: Situation) -> list[Remedy]:
    """Return what every strategy proposes."""
    return [candidate for strategy in _STRATEGIES for candidate in strategy.candidates(blockers)]


def follow_ups(blockers: Situation) -> list[Remedy]:
    """Return the changes that would unblock a rollout which an earlier change has left stuck."""
    return list(rollout.follow_ups(blockers))


def without_pending_pod(workload: Object) -> list[Remedy]:
    """Return candidates for a fault that leaves no pod waiting, such as a rollout that ends skewed."""
    return list(spread.by_revision(workload))
