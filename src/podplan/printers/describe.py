"""What `kubectl describe` prints, as far as it affects placement.

Annotations, commands and environment variables are left out, so a description holds no secret. Functions yield lines
whose cells are separated by tabs, and `describe` aligns them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from podplan.cluster.plane import ControlPlane
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.nodes import Node
from podplan.model.paths import at, every, text
from podplan.model.pods import Pod
from podplan.model.podspec import DEFAULT_SCHEDULER
from podplan.model.quantities import Amounts, format_nanos
from podplan.model.requests import limits_of, requests_of
from podplan.model.workloads import CronJob, Workload
from podplan.printers.cells import NONE, age, selector_text
from podplan.printers.columns import node_roles
from podplan.printers.events import event_age
from podplan.printers.get import layout_of
from podplan.printers.presentation import presented
from podplan.printers.tabwriter import aligned

Lines = Iterator[str]

_ALWAYS_ALLOCATED = ("cpu", "memory", "ephemeral-storage")
_DAEMON_COUNTS = {
    "Desired Number of Nodes Scheduled": "desiredNumberScheduled",
    "Current Number of Nodes Scheduled": "currentNumberScheduled",
    "Number of Nodes Scheduled with Up-to-date Pods": "updatedNumberScheduled",
    "Number of Nodes Scheduled with Available Pods": "numberAvailable",
    "Number of Nodes Misscheduled": "numberMisscheduled",
}


def _indented(lines: Iterable[str]) -> Lines:
    return (f"  {line}" for line in lines)


def _listed(title: str, values: Iterable[str]) -> Lines:
    """Yield a field with one value on each line."""
    first, *rest = list(values) or [NONE]
    yield f"{title}:\t{first}"
    yield from (f"\t{value}" for value in rest)


def _pairs(title: str, labels: Json | None) -> Lines:
    return _listed(title, (f"{key}={value}" for key, value in sorted((labels or {}).items())))


def _optional(document: Json, fields: dict[str, str]) -> Lines:
    """Yield those of the fields, given as titles and paths, that are set."""
    return (f"{title}:\t{text(document, path)}" for title, path in fields.items() if text(document, path))


def _resources(title: str, sizes: Json | None) -> Lines:
    if sizes:
        yield f"{title}:"
        yield from (f"  {name}:\t{size}" for name, size in sorted(sizes.items()))


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Lines:
    for row in (headings, ["-" * len(heading) for heading in headings], *rows):
        yield "  " + "\t".join(row)


def _conditions(document: Json, *headings: str) -> Lines:
    if conditions := every(document, ".status.conditions[*]"):
        yield "Conditions:"
        yield from _table(headings, ([text(each, f".{name.lower()}") for name in headings] for each in conditions))


def _toleration(toleration: Json) -> str:
    """Format a toleration: `key=value:NoExecute for 300s`."""
    key, value, effect = (text(toleration, f".{name}") for name in ("key", "value", "effect"))
    words = [key + (f"={value}" if value else "") + (f":{effect}" if effect else "")]
    if toleration.get("operator") == "Exists" and not value:
        words.append("op=Exists")
    if toleration.get("tolerationSeconds") is not None:
        words.append(f"for {toleration['tolerationSeconds']}s")
    return " ".join(words).strip()


def _spread(constraint: Json) -> str:
    """Format a topology spread constraint."""
    rule = f"{text(constraint, '.topologyKey')}:{text(constraint, '.whenUnsatisfiable')}"
    rule += f" when max skew {text(constraint, '.maxSkew')} is exceeded"
    selector = constraint.get("labelSelector")
    return rule if selector is None else f"{rule} for selector {selector_text(selector) or NONE}"


def _container(container: Json) -> Lines:
    yield f"Image:\t{text(container, '.image')}"
    if ports := [port for port in every(container, ".ports[*]") if port.get("hostPort")]:
        numbers = ", ".join(f"{port['hostPort']}/{text(port, '.protocol', 'TCP')}" for port in ports)
        yield f"Host Port{'s' if len(ports) > 1 else ''}:\t{numbers}"
    yield from _resources("Limits", at(container, ".resources.limits"))
    yield from _resources("Requests", at(container, ".resources.requests"))


def _containers(spec: Json) -> Lines:
    for title, field in (("Init Containers", "initContainers"), ("Containers", "containers")):
        if containers := every(spec, f".{field}[*]"):
            yield f"{title}:"
            for container in containers:
                yield f"  {text(container, '.name')}:"
                yield from _indented(_indented(_container(container)))


def _constraints(spec: Json) -> Lines:
    """Yield the claims, node selector, tolerations and topology spread constraints of a pod spec."""
    if volumes := [volume for volume in every(spec, ".volumes[*]") if at(volume, ".persistentVolumeClaim")]:
        yield "Volumes:"
        for volume in volumes:
            yield f"  {text(volume, '.name')}:"
            yield f"    ClaimName:\t{text(volume, '.persistentVolumeClaim.claimName')}"
    yield from _pairs("Node-Selectors", spec.get("nodeSelector"))
    tolerations = sorted(every(spec, ".tolerations[*]"), key=lambda toleration: text(toleration, ".key"))
    yield from _listed("Tolerations", map(_toleration, tolerations))
    if constraints := every(spec, ".topologySpreadConstraints[*]"):
        yield from _listed("Topology Spread Constraints", map(_spread, constraints))
    if gates := every(spec, ".schedulingGates[*].name"):
        yield from _listed("Scheduling Gates", gates)


def _pod(pod: Pod, document: Json) -> Lines:
    spec = document["spec"]
    yield f"Priority:\t{pod.priority}"
    yield from _optional(spec, {"Priority Class Name": ".priorityClassName", "Runtime Class Name": ".runtimeClassName"})
    if pod.spec.scheduler_name != DEFAULT_SCHEDULER:
        yield f"Scheduler Name:\t{pod.spec.scheduler_name}"
    yield f"Node:\t{pod.node}/{text(document, '.status.hostIP')}" if pod.node else f"Node:\t{NONE}"
    yield f"Status:\t{'Terminating' if pod.terminating and not pod.finished else pod.status.phase}"
    fields = {"Reason": ".reason", "Message": ".message", "NominatedNodeName": ".nominatedNodeName"}
    yield from _optional(document["status"], fields)
    yield from _containers(spec)
    yield from _conditions(document, "Type", "Status")
    yield f"QoS Class:\t{text(document, '.status.qosClass')}"
    yield from _constraints(spec)


def _share(node: Node, resource: str, used: Amounts) -> str:
    """Format an amount with its share of the node's allocatable: `500m (12%)`."""
    size, allocatable = used.get(resource, 0), node.allocatable.get(resource)
    if resource == "cpu":
        amount = format_nanos(size * 10**6)
    elif "/" in resource:  # kubectl gives no share for an extended resource
        return str(size)
    else:
        is_decimal = size % 1000 == 0 and size % 2**20 != 0  # 500M, rather than 512Mi
        amount = format_nanos(size * 10**9, "" if is_decimal else "1Ki")
    return f"{amount} ({size * 100 // allocatable if allocatable else 0}%)"


