"""Reads dumps of a cluster into typed objects. They are read leniently, since a cluster has accepted them already."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw, Struct

from podplan.model.base import Object
from podplan.model.configuration import SchedulerConfiguration
from podplan.model.decoding import Decoder
from podplan.model.documents import Json, Origin, group_kind
from podplan.model.errors import InputError, LimitError
from podplan.model.kinds import TYPES
from podplan.model.limits import MAX_DUMP_BYTES, MIB
from podplan.model.warnings import Warnings
from podplan.readers import folders, json, node_groups, objects
from podplan.readers.dump_checks import DumpChecker
from podplan.readers.format_hints import with_format_hint
from podplan.readers.objects import LocatedValue, TypeMeta
from podplan.readers.pagination import PageTracker
from podplan.readers.quoting import printable, quoted
from podplan.readers.removed_apis import REMOVAL_MESSAGES
from podplan.readers.source_map import Location
from podplan.readers.sources import InputFile, Source, open_sources
from podplan.readers.stray_files import without_stray_files
from podplan.readers.terminal_output import strip_terminal_output

ReadProgress = Callable[[int, int], None]
"""A callback that takes the bytes done and the total."""

_PROGRESS_INTERVAL_BYTES = 32 * MIB

# kubectl sorts keys, so an object's first bytes nearly always state its type.
_LEADING_TYPE = re.compile(rb'\{\s*"apiVersion": ?"[\w./-]+",\s*"kind": ?"\w+"')
_KINDS_BY_LOWER_CASE = {kind.lower() + dot + group: kind for kind, dot, group in (key.partition(".") for key in TYPES)}


class _TypeFields(Struct, rename="camel", gc=False):
    api_version: str = ""
    kind: str = ""


class _ListFields(_TypeFields):
    """A top-level JSON value, decoded just far enough to split it into items if it is a list."""

    metadata: Raw = Raw(b"null")
    items: list[Raw] | msgspec.UnsetType | None = msgspec.UNSET

    @property
    def is_list(self) -> bool:
        if not self.api_version or not self.kind or self.items is msgspec.UNSET:
            return False
        return objects.is_list(self.api_version, self.kind, has_items=True)

    def document(self) -> Json:
        metadata = msgspec.json.decode(self.metadata)
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, "items": self.items}


_TYPE_DECODER = msgspec.json.Decoder(_TypeFields)
_LIST_DECODER = msgspec.json.Decoder(_ListFields)


def read_dump(
    sources: Iterable[Source],
    warnings: Warnings,
    *,
    recursive: bool = False,
    progress: ReadProgress | None = None,
    check_configuration: Callable[[SchedulerConfiguration], object] = lambda _: None,
) -> list[Object]:
    """Return the objects of one dump, which may be in several files. Raises InputError.

    `check_configuration` may raise ValueError, which is then reported with the file and line.
    """
    opened = open_sources(sources, MAX_DUMP_BYTES, warnings, lambda path: recursive or folders.is_nested_dump(path))
    files = without_stray_files(opened, warnings)
    reader = _DumpReader(warnings, progress, sum(len(file.data) for file in files), check_configuration)
    with objects.gc_paused():
        empty = [file.name for file in files if not reader.read(file)]
    objects.report_empty_files(empty, len(files), warnings)
    reader.pages.check_complete()
    if files and not any(obj.kind in ("Node", node_groups.KIND) for obj in reader.objects):
        warnings.add("the dump has no nodes; `kubectl get nodes,pods -A -o json` gives one, and manifests go with -f")
    return reader.objects


class _DumpReader:
    """Collects the objects of a dump's files.

    To bound memory, the items of a list stay compact JSON (`Raw`), and each is decoded straight into its model type.
    """

    def __init__(
        self,
        warnings: Warnings,
        progress: ReadProgress | None,
        total_bytes: int,
        check_configuration: Callable[[SchedulerConfiguration], object],
    ) -> None:
        self.objects: list[Object] = []
        self.pages = PageTracker()
        self._warnings = warnings
        self._decoder = Decoder()
        self._checker = DumpChecker()
        self._check_configuration = check_configuration
        self._node_groups = node_groups.NodeGroupExpander(warnings)
        self._progress = progress or (lambda done, total: None)
        self._total_bytes = total_bytes
        self._finished_bytes = self._reported_offset = 0

    def read(self, file: InputFile) -> bool:
        """Add the objects of a file. Return True if it held anything, if only an empty list."""
        self._progress(self._finished_bytes, self._total_bytes)
        self._reported_offset = offset = 0
        found = False
        try:
            for value, value_location in self._top_level_values(strip_terminal_output(file, self._warnings)):
                found = True
                for item, location, type_meta in objects.flatten(value, value_location, self.pages):
                    self._add(item, location, type_meta)
                    if isinstance(item, Raw):
                        offset += len(item)
                        self._report_progress(file, offset)
        except InputError as error:
            raise with_format_hint(error, file) from None
        file.release_memory()
        self._finished_bytes += len(file.data)
        self._progress(self._finished_bytes, self._total_bytes)
        return found

    def _top_level_values(self, file: InputFile) -> Iterable[LocatedValue]:
        if not json.looks_like_json(file):
            from podplan.readers.yaml import YamlReader  # JSON input does not pay for importing PyYAML

            reader = YamlReader(file, self._warnings, on_raw_item=lambda offset: self._report_progress(file, offset))
            return reader.documents()
        try:
            values = _split_json(file)
        except json.DECODE_ERRORS as error:
            return objects.retry_as_yaml(error, file, self._warnings)
        file.release_memory()
        return json.with_locations(values, file)

    def _report_progress(self, file: InputFile, offset: int) -> None:
        if self._reported_offset + _PROGRESS_INTERVAL_BYTES <= offset <= len(file.data):
            self._reported_offset = offset
            self._progress(self._finished_bytes + offset, self._total_bytes)
            file.release_memory()

    def _add(self, item: Json | Raw, location: Location, type_meta: TypeMeta) -> None:
        if not isinstance(item, Raw):
            self._add_document(item, location, type_meta)
        elif obj := self._decode_directly(item, type_meta):
            self.objects.append(obj)
        elif (value := _decode_raw(item, location)) is not None:
            for found in objects.flatten(value, location, self.pages, type_meta):
                self._add_document(*found)

    def _decode_directly(self, raw: Raw, default_type: TypeMeta) -> Object | None:
        """Decode an object in one pass. Return None if it is malformed or special, and so needs `_add_document`."""
        try:
            type_meta = _type_of(raw, default_type)
            if _needs_document(type_meta):
                return None
            obj = self._decoder.decode(raw, *type_meta)
            if not obj.metadata.name:
                return None
            self._checker.check(obj)
        except json.DECODE_ERRORS:
            return None
        return obj

    def _add_document(self, document: Json, location: Location, type_meta: TypeMeta) -> None:
        if kind := _corrected_kind(type_meta):
            raise InputError(f"the kind {quoted(type_meta.kind)} must be spelt {kind}", location.locate("kind"))
        if type_meta in REMOVAL_MESSAGES:
            self._warnings.add(REMOVAL_MESSAGES[type_meta], objects.title_of(document))
        if node_groups.is_node_group(*type_meta):
            self.objects += [self._decode(node, location) for node in self._node_groups.nodes_of(document, location)]
        self.objects.append(self._decode(document, location))

    def _decode(self, document: Json, location: Location) -> Object:
        _stringify_annotations(document)
        try:
            obj = self._decoder.from_document(document)
            self._checker.check(obj)
            if isinstance(obj, SchedulerConfiguration):
                self._check_configuration(obj)
        except ValueError as error:
            raise field_error(str(error), objects.title_of(document), location) from None
        if not obj.name and obj.kind != "KubeSchedulerConfiguration" and group_kind(obj.api_version, obj.kind) in TYPES:
            raise InputError(f"this {obj.kind} has no metadata.name", location.locate("metadata"))
        return obj


def _split_json(file: InputFile) -> list[Any]:
    """Return the file's top-level values: a list as a document whose items are `Raw`, and any other as `Raw`."""
    try:
        values = _LIST_DECODER.decode_lines(file.data)
    except msgspec.ValidationError:
        return json.split(file)
    if all(value.is_list for value in values):  # the usual dump, which then takes one pass
        return [value.document() for value in values]
    undecoded = json.split(file)
    return [value.document() if value.is_list else raw for value, raw in zip(values, undecoded, strict=True)]


