"""Runs the cluster's own descheduler on its schedule. A pass that changes nothing is the last until the next write.

Every command imports this module, so the policy and the plugins are imported only where there is a descheduler.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from podplan.autoscaling.descheduler import POLICY_KIND, loops
from podplan.cluster.fields import ObjectField
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.workqueue import TimerKind
from podplan.controllers.base import Controller, Watch
from podplan.model.base import Object
from podplan.model.errors import InputError
from podplan.model.view import AssumptionName
from podplan.model.workloads import CronJob, Deployment, Job

if TYPE_CHECKING:
    from podplan.autoscaling.descheduler.installed import Installation

INSTALLED: "ControllerState[str, Installation]" = ControllerState("deschedulers")
"""By the name that users see. That is empty for a policy that `check` is trying."""
NOT_RUN = ControllerState[str, str]("deschedulers that podplan cannot run")
"""By the same name, the cause."""
_HELD = ControllerState[str, None]("whether the deschedulers are held")
_LAST_PASS = ControllerState[str, datetime]("the deschedulers' last passes")
_MENTION = re.compile(rb"descheduler")


def _may_run_one(obj: Object) -> bool:
    """Return True for every workload that runs a descheduler, and for few others."""
    return _MENTION.search(memoryview(obj.document)) is not None


def _candidates(plane: ControlPlane) -> Iterator[Object]:
    """Yield the objects that may be a descheduler. A Job or a pod stands for a CronJob that the dump lacks."""
    yield from plane.store.list_kind(POLICY_KIND)
    yield from filter(_may_run_one, (*plane.all(CronJob), *plane.all(Deployment)))
    for job in filter(_may_run_one, plane.all(Job)):
        if plane.store.owner(job) is None and (job.metadata.controller or not job.finishing):
            yield job
    if plane.unknown(Job):
        pods = (pods[0] for pods in plane.store.pods_by_owner() if pods and plane.store.owner(pods[0]) is None)
        yield from filter(_may_run_one, pods)


def discover(plane: ControlPlane, _: str = "") -> None:
    """Find the deschedulers, name them among the assumptions, and warn of what podplan cannot run."""
    if AssumptionName.DESCHEDULER in plane.assumptions.without:
        return
    INSTALLED(plane).clear()
    NOT_RUN(plane).clear()
    for workload in _candidates(plane):
        from podplan.autoscaling.descheduler.installed import installation_of

        name = f"{workload.kind}/{workload.name} in {workload.namespace}"
        if workload.group_kind == POLICY_KIND:
            name = "of the given DeschedulerPolicy"
        try:
            installation = installation_of(plane, workload)
        except InputError as error:
            NOT_RUN(plane)[name] = error.cause
            plane.warnings.add(f"a descheduler is not run, so its evictions are left out: {error.cause}", name)
            continue
        if installation:
            installation.policy.warn(plane.warnings)
            INSTALLED(plane)[name] = installation
    _start(plane)


def _start(plane: ControlPlane) -> None:
    """Schedule each descheduler's passes, unless no time passes or they are held, and say which applies."""
    for name, installation in INSTALLED(plane).items():
        _stop(plane, name)  # its schedule may have changed
        if not plane.assumptions.clock_runs:
            sentence = f"no time passes, so the descheduler {name} has not yet run"
        elif _HELD(plane):
            sentence = "in `check` and its replays, only the rule eviction-loop runs the descheduler"
        else:
            sentence = f"the descheduler {name} runs {installation.schedule}"
            plane.workqueue.every(1, _set_timer, name)
            if installation.workload and not plane.loaded.find(*installation.workload):
                _set_timer(plane, name)  # a new Deployment makes its first pass as it starts
        if name:
            plane.assume(AssumptionName.DESCHEDULER, sentence)


def hold(plane: ControlPlane) -> None:
    """Stop the passes of this plane's deschedulers, and of its later forks', until `resume`."""
    _HELD(plane)[""] = None
    for name in INSTALLED(plane):
        _stop(plane, name)


def resume(plane: ControlPlane) -> None:
    """Undo `hold`."""
    _HELD(plane).clear()
    _start(plane)


def _stop(plane: ControlPlane, name: str) -> None:
    plane.workqueue.periods.pop((_set_timer, name), None)
    plane.workqueue.cancel(_set_timer, name)
    plane.workqueue.cancel(_run_pass, name)


def _set_timer(plane: ControlPlane, name: str) -> None:
    """Set the timer for the next pass. This runs a second after each write."""
    if name not in INSTALLED(plane):
        _stop(plane, name)
    elif when := INSTALLED(plane)[name].schedule.next_pass(plane):
        plane.workqueue.add_at(when, _run_pass, name, TimerKind.PERIODIC)


def _run_pass(plane: ControlPlane, name: str) -> None:
    from podplan.autoscaling.descheduler.passes import Pass, when_old_enough

    installation = INSTALLED(plane).get(name)
    if installation is None or _LAST_PASS(plane).get(name) == plane.now or not installation.is_up(plane):
        return
    _LAST_PASS(plane)[name] = plane.now
    looping = loops.endless(plane)
    try:
        done = Pass(plane, installation.policy, skip=looping).run()
    except InputError:  # its PriorityClass has been deleted
        discover(plane)
        return
    loops.record(plane, done.evicted)
    if not done.evicted and (when := when_old_enough(plane, installation.policy, looping)):
        plane.workqueue.add_at(when, _set_timer, name, TimerKind.PERIODIC)


def _on_workload(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    if any(obj and _may_run_one(obj) for obj in (old, new)):
        plane.workqueue.add_when_idle(discover, "")


def _on_policy_source(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    """Read the policies again if a ConfigMap or a PriorityClass has changed."""
    obj = new or old
    if obj and obj.kind in ("ConfigMap", "PriorityClass") and (INSTALLED(plane) or NOT_RUN(plane)):
        plane.workqueue.add_when_idle(discover, "")


CONTROLLER = Controller(
    [
        Watch(CronJob | Deployment | Job, _on_workload, [ObjectField.DOCUMENT, ObjectField.SPEC]),
        Watch(Object, _on_policy_source, [ObjectField.DOCUMENT]),
    ],
    start=discover,
)
