"""Fix strategies, one to a file. Each has a `candidates` function that proposes changes for a pod's blockers."""

from podplan.analysis.fixes.blockers import Blockers
from podplan.analysis.fixes.candidate import FixCandidate
from podplan.analysis.fixes.strategies import (
    cordons,
    devices,
    gangs,
    labels,
    pod_affinity,
    priorities,
    requests,
    rollout,
    spread,
    tolerations,
    volumes,
)

_STRATEGIES = (
    cordons,
    tolerations,
    labels,
    spread,
    pod_affinity,
    requests,
    priorities,
    rollout,
    volumes,
    devices,
    gangs,
)


def candidates(blockers: Blockers) -> list[FixCandidate]:
    """Return what every strategy proposes."""
    return [candidate for strategy in _STRATEGIES for candidate in strategy.candidates(blockers)]
