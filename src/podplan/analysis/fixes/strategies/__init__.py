"""Fix strategies, one to a file. Each has a `candidates` function that proposes changes for a pod's blockers."""

from podplan.analysis.fixes.blockers import Blockers
from podplan.analysis.fixes.candidate import FixCandidate
from podplan.analysis.fixes.strategies import (
    cordons,
    labels,
    pod_affinity,
    priorities,
    requests,
    rollout,
    spread,
    tolerations,
)
from podplan.model.base import Object

_STRATEGIES = (cordons, tolerations, labels, spread, pod_affinity, requests, priorities, rollout)


def candidates(blockers: Blockers) -> list[FixCandidate]:
    """Return what every strategy proposes."""
    return [candidate for strategy in _STRATEGIES for candidate in strategy.candidates(blockers)]


def follow_ups(blockers: Blockers) -> list[FixCandidate]:
    """Return the changes that would unblock a rollout which an earlier change has left stuck."""
    return list(rollout.follow_ups(blockers))


def without_pending_pod(workload: Object) -> list[FixCandidate]:
    """Return candidates for a fault that leaves no pod waiting, such as a rollout that ends skewed."""
    return list(spread.by_revision(workload))
