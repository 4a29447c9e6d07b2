"""The objects that a command names: `TYPE NAME...`, `TYPE/NAME...`, `TYPE -l SELECTOR`, `TYPE --all` or `-f FILE`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from podplan.cluster import writes
from podplan.cluster.applying import in_namespace
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.intake.manifests import Manifest
from podplan.intake.wording import quoted
from podplan.model import schema
from podplan.model.base import Object
from podplan.model.custom_kinds import DEFINITIONS, spells
from podplan.model.documents import Json, group_kind
from podplan.model.errors import ApiError, InputError
from podplan.model.nodes import Node
from podplan.model.selectors import Selector, selects
from podplan.verbs.field_selectors import FieldTerm, field_selector, getters_for
from podplan.verbs.flags import Arguments
from podplan.verbs.selectors import label_selector
from podplan.verbs.session import Session, StepError


class Targets(NamedTuple):
    named: Sequence[tuple[str, str]] = ()
    """Type and name."""
    types: Sequence[str] = ()
    files: Sequence[str] = ()
    recursive: bool = False
    labels: Selector = ()
    fields: Sequence[FieldTerm] = ()
    everywhere: bool = False


class _Type(NamedTuple):
    kind: str
    resource: str
    namespaced: bool


def targets_of(arguments: Arguments, words: Sequence[str], *, whole_types: bool = False) -> Targets:
    """With `whole_types`, a type with no name means all its objects even without `--all`."""
    try:
        labels, fields = label_selector(arguments.text("selector")), field_selector(arguments.text("field-selector"))
    except ApiError as error:
        raise InputError(f"{error.message}: write a field selector like spec.nodeName=worker") from None
    chosen = Targets(labels=labels, fields=fields, everywhere=arguments.on("all-namespaces"))
    filtered, every = bool(labels or fields), arguments.on("all")
    if filtered and every:
        raise InputError("cannot set --all and a selector at the same time")
    if files := arguments.listed("filename"):
        if words:
            raise InputError("when -f is given, you may not specify resource arguments as well")
        return chosen._replace(files=files, recursive=arguments.on("recursive"))
    if not words:
        raise InputError("name what to work on, as TYPE NAME, TYPE/NAME or TYPE -l SELECTOR")
    if len(words) == 1 and "/" not in words[0]:
        if not (filtered or every or whole_types):
            raise InputError("resource(s) were provided, but no name was specified")
        return chosen._replace(types=words[0].split(","))
    if filtered or every:
        raise InputError("name cannot be provided when a selector or --all is specified")
    if chosen.everywhere:
        raise InputError("a resource cannot be retrieved by name across all namespaces")
    if not any("/" in word for word in words):
        return Targets([(kind, name) for kind in words[0].split(",") for name in dict.fromkeys(words[1:])])
    for word in words:
        if word.count("/") != 1 or not all(word.split("/")):
            raise InputError(f"{quoted(word)} is not TYPE/NAME, and the two forms cannot be mixed")
    return Targets([(kind, name) for kind, _, name in (word.partition("/") for word in dict.fromkeys(words))])


def node_targets(arguments: Arguments, words: Sequence[str]) -> Targets:
    """For verbs that take only nodes, and so need no type."""
    if not words and not arguments.text("selector") and not arguments.on("all"):
        raise InputError("name a node, or choose nodes with -l")
    return targets_of(arguments, [word if "/" in word else f"node/{word}" for word in words] or ["node"])


def split_changes(words: Sequence[str], signs: str = "=") -> tuple[list[str], list[str]]:
    """The words that name objects, and those after them such as `key=value` and `key-`."""
    changes = [word for word in words if any(sign in word for sign in signs) or word[1:].endswith("-")]
    names = list(words[: len(words) - len(changes)])
    if list(words[len(names) :]) != changes:
        raise InputError(f"all resources must be specified before changes such as {quoted(changes[0])}")
    return names, changes


def _types(plane: ControlPlane, word: str) -> list[_Type]:
    found = [r for r in schema.resources() if "all" in r.categories] if word == "all" else [schema.resource_named(word)]
    if known := [_Type(r.group_kind, r.qualified, r.namespaced) for r in found if r]:
        return list(dict.fromkeys(known))
    name, _, group = word.lower().partition(".")
    for definition in plane.store.each(DEFINITIONS):
        spec = render(plane, definition).get("spec") or {}
        names = spec.get("names") or {}
        spellings = (names.get("plural"), str(names.get("kind")).lower(), *(names.get("shortNames") or ()))
        if name in spellings and str(spec.get("group")).startswith(group):
            kind = f"{names.get('kind')}.{spec.get('group')}"
            return [_Type(kind, definition.name, spec.get("scope") != "Cluster")]
    for kind in plane.store.kinds():  # a dump may hold custom objects without their definition
        if spells(word, kind) and (some := next(iter(plane.store.each(kind)))):
            return [_Type(kind, schema.resource_name(some.api_version, some.kind), bool(some.namespace))]
    raise StepError(f'the server doesn\'t have a resource type "{word}"')


def addressed(session: Session, manifest: Manifest) -> Json:
    """A manifest's document, with the namespace that it goes to."""
    metadata = manifest.document["metadata"]
    default = None if metadata.get("namespace") else session.default_namespace
    try:
        return in_namespace(session.plane, manifest.document, session.asked_namespace or default)
    except InputError as error:
        raise StepError(f"{manifest.origin}: {error.cause}") from None


