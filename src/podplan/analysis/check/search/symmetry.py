"""Finds the nodes that are interchangeable, as far as the pods that are still to be placed can tell.

The pods of the workloads that gain or lose pods during a run are the moving pods. Every other pod stays where it is,
so it is only a part of its node's signature. Two nodes are interchangeable if some permutation of the nodes swaps
them and keeps every signature, every topology domain and the moving pods.

A node's signature is its health and what each filter and scorer records that it reads of the node. One that records
nothing makes every node unlike every other.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import msgpack

from podplan.analysis.check.pods import owner_key, uses_storage
from podplan.cluster.plane import ControlPlane
from podplan.controllers.nodes import kubelet
from podplan.model import storage
from podplan.model.nodes import BETA_REGION, BETA_ZONE, HOSTNAME, REGION, ZONE, Node
from podplan.model.pods import DELETION_COST, Pod
from podplan.model.podspec import PodSpec
from podplan.scheduler.arrays import Ints
from podplan.scheduler.cache.node_arrays import Column, NodeArrays, allocatable, label_column
from podplan.scheduler.cache.shapes import NON_ZERO
from podplan.scheduler.cache.topology import domains_of
from podplan.scheduler.inputs import PluginInputs
from podplan.scheduler.simulation import Simulation


class _Numbering(dict[Hashable, int]):
    """Gives each distinct value a number of its own."""

    def __missing__(self, value: Hashable) -> int:
        number = self[value] = len(self)
        return number


class PodSignatures:
    """Numbers pods so that those which differ only in their generated names and their nodes get the same number."""

    def __init__(self) -> None:
        self._numbers = _Numbering()
        self._specs: dict[int, tuple[PodSpec, int]] = {}
        """By id, each spec's number. The spec is kept so that its id stays valid."""

    def for_scheduler(self, pod: Pod) -> int:
        """Return a number for all that the scheduler reads of the pod."""
        if id(pod.spec) not in self._specs:
            self._specs[id(pod.spec)] = pod.spec, self._numbers[msgpack.encode(pod.spec)]
        _, spec_number = self._specs[id(pod.spec)]
        return self._numbers[owner_key(pod), spec_number, tuple(pod.labels.items())]

    def for_controllers(self, pod: Pod) -> int:
        """Return a number for all that the scheduler or any controller reads of the pod."""
        status, metadata = pod.status, pod.metadata
        times = metadata.creation_timestamp, metadata.deletion_timestamp, status.started_at, status.ready_changed_at
        state = status.phase, status.ready, status.restarts, status.disruption, status.resized, metadata.finalizers
        claims = tuple(pod.claim_names()) if pod.spec.volumes else ()
        deletion_cost = metadata.annotations.get(DELETION_COST)
        return self._numbers[self.for_scheduler(pod), times, state, claims, deletion_cost, bool(pod.node)]

    def for_assumed(self, pod: Pod, turn: int) -> int:
        """Return a number for a member of a gang that has been tried at this turn, and is not yet bound."""
        return self._numbers["assumed", self.for_controllers(pod), turn]


def affinity_keys(volume: storage.PersistentVolume) -> set[str]:
    """Return the node labels that a volume's node affinity reads."""
    required = volume.spec.node_affinity.required
    terms = required.node_selector_terms if required else ()
    return {requirement.key for term in terms for requirement in term.match_expressions}


def _storage_keys(plane: ControlPlane) -> set[str]:
    """Return the node labels that can decide where an unbound claim is bound."""
    keys = {ZONE, REGION, BETA_ZONE, BETA_REGION}
    for volume in plane.store.all(storage.PersistentVolume):
        if volume.status.phase != "Bound":
            keys |= affinity_keys(volume)
    for storage_class in plane.store.all(storage.StorageClass):
        for term in storage_class.allowed_topologies:
            keys.update(expression.key for expression in term.match_label_expressions)
    for capacity in plane.store.all(storage.CSIStorageCapacity):
        if capacity.node_topology:
            keys.update(requirement.key for requirement in capacity.node_topology.requirements)
    return keys