def _node(plane: ControlPlane, node: Node, document: Json) -> Lines:
    yield f"Roles:\t{node_roles(document)}"
    by_effect_then_key = sorted(map(str, node.spec.taints), key=lambda taint: taint.split(":")[::-1])
    yield from _listed("Taints", by_effect_then_key)
    yield f"Unschedulable:\t{str(node.spec.unschedulable).lower()}"
    yield from _conditions(document, "Type", "Status", "Reason", "Message")
    yield from _resources("Capacity", at(document, ".status.capacity"))
    yield from _resources("Allocatable", at(document, ".status.allocatable"))
    requested: Counter[str] = Counter()
    limited: Counter[str] = Counter()
    rows = []
    for pod in sorted((pod for pod in plane.store.pods_on(node.name) if not pod.finished), key=lambda pod: pod.key):
        requests, limits = requests_of(pod.spec, resized=pod.status.resized), limits_of(pod.spec)
        requested.update(requests)
        limited.update(limits)
        shares = [_share(node, resource, used) for resource in ("cpu", "memory") for used in (requests, limits)]
        rows.append([pod.namespace, pod.name, *shares, age(pod.metadata.creation_timestamp, plane.now)])
    yield f"Non-terminated Pods:\t({len(rows)} in total)"
    headings = "Namespace", "Name", "CPU Requests", "CPU Limits", "Memory Requests", "Memory Limits", "Age"
    yield from _table(headings, rows)
    yield "Allocated resources:"
    resources = [*_ALWAYS_ALLOCATED, *sorted(node.allocatable.keys() - {*_ALWAYS_ALLOCATED, "pods"})]
    totals = ([name, _share(node, name, requested), _share(node, name, limited)] for name in resources)
    yield from _table(("Resource", "Requests", "Limits"), totals)


