"""Applies the manifests of `-f` to a cluster, and remembers what was wrong with it before."""

from collections.abc import Sequence
from typing import NamedTuple

from podplan.analysis.faults import ObservedFaults, observe_faults
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.readers.manifests import Manifest
from podplan.simulator import clock
from podplan.simulator.apply import apply_manifests
from podplan.simulator.phases import start_cluster


class ApplyResult(NamedTuple):
    """The cluster's faults before the manifests were applied, and the manifest of each object."""

    before: ObservedFaults | None
    """None if nothing was changed, so that there is nothing to compare with."""
    applied: dict[Ref, Manifest]


NO_CHANGE = ApplyResult(None, {})


def apply(plane: ControlPlane, manifests: Sequence[Manifest], namespace: str | None) -> ApplyResult:
    """Apply manifests to a settled cluster. Their pods are created, and are scheduled when it next settles."""
    return ApplyResult(observe_faults(plane), apply_manifests(plane, manifests, namespace, wait=True))


def start_and_apply(plane: ControlPlane, manifests: Sequence[Manifest], namespace: str | None) -> ApplyResult:
    """Start a cluster that has just been loaded, apply the manifests if there are any, and let it settle."""
    start_cluster(plane)
    change = apply(plane, manifests, namespace) if manifests else NO_CHANGE
    clock.settle(plane)
    return change
