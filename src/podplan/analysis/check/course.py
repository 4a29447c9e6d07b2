"""A course of events that can stop at any tie, and go on from there on a fork."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from podplan.cluster import clock
from podplan.cluster.manifests import apply_manifests
from podplan.cluster.plane import ControlPlane
from podplan.intake.manifests import Manifest

Action = Callable[[ControlPlane], object]

_LONGEST_RUN = 7 * 86400


class Stage(NamedTuple):
    begin: Action
    """It may meet a tie only once its own writes are done."""
    resume: Action
    """Does what is left of `begin` after a tie."""


def run_out(plane: ControlPlane) -> None:
    """Run the clock until only deadlines are left. They would take away the very pods that are to be judged."""
    end = plane.after(_LONGEST_RUN, plane.began)
    clock.run_until(plane, None, lambda: plane.now > end or plane.agenda.only_deadlines_remain())


RUN_OUT = Stage(run_out, run_out)


class Course(NamedTuple):
    start: ControlPlane
    """Never run: every attempt takes a fork."""
    stages: Sequence[Stage]

    def run(self, choices: Sequence[str] = ()) -> ControlPlane:
        """One run to the end. Ties fall as scripted, and then by the seed."""
        plane = self.start.fork()
        plane.chooser.script = choices
        for stage in self.stages:
            stage.begin(plane)
        return plane


def applying(plane: ControlPlane, manifests: Sequence[Manifest], namespace: str | None) -> Iterator[Stage]:
    """What `-f` does, an object a stage."""
    second = partial(clock.run_until, end=plane.after(1))
    yield Stage(second, second)
    for manifest in manifests:
        yield Stage(partial(apply_manifests, manifests=[manifest], namespace=namespace), clock.run_controllers)
