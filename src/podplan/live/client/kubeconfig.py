"""Finds a context's server and credentials. The official client reads the kubeconfig and runs its exec plugin.

No error raised here quotes a credential.
"""

import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from podplan.model.documents import Json
from podplan.model.errors import InputError, PodplanError

if find_spec("kubernetes") is None:
    raise PodplanError("a live cluster needs the Kubernetes client: pip install 'kubernetes>=37'")

import yaml
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject, should_bypass_proxies
from kubernetes.config import ConfigException, load_incluster_config
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger
from urllib3 import HTTPHeaderDict, PoolManager
from urllib3.exceptions import InsecureRequestWarning
from urllib3.util import Url, parse_url

IN_CLUSTER = "in-cluster"
"""The context's name in a pod that uses its service account."""


class Address(NamedTuple):
    """The cluster that the user named, with kubectl's `--kubeconfig` and `--context`."""

    kubeconfig: str | None = None
    context: str | None = None


class Login(NamedTuple):
    """All that is needed to make an authenticated request."""

    context: str
    server: Url
    """Without any `user:password@`."""
    headers: HTTPHeaderDict
    pool: PoolManager


class _Context(NamedTuple):
    name: str
    files: Any
    namespace: str | None
    user: Json


def _paths(address: Address) -> str:
    return address.kubeconfig or os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")


@contextmanager
def _kubeconfig_errors(paths: str) -> Iterator[None]:
    """Turn the client's errors into InputErrors. Their text may quote credentials, so little of it is kept."""
    try:
        yield
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{paths}:{mark.line + 1}" if mark else paths
        raise InputError(f"{place}: this kubeconfig is not valid YAML") from None
    except OSError as error:
        raise InputError(f"{error.filename or paths}: {error.strerror or error}") from None
    except ConfigException as error:
        cause = str(error).partition(" in ")[0].removeprefix("Invalid kube-config file. ")
        raise InputError(f"{paths}: this kubeconfig cannot be used: {cause}") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{paths}: this is not a kubeconfig, or a part of it is malformed") from None


def _read_context(address: Address) -> _Context | None:
    """Return the context that kubectl would use, or None in a pod that has no kubeconfig."""
    paths = _paths(address)
    files = KubeConfigMerger(paths)
    if files.config is None:
        if address == Address() and os.environ.get("KUBERNETES_SERVICE_HOST"):
            return None
        raise InputError(f"{paths}: there is no such kubeconfig")

    def by_name(section: str) -> dict[str, Json]:
        return {entry.value["name"]: entry.value.get(section) or {} for entry in files.config.value[f"{section}s"]}

    # Of several files, kubectl takes the first one's current context. The client would take the last one's.
    current = filter(None, (file.get("current-context") for file in files.config_files.values()))
    name = address.context or next(current, "")
    contexts = by_name("context")
    if name not in contexts:
        cause = f"there is no context {name}" if name else "no context is current"
        raise InputError(f"{paths}: {cause}; --context takes one of: {', '.join(contexts) or '(there are none)'}")
    user = by_name("user").get(contexts[name].get("user", ""), {})
    return _Context(name, files, contexts[name].get("namespace") or None, user)


def namespace_of(address: Address) -> str | None:
    """Return the context's default namespace, if it has one."""
    with _kubeconfig_errors(_paths(address)):
        context = _read_context(address)
    return context.namespace if context else None


class _LoggedErrors(logging.Handler):
    """Collects the client's logged errors. It only logs an exec plugin's failure, and goes on with no credentials."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.errors: list[BaseException] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.errors.append(sys.exception() or ConfigException(record.getMessage()))


def _describe_failure(plugin: Json, error: BaseException) -> str:
    """Say why an exec plugin failed. Its arguments and environment may be secrets, so its output loses their values."""
    if isinstance(error, AttributeError):  # the plugin wrote to the terminal, and the client found no captured text
        return "see above"
    if isinstance(error, OSError):
        return f"{error}\n{plugin.get('installHint') or ''}".strip()
    values = [str(variable.get("value", "")) for variable in plugin.get("env") or ()]
    values += [re.sub(r"^-[^=]*=?", "", str(argument)) for argument in plugin.get("args") or ()]
    text = str(error).removeprefix("exec: ")
    for value in sorted(filter(None, values), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "***", text)
    return text


def _load_credentials(context: _Context, configuration: Any) -> None:
    loader = KubeConfigLoader(
        context.files.config, context.name, config_base_path=None, config_persister=context.files.save_changes
    )
    logged = _LoggedErrors()
    logging.root.addHandler(logged)
    try:
        loader.load_and_set(configuration)
    finally:
        logging.root.removeHandler(logged)
    plugin = context.user.get("exec")
    if plugin and logged.errors:
        cause = _describe_failure(plugin, logged.errors[0])
        raise InputError(f"the credential plugin {plugin.get('command')} of context {context.name} failed: {cause}")


def _parse_url(text: str, what: str) -> Url:
    """Parse a server's or a proxy's URL, and drop its `user:password@` so that no later error can quote it."""
    try:
        url = parse_url(text)
    except ValueError:
        url = Url()
    # An unescaped / ? or # in a password ends the host early, and leaves the @ in what follows.
    if not url.host or "@" in f"{url.request_uri}{url.fragment}":
        raise InputError(f"{what} is not a valid URL; percent-encode any / ? # in a password, and any @ in a path")
    return url._replace(auth=None)


def log_in(address: Address) -> Login:
    """Read the credentials afresh, which runs any exec plugin. No server is contacted."""
    configuration = Configuration()
    headers = HTTPHeaderDict({"User-Agent": "podplan", "Accept": "application/json"})
    with _kubeconfig_errors(_paths(address)):
        context = _read_context(address)
        if context is None:
            load_incluster_config(configuration)
        else:
            configuration.host = ""  # its default is localhost
            _load_credentials(context, configuration)
            if not configuration.host:
                raise InputError(f"the cluster of context {context.name} has no server")
            if user := context.user.get("as"):
                headers["Impersonate-User"] = user
                for group in context.user.get("as-groups") or ():
                    headers.add("Impersonate-Group", group)
        name = context.name if context else IN_CLUSTER
        server = _parse_url(configuration.host, f"the server of context {name}")
        for token in configuration.api_key.values():
            headers["Authorization"] = token.strip()
        if not configuration.verify_ssl:  # the kubeconfig asks for that
            warnings.simplefilter("ignore", InsecureRequestWarning)
        if configuration.proxy and not should_bypass_proxies(configuration.host, configuration.no_proxy or ""):
            _parse_url(configuration.proxy, f"the proxy of context {name}")
        configuration.connection_pool_maxsize = 64
        pool = RESTClientObject(configuration).pool_manager
    return Login(name, server, headers, pool)