@lru_cache(maxsize=256)
def _type_in(prefix: bytes) -> TypeMeta:
    stated = _TYPE_DECODER.decode(prefix + b"}")
    return TypeMeta(stated.api_version, stated.kind)


def _type_of(raw: Raw, default: TypeMeta) -> TypeMeta:
    if leading := _LEADING_TYPE.match(raw):
        return _type_in(bytes(leading[0]))
    stated = _TYPE_DECODER.decode(raw)
    return TypeMeta(stated.api_version or default.api_version, stated.kind or default.kind)


def _decode_raw(raw: Raw, location: Location) -> Any:
    try:
        return json.decode(raw, Origin(location.file))
    except LimitError as error:
        raise LimitError(error.cause, location.origin) from None
    except ValueError:
        raise InputError("this object has a number that is out of range", location.origin) from None


@lru_cache(maxsize=256)
def _needs_document(type_meta: TypeMeta) -> bool:
    """Return True if reading this type takes more than decoding it: flattening, expanding, a warning or an error."""
    return (
        not objects.is_single_object(*type_meta)
        or node_groups.is_node_group(*type_meta)
        or type_meta in REMOVAL_MESSAGES
        or type_meta.kind == "KubeSchedulerConfiguration"
        or _corrected_kind(type_meta) is not None
    )


@lru_cache(maxsize=256)
def _corrected_kind(type_meta: TypeMeta) -> str | None:
    """Return `Pod` for a misspelling such as `POD` or `Pod.`, which would otherwise pass as an unknown kind."""
    letters = re.sub("[^a-z]", "", unicodedata.normalize("NFKD", type_meta.kind).lower())
    known = _KINDS_BY_LOWER_CASE.get(group_kind(type_meta.api_version, letters))
    return known if known != type_meta.kind else None


def _stringify_annotations(document: Json) -> None:
    """Turn numbers and booleans in annotations into strings. Some tools leave a checksum such as 0089 unquoted."""
    metadata = document.get("metadata")
    if isinstance(metadata, dict) and isinstance(annotations := metadata.get("annotations"), dict):
        for key, value in annotations.items():
            if isinstance(value, int | float):
                annotations[key] = msgspec.json.encode(value).decode()


def field_error(message: str, subject: str, location: Location) -> InputError:
    """Convert a message of msgspec, which ends with the path of the field, into an error at that field's line."""
    cause, _, field = message.partition(" - at `$.")
    field = field.removesuffix("`").replace("[...]", "")
    if re.fullmatch("Expected `str`, got `(int|float|bool)`", cause):
        cause += "; quote a number, true, false, yes, no, y or n"
    parts = [printable(part) for part in (subject, field, cause) if part]
    return InputError(": ".join(parts), location.locate(field))
