"""`kubectl get`, `describe` and `events`, which print and change nothing."""

from collections import defaultdict
from collections.abc import Callable

from podplan.model import schema
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import ApiError, InputError
from podplan.model.paths import at, text
from podplan.printers import events, get, jsonpath
from podplan.printers.describe import describe
from podplan.steps.context import StepAction, StepContext, StepError, Verb, name_of
from podplan.steps.parsing.flags import FILE_FLAGS, FILTER_FLAGS, SELECTOR, Arguments, Flag, switch
from podplan.steps.targets import Targets, find, look_up, parse_targets

_Printer = Callable[[StepContext, list[Object]], list[str]]

WHOLE_OBJECT_FORMATS = ("json", "yaml")


def _type_words(targets: Targets) -> list[str]:
    """Return the resource types that the command names, as they were typed."""
    return [*targets.types, *(word for word, _ in targets.named)]


def _none_found(context: StepContext, targets: Targets) -> list[str]:
    """Return what kubectl says of an empty list, unless the dump cannot tell whether it is empty."""
    resources = [resource for word in _type_words(targets) if (resource := schema.resource_named(word))]
    if unknown := [each.plural for each in resources if each.group_kind in context.plane.dump_info.unknown_kinds]:
        return [f"No resources found: the dump does not list {', '.join(unknown)}"]
    if targets.all_namespaces or (resources and not any(resource.namespaced for resource in resources)):
        return ["No resources found"]
    return [f"No resources found in {context.namespace} namespace."]


def _table_printer(arguments: Arguments, targets: Targets) -> _Printer:
    words = set(_type_words(targets))
    options = get.TableOptions(
        wide=arguments.text("output") == "wide",
        headers=not arguments.boolean("no-headers"),
        namespaces=targets.all_namespaces,
        labels=arguments.boolean("show-labels"),
        label_columns=arguments.comma_separated("label-columns"),
    )
    several_types = len(words) > 1 or "all" in words or arguments.boolean("show-kind")

    def lines(context: StepContext, found: list[Object]) -> list[str]:
        if not found and context.ok and not arguments.boolean("ignore-not-found"):
            return _none_found(context, targets)
        kinds = several_types or len({obj.group_kind for obj in found}) > 1
        return get.tables(context.plane, found, options._replace(kinds=kinds))

    return lines


def _documents(context: StepContext, found: list[Object]) -> list[Json]:
    if context.hides_fields:
        raise StepError("an object's fields may hold secrets, and are not shown here: use kubectl")
    return [get.document_of(context.plane, obj) for obj in found]


def _document_printer(targets: Targets, encode: Callable[[Json], str]) -> _Printer:
    """Return a printer of the one object that is named, or else of a List."""

    def lines(context: StepContext, found: list[Object]) -> list[str]:
        documents = _documents(context, found)
        if len(targets.named) != 1 and not (targets.files and len(found) == 1):
            documents = [get.as_list(documents)]
        return [line for document in documents for line in encode(document).splitlines()]

    return lines


def _printer(arguments: Arguments, targets: Targets) -> _Printer:
    """Return the printer that `-o` asks for. Raises InputError for a format that podplan lacks."""
    form, _, argument = arguments.text("output").partition("=")
    match form:
        case "" | "wide":
            return _table_printer(arguments, targets)
        case "name":
            return lambda _, found: list(map(name_of, found))
        case "json" | "yaml":
            return _document_printer(targets, get.as_json if form == "json" else get.as_yaml)
        case "jsonpath":
            template = jsonpath.parse_template(argument)
            return _document_printer(targets, lambda document: jsonpath.execute(template, document))
        case "custom-columns":
            columns = [column.partition(":") for column in argument.split(",")]
            if not all(path for _, _, path in columns):
                raise InputError("write each custom column as HEADING:PATH")
            paths = [(heading, jsonpath.parse_path(path)) for heading, _, path in columns]
            headers = not arguments.boolean("no-headers")
            return lambda context, found: get.custom_columns(_documents(context, found), paths, headers)
    raise InputError("-o takes wide, name, json, yaml, jsonpath or custom-columns")


