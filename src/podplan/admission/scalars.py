"""Decodes the schema's scalar types as Go does, and returns each value as Go would write it back."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any

from podplan.model import quantities

_META = "io.k8s.apimachinery.pkg.apis.meta.v1."
QUANTITY = "io.k8s.apimachinery.pkg.api.resource.Quantity"
_MILLI = 10**6  # in billionths
_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)"


class WrongTypeError(Exception):
    """A value is not of its field's JSON type. A ValueError means that it is, and cannot be parsed."""


def _of_type(types: tuple[type, ...], value: Any) -> Any:
    if type(value) not in types:
        raise WrongTypeError
    return value


_string: Callable[[Any], str] = partial(_of_type, (str,))


def _integer(bound: int, value: Any) -> int:
    if type(value) is float and value.is_integer():  # kubectl sends 2.0 as 2
        value = int(value)
    if type(value) is not int or not -bound <= value < bound:
        raise WrongTypeError
    return value


def _int_or_string(value: Any) -> int | str:
    return value if type(value) is str else _integer(2**31, value)


def _base64(value: Any) -> str:
    text = _string(value).replace("\n", "").replace("\r", "")
    valid = re.match(r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?", text)
    if valid and valid.end() < len(text):
        stray = re.compile(r"[^A-Za-z0-9+/=]").search(text, valid.end(), valid.end() + 4)
        raise ValueError(f"illegal base64 data at input byte {stray.start() if stray else valid.end()}")
    return text


@lru_cache(maxsize=1024)
def _in_utc(text: str, precision: str) -> str:
    """Return an RFC 3339 time in UTC, to the given precision."""
    try:
        if re.fullmatch(_TIME, text):
            return datetime.fromisoformat(text).astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")
    except (ValueError, OverflowError):
        pass
    raise ValueError(f'parsing time "{text}" as "2006-01-02T15:04:05Z07:00": cannot parse it')


def _quantity_text(value: Any) -> str:
    """Return a quantity as text. A bare number is spelt as kubectl sends it, which decides its notation."""
    if type(value) is float and math.isfinite(value):
        from decimal import Decimal

        needs_exponent = value != 0 and not 1e-6 <= abs(value) < 1e21
        return format(Decimal(repr(value)).normalize(), "e" if needs_exponent else "f")
    return str(value) if type(value) in (str, int) else "?"  # which no quantity parses as


def resource_amount(value: Any) -> str:
    """Return the canonical form of a quantity in a ResourceList, rounded away from zero to a thousandth."""
    text = value if type(value) is str else _quantity_text(value)
    size = quantities.nanos(text)
    if size % _MILLI:
        rounded = (abs(size) // _MILLI + 1) * _MILLI
        return quantities.format_nanos(rounded if size > 0 else -rounded, text)
    return quantities.canonical(text)


DECODERS: dict[str, Callable[[Any], Any]] = {
    "string": _string,
    "boolean": partial(_of_type, (bool,)),
    "int32": partial(_integer, 2**31),
    "int64": partial(_integer, 2**63),
    "double": partial(_of_type, (int, float)),
    "byte": _base64,
    QUANTITY: lambda value: quantities.canonical(_quantity_text(value)),
    "io.k8s.apimachinery.pkg.util.intstr.IntOrString": _int_or_string,
    _META + "Time": lambda value: _in_utc(_string(value), "seconds"),
    _META + "MicroTime": lambda value: _in_utc(_string(value), "microseconds"),
}
"""By type, a function that returns the normalised value, or raises WrongTypeError or ValueError."""
ZERO_VALUES = {"string": "", "byte": "", "boolean": False, "int32": 0, "int64": 0, "double": 0, QUANTITY: "0"}
