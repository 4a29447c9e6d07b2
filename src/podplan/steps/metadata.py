"""`kubectl label` and `annotate`."""

from podplan.model.base import Object
from podplan.model.errors import InputError
from podplan.model.names import label_value
from podplan.model.workloads import CHANGE_CAUSE
from podplan.readers.quoting import quoted
from podplan.steps.context import SensitiveError, StepAction, StepContext, StepError, Verb
from podplan.steps.parsing.flags import FILTER_FLAGS, TARGET_FLAGS, WRITE_FLAGS, Arguments, switch
from podplan.steps.targets import for_each, parse_targets, split_changes

"""The one annotation that kubectl overwrites without --overwrite."""


def pairs_and_removals(words: list[str], noun: str) -> tuple[dict[str, str], list[str]]:
    """Split `KEY=VALUE` and `KEY-` arguments into the values to set and the keys to remove."""
    if not words:
        raise InputError(f"at least one {noun} update is required, as KEY=VALUE or KEY-")
    added = {key: value for key, _, value in (word.partition("=") for word in words if "=" in word)}
    removed = [word[:-1] for word in words if "=" not in word]
    if "" in added:
        raise InputError(f"the {noun} {quoted('=' + added[''])} has no key")
    if both := added.keys() & removed:
        raise InputError(f"can not both modify and remove the {noun} {quoted(min(both))} in the same command")
    return added, removed


def _write(context: StepContext, obj: Object, field: str, wanted: dict[str, str], removed: list[str]) -> None:
    with context.editing(obj) as document:
        document["metadata"][field] = {key: value for key, value in wanted.items() if key not in removed}


def _label(arguments: Arguments) -> StepAction:
    words, changes = split_changes(arguments.words)
    (added, removed), targets = pairs_and_removals(changes, "label"), parse_targets(arguments, words)
    overwrite = arguments.boolean("overwrite")
    for key, value in added.items():
        if faults := label_value(value):
            raise InputError(f"invalid label value: {quoted(f'{key}={value}')}: {'; '.join(faults)}")

    def relabel(context: StepContext, obj: Object) -> None:
        for key, value in added.items():
            if not overwrite and obj.labels.get(key, value) != value:
                raise StepError(f"'{key}' already has a value ({obj.labels[key]}), and --overwrite is false")
        context.print(*(f'label "{key}" not found.' for key in removed if key not in obj.labels))
        _write(context, obj, "labels", obj.labels | added, removed)
        after = (context.current(obj) or obj).labels
        context.print_result(obj, _label_outcome(obj.labels, after))

    return for_each(targets, relabel)


def _label_outcome(before: dict[str, str], after: dict[str, str]) -> str:
    """Return the word that kubectl prints, which it chooses by whether the object's JSON got shorter."""
    if before == after:
        return "not labeled"
    old, new = (sum(len(f'"{key}":"{value}",') for key, value in labels.items()) for labels in (before, after))
    return "unlabeled" if new < old else "labeled"


def _annotate(arguments: Arguments) -> StepAction:
    words, changes = split_changes(arguments.words)
    (added, removed), targets = pairs_and_removals(changes, "annotation"), parse_targets(arguments, words)
    overwrite = arguments.boolean("overwrite")

    def annotate(context: StepContext, obj: Object) -> None:
        present = obj.metadata.annotations
        taken = [key for key, value in added.items() if present.get(key, value) != value]
        clashes = [f"'{key}' already has a value ({present[key]})" for key in taken if key != CHANGE_CAUSE]
        if clashes and not overwrite:
            summary = "--overwrite is false but found the following declared annotation(s)"
            raise SensitiveError(f"{summary}: {'; '.join(clashes)}", f"{summary}: {', '.join(taken)}")
        _write(context, obj, "annotations", present | added, removed)
        context.print_result(obj, "annotated")

    return for_each(targets, annotate)


_FLAGS = (*TARGET_FLAGS, *FILTER_FLAGS, *WRITE_FLAGS, switch("overwrite"))

VERBS = (Verb("label", _FLAGS, _label), Verb("annotate", _FLAGS, _annotate))
