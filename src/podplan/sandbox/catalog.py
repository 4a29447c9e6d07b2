"""The table of kinds: Kubernetes' own, and those that CustomResourceDefinitions add."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from podplan.admission import refusals
from podplan.cluster import deletion
from podplan.cluster.plane import Change, ControlPlane
from podplan.model import schema
from podplan.model.base import Object, Part
from podplan.model.custom_kinds import DEFINITIONS
from podplan.model.documents import Json
from podplan.model.schema import Resource, Subresource

_VERBS = ("delete", "deletecollection", "get", "list", "patch", "create", "update", "watch")
_SUBRESOURCE_VERBS = ("get", "patch", "update")


class PrinterColumn(Part, frozen=True):
    name: str = ""
    type: str = "string"
    priority: int = 0
    json_path: str = ""


class ScalePaths(Part, frozen=True):
    spec_replicas_path: str = ".spec.replicas"
    status_replicas_path: str = ".status.replicas"


class _Subresources(Part, frozen=True):
    status: Json | None = None
    scale: ScalePaths | None = None


class CustomVersion(Part, frozen=True):
    name: str = ""
    served: bool = False
    storage: bool = False
    schema: dict[str, Any] = {}
    subresources: _Subresources = _Subresources()
    additional_printer_columns: tuple[PrinterColumn, ...] = ()


class _Names(Part, frozen=True):
    kind: str = ""
    plural: str = ""
    singular: str = ""
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()


class _Spec(Part, frozen=True):
    group: str = ""
    scope: str = ""
    names: _Names = _Names()
    versions: tuple[CustomVersion, ...] = ()


class _Definition(Part, frozen=True):
    spec: _Spec = _Spec()


class CustomResource(Resource, frozen=True, kw_only=True):
    defined: CustomVersion


def _spec_of(definition: Object) -> _Spec:
    try:
        return msgspec.json.decode(definition.document, type=_Definition).spec
    except msgspec.ValidationError:  # a dump may hold anything
        return _Spec()


def _resources_of(spec: _Spec) -> Iterator[CustomResource]:
    names = spec.names
    for version in (version for version in spec.versions if version.served):
        subresources = []
        if version.subresources.status is not None:
            subresources.append(Subresource("status", names.kind, _SUBRESOURCE_VERBS))
        if version.subresources.scale:
            subresources.append(Subresource("scale", "Scale", _SUBRESOURCE_VERBS, "autoscaling", "v1"))
        yield CustomResource(
            group=spec.group,
            version=version.name,
            kind=names.kind,
            plural=names.plural,
            singular=names.singular or names.kind.lower(),
            namespaced=spec.scope != "Cluster",
            short_names=names.short_names,
            categories=names.categories,
            verbs=_VERBS,
            subresources=tuple(subresources),
            defined=version,
        )


def _maturity(resource: Resource) -> tuple[str, int, int, int]:
    """Sorts a group's versions as Kubernetes prefers them: v2, v1, v1beta2, v1alpha1, then any other."""
    parts = re.fullmatch(r"v([0-9]{1,9})(?:(beta|alpha)([0-9]{1,9}))?", resource.version)
    if parts is None:
        return resource.group, 3, 0, 0
    return resource.group, (None, "beta", "alpha").index(parts[2]), -int(parts[1]), -int(parts[3] or 0)


class Catalog:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._index()

    def _index(self) -> None:
        custom = (r for obj in self._plane.store.each(DEFINITIONS) for r in _resources_of(_spec_of(obj)))
        self._groups: dict[str, dict[str, Resource]] = {}
        for resource in (*schema.resources(), *sorted(custom, key=_maturity)):
            self._groups.setdefault(resource.api_version, {}).setdefault(resource.plural, resource)

    def api_versions(self) -> list[str]:
        """Preferred ones first."""
        return list(self._groups)

    def resources(self, api_version: str) -> list[Resource]:
        return list(self._groups.get(api_version, {}).values())

    def find(self, api_version: str, plural: str) -> Resource | None:
        return self._groups.get(api_version, {}).get(plural)

    def follow(self, changes: Sequence[Change]) -> None:
        """A definition that goes takes its objects with it."""
        touched = [c for c in changes if (obj := c.new or c.old) and obj.group_kind == DEFINITIONS]
        for spec in (_spec_of(change.old) for change in touched if change.old and not change.new):
            kind = f"{spec.names.kind}.{spec.group}"
            if all(resource.group_kind != kind for resource in schema.resources()):
                for obj in list(self._plane.store.each(kind)):
                    deletion.delete(self._plane, obj, "its definition was deleted")
        if touched:
            self._index()


def check_definition(definition: Object) -> None:
    """Refuses one that could not be served."""
    spec, faults = _spec_of(definition), refusals.Faults()
    if definition.name != f"{spec.names.plural}.{spec.group}":
        faults.invalid("metadata.name", definition.name, 'must be spec.names.plural+"."+spec.group')
    if "." not in spec.group:
        faults.invalid("spec.group", spec.group, "should be a domain with at least one dot")
    faults.check_stated_choice("spec.scope", spec.scope, ("Cluster", "Namespaced"))
    if sum(version.storage for version in spec.versions) != 1:
        names = [version.name for version in spec.versions]
        faults.invalid("spec.versions", names, "must have exactly one version marked as storage version")
    if not spec.names.kind:
        faults.required("spec.names.kind")
    if faults:
        head = {"apiVersion": definition.api_version, "kind": definition.kind, "metadata": {"name": definition.name}}
        raise refusals.invalid(head, faults)
