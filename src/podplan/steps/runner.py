"""Parses and runs steps: the kubectl command lines, and those of podplan, that change or show a cluster."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from podplan.cluster.plane import ControlPlane
from podplan.model.documents import Origin
from podplan.model.errors import InputError, LimitError
from podplan.model.limits import MAX_STEPS
from podplan.readers.quoting import did_you_mean, quoted
from podplan.simulator import clock
from podplan.steps import (
    autoscale,
    deschedule,
    drain,
    expose,
    generators,
    get,
    jobs,
    manifests,
    metadata,
    nodes,
    patch,
    replace_nodes,
    rollout,
    scale,
    set_containers,
    taint,
    wait,
)
from podplan.steps.context import Blocker, StepAction, StepContext
from podplan.steps.parsing import shell
from podplan.steps.parsing.flags import GLOBAL_FLAGS, parse_arguments
from podplan.steps.redaction import redact_command, redact_error

_MODULES = (
    manifests, generators, expose, metadata, taint, drain, scale, set_containers, patch, rollout, wait, nodes,
    jobs, replace_nodes, autoscale, deschedule, get,
)  # fmt: skip
"""Each has a tuple `VERBS`. A new module of verbs is added here."""
VERBS = {verb.name: verb for module in _MODULES for verb in module.VERBS}

_READ_ONLY = (
    "get", "describe", "explain", "logs", "top", "events", "diff", "version", "cluster-info", "api-resources",
    "api-versions", "auth can-i", "rollout history", "config view", "config current-context", "config get-contexts",
    "cat", "echo", "printf", "ls", "date", "watch", "grep", "egrep", "head", "tail", "sort", "uniq", "wc", "jq", "yq",
    "awk", "cut", "less", "column",
)  # fmt: skip
_SHELL_OPTIONS = re.compile(r"set( [-+][euvxE]*o (pipefail|errexit|nounset|xtrace)| [-+][euvxE]+)+")
_UNSUPPORTED = {
    "edit": "`edit` needs an editor: use `patch`, or `apply -f`",
    "helm": "podplan runs no Helm: save the output of `helm template`, and use `apply -f`",
    "config": "steps share no context: give each its namespace with -n",
    **{verb: f"no container runs here, so there is no `{verb}`" for verb in ("exec", "attach", "cp", "port-forward")},
}
_DRY_RUNS = {"none": "", "client": " (dry run)", "server": " (server dry run)", "true": " (dry run)", "false": ""}
_NO_SHELL = "steps are never given to a shell"
_GLOBAL_FLAG_SPELLINGS = {spelling for flag in GLOBAL_FLAGS for spelling in (f"--{flag.name}", f"-{flag.short or 'n'}")}


class Step(NamedTuple):
    """A parsed command line, which can be run on any cluster."""

    command: str
    redacted_command: str
    """The command as a report may show it."""
    origin: Origin | None
    verb: str = ""
    action: StepAction | None = None
    """None for a line that is skipped."""
    namespace_flag: str | None = None
    default_namespace: str | None = None
    dry_run: str = ""
    folder: Path | None = None
    stdin: str | None = None
    read_only: bool = False
    note: str = ""
    """Says what part of a read-only line is skipped."""


class StepResult(Struct, frozen=True):
    """What one step did. Its fields are also the JSON of `what-if`."""

    command: str
    ok: bool
    output: list[str]
    """What kubectl would print, errors included."""
    start: float
    """Seconds on the cluster's clock."""
    end: float
    blockers: list[Blocker]
    """The pods that kept a drain from finishing."""
    verb: str = ""
    """Such as `drain` or `rollout restart`. Empty for a line that is skipped."""
    errors: list[str] = []
    """The lines of `output` that say why the step failed, unless `blockers` does."""
    redacted_command: str = ""
    """The command with only the values that bear on placement, for a report that is passed on."""
    redacted_errors: list[str] = []
    """The errors without the values that they quote."""
    read_only: bool = False
    """True for a step such as `get`. It takes no time, and is `ok` even if it has `errors`."""
    forced: list[Blocker] = []
    """The pods that blocked a drain, and that `--force-after-timeout` deleted, with the `budgets` that this broke."""
    evicted: dict[str, int] = {}
    """How many pods `deschedule` evicted, by `namespace/Kind/name` of their workload."""


