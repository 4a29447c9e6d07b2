"""OpenAPI v3, made from the schema table. kubectl reads it to explain fields, to work out patches, and to learn that
the server checks fields itself."""

import tomllib
from functools import cache
from pathlib import Path

from podplan.model import schema
from podplan.model.documents import Json
from podplan.model.schema import LIST_OF, MAP_OF, Field, Resource
from podplan.sandbox.catalog import Catalog, CustomResource
from podplan.sandbox.protobuf import META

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
_HEAD = {"apiVersion": "string", "kind": "string", "metadata": f"{META}.ObjectMeta"}


@cache
def _descriptions() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("descriptions.toml").read_text(encoding="utf-8"))


def _root(api_version: str) -> str:
    return "api/v1" if api_version == "v1" else f"apis/{api_version}"


def index(catalog: Catalog) -> Json:
    roots = map(_root, catalog.api_versions())
    return {"paths": {root: {"serverRelativeURL": f"/openapi/v3/{root}"} for root in roots}}


def _type(name: str, components: Json) -> Json:
    """Adds the definitions that it refers to to `components`."""
    if name.startswith(LIST_OF):
        return {"type": "array", "items": _type(name.removeprefix(LIST_OF), components)}
    if name.startswith(MAP_OF):
        return {"type": "object", "additionalProperties": _type(name.removeprefix(MAP_OF), components)}
    if name in _SCALARS:
        return _SCALARS[name]
    if name not in components:
        components[name] = {}  # a type may hold itself
        components[name] = _definition(name, components)
    return {"allOf": [{"$ref": _COMPONENTS + name}]}


def _stated(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}


def _property(field: Field, description: str | None, components: Json) -> Json:
    optional = {
        "description": description,
        "enum": field.enum,
        "x-kubernetes-list-type": field.list_type,
        "x-kubernetes-list-map-keys": field.list_map_keys,
        "x-kubernetes-map-type": field.map_type,
        "x-kubernetes-patch-merge-key": field.merge_key,
        "x-kubernetes-patch-strategy": field.patch_strategy,
    }
    return (
        _type(field.type, components)
        | _stated(optional)
        | ({} if field.default is None else {"default": field.default})
    )


def _definition(name: str, components: Json) -> Json:
    definition, said = schema.definition(name), _descriptions().get(name.rpartition(".")[2], {})
    if definition.openapi is not None:
        return definition.openapi
    optional = {
        "description": said.get("_"),
        "required": [key for key, field in definition.fields.items() if field.required],
        "x-kubernetes-group-version-kind": [{"group": g, "version": v, "kind": k} for g, v, k in definition.kinds],
        "x-kubernetes-map-type": definition.map_type,
    }
    properties = {key: _property(field, said.get(key), components) for key, field in definition.fields.items()}
    return {"type": "object", "properties": properties} | _stated(optional)


def _paths(resource: Resource, components: Json) -> Json:
    gvk = {"group": resource.group, "version": resource.version, "kind": resource.kind}
    patch_types: tuple[str, ...] = _PATCH_TYPES
    if isinstance(resource, CustomResource):
        name = ".".join([*reversed(resource.group.split(".")), resource.version, resource.kind])
        given = resource.defined.schema.get("openAPIV3Schema") or {"type": "object"}
        properties = given.get("properties", {}) | {key: _type(kind, components) for key, kind in _HEAD.items()}
        components[name] = given | {"properties": properties, "x-kubernetes-group-version-kind": [gvk]}
        patch_types = _PATCH_TYPES[:-1]
    else:
        _type(name := resource.type, components)
    content = {"application/json": {"schema": {"$ref": _COMPONENTS + name}}}
    queries = [{"name": query, "in": "query", "schema": {"type": "string"}} for query in ("dryRun", "fieldValidation")]
    reading = {"x-kubernetes-group-version-kind": gvk, "responses": {"200": {"description": "OK", "content": content}}}
    writing = reading | {"parameters": queries, "requestBody": {"content": content}}
    patching = writing | {"requestBody": {"content": {f"application/{kind}": {} for kind in patch_types}}}
    collection = f"/{_root(resource.api_version)}{'/namespaces/{namespace}' * resource.namespaced}/{resource.plural}"
    paths = {
        collection: _stated({"post": "create" in resource.verbs and writing}),
        f"{collection}/{{name}}": _stated(
            {
                "get": "get" in resource.verbs and reading,
                "put": "update" in resource.verbs and writing,
                "patch": "patch" in resource.verbs and patching,
            }
        ),
    }
    return _stated(paths)


def document(resources: list[Resource], version: str) -> Json:
    components: Json = {}
    paths = {path: item for resource in resources for path, item in _paths(resource, components).items()}
    info = {"title": "Kubernetes", "version": version}
    return {"openapi": "3.0.0", "info": info, "paths": paths, "components": {"schemas": components}}
