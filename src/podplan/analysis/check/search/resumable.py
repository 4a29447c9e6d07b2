"""A run of the cluster that can pause at any tie, and go on from there on a fork."""

from collections.abc import Sequence
from typing import NamedTuple

from podplan.autoscaling.controller import hold_scale_down
from podplan.cluster.plane import ControlPlane
from podplan.simulator import clock
from podplan.simulator.phases import RunPhase

_LONGEST_RUN_SECONDS = 7 * 86400


def run_to_rest(plane: ControlPlane) -> None:
    """Run the clock until only deadlines are left. Those would remove the very pods that are to be judged."""
    hold_scale_down(plane)  # so would an autoscaler that shrinks the cluster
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