def _health(plane: ControlPlane, node: Node) -> Hashable:
    """Return what the node controllers and the kubelet read of a node."""
    taints = tuple((taint.key, taint.value, taint.effect) for taint in node.spec.taints)
    conditions = tuple((condition.type, condition.status) for condition in node.status.conditions)
    return taints, conditions, node.spec.unschedulable, kubelet.UNREACHABLE_SINCE(plane).get(node.key)


def _volumes(plane: ControlPlane, pods_by_node: Mapping[str, list[Pod]]) -> list[Hashable]:
    """Return each node's CSI drivers, and the names of whatever uses a volume there."""
    users = {node: [pod.key for pod in pods if uses_storage(pod.spec)] for node, pods in pods_by_node.items()}
    for attachment in plane.store.all(storage.VolumeAttachment):
        users.get(attachment.spec.node_name, []).append(attachment.key)
    for claim in plane.store.all(storage.PersistentVolumeClaim):
        if not claim.bound:
            users.get(claim.metadata.annotations.get(storage.SELECTED_NODE, ""), []).append(claim.key)
    drivers = {node.name: node.spec for node in plane.store.all(storage.CSINode)}
    return [(drivers.get(node), *users[node]) for node in pods_by_node]


class NodeSignatures:
    """Collects all that some pods can tell of a node, and sums it up in one value for each node."""

    def __init__(self, nodes: NodeArrays) -> None:
        self.nodes = nodes
        self.inputs = PluginInputs()
        self.inputs.add_domains(domains_of(nodes, HOSTNAME))
        self.exact_labels: set[str] = set()
        """The labels whose values matter, and not only which nodes share them."""
        self.preempting_priority: int | None = None
        """The highest priority of a pod that may preempt. Which pods of a lower one a node holds then matters."""
        self.demand = np.zeros(len(nodes))
        """Higher for the nodes that pods with few other choices need."""

    def add_pods(self, plane: ControlPlane, pods: Sequence[Pod]) -> None:
        """Add what these pods can tell. The plane must hold their owners, Services and claims."""
        for pod in pods:
            prepared = plane.scheduler.prepare(pod)
            prepared.record_inputs(self.inputs)
            for term in prepared.shape.terms:  # other pods are checked against them, once this one is placed
                self.inputs.add_domains(domains_of(self.nodes, term.key))
            allowed = ~prepared.statically_rejected()
            self.demand += allowed / max(int(allowed.sum()), 1)
        if plane.behaviours.topology_labels_copied_to_pods:
            self.exact_labels |= {ZONE, REGION}
        if any(uses_storage(pod.spec) for pod in pods):
            self.inputs.volumes = True
            self.exact_labels |= _storage_keys(plane)

    def compute(self, plane: ControlPlane, moving: Sequence[Pod], pod_signatures: PodSignatures) -> list[Hashable]:
        """Return each node's signature, with the moving pods left out."""
        nodes, inputs = self.nodes, self.inputs
        if not inputs.complete:
            return list(range(len(nodes)))
        simulation = Simulation(plane.scheduler)
        for pod in moving:
            simulation.remove_pod(pod)
        scheduler = simulation.scheduler
        arrays = [*inputs.arrays.values(), *(scheduler.scope.count(query) for query in inputs.queries)]
        for resource in inputs.resources:
            non_zero = NON_ZERO.get(resource, resource)
            arrays += [allocatable(nodes, resource), scheduler.scope.used(resource), scheduler.scope.used(non_zero)]
        arrays += [label_column(nodes, key).codes for key in self.exact_labels]
        parts: list[Sequence[Hashable]] = [
            [row.tobytes() for row in np.array(arrays, np.int64).T],
            [_health(plane, node) for node in nodes],
        ]
        if inputs.volumes or self.preempting_priority is not None:
            staying = {
                node.key: [pod for pod in plane.store.pods_on(node.key) if pod.key in scheduler.pods_on(node.key)]
                for node in nodes
            }
            if inputs.volumes:
                parts.append(_volumes(plane, staying))
            if self.preempting_priority is not None:
                victims = (
                    [pod for pod in pods if pod.priority < self.preempting_priority] for pods in staying.values()
                )
                parts.append([tuple(map(pod_signatures.for_controllers, pods)) for pods in victims])
        return list(zip(*parts, strict=True))


