"""Creates, updates and deletes the StatefulSets, Jobs and PodDisruptionBudgets that an operator makes."""

from podplan.apiserver import deletion, writes
from podplan.cluster.owners import inferred, owned_metadata
from podplan.cluster.plane import ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.rendering import render
from podplan.controllers.workloads.job_runs import RUNNING_SECONDS
from podplan.controllers.workloads.operators import pod_templates
from podplan.controllers.workloads.operators.adapter import Dependency, PodSet
from podplan.controllers.workloads.operators.desired import REVISION, Desired, namespace_of, revision_of
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.policies import PodDisruptionBudget
from podplan.model.workloads import Job, StatefulSet, Workload


def _metadata(resource: Object, name: str, revision: str) -> Json:
    return owned_metadata(resource, name) | {"namespace": namespace_of(resource), "annotations": {REVISION: revision}}


def _revision(pod_set: PodSet) -> str:
    return revision_of(pod_set.template, pod_set.replicas, pod_set.spec)


def _is_met(plane: ControlPlane, resource: Object, dependency: Dependency) -> bool:
    """Return True if the Job that a dependency names has reached the state that it asks for."""
    job = plane.store.get(Job, namespace_of(resource), dependency.name)
    if job is None or job.terminating:
        return False
    if job.status.completion_time:
        return True
    ready = plane.store.pod_counts(job)[1] + job.status.succeeded
    return dependency.status == "Ready" and ready >= max(job.requested_pods, 1)


def _sync_job(plane: ControlPlane, resource: Object, pod_set: PodSet, now: Desired) -> None:
    """Create a Job once its dependencies are met. Only `suspend` can change afterwards."""
    job = plane.store.get(Job, namespace_of(resource), pod_set.name)
    if job is None and all(_is_met(plane, resource, each) for each in pod_set.after):
        metadata = _metadata(resource, pod_set.name, _revision(pod_set))
        if any(Dependency(pod_set.name, "Complete") in other.after for other in now.pod_sets.values()):
            metadata["annotations"][RUNNING_SECONDS] = "0"  # or else the pods that come next would never be placed
        spec = pod_set.spec | {"template": pod_templates.with_images(pod_set.template)}
        writes.create(
            plane, {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}, strict=False
        )
    elif job and not job.finished and job.spec.suspend != pod_set.spec["suspend"]:
        writes.patch(plane, job, {"spec": {"suspend": pod_set.spec["suspend"]}})


def _stateful_set_spec(plane: ControlPlane, resource: Object, pod_set: PodSet, before: PodSet | None) -> Json:
    """Return the spec of the StatefulSet in the dump, changed as the resource has changed, or else a new one."""
    loaded = plane.loaded.get(StatefulSet, namespace_of(resource), pod_set.name)
    if loaded is None:
        template = pod_templates.with_images(pod_set.template)
        selector = {"matchLabels": pod_set.selector}
        return pod_set.spec | {"replicas": pod_set.replicas, "selector": selector, "template": template}
    spec: Json = render(plane, loaded)["spec"]
    if before is None or _revision(before) != _revision(pod_set):
        earlier = before.template if before else {}
        spec["template"] = pod_templates.with_change(loaded.spec.template.document(), earlier, pod_set.template)
        if loaded.spec.selector:  # it is immutable
            spec["template"]["metadata"].setdefault("labels", {}).update(loaded.spec.selector.match_labels)
        spec["replicas"] = pod_set.replicas
        spec["updateStrategy"] = pod_set.spec.get("updateStrategy", {})
    return spec


