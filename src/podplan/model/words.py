"""Counts and lengths of time, as every answer words them."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def span(seconds: float) -> str:
    """`50s`, `5m50s`, `1h`."""
    minutes, rest = divmod(round(seconds, 3), 60)
    hours, minutes = divmod(int(minutes), 60)
    parts = (f"{hours}h" * bool(hours), f"{minutes}m" * bool(minutes), f"{round(rest, 3):g}s" * bool(rest))
    return "".join(parts) or "0s"
