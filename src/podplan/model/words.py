"""The wording that all messages share: counts, lists of names, spelling suggestions and lengths of time."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

import durationpy


def counted(count: int, noun: str) -> str:
    """Return a count with its noun: `1 pod`, `1,200 pods`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def some(names: Sequence[str], count: int = 2, *, width: int | None = None, every: bool = False) -> str:
    """Return the first `count` names and a count of the rest: `a, b and 3 more`.

    With `width`, list as many as fit in that many characters, and at least one. With `every`, list them all.
    """
    if every:
        count = len(names)
    elif width is not None:
        count = 1
        while count < len(names) and len(", ".join(names[: count + 1])) <= width:
            count += 1
    shown = ", ".join(names[:count])
    return f"{shown} and {len(names) - count:,} more" if len(names) > count else shown


def close_matches(word: str, known: Iterable[str], count: int = 1, *, cutoff: float = 0.6) -> list[str]:
    """Return up to `count` of the known words that `word` may be a misspelling of, the closest first.

    Case is ignored. `cutoff` is the least similarity that counts, from 0 to 1.
    """
    import difflib  # only errors need it, so it stays out of start-up

    by_folded = {candidate.casefold(): candidate for candidate in known}
    return [by_folded[match] for match in difflib.get_close_matches(word.casefold(), by_folded, count, cutoff)]


def near_miss(word: str, known: Iterable[str]) -> str | None:
    """Return the known word that `word` differs from only in case or by a letter or two, if there is one."""
    one_letter_off = 1 - 1 / max(len(word), 4)
    return next(iter(close_matches(word, known, cutoff=min(one_letter_off, 0.85))), None)


def span(seconds: float) -> str:
    """Return a length of time, to the millisecond: `50s`, `5m50s`, `1h`, `1.5s`."""
    text: str = durationpy.to_str(timedelta(seconds=round(seconds, 3)))
    return "0s" if text == "0" else text
