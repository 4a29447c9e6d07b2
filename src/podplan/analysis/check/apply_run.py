"""The run in which the manifests are applied or, with none, in which the dump's own Pending pods are scheduled."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from podplan.analysis.check.change_scope import ChangeScope
from podplan.analysis.check.pods import pods_in
from podplan.analysis.check.search.exploration import Exploration, Failures, explore
from podplan.analysis.check.search.resumable import RUN_TO_REST, ResumableRun, run_to_rest
from podplan.analysis.check.search.tree import FinalState, SearchBudget
from podplan.analysis.check.steady_state import SteadyState, rest_and_wait
from podplan.analysis.check.workload_status import missing_pods, rollout_failures, why_no_rollout
from podplan.autoscaling.descheduler.controller import INSTALLED
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers.nodes import kubelet
from podplan.controllers.workloads.custom_owners import rollout_progress
from podplan.controllers.workloads.hpa import target_of
from podplan.model import policies
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.rollout import Rollable, rollout_status
from podplan.model.workloads import REVISION_HASH, TEMPLATE_HASH, CronJob, Job, Workload
from podplan.readers.manifests import Manifest
from podplan.simulator import clock
from podplan.simulator.apply import apply_manifests, apply_phases
from podplan.simulator.hooks import FAILED_HOOKS
from podplan.simulator.phases import RunPhase, start_cluster

_POLICIES = (Node, policies.ResourceQuota, policies.LimitRange, policies.PriorityClass, policies.RuntimeClass)


def _revision(pod: Pod) -> str | None:
    return pod.labels.get(TEMPLATE_HASH) or pod.labels.get(REVISION_HASH)


class ApplyRun:
    """The cluster before and after the manifests, and the failures that their ties can lead to."""

    def __init__(self, plane: ControlPlane, manifests: Sequence[Manifest], namespace: str | None) -> None:
        """`plane` is loaded or settled. Raise InputError for a manifest that is refused."""
        self.applied: dict[Ref, Manifest] = {}
        self._only_namespace = None if manifests else namespace
        self.before: SteadyState | None = None
        """The cluster without the manifests. None if there are none."""
        self.reference_run: ControlPlane
        """The end of one run, in which ties fall by the seed."""
        if manifests:
            start_cluster(plane)
            self.resumable = ResumableRun(plane, [*apply_phases(plane, manifests, namespace), RUN_TO_REST])
            self.reference_run = plane.fork()
            self.applied = apply_manifests(self.reference_run, manifests, namespace, wait=True)
            self._ties_on_loading = 0
            self.before = SteadyState(plane.fork())
            run_to_rest(self.before.plane)
        else:
            self.resumable = ResumableRun(plane, [RunPhase(start_cluster, clock.settle), RUN_TO_REST])
            self.reference_run = plane.fork()
            start_cluster(self.reference_run)
            self._ties_on_loading = len(self.reference_run.chooser.made)
        self._applied_at = self.reference_run.now
        run_to_rest(self.reference_run)
        self.missing_before = missing_pods(self.before.plane) if self.before else {}
        self.exploration = Exploration()

    @cached_property
    def written(self) -> dict[Ref, list[Pod]]:
        """The workloads whose pods the reference run wrote, with each pod as each write left it."""
        store, found = self.reference_run.store, dict[Ref, list[Pod]]()
        for pod in pods_in(self.reference_run.log):
            found.setdefault(workload_of(store, pod), []).append(pod)
        return found

    @cached_property
    def rolling(self) -> list[Ref]:
        """The workloads whose rollout the manifests start or, with none, whose rollout the dump has under way."""
        return list(filter(self._rolls, self.applied if self.before else SteadyState(self.reference_run).workloads))

    def _rolls(self, ref: Ref) -> bool:
        store = self.reference_run.store
        workload, earlier = store.find(*ref), self.resumable.start.store.find(*ref)
        if self.before and (progress := rollout_progress(self.reference_run, workload)):
            old_pods = {pod.uid for pod in self.before.workloads.get(ref, ())}
            replaced = any(pod.uid in old_pods and not pod.active for pod in self.written.get(ref, ()))
            return ref in self.written and (progress.has_old_pods or replaced)
        if not isinstance(workload, Rollable) or why_no_rollout(workload) or not self.covers(ref):
            return False
        if not self.before:
            return rollout_status(workload).has_old_pods
        if not isinstance(earlier, Workload) or earlier.spec.template.digest == workload.spec.template.digest:
            return False
        old = set(map(_revision, self.before.workloads.get(ref, ())))
        new = [pod for pod in self.written.get(ref, ()) if _revision(pod) not in old]
        # A model of placement cannot tell whether a change cures pods that were crashing.
        if new and kubelet.readiness_key(store, new[0]) in self.reference_run.dump_info.never_ready:
            return False
        return rollout_status(workload).has_old_pods or bool(old and new)

    def failures(self, final: FinalState) -> Failures:
        """Return the failures of one final state that the cluster did not have before."""
        missing, found = missing_pods(final.plane, final.pods), Failures()
        for ref, now in missing.items():
            if self.covers(ref) and (ref not in self.missing_before or now.pods > self.missing_before[ref].pods):
                found["missing", ref] = now.message
        for ref, reason in FAILED_HOOKS(final.plane).items():
            found.setdefault(("missing", ref), reason)
        for ref in self.rolling:
            found |= rollout_failures(final.plane, ref, missing)
        return found

    def explore(self, budget: SearchBudget, progress: Callable[[int], None], *, spreads: bool) -> None:
        """Search the run's ties. With `spreads`, also look for rollouts that end outside their spread constraints."""

        def enough(found: Exploration) -> bool:
            """Return True once every workload has been seen both with and without missing pods."""
            return not self.rolling and all(
                ("missing", ref) in found.counterexamples and not found.always("missing", ref) for ref in self.written
            )

        self.exploration = explore(
            self.resumable,
            self.reference_run,
            self.failures,
            budget,
            spreads=self.rolling if spreads else (),
            enough=enough,
            progress=progress,
        )

    def replay(self, choices: Sequence[str]) -> ControlPlane:
        """Return the end of the run with these choices. It may be shared, so fork it to change it."""
        if list(choices) == self.reference_run.chooser.made:
            return self.reference_run
        return self.resumable.run(choices)

    @cached_property
    def steady_state(self) -> SteadyState:
        """The best final state that was seen, so that one unlucky tie is not reported again by every rule."""
        plane = self.replay(self.exploration.best_choices) if self.before else self.reference_run
        choices, plane = plane.chooser.made[self._ties_on_loading :], plane.fork()
        steps = rest_and_wait(plane, self._applied_at)
        return SteadyState(plane, steps, choices + plane.chooser.made)

    def _named_workloads(self) -> Iterator[Ref]:
        """Yield the workloads that the manifests define, and those that their other objects select or configure."""
        plane, store = self.steady_state.plane, self.steady_state.plane.store
        for ref in self.applied:
            obj = store.find(*ref)
            if obj is None:
                if ref.kind in (Job.KIND, Pod.KIND) or ("missing", ref) in self.exploration.counterexamples:
                    yield ref
            elif isinstance(obj, Workload | CronJob | Pod) or ref in self.steady_state.workloads:
                yield workload_of(store, obj)
            elif isinstance(obj, policies.PodDisruptionBudget):
                yield from (workload_of(store, pod) for pod in store.select(obj.namespace, obj.spec.requirements))
            elif isinstance(obj, policies.HorizontalPodAutoscaler) and (target := target_of(plane, obj)):
                yield workload_of(store, target)
        for descheduler in INSTALLED(plane).values():
            if descheduler.workload and descheduler.config_map in self.applied:
                yield descheduler.workload

    @cached_property
    def scope(self) -> ChangeScope | None:
        """What the manifests can affect. None if there are none."""
        return ChangeScope(self.before, self.steady_state, self.applied, self.written) if self.before else None

    def covers(self, ref: Ref) -> bool:
        """Return False for a workload that `-n` leaves out, as it does if there are no manifests."""
        return not self._only_namespace or ref.namespace == self._only_namespace

    @cached_property
    def subjects(self) -> list[Ref]:
        """The workloads that every rule checks: those that the manifests bear on or, with none, all."""
        store, workloads = self.steady_state.plane.store, self.steady_state.workloads
        if not self.scope:
            return list(filter(self.covers, workloads))
        found = list(self._named_workloads())
        if not found:  # otherwise the workloads under a policy are checked as neighbours
            namespaces = {ref.namespace for ref in self.applied if isinstance(store.find(*ref), _POLICIES)}
            if self.scope.changed_pools:
                namespaces.add("")
            found += (ref for ref in workloads if not namespaces.isdisjoint(("", ref.namespace)))
        found += (ref for _, ref in self.exploration.counterexamples)
        if not self.scope.is_empty:
            found += (ref for ref, pods in self.written.items() if ref in workloads and any(pod.node for pod in pods))
        return list(dict.fromkeys(found))

    @cached_property
    def affected(self) -> dict[Ref, None]:
        """The subjects, and then the neighbours that the manifests can affect, as an ordered set."""
        return dict.fromkeys([*self.subjects, *(self.scope.neighbours() if self.scope else ())])
