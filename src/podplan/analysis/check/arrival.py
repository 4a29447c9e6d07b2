"""The coming of the manifests or, with none, of whatever the dump still lacks: every way in which it can end."""

from collections.abc import Callable, Sequence
from functools import cached_property

from podplan.analysis import change
from podplan.analysis.check import symptoms
from podplan.analysis.check.course import RUN_OUT, Course, Stage, applying, run_out
from podplan.analysis.check.exploring import Ailments, Exploration, explore
from podplan.analysis.check.scene import Scene, take, waited
from podplan.analysis.check.search import Ending
from podplan.analysis.check.states import pods_in
from podplan.analysis.placement import active_pods
from podplan.cluster import clock
from podplan.cluster.controllers import kubelet
from podplan.cluster.manifests import apply_manifests
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.production.scalers import target_of
from podplan.cluster.store import Ref
from podplan.intake.manifests import Manifest
from podplan.model import policies
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.workloads import REVISION_HASH, TEMPLATE_HASH, CronJob, Job, Workload
from podplan.verbs.shell import kubectl

_POLICIES = (Node, policies.ResourceQuota, policies.LimitRange, policies.PriorityClass, policies.RuntimeClass)


def _revision(pod: Pod) -> str | None:
    return pod.labels.get(TEMPLATE_HASH) or pod.labels.get(REVISION_HASH)


class Arrival:
    def __init__(self, plane: ControlPlane, manifests: Sequence[Manifest], namespace: str | None) -> None:
        """`plane` has just been loaded. Raises InputError."""
        self.applied: dict[Ref, Manifest] = {}
        self.before: Scene | None = None
        if manifests:
            change.bring_up(plane)
            self.course = Course(plane, [*applying(plane, manifests, namespace), RUN_OUT])
            self.witness = plane.fork()
            clock.run_until(self.witness, plane.after(1))
            self.applied = apply_manifests(self.witness, manifests, namespace)
            self._settled_at, self._loading_ties = self.witness.now, 0
            run_out(earlier := plane.fork())
            self.before = Scene(earlier)
        else:
            self.course = Course(plane, [Stage(change.bring_up, clock.settle), RUN_OUT])
            change.bring_up(witness := plane.fork())
            self.witness, self._settled_at, self._loading_ties = witness, witness.now, len(witness.chooser.made)
        run_out(self.witness)
        self.stranded_before = symptoms.stranded(self.before.plane) if self.before else {}
        self.exploration = Exploration()

    @cached_property
    def busy(self) -> dict[Ref, list[Pod]]:
        """By workload, its pods as each write left them."""
        store, found = self.witness.store, dict[Ref, list[Pod]]()
        for pod in pods_in(self.witness.log):
            found.setdefault(workload_of(store, pod), []).append(pod)
        return found

    @cached_property
    def hooks(self) -> list[Ref]:
        """The Jobs and pods that Helm deletes once they have run. They need a node, but outlive no drain or failure."""
        runners = (ref for ref in self.applied if ref.kind in (Job.KIND, Pod.KIND))
        return [ref for ref in runners if self.applied[ref].is_passing_hook]

    @cached_property
    def rolling(self) -> list[Ref]:
        """The workloads whose rollout the manifests start or, with none, that the dump has under way."""
        return list(filter(self._rolls, self.applied if self.before else Scene(self.witness).workloads))

    def _rolls(self, ref: Ref) -> bool:
        store = self.witness.store
        workload, earlier = store.find(*ref), self.course.start.store.find(*ref)
        if not isinstance(workload, symptoms.Rolling) or symptoms.held_back(workload):
            return False
        if not self.before:
            return symptoms.has_old_pods(workload)
        if not isinstance(earlier, Workload) or earlier.spec.template.digest == workload.spec.template.digest:
            return False
        old = set(map(_revision, self.before.workloads.get(ref, ())))
        new = [pod for pod in self.busy.get(ref, ()) if _revision(pod) not in old]
        # Whether a change cures pods that were crashing is beyond a model of placement.
        if any(kubelet.ailment(store, pod) in self.witness.recorded.never_ready for pod in new[:1]):
            return False
        return symptoms.has_old_pods(workload) or bool(old and new)

    def ailments(self, ending: Ending) -> Ailments:
        stranded = symptoms.stranded(ending.plane, ending.pods)
        found: Ailments = {
            ("stranded", ref): why
            for ref, (count, why) in stranded.items()
            if count > self.stranded_before.get(ref, (0, ""))[0]
        }
        for ref in self.rolling:
            if ailing := symptoms.rollout_ailment(ending.plane, ref, stranded.get(ref)):
                found[ailing[0], ref] = ailing[1]
        return found

    def explore(self, budget: int, progress: Callable[[int], None], *, spreads: bool) -> None:
        def enough(found: Exploration) -> bool:
            sometimes = (("stranded", r) in found.sightings and not found.always("stranded", r) for r in self.busy)
            return not self.rolling and all(sometimes)

        self.exploration = explore(
            self.course,
            self.witness,
            self.ailments,
            budget,
            spreads=self.rolling if spreads else (),
            enough=enough,
            progress=progress,
        )

    @cached_property
    def scene(self) -> Scene:
        """The best ending that was seen, so that one unlucky tie is not reported again by every rule."""
        plane, choices = self.witness, self.exploration.mildest
        if self.before and choices != plane.chooser.made:
            plane = self.course.run(choices)
        choices, plane = plane.chooser.made[self._loading_ties :], plane.fork()
        steps = waited(plane, self._settled_at)
        for ref in self.hooks:
            if (hook := plane.store.find(*ref)) and all(pod.node for pod in active_pods(plane, hook)):
                steps.append(kubectl("delete", ref.kind, ref.name, "-n", ref.namespace))
                take(plane, steps[-1])
        return Scene(plane, steps, choices + plane.chooser.made)

    @cached_property
    def subjects(self) -> list[Ref]:
        """The workloads that the manifests bear on or, with none, all."""
        store, workloads = self.scene.plane.store, self.scene.workloads
        if not self.before:
            return list(workloads)
        found: list[Ref] = []
        scopes: set[str] = set()
        for ref in self.applied:
            obj = store.find(*ref)
            if obj is None:
                found += [ref] * (ref.kind in (Job.KIND, Pod.KIND) or ("stranded", ref) in self.exploration.sightings)
            elif isinstance(obj, Workload | CronJob | Pod) or ref in workloads:
                found.append(workload_of(store, obj))
            elif isinstance(obj, policies.PodDisruptionBudget):
                found += (workload_of(store, pod) for pod in store.select(obj.namespace, obj.spec.requirements))
            elif isinstance(obj, policies.HorizontalPodAutoscaler):
                found += (workload_of(store, target) for target in [target_of(self.scene.plane, obj)] if target)
            elif isinstance(obj, _POLICIES):
                scopes.add(ref.namespace)
        if not found:  # otherwise those under a policy are checked as neighbours
            found += (ref for ref in workloads if not scopes.isdisjoint(("", ref.namespace)))
        found += (ref for _, ref in self.exploration.sightings)
        found += (ref for ref, pods in self.busy.items() if ref in workloads and any(pod.node for pod in pods))
        return list(dict.fromkeys(found))
