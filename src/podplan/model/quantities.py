"""Parses and formats Kubernetes quantities, such as `100m`, `1.5Gi` and `129e6`."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

Quantity = str | int | float
Amounts = dict[str, int]
"""Resources as the scheduler counts them: cpu in millicores, the rest in whole units."""

_LARGEST = 2**63 - 1
_NANO = 10**9
_MAX_EXPONENT = 64
_BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_PATTERN = r"^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$"
_PARTS = re.compile(r"([+-]?)([0-9]{0,64})(?:\.([0-9]{0,64}))?([eEinumkKMGTP]*[-+]?[0-9]{0,18})")
_EXPONENT = re.compile(r"[eE][-+]?[0-9]+")


@lru_cache(maxsize=4096)
def _parse(quantity: Quantity) -> tuple[int, str, bool]:
    """Return billionths (rounded away from zero), the suffix, and whether kube-apiserver keeps the text as it is."""
    text = str(quantity).strip(" ")
    parts = _PARTS.fullmatch(text)
    if not text or not parts:
        raise ValueError(f"quantities must match the regular expression '{_PATTERN}'")
    sign, whole, decimals, suffix = parts.groups("")
    scale, exponent, digits = 1, 9 - len(decimals), int(whole + decimals or "0")
    if suffix in _BINARY:
        scale = _BINARY[suffix]
    elif suffix in _DECIMAL:
        exponent += _DECIMAL[suffix]
    elif _EXPONENT.fullmatch(suffix):
        exponent += max(-_MAX_EXPONENT, min(int(suffix[1:]), _MAX_EXPONENT))
    else:
        raise ValueError("unable to parse quantity's suffix")
    size = digits * scale * 10**exponent if exponent >= 0 else -(-digits * scale // 10**-exponent)
    # ParseQuantity's fast path keeps such text as it is, even where it is not canonical, as `1.001` and `+1` are not.
    if scale > 1:
        kept = not decimals and digits % 8 > 0 and size < 10**14 * _NANO
    else:
        kept = exponent >= 0 == exponent % 3 and digits % 1000 > 0 and 10 ** len(decimals) <= digits < 10**18
    size = min(size, _LARGEST * _NANO)
    return -size if sign == "-" else size, suffix, kept


def nanos(quantity: Quantity) -> int:
    """Return the exact value in billionths. Raise ValueError, with kube-apiserver's message, for a bad quantity."""
    return _parse(quantity)[0]


@lru_cache(maxsize=4096, typed=True)
def amount(resource: str, quantity: Quantity) -> int:
    """Return a quantity as the scheduler counts it, rounded up: cpu in millicores, the rest in whole units."""
    return -(-_parse(quantity)[0] // (10**6 if resource == "cpu" else _NANO))


def amounts(quantities: Mapping[str, Quantity]) -> Amounts:
    """Return the `amount` of each resource. Raise ValueError for a bad quantity."""
    return {resource: amount(resource, quantity) for resource, quantity in quantities.items()}


def format_nanos(size: int, like: Quantity = "") -> str:
    """Format `size` billionths canonically, in the notation (binary, decimal or exponent) of `like`."""
    suffix = _parse(like)[1] if like != "" else ""
    if size == 0:
        return "0"
    if suffix in _BINARY and size % _NANO == 0 and abs(size) >= 1024 * _NANO:
        units = size // _NANO
        power = min(((units & -units).bit_length() - 1) // 10, len(_BINARY))  # of 1024, the greatest that divides it
        return f"{units >> 10 * power}{('', *_BINARY)[power]}"
    name, exponent = next((n, e) for n, e in reversed(_DECIMAL.items()) if size % 10 ** (e + 9) == 0)
    if _EXPONENT.fullmatch(suffix):
        name = f"e{exponent}" if exponent else ""
    return f"{size // 10 ** (exponent + 9)}{name}"


@lru_cache(maxsize=4096, typed=True)
def canonical(quantity: Quantity) -> str:
    """Return the quantity as kube-apiserver stores it: `0.5` is `500m`, and `1024Mi` is `1Gi`."""
    size, _, kept = _parse(quantity)
    return str(quantity).strip(" ") if kept else format_nanos(size, quantity)


@lru_cache(maxsize=4096)
def readable(resource: str, size: int) -> str:
    """Format an amount for people. It is rounded down, so a figure for free resources is never too large."""
    if resource == "cpu":
        return f"{size}m" if size % 1000 else str(size // 1000)
    if resource in ("memory", "ephemeral-storage", "storage") or resource.startswith("hugepages-"):
        for name, scale in reversed(_BINARY.items()):
            hundredths = Fraction(size * 100, scale)
            if abs(size) >= scale * (1 if hundredths.denominator == 1 else 10):
                return f"{math.floor(hundredths) / 100:g}{name}"
    return str(size)
