"""The `podplan snapshot` command."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from podplan.cli import output
from podplan.cli.live_options import with_connection
from podplan.readers.saving import OutputFile, is_podplan_dump
from podplan.simulator.load.partial_dumps import forbidden_warning

if TYPE_CHECKING:
    from podplan.live.client.connection import Connection


@click.command("snapshot")
@click.argument("file", type=click.Path(allow_dash=True, readable=False), default="-")
@with_connection
@click.option("--anonymize", is_flag=True, help="Rename everything consistently, for a bug report.")
def command(connection: "Connection", file: str, anonymize: bool) -> None:
    """Save a real cluster as a dump, for -c to read.

    It goes to FILE (gzipped if that ends in .gz) or to stdout. It only reads, asks for no Secret, lists no ConfigMap,
    and keeps only the fields that podplan reads. Environments, arguments and the like become digests, whose key stays
    in your configuration folder or in PODPLAN_SNAPSHOT_KEY. An existing FILE is replaced only if podplan wrote it.

    \b
    Examples:
      podplan snapshot --context prod prod.json.gz
      podplan snapshot --live --anonymize > report.json
    """
    from podplan.live.snapshot import collect, document

    write = sys.stdout.buffer.writelines if file == "-" else OutputFile(Path(file), is_podplan_dump).write
    with output.progress(f"Reading {connection.context!r}", shown_from=0) as progress:
        found = collect.list_cluster(connection, progress)
    for kind, missed in found.forbidden.items():
        output.print_notice("warning", forbidden_warning(kind, missed))
    with output.progress("Writing", shown_from=1000) as progress:
        on_screen = file == "-" and sys.stdout.isatty()
        warn = partial(output.print_notice, "warning")
        lines = document.lines_of(found, anonymize=anonymize, warn=warn, progress=None if on_screen else progress)
        write(map(output.ascii_json, lines) if on_screen else lines)
