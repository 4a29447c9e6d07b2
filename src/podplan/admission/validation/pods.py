"""Pods, and the pod templates of workloads."""

from podplan.admission.refusals import Faults
from podplan.admission.validation import placement, resources
from podplan.admission.validation.containers import check_containers
from podplan.admission.validation.metadata import check_labels, check_labels_and_annotations
from podplan.model import names
from podplan.model.documents import Json

PREEMPTION_POLICIES = ("PreemptLowerPriority", "Never")
_RESTART_POLICIES = ("Always", "OnFailure", "Never")
_DNS_POLICIES = ("ClusterFirstWithHostNet", "ClusterFirst", "Default", "None")
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_MIRROR = "kubernetes.io/config.mirror"
_NAMES: dict[str, names.NameRule] = {
    "serviceAccountName": names.subdomain,
    "nodeName": names.subdomain,
    "hostname": names.dns_label,
    "subdomain": names.dns_label,
    "priorityClassName": names.subdomain,
    "runtimeClassName": names.subdomain,
}
# Where volumes of these kinds say which disk they mean.
_VOLUME_IDENTITIES = {
    "persistentVolumeClaim": "claimName",
    "hostPath": "path",
    "configMap": "name",
    "secret": "secretName",
    "awsElasticBlockStore": "volumeID",
    "gcePersistentDisk": "pdName",
    "iscsi": "iqn",
    "rbd": "image",
    "csi": "driver",
    "ephemeral": "volumeClaimTemplate",
}


def check_pod(pod: Json, old: Json | None, faults: Faults) -> None:
    spec = pod["spec"]
    if annotations := pod["metadata"].get("annotations"):
        _check_deletion_cost(annotations, "metadata.annotations", faults)
        if _MIRROR in annotations and "nodeName" not in spec:
            rule = "must set spec.nodeName if mirror pod annotation is set"
            faults.invalid(f"metadata.annotations[{_MIRROR}]", annotations[_MIRROR], rule)
    _check_spec(spec, "spec", faults)
    for field in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(field, ())):
            if (image := container.get("image", "")) != image.strip():
                faults.invalid(f"spec.{field}[{index}].image", image, "must not have leading or trailing whitespace")
    if old is not None:
        from podplan.admission.validation.pod_updates import check_pod_update

        check_pod_update(spec, old["spec"], faults)
        return
    if "ephemeralContainers" in spec:
        faults.forbidden("spec.ephemeralContainers", "cannot be set on create")
    if "schedulingGates" in spec and "nodeName" in spec:
        faults.forbidden("spec.nodeName", "cannot be set until all schedulingGates have been cleared")


def check_template(template: Json, path: str, faults: Faults) -> None:
    check_labels_and_annotations(template["metadata"], path, faults)
    _check_deletion_cost(template["metadata"].get("annotations", {}), f"{path}.annotations", faults)
    _check_spec(template["spec"], f"{path}.spec", faults)
    if "ephemeralContainers" in template["spec"]:
        faults.forbidden(f"{path}.spec.ephemeralContainers", "ephemeral containers not allowed in pod template")


def _check_deletion_cost(annotations: dict[str, str], path: str, faults: Faults) -> None:
    cost = annotations.get(_DELETION_COST)
    if cost is None:
        return
    digits = cost.removeprefix("-")
    is_number = digits.isascii() and digits.isdigit() and len(digits) < 20 and (cost == "0" or cost[0] != "0")
    if not is_number or not -(2**31) <= int(cost) < 2**31:
        faults.invalid(f"{path}[{_DELETION_COST}]", cost, "must be a 32bit integer")


