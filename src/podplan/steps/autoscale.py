"""`kubectl autoscale`, and `maximize hpa`: what the HorizontalPodAutoscalers do under the highest load."""

from podplan.apiserver import writes
from podplan.cluster.rendering import render
from podplan.controllers.workloads.hpa import target_of
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import InputError
from podplan.model.names import is_number
from podplan.model.policies import HorizontalPodAutoscaler
from podplan.model.workloads import Scalable
from podplan.steps.context import StepAction, StepContext, StepError, Verb
from podplan.steps.limits import check_replicas
from podplan.steps.manifests import CREATE_FLAGS
from podplan.steps.parsing.flags import FILE_FLAGS, SELECTOR, Arguments, Flag, switch
from podplan.steps.targets import find, for_each, parse_targets

_DEFAULT_UNITS = {"cpu": "m", "memory": "Mi"}


def _metric(resource: str, target: str) -> Json:
    """Return the metric for a target such as `70%` or `500m`."""
    if target.endswith("%"):
        if not is_number(target[:-1]):
            raise InputError(f"--{resource} takes a percentage such as 70%, or a quantity")
        goal: Json = {"type": "Utilization", "averageUtilization": int(target[:-1])}
    else:
        quantity = target + _DEFAULT_UNITS[resource] if is_number(target) else target
        goal = {"type": "AverageValue", "averageValue": quantity}
    return {"type": "Resource", "resource": {"name": resource, "target": goal}}


def _autoscale(arguments: Arguments) -> StepAction:
    minimum, maximum = max(arguments.number("min"), 1), arguments.number("max")
    if maximum < minimum:
        raise InputError("--max=MAXPODS is required, and must be at least 1 and at least --min")
    goals = {resource: arguments.text(resource) for resource in _DEFAULT_UNITS if arguments.text(resource)}
    if arguments.number("cpu-percent") > 0:
        goals["cpu"] = f"{arguments.number('cpu-percent')}%"
    metrics = [_metric(resource, goal) for resource, goal in (goals or {"cpu": "80%"}).items()]

    def create(context: StepContext, obj: Object) -> None:
        if not isinstance(obj, Scalable):
            raise StepError(f"cannot autoscale a {obj.kind}: it has no scale subresource")
        target = {"apiVersion": obj.api_version, "kind": obj.kind, "name": obj.name}
        autoscaler = {
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": arguments.text("name", obj.name), "namespace": obj.namespace},
            "spec": {"scaleTargetRef": target, "minReplicas": minimum, "maxReplicas": maximum, "metrics": metrics},
        }
        context.print_result(writes.create(context.plane, autoscaler), "autoscaled")

    return for_each(parse_targets(arguments, arguments.words), create)


def _scale_to_maximum(context: StepContext, scaler: HorizontalPodAutoscaler) -> None:
    target, maximum = target_of(context.plane, scaler), scaler.spec.max_replicas
    if target is None:
        wanted = scaler.spec.scale_target_ref
        raise StepError(f"{scaler.key} scales {wanted.kind}/{wanted.name}, which podplan lacks or cannot scale")
    if not target.spec.replicas:
        context.print_result(target, "stays at 0 replicas, where its autoscaler leaves it")
        return
    document = render(context.plane, target)
    check_replicas(context.plane, [document | {"spec": document["spec"] | {"replicas": maximum}}])
    with context.editing(target) as edited:
        edited["spec"]["replicas"] = maximum
    context.print_result(target, f"scaled from {target.spec.replicas} to {maximum}")


def _maximize(arguments: Arguments) -> StepAction:
    """With no name and no -n, the step takes the autoscalers of every namespace."""
    targets = parse_targets(arguments, ["hpa", *arguments.words], whole_types=True)

    def run(context: StepContext) -> None:
        everywhere = targets.all_namespaces or not context.namespace_flag
        scalers = find(context, targets._replace(all_namespaces=everywhere))
        if not scalers and context.ok:
            raise StepError("no HorizontalPodAutoscaler was found; a dump has them only if it lists hpa")
        for scaler in scalers:
            assert isinstance(scaler, HorizontalPodAutoscaler)
            with context.continuing_on_error():
                _scale_to_maximum(context, scaler)

    return run


_FLAGS = (*FILE_FLAGS, *CREATE_FLAGS, *map(Flag, ("min", "max", "cpu", "memory", "cpu-percent", "name")))

VERBS = (
    Verb("autoscale", _FLAGS, _autoscale),
    Verb("maximize hpa", (SELECTOR, switch("all"), switch("all-namespaces", "A")), _maximize),
)
