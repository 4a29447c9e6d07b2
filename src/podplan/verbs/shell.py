"""Command lines as people paste them: prompts, comments, quotes, continued lines and here-documents.

This only reads a shell's notation. Nothing is expanded and nothing is run.
"""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from podplan.model.errors import InputError

_PIECE = re.compile(
    r"""
      (?P<joint>\\\n)
    | (?P<end>\n)
    | (?P<space>[^\S\n]+)
    | '(?P<single>[^']*+)'
    | "(?P<double>(?:[^"\\]|\\.)*+)"
    | \\(?P<escaped>.)
    | <<-?[ \t]*(?P<quote>['"]?)(?P<marker>\w+)(?P=quote)
    | (?P<operator>\|\|?|&&|&?>>?&?|[;&<])
    | (?P<bare>[^\s'"\\|&;<>]+)
    """,
    re.VERBOSE | re.DOTALL,
)
_EXPANSION = re.compile(r"\$[({A-Za-z_]|`")
_ESCAPE_IN_QUOTES = re.compile(r'\\(?:\n|([$`"\\]))')
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_PROMPT = re.compile(r"[^\S\n]*(?:[$%][^\S\n]+|\$(?=\n))?")


class Line(NamedTuple):
    text: str
    """As given, on one line, without prompt or comment."""
    number: int
    commands: list[list[str]]
    """The words between one operator and the next."""
    operators: list[str]
    expands: bool
    """Whether a shell would put a variable or a command's output into it."""
    stdin: str | None = None


class UnfinishedError(InputError):
    def __init__(self, cause: str, number: int) -> None:
        super().__init__(cause)
        self.number = number


def lines_of(script: str) -> Iterator[Line]:
    script = re.sub(r"\r\n?", "\n", _COLOUR.sub("", script.removeprefix("\ufeff"))) + "\n"
    at, number = 0, 1
    while at < len(script):
        line, end = _line(script, at, number)
        at, number = end, number + script.count("\n", at, end)
        if line.text:
            yield line


def _line(script: str, at: int, number: int) -> tuple[Line, int]:
    commands: list[list[str]] = [[]]
    operators, text, marker, expands, in_word = [], "", "", False, False
    at = prompt.end() if (prompt := _PROMPT.match(script, at)) else at
    while at < len(script):
        if script[at] == "#" and not in_word:
            at = script.index("\n", at)
        piece = _PIECE.match(script, at)
        if piece is None:
            raise UnfinishedError(f"the quote {script[at]} is never closed", number)
        at, kind = piece.end(), piece.lastgroup or ""
        if kind == "end":
            break
        if kind == "space":
            text, in_word = text.removesuffix(" ") + " ", False
        elif kind == "operator":
            text, in_word = text + piece[0], False
            operators.append(piece[0])
            commands.append([])
        elif kind == "marker":
            text, marker, in_word = text + piece[0], piece[kind], False
        elif kind != "joint":
            part = piece[kind]
            expands |= kind in ("bare", "double") and bool(_EXPANSION.search(_ESCAPE_IN_QUOTES.sub("", part)))
            part = _ESCAPE_IN_QUOTES.sub(r"\1", part) if kind == "double" else part
            commands[-1].append(commands[-1].pop() + part if in_word else part)
            text, in_word = text + piece[0], True
    line = Line(text.strip(), number, commands, operators, expands)
    if not marker:
        return line, at
    closing = re.compile(rf"^[ \t]*{marker}[ \t]*\n", re.MULTILINE).search(script, at)
    if closing is None:
        raise UnfinishedError(f"no line {marker} ends the here-document", number)
    return line._replace(stdin=script[at : closing.start()]), closing.end()


def kubectl(*words: str) -> str:
    return shlex.join(["kubectl", *words])
