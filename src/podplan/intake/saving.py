"""Writes the files that podplan will read again: dumps and kubeconfigs, which may hold secrets."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from podplan.model.documents import Origin
from podplan.model.errors import InputError


@contextmanager
def _draft(path: Path) -> Iterator[tuple[int, Path, Path]]:
    """An open file beside the target, its path and the target's. It is removed unless it has been moved."""
    try:
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise InputError("cannot be written: it is not an ordinary file", Origin(str(path)))
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".podplan-")
        try:
            yield descriptor, Path(draft), target
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", Origin(str(path))) from None


def check_writable(path: Path) -> None:
    with _draft(path) as (descriptor, _, _):
        os.close(descriptor)


@contextmanager
def privately(path: Path) -> Iterator[BinaryIO]:
    """Whole or not at all, and for the owner alone. The file is replaced, so whoever has it mapped is unharmed."""
    with _draft(path) as (descriptor, draft, target):
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        draft.replace(target)
