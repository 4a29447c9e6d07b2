"""Candidates for a fix, and the costs that decide which is tried first."""

from collections.abc import Callable, Iterable
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from podplan.model.documents import Json
from podplan.scheduler.arrays import Mask

Edit = Callable[[Json], object]
"""A function that changes a JSON document in place."""


class Cost(IntEnum):
    """How invasive a change is. Low costs restore the author's intent; high ones give it up or disturb others."""

    SPELLING = 10
    UNCORDON = 12
    INCLUSION_POLICY = 14
    MATCH_LABEL_KEYS = 16
    STRATEGY = 18
    MIN_DOMAINS = 22
    DEVICE_POOL = 24
    OWN_POOL = 26
    NODE_LABEL = 34
    MAX_SKEW = 38
    SOFT_RULE = 46
    SPREAD_INSTEAD = 50
    PRIORITY = 54
    REQUEST = 58
    OTHER_POOL = 64
    ANY_NODE = 70
    MUCH_LOWER_REQUEST = 76
    REPURPOSE_NODE = 82
    DISCARD_DATA = 90
    CONTROL_PLANE = 1000


class ExtraCost(IntEnum):
    """What is added to a `Cost` for a follow-up, a stronger variant, downtime, or a second change."""

    FOLLOW_UP = 2
    STRONGER = 3
    OUTAGE = 25
    SECOND_CHANGE = 30


class FixCandidate(Struct, frozen=True, kw_only=True):
    """A change that might fix a workload, and has yet to be tried."""

    group: str
    """Candidates with the same value are variants of one change, and at most one of them is shown."""
    summary: str
    cost: int
    obstacle: str = ""
    """The scheduler plugin whose rejection this removes."""
    distance: int = 1
    """The number of obstacles, this one included, on the best node that the change helps with."""
    nodes: Mask | None = None
    """The nodes that the change opens, if those are only some of the obstacle's."""
    edit_pod: Edit | None = None
    """An edit of the pod spec, in the template or in a bare pod."""
    edit_workload: Edit | None = None
    """An edit of the workload's own spec."""
    steps_before: tuple[str, ...] = ()
    """Commands to run before the workload is patched."""
    steps_after: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    """What else the change does that a trial cannot show."""
    stronger: "FixCandidate | None" = None
    """What to try if this is not enough."""


def escalation(variants: Iterable[FixCandidate]) -> list[FixCandidate]:
    """Chain variants so that each is tried only if the one before it fails. Return a list of the first, if any."""
    chained = None
    for number, variant in reversed(list(enumerate(variants))):
        chained = replace(variant, stronger=chained, cost=variant.cost + number * ExtraCost.STRONGER)
    return [chained] if chained else []
