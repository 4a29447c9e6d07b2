"""Finds the context that kubectl would use. No error raised here quotes a credential."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from podplan.live.client.address import Address
from podplan.model.documents import Json
from podplan.model.errors import InputError, PodplanError

if find_spec("kubernetes") is None:
    raise PodplanError("a live cluster needs the Kubernetes client: pip install 'kubernetes>=37'")

import yaml
from kubernetes.config import ConfigException
from kubernetes.config.kube_config import KubeConfigMerger

IN_CLUSTER = "in-cluster"
"""The context's name in a pod that uses its service account."""

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class Context(NamedTuple):
    """A context with its cluster and user. These have no empty fields, and a field that names a file is a Path."""

    name: str
    namespace: str | None
    cluster: Json
    user: Json
    save: Callable[[], None] | None = None
    """Writes back the tokens that an auth provider has refreshed."""


class _Files(KubeConfigMerger):
    """The merged kubeconfigs. As in kubectl, an empty one is skipped."""

    def __init__(self, paths: str) -> None:
        super().__init__(paths)  # type: ignore[no-untyped-call]

    def load_config(self, path: str) -> None:
        try:
            super().load_config(path)  # type: ignore[no-untyped-call]
        except ConfigException:
            self.paths.remove(path)

    def section(self, section: str) -> dict[str, Json]:
        """Return each `context`, `cluster` or `user` by its name."""
        return {
            entry.value["name"]: _resolved(entry.value.get(section) or {}, Path(entry.path).absolute().parent)
            for entry in self.config.value[f"{section}s"]
        }


def _resolved(entry: Json, folder: Path) -> Json:
    """Return an entry without its empty fields, and with its paths taken from the folder of its kubeconfig."""
    entry = {field: value for field, value in entry.items() if value}
    entry |= {field: folder / entry[field] for field in _FILE_FIELDS if field in entry}
    command = entry.get("exec", {}).get("command", "")
    if "/" in command or os.sep in command:  # a bare name is looked up in PATH
        entry["exec"] = entry["exec"] | {"command": str(folder / command)}
    return entry


def _paths(address: Address) -> str:
    return address.kubeconfig or os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")


@contextmanager
def kubeconfig_errors(address: Address) -> Iterator[None]:
    """Turn the client's errors into InputErrors. Their text may quote credentials, so little of it is kept."""
    paths = _paths(address)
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


def read_context(address: Address) -> Context:
    """Return the context that kubectl would use. In a pod with no kubeconfig, that is its service account."""
    paths = _paths(address)
    with kubeconfig_errors(address):
        files = _Files(paths)
        if files.config is not None:
            return _chosen_context(files, address)
        if os.environ.get("KUBERNETES_SERVICE_HOST") and not (address.kubeconfig or address.context or address.user):
            return _in_cluster_context()
    raise InputError(f"{paths}: there is no such kubeconfig, or it is empty")


def _chosen_context(files: _Files, address: Address) -> Context:
    paths = _paths(address)
    contexts, clusters, users = map(files.section, ("context", "cluster", "user"))
    # Of several files, kubectl takes the first one's current context. The client would take the last one's.
    current = filter(None, (file.get("current-context") for file in files.config_files.values()))
    name = address.context or next(current, "")
    if name not in contexts:
        cause = f"there is no context {name}" if name else "no context is current"
        raise InputError(f"{paths}: {cause}; --context takes one of: {', '.join(contexts) or '(there are none)'}")
    context = contexts[name]
    if context.get("cluster") not in clusters:
        raise InputError(f"{paths}: context {name} cannot be used: its cluster is not defined")
    if address.user and address.user not in users:
        raise InputError(f"{paths}: there is no user {address.user}; --user takes one of: {', '.join(users)}")
    user = users.get(address.user or context.get("user", ""), {})
    return Context(name, context.get("namespace"), clusters[context["cluster"]], user, files.save_changes)


def _in_cluster_context() -> Context:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    namespace = os.environ.get("POD_NAMESPACE")
    if not namespace and (SERVICE_ACCOUNT / "namespace").exists():
        namespace = (SERVICE_ACCOUNT / "namespace").read_text(encoding="utf-8").strip()
    cluster = {"server": server, "certificate-authority": SERVICE_ACCOUNT / "ca.crt"}
    return Context(IN_CLUSTER, namespace, cluster, {"tokenFile": SERVICE_ACCOUNT / "token"})
