"""apply -f, create -f and delete."""

from collections.abc import Iterator
from contextlib import suppress

from podplan.cluster import applying, clock, deletion, writes
from podplan.intake.manifests import Manifest
from podplan.model import schema
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import InputError
from podplan.verbs.flags import CHOOSING, FILES, FILTERING, SELECTOR, TIMEOUT, WRITING, Arguments, Flag, switch
from podplan.verbs.limits import check_replicas
from podplan.verbs.session import Action, Session, StepError, Verb, name_of
from podplan.verbs.targets import Targets, addressed, chosen_manifests, find, targets_of

CREATING = (*WRITING, Flag("validate", bare="strict"), switch("save-config"))

_PROPAGATION = {"background": "Background", "true": "Background", "foreground": "Foreground"}
_PROPAGATION |= {"orphan": "Orphan", "false": "Orphan"}
_IMMEDIATE = (
    "Warning: Immediate deletion does not wait for confirmation that the running resource has been terminated. "
    "The resource may continue to run on the cluster indefinitely."
)


def _files(arguments: Arguments) -> Targets:
    arguments.required("filename")
    return targets_of(arguments, arguments.words)


def _addressable(session: Session, manifests: list[Manifest]) -> Iterator[Json]:
    """Yield each document with its namespace. One that names the wrong namespace will fail in its turn."""
    for manifest in manifests:
        with suppress(StepError):
            yield addressed(session, manifest)


def _each_manifest(targets: Targets, verb: str, *, server_side: bool = False) -> Action:
    def act(session: Session) -> None:
        manifests = chosen_manifests(session, targets)
        if not manifests:
            raise StepError(f"no objects passed to {verb}")
        check_replicas(session.plane, _addressable(session, manifests))
        for manifest in manifests:
            with session.attempt(f'error when creating "{manifest.origin.file}": '):
                document = addressed(session, manifest)
                if verb == "create":
                    session.done(writes.create(session.plane, document), "created")
                else:
                    obj, outcome = applying.apply(session.plane, document)
                    session.done(obj, "serverside-applied" if server_side else outcome)
            clock.run_controllers(session.plane)

    return act


def _apply(arguments: Arguments) -> Action:
    return _each_manifest(_files(arguments), "apply", server_side=arguments.on("server-side"))


def _create(arguments: Arguments) -> Action:
    return _each_manifest(_files(arguments), "create")


def _grace(arguments: Arguments) -> int | None:
    grace, force = arguments.number("grace-period"), arguments.on("force")
    if arguments.on("now"):
        if grace != -1:
            raise InputError("--now and --grace-period cannot be specified together")
        grace = 1
    if force and grace > 0:
        raise InputError("--force and --grace-period greater than 0 cannot be specified together")
    return 0 if force else None if grace < 0 else max(grace, 1)


def _await_deletion(session: Session, objects: list[Object], timeout: float | None) -> None:
    clock.settle(session.plane)
    left = [obj for obj in reversed(objects) if session.fresh(obj)]

    def gone() -> bool:
        while left and not session.fresh(left[-1]):
            left.pop()
        return not left

    if left:
        first = left[-1]
        resource = schema.resource_name(first.api_version, first.kind).partition(".")[0]
        session.wait_until(gone, timeout, f"{name_of(first)} to go", f" on {resource}/{first.name}")


def _delete(arguments: Arguments) -> Action:
    targets, grace = targets_of(arguments, arguments.words), _grace(arguments)
    propagation = _PROPAGATION[arguments.choice("cascade", *_PROPAGATION)]
    missing_ok, waits = arguments.on("ignore-not-found"), arguments.on("wait", True)
    timeout = arguments.seconds("timeout") or None

    def act(session: Session) -> None:
        if grace == 0:
            session.say(_IMMEDIATE)
        deleted = []
        for obj in find(session, targets, missing_ok=missing_ok):
            with session.attempt():
                deletion.delete(session.plane, obj, "deleted", grace=grace, propagation=propagation)
                deleted.append(obj)
                how = "force deleted" if grace == 0 else "deleted"
                where = f" from {obj.namespace} namespace" if obj.namespace else ""
                session.say(f'{obj.group_kind.lower()} "{obj.name}" {how}{where}{session.dry_run}')
        if not deleted and targets.types and not missing_ok:
            session.say("No resources found")
        if waits and session.ok and not session.dry_run:
            _await_deletion(session, deleted, timeout)

    return act


VERBS = (
    Verb(
        "apply",
        (*FILES, SELECTOR, *CREATING, *map(switch, ("server-side", "force-conflicts", "overwrite", "wait")), TIMEOUT),
        _apply,
    ),
    Verb("create", (*FILES, SELECTOR, *CREATING), _create),
    Verb(
        "delete",
        (
            *CHOOSING,
            *FILTERING,
            *WRITING,
            TIMEOUT,
            Flag("grace-period"),
            Flag("cascade", bare="background"),
            *map(switch, ("force", "now", "wait", "ignore-not-found")),
        ),
        _delete,
    ),
)
