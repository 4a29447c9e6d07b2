"""expose. A Service matters here because the scheduler spreads the pods that it selects."""

from collections.abc import Iterator

from podplan.cluster import writes
from podplan.cluster.rendering import render
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.paths import at, every
from podplan.verbs.flags import Arguments, Flag
from podplan.verbs.manifests import CREATING
from podplan.verbs.session import Action, Session, StepError, Verb
from podplan.verbs.targets import find, targets_of

_SELECTOR_PATHS = {
    "Pod": ".metadata.labels",
    "ReplicationController": ".spec.selector",
    "Deployment.apps": ".spec.selector.matchLabels",
    "ReplicaSet.apps": ".spec.selector.matchLabels",
}


def _selector(obj: Object, document: Json) -> Json:
    if obj.group_kind not in _SELECTOR_PATHS:
        raise StepError(f"cannot expose a {obj.group_kind}")
    selector: Json = at(document, _SELECTOR_PATHS[obj.group_kind], {})
    if not selector:
        why = (
            "the pod has no labels and" if obj.kind == "Pod" else f"invalid {obj.kind.lower()}: no selectors, therefore"
        )
    elif at(document, ".spec.selector.matchExpressions"):
        why = "a selector with expressions"
    else:
        return selector
    raise StepError(f"couldn't retrieve selectors via --selector flag or introspection: {why} cannot be exposed")


def _ports(pod: Json, asked: int | None) -> Iterator[Json]:
    """One for each protocol that the containers give the number. A Service's only port needs no name."""
    protocols: dict[int, dict[str, None]] = {}
    for port in every(pod, ".spec.containers[*].ports[*]"):
        protocols.setdefault(port.get("containerPort"), {})[port.get("protocol") or "TCP"] = None
    numbers = list(protocols) if asked is None else [asked]
    if not numbers:
        raise StepError("couldn't find port via --port flag or introspection")
    for place, number in enumerate(numbers, 1):
        spoken = protocols.get(number) or ["TCP"]
        for protocol in spoken:
            name = f"port-{place}" + f"-{protocol.lower()}" * (len(spoken) > 1)
            yield {"port": number, "protocol": protocol} | ({"name": name} if len(numbers) * len(spoken) > 1 else {})


def _expose(arguments: Arguments) -> Action:
    targets, asked = (
        targets_of(arguments, arguments.words),
        arguments.number("port") if arguments.text("port") else None,
    )
    target = arguments.text("target-port")
    routing = {"targetPort": arguments.number("target-port") if target.isdecimal() else target} if target else {}

    def act(session: Session) -> None:
        for obj in find(session, targets):
            document = render(session.plane, obj)
            spec = {
                "selector": _selector(obj, document),
                "ports": [port | routing for port in _ports(at(document, ".spec.template", document), asked)],
                "type": arguments.text("type", "ClusterIP"),
            }
            metadata = {"name": arguments.text("name", obj.name), "namespace": obj.namespace, "labels": obj.labels}
            service = {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}
            session.done(writes.create(session.plane, service), "exposed")

    return act


VERBS = (Verb("expose", (*CREATING, *map(Flag, ("port", "target-port", "name", "type"))), _expose),)
