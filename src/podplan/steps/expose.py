"""`kubectl expose`. A Service matters here because the scheduler spreads the pods that it selects."""

from collections.abc import Iterator

from podplan.apiserver import writes
from podplan.cluster.rendering import render
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.paths import at, every
from podplan.steps.context import StepAction, StepContext, StepError, Verb
from podplan.steps.manifests import CREATE_FLAGS
from podplan.steps.parsing.flags import Arguments, Flag
from podplan.steps.targets import find, parse_targets

_SELECTOR_PATHS = {
    "Pod": ".metadata.labels",
    "ReplicationController": ".spec.selector",
    "Deployment.apps": ".spec.selector.matchLabels",
    "ReplicaSet.apps": ".spec.selector.matchLabels",
}


def _selector(obj: Object, document: Json) -> Json:
    """Return the selector of a Service for the object's pods."""
    if obj.group_kind not in _SELECTOR_PATHS:
        raise StepError(f"cannot expose a {obj.group_kind}")
    selector: Json = at(document, _SELECTOR_PATHS[obj.group_kind], {})
    if not selector and obj.kind == "Pod":
        why = "the pod has no labels and"
    elif not selector:
        why = f"invalid {obj.kind.lower()}: no selectors, therefore"
    elif at(document, ".spec.selector.matchExpressions"):
        why = "a selector with expressions"
    else:
        return selector
    raise StepError(f"couldn't retrieve selectors via --selector flag or introspection: {why} cannot be exposed")


def _ports(pod: Json, port_flag: int | None) -> Iterator[Json]:
    """Yield the Service's ports: one for each number and protocol. If there is only one, it needs no name."""
    protocols: dict[int, dict[str, None]] = {}
    for port in every(pod, ".spec.containers[*].ports[*]"):
        protocols.setdefault(port.get("containerPort"), {})[port.get("protocol") or "TCP"] = None
    numbers = list(protocols) if port_flag is None else [port_flag]
    if not numbers:
        raise StepError("couldn't find port via --port flag or introspection")
    for position, number in enumerate(numbers, 1):
        port_protocols = protocols.get(number) or ["TCP"]
        for protocol in port_protocols:
            port = {"port": number, "protocol": protocol}
            if len(port_protocols) > 1:
                port["name"] = f"port-{position}-{protocol.lower()}"
            elif len(numbers) > 1:
                port["name"] = f"port-{position}"
            yield port


def _expose(arguments: Arguments) -> StepAction:
    targets = parse_targets(arguments, arguments.words)
    port_flag = arguments.number("port") if arguments.text("port") else None
    target_port: Json = {}
    if target := arguments.text("target-port"):
        target_port["targetPort"] = arguments.number("target-port") if target.isdecimal() else target

    def run(context: StepContext) -> None:
        for obj in find(context, targets):
            document = render(context.plane, obj)
            spec = {
                "selector": _selector(obj, document),
                "ports": [port | target_port for port in _ports(at(document, ".spec.template", document), port_flag)],
                "type": arguments.text("type", "ClusterIP"),
            }
            metadata = {
                "name": arguments.text("name", obj.name),
                "namespace": obj.namespace,
                "labels": dict(obj.labels),
            }
            service = {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}
            context.print_result(writes.create(context.plane, service), "exposed")

    return run


VERBS = (Verb("expose", (*CREATE_FLAGS, *map(Flag, ("port", "target-port", "name", "type"))), _expose),)
