"""Validates Pods, and the pod templates of workloads."""

from podplan.admission.refusals import FieldErrors
from podplan.admission.validation import dns, host, placement, resources
from podplan.admission.validation.containers import check_containers
from podplan.admission.validation.metadata import check_labels, check_labels_and_annotations
from podplan.admission.validation.security_context import check_security_context
from podplan.admission.validation.volumes import check_volumes
from podplan.model import names
from podplan.model.documents import Json
from podplan.model.pods import DELETION_COST, MIRROR

PREEMPTION_POLICIES = ("PreemptLowerPriority", "Never")
_DNS_POLICIES = ("ClusterFirstWithHostNet", "ClusterFirst", "Default", "None")
_NAME_RULES: dict[str, names.NameRule] = {
    "serviceAccountName": names.subdomain,
    "nodeName": names.subdomain,
    "hostname": names.dns_label,
    "subdomain": names.dns_label,
    "priorityClassName": names.subdomain,
    "runtimeClassName": names.subdomain,
}


def check_pod(pod: Json, old: Json | None, errors: FieldErrors) -> None:
    spec = pod["spec"]
    if annotations := pod["metadata"].get("annotations"):
        _check_deletion_cost(annotations, "metadata.annotations", errors)
        if MIRROR in annotations and "nodeName" not in spec:
            rule = "must set spec.nodeName if mirror pod annotation is set"
            errors.invalid(f"metadata.annotations[{MIRROR}]", annotations[MIRROR], rule)
    _check_spec(spec, "spec", errors)
    for field in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(field, ())):
            if (image := container.get("image", "")) != image.strip():
                errors.invalid(f"spec.{field}[{index}].image", image, "must not have leading or trailing whitespace")
    if old is not None:
        from podplan.admission.validation.pod_updates import check_pod_update

        check_pod_update(spec, old["spec"], errors)
        return
    if "ephemeralContainers" in spec:
        errors.forbidden("spec.ephemeralContainers", "cannot be set on create")
    if "schedulingGates" in spec and "nodeName" in spec:
        errors.forbidden("spec.nodeName", "cannot be set until all schedulingGates have been cleared")


def check_template(template: Json, path: str, errors: FieldErrors) -> None:
    check_labels_and_annotations(template["metadata"], path, errors)
    _check_deletion_cost(template["metadata"].get("annotations", {}), f"{path}.annotations", errors)
    _check_spec(template["spec"], f"{path}.spec", errors)
    if "ephemeralContainers" in template["spec"]:
        errors.forbidden(f"{path}.spec.ephemeralContainers", "ephemeral containers not allowed in pod template")


def _check_deletion_cost(annotations: dict[str, str], path: str, errors: FieldErrors) -> None:
    cost = annotations.get(DELETION_COST)
    if cost is None:
        return
    digits = cost.removeprefix("-")
    is_number = digits.isascii() and digits.isdigit() and len(digits) < 20 and (cost == "0" or cost[0] != "0")
    if not is_number or not -(2**31) <= int(cost) < 2**31:
        errors.invalid(f"{path}[{DELETION_COST}]", cost, "must be a 32bit integer")


def _check_spec(spec: Json, path: str, errors: FieldErrors) -> None:
    volumes = check_volumes(spec["volumes"], f"{path}.volumes", errors) if "volumes" in spec else {}
    check_containers(spec, volumes, path, errors)
    if "resources" in spec:
        resources.check_pod_level(spec, path, errors)
    if context := spec.get("securityContext"):
        check_security_context(context, f"{path}.securityContext", errors)
    host.check_host_namespaces(spec, path, errors)
    errors.check_choice(f"{path}.restartPolicy", spec["restartPolicy"], ("Always", "OnFailure", "Never"))
    if spec["dnsPolicy"] not in _DNS_POLICIES:
        errors.unsupported(f"{path}.dnsPolicy", spec["dnsPolicy"], _DNS_POLICIES)
    elif spec["dnsPolicy"] == "None" and "dnsConfig" not in spec:
        errors.required(f"{path}.dnsConfig", "must provide `dnsConfig` when `dnsPolicy` is None")
    if "nodeSelector" in spec:
        check_labels(spec["nodeSelector"], f"{path}.nodeSelector", errors)
    if "affinity" in spec:
        placement.check_affinity(spec["affinity"], f"{path}.affinity", errors)
    if "dnsConfig" in spec:
        dns.check_dns_config(spec, f"{path}.dnsConfig", errors)
    for index, gate in enumerate(spec.get("readinessGates", ())):
        condition = gate["conditionType"]
        errors.invalid(f"{path}.readinessGates[{index}].conditionType", condition, *names.qualified_name(condition))
    if "schedulingGates" in spec:
        _check_gates(spec["schedulingGates"], f"{path}.schedulingGates", errors)
    if "topologySpreadConstraints" in spec:
        placement.check_spread(spec["topologySpreadConstraints"], f"{path}.topologySpreadConstraints", errors)
    for field, rule in _NAME_RULES.items():
        if field in spec:
            errors.invalid(f"{path}.{field}", spec[field], *rule(spec[field]))
    if "activeDeadlineSeconds" in spec:
        seconds = spec["activeDeadlineSeconds"]
        errors.invalid(f"{path}.activeDeadlineSeconds", seconds, *names.between(seconds, 1, 2**31 - 1))
    if "tolerations" in spec:
        placement.check_tolerations(spec["tolerations"], f"{path}.tolerations", errors)
    if "hostAliases" in spec:
        dns.check_host_aliases(spec["hostAliases"], f"{path}.hostAliases", errors)
    if "preemptionPolicy" in spec:
        errors.check_stated_choice(f"{path}.preemptionPolicy", spec["preemptionPolicy"], PREEMPTION_POLICIES)
    if "overhead" in spec:
        resources.check_requirements({"limits": spec["overhead"]}, f"{path}.overhead", errors)
    if "os" in spec:
        host.check_os(spec, path, errors)


def _check_gates(gates: list[Json], path: str, errors: FieldErrors) -> None:
    seen: set[str] = set()
    for index, name in enumerate(gate["name"] for gate in gates):
        errors.invalid(f"{path}[{index}]", name, *names.qualified_name(name))
        errors.check_unique(f"{path}[{index}]", name, seen)
