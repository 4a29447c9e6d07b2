"""What all verbs share: the context in which a step runs, its errors, and the definition of a verb."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from podplan.admission.refusals import shown
from podplan.apiserver import writes
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.model import schema
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import ApiError, InputError, LimitError, PodplanError
from podplan.readers.manifests import Manifest, read_manifests
from podplan.readers.sources import Source, Text, read_text
from podplan.simulator import clock
from podplan.steps.parsing.flags import Arguments, Flag


class StepError(PodplanError):
    """A failure that kubectl would print after `error: `. Reports show it, so it names objects but quotes no value."""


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


def name_of(obj: Object) -> str:
    """Return the name that kubectl prints for an object: `deployment.apps/web`."""
    return f"{obj.group_kind.lower()}/{obj.name}"


def _error_text(error: ApiError | StepError, doing: str) -> str:
    """Return an error as kubectl prints it."""
    if isinstance(error, StepError):
        return f"error: {error}"
    if error.reason == "Invalid":
        if not any(cause.field for cause in error.causes):
            return f"The request is invalid: {error.message}"
        head = "The request is invalid: "
        if error.about and error.about.resource:
            head = f"The {error.about.resource.partition('.')[0]} {shown(error.about.name)} is invalid: "
        causes = list(dict.fromkeys(f"{cause.field}: {cause.message}" for cause in error.causes))
        return head + causes[0] if len(causes) == 1 else "\n* ".join([head, *causes])
    reason = f" ({error.reason})" if error.reason else ""
    return f"Error from server{reason}: {doing}{error}"


@dataclass
class StepContext:
    """The state of one running step: its cluster and inputs, what it has printed, and whether it has failed."""

    plane: ControlPlane
    namespace_flag: str | None = None
    """The value of -n."""
    default_namespace: str | None = None
    dry_run: str = ""
    """In a dry run, the suffix that kubectl adds to each line. `plane` is then a fork."""
    folder: Path | None = None
    """The folder that file names are relative to."""
    stdin: str | None = None
    files: Mapping[str, str] | None = None
    """The contents of every file that may be named. With None, files are read from disk."""
    hides_fields: bool = False
    """Whether `get` refuses the formats that show an object's own fields, which may hold secrets."""
    ok: bool = True
    output: list[str] = field(default_factory=list)
    """All the lines that kubectl would print."""
    error_output: list[str] = field(default_factory=list)
    """Those of them that report `errors`."""
    errors: list[ApiError | StepError] = field(default_factory=list)
    blockers: list[Blocker] = field(default_factory=list)
    forced: list[Blocker] = field(default_factory=list)
    evicted: Counter[str] = field(default_factory=Counter)

    @property
    def namespace(self) -> str:
        return self.namespace_flag or self.default_namespace or "default"

    def print(self, *lines: str) -> None:
        self.output += lines

    def print_result(self, obj: Object, what: str) -> None:
        """Print a line such as `node/worker cordoned`."""
        self.print(f"{name_of(obj)} {what}{self.dry_run}")

    def fail(self, error: ApiError | StepError, doing: str = "") -> None:
        """Mark the step as failed, and print the error. `doing` is such as `error when creating "web.yaml": `."""
        self.ok = False
        self.errors.append(error)
        lines = _error_text(error, doing).split("\n")
        self.error_output += lines
        self.output += lines

    @contextmanager
    def continuing_on_error(self, doing: str = "") -> Iterator[None]:
        """Record an error as a failure of the step, and let the step go on with its next object."""
        try:
            yield
        except (ApiError, StepError) as error:
            self.fail(error, doing)

    @contextmanager
    def editing(self, obj: Object) -> Iterator[Json]:
        """Yield an object's document to be changed, and then update the object from it."""
        document = render(self.plane, obj)
        yield document
        writes.update(self.plane, obj, document, strict=False)

    def current(self, obj: Object) -> Object | None:
        """Return the object as it is now, or None if it has been deleted or replaced."""
        found = self.plane.store.find(obj.group_kind, obj.namespace, obj.name)
        return found if found and found.uid == obj.uid else None

    def wait_until(
        self, done: Callable[[], bool], timeout: float | None, awaited: str, on: Object | None = None
    ) -> None:
        """Run the clock until `done`. Raise StepError at the timeout or, with none, once nothing is left to happen."""
        if clock.run_until(self.plane, None if timeout is None else self.plane.after(timeout), done):
            return
        if timeout is None:
            raise StepError(f"kubectl would wait for ever for {awaited}")
        detail = f" on {schema.resource_name(on.api_version, on.kind).partition('.')[0]}/{on.name}" if on else ""
        raise StepError(f"timed out waiting for the condition{detail}")

    def _source(self, name: str) -> Source:
        if name == "-":
            if self.stdin is None:
                raise StepError("a step has no standard input: name a file, or use a here-document")
            return Text(self.stdin, "STDIN")
        if self.files is None:
            return name if self.folder is None or "://" in name else self.folder / name
        if name not in self.files:
            raise StepError(f'the file "{name}" cannot be read from here')
        return Text(self.files[name], name)

    def read_text(self, name: str) -> str:
        """Return a file's text. Raise InputError if it cannot be read."""
        return read_text(self._source(name))

    def read_manifests(self, names: Sequence[str], recursive: bool) -> list[Manifest]:
        with reading_files():
            return read_manifests([self._source(name) for name in names], self.plane.warnings, recursive=recursive)


StepAction = Callable[[StepContext], None]
"""What a parsed step does to a cluster."""


class Verb(NamedTuple):
    """A command that a step may start with."""

    name: str
    """One word or two, such as `rollout restart`."""
    flags: tuple[Flag, ...]
    prepare: Callable[[Arguments], StepAction]
    """Checks the arguments and returns the action. Raises InputError for arguments that are wrong in any cluster."""