def _sync_stateful_set(plane: ControlPlane, resource: Object, pod_set: PodSet, before: PodSet | None) -> None:
    """Create a set's StatefulSet, or update it if the resource now asks for something else."""
    present, revision = plane.store.get(StatefulSet, namespace_of(resource), pod_set.name), _revision(pod_set)
    as_loaded = _revision(before) if before else ""
    if present and (present.terminating or present.metadata.annotations.get(REVISION, as_loaded) == revision):
        return
    metadata, spec = _metadata(resource, pod_set.name, revision), _stateful_set_spec(plane, resource, pod_set, before)
    if present is None:
        head: Json = {"apiVersion": "apps/v1", "kind": "StatefulSet"}
        writes.create(plane, head | {"metadata": metadata, "spec": spec}, strict=False)
        return
    document = render(plane, present)
    document["metadata"]["annotations"] = present.metadata.annotations | metadata["annotations"]
    if plane.store.owner(present) is None:
        document["metadata"]["ownerReferences"] = metadata["ownerReferences"]
    document["spec"] |= {field: spec.get(field) for field in ("replicas", "template", "updateStrategy")}
    writes.update(plane, present, document, strict=False)


def _has_other_pods(plane: ControlPlane, resource: Object, before: Desired) -> bool:
    """Return True if the dump has pods or workloads of the resource under names that the adapter does not expect."""
    owned = (each for each in plane.loaded.dependents(resource) if each.kind in ("Pod", "StatefulSet", "Job"))
    return any(each.name not in before.pod_sets for each in owned)


def sync_workloads(plane: ControlPlane, resource: Object, now: Desired, before: Desired) -> None:
    """Give each set its StatefulSet or Job, and delete those of sets that are gone. Raise ApiError at a refusal."""
    namespace = namespace_of(resource)
    for each in plane.store.dependents(resource):
        was_wanted = each.name in before.pod_sets or REVISION in each.metadata.annotations
        is_over = each.terminating or (isinstance(each, Job) and each.finished)
        if isinstance(each, Workload) and was_wanted and each.name not in now.pod_sets and not is_over:
            deletion.delete(plane, each, reason=WriteReason.SCALED_DOWN, propagation="Background")
    pod_sets = [each for each in now.pod_sets.values() if each.kind != "Pod"]
    has_other_pods = bool(pod_sets) and _has_other_pods(plane, resource, before)
    for pod_set in pod_sets:
        earlier = before.pod_sets.get(pod_set.name)
        kind = Job if pod_set.kind == "Job" else StatefulSet
        if has_other_pods and earlier == pod_set and not plane.loaded.find(kind.KIND, namespace, pod_set.name):
            continue  # the dump probably has its pods under another name
        if kind is Job:
            _sync_job(plane, resource, pod_set, now)
        else:
            _sync_stateful_set(plane, resource, pod_set, earlier)


def stateful_replicas(plane: ControlPlane, resource: Object, now: Desired) -> int:
    """Return the replicas of the resource's StatefulSets, with those whose owner is one of its pods."""
    names = (name for name, each in now.pod_sets.items() if each.kind == "StatefulSet")
    named = (plane.store.get(StatefulSet, namespace_of(resource), name) for name in names)
    found = (*plane.store.owned(StatefulSet, resource), *filter(None, named))
    return sum({each.name: each.spec.replicas for each in found}.values())


def sync_budgets(plane: ControlPlane, resource: Object, now: Desired, before: Desired) -> None:
    """Create, update and delete the resource's budgets.

    If a dump has the resource and lists budgets, one that it lacks is not created until the resource changes it.
    """
    if inferred(resource) and resource.metadata.generation <= 1:  # its spec is unknown
        return
    namespace = namespace_of(resource)
    in_dump = plane.dump_info.has_pods and not plane.loaded.lacks(resource) and not plane.unknown(PodDisruptionBudget)
    for name in dict.fromkeys((*now.budgets, *before.budgets)):
        spec, present = now.budgets.get(name), plane.store.get(PodDisruptionBudget, namespace, name)
        if spec is None:
            if present:
                deletion.delete(plane, present)
            continue
        revision, as_loaded = revision_of(spec), revision_of(before.budgets.get(name))
        if present is None and in_dump and revision == as_loaded:
            continue
        metadata = _metadata(resource, name, revision)
        document = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}
        if present is None:
            writes.create(plane, document, strict=False)
        elif present.metadata.annotations.get(REVISION, as_loaded) != revision:
            writes.update(plane, present, document, strict=False)
