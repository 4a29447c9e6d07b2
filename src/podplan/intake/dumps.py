"""Dumps of a cluster to typed objects. They are read leniently, since a cluster has accepted them already."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import msgspec
from msgspec import Raw, Struct

from podplan.intake import json_reader, node_groups, objects
from podplan.intake.diagnosis import diagnosed
from podplan.intake.noise import without_noise
from podplan.intake.objects import NO_HEAD, Head
from podplan.intake.places import Place
from podplan.intake.removed_apis import REMOVED
from podplan.intake.sources import Content, Source, open_sources
from podplan.intake.unpacking import check_utf8
from podplan.intake.vetting import Vetting
from podplan.intake.wording import plain, quoted
from podplan.model.base import Object
from podplan.model.decoding import TYPES, Decoder
from podplan.model.documents import Json, Origin, group_kind
from podplan.model.errors import InputError
from podplan.model.limits import MAX_DUMP_BYTES, MIB
from podplan.model.warnings import Warnings

Progress = Callable[[int, int], None]
"""Takes the bytes done and the total."""

PIECEWISE_FROM_BYTES = MIB // 2
_STRIDE_BYTES = 32 * MIB

# kubectl sorts keys, so an object's first bytes nearly always say what it is.
_LEADING_HEAD = re.compile(rb'\{\s*"apiVersion": ?"[\w./-]+",\s*"kind": ?"\w+"')


class _Head(Struct, rename="camel", gc=False):
    api_version: str = ""
    kind: str = ""


class _List(_Head):
    items: list[Raw] | msgspec.UnsetType | None = msgspec.UNSET

    @property
    def is_list(self) -> bool:
        whole = self.api_version and self.kind and self.items is not msgspec.UNSET
        return bool(whole) and objects.is_list(self.api_version, self.kind, has_items=True)


_KINDS = {kind.lower() + dot + group: kind for kind, dot, group in (name.partition(".") for name in TYPES)}
_HEADS, _LISTS = msgspec.json.Decoder(_Head), msgspec.json.Decoder(_List)


def read_dump(
    sources: Iterable[Source], warnings: Warnings, *, recursive: bool = False, progress: Progress | None = None
) -> list[Object]:
    contents = list(open_sources(sources, MAX_DUMP_BYTES, recursive=recursive))
    reading = _Reading(warnings, progress, sum(len(content.data) for content in contents))
    with objects.collector_paused():
        empty = [content.name for content in contents if not reading.read(content)]
    objects.report_empty(empty, len(contents), warnings)
    if contents and not any(obj.kind in ("Node", node_groups.KIND) for obj in reading.objects):
        warnings.add("the dump has no nodes; `kubectl get nodes,pods -A -o json` gives one, and manifests go with -f")
    return reading.objects


class _Reading:
    """The objects of one dump, which may be in several files."""

    def __init__(self, warnings: Warnings, progress: Progress | None, total_bytes: int) -> None:
        self.objects: list[Object] = []
        self._warnings = warnings
        self._decoder = Decoder()
        self._vetting = Vetting()
        self._groups = node_groups.Expansion(warnings)
        self._heads: dict[bytes, Head | None] = {}
        self._progress = progress or (lambda done, total: None)
        self._total_bytes = total_bytes
        self._finished_bytes = self._file_bytes = self._reported_bytes = 0

    def read(self, content: Content) -> bool:
        """Whether the file held anything, if only an empty list."""
        self._progress(self._finished_bytes, self._total_bytes)
        self._file_bytes = self._reported_bytes = 0
        try:
            found = self._read(without_noise(content, self._warnings))
        except InputError as error:
            raise diagnosed(error, content) from None
        content.release()
        self._finished_bytes += len(content.data)
        self._progress(self._finished_bytes, self._total_bytes)
        return found

    def _read(self, content: Content) -> bool:
        if json_reader.looks_like_json(content):
            return self._read_json(content)
        if len(content.data) < PIECEWISE_FROM_BYTES:
            return self._add_values(objects.values_in(content, self._warnings))
        from podplan.intake.large_yaml import pieces_of

        found = False
        for value, place, implied, size in pieces_of(content, self._warnings):
            self._add_value(value, place, implied)
            self._advance(size, content)
            found = True
        return found

    def _read_json(self, content: Content) -> bool:
        if isinstance(content.data, bytes) and not content.data.isascii():
            check_utf8(content.data, content.name)
        try:
            values = _top_values(content)
        except json_reader.FAULTS as error:
            return self._add_values(objects.values_in_broken_json(error, content, self._warnings))
        content.release()
        file = json_reader.place_of(content)
        for number, value in enumerate(values):
            if isinstance(value, Raw):
                self._add_raw(value, file, (number,), NO_HEAD)
                self._advance(len(value), content)
                continue
            implied = objects.item_head(value.api_version, value.kind)
            for index, item in enumerate(value.items or ()):
                self._add_raw(item, file, (number, "items", index), implied)
                self._advance(len(item), content)
        return True

    def _advance(self, size: int, content: Content) -> None:
        self._file_bytes += size
        if self._file_bytes - self._reported_bytes >= _STRIDE_BYTES:
            self._reported_bytes = self._file_bytes
            self._progress(self._finished_bytes + self._file_bytes, self._total_bytes)
            content.release()

    def _add_raw(self, raw: Raw, file: Place, path: tuple[int | str, ...], implied: Head) -> None:
        """An ordinary, sound object is decoded once. Any other takes the general way, which has the messages."""
        try:
            if head := self._ordinary_head(raw, implied):
                obj = self._decoder.decode(raw, *head)
                if obj.metadata.name:
                    self._vetting.check(obj)
                    self.objects.append(obj)
                    return
        except json_reader.FAULTS:
            pass
        place = file.inside(*path)
        try:
            value = json_reader.decode(raw, Origin(file.file))
        except InputError as error:
            raise InputError(error.cause, place.origin) from None
        except json_reader.FAULTS:
            raise InputError("this object has a number out of range, or text that is not UTF-8", place.origin) from None
        if value is not None:
            self._add_value(value, place, implied)

    def _ordinary_head(self, raw: Raw, implied: Head) -> Head | None:
        leading = _LEADING_HEAD.match(raw)
        if not leading:
            stated = _HEADS.decode(raw)
            return _if_ordinary(stated.api_version or implied[0], stated.kind or implied[1])
        text = bytes(leading[0])
        if text not in self._heads:
            stated = _HEADS.decode(text + b"}")
            self._heads[text] = _if_ordinary(stated.api_version, stated.kind)
        return self._heads[text]

    def _add_values(self, values: Iterable[objects.Found]) -> bool:
        found = False
        for value, place in values:
            self._add_value(value, place, NO_HEAD)
            found = True
        return found

    def _add_value(self, value: object, value_place: Place, implied: Head) -> None:
        for document, place in objects.objects_in(value, value_place, implied):
            head = document["apiVersion"], document["kind"]
            if kind := _respelt(*head):
                raise InputError(f"the kind {quoted(head[1])} must be spelt {kind}", place.locate("kind"))
            if head in REMOVED:
                self._warnings.add(REMOVED[head], objects.title_of(document))
            if node_groups.claims(*head):
                self.objects += [self._decode(node, place) for node in self._groups.nodes_of(document, place)]
            self.objects.append(self._decode(document, place))

    def _decode(self, document: Json, place: Place) -> Object:
        _quote_annotations(document)
        try:
            obj = self._decoder.from_document(document)
            self._vetting.check(obj)
        except ValueError as error:
            raise _malformed(str(error), document, place) from None
        if not obj.name and obj.kind != "KubeSchedulerConfiguration" and group_kind(obj.api_version, obj.kind) in TYPES:
            raise InputError(f"this {obj.kind} has no metadata.name", place.locate("metadata"))
        return obj


def _top_values(content: Content) -> Sequence[Raw | _List]:
    """Lists are split into their items, in one pass over a file that holds nothing else."""
    try:
        lists = _LISTS.decode_lines(content.data)
        if all(value.is_list for value in lists):
            return lists
    except msgspec.ValidationError:
        return json_reader.split(content)
    spans = json_reader.split(content)
    return [value if value.is_list else span for value, span in zip(lists, spans, strict=True)]


def _if_ordinary(api_version: str, kind: str) -> Head | None:
    head = api_version, kind
    special = head in REMOVED or node_groups.claims(*head) or _respelt(*head)
    return head if objects.is_ordinary(*head) and not special else None


@lru_cache(maxsize=256)
def _respelt(api_version: str, kind: str) -> str | None:
    """The kind that `POD` or `Pod.` means. It would otherwise pass as an unknown one."""
    letters = re.sub("[^a-z]", "", unicodedata.normalize("NFKD", kind).lower())
    known = _KINDS.get(group_kind(api_version, letters))
    return known if known != kind else None


def _quote_annotations(document: Json) -> None:
    """Other tools than kubectl leave a checksum such as 0089 unquoted, which is no reason to refuse a dump."""
    metadata = document.get("metadata")
    if isinstance(metadata, dict) and isinstance(annotations := metadata.get("annotations"), dict):
        for key, value in annotations.items():
            if isinstance(value, int | float):
                annotations[key] = msgspec.json.encode(value).decode()


def _malformed(message: str, document: Json, place: Place) -> InputError:
    cause, _, field = message.partition(" - at `$.")
    field = field.removesuffix("`").replace("[...]", "")
    where = f"{field}: " if field else ""
    if re.fullmatch("Expected `str`, got `(int|float|bool)`", cause):
        cause += "; quote a number, true, false, yes, no, y or n"
    return InputError(f"{objects.title_of(document)}: {where}{plain(cause)}", place.locate(field))
