"""Kubernetes' built-in resources and the fields of their types, as kube-apiserver publishes them.

One version's facts are in schema.json, and how the others differ is in schema_versions.json; tools/ has their
generators. A type has the fields of all versions, and is decoded when first asked for.
"""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, json
from msgspec.structs import replace

from podplan.model.custom_kinds import plural_of
from podplan.model.documents import group_kind

LIST_OF, MAP_OF = "[]", "map[string]"


class _Versioned(Struct, frozen=True, kw_only=True):
    """Something that exists from Kubernetes 1.`since`, and is gone in 1.`until`. Zero stands for no such bound."""

    since: int = 0
    until: int = 0

    def exists_in(self, minor: int) -> bool:
        return self.since <= minor and (not self.until or minor < self.until)


class Subresource(Struct, frozen=True):
    """A subresource, such as `scale`. `group` and `version` are its kind's, and empty if they are the parent's."""

    name: str
    kind: str
    verbs: tuple[str, ...]
    group: str = ""
    version: str = ""


class Resource(_Versioned, frozen=True, kw_only=True, rename="camel"):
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
    gate: str = ""
    """The feature gate without which it is not served."""

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def group_kind(self) -> str:
        return group_kind(self.api_version, self.kind)

    @property
    def is_prerelease(self) -> bool:
        return "alpha" in self.version or "beta" in self.version

    @property
    def qualified(self) -> str:
        """The plural with its group: `pods`, `deployments.apps`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural


class Field(_Versioned, frozen=True, rename="camel"):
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
    gates: tuple[str, ...] = ()
    """The feature gates that must all be on, or kube-apiserver drops the field."""

    @property
    def is_versioned(self) -> bool:
        return bool(self.since or self.until or self.gates)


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
def _read(file: str) -> _SchemaTable:
    return json.decode(Path(__file__).with_name(file).read_bytes(), type=_SchemaTable)


def _table() -> _SchemaTable:
    return _read("schema.json")


def _differences() -> _SchemaTable:
    return _read("schema_versions.json")


def resources() -> tuple[Resource, ...]:
    """Return the stable resources in discovery's order, which puts preferred groups and versions first."""
    return _table().resources


@cache
def _by_kind() -> dict[tuple[str, str], Resource]:
    return {(resource.api_version, resource.kind): resource for resource in (*resources(), *_differences().resources)}


def resources_of(minor: int) -> list[Resource]:
    """Return every resource that Kubernetes 1.`minor` can serve: the stable ones, then beta and alpha, newest first."""
    known = [resource for resource in _by_kind().values() if resource.exists_in(minor)]
    early = sorted((one for one in known if one.is_prerelease), key=lambda one: one.version, reverse=True)
    return [one for one in known if not one.is_prerelease] + early


def resource_for(api_version: str, kind: str) -> Resource | None:
    """Return the built-in resource of a kind, in any version of Kubernetes, or None for a custom or unknown kind."""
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
    return list(_table().types | _differences().types)


@cache
def definition(name: str) -> Definition:
    """Return the type with this OpenAPI name, such as `io.k8s.api.core.v1.PodSpec`."""
    stable, changes = _table().types.get(name), _differences().types.get(name)
    if stable is None:
        return json.decode(_differences().types[name], type=Definition)
    found = json.decode(stable, type=Definition)
    if changes is None:
        return found
    return replace(found, fields=found.fields | json.decode(changes, type=Definition).fields)
