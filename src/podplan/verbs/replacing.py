"""replace nodes: a pool upgrade, as a cloud does it. New nodes come, and old ones are drained and deleted, in waves."""

from typing import NamedTuple

from podplan.cluster import clock, deletion, writes
from podplan.model.errors import InputError
from podplan.model.nodes import Node
from podplan.verbs.drain import drain
from podplan.verbs.flags import SELECTOR, Arguments, Flag, go_duration, switch
from podplan.verbs.machines import add_node
from podplan.verbs.session import Action, Blocker, Session, Verb
from podplan.verbs.targets import node_targets, some_nodes

_CONSENT = {"ignore_daemonsets": True, "delete_emptydir_data": True, "force": True}


class _Pace(NamedTuple):
    surge: int
    unavailable: int
    timeout: float | None
    force: bool


def _bring(session: Session, models: list[Node]) -> None:
    """A twin of each, in its zone. They take as long to come as an autoscaler's."""
    plane = session.plane
    if models:
        clock.run_until(plane, plane.after(plane.assumptions.grow_seconds))
    for model in models:
        add_node(plane, model)
    clock.settle(plane)


def _empty(session: Session, node: Node, pace: _Pace, forced: list[Blocker]) -> list[Blocker]:
    """Returns what keeps the node from being emptied."""
    blockers = drain(session.plane, [node.name], timeout=pace.timeout, **_CONSENT).blockers
    if not (blockers and pace.force):
        return blockers
    forced += blockers
    for pod in session.plane.store.pods_on(node.name):
        if any((pod.namespace, pod.name) == (blocker.namespace, blocker.pod) for blocker in blockers):
            deletion.delete(session.plane, pod, "deleted once the drain had timed out", grace=0)
    return []


def _wave(session: Session, nodes: list[Node], pace: _Pace, forced: list[Blocker]) -> list[Blocker]:
    plane = session.plane
    _bring(session, nodes[: pace.surge])
    present = [found for node in nodes if (found := plane.store.get(Node, "", node.name))]
    for node in present:
        writes.amend(plane, node, {"spec": {"unschedulable": True}})
    for node in present:
        if blockers := _empty(session, node, pace, forced):
            return blockers
        if emptied := plane.store.get(Node, "", node.name):
            deletion.delete(plane, emptied, "replaced")
    _bring(session, nodes[pace.surge :])
    return []


def _in_words(blocker: Blocker) -> str:
    return f"{blocker.namespace}/{blocker.pod} on {blocker.node}: {blocker.reason}"


def _replace(session: Session, nodes: list[Node], pace: _Pace) -> None:
    plane, size = session.plane, pace.surge + pace.unavailable
    nodes = sorted(nodes, key=lambda node: node.zone)
    waves = [nodes[first : first + size] for first in range(0, len(nodes), size)]
    began, done = plane.now, 0
    for number, wave in enumerate(waves, 1):
        forced: list[Blocker] = []
        blockers = _wave(session, wave, pace, forced)
        session.say(*(f"wave {number} of {len(waves)} forced {_in_words(blocker)}" for blocker in forced))
        if blockers:
            session.ok = False
            session.blockers += blockers
            session.say(f"error: wave {number} of {len(waves)} is blocked by {_in_words(blockers[0])}")
            break
        done += len(wave)
    session.say(f"replaced {done} of {len(nodes)} nodes in {go_duration((plane.now - began).total_seconds())}")


def _prepare(arguments: Arguments) -> Action:
    targets = node_targets(arguments, arguments.words)
    pace = _Pace(
        arguments.number("surge", 1),
        arguments.number("unavailable", 0),
        arguments.seconds("drain-timeout") or None,
        arguments.on("force-after-timeout"),
    )
    if min(pace.surge, pace.unavailable) < 0 or not pace.surge + pace.unavailable:
        raise InputError("--surge and --unavailable are 0 or more, and not both 0")
    if pace.force and pace.timeout is None:
        raise InputError("--force-after-timeout needs --drain-timeout")
    return lambda session: _replace(session, some_nodes(session, targets), pace)


_FLAGS = (SELECTOR, *map(switch, ("all", "force-after-timeout")), *map(Flag, ("surge", "unavailable", "drain-timeout")))

VERBS = tuple(Verb(f"replace {nodes}", _FLAGS, _prepare) for nodes in ("node", "nodes"))
