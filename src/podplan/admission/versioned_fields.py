"""Handles the fields that a cluster's version lacks, or whose feature gates are off."""

from podplan.admission.decoding import SchemaMismatches, decode
from podplan.model import schema
from podplan.model.documents import Json
from podplan.model.view import ClusterView

# kube-apiserver removes the whole volume or data source that has one of these. Keeping it changes no placement.
_KEPT = (("io.k8s.api.core.v1.Volume", "image"), ("io.k8s.api.core.v1.TypedObjectReference", "namespace"))


def drop_disabled(found: SchemaMismatches, old: Json | None, type_name: str, view: ClusterView, subject: str) -> None:
    """Count the fields of other versions as unknown, and drop those whose gates are off, with a warning.

    A field that `old` has too stays, as in kube-apiserver.
    """
    in_old = {(field.parent_type, field.key) for field in decode(old, type_name)[1].versioned} if old else set()
    for occurrence in found.versioned:
        name = occurrence.parent_type, str(occurrence.key)
        field = schema.definition(occurrence.parent_type).fields[str(occurrence.key)]
        if name in in_old or name in _KEPT:
            continue
        if not field.exists_in(view.behaviours.version.minor):
            found.unknown.append(occurrence)
        elif gate := view.behaviours.first_gate_off(field.gates):
            value = occurrence.result.pop(occurrence.key, None)
            if value and not occurrence.parent_type.endswith(("Status", "Condition")):
                view.warnings.add(f"the field {occurrence.key} is dropped, as the feature gate {gate} is off", subject)
