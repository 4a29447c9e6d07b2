"""A cluster with manifests applied, and what it was before."""

from collections.abc import Sequence
from typing import NamedTuple

from podplan.analysis.faults import Troubles, troubles
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.readers.manifests import Manifest
from podplan.simulator import clock, wiring
from podplan.simulator.apply import apply_manifests


class ApplyResult(NamedTuple):
    before: Troubles | None
    """None if there were no manifests, so that there is no before."""
    applied: dict[Ref, Manifest]


NO_CHANGE = ApplyResult(None, {})


def bring_up(plane: ControlPlane) -> None:
    """Starts the controllers of a cluster that has just been loaded, and lets it settle."""
    wiring.start(plane)
    clock.settle(plane)


def begin(plane: ControlPlane, manifests: Sequence[Manifest], namespace: str | None) -> ApplyResult:
    """Applies manifests to a settled cluster, one second on. Their pods are made, and not yet scheduled."""
    before = troubles(plane)
    clock.run_until(plane, plane.after(1))
    return ApplyResult(before, apply_manifests(plane, manifests, namespace))


def make(plane: ControlPlane, manifests: Sequence[Manifest], namespace: str | None) -> ApplyResult:
    """What `place` does to a cluster that has just been loaded."""
    bring_up(plane)
    change = begin(plane, manifests, namespace) if manifests else NO_CHANGE
    clock.settle(plane)
    return change
