"""Field selectors, and the fields by which each kind can be selected."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec

from podplan.admission.refusals import bad_request, shown
from podplan.model import paths
from podplan.model.base import Object

Getter = Callable[[Any], str]


def _at_path(path: str, default: str = "") -> Getter:
    """Return a getter for a field that podplan's types omit, and that is read from the object's JSON."""
    return lambda obj: paths.text(msgspec.json.decode(obj.document), f".{path}", default)


_REFERENCE = ("kind", "namespace", "name", "uid", "apiVersion", "resourceVersion", "fieldPath")
_EVERY_KIND: dict[str, Getter] = {
    "metadata.name": lambda obj: obj.name,
    "metadata.namespace": lambda obj: obj.namespace,
}
_FIELDS: dict[str, dict[str, Getter]] = {
    "Pod": {
        "spec.nodeName": lambda pod: pod.node,
        "spec.schedulerName": lambda pod: pod.spec.scheduler_name,
        "spec.restartPolicy": _at_path("spec.restartPolicy", "Always"),
        "spec.serviceAccountName": _at_path("spec.serviceAccountName"),
        "spec.hostNetwork": _at_path("spec.hostNetwork", "false"),
        "status.phase": lambda pod: pod.status.phase,
        "status.podIP": _at_path("status.podIP"),
        "status.nominatedNodeName": lambda pod: pod.status.nominated_node,
    },
    "Node": {"spec.unschedulable": lambda node: str(node.spec.unschedulable).lower()},
    "Namespace": {"status.phase": lambda namespace: "Terminating" if namespace.terminating else "Active"},
    "Secret": {"type": _at_path("type")},
    "Service": {path: _at_path(path) for path in ("spec.clusterIP", "spec.type")},
    "ReplicaSet.apps": {"status.replicas": lambda owner: str(owner.status.replicas)},
    "ReplicationController": {"status.replicas": lambda owner: str(owner.status.replicas)},
    "Job.batch": {"status.successful": lambda job: str(job.status.succeeded)},
    "CertificateSigningRequest.certificates.k8s.io": {"spec.signerName": _at_path("spec.signerName")},
    "Event": {f"involvedObject.{name}": _at_path(f"involvedObject.{name}") for name in _REFERENCE}
    | {name: _at_path(name) for name in ("reason", "reportingComponent", "type")}
    | {"source": _at_path("source.component")},
    "Event.events.k8s.io": {f"regarding.{name}": _at_path(f"involvedObject.{name}") for name in _REFERENCE}
    | {name: _at_path(name) for name in ("reason", "type")}
    | {"reportingController": _at_path("reportingComponent")},
}


class FieldTerm(NamedTuple):
    """One term of a field selector: `field=value` or `field!=value`."""

    field: str
    equal: bool
    value: str

    def holds(self, obj: Object, getters: dict[str, Getter]) -> bool:
        return (getters[self.field](obj) == self.value) == self.equal


def field_selector(text: str) -> list[FieldTerm]:
    """Parse a selector such as `spec.nodeName=a,status.phase!=Failed`. Raise ApiError if it is malformed."""
    terms = []
    for term in re.findall(r"(?:\\.|[^,\\])+", text):
        parts = re.fullmatch(r"(.*?)(!=|==|=)(.*)", term, re.DOTALL)
        if parts is None:
            raise bad_request(f"invalid selector: '{text}'; can't understand '{term}'")
        terms.append(FieldTerm(parts[1], parts[2] != "!=", re.sub(r"\\(.)", r"\1", parts[3])))
    return terms


def getters_for(kind: str, terms: Iterable[FieldTerm]) -> dict[str, Getter]:
    """Return a getter for each selectable field of the kind. Raise ApiError if a term names any other field."""
    own = _FIELDS.get(kind, {})
    for term in terms:
        if term.field not in _EVERY_KIND | own:
            known = 'is not a known field selector: only "metadata.name", "metadata.namespace"'
            raise bad_request(f"field label not supported: {term.field}" if own else f"{shown(term.field)} {known}")
    return _EVERY_KIND | own
