"""The command line. Each command is a module, imported when it is used."""

import gc
import os
from functools import partial
from importlib import import_module
from typing import Any

import click

from podplan.cli.sections import write_options
from podplan.model.errors import PodplanError

_COMMANDS = (
    "place",
    "why",
    "check",
    "what-if",
    "serve",
    "step",
    "capacity",
    "audit",
    "snapshot",
    "scheduler",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"podplan.cli.{cmd_name.replace('-', '_')}").command
        command.format_options = partial(write_options, command)  # type: ignore[method-assign]
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PodplanError as error:
            from podplan.cli.output import complain

            complain("error", str(error))
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="podplan")
def cli() -> None:
    """Where Kubernetes will place your pods, and why not: offline, in a second.

    \b
    Examples:
      podplan place -f app.yaml
      kubectl get nodes,pods -A -o json | podplan why -c -

    Exit 0: all is well. 1: something is Pending, refused or failed. 2: bad input or usage.
    """


def main(name: str = "podplan") -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here uses BLAS, and its threads are slow to start
    gc.set_threshold(200_000, 30, 100)  # objects are many, long-lived and seldom in cycles
    try:
        cli(prog_name=name)
    finally:
        gc.freeze()  # spares the last collection at exit
