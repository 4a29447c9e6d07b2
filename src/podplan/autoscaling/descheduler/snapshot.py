"""The cluster as the descheduler sees it during one pass, and its own test of whether a pod fits a node."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.model.podspec import PodAffinityTerm
from podplan.model.selectors import Selector, requirements_of
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cache.matching import (
    matching_selector,
    not_matching_affinity,
    required_node_affinity,
    with_untolerated_taint,
)
from podplan.scheduler.cache.node_arrays import allocatable, label_column
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.simulation import Simulation


class PassSnapshot:
    """The nodes and pods at the start of a pass. An evicted pod keeps its room until the pass is over."""

    def __init__(self, plane: ControlPlane, node_selector: Selector) -> None:
        self.plane = plane
        self._scheduler = Simulation(plane.scheduler).scheduler
        self.nodes = self._scheduler.nodes
        self.ready = self.nodes.named(node.name for node in self.nodes if node.ready)
        self.cordoned = self.nodes.named(node.name for node in self.nodes if node.spec.unschedulable)
        self.visible = self.ready & matching_selector(self.nodes, node_selector)
        """The nodes that plugins work on."""
        self.pods_on = {
            node.name: [pod for pod in plane.store.pods_on(node.name) if not pod.finished]
            for node in self.nodes.where(self.visible)
        }
        self.evicted: set[str] = set()
        """The keys of the pods that this pass has evicted."""
        self._fitting: dict[PodShape, Mask] = {}
        self._matching: dict[tuple[str, Selector | None], list[Pod]] = {}

    def pods(self) -> Iterator[Pod]:
        """Yield the unfinished pods of the visible nodes, node by node."""
        for pods in self.pods_on.values():
            yield from pods

    @cached_property
    def replicas(self) -> Counter[str]:
        """By an owner's UID, its number of pods in any state."""
        return Counter(owner.uid for pod in self.plane.all(Pod) for owner in pod.metadata.owner_references)

    def row(self, pod: Pod) -> int:
        return self.nodes.rows[pod.node]

    def shape(self, pod: Pod) -> PodShape:
        return self._scheduler.pods_on(pod.node)[pod.key]

    def used(self, resource: str) -> Ints:
        """Return each node's sum of requests."""
        return self._scheduler.scope.used(resource)

    def select(self, namespace: str, selector: Selector | None) -> list[Pod]:
        """Return the unfinished pods that match a selector and are on a node."""
        if (namespace, selector) not in self._matching:
            pods = self.plane.store.select(namespace, selector)
            self._matching[namespace, selector] = [p for p in pods if p.node in self.nodes.rows and not p.finished]
        return self._matching[namespace, selector]

    def matching(self, pod: Pod, term: PodAffinityTerm) -> Iterator[Pod]:
        """Yield the pods that a term of this one matches. The descheduler ignores `namespaceSelector`."""
        for namespace in term.namespaces or (pod.namespace,):
            yield from self.select(namespace, requirements_of(term.label_selector))

    def mismatched(self, pod: Pod) -> Mask:
        """Return the nodes that fail the pod's nodeSelector or required node affinity."""
        return not_matching_affinity(self.nodes, required_node_affinity(pod.spec))

    def admitting(self, pod: Pod) -> Mask:
        """Return the nodes whose labels and taints allow the pod, with room or without."""
        return ~(self.mismatched(pod) | with_untolerated_taint(self.nodes, pod.spec.tolerations))

    def fits_another_node(self, pod: Pod, among: Mask) -> bool:
        """Return True if the pod fits one of these nodes other than its own, as upstream's `PodFitsAnyOtherNode`.

        Unlike the scheduler, it ignores host ports, volumes, spread, pod affinity and other pods' anti-affinity.
        """
        shape = self.shape(pod)
        if shape not in self._fitting:
            self._fitting[shape] = self._nodes_that_fit(pod, shape)
        fitting = self._fitting[shape] & among
        fitting[self.row(pod)] = False
        return bool(fitting.any())

    def fits_own_node(self, pod: Pod) -> bool:
        """Return True if the pod passes that test on the node that it is on, where room is not checked."""
        row = self.row(pod)
        if self.cordoned[row] or not self.admitting(pod)[row]:
            return False
        terms = pod.spec.affinity.pod_anti_affinity.required
        terms = tuple(term for term in terms if term.topology_key in self.nodes[row].labels)
        others = (other for term in terms for other in self.matching(pod, term) if other.name != pod.name)
        return all(other.node != pod.node for other in others)

    def _nodes_that_fit(self, pod: Pod, shape: PodShape) -> Mask:
        fitting = self.admitting(pod) & ~self.cordoned
        for resource, amount in (shape.requests | {"pods": 1}).items():
            fitting &= allocatable(self.nodes, resource) - self.used(resource) >= amount
        for term in pod.spec.affinity.pod_anti_affinity.required:
            # Only the node itself is looked at, whatever the topology key.
            taken = self.nodes.named(other.node for other in self.matching(pod, term))
            fitting &= ~(taken & label_column(self.nodes, term.topology_key).present)
        return fitting