def _verb_first(words: Sequence[str]) -> list[str]:
    """Drop the program's name, and move global flags such as -n to after the one or two words of the verb."""
    rest = list(words)
    if rest and rest[0] in ("kubectl", "k", "oc"):
        del rest[0]
    verb: list[str] = []
    flags: list[str] = []
    while rest and len(verb) < 2:
        word = rest[0]
        if word in _GLOBAL_FLAG_SPELLINGS:  # the next word is its value
            flags, rest = flags + rest[:2], rest[2:]
        elif word.partition("=")[0] in _GLOBAL_FLAG_SPELLINGS or word.startswith("-n"):
            flags.append(rest.pop(0))
        elif word.startswith("-"):
            break
        else:
            verb.append(rest.pop(0))
    return verb + flags + rest


def _read_only_command(words: Sequence[str]) -> str | None:
    """Return the name of the command if it changes nothing in a cluster, and else None."""
    if _SHELL_OPTIONS.fullmatch(" ".join(words)):
        return "set"
    words = _verb_first(words)
    return next((name for name in (" ".join(words[:2]), " ".join(words[:1])) if name in _READ_ONLY), None)


def _only_reads(line: shell.Line) -> bool:
    """Return True if each command of the line is read-only. What follows `>` or `<` is a file, and not a command."""
    preceded = zip(["", *line.operators], line.commands, strict=True)
    return all(">" in operator or operator == "<" or _read_only_command(words) for operator, words in preceded)


def _unknown_verb(words: list[str]) -> InputError:
    if not words or words[0].startswith("-"):
        return InputError("a step starts with a verb, such as `drain` or `kubectl apply`")
    if subcommands := [name.partition(" ")[2] for name in VERBS if name.startswith(f"{words[0]} ")]:
        if len(words) == 1 or words[1].startswith("-"):
            return InputError(f"`{words[0]}` needs a second word: {', '.join(subcommands)}")
        return InputError(f"there is no step `{words[0]}` {quoted(words[1])}; {did_you_mean(words[1], subcommands)}")
    hint = did_you_mean(words[0], [*(name.partition(" ")[0] for name in VERBS), "kubectl"])
    return InputError(_UNSUPPORTED.get(words[0]) or f"there is no step {quoted(words[0])}; {hint}")


def _parse_read_only(line: shell.Line, origin: Origin, namespace: str | None, folder: Path | None) -> Step:
    """Parse a line that only reads. What podplan cannot print is skipped with a note, so that the script still runs."""
    name = _read_only_command(line.commands[0]) or ""
    step = Step(line.text, f"{name} ...", origin, read_only=True, note="skipped: this only reads")
    if name not in VERBS:
        return step
    if line.expands or set(line.operators) - {"|"}:
        return step._replace(note=f"skipped: {_NO_SHELL}")
    try:
        arguments = parse_arguments(_verb_first(line.commands[0])[1:], VERBS[name].flags)
        action = VERBS[name].prepare(arguments)
    except InputError as error:
        return step._replace(note=f"skipped: {error.cause}")
    if line.operators and arguments.text("output") in get.WHOLE_OBJECT_FORMATS:
        return step._replace(note=f"skipped: {_NO_SHELL}")  # unfiltered, it might show what the pipe leaves out
    filters = "".join(f" | {words[0]}" for words in line.commands[1:])
    return step._replace(
        verb=name,
        action=action,
        namespace_flag=arguments.text("namespace") or None,
        default_namespace=namespace,
        folder=folder,
        note=f"(shown without{filters}: {_NO_SHELL})" if filters else "",
    )


