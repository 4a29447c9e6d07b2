"""Formats values as kubectl's columns show them."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from podplan.model.paths import every, text

NONE = "<none>"

_MINUTE, _HOUR, _DAY, _YEAR = 60, 3600, 86400, 365 * 86400
_UNITS = {1: "s", _MINUTE: "m", _HOUR: "h", _DAY: "d", _YEAR: "y"}
# A duration below the first number is shown in the large unit and, unless it is 0, the small one.
_PRECISION = (
    (2 * _MINUTE, 1, 0),
    (10 * _MINUTE, _MINUTE, 1),
    (3 * _HOUR, _MINUTE, 0),
    (8 * _HOUR, _HOUR, _MINUTE),
    (2 * _DAY, _HOUR, 0),
    (8 * _DAY, _DAY, _HOUR),
    (2 * _YEAR, _DAY, 0),
    (8 * _YEAR, _YEAR, _DAY),
    (float("inf"), _YEAR, 0),
)


def parse_time(value: object) -> datetime | None:
    """Return a timestamp as a datetime, or None if it is malformed or has no time zone."""
    try:
        parsed = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return parsed if parsed.tzinfo else None


def age(since: object, now: datetime, default: str = "<unknown>") -> str:
    """Return the time since a timestamp, such as `5m10s`, as Kubernetes' HumanDuration does."""
    start = parse_time(since)
    if start is None:
        return default
    seconds = int((now - start).total_seconds())
    if seconds < 0:
        return "0s" if seconds == -1 else "<invalid>"
    large, small = next(units for bound, *units in _PRECISION if seconds < bound)
    rest = seconds % large // small if small else 0
    return f"{seconds // large}{_UNITS[int(large)]}" + (f"{rest}{_UNITS[int(small)]}" if rest else "")


def joined(values: Iterable[object], default: str = NONE, *, between: str = ",", most: int | None = None) -> str:
    """Join the values, or return `default` for none. Those beyond `most` become ` + N more...`."""
    words = list(map(str, values))
    more = f" + {len(words) - most} more..." if most and len(words) > most else ""
    return between.join(words[:most]) + more or default


def labels_text(labels: Mapping[str, str] | None) -> str:
    return joined(f"{key}={value}" for key, value in sorted((labels or {}).items()))


def selector_text(selector: Any) -> str:
    """Format a LabelSelector, or the plain map that Services and ReplicationControllers have."""
    if not isinstance(selector, dict):
        return ""
    plain = all(isinstance(value, str) for value in selector.values())
    labels = selector if plain else selector.get("matchLabels")
    terms = [(key, f"{key}={value}") for key, value in (labels or {}).items()]
    for term in every(selector, ".matchExpressions[*]"):
        key, operator, values = text(term, ".key"), text(term, ".operator"), sorted(every(term, ".values[*]"))
        term_text = {"Exists": key, "DoesNotExist": f"!{key}"}.get(operator)
        terms.append((key, term_text or f"{key} {operator.lower()} ({','.join(values)})"))
    return ",".join(term_text for _, term_text in sorted(terms))