def _nest(columns: Iterable[Column[str]]) -> tuple[list[Ints], list[Ints]]:
    """Split topologies into a chain in which each lies within the next, such as racks and zones, and all the others."""
    chain: list[Ints] = []
    crossing: list[Ints] = []
    for column in sorted(columns, key=lambda column: -len(column.values)):
        if len(column.values) < 2 or not column.has_shared_values:
            continue  # only having the label matters, and that is in the signature
        finer = chain[-1].tolist() if chain else range(len(column.codes))
        if len(set(zip(finer, column.codes.tolist(), strict=True))) == len(set(finer)):
            chain.append(column.codes)
        else:
            crossing.append(column.codes)
    return chain, crossing


class Layout(NamedTuple):
    """Where the moving pods are, without regard to which of several interchangeable nodes is which."""

    number: int
    """Equal for layouts that a permutation of interchangeable nodes turns into each other."""
    occupied: list[dict[int, int]]
    """For each level of the tree from the nodes up, the number of each member that holds a moving pod."""


class Symmetry:
    """The nodes as the leaves of a tree of topology domains. Subtrees with equal numbers are interchangeable."""

    def __init__(self, signatures: Sequence[Hashable], columns: Iterable[Column[str]] = ()) -> None:
        self._numbers = numbers = _Numbering()
        chain, crossing = _nest(columns)
        # A topology that does not fit in the tree becomes part of the signature, which is safe but merges less.
        leaves = zip(signatures, *(codes.tolist() for codes in crossing), strict=True)
        self._empty = [{row: numbers[leaf] for row, leaf in enumerate(leaves)}]
        """For each level, each member's number while it holds no moving pod."""
        self._parents: list[dict[int, int]] = []
        """For each level, each member's domain on the next."""
        members = list(range(len(signatures)))
        root = [0] * len(members)
        for level, codes in enumerate([*(codes.tolist() for codes in chain), root]):
            self._parents.append(dict(zip(members, codes, strict=True)))
            children = _by_parent(self._empty[-1], self._parents[-1])
            self._empty.append({code: numbers[level, *inside] for code, inside in children.items()})
            members = codes

    def layout(self, pods_by_row: Mapping[int, Hashable]) -> Layout:
        numbers = self._numbers
        occupied = [{row: numbers["node", self._empty[0][row], pods] for row, pods in pods_by_row.items()}]
        for parents, empty in zip(self._parents, self._empty[1:], strict=True):
            children = _by_parent(occupied[-1], parents)
            occupied.append({code: numbers["domain", empty[code], *inside] for code, inside in children.items()})
        return Layout(occupied[-1].get(0, -1), occupied)

    def class_of(self, layout: Layout, row: int) -> tuple[int, ...]:
        """Return a value that is equal for nodes that are interchangeable in this layout."""
        path, member = [], row
        for occupied, empty, parents in zip(layout.occupied, self._empty, self._parents, strict=False):
            path.append(occupied.get(member, empty[member]))
            member = parents[member]
        return tuple(path)


def _by_parent(numbers: Mapping[int, int], parents: Mapping[int, int]) -> dict[int, list[int]]:
    """Return, for each parent, the sorted numbers of its children."""
    children: dict[int, list[int]] = {}
    for member, number in numbers.items():
        children.setdefault(parents[member], []).append(number)
    return {parent: sorted(inside) for parent, inside in children.items()}
