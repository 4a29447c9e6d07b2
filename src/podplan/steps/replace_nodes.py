"""`replace nodes`: a node pool upgrade, in which new nodes are added and old ones drained and deleted, in waves."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial
from itertools import cycle
from typing import NamedTuple

from msgspec.structs import replace

from podplan.apiserver import deletion, writes
from podplan.autoscaling import controller, retyping
from podplan.autoscaling.node_pools import POOL_LABEL, read_node_pools
from podplan.autoscaling.pools import members, pools_of
from podplan.cluster.budgets import current_budgets
from podplan.cluster.plane import ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.controllers.nodes.registration import NodeTemplate, register_node, template_from
from podplan.model.errors import InputError
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.readers.quoting import did_you_mean, quoted
from podplan.simulator import clock
from podplan.steps.context import Blocker, StepAction, StepContext, StepError, Verb
from podplan.steps.drain import drain
from podplan.steps.evictor import blocker
from podplan.steps.parsing.flags import SELECTOR, Arguments, Flag, go_duration, switch
from podplan.steps.targets import parse_node_targets, require_nodes

_DRAIN_FLAGS = {"ignore_daemonsets": True, "delete_emptydir_data": True, "force": True}


class _UpgradeOptions(NamedTuple):
    """The values of --surge, --unavailable, --drain-timeout, --force-after-timeout, --instance-type and --pool."""

    surge: int
    unavailable: int
    timeout: float | None
    force: bool
    instance_type: str
    pool: str


def _templates_in_pool(plane: ControlPlane, nodes: list[Node], name: str) -> dict[str, NodeTemplate]:
    """Return, by node, a new node of another pool: in the same zone if the pool has it, and else in each by turns."""
    pools = {pool.name: pool for pool in pools_of(plane) if pool.label != POOL_LABEL}
    if name not in pools:
        hint = did_you_mean(name, pools) if pools else "describe one in a NodeGroup, and give that with -c"
        raise StepError(f"there is no node group {quoted(name)}; {hint}")
    pool = pools[name]
    size = len(members(plane, pool)) + sum(not pool.has(node) for node in nodes)
    if pool.max_size is not None and size > pool.max_size:
        raise StepError(f"node group {name} would have {size} nodes, and its maximum is {pool.max_size}")
    by_turns = cycle(pool.template_nodes.values())
    return {node.name: pool.template_nodes.get(node.zone) or next(by_turns) for node in nodes}


def _prepare_templates(plane: ControlPlane, nodes: list[Node], options: _UpgradeOptions) -> dict[str, NodeTemplate]:
    """Return, by name, what replaces each node. A node group that changes its type as a whole keeps the new one."""
    if options.pool:
        return _templates_in_pool(plane, nodes, options.pool)
    templates = {node.name: template_from(plane, node) for node in nodes}
    if not options.instance_type:
        return templates
    if any(POOL_LABEL in node.labels for node in nodes):
        raise StepError("Karpenter chooses the types of its nodes: patch the requirements of their NodePool")
    new = retyping.type_named(plane, options.instance_type)
    if new is None:
        raise StepError(f"the size of {quoted(options.instance_type)} is not known; list it in --instance-types")
    for pool in pools_of(plane):
        if (own := members(plane, pool)) and all(node.name in templates for node in own):
            retyping.NEW_TYPES(plane)[pool.name] = new
    return {name: retyping.with_type(template, new) for name, template in templates.items()}


def _register(template: NodeTemplate, plane: ControlPlane, _: str) -> None:
    register_node(plane, template)


def _launch(plane: ControlPlane, node: Node, templates: Mapping[str, NodeTemplate]) -> datetime:
    """Launch a node's replacement, and return when it arrives. It takes as long as the node of an autoscaler."""
    arrival = plane.after(plane.assumptions.grow_seconds)
    plane.workqueue.add_at(arrival, partial(_register, templates[node.name]), node.name)
    return arrival


def _wait_for(plane: ControlPlane, arrivals: list[datetime]) -> None:
    clock.run_until(plane, max([plane.now, *arrivals]))
    clock.settle(plane)


def _protected_pods(plane: ControlPlane, node: Node) -> list[Blocker]:
    """Return the pods for whose sake Karpenter would not replace one of its nodes."""
    if POOL_LABEL not in node.labels:
        return []
    from podplan.autoscaling.karpenter.candidates import DO_NOT_DISRUPT, protected_until

    spec = read_node_pools(plane).get(node.labels[POOL_LABEL])
    if spec and spec.template.spec.termination_grace_period:
        return []
    reason = f"it has the annotation {DO_NOT_DISRUPT}, so Karpenter does not replace its node"
    return [blocker(plane, pod, reason) for pod in plane.store.pods_on(node.name) if protected_until(plane, pod)]


