"""Files, folders, pipes and text, opened."""

import mmap
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from podplan.intake import unpacking
from podplan.intake.unpacking import Data
from podplan.intake.wording import plain, shell_path
from podplan.model.documents import Json, Origin
from podplan.model.errors import InputError
from podplan.model.limits import MIB


class Text(NamedTuple):
    """YAML or JSON that is already in memory. `name` stands for the file in messages."""

    content: str
    name: str = "<text>"


Source = str | os.PathLike[str] | Text | Json

MAPPED_FROM_BYTES = 64 * MIB
_SUFFIXES = (".yaml", ".yml", ".json", ".yaml.gz", ".yml.gz", ".json.gz")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


class Content(NamedTuple):
    """One file's text, in UTF-8."""

    name: str
    data: Data
    has_lines: bool = True

    def origin_at(self, offset: int) -> Origin:
        return Origin(self.name, 1 + unpacking.count_lines(self.data, 0, offset) if self.has_lines else None)

    def release(self) -> None:
        """Gives back the memory of a mapped file. The system reads again what is needed again."""
        if isinstance(self.data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self.data.madvise(mmap.MADV_DONTNEED)


def open_sources(sources: Iterable[Source], limit: int, *, recursive: bool = False) -> Iterator[Content]:
    """`limit` is the most bytes that one file may hold, after gunzip."""
    stdin_read = False
    for source in sources:
        if isinstance(source, Text):
            yield _content(source.name, source.content.encode(errors="surrogatepass"), limit)
        elif isinstance(source, dict):
            yield _from_object(source)
        elif source == "-":
            if stdin_read:
                raise InputError("standard input (-) is named twice, and can be read only once")
            stdin_read = True
            yield _from_stdin(limit)
        else:
            yield from _from_path(os.fspath(source), limit, recursive)


def _content(name: str, data: Data, limit: int) -> Content:
    return Content(name, unpacking.unpack(data, limit, name))


def _from_object(document: Json) -> Content:
    try:
        return Content("<object>", msgspec.json.encode(document), has_lines=False)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"this cannot be written as JSON: {error}", Origin("<object>")) from None


def _from_stdin(limit: int) -> Content:
    if sys.stdin is None:
        raise InputError("standard input (-) is closed")
    try:
        return _content("<stdin>", _read_stream(sys.stdin.buffer, limit, "<stdin>"), limit)
    except OSError as error:
        raise InputError(_reason(error), Origin("<stdin>")) from None


def _from_path(name: str, limit: int, recursive: bool) -> Iterator[Content]:
    if re.match(r"(?i)[a-z][a-z0-9+]+://", name):
        raise InputError("podplan fetches no URL; download the file, or pipe it in and name it as -")
    if not name or "\n" in name or "\0" in name:
        raise InputError("a file's name is empty, or holds a line break or a zero byte")
    try:
        for file in _files_in(Path(name), recursive) if Path(name).is_dir() else [name]:
            yield _content(plain(file), _read_file(file, limit), limit)
    except OSError as error:
        raise InputError(_reason(error), Origin(plain(str(error.filename or name)))) from None


def _reason(error: OSError) -> str:
    return (error.strerror or "this cannot be read").lower()


def _files_in(folder: Path, recursive: bool) -> list[str]:
    files = list(_walk(folder, recursive))
    if not files:
        deeper = not recursive and any(entry.is_dir() for entry in folder.iterdir())
        hint = "; -R reads its subfolders too" if deeper else ""
        raise InputError(f"this folder has no .yaml, .yml or .json file{hint}", Origin(plain(str(folder))))
    return files


def _walk(folder: Path, recursive: bool) -> Iterator[str]:
    entries = sorted(folder.iterdir(), key=lambda entry: entry.name)
    _refuse_unrendered(str(folder), {entry.name for entry in entries})
    for entry in entries:
        if entry.name.startswith("._"):  # macOS writes one beside each file of an archive
            continue
        if not entry.is_dir():
            if entry.name.lower().endswith(_SUFFIXES):
                yield str(entry)
        elif recursive and not entry.is_symlink():
            yield from _walk(entry, recursive)


def _refuse_unrendered(folder: str, names: set[str]) -> None:
    if "Chart.yaml" in names:
        what, command = "a Helm chart", "helm template"
    elif not names.isdisjoint(_KUSTOMIZATIONS):
        what, command = "a kustomization", "kubectl kustomize"
    else:
        return
    cause = f"this folder is {what}; render it first: {command} {shell_path(plain(folder))} | podplan place -f -"
    raise InputError(cause, Origin(plain(folder)))


def _read_file(name: str, limit: int) -> Data:
    with Path(name).open("rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            return _read_stream(file, limit, plain(name))
        unpacking.check_size(status.st_size, limit, plain(name))
        if status.st_size >= MAPPED_FROM_BYTES:
            with suppress(OSError):  # not every file system can map
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return file.read()


def _read_stream(stream: BinaryIO, limit: int, name: str) -> bytes:
    return unpacking.gather(iter(lambda: stream.read(MIB), b""), limit, name)
