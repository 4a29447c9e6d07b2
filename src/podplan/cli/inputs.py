"""The options that name a cluster and manifests, which mean the same for every command."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import datetime
from functools import wraps
from typing import Any

import click

from podplan.cli import output
from podplan.cluster.loading import Settings, open_cluster
from podplan.cluster.plane import ControlPlane
from podplan.intake.manifests import Manifest, read_manifests
from podplan.model.view import Assumptions

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_PATH = click.Path(allow_dash=True, readable=False)  # for completion; intake has better words for what is wrong
_OPTIONS = (
    click.option("-c", "--cluster", "dumps", type=_PATH, multiple=True, metavar="PATH",
                 help="A dump or node groups: a file, a folder or -. Repeats. Default: four built-in nodes."),
    click.option("-f", "--filename", "files", type=_PATH, multiple=True, metavar="PATH",
                 help="Manifests to apply: a file, a folder or -. Repeats."),
    click.option("-R", "--recursive", is_flag=True, help="Read the folders within folders."),
    click.option("-n", "--namespace", metavar="NAME", help="The namespace of manifests and names that have none."),
    click.option("--kind", metavar="NAME", help="Name the built-in nodes as this kind cluster would: NAME-worker2."),
    click.option("--kube-version", metavar="VERSION", help="1.31 to 1.36. Default: the dump's, else 1.34."),
    click.option("--seed", type=int, default=0, help="Decides ties. One seed gives one answer."),
)  # fmt: skip


@dataclass(frozen=True)
class Inputs:
    dumps: tuple[str, ...]
    files: tuple[str, ...]
    recursive: bool
    namespace: str | None
    kind: str | None
    kube_version: str | None
    seed: int

    def open(self, assumptions: Assumptions | None = None, now: datetime | None = None) -> ControlPlane:
        """The cluster as loaded: no controller has run."""
        if (self.dumps + self.files).count("-") > 1:
            raise click.UsageError("standard input (-) can be read only once")
        if self.kind and self.dumps:
            raise click.UsageError("--kind names the built-in cluster's nodes, so it does not go with -c")
        settings = Settings(self.seed, self.kube_version, assumptions or Assumptions(), now)
        with output.progress("Reading the cluster") as progress:
            return open_cluster(self.dumps, settings, kind=self.kind, recursive=self.recursive, progress=progress)

    def manifests(self, plane: ControlPlane) -> list[Manifest]:
        return read_manifests(self.files, plane.warnings, recursive=self.recursive) if self.files else []

    def require_some(self) -> None:
        if not self.dumps and not self.files:
            raise click.UsageError("give manifests with -f, a cluster with -c, or both")


def with_inputs(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the common options, and passes them as the first argument."""

    @wraps(command)
    def gathered(**options: Any) -> Any:
        return command(Inputs(**{field.name: options.pop(field.name) for field in fields(Inputs)}), **options)

    for option in reversed(_OPTIONS):
        option(gathered)
    return gathered


def with_output(*formats: str) -> Decorator:
    choice = click.Choice(["text", "json", *formats])
    return click.option("-o", "--output", "form", type=choice, default="text", help="The form of the result.")


with_all = click.option("--all", "every", is_flag=True, help="Leave nothing out of the text, however long it gets.")
