"""Which nodes are alike, as far as the pods that are still to come can tell.

The workloads whose pods come or go are the *movers*. Every other pod stays where it is, so it is only a part of its
node's *colour*. Two nodes are interchangeable if a permutation of the nodes swaps them and keeps every colour, every
domain and the movers' pods.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import msgpack

from podplan.cluster.controllers import kubelet
from podplan.cluster.plane import ControlPlane
from podplan.model import storage
from podplan.model.nodes import BETA_REGION, BETA_ZONE, HOSTNAME, REGION, ZONE, Node
from podplan.model.pods import Pod
from podplan.model.podspec import PodSpec, Volume
from podplan.scheduler.arrays import Ints
from podplan.scheduler.facts import Column, NodeFacts, allocatable, label_column, matching_term
from podplan.scheduler.plugins import imagelocality, nodeaffinity
from podplan.scheduler.rules import Feasible
from podplan.scheduler.shapes import SCORED
from podplan.scheduler.table import NodeTable
from podplan.scheduler.tallies import Question, Tally

_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_PLANS_PER_FORK = 20  # few enough that a table forgets none of their tallies


class Numbering(dict[Hashable, int]):
    """Gives equal values one number."""

    def __missing__(self, value: Hashable) -> int:
        number = self[value] = len(self)
        return number


def family(pod: Pod) -> str:
    """The same for the pods of one controller, on every fork."""
    owner = pod.metadata.controller
    return f"{pod.metadata.namespace}/{owner.kind}/{owner.name}" if owner and owner.kind != "Node" else pod.key


def has_disks(spec: PodSpec) -> bool:
    return any(v != Volume(name=v.name, empty_dir=v.empty_dir, image=v.image) for v in spec.volumes)


class PodKinds:
    """Tells pods apart by everything but their generated names, and their nodes."""

    def __init__(self) -> None:
        self._numbers = Numbering()
        self._specs: dict[int, tuple[PodSpec, int]] = {}

    def kind(self, pod: Pod) -> int:
        """What the scheduler sees."""
        known = self._specs.get(id(pod.spec))
        if known is None:
            known = self._specs[id(pod.spec)] = pod.spec, self._numbers[msgpack.encode(pod.spec)]
        return self._numbers[family(pod), known[1], tuple(pod.labels.items())]

    def token(self, pod: Pod) -> int:
        """That, and all that a controller sees."""
        status, meta = pod.status, pod.metadata
        times = meta.creation_timestamp, meta.deletion_timestamp, status.started_at, status.ready_changed_at
        state = status.phase, status.ready, status.restarts, status.disruption, status.resized, meta.finalizers
        claims = tuple(pod.claim_names()) if pod.spec.volumes else ()
        return self._numbers[self.kind(pod), times, state, claims, meta.annotations.get(_DELETION_COST), bool(pod.node)]


def volume_keys(volume: storage.PersistentVolume) -> set[str]:
    required = volume.spec.node_affinity.required
    return {r.key for term in (required.node_selector_terms if required else ()) for r in term.match_expressions}


def _storage_keys(plane: ControlPlane) -> set[str]:
    """The node labels that can decide where a claim may yet be bound."""
    keys = {ZONE, REGION, BETA_ZONE, BETA_REGION}
    for volume in plane.store.all(storage.PersistentVolume):
        keys |= volume_keys(volume) if volume.status.phase != "Bound" else set()
    for storage_class in plane.store.all(storage.StorageClass):
        keys |= {need.key for term in storage_class.allowed_topologies for need in term.match_label_expressions}
    for capacity in plane.store.all(storage.CSIStorageCapacity):
        keys |= {need.key for need in capacity.node_topology.requirements} if capacity.node_topology else set()
    return keys


class Sight:
    """All that the movers can see of a node. It is read from their plans, so it is what the plugins ask."""

    def __init__(self, facts: NodeFacts) -> None:
        self.facts = facts
        self.arrays: dict[bytes, Any] = {}
        self.questions: dict[Question, None] = {}
        self.columns: dict[bytes, Column[str]] = {}
        self.resources = {"pods", *SCORED}
        self.named_keys: set[str] = set()
        """Labels whose values are told apart, rather than only compared with each other."""
        self.disks = False
        self.preempts_below: int | None = None
        self.demand = np.zeros(facts.size)
        """High for the nodes that choosy pods depend on."""

    def _note(self, array: Any) -> None:
        self.arrays.setdefault(array.tobytes(), array)

    def _note_domains(self, column: Column[str]) -> None:
        self._note(column.present)
        self.columns.setdefault(column.codes.tobytes(), column)

    def learn(self, plane: ControlPlane, pods: Sequence[Pod]) -> None:
        """`plane` must have the pods' owners, Services and claims."""
        for start in range(0, len(pods), _PLANS_PER_FORK):
            scratch = plane.fork()
            for pod in pods[start : start + _PLANS_PER_FORK]:
                self._learn_plan(scratch, pod)
            for tally in (view for view in scratch.scheduler.table.views() if isinstance(view, Tally)):
                self.questions[tally.question] = None
                if tally.column:
                    self._note_domains(tally.column)
                    self._note(tally.counted)
        self._note_domains(label_column(self.facts, HOSTNAME))
        if plane.behaviours.topology_labels_copied_to_pods:
            self.named_keys |= {ZONE, REGION}
        if not self.disks and any(has_disks(pod.spec) for pod in pods):
            self.disks = True
            self.named_keys |= _storage_keys(plane)

    def _learn_plan(self, plane: ControlPlane, pod: Pod) -> None:
        plan, facts = plane.scheduler.plan(pod), self.facts
        subject, closed = plan.subject, facts.full(False)
        for rule in plan.rules:
            if rule.fixed is not None:
                self._note(rule.fixed)
                closed |= rule.fixed
        self.demand += ~closed / max(facts.size - int(closed.sum()), 1)
        for term in subject.shape.terms:
            self._note_domains(label_column(facts, term.key))
        added = subject.args(nodeaffinity.NAME).added_affinity
        for preferred in pod.spec.affinity.node_affinity.preferred + added.preferred:
            self._note(matching_term(facts, preferred.preference))
        if scorer := imagelocality.scorer(subject):
            self._note(scorer(Feasible(facts.full(True))))
        self.resources.update(subject.shape.requests)
        for args in subject.arguments.values():
            self.resources.update(weighted.name for weighted in args.resources + args.scoring_strategy.resources)


