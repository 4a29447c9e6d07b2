"""What a page shows of a selected pod: the evidence of `why`, and each node's own verdict for the map."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from podplan.analysis.change import NO_CHANGE
from podplan.analysis.why import Case, explain, why
from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.report.text.page import Block, blocks_of
from podplan.report.text.why import write_evidence

# Each explanation may name every node, so these bound a report's size.
_MAX_EXPLANATIONS, _MAX_NODE_VERDICTS = 100, 100_000


class Mark(Struct, frozen=True):
    """A note that the map puts on some nodes: that they reject a pod in these words, or score best for it."""

    nodes: list[str]
    rejects: bool
    lines: Sequence[str]


class PodExplanation(Struct, frozen=True):
    """The explanation that holds for a group of equal pods."""

    pods: list[str]
    """The keys of the pods that it holds for."""
    cause: str | None
    fixable: bool
    """Whether a search for fixes makes sense."""
    evidence: list[Block]
    marks: list[Mark]


def _marks(plane: ControlPlane, case: Case) -> list[Mark]:
    """Return each node's verdict. The case's groups would not do: they give one node's figures as an example."""
    pod = plane.store.get(Pod, case.explanation.namespace, case.pods[0])
    if pod is None:
        return []
    found = explain(plane, pod, every_node=True)
    nodes_by_wording: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for node in found.nodes:
        if node.reasons:
            nodes_by_wording[tuple(dict.fromkeys(reason.detail for reason in node.reasons))].append(node.name)
    best = Mark(found.best, False, ["would score best, placed afresh" if found.node else "scores best"])
    return [*(Mark(nodes, True, wording) for wording, nodes in nodes_by_wording.items()), best]


def pod_explanation(plane: ControlPlane, case: Case) -> PodExplanation:
    found = case.explanation
    return PodExplanation(
        pods=[f"{found.namespace}/{name}" for name in case.pods],
        cause=found.cause,
        fixable=bool(found.cause and found.message and not found.superseded),
        evidence=blocks_of(lambda page: write_evidence(page, found, every=True)),
        marks=_marks(plane, case),
    )


def pod_explanations(plane: ControlPlane, cases: Sequence[Case]) -> list[PodExplanation]:
    """Return the explanations of as many of the cases as a report has room for."""
    limit = min(_MAX_EXPLANATIONS, _MAX_NODE_VERDICTS // (plane.store.count(Node) + 1))
    return [pod_explanation(plane, case) for case in cases[:limit]]


def waiting_cases(plane: ControlPlane) -> list[Case]:
    """Explain each group of Pending pods, without fixes, so that a reader of any report can select them."""
    return why(plane, NO_CHANGE, None, None, every_node=False, fixes=False).cases
