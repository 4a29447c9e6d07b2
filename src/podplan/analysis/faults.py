"""What is wrong in a cluster, and whether a change brought it, found it or cured it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers import hot_loops
from podplan.controllers.scheduling import plain_message
from podplan.controllers.workloads.pod_control import FAILED_CREATES
from podplan.model.pods import Pod

FaultKind = Literal["pending", "failed", "refused", "loop"]


class Trouble(NamedTuple):
    pods: int
    messages: tuple[str, ...]


Troubles = Mapping[tuple[Ref, FaultKind], Trouble]


class Fault(Struct, frozen=True):
    namespace: str
    workload: str
    kind: FaultKind
    pods: int
    messages: tuple[str, ...]
    status: Literal["new", "already there", "cured"]


def message_of(pod: Pod) -> str | None:
    """Why a pod waits or has failed."""
    text = pod.status.failure_message if pod.node else pod.status.waiting_message
    return plain_message(text) if text else None


def _top(plane: ControlPlane, ref: Ref) -> Ref:
    obj = plane.store.find(*ref)
    return workload_of(plane.store, obj) if obj else ref


def troubles(plane: ControlPlane) -> Troubles:
    found: dict[tuple[Ref, FaultKind], list[str | None]] = {}
    for pod in plane.store.all(Pod):
        phase = pod.status.phase
        if phase in ("Pending", "Failed") and not pod.terminating:
            kind: FaultKind = "pending" if phase == "Pending" else "failed"
            found.setdefault((workload_of(plane.store, pod), kind), []).append(message_of(pod))
    for ref, refusal in FAILED_CREATES(plane).items():
        found[_top(plane, ref), "refused"] = [refusal.message]
    for loop in hot_loops.endless(plane):
        found[_top(plane, loop.owner), "loop"] = [f"its pods are placed and lost again for ever: {loop.cause}"]
    return {key: Trouble(len(said), tuple(filter(None, dict.fromkeys(said)))) for key, said in found.items()}


def compare(before: Troubles | None, after: Troubles) -> list[Fault]:
    """With nothing before, every fault is new."""
    faults = []
    for (ref, kind), trouble in after.items():
        known = before is not None and trouble.pods <= before.get((ref, kind), Trouble(0, ())).pods
        faults.append(Fault(ref.namespace, str(ref), kind, *trouble, "already there" if known else "new"))
    for (ref, kind), trouble in (before or {}).items():
        if (ref, kind) not in after:
            faults.append(Fault(ref.namespace, str(ref), kind, *trouble, "cured"))
    return faults
