"""What kube-apiserver adds to an object or takes from it, by its kind, between the defaults and validation."""

from podplan.admission.plugins import storage_class
from podplan.model.documents import Json
from podplan.model.nodes import REGION, ZONE, Node
from podplan.model.versions import Behaviours
from podplan.model.view import ClusterView

_JOB_UID = "batch.kubernetes.io/controller-uid"
_WORKLOADS = ("Deployment", "ReplicaSet", "ReplicationController", "DaemonSet", "StatefulSet", "Job", "CronJob")


def prepare(document: Json, sent: Json, old: Json | None, view: ClusterView) -> None:
    """`sent` is the document before it had defaults."""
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
            _drop_max_unavailable(document, old)
    if pod_spec := _pod_spec_in(document):
        _drop_switched_off(pod_spec, old and _pod_spec_in(old), view.behaviours)


def prepare_pod(pod: Json, old: Json | None, view: ClusterView) -> None:
    spec = pod["spec"]
    _drop_switched_off(spec, old and old["spec"], view.behaviours)
    if "nodeName" in spec and old is None and view.behaviours.topology_labels_copied_to_pods:
        node = view.get(Node, "", spec["nodeName"])
        if node and (topology := {key: node.labels[key] for key in (ZONE, REGION) if key in node.labels}):
            pod["metadata"].setdefault("labels", {}).update(topology)


def _pod_spec_in(document: Json) -> Json | None:
    if document["kind"] not in _WORKLOADS:
        return None
    spec = document["spec"]["jobTemplate"]["spec"] if document["kind"] == "CronJob" else document["spec"]
    return spec["template"]["spec"] if "template" in spec else None


def _switched_off(spec: Json, behaviours: Behaviours) -> list[tuple[Json, str]]:
    """The fields of a pod spec whose feature gates are off, each with the object that holds it."""
    found = [(spec, "resources")] if "resources" in spec and not behaviours.pod_level_resources else []
    if behaviours.unknown_fields_only_warn:  # a version past the schema's may have any of the rest on
        return found
    if "hostnameOverride" in spec:
        found.append((spec, "hostnameOverride"))
    for field in ("containers", "initContainers"):
        for container in spec.get(field, ()):
            if "restartPolicy" in container and (field, container["restartPolicy"]) != ("initContainers", "Always"):
                found.append((container, "restartPolicy"))
            if "restartPolicyRules" in container:
                found.append((container, "restartPolicyRules"))
    return found


def _drop_switched_off(spec: Json, old: Json | None, behaviours: Behaviours) -> None:
    """An object that has such a field already comes from a cluster where the gate is on."""
    if (found := _switched_off(spec, behaviours)) and not (old and _switched_off(old, behaviours)):
        for holder, field in found:
            del holder[field]


def _generate_selector(job: Json, *, inherit_labels: bool) -> None:
    metadata, spec = job["metadata"], job["spec"]
    name, uid = metadata.get("name", ""), metadata.get("uid", "")
    own = {"job-name": name, "batch.kubernetes.io/job-name": name, "controller-uid": uid, _JOB_UID: uid}
    labels = spec["template"]["metadata"]["labels"] = own | spec["template"]["metadata"].get("labels", {})
    spec.setdefault("selector", {}).setdefault("matchLabels", {}).setdefault(_JOB_UID, uid)
    if inherit_labels:
        metadata["labels"] = labels.copy()


def _keep_allocations(spec: Json, old: Json) -> None:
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


def _drop_max_unavailable(stateful_set: Json, old: Json | None) -> None:
    """Its feature gate is off, so only a set that has it already keeps it."""
    if old is None or "maxUnavailable" not in old["spec"]["updateStrategy"].get("rollingUpdate", {}):
        stateful_set["spec"]["updateStrategy"].get("rollingUpdate", {}).pop("maxUnavailable", None)
