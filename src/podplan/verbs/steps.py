"""Steps: command lines that change a cluster. `parse` reads one, and `run` carries it out."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from podplan.cluster import clock
from podplan.cluster.plane import ControlPlane
from podplan.intake.wording import nearest, quoted
from podplan.model.documents import Origin
from podplan.model.errors import ApiError, InputError, LimitError
from podplan.model.limits import MAX_STEPS
from podplan.verbs import (
    drain,
    editing,
    exposing,
    generators,
    machines,
    manifests,
    metadata,
    patching,
    replacing,
    rollout,
    shell,
    taint,
    waiting,
)
from podplan.verbs.flags import GLOBAL, read_arguments
from podplan.verbs.redaction import redact_command, redact_error
from podplan.verbs.session import Action, Blocker, Session, StepError

_FAMILIES = (
    manifests, generators, exposing, metadata, taint, drain, editing, patching, rollout, waiting, machines, replacing,
)  # fmt: skip
VERBS = {verb.name: verb for family in _FAMILIES for verb in family.VERBS}

_READERS = (
    "get", "describe", "explain", "logs", "top", "events", "diff", "version", "cluster-info", "api-resources",
    "api-versions", "auth can-i", "rollout history", "config view", "config current-context", "config get-contexts",
    "cat", "echo", "printf", "ls", "date", "watch", "grep", "egrep", "head", "tail", "sort", "uniq", "wc", "jq", "yq",
    "awk", "cut", "less", "column",
)  # fmt: skip
_SHELL_OPTIONS = re.compile(r"set( [-+][euvxE]*o (pipefail|errexit|nounset|xtrace)| [-+][euvxE]+)+")
_INSTEAD = {
    "edit": "`edit` needs an editor: use `patch`, or `apply -f`",
    "rolling-update": "kubectl has dropped `rolling-update`: use a Deployment and `set image`",
    "helm": "podplan runs no Helm: save the output of `helm template`, and use `apply -f`",
    "config": "steps share no context: give each its namespace with -n",
    **{verb: f"no container runs here, so there is no `{verb}`" for verb in ("exec", "attach", "cp", "port-forward")},
}
_DRY_RUNS = {"none": "", "client": " (dry run)", "server": " (server dry run)", "true": " (dry run)", "false": ""}
_NO_SHELL = "steps are never given to a shell"
_GLOBAL_FLAGS = {spelling for flag in GLOBAL for spelling in (f"--{flag.name}", f"-{flag.short or 'n'}")}


class Step(NamedTuple):
    command: str
    redacted_command: str
    """The command as a report may show it."""
    action: Action | None
    """None for a line that only reads."""
    namespace: str | None = None
    default_namespace: str | None = None
    dry_run: str = ""
    files: tuple[str, ...] = ()
    """The files and folders that it will read, as it names them."""
    folder: Path | None = None
    stdin: str | None = None
    origin: Origin | None = None


class StepResult(Struct, frozen=True):
    command: str
    ok: bool
    output: list[str]
    """What kubectl would print, errors included."""
    start: float
    """Seconds on the cluster's clock."""
    end: float
    blockers: list[Blocker]
    """The pods that kept a drain from finishing."""
    redacted_command: str
    """The command with only the values that bear on placement, for a report that is passed on."""
    redacted_errors: list[str]
    """The errors, likewise."""


def _verb_first(words: Sequence[str]) -> list[str]:
    """Drops the program's name, and puts flags such as -n after the words that name the verb."""
    rest = list(words[1:] if words and words[0] in ("kubectl", "k", "oc") else words)
    named: list[str] = []
    early: list[str] = []
    while rest and len(named) < 2:
        word = rest[0]
        if word in _GLOBAL_FLAGS:
            early, rest = early + rest[:2], rest[2:]
        elif word.partition("=")[0] in _GLOBAL_FLAGS or word.startswith("-n"):
            early, rest = [*early, word], rest[1:]
        elif word.startswith("-"):
            break
        else:
            named, rest = [*named, word], rest[1:]
    return named + early + rest


def _reads(words: Sequence[str]) -> bool:
    if _SHELL_OPTIONS.fullmatch(" ".join(words)):
        return True
    words = _verb_first(words)
    return " ".join(words[:1]) in _READERS or " ".join(words[:2]) in _READERS


def _only_reads(line: shell.Line) -> bool:
    """What follows `>` or `<` is a file, and not a command."""
    before = ["", *line.operators]
    return all(_reads(words) or ">" in sign or sign == "<" for sign, words in zip(before, line.commands, strict=True))


def _reader_name(words: Sequence[str]) -> str:
    """Return the command of a line that only reads, without its arguments."""
    words = _verb_first(words)
    return next((name for name in (" ".join(words[:2]), " ".join(words[:1])) if name in _READERS), "set")


