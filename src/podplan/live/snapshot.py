"""A survey as a List that `-c` reads."""

import gzip
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from podplan.intake.dumps import Progress
from podplan.intake.redaction import redact
from podplan.intake.saving import privately
from podplan.live.anonymizing import Anonymizer, ordered_numbers
from podplan.live.survey import Survey
from podplan.model.documents import Json


def _documents(survey: Survey) -> Iterator[Json]:
    for kind, items in survey.items.items():
        for raw in items:
            yield {"apiVersion": kind.api_version, "kind": kind.kind} | msgspec.json.decode(raw)


def _contents(survey: Survey, *, anonymize: bool) -> Iterator[Json]:
    salt = secrets.token_hex(16)
    redacted = (redact(document, salt) for document in _documents(survey))
    if not anonymize:
        yield survey.inventory() | {"salt": salt}
        yield from redacted
        return
    anonymizer, inventory = Anonymizer(ordered_numbers(_documents(survey))), survey.inventory()
    yield inventory | {
        "kinds": list(map(anonymizer.text, inventory["kinds"])),
        "forbidden": {anonymizer.text(kind): missed for kind, missed in survey.forbidden.items()},
    }
    yield from map(anonymizer.document, redacted)


def lines_of(survey: Survey, *, anonymize: bool, progress: Progress | None = None) -> Iterator[bytes]:
    """One object a line, so that grep and diff work."""
    before = b'{"apiVersion":"v1","kind":"List","items":[\n'
    total = sum(map(len, survey.items.values()))
    for done, document in enumerate(_contents(survey, anonymize=anonymize)):
        if progress and done % 500 == 0:
            progress(done, total)
        yield before + msgspec.json.encode(document)
        before = b",\n"
    yield b"\n]}\n"


@contextmanager
def saving(path: Path) -> Iterator[Callable[[Iterable[bytes]], None]]:
    """A bad path shows before any work is done."""
    with privately(path) as file:
        if path.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                yield packed.writelines
        else:
            yield file.writelines
