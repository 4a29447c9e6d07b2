"""A change that may be worth a trial, and the order in which changes are ranked."""

from collections.abc import Callable, Iterable
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from podplan.model.documents import Json

REQUIRED, PREFERRED = (f"{verb}DuringSchedulingIgnoredDuringExecution" for verb in ("required", "preferred"))

Edit = Callable[[Json], object]
"""Changes a document in place."""


class Cost(IntEnum):
    """How invasive a change is: first what restores the author's intent, last what gives it up or disturbs others."""

    SPELLING = 10
    UNCORDON = 12
    HONOR = 14
    REVISION_KEYS = 16
    STRATEGY = 18
    MIN_DOMAINS = 22
    OWN_POOL = 26
    NODE_LABEL = 34
    MAX_SKEW = 38
    SOFT_RULE = 46
    SPREAD_INSTEAD = 50
    PRIORITY = 54
    REQUEST = 58
    OTHER_POOL = 64
    ANY_NODE = 70
    DEEP_CUT = 76
    NODE_SURGERY = 82
    CONTROL_PLANE = 1000


class Surcharge(IntEnum):
    """What a follow-up, going further or a second change adds to a change's cost."""

    FOLLOW_UP = 2
    STRONGER = 3
    OUTAGE = 25
    PAIR = 30


class Remedy(Struct, frozen=True, kw_only=True):
    family: str
    """One fix is shown of each."""
    summary: str
    cost: int
    obstacle: str = ""
    """The plugin whose refusal it lifts."""
    distance: int = 1
    """The obstacles on the nearest node that it helps with, its own included."""
    pod: Edit | None = None
    """Of the pod's spec, in the template or in a bare pod."""
    spec: Edit | None = None
    """Of the workload's own spec."""
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    """Steps to run before and after the workload is patched."""
    caveat: str = ""
    """What a real cluster may do besides."""
    stronger: "Remedy | None" = None
    """What to try if this is not enough."""


def ladder(rungs: Iterable[Remedy]) -> list[Remedy]:
    """The first rung, if there is one, with each of the rest as the fallback of the one before."""
    chained = None
    for number, rung in reversed(list(enumerate(rungs))):
        chained = replace(rung, stronger=chained, cost=rung.cost + number * Surcharge.STRONGER)
    return [chained] if chained else []
