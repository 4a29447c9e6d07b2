"""Which objects a list, a watch or a deletion of many is about."""

from collections.abc import Iterable

from podplan.admission.refusals import bad_request
from podplan.model.base import Object
from podplan.model.errors import InputError
from podplan.model.pods import Pod
from podplan.model.selectors import selects
from podplan.sandbox.calls import Call
from podplan.sandbox.presentation import pod_address
from podplan.verbs.field_selectors import FieldTerm, field_selector, getters_for
from podplan.verbs.selectors import label_selector


class Selection:
    def __init__(self, call: Call) -> None:
        self._call = call
        try:
            self._labels = label_selector(call.query.get("labelSelector", ""))
        except InputError as error:
            raise bad_request(str(error)) from None
        self._terms = field_selector(call.query.get("fieldSelector", ""))
        self._getters = getters_for(call.resource.group_kind, self._terms)
        if recorded_address := self._getters.get("status.podIP"):
            self._getters["status.podIP"] = lambda pod: recorded_address(pod) or pod_address(pod)
        if call.name:
            self._terms.append(FieldTerm("metadata.name", True, call.name))

    def holds(self, obj: Object) -> bool:
        return (
            self._call.namespace in ("", obj.metadata.namespace)
            and selects(self._labels, obj.metadata.labels)
            and all(term.holds(obj, self._getters) for term in self._terms)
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
