"""Which writer has set which fields of each object, as a real cluster records in `managedFields`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from podplan.admission.refusals import shown
from podplan.apiserver import writes
from podplan.cluster.fields import EDITS
from podplan.cluster.plane import ControllerState, ControlPlane, WatchEvent
from podplan.cluster.rendering import render
from podplan.model.base import Object
from podplan.model.documents import Json, without, without_nulls
from podplan.sandbox.discovery.catalog import ResourceCatalog
from podplan.sandbox.rest.field_paths import FieldPath, MergeSchema, fields_of, merge_schema_of
from podplan.sandbox.rest.request import ResourceRequest


class FieldManager(NamedTuple):
    """A client that writes fields. As in Kubernetes, its applies and its other writes count as two managers."""

    name: str
    subresource: str = ""
    updated_in: str = ""
    """The API version of its creates, updates and patches. It is empty for its applies."""

    def __str__(self) -> str:
        subresource = f" with subresource {shown(self.subresource)}" if self.subresource else ""
        version = f" using {self.updated_in}" if self.updated_in else ""
        return shown(self.name) + subresource + version


FieldsByManager = dict[FieldManager, frozenset[FieldPath]]

_MANAGED = ControllerState[str, Mapping[FieldManager, frozenset[FieldPath] | None]]("fields by manager")
"""By an object's UID. None stands for all fields, so that an object that is only created costs nothing."""
_WRITERS = ControllerState[int, FieldManager | None]("writers through the API")
"""By resourceVersion, until the write is published. An apply, which records its own fields, has None."""

_SAVED_AS = "podplan.dev/field-managers"
"""The annotation that holds an object's managers in a saved sandbox. Clients never see it."""
_APPLIES_SAVED_AS = "podplan.dev/applied-by-managers"
"""The annotation of older saved sandboxes, which holds what each manager last applied."""
_MANAGED_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")
_OWN_NAME = "podplan"
"""The manager of what steps and controllers write."""


def managed_fields(document: Json, schema: MergeSchema) -> dict[FieldPath, Any]:
    """Return the fields of an object that a manager can own. The rest of the metadata is the server's."""
    body = without(document, "apiVersion", "kind", "metadata")
    metadata = document.get("metadata")
    if isinstance(metadata, dict) and (kept := {key: metadata[key] for key in _MANAGED_METADATA if key in metadata}):
        body["metadata"] = kept
    return fields_of(without_nulls(body), schema)


def managers_of(plane: ControlPlane, obj: Object, schema: MergeSchema) -> FieldsByManager:
    """Return the fields of each of an object's managers. Nobody manages those that came from a dump or from `-f`."""
    managed = {}
    for manager, paths in _MANAGED(plane).get(obj.uid, {}).items():
        if paths is None:
            paths = frozenset(managed_fields(without(render(plane, obj), "status"), schema))
        managed[manager] = paths
    return managed


def set_managers(plane: ControlPlane, uid: str, managed: FieldsByManager) -> None:
    _MANAGED(plane)[uid] = {manager: paths for manager, paths in managed.items() if paths}


def note_write(request: ResourceRequest, written: Object, *, is_apply: bool) -> None:
    """Remember who made a write, for `on_changes`."""
    name = request.query.get("fieldManager") or request.headers.get("user-agent", "").partition("/")[0] or "unknown"
    manager = FieldManager(name, request.subresource, request.resource.api_version)
    _WRITERS(request.plane)[written.version] = None if is_apply else manager


def _merge_schema(catalog: ResourceCatalog, obj: Object) -> MergeSchema:
    return merge_schema_of(next((each for each in catalog.resources(obj.api_version) if each.kind == obj.kind), None))


def _record_update(plane: ControlPlane, old: Object, new: Object, writer: FieldManager, schema: MergeSchema) -> None:
    """Give a writer the fields that it changed. Nobody keeps those that it removed."""
    documents = [render(plane, old), render(plane, new)]
    if writer.subresource != "status":
        documents = [without(document, "status") for document in documents]
    before, after = (managed_fields(document, schema) for document in documents)
    changed = {path for path, value in after.items() if path not in before or before[path] != value}
    lost = changed | (before.keys() - after.keys())
    managed = {manager: paths - lost for manager, paths in managers_of(plane, old, schema).items()}
    managed[writer] = managed.get(writer, frozenset()) | changed
    set_managers(plane, new.uid, managed)


def on_changes(plane: ControlPlane, changes: Sequence[WatchEvent], catalog: ResourceCatalog) -> None:
    """Record the fields that each write has set, unless it was an apply, and forget deleted objects."""
    managed, writers = _MANAGED(plane), _WRITERS(plane)
    for change in changes:
        old, new = change.old, change.new
        writer = None
        if change.version in writers:
            writer = writers.pop(change.version)
        elif old and old.uid in managed and not change.changed.isdisjoint(EDITS):
            writer = FieldManager(_OWN_NAME, updated_in=old.api_version)
        if old and new is None:
            managed.pop(old.uid, None)
        elif writer and old and new:
            _record_update(plane, old, new, writer, _merge_schema(catalog, new))
        elif writer and new:
            managed[new.uid] = {writer: None}


def annotate_for_saving(plane: ControlPlane, obj: Object, document: Json) -> None:
    """Add an object's managers to its document, for `restore` to read."""
    if managed := _MANAGED(plane).get(obj.uid):
        entries = [(manager, None if paths is None else sorted(paths)) for manager, paths in managed.items()]
        annotations = document["metadata"].get("annotations", {})
        document["metadata"]["annotations"] = annotations | {_SAVED_AS: msgspec.json.encode(entries).decode()}


def _from_applies(saved: str, schema: MergeSchema) -> FieldsByManager:
    """Return the managers in an older saved sandbox's annotation. Each owns the fields that it last applied."""
    managed = {}
    for key, applied in msgspec.json.decode(saved, type=dict[str, str]).items():
        name, _, subresource = key.rpartition("/")
        managed[FieldManager(name, subresource)] = frozenset(
            managed_fields(msgspec.json.decode(applied, type=Json), schema)
        )
    return managed


def restore(plane: ControlPlane) -> None:
    """Take the managers out of the annotations of a saved sandbox."""
    keys = {_SAVED_AS, _APPLIES_SAVED_AS}
    annotated = [obj for obj in plane.store.all_objects() if not keys.isdisjoint(obj.metadata.annotations)]
    if not annotated:
        return
    catalog = ResourceCatalog(plane)
    for obj in annotated:
        annotations = obj.metadata.annotations
        restored = writes.update_metadata(plane, obj, annotations=without(annotations, *keys))
        _WRITERS(plane)[restored.version] = None
        with suppress(msgspec.DecodeError):
            if _SAVED_AS in annotations:
                entries = msgspec.json.decode(
                    annotations[_SAVED_AS], type=list[tuple[FieldManager, frozenset[FieldPath] | None]]
                )
                _MANAGED(plane)[obj.uid] = dict(entries)
            else:
                set_managers(plane, obj.uid, _from_applies(annotations[_APPLIES_SAVED_AS], _merge_schema(catalog, obj)))