def _delete_by_force(plane: ControlPlane, blockers: list[Blocker]) -> Iterator[Blocker]:
    """Delete the pods one by one, and yield each with the budgets that its deletion violates."""
    for each in blockers:
        broken = []
        if pod := plane.store.get(Pod, each.namespace, each.pod):
            spent = [budget.name for budget in current_budgets(plane, pod) if budget.status.disruptions_allowed <= 0]
            broken = [name for name in spent if pod.active and (pod.status.ready or name in each.budgets)]
            deletion.delete(plane, pod, "once the drain had timed out", WriteReason.DELETED, grace=0)
        yield replace(each, budgets=tuple(broken))


def _drain_or_force(plane: ControlPlane, node: Node, options: _UpgradeOptions, forced: list[Blocker]) -> list[Blocker]:
    """Drain a node, and return the pods that block it. If forced, delete those and add them to `forced` instead."""
    protected = _protected_pods(plane, node)
    if protected and not options.force:
        return protected
    forced += _delete_by_force(plane, protected)
    blockers = drain(plane, [node.name], timeout=options.timeout, **_DRAIN_FLAGS).blockers
    if not options.force:
        return blockers
    forced += _delete_by_force(plane, blockers)
    return []


def _replace_wave(
    plane: ControlPlane,
    nodes: list[Node],
    options: _UpgradeOptions,
    templates: Mapping[str, NodeTemplate],
    forced: list[Blocker],
) -> tuple[int, list[Blocker]]:
    """Replace the nodes of one wave. Return how many were, and the pods that block the first drain that cannot end."""
    _wait_for(plane, [_launch(plane, node, templates) for node in nodes[: options.surge]])
    for node in nodes:
        if present := plane.store.get(Node, "", node.name):
            writes.patch(plane, present, {"spec": {"unschedulable": True}})
    done, blockers, arrivals = 0, list[Blocker](), []
    for node in nodes:
        present = plane.store.get(Node, "", node.name)
        if present and (blockers := _drain_or_force(plane, present, options, forced)):
            break
        if emptied := plane.store.get(Node, "", node.name):
            deletion.delete(plane, emptied, "replaced")
        done += 1
        if done > options.surge:
            arrivals.append(_launch(plane, node, templates))
    _wait_for(plane, arrivals)
    return done, blockers


def _describe(each: Blocker) -> str:
    return f"{each.namespace}/{each.pod} on {each.node}: {each.reason}"


def _replace(context: StepContext, nodes: list[Node], options: _UpgradeOptions) -> None:
    plane, size = context.plane, options.surge + options.unavailable
    nodes = sorted(nodes, key=lambda node: node.zone)
    waves = [nodes[first : first + size] for first in range(0, len(nodes), size)]
    began, done, templates = plane.now, 0, _prepare_templates(plane, nodes, options)
    for number, wave in enumerate(waves, 1):
        forced: list[Blocker] = []
        with controller.scale_down_held(plane):
            replaced, blockers = _replace_wave(plane, wave, options, templates, forced)
        done += replaced
        context.print(*(f"wave {number} of {len(waves)} forced {_describe(each)}" for each in forced))
        context.forced += forced
        if blockers:
            context.ok = False
            context.blockers += blockers
            context.print(f"error: wave {number} of {len(waves)} is blocked by {_describe(blockers[0])}")
            break
    context.print(f"replaced {done} of {len(nodes)} nodes in {go_duration((plane.now - began).total_seconds())}")


def _prepare(arguments: Arguments) -> StepAction:
    targets = parse_node_targets(arguments, arguments.words)
    options = _UpgradeOptions(
        arguments.number("surge", 1),
        arguments.number("unavailable", 0),
        arguments.seconds("drain-timeout") or None,
        arguments.boolean("force-after-timeout"),
        arguments.text("instance-type"),
        arguments.text("pool"),
    )
    if options.instance_type and options.pool:
        raise InputError("give --instance-type or --pool, not both")
    if min(options.surge, options.unavailable) < 0 or not options.surge + options.unavailable:
        raise InputError("--surge and --unavailable are 0 or more, and not both 0")
    if options.force and options.timeout is None:
        raise InputError("--force-after-timeout needs --drain-timeout")
    return lambda context: _replace(context, require_nodes(context, targets), options)


_FLAGS = (
    SELECTOR,
    *map(switch, ("all", "force-after-timeout")),
    *map(Flag, ("surge", "unavailable", "drain-timeout", "instance-type", "pool")),
)

VERBS = tuple(Verb(f"replace {nodes}", _FLAGS, _prepare) for nodes in ("node", "nodes"))
