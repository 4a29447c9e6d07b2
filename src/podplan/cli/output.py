"""Results go to standard output; warnings, errors and progress to standard error."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

import click
import msgspec

from podplan.analysis.setting import Caveat
from podplan.intake.dumps import Progress
from podplan.report.page import Page, Styled

_SHOWN_FROM_BYTES = 20 * 2**20


def _page_for(stream: TextIO) -> Page:
    return Page(colour=stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb")


def complain(kind: str, message: str) -> None:
    notice = _page_for(sys.stderr)
    first, *rest = message.split("\n")
    notice.line(Styled(f"{kind}: ", "bad" if kind == "error" else "caution"), first)
    for line in rest:
        notice.line("  ", line)
    click.echo(notice, err=True, nl=False)


def warn(warnings: Iterable[Caveat]) -> None:
    for warning in warnings:
        complain("warning", warning.message)


@contextmanager
def page() -> Iterator[Page]:
    """A page for the result, which is printed once it is whole."""
    result = _page_for(sys.stdout)
    yield result
    click.echo(result, nl=False)


def show_json(result: object) -> None:
    text = msgspec.json.format(msgspec.json.encode(result), indent=2)
    if not text.isascii() or b"\x7f" in text:  # as escapes, they suit any encoding and command no terminal
        text = re.sub("[^\x00-~]+", lambda found: json.dumps(found[0])[1:-1], text.decode()).encode()
    click.echo(text)


@contextmanager
def progress(label: str, *, shown_from: int = _SHOWN_FROM_BYTES) -> Iterator[Progress | None]:
    """Gives a function of (done, total) that keeps one line on a terminal current, if the total is large enough."""
    if not sys.stderr.isatty():
        yield None
        return

    def report(done: int, total: int) -> None:
        if total >= shown_from:
            click.echo(f"\r{label} {100 * done // max(total, 1)}%", err=True, nl=False)

    try:
        yield report
    finally:
        click.echo("\r\x1b[K", err=True, nl=False)
