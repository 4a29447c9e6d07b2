"""scale and set."""

from collections.abc import Callable
from fnmatch import fnmatchcase

from podplan.admission.patches import merge_patch
from podplan.admission.refusals import listed
from podplan.cluster.rendering import render
from podplan.model import quantities
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import ApiError, InputError
from podplan.model.pods import Pod
from podplan.model.workloads import CronJob, Scalable, Workload
from podplan.verbs.flags import CHOOSING, TIMEOUT, WRITING, Arguments, Flag, switch
from podplan.verbs.limits import check_replicas
from podplan.verbs.metadata import pairs_and_removals
from podplan.verbs.session import Action, Session, StepError, Verb, name_of
from podplan.verbs.targets import Targets, find, find_all, look_up, split_changes, targets_of


def _scale(arguments: Arguments) -> Action:
    targets = targets_of(arguments, arguments.words)
    replicas, expected = arguments.number("replicas"), arguments.number("current-replicas")
    if replicas < 0:
        raise InputError("The --replicas=COUNT flag is required, and COUNT must be greater than or equal to 0")

    def act(session: Session) -> None:
        results = list(look_up(session, targets))
        missing = [result.message for result in results if isinstance(result, ApiError)]
        if len(missing) == len(results):
            raise StepError(f"no objects passed to scale {listed(missing) if missing else ''}".strip())
        found = find(session, targets)
        scalable = (render(session.plane, obj) for obj in found if isinstance(obj, Scalable))
        check_replicas(session.plane, (merge_patch(each, {"spec": {"replicas": replicas}}) for each in scalable))
        for obj in found:
            if not isinstance(obj, Scalable):
                raise ApiError(404, "NotFound", "the server could not find the requested resource")
            if expected not in (-1, obj.spec.replicas):
                raise StepError(f"Expected replicas to be {expected}, was {obj.spec.replicas}")
            with session.editing(obj) as document:
                document["spec"]["replicas"] = replicas
            session.done(obj, "scaled")

    return act


def _containers(obj: Object, document: Json) -> list[Json]:
    if not isinstance(obj, Pod | Workload | CronJob):
        raise StepError(f"the object is not a pod or does not have a pod template: {name_of(obj)}")
    spec = document.get("spec") or {}
    for name in ("jobTemplate", "template"):
        spec = (spec[name].get("spec") or {}) if spec.get(name) else spec
    return [*(spec.get("containers") or ()), *(spec.get("initContainers") or ())]


def _setting(targets: Targets, word: str, change: Callable[[Session, list[Json]], None]) -> Action:
    """kubectl says nothing of an object that it had no need to change."""

    def act(session: Session) -> None:
        for obj in find_all(session, targets):
            with session.attempt():
                with session.editing(obj) as document:
                    change(session, _containers(obj, document))
                if session.fresh(obj) is not obj:
                    session.done(obj, word)

    return act


def _named(session: Session, containers: list[Json], pattern: str) -> list[Json]:
    found = [container for container in containers if fnmatchcase(container.get("name", ""), pattern)]
    if not found:
        session.fail(StepError(f'unable to find container named "{pattern}"'))
    return found


def _set_image(arguments: Arguments) -> Action:
    words, pairs = split_changes(arguments.words)
    if not pairs or not all(all(pair.partition("=")) for pair in pairs):
        raise InputError("at least one image update is required, as CONTAINER=IMAGE")

    def change(session: Session, containers: list[Json]) -> None:
        for name, _, image in (pair.partition("=") for pair in pairs):
            for container in _named(session, containers, name):
                container["image"] = image

    return _setting(targets_of(arguments, words), "image updated", change)


def _set_env(arguments: Arguments) -> Action:
    words, changes = split_changes(arguments.words)
    added, removed = pairs_and_removals([*arguments.each("env"), *changes], "environment variable")
    overwrite = arguments.on("overwrite", True)

    def change(session: Session, containers: list[Json]) -> None:
        pattern = arguments.text("containers", "*")
        chosen = [container for container in containers if fnmatchcase(container.get("name", ""), pattern)]
        if not chosen:
            session.say(f'Warning: no container matches "{pattern}"')
        for container in chosen:
            variables = {variable.get("name"): variable for variable in container.get("env") or ()}
            for name, value in added.items():
                if not overwrite and variables.get(name, {"value": value}).get("value", "") != value:
                    raise StepError(f"'{name}' already has a value, and --overwrite is false")
                variables[name] = {"name": name, "value": value}
            container["env"] = [variable for name, variable in variables.items() if name not in removed]

    return _setting(targets_of(arguments, words), "env updated", change)


def _set_resources(arguments: Arguments) -> Action:
    wanted = {side: pairs for side in ("requests", "limits") if (pairs := arguments.pairs(side))}
    if not wanted:
        raise InputError("you must specify an update to requests or limits (in the form of --requests/--limits)")
    for side, pairs in wanted.items():
        try:
            quantities.amounts(pairs)
        except ValueError as error:
            raise InputError(f"--{side}: {error}") from None

    def change(session: Session, containers: list[Json]) -> None:
        for container in _named(session, containers, arguments.text("containers", "*")):
            resources = container["resources"] = container.get("resources") or {}
            resources |= {side: (resources.get(side) or {}) | pairs for side, pairs in wanted.items()}

    return _setting(targets_of(arguments, arguments.words), "resource requirements updated", change)


VERBS = (
    Verb("scale", (Flag("replicas"), Flag("current-replicas"), TIMEOUT, *CHOOSING, *WRITING), _scale),
    Verb("set env", (Flag("env", "e"), Flag("containers", "c"), switch("overwrite"), *CHOOSING, *WRITING), _set_env),
    Verb("set image", (*CHOOSING, *WRITING), _set_image),
    Verb(
        "set resources",
        (Flag("requests"), Flag("limits"), Flag("containers", "c"), *CHOOSING, *WRITING),
        _set_resources,
    ),
)