def _counts(document: Json) -> Lines:
    """Yield the lines that say how many pods a workload has, and how it replaces them."""
    wanted = at(document, ".spec.replicas", 0)

    def count(name: str) -> object:
        return at(document, f".status.{name}", 0)

    match document["kind"]:
        case "Deployment":
            yield (
                f"Replicas:\t{wanted} desired | {count('updatedReplicas')} updated | {count('replicas')} total"
                f" | {count('availableReplicas')} available | {count('unavailableReplicas')} unavailable"
            )
            yield from _optional(document, {"StrategyType": ".spec.strategy.type"})
            if limits := at(document, ".spec.strategy.rollingUpdate"):
                unavailable, surge = text(limits, ".maxUnavailable"), text(limits, ".maxSurge")
                yield f"RollingUpdateStrategy:\t{unavailable} max unavailable, {surge} max surge"
        case "StatefulSet":
            yield f"Replicas:\t{wanted} desired | {count('replicas')} total"
            yield from _optional(document, {"Update Strategy": ".spec.updateStrategy.type"})
        case "DaemonSet":
            yield from (f"{title}: {count(field)}" for title, field in _DAEMON_COUNTS.items())
        case "Job":
            fields = {"Parallelism": "parallelism", "Completions": "completions", "Backoff Limit": "backoffLimit"}
            yield from _optional(document, {title: f".spec.{field}" for title, field in fields.items()})
            active = f"{count('active')} Active ({count('ready')} Ready)"
            yield f"Pods Statuses:\t{active} / {count('succeeded')} Succeeded / {count('failed')} Failed"
        case "CronJob":
            yield f"Schedule:\t{text(document, '.spec.schedule')}"
        case _:
            yield f"Replicas:\t{count('replicas')} current / {wanted} desired"


def _workload(document: Json) -> Lines:
    if selector := selector_text(at(document, ".spec.selector")):
        yield f"Selector:\t{selector}"
    yield from _counts(document)
    template = at(document, ".spec.template") or at(document, ".spec.jobTemplate.spec.template")
    spec = at(template, ".spec", {})
    yield "Pod Template:"
    yield from _indented(_pairs("Labels", at(template, ".metadata.labels")))
    yield from _indented(_containers(spec))
    yield from _indented(_optional(spec, {"Priority Class Name": ".priorityClassName"}))
    yield from _indented(_constraints(spec))
    if document["kind"] != "Job":
        yield from _conditions(document, "Type", "Status", "Reason")


def _other(plane: ControlPlane, obj: Object) -> Lines:
    """Yield the columns of `kubectl get -o wide` as fields."""
    layout = layout_of(plane, obj)
    for heading, cell in zip(layout.headings, layout.row(plane, obj), strict=True):
        if heading != "Name" and cell is not None:
            yield f"{heading.removeprefix('+')}:\t{cell}"


def _events(plane: ControlPlane, events: Sequence[Json]) -> Lines:
    if not events:
        yield f"Events:\t{NONE}"
        return
    yield "Events:"
    rows = (
        [
            text(event, ".type"),
            text(event, ".reason"),
            event_age(event, plane.now),
            text(event, ".source.component") or text(event, ".reportingComponent"),
            " ".join(text(event, ".message").split()),
        ]
        for event in events
    )
    yield from _table(("Type", "Reason", "Age", "From", "Message"), rows)


def describe(plane: ControlPlane, obj: Object, events: Sequence[Json]) -> list[str]:
    """Return the description of an object, which ends with these Events."""
    document = presented(plane, obj, obj.api_version)
    lines = [*_optional(document["metadata"], {"Name": ".name", "Namespace": ".namespace"})]
    lines += _pairs("Labels", dict(obj.labels))
    if owner := obj.metadata.controller:
        lines.append(f"Controlled By:\t{owner.kind}/{owner.name}")
    if isinstance(obj, Pod):
        lines += _pod(obj, document)
    elif isinstance(obj, Node):
        lines += _node(plane, obj, document)
    elif isinstance(obj, Workload | CronJob):
        lines += _workload(document)
    else:
        lines += _other(plane, obj)
    lines += _events(plane, events)
    return aligned([line.split("\t") for line in lines], padding=2)
