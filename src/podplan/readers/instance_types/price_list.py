"""Reads a CSV of instance types, as a spreadsheet or a price site saves it."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from podplan.model import aws
from podplan.model.documents import Origin
from podplan.model.errors import InputError
from podplan.model.instance_types import HOURS_IN_A_MONTH, ON_DEMAND, SPOT, InstanceType, Offering
from podplan.model.quantities import Quantity
from podplan.model.warnings import Warnings
from podplan.readers.instance_types import kwok
from podplan.readers.instance_types.columns import PriceColumn, PriceRow, PriceTable, read_table, words_of
from podplan.readers.quoting import quoted
from podplan.readers.sources import InputFile

_CELL = re.compile(
    r"(?P<before>\D*?) ?(?P<number>[.,]?\d(?:[\d.,]|[ '\u2019](?=\d{3}\b))*)(?P<exponent>e[-+]?\d\d?)? ?(?P<after>.*)"
)
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""A number whose one mark may stand for decimals or for thousands."""
_ABSENT = re.compile(r"|[-\u2013\u2014]+|#?n/?a|none|null|unavailable|not available")
_CURRENCY = re.compile(r"(?:us|[acr])?\$|[€£¥₹\ufffd]|\b(?:usd|eur|gbp|chf|jpy|cny|inr|cad|aud|brl|sek|nok|dkk|pln)\b")
_SAME_CURRENCY = {"$": "usd", "us$": "usd", "€": "eur", "£": "gbp"}
_PRICES = {PriceColumn.PRICE: ON_DEMAND, PriceColumn.SPOT_PRICE: SPOT}

# The words for each unit, and what a number in that unit is multiplied by. The first is the default.
_PERIODS = {
    "(?:per |an )?(?:h|hrs?|hour|hourly)": Decimal(1),
    "(?:per |a )?(?:mo|month|monthly)": 1 / Decimal(HOURS_IN_A_MONTH),
    "(?:per |a )?(?:yr|year|yearly|annual|annually)": 1 / Decimal(8760),
    "(?:per |a )?(?:week|weekly)": 1 / Decimal(168),
    "(?:per |a )?(?:day|daily)": 1 / Decimal(24),
    "(?:per |a )?(?:minute|minutely)": Decimal(60),
    "(?:per |a )?(?:sec|second|secondly)": Decimal(3600),
}
_UNITS: dict[PriceColumn, dict[str, Decimal]] = {
    PriceColumn.CPU: {"(?:v ?)?(?:cpu|core)s?(?: for a .* burst)?": Decimal(1), "m": Decimal("0.001")},
    # Price lists write GB for what the machine has in GiB.
    PriceColumn.MEMORY: {"g ?i? ?b?": Decimal(1024), "m ?i? ?b?": Decimal(1), "t ?i? ?b?": Decimal(2**20)},
    PriceColumn.GPUS: {"gpus?|x .*": Decimal(1)},
    PriceColumn.PODS: {"pods": Decimal(1)},
    PriceColumn.PRICE: _PERIODS,
    PriceColumn.SPOT_PRICE: _PERIODS,
}
_EXAMPLES = {
    PriceColumn.CPU: "4 or 4 vCPUs",
    PriceColumn.MEMORY: "16 GiB",
    **dict.fromkeys(_PRICES, "0.192 or $0.192 hourly"),
}
_LEAST_MIB_PER_CPU, _MOST_MIB_PER_CPU = 128, 256 * 1024

_FROM_THE_NAME = ("cpu-manufacturer", "hypervisor")
_ARCHITECTURES = {"arm64": r"arm|aarch64|graviton", "amd64": r"amd64|x86|x64|i386|^64.bit$"}
_ARM_NAME = re.compile(r"a1\..*|[a-z]+\d+g[a-z-]*\..*|(?:t2a|[cn]4a)-.*|Standard_[A-Z]+\d+p[a-z]*_v\d+")
"""The names of the Arm machines of AWS, Google Cloud and Azure."""


