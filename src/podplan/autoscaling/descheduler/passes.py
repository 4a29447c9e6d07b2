"""One pass of the descheduler: every plugin of a policy, within the policy's limits."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import NamedTuple

from podplan.apiserver import eviction
from podplan.autoscaling.descheduler import EVENT_SOURCE
from podplan.autoscaling.descheduler.default_evictor import DefaultEvictor
from podplan.autoscaling.descheduler.framework import EXTENSION_POINTS, EvictionCause, Handle
from podplan.autoscaling.descheduler.policy import DeschedulerPolicy
from podplan.autoscaling.descheduler.snapshot import PassSnapshot
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.errors import ApiError
from podplan.model.pods import Pod


class PluginEviction(NamedTuple):
    """A pod that a plugin chose, and why."""

    pod: Pod
    workload: Ref
    plugin: str
    cause: str
    destination: str


class Pass:
    """One pass, and what came of it."""

    def __init__(self, plane: ControlPlane, policy: DeschedulerPolicy, *, skip: Container[Ref] = ()) -> None:
        """The pods of the workloads in `skip` count as evicted when a plugin chooses them, but are left running."""
        self._plane, self._policy, self._skip = plane, policy, skip
        self._snapshot = PassSnapshot(plane, policy.node_selector)
        self._per_node: Counter[str] = Counter()
        self._per_namespace: Counter[str] = Counter()
        self.evicted: list[PluginEviction] = []
        self.over_budget: set[str] = set()
        """The keys of the pods whose eviction the API refused."""
        self.over_limit: set[str] = set()
        """The keys of the pods that the policy's limits spared."""

    @property
    def has_too_few_nodes(self) -> bool:
        return len(self._snapshot.pods_on) < 2

    def run(self) -> "Pass":
        """Evict pods. No controller runs meanwhile. Raise InputError if the descheduler would not start."""
        profiles = [(each.plugins, DefaultEvictor(each.evictor, self._snapshot)) for each in self._policy.profiles]
        if self.has_too_few_nodes:
            return self
        for point in EXTENSION_POINTS:
            for plugins, evictor in profiles:
                for plugin in plugins:
                    if point == plugin.EXTENSION_POINT:
                        plugin.run(Handle(self._snapshot, evictor, partial(self._evict, plugin.NAME)))
        return self

    def _at_a_limit(self, pod: Pod) -> bool:
        spec = self._policy.spec
        return (
            self._per_namespace.total() == spec.max_no_of_pods_to_evict_total
            or self._per_node[pod.node] == spec.max_no_of_pods_to_evict_per_node
            or self._per_namespace[pod.namespace] == spec.max_no_of_pods_to_evict_per_namespace
        )

    def _evict(self, plugin: str, pod: Pod, cause: EvictionCause) -> bool:
        if self._at_a_limit(pod):
            self.over_limit.add(pod.key)
            return False
        # The `evict` annotation lets a plugin choose a pod that is already going. The API accepts that.
        if not pod.terminating and pod.key not in self._snapshot.evicted:
            try:
                self._request(PluginEviction(pod, workload_of(self._plane.store, pod), plugin, *cause))
            except ApiError:
                self.over_budget.add(pod.key)
                return False
        self._snapshot.evicted.add(pod.key)
        self._per_node[pod.node] += 1
        self._per_namespace[pod.namespace] += 1
        return True

    def _request(self, chosen: PluginEviction) -> None:
        plane, pod = self._plane, chosen.pod
        if chosen.workload in self._skip:
            return
        grace = self._policy.spec.grace_period_seconds
        eviction.evict(plane, pod, f"by the descheduler ({chosen.plugin})", grace=grace)
        plane.record(pod, EVENT_SOURCE, chosen.plugin, f"pod eviction from {pod.node} node by sigs.k8s.io/descheduler")
        self.evicted.append(chosen)


def when_old_enough(plane: ControlPlane, policy: DeschedulerPolicy, skip: Container[Ref]) -> datetime | None:
    """Return when to look again if only `minPodAge` keeps the policy from evicting, since no write will mark that."""
    ages = sorted(filter(None, (profile.evictor.min_age_seconds for profile in policy.profiles)))
    if not ages:
        return None
    later = plane.fork()
    later.now = plane.after(ages[-1])
    chosen = [each.pod for each in Pass(later, policy, skip=skip).run().evicted]
    if not chosen:
        return None

    def times_old_enough(pods: Iterable[Pod]) -> Iterator[datetime]:
        times = (plane.after(age, pod.status.started_at) for pod in pods if pod.status.started_at for age in ages)
        return (time for time in times if time > plane.now)

    # If the chosen pods are old enough, they wait for younger ones to count in their spread or among their duplicates.
    return min(times_old_enough(chosen), default=None) or max(times_old_enough(plane.all(Pod)), default=None)
