"""A pod's row, from its typed fields and the little else that it needs: a list may have 150,000."""

from datetime import datetime

import msgspec

from podplan.model.base import Condition, Part, find_condition
from podplan.model.pods import Pod
from podplan.sandbox.cells import NONE, age
from podplan.sandbox.presentation import pod_address

HEADINGS = ("Name", "Ready", "Status", "Restarts", "Age", "+IP", "+Node", "+Nominated Node", "+Readiness Gates")


class _Stop(Part, frozen=True, gc=False):
    reason: str = ""
    exit_code: int = 0
    signal: int = 0
    finished_at: str | None = None

    def __str__(self) -> str:
        return self.reason or (f"Signal:{self.signal}" if self.signal else f"ExitCode:{self.exit_code}")


class _State(Part, frozen=True, gc=False):
    waiting: _Stop | None = None
    terminated: _Stop | None = None


class _Report(Part, frozen=True, gc=False):
    name: str = ""
    ready: bool = False
    started: bool | None = None
    restart_count: int = 0
    state: _State = _State()
    last_state: _State = _State()


class _Status(Part, frozen=True, gc=False):
    phase: str = ""
    pod_ip: str = msgspec.field(default="", name="podIP")
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[_Report, ...] = ()
    init_container_statuses: tuple[_Report, ...] = ()


class _Gate(Part, frozen=True, gc=False):
    condition_type: str = ""


class _Spec(Part, frozen=True, gc=False):
    readiness_gates: tuple[_Gate, ...] = ()


class _Recorded(Part, frozen=True, gc=False):
    spec: _Spec = _Spec()
    status: _Status = _Status()


_DECODER = msgspec.json.Decoder(_Recorded)


def _recorded(pod: Pod) -> _Recorded:
    try:
        return _DECODER.decode(pod.document)
    except msgspec.ValidationError:
        return _Recorded()


def _initialising(pod: Pod, status: _Status) -> str:
    sidecars = {container.name for container in pod.spec.sidecars}
    for done, report in enumerate(status.init_container_statuses):
        waiting, stop = report.state.waiting, report.state.terminated
        if (stop and stop.exit_code == 0) or (report.name in sidecars and report.started):
            continue
        if stop or (waiting and waiting.reason not in ("", "PodInitializing")):
            return f"Init:{stop or waiting}"
        return f"Init:{done}/{len(pod.spec.init_containers)}"
    return ""


def _as_reported(pod: Pod, status: _Status) -> tuple[int, str, list[_Report]]:
    """How many containers are ready, what ails them, and those whose restarts count."""
    initialised = find_condition(status.conditions, "Initialized")
    names = {container.name for container in pod.spec.sidecars}
    sidecars = [report for report in status.init_container_statuses if report.name in names]
    if not (initialised and initialised.status == "True") and (stage := _initialising(pod, status)):
        return sum(report.ready for report in sidecars), stage, list(status.init_container_statuses)
    reports = [*status.container_statuses, *sidecars]
    stops = (r.state.waiting or r.state.terminated for r in status.container_statuses)
    ailment, ready = str(next(filter(None, stops), "")), sum(report.ready for report in reports)
    if ailment == "Completed" and ready:
        ailment = "Running" if pod.status.ready else "NotReady"
    return ready, ailment, reports


def _as_modelled(pod: Pod, containers: int) -> tuple[int, str]:
    status = pod.status
    said = {"Pending": "ContainerCreating", "Succeeded": "Completed", "Failed": "Error"}
    started = status.started_at and not status.failure_reason
    return containers * status.ready, said.get(status.phase, "") if started else ""


def row(pod: Pod, now: datetime) -> list[object]:
    recorded, status = _recorded(pod), pod.status
    containers, restarts = len(pod.spec.containers) + len(pod.spec.sidecars), str(status.restarts)
    # A kubelet's report holds until the model moves the pod to another phase.
    if recorded.status.phase == status.phase and recorded.status.container_statuses:
        ready, ailment, reports = _as_reported(pod, recorded.status)
        restarts = str(sum(report.restart_count for report in reports))
        ends = (stop.finished_at for report in reports if (stop := report.last_state.terminated))
        if restarts != "0" and (last := max(filter(None, ends), default=None)):
            restarts += f" ({age(last, now)} ago)"
    else:
        ready, ailment = _as_modelled(pod, containers)
    reason = ailment or status.failure_reason or status.phase
    if pod.terminating and not pod.finished:
        reason = "Terminating"
    elif status.waiting_reason == "SchedulingGated":
        reason = status.waiting_reason
    gates = [gate.condition_type for gate in recorded.spec.readiness_gates]
    passed = sum(condition.type in gates and condition.status == "True" for condition in recorded.status.conditions)
    return [
        pod.name,
        f"{ready}/{containers}",
        reason,
        restarts,
        age(pod.metadata.creation_timestamp, now),
        recorded.status.pod_ip or pod_address(pod) or NONE,
        pod.node or NONE,
        status.nominated_node or NONE,
        f"{passed}/{len(gates)}" if gates else NONE,
    ]
