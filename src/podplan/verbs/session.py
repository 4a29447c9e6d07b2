"""One run of one verb: what it works on, what it has printed, and whether it has failed."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from podplan.cluster import clock, writes
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.intake.manifests import Manifest, read_manifests
from podplan.intake.sources import Source, Text, open_sources
from podplan.model.base import Object
from podplan.model.documents import Json, Origin
from podplan.model.errors import ApiError, InputError, LimitError, PodplanError
from podplan.model.limits import MAX_MANIFEST_BYTES
from podplan.verbs.flags import Arguments, Flag


class StepError(PodplanError):
    """What kubectl would print after `error: `. Reports show it, so it may name objects but not quote their values."""


class SensitiveError(StepError):
    """A StepError that may quote a value or a line of a file. Reports show its `summary` instead."""

    def __init__(self, message: str, summary: str) -> None:
        super().__init__(message)
        self.summary = summary


@contextmanager
def reading_files() -> Iterator[None]:
    """Turn a file that cannot be read into a failure of the step, as in kubectl. Past a limit it stays bad input."""
    try:
        yield
    except LimitError:
        raise
    except InputError as error:
        raise SensitiveError(str(error), "a file cannot be read") from None


class Blocker(Struct, frozen=True):
    """A pod that keeps a drain from finishing."""

    node: str
    namespace: str
    pod: str
    workload: str
    budgets: tuple[str, ...]
    """The names of the disruption budgets that refuse its eviction, if that is the cause."""
    reason: str
    forever: bool
    """False if a longer timeout would have done."""


def read_text(source: Source) -> str:
    """One file's text. Raises InputError."""
    if isinstance(source, str | Path) and os.path.isdir(source):  # noqa: PTH112 - it never raises
        raise InputError("this is a folder, and a file is needed", Origin(str(source)))
    return bytes(next(open_sources([source], MAX_MANIFEST_BYTES)).data).decode(errors="replace")


def name_of(obj: Object) -> str:
    """`deployment.apps/web`."""
    return f"{obj.group_kind.lower()}/{obj.name}"


def complaint(error: PodplanError, context: str = "") -> list[str]:
    """An error in kubectl's words. `context` is such as `error when creating "web.yaml": `."""
    if not isinstance(error, ApiError):
        return f"error: {error}".split("\n")
    if error.reason == "Invalid" and not any(cause.field for cause in error.causes):
        return f"The request is invalid: {error.message}".split("\n")
    subject, invalid, _ = error.message.partition(" is invalid: ")
    if error.reason == "Invalid" and invalid:
        kind, _, name = subject.partition(" ")
        head = f"The {kind.partition('.')[0]} {name} is invalid: " if kind else "The request is invalid: "
        faults = list(dict.fromkeys(f"{cause.field}: {cause.message}" for cause in error.causes))
        return "\n* ".join([head, *faults] if len(faults) > 1 else [head + faults[0]]).split("\n")
    return f"Error from server{f' ({error.reason})' * bool(error.reason)}: {context}{error.message}".split("\n")


@dataclass
class Session:
    plane: ControlPlane
    asked_namespace: str | None = None
    default_namespace: str | None = None
    dry_run: str = ""
    """What kubectl adds to each line of a dry run, whose plane is a fork."""
    folder: Path | None = None
    stdin: str | None = None
    files: Mapping[str, str] | None = None
    """The contents of every file that may be named. With None, files are read from disk."""
    ok: bool = True
    output: list[str] = field(default_factory=list)
    errors: list[ApiError | StepError] = field(default_factory=list)
    blockers: list[Blocker] = field(default_factory=list)

    @property
    def namespace(self) -> str:
        return self.asked_namespace or self.default_namespace or "default"

    def say(self, *lines: str) -> None:
        self.output += lines

    def done(self, obj: Object, what: str) -> None:
        self.say(f"{name_of(obj)} {what}{self.dry_run}")

    def fail(self, error: ApiError | StepError, context: str = "") -> None:
        self.ok = False
        self.errors.append(error)
        self.say(*complaint(error, context))

    @contextmanager
    def attempt(self, context: str = "") -> Iterator[None]:
        """An error inside fails the step, which goes on with its next object."""
        try:
            yield
        except (ApiError, StepError) as error:
            self.fail(error, context)

    @contextmanager
    def editing(self, obj: Object) -> Iterator[Json]:
        """Gives an object's document, and writes it back."""
        document = render(self.plane, obj)
        yield document
        writes.update(self.plane, obj, document, strict=False)

    def fresh(self, obj: Object) -> Object | None:
        found = self.plane.store.find(obj.group_kind, obj.namespace, obj.name)
        return found if found and found.uid == obj.uid else None

    def wait_until(self, done: Callable[[], bool], timeout: float | None, awaited: str, detail: str = "") -> None:
        """Runs the clock. Raises StepError at the timeout or, with none, once nothing is left to happen."""
        if clock.run_until(self.plane, None if timeout is None else self.plane.after(timeout), done):
            return
        if timeout is None:
            raise StepError(f"kubectl would wait for ever for {awaited}")
        raise StepError(f"timed out waiting for the condition{detail}")

    def source(self, name: str) -> Source:
        if name == "-":
            if self.stdin is None:
                raise StepError("a step has no standard input: name a file, or use a here-document")
            return Text(self.stdin, "STDIN")
        if self.files is None:
            return name if self.folder is None or "://" in name else self.folder / name
        if name not in self.files:
            raise StepError(f'the file "{name}" cannot be read from here')
        return Text(self.files[name], name)

    def text_of(self, name: str) -> str:
        """Raises InputError."""
        return read_text(self.source(name))

    def manifests(self, names: Sequence[str], recursive: bool) -> list[Manifest]:
        with reading_files():
            return read_manifests([self.source(name) for name in names], self.plane.warnings, recursive=recursive)


Action = Callable[[Session], None]


class Verb(NamedTuple):
    name: str
    """One word or two, such as `rollout restart`."""
    flags: tuple[Flag, ...]
    prepare: Callable[[Arguments], Action]
    """Raises InputError for arguments that are wrong in any cluster."""
