"""Refuses a custom resource whose fields are misspelt, missing or malformed, as far as podplan knows its schema.

An operator gains fields with every release, so one that is unknown and resembles no known field only causes a warning.
"""

from typing import Any, NamedTuple

from podplan.admission import refusals, schema_mismatches
from podplan.admission.custom.known_schemas import Schemas, described_places, places, schemas_for
from podplan.admission.custom.structural_schema import StructuralSchema, pruned_and_defaulted
from podplan.admission.decoding import decode_items
from podplan.admission.refusals import FieldErrors
from podplan.admission.validation import metadata, placement
from podplan.model import schema
from podplan.model.documents import DIGEST, Json, without, without_nulls
from podplan.model.schema import LIST_OF, MAP_OF
from podplan.model.view import ClusterView
from podplan.model.words import near_miss

_RULES = {
    "io.k8s.apimachinery.pkg.apis.meta.v1.LabelSelector": metadata.check_selector,
    "io.k8s.api.core.v1.NodeSelector": placement.check_node_selector,
    "io.k8s.api.core.v1.Affinity": placement.check_affinity,
}
_IF_NEWER = "if your version has it, give its CustomResourceDefinition with -c"
_KUBECTL_REFUSES = "kubectl refuses it, unless your CustomResourceDefinition is newer than podplan knows"


class _UnknownField(NamedTuple):
    path: str
    advice: str
    is_refused: bool
    is_preserved: bool = False
    """Whether the API server may keep it, so that kubectl does not complain."""

    @property
    def warning(self) -> str:
        field = f"unknown field {refusals.shown(self.path)}"
        if self.advice:
            field += f" ({self.advice})"
        return f"{field} is ignored" if self.is_preserved or self.is_refused else f"{field}: {_KUBECTL_REFUSES}"


def _did_you_mean(meant: str | None) -> str:
    return f'did you mean "{meant}"?' if meant else ""


def _refusals(unknown: list[_UnknownField]) -> dict[str, str]:
    """Return the message for each refused field, by its path. Fields with the same advice share one."""
    refused = [field for field in unknown if field.is_refused]
    messages = {}
    for field in refused:
        alike = [refusals.shown(other.path) for other in refused if other.advice == field.advice]
        noun = "field" if len(alike) == 1 else "fields"
        messages[field.path] = f"unknown {noun} {', '.join(alike)} ({field.advice or _IF_NEWER})"
    return messages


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
            field_path, is_refused = path + where.removeprefix("[0]"), bool(meant) or not may_have_others
            unknown.append(_UnknownField(field_path, _did_you_mean(meant), is_refused, place.preserves_unknown_fields))
    return unknown


def _declares(root: StructuralSchema, path: str) -> bool:
    """Return True if a schema has a field, given by a path such as `spec.taints[0].key`."""
    place: StructuralSchema | None = root
    for step in path.split("."):
        name, bracket, _ = step.partition("[")
        place = place.of_field(name) if place else None
        if place and bracket:
            place = place.items
    return place is not None


def _unknown_field(name: str, parent_path: str, parent: StructuralSchema, schemas: Schemas) -> _UnknownField:
    """Judge a field that its parent lacks. In an operator's kind, only a near miss of one that is read is refused."""
    path, meant = f"{parent_path}.{name}".removeprefix("."), near_miss(name, parent.properties)
    is_refused = schemas.is_whole or (meant is not None and parent.properties[meant] != StructuralSchema())
    if name == "replicas" and not is_refused:  # its near miss in CloudNativePG, `replica`, is no number
        meant = next((count for count in ("instances", "count") if count in parent.properties), meant)
    if versions := [version for version, root in schemas.versions.items() if _declares(root, path)]:
        return _UnknownField(path, f"found only in API version {' and '.join(versions)}", is_refused)
    return _UnknownField(path, _did_you_mean(meant), is_refused)


def _faults(document: Json, schemas: Schemas, view: ClusterView) -> tuple[list[_UnknownField], FieldErrors]:
    """Return a resource's unknown fields, and the errors in its other fields."""
    document, errors = without_nulls(without(document, "status")), FieldErrors(view.behaviours)
    unknown: list[_UnknownField] = []
    found = places(document, schemas.known) if schemas.known else described_places(document, view)
    for path, value, place in found:
        if not value:
            continue
        if place.format:
            unknown += _check_built_in(path, value, place, view, errors)
        elif place.properties and not place.preserves_unknown_fields:
            unknown += (_unknown_field(name, path, place, schemas) for name in value if name not in place.properties)
    if schemas.installed:
        document, pruned = pruned_and_defaulted(document, schemas.installed)
        unknown = [field for field in unknown if not _declares(schemas.installed, field.path)]
        unknown = [field._replace(is_refused=field.is_refused or field.path in pruned) for field in unknown]
    if schemas.rules:
        from podplan.admission.custom.validation import causes_against

        reported = {cause.field for cause in errors}
        causes = causes_against(document, schemas.rules, with_advice=True)
        if schemas.installed and schemas.known and not schemas.is_whole:
            # An operator's webhook may fill in what its definition requires, so both schemas must object.
            certain = {cause.field for cause in causes_against(document, schemas.known)}
            causes = [cause for cause in causes if cause.field in certain]
        errors += (cause for cause in causes if cause.field not in reported)
    # A snapshot has a digest for the name of a field that podplan does not read.
    return [field for field in unknown if not DIGEST.search(field.path)], errors


def check(document: Json, old: Json | None, view: ClusterView, *, strict: bool) -> None:
    """Raise ApiError for a fault that `old` does not have too. Unless `strict`, an unknown field is only a warning."""
    schemas, api_version = schemas_for(document, view), document["apiVersion"]
    unknown, errors = _faults(document, schemas, view)
    causes = list(errors)
    if old and (unknown or causes):
        old_unknown, old_causes = _faults(old, schemas_for(old, view), view)
        unknown = [field for field in unknown if field not in old_unknown]
        causes = [cause for cause in causes if cause not in old_causes]
    if strict and (refused := _refusals(unknown)):
        raise schema_mismatches.unknown_fields_error(document, refused)
    if causes:
        raise refusals.invalid(document, causes)
    subject = f"{document['kind']}/{document['metadata'].get('name', '')}"
    for field in unknown:
        view.warnings.add(field.warning, subject)
    if schemas.known and not schemas.rules and (old is None or old["apiVersion"] != api_version):
        known = ", ".join(sorted(schemas.versions))
        view.warnings.add(f"unknown apiVersion {api_version} (podplan knows {known}): {_KUBECTL_REFUSES}", subject)
