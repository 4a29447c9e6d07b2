"""A run of the cluster that can pause at any tie, and go on from there on a fork."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from podplan.cluster.plane import ControlPlane
from podplan.readers.manifests import Manifest
from podplan.simulator import clock
from podplan.simulator.apply import apply_manifests

_LONGEST_RUN_SECONDS = 7 * 86400


class RunPhase(NamedTuple):
    """One part of a run."""

    begin: Callable[[ControlPlane], object]
    """Does the phase. It must finish its own writes before it can meet a tie."""
    resume: Callable[[ControlPlane], object]
    """Does what is left of `begin` after a tie."""


def run_to_rest(plane: ControlPlane) -> None:
    """Run the clock until only deadlines are left. Those would remove the very pods that are to be judged."""
    end = plane.after(_LONGEST_RUN_SECONDS, plane.began)
    clock.run_until(plane, None, lambda: plane.now > end or plane.workqueue.only_deadlines_remain())


RUN_TO_REST = RunPhase(run_to_rest, run_to_rest)


class ResumableRun(NamedTuple):
    start: ControlPlane
    """It is never run itself: every attempt takes a fork."""
    phases: Sequence[RunPhase]

    def run(self, choices: Sequence[str] = ()) -> ControlPlane:
        """Run a fork to the end. Ties fall as `choices` say, and then by the seed."""
        plane = self.start.fork()
        plane.chooser.script = choices
        for phase in self.phases:
            phase.begin(plane)
        return plane


def one_second(plane: ControlPlane) -> RunPhase:
    """Return a phase that lets a second pass, so that what follows is newer than all that the plane holds."""
    wait = partial(clock.run_until, end=plane.after(1))
    return RunPhase(wait, wait)


def applying(plane: ControlPlane, manifests: Sequence[Manifest], namespace: str | None) -> Iterator[RunPhase]:
    """Yield the phases of `-f`, with one for each object."""
    yield one_second(plane)
    for manifest in manifests:
        yield RunPhase(partial(apply_manifests, manifests=[manifest], namespace=namespace), clock.run_controllers)
