"""rollout restart, status, undo, pause and resume."""

from collections.abc import Callable

from podplan.cluster.controllers import revisions
from podplan.cluster.controllers.deployment import number_in
from podplan.cluster.controllers.deployment_status import TIMED_OUT
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import stamp
from podplan.model import schema
from podplan.model.base import Object, find_condition
from podplan.model.rollout import Rollable, RolloutStatus, rollout_status, updates_on_delete
from podplan.model.workloads import REVISION, TEMPLATE_HASH, Deployment, ReplicaSet, Template
from podplan.verbs.flags import FILES, SELECTOR, TIMEOUT, WRITING, Arguments, Flag, switch
from podplan.verbs.session import Action, Session, StepError, Verb, name_of
from podplan.verbs.targets import find, targets_of


def _each(arguments: Arguments, change: Callable[[Session, Object], None]) -> Action:
    targets = targets_of(arguments, arguments.words, whole_types=True)

    def act(session: Session) -> None:
        found = find(session, targets)
        if not found and session.ok:
            session.say(f"No resources found in {session.namespace} namespace.")
        for obj in found:
            with session.attempt():
                change(session, obj)

    return act


def _cannot(obj: Object, why: str) -> StepError:
    return StepError(f'{schema.resource_name(obj.api_version, obj.kind)} "{obj.name}" {why}')


def _restart(session: Session, obj: Object) -> None:
    if not isinstance(obj, Rollable):
        raise _cannot(obj, "restarting is not supported")
    if isinstance(obj, Deployment) and obj.spec.paused:
        raise _cannot(obj, "can't restart paused deployment (run rollout resume first)")
    with session.editing(obj) as document:
        template = document["spec"]["template"] = obj.spec.template.document()
        annotations = template["metadata"].setdefault("annotations", {})
        annotations["kubectl.kubernetes.io/restartedAt"] = stamp(session.plane.now)
    session.done(obj, "restarted")


def _pause(session: Session, obj: Object, paused: bool = True) -> None:
    if not isinstance(obj, Deployment):
        raise _cannot(obj, f"{'pausing' if paused else 'resuming'} is not supported")
    if obj.spec.paused == paused:
        raise _cannot(obj, "is already paused" if paused else "is not paused")
    with session.editing(obj) as document:
        document["spec"]["paused"] = paused
    session.done(obj, "paused" if paused else "resumed")


def _resume(session: Session, obj: Object) -> None:
    _pause(session, obj, paused=False)


def _history(plane: ControlPlane, obj: Rollable) -> dict[int, Template]:
    if isinstance(obj, Deployment):
        return {number_in(member, REVISION): member.spec.template for member in plane.store.owned(ReplicaSet, obj)}
    return {revision.revision: revision.data.spec.template for revision in revisions.history(plane, obj)}


def _undo(session: Session, obj: Object, wanted: int) -> None:
    if not isinstance(obj, Rollable):
        raise StepError(f'no rollbacker has been implemented for "{obj.group_kind}"')
    history = _history(session.plane, obj)
    if wanted and wanted not in history:
        raise StepError(f"unable to find specified revision {wanted} in history")
    if not wanted and len(history) < 2:
        if isinstance(obj, Deployment):
            raise StepError(f'no rollout history found for deployment "{obj.name}"')
        raise StepError("no last revision to roll back to")
    if isinstance(obj, Deployment) and obj.spec.paused:
        raise StepError("you cannot rollback a paused deployment; resume it first with 'kubectl rollout resume' and try again")  # fmt: skip # noqa: E501
    template = history[wanted or sorted(history)[-2]]
    if template.digest == obj.spec.template.digest:
        session.done(obj, f"skipped rollback (current template already matches revision {wanted})")
        return
    with session.editing(obj) as document:
        document["spec"]["template"] = template.document()
        document["spec"]["template"]["metadata"].get("labels", {}).pop(TEMPLATE_HASH, None)
    session.done(obj, "rolled back")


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


def _status(arguments: Arguments) -> Action:
    timeout, watches = arguments.seconds("timeout") or None, arguments.on("watch", True)

    def watch(session: Session, obj: Object) -> None:
        def over() -> bool:
            present = session.fresh(obj)
            if present is None:
                raise StepError("object has been deleted")
            status = _watchable_status(present)
            if session.output[-1:] != [status.message]:
                session.say(status.message)
            return status.complete or not watches

        session.wait_until(over, timeout, f"the rollout of {name_of(obj)}, which cannot finish")

    return _each(arguments, watch)


def _prepare_undo(arguments: Arguments) -> Action:
    wanted = arguments.number("to-revision", 0)
    return _each(arguments, lambda session, obj: _undo(session, obj, wanted))


_FLAGS = (*FILES, SELECTOR, *WRITING)

VERBS = (
    Verb("rollout restart", _FLAGS, lambda arguments: _each(arguments, _restart)),
    Verb("rollout pause", _FLAGS, lambda arguments: _each(arguments, _pause)),
    Verb("rollout resume", _FLAGS, lambda arguments: _each(arguments, _resume)),
    Verb("rollout undo", (Flag("to-revision"), *_FLAGS), _prepare_undo),
    Verb("rollout status", (*FILES, SELECTOR, TIMEOUT, switch("watch", "w")), _status),
)