def _parse_line(line: shell.Line, origin: Origin, namespace: str | None, folder: Path | None) -> Step:
    if _only_reads(line):
        return _parse_read_only(line, origin, namespace, folder)
    commands = line.commands
    if line.stdin is not None and commands[0] == ["cat"] and line.operators == ["|"]:
        commands = commands[1:]
    if len(commands) > 1:
        raise InputError(f"{_NO_SHELL}, so `{line.operators[0]}` cannot be used: put one command on each line")
    if line.expands:
        raise InputError(f"{_NO_SHELL}, so nothing is put in place of $ or `: write the value, or use single quotes")
    words = _verb_first(commands[0])
    if len(words) > 1 and words[0] in ("complete", "fail", "recover"):
        words[1:2] = words[1].split("/", 1)  # TYPE/NAME
    verb = VERBS.get(" ".join(words[:2])) or VERBS.get(" ".join(words[:1]))
    if verb is None or (verb.name == "create" and not " ".join(words[1:]).startswith("-")):
        raise _unknown_verb(words)
    arguments = parse_arguments(words[len(verb.name.split()) :], verb.flags)
    if arguments.text("dry-run") and (stray := {"client", "server", "none"}.intersection(arguments.words)):
        raise InputError(f"write --dry-run={stray.pop()}, with the equals sign")
    return Step(
        command=line.text,
        verb=verb.name,
        action=verb.prepare(arguments),
        redacted_command=redact_command(line.text, verb.name, arguments),
        origin=origin,
        namespace_flag=arguments.text("namespace") or None,
        default_namespace=namespace,
        dry_run=_DRY_RUNS[arguments.choice("dry-run", *_DRY_RUNS)],
        folder=folder,
        stdin=line.stdin,
    )


def parse_script(script: str, name: str, *, namespace: str | None = None, folder: Path | None = None) -> list[Step]:
    """Parse a script with one step on each line. Raise InputError, with the line, at the first that is wrong."""
    steps: list[Step] = []
    number = 1
    try:
        for line in shell.lines_of(script):
            number = line.number
            if len(steps) == MAX_STEPS:
                raise InputError(f"a run has at most {MAX_STEPS:,} steps")
            steps.append(_parse_line(line, Origin(name, number), namespace, folder))
    except InputError as error:
        number = error.number if isinstance(error, shell.UnfinishedError) else number
        raise InputError(error.cause, Origin(name, number)) from None
    return steps


def parse(
    line: str | Sequence[str], origin: Origin | None = None, *, namespace: str | None = None, folder: Path | None = None
) -> Step:
    """Parse one step, given as a line or as its words.

    `namespace` applies if the step has no -n, and its file names are relative to `folder`.
    """
    text = line if isinstance(line, str) else shlex.join(line)
    try:
        steps = parse_script(text, "", namespace=namespace, folder=folder)
    except InputError as error:
        raise InputError(error.cause, origin) from None
    if len(steps) != 1:
        raise InputError("give one step at a time" if steps else "the step is empty", origin)
    return steps[0]._replace(origin=origin)


def run(
    plane: ControlPlane,
    step: Step,
    *,
    at_once: bool = False,
    files: Mapping[str, str] | None = None,
    hides_fields: bool = False,
) -> StepResult:
    """Run a step, and then the controllers until they are idle. It begins one second from now, or `at_once`.

    What kubectl would fail gives a result with `ok` false. Going past one of podplan's limits raises LimitError.
    With `files`, which maps names to contents, nothing is read from disk: `files={}` refuses every file.
    With `hides_fields`, `get` prints only tables and names.
    """

    def seconds() -> float:
        return (plane.now - plane.began).total_seconds()

    if not step.read_only:
        clock.run_until(plane, plane.after(0 if at_once else 1))
    start, target = seconds(), plane
    if step.dry_run:
        target = plane.fork()
        target.chooser.script, target.chooser.stops = (), False
    context = StepContext(
        target, step.namespace_flag, step.default_namespace, step.dry_run, step.folder, step.stdin, files, hides_fields
    )
    try:
        with context.continuing_on_error():
            if step.action:
                step.action(context)
    except LimitError as error:
        raise LimitError(str(error), step.origin) from None
    if not step.read_only:
        clock.settle(plane)
    if step.note:
        context.print(step.note)
    return StepResult(
        command=step.command,
        ok=context.ok or step.read_only,
        output=context.output,
        start=start,
        end=seconds(),
        blockers=context.blockers,
        forced=context.forced,
        verb=step.verb,
        errors=context.error_output,
        redacted_command=step.redacted_command,
        redacted_errors=[redact_error(error) for error in context.errors],
        read_only=step.read_only,
        evicted=dict(context.evicted),
    )
