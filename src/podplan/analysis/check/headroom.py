"""Whether some pods are all sure to be replaced, however ties fall. A trial that this answers is not run."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache

from msgspec.structs import replace

from podplan.analysis.check.bounds import fleeting_nodes, lasts_wherever_it_lands
from podplan.analysis.check.likeness import family, has_disks
from podplan.analysis.check.room import Room, within_reach
from podplan.analysis.check.states import pods_in, waiting_pods
from podplan.cluster import clock, deletion
from podplan.cluster.controllers import kubelet
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.model.policies import ResourceQuota
from podplan.model.taints import NO_SCHEDULE, UNREACHABLE, UNSCHEDULABLE, Taint, first_match
from podplan.model.workloads import Scalable
from podplan.scheduler.shapes import Shape

_CLOSING = [Taint(key=key, effect=NO_SCHEDULE) for key in (UNREACHABLE, UNSCHEDULABLE)]
_ROOMS_KEPT = 512
_MOST_PAIRS = 1_000_000
"""Beyond so many pairs of shapes to compare, the trial is the quicker."""


class Headroom:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane.fork()
        self._fleeting = fleeting_nodes(plane)
        self._successors: dict[str, tuple[Shape, int] | None] = {}
        self._room = lru_cache(_ROOMS_KEPT)(lambda shape: Room(self._plane.scheduler.plan(shape.example), None))

    @cached_property
    def _samples(self) -> dict[str, Pod]:
        """By family, what each healthy controller makes when it loses a pod, as admission leaves it."""
        plane = self._plane.fork()
        rationed = {quota.namespace for quota in plane.store.all(ResourceQuota)}
        for pods in plane.store.broods():
            active = [pod for pod in pods if pod.active]
            healthy = active and all(pod.status.ready for pod in active) and active[0].namespace not in rationed
            if healthy and isinstance(plane.store.owner(active[0]), Scalable):
                deletion.delete(plane, active[0], grace=0)
        deleted = len(plane.log)
        clock.run_controllers(plane)
        made = pods_in(change for change in plane.log[deleted:] if not change.old)
        return {family(pod): pod for pod in made if not pod.node}

    @cached_property
    def _waiting(self) -> Counter[Shape]:
        """The pods that wait already, and might yet take a node."""
        scheduler = self._plane.scheduler
        counts = Counter(map(scheduler.table.shapes.of, waiting_pods(self._plane)))
        return Counter({shape: n for shape, n in counts.items() if within_reach(scheduler.plan(shape.example)).any()})

    def _foresee(self, old: Pod) -> tuple[Shape, int] | None:
        plane, pod = self._plane, self._samples.get(family(old))
        if pod is None or kubelet.ailment(plane.store, pod) in plane.recorded.never_ready:
            return None
        if any(first_match(pod.spec.tolerations, taint) for taint in _CLOSING):
            return None  # it could be sent back to the node that it has lost
        if has_disks(old.spec) or has_disks(pod.spec):
            if len(old.claim_names()) != len(pod.claim_names()):
                return None
            pod = replace(old, spec=replace(pod.spec, volumes=old.spec.volumes), node="")
        shape = plane.scheduler.table.shapes.of(pod)
        room = self._room(shape)
        return (shape, room.spare_nodes()) if lasts_wherever_it_lands(plane, pod, room.open, self._fleeting) else None

    def _successor(self, old: Pod) -> tuple[Shape, int] | None:
        """The shape of a pod's replacement, and how many nodes it has to spare. None if that cannot be foreseen."""
        key = old.key if old.spec.volumes and has_disks(old.spec) else family(old)
        if key not in self._successors:
            self._successors[key] = self._foresee(old)
        return self._successors[key]

    def holds(self, pods: Sequence[Pod], lost: Sequence[str] = ()) -> bool:
        """Whether the nodes that are not lost have room for a new pod for each of these, with none taken away."""
        coming: Counter[Shape] = Counter()
        tight: dict[Shape, None] = {}
        for pod in pods:
            if (successor := self._successor(pod)) is None:
                return False
            shape, spare = successor
            coming[shape] += 1
            if spare < len(pods) + len(lost) + self._waiting.total():
                tight[shape] = None
        if not tight:
            return True
        rivals, gone = coming + self._waiting, self._plane.scheduler.table.facts.named(lost)
        return len(tight) * len(rivals) <= _MOST_PAIRS and all(
            self._room(shape).outlasts({**rivals, shape: rivals[shape] - 1}, gone) for shape in tight
        )
