"""A higher priority, which works only if the pods that it preempts find another place."""

from collections.abc import Iterator

from podplan.analysis.fixes.remedy import Cost, Edit, Remedy, ladder
from podplan.analysis.fixes.situation import Situation
from podplan.model.documents import Json
from podplan.model.policies import PriorityClass
from podplan.verbs.shell import kubectl

_HIGHEST_FOR_USERS = 10**9
_MARGIN = 1000


def _using(name: str) -> Edit:
    def edit(spec: Json) -> None:
        spec["priorityClassName"] = name
        for field in ("priority", "preemptionPolicy"):  # admission refuses any that are not the class's own
            spec.pop(field, None)

    return edit


def _rivals(situation: Situation) -> list[int]:
    """The priorities of other workloads' pods that may be in the way, and that it cannot yet preempt."""
    own, pod = {pod.key for pod in situation.own}, situation.pod
    floor = -(2**31) if pod.spec.preemption_policy == "Never" else pod.priority
    nodes = situation.roomiest(situation.crowded)[:100]
    found = {shape.priority for n in nodes for key, shape in situation.table.pods_on[n.key].items() if key not in own}
    return sorted(priority for priority in found if floor <= priority < _HIGHEST_FOR_USERS)


def _classes(situation: Situation) -> dict[str, int]:
    plane = situation.plane
    known = {c.name: (c.value, c.preemption_policy) for c in plane.all(PriorityClass)} | dict(plane.recorded.priorities)
    return {name: value for name, (value, policy) in known.items() if policy != "Never" and value <= _HIGHEST_FOR_USERS}


def _above(situation: Situation, rival: int) -> Remedy:
    classes = _classes(situation)
    name = min((name for name in classes if classes[name] > rival), key=lambda name: (classes[name], name), default="")
    if name:
        return Remedy(family="priority", summary=f"set priorityClassName: {name}", cost=Cost.PRIORITY, pod=_using(name))
    name, value = f"{situation.workload.name[:240]}-priority", min(rival + _MARGIN, _HIGHEST_FOR_USERS)
    return Remedy(
        family="priority",
        summary=f"give it a new PriorityClass of {value}",
        cost=Cost.PRIORITY,
        pod=_using(name),
        before=(kubectl("create", "priorityclass", name, f"--value={value}"),),
    )


def remedies(situation: Situation) -> Iterator[Remedy]:
    if situation.editable and (rivals := _rivals(situation)):
        yield from ladder(_above(situation, rival) for rival in sorted({rivals[0], rivals[-1]}))
