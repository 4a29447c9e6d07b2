"""Reads YAML scalars as kubectl does, which is neither YAML 1.1 nor 1.2."""

import base64
import binascii
import math
import re
import struct
from functools import lru_cache

Scalar = str | int | float | bool | None

TAG_PREFIX = "tag:yaml.org,2002:"

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
}
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_INTEGER = re.compile(
    r"[-+]?(?:0[xX][0-9a-fA-F]{1,99}|0[bB][01]{1,99}|0[oO][0-7]{1,99}|(0[0-7]{0,99})|[1-9][0-9]{0,19})"
)
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_TAGGED_TYPES: dict[str, tuple[type, ...]] = {
    "int": (int,),
    "float": (int, float),
    "bool": (bool,),
    "null": (type(None),),
}


def whole_if_possible(number: float) -> int | float:
    """Return a whole number as an int, because kubectl sends `3.0` and `1e3` as integers."""
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


@lru_cache(maxsize=4096)
def read_plain(text: str) -> Scalar:
    """Return the value of an unquoted scalar. Raises ValueError for one that JSON cannot hold."""
    value = _resolve(text)
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        raise ValueError("infinity and NaN are not valid in a Kubernetes object; quote the value")
    return whole_if_possible(value)


@lru_cache(maxsize=4096)
def read_plain_key(text: str) -> str:
    """Return the string that an unquoted key becomes: `on` is "true", and `0x10` is "16"."""
    value = _resolve(text)
    return _float_key(value) if isinstance(value, float) else as_key(value)


def as_key(value: object) -> str:
    """Return a value as a JSON key. Raises ValueError if it cannot be one."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int | float):
        return str(value)
    raise ValueError("a key must be a string, but this one is null, a map or a list")


def read_tagged(tag: str, text: str) -> Scalar:
    """Return the value of a scalar with a tag such as `!!int`. Raises ValueError if the tag does not fit."""
    name = tag.removeprefix(TAG_PREFIX) if tag.startswith(TAG_PREFIX) else ""
    if name == "binary":
        try:
            return base64.b64decode("".join(text.split()).encode(), validate=True).decode(errors="replace")
        except binascii.Error:
            raise ValueError("this !!binary value is not base64") from None
    if name not in _TAGGED_TYPES:
        return text
    if type(_resolve(text)) not in _TAGGED_TYPES[name]:
        raise ValueError(f"this value is not a !!{name}")
    return read_plain(text)


def _resolve(text: str) -> Scalar:
    """Return the null, boolean, number or string that unquoted text stands for."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    # After a leading point, an underscore must stand between digits; elsewhere it may stand anywhere.
    digits = re.sub(r"(?<=[0-9])_(?=[0-9])", "", text) if text[0] == "." else text.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        value = int(digits, 8 if integer[1] else 0)
        if -(2**63) <= value < 2**63:
            return value
        if 0 < value < 2**64:
            return float(value)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


def _float_key(number: float) -> str:
    """Return Go's shortest spelling of the number as a float32, which is what a float key becomes."""
    if math.isnan(number):
        return ".nan"
    if abs(number) > 3.4028235e38:
        return ".inf" if number > 0 else "-.inf"
    bits = struct.pack("f", number)
    (single,) = struct.unpack("f", bits)
    spellings = (f"{single:.{digits}e}" for digits in range(9))
    shortest = next(
        text for text in spellings if abs(float(text)) < 3.4028235e38 and struct.pack("f", float(text)) == bits
    )
    return f"{float(shortest):.9g}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest
