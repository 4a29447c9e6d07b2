"""The results of a search for fixes."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from podplan.cluster.plane import ControlPlane


class FixKind(StrEnum):
    """Who has to act: the user by running the steps, the user by providing nodes, or the autoscaler."""

    STEPS = "steps"
    NODES = "nodes"
    WAIT = "wait"


class Impact(StrEnum):
    """The harm that a fix does, from least to worst."""

    NONE = "none"
    DISRUPTION = "disruption"
    """The fixed workload loses data or availability, another's pods are restarted, or a setting is overwritten."""
    DAMAGE = "damage"
    """Another workload loses data, has its disruption budget broken, or could not be scheduled again."""

    @property
    def rank(self) -> int:
        return list(Impact).index(self)


class Fix(Struct, frozen=True):
    """A change that worked on a fork of the cluster."""

    summary: str
    steps: list[str]
    """kubectl commands, quoted for a shell. Adding nodes has none."""
    result: str = ""
    """What the trial showed: `6 of 6 run, 2/2/2`."""
    moves: Sequence[str] = ()
    """What else the steps do, including all the harm."""
    kind: FixKind = FixKind.STEPS
    impact: Impact = Impact.NONE


class Attempt(Struct, frozen=True):
    """A change that was tried and did not work."""

    summary: str
    result: str
    kind: FixKind = FixKind.STEPS


class Advice(Struct, frozen=True):
    """The root cause of one workload's Pending pods, and what was tried for it."""

    cause: str | None = None
    fixes: list[Fix] = []
    """Least harmful first, and then least invasive."""
    tried: list[Attempt] = []
    """The strongest attempt of each kind that failed."""
    trials: int = 0


class SideEffect(NamedTuple):
    """Something that a fix does besides making its workload run."""

    text: str
    impact: Impact = Impact.NONE


class TrialResult(NamedTuple):
    """The outcome of running a fix's steps on a fork."""

    works: bool
    result: str = ""
    end: ControlPlane | None = None
    """The fork afterwards. If the trial failed, a follow-up or a second change is derived from it."""
    effects: Sequence[SideEffect] = ()
    costs_others_pods: bool = False
    """True if the workload ran, and the trial failed because another lost pods for good."""

    @property
    def moves(self) -> list[str]:
        """The side effects in words, worst first."""
        return [effect.text for effect in sorted(self.effects, key=lambda effect: -effect.impact.rank)]

    @property
    def impact(self) -> Impact:
        return max((effect.impact for effect in self.effects), key=lambda impact: impact.rank, default=Impact.NONE)


RunTrial = Callable[[Sequence[str]], TrialResult]
"""A function that tries steps on a fork of its own."""
