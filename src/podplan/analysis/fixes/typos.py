"""Finds labels that a pod asks for and nothing has, and guesses what was meant."""

from collections.abc import Iterable
from typing import NamedTuple

from podplan.analysis.fixes.blockers import NODE_AFFINITY, Blockers
from podplan.model.base import Labels
from podplan.model.nodes import ARCH, OS
from podplan.model.selectors import Requirement, Selector
from podplan.model.words import close_matches
from podplan.scheduler.cache.matching import matching_requirement, required_node_affinity
from podplan.scheduler.cache.node_arrays import label_column

PLATFORM_LABELS = (ARCH, OS, "beta.kubernetes.io/arch", "beta.kubernetes.io/os")
"""A pod that asks for one of these cannot run on another, however alike `arm64` and `amd64` look."""

_MAX_COMPARED = 500


class Typo(NamedTuple):
    """A label requirement that nothing meets, and a similar one that something does."""

    written: Requirement
    meant: Requirement

    @property
    def summary(self) -> str:
        return f"change {self.written} to {self.meant}"


def _similar(word: str, others: Iterable[str]) -> list[str]:
    return close_matches(word, sorted(set(others) - {word})[:_MAX_COMPARED], 2)


def _similar_keys(key: str, keys: set[str]) -> list[str]:
    """Return the label keys that resemble this one. Keys share long prefixes, so only their names are compared."""
    name = key.rpartition("/")[2]
    by_name: dict[str, list[str]] = {}
    for other in sorted(keys - {key}):
        by_name.setdefault(other.rpartition("/")[2], []).append(other)
    return [other for near in (name, *_similar(name, by_name)) for other in by_name.get(near, ())]


def find_typos(written: Requirement, label_sets: Iterable[Labels]) -> list[Typo]:
    """For a requirement that no label set meets, return variants with a similar value, or else key, that one does."""
    if written.key in PLATFORM_LABELS or written.operator not in ("In", "Exists"):
        return []
    values: dict[str, set[str]] = {}
    for labels in label_sets:
        for key, value in labels.items():
            values.setdefault(key, set()).add(value)
    meant = [
        Requirement(key=written.key, operator="In", values=tuple([near if v == value else v for v in written.values]))
        for value in written.values
        for near in _similar(value, values.get(written.key, ()))
    ]
    keyed = (
        Requirement(key=key, operator=written.operator, values=written.values)
        for key in _similar_keys(written.key, set(values))
    )
    meant += [requirement for requirement in keyed if any(map(requirement.allows, values[requirement.key]))]
    return [Typo(written, requirement) for requirement in meant]


def unmet_node_requirements(blockers: Blockers) -> Selector:
    """Return the pod's requirements on node labels that no node meets. A spread constraint requires its topologyKey."""
    nodes, asked = blockers.nodes, list[Requirement]()
    if blockers.rejected_by(NODE_AFFINITY).any():
        asked = required_node_affinity(blockers.pod.spec).requirements
    unmet = [requirement for requirement in asked if not matching_requirement(nodes, requirement).any()]
    keys = (skew.constraint.topology_key for skew in blockers.skews())
    unmet += [Requirement(key=key, operator="Exists") for key in keys if not label_column(nodes, key).present.any()]
    return tuple(dict.fromkeys(unmet))


def node_label_typos(blockers: Blockers, written: Requirement) -> list[Typo]:
    return find_typos(written, (node.labels for node in blockers.nodes))
