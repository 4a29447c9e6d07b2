"""Parses a step's flags and arguments as kubectl does."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import durationpy

from podplan.model.errors import InputError
from podplan.readers.quoting import did_you_mean, quoted
from podplan.readers.yaml import parse_value


class Flag(NamedTuple):
    """A flag that a verb accepts."""

    name: str
    short: str = ""
    implied: str | None = None
    """Its value when it has no `=`, which is pflag's NoOptDefVal. With None, the next word is its value."""


def switch(name: str, short: str = "") -> Flag:
    """Return a boolean flag, which is true when given with no value."""
    return Flag(name, short, "true")


GLOBAL_FLAGS = (
    Flag("namespace", "n"),
    # These say how to reach a cluster, so they change nothing here.
    *map(Flag, ("context", "kubeconfig", "cluster", "user", "as", "as-group", "as-uid", "request-timeout")),
    Flag("v", "v"),
)
DRY_RUN, SELECTOR, TIMEOUT = Flag("dry-run", implied="client"), Flag("selector", "l"), Flag("timeout")
FILE_FLAGS = (Flag("filename", "f"), switch("recursive", "R"))
WRITE_FLAGS = (DRY_RUN, Flag("output", "o"), Flag("field-manager"), switch("record"))
TARGET_FLAGS = (*FILE_FLAGS, SELECTOR, switch("all"))
FILTER_FLAGS = (Flag("field-selector"), switch("all-namespaces", "A"))

_HINTS = {
    "delete-local-data": "kubectl has dropped --delete-local-data: use --delete-emptydir-data",
    "replicas": "this verb has no --replicas: use `create deployment NAME --image=IMAGE --replicas=N`, or `scale`",
    "requests": "this verb has no --requests: use --overrides with `run`, or `set resources`",
    "limits": "this verb has no --limits: use --overrides with `run`, or `set resources`",
    "kustomize": "podplan runs no Kustomize: save the output of `kubectl kustomize`, and give it with -f",
}
_HINTS["k"] = _HINTS["kustomize"]
_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_TEN_YEARS = 3650 * 86400


def duration(text: str) -> float:
    """Return the seconds in a length of time such as `90s`, `1h30m` or `0`. Raise InputError if it is not one."""
    try:
        seconds = durationpy.from_str(text).total_seconds()
    except durationpy.DurationError:
        raise InputError(f"{quoted(text)} is not a length of time: write it like 40s, 5m or 1h30m") from None
    if not 0 <= seconds <= _TEN_YEARS:
        raise InputError(f"{quoted(text)} is out of range: a length of time is from 0 to ten years")
    return float(seconds)


def parse_yaml_flag(name: str, text: str) -> Any:
    """Return the JSON or YAML that was given for a flag."""
    try:
        return parse_value(text)
    except InputError as error:
        raise type(error)(f"--{name} cannot be read: {error.cause}") from None


def go_duration(seconds: float) -> str:
    """Format a length of time as Go does in kubectl's messages: `15s`, `2m0s`, `1h0m0s`."""
    minutes, rest = divmod(seconds, 60)
    hours, minutes = divmod(int(minutes), 60)
    if hours:
        return f"{hours}h{minutes}m{rest:g}s"
    return f"{minutes}m{rest:g}s" if minutes else f"{rest:g}s"


