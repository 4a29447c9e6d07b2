"""Whether a new node of each pool would take a pod."""

from msgspec import Struct

from podplan.cluster.plane import ControlPlane
from podplan.cluster.production import autoscaler_events, growth
from podplan.cluster.production.pools import pools_of
from podplan.model.pods import Pod


class PoolVerdict(Struct, frozen=True):
    name: str
    grows: bool
    takes: bool
    """Whether a new node would pass every rule."""
    zone: str | None
    reasons: list[str]
    """What the new node would hold against the pod."""
    hindrance: str | None
    """Why the pool can have no new node, such as its maximum."""


def pool_verdicts(plane: ControlPlane, pod: Pod) -> list[PoolVerdict]:
    """Those that would take it come first."""
    offers = filter(None, (growth.best_offer(plane, pool, pod) for pool in pools_of(plane)))
    return [
        PoolVerdict(
            offer.pool.name, offer.pool.grows, not offer.refusals, offer.zone or None, offer.refusals, offer.hindrance
        )
        for offer in sorted(offers, key=lambda offer: (not offer.stands, len(offer.refusals)))
    ]


def autoscaler_word(plane: ControlPlane, pod: Pod) -> str | None:
    word = autoscaler_events.latest(plane).get(pod.key)
    return str(word) if word else None
