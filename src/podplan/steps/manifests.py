"""`kubectl apply -f`, `create -f` and `delete`."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from podplan.apiserver import deletion, writes
from podplan.cluster.reasons import WriteReason
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import InputError
from podplan.readers.manifests import Manifest
from podplan.simulator import apply_object, clock
from podplan.steps.context import StepAction, StepContext, StepError, Verb, name_of
from podplan.steps.limits import check_replicas
from podplan.steps.parsing.flags import (
    FILE_FLAGS,
    FILTER_FLAGS,
    SELECTOR,
    TARGET_FLAGS,
    TIMEOUT,
    WRITE_FLAGS,
    Arguments,
    Flag,
    switch,
)
from podplan.steps.targets import find, parse_targets, selected_manifests, with_namespace

CREATE_FLAGS = (*WRITE_FLAGS, Flag("validate", implied="strict"), switch("save-config"))

_PROPAGATION = {"background": "Background", "true": "Background", "foreground": "Foreground"}
_PROPAGATION |= {"orphan": "Orphan", "false": "Orphan"}
_IMMEDIATE = (
    "Warning: Immediate deletion does not wait for confirmation that the running resource has been terminated. "
    "The resource may continue to run on the cluster indefinitely."
)


def _documents_to_send(context: StepContext, manifests: list[Manifest]) -> Iterator[Json]:
    """Yield each document with its namespace. One that names the wrong namespace will fail in its turn."""
    for manifest in manifests:
        with suppress(StepError):
            yield with_namespace(context, manifest)


def _send_manifests(verb: str, arguments: Arguments) -> StepAction:
    """Return the action of `apply` or `create`. The controllers run after each object, as they would in a cluster."""
    arguments.required("filename")
    targets, server_side = parse_targets(arguments, arguments.words), arguments.boolean("server-side")

    def run(context: StepContext) -> None:
        manifests = selected_manifests(context, targets)
        if not manifests:
            raise StepError(f"no objects passed to {verb}")
        check_replicas(context.plane, _documents_to_send(context, manifests))
        for manifest in manifests:
            with context.continuing_on_error(f'error when creating "{manifest.origin.file}": '):
                document = with_namespace(context, manifest)
                if verb == "create":
                    context.print_result(writes.create(context.plane, document), "created")
                else:
                    obj, outcome = apply_object.apply(context.plane, document)
                    context.print_result(obj, "serverside-applied" if server_side else outcome)
            clock.run_controllers(context.plane)

    return run


def _grace_period(arguments: Arguments) -> int | None:
    """Return the grace period that kubectl would send, or None for the object's own. Only --force gives 0."""
    grace, force = arguments.number("grace-period"), arguments.boolean("force")
    if arguments.boolean("now"):
        if grace != -1:
            raise InputError("--now and --grace-period cannot be specified together")
        grace = 1
    if force and grace > 0:
        raise InputError("--force and --grace-period greater than 0 cannot be specified together")
    if force:
        return 0
    return None if grace < 0 else max(grace, 1)


def _await_deletion(context: StepContext, objects: list[Object], timeout: float | None) -> None:
    clock.settle(context.plane)
    left = [obj for obj in reversed(objects) if context.current(obj)]

    def gone() -> bool:
        while left and not context.current(left[-1]):
            left.pop()
        return not left

    if left:
        context.wait_until(gone, timeout, f"{name_of(left[-1])} to go", on=left[-1])


def _delete(arguments: Arguments) -> StepAction:
    targets, grace = parse_targets(arguments, arguments.words), _grace_period(arguments)
    propagation = _PROPAGATION[arguments.choice("cascade", *_PROPAGATION)]
    missing_ok, waits = arguments.boolean("ignore-not-found"), arguments.boolean("wait", True)
    timeout = arguments.seconds("timeout") or None

    def run(context: StepContext) -> None:
        if grace == 0:
            context.print(_IMMEDIATE)
        deleted = []
        for obj in find(context, targets, missing_ok=missing_ok):
            with context.continuing_on_error():
                deletion.delete(context.plane, obj, reason=WriteReason.DELETED, grace=grace, propagation=propagation)
                deleted.append(obj)
                how = "force deleted" if grace == 0 else "deleted"
                where = f" from {obj.namespace} namespace" if obj.namespace else ""
                context.print(f'{obj.group_kind.lower()} "{obj.name}" {how}{where}{context.dry_run}')
        if not deleted and targets.types and not missing_ok:
            context.print("No resources found")
        if waits and context.ok and not context.dry_run:
            _await_deletion(context, deleted, timeout)

    return run


_CREATE_FILE_FLAGS = (*FILE_FLAGS, SELECTOR, *CREATE_FLAGS)
_APPLY_FLAGS = (*_CREATE_FILE_FLAGS, *map(switch, ("server-side", "force-conflicts", "overwrite", "wait")), TIMEOUT)
_DELETE_FLAGS = (
    *TARGET_FLAGS,
    *FILTER_FLAGS,
    *WRITE_FLAGS,
    TIMEOUT,
    Flag("grace-period"),
    Flag("cascade", implied="background"),
    *map(switch, ("force", "now", "wait", "ignore-not-found")),
)

VERBS = (
    Verb("apply", _APPLY_FLAGS, partial(_send_manifests, "apply")),
    Verb("create", _CREATE_FILE_FLAGS, partial(_send_manifests, "create")),
    Verb("delete", _DELETE_FLAGS, _delete),
)
