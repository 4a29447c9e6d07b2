"""The list of controllers, and the functions that connect them to a control plane."""

from collections.abc import Hashable

from podplan.autoscaling import controller
from podplan.autoscaling.descheduler import controller as descheduler
from podplan.cluster.fields import Fields
from podplan.cluster.plane import ControlPlane, Handler
from podplan.controllers import (
    disruption,
    garbagecollector,
    podgc,
    resourcequota,
    scheduling,
    ttl_after_finished,
    volumes,
)
from podplan.controllers.devices import claims
from podplan.controllers.devices import taint_eviction as device_taint_eviction
from podplan.controllers.gangs import controller as gangs
from podplan.controllers.kueue import controller as kueue
from podplan.controllers.nodes import csi_topology, kubelet, lifecycle, taint_eviction
from podplan.controllers.workloads import cronjob, custom_owners, handlers, hpa, job, job_runs, pod_control
from podplan.controllers.workloads.operators import controller as operators
from podplan.model.base import Object
from podplan.simulator import hooks, sandbox_state, unmodelled

CONTROLLERS = (
    lifecycle.CONTROLLER,
    kubelet.CONTROLLER,
    csi_topology.CONTROLLER,
    taint_eviction.CONTROLLER,
    kueue.CONTROLLER,  # ahead of the Job controller, which must find a queued Job suspended
    handlers.CONTROLLER,
    cronjob.CONTROLLER,
    job.CONTROLLER,
    job_runs.CONTROLLER,
    ttl_after_finished.CONTROLLER,
    scheduling.CONTROLLER,
    gangs.CONTROLLER,
    disruption.CONTROLLER,
    volumes.CONTROLLER,
    claims.CONTROLLER,
    device_taint_eviction.CONTROLLER,
    podgc.CONTROLLER,
    custom_owners.CONTROLLER,
    operators.CONTROLLER,
    hpa.CONTROLLER,
    controller.CONTROLLER,
    descheduler.CONTROLLER,
    garbagecollector.CONTROLLER,
    resourcequota.CONTROLLER,
    pod_control.CONTROLLER,
    hooks.CONTROLLER,
    unmodelled.CONTROLLER,
    sandbox_state.CONTROLLER,  # last, since it corrects what the others start with
)
"""In the order in which they start, and hear of each write."""


def _handlers_for(kind: type[Object], changed: Fields) -> list[Handler]:
    watches = (watch for each in CONTROLLERS for watch in each.watches if not changed.isdisjoint(watch.fields))
    return [watch.handler for watch in watches if issubclass(kind, watch.kinds)]


def connect(plane: ControlPlane) -> None:
    """Have the controllers hear of the plane's writes from now on, and let them hold its deletions."""
    plane.connect(_handlers_for, [each.holds_deletion for each in CONTROLLERS if each.holds_deletion])


def start(plane: ControlPlane) -> None:
    """Have each controller queue its work for the cluster that was loaded. None of that work runs yet."""
    for each in CONTROLLERS:
        if each.start:
            each.start(plane)


def state_key(plane: ControlPlane) -> Hashable:
    """Return a value that is equal for two forks only if their controllers remember the same."""
    return tuple(frozenset(notes(plane).items()) for each in CONTROLLERS for notes in each.state)
