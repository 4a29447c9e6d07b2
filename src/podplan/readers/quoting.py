"""Puts users' text into messages safely: shortened, and with no control characters."""

import shlex
from collections.abc import Iterable

from podplan.model.words import close_matches

_LONGEST = 80


def quoted(word: object) -> str:
    """Return the text in quotes, shortened, with control characters escaped."""
    text = str(word)
    return repr(text if len(text) <= _LONGEST else text[:_LONGEST] + "...")


def printable(word: str) -> str:
    """Return the text as it is if it is printable and of a sensible length, and otherwise quoted."""
    return word if word.isprintable() and len(word) <= 4 * _LONGEST else quoted(word)


def shell_path(path: str) -> str:
    """Return a path as one shell word that no program takes for a flag."""
    return shlex.quote(f"./{path}" if path.startswith("-") else path)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return the advice for an unknown word: `did you mean X?`, or else `use one of X, Y`."""
    choices = list(dict.fromkeys(known))
    close = close_matches(word[:_LONGEST], choices)
    return f"did you mean {close[0]}?" if close else f"use one of {', '.join(choices)}"
