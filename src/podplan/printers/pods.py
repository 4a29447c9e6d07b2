"""A pod's row. It decodes only the fields that it needs, because a list may have 150,000 pods."""

from datetime import datetime

import msgspec

from podplan.model.base import Condition, Part, find_condition
from podplan.model.pods import Pod
from podplan.printers.addresses import pod_address
from podplan.printers.cells import NONE, age

HEADINGS = ("Name", "Ready", "Status", "Restarts", "Age", "+IP", "+Node", "+Nominated Node", "+Readiness Gates")


class _StateDetail(Part, frozen=True, gc=False):
    """Why a container is waiting, or has terminated."""

    reason: str = ""
    exit_code: int = 0
    signal: int = 0
    finished_at: str | None = None

    def __str__(self) -> str:
        if self.reason:
            return self.reason
        return f"Signal:{self.signal}" if self.signal else f"ExitCode:{self.exit_code}"


class _ContainerState(Part, frozen=True, gc=False):
    waiting: _StateDetail | None = None
    terminated: _StateDetail | None = None


class _RowContainerStatus(Part, frozen=True, gc=False):
    name: str = ""
    ready: bool = False
    started: bool | None = None
    restart_count: int = 0
    state: _ContainerState = _ContainerState()
    last_state: _ContainerState = _ContainerState()


class _RowPodStatus(Part, frozen=True, gc=False):
    phase: str = ""
    pod_ip: str = msgspec.field(default="", name="podIP")
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[_RowContainerStatus, ...] = ()
    init_container_statuses: tuple[_RowContainerStatus, ...] = ()


class _ReadinessGate(Part, frozen=True, gc=False):
    condition_type: str = ""


class _RowPodSpec(Part, frozen=True, gc=False):
    readiness_gates: tuple[_ReadinessGate, ...] = ()


class _RowFields(Part, frozen=True, gc=False):
    """The fields of a pod's document that its row shows, and that the typed Pod lacks."""

    spec: _RowPodSpec = _RowPodSpec()
    status: _RowPodStatus = _RowPodStatus()


_DECODER = msgspec.json.Decoder(_RowFields)


def _recorded(pod: Pod) -> _RowFields:
    try:
        return _DECODER.decode(pod.document)
    except msgspec.ValidationError:
        return _RowFields()


def _init_status(pod: Pod, status: _RowPodStatus) -> str:
    """Return a STATUS such as `Init:1/2`, or "" if every init container has finished."""
    sidecars = {container.name for container in pod.spec.sidecars}
    for done, report in enumerate(status.init_container_statuses):
        waiting, stop = report.state.waiting, report.state.terminated
        if (stop and stop.exit_code == 0) or (report.name in sidecars and report.started):
            continue
        if stop or (waiting and waiting.reason not in ("", "PodInitializing")):
            return f"Init:{stop or waiting}"
        return f"Init:{done}/{len(pod.spec.init_containers)}"
    return ""


def _as_reported(pod: Pod, status: _RowPodStatus) -> tuple[int, str, list[_RowContainerStatus]]:
    """Return, from a real kubelet's status, the ready count, the STATUS, and the containers whose restarts count."""
    initialised = find_condition(status.conditions, "Initialized")
    names = {container.name for container in pod.spec.sidecars}
    sidecars = [report for report in status.init_container_statuses if report.name in names]
    stage = "" if initialised and initialised.status == "True" else _init_status(pod, status)
    if stage:
        return sum(report.ready for report in sidecars), stage, list(status.init_container_statuses)
    reports = [*status.container_statuses, *sidecars]
    stops = (r.state.waiting or r.state.terminated for r in status.container_statuses)
    reason, ready = str(next(filter(None, stops), "")), sum(report.ready for report in reports)
    if reason == "Completed" and ready:
        reason = "Running" if pod.status.ready else "NotReady"
    return ready, reason, reports


def _as_modelled(pod: Pod, containers: int) -> tuple[int, str]:
    """Return the ready count and the STATUS of a pod that podplan runs."""
    status = pod.status
    reasons = {"Pending": "ContainerCreating", "Succeeded": "Completed", "Failed": "Error"}
    started = status.started_at and not status.failure_reason
    ready = containers if status.ready else 0
    return ready, reasons.get(status.phase, "") if started else ""


def _restarts(reports: list[_RowContainerStatus], now: datetime) -> str:
    count = sum(report.restart_count for report in reports)
    terminations = filter(None, (report.last_state.terminated for report in reports))
    last = max((termination.finished_at or "" for termination in terminations), default="")
    return f"{count} ({age(last, now)} ago)" if count and last else str(count)


def row(pod: Pod, now: datetime) -> list[object]:
    """Return the cells under `HEADINGS`."""
    recorded, status = _recorded(pod), pod.status
    containers, restarts = len(pod.spec.containers) + len(pod.spec.sidecars), str(status.restarts)
    # A kubelet's report holds until the model moves the pod to another phase.
    if recorded.status.phase == status.phase and recorded.status.container_statuses:
        ready, reason, reports = _as_reported(pod, recorded.status)
        restarts = _restarts(reports, now)
    else:
        ready, reason = _as_modelled(pod, containers)
    reason = reason or status.failure_reason or status.phase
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