def _unknown(words: list[str]) -> InputError:
    if not words or words[0].startswith("-"):
        return InputError("a step starts with a verb, such as `drain` or `kubectl apply`")
    if seconds := [name.partition(" ")[2] for name in VERBS if name.startswith(f"{words[0]} ")]:
        if len(words) == 1 or words[1].startswith("-"):
            return InputError(f"`{words[0]}` needs a second word: {', '.join(seconds)}")
        return InputError(f"there is no step `{words[0]}` {quoted(words[1])}; {nearest(words[1], seconds)}")
    hint = nearest(words[0], [*(name.partition(" ")[0] for name in VERBS), "get", "describe", "kubectl"])
    return InputError(_INSTEAD.get(words[0]) or f"there is no step {quoted(words[0])}; {hint}")


def _step(line: shell.Line, namespace: str | None, folder: Path | None) -> Step:
    if _only_reads(line):
        return Step(line.text, f"{_reader_name(line.commands[0])} ...", None)
    commands = line.commands
    if line.stdin is not None and commands[0] == ["cat"] and line.operators == ["|"]:
        commands = commands[1:]
    if len(commands) > 1:
        raise InputError(f"{_NO_SHELL}, so `{line.operators[0]}` cannot be used: put one command on each line")
    if line.expands:
        raise InputError(f"{_NO_SHELL}, so nothing is put in place of $ or `: write the value, or use single quotes")
    words = _verb_first(commands[0])
    verb = VERBS.get(" ".join(words[:2])) or VERBS.get(" ".join(words[:1]))
    if verb is None or (verb.name == "create" and not " ".join(words[1:]).startswith("-")):
        raise _unknown(words)
    arguments = read_arguments(words[len(verb.name.split()) :], verb.flags)
    if arguments.text("dry-run") and (stray := {"client", "server", "none"}.intersection(arguments.words)):
        raise InputError(f"write --dry-run={stray.pop()}, with the equals sign")
    action = verb.prepare(arguments)
    return Step(
        line.text,
        redact_command(line.text, verb.name, arguments),
        action,
        arguments.text("namespace") or None,
        namespace,
        _DRY_RUNS[arguments.choice("dry-run", *_DRY_RUNS)],
        tuple(name for name in (*arguments.listed("filename"), *arguments.each("patch-file")) if name != "-"),
        folder,
        line.stdin,
    )


def parse_script(script: str, name: str, *, namespace: str | None = None, folder: Path | None = None) -> list[Step]:
    """Raises InputError, with the line, at the first step that cannot be parsed."""
    steps: list[Step] = []
    number = 1
    try:
        for line in shell.lines_of(script):
            number = line.number
            if len(steps) == MAX_STEPS:
                raise InputError(f"a run has at most {MAX_STEPS:,} steps")
            steps.append(_step(line, namespace, folder)._replace(origin=Origin(name, number)))
    except InputError as error:
        number = error.number if isinstance(error, shell.UnfinishedError) else number
        raise InputError(error.cause, Origin(name, number)) from None
    return steps


def parse(
    line: str | Sequence[str], origin: Origin | None = None, *, namespace: str | None = None, folder: Path | None = None
) -> Step:
    """One step, as a line or as its words. `namespace` is for a step with no -n, and its files are in `folder`."""
    try:
        steps = parse_script(
            line if isinstance(line, str) else shlex.join(line), "", namespace=namespace, folder=folder
        )
    except InputError as error:
        raise InputError(error.cause, origin) from None
    if len(steps) != 1:
        raise InputError("give one step at a time" if steps else "the step is empty", origin)
    return steps[0]._replace(origin=origin)


def run(
    plane: ControlPlane, step: Step, *, at_once: bool = False, files: Mapping[str, str] | None = None
) -> StepResult:
    """Begins one second on, or `at_once`, and ends settled. What kubectl would fail is a result, not an error.

    With `files`, the contents of `step.files` by name, nothing is read from disk: `files={}` refuses every file.
    """

    def seconds() -> float:
        return (plane.now - plane.began).total_seconds()

    if step.action is None:
        output = ["passed over: this only reads"]
        return StepResult(step.command, True, output, seconds(), seconds(), [], step.redacted_command, [])
    clock.run_until(plane, plane.after(0 if at_once else 1))
    start, target = seconds(), plane.fork() if step.dry_run else plane
    if step.dry_run:
        target.chooser.script, target.chooser.stops = (), False
    session = Session(target, step.namespace, step.default_namespace, step.dry_run, step.folder, step.stdin, files)
    try:
        step.action(session)
    except (ApiError, StepError) as error:
        session.fail(error)
    except LimitError as error:
        raise LimitError(str(error), step.origin) from None
    clock.settle(plane)
    errors = [redact_error(error) for error in session.errors]
    return StepResult(
        step.command, session.ok, session.output, start, seconds(), session.blockers, step.redacted_command, errors
    )
