"""The coming of the manifests or, with none, of whatever the dump still lacks: every way in which it can end."""

from collections.abc import Callable, Sequence
from functools import cached_property

from podplan.analysis.check import workload_status
from podplan.analysis.check.pods import pods_in
from podplan.analysis.check.search.exploration import Exploration, Failures, explore
from podplan.analysis.check.search.resumable import RUN_TO_REST, ResumableRun, run_to_rest
from podplan.analysis.check.search.tree import FinalState
from podplan.analysis.check.steady_state import SteadyState, take, waited
from podplan.analysis.place import active_pods
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers.nodes import kubelet
from podplan.controllers.workloads.hpa import target_of
from podplan.model import policies
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.rollout import Rollable, rollout_status
from podplan.model.workloads import REVISION_HASH, TEMPLATE_HASH, CronJob, Job, Workload
from podplan.readers.manifests import Manifest
from podplan.simulator import clock
from podplan.simulator.apply import apply_manifests, apply_phases
from podplan.simulator.phases import RunPhase, start_cluster
from podplan.steps.parsing.shell import kubectl

_POLICIES = (Node, policies.ResourceQuota, policies.LimitRange, policies.PriorityClass, policies.RuntimeClass)


def _revision(pod: Pod) -> str | None:
    return pod.labels.get(TEMPLATE_HASH) or pod.labels.get(REVISION_HASH)


class ApplyRun:
    def __init__(self, plane: ControlPlane, manifests: Sequence[Manifest], namespace: str | None) -> None:
        """`plane` has just been loaded. Raises InputError."""
        self.applied: dict[Ref, Manifest] = {}
        self.before: SteadyState | None = None
        if manifests:
            start_cluster(plane)
            self.course = ResumableRun(plane, [*apply_phases(plane, manifests, namespace), RUN_TO_REST])
            self.reference_run = plane.fork()
            self.applied = apply_manifests(self.reference_run, manifests, namespace, wait=True)
            self._settled_at, self._loading_ties = self.reference_run.now, 0
            run_to_rest(earlier := plane.fork())
            self.before = SteadyState(earlier)
        else:
            self.course = ResumableRun(plane, [RunPhase(start_cluster, clock.settle), RUN_TO_REST])
            start_cluster(reference_run := plane.fork())
            self.reference_run, self._settled_at, self._loading_ties = (
                reference_run,
                reference_run.now,
                len(reference_run.chooser.made),
            )
        run_to_rest(self.reference_run)
        self.stranded_before = workload_status.stranded(self.before.plane) if self.before else {}
        self.exploration = Exploration()

    @cached_property
    def busy(self) -> dict[Ref, list[Pod]]:
        """By workload, its pods as each write left them."""
        store, found = self.reference_run.store, dict[Ref, list[Pod]]()
        for pod in pods_in(self.reference_run.log):
            found.setdefault(workload_of(store, pod), []).append(pod)
        return found

    @cached_property
    def hooks(self) -> list[Ref]:
        """The Jobs and pods that Helm deletes once they have run. They need a node, but outlive no drain or failure."""
        runners = (ref for ref in self.applied if ref.kind in (Job.KIND, Pod.KIND))
        return [ref for ref in runners if self.applied[ref].is_deleted_on_success]

    @cached_property
    def rolling(self) -> list[Ref]:
        """The workloads whose rollout the manifests start or, with none, that the dump has under way."""
        return list(filter(self._rolls, self.applied if self.before else SteadyState(self.reference_run).workloads))

    def _rolls(self, ref: Ref) -> bool:
        store = self.reference_run.store
        workload, earlier = store.find(*ref), self.course.start.store.find(*ref)
        if not isinstance(workload, Rollable) or workload_status.held_back(workload):
            return False
        if not self.before:
            return rollout_status(workload).has_old_pods
        if not isinstance(earlier, Workload) or earlier.spec.template.digest == workload.spec.template.digest:
            return False
        old = set(map(_revision, self.before.workloads.get(ref, ())))
        new = [pod for pod in self.busy.get(ref, ()) if _revision(pod) not in old]
        # Whether a change cures pods that were crashing is beyond a model of placement.
        if any(kubelet.readiness_key(store, pod) in self.reference_run.dump_info.never_ready for pod in new[:1]):
            return False
        return rollout_status(workload).has_old_pods or bool(old and new)

    def failures(self, ending: FinalState) -> Failures:
        stranded = workload_status.stranded(ending.plane, ending.pods)
        found: Failures = {
            ("stranded", ref): why
            for ref, (count, why) in stranded.items()
            if count > self.stranded_before.get(ref, (0, ""))[0]
        }
        for ref in self.rolling:
            if failure := workload_status.rollout_failure(ending.plane, ref, stranded.get(ref)):
                found[failure[0], ref] = failure[1]
        return found

    def explore(self, budget: int, progress: Callable[[int], None], *, spreads: bool) -> None:
        def enough(found: Exploration) -> bool:
            sometimes = (
                ("stranded", r) in found.counterexamples and not found.always("stranded", r) for r in self.busy
            )
            return not self.rolling and all(sometimes)

        self.exploration = explore(
            self.course,
            self.reference_run,
            self.failures,
            budget,
            spreads=self.rolling if spreads else (),
            enough=enough,
            progress=progress,
        )

    @cached_property
    def steady_state(self) -> SteadyState:
        """The best ending that was seen, so that one unlucky tie is not reported again by every rule."""
        plane, choices = self.reference_run, self.exploration.best_choices
        if self.before and choices != plane.chooser.made:
            plane = self.course.run(choices)
        choices, plane = plane.chooser.made[self._loading_ties :], plane.fork()
        steps = waited(plane, self._settled_at)
        for ref in self.hooks:
            if (hook := plane.store.find(*ref)) and all(pod.node for pod in active_pods(plane, hook)):
                steps.append(kubectl("delete", ref.kind, ref.name, "-n", ref.namespace))
                take(plane, steps[-1])
        return SteadyState(plane, steps, choices + plane.chooser.made)

    @cached_property
    def subjects(self) -> list[Ref]:
        """The workloads that the manifests bear on or, with none, all."""
        store, workloads = self.steady_state.plane.store, self.steady_state.workloads
        if not self.before:
            return list(workloads)
        found: list[Ref] = []
        scopes: set[str] = set()
        for ref in self.applied:
            obj = store.find(*ref)
            if obj is None:
                found += [ref] * (
                    ref.kind in (Job.KIND, Pod.KIND) or ("stranded", ref) in self.exploration.counterexamples
                )
            elif isinstance(obj, Workload | CronJob | Pod) or ref in workloads:
                found.append(workload_of(store, obj))
            elif isinstance(obj, policies.PodDisruptionBudget):
                found += (workload_of(store, pod) for pod in store.select(obj.namespace, obj.spec.requirements))
            elif isinstance(obj, policies.HorizontalPodAutoscaler):
                found += (workload_of(store, target) for target in [target_of(self.steady_state.plane, obj)] if target)
            elif isinstance(obj, _POLICIES):
                scopes.add(ref.namespace)
        if not found:  # otherwise those under a policy are checked as neighbours
            found += (ref for ref in workloads if not scopes.isdisjoint(("", ref.namespace)))
        found += (ref for _, ref in self.exploration.counterexamples)
        found += (ref for ref, pods in self.busy.items() if ref in workloads and any(pod.node for pod in pods))
        return list(dict.fromkeys(found))
