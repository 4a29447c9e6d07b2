"""Bytes as they were saved, to UTF-8: gzip, byte order marks, UTF-16."""

import codecs
import io
import mmap
from collections.abc import Iterable, Iterator

from podplan.model.documents import Origin
from podplan.model.errors import InputError
from podplan.model.limits import GIB, GZIP_RATIO_FROM_BYTES, MAX_GZIP_RATIO, MIB

Data = bytes | mmap.mmap

_GZIP = b"\x1f\x8b"
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_ARCHIVES = {
    b"PK\x03\x04": "a zip archive",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
}


def unpack(data: Data, limit: int, name: str) -> Data:
    check_size(len(data), limit, name)
    if data[:2] == _GZIP:
        data = gather(_gunzipped(data, name), limit, name)
    if encoding := _wide_encoding(data[:4]):
        data = gather(_transcoded(data, encoding, name), limit, name)
    elif data[:3] == codecs.BOM_UTF8:
        data = data[3:]
    _check_is_text(data, name)
    return data


def gather(blocks: Iterable[bytes], limit: int, name: str) -> bytes:
    whole = io.BytesIO()  # unlike a join, this holds the bytes only once
    try:
        for block in blocks:
            check_size(whole.tell() + len(block), limit, name)
            whole.write(block)
    except MemoryError:
        raise InputError("this does not fit in memory", Origin(name)) from None
    return whole.getvalue()


def check_size(size: int, limit: int, name: str) -> None:
    if size > limit:
        most = f"{limit // GIB} GiB" if limit >= GIB else f"{limit // MIB} MiB"
        raise InputError(f"this holds more than {most}, the most that podplan reads from one such file", Origin(name))


def count_lines(data: Data, start: int, end: int) -> int:
    return sum(data[at : min(at + MIB, end)].count(b"\n") for at in range(start, end, MIB))


def _blocks(data: Data) -> Iterator[bytes]:
    return (data[at : at + MIB] for at in range(0, len(data), MIB))


def _gunzipped(data: Data, name: str) -> Iterator[bytes]:
    import gzip
    import zlib

    packed = io.BytesIO(data)
    try:
        with gzip.GzipFile(fileobj=packed) as file:
            while block := file.read(MIB):
                if file.tell() > max(GZIP_RATIO_FROM_BYTES, MAX_GZIP_RATIO * packed.tell()):
                    cause = f"this gzip file grows more than {MAX_GZIP_RATIO}-fold; if it is sound, gunzip it first"
                    raise InputError(cause, Origin(name))
                yield block
    except EOFError:
        raise InputError("this gzip file is truncated", Origin(name)) from None
    except (gzip.BadGzipFile, zlib.error):
        raise InputError("this gzip file is damaged", Origin(name)) from None


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    zeros = [byte == 0 for byte in head]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    return "utf-16-be" if zeros == [True, False, True, False] else None


def _transcoded(data: Data, encoding: str, name: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(_blocks(data), encoding):
            yield text.encode()
    except UnicodeError:
        cause = f"this starts as {encoding[:6].upper()}, but is truncated or goes on in another encoding"
        raise InputError(cause, Origin(name)) from None


def _check_is_text(data: Data, name: str) -> None:
    head = data[:512]
    if head[257:262] == b"ustar":
        cause = "this is a tar archive; unpack it or, if it is a Helm chart, render it with `helm template`"
        raise InputError(cause, Origin(name))
    for magic, what in _ARCHIVES.items():
        if head.startswith(magic):
            raise InputError(f"this is {what}; unpack it first (podplan unpacks only gzip)", Origin(name))
    if b"\0" in head:
        raise InputError("this is a binary file, not text", Origin(name))


def check_utf8(text: bytes, name: str, first_line: int = 1) -> None:
    try:
        if not text.isascii():
            text.decode()
    except UnicodeDecodeError as error:
        line = first_line + text.count(b"\n", 0, error.start)
        raise InputError("this line is not valid UTF-8; save the file as UTF-8", Origin(name, line)) from None
