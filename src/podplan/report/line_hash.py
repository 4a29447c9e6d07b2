"""The fingerprint by which GitHub code scanning follows a line as its file changes: `primaryLocationLineHash`."""

import re
import struct

_WINDOW, _BASE, _END_OF_FILE = 100, 37, "\uffff"


def line_hash(text: str, line: int) -> str | None:
    """Return the fingerprint of a line, counted from 1, or None if the text has no such line.

    It is a 64-bit polynomial hash of the 100 UTF-16 code units from the line's start, without spaces and tabs, and
    then how many lines so far have that hash.
    """
    packed = re.sub("[ \t]", "", re.sub("\r\n?", "\n", text)) + _END_OF_FILE
    starts = [0, *(newline.end() for newline in re.finditer("\n", packed))]
    if not 1 <= line <= len(starts):
        return None
    size = 2 * _WINDOW
    windows = [packed[at : at + _WINDOW].encode("utf-16-le")[:size].ljust(size, b"\0") for at in starts[:line]]
    value = 0
    for unit in struct.unpack(f"<{_WINDOW}H", windows[-1]):
        value = (value * _BASE + unit) % 2**64
    return f"{value:x}:{windows.count(windows[-1])}"