def _get(arguments: Arguments) -> StepAction:
    targets = parse_targets(arguments, arguments.words, whole_types=True)
    printer, sort_by = _printer(arguments, targets), jsonpath.parse_path(arguments.text("sort-by"))
    resources = map(schema.resource_named, _type_words(targets))
    lists_events = any(resource and resource.kind == "Event" for resource in resources)

    def run(context: StepContext) -> None:
        if lists_events:
            context.plane = events.with_events(context.plane, context.plane.events)
        found = find(context, targets, missing_ok=arguments.boolean("ignore-not-found"))
        if sort_by:
            found.sort(key=lambda obj: get.sort_key(at(get.document_of(context.plane, obj), sort_by)))
        context.output[:0] = printer(context, found)  # kubectl prints its errors last

    return run


def _named_or_prefixed(context: StepContext, targets: Targets) -> list[Object]:
    """Return the objects to describe. As in kubectl, a name that no object has is taken as a prefix."""
    if len(targets.named) == 1 and isinstance(next(look_up(context, targets)), ApiError):
        word, prefix = targets.named[0]
        if found := [obj for obj in find(context, Targets(types=[word])) if obj.name.startswith(prefix)]:
            return found
    return find(context, targets)


def _events_about(context: StepContext, objects: list[Object]) -> dict[str, list[Json]]:
    """Return the Events about these objects by UID, oldest first."""
    uids = {obj.uid for obj in objects}
    plane = events.with_events(context.plane, [e for e in context.plane.events if e.involved_object.uid in uids])
    found = defaultdict(list)
    for event in events.oldest_first(plane, plane.store.list_kind("Event")):
        uid = text(event, ".involvedObject.uid")
        found[uid].append(event)
    # A kubelet gives its node's name in place of the UID.
    return {obj.uid: found[obj.uid] + (found[obj.name] if obj.name != obj.uid else []) for obj in objects}


def _describe(arguments: Arguments) -> StepAction:
    targets = parse_targets(arguments, arguments.words, whole_types=True)

    def run(context: StepContext) -> None:
        found = _named_or_prefixed(context, targets)
        if not found and context.ok:
            context.print(*_none_found(context, targets))
        about = _events_about(context, found)
        for obj in found:
            if context.output:
                context.print("", "")
            context.print(*describe(context.plane, obj, about[obj.uid]))

    return run


def _events(arguments: Arguments) -> StepAction:
    listed = parse_targets(arguments, ["events"], whole_types=True)
    subject = parse_targets(Arguments(), [arguments.text("for")]) if arguments.text("for") else None
    types = [kind.capitalize() for kind in arguments.comma_separated("types")]
    headings = ["NAMESPACE", "LAST SEEN", "TYPE", "REASON", "OBJECT", "MESSAGE"]
    first_column = 0 if listed.all_namespaces else 1

    def run(context: StepContext) -> None:
        if subject:
            found = [event for each in _events_about(context, find(context, subject)).values() for event in each]
        else:
            context.plane = events.with_events(context.plane, context.plane.events)
            found = events.oldest_first(context.plane, find(context, listed))
        rows = [
            [
                text(event, ".metadata.namespace"),
                events.event_age(event, context.plane.now),
                text(event, ".type"),
                text(event, ".reason"),
                f"{text(event, '.involvedObject.kind')}/{text(event, '.involvedObject.name')}",
                " ".join(text(event, ".message").split()),
            ][first_column:]
            for event in found
            if not types or event.get("type") in types
        ]
        if rows:
            context.print(*get.table_lines(headings[first_column:], rows, not arguments.boolean("no-headers")))
        elif listed.all_namespaces:
            context.print("No events found.")
        else:
            context.print(f"No events found in {context.namespace} namespace.")

    return run


_LIST_FLAGS = (switch("all-namespaces", "A"), switch("no-headers"), switch("watch", "w"), Flag("chunk-size"))
_GET_FLAGS = (
    *FILE_FLAGS, *FILTER_FLAGS, *_LIST_FLAGS, SELECTOR, Flag("output", "o"), Flag("sort-by"),
    Flag("label-columns", "L"), *map(switch, ("show-labels", "show-kind", "ignore-not-found")),
)  # fmt: skip

VERBS = (
    Verb("get", _GET_FLAGS, _get),
    Verb("describe", (*FILE_FLAGS, SELECTOR, switch("all-namespaces", "A")), _describe),
    Verb("events", (*_LIST_FLAGS, Flag("for"), Flag("types")), _events),
)
