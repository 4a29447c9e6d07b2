"""The sandbox's kubeconfig. podplan never overwrites, removes or sends a step through any other."""

import base64
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from podplan.model.documents import Origin
from podplan.model.errors import InputError
from podplan.readers.saving import OutputFile
from podplan.readers.yaml import parse_value

HOST = "127.0.0.1"
DEFAULT_PORT = 6480
TOKEN_PREFIX = "podplan-sandbox-"

_NAME = "podplan"
_SERVER = re.compile(rf"https?://{re.escape(HOST)}:(?P<port>\d{{1,5}})")  # version 0.1 wrote http
_MAX_BYTES = 2**16


class Kubeconfig(NamedTuple):
    """What a client needs to reach a sandbox."""

    port: int
    token: str
    certificate_authority: bytes
    """In PEM."""
    namespace: str | None = None
    """That of the current context, which the user may have set with kubectl."""

    @property
    def url(self) -> str:
        return f"https://{HOST}:{self.port}"


def default_path(port: int = DEFAULT_PORT) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "podplan" / f"kubeconfig-{port}"


def _current_namespace(contexts: list[object], current: object) -> str | None:
    for context in contexts:
        match context:
            case {"name": name, "context": {"namespace": str(namespace)}} if name == current:
                return namespace
    return None


def _parse(document: object) -> Kubeconfig | None:
    """Return None unless the sandbox is the only cluster and user. kubectl may have added contexts."""
    match document:
        case {
            "clusters": [{"cluster": {"server": str(server)} as cluster}],
            "users": [{"user": {"token": str(token)}}],
            "contexts": list(contexts),
            "current-context": current,
        }:
            address = _SERVER.fullmatch(server)
            if address and token.startswith(TOKEN_PREFIX):
                authority = base64.b64decode(str(cluster.get("certificate-authority-data", "")))
                return Kubeconfig(int(address["port"]), token, authority, _current_namespace(contexts, current))
    return None


def _load(path: Path) -> Kubeconfig | None:
    """Return None if the file is missing, unreadable or not a sandbox's."""
    with suppress(OSError, InputError, ValueError):
        if path.is_file() and path.stat().st_size < _MAX_BYTES:
            return _parse(parse_value(path.read_text(encoding="utf-8")))
    return None


def _output_file(path: Path) -> OutputFile:
    return OutputFile(path, may_replace=lambda existing: _load(existing) is not None)


def read(path: Path) -> Kubeconfig:
    """Read a sandbox's kubeconfig. Raise InputError for any other file."""
    if config := _load(path):
        return config
    if os.path.lexists(path):
        cause = "`podplan serve` did not write this kubeconfig, and steps run only on a sandbox"
    else:
        cause = "there is no such kubeconfig: start a sandbox with `podplan serve`"
    raise InputError(cause, Origin(str(path)))


def prepare(path: Path) -> None:
    """Check that the path may be written, and remove an earlier sandbox's file: scripts wait for it to appear."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"its folder cannot be made: {error.strerror}", Origin(str(path))) from None
    _output_file(path)
    path.resolve().unlink(missing_ok=True)


def write(path: Path, config: Kubeconfig) -> None:
    authority = base64.b64encode(config.certificate_authority).decode()
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": _NAME,
        "clusters": [{"name": _NAME, "cluster": {"server": config.url, "certificate-authority-data": authority}}],
        "users": [{"name": _NAME, "user": {"token": config.token}}],
        "contexts": [{"name": _NAME, "context": {"cluster": _NAME, "user": _NAME}}],
    }
    _output_file(path).write([msgspec.json.format(msgspec.json.encode(document)), b"\n"])


def remove(path: Path, config: Kubeconfig) -> None:
    """Remove the file, unless it has since become another sandbox's or the user's."""
    found = _load(path)
    if found and found.token == config.token:
        with suppress(OSError):  # its token is now useless, and the state may have yet to be saved
            path.resolve().unlink()
