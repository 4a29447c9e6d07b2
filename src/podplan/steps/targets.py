"""Finds the objects that a step names: `TYPE NAME...`, `TYPE/NAME...`, `TYPE -l SELECTOR`, `TYPE --all`, `-f FILE`."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from podplan.apiserver import writes
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.model import schema
from podplan.model.base import Object
from podplan.model.custom_kinds import DEFINITIONS, matches_kind
from podplan.model.documents import Json, group_kind
from podplan.model.errors import ApiError, InputError
from podplan.model.nodes import Node
from podplan.model.selectors import Selector, selects
from podplan.readers.manifests import Manifest
from podplan.readers.quoting import quoted
from podplan.readers.selectors import label_selector
from podplan.simulator.apply_object import in_namespace
from podplan.steps.context import StepAction, StepContext, StepError
from podplan.steps.parsing.field_selectors import FieldTerm, field_selector, getters_for
from podplan.steps.parsing.flags import Arguments


class Targets(NamedTuple):
    """The objects that a step names, before they are looked up in a cluster."""

    named: Sequence[tuple[str, str]] = ()
    """The type and name of each object that is named."""
    types: Sequence[str] = ()
    """The types whose objects are all meant, as far as they match `labels` and `fields`."""
    files: Sequence[str] = ()
    recursive: bool = False
    labels: Selector = ()
    fields: Sequence[FieldTerm] = ()
    all_namespaces: bool = False


class _ResourceType(NamedTuple):
    kind: str
    resource: str
    namespaced: bool


def parse_targets(arguments: Arguments, words: Sequence[str], *, whole_types: bool = False) -> Targets:
    """Parse the words and flags that name objects. With `whole_types`, a type alone means all its objects."""
    try:
        labels, fields = label_selector(arguments.text("selector")), field_selector(arguments.text("field-selector"))
    except ApiError as error:
        raise InputError(f"{error.message}: write a field selector like spec.nodeName=worker") from None
    chosen = Targets(labels=labels, fields=fields, all_namespaces=arguments.boolean("all-namespaces"))
    filtered, every = bool(labels or fields), arguments.boolean("all")
    if filtered and every:
        raise InputError("cannot set --all and a selector at the same time")
    if files := arguments.comma_separated("filename"):
        if words:
            raise InputError("when -f is given, you may not specify resource arguments as well")
        return chosen._replace(files=files, recursive=arguments.boolean("recursive"))
    if not words:
        raise InputError("name what to work on, as TYPE NAME, TYPE/NAME or TYPE -l SELECTOR")
    if len(words) == 1 and "/" not in words[0]:
        if not (filtered or every or whole_types):
            raise InputError("resource(s) were provided, but no name was specified")
        return chosen._replace(types=words[0].split(","))
    if filtered or every:
        raise InputError("name cannot be provided when a selector or --all is specified")
    if chosen.all_namespaces:
        raise InputError("a resource cannot be retrieved by name across all namespaces")
    if not any("/" in word for word in words):
        return Targets([(kind, name) for kind in words[0].split(",") for name in dict.fromkeys(words[1:])])
    for word in words:
        if word.count("/") != 1 or not all(word.split("/")):
            raise InputError(f"{quoted(word)} is not TYPE/NAME, and the two forms cannot be mixed")
    return Targets([(kind, name) for kind, _, name in (word.partition("/") for word in dict.fromkeys(words))])


def parse_node_targets(arguments: Arguments, words: Sequence[str]) -> Targets:
    """Parse the targets of a verb that takes only nodes, and so needs no type."""
    if not words and not arguments.text("selector") and not arguments.boolean("all"):
        raise InputError("name a node, or choose nodes with -l")
    return parse_targets(arguments, [word if "/" in word else f"node/{word}" for word in words] or ["node"])


def split_changes(words: Sequence[str], signs: str = "=") -> tuple[list[str], list[str]]:
    """Split the words into those that name objects, and the changes after them, such as `key=value` and `key-`."""
    changes = [word for word in words if any(sign in word for sign in signs) or word[1:].endswith("-")]
    names = list(words[: len(words) - len(changes)])
    if list(words[len(names) :]) != changes:
        raise InputError(f"all resources must be specified before changes such as {quoted(changes[0])}")
    return names, changes


def _resolve_type(plane: ControlPlane, word: str) -> list[_ResourceType]:
    """Return the resource types that a word such as `deploy` or `all` stands for, custom ones included."""
    found = [schema.resource_named(word)]
    if word == "all":
        found = [resource for resource in schema.resources() if "all" in resource.categories]
    if known := [_ResourceType(r.group_kind, r.qualified, r.namespaced) for r in found if r]:
        return list(dict.fromkeys(known))
    name, _, group = word.lower().partition(".")
    for definition in plane.store.list_kind(DEFINITIONS):
        spec = render(plane, definition).get("spec") or {}
        names = spec.get("names") or {}
        spellings = (names.get("plural"), str(names.get("kind")).lower(), *(names.get("shortNames") or ()))
        if name in spellings and str(spec.get("group")).startswith(group):
            kind = f"{names.get('kind')}.{spec.get('group')}"
            return [_ResourceType(kind, definition.name, spec.get("scope") != "Cluster")]
    for kind in plane.store.kinds():  # a dump may hold custom objects without their definition
        if matches_kind(word, kind) and (some := next(iter(plane.store.list_kind(kind)))):
            return [_ResourceType(kind, schema.resource_name(some.api_version, some.kind), bool(some.namespace))]
    raise StepError(f'the server doesn\'t have a resource type "{word}"')


def with_namespace(context: StepContext, manifest: Manifest) -> Json:
    """Return a manifest's document with the namespace that kubectl would send it to."""
    metadata = manifest.document["metadata"]
    default = None if metadata.get("namespace") else context.default_namespace
    try:
        return in_namespace(context.plane, manifest.document, context.namespace_flag or default)
    except InputError as error:
        raise StepError(f"{manifest.origin}: {error.cause}") from None


