"""A file's values to Kubernetes objects, as plain JSON: lists are flattened, and what is no object is refused."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from podplan.intake import json_reader
from podplan.intake.diagnosis import USE_GET
from podplan.intake.places import Place
from podplan.intake.sources import Content
from podplan.intake.unpacking import check_utf8
from podplan.intake.wording import nearest, plain, quoted
from podplan.model.documents import Json, Origin
from podplan.model.errors import InputError
from podplan.model.limits import MIB
from podplan.model.warnings import Warnings

Found = tuple[Any, Place]
Head = tuple[str, str]
"""apiVersion and kind."""

NO_HEAD: Head = ("", "")

_KUSTOMIZATION = "this is a kustomization; render it first: kubectl kustomize FOLDER | podplan place -f -"
_CHART = "this describes a Helm chart; render it first: helm template FOLDER | podplan place -f -"
_NOT_OBJECTS = {
    ("v1", "Config"): "this is a kubeconfig, not a dump or a manifest",
    ("v1", "Status"): "this is an error that the API server sent, not a dump or a manifest",
    ("meta.k8s.io/v1", "Table"): f"this is a table; {USE_GET}",
    ("kustomize.config.k8s.io/v1beta1", "Kustomization"): _KUSTOMIZATION,
    ("kustomize.config.k8s.io/v1alpha1", "Component"): _KUSTOMIZATION,
}


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes millions of objects and no cycles, so looking for cycles would only double its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def values_in(content: Content, warnings: Warnings) -> Iterable[Found]:
    """The documents of a YAML file, or the top values of a JSON file."""
    if not json_reader.looks_like_json(content):
        return _yaml_values(content, warnings)
    try:
        place = json_reader.place_of(content)
        return [(value, place.inside(index)) for index, value in enumerate(json_reader.decode_all(content))]
    except json_reader.FAULTS as error:
        return values_in_broken_json(error, content, warnings)


def values_in_broken_json(error: Exception, content: Content, warnings: Warnings) -> list[Found]:
    """Like kubectl, tries YAML, which allows unquoted keys, trailing commas and `---`."""
    fault = json_reader.syntax_error(error, content)
    if len(content.data) > 16 * MIB or not fault.cause.startswith("this is not valid"):
        raise fault from None
    check_utf8(content.data[:], content.name)
    try:
        return list(_yaml_values(content, warnings))
    except InputError as yaml_fault:
        quotes_its_keys = b'"' in content.data[:].lstrip(b"{[ \t\r\n")[:1]
        raise (fault if quotes_its_keys else yaml_fault) from None


def _yaml_values(content: Content, warnings: Warnings) -> Iterator[Found]:
    from podplan.intake.yaml_reader import Reader

    for value, lines in Reader(content.name, warnings).documents(content.data[:]):
        yield value, Place(content.name, lines)


def is_ordinary(api_version: str, kind: str) -> bool:
    """Whether an object with this head needs no second look."""
    return bool(api_version and kind) and not kind.endswith("List") and (api_version, kind) not in _NOT_OBJECTS


def is_list(api_version: str, kind: str, *, has_items: bool) -> bool:
    return kind == "List" or (has_items and (kind.endswith("List") or api_version == "v1"))


def item_head(api_version: str, list_kind: str) -> Head:
    """What the items of a list are, if they do not say: the API server leaves that out."""
    return (api_version, list_kind.removesuffix("List")) if list_kind != "List" else NO_HEAD


def objects_in(value: Any, place: Place, implied: Head = NO_HEAD) -> Iterator[tuple[Json, Place]]:
    """Each has a string for its apiVersion and kind."""
    if isinstance(value, list):  # `jq .items`
        yield from _items(value, place, implied)
        return
    if not isinstance(value, dict):
        raise InputError(
            "this is text or a number, not a Kubernetes object with an apiVersion and a kind", place.origin
        )
    if implied != NO_HEAD:
        value = {"apiVersion": implied[0], "kind": implied[1]} | value
    api_version, kind = head_of(value, place)
    if is_list(api_version, kind, has_items="items" in value):
        yield from _items(_items_of(value, place), place.inside("items"), item_head(api_version, kind))
    else:
        yield value, place


def _items(items: list[Any], place: Place, implied: Head) -> Iterator[tuple[Json, Place]]:
    for index, item in enumerate(items):
        if item is not None:
            yield from objects_in(item, place.inside(index), implied)


def _items_of(document: Json, place: Place) -> list[Any]:
    if "items" not in document and (unknown := sorted(document.keys() - {"apiVersion", "kind", "metadata"})):
        cause = f"a List has no field {quoted(unknown[0])}; {nearest(unknown[0], ['items'])}"
        raise InputError(cause, place.inside(unknown[0]).origin)
    items = document.get("items")
    if items is not None and not isinstance(items, list):
        raise InputError("items must be a list", place.locate("items"))
    return items or []


def head_of(document: Json, place: Place) -> Head:
    api_version, kind = document.get("apiVersion"), document.get("kind")
    if not (api_version and kind and isinstance(api_version, str) and isinstance(kind, str)):
        raise _headless(document, place)
    if (api_version, kind) in _NOT_OBJECTS:
        raise InputError(_NOT_OBJECTS[api_version, kind], place.origin)
    return api_version, kind


def _headless(document: Json, place: Place) -> InputError:
    if "kind" not in document:
        if "items" in document:
            return InputError("the dump is truncated: its closing `kind: List` is missing", place.origin)
        if document.get("apiVersion") in ("v1", "v2") and "name" in document and "version" in document:
            return InputError(_CHART, place.origin)
    missing = [field for field in ("apiVersion", "kind") if not document.get(field)]
    if not missing:
        field = "kind" if isinstance(document["apiVersion"], str) else "apiVersion"
        return InputError(f"{field} must be a string", place.locate(field))
    for key in document:
        for field in missing:
            if key != field and key.lower().replace("_", "").strip() == field.lower():
                return InputError(f"{quoted(key)} must be spelt {field}", place.inside(key).origin)
    if len(missing) == 2:
        return InputError("this is not a Kubernetes object: it has no apiVersion and no kind", place.origin)
    return InputError(f"this object has no {missing[0]}", place.origin)


def title_of(document: Json) -> str:
    """`Pod shop/web`, for a message."""
    metadata = document.get("metadata")
    words = [metadata.get(field) for field in ("namespace", "name")] if isinstance(metadata, dict) else []
    return plain(f"{document['kind']} {'/'.join(word for word in words if word and isinstance(word, str))}".strip())


def report_empty(empty: list[str], files: int, warnings: Warnings) -> None:
    """Nothing at all is an error, because it is what a failed command leaves in a pipe."""
    if empty and len(empty) == files:
        raise InputError("there is no Kubernetes object here: it is empty, or has only comments", Origin(empty[0]))
    for name in empty:
        warnings.add("a file is empty, or has only comments", name)