def _condition(plane: ControlPlane, node: Node) -> Hashable:
    taints = tuple((taint.key, taint.value, taint.effect) for taint in node.spec.taints)
    conditions = tuple((condition.type, condition.status) for condition in node.status.conditions)
    return taints, conditions, node.spec.unschedulable, kubelet.SILENT(plane).get(node.key)


def _disks(plane: ControlPlane, pods: Mapping[str, list[Pod]]) -> list[Hashable]:
    attached: dict[str, list[str]] = {}
    for attachment in plane.store.all(storage.VolumeAttachment):
        attached.setdefault(attachment.spec.node_name, []).append(attachment.key)
    for claim in plane.store.all(storage.PersistentVolumeClaim):
        if not claim.bound and (selected := claim.metadata.annotations.get(storage.SELECTED_NODE)):
            attached.setdefault(selected, []).append(claim.key)
    drivers = {node.name: node.spec for node in plane.store.all(storage.CSINode)}
    return [
        (drivers.get(name), *attached.get(name, ()), *(pod.key for pod in held if has_disks(pod.spec)))
        for name, held in pods.items()
    ]


def _table_without(plane: ControlPlane, pods: Iterable[Pod]) -> NodeTable:
    table = plane.scheduler.table.fork()
    for pod in pods:
        if pod.key in table.pods_on[pod.node]:
            table.remove_pod(pod.key, pod.node)
    return table


