"""The options that name a cluster and manifests, which mean the same for every command."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cached_property, wraps
from typing import Any

import click

from podplan.cli import assumptions, live_options, output
from podplan.cli.assumptions import Assuming
from podplan.cluster.plane import ControlPlane
from podplan.live.client.address import Address
from podplan.model import feature_gates
from podplan.model.view import Assumptions
from podplan.plugin.loading import Extensions, load_extensions
from podplan.readers.manifests import Manifest, read_manifests
from podplan.simulator.load.loader import Settings, open_cluster

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

AT_AN_INSTANT = Assumptions(clock_runs=False)
"""For commands that describe one moment: pods start at once, and no autoscaler has time to act."""

_PATH = click.Path(allow_dash=True, readable=False)  # for completion; the readers have better words for what is wrong
PLUGIN_OPTION = click.option("--plugin", "plugins", type=_PATH, multiple=True, metavar="FILE",
                             help="Run the plugins and check rules of this Python file. Repeats.")  # fmt: skip
_OPTIONS = (
    click.option("-c", "--cluster", "dumps", type=_PATH, multiple=True, metavar="PATH",
                 help="A dump or node groups: a file, a folder or -. Repeats. Default: four built-in nodes."),
    click.option("-f", "--filename", "files", type=_PATH, multiple=True, metavar="PATH",
                 help="Manifests to apply: a file, a folder or -. Repeats."),
    *live_options.OPTIONS,
    click.option("-R", "--recursive", is_flag=True, help="Read the folders within folders."),
    click.option("-n", "--namespace", metavar="NAME", help="The namespace of manifests and names that have none."),
    click.option("-A", "--all-namespaces", is_flag=True, help="In `kubectl podplan`, look in every namespace."),
    click.option("--kind", metavar="NAME", help="Name the built-in nodes as this kind cluster would: NAME-worker2."),
    click.option("--kube-version", metavar="VERSION", help="1.31 to 1.37. Default: the dump's, else 1.34."),
    click.option("--instance-types", type=_PATH, multiple=True, metavar="FILE",
                 help="Machine sizes and prices: a CSV, EC2's descriptions, or the kwok provider's JSON. Repeats."),
    click.option("--feature-gates", multiple=True, metavar="GATE=BOOL,...",
                 help="Kubernetes' feature gates, over the version's defaults and what the dump shows."),
    PLUGIN_OPTION,
    click.option("--seed", type=int, default=0, help="Decides ties. One seed gives one answer."),
)  # fmt: skip


@dataclass(frozen=True)
class Inputs:
    """The values of the options that all commands share."""

    dumps: tuple[str, ...]
    files: tuple[str, ...]
    recursive: bool
    namespace: str | None
    kind: str | None
    kube_version: str | None
    feature_gates: tuple[str, ...]
    instance_types: tuple[str, ...]
    seed: int
    plugins: tuple[str, ...]
    assuming: Assuming
    address: Address
    live: bool = False
    all_namespaces: bool = False

    def completed(self) -> "Inputs":
        """Fill in what is implied. --context implies --live; `kubectl podplan` also implies the context's namespace."""
        live = live_options.is_asked_for(self.live, self.address)
        if live and (self.dumps or self.kind):
            raise click.UsageError("--live, --context and --kubeconfig take the place of -c and --kind")
        if not live_options.called_by_kubectl() or self.dumps or self.kind:
            if not live and (flags := self.address.flags()):
                raise click.UsageError(f"{flags[0]} is for a real cluster: name one with --live or --context")
            return replace(self, live=live)
        # Manifests may name other namespaces, so with -f the context's is only for those that name none.
        if self.namespace or self.files or self.all_namespaces:
            return replace(self, live=True)
        return replace(self, live=True, namespace=live_options.context_namespace(self.address))

    @cached_property
    def extensions(self) -> Extensions:
        return load_extensions(self.plugins)

    def open(self, assumed: Assumptions | None = None, now: datetime | None = None) -> ControlPlane:
        """Load the cluster. No controller has run yet."""
        if (self.dumps + self.files + self.instance_types).count("-") > 1:
            raise click.UsageError("standard input (-) can be read only once")
        if self.kind and self.dumps:
            raise click.UsageError("--kind names the built-in cluster's nodes, so it does not go with -c")
        assumed = self.assuming.over(assumed or Assumptions())
        gates = feature_gates.parse(self.feature_gates)
        settings = Settings(
            self.seed, self.kube_version, assumed, now, self.extensions.plugins, gates, self.instance_types
        )
        if self.live:
            from podplan.live.snapshot.collect import open_live

            connection = live_options.connect(self.address)
            with output.progress("Reading the cluster", shown_from=0) as progress:
                return open_live(connection, settings, progress)
        with output.progress("Reading the cluster") as progress:
            return open_cluster(self.dumps, settings, kind=self.kind, recursive=self.recursive, progress=progress)

    def manifests(self, plane: ControlPlane) -> list[Manifest]:
        manifests = read_manifests(self.files, plane.warnings, recursive=self.recursive) if self.files else []
        if manifests and self.live and not self.namespace:
            live_options.default_namespace(manifests, self.address)
        return manifests

    def kubectl_flags(self) -> list[str]:
        """Return the flags that send a suggested kubectl command to the cluster that was asked about."""
        return self.address.flags()

    def require_some(self) -> None:
        """Raise a usage error unless a cluster or manifests were given."""
        if not self.dumps and not self.files and not self.live:
            raise click.UsageError("give manifests with -f, a cluster with -c or --live, or both")


def with_inputs(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the common options to a command, and pass them as the first argument."""

    @wraps(command)
    def gathered(**options: Any) -> Any:
        options["assuming"] = Assuming(**{field.name: options.pop(field.name) for field in fields(Assuming)})
        options["address"] = live_options.pop_address(options)
        inputs = Inputs(**{field.name: options.pop(field.name) for field in fields(Inputs)})
        return command(inputs.completed(), **options)

    for option in reversed((*_OPTIONS, *assumptions.OPTIONS)):
        option(gathered)
    return gathered


def with_output(*formats: str) -> Decorator:
    """Add -o, with these formats besides text and json."""
    choice = click.Choice(["text", "json", *formats])
    return click.option("-o", "--output", "form", type=choice, default="text", help="The form of the result.")


with_all = click.option("--all", "every", is_flag=True, help="Leave nothing out of the text, however long it gets.")
