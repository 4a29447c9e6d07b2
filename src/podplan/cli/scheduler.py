"""podplan scheduler"""

import signal
from functools import partial
from typing import TYPE_CHECKING

import click

from podplan.analysis.setting import OWN_SCHEDULER
from podplan.cli import output
from podplan.cli.live_options import with_connection
from podplan.report.page import harmless

if TYPE_CHECKING:
    from podplan.live.connection import Connection


@click.command("scheduler")
@with_connection
@click.option("--name", default=OWN_SCHEDULER, show_default=True, help="The schedulerName of the pods to bind.")
@click.option("--dry-run", is_flag=True, help="Print the decisions, and write nothing.")
def command(connection: "Connection", name: str, dry_run: bool) -> None:
    """Bind the pods that name podplan as their scheduler, on a real cluster.

    This is the one command that writes to a cluster: it binds pods, and deletes those that it preempts. Run only one
    for each name.

    \b
    Examples:
      podplan scheduler --context kind-kind --dry-run
      podplan scheduler --live --name batch
    """
    from podplan.live.scheduling import LiveScheduler

    scheduler = LiveScheduler(
        connection,
        name,
        dry_run=dry_run,
        say=lambda line: click.echo(harmless(line)),
        complain=partial(output.complain, "warning"),
    )
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: scheduler.stop())
    click.echo(harmless(f"Scheduling the pods whose schedulerName is {name}, at {connection.server}"), err=True)
    scheduler.run()
