"""`kubectl patch`."""

from collections.abc import Iterator
from contextlib import contextmanager

from podplan.admission.patches import json_patch, merge_patch, strategic_patch
from podplan.admission.refusals import bad_request
from podplan.apiserver import writes
from podplan.apiserver.resize import resize
from podplan.cluster.rendering import render
from podplan.model.base import Object
from podplan.model.errors import ApiError, Cause, InputError
from podplan.steps.context import StepAction, StepContext, StepError, Verb, name_of, reading_files
from podplan.steps.limits import check_replicas
from podplan.steps.parsing.flags import FILE_FLAGS, WRITE_FLAGS, Arguments, Flag, parse_yaml_flag
from podplan.steps.targets import find, parse_targets

PATCHES = {"strategic": strategic_patch, "merge": merge_patch, "json": json_patch}

_UNDECODABLE = ("FieldValueTypeInvalid", "FieldValueUnknown")


def wrong_namespace() -> ApiError:
    """Return kube-apiserver's error for a body whose namespace differs from the request's."""
    return bad_request("the namespace of the provided object does not match the namespace sent on the request")


@contextmanager
def decoding_errors_as_invalid() -> Iterator[None]:
    """Turn a decoding error (400) into an invalid patch (422), as kube-apiserver does when a patch caused it."""
    try:
        yield
    except ApiError as error:
        if error.code != 400 or not error.causes or error.causes[0].reason not in _UNDECODABLE:
            raise
        # kube-apiserver also quotes the object, whose secrets would reach reports.
        why = error.causes[0].message
        if error.causes[0].reason == "FieldValueUnknown":
            why = f"strict decoding error: {', '.join(each.message for each in error.causes)}"
        cause = Cause("FieldValueInvalid", f"Invalid value: {why}", "patch")
        raise ApiError(422, "Invalid", f' "" is invalid: patch: {cause.message}', [cause]) from None


def _patch_in_file(context: StepContext, name: str) -> object:
    with reading_files():
        return parse_yaml_flag("patch-file", context.read_text(name))


def _patch(arguments: Arguments) -> StepAction:
    targets, file = parse_targets(arguments, arguments.words), arguments.text("patch-file")
    if bool(file) == bool(arguments.text("patch")):
        raise InputError("give exactly one of --patch and --patch-file")
    inline, apply_patch = arguments.yaml("patch"), PATCHES[arguments.choice("type", *PATCHES)]
    subresource = arguments.choice("subresource", "", "status", "resize")

    def run(context: StepContext) -> None:
        patch = _patch_in_file(context, file) if file else inline
        patched = []
        for obj in find(context, targets):
            with context.continuing_on_error(), decoding_errors_as_invalid():
                document = apply_patch(render(context.plane, obj), patch)
                if not isinstance(document, dict) or not isinstance(document.get("metadata"), dict):
                    raise StepError("the patch leaves the object with no metadata")
                if obj.namespace and document["metadata"].get("namespace") not in (None, "", obj.namespace):
                    raise wrong_namespace()
                patched.append((obj, document))
        if not subresource:  # a patch may have removed the kind, which an update takes from the stored object
            typed = (document | {"apiVersion": obj.api_version, "kind": obj.kind} for obj, document in patched)
            check_replicas(context.plane, typed)
        for obj, document in patched:
            with context.continuing_on_error(), decoding_errors_as_invalid():
                if subresource == "resize":
                    new: Object = resize(context.plane, obj, document)
                else:
                    new = writes.update(context.plane, obj, document, status=subresource == "status", strict=False)
                outcome = "patched (no change)" if new is obj else "patched"
                context.print(f"{name_of(obj)} {outcome}")  # kubectl does not mark a dry run here

    return run


_FLAGS = (Flag("patch", "p"), *map(Flag, ("patch-file", "type", "subresource")), *FILE_FLAGS, *WRITE_FLAGS)

VERBS = (Verb("patch", _FLAGS, _patch),)
