"""A cluster view over a plain list of objects, so that admission is tested without the store."""

from podplan.admission.write import admit, complete
from podplan.model import schema
from podplan.model.decoding import Decoder
from podplan.model.policies import SYSTEM_PRIORITIES
from podplan.model.versions import Version, behaviours_of
from podplan.model.view import Assumptions
from podplan.model.warnings import Warnings
from tests.manifests import priority_class

UID = "00000000-0000-4000-8000-000000000001"


class View:
    def __init__(self, *documents, version="1.34.3", unknown=(), priorities=None, **assumptions):
        self.behaviours = behaviours_of(Version.parse(version))
        self.assumptions = Assumptions(**assumptions)
        self.warnings = Warnings()
        self._unknown = unknown
        self._priorities = priorities or {}
        self._objects = {}
        system = [priority_class(name, value) for name, value in SYSTEM_PRIORITIES.items()]
        for document in [*system, *documents]:
            obj = typed(complete(document, self))
            self._objects.setdefault(type(obj), []).append(obj)

    def get(self, kind, namespace, name):
        return next((obj for obj in self.all(kind, namespace) if obj.name == name), None)

    def all(self, kind, namespace=None):
        objects = self._objects.get(kind, ())
        return [obj for obj in objects if obj.namespace == namespace] if objects and namespace else objects

    def unknown(self, kind):
        return kind in self._unknown

    def lacks_service_account(self, namespace, name):
        return False

    def recorded_priority(self, class_name):
        return self._priorities.get(class_name)


def typed(document):
    return Decoder().from_document(document)


def create(document, view):
    """Admits a document with the namespace and UID that the store would give it."""
    resource = schema.resource_for(document["apiVersion"], document["kind"])
    given = {"uid": UID} | ({"namespace": "default"} if resource and resource.namespaced else {})
    return admit(document | {"metadata": given | document["metadata"]}, view)
