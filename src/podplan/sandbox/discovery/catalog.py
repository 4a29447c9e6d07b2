"""The resources that the API serves: Kubernetes' own, and those that CustomResourceDefinitions add."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import Any

import msgspec

from podplan.admission import refusals
from podplan.admission.custom.structural_schema import StructuralSchema, structural
from podplan.apiserver import deletion
from podplan.cluster.plane import ControlPlane, WatchEvent
from podplan.model import schema
from podplan.model.base import Object, Part
from podplan.model.custom_kinds import DEFINITIONS
from podplan.model.documents import Json
from podplan.model.kinds import OPTIONAL
from podplan.model.schema import Resource, Subresource
from podplan.model.versions import Behaviours
from podplan.printers.tables import PrinterColumn

_VERBS = ("delete", "deletecollection", "get", "list", "patch", "create", "update", "watch")
_SUBRESOURCE_VERBS = ("get", "patch", "update")


class ScalePaths(Part, frozen=True):
    """Where an object keeps the counts that its scale subresource shows."""

    spec_replicas_path: str = ".spec.replicas"
    status_replicas_path: str = ".status.replicas"


class _DefinitionSubresources(Part, frozen=True):
    status: Json | None = None
    scale: ScalePaths | None = None


class DefinitionVersion(Part, frozen=True):
    """One of a CustomResourceDefinition's `versions`."""

    name: str = ""
    served: bool = False
    storage: bool = False
    schema: dict[str, Any] = {}
    subresources: _DefinitionSubresources = _DefinitionSubresources()
    additional_printer_columns: tuple[PrinterColumn, ...] = ()


class _DefinitionNames(Part, frozen=True):
    kind: str = ""
    plural: str = ""
    singular: str = ""
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()


class _DefinitionSpec(Part, frozen=True):
    group: str = ""
    scope: str = ""
    names: _DefinitionNames = _DefinitionNames()
    versions: tuple[DefinitionVersion, ...] = ()


class _CustomResourceDefinition(Part, frozen=True):
    spec: _DefinitionSpec = _DefinitionSpec()


class DefinedResource(Resource, frozen=True, kw_only=True):
    """A resource that one version of a CustomResourceDefinition adds."""

    defined: DefinitionVersion


def schema_of(resource: Resource) -> StructuralSchema | None:
    """Return a custom resource's schema, if its definition has one."""
    return structural(resource.defined.schema.get("openAPIV3Schema")) if isinstance(resource, DefinedResource) else None


def _spec_of(definition: Object) -> _DefinitionSpec:
    try:
        return msgspec.json.decode(definition.document, type=_CustomResourceDefinition).spec
    except msgspec.ValidationError:  # a dump may hold anything
        return _DefinitionSpec()


def _resources_of(spec: _DefinitionSpec) -> Iterator[DefinedResource]:
    names = spec.names
    for version in spec.versions:
        if not version.served:
            continue
        subresources = []
        if version.subresources.status is not None:
            subresources.append(Subresource("status", names.kind, _SUBRESOURCE_VERBS))
        if version.subresources.scale:
            subresources.append(Subresource("scale", "Scale", _SUBRESOURCE_VERBS, "autoscaling", "v1"))
        yield DefinedResource(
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


def _version_priority(resource: Resource) -> tuple[str, int, int, int]:
    """Return a key that sorts a group's versions as Kubernetes does: v2, v1, v1beta2, v1alpha1, then any other."""
    parts = re.fullmatch(r"v([0-9]{1,9})(?:(beta|alpha)([0-9]{1,9}))?", resource.version)
    if parts is None:
        return resource.group, 3, 0, 0
    return resource.group, (None, "beta", "alpha").index(parts[2]), -int(parts[1]), -int(parts[3] or 0)


def _built_in(behaviours: Behaviours) -> Iterator[Resource]:
    """Yield the stable resources of a version and, for a kind whose gate is on and that has none, the latest one."""
    kinds = set()
    for resource in schema.resources_of(behaviours.version.minor):
        if resource.is_prerelease and (resource.group_kind in kinds or not resource.gate):
            continue
        if not behaviours.first_gate_off([resource.gate]):
            kinds.add(resource.group_kind)
            yield resource


def _without_definitions(plane: ControlPlane, defined: Container[str]) -> Iterator[DefinedResource]:
    """Yield the custom kinds that podplan reads and of which the dump has objects, but no definition."""
    for kind in OPTIONAL:
        some = next(iter(plane.store.list_kind(kind.group_kind)), None)
        if some and kind.group_kind not in defined and schema.resource_for(some.api_version, some.kind) is None:
            version = DefinitionVersion(name=some.api_version.rpartition("/")[2], served=True)
            names = _DefinitionNames(kind=kind.kind, plural=kind.plural)
            scope = "Namespaced" if some.namespace else "Cluster"
            yield from _resources_of(_DefinitionSpec(group=kind.group, scope=scope, names=names, versions=(version,)))


class ResourceCatalog:
    """The served resources, by API version and plural name."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self.behaviours = plane.behaviours
        self._index()

    def _index(self) -> None:
        defined = [r for obj in self._plane.store.list_kind(DEFINITIONS) for r in _resources_of(_spec_of(obj))]
        self._groups: dict[str, dict[str, Resource]] = {}
        custom = [*defined, *_without_definitions(self._plane, {resource.group_kind for resource in defined})]
        for resource in (*_built_in(self.behaviours), *sorted(custom, key=_version_priority)):
            self._groups.setdefault(resource.api_version, {}).setdefault(resource.plural, resource)

    def api_versions(self) -> list[str]:
        """Return every API version, with each group's preferred one first."""
        return list(self._groups)

    def resources(self, api_version: str) -> list[Resource]:
        return list(self._groups.get(api_version, {}).values())

    def find(self, api_version: str, plural: str) -> Resource | None:
        return self._groups.get(api_version, {}).get(plural)

    def on_changes(self, changes: Sequence[WatchEvent]) -> None:
        """Take in changes of CustomResourceDefinitions. Deleting one deletes its objects."""
        stale = False
        for change in changes:
            obj = change.new or change.old
            if obj and obj.group_kind == DEFINITIONS:
                stale = True
                if not change.new:
                    self._delete_objects_of(_spec_of(obj))
        if stale:
            self._index()

    def _delete_objects_of(self, spec: _DefinitionSpec) -> None:
        kind = f"{spec.names.kind}.{spec.group}"
        if all(resource.group_kind != kind for resource in schema.resources()):
            for obj in list(self._plane.store.list_kind(kind)):
                deletion.delete(self._plane, obj, "its definition was deleted")


def check_definition(definition: Object) -> None:
    """Raise a 422 for a CustomResourceDefinition that could not be served."""
    spec, faults = _spec_of(definition), refusals.FieldErrors()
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