@dataclass
class Arguments:
    """The parsed arguments of one step. Each accessor raises InputError for a value of the wrong form."""

    words: list[str] = field(default_factory=list)
    """The positional arguments."""
    trailing: list[str] = field(default_factory=list)
    """What follows `--`."""
    flags: dict[str, list[str]] = field(default_factory=dict)
    """The values of each flag, by its long name, in the order given."""

    def values(self, name: str) -> list[str]:
        """Return every value of a flag that may be repeated."""
        return self.flags.get(name, [])

    def comma_separated(self, name: str) -> list[str]:
        """Return the items of a flag that may be repeated, and whose values are lists such as `a,b`."""
        return [item for value in self.values(name) for item in value.split(",") if item]

    def text(self, name: str, default: str = "") -> str:
        """Return the flag's last value."""
        return self.flags.get(name, [default])[-1]

    def required(self, name: str) -> str:
        if not self.text(name):
            raise InputError(f"--{name} is required")
        return self.text(name)

    def choice(self, name: str, *choices: str) -> str:
        """Return the flag's value, which must be one of the choices. The first is the default."""
        value = self.text(name, choices[0])
        if value not in choices:
            raise InputError(f"--{name} cannot be {quoted(value)}; {did_you_mean(value, filter(None, choices))}")
        return value

    def boolean(self, name: str, default: bool = False) -> bool:
        value = self.text(name, str(default))
        if value.lower() not in _BOOLEANS:
            raise InputError(f"--{name} is true or false, not {quoted(value)}")
        return _BOOLEANS[value.lower()]

    def number(self, name: str, default: int = -1) -> int:
        value = self.text(name, str(default))
        if not re.fullmatch(r"[+-]?[0-9]{1,18}", value):
            raise InputError(f"--{name} takes a whole number, not {quoted(value)}")
        return int(value)

    def seconds(self, name: str, default: str = "0") -> float:
        return duration(self.text(name, default))

    def pairs(self, name: str) -> dict[str, str]:
        """Return the pairs of a flag such as `--limits=cpu=1,memory=1Gi`."""
        return self._split_pairs(name, self.comma_separated(name))

    def repeated_pairs(self, name: str) -> dict[str, str]:
        """Return the pairs of a flag whose values may hold commas, such as `--env=A=1 --env=B=2,3`."""
        return self._split_pairs(name, self.values(name))

    @staticmethod
    def _split_pairs(name: str, items: list[str]) -> dict[str, str]:
        for item in items:
            if "=" not in item[1:]:
                raise InputError(f"--{name} takes KEY=VALUE, not {quoted(item)}")
        return {key: value for key, _, value in (item.partition("=") for item in items)}

    def yaml(self, name: str) -> Any:
        return parse_yaml_flag(name, self.text(name))

    def only_name(self) -> str:
        """Return the one positional argument."""
        if len(self.words) != 1:
            raise InputError(f"exactly one NAME is required, got {len(self.words)}")
        return self.words[0]


def _unknown_flag(name: str, dashes: str, flags: Iterable[Flag]) -> InputError:
    hint = did_you_mean(f"--{name}", (f"--{flag.name}" for flag in flags))
    return InputError(_HINTS.get(name) or f"unknown flag {quoted(dashes + name)}; {hint}")


def parse_arguments(words: Sequence[str], flags: Sequence[Flag]) -> Arguments:
    """Parse the words that follow a verb. kubectl's global flags are accepted as well as `flags`."""
    by_name = {flag.name: flag for flag in (*GLOBAL_FLAGS, *flags)}
    by_letter = {flag.short: flag for flag in by_name.values() if flag.short}
    arguments, rest = Arguments(), list(reversed(words))
    while rest:
        word = rest.pop()
        if word == "--":
            arguments.trailing = rest[::-1]
            break
        if word == "-" or not word.startswith("-"):
            arguments.words.append(word)
            continue
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            flag = by_name.get(name)
        else:
            name, equals, value = word[1], word[2:3], word[2:].removeprefix("=")
            flag = by_letter.get(name)
            if flag and flag.implied and equals not in ("", "="):  # several letters in one word, as in -Rf
                rest.append(f"-{value}")
                equals = ""
        if flag is None:
            raise _unknown_flag(name, "--" if word.startswith("--") else "-", (*flags, GLOBAL_FLAGS[0]))
        if not equals:
            if flag.implied is None and not rest:
                raise InputError(f"--{flag.name} needs a value")
            value = flag.implied or rest.pop()
        arguments.flags.setdefault(flag.name, []).append(value)
    return arguments
