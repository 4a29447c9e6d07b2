"""A pod's explanation, cut down to what the drawing shows."""

from msgspec import Struct
from msgspec.structs import replace

from podplan.analysis.why import Explanation

_MOST_SCORED = 5


class Verdict(Struct, frozen=True):
    pods: list[str]
    """The keys of the pods that it holds for."""
    feasible: int
    explanation: Explanation
    """Its `nodes` are only the best few, and the pod's own."""


def verdict_of(found: Explanation, pods: list[str]) -> Verdict:
    ranked = sorted((node for node in found.nodes if node.feasible), key=lambda node: -sum(node.scores.values()))
    shown = [node for rank, node in enumerate(ranked) if rank < _MOST_SCORED or node.name == found.node]
    return Verdict([f"{found.namespace}/{name}" for name in pods], len(ranked), replace(found, nodes=shown))
