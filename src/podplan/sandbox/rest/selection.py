"""Label and field selectors, for list, watch and delete-collection."""

from collections.abc import Iterable

from podplan.admission.refusals import bad_request
from podplan.model.base import Object
from podplan.model.errors import InputError
from podplan.model.pods import Pod
from podplan.model.selectors import selects
from podplan.printers.addresses import pod_address
from podplan.readers.selectors import label_selector
from podplan.sandbox.rest.request import ResourceRequest
from podplan.steps.parsing.field_selectors import FieldTerm, field_selector, getters_for


class ObjectSelection:
    """The objects that a request's namespace, name and selectors choose."""

    def __init__(self, request: ResourceRequest) -> None:
        self._request = request
        try:
            self._labels = label_selector(request.query.get("labelSelector", ""))
        except InputError as error:
            raise bad_request(str(error)) from None
        self._terms = field_selector(request.query.get("fieldSelector", ""))
        self._getters = getters_for(request.resource.group_kind, self._terms)
        if recorded_address := self._getters.get("status.podIP"):
            self._getters["status.podIP"] = lambda pod: recorded_address(pod) or pod_address(pod)
        if request.name:
            self._terms.append(FieldTerm("metadata.name", True, request.name))

    def matches(self, obj: Object) -> bool:
        return (
            self._request.namespace in ("", obj.metadata.namespace)
            and selects(self._labels, obj.metadata.labels)
            and all(term.holds(obj, self._getters) for term in self._terms)
        )

    def _candidates(self) -> Iterable[Object]:
        """Return a superset of the selection, from the narrowest index of the store that applies."""
        request, store = self._request, self._request.plane.store
        fixed = {term.field: term.value for term in self._terms if term.equal}
        if "metadata.name" in fixed and bool(request.namespace) == request.resource.namespaced:
            return filter(None, [store.find(request.kind, request.namespace, fixed["metadata.name"])])
        if request.kind == Pod.KIND and fixed.get("spec.nodeName"):
            return store.pods_on(fixed["spec.nodeName"])
        return store.list_kind(request.kind, request.namespace or None)

    def objects(self) -> list[Object]:
        """Return the selected objects in the order of their keys, as etcd has them."""
        found = filter(self.matches, self._candidates()) if self._labels or self._terms else self._candidates()
        return sorted(found, key=lambda obj: obj.key)
