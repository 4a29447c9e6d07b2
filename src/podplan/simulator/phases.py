"""The phases that a run of a cluster is made of. `check` pauses a run at a tie, so each phase can be resumed."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from podplan.cluster.plane import ControlPlane
from podplan.simulator import clock, wiring


class RunPhase(NamedTuple):
    """One part of a run."""

    begin: Callable[[ControlPlane], object]
    """Does the phase. It must finish its own writes before it can meet a tie."""
    resume: Callable[[ControlPlane], object]
    """Does what is left of `begin` after a tie."""


def start_cluster(plane: ControlPlane) -> None:
    """Start the controllers of a cluster that has just been loaded, and let it settle."""
    wiring.start(plane)
    clock.settle(plane)


def one_second(plane: ControlPlane) -> RunPhase:
    """Return a phase that lets a second pass, so that what follows is newer than all that the plane holds."""
    wait = partial(clock.run_until, end=plane.after(1))
    return RunPhase(wait, wait)