class _Size(NamedTuple):
    cpus: Decimal
    memory_mib: int
    gpus: int
    pods: int
    architecture: str


def _decimal_mark_in(number: str) -> str:
    """Return the decimal mark that a number shows its list to have, or nothing if it could have either."""
    marks = re.findall("[.,]", number)
    if not marks or _EITHER_WAY.fullmatch(number):
        return ""
    if len(marks) > 1 and len(set(marks)) == 1:
        return "," if marks[0] == "." else "."
    return str(marks[-1])


class _Numbers:
    """Converts the cells of one table to cpus, MiB and prices by the hour."""

    def __init__(self, table: PriceTable) -> None:
        self._table = table
        self._currency = ""
        self._marks: dict[PriceColumn, set[str]] = {}
        for column in _UNITS.keys() & table.titles.keys():
            found = filter(None, (_CELL.fullmatch(row.cells[column]) for row in table.rows))
            self._marks[column] = {_decimal_mark_in(parts["number"]) for parts in found} - {""}

    def read(self, row: PriceRow, column: PriceColumn) -> Decimal | None:
        """Return a cell's value, or None if it has none. Raises InputError."""
        cell = row.cells.get(column, "")
        if _ABSENT.fullmatch(cell.lower()):
            return None
        parts = _CELL.fullmatch(cell.lower()) if len(cell) < 100 else None
        if parts and not re.search("[-\u2212(]", parts["before"]):
            unit = f"{parts['before']} {parts['after']}"
            if column in _PRICES:
                unit = self._without_currency(unit, row)
            number, factor = self._number(parts["number"], row, column), self._factor(words_of(unit), column)
            if number and factor:
                return Decimal(number + (parts["exponent"] or "")) * factor
        cause = f"its {column} is {quoted(cell)}, and not a number such as {_EXAMPLES.get(column, '1')}"
        raise _row_error(row, cause)

    def _without_currency(self, unit: str, row: PriceRow) -> str:
        for sign in _CURRENCY.findall(unit):
            currency = _SAME_CURRENCY.get(sign, sign)
            if self._currency not in ("", currency):
                raise _row_error(row, f"its price is in {currency.upper()}, and another in {self._currency.upper()}")
            self._currency = currency
        return _CURRENCY.sub("", unit)

    def _factor(self, unit: str, column: PriceColumn) -> Decimal | None:
        """Return the factor of the cell's own unit or, if it has none, of the one in the column's title."""
        units = _UNITS[column].items()
        if unit:
            return next((factor for words, factor in units if re.fullmatch(words, unit)), None)
        title = words_of(self._table.titles[column])
        named = (factor for words, factor in units if re.search(rf"\b(?:{words})\b", title))
        return next(named, next(iter(_UNITS[column].values())))

    def _number(self, text: str, row: PriceRow, column: PriceColumn) -> str | None:
        """Return the digits with a decimal point and no other mark, or None if they are no number."""
        mark = _decimal_mark_in(text) or "."
        if _EITHER_WAY.fullmatch(text):
            marks = self._marks[column] or set().union(*self._marks.values())
            if not marks and self._table.delimiter == "," and "." in text:
                marks = {"."}
            if len(marks) != 1:
                decimal, whole = text.replace(",", "."), re.sub("[.,]", "", text)
                raise _row_error(row, f"its {column} {text} could be {decimal} or {whole}; write {decimal}0 or {whole}")
            (mark,) = marks
        whole, _, decimals = text.partition(mark)
        if not re.fullmatch(r"\d*|\d{1,3}(?:\D\d{3})+", whole) or not re.fullmatch(r"\d*", decimals):
            return None
        return re.sub(r"\D", "", whole) + "." + decimals


def _row_error(row: PriceRow, cause: str) -> InputError:
    return InputError(f"{quoted(row.cells[PriceColumn.NAME])}: {cause}", row.origin)


