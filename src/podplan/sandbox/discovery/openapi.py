"""OpenAPI v3 documents, built from the schema table.

kubectl reads them to explain fields, to compute patches, and to learn that the server validates fields itself.
"""

import tomllib
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from podplan.model import schema
from podplan.model.documents import Json
from podplan.model.schema import LIST_OF, MAP_OF, Field, Resource
from podplan.model.versions import Behaviours
from podplan.printers.presentation import git_version
from podplan.sandbox.discovery.catalog import DefinedResource, ResourceCatalog
from podplan.sandbox.discovery.field_notes import gated_values, notes
from podplan.sandbox.responses import without_empty

_COMPONENTS = "#/components/schemas/"
_SCALARS = {
    "string": {"type": "string"},
    "boolean": {"type": "boolean"},
    "byte": {"type": "string", "format": "byte"},
    "int32": {"type": "integer", "format": "int32"},
    "int64": {"type": "integer", "format": "int64"},
    "double": {"type": "number", "format": "double"},
}
_PATCH_TYPES = ("apply-patch+yaml", "json-patch+json", "merge-patch+json", "strategic-merge-patch+json")
_HEAD = {"apiVersion": "string", "kind": "string", "metadata": "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}


@cache
def _descriptions() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("descriptions.toml").read_text(encoding="utf-8"))


class _Components(dict[str, Json]):
    """The definitions of one document, as they are in one cluster."""

    def __init__(self, behaviours: Behaviours) -> None:
        self.behaviours = behaviours


def _root(api_version: str) -> str:
    return "api/v1" if api_version == "v1" else f"apis/{api_version}"


def index(catalog: ResourceCatalog) -> Json:
    """Return the document at `/openapi/v3`, which lists the others."""
    roots = map(_root, catalog.api_versions())
    return {"paths": {root: {"serverRelativeURL": f"/openapi/v3/{root}"} for root in roots}}


def _schema_of(name: str, components: _Components) -> Json:
    """Return the schema of a type, and add the definitions that it refers to to `components`."""
    if name.startswith(LIST_OF):
        return {"type": "array", "items": _schema_of(name.removeprefix(LIST_OF), components)}
    if name.startswith(MAP_OF):
        return {"type": "object", "additionalProperties": _schema_of(name.removeprefix(MAP_OF), components)}
    if name in _SCALARS:
        return _SCALARS[name]
    if name not in components:
        components[name] = {}  # a type may hold itself
        components[name] = _definition(name, components)
    return {"allOf": [{"$ref": _COMPONENTS + name}]}


def _property(field: Field, description: str, components: _Components) -> Json:
    optional = {
        "description": description,
        "enum": field.enum,
        "x-kubernetes-list-type": field.list_type,
        "x-kubernetes-list-map-keys": field.list_map_keys,
        "x-kubernetes-map-type": field.map_type,
        "x-kubernetes-patch-merge-key": field.merge_key,
        "x-kubernetes-patch-strategy": field.patch_strategy,
    }
    described = _schema_of(field.type, components) | without_empty(optional)
    if field.default is not None:
        described["default"] = field.default
    return described


def _definition(name: str, components: _Components) -> Json:
    definition, descriptions = schema.definition(name), _descriptions().get(name.rpartition(".")[2], {})
    if definition.openapi is not None:
        return definition.openapi
    behaviours = components.behaviours
    fields = {key: field for key, field in definition.fields.items() if field.exists_in(behaviours.version.minor)}
    optional = {
        "description": descriptions.get("_"),
        "required": [key for key, field in fields.items() if field.required],
        "x-kubernetes-group-version-kind": [{"group": g, "version": v, "kind": k} for g, v, k in definition.kinds],
        "x-kubernetes-map-type": definition.map_type,
    }
    properties = {}
    for key, field in fields.items():
        description = " ".join(filter(None, (descriptions.get(key), *notes(name, key, field, behaviours))))
        with_values = replace(field, enum=field.enum + gated_values(name, key, behaviours))
        properties[key] = _property(with_values, description, components)
    return {"type": "object", "properties": properties} | without_empty(optional)


def _paths(resource: Resource, components: _Components) -> Json:
    """Return the resource's operations by path, and add its definition to `components`."""
    gvk = {"group": resource.group, "version": resource.version, "kind": resource.kind}
    patch_types: tuple[str, ...] = _PATCH_TYPES
    if isinstance(resource, DefinedResource):
        name = ".".join([*reversed(resource.group.split(".")), resource.version, resource.kind])
        given = resource.defined.schema.get("openAPIV3Schema") or {"type": "object"}
        properties = given.get("properties", {}) | {key: _schema_of(kind, components) for key, kind in _HEAD.items()}
        components[name] = given | {"properties": properties, "x-kubernetes-group-version-kind": [gvk]}
        patch_types = _PATCH_TYPES[:-1]
    else:
        name = resource.type
        _schema_of(name, components)
    content = {"application/json": {"schema": {"$ref": _COMPONENTS + name}}}
    queries = [{"name": query, "in": "query", "schema": {"type": "string"}} for query in ("dryRun", "fieldValidation")]
    reading = {"x-kubernetes-group-version-kind": gvk, "responses": {"200": {"description": "OK", "content": content}}}
    writing = reading | {"parameters": queries, "requestBody": {"content": content}}
    patching = writing | {"requestBody": {"content": {f"application/{kind}": {} for kind in patch_types}}}
    scope = "/namespaces/{namespace}" if resource.namespaced else ""
    collection = f"/{_root(resource.api_version)}{scope}/{resource.plural}"
    paths: Json = {}
    for verb, path, method, operation in (
        ("create", collection, "post", writing),
        ("get", f"{collection}/{{name}}", "get", reading),
        ("update", f"{collection}/{{name}}", "put", writing),
        ("patch", f"{collection}/{{name}}", "patch", patching),
    ):
        if verb in resource.verbs:
            paths.setdefault(path, {})[method] = operation
    return paths


def document(resources: list[Resource], behaviours: Behaviours) -> Json:
    """Return the document of one API version's resources."""
    components = _Components(behaviours)
    paths = {path: item for resource in resources for path, item in _paths(resource, components).items()}
    info = {"title": "Kubernetes", "version": git_version(behaviours.version)}
    return {"openapi": "3.0.0", "info": info, "paths": paths, "components": {"schemas": components}}
