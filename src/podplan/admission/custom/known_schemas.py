"""Finds what is known of a custom resource's schema. tools/generate_custom_schemas.py writes schemas.json.

In these schemas, a `format` names the built-in type that a value has, and its `properties` are then the fields that
the operator has added to that type. A field that podplan does not read has an empty schema.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from podplan.admission.custom.structural_schema import StructuralSchema, structural
from podplan.model import paths
from podplan.model.base import Object, Part
from podplan.model.custom_kinds import DEFINITIONS, DescribedPods, WorkloadAdapter
from podplan.model.documents import Json, group_kind
from podplan.model.schema import LIST_OF
from podplan.model.view import ClusterView

_CORE = "io.k8s.api.core.v1."
_TEMPLATE = f"{_CORE}Pod"  # some operators take a whole Pod as a template


class _Kind(Part, frozen=True):
    definition: str
    """The name of its CustomResourceDefinition."""
    is_whole: bool
    versions: dict[str, StructuralSchema]


class _Definition(Object, frozen=True):
    """Names the kind for `ClusterView.get`. Only its document is read."""

    KIND = DEFINITIONS


class Schemas(NamedTuple):
    """The schemas that apply to one resource."""

    known: StructuralSchema | None = None
    """podplan's own, for the resource's version or else for the newest."""
    rules: StructuralSchema | None = None
    """The one that values must obey: the installed one, or else podplan's own unless the version is new."""
    is_whole: bool = False
    """Whether `rules` lists every field that the resource may have. An operator gains fields with every release."""
    installed: StructuralSchema | None = None
    """That of the cluster's own CustomResourceDefinition, which may be newer."""
    versions: dict[str, StructuralSchema] = {}
    """podplan's own, by version."""


@cache
def _table() -> dict[str, msgspec.Raw]:
    return msgspec.json.decode(Path(__file__).with_name("schemas.json").read_bytes(), type=dict[str, msgspec.Raw])


@cache
def _kind(name: str) -> _Kind | None:
    return msgspec.json.decode(_table()[name], type=_Kind) if name in _table() else None


def schemas_for(document: Json, view: ClusterView) -> Schemas:
    """Return the schemas of a resource. There are none if podplan does not read its kind."""
    kind = _kind(group_kind(document["apiVersion"], document["kind"]))
    if kind is None:
        return Schemas()
    version, installed = document["apiVersion"].rpartition("/")[2], None
    if definition := view.get(_Definition, "", kind.definition):
        path = f'.spec.versions[?(@.name=="{version}")].schema.openAPIV3Schema'
        installed = structural(paths.at(msgspec.json.decode(definition.document), path))
    known = kind.versions.get(version)
    rules, newest = installed or known, [*kind.versions.values()][-1]
    return Schemas(known or newest, rules, kind.is_whole and rules is not None, installed, kind.versions)


def places(value: Any, schema: StructuralSchema, path: str = "") -> Iterator[tuple[str, Any, StructuralSchema]]:
    """Yield the path, value and schema of each object in a document, and of each value of a built-in type."""
    if schema.format or isinstance(value, dict):
        yield path, value, schema
    if isinstance(value, list) and schema.items:
        for index, item in enumerate(value):
            yield from places(item, schema.items, f"{path}[{index}]")
    elif isinstance(value, dict) and not schema.format:
        for name, inner in schema.properties.items():
            if name in value:
                yield from places(value[name], inner, f"{path}.{name}".removeprefix("."))


def _described_types(document: Json, pods: DescribedPods) -> Iterator[tuple[str, str]]:
    """Yield the path and type of each value that one set of a WorkloadAdapter names."""
    holders = [""]
    if pods.for_each:
        count = len(paths.every(document, f"{pods.for_each}[*]"))
        holders = [f"{pods.for_each}[{index}]" for index in range(count)]
    for path, type_name in (
        (pods.template, _TEMPLATE),
        (pods.resources, f"{_CORE}ResourceRequirements"),
        (pods.affinity, f"{_CORE}Affinity"),
        (pods.tolerations, f"{LIST_OF}{_CORE}Toleration"),
    ):
        yield from ((holder + path, type_name) for holder in holders if path)


def described_places(document: Json, view: ClusterView) -> Iterator[tuple[str, Any, StructuralSchema]]:
    """Like `places`, for a kind with no schema: yield what its WorkloadAdapter names, or else its pod template."""
    kind = group_kind(document["apiVersion"], document["kind"])
    typed = []
    if description := next((each for each in view.all(WorkloadAdapter) if each.described_kind == kind), None):
        typed = [each for pods in description.spec.pods for each in _described_types(document, pods)]
    elif paths.every(document, ".spec.replicas") and paths.every(document, ".spec.template.spec.containers"):
        typed = [(".spec.template", _TEMPLATE)]
    for path, type_name in typed:
        yield path[1:], paths.at(document, path), StructuralSchema(format=type_name, preserves_unknown_fields=True)
