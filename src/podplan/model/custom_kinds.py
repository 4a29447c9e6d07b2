"""Custom kinds: their names, and a user's description of the pods that one makes.

A dump seldom has their CustomResourceDefinitions, so the names follow convention.
"""

from typing import Annotated

from msgspec import Meta

from podplan.model.base import Labels, Object, Part
from podplan.model.limits import MAX_REPLICAS
from podplan.model.paths import is_path

DEFINITIONS = "CustomResourceDefinition.apiextensions.k8s.io"
ROLLOUT = "Rollout.argoproj.io"

_SHORT_NAMES = {"ro": "rollout", "cq": "clusterqueue", "lq": "localqueue", "rf": "resourceflavor"}


class DescribedPods(Part, frozen=True, forbid_unknown_fields=True):
    """One set of a custom resource's pods. Each string but the name is a path in the resource: `.spec.size`."""

    name: Annotated[str, Meta(pattern="^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=40)]
    for_each: str | None = None
    """A list with one set for each item. The other paths then start from the item."""
    replicas: Annotated[int, Meta(ge=0, le=MAX_REPLICAS)] | str = 1
    template: str | None = None
    resources: str | None = None
    node_selector: str | None = None
    affinity: str | None = None
    tolerations: str | None = None
    labels: Labels = {}
    """The labels that the operator gives these pods, by which those in a dump are recognised."""

    def __post_init__(self) -> None:
        if not self.template and not self.resources:
            raise ValueError("give the path of the pods' `template`, of their `resources`, or both")
        paths = self.for_each, self.replicas, self.template, self.resources, self.node_selector, self.affinity
        for path in (*paths, self.tolerations):
            from_item = self.for_each is not None and path is not self.for_each
            if isinstance(path, str) and not (is_path(path) and (from_item or path.startswith(".spec"))):
                raise ValueError(f"{path!r} is not a path such as {'.size' if from_item else '.spec.size'}")


class WorkloadAdapterSpec(Part, frozen=True, forbid_unknown_fields=True):
    group: Annotated[str, Meta(pattern=r"^[-a-z0-9]+(\.[-a-z0-9]+)+$")]
    kind: Annotated[str, Meta(pattern="^[A-Z][A-Za-z0-9]*$")]
    pods: tuple[DescribedPods, ...]

    def __post_init__(self) -> None:
        if len({pods.name for pods in self.pods}) < len(self.pods):
            raise ValueError("two of its `pods` have the same name")


class WorkloadAdapter(Object, frozen=True, kw_only=True):
    """A user's description of the pods that a custom kind's operator makes. With no `pods`, it makes none."""

    KIND = "WorkloadAdapter.podplan.dev"
    NAMESPACED = False

    spec: WorkloadAdapterSpec

    @property
    def described_kind(self) -> str:
        return f"{self.spec.kind}.{self.spec.group}"


def plural_of(kind: str) -> str:
    """Guess a kind's resource name: `Policy` gives `policies`."""
    word = kind.lower()
    if word.endswith("y") and not word.endswith(("ay", "ey", "oy")):
        return f"{word[:-1]}ies"
    return f"{word}es" if word.endswith("s") else f"{word}s"


def matches_kind(word: str, group_kind: str) -> bool:
    """Return True if a word such as `ro` or `rollouts.argoproj.io` names this kind. Either may lack its group."""
    name, _, qualifier = word.lower().partition(".")
    kind, _, group = group_kind.lower().partition(".")
    return _SHORT_NAMES.get(name, name) in (kind, plural_of(kind)) and (not group or group.startswith(qualifier))
