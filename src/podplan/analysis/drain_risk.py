"""Tells what is lost for good if a node is drained, so that advice to free the node can say so."""

from collections.abc import Iterable

from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.model.words import some


def bare_pods(pods: Iterable[Pod]) -> list[str]:
    """Return the keys of the running pods that no controller would replace."""
    return [pod.key for pod in pods if pod.node and pod.active and not pod.static and not pod.metadata.controller]


def drain_risk(plane: ControlPlane, node: str) -> str | None:
    """Return what a drain of the node would lose, or None if every pod would only move."""
    pods = list(plane.store.pods_on(node))
    jobs = [pod.key for pod in pods if pod.active and (owner := pod.metadata.controller) and owner.kind == "Job"]
    losses = []
    if bare := bare_pods(pods):
        losses.append(f"loses {some(bare, 3)} for good (no controller)")
    if jobs:
        losses.append(f"stops {some(jobs, 3)} in the middle of a Job")
    return f"a drain of {node} now {' and '.join(losses)}" if losses else None
