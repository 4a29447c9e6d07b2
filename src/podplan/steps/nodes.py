"""`fail` and `recover` of nodes and zones, and `add node`: what happens to machines, for which kubectl has no verb."""

from collections.abc import Callable
from functools import partial
from itertools import islice

from podplan.apiserver import deletion
from podplan.cluster.plane import ControlPlane
from podplan.controllers.nodes import lifecycle
from podplan.controllers.nodes.lifecycle import CONDITION_TAINTS
from podplan.controllers.nodes.registration import free_names, register_node, template_from
from podplan.model.base import find_condition
from podplan.model.errors import InputError
from podplan.model.limits import MAX_GROUP_NODES
from podplan.model.nodes import BETA_ZONE, ZONE, Node
from podplan.readers.quoting import did_you_mean, quoted
from podplan.steps.context import StepAction, StepContext, StepError, Verb
from podplan.steps.limits import check_nodes
from podplan.steps.parsing.flags import SELECTOR, Arguments, Flag, switch
from podplan.steps.targets import Targets, find_nodes, parse_node_targets, require_nodes

_NodeFinder = Callable[[StepContext], list[Node]]

_NOT_READY = "NotReady"
_CONDITIONS = ("", *CONDITION_TAINTS, _NOT_READY)


def _remove(plane: ControlPlane, name: str) -> None:
    """Delete the Node of a failed machine, as a cloud controller does."""
    if node := plane.store.get(Node, "", name):
        deletion.delete(plane, node, "removed by its cloud")


def _named_nodes(arguments: Arguments) -> _NodeFinder:
    return partial(require_nodes, targets=parse_node_targets(arguments, arguments.words))


def _nodes_in_zones(arguments: Arguments) -> _NodeFinder:
    if not arguments.words:
        raise InputError("name a zone")

    def find(context: StepContext) -> list[Node]:
        nodes = find_nodes(context, Targets(types=["node"]))
        zones = sorted({node.zone for node in nodes if node.zone})
        for zone in arguments.words:
            if zone not in zones:
                hint = did_you_mean(zone, zones) if zones else f"no node has the label {ZONE}"
                raise StepError(f"no node is in zone {quoted(zone)}; {hint}")
        return [node for node in nodes if node.zone in arguments.words]

    return find


def _fail(choose: Callable[[Arguments], _NodeFinder], arguments: Arguments) -> StepAction:
    find, condition = choose(arguments), arguments.choice("condition", *_CONDITIONS)
    remove_after = arguments.seconds("remove-after") if "remove-after" in arguments.flags else None

    def run(context: StepContext) -> None:
        plane = context.plane
        for node in find(context):
            if condition == _NOT_READY:
                lifecycle.set_condition(plane, node, "Ready", "False", "KubeletNotReady")
            elif condition:
                lifecycle.set_condition(plane, node, condition, "True", f"KubeletHas{condition}")
            else:
                lifecycle.stop_heartbeats(plane, node)
            if remove_after is not None:
                plane.workqueue.add_at(plane.after(remove_after), _remove, node.name)
            context.print_result(node, f"reports {condition}" if condition else "failed")

    return run


def _recover(choose: Callable[[Arguments], _NodeFinder], arguments: Arguments) -> StepAction:
    find, only = choose(arguments), arguments.choice("condition", *_CONDITIONS)

    def run(context: StepContext) -> None:
        plane = context.plane
        for node in find(context):
            for kind in CONDITION_TAINTS:
                condition = find_condition(node.status.conditions, kind)
                if only in ("", kind) and condition and condition.status != "False":
                    node = lifecycle.set_condition(plane, node, kind, "False", f"KubeletHasNo{kind}")
            if only in ("", _NOT_READY):
                plane.workqueue.cancel(_remove, node.name)
                lifecycle.resume_heartbeats(plane, node)
            context.print_result(node, "recovered")

    return run


def _zone_labels(like: Node, zone: str) -> dict[str, str]:
    """Return the labels that put a copy of this node in another zone. CSI drivers have zone labels of their own."""
    keys = (key for key, value in like.labels.items() if value == like.zone and key.endswith(("/zone", BETA_ZONE)))
    return dict.fromkeys((ZONE, *keys), zone)


def _add(arguments: Arguments) -> StepAction:
    like = Targets([("node", arguments.required("like"))])
    zone, labels = arguments.text("zone"), arguments.pairs("labels")
    count = arguments.number("count", len(arguments.words) or 1)
    if arguments.words and count != len(arguments.words):
        raise InputError("give the new nodes' names or --count, not both")
    if not 0 < count <= MAX_GROUP_NODES:
        raise InputError(f"--count is from 1 to {MAX_GROUP_NODES:,}")

    def run(context: StepContext) -> None:
        plane = context.plane
        check_nodes(plane, count)
        for node in find_nodes(context, like):
            template = template_from(plane, node)
            if zone:
                template = template.with_labels(_zone_labels(node, zone))
            template = template.with_labels(labels)
            for name in arguments.words or islice(free_names(plane, template), count):
                context.print_result(register_node(plane, template, name, validate=True), "created")

    return run


_NODE_FLAGS = (SELECTOR, switch("all"))
_FAIL_FLAGS, _RECOVER_FLAGS = (Flag("condition"), Flag("remove-after")), (Flag("condition"),)

VERBS = tuple(
    verb
    for ending in ("", "s")
    for verb in (
        Verb(f"fail node{ending}", (*_NODE_FLAGS, *_FAIL_FLAGS), partial(_fail, _named_nodes)),
        Verb(f"fail zone{ending}", _FAIL_FLAGS, partial(_fail, _nodes_in_zones)),
        Verb(f"recover node{ending}", (*_NODE_FLAGS, *_RECOVER_FLAGS), partial(_recover, _named_nodes)),
        Verb(f"recover zone{ending}", _RECOVER_FLAGS, partial(_recover, _nodes_in_zones)),
        Verb(f"add node{ending}", tuple(map(Flag, ("like", "count", "zone", "labels"))), _add),
    )
)
