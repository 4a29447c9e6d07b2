"""Users' words inside our messages."""

import shlex
from collections.abc import Iterable

from podplan.model.words import close_matches

_LONGEST = 80


def quoted(word: object) -> str:
    """Short, and with no control character."""
    text = str(word)
    return repr(text if len(text) <= _LONGEST else text[:_LONGEST] + "...")


def plain(word: str) -> str:
    """As it is if it looks like a name, else quoted."""
    return word if word.isprintable() and len(word) <= 4 * _LONGEST else quoted(word)


def shell_path(path: str) -> str:
    """One word that no program takes for a flag."""
    return shlex.quote(f"./{path}" if path.startswith("-") else path)


def nearest(word: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown word."""
    choices = list(dict.fromkeys(known))
    close = close_matches(word[:_LONGEST], choices)
    return f"did you mean {close[0]}?" if close else f"use one of {', '.join(choices)}"
