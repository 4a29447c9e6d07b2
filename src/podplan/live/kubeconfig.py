"""Where a cluster is and who we are to it. The official client reads the kubeconfig and runs its plugins."""

import logging
import os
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
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import ConfigException, load_incluster_config
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger
from urllib3 import HTTPHeaderDict, PoolManager
from urllib3.exceptions import InsecureRequestWarning


class Address(NamedTuple):
    """As kubectl's flags of the same names."""

    kubeconfig: str | None = None
    context: str | None = None


class Login(NamedTuple):
    context: str
    server: str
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
def _blaming(paths: str) -> Iterator[None]:
    """The client trusts a kubeconfig's shape. Its errors may quote the file, credentials and all, so few are shown."""
    try:
        yield
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"{paths}{f':{mark.line + 1}' if mark else ''}: this kubeconfig is not valid YAML") from None
    except OSError as error:
        raise InputError(f"{error.filename or paths}: {error.strerror or error}") from None
    except ConfigException as error:
        cause = str(error).partition(" in ")[0].removeprefix("Invalid kube-config file. ")
        raise InputError(f"{paths}: this kubeconfig cannot be used: {cause}") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{paths}: this is not a kubeconfig, or a part of it is malformed") from None


def _context(address: Address) -> _Context | None:
    """None in a pod that has no kubeconfig, where its service account serves."""
    paths = _paths(address)
    files = KubeConfigMerger(paths)
    if files.config is None:
        if address == Address() and os.environ.get("KUBERNETES_SERVICE_HOST"):
            return None
        raise InputError(f"{paths}: there is no such kubeconfig")

    def named(section: str) -> dict[str, Json]:
        return {entry.value["name"]: entry.value.get(section) or {} for entry in files.config.value[f"{section}s"]}

    # Of several files, kubectl takes the first one's current context. The client would take the last one's.
    current = filter(None, (file.get("current-context") for file in files.config_files.values()))
    name, contexts = address.context or next(current, ""), named("context")
    if name not in contexts:
        lack = f"there is no context {name}" if name else "no context is current"
        raise InputError(f"{paths}: {lack}; --context takes one of: {', '.join(contexts) or '(there are none)'}")
    user = named("user").get(contexts[name].get("user", ""), {})
    return _Context(name, files, contexts[name].get("namespace") or None, user)


def namespace_of(address: Address) -> str | None:
    with _blaming(_paths(address)):
        context = _context(address)
    return context.namespace if context else None


class _Complaints(logging.Handler):
    """The client only logs a plugin's failure, and goes on with no credentials."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.said: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.said.append(record.getMessage())


def _authenticate(context: _Context, configuration: Any) -> None:
    loader = KubeConfigLoader(
        context.files.config, context.name, config_base_path=None, config_persister=context.files.save_changes
    )
    logging.root.addHandler(complaints := _Complaints())
    try:
        loader.load_and_set(configuration)
    finally:
        logging.root.removeHandler(complaints)
    if complaints.said and (plugin := context.user.get("exec")):
        # On a terminal the plugin has spoken for itself, and the client trips over the text that it did not capture.
        cause = "see above" if "NoneType" in complaints.said[0] else complaints.said[0].removeprefix("exec: ")
        hint = f"\n{plugin['installHint']}" if plugin.get("installHint") and "Errno" in cause else ""
        raise InputError(
            f"the credential plugin {plugin.get('command')} of context {context.name} failed: {cause}{hint}"
        )


def log_in(address: Address) -> Login:
    """Reads the credentials afresh, which runs any plugin. Contacts no server."""
    configuration, headers = Configuration(), HTTPHeaderDict({"User-Agent": "podplan", "Accept": "application/json"})
    with _blaming(_paths(address)):
        context = _context(address)
        if context is None:
            load_incluster_config(configuration)
        else:
            configuration.host = ""  # its default is localhost
            _authenticate(context, configuration)
            if not configuration.host:
                raise InputError(f"the cluster of context {context.name} has no server")
            if user := context.user.get("as"):
                headers["Impersonate-User"] = user
                for group in context.user.get("as-groups") or ():
                    headers.add("Impersonate-Group", group)
        for token in configuration.api_key.values():
            headers["Authorization"] = token.strip()
        if not configuration.verify_ssl:  # the kubeconfig asks for that
            warnings.simplefilter("ignore", InsecureRequestWarning)
        configuration.connection_pool_maxsize = 64
        pool = RESTClientObject(configuration).pool_manager
    return Login(context.name if context else "in-cluster", configuration.host, headers, pool)
