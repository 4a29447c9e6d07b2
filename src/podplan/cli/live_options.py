"""The options that name a real cluster. Without one of them no server is contacted, unless kubectl is the caller."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from podplan.live.client.connection import Connection
    from podplan.readers.manifests import Manifest

PLUGIN = "kubectl podplan"

OPTIONS = (
    click.option("--live", is_flag=True, help="Use the real cluster of kubectl's current context."),
    click.option("--context", metavar="NAME", help="Use the real cluster of this context."),
    click.option("--kubeconfig", type=click.Path(readable=False), metavar="PATH",
                 help="Use the real cluster of this kubeconfig."),
)  # fmt: skip


def called_by_kubectl() -> bool:
    return click.get_current_context().find_root().info_name == PLUGIN


def is_asked_for(live: bool, context: str | None, kubeconfig: str | None) -> bool:
    """Return True if any of the options asks for a real cluster."""
    if "" in (context, kubeconfig):  # an unset shell variable must not mean whichever cluster is current
        raise click.UsageError("--context and --kubeconfig cannot be empty")
    return bool(live or context or kubeconfig)


def connect(kubeconfig: str | None, context: str | None) -> "Connection":
    from podplan.live.client.connection import Connection
    from podplan.live.client.kubeconfig import Address

    return Connection(Address(kubeconfig, context))


def context_namespace(kubeconfig: str | None, context: str | None) -> str | None:
    from podplan.live.client.kubeconfig import Address, namespace_of

    return namespace_of(Address(kubeconfig, context))


def default_namespace(manifests: list["Manifest"], kubeconfig: str | None, context: str | None) -> None:
    """Give the context's namespace to the manifests that name none, as kubectl apply would."""
    if namespace := context_namespace(kubeconfig, context):
        for manifest in manifests:
            if isinstance(metadata := manifest.document.get("metadata"), dict) and not metadata.get("namespace"):
                metadata["namespace"] = namespace


def with_connection(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add these options to a command that needs a real cluster, and pass the connection as its first argument."""

    @wraps(command)
    def connected(live: bool, context: str | None, kubeconfig: str | None, **options: Any) -> Any:
        if not is_asked_for(live, context, kubeconfig) and not called_by_kubectl():
            raise click.UsageError("name the cluster with --live, --context or --kubeconfig")
        return command(connect(kubeconfig, context), **options)

    for option in reversed(OPTIONS):
        option(connected)
    return connected
