"""What to do about a disagreement: ask again, then find the least case that shows it."""

import copy
from collections.abc import Callable, Iterator
from functools import partial

from tests.differential.generate import UNUSED
from tests.reference.control_plane import ApiError, Obj
from tests.reference.decisions import disagreements, key
from tests.reference.kube_scheduler import Examiner, UnstableCaseError

# Other objects rest on these, and taking them away would make another question.
_KEPT_KINDS = ("Namespace", "PriorityClass", "RuntimeClass", "KubeSchedulerConfiguration")
_OPTIONAL_FIELDS = (
    "affinity",
    "initContainers",
    "nodeSelector",
    "resources",
    "taints",
    "tolerations",
    "topologySpreadConstraints",
    "volumes",
)

Trial = Callable[[Obj], Obj | None]


def repeats(examiner: Examiner, case: Obj, pod: str) -> bool:
    """The whole case is asked again, since podplan's fault may lie in one probe's bearing on another."""
    return _still_differs(examiner, pod, case) is not None


def minimal_case(examiner: Examiner, case: Obj, pod: str) -> Obj:
    trial = partial(_still_differs, examiner, pod)
    return shrink(trial(_narrowed(case, pod)) or case, trial)


def _still_differs(examiner: Examiner, pod: str, case: Obj) -> Obj | None:
    try:
        answered = examiner.answer(case)
    except (ApiError, UnstableCaseError):  # shrinking took away something that the case needs
        return None
    return answered if any(found.pod == pod for found in disagreements(answered)) else None


def _narrowed(case: Obj, pod: str) -> Obj:
    """The case, unanswered, with no other probe."""
    probes = [probe for probe in case["probes"] if key(probe) == pod]
    return {"name": case["name"], "gates": case.get("gates", ""), "objects": case["objects"], "probes": probes}


def shrink(case: Obj, trial: Trial) -> Obj:
    """`trial` answers a case afresh, and gives it back only if the disagreement is still there."""
    size = len(_removable(case))
    while size := size // 2:
        spare = _removable(case)
        for start in range(0, len(spare), size):
            if smaller := _without(case, spare[start : start + size]):
                case = trial(smaller) or case
    for part, index, field in list(_fields(case)):
        plainer = copy.deepcopy(case)
        del plainer[part][index]["spec"][field]
        case = trial(plainer) or case
    return case


def _identity(obj: Obj) -> tuple[str, str]:
    return obj["kind"], key(obj)


def _removable(case: Obj) -> list[tuple[str, str]]:
    spare = (obj for obj in case["objects"] + case["probes"] if obj["kind"] not in _KEPT_KINDS)
    return [_identity(obj) for obj in spare if obj["metadata"]["name"] != UNUSED]


def _without(case: Obj, gone: list[tuple[str, str]]) -> Obj | None:
    """A node takes its pods with it. None if nothing is left to remove."""

    def stays(obj: Obj) -> bool:
        node = "Node", f"default/{obj.get('spec', {}).get('nodeName')}"
        return obj["kind"] in _KEPT_KINDS or (_identity(obj) not in gone and node not in gone)

    smaller = case | {part: list(filter(stays, case[part])) for part in ("objects", "probes")}
    return None if smaller == case else smaller


def _fields(case: Obj) -> Iterator[tuple[str, int, str]]:
    for part in ("probes", "objects"):
        for index, obj in enumerate(case[part]):
            if obj["kind"] in ("Pod", "Node"):
                yield from ((part, index, field) for field in _OPTIONAL_FIELDS if field in obj["spec"])
