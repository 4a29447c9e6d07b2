"""The `podplan scheduler` command."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import click

from podplan.analysis.summary import OWN_SCHEDULER
from podplan.cli import output
from podplan.cli.inputs import PLUGIN_OPTION
from podplan.cli.live_options import with_connection
from podplan.model.configuration import ProfileSpec
from podplan.plugin.loading import load_extensions
from podplan.scheduler.configuration import profile_of

if TYPE_CHECKING:
    from podplan.live.client.connection import Connection


@contextmanager
def _catch_stop_signals() -> Iterator[Callable[[], bool]]:
    """Yield a function that returns True once SIGINT or SIGTERM has come. A second signal ends the process at once."""
    received = []

    def on_signal(number: int, _frame: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)

    previous = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@click.command("scheduler")
@with_connection
@click.option("--name", default=OWN_SCHEDULER, show_default=True, help="The schedulerName of the pods to bind.")
@click.option("--dry-run", is_flag=True, help="Print the decisions, and write nothing.")
@PLUGIN_OPTION
def command(connection: "Connection", name: str, dry_run: bool, plugins: tuple[str, ...]) -> None:
    """Schedule the pods that name podplan, on a real cluster.

    This is the one command that writes to a cluster: it binds pods, and deletes those that it preempts. Copies with the
    same name elect a leader, and only the leader binds.

    \b
    Examples:
      podplan scheduler --context kind-kind --dry-run
      podplan scheduler --live --name batch
    """
    from podplan.live.scheduler.runner import run
    from podplan.live.scheduler.scheduling import Log

    profile = profile_of(ProfileSpec(), load_extensions(plugins).plugins)
    log = Log(
        event=output.say,
        status=partial(output.say, err=True),
        warning=partial(output.print_notice, "warning"),
    )
    with _catch_stop_signals() as should_stop:
        run(connection, name, profile, log, should_stop, dry_run=dry_run)
