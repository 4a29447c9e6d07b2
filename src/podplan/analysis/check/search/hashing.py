"""Recognises search states that are equivalent, and the options of a tie that lead to equivalent states.

A state's key has the moving pods by node, without their generated names and up to swaps of interchangeable nodes. It
also has the queue, the timers and the controllers' state. No states are merged if a plugin may read pod names.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from podplan.analysis.check.pods import owner_key, pods_in, waiting_pods, with_same_owner_key
from podplan.analysis.check.search.symmetry import Layout, NodeSignatures, PodSignatures, Symmetry, affinity_keys
from podplan.cluster.choices import Choice
from podplan.cluster.plane import ControlPlane, WatchEvent
from podplan.controllers.gangs.attempt import ASSUMED
from podplan.controllers.nodes import kubelet
from podplan.model.base import Object
from podplan.model.nodes import Node
from podplan.model.pods import Pod, PodStatus
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim
from podplan.model.workloads import DaemonSet, Job, ReplicaSet
from podplan.simulator import wiring

_MAX_RESTARTS = 4
_MAX_POD_SIGNATURES = 300
"""Past either limit, the search goes on with no symmetry."""


class RestartSearch(Exception):  # noqa: N818 - it is a request, not an error
    """A path met a pod, a preemption or a volume that the symmetry did not allow for. The symmetry now does."""


class PathState(NamedTuple):
    """What one path through the ties has done so far. It is shared, so do not modify it."""

    pods: dict[str, dict[int, int]]
    """By node and signature, the number of moving pods. Waiting pods are under "", or under their nominated node."""
    objects: dict[tuple[str, str], Hashable]
    """By kind and key, what ties can decide of each other object that was written."""
    created_pods: int


def _count(pods: dict[str, dict[int, int]], pod: Pod, signature: int, sign: int) -> None:
    """Add a pod to the counts or subtract it. The node's own counts are copied, because other paths share them."""
    node = pod.node or pod.status.nominated_node
    counts = dict(pods.pop(node, ()))
    if count := counts.pop(signature, 0) + sign:
        counts[signature] = count
    if counts:
        pods[node] = counts


def _decided_by_ties(obj: Object | None) -> Hashable:
    match obj:
        case ReplicaSet():
            return obj.spec.replicas
        case PersistentVolumeClaim():
            return obj.spec.volume_name
        case PersistentVolume():
            return obj.spec.node_affinity, obj.spec.claim_ref
        case Job():
            return obj.status.failed, obj.status.succeeded, obj.finished
    return obj is not None


def _devices_of(plane: ControlPlane, pod: Pod) -> Hashable:
    """Return the pod's allocations. Replicas on one node differ in them, so it matters which is deleted."""
    return tuple(claim.status.allocation for claim in plane.scheduler.devices.reserved_for(pod.key))


def pod_to_delete(plane: ControlPlane, deletion: Choice, name: str) -> Pod | None:
    """Return the pod that an option of a tie between deletions names."""
    namespace, _, _ = deletion.subject.partition("/")
    return plane.store.get(Pod, namespace, name)


