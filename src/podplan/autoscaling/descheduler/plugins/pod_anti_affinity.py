"""RemovePodsViolatingInterPodAntiAffinity: evicts pods that share a domain with a pod that they must avoid."""

from podplan.autoscaling.descheduler.args import PodScope
from podplan.autoscaling.descheduler.framework import Cause, DeschedulerPlugin, Handle, eviction_order
from podplan.autoscaling.descheduler.snapshot import Snapshot
from podplan.model.pods import Pod


class InterPodAntiAffinity(PodScope, DeschedulerPlugin, frozen=True):
    NAME = "RemovePodsViolatingInterPodAntiAffinity"
    EXTENSION_POINT = "deschedule"

    def _conflict(self, snapshot: Snapshot, pod: Pod, evicted: set[str]) -> Pod | None:
        """Return a pod on the same node or in the same domain that one of this pod's required terms matches."""
        nodes = snapshot.nodes
        for term in pod.spec.affinity.pod_anti_affinity.required:
            domain = nodes[snapshot.row(pod)].labels.get(term.topology_key)
            for other in snapshot.named_by(pod, term):
                same_domain = domain is not None and nodes[snapshot.row(other)].labels.get(term.topology_key) == domain
                is_near = same_domain or other.node == pod.node
                if is_near and other.node in snapshot.pods_on and other.key not in evicted and self.sees(other):
                    return other
        return None

    def run(self, handle: Handle) -> None:
        evicted: set[str] = set()  # those that other plugins have evicted still count
        for pods in handle.snapshot.pods_on.values():
            candidates = [pod for pod in pods if pod.spec.affinity.pod_anti_affinity.required and self.sees(pod)]
            for pod in sorted(candidates, key=eviction_order):
                other = self._conflict(handle.snapshot, pod, evicted)
                if other is None or not handle.evictor.allows(pod):
                    continue
                if handle.evict(pod, Cause(f"its required anti-affinity matches {other.name} on {other.node}")):
                    evicted.add(pod.key)
