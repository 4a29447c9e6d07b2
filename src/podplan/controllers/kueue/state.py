"""What Kueue has decided about each Job."""

from enum import IntEnum, auto
from typing import NamedTuple

from podplan.cluster.plane import ControllerState

FlavorResource = tuple[str, str]
"""The names of a flavor and of a resource."""


class QuotaReservation(NamedTuple):
    """The quota that an admitted Job holds in a ClusterQueue."""

    queue: str
    pods: int
    per_pod: tuple[tuple[FlavorResource, int], ...]


class Prospect(IntEnum):
    """Whether a Job that Kueue holds will be admitted, from the least likely to be soon to the most."""

    NEVER = auto()
    """Not unless it or its queue is changed."""
    LATER = auto()
    """Once other Jobs have finished."""
    UNKNOWN = auto()
    """That depends on borrowing, preemption or partial admission, which podplan does not model."""


class Hold(NamedTuple):
    """Why Kueue does not admit a Job."""

    reason: str
    prospect: Prospect

    @property
    def message(self) -> str:
        verb = "may keep" if self.prospect is Prospect.UNKNOWN else "keeps"
        return f"Kueue {verb} it suspended: {self.reason}"


RESERVATIONS = ControllerState[str, QuotaReservation]("kueue reservations")
"""By the Job's UID."""
HOLDS = ControllerState[str, Hold]("kueue holds")
"""By the Job's key."""
RESERVED_BY_OTHERS = ControllerState[tuple[str, FlavorResource], int]("kueue reservations of other kinds")
"""By ClusterQueue, the quota that the dump shows to be reserved and that its Jobs do not account for."""
