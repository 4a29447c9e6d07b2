"""Explanations of pods, cut down to what a page shows."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from podplan.analysis.change import NO_CHANGE
from podplan.analysis.why import Case, Explanation, why
from podplan.cluster.plane import ControlPlane

_MAX_SCORED = 5
_MAX_VERDICTS = 100
"""Each may name every node, so this bounds the file."""


class PodExplanation(Struct, frozen=True):
    """The explanation that holds for a group of similar pods."""

    pods: list[str]
    """The keys of the pods that it holds for."""
    feasible: int
    explanation: Explanation
    """Its `nodes` are only the best few, and the pod's own."""


def _verdict(case: Case) -> PodExplanation:
    found = case.explanation
    ranked = sorted((node for node in found.nodes if node.feasible), key=lambda node: -sum(node.scores.values()))
    shown = [node for rank, node in enumerate(ranked) if rank < _MAX_SCORED or node.name == found.node]
    return PodExplanation([f"{found.namespace}/{name}" for name in case.pods], len(ranked), replace(found, nodes=shown))


def pod_explanations(cases: Sequence[Case]) -> list[PodExplanation]:
    return [_verdict(case) for case in cases[:_MAX_VERDICTS]]


def waiting_cases(plane: ControlPlane) -> list[Case]:
    """Explain each group of Pending pods, without fixes, so that a reader of any report can click on them."""
    return why(plane, NO_CHANGE, None, None, every_node=False, fixes=False).cases
