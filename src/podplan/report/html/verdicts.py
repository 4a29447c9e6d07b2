"""A pod's explanation, cut down to what the drawing shows."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from podplan.analysis.change import NO_CHANGE
from podplan.analysis.why import Case, Explanation, why
from podplan.cluster.plane import ControlPlane

_MOST_SCORED = 5
_MOST_VERDICTS = 100
"""Each may name every node, so this bounds the file."""


class Verdict(Struct, frozen=True):
    pods: list[str]
    """The keys of the pods that it holds for."""
    feasible: int
    explanation: Explanation
    """Its `nodes` are only the best few, and the pod's own."""


def _verdict(case: Case) -> Verdict:
    found = case.explanation
    ranked = sorted((node for node in found.nodes if node.feasible), key=lambda node: -sum(node.scores.values()))
    shown = [node for rank, node in enumerate(ranked) if rank < _MOST_SCORED or node.name == found.node]
    return Verdict([f"{found.namespace}/{name}" for name in case.pods], len(ranked), replace(found, nodes=shown))


def verdicts_of(cases: Sequence[Case]) -> list[Verdict]:
    return [_verdict(case) for case in cases[:_MOST_VERDICTS]]


def waiting_cases(plane: ControlPlane) -> list[Case]:
    """What `why --no-fixes` says, for a report of another command: its reader will click on what is Pending."""
    return why(plane, NO_CHANGE, None, None, every_node=False, fixes=False).cases