def selected_manifests(context: StepContext, targets: Targets) -> list[Manifest]:
    """Read the files of -f, and return the manifests that match -l."""

    def labels(manifest: Manifest) -> dict[str, str]:
        found = manifest.document["metadata"].get("labels")
        return {key: str(value) for key, value in found.items()} if isinstance(found, dict) else {}

    return [m for m in context.read_manifests(targets.files, targets.recursive) if selects(targets.labels, labels(m))]


def look_up(context: StepContext, targets: Targets) -> Iterator[Object | ApiError]:
    """Yield each object that the targets name, or the error that a request for it would get."""
    store = context.plane.store
    for word, name in targets.named:
        for kind, resource, namespaced in _resolve_type(context.plane, word):
            yield store.find(kind, context.namespace if namespaced else "", name) or writes.not_found(resource, name)
    for word in targets.types:
        for kind, _, namespaced in _resolve_type(context.plane, word):
            try:
                getters = getters_for(kind, targets.fields)
            except ApiError as error:
                yield error
                continue
            among = store.list_kind(kind, context.namespace if namespaced and not targets.all_namespaces else None)
            labelled = (obj for obj in among if selects(targets.labels, obj.labels))
            chosen = (obj for obj in labelled if all(term.holds(obj, getters) for term in targets.fields))
            yield from sorted(chosen, key=lambda obj: obj.key)
    if not targets.files:
        return
    for manifest in selected_manifests(context, targets):
        document = with_namespace(context, manifest)
        head, metadata = (document["apiVersion"], document["kind"]), document["metadata"]
        name = str(metadata.get("name", ""))
        found = store.find(group_kind(*head), str(metadata.get("namespace", "")), name)
        yield found or writes.not_found(schema.resource_name(*head), name)


def find(context: StepContext, targets: Targets, *, missing_ok: bool = False) -> list[Object]:
    """Return the objects that exist. One that does not fails the step, which goes on with the rest."""
    found: dict[str, Object] = {}
    for result in look_up(context, targets):
        if isinstance(result, Object):
            found[result.uid] = result
        elif not (missing_ok and result.code == 404):
            context.fail(result)
    return list(found.values())


def for_each(targets: Targets, change: Callable[[StepContext, Object], None]) -> StepAction:
    """Return an action that calls `change` on each target. An error fails the step, which goes on with the rest."""

    def run(context: StepContext) -> None:
        for obj in find(context, targets):
            with context.continuing_on_error():
                change(context, obj)

    return run


def find_all(context: StepContext, targets: Targets) -> list[Object]:
    """Return all the objects or, if one is missing, fail the step and return none."""
    found = find(context, targets)
    return found if context.ok else []


def find_nodes(context: StepContext, targets: Targets) -> list[Node]:
    """Return what `find_all` does. Raise StepError if any of it is not a node."""
    found = find_all(context, targets)
    if others := [obj for obj in found if not isinstance(obj, Node)]:
        raise StepError(f"expected resource of type node, got {others[0].kind}")
    return [obj for obj in found if isinstance(obj, Node)]


def require_nodes(context: StepContext, targets: Targets) -> list[Node]:
    """Return what `find_nodes` does. Raise StepError if the selector matches no node."""
    nodes = find_nodes(context, targets)
    if not nodes and context.ok:
        raise StepError("no node matches the selector")
    return nodes