def chosen_manifests(session: Session, targets: Targets) -> list[Manifest]:
    def labels(manifest: Manifest) -> dict[str, str]:
        found = manifest.document["metadata"].get("labels")
        return {key: str(value) for key, value in found.items()} if isinstance(found, dict) else {}

    return [m for m in session.manifests(targets.files, targets.recursive) if selects(targets.labels, labels(m))]


def look_up(session: Session, targets: Targets) -> Iterator[Object | ApiError]:
    """Yield each object that the targets name, or the error that a request for it would get."""
    store = session.plane.store
    for word, name in targets.named:
        for kind, resource, namespaced in _types(session.plane, word):
            yield store.find(kind, session.namespace if namespaced else "", name) or writes.not_found(resource, name)
    for word in targets.types:
        for kind, _, namespaced in _types(session.plane, word):
            try:
                getters = getters_for(kind, targets.fields)
            except ApiError as error:
                yield error
                continue
            among = store.each(kind, session.namespace if namespaced and not targets.everywhere else None)
            labelled = (obj for obj in among if selects(targets.labels, obj.labels))
            chosen = (obj for obj in labelled if all(term.holds(obj, getters) for term in targets.fields))
            yield from sorted(chosen, key=lambda obj: obj.key)
    for manifest in chosen_manifests(session, targets) if targets.files else ():
        document = addressed(session, manifest)
        head, metadata = (document["apiVersion"], document["kind"]), document["metadata"]
        name = str(metadata.get("name", ""))
        found = store.find(group_kind(*head), str(metadata.get("namespace", "")), name)
        yield found or writes.not_found(schema.resource_name(*head), name)


def find(session: Session, targets: Targets, *, missing_ok: bool = False) -> list[Object]:
    """The objects that exist. One that does not fails the step, which goes on with the rest."""
    found: dict[str, Object] = {}
    for result in look_up(session, targets):
        if isinstance(result, Object):
            found[result.uid] = result
        elif not (missing_ok and result.code == 404):
            session.fail(result)
    return list(found.values())


def find_all(session: Session, targets: Targets) -> list[Object]:
    """For verbs that do nothing at all if one object is missing."""
    found = find(session, targets)
    return found if session.ok else []


def find_nodes(session: Session, targets: Targets) -> list[Node]:
    found = find_all(session, targets)
    if strangers := [obj for obj in found if not isinstance(obj, Node)]:
        raise StepError(f"expected resource of type node, got {strangers[0].kind}")
    return [obj for obj in found if isinstance(obj, Node)]


def some_nodes(session: Session, targets: Targets) -> list[Node]:
    nodes = find_nodes(session, targets)
    if not nodes and session.ok:
        raise StepError("no node matches the selector")
    return nodes
