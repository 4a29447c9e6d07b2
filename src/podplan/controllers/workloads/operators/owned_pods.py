"""Creates, replaces and deletes the pods that an operator makes itself, with no StatefulSet or Job between."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain

from podplan.admission.write import admit_copy, admit_template
from podplan.apiserver import writes
from podplan.cluster.observed import additions
from podplan.cluster.owners import owned_metadata
from podplan.cluster.plane import ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.rendering import render
from podplan.cluster.store import Store
from podplan.cluster.workqueue import Sync
from podplan.controllers.workloads import pod_control, templates
from podplan.controllers.workloads.operators import pod_templates
from podplan.controllers.workloads.operators.adapter import PodSet
from podplan.controllers.workloads.operators.desired import REVISION, Desired, namespace_of, revision_of
from podplan.controllers.workloads.operators.state import PODS_CREATED
from podplan.controllers.workloads.statefulset import ordinal_of
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.pods import Pod
from podplan.model.storage import PersistentVolumeClaim
from podplan.model.workloads import Template

_POD_SET = "podplan.dev/pod-set"


def _pods_of(store: Store, resource: Object) -> list[Pod]:
    """Return a resource's own pods and theirs, as a Spark driver owns its executors."""
    own = store.pods_of(resource).values()
    return [*own, *(child for pod in own for child in store.pods_of(pod).values())]


def _set_of(pod: Pod, pod_sets: Mapping[str, PodSet]) -> str | None:
    """Return the name of the one set that a pod belongs to, if any."""
    if (name := pod.metadata.annotations.get(_POD_SET)) in pod_sets:
        return name
    own = [each for each in pod_sets.values() if each.kind == "Pod"]
    named = (each for each in own if pod.name in each.pod_names)
    selecting = (each for each in own if each.selector is not None and each.selector.items() <= pod.labels.items())
    return next((each.name for each in chain(named, selecting)), None)


def _by_set(store: Store, resource: Object, pod_sets: Mapping[str, PodSet]) -> defaultdict[str | None, list[Pod]]:
    """Return a resource's pods by the name of their set. Those that belong to none are under None."""
    groups = defaultdict[str | None, list[Pod]](list)
    for pod in _pods_of(store, resource):
        groups[_set_of(pod, pod_sets)].append(pod)
    return groups


