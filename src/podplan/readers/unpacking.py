"""Turns a file's bytes into UTF-8 text, within a size limit: gunzips them and decodes them."""

import codecs
import io
import json
import mmap
from collections.abc import Iterable, Iterator

from podplan.model.documents import Origin
from podplan.model.errors import InputError, LimitError
from podplan.model.limits import GIB, GZIP_RATIO_FROM_BYTES, MAX_GZIP_RATIO, MIB

Buffer = bytes | mmap.mmap

_GZIP_MAGIC = b"\x1f\x8b"


def unpack(data: Buffer, limit: int, name: str) -> Buffer:
    """Return the text of the file `name` in UTF-8, with no byte order mark.

    The file may be gzipped, and in UTF-8, UTF-16 or UTF-32. As with kubectl, any other byte, such as an accent in
    cp1252, becomes U+FFFD. No name, label or quantity can hold such a character.
    """
    check_size(len(data), limit, name)
    if data[:2] == _GZIP_MAGIC:
        data = join_blocks(_gunzip(data, name), limit, name)
    _refuse_tar(data, name)
    encoding = json.detect_encoding(data[:4])
    if encoding != "utf-8" or not _is_valid_utf8(data):  # a dump of gigabytes is not copied for nothing
        text = codecs.iterdecode(_blocks(data), encoding, "replace")
        data = join_blocks(map(str.encode, text), limit, name)
    if b"\0" in data[:512]:
        raise InputError("this is a binary file, not text (podplan unpacks only gzip)", Origin(name))
    return data


def join_blocks(blocks: Iterable[bytes], limit: int, name: str) -> bytes:
    """Concatenate the blocks, and raise LimitError as soon as they hold more than `limit` bytes."""
    whole = io.BytesIO()  # unlike bytes.join, this holds the bytes only once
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
        raise LimitError(f"this holds more than {most}, the most that podplan reads from one such file", Origin(name))


def count_lines(data: Buffer, start: int, end: int) -> int:
    """Count the line breaks between two offsets, a block at a time, since mmap has no `count`."""
    return sum(data[at : min(at + MIB, end)].count(b"\n") for at in range(start, end, MIB))


def _blocks(data: Buffer) -> Iterator[bytes]:
    return (data[at : at + MIB] for at in range(0, len(data), MIB))


def _gunzip(data: Buffer, name: str) -> Iterator[bytes]:
    import gzip
    import zlib

    packed = io.BytesIO(data)
    try:
        with gzip.GzipFile(fileobj=packed) as file:
            while block := file.read(MIB):
                if file.tell() > max(GZIP_RATIO_FROM_BYTES, MAX_GZIP_RATIO * packed.tell()):
                    cause = f"this gzip file grows more than {MAX_GZIP_RATIO}-fold; if it is sound, gunzip it first"
                    raise LimitError(cause, Origin(name))
                yield block
    except EOFError:
        raise InputError("this gzip file is truncated", Origin(name)) from None
    except (gzip.BadGzipFile, zlib.error):
        raise InputError("this gzip file is damaged", Origin(name)) from None


def _refuse_tar(data: Buffer, name: str) -> None:
    if data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in data[:257]:
        cause = "this is a tar archive; unpack it or, if it is a Helm chart, render it with `helm template`"
        raise InputError(cause, Origin(name))


def _is_valid_utf8(data: Buffer) -> bool:
    try:
        for _ in codecs.iterdecode(_blocks(data), "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    return True
