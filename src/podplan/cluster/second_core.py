"""Work that a copy of this process does ahead of its use. It only ever saves time: any result may be missing."""

import gc
import os
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from itertools import repeat
from typing import NoReturn, TypeVar

Item = TypeVar("Item")


def cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def _is_free() -> bool:
    """Windows has no fork. It is unsafe on macOS, and beside threads."""
    return sys.platform == "linux" and cores() > 1 and threading.active_count() == 1


def _serve(work: Callable[[Item], bytes], items: Sequence[Item], pipe: int) -> NoReturn:
    try:
        gc.freeze()  # the original's garbage must not be finalized twice
        with os.fdopen(pipe, "wb") as lines:
            for item in items:
                lines.write(work(item) + b"\n")
                lines.flush()
    finally:
        os._exit(0)  # whatever went wrong is the parent's to meet, and to report


def _lines(work: Callable[[Item], bytes], items: Sequence[Item]) -> Generator[bytes, None, None]:
    reading, writing = os.pipe()
    child = 0
    try:
        with os.fdopen(reading, "rb") as lines:
            try:
                if not (child := os.fork()):
                    lines.close()
                    _serve(work, items, writing)
            finally:
                os.close(writing)
            yield from (line[:-1] for line in lines if line.endswith(b"\n"))
    finally:
        if child:
            with suppress(ChildProcessError):  # where SIGCHLD is ignored
                os.waitpid(child, 0)  # the closed pipe ends it


def ahead(work: Callable[[Item], bytes], items: Sequence[Item]) -> Generator[bytes, None, None]:
    """One line for each item, which is empty if it was not worked out. What else `work` does is lost with the copy."""
    done = 0
    if _is_free():
        with suppress(OSError), closing(_lines(work, items)) as lines:
            for line in lines:
                done += 1
                yield line
    yield from repeat(b"", len(items) - done)
