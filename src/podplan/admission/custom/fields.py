"""Refuses a custom resource whose fields are misspelt, missing or malformed, as far as podplan knows its schema.

An operator gains fields with every release, so one that is unknown and resembles no known field only causes a warning.
"""

from typing import Any, NamedTuple

from podplan.admission import refusals, schema_mismatches
from podplan.admission.custom.known_schemas import described_places, places, schemas_for
from podplan.admission.custom.structural_schema import StructuralSchema, pruned_and_defaulted
from podplan.admission.decoding import decode_items
from podplan.admission.refusals import FieldErrors
from podplan.admission.validation import metadata, placement
from podplan.model import schema
from podplan.model.documents import DIGEST, Json, without, without_nulls
from podplan.model.schema import LIST_OF, MAP_OF
from podplan.model.view import ClusterView
from podplan.model.words import close_matches

_RULES = {
    "io.k8s.apimachinery.pkg.apis.meta.v1.LabelSelector": metadata.check_selector,
    "io.k8s.api.core.v1.NodeSelector": placement.check_node_selector,
    "io.k8s.api.core.v1.Affinity": placement.check_affinity,
}
_IF_NEWER = "if your version has it, give its CustomResourceDefinition with -c"


class _UnknownField(NamedTuple):
    path: str
    meant: str | None
    """The field that was probably meant."""
    is_refused: bool

    @property
    def message(self) -> str:
        advice = f'did you mean "{self.meant}"?' if self.meant else _IF_NEWER
        return f"unknown field {refusals.shown(self.path)} ({advice})"


def _misspelt(name: str, parent: StructuralSchema) -> str | None:
    """Return the field that podplan reads and that a name differs from only in case or by a letter or two."""
    read = [field for field, inner in parent.properties.items() if inner != StructuralSchema()]
    one_letter_off = 1 - 1 / max(len(name), 4)
    return next(iter(close_matches(name, read, cutoff=min(one_letter_off, 0.85))), None)


def _check_selectors(value: Any, type_name: str, path: str, errors: FieldErrors) -> None:
    """Validate the selectors, affinity and tolerations in a decoded value of a built-in type."""
    if rule := _RULES.get(type_name):
        rule(value, path, errors)
    elif type_name == f"{LIST_OF}io.k8s.api.core.v1.Toleration":
        placement.check_tolerations(value, path, errors)
    elif type_name == f"{MAP_OF}string" and path.endswith(".nodeSelector"):
        metadata.check_labels(value, path, errors)
    elif type_name.startswith(LIST_OF):
        for index, item in enumerate(value):
            _check_selectors(item, type_name.removeprefix(LIST_OF), f"{path}[{index}]", errors)
    elif type_name.startswith("io.k8s.") and isinstance(value, dict):
        for name, field in schema.definition(type_name).fields.items():
            if name in value:
                _check_selectors(value[name], field.type, f"{path}.{name}", errors)


def _check_built_in(
    path: str, value: Any, place: StructuralSchema, view: ClusterView, errors: FieldErrors
) -> list[_UnknownField]:
    """Validate a value of a built-in type, such as a pod template, and return its unknown fields."""
    source = [value]
    [decoded], found = decode_items(source, place.format)
    for mismatch, where in zip(found.mistyped, schema_mismatches.paths(source, found.mistyped), strict=True):
        errors.invalid(
            path + where.removeprefix("[0]"), mismatch.source[mismatch.key], schema_mismatches.rule(mismatch)
        )
    if not found.mistyped:
        _check_selectors(decoded, place.format, path, errors)
    may_have_others = place.preserves_unknown_fields or view.behaviours.unknown_fields_only_warn
    unknown = []
    for mismatch, where in zip(found.unknown, schema_mismatches.paths(source, found.unknown), strict=True):
        if mismatch.key not in place.properties:
            meant = schema_mismatches.suggested_field(mismatch)
            unknown.append(_UnknownField(path + where.removeprefix("[0]"), meant, bool(meant) or not may_have_others))
    return unknown


def _declares(installed: StructuralSchema, path: str) -> bool:
    """Return True if a schema has a field, given by a path such as `spec.taints[0].key`."""
    place: StructuralSchema | None = installed
    for step in path.split("."):
        name, bracket, _ = step.partition("[")
        place = place.of_field(name) if place else None
        if place and bracket:
            place = place.items
    return place is not None


def _faults(document: Json, view: ClusterView) -> tuple[list[_UnknownField], FieldErrors]:
    """Return a resource's unknown fields, and the errors in its other fields."""
    document, errors = without_nulls(without(document, "status")), FieldErrors(view.behaviours)
    known, whole, installed = schemas_for(document, view)
    unknown: list[_UnknownField] = []
    found = places(document, known) if known else described_places(document, view)
    for path, value, place in found:
        if not value:
            continue
        if place.format:
            unknown += _check_built_in(path, value, place, view, errors)
        elif place.properties and not place.preserves_unknown_fields:
            for name in (name for name in value if name not in place.properties):
                meant = _misspelt(name, place)
                unknown.append(_UnknownField(f"{path}.{name}".removeprefix("."), meant, bool(meant or whole)))
    if installed:
        document, pruned = pruned_and_defaulted(document, installed)
        unknown = [field for field in unknown if not _declares(installed, field.path)]
        unknown = [field._replace(is_refused=field.is_refused or field.path in pruned) for field in unknown]
    if whole:
        from podplan.admission.custom.validation import causes_against

        errors += causes_against(document, whole)
    # A snapshot has a digest for the name of a field that podplan does not read.
    return [field for field in unknown if not DIGEST.search(field.path)], errors


def check(document: Json, old: Json | None, view: ClusterView, *, strict: bool) -> None:
    """Raise ApiError for a fault that `old` does not have too. Unless `strict`, an unknown field is only a warning."""
    unknown, errors = _faults(document, view)
    causes = list(errors)
    if old and (unknown or causes):
        old_unknown, old_causes = _faults(old, view)
        unknown = [field for field in unknown if field not in old_unknown]
        causes = [cause for cause in causes if cause not in old_causes]
    if strict and (refused := {field.path: field.message for field in unknown if field.is_refused}):
        raise schema_mismatches.unknown_fields_error(document, refused)
    if causes:
        raise refusals.invalid(document, causes)
    for field in unknown:
        subject = f"{document['kind']}/{document['metadata'].get('name', '')}"
        view.warnings.add(f"unknown field {refusals.shown(field.path)} is ignored", subject)
