"""A long queue is scheduled by a copy of the process, while this one binds and starts the pods.

Like kube-scheduler, the copy assumes each pod on its node and goes on. It is heeded until anything else happens.
"""

from collections.abc import Generator
from contextlib import closing
from itertools import islice

import msgspec

from podplan.cluster import second_core
from podplan.cluster.controllers import scheduling
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.model.warnings import Warnings

WORTH_A_PROCESS = 2000
BATCH = 32


class _Decision(msgspec.Struct, array_like=True):
    pod: str
    version: int
    ties: int
    node: str


def _next_pod(plane: ControlPlane) -> Pod | None:
    turn = plane.scheduler.next_turn()
    return plane.store.at(Pod, turn.pod) if turn else None


def _decisions(plane: ControlPlane) -> Generator[_Decision, None, None]:
    """Runs in the copy, up to the first pod that needs more than a binding or brings a warning."""
    plane.warnings, plane.in_force = Warnings(), {}
    scheduler = plane.scheduler
    while (pod := _next_pod(plane)) and not (pod.spec.volumes and pod.claim_names()):
        rows = scheduler.best_nodes(pod)
        if not len(rows) or plane.warnings.folded() or plane.in_force:
            return
        node = scheduling.one_of(plane, pod, rows).key
        scheduler.observe(pod, scheduling.as_bound(plane, pod, node))
        yield _Decision(pod.key, pod.version, len(rows), node)


def _draw_again(plane: ControlPlane, decision: _Decision) -> None:
    """Keeps the chooser in step with the copy's, which drew the same number."""
    plane.chooser.choose("node", decision.pod, decision.ties, lambda _: decision.node)


def take_turns(plane: ControlPlane) -> Generator[None, None, None]:
    """Does as `take_turn` would, for as many pods as were foreseen. The controllers must run after each."""
    scheduler, chooser = plane.scheduler, plane.chooser
    waiting = scheduler.queue.unparked()
    if waiting < WORTH_A_PROCESS or chooser.script or chooser.stops:
        return
    decisions = _decisions(plane)
    batches = second_core.ahead(lambda _: msgspec.json.encode(list(islice(decisions, BATCH))), range(0, waiting, BATCH))
    with closing(batches):
        for batch in batches:
            for decision in msgspec.json.decode(batch or b"[]", type=list[_Decision]):
                pod = _next_pod(plane)
                if pod is None or (pod.key, pod.version) != (decision.pod, decision.version):
                    return
                _draw_again(plane, decision)
                expected = scheduler.moment + 1, len(chooser.made)
                scheduling.place(plane, pod, decision.node)
                yield
                if (scheduler.moment, len(chooser.made)) != expected:
                    return
