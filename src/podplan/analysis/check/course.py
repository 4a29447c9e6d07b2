"""A course of events that can stop at any tie, and go on from there on a fork."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from podplan.cluster import clock
from podplan.cluster.controllers import deployment_status, job, kubelet
from podplan.cluster.manifests import apply_manifests
from podplan.cluster.plane import ControlPlane
from podplan.intake.manifests import Manifest
from podplan.model.pods import Pod
from podplan.model.workloads import Job

Action = Callable[[ControlPlane], object]

_LONGEST_RUN = 7 * 86400


class Stage(NamedTuple):
    begin: Action
    """It may meet a tie only once its own writes are done."""
    resume: Action
    """Does what is left of `begin` after a tie."""


def _only_gives_up(plane: ControlPlane, sync: object, key: str) -> bool:
    """Whether a timer is a deadline, which would take away the very pods that are to be judged."""
    if sync is kubelet.sync:
        pod = plane.store.at(Pod, key)
        return pod is not None and pod.active and pod.status.ready
    if sync is job.sync:
        owner = plane.store.at(Job, key)
        return owner is not None and plane.store.census(owner)[0] > 0
    return sync is deployment_status.report


def run_out(plane: ControlPlane) -> None:
    """Runs the clock until nothing but deadlines is due."""
    end = plane.after(_LONGEST_RUN, plane.began)
    clock.run_until(plane, None, lambda: plane.now > end or all(_only_gives_up(plane, *t) for t in plane.agenda.due))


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
