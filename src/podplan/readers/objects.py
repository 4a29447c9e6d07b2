"""Finds the Kubernetes objects in a file, as plain JSON. Flattens lists, and refuses what is not an object."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from msgspec import Raw

from podplan.model.documents import Json, Origin
from podplan.model.errors import InputError, LimitError
from podplan.model.limits import MIB
from podplan.model.warnings import Warnings
from podplan.readers import json
from podplan.readers.format_hints import USE_KUBECTL_GET
from podplan.readers.pagination import PageTracker
from podplan.readers.quoting import did_you_mean, printable, quoted
from podplan.readers.source_map import Location
from podplan.readers.sources import InputFile

LocatedValue = tuple[Any, Location]


class TypeMeta(NamedTuple):
    """An object's apiVersion and kind."""

    api_version: str
    kind: str


NO_TYPE = TypeMeta("", "")

_MAX_JSON_RETRIED_AS_YAML = 16 * MIB
_KUSTOMIZATION = "this is a kustomization; render it first: kubectl kustomize FOLDER | podplan place -f -"
_CHART = "this describes a Helm chart; render it first: helm template FOLDER | podplan place -f -"
_NOT_OBJECTS = {
    ("v1", "Config"): "this is a kubeconfig, not a dump or a manifest",
    ("v1", "Status"): "this is an error that the API server sent, not a dump or a manifest",
    ("meta.k8s.io/v1", "Table"): f"this is a table; {USE_KUBECTL_GET}",
    ("kustomize.config.k8s.io/v1beta1", "Kustomization"): _KUSTOMIZATION,
    ("kustomize.config.k8s.io/v1alpha1", "Component"): _KUSTOMIZATION,
}


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause the garbage collector. Reading makes millions of objects and no cycles, and would take twice as long."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def top_level_values(file: InputFile, warnings: Warnings) -> Iterable[LocatedValue]:
    """Return the documents of a YAML file, or the top-level values of a JSON file."""
    if not json.looks_like_json(file):
        return _yaml_documents(file, warnings)
    try:
        return json.with_locations(json.decode_all(file), file)
    except json.DECODE_ERRORS as error:
        return retry_as_yaml(error, file, warnings)


def retry_as_yaml(error: Exception, file: InputFile, warnings: Warnings) -> list[LocatedValue]:
    """Read a file that failed as JSON as YAML, as kubectl does. YAML allows unquoted keys, trailing commas and `---`.

    If that fails too, raise the error of the format that the file seems to be in.
    """
    json_error = json.syntax_error(error, file)
    if len(file.data) > _MAX_JSON_RETRIED_AS_YAML or not isinstance(json_error, json.MaybeYamlError):
        raise json_error from None
    try:
        return list(_yaml_documents(file, warnings))
    except InputError as yaml_error:
        if not isinstance(yaml_error, LimitError) and file.data[:].lstrip(b"{[ \t\r\n").startswith(b'"'):
            raise json_error from None
        raise


def _yaml_documents(file: InputFile, warnings: Warnings) -> Iterator[LocatedValue]:
    from podplan.readers.yaml import YamlReader  # JSON input does not pay for importing PyYAML

    return YamlReader(file, warnings).documents()


def is_single_object(api_version: str, kind: str) -> bool:
    """Return True if this type is that of one API object, and not of a list, a kubeconfig or the like."""
    return bool(api_version and kind) and not kind.endswith("List") and (api_version, kind) not in _NOT_OBJECTS


def is_list(api_version: str, kind: str, *, has_items: bool) -> bool:
    """Return True for a list of objects. A custom resource may have a field `items` and be no list."""
    return kind == "List" or (has_items and (kind.endswith("List") or api_version == "v1"))


