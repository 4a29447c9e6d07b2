"""The options that name a real cluster. Without one of them no server is contacted, unless kubectl is the caller."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from podplan.live.client.address import Address

if TYPE_CHECKING:
    from podplan.live.client.connection import Connection
    from podplan.readers.manifests import Manifest

PLUGIN = "kubectl podplan"

OPTIONS = (
    click.option("--live", is_flag=True, help="Use the real cluster of kubectl's current context."),
    click.option("--context", metavar="NAME", help="Use the real cluster of this context."),
    click.option("--kubeconfig", type=click.Path(readable=False), metavar="PATH",
                 help="Use the real cluster of this kubeconfig."),
    click.option("--user", metavar="NAME", help="Log in as this user of the kubeconfig."),
    click.option("--as", "as_user", metavar="NAME", help="Impersonate this user or service account."),
    click.option("--as-group", multiple=True, metavar="NAME", help="With --as, impersonate this group. Repeats."),
    click.option("--as-uid", metavar="UID", help="With --as, impersonate this UID."),
)  # fmt: skip


def called_by_kubectl() -> bool:
    return click.get_current_context().find_root().info_name == PLUGIN


def pop_address(options: dict[str, Any]) -> Address:
    """Take kubectl's flags out of a command's options."""
    address = Address(**{field.name: options.pop(field.name) for field in fields(Address)})
    words = address.flags()
    if "" in words:  # an unset shell variable must not mean whichever cluster or user is current
        raise click.UsageError(f"{words[words.index('') - 1]} cannot be empty")
    return address


def is_asked_for(live: bool, address: Address) -> bool:
    """Return True if any of the options asks for a real cluster."""
    return bool(live or address.context or address.kubeconfig)


def connect(address: Address) -> "Connection":
    from podplan.live.client.connection import Connection

    return Connection(address)


def context_namespace(address: Address) -> str | None:
    from podplan.live.client.kubeconfig import read_context

    return read_context(address).namespace


def default_namespace(manifests: list["Manifest"], address: Address) -> None:
    """Give the context's namespace to the manifests that name none, as kubectl apply would."""
    if namespace := context_namespace(address):
        for manifest in manifests:
            if isinstance(metadata := manifest.document.get("metadata"), dict) and not metadata.get("namespace"):
                metadata["namespace"] = namespace


def with_connection(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add these options to a command that needs a real cluster, and pass the connection as its first argument."""

    @wraps(command)
    def connected(live: bool, **options: Any) -> Any:
        address = pop_address(options)
        if not is_asked_for(live, address) and not called_by_kubectl():
            raise click.UsageError("name the cluster with --live, --context or --kubeconfig")
        return command(connect(address), **options)

    for option in reversed(OPTIONS):
        option(connected)
    return connected
