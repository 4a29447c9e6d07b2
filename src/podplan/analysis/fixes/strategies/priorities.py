"""Proposes a higher priority. Its trial passes only if the preempted pods are scheduled elsewhere."""

from collections.abc import Iterator

from podplan.analysis.fixes.blockers import DEVICES, Blockers
from podplan.analysis.fixes.candidate import Cost, Edit, FixCandidate, escalation
from podplan.model.documents import Json
from podplan.model.policies import PriorityClass
from podplan.steps.parsing.shell import kubectl

_HIGHEST_FOR_USERS = 10**9
_MARGIN = 1000


def _set_class(name: str) -> Edit:
    def edit(spec: Json) -> None:
        spec["priorityClassName"] = name
        for field in ("priority", "preemptionPolicy"):  # admission refuses any that are not the class's own
            spec.pop(field, None)

    return edit


def _priorities_to_beat(blockers: Blockers) -> list[int]:
    """Return the priorities of other workloads' pods that may be in the way, and that it cannot yet preempt."""
    own, pod = {pod.key for pod in blockers.placed_pods}, blockers.pod
    floor = -(2**31) if pod.spec.preemption_policy == "Never" else pod.priority
    nodes = blockers.by_free_cpu(blockers.blocked_by_pods & ~blockers.rejected_by(DEVICES))[:100]
    placed = (item for node in nodes for item in blockers.scheduler.pods_on(node.key).items())
    found = {shape.priority for key, shape in placed if key not in own}
    return sorted(priority for priority in found if floor <= priority < _HIGHEST_FOR_USERS)


def _preempting_classes(blockers: Blockers) -> dict[str, int]:
    """Return the value of each PriorityClass that may preempt, except the system's own."""
    plane = blockers.plane
    known = {c.name: (c.value, c.preemption_policy) for c in plane.all(PriorityClass)}
    known.update(plane.dump_info.priorities)
    return {name: value for name, (value, policy) in known.items() if policy != "Never" and value <= _HIGHEST_FOR_USERS}


def _above(blockers: Blockers, priority: int) -> FixCandidate:
    """Propose the lowest class above a priority, or else a new one."""
    classes = _preempting_classes(blockers)
    caveats = ["from now on, its pods preempt any of lower priority"]
    _, name = min(((value, name) for name, value in classes.items() if value > priority), default=(0, ""))
    summary, steps = f"set priorityClassName: {name}", []
    if not name:
        name, value = f"{blockers.workload.name[:240]}-priority", min(priority + _MARGIN, _HIGHEST_FOR_USERS)
        summary = f"give it a new PriorityClass of {value}"
        steps.append(kubectl("create", "priorityclass", name, f"--value={value}"))
        if blockers.plane.unknown(PriorityClass):
            caveats.append(f"assumes that no PriorityClass {name} exists, as the dump shows none")
    return FixCandidate(
        group="priority",
        summary=summary,
        cost=Cost.PRIORITY,
        edit_pod=_set_class(name),
        steps_before=tuple(steps),
        caveats=tuple(caveats),
    )


def candidates(blockers: Blockers) -> Iterator[FixCandidate]:
    if blockers.editable and (priorities := _priorities_to_beat(blockers)):
        yield from escalation(_above(blockers, priority) for priority in sorted({priorities[0], priorities[-1]}))
