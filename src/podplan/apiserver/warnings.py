"""The warnings that kube-apiserver sends with its reply to a write. All are the PodSecurity plugin's."""

from collections import defaultdict

from podplan.admission.plugins import pod_security
from podplan.admission.preparation import template_in
from podplan.admission.write import complete
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.model import schema
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.pods import Pod
from podplan.model.policies import Namespace
from podplan.model.words import counted

_MAY_BE_REFUSED = (
    "the dump has no namespaces, so their Pod Security levels are unknown: the baseline level would refuse these pods"
)


def _about_existing_pods(plane: ControlPlane, old: Namespace, new: Namespace) -> list[str]:
    """Return the warnings about the pods that violate a namespace's new, stricter policy. They keep running."""
    policy = pod_security.enforced(new.labels)
    if not pod_security.is_stricter(policy, pod_security.enforced(old.labels)):
        return []
    names_by_reasons = defaultdict(list)
    for pod in plane.store.all(Pod, new.name):
        stored = render(plane, pod)
        completed = complete(stored, plane)
        if completed is not stored and (violations := policy.violations(completed, plane)):
            names_by_reasons[", ".join(violation.reason for violation in violations)].append(pod.name)
    if not names_by_reasons:
        return []
    lines = []
    for reasons, names in names_by_reasons.items():
        others = f" (and {counted(len(names) - 1, 'other pod')})" if len(names) > 1 else ""
        lines.append(f"{min(names)}{others}: {reasons}")
    heading = f'existing pods in namespace "{new.name}" violate the new PodSecurity enforce level "{policy}"'
    return [heading, *sorted(lines)]


def _note_unknown_namespace(plane: ControlPlane, obj: Object, pod: Json) -> None:
    namespace = plane.store.get(Namespace, "", obj.namespace)
    unknown = plane.unknown(Namespace) and namespace and pod_security.ENFORCE not in namespace.labels
    if unknown and pod_security.Policy("baseline").violations(pod, plane):
        plane.warnings.add(_MAY_BE_REFUSED, f"{obj.kind}/{obj.name}")


def for_write(plane: ControlPlane, old: Object | None, new: Object, document: Json) -> list[str]:
    """Return the warnings for a create or an update. `document` is `new` as it was admitted."""
    if isinstance(new, Namespace):
        return _about_existing_pods(plane, old, new) if isinstance(old, Namespace) else []
    if schema.resource_for(new.api_version, new.kind) is None:
        return []
    pod = document if isinstance(new, Pod) else template_in(document)
    if pod is None or (isinstance(old, Pod) and not pod_security.changes_images(pod, render(plane, old))):
        return []
    _note_unknown_namespace(plane, new, pod)
    warning = pod_security.warning(pod, new.namespace, plane)
    return [warning] if warning else []


def record(plane: ControlPlane, old: Object | None, new: Object, document: Json) -> None:
    """Add a write's warnings to the answer's. What a controller makes has been warned of in its owner."""
    if new.metadata.controller is None:
        for warning in for_write(plane, old, new, document):
            plane.warnings.add(warning, f"{new.kind}/{new.name}")
