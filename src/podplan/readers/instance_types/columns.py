"""Finds the header of a price list, and what each of its columns holds."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import dropwhile, islice
from typing import NamedTuple

from podplan.model.documents import Origin
from podplan.model.errors import InputError
from podplan.readers.quoting import quoted


class PriceColumn(StrEnum):
    """A column that podplan reads. Its value is its name in errors."""

    NAME = "name"
    CPU = "cpu"
    MEMORY = "memory"
    PRICE = "price"
    SPOT_PRICE = "spot price"
    GPUS = "gpus"
    PODS = "pods"
    ARCHITECTURE = "architecture"
    ZONE = "zone"


class PriceRow(NamedTuple):
    """The cells of one line, in the columns that podplan reads."""

    origin: Origin
    cells: dict[PriceColumn, str]


class PriceTable(NamedTuple):
    """A price list's rows, with each column's title as it is written."""

    delimiter: str
    titles: dict[PriceColumn, str]
    rows: list[PriceRow]


_REQUIRED = (PriceColumn.NAME, PriceColumn.CPU, PriceColumn.MEMORY)
_SUMMARIES = ("total", "totals", "subtotal", "grand total", "sum", "average")
_DELIMITERS = ",;\t|"
_MOST_LINES_BEFORE_HEADER = 50

_COUNT = "(?:(?:number|num|no) (?:of )?)?"
_PRICE = r"(?=.*\b(?:price|prices|pricing|cost|costs|rate|hourly|hour|monthly|usd|eur|on ?demand|pay as you go|spot)\b)"
_OTHER_PRICE = r"(?!.*\b(?:windows|mswin|rhel|sles|suse|sql|emr|reserved|savings?|commit\w*|cud|years|[13] ?y\w*)\b)"
_NOT_A_PRICE = r"(?!.*\b(?:v?cpus?|cores?|gi?b|interrupt\w*|frequency|date|currency|unit of)\b)"
_ON_DEMAND = rf"{_PRICE}{_OTHER_PRICE}{_NOT_A_PRICE}(?!.*\b(?:spot|preemptible)\b)"
_SPOT = rf"{_OTHER_PRICE}{_NOT_A_PRICE}(?=.*\b(?:spot|preemptible)\b)"
_BY_THE_HOUR = r"(?!.*\b(?:month|year|annual|week|da[iy]))"

_TITLES = {
    PriceColumn.NAME: (
        "api name",
        "(?:instance|machine|vm|server|node) ?(?:type|name)(?: name)?|arm sku name",
        "name|instance|machine|vm|sku|flavou?r|shape",
        "type|(?:vm |instance )?size|model",
    ),
    PriceColumn.CPU: (
        f"{_COUNT}(?:v ?|virtual )cpus?(?: s| count)?",
        f"{_COUNT}(?:cpus?|(?:cpu |v ?)?cores?)(?: s| count| cores)?",
    ),
    PriceColumn.MEMORY: (
        "(?:instance )?(?:memory|mem|ram)(?: size)?(?: in)?(?: ?[mgt] ?i? ?b?)?",
        "[mg]i?b(?: of)?(?: ram| memory)?",
    ),
    PriceColumn.PRICE: (f"{_ON_DEMAND}{_BY_THE_HOUR}.*", f"{_ON_DEMAND}.*"),
    PriceColumn.SPOT_PRICE: (rf"{_SPOT}{_BY_THE_HOUR}(?!.*\b(?:min|max)).*", f"{_SPOT}.*"),
    PriceColumn.GPUS: (f"{_COUNT}gpus?(?: s| count)?|nvidia com gpu",),
    PriceColumn.PODS: ("(?:max(?:imum)? ?)?pods",),
    PriceColumn.ARCHITECTURE: ("(?:cpu |processor )?arch(?:itecture)?",),
    PriceColumn.ZONE: ("(?:availability )?zone|az",),
}
"""Patterns for the `words_of` a column's title, the surest first."""


def words_of(title: str) -> str:
    """Return a title in lower-case words: `memoryGiB`, `memory_gib` and `Memory (GiB)` are much the same."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", title)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def _matches(header: Sequence[str]) -> dict[PriceColumn, list[int]]:
    """Return, for each column that the header has, the indexes of the titles that fit it best."""
    titles, found = [words_of(title[:200]) for title in header], {}
    for column, patterns in _TITLES.items():
        for pattern in patterns:
            if indexes := [index for index, title in enumerate(titles) if re.fullmatch(pattern, title)]:
                found[column] = indexes
                break
    return found


def _lines(text: str, delimiter: str, file: str) -> Iterator[tuple[Origin, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield Origin(file, reader.line_num), [" ".join(cell.split()) for cell in cells]
    except csv.Error as error:
        raise InputError(f"this is not valid CSV: {error}", Origin(file, reader.line_num)) from None


def _find_header(text: str, file: str) -> tuple[str, Origin, list[str]]:
    """Return the delimiter, and the first line that has the most of the required titles."""
    most, best = 0, (",", Origin(file, 1), [""])
    for delimiter in _DELIMITERS:
        for origin, cells in islice(_lines(text, delimiter, file), _MOST_LINES_BEFORE_HEADER):
            if (count := len(_matches(cells).keys() & _REQUIRED)) > most:
                most, best = count, (delimiter, origin, cells)
    return best


def read_table(text: str, file: str) -> PriceTable:
    """Return the rows under the header, without empty lines, notes, totals and repeated headers. Raises InputError."""
    delimiter, start, header = _find_header(text, file)
    matches = _matches(header)
    if missing := [column for column in _REQUIRED if column not in matches]:
        cause = f"no column is called {' or '.join(missing)}; a CSV needs a header such as name,cpu,memory,price"
        raise InputError(cause, start)
    for column, (first, *others) in matches.items():
        if others:
            titles = f"{quoted(header[first])} and {quoted(header[others[0]])}"
            raise InputError(f"the columns {titles} could both be the {column}; delete one", start)
    rows = []
    for origin, cells in dropwhile(lambda line: line[0] != start, _lines(text, delimiter, file)):
        filled = [cell for cell in cells if cell.strip("-: ")]
        is_note = len(filled) == 1 and (" " in filled[0] or filled[0].startswith(("#", "```")))
        if not filled or is_note or cells == header:
            continue
        if any(cells[len(header) :]):
            cause = f"this line has {len(cells)} cells and the header has {len(header)}"
            raise InputError(f"{cause}; put a value that holds {quoted(delimiter)} in quotes", origin)
        cells += [""] * (len(header) - len(cells))
        row = PriceRow(origin, {column: cells[index] for column, (index,) in matches.items()})
        if not row.cells[PriceColumn.NAME]:
            raise InputError("this line has no name; units belong in the header, as in memory (GiB)", origin)
        if words_of(row.cells[PriceColumn.NAME]) not in _SUMMARIES:
            rows.append(row)
    return PriceTable(delimiter, {column: header[index] for column, (index,) in matches.items()}, rows)
