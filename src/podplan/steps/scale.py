"""`kubectl scale`."""

from podplan.admission.patches import merge_patch
from podplan.admission.refusals import listed
from podplan.cluster.owners import inferred
from podplan.cluster.rendering import render
from podplan.controllers.workloads.operators.registry import SCALE_FIELDS
from podplan.model.errors import ApiError, InputError
from podplan.model.workloads import Scalable
from podplan.steps.context import StepAction, StepContext, StepError, Verb
from podplan.steps.limits import check_replicas
from podplan.steps.parsing.flags import TARGET_FLAGS, TIMEOUT, WRITE_FLAGS, Arguments, Flag
from podplan.steps.targets import find, look_up, parse_targets


def _scale(arguments: Arguments) -> StepAction:
    targets = parse_targets(arguments, arguments.words)
    replicas, expected = arguments.number("replicas"), arguments.number("current-replicas")
    if replicas < 0:
        raise InputError("The --replicas=COUNT flag is required, and COUNT must be greater than or equal to 0")

    def run(context: StepContext) -> None:
        results = list(look_up(context, targets))
        missing = [result.message for result in results if isinstance(result, ApiError)]
        if len(missing) == len(results):
            raise StepError(f"no objects passed to scale {listed(missing) if missing else ''}".strip())
        found = find(context, targets)
        scalable = (render(context.plane, obj) for obj in found if isinstance(obj, Scalable))
        check_replicas(context.plane, (merge_patch(each, {"spec": {"replicas": replicas}}) for each in scalable))
        for obj in found:
            field = "replicas" if isinstance(obj, Scalable) else SCALE_FIELDS.get(obj.group_kind)
            if field is None:
                raise ApiError(404, "NotFound", "the server could not find the requested resource")
            if inferred(obj) and not isinstance(obj, Scalable):
                raise StepError(f"the dump has only the pods of {obj.kind} {obj.name}; add the resource to scale it")
            with context.editing(obj) as document:
                spec = document.setdefault("spec", {})
                if expected not in (-1, current := spec.get(field, 1)):
                    raise StepError(f"Expected replicas to be {expected}, was {current}")
                spec[field] = replicas
            context.print_result(obj, "scaled")

    return run


VERBS = (Verb("scale", (Flag("replicas"), Flag("current-replicas"), TIMEOUT, *TARGET_FLAGS, *WRITE_FLAGS), _scale),)
