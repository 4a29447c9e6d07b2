"""The arguments that several of the descheduler's plugins share."""

import re
from collections.abc import Iterator

import durationpy

from podplan.model.base import Part
from podplan.model.pods import Pod
from podplan.model.selectors import LabelSelector, selects


class PluginArgs(Part, frozen=True):
    """A plugin's `args`. `__post_init__` raises ValueError for those that the descheduler refuses."""

    api_version: str = ""
    kind: str = ""

    def ignored(self) -> Iterator[str]:
        """Yield each argument that the descheduler accepts and does nothing with."""
        return iter(())


def seconds_of(duration: str) -> float | None:
    """Return the seconds in a duration, or None if Go cannot parse it. Its largest unit is the hour."""
    if re.search("[dwy]|mm", duration):
        return None
    try:
        return float(durationpy.from_str(duration).total_seconds())
    except (durationpy.DurationError, OverflowError):
        return None


class Namespaces(Part, frozen=True):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.include and self.exclude:
            raise ValueError("only one of include and exclude can be set")

    def allows(self, namespace: str) -> bool:
        return namespace in self.include if self.include else namespace not in self.exclude


def check_selector(selector: LabelSelector | None) -> None:
    """Raise ValueError for a label selector that Kubernetes cannot parse."""
    for requirement in selector.requirements if selector else ():
        operators = ("In", "NotIn") if requirement.values else ("Exists", "DoesNotExist")
        if requirement.operator not in operators or not requirement.parses:
            raise ValueError("a label selector has an operator or a value that is not valid")


class PodScope(PluginArgs, frozen=True):
    """The arguments that narrow which pods a plugin sees."""

    namespaces: Namespaces = Namespaces()
    label_selector: LabelSelector = LabelSelector()

    def __post_init__(self) -> None:
        check_selector(self.label_selector)

    def sees(self, pod: Pod) -> bool:
        return self.namespaces.allows(pod.namespace) and selects(self.label_selector.requirements, pod.labels)
