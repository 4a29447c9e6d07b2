"""The sandbox's kubeconfig. No other is ever written, removed or obeyed."""

import os
import re
import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from podplan.intake.saving import check_writable, privately
from podplan.intake.yaml_reader import parse_value
from podplan.model.documents import Origin
from podplan.model.errors import InputError

HOST = "127.0.0.1"
DEFAULT_PORT = 6480

_NAME = "podplan"
_TOKEN_PREFIX = "podplan-sandbox-"
_LARGEST = 2**16


class Access(NamedTuple):
    port: int
    token: str
    namespace: str | None = None

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"


def new_access(port: int) -> Access:
    return Access(port, _TOKEN_PREFIX + secrets.token_hex(16))


def default_path(port: int = DEFAULT_PORT) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "podplan" / f"kubeconfig-{port}"


def _recognised(config: object) -> Access | None:
    """kubectl may have rewritten it, and added contexts. With any other cluster or user in it, it is the user's."""
    match config:
        case {
            "clusters": [{"cluster": {"server": str(server)}}],
            "users": [{"user": {"token": str(token)}}],
            "contexts": list(contexts),
            "current-context": current,
        } if token.startswith(_TOKEN_PREFIX) and (
            url := re.fullmatch(rf"http://{re.escape(HOST)}:(\d{{1,5}})", server)
        ):
            for context in contexts:
                match context:
                    case {"name": name, "context": {"namespace": str(namespace)}} if name == current:
                        return Access(int(url[1]), token, namespace)
            return Access(int(url[1]), token)
    return None


def _ours(path: Path) -> Access | None:
    with suppress(OSError, InputError, UnicodeDecodeError):
        if path.is_file() and path.stat().st_size < _LARGEST:
            return _recognised(parse_value(path.read_text(encoding="utf-8")))
    return None


def read(path: Path) -> Access:
    if access := _ours(path):
        return access
    if not os.path.lexists(path):
        raise InputError("there is no such kubeconfig: start a sandbox with `podplan serve`", Origin(str(path)))
    raise InputError(
        "`podplan serve` did not write this kubeconfig, and steps run only on a sandbox", Origin(str(path))
    )


def clear(path: Path) -> None:
    """Makes way, so that the file's appearing means that the sandbox answers."""
    check_writable(path)
    if path.exists():
        if path.stat().st_size and not _ours(path):
            raise InputError("podplan did not write this file, and will not overwrite it", Origin(str(path)))
        path.resolve().unlink()


def write(path: Path, access: Access) -> None:
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": _NAME,
        "clusters": [{"name": _NAME, "cluster": {"server": access.url}}],
        "users": [{"name": _NAME, "user": {"token": access.token}}],
        "contexts": [{"name": _NAME, "context": {"cluster": _NAME, "user": _NAME}}],
    }
    clear(path)
    with privately(path) as file:
        file.write(msgspec.json.format(msgspec.json.encode(config)) + b"\n")


def withdraw(path: Path, access: Access) -> None:
    """Unless it has since become another sandbox's, or the user's."""
    if (found := _ours(path)) and found.token == access.token:
        path.resolve().unlink(missing_ok=True)
