"""Runs a kubeconfig's credential plugin as client-go does. The official Python client would hide its prompts."""

import os
import re
import shutil
import subprocess
import sys
import threading
from base64 import b64encode
from typing import IO

import msgspec
from msgspec import Struct

from podplan.model.documents import Json

_CLUSTER_FIELDS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
    "disable-compression",
)
_EXTENSION = "client.authentication.k8s.io/exec"
_URL_BEFORE_QUERY = r"https?://(?![^\s/]*@)[\w.:/-]+"


class ExecPluginError(Exception):
    """The plugin gave no credentials. The message quotes none of its standard output."""


class _Status(Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""


class _ExecCredential(Struct, rename="camel"):
    api_version: str
    status: _Status


def run_plugin(plugin: Json, cluster: Json) -> Json:
    """Return a plugin's credentials, as the fields of a kubeconfig's user. Raises ExecPluginError."""
    interactive = _is_interactive(plugin.get("interactiveMode"))
    spec: Json = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(cluster)
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    try:
        answer = msgspec.json.decode(_output_of(plugin, request, interactive), type=_ExecCredential)
    except msgspec.DecodeError as error:
        raise ExecPluginError(f"failed to decode its output: {error}") from None
    if answer.api_version != plugin["apiVersion"]:
        raise ExecPluginError(f"its answer is not in {plugin['apiVersion']}, which the kubeconfig asks for")
    status = answer.status
    if not status.token and not (status.client_certificate_data and status.client_key_data):
        raise ExecPluginError("missing token, or certificate and key, in its output")
    credentials = {
        "token": status.token,
        "client-certificate-data": b64encode(status.client_certificate_data.encode()).decode(),
        "client-key-data": b64encode(status.client_key_data.encode()).decode(),
    }
    return {field: value for field, value in credentials.items() if value}


def _is_interactive(mode: str | None) -> bool:
    """Return True if the plugin gets standard input. It never gets a pipe, which may hold the manifests."""
    has_terminal = sys.stdin is not None and sys.stdin.isatty()
    if mode == "Always" and not has_terminal:
        raise ExecPluginError("its interactiveMode is Always, and standard input is not a terminal")
    return has_terminal and mode != "Never"


def _cluster_info(cluster: Json) -> Json:
    info = {field: cluster[field] for field in _CLUSTER_FIELDS if field in cluster}
    if "certificate-authority" in cluster and "certificate-authority-data" not in cluster:
        info["certificate-authority-data"] = cluster["certificate-authority"].read_bytes()  # msgspec writes base64
    for extension in cluster.get("extensions", ()):
        if extension["name"] == _EXTENSION:
            info["config"] = extension["extension"]
    return info


def _output_of(plugin: Json, request: Json, interactive: bool) -> bytes:
    """Run the plugin and return its standard output. Its standard error is shown at once: it may hold a prompt."""
    variables = {variable["name"]: str(variable["value"]) for variable in plugin.get("env") or ()}
    arguments = [str(argument) for argument in plugin.get("args") or ()]
    try:
        process = subprocess.Popen(
            [shutil.which(plugin["command"]) or plugin["command"], *arguments],  # on Windows, this finds a .cmd
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode()},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if interactive or sys.stderr.isatty() else subprocess.PIPE,
        )
    except OSError as error:
        raise ExecPluginError(f"{error.strerror}\n{plugin.get('installHint') or ''}".strip()) from None
    values = [*variables.values(), *(re.sub(r"^-[^=]*=?", "", argument) for argument in arguments)]
    relay = threading.Thread(target=_relay, args=(process.stderr, values), daemon=True)
    relay.start()
    assert process.stdout
    with process.stdout:
        output = process.stdout.read()
    code = process.wait()
    relay.join(timeout=2)  # a browser that the plugin opened may keep the pipe open
    if code:
        raise ExecPluginError(f"it exited with {code}")
    return output


def _relay(stream: IO[bytes] | None, secrets: list[str]) -> None:
    """Copy a pipe to standard error, which may be a log, without the secrets. A sign-in page's address stays whole."""
    if stream is None:
        return
    parts = {line for secret in secrets for line in secret.splitlines() if line.strip()}
    patterns = [rf"(?<!\w){re.escape(part)}(?!\w)" for part in sorted(parts, key=len, reverse=True)]
    pattern = re.compile("|".join([f"(?P<url>{_URL_BEFORE_QUERY})", *patterns]))
    with stream:
        for line in stream:
            sys.stderr.write(pattern.sub(lambda found: found["url"] or "***", line.decode(errors="replace")))
            sys.stderr.flush()
