"""`kubectl rollout restart`, `status`, `undo`, `pause` and `resume`."""

from collections.abc import Callable
from functools import partial

from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import timestamp
from podplan.controllers.workloads import revisions
from podplan.controllers.workloads.deployment_status import TIMED_OUT
from podplan.model import schema
from podplan.model.base import Object, find_condition, number_in
from podplan.model.rollout import Rollable, RolloutStatus, rollout_status, updates_on_delete
from podplan.model.workloads import REVISION, TEMPLATE_HASH, Deployment, ReplicaSet, Template
from podplan.steps.context import StepAction, StepContext, StepError, Verb, name_of
from podplan.steps.parsing.flags import FILE_FLAGS, SELECTOR, TIMEOUT, WRITE_FLAGS, Arguments, Flag, switch
from podplan.steps.targets import find, parse_targets


def _for_each_target(arguments: Arguments, change: Callable[[StepContext, Object], None]) -> StepAction:
    """Return an action that calls `change` on each object that the step names."""
    targets = parse_targets(arguments, arguments.words, whole_types=True)

    def run(context: StepContext) -> None:
        found = find(context, targets)
        if not found and context.ok:
            context.print(f"No resources found in {context.namespace} namespace.")
        for obj in found:
            with context.continuing_on_error():
                change(context, obj)

    return run


def _cannot(obj: Object, why: str) -> StepError:
    return StepError(f'{schema.resource_name(obj.api_version, obj.kind)} "{obj.name}" {why}')


def _restart(context: StepContext, obj: Object) -> None:
    if not isinstance(obj, Rollable):
        raise _cannot(obj, "restarting is not supported")
    if isinstance(obj, Deployment) and obj.spec.paused:
        raise _cannot(obj, "can't restart paused deployment (run rollout resume first)")
    with context.editing(obj) as document:
        template = document["spec"]["template"] = obj.spec.template.document()
        annotations = template["metadata"].setdefault("annotations", {})
        annotations["kubectl.kubernetes.io/restartedAt"] = timestamp(context.plane.now)
    context.print_result(obj, "restarted")


def _pause(context: StepContext, obj: Object, paused: bool = True) -> None:
    if not isinstance(obj, Deployment):
        raise _cannot(obj, f"{'pausing' if paused else 'resuming'} is not supported")
    if obj.spec.paused == paused:
        raise _cannot(obj, "is already paused" if paused else "is not paused")
    with context.editing(obj) as document:
        document["spec"]["paused"] = paused
    context.print_result(obj, "paused" if paused else "resumed")


def _history(plane: ControlPlane, obj: Rollable) -> dict[int, Template]:
    """Return the workload's pod templates by revision number."""
    if isinstance(obj, Deployment):
        return {number_in(member, REVISION): member.spec.template for member in plane.store.owned(ReplicaSet, obj)}
    return {each.revision: each.data.spec.template for each in revisions.history(plane, obj)}


def _undo(context: StepContext, obj: Object, revision: int) -> None:
    """Roll back to a revision, or with 0 to the one before the current."""
    if not isinstance(obj, Rollable):
        raise StepError(f'no rollbacker has been implemented for "{obj.group_kind}"')
    history = _history(context.plane, obj)
    if revision and revision not in history:
        raise StepError(f"unable to find specified revision {revision} in history")
    if not revision and len(history) < 2:
        if isinstance(obj, Deployment):
            raise StepError(f'no rollout history found for deployment "{obj.name}"')
        raise StepError("no last revision to roll back to")
    if isinstance(obj, Deployment) and obj.spec.paused:
        advice = "resume it first with 'kubectl rollout resume' and try again"
        raise StepError(f"you cannot rollback a paused deployment; {advice}")
    template = history[revision or sorted(history)[-2]]
    if template.digest == obj.spec.template.digest:
        context.print_result(obj, f"skipped rollback (current template already matches revision {revision})")
        return
    with context.editing(obj) as document:
        document["spec"]["template"] = template.document()
        document["spec"]["template"]["metadata"].get("labels", {}).pop(TEMPLATE_HASH, None)
    context.print_result(obj, "rolled back")


def _watchable_status(obj: Object) -> RolloutStatus:
    """Return the rollout's progress. Raise StepError where `kubectl rollout status` gives up."""
    if not isinstance(obj, Rollable):
        raise StepError(f"no status viewer has been implemented for {obj.group_kind}")
    if updates_on_delete(obj):
        raise StepError("rollout status is only available for RollingUpdate strategy type")
    if isinstance(obj, Deployment):
        condition = find_condition(obj.status.conditions, "Progressing")
        if condition and condition.reason == TIMED_OUT:
            raise StepError(f'deployment "{obj.name}" exceeded its progress deadline')
    return rollout_status(obj)


def _status(arguments: Arguments) -> StepAction:
    timeout, watches = arguments.seconds("timeout") or None, arguments.boolean("watch", True)

    def watch(context: StepContext, obj: Object) -> None:
        def finished() -> bool:
            present = context.current(obj)
            if present is None:
                raise StepError("object has been deleted")
            status = _watchable_status(present)
            if context.output[-1:] != [status.message]:
                context.print(status.message)
            return status.complete or not watches

        context.wait_until(finished, timeout, f"the rollout of {name_of(obj)}, which cannot finish")

    return _for_each_target(arguments, watch)


def _prepare_undo(arguments: Arguments) -> StepAction:
    revision = arguments.number("to-revision", 0)
    return _for_each_target(arguments, lambda context, obj: _undo(context, obj, revision))


_FLAGS = (*FILE_FLAGS, SELECTOR, *WRITE_FLAGS)

VERBS = (
    Verb("rollout restart", _FLAGS, lambda arguments: _for_each_target(arguments, _restart)),
    Verb("rollout pause", _FLAGS, lambda arguments: _for_each_target(arguments, _pause)),
    Verb("rollout resume", _FLAGS, lambda arguments: _for_each_target(arguments, partial(_pause, paused=False))),
    Verb("rollout undo", (Flag("to-revision"), *_FLAGS), _prepare_undo),
    Verb("rollout status", (*FILE_FLAGS, SELECTOR, TIMEOUT, switch("watch", "w")), _status),
)