def colours(plane: ControlPlane, sight: Sight, movers: Sequence[Pod], kinds: PodKinds) -> list[Hashable]:
    """For each node, what it is without the movers' pods."""
    facts, table = sight.facts, _table_without(plane, movers)
    arrays = [*sight.arrays.values(), *(Tally(table, question, None, None).sums() for question in sight.questions)]
    for resource in sight.resources:
        arrays += [allocatable(facts, resource), table.used(resource), table.used(SCORED.get(resource, resource))]
    arrays += [label_column(facts, key).codes for key in sight.named_keys]
    aspects: list[Sequence[Hashable]] = [
        [row.tobytes() for row in np.array(arrays, np.int64).T],
        [_condition(plane, node) for node in facts.nodes],
    ]
    if sight.disks or sight.preempts_below is not None:
        staying = {
            node.key: [pod for pod in plane.store.pods_on(node.key) if pod.key in table.pods_on[node.key]]
            for node in facts.nodes
        }
        if sight.disks:
            aspects.append(_disks(plane, staying))
        if (priority := sight.preempts_below) is not None:
            aspects.append([tuple(kinds.token(p) for p in pods if p.priority < priority) for pods in staying.values()])
    return list(zip(*aspects, strict=True))


def _nested(columns: Iterable[Column[str]]) -> tuple[list[Ints], list[Ints]]:
    """A chain of domains within domains, finest first, and the domains that cut across it."""
    chain: list[Ints] = []
    across: list[Ints] = []
    for column in sorted(columns, key=lambda column: -len(column.values)):
        if len(column.values) in (0, 1, int(column.present.sum())):
            continue  # having the label says it all
        finer = chain[-1].tolist() if chain else range(len(column.codes))
        within = len(set(zip(finer, column.codes.tolist(), strict=True))) == len(set(finer))
        (chain if within else across).append(column.codes)
    return chain, across


class Layout(NamedTuple):
    """The movers' pods on the nodes, but for which node is which."""

    whole: int
    changed: list[dict[int, int]]
    """For each level from the nodes up, the class of each member that holds a mover's pod."""


class Symmetry:
    """The nodes as the leaves of a tree of domains. Subtrees with equal numbers are interchangeable."""

    def __init__(self, node_colours: Sequence[Hashable], columns: Iterable[Column[str]] = ()) -> None:
        self._numbers = numbers = Numbering()
        chain, across = _nested(columns)
        crossing = [codes.tolist() for codes in across]
        self._empty = [{row: numbers[own] for row, own in enumerate(zip(node_colours, *crossing, strict=True))}]
        self._parents: list[dict[int, int]] = []
        members = list(range(len(node_colours)))
        for level, codes in enumerate([*(codes.tolist() for codes in chain), [0] * len(members)]):
            self._parents.append(dict(zip(members, codes, strict=True)))
            children: dict[int, list[int]] = {}
            for member, number in self._empty[-1].items():
                children.setdefault(self._parents[-1][member], []).append(number)
            self._empty.append({code: numbers[level, *sorted(inside)] for code, inside in children.items()})
            members = codes

    def layout(self, contents: Mapping[int, Hashable]) -> Layout:
        """`contents` has the movers' pods, by row."""
        numbers = self._numbers
        changed = [{row: numbers["holding", self._empty[0][row], pods] for row, pods in contents.items()}]
        for parents, empty in zip(self._parents, self._empty[1:], strict=True):
            children: dict[int, list[int]] = {}
            for member, number in changed[-1].items():
                children.setdefault(parents[member], []).append(number)
            changed.append({code: numbers["over", empty[code], *sorted(inside)] for code, inside in children.items()})
        return Layout(changed[-1].get(0, -1), changed)

    def orbit(self, layout: Layout, row: int) -> tuple[int, ...]:
        """Equal for nodes that are interchangeable."""
        path, member = [], row
        for changed, empty, parents in zip(layout.changed, self._empty, self._parents, strict=False):
            path.append(changed.get(member, empty[member]))
            member = parents[member]
        return tuple(path)
