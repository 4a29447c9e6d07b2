"""A custom owner's pod template, and what identifies and sizes the ReplicaSet of each revision of it."""

from podplan.admission.write import complete
from podplan.apiserver import writes
from podplan.cluster.choices import encode
from podplan.cluster.plane import ControlPlane
from podplan.model.documents import Json, group_kind
from podplan.model.workloads import CustomWorkload, ReplicaSet, Template, Workload

HASH_LABEL = "podplan.dev/template-hash"


def source_of(plane: ControlPlane, owner: CustomWorkload) -> Workload | None:
    """Return the object that holds the owner's template: the workload in its workloadRef, or else itself."""
    if (reference := owner.spec.workload_ref) is None:
        return owner
    kind = group_kind(reference.api_version or "apps/v1", reference.kind)
    source = plane.store.find(kind, owner.namespace, reference.name)
    return source if isinstance(source, Workload) else None


def template_of(plane: ControlPlane, owner: CustomWorkload) -> Template | None:
    """Return the owner's template, or None if its workloadRef names a workload that is missing."""
    source = source_of(plane, owner)
    return source.spec.template if source else None


def hash_of(template: Template) -> str:
    """Return the value of HASH_LABEL for a template."""
    return encode(int(template.digest, 16), 10)


def defaulted(plane: ControlPlane, template: Template) -> Json:
    """Return a template with its defaults, which the API server fills in for a ReplicaSet and not for a custom kind."""
    pod = complete({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {}, "template": template.document()}, plane)
    completed: Json = template.document() | pod["template"]
    return completed


def scale(plane: ControlPlane, replica_set: ReplicaSet, replicas: int) -> None:
    if replicas != replica_set.spec.replicas:
        writes.scale_replica_set(plane, replica_set, max(replicas, 0), replica_set.metadata.annotations)
