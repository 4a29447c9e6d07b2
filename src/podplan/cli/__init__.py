"""The command line. Each command is a module, imported when it is used."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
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
    "cost",
    "audit",
    "snapshot",
    "scheduler",
)


@contextmanager
def _escaping_usage_errors() -> Iterator[None]:
    """Escape the control characters in click's own errors, which repeat arguments as they were given."""
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        from podplan.report.text.page import escape_controls

        raise click.UsageError(escape_controls(error.format_message()), error.ctx) from None


def _are_options(words: list[str], command: click.Command) -> bool:
    """Return True if the words are only options, each with its value. In `-n check why`, the command is `why`."""
    options = [param for param in command.params if isinstance(param, click.Option)]
    take_value = {name for option in options if not option.is_flag for name in option.opts}
    remaining = iter(words)
    for word in remaining:
        if not word.startswith("-") or (word in take_value and next(remaining, None) is None):
            return False
    return True


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"podplan.cli.{cmd_name.replace('-', '_')}").command
        command.format_options = partial(write_options, command)  # type: ignore[method-assign]
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from podplan.readers.quoting import did_you_mean

            ctx.fail(f"there is no command {args[0]!r}; {did_you_mean(args[0], _COMMANDS)}")
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _escaping_usage_errors():
            return super().parse_args(ctx, self._command_first(ctx, args))

    def _command_first(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Move a command in front of the options that come before it, since kubectl takes them in either place."""
        if "--version" in args[:1]:
            return args
        for place, word in enumerate(args):
            command = self.get_command(ctx, word)
            if command and _are_options(args[:place], command):
                return [word, *args[:place], *args[place + 1 :]]
        return args

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _escaping_usage_errors():
                return super().invoke(ctx)
        except PodplanError as error:
            from podplan.cli.output import print_notice

            print_notice("error", str(error))
            ctx.exit(2)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="podplan")
def cli() -> None:
    """Where Kubernetes will place your pods, why one is Pending, and what a change will do.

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
