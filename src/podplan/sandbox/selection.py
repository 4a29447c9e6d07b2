"""Which objects a list, a watch or a deletion of many is about."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec

from podplan.admission.refusals import bad_request, shown
from podplan.model.base import Object
from podplan.model.errors import InputError
from podplan.model.pods import Pod
from podplan.model.selectors import selects
from podplan.sandbox import paths
from podplan.sandbox.calls import Call
from podplan.sandbox.presentation import pod_address
from podplan.verbs.selectors import label_selector

Getter = Callable[[Any], str]


def _written(path: str, default: str = "") -> Getter:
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
        "spec.restartPolicy": _written("spec.restartPolicy", "Always"),
        "spec.serviceAccountName": _written("spec.serviceAccountName"),
        "spec.hostNetwork": _written("spec.hostNetwork", "false"),
        "status.phase": lambda pod: pod.status.phase,
        "status.podIP": lambda pod: _written("status.podIP")(pod) or pod_address(pod),
        "status.nominatedNodeName": lambda pod: pod.status.nominated_node,
    },
    "Node": {"spec.unschedulable": lambda node: str(node.spec.unschedulable).lower()},
    "Namespace": {"status.phase": lambda namespace: "Terminating" if namespace.terminating else "Active"},
    "Secret": {"type": _written("type")},
    "Service": {path: _written(path) for path in ("spec.clusterIP", "spec.type")},
    "ReplicaSet.apps": {"status.replicas": lambda owner: str(owner.status.replicas)},
    "ReplicationController": {"status.replicas": lambda owner: str(owner.status.replicas)},
    "Job.batch": {"status.successful": lambda job: str(job.status.succeeded)},
    "CertificateSigningRequest.certificates.k8s.io": {"spec.signerName": _written("spec.signerName")},
    "Event": {f"involvedObject.{name}": _written(f"involvedObject.{name}") for name in _REFERENCE}
    | {name: _written(name) for name in ("reason", "reportingComponent", "type")}
    | {"source": _written("source.component")},
    "Event.events.k8s.io": {f"regarding.{name}": _written(f"involvedObject.{name}") for name in _REFERENCE}
    | {name: _written(name) for name in ("reason", "type")}
    | {"reportingController": _written("reportingComponent")},
}


class _Term(NamedTuple):
    field: str
    equal: bool
    value: str


def _terms(selector: str) -> Iterable[_Term]:
    for term in re.findall(r"(?:\\.|[^,\\])+", selector):
        parts = re.fullmatch(r"(.*?)(!=|==|=)(.*)", term, re.DOTALL)
        if parts is None:
            raise bad_request(f"invalid selector: '{selector}'; can't understand '{term}'")
        yield _Term(parts[1], parts[2] != "!=", re.sub(r"\\(.)", r"\1", parts[3]))


class Selection:
    def __init__(self, call: Call) -> None:
        self._call = call
        try:
            self._labels = label_selector(call.query.get("labelSelector", ""))
        except InputError as error:
            raise bad_request(str(error)) from None
        self._terms = list(_terms(call.query.get("fieldSelector", "")))
        own = _FIELDS.get(call.resource.group_kind, {})
        self._getters = _EVERY_KIND | own
        for field in (term.field for term in self._terms if term.field not in self._getters):
            known = 'is not a known field selector: only "metadata.name", "metadata.namespace"'
            raise bad_request(f"field label not supported: {field}" if own else f"{shown(field)} {known}")
        if call.name:
            self._terms.append(_Term("metadata.name", True, call.name))

    def holds(self, obj: Object) -> bool:
        return (
            self._call.namespace in ("", obj.metadata.namespace)
            and selects(self._labels, obj.metadata.labels)
            and all((self._getters[term.field](obj) == term.value) == term.equal for term in self._terms)
        )

    def _candidates(self) -> Iterable[Object]:
        call, store = self._call, self._call.plane.store
        fixed = {term.field: term.value for term in self._terms if term.equal}
        if "metadata.name" in fixed and bool(call.namespace) == call.resource.namespaced:
            return filter(None, [store.find(call.kind, call.namespace, fixed["metadata.name"])])
        if call.kind == Pod.KIND and fixed.get("spec.nodeName"):
            return store.pods_on(fixed["spec.nodeName"])
        return store.each(call.kind, call.namespace or None)

    def objects(self) -> list[Object]:
        """In the order of their keys, as etcd has them."""
        found = filter(self.holds, self._candidates()) if self._labels or self._terms else self._candidates()
        return sorted(found, key=lambda obj: obj.key)
