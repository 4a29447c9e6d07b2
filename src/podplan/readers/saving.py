"""Writing files. Every file that podplan writes goes through `OutputFile`, so that none of the user's is lost."""

import gzip
import os
import secrets
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec
from boltons.fileutils import atomic_save  # type: ignore[import-untyped]

from podplan.model.documents import Json, Origin
from podplan.model.errors import InputError

_LIST_START = b'{"apiVersion":"v1","kind":"List","items":[\n'
_DUMP_START = _LIST_START + b'{"apiVersion":"podplan.dev/v1","kind":"Inventory"'


def dump_lines(documents: Iterable[Json]) -> Iterator[bytes]:
    """Yield the bytes of a List, whose first item is an Inventory. It has one object a line, for grep and diff."""
    for number, document in enumerate(documents):
        yield (b",\n" if number else _LIST_START) + msgspec.json.encode(document)
    yield b"\n]}\n"


def is_podplan_dump(path: Path) -> bool:
    """Return True if `snapshot` or `serve --save` wrote this file. Both begin with an Inventory, gzipped or not."""
    try:
        with gzip.open(path) as unpacked:
            start = unpacked.read(len(_DUMP_START))
    except (gzip.BadGzipFile, EOFError, zlib.error):
        with path.open("rb") as file:
            start = file.read(len(_DUMP_START))
    return start == _DUMP_START


def _revision(path: Path) -> tuple[int, int, int] | None:
    """Return a value that changes when the file is edited or replaced, or None if there is no file."""
    if not os.path.lexists(path):
        return None
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns


class OutputFile:
    """A file that a command will write later: whole or not at all, and readable by its owner alone.

    Create it before the work begins. It raises InputError if the path cannot be written, or if a file with content is
    there and `may_replace` returns False for it. Symbolic links are followed.
    """

    def __init__(self, path: Path, may_replace: Callable[[Path], bool]) -> None:
        self._origin = Origin(str(path))
        self._gzipped = path.suffix.lower() == ".gz"
        self._target = Path(os.path.realpath(path))
        try:
            self._revision = _revision(self._target)
            if self._revision and not self._target.is_file():
                raise InputError("cannot be written: it is not an ordinary file", self._origin)
            if self._revision and self._target.stat().st_size and not may_replace(self._target):
                raise InputError("podplan did not write this file, and will not overwrite it", self._origin)
            tempfile.TemporaryFile(dir=self._target.parent).close()
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror}", self._origin) from None

    def write(self, chunks: Iterable[bytes]) -> None:
        """Write the file.

        If another program has since created or changed it, or removed its folder, keep the content under another name
        and raise an InputError that gives that name.
        """
        folder = self._target.parent
        if not os.access(folder, os.W_OK):
            folder = Path(tempfile.gettempdir())
        draft = folder / f"podplan-{secrets.token_hex(6)}{''.join(self._target.suffixes[-2:])}"
        try:
            with atomic_save(str(draft), file_perms=0o600) as file:
                if self._gzipped:
                    with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                        packed.writelines(chunks)
                else:
                    file.writelines(chunks)
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror}", self._origin) from None
        try:
            if _revision(self._target) in (None, self._revision):
                draft.replace(self._target)  # a reader that has the old file mapped is unharmed
                return
            cause = "it changed while podplan ran, and is left as it is"
        except OSError as error:
            cause = f"cannot be written: {error.strerror}"
        raise InputError(f"{cause}; podplan wrote {draft} instead", self._origin)
