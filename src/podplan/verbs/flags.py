"""Flags and arguments, read as kubectl reads them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from podplan.intake.wording import nearest, quoted
from podplan.intake.yaml_reader import parse_value
from podplan.model.errors import InputError


class Flag(NamedTuple):
    name: str
    short: str = ""
    bare: str | None = None
    """Its value when given with no `=`. A flag without one takes the next word."""


def switch(name: str, short: str = "") -> Flag:
    return Flag(name, short, "true")


GLOBAL = (
    Flag("namespace", "n"),
    # These say how to reach a cluster, so they change nothing here.
    *map(Flag, ("context", "kubeconfig", "cluster", "user", "as", "request-timeout")),
    Flag("v", "v"),
)
DRY_RUN, SELECTOR, TIMEOUT = Flag("dry-run", bare="client"), Flag("selector", "l"), Flag("timeout")
FILES = (Flag("filename", "f"), switch("recursive", "R"))
WRITING = (DRY_RUN, Flag("output", "o"), Flag("field-manager"), switch("record"))
CHOOSING = (*FILES, SELECTOR, switch("all"))
FILTERING = (Flag("field-selector"), switch("all-namespaces", "A"))

_GONE = {
    "generator": "kubectl has dropped --generator: `run` makes a pod, and `create deployment` a Deployment",
    "delete-local-data": "kubectl has dropped --delete-local-data: use --delete-emptydir-data",
    "replicas": "this verb has no --replicas: use `create deployment NAME --image=IMAGE --replicas=N`, or `scale`",
    "requests": "this verb has no --requests: use --overrides with `run`, or `set resources`",
    "limits": "this verb has no --limits: use --overrides with `run`, or `set resources`",
    "serviceaccount": "kubectl has dropped --serviceaccount: use --overrides",
    "hostport": "kubectl has dropped --hostport: use --overrides",
    "schedule": "kubectl has dropped --schedule from `run`: apply a CronJob",
    "kustomize": "podplan runs no Kustomize: save the output of `kubectl kustomize`, and give it with -f",
}
_GONE["k"] = _GONE["kustomize"]
_TRUTHS = dict.fromkeys(("true", "t", "1"), True) | dict.fromkeys(("false", "f", "0"), False)
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = re.compile(r"([0-9]{1,12}(?:\.[0-9]{0,9})?|\.[0-9]{1,9})(ms|[smhd])")
_LONGEST_WAIT = 3650 * 86400


def duration(text: str) -> float:
    """The seconds in `90s`, `1h30m` or `0`."""
    if text != "0" and (not text or _SPAN.sub("", text)):
        raise InputError(f"{quoted(text)} is not a length of time: write it like 40s, 5m or 1h30m")
    seconds = sum(float(count) * _UNITS[unit] for count, unit in _SPAN.findall(text))
    if seconds > _LONGEST_WAIT:
        raise InputError(f"{quoted(text)} is too long: the most is ten years")
    return seconds


def go_duration(seconds: float) -> str:
    """`15s`, `2m0s`, `1h0m0s`."""
    minutes, rest = divmod(seconds, 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}h{minutes}m{rest:g}s" if hours else f"{minutes}m{rest:g}s" if minutes else f"{rest:g}s"


@dataclass
class Arguments:
    """Each accessor raises InputError for a value of the wrong form."""

    words: list[str] = field(default_factory=list)
    trailing: list[str] = field(default_factory=list)
    """What follows `--`."""
    given: dict[str, list[str]] = field(default_factory=dict)

    def each(self, name: str) -> list[str]:
        return self.given.get(name, [])

    def listed(self, name: str) -> list[str]:
        return [item for value in self.each(name) for item in value.split(",") if item]

    def text(self, name: str, default: str = "") -> str:
        return self.given.get(name, [default])[-1]

    def required(self, name: str) -> str:
        if not self.text(name):
            raise InputError(f"--{name} is required")
        return self.text(name)

    def choice(self, name: str, *choices: str) -> str:
        """The first choice is the default."""
        value = self.text(name, choices[0])
        if value not in choices:
            raise InputError(f"--{name} cannot be {quoted(value)}; {nearest(value, filter(None, choices))}")
        return value

    def on(self, name: str, default: bool = False) -> bool:
        value = self.text(name, str(default))
        if value.lower() not in _TRUTHS:
            raise InputError(f"--{name} is true or false, not {quoted(value)}")
        return _TRUTHS[value.lower()]

    def number(self, name: str, default: int = -1) -> int:
        value = self.text(name, str(default))
        if not re.fullmatch(r"[+-]?[0-9]{1,18}", value):
            raise InputError(f"--{name} takes a whole number, not {quoted(value)}")
        return int(value)

    def seconds(self, name: str, default: str = "0") -> float:
        return duration(self.text(name, default))

    def pairs(self, name: str) -> dict[str, str]:
        """`--limits=cpu=1,memory=1Gi`."""
        return self._paired(name, self.listed(name))

    def each_pair(self, name: str) -> dict[str, str]:
        """`--env=A=1 --env=B=2,3`."""
        return self._paired(name, self.each(name))

    @staticmethod
    def _paired(name: str, items: list[str]) -> dict[str, str]:
        for item in items:
            if "=" not in item[1:]:
                raise InputError(f"--{name} takes KEY=VALUE, not {quoted(item)}")
        return {key: value for key, _, value in (item.partition("=") for item in items)}

    def value(self, name: str) -> Any:
        """JSON or YAML."""
        try:
            return parse_value(self.text(name))
        except InputError as error:
            raise type(error)(f"--{name} cannot be read: {error.cause}") from None

    def only_name(self) -> str:
        if len(self.words) != 1:
            raise InputError(f"exactly one NAME is required, got {len(self.words)}")
        return self.words[0]


def _unknown(name: str, dashes: str, flags: Iterable[Flag]) -> InputError:
    hint = nearest(f"--{name}", (f"--{flag.name}" for flag in flags))
    return InputError(_GONE.get(name) or f"unknown flag {quoted(dashes + name)}; {hint}")


def read_arguments(words: Sequence[str], flags: Sequence[Flag]) -> Arguments:
    by_name = {flag.name: flag for flag in (*GLOBAL, *flags)}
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
            if flag and flag.bare and equals not in ("", "="):  # -Rf folder
                rest.append(f"-{value}")
                equals = ""
        if flag is None:
            raise _unknown(name, "--" if word.startswith("--") else "-", (*flags, GLOBAL[0]))
        if not equals and flag.bare is None and not rest:
            raise InputError(f"--{flag.name} needs a value")
        arguments.given.setdefault(flag.name, []).append(value if equals else flag.bare or rest.pop())
    return arguments
