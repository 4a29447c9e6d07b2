"""What `capacity` counts for an operator's resource, which podplan cannot scale as it scales a Deployment."""

from podplan.analysis.fixes.target import target_of
from podplan.analysis.place import active_pods
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.controllers.workloads.operators import registry
from podplan.controllers.workloads.operators.controller import restarts_with_others
from podplan.model.base import Object
from podplan.model.documents import Json, without
from podplan.model.pods import Pod
from podplan.model.storage import PersistentVolumeClaim
from podplan.model.workloads import StatefulSet


def countable_parts(plane: ControlPlane, resource: Object) -> list[Object]:
    """Return the resource if its pods are alike, or else its StatefulSets. Return none if its pods form groups."""
    pods = active_pods(plane, resource)
    if not pods or restarts_with_others(plane, pods[0]):
        return []
    if resource.group_kind in registry.WITH_EQUAL_PODS:
        return [resource]
    owners = (plane.store.find(*ref) for ref in dict.fromkeys(target_of(plane, pod) for pod in pods))
    return [owner for owner in owners if isinstance(owner, StatefulSet)]


def take_own_claims(plane: ControlPlane, pod: Pod, template: Json) -> list[Json]:
    """Take the claims that are named after a pod out of its template, and return them as volumeClaimTemplates."""
    claim_templates = []
    for volume in list(template["spec"].get("volumes", ())):
        name = volume.get("persistentVolumeClaim", {}).get("claimName", "")
        if pod.name in name and (claim := plane.get(PersistentVolumeClaim, pod.namespace, name)):
            spec = without(render(plane, claim)["spec"], "volumeName", "dataSource", "dataSourceRef")
            claim_templates.append({"metadata": {"name": volume["name"]}, "spec": spec})
            template["spec"]["volumes"].remove(volume)
    return claim_templates
