"""Labels that nothing has, and what may have been meant."""

from collections.abc import Iterable
from typing import NamedTuple

from podplan.analysis.fixes.situation import LABELS, SPREAD, Situation
from podplan.model.base import Labels
from podplan.model.selectors import Requirement, Selector
from podplan.scheduler.facts import label_column, meeting
from podplan.scheduler.plugins.nodeaffinity import selection_of

HARDWARE = ("kubernetes.io/arch", "kubernetes.io/os", "beta.kubernetes.io/arch", "beta.kubernetes.io/os")
"""A pod that asks for one of these cannot run on another, however alike `arm64` and `amd64` look."""

_MOST_COMPARED = 500


class Slip(NamedTuple):
    written: Requirement
    meant: Requirement


def _alike(word: str, others: Iterable[str]) -> list[str]:
    from difflib import get_close_matches

    folded = {other.casefold(): other for other in sorted(others)[:_MOST_COMPARED] if other != word}
    return [folded[match] for match in get_close_matches(word.casefold(), folded, 2)]


def _keys_like(key: str, keys: set[str]) -> list[str]:
    """Keys share long prefixes, so it is their last parts that must be alike."""
    name = key.rpartition("/")[2]
    by_name: dict[str, list[str]] = {}
    for other in sorted(keys - {key}):
        by_name.setdefault(other.rpartition("/")[2], []).append(other)
    return [other for near in (name, *_alike(name, by_name)) for other in by_name.get(near, ())]


def slips(written: Requirement, carriers: Iterable[Labels]) -> list[Slip]:
    """For a requirement that none of these meets: the same with a value, or else a key, that some of them have."""
    if written.key in HARDWARE or written.operator not in ("In", "Exists"):
        return []
    values: dict[str, set[str]] = {}
    for labels in carriers:
        for key, value in labels.items():
            values.setdefault(key, set()).add(value)
    meant = [
        Requirement(key=written.key, operator="In", values=tuple([near if v == value else v for v in written.values]))
        for value in written.values
        for near in _alike(value, values.get(written.key, ()))
    ]
    keyed = (
        Requirement(key=key, operator=written.operator, values=written.values)
        for key in _keys_like(written.key, set(values))
    )
    meant += [requirement for requirement in keyed if any(map(requirement.allows, values[requirement.key]))]
    return [Slip(written, requirement) for requirement in meant]


def unmet_by_nodes(situation: Situation) -> Selector:
    """What the pod asks of a node's labels and no node has. A spread asks for its key."""
    facts, asked = situation.facts, list[Requirement]()
    if situation.refused_by(LABELS).any():
        selector, required = selection_of(situation.pod.spec)
        terms = required.node_selector_terms if required else ()
        asked += [*selector, *(requirement for term in terms for requirement in term.match_expressions)]
    unmet = [requirement for requirement in asked if not meeting(facts, requirement).any()]
    keys = (rule.about.constraint.topology_key for rule, _ in situation.rules(SPREAD))
    unmet += [Requirement(key=key, operator="Exists") for key in keys if not label_column(facts, key).present.any()]
    return tuple(dict.fromkeys(unmet))


def node_slips(situation: Situation, written: Requirement) -> list[Slip]:
    return slips(written, (node.labels for node in situation.facts.nodes))
