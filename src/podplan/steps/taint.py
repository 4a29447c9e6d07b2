"""`kubectl taint`."""

from podplan.cluster.rendering import to_json
from podplan.model.base import Object
from podplan.model.errors import InputError
from podplan.model.names import label_value, qualified_name
from podplan.model.nodes import Node
from podplan.model.taints import EFFECTS, Taint
from podplan.readers.quoting import did_you_mean, quoted
from podplan.steps.context import StepAction, StepContext, StepError, Verb
from podplan.steps.parsing.flags import SELECTOR, WRITE_FLAGS, Arguments, Flag, switch
from podplan.steps.targets import for_each, parse_targets, split_changes


def _parse_taint(word: str) -> Taint:
    pair, colon, effect = word.partition(":")
    key, equals, value = pair.partition("=")
    if colon and effect not in EFFECTS:
        raise InputError(f"invalid taint effect: {quoted(effect)}; {did_you_mean(effect, EFFECTS)}")
    if equals and not colon:
        raise InputError(f"invalid taint spec: {quoted(word)}: write KEY=VALUE:EFFECT, or KEY- to remove it")
    if faults := (*qualified_name(key), *label_value(value)):
        raise InputError(f"invalid taint spec: {quoted(word)}, {'; '.join(faults)}")
    return Taint(key=key, value=value, effect=effect)


def _matches(pattern: Taint, taint: Taint) -> bool:
    """Return True if the keys are equal, and so are the effects unless the pattern has none."""
    return pattern.key == taint.key and pattern.effect in ("", taint.effect)


def _update_taints(context: StepContext, node: Object, add: list[Taint], remove: list[Taint], overwrite: bool) -> None:
    if not isinstance(node, Node):
        raise StepError(f'invalid resource type "{node.kind}", only node types are supported')
    clashes = [new.key for new in add if any(_matches(new, old) for old in node.spec.taints)]
    if clashes and not overwrite:
        raise StepError(
            f"node {node.name} already has {','.join(clashes)} taint(s) with same effect(s) and --overwrite is false"
        )
    kept = [old for old in node.spec.taints if not any(_matches(new, old) for new in add)]
    for pattern in remove:
        if not any(_matches(pattern, old) for old in kept):
            name = f"{pattern.key}:{pattern.effect}" if pattern.effect else pattern.key
            raise StepError(f'taint "{name}" not found')
        kept = [old for old in kept if not _matches(pattern, old)]
    with context.editing(node) as document:
        document["spec"] = (document.get("spec") or {}) | {"taints": [to_json(taint) for taint in (*add, *kept)]}
    if overwrite or (add and remove):
        context.print_result(node, "modified")
    else:
        context.print_result(node, "tainted" if add else "untainted")


def _taint(arguments: Arguments) -> StepAction:
    words, changes = split_changes(arguments.words, "=:")
    if not changes:
        raise InputError("at least one taint update is required, as KEY=VALUE:EFFECT or KEY-")
    if words and words[0].partition("/")[0].lower() not in ("node", "nodes", "no"):
        raise InputError(f"only nodes have taints: write `taint nodes {words[0]} ...`")
    targets, overwrite = parse_targets(arguments, words), arguments.boolean("overwrite")
    added = [_parse_taint(word) for word in changes if not word.endswith("-")]
    removed = [_parse_taint(word[:-1]) for word in changes if word.endswith("-")]
    for number, taint in enumerate(added):
        if any(_matches(other, taint) for other in (*added[:number], *removed)):
            raise InputError(f"the taint {taint.key}:{taint.effect} is named twice")
    return for_each(targets, lambda context, node: _update_taints(context, node, added, removed, overwrite))


VERBS = (
    Verb(
        "taint", (SELECTOR, switch("all"), switch("overwrite"), Flag("validate", implied="true"), *WRITE_FLAGS), _taint
    ),
)
