"""Writes results to standard output, and warnings, errors and progress to standard error. All text is escaped."""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TextIO

import click
import msgspec

from podplan.analysis.summary import WarningSummary
from podplan.readers.dumps import ReadProgress
from podplan.report.terminal import LOG_WIDTH, Terminal
from podplan.report.text.page import Page, Styled, escape_controls

_SHOWN_FROM_BYTES = 20 * 2**20


def _terminal_for(stream: TextIO) -> Terminal:
    if not stream.isatty():
        return Terminal(colour=False)
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Terminal(colour=colour, width=shutil.get_terminal_size((LOG_WIDTH, 0)).columns)


def print_notice(kind: str, message: str) -> None:
    """Print a message to standard error, after its kind: `error` or `warning`."""
    notice = Page()
    first, *rest = message.split("\n")
    notice.line(Styled(f"{kind}: ", "bad" if kind == "error" else "caution"), first)
    for line in rest:
        notice.line("  ", line)
    click.echo(_terminal_for(sys.stderr).draw(notice), err=True, nl=False)


def say(line: str, *, err: bool = False) -> None:
    """Print one line, with its control characters escaped."""
    click.echo(escape_controls(line), err=err)


def warn(warnings: Iterable[WarningSummary]) -> None:
    for warning in warnings:
        print_notice("warning", escape_controls(warning.message))  # a line break in it can only come from a name


@contextmanager
def page() -> Iterator[Page]:
    """Yield a page for the result, and print it once it is complete."""
    result = Page()
    yield result
    click.echo(_terminal_for(sys.stdout).draw(result), nl=False)


def ascii_json(text: bytes) -> bytes:
    """Return the same JSON in printable ASCII, which suits any encoding and holds no control character."""
    if text.isascii() and b"\x7f" not in text:
        return text
    return re.sub("[^\x00-~]+", lambda found: json.dumps(found[0])[1:-1], text.decode()).encode()


def show_json(result: object) -> None:
    click.echo(ascii_json(msgspec.json.format(msgspec.json.encode(result), indent=2)))


def show_markdown(
    command: str, write_text: Callable[[Page], None], warnings: Iterable[WarningSummary], *, ok: bool
) -> None:
    from podplan.report.markdown import markdown_of

    result = Page()
    write_text(result)
    click.echo(markdown_of(f"podplan {command} found {'no problem' if ok else 'a problem'}", result, warnings))


def finish(form: str, result: object, write_text: Callable[[Page], None], *, ok: bool) -> NoReturn:
    """End a command: print its result, and exit with 0 or, unless it is `ok`, with 1.

    A command that was asked for HTML or Markdown has printed that itself.
    """
    if form == "json":
        show_json(result)
    elif form == "text":
        with page() as text:
            write_text(text)
    sys.exit(0 if ok else 1)


@contextmanager
def progress(label: str, *, shown_from: int = _SHOWN_FROM_BYTES) -> Iterator[ReadProgress | None]:
    """Yield a function of (done, total) that shows a percentage on the terminal, if the total is large enough."""
    if not sys.stderr.isatty():
        yield None
        return

    def report(done: int, total: int) -> None:
        if total >= shown_from:
            click.echo(f"\r{escape_controls(label)} {100 * done // max(total, 1)}%", err=True, nl=False)

    try:
        yield report
    finally:
        click.echo("\r\x1b[K", err=True, nl=False)