class _SetSync:
    """One sync of one set of pods. `before` is the set as the dump's resource asked for it, and `in_dump` its pods."""

    def __init__(
        self,
        plane: ControlPlane,
        resource: Object,
        pod_set: PodSet,
        before: PodSet | None,
        in_dump: list[Pod],
        retry: Sync,
    ) -> None:
        self._plane, self._resource, self._set, self._retry = plane, resource, pod_set, retry
        self._template_before = before.template if before else {}
        self._in_dump = {pod.name: pod for pod in in_dump}

    @cached_property
    def _revision(self) -> str:
        return revision_of(self._set.template)

    def run(self, pods: list[Pod], wanted: int) -> bool:
        """Bring the set from these pods to as many as are wanted. Return False if a creation was refused."""
        plane, pod_set = self._plane, self._set
        names = self._names(wanted)
        active = [pod for pod in pods if pod.active]
        if pod_set.pod_names:
            surplus = [pod for pod in active if pod.name not in names]
        else:
            surplus = sorted(active, key=lambda pod: not pod.status.ready)[wanted:]
        self._delete(surplus, WriteReason.SCALED_DOWN)
        if not surplus:
            self._delete(self._to_update(active, wanted), WriteReason.ROLLOUT)
        if pod_set.max_replacements is None:
            self._delete([pod for pod in pods if pod.finished and not pod.terminating], WriteReason.RECREATED)
        missing = self._missing(pods, names, wanted)
        if missing and pod_set.max_replacements is not None:
            key = self._resource.uid, pod_set.name, self._revision
            created = PODS_CREATED(plane).get(key, 0 if self._is_changed else len(self._in_dump))
            allowed = max(wanted + pod_set.max_replacements - created, 0)
            missing = missing[:allowed]
            PODS_CREATED(plane)[key] = created + len(missing)
        return all(self._create(name) for name in missing)

    @property
    def _is_changed(self) -> bool:
        """True if the set's template is no longer the one that the dump's resource asked for."""
        return self._template_before != self._set.template

    def _names(self, wanted: int) -> list[str]:
        """Return the fixed names of the pods. Those in the dump come first, as they have their volumes."""
        if not self._set.pod_names:
            return []
        in_dump = (pod.name for pod in sorted(self._in_dump.values(), key=ordinal_of))
        return list(dict.fromkeys((*in_dump, *self._set.pod_names)))[:wanted]

    def _missing(self, pods: Sequence[Pod], names: Sequence[str], wanted: int) -> list[str]:
        """Return a name for each pod to create, which is empty if it is to be generated."""
        if self._set.pod_names:
            return [name for name in names if not self._plane.store.get(Pod, namespace_of(self._resource), name)]
        present = [pod for pod in pods if pod.active or not self._set.replaces_terminating]
        return [""] * (wanted - len(present))

    def _delete(self, pods: Sequence[Pod], reason: WriteReason) -> None:
        for pod in pods:
            pod_control.delete_pod(self._plane, self._resource, pod, reason)

    def _is_outdated(self, pod: Pod) -> bool:
        """Return True if a pod would be made differently now. One from the dump has no revision to compare."""
        if revision := pod.metadata.annotations.get(REVISION):
            return revision != self._revision
        if not self._is_changed:
            return False
        real = self._template_of(pod)
        return Template.of(real).digest != Template.of(self._changed(real)).digest

    def _to_update(self, active: list[Pod], wanted: int) -> list[Pod]:
        """Return the pods to replace now because the template has changed."""
        if self._set.update == "OnDelete":
            return []
        outdated = [pod for pod in active if self._is_outdated(pod)]
        if self._set.update == "Recreate":
            return outdated
        if sum(pod.status.ready for pod in active) >= wanted:
            return sorted(outdated, key=ordinal_of)[-1:]
        return [pod for pod in outdated if not pod.node]

    def _template_of(self, pod: Pod) -> Json:
        copied = self._plane.behaviours.topology_labels_copied_to_pods
        return templates.from_pod(render(self._plane, pod), self._resource.kind, topology_copied=copied)

    def _changed(self, real: Json) -> Json:
        """Return the template of a pod in the dump, with the changes that the resource has had since."""
        return pod_templates.with_change(real, self._template_before, self._set.template)

    def _create_claims(self, pod_name: str) -> None:
        namespace = namespace_of(self._resource)
        for claim in self._set.claims:
            metadata = owned_metadata(self._resource, claim.name_for(pod_name)) | {"namespace": namespace}
            if not self._plane.store.get(PersistentVolumeClaim, namespace, metadata["name"]):
                document = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata}
                writes.create(self._plane, document | {"spec": claim.spec}, strict=False)

    def _create(self, name: str) -> bool:
        """Create a pod and its claims. An empty name is generated. Return False if the pod was refused."""
        plane, resource = self._plane, self._resource
        if name not in self._in_dump:
            self._create_claims(name)

        def admitted() -> Pod:
            return self._admit(name) if name else self._unnamed_pod

        return pod_control.create_pod(plane, resource, self._retry, admitted, name) is not None

    @cached_property
    def _unnamed_pod(self) -> Pod:
        """The admitted pod that all replicas with generated names share."""
        return self._admit("")

    def _admit(self, name: str) -> Pod:
        """Return a new pod: a copy of the one in the dump that it replaces, or else one made from the template."""
        plane, pod_set = self._plane, self._set
        original = self._in_dump.get(name) if name else next(iter(self._in_dump.values()), None)
        if original:
            template = self._changed(self._template_of(original))
        else:
            template = pod_templates.with_images(pod_set.template)
            volumes = template["spec"].setdefault("volumes", [])
            for claim in pod_set.claims:
                source = {"claimName": claim.name_for(name)}
                volumes.append({"name": claim.volume, "persistentVolumeClaim": source})
        document = pod_control.pod_document(self._resource, Template.of(template))
        metadata = document["metadata"]
        metadata["namespace"], metadata["generateName"] = namespace_of(self._resource), f"{pod_set.name}-"
        metadata["name"] = name or writes.generated_name(metadata["generateName"], "xxxxx")
        metadata["labels"] = metadata.get("labels", {}) | Template.of(pod_set.template).labels
        metadata["labels"] |= dict.fromkeys(pod_set.name_labels, name)
        metadata.setdefault("annotations", {}).update({REVISION: self._revision, _POD_SET: pod_set.name})
        if not original:
            additions.add(plane, self._resource, document)
        pod = writes.decode(plane, admit_copy(document, plane) if original else admit_template(document, plane))
        assert isinstance(pod, Pod)
        return pod


def sync_pods(plane: ControlPlane, resource: Object, now: Desired, before: Desired, retry: Sync) -> int:
    """Give each set its pods, delete those of sets that are gone, and return how many there should be.

    Raise ApiError if a claim is refused.
    """
    pod_sets = {name: each for name, each in now.pod_sets.items() if each.kind == "Pod"}
    in_no_set = _by_set(plane.loaded, resource, pod_sets)[None]
    unexpected = [pod for pod in in_no_set if pod.active and _set_of(pod, before.pod_sets) is None]
    # A pod of the dump that the adapter cannot account for is a set of its own, so it is replaced by a copy.
    pod_sets |= {pod.name: PodSet(pod.name, {}, 1, selector=None, pod_names=[pod.name]) for pod in unexpected}
    in_dump, present = _by_set(plane.loaded, resource, pod_sets), _by_set(plane.store, resource, pod_sets)
    for pod in present[None]:
        if pod.active:
            pod_control.delete_pod(plane, resource, pod, WriteReason.SCALED_DOWN)
    wanted = {name: pod_set.replicas for name, pod_set in pod_sets.items()}
    # A set whose size is unchanged keeps all its pods in the dump. Any that it lacks may be among the unexpected ones.
    for name, pod_set in pod_sets.items():
        if name in before.pod_sets and before.pod_sets[name].replicas == pod_set.replicas:
            seen = sum(pod.active for pod in in_dump[name])
            wanted[name] = seen if unexpected else max(seen, pod_set.replicas)
    for name, pod_set in pod_sets.items():
        awaited = [pod for each in pod_set.after for pod in present[each.name] if pod.active]
        if not all(pod.status.ready for pod in awaited):
            continue
        count = 0 if pod_set.after and not awaited else wanted[name]  # executors go when their driver does
        sync = _SetSync(plane, resource, pod_set, before.pod_sets.get(name), in_dump[name], retry)
        if not sync.run(present[name], count):
            break
    return sum(wanted.values())
