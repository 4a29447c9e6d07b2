"""`kubectl set image`, `set env` and `set resources`."""

from collections.abc import Callable
from fnmatch import fnmatchcase

from podplan.model import quantities
from podplan.model.base import Object
from podplan.model.documents import Json, pod_spec_in
from podplan.model.errors import InputError
from podplan.model.pods import Pod
from podplan.model.workloads import CronJob, Workload
from podplan.steps.context import StepAction, StepContext, StepError, Verb, name_of
from podplan.steps.metadata import pairs_and_removals
from podplan.steps.parsing.flags import TARGET_FLAGS, WRITE_FLAGS, Arguments, Flag, switch
from podplan.steps.targets import Targets, find_all, parse_targets, split_changes


def _containers(obj: Object, document: Json) -> list[Json]:
    """Return the containers and init containers in the document of a pod, or of an object with a pod template."""
    if not isinstance(obj, Pod | Workload | CronJob):
        raise StepError(f"the object is not a pod or does not have a pod template: {name_of(obj)}")
    spec = pod_spec_in(document)
    return [*(spec.get("containers") or ()), *(spec.get("initContainers") or ())]


def _edit_containers(targets: Targets, outcome: str, change: Callable[[StepContext, list[Json]], None]) -> StepAction:
    """Return an action that calls `change` on each target's containers, and prints `outcome` if that changed it."""

    def run(context: StepContext) -> None:
        for obj in find_all(context, targets):
            with context.continuing_on_error():
                with context.editing(obj) as document:
                    change(context, _containers(obj, document))
                if context.current(obj) is not obj:
                    context.print_result(obj, outcome)

    return run


def _matching_containers(context: StepContext, containers: list[Json], pattern: str) -> list[Json]:
    found = [container for container in containers if fnmatchcase(container.get("name", ""), pattern)]
    if not found:
        context.fail(StepError(f'unable to find container named "{pattern}"'))
    return found


def _set_image(arguments: Arguments) -> StepAction:
    words, pairs = split_changes(arguments.words)
    if not pairs or not all(all(pair.partition("=")) for pair in pairs):
        raise InputError("at least one image update is required, as CONTAINER=IMAGE")

    def change(context: StepContext, containers: list[Json]) -> None:
        for name, _, image in (pair.partition("=") for pair in pairs):
            for container in _matching_containers(context, containers, name):
                container["image"] = image

    return _edit_containers(parse_targets(arguments, words), "image updated", change)


def _set_env(arguments: Arguments) -> StepAction:
    words, changes = split_changes(arguments.words)
    added, removed = pairs_and_removals([*arguments.values("env"), *changes], "environment variable")
    overwrite = arguments.boolean("overwrite", True)

    def change(context: StepContext, containers: list[Json]) -> None:
        pattern = arguments.text("containers", "*")
        chosen = [container for container in containers if fnmatchcase(container.get("name", ""), pattern)]
        if not chosen:
            context.print(f'Warning: no container matches "{pattern}"')
        for container in chosen:
            variables = {variable.get("name"): variable for variable in container.get("env") or ()}
            for name, value in added.items():
                if not overwrite and variables.get(name, {"value": value}).get("value", "") != value:
                    raise StepError(f"'{name}' already has a value, and --overwrite is false")
                variables[name] = {"name": name, "value": value}
            container["env"] = [variable for name, variable in variables.items() if name not in removed]

    return _edit_containers(parse_targets(arguments, words), "env updated", change)


def _set_resources(arguments: Arguments) -> StepAction:
    wanted = {field: pairs for field in ("requests", "limits") if (pairs := arguments.pairs(field))}
    if not wanted:
        raise InputError("you must specify an update to requests or limits (in the form of --requests/--limits)")
    for field, pairs in wanted.items():
        try:
            quantities.amounts(pairs)
        except ValueError as error:
            raise InputError(f"--{field}: {error}") from None

    def change(context: StepContext, containers: list[Json]) -> None:
        for container in _matching_containers(context, containers, arguments.text("containers", "*")):
            resources = container["resources"] = container.get("resources") or {}
            resources |= {field: (resources.get(field) or {}) | pairs for field, pairs in wanted.items()}

    return _edit_containers(parse_targets(arguments, arguments.words), "resource requirements updated", change)


_FLAGS = (*TARGET_FLAGS, *WRITE_FLAGS)

VERBS = (
    Verb("set env", (Flag("env", "e"), Flag("containers", "c"), switch("overwrite"), *_FLAGS), _set_env),
    Verb("set image", _FLAGS, _set_image),
    Verb("set resources", (Flag("requests"), Flag("limits"), Flag("containers", "c"), *_FLAGS), _set_resources),
)
