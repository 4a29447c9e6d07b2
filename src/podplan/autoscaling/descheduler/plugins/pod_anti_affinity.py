"""RemovePodsViolatingInterPodAntiAffinity: evicts pods that share a domain with a pod that they must avoid."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from podplan.autoscaling.descheduler.args import PodScope
from podplan.autoscaling.descheduler.framework import DeschedulerPlugin, EvictionCause, Handle, eviction_order
from podplan.autoscaling.descheduler.snapshot import PassSnapshot
from podplan.model.pods import Pod
from podplan.model.selectors import requirements_of


class _Neighbours:
    """The pods that anti-affinity terms match, by domain."""

    def __init__(self, snapshot: PassSnapshot, scope: PodScope) -> None:
        self._snapshot, self._scope = snapshot, scope
        self._by_term: dict[Hashable, dict[Hashable, list[Pod]]] = {}

    def _domain(self, pod: Pod, key: str) -> Hashable:
        """Return the pod's value of a topology key. A node that lacks the key is a domain of its own."""
        return self._snapshot.nodes[self._snapshot.row(pod)].labels.get(key, (pod.node,))

    def of(self, pod: Pod) -> Iterator[Pod]:
        """Yield the other pods in the pod's domains that its required terms match."""
        snapshot = self._snapshot
        for term in pod.spec.affinity.pod_anti_affinity.required:
            key = term.namespaces or pod.namespace, requirements_of(term.label_selector), term.topology_key
            if key not in self._by_term:
                self._by_term[key] = defaultdict(list)
                for other in snapshot.matching(pod, term):
                    if other.node in snapshot.pods_on and self._scope.sees(other):
                        self._by_term[key][self._domain(other, term.topology_key)].append(other)
            near = self._by_term[key][self._domain(pod, term.topology_key)]
            yield from (other for other in near if other.name != pod.name)


class ViolatingAntiAffinity(PodScope, DeschedulerPlugin, frozen=True):
    NAME = "RemovePodsViolatingInterPodAntiAffinity"
    EXTENSION_POINT = "deschedule"

    def run(self, handle: Handle) -> None:
        neighbours = _Neighbours(handle.snapshot, self)
        evicted: set[str] = set()  # those that other plugins have evicted still count
        for pods in handle.snapshot.pods_on.values():
            holders = (pod for pod in pods if pod.spec.affinity.pod_anti_affinity.required and self.sees(pod))
            for pod in sorted((pod for pod in holders if any(neighbours.of(pod))), key=eviction_order):
                other = next((other for other in neighbours.of(pod) if other.key not in evicted), None)
                if other is None or not handle.evictor.allows(pod):
                    continue
                if handle.evict(pod, EvictionCause(f"its required anti-affinity matches {other.name} on {other.node}")):
                    evicted.add(pod.key)