def flatten(
    value: Any, location: Location, pages: PageTracker, default_type: TypeMeta = NO_TYPE
) -> Iterator[tuple[Any, Location, TypeMeta]]:
    """Yield each object in a value, with its location and type, and record each list in `pages`.

    An object that does not state its type gets `default_type`, because the API server leaves the type out of the items
    of a PodList. Undecoded JSON (`Raw`) is yielded as it is, with that default.
    """
    if isinstance(value, Raw):
        yield value, location, default_type
        return
    if isinstance(value, dict):
        if default_type != NO_TYPE:
            value = {"apiVersion": default_type.api_version, "kind": default_type.kind} | value
        api_version, kind = type_meta = _type_of(value, location)
        if not is_list(api_version, kind, has_items="items" in value):
            yield value, location, type_meta
            return
        items = _items_of(value, location)
        pages.add(value, len(items), location)
        location = location.child("items")
        default_type = NO_TYPE if kind == "List" else TypeMeta(api_version, kind.removesuffix("List"))
    elif isinstance(value, list):  # as `jq .items` prints
        items = value
    else:
        cause = "this is text or a number, not a Kubernetes object with an apiVersion and a kind"
        raise InputError(cause, location.origin)
    for index, item in enumerate(items):
        if item is not None:
            yield from flatten(item, location.child(index), pages, default_type)


def _items_of(document: Json, location: Location) -> list[Any]:
    unknown = sorted(document.keys() - {"apiVersion", "kind", "metadata"})
    if unknown and "items" not in document:
        cause = f"a List has no field {quoted(unknown[0])}; {did_you_mean(unknown[0], ['items'])}"
        raise InputError(cause, location.child(unknown[0]).origin)
    items = document.get("items")
    if items is not None and not isinstance(items, list):
        raise InputError("items must be a list", location.locate("items"))
    return items or []


def _type_of(document: Json, location: Location) -> TypeMeta:
    api_version, kind = document.get("apiVersion"), document.get("kind")
    if not (api_version and kind and isinstance(api_version, str) and isinstance(kind, str)):
        raise _missing_type_error(document, location)
    if (api_version, kind) in _NOT_OBJECTS:
        raise InputError(_NOT_OBJECTS[api_version, kind], location.origin)
    return TypeMeta(api_version, kind)


def _missing_type_error(document: Json, location: Location) -> InputError:
    """Return the error that best explains why a document has no usable apiVersion or kind."""
    if "kind" not in document:
        if "items" in document:
            return InputError("the dump is truncated: its closing `kind: List` is missing", location.origin)
        if document.get("apiVersion") in ("v1", "v2") and "name" in document and "version" in document:
            return InputError(_CHART, location.origin)
    missing = [field for field in ("apiVersion", "kind") if not document.get(field)]
    if not missing:
        field = "kind" if isinstance(document["apiVersion"], str) else "apiVersion"
        return InputError(f"{field} must be a string", location.locate(field))
    for key in document:
        for field in missing:
            if key != field and key.lower().replace("_", "").strip() == field.lower():
                return InputError(f"{quoted(key)} must be spelt {field}", location.child(key).origin)
    if len(missing) == 2:
        return InputError("this is not a Kubernetes object: it has no apiVersion and no kind", location.origin)
    return InputError(f"this object has no {missing[0]}", location.origin)


def title_of(document: Json) -> str:
    """Return `Pod shop/web`, for a message. The document's metadata may be malformed."""
    metadata = document.get("metadata")
    words = [metadata.get(field) for field in ("namespace", "name")] if isinstance(metadata, dict) else []
    key = "/".join(word for word in words if word and isinstance(word, str))
    return printable(f"{document['kind']} {key}".strip())


def report_empty_files(empty: list[str], file_count: int, warnings: Warnings) -> None:
    """Warn of each empty file. If all are empty, raise InputError: that is what a failed command leaves in a pipe."""
    if empty and len(empty) == file_count:
        raise InputError("there is no Kubernetes object here: it is empty, or has only comments", Origin(empty[0]))
    for name in empty:
        warnings.add("a file is empty, or has only comments", name)
