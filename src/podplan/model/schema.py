"""Kubernetes' built-in resources and the fields of their types, as kube-apiserver publishes them.

The facts are in schema.json, which tools/generate_schema.py writes. A type is decoded when first asked for.
"""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, json

from podplan.model.custom_kinds import plural_of
from podplan.model.documents import group_kind

LIST_OF, MAP_OF = "[]", "map[string]"


class Subresource(Struct, frozen=True):
    """A subresource, such as `scale`. `group` and `version` are its kind's, and empty if they are the parent's."""

    name: str
    kind: str
    verbs: tuple[str, ...]
    group: str = ""
    version: str = ""


class Resource(Struct, frozen=True, kw_only=True, rename="camel"):
    """An API resource, as discovery lists it."""

    group: str
    version: str
    kind: str
    plural: str
    singular: str
    namespaced: bool
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    verbs: tuple[str, ...] = ()
    subresources: tuple[Subresource, ...] = ()
    type: str = ""
    """The OpenAPI name of its type, for `definition`."""

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def group_kind(self) -> str:
        return group_kind(self.api_version, self.kind)

    @property
    def qualified(self) -> str:
        """The plural with its group: `pods`, `deployments.apps`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural


class Field(Struct, frozen=True, rename="camel"):
    """One field of a type, with the OpenAPI extensions that say how it is defaulted and patched."""

    type: str
    """`string`, `byte`, `boolean`, `int32`, `int64`, `double` or a definition's name, after any LIST_OF and MAP_OF."""
    required: bool = False
    default: Any = None
    """OpenAPI's default. A zero or `{}` here marks a field that Go writes even when it is unset."""
    omit_zero: bool = False
    """Whether `""`, `0` or `false` means the same as absence."""
    enum: tuple[str, ...] = ()
    list_type: str = ""
    list_map_keys: tuple[str, ...] = ()
    map_type: str = ""
    merge_key: str = ""
    patch_strategy: str = ""


class Definition(Struct, frozen=True, rename="camel"):
    """One type of the OpenAPI document."""

    fields: dict[str, Field] = {}
    openapi: dict[str, Any] | None = None
    """The whole schema of a type that has no fields, such as Quantity."""
    kinds: tuple[tuple[str, str, str], ...] = ()
    """Group, version and kind."""
    map_type: str = ""


class _SchemaTable(Struct):
    resources: tuple[Resource, ...]
    types: dict[str, Raw]


@cache
def _table() -> _SchemaTable:
    return json.decode(Path(__file__).with_name("schema.json").read_bytes(), type=_SchemaTable)


def resources() -> tuple[Resource, ...]:
    """Return the built-in resources in discovery's order, which puts preferred groups and versions first."""
    return _table().resources


@cache
def _by_kind() -> dict[tuple[str, str], Resource]:
    return {(resource.api_version, resource.kind): resource for resource in resources()}


def resource_for(api_version: str, kind: str) -> Resource | None:
    """Return the built-in resource of a kind, or None for a custom or unknown kind."""
    return _by_kind().get((api_version, kind))


def resource_name(api_version: str, kind: str) -> str:
    """Return a name such as `deployments.apps`, as errors and quotas use it. For a custom kind it is a guess."""
    resource = resource_for(api_version, kind)
    return resource.qualified if resource else group_kind(api_version, plural_of(kind))


@lru_cache(maxsize=256)
def resource_named(word: str) -> Resource | None:
    """Return the resource that kubectl finds for `deploy`, `Deployment`, `deployments.apps` or the like."""
    name, _, qualifier = word.lower().partition(".")
    named = [r for r in resources() if name in (r.plural, r.singular, r.kind.lower(), *r.short_names)]
    exact = (r for r in named if qualifier in (r.group, f"{r.version}.{r.group}"))
    abbreviated = (r for r in named if r.group.startswith(qualifier))
    return next(exact, None) or next(abbreviated, None)


def definition_names() -> list[str]:
    return list(_table().types)


@cache
def definition(name: str) -> Definition:
    """Return the type with this OpenAPI name, such as `io.k8s.api.core.v1.PodSpec`."""
    return json.decode(_table().types[name], type=Definition)
