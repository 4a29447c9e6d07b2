"""label and annotate."""

from podplan.intake.wording import quoted
from podplan.model.base import Object
from podplan.model.errors import InputError
from podplan.model.names import label_value
from podplan.verbs.flags import CHOOSING, FILTERING, WRITING, Arguments, switch
from podplan.verbs.session import Action, SensitiveError, Session, StepError, Verb
from podplan.verbs.targets import find, split_changes, targets_of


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


def _write(session: Session, obj: Object, field: str, wanted: dict[str, str], removed: list[str]) -> None:
    with session.editing(obj) as document:
        document["metadata"][field] = {key: value for key, value in wanted.items() if key not in removed}


def _label(arguments: Arguments) -> Action:
    words, changes = split_changes(arguments.words)
    (added, removed), targets = pairs_and_removals(changes, "label"), targets_of(arguments, words)
    overwrite = arguments.on("overwrite")
    for key, value in added.items():
        if faults := label_value(value):
            raise InputError(f"invalid label value: {quoted(f'{key}={value}')}: {'; '.join(faults)}")

    def relabel(session: Session, obj: Object) -> None:
        for key, value in added.items():
            if not overwrite and obj.labels.get(key, value) != value:
                raise StepError(f"'{key}' already has a value ({obj.labels[key]}), and --overwrite is false")
        session.say(*(f'label "{key}" not found.' for key in removed if key not in obj.labels))
        _write(session, obj, "labels", obj.labels | added, removed)
        after = (session.fresh(obj) or obj).labels
        session.done(obj, "not labeled" if after == obj.labels else "unlabeled" if _shrank(obj, after) else "labeled")

    def act(session: Session) -> None:
        for obj in find(session, targets):
            with session.attempt():
                relabel(session, obj)

    return act


def _shrank(obj: Object, labels: dict[str, str]) -> bool:
    """kubectl chooses its word by the length of the object's JSON."""
    before, after = (sum(len(key) + len(value) + 6 for key, value in each.items()) for each in (obj.labels, labels))
    return after < before


def _annotate(arguments: Arguments) -> Action:
    words, changes = split_changes(arguments.words)
    (added, removed), targets = pairs_and_removals(changes, "annotation"), targets_of(arguments, words)
    overwrite = arguments.on("overwrite")

    def act(session: Session) -> None:
        for obj in find(session, targets):
            present = obj.metadata.annotations
            taken = [key for key, value in added.items() if present.get(key, value) != value]
            clashes = [f"'{key}' already has a value ({present[key]})" for key in taken if key != _CHANGE_CAUSE]
            with session.attempt():
                if clashes and not overwrite:
                    summary = "--overwrite is false but found the following declared annotation(s)"
                    raise SensitiveError(f"{summary}: {'; '.join(clashes)}", f"{summary}: {', '.join(taken)}")
                _write(session, obj, "annotations", present | added, removed)
                session.done(obj, "annotated")

    return act


_CHANGE_CAUSE = "kubernetes.io/change-cause"
_FLAGS = (*CHOOSING, *FILTERING, *WRITING, switch("overwrite"))

VERBS = (Verb("label", _FLAGS, _label), Verb("annotate", _FLAGS, _annotate))
