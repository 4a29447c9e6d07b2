"""The sandbox's own files, which may hold secrets."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from podplan.model.documents import Origin
from podplan.model.errors import InputError


def _unwritable(path: Path, why: str | None) -> InputError:
    return InputError(f"cannot be written: {why}", Origin(str(path)))


def check_writable(path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            raise _unwritable(path, "it is not an ordinary file")
        tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
    except OSError as error:
        raise _unwritable(path, error.strerror) from None


def write_privately(path: Path, chunks: Iterable[bytes]) -> None:
    """Whole or not at all, and for the owner alone. The file is replaced, so whoever has it mapped is unharmed."""
    target = Path(os.path.realpath(path))
    try:
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".podplan-")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(descriptor)
            Path(draft).replace(target)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error.strerror) from None
