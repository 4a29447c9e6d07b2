"""Writes the objects that were listed from a cluster as a snapshot: a redacted List that `-c` reads."""

from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from podplan.intake import snapshot_key
from podplan.intake.dumps import Progress
from podplan.intake.redaction import redact
from podplan.live.anonymizing import Anonymizer
from podplan.live.survey import Survey
from podplan.model.documents import Json


def _documents(survey: Survey) -> Iterator[Json]:
    for kind, items in survey.items.items():
        for raw in items:
            yield {"apiVersion": kind.api_version, "kind": kind.kind} | msgspec.json.decode(raw)


def _key(warn: Callable[[str], None]) -> bytes:
    try:
        return snapshot_key.get_or_create()
    except OSError as error:
        problem = f"the snapshot key cannot be kept in {snapshot_key.path()} ({error.strerror})"
        warn(f"{problem}, so environments cannot be compared with this snapshot's; set {snapshot_key.VARIABLE}")
        return snapshot_key.generate()


def _redacted(survey: Survey, key: bytes) -> Iterator[Json]:
    yield replace(survey.inventory(), key_id=snapshot_key.id_of(key)).document()
    for document in _documents(survey):
        yield redact(document, key)


def _anonymized(survey: Survey) -> Iterator[Json]:
    anonymizer, inventory = Anonymizer.for_cluster(_documents(survey)), survey.inventory()
    kinds = tuple(map(anonymizer.text, inventory.kinds))
    forbidden = {anonymizer.text(kind): missed for kind, missed in inventory.forbidden.items()}
    yield replace(inventory, kinds=kinds, forbidden=forbidden).document()
    key = snapshot_key.generate()  # kept nowhere, since no manifest applies to the renamed objects
    for document in _documents(survey):
        yield anonymizer.document(redact(document, key))


def lines_of(
    survey: Survey, *, anonymize: bool, warn: Callable[[str], None], progress: Progress | None = None
) -> Iterator[bytes]:
    """Yield the bytes of a snapshot. It has one object a line, so that grep and diff work."""
    documents = _anonymized(survey) if anonymize else _redacted(survey, _key(warn))
    before = b'{"apiVersion":"v1","kind":"List","items":[\n'
    total = sum(map(len, survey.items.values()))
    for done, document in enumerate(documents):
        if progress and done % 500 == 0:
            progress(done, total)
        yield before + msgspec.json.encode(document)
        before = b",\n"
    yield b"\n]}\n"
