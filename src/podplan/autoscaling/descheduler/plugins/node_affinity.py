"""RemovePodsViolatingNodeAffinity: evicts pods whose node fails their node affinity, or is not the one they prefer."""

from collections.abc import Iterator

import numpy as np

from podplan.autoscaling.descheduler.args import PodScope
from podplan.autoscaling.descheduler.framework import DeschedulerPlugin, EvictionCause, Handle
from podplan.autoscaling.descheduler.snapshot import PassSnapshot
from podplan.model.pods import Pod
from podplan.model.podspec import PREFERRED, REQUIRED
from podplan.readers.quoting import did_you_mean, quoted
from podplan.scheduler.cache.matching import preference_weights


def _fails_required(snapshot: PassSnapshot, pod: Pod) -> EvictionCause | None:
    if pod.spec.affinity.node_affinity.required is not None and snapshot.mismatched(pod)[snapshot.row(pod)]:
        return EvictionCause("its node does not match its required node affinity")
    return None


def _prefers_another(snapshot: PassSnapshot, pod: Pod) -> EvictionCause | None:
    """Name a node of greater weight, if there is one. The descheduler does not ask whether the pod fits that node."""
    terms = pod.spec.affinity.node_affinity.preferred
    if not terms:
        return None
    weights = np.where(snapshot.visible, preference_weights(snapshot.nodes, terms), 0)
    best = int(weights.argmax())
    name = snapshot.nodes[best].name
    return EvictionCause(f"it prefers {name}", name) if weights[best] > weights[snapshot.row(pod)] else None


_CAUSE_BY_TYPE = {REQUIRED: _fails_required, PREFERRED: _prefers_another}


class ViolatingNodeAffinity(PodScope, DeschedulerPlugin, frozen=True):
    NAME = "RemovePodsViolatingNodeAffinity"
    EXTENSION_POINT = "deschedule"

    node_affinity_type: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.node_affinity_type:
            raise ValueError("nodeAffinityType needs to be set")

    def ignored(self) -> Iterator[str]:
        for name in self.node_affinity_type:
            if name not in _CAUSE_BY_TYPE:
                yield f"the nodeAffinityType {quoted(name)}; {did_you_mean(name, _CAUSE_BY_TYPE)}"

    def run(self, handle: Handle) -> None:
        snapshot = handle.snapshot
        for cause_of in filter(None, map(_CAUSE_BY_TYPE.get, self.node_affinity_type)):
            for pod in snapshot.pods():
                cause = cause_of(snapshot, pod)
                if not (cause and self.sees(pod) and handle.evictor.allows(pod)):
                    continue
                if snapshot.fits_own_node(pod) or snapshot.fits_another_node(pod, snapshot.visible):
                    handle.evict(pod, cause)
