"""`wait` and `sleep`: for a length of time or, as in `kubectl wait`, for a condition."""

import re
from collections.abc import Callable

from podplan.cluster.rendering import render
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import InputError
from podplan.model.paths import at, text
from podplan.readers.quoting import quoted
from podplan.simulator import clock
from podplan.steps.context import StepAction, StepContext, StepError, Verb, name_of
from podplan.steps.parsing.flags import FILTER_FLAGS, TARGET_FLAGS, TIMEOUT, Arguments, Flag, duration
from podplan.steps.targets import find, parse_targets

_PATH = re.compile(r"jsonpath=\{?((?:\.[\w-]+)+)\}?(?:=(.*))?", re.DOTALL)
_A_WEEK = 7 * 86400


def _sleep(arguments: Arguments) -> StepAction:
    if len(arguments.words) != 1:
        raise InputError("say how long to wait, like 40s or 5m")
    span = arguments.words[0]
    seconds = duration(f"{span}s" if span.replace(".", "").isdecimal() else span)

    def run(context: StepContext) -> None:
        clock.run_until(context.plane, context.plane.after(seconds))

    return run


def _has_condition(document: Json, kind: str, status: str) -> bool:
    conditions = (document.get("status") or {}).get("conditions") or []
    return any((str(c.get("type")).lower(), str(c.get("status")).lower()) == (kind, status) for c in conditions)


def _parse_condition(awaited: str) -> Callable[[Json | None], bool]:
    """Return a test of an object's document for the value of --for. The test is given None if the object is gone."""
    if awaited.lower() in ("delete", "create"):
        return lambda document: (document is None) == (awaited.lower() == "delete")
    if awaited.lower().startswith("condition="):
        kind, _, status = awaited.lower().removeprefix("condition=").partition("=")
        return lambda document: document is not None and _has_condition(document, kind, status or "true")
    if path := _PATH.fullmatch(awaited):
        return lambda document: at(document, path[1]) is not None and path[2] in (None, text(document, path[1]))
    raise InputError(f"--for takes delete, create, condition=NAME or jsonpath='{{.a.b}}'=VALUE, not {quoted(awaited)}")


def _wait(arguments: Arguments) -> StepAction:
    if not arguments.text("for"):
        return _sleep(arguments)
    targets, is_met = parse_targets(arguments, arguments.words), _parse_condition(arguments.text("for"))
    timeout = _A_WEEK if arguments.text("timeout").startswith("-") else arguments.seconds("timeout", "30s")
    for_deletion, for_creation = (arguments.text("for").lower() == word for word in ("delete", "create"))

    def await_one(context: StepContext, obj: Object) -> None:
        def met() -> bool:
            present = context.plane.store.find(obj.group_kind, obj.namespace, obj.name)
            gone = present is None or (for_deletion and present.uid != obj.uid)
            return is_met(None if gone or present is None else render(context.plane, present))

        context.wait_until(met, timeout, name_of(obj), on=obj)
        context.print_result(obj, "condition met")

    def run(context: StepContext) -> None:
        if for_creation:
            context.wait_until(lambda: bool(find(context, targets, missing_ok=True)), timeout, "it to be made")
        found = find(context, targets, missing_ok=for_deletion)
        if not found and context.ok and not for_deletion:
            raise StepError("no matching resources found")
        for obj in found:
            with context.continuing_on_error():
                await_one(context, obj)

    return run


VERBS = (Verb("wait", (Flag("for"), TIMEOUT, *TARGET_FLAGS, *FILTER_FLAGS), _wait), Verb("sleep", (), _sleep))
