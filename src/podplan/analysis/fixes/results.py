"""What a search for fixes gives back."""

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


class Fix(Struct, frozen=True):
    """A change that worked on a fork."""

    summary: str
    steps: list[str]
    """kubectl commands, quoted for a shell. Adding nodes has none."""
    result: str = ""
    """What the trial showed: `6 of 6 run, 2/2/2`."""
    moves: Sequence[str] = ()
    """What else it did."""
    kind: FixKind = FixKind.STEPS


class Attempt(Struct, frozen=True):
    """A change that was tried in vain."""

    summary: str
    result: str
    kind: FixKind = FixKind.STEPS


class Advice(Struct, frozen=True):
    cause: str | None = None
    fixes: list[Fix] = []
    """Least invasive first."""
    tried: list[Attempt] = []
    """The furthest that each kind of change was taken."""
    trials: int = 0


class Trial(NamedTuple):
    works: bool
    result: str = ""
    end: ControlPlane | None = None
    """The state that it left. After a failure, a follow-up or a second change is derived from that."""
    moves: Sequence[str] = ()


Judge = Callable[[Sequence[str]], Trial]
"""Tries steps on a fork of its own."""
