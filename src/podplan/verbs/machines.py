"""fail node, recover node and add node: what happens to machines, for which kubectl has no verb."""

from collections.abc import Iterator, Mapping
from itertools import count, islice

from podplan.cluster import deletion, writes
from podplan.cluster.controllers import nodelifecycle
from podplan.cluster.controllers.nodelifecycle import CONDITION_TAINTS
from podplan.cluster.owners import reference_to
from podplan.cluster.plane import ControlPlane
from podplan.cluster.production import pools
from podplan.cluster.rendering import plain, render, stamp
from podplan.model.base import find_condition
from podplan.model.documents import Json
from podplan.model.errors import InputError
from podplan.model.limits import MAX_GROUP_NODES
from podplan.model.nodes import BETA_ZONE, ZONE, Node
from podplan.verbs.flags import SELECTOR, Arguments, Flag, switch
from podplan.verbs.limits import check_nodes
from podplan.verbs.session import Action, Session, Verb
from podplan.verbs.targets import Targets, find_nodes, node_targets, some_nodes

_NOT_READY = "NotReady"
_CONDITIONS = ("", *CONDITION_TAINTS, _NOT_READY)
_CSI_NODE = "CSINode.storage.k8s.io"
_NAME_ROOM = 52


def _remove(plane: ControlPlane, name: str) -> None:
    if node := plane.store.get(Node, "", name):
        deletion.delete(plane, node, "removed by its cloud")


def _fail(arguments: Arguments) -> Action:
    targets, condition = node_targets(arguments, arguments.words), arguments.choice("condition", *_CONDITIONS)
    lifetime = arguments.seconds("remove-after") if "remove-after" in arguments.given else None

    def act(session: Session) -> None:
        plane = session.plane
        for node in some_nodes(session, targets):
            if condition == _NOT_READY:
                nodelifecycle.set_condition(plane, node, "Ready", "False", "KubeletNotReady")
            elif condition:
                nodelifecycle.set_condition(plane, node, condition, "True", f"KubeletHas{condition}")
            else:
                nodelifecycle.silence(plane, node)
            if lifetime is not None:
                plane.agenda.at(plane.after(lifetime), _remove, node.name)
            session.done(node, f"reports {condition}" if condition else "failed")

    return act


def _recover(arguments: Arguments) -> Action:
    targets, only = node_targets(arguments, arguments.words), arguments.choice("condition", *_CONDITIONS)

    def act(session: Session) -> None:
        plane = session.plane
        for node in some_nodes(session, targets):
            for kind in CONDITION_TAINTS:
                condition = find_condition(node.status.conditions, kind)
                if only in ("", kind) and condition and condition.status != "False":
                    node = nodelifecycle.set_condition(plane, node, kind, "False", f"KubeletHasNo{kind}")
            if only in ("", _NOT_READY):
                plane.agenda.cancel(_remove, node.name)
                nodelifecycle.revive(plane, node)
            session.done(node, "recovered")

    return act


def _twin(plane: ControlPlane, like: Node, name: str, labels: Mapping[str, str]) -> Json:
    twin = pools.named(pools.model_of(plane, like), name)
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady", "lastTransitionTime": stamp(plane.now)}
    twin["metadata"]["labels"] |= labels
    twin["status"]["conditions"] = [ready]
    return twin


def _free_names(plane: ControlPlane, like: Node) -> Iterator[str]:
    names = (f"{like.name[:_NAME_ROOM]}-new{number}" for number in count(1))
    return (name for name in names if not plane.store.get(Node, "", name))


def add_node(plane: ControlPlane, like: Node, name: str = "", labels: Mapping[str, str] | None = None) -> Node:
    """Registers a healthy, empty node like another, with its volume limits and static pods. Settle afterwards."""
    name = name or next(_free_names(plane, like))
    node = writes.create(plane, _twin(plane, like, name, labels or {}), strict=False)
    assert isinstance(node, Node)
    owned = {"ownerReferences": [plain(reference_to(node))]}
    if (drivers := plane.store.find(_CSI_NODE, "", like.name)) and not plane.store.find(_CSI_NODE, "", name):
        document = render(plane, drivers)
        document["metadata"] = {"name": name, "annotations": drivers.metadata.annotations} | owned
        writes.create(plane, document, verbatim=True)
    for pod in plane.store.pods_on(like.name):
        if pod.static and pod.active:
            document = render(plane, pod)
            document["metadata"] |= {"name": f"{pod.name.removesuffix(f'-{like.name}')}-{name}"} | owned
            document["spec"]["nodeName"] = name
            writes.create(plane, document, verbatim=True)
    return node


def zone_labels(like: Node, zone: str) -> dict[str, str]:
    """The labels that put a twin of this node in another zone. CSI drivers have zone labels of their own."""
    keys = (key for key, value in like.labels.items() if value == like.zone and key.endswith(("/zone", BETA_ZONE)))
    return dict.fromkeys((ZONE, *keys), zone)


def _add(arguments: Arguments) -> Action:
    like = Targets([("node", arguments.required("like"))])
    zone, labels = arguments.text("zone"), arguments.pairs("labels")
    many = arguments.number("count", len(arguments.words) or 1)
    if arguments.words and many != len(arguments.words):
        raise InputError("give the new nodes' names or --count, not both")
    if not 0 < many <= MAX_GROUP_NODES:
        raise InputError(f"--count is from 1 to {MAX_GROUP_NODES:,}")

    def act(session: Session) -> None:
        plane = session.plane
        check_nodes(plane, many)
        for model in find_nodes(session, like):
            own = (zone_labels(model, zone) if zone else {}) | labels
            for name in arguments.words or islice(_free_names(plane, model), many):
                session.done(add_node(plane, model, name, own), "created")

    return act


_WHICH = (SELECTOR, switch("all"), Flag("condition"))

VERBS = tuple(
    verb
    for nodes in ("node", "nodes")
    for verb in (
        Verb(f"fail {nodes}", (*_WHICH, Flag("remove-after")), _fail),
        Verb(f"recover {nodes}", _WHICH, _recover),
        Verb(f"add {nodes}", tuple(map(Flag, ("like", "count", "zone", "labels"))), _add),
    )
)
