"""Label selectors and node selectors."""

import re
from collections.abc import Mapping
from functools import cached_property

from podplan.model.base import Labels, Part
from podplan.model.names import label_value

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


class Requirement(Part, frozen=True, cache_hash=True):
    """One entry of `matchExpressions`."""

    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()

    def allows(self, value: str | None) -> bool:
        """Return True if a label with this value meets the requirement. None stands for an absent label."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and _INTEGER.fullmatch(value) and self.parses:
                bound = int(self.values[0])
                return int(value) > bound if self.operator == "Gt" else int(value) < bound
        return False

    @property
    def parses(self) -> bool:
        """True if the scheduler can parse the requirement. The API accepts some that it cannot."""
        if self.operator in ("Gt", "Lt") and not (len(self.values) == 1 and _INTEGER.fullmatch(self.values[0])):
            return False
        return not any(map(label_value, self.values))

    def __str__(self) -> str:
        match self.operator, self.values:
            case "In", (value,):
                return f"{self.key}={value}"
            case "Exists", _:
                return self.key
            case "DoesNotExist", _:
                return f"!{self.key}"
            case "Gt" | "Lt", _:
                return f"{self.key}{'>' if self.operator == 'Gt' else '<'}{','.join(self.values)}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


Selector = tuple[Requirement, ...]
"""Requirements that must all hold. The empty selector matches everything."""


def equal_to(labels: Labels) -> Selector:
    """Return the selector that requires each of these labels, as `matchLabels` does."""
    return tuple([Requirement(key=key, operator="In", values=(value,)) for key, value in sorted(labels.items())])


def selects(selector: Selector | None, labels: Mapping[str, str]) -> bool:
    """Return True if the labels meet every requirement. A null selector matches nothing."""
    if selector is None:
        return False
    for requirement in selector:  # noqa: SIM110 - three times as fast as all(), on a hot path
        if not requirement.allows(labels.get(requirement.key)):
            return False
    return True


def describe(selector: Selector | None) -> str:
    """Format a selector in the syntax of kubectl's `--selector`."""
    return "<none>" if selector is None else ",".join(map(str, selector)) or "<all>"


class LabelSelector(Part, frozen=True, dict=True):
    match_labels: Labels = {}
    match_expressions: Selector = ()

    @cached_property
    def requirements(self) -> Selector:
        """`matchLabels` and `matchExpressions` as one selector."""
        return equal_to(self.match_labels) + self.match_expressions


def requirements_of(selector: LabelSelector | None) -> Selector | None:
    return None if selector is None else selector.requirements


class NodeSelectorTerm(Part, frozen=True, cache_hash=True):
    match_expressions: Selector = ()
    match_fields: Selector = ()

    @property
    def usable(self) -> bool:
        """False for an empty or unparsable term, which matches no node."""
        return bool(self.match_expressions or self.match_fields) and all(r.parses for r in self.match_expressions)


class NodeSelector(Part, frozen=True, cache_hash=True):
    """Terms of which a node must match at least one."""

    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()
