"""The list of controllers, and the functions that connect them to a control plane."""

from collections.abc import Hashable

from podplan.cluster import sandbox_state, spawning, unmodelled
from podplan.cluster.controllers import (
    disruption,
    garbagecollector,
    job,
    kubelet,
    nodelifecycle,
    podgc,
    resourcequota,
    scheduling,
    tainteviction,
    volumes,
    workloads,
)
from podplan.cluster.plane import EVERY_KIND, POD_BINDING, POD_STATUS, ControlPlane, Watcher
from podplan.cluster.production import custom, growth, scalers

CONTROLLERS = (
    nodelifecycle.CONTROLLER,
    kubelet.CONTROLLER,
    tainteviction.CONTROLLER,
    workloads.CONTROLLER,
    job.CONTROLLER,
    scheduling.CONTROLLER,
    disruption.CONTROLLER,
    volumes.CONTROLLER,
    podgc.CONTROLLER,
    custom.CONTROLLER,
    scalers.CONTROLLER,
    growth.CONTROLLER,
    garbagecollector.CONTROLLER,
    resourcequota.CONTROLLER,
    spawning.CONTROLLER,
    unmodelled.CONTROLLER,
    sandbox_state.CONTROLLER,  # last, since it corrects what the others start with
)
"""In the order in which they start, and hear of each write."""


def _watchers_of(topic: str) -> list[Watcher]:
    topics = {topic} if topic in (POD_BINDING, POD_STATUS) else {topic, EVERY_KIND}
    return [watcher for each in CONTROLLERS for watched, watcher in each.watches.items() if watched in topics]


def connect(plane: ControlPlane) -> None:
    """Have the controllers hear of the plane's writes from now on, and let them hold its deletions."""
    topics = {topic for controller in CONTROLLERS for topic in controller.watches}
    plane.watchers = {topic: _watchers_of(topic) for topic in topics}
    plane.deletion_holds = [controller.holds_deletion for controller in CONTROLLERS if controller.holds_deletion]


def start(plane: ControlPlane) -> None:
    """Have each controller queue its work for the cluster that was loaded. None of that work runs yet."""
    for controller in CONTROLLERS:
        if controller.start:
            controller.start(plane)


def state_key(plane: ControlPlane) -> Hashable:
    """Return a value that is equal for two forks only if their controllers remember the same."""
    return tuple(frozenset(notes(plane).items()) for controller in CONTROLLERS for notes in controller.state)