def _architecture(row: PriceRow) -> str:
    cell = row.cells.get(PriceColumn.ARCHITECTURE, "")
    if not cell:
        return "arm64" if _ARM_NAME.fullmatch(row.cells[PriceColumn.NAME]) else "amd64"
    for name, pattern in _ARCHITECTURES.items():
        if re.search(pattern, cell.lower()):
            return name
    raise _row_error(row, f"its architecture is {quoted(cell)}, and not amd64 or arm64")


def _size(row: PriceRow, numbers: _Numbers) -> _Size:
    cpus, memory = numbers.read(row, PriceColumn.CPU), numbers.read(row, PriceColumn.MEMORY)
    if not cpus or not memory:
        raise _row_error(row, f"it has no {PriceColumn.MEMORY if cpus else PriceColumn.CPU}")
    if not _LEAST_MIB_PER_CPU <= memory / cpus <= _MOST_MIB_PER_CPU or not Decimal("0.125") <= cpus < 10_000:
        size = f"{float(memory) / 1024:g} GiB for {float(cpus):g} cpus"
        raise _row_error(row, f"{size} is not a likely size; write the unit, as in 16 GiB or 16384 MiB")
    gpus, pods = (int(numbers.read(row, column) or 0) for column in (PriceColumn.GPUS, PriceColumn.PODS))
    return _Size(cpus, round(memory), gpus, pods, _architecture(row))


def _offerings(row: PriceRow, numbers: _Numbers) -> Iterator[Offering]:
    zone = row.cells.get(PriceColumn.ZONE, "")
    if row.cells.keys().isdisjoint(_PRICES):
        yield from (offering._replace(zone=zone) for offering in aws.UNPRICED)
    for column, capacity_type in _PRICES.items():
        if (price := numbers.read(row, column)) is not None:
            yield Offering(zone, capacity_type, round(float(price), 10))


def _instance_type(name: str, size: _Size, offerings: tuple[Offering, ...]) -> InstanceType:
    """Return a type with AWS's labels and overhead if its name is one of EC2's, and else with the kwok provider's."""
    devices = {"nvidia.com/gpu": size.gpus} if size.gpus else {}
    if aws.is_instance_type(name) and size.cpus % 1 == 0:
        by_name = aws.from_name(name)
        labels = (
            {key: value for key, value in by_name.labels.items() if key.endswith(_FROM_THE_NAME)} if by_name else {}
        )
        return aws.instance_type(
            name,
            int(size.cpus),
            size.memory_mib,
            architecture=size.architecture,
            max_pods=size.pods,
            devices=devices,
            labels=labels,
            offerings=offerings,
        )
    resources: dict[str, Quantity] = {"cpu": f"{int(size.cpus * 1000)}m", "memory": f"{size.memory_mib}Mi", **devices}
    if size.pods:
        resources["pods"] = size.pods
    return kwok.instance_type(name, resources, size.architecture, offerings)


def read(file: InputFile, warnings: Warnings) -> Iterator[tuple[InstanceType, Origin]]:
    """Yield each type of a price list with its first line. It may have a line for each zone. Raises InputError."""
    table = read_table(file.data[:].decode(), file.name)
    numbers = _Numbers(table)
    sizes: dict[str, tuple[_Size, Origin]] = {}
    offerings: dict[str, dict[tuple[str, str], Offering]] = {}
    for row in table.rows:
        name, size = row.cells[PriceColumn.NAME], _size(row, numbers)
        first_size, first = sizes.setdefault(name, (size, row.origin))
        if size != first_size:
            raise _row_error(row, f"line {first.line} gives it another size")
        known = offerings.setdefault(name, {})
        for offering in _offerings(row, numbers):
            if known.setdefault((offering.zone, offering.capacity_type), offering) != offering:
                advice = "keep the lines of one region and one operating system, or add a column zone"
                raise _row_error(row, f"an earlier line gives it another price; {advice}")
    for name, (size, origin) in sizes.items():
        if not offerings[name]:
            warnings.add("these instance types have no price in their list, so no node of them is launched", name)
        yield _instance_type(name, size, tuple(offerings[name].values())), origin
