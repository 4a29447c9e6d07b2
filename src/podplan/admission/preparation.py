"""The changes between defaulting and validation: kube-apiserver's `PrepareForCreate` and `PrepareForUpdate`."""

from podplan.admission import containers
from podplan.admission.plugins import storage_class
from podplan.model.documents import Json
from podplan.model.nodes import REGION, ZONE, Node
from podplan.model.podspec import APPARMOR_ANNOTATION
from podplan.model.versions import Behaviours
from podplan.model.view import ClusterView

_JOB_UID = "batch.kubernetes.io/controller-uid"
_APPARMOR_PROFILES = {"unconfined": {"type": "Unconfined"}, "runtime/default": {"type": "RuntimeDefault"}}
_WORKLOAD_KINDS = ("Deployment", "ReplicaSet", "ReplicationController", "DaemonSet", "StatefulSet", "Job", "CronJob")


def prepare(document: Json, sent: Json, old: Json | None, view: ClusterView) -> None:
    """Prepare any object but a pod, in place. `sent` is the document as it was before defaulting."""
    match document["kind"]:
        case "Job" if old is None and not document["spec"]["manualSelector"]:
            _generate_selector(document, inherit_labels=not (sent.get("metadata") or {}).get("labels"))
        case "Namespace":
            finalizers = document["spec"].get("finalizers", [])
            if old is None and "kubernetes" not in finalizers:
                document["spec"]["finalizers"] = [*finalizers, "kubernetes"]
            elif old is not None:
                document["spec"] = old["spec"]
        case "PersistentVolumeClaim" if old is None:
            storage_class.fill_default(document, view)
        case "Service" if old is not None:
            _keep_allocations(document["spec"], old["spec"])
        case "StatefulSet":
            _default_max_unavailable(document, view.behaviours)
    if pod_spec := _pod_spec_in(document):
        _drop_restart_policies(pod_spec, _pod_spec_in(old) if old else None, view.behaviours)


def prepare_pod(pod: Json, old: Json | None, view: ClusterView) -> None:
    """Prepare a pod in place: drop disabled fields, and copy AppArmor annotations and its node's topology labels."""
    spec = pod["spec"]
    _drop_restart_policies(spec, old["spec"] if old else None, view.behaviours)
    if old is None:
        copy_app_armor_annotations(pod)
    if "nodeName" in spec and old is None and view.behaviours.topology_labels_copied_to_pods:
        node = view.get(Node, "", spec["nodeName"])
        if node and (topology := {key: node.labels[key] for key in (ZONE, REGION) if key in node.labels}):
            pod["metadata"].setdefault("labels", {}).update(topology)


def copy_app_armor_annotations(pod: Json) -> None:
    """Give a container the AppArmor profile that its annotation names, unless it has one or inherits the same."""
    spec = pod["spec"]
    if "annotations" not in pod["metadata"] or spec.get("os", {}).get("name") == "windows":
        return
    inherited = spec.get("securityContext", {}).get("appArmorProfile")
    for container in containers.all_containers(spec):
        annotation = pod["metadata"]["annotations"].get(APPARMOR_ANNOTATION + container.get("name", ""), "")
        profile = _APPARMOR_PROFILES.get(annotation)
        if annotation.startswith("localhost/"):
            profile = {"type": "Localhost", "localhostProfile": annotation.removeprefix("localhost/")}
        if profile and profile != inherited:
            container.setdefault("securityContext", {}).setdefault("appArmorProfile", dict(profile))


def template_in(document: Json) -> Json | None:
    """Return the pod template of a built-in workload that has its defaults."""
    if document["kind"] not in _WORKLOAD_KINDS:
        return None
    spec = document["spec"]["jobTemplate"]["spec"] if document["kind"] == "CronJob" else document["spec"]
    template: Json | None = spec.get("template")
    return template


def _pod_spec_in(document: Json) -> Json | None:
    template = template_in(document)
    return template["spec"] if template else None


def _with_own_restart_policy(spec: Json) -> list[Json]:
    """Return the containers that have a `restartPolicy` and are not sidecars."""
    regular = [container for container in spec.get("containers", ()) if "restartPolicy" in container]
    return regular + [one for one in spec.get("initContainers", ()) if one.get("restartPolicy", "Always") != "Always"]


def _drop_restart_policies(spec: Json, old: Json | None, behaviours: Behaviours) -> None:
    """Remove the restart policies that need a feature gate, unless `old` has one: then its cluster has the gate on."""
    if not behaviours.container_restart_rules and not (old and _with_own_restart_policy(old)):
        for container in _with_own_restart_policy(spec):
            del container["restartPolicy"]


def _generate_selector(job: Json, *, inherit_labels: bool) -> None:
    """Give a Job the selector and template labels that tie its pods to its UID."""
    metadata, spec = job["metadata"], job["spec"]
    name, uid = metadata.get("name", ""), metadata.get("uid", "")
    generated = {"job-name": name, "batch.kubernetes.io/job-name": name, "controller-uid": uid, _JOB_UID: uid}
    labels = generated | spec["template"]["metadata"].get("labels", {})
    spec["template"]["metadata"]["labels"] = labels
    spec.setdefault("selector", {}).setdefault("matchLabels", {}).setdefault(_JOB_UID, uid)
    if inherit_labels:
        metadata["labels"] = labels.copy()


def _keep_allocations(spec: Json, old: Json) -> None:
    """Carry a Service's cluster IPs and node ports over an update that does not state them."""
    if spec["type"] != "ExternalName":
        for field in ("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"):
            if field in old:
                spec.setdefault(field, old[field])
    allocated = {port.get("name"): port["nodePort"] for port in old.get("ports", ()) if "nodePort" in port}
    for port in spec.get("ports", ()):
        if spec["type"] in ("NodePort", "LoadBalancer") and port.get("name") in allocated:
            port.setdefault("nodePort", allocated[port.get("name")])
        elif port.get("nodePort") in allocated.values() and spec["type"] == "ClusterIP":
            del port["nodePort"]


def _default_max_unavailable(stateful_set: Json, behaviours: Behaviours) -> None:
    strategy = stateful_set["spec"]["updateStrategy"]
    if behaviours.stateful_set_max_unavailable and strategy["type"] == "RollingUpdate" and "rollingUpdate" in strategy:
        strategy["rollingUpdate"].setdefault("maxUnavailable", 1)
