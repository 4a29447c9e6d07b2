"""`replace nodes`: a node pool upgrade, in which new nodes are added and old ones drained and deleted, in waves."""

from typing import NamedTuple

from podplan.apiserver import deletion, writes
from podplan.cluster.reasons import WriteReason
from podplan.controllers.nodes.registration import register_node, template_from
from podplan.model.errors import InputError
from podplan.model.nodes import Node
from podplan.simulator import clock
from podplan.steps.context import Blocker, StepAction, StepContext, Verb
from podplan.steps.drain import drain
from podplan.steps.parsing.flags import SELECTOR, Arguments, Flag, go_duration, switch
from podplan.steps.targets import parse_node_targets, require_nodes

_DRAIN_FLAGS = {"ignore_daemonsets": True, "delete_emptydir_data": True, "force": True}


class _UpgradeOptions(NamedTuple):
    """The values of --surge, --unavailable, --drain-timeout and --force-after-timeout."""

    surge: int
    unavailable: int
    timeout: float | None
    force: bool


def _add_replacements(context: StepContext, nodes: list[Node]) -> None:
    """Add a copy of each node, in its zone. They take as long to arrive as the nodes of an autoscaler."""
    plane = context.plane
    if nodes:
        clock.run_until(plane, plane.after(plane.assumptions.grow_seconds))
    for node in nodes:
        register_node(plane, template_from(plane, node))
    clock.settle(plane)


def _drain_or_force(context: StepContext, node: Node, options: _UpgradeOptions, forced: list[Blocker]) -> list[Blocker]:
    """Drain a node, and return the pods that block it. If forced, delete those and add them to `forced` instead."""
    blockers = drain(context.plane, [node.name], timeout=options.timeout, **_DRAIN_FLAGS).blockers
    if not (blockers and options.force):
        return blockers
    forced += blockers
    for pod in context.plane.store.pods_on(node.name):
        if any((pod.namespace, pod.name) == (blocker.namespace, blocker.pod) for blocker in blockers):
            deletion.delete(context.plane, pod, "deleted once the drain had timed out", WriteReason.DELETED, grace=0)
    return []


def _replace_wave(
    context: StepContext, nodes: list[Node], options: _UpgradeOptions, forced: list[Blocker]
) -> list[Blocker]:
    """Replace the nodes of one wave. Return the pods that block the first drain that cannot finish."""
    plane = context.plane
    _add_replacements(context, nodes[: options.surge])
    present = [found for node in nodes if (found := plane.store.get(Node, "", node.name))]
    for node in present:
        writes.patch(plane, node, {"spec": {"unschedulable": True}})
    for node in present:
        if blockers := _drain_or_force(context, node, options, forced):
            return blockers
        if emptied := plane.store.get(Node, "", node.name):
            deletion.delete(plane, emptied, "replaced")
    _add_replacements(context, nodes[options.surge :])
    return []


def _describe(blocker: Blocker) -> str:
    return f"{blocker.namespace}/{blocker.pod} on {blocker.node}: {blocker.reason}"


def _replace(context: StepContext, nodes: list[Node], options: _UpgradeOptions) -> None:
    plane, size = context.plane, options.surge + options.unavailable
    nodes = sorted(nodes, key=lambda node: node.zone)
    waves = [nodes[first : first + size] for first in range(0, len(nodes), size)]
    began, done = plane.now, 0
    for number, wave in enumerate(waves, 1):
        forced: list[Blocker] = []
        blockers = _replace_wave(context, wave, options, forced)
        context.print(*(f"wave {number} of {len(waves)} forced {_describe(blocker)}" for blocker in forced))
        context.forced += forced
        if blockers:
            context.ok = False
            context.blockers += blockers
            context.print(f"error: wave {number} of {len(waves)} is blocked by {_describe(blockers[0])}")
            break
        done += len(wave)
    context.print(f"replaced {done} of {len(nodes)} nodes in {go_duration((plane.now - began).total_seconds())}")


def _prepare(arguments: Arguments) -> StepAction:
    targets = parse_node_targets(arguments, arguments.words)
    options = _UpgradeOptions(
        arguments.number("surge", 1),
        arguments.number("unavailable", 0),
        arguments.seconds("drain-timeout") or None,
        arguments.boolean("force-after-timeout"),
    )
    if min(options.surge, options.unavailable) < 0 or not options.surge + options.unavailable:
        raise InputError("--surge and --unavailable are 0 or more, and not both 0")
    if options.force and options.timeout is None:
        raise InputError("--force-after-timeout needs --drain-timeout")
    return lambda context: _replace(context, require_nodes(context, targets), options)


_FLAGS = (SELECTOR, *map(switch, ("all", "force-after-timeout")), *map(Flag, ("surge", "unavailable", "drain-timeout")))

VERBS = tuple(Verb(f"replace {nodes}", _FLAGS, _prepare) for nodes in ("node", "nodes"))
