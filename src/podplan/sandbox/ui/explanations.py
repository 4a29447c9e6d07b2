"""The answers to the page's questions about a pod: why it is where it is, and what would fix it."""

from msgspec import Struct

from podplan.analysis.change import NO_CHANGE
from podplan.analysis.fixes.target import target_of
from podplan.analysis.why import Case, why
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.report.html.explanations import PodExplanation, pod_explanation
from podplan.report.text.page import Block, blocks_of
from podplan.report.text.why import write_fixes


class FixSearch(Struct, frozen=True):
    """What a search for a pod's fixes found."""

    version: int
    """The resourceVersion of the cluster on which they were tried."""
    found: int
    blocks: list[Block]


def _case(plane: ControlPlane, pod: Pod, *, fixes: bool) -> Case:
    return why(plane, NO_CHANGE, f"pod/{pod.name}", pod.namespace, every_node=False, fixes=fixes).cases[0]


def explain_pod(plane: ControlPlane, key: str) -> PodExplanation | None:
    """Return the pod's explanation, or None if it is gone."""
    pod = plane.store.get_by_key(Pod, key)
    return pod_explanation(plane, _case(plane, pod, fixes=False)) if pod else None


def search_fixes(fork: ControlPlane, key: str) -> FixSearch | None:
    """Try fixes for the pod on a fork of the sandbox. Return None if it is gone."""
    pod = fork.store.get_by_key(Pod, key)
    if pod is None:
        return None
    # A fix is for the sandbox as it is. Otherwise it would ask that the workload's edits be applied first.
    if workload := fork.store.find(*target_of(fork, pod)):
        fork.loaded.put(workload)
    version, found = fork.version, _case(fork, pod, fixes=True).explanation
    return FixSearch(version, len(found.fixes), blocks_of(lambda page: write_fixes(page, found, every=False)))
