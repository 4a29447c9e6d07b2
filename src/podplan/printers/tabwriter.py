"""Aligns columns as Go's text/tabwriter does for kubectl."""

from collections.abc import Sequence
from itertools import groupby


def aligned(rows: Sequence[Sequence[str]], padding: int, min_width: int = 0) -> list[str]:
    """Return the rows as lines. A column spans adjacent rows, and the last cell of a row is in no column."""
    padded = [list(row) for row in rows]
    for column in range(max(map(len, rows), default=0)):
        has_column = [len(row) > column + 1 for row in rows]
        for in_column, group in groupby(range(len(rows)), has_column.__getitem__):
            if in_column:
                block = [padded[number] for number in group]
                width = max(max(len(row[column]) for row in block) + padding, min_width)
                for row in block:
                    row[column] = row[column].ljust(width)
    return ["".join(row).rstrip() for row in padded]
