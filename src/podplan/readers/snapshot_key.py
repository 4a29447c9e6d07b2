"""The secret key of a snapshot's digests. It is never in the snapshot, so the file alone confirms no guess."""

import base64
import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import click

from podplan.model.documents import Origin
from podplan.model.errors import InputError

VARIABLE = "PODPLAN_SNAPSHOT_KEY"

_SHORTEST = 32


def path() -> Path:
    return Path(click.get_app_dir("podplan"), "snapshot-key")


def generate() -> bytes:
    return secrets.token_hex(32).encode()


def id_of(key: bytes) -> str:
    """Return the public name of a key, by which a wrong key is told from a changed value."""
    return hmac.digest(key, b"key id", "sha256").hex()[:16]


def find(key_id: str) -> bytes | None:
    """Return the key with this id, if the environment or the user's configuration folder has it."""
    keys = [_from_environment()]
    with suppress(OSError):
        keys.append(path().read_bytes().strip())
    return next((key for key in keys if id_of(key) == key_id), None)


def get_or_create() -> bytes:
    """Return the key for new snapshots, making the user's on first use. Raises OSError if it cannot be stored."""
    key, origin = _from_environment(), VARIABLE
    if not key:
        if not path().exists():
            _create(path())
        key, origin = path().read_bytes().strip(), str(path())
    if len(key) < _SHORTEST:
        hint = "`openssl rand -hex 32` makes one"
        raise InputError(f"a snapshot key needs at least {_SHORTEST} random characters; {hint}", Origin(origin))
    return key


def encrypt(text: str, key: bytes) -> str:
    from cryptography.fernet import Fernet

    return Fernet(_encryption_key(key)).encrypt(text.encode()).decode()


def decrypt(token: str, key: bytes) -> str:
    from cryptography.fernet import Fernet, InvalidToken

    try:
        return Fernet(_encryption_key(key)).decrypt(token.encode()).decode()
    except InvalidToken:
        raise InputError("the dump's Inventory cannot be read: its encryptedSalt is damaged") from None


def _encryption_key(key: bytes) -> bytes:
    return base64.urlsafe_b64encode(hmac.digest(key, b"encryption", "sha256"))


def _from_environment() -> bytes:
    return os.fsencode(os.environ.get(VARIABLE, "").strip())


def _create(target: Path) -> None:
    """Link a finished file into place, so that of two first runs neither replaces the key that the other uses."""
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=target.parent, buffering=0) as draft, suppress(FileExistsError):
        draft.write(generate() + b"\n")
        os.fsync(draft.fileno())
        os.link(draft.name, target)
