"""Opens what the user names as input: files, folders, pipes, standard input and text in memory."""

import mmap
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from podplan.model.documents import Json, Origin
from podplan.model.errors import InputError
from podplan.model.limits import MAX_MANIFEST_BYTES, MIB
from podplan.model.warnings import Warnings
from podplan.readers import folders, unpacking
from podplan.readers.quoting import printable
from podplan.readers.unpacking import Buffer


class Text(NamedTuple):
    """YAML or JSON that is already in memory. `name` stands for the file in messages."""

    content: str
    name: str = "<text>"


Source = str | os.PathLike[str] | Text | Json
"""A file, a folder, `-` for standard input, text, or one object."""

MAPPED_FROM_BYTES = 64 * MIB


class InputFile(NamedTuple):
    """One file's text in UTF-8. A large file is mapped into memory, not copied."""

    name: str
    data: Buffer
    has_lines: bool = True
    """False for an object given in Python, whose JSON the user has never seen."""
    is_from_folder: bool = False
    """True if the user named its folder, and not the file itself."""

    def origin_at(self, offset: int) -> Origin:
        """Return the file and line of a byte offset."""
        if not self.has_lines:
            return Origin(self.name)
        return Origin(self.name, 1 + unpacking.count_lines(self.data, 0, offset))

    def release_memory(self) -> None:
        """Give back the memory of a mapped file. The system reads a part again if it is needed again."""
        if isinstance(self.data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self.data.madvise(mmap.MADV_DONTNEED)


def open_sources(
    sources: Iterable[Source], limit: int, warnings: Warnings, recurses: Callable[[Path], bool] = lambda _: False
) -> Iterator[InputFile]:
    """Yield each file of the sources. Raises InputError.

    `limit` is the most bytes that a file may hold after gunzip. `recurses` says if a folder's subfolders are read.
    """
    stdin_read = False
    for source in sources:
        if isinstance(source, Text):
            yield _input_file(source.name, source.content.encode(errors="surrogatepass"), limit)
        elif isinstance(source, dict):
            yield _from_object(source)
        elif source == "-":
            if stdin_read:
                raise InputError("standard input (-) is named twice, and can be read only once")
            stdin_read = True
            yield _from_stdin(limit)
        else:
            yield from _from_path(os.fspath(source), limit, warnings, recurses)


def read_text(source: Source) -> str:
    """Return the text of one file, such as a script or a patch, in any encoding that a manifest may have.

    Raises InputError.
    """
    if isinstance(source, str | Path) and source != "-" and os.path.isdir(source):  # noqa: PTH112 - it never raises
        raise InputError("this is a folder, and a file is needed", Origin(printable(str(source))))
    return next(open_sources([source], MAX_MANIFEST_BYTES, Warnings())).data[:].decode()


def _input_file(name: str, data: Buffer, limit: int) -> InputFile:
    return InputFile(name, unpacking.unpack(data, limit, name))


def _from_object(document: Json) -> InputFile:
    try:
        return InputFile("<object>", msgspec.json.encode(document), has_lines=False)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"this cannot be written as JSON: {error}", Origin("<object>")) from None


def _from_stdin(limit: int) -> InputFile:
    if sys.stdin is None:
        raise InputError("standard input (-) is closed")
    try:
        return _input_file("<stdin>", _read_stream(sys.stdin.buffer, limit, "<stdin>"), limit)
    except OSError as error:
        raise InputError(_describe(error), Origin("<stdin>")) from None


def _from_path(name: str, limit: int, warnings: Warnings, recurses: Callable[[Path], bool]) -> Iterator[InputFile]:
    if re.match(r"(?i)[a-z][a-z0-9+]+://", name):
        raise InputError("podplan fetches no URL; download the file, or pipe it in and name it as -")
    if not name or "\n" in name or "\0" in name:
        raise InputError("a file's name is empty, or holds a line break or a zero byte")
    try:
        if Path(name).is_dir():
            for file in folders.files_in(Path(name), recurses(Path(name)), warnings):
                yield _input_file(printable(file), _read_file(file, limit), limit)._replace(is_from_folder=True)
        else:
            yield _input_file(printable(name), _read_file(name, limit), limit)
    except OSError as error:
        raise InputError(_describe(error), Origin(printable(str(error.filename or name)))) from None


def _describe(error: OSError) -> str:
    return (error.strerror or "this cannot be read").lower()


def _read_file(name: str, limit: int) -> Buffer:
    with Path(name).open("rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            return _read_stream(file, limit, printable(name))
        unpacking.check_size(status.st_size, limit, printable(name))
        if status.st_size >= MAPPED_FROM_BYTES:
            with suppress(OSError):  # not every file system can map
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return file.read()


def _read_stream(stream: BinaryIO, limit: int, name: str) -> bytes:
    return unpacking.join_blocks(iter(lambda: stream.read(MIB), b""), limit, name)