def _check_spec(spec: Json, path: str, faults: Faults) -> None:
    volumes = _check_volumes(spec["volumes"], f"{path}.volumes", faults) if "volumes" in spec else set()
    check_containers(spec, volumes, path, faults)
    if "resources" in spec:
        resources.check_pod_level(spec, path, faults)
    if "hostNetwork" in spec:
        _check_host_network(spec, path, faults)
    if spec["restartPolicy"] not in _RESTART_POLICIES:
        faults.unsupported(f"{path}.restartPolicy", spec["restartPolicy"], _RESTART_POLICIES)
    if spec["dnsPolicy"] not in _DNS_POLICIES:
        faults.unsupported(f"{path}.dnsPolicy", spec["dnsPolicy"], _DNS_POLICIES)
    elif spec["dnsPolicy"] == "None" and "dnsConfig" not in spec:
        faults.required(f"{path}.dnsConfig", "must provide `dnsConfig` when `dnsPolicy` is None")
    if "nodeSelector" in spec:
        check_labels(spec["nodeSelector"], f"{path}.nodeSelector", faults)
    if "affinity" in spec:
        placement.check_affinity(spec["affinity"], f"{path}.affinity", faults)
    if "schedulingGates" in spec:
        _check_gates(spec["schedulingGates"], f"{path}.schedulingGates", faults)
    if "topologySpreadConstraints" in spec:
        placement.check_spread(spec["topologySpreadConstraints"], f"{path}.topologySpreadConstraints", faults)
    for field, rule in _NAMES.items():
        if field in spec:
            faults.invalid(f"{path}.{field}", spec[field], *rule(spec[field]))
    if "activeDeadlineSeconds" in spec:
        seconds = spec["activeDeadlineSeconds"]
        faults.invalid(f"{path}.activeDeadlineSeconds", seconds, *names.between(seconds, 1, 2**31 - 1))
    if "tolerations" in spec:
        placement.check_tolerations(spec["tolerations"], f"{path}.tolerations", faults)
    if spec.get("preemptionPolicy", "Never") not in PREEMPTION_POLICIES:
        faults.check_stated_choice(f"{path}.preemptionPolicy", spec["preemptionPolicy"], PREEMPTION_POLICIES)
    if "overhead" in spec:
        resources.check_requirements({"limits": spec["overhead"]}, f"{path}.overhead", faults)
    if "os" in spec:
        if spec["os"]["name"]:
            faults.check_choice(f"{path}.os", spec["os"]["name"], ("linux", "windows"))
        else:
            faults.required(f"{path}.os.name")


def _check_volumes(volumes: list[Json], path: str, faults: Faults) -> set[str]:
    """Returns the names of the sound ones, which are all that a container can mount."""
    sound: set[str] = set()
    for index, volume in enumerate(volumes):
        here, name, faults_before = f"{path}[{index}]", volume["name"], len(faults)
        source, *surplus = sorted(volume.keys() - {"name"}, key=lambda key: (key != "emptyDir", key)) or ["emptyDir"]
        for other in surplus:
            faults.forbidden(f"{here}.{other}", "may not specify more than 1 volume type")
        if (identity := _VOLUME_IDENTITIES.get(source)) and not volume[source].get(identity):
            faults.required(f"{here}.{source.replace('gceP', 'p')}.{identity}")  # its name in Go's messages
        elif source == "ephemeral":
            from podplan.admission.validation.storage import check_claim_spec

            claim_path = f"{here}.ephemeral.volumeClaimTemplate.spec"
            check_claim_spec(volume[source]["volumeClaimTemplate"]["spec"], claim_path, faults)
        if name:
            faults.invalid(f"{here}.name", name, *names.dns_label(name))
        else:
            faults.required(f"{here}.name")
        if name in sound:
            faults.duplicate(f"{here}.name", name)
        if len(faults) == faults_before:
            sound.add(name)
    return sound


def _check_host_network(spec: Json, path: str, faults: Faults) -> None:
    if spec.get("hostUsers") is False:
        faults.forbidden(f"{path}.hostNetwork", "when `hostUsers` is false")
    for index, container in enumerate(spec.get("containers", ())):
        for position, port in enumerate(container.get("ports", ())):
            if port.get("hostPort", port["containerPort"]) != port["containerPort"]:
                here = f"{path}.containers[{index}].ports[{position}].hostPort"
                faults.invalid(here, port["hostPort"], "must match `containerPort` when `hostNetwork` is true")


def _check_gates(gates: list[Json], path: str, faults: Faults) -> None:
    seen = set()
    for index, name in enumerate(gate["name"] for gate in gates):
        faults.invalid(f"{path}[{index}]", name, *names.qualified_name(name))
        if name in seen:
            faults.duplicate(f"{path}[{index}]", name)
        seen.add(name)
