"""patch."""

from collections.abc import Iterator
from contextlib import contextmanager

from podplan.admission.patches import json_patch, merge_patch, strategic_patch
from podplan.admission.refusals import bad_request
from podplan.cluster import writes
from podplan.cluster.rendering import render
from podplan.model.errors import ApiError, Cause, InputError
from podplan.verbs.flags import FILES, WRITING, Arguments, Flag
from podplan.verbs.limits import check_replicas
from podplan.verbs.session import Action, Session, StepError, Verb, name_of, reading_files
from podplan.verbs.targets import find, targets_of

PATCHES = {"strategic": strategic_patch, "merge": merge_patch, "json": json_patch}

_UNDECODABLE = ("FieldValueTypeInvalid", "FieldValueUnknown")


def wrong_namespace() -> ApiError:
    return bad_request("the namespace of the provided object does not match the namespace sent on the request")


@contextmanager
def blaming_the_patch() -> Iterator[None]:
    """An object that cannot be decoded is a bad request if it was sent whole, and invalid if a patch made it."""
    try:
        yield
    except ApiError as error:
        if error.code != 400 or not error.causes or error.causes[0].reason not in _UNDECODABLE:
            raise
        # kube-apiserver also quotes the object, whose secrets would reach reports.
        why = error.message.partition(": ")[2] or error.message
        cause = Cause("FieldValueInvalid", f"Invalid value: {why}", "patch")
        raise ApiError(422, "Invalid", f' "" is invalid: patch: {cause.message}', [cause]) from None


def _patch_in_file(session: Session, name: str) -> object:
    with reading_files():
        return Arguments(given={"patch-file": [session.text_of(name)]}).value("patch-file")


def _patch(arguments: Arguments) -> Action:
    targets, file = targets_of(arguments, arguments.words), arguments.text("patch-file")
    if bool(file) == bool(arguments.text("patch")):
        raise InputError("give exactly one of --patch and --patch-file")
    inline, combine = arguments.value("patch"), PATCHES[arguments.choice("type", *PATCHES)]
    status = arguments.choice("subresource", "", "status") == "status"

    def act(session: Session) -> None:
        patch = _patch_in_file(session, file) if file else inline
        patched = []
        for obj in find(session, targets):
            with session.attempt(), blaming_the_patch():
                document = combine(render(session.plane, obj), patch)
                if not isinstance(document, dict) or not isinstance(document.get("metadata"), dict):
                    raise StepError("the patch leaves the object with no metadata")
                if obj.namespace and document["metadata"].get("namespace") not in (None, "", obj.namespace):
                    raise wrong_namespace()
                patched.append((obj, document))
        if not status:
            check_replicas(
                session.plane, (doc | {"apiVersion": obj.api_version, "kind": obj.kind} for obj, doc in patched)
            )
        for obj, document in patched:
            with session.attempt(), blaming_the_patch():
                new = writes.update(session.plane, obj, document, status=status, strict=False)
                session.say(f"{name_of(obj)} patched{' (no change)' * (new is obj)}")  # even in a dry run

    return act


_FLAGS = (Flag("patch", "p"), *map(Flag, ("patch-file", "type", "subresource")), *FILES, *WRITING)

VERBS = (Verb("patch", _FLAGS, _patch),)
