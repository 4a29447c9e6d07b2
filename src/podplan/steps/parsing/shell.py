"""Splits a pasted script into command lines: prompts, comments, quotes, continued lines and here-documents.

Nothing is expanded and nothing is run. `shlex` will not do: it has no here-documents, cuts a word at `#`, and does not
tell `'$x'` from `"$x"`.
"""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from podplan.model.errors import InputError

_TOKEN = re.compile(
    r"""
      (?P<continuation>\\\n)
    | (?P<end>\n)
    | (?P<space>[^\S\n]+)
    | '(?P<single>[^']*+)'
    | "(?P<double>(?:[^"\\]|\\.)*+)"
    | \\(?P<escaped>.)
    | <<<[ \t]*(?P<string>(?:'[^']*+'|"'")++)(?=\s)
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
    """One command line, which may span several lines of the script."""

    text: str
    """As given, on one line, without prompt or comment."""
    number: int
    commands: list[list[str]]
    """The words between one operator and the next."""
    operators: list[str]
    expands: bool
    """Whether a shell would put a variable or a command's output into it."""
    stdin: str | None = None
    """The body of its here-document, or its here-string in single quotes."""


class UnfinishedError(InputError):
    """A quote or here-document that starts on line `number` and is never closed."""

    def __init__(self, cause: str, number: int) -> None:
        super().__init__(cause)
        self.number = number


def lines_of(script: str) -> Iterator[Line]:
    """Yield the script's command lines, without blank lines and comments."""
    script = re.sub(r"\r\n?", "\n", _COLOUR.sub("", script.removeprefix("\ufeff"))) + "\n"
    at, number = 0, 1
    while at < len(script):
        line, end = _read_line(script, at, number)
        at, number = end, number + script.count("\n", at, end)
        if line.text:
            yield line


def _read_line(script: str, at: int, number: int) -> tuple[Line, int]:
    """Read the command line that starts at offset `at`. Return it, and the offset of the next."""
    commands: list[list[str]] = [[]]
    operators, text, marker, expands, in_word = [], "", "", False, False
    stdin = None
    if prompt := _PROMPT.match(script, at):
        at = prompt.end()
    while at < len(script):
        if script[at] == "#" and not in_word:
            at = script.index("\n", at)
        token = _TOKEN.match(script, at)
        if token is None:
            raise UnfinishedError(f"the quote {script[at]} is never closed", number)
        at, kind = token.end(), token.lastgroup or ""
        if kind == "end":
            break
        if kind == "space":
            text, in_word = text.removesuffix(" ") + " ", False
        elif kind == "operator":
            text, in_word = text + token[0], False
            operators.append(token[0])
            commands.append([])
        elif kind == "string":  # like a here-document, it is left out of the text
            text, stdin, in_word = f"{text}<<< ...", shlex.split(token[kind])[0], False
        elif kind == "marker":
            text, marker, in_word = text + token[0], token[kind], False
        elif kind != "continuation":
            part = token[kind]
            expands |= kind in ("bare", "double") and bool(_EXPANSION.search(_ESCAPE_IN_QUOTES.sub("", part)))
            if kind == "double":
                part = _ESCAPE_IN_QUOTES.sub(r"\1", part)
            if in_word:
                commands[-1][-1] += part
            else:
                commands[-1].append(part)
            text, in_word = text + token[0], True
    line = Line(text.strip(), number, commands, operators, expands, stdin)
    if not marker:
        return line, at
    closing = re.compile(rf"^[ \t]*{marker}[ \t]*\n", re.MULTILINE).search(script, at)
    if closing is None:
        raise UnfinishedError(f"no line {marker} ends the here-document", number)
    return line._replace(stdin=script[at : closing.start()]), closing.end()


def kubectl(*words: str) -> str:
    """Return a kubectl command line, quoted for a shell."""
    return shlex.join(["kubectl", *words])
