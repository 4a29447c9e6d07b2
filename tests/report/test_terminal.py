"""Wrapping of text."""

import click
import pytest

from podplan.analysis.summary import ClusterSummary
from podplan.report.terminal import Terminal
from podplan.report.text.page import Page, Styled


@pytest.mark.parametrize("colour", [False, True])
def test_prose_breaks_at_a_clause_and_never_in_a_command(colour):
    page = Page()
    page.prose(
        "the nodes have ", Styled("no room left, so the pod", "bad"), " waits: see `kubectl get pods -A`", label="Why "
    )
    assert click.unstyle(Terminal(colour=colour, width=44).draw(page)).splitlines() == [
        "Why the nodes have no room left,",
        "    so the pod waits: see",
        "    `kubectl get pods -A`",
    ]


def test_a_table_wraps_its_last_column():
    page = Page()
    page.table([["node", "word " * 8], ["n", "x"]])
    lines = Terminal(colour=False, width=40).draw(page).splitlines()
    assert lines == ["node   word word word word word word", "       word word", "n      x"]


def test_the_header_offers_without_only_for_an_optional_assumption():
    page = Page()
    page.header(ClusterSummary("dump.json", 1, 0, "1.34", ["the scheduler also runs Mine[2]"]))
    assert "--without" not in Terminal(colour=False).draw(page)