class StateHasher:
    """Computes a key under which equivalent search states are equal.

    It tracks only the workloads that moved in the reference run. If another moves, it adds that one and restarts the
    search. That is sound, because two paths that differ by a permutation of nodes move pods of the same workloads.
    """

    def __init__(self, start: ControlPlane, reference_run: ControlPlane) -> None:
        """`reference_run` is one whole run from `start`, with its log."""
        self._start = start
        self._reference_run = reference_run
        self._nodes = reference_run.scheduler.nodes
        self._pod_signatures = PodSignatures()
        self._node_signatures = NodeSignatures(self._nodes)
        self._scheduled: set[int] = set()
        """The signatures of the pods that have waited for a node."""
        self._moving_owners: dict[str, Pod] = {}
        """By `owner_key`, one of the owner's pods."""
        self._written_nodes = {event.old.key for event in reference_run.log if isinstance(event.old, Node)}
        self._restarts = 0
        self._uses_symmetry = True
        self._track(reference_run, reference_run.log, waiting_pods(start))
        self._build_symmetry()

    def advance(self, state: PathState, plane: ControlPlane) -> PathState:
        """Return the state after the writes in the plane's log, and clear the log. Raises RestartSearch."""
        log, plane.log, plane.events = plane.log, [], []
        if self._uses_symmetry and self._track(plane, log):
            self._restarts += 1
            if self._restarts > _MAX_RESTARTS:
                self._uses_symmetry = False
            self._build_symmetry()
            raise RestartSearch
        pods, objects, created_pods = state.pods.copy(), state.objects.copy(), state.created_pods
        for event in log:
            obj = event.new or event.old
            if isinstance(event.old, Pod):
                _count(pods, event.old, self._pod_signatures.for_controllers(event.old), -1)
            if isinstance(event.new, Pod):
                _count(pods, event.new, self._pod_signatures.for_controllers(event.new), 1)
                if event.old is None:
                    created_pods += 1
            if isinstance(obj, ReplicaSet | Job | PersistentVolume | PersistentVolumeClaim | Node | DaemonSet):
                objects[obj.KIND, obj.key] = _decided_by_ties(event.new)
        return PathState(pods, objects, created_pods)

    def layout(
        self, state: PathState, plane: ControlPlane, picked_for_deletion: Sequence[Pod]
    ) -> tuple[Layout, Hashable]:
        """Return the layout of the moving pods that are on known nodes, and a key for all the others."""
        pods, rows = state.pods.copy(), self._nodes.rows
        for pod in picked_for_deletion:  # they are marked with a negative signature, which no pod has
            _count(pods, pod, ~self._pod_signatures.for_controllers(pod), 1)
        for pod, signature in self._assumed(plane):
            _count(pods, pod, signature, 1)
        by_node = {node: frozenset(counts.items()) for node, counts in pods.items()}
        layout = self._symmetry.layout({rows[node]: held for node, held in by_node.items() if node in rows})
        elsewhere = frozenset((node, held) for node, held in by_node.items() if node not in rows)
        return layout, (elsewhere, frozenset(_devices_of(plane, pod) for pod in picked_for_deletion))

    def _assumed(self, plane: ControlPlane) -> Iterator[tuple[Pod, int]]:
        """Yield each member of a gang that was tried before this tie, on its assumed node, with a signature.

        The order among equal members that follow each other matters only if they may preempt.
        """
        may_preempt = self._node_signatures.preempting_priority is not None
        turn, previous = 0, None
        for key, node in ASSUMED(plane).items():
            pod = plane.store.get_by_key(Pod, key)
            assert pod is not None
            signature = self._pod_signatures.for_controllers(pod)
            if may_preempt or signature != previous:
                turn, previous = turn + 1, signature
            yield replace(pod, node=node, status=PodStatus()), self._pod_signatures.for_assumed(pod, turn)

    def pending_work_key(self, state: PathState, plane: ControlPlane) -> Hashable:
        """Return a key for everything but the layout that the rest of the run depends on."""
        queue = []
        for queued in plane.scheduler.queue.in_order():
            if pod := plane.store.get_by_key(Pod, queued.key):
                signature = self._pod_signatures.for_scheduler(pod)
                queue.append((signature, pod.status.nominated_node, queued.unschedulable, queued.due))
        # A kubelet's tasks are keyed by pod name, and follow from the pod's signature.
        work = tuple((sync, key) for sync, key in plane.workqueue.ready if sync is not kubelet.sync)
        timers = frozenset(
            (sync, key, due) for (sync, key), due in plane.workqueue.due.items() if sync is not kubelet.sync
        )
        objects = frozenset(state.objects.items()), frozenset(self._allocations(plane))
        return plane.now, tuple(queue), work, timers, objects, state.created_pods, wiring.state_key(plane)

    def _allocations(self, plane: ControlPlane) -> Iterator[Hashable]:
        """Yield each allocation with its pods. Like a pod's, a generated claim's name is left out."""
        for claim in plane.scheduler.devices.allocated_claims():
            pods = filter(None, (plane.store.get_by_key(Pod, key) for key in claim.pod_keys))
            users = sorted((pod.node, self._pod_signatures.for_controllers(pod)) for pod in pods)
            yield "" if claim.owner_key else claim.key, claim.status.allocation, tuple(users)

    def distinct_options(self, choice: Choice, layout: Layout, plane: ControlPlane) -> list[str]:
        """Return one of each set of equivalent options. Nodes that other pods need come first, as they find faults."""
        if choice.kind not in ("node", "preemption", "deletion"):
            return choice.options
        first_of_class: dict[Hashable, str] = {}
        demand: dict[str, float] = {}
        for option in choice.options:
            pod = pod_to_delete(plane, choice, option) if choice.kind == "deletion" else None
            row = self._nodes.rows.get(pod.node if pod else option)
            node_class: Hashable = option if row is None else self._symmetry.class_of(layout, row)
            pod_class = pod and (self._pod_signatures.for_controllers(pod), _devices_of(plane, pod))
            first_of_class.setdefault((node_class, pod_class), option)
            demand[option] = 0 if row is None else self._node_signatures.demand[row]
        return sorted(first_of_class.values(), key=lambda option: -demand[option])

    def _track(self, plane: ControlPlane, log: Sequence[WatchEvent], waiting: Sequence[Pod] = ()) -> bool:
        """Allow for what these writes and waiting pods show. Return True if any of it was new."""
        signatures, pods = self._node_signatures, [*waiting, *pods_in(log)]
        before = signatures.preempting_priority, len(signatures.exact_labels), len(self._moving_owners)
        self._moving_owners.update({owner_key(pod): pod for pod in pods})
        unbound = {self._pod_signatures.for_scheduler(pod): pod for pod in pods if not pod.node}
        new_pods = [pod for signature, pod in unbound.items() if signature not in self._scheduled]
        self._scheduled.update(unbound)
        rows = plane.scheduler.nodes.rows
        nodes_changed = rows is not self._nodes.rows and rows != self._nodes.rows
        # The DaemonSet controller goes through the nodes in their order, which no permutation keeps.
        if nodes_changed or any(pod.is_daemon for pod in pods) or len(self._scheduled) > _MAX_POD_SIGNATURES:
            self._uses_symmetry = False
            return True
        if new_pods:
            signatures.add_pods(plane, new_pods)
        for pod in pods:
            may_preempt = pod.status.waiting_reason and pod.spec.preemption_policy != "Never"
            if may_preempt and (plane.scheduler.has_pods_below(pod.priority) or pod.status.nominated_node):
                highest = signatures.preempting_priority
                signatures.preempting_priority = pod.priority if highest is None else max(highest, pod.priority)
        for event in log:
            if isinstance(event.new, PersistentVolume):
                signatures.exact_labels |= affinity_keys(event.new)
        after = signatures.preempting_priority, len(signatures.exact_labels), len(self._moving_owners)
        return bool(new_pods) or before != after

    def _moving_pods(self, plane: ControlPlane) -> list[Pod]:
        return [pod for one in self._moving_owners.values() for pod in with_same_owner_key(plane.store, one)]

    def _build_symmetry(self) -> None:
        self.initial_state = PathState({}, {}, 0)
        if not self._uses_symmetry:
            self._symmetry = Symmetry(range(len(self._nodes)))
            return
        moving = self._moving_pods(self._reference_run)
        signatures = self._node_signatures.compute(self._reference_run, moving, self._pod_signatures)
        for node in self._written_nodes & self._nodes.rows.keys():  # a node that changes on the way is like no other
            signatures[self._nodes.rows[node]] = node
        self._symmetry = Symmetry(signatures, self._node_signatures.inputs.columns.values())
        for pod in self._moving_pods(self._start):
            _count(self.initial_state.pods, pod, self._pod_signatures.for_controllers(pod), 1)
