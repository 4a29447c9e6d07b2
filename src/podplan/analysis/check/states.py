"""When two paths through the ties have come to the same state, and which options of a tie are really different."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from podplan.analysis.check.likeness import Layout, PodKinds, Sight, Symmetry, colours, family, volume_keys
from podplan.cluster import wiring
from podplan.cluster.chance import Choice
from podplan.cluster.controllers import kubelet
from podplan.cluster.plane import Change, ControlPlane
from podplan.model.base import Object
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim
from podplan.model.workloads import DaemonSet, Job, ReplicaSet

_MOST_WIDENINGS = 4
_MOST_KINDS = 300


class TooNarrow(Exception):  # noqa: N818 - it asks for a new start, and is no error
    """A path has met a pod, a preemption or a volume that the symmetry did not allow for. It does now."""


class Trace(NamedTuple):
    """What a path has done, kept up from the change log. Never write to one."""

    pods: dict[str, dict[int, int]]
    """By node, a count of each token. The pods that wait are under the empty name, or the node nominated."""
    objects: dict[tuple[str, str], Hashable]
    created: int


def _count(pods: dict[str, dict[int, int]], pod: Pod, token: int, sign: int) -> None:
    node = pod.node or pod.status.nominated_node
    counts = dict(pods.pop(node, ()))
    if count := counts.pop(token, 0) + sign:
        counts[token] = count
    if counts:
        pods[node] = counts


def _essence(obj: Object | None) -> Hashable:
    """What ties can decide of an object that is not a pod."""
    match obj:
        case ReplicaSet():
            return obj.spec.replicas
        case PersistentVolumeClaim():
            return obj.spec.volume_name
        case PersistentVolume():
            return obj.spec.node_affinity, obj.spec.claim_ref
        case Job():
            return obj.status.failed, obj.status.succeeded, obj.ended
    return obj is not None


def pods_in(log: Iterable[Change]) -> list[Pod]:
    return [pod for change in log if type(pod := change.new or change.old) is Pod]


def waiting_pods(plane: ControlPlane) -> list[Pod]:
    return [pod for key in plane.scheduler.queue if (pod := plane.store.at(Pod, key))]


class Lens:
    """It takes the movers to be those of one run, and widens whenever a path shows more.

    That is sound, because a path and its mirror image move pods of the same kinds.
    """

    def __init__(self, start: ControlPlane, witness: ControlPlane) -> None:
        """`witness` is one whole run from `start`, with its log."""
        self._start, self._witness = start, witness
        self._facts = witness.scheduler.table.facts
        self._kinds = PodKinds()
        self._sight = Sight(self._facts)
        self._known: set[int] = set()
        self._families: set[str] = set()
        self._altered = {c.old.key for c in witness.log if isinstance(c.old, Node)}
        self._widenings = 0
        self._blind = False
        self._widen(witness, witness.log, waiting_pods(start))
        self._focus()

    def _widen(self, plane: ControlPlane, log: Sequence[Change], waiting: Sequence[Pod] = ()) -> bool:
        """Returns whether there was anything new."""
        sight, pods = self._sight, [*waiting, *pods_in(log)]
        before = sight.preempts_below, len(sight.named_keys), len(self._families)
        self._families.update(map(family, pods))
        new = {kind: pod for pod in pods if not pod.node and (kind := self._kinds.kind(pod)) not in self._known}
        self._known.update(new)
        # A DaemonSet's controller goes through the nodes in their order, which no permutation keeps.
        ordered = any((owner := pod.metadata.controller) and owner.kind == "DaemonSet" for pod in pods)
        rows = plane.scheduler.table.facts.rows
        if ordered or len(self._known) > _MOST_KINDS or (rows is not self._facts.rows and rows != self._facts.rows):
            self._blind = True
            return True
        if new:
            sight.learn(plane, [*new.values()])
        for pod in pods:
            if pod.status.waiting_reason and pod.spec.preemption_policy != "Never":
                lowest = min(plane.scheduler.table.priorities, default=pod.priority)
                if lowest < pod.priority or pod.status.nominated_node:
                    sight.preempts_below = max(pod.priority, sight.preempts_below or pod.priority)
        for change in log:
            if isinstance(change.new, PersistentVolume):
                sight.named_keys |= volume_keys(change.new)
        return bool(new) or before != (sight.preempts_below, len(sight.named_keys), len(self._families))

    def _movers(self, plane: ControlPlane) -> list[Pod]:
        broods = (pods for pods in plane.store.broods() if pods and self._families & set(map(family, pods[:1])))
        owned = {pod.key: pod for pods in broods for pod in pods}
        alone = (plane.store.at(Pod, key) for key in self._families if key.count("/") == 1)
        return [*(owned | {pod.key: pod for pod in alone if pod}).values()]

    def _focus(self) -> None:
        self.start = Trace({}, {}, 0)
        if self._blind:
            self._symmetry = Symmetry(range(self._facts.size))
            return
        seen = colours(self._witness, self._sight, self._movers(self._witness), self._kinds)
        names = (node.key in self._altered and node.key for node in self._facts.nodes)
        self._symmetry = Symmetry(list(zip(seen, names, strict=True)), self._sight.columns.values())
        for pod in self._movers(self._start):
            _count(self.start.pods, pod, self._kinds.token(pod), 1)

    def follow(self, trace: Trace, plane: ControlPlane) -> Trace:
        """Takes in the plane's log, and clears it. Raises TooNarrow."""
        log, plane.log, plane.events = plane.log, [], []
        if not self._blind and self._widen(plane, log):
            self._widenings += 1
            self._blind = self._blind or self._widenings > _MOST_WIDENINGS
            self._focus()
            raise TooNarrow
        pods, objects, created = trace.pods.copy(), trace.objects.copy(), trace.created
        for change in log:
            obj = change.new or change.old
            if type(obj) is Pod:
                created += change.old is None
                for pod, sign in ((change.old, -1), (change.new, 1)):
                    if isinstance(pod, Pod):
                        _count(pods, pod, self._kinds.token(pod), sign)
            elif isinstance(obj, ReplicaSet | Job | PersistentVolume | PersistentVolumeClaim | Node | DaemonSet):
                objects[obj.KIND, obj.key] = _essence(change.new)
        return Trace(pods, objects, created)

    def layout(self, trace: Trace, doomed: Sequence[Pod]) -> tuple[Layout, Hashable]:
        """The pods on the nodes, and the rest. `doomed` have been picked for a deletion that is not yet done."""
        pods, rows = trace.pods.copy(), self._facts.rows
        for pod in doomed:
            _count(pods, pod, ~self._kinds.token(pod), 1)
        contents = {node: frozenset(counts.items()) for node, counts in pods.items()}
        placed = self._symmetry.layout({rows[node]: held for node, held in contents.items() if node in rows})
        return placed, frozenset(item for item in contents.items() if item[0] not in rows)

    def outlook(self, trace: Trace, plane: ControlPlane) -> Hashable:
        """All else that the future depends on. A pod's own tasks follow from its token."""
        store, agenda = plane.store, plane.agenda
        line = [(store.at(Pod, key), standing) for key, standing in plane.scheduler.queue.in_order()]
        queue = tuple([(self._kinds.kind(pod), pod.status.nominated_node, standing) for pod, standing in line if pod])
        work = tuple([task for task in agenda.work if task[0] is not kubelet.sync])
        timers = frozenset(item for item in agenda.due.items() if item[0][0] is not kubelet.sync)
        return plane.now, queue, work, timers, frozenset(trace.objects.items()), trace.created, wiring.state_key(plane)

    def distinct(self, choice: Choice, layout: Layout, plane: ControlPlane) -> list[str]:
        """One option of each class, those first that take what choosy pods need."""
        if choice.kind not in ("node", "preemption", "deletion"):
            return choice.options
        rows, classes = self._facts.rows, {}
        for option in choice.options:
            pod = pod_named(plane, choice, option) if choice.kind == "deletion" else None
            row = rows.get(pod.node if pod else option)
            place: Hashable = option if row is None else self._symmetry.orbit(layout, row)
            if (key := (place, pod and self._kinds.token(pod))) not in classes:
                classes[key] = option, 0 if row is None else -self._sight.demand[row]
        return [option for option, _ in sorted(classes.values(), key=lambda entry: entry[1])]


def pod_named(plane: ControlPlane, deletion: Choice, name: str) -> Pod | None:
    return plane.store.get(Pod, deletion.subject.partition("/")[0], name)
