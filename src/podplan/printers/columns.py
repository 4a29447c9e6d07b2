"""The columns of each kind but Pod, after NAME. A heading that starts with `+` is shown only by `-o wide`."""

from collections.abc import Callable
from datetime import datetime

from podplan.model.documents import Json, group_kind
from podplan.model.paths import at, every, text
from podplan.printers.cells import NONE, age, joined, labels_text, parse_time, selector_text

CellGetter = Callable[[Json, datetime], object]
"""Computes a cell from an object's document and the cluster's time."""
Columns = dict[str, CellGetter]

_UNSET, _UNKNOWN = "<unset>", "<unknown>"
_MODES = {"ReadWriteOnce": "RWO", "ReadOnlyMany": "ROX", "ReadWriteMany": "RWX", "ReadWriteOncePod": "RWOP"}
_ROLE = "node-role.kubernetes.io/"


def _of(compute: Callable[[Json], object]) -> CellGetter:
    """Return a getter for a cell that does not depend on the time."""
    return lambda document, _: compute(document)


def _text(path: str, default: str = "") -> CellGetter:
    return _of(lambda document: text(document, path, default))


def _number(path: str) -> CellGetter:
    return _of(lambda document: at(document, path, 0))


def _count(*paths: str) -> CellGetter:
    return _of(lambda document: sum(len(at(document, path, ())) for path in paths))


def _list(path: str, default: str = NONE, between: str = ",", most: int | None = None) -> CellGetter:
    return _of(lambda document: joined(every(document, path), default, between=between, most=most))


def _pair(first: str, second: str) -> CellGetter:
    return _of(lambda document: f"{at(document, first, 0)}/{at(document, second, 0)}")


def _since(*paths: str, default: str = _UNKNOWN) -> CellGetter:
    """Return a getter for the age of the first of these timestamps that is set."""
    return lambda document, now: age(next(filter(None, (at(document, path) for path in paths)), None), now, default)


def _selector(path: str) -> CellGetter:
    return _of(lambda document: selector_text(at(document, path)) or NONE)


def _phase(document: Json, _: datetime) -> str:
    return "Terminating" if at(document, ".metadata.deletionTimestamp") else text(document, ".status.phase")


def _is_true(document: Json, condition: str) -> bool:
    """Return True if the object's condition of this type has the status True."""
    return text(document, f'.status.conditions[?(@.type=="{condition}")].status') == "True"


def _template(spec: str = ".spec", *, selector: bool = True) -> Columns:
    """Return the wide columns of a workload's pod template."""
    containers = f"{spec}.template.spec.containers[*]"
    columns = {"+Containers": _list(f"{containers}.name"), "+Images": _list(f"{containers}.image")}
    return columns | ({"+Selector": _selector(f"{spec}.selector")} if selector else {})


def _node_status(node: Json) -> str:
    cordon = ",SchedulingDisabled" if at(node, ".spec.unschedulable") else ""
    return ("Ready" if _is_true(node, "Ready") else "NotReady") + cordon


def _claim_state(claim: Json) -> str:
    states = ["deleted"] if at(claim, ".metadata.deletionTimestamp") else []
    if at(claim, ".status.allocation") is not None:
        states += ["allocated", "reserved"] if at(claim, ".status.reservedFor") else ["allocated"]
    return ",".join(states) or "pending"


def node_roles(node: Json) -> str:
    labels = at(node, ".metadata.labels", {})
    roles = {key.removeprefix(_ROLE) for key in labels if key.startswith(_ROLE)}
    roles.add(labels.get("kubernetes.io/role", ""))
    return joined(sorted(roles - {""}))


def _job_status(job: Json) -> str:
    for condition in ("Complete", "Failed"):
        if _is_true(job, condition):
            return condition
    if at(job, ".metadata.deletionTimestamp"):
        return "Terminating"
    for condition in ("Suspended", "FailureTarget", "SuccessCriteriaMet"):
        if _is_true(job, condition):
            return condition
    return "Running"


def _completions(job: Json) -> str:
    parallelism, completions = at(job, ".spec.parallelism", 0), at(job, ".spec.completions")
    if completions is None:
        completions = f"1 of {parallelism}" if parallelism > 1 else 1
    return f"{at(job, '.status.succeeded', 0)}/{completions}"


def _duration(job: Json, now: datetime) -> str:
    return age(at(job, ".status.startTime"), parse_time(at(job, ".status.completionTime")) or now, "")


def _balancers(document: Json) -> list[str]:
    return sorted(
        text(one, ".ip") or text(one, ".hostname") for one in every(document, ".status.loadBalancer.ingress[*]")
    )


def _external_ip(service: Json) -> str:
    kind, given = text(service, ".spec.type"), every(service, ".spec.externalIPs[*]")
    if kind == "LoadBalancer":
        return joined(_balancers(service) + given, "<pending>")
    return text(service, ".spec.externalName") if kind == "ExternalName" else joined(given)


def _service_ports(service: Json) -> str:
    return joined(
        f"{joined(every(port, '.port') + every(port, '.nodePort'), between=':')}/{text(port, '.protocol', 'TCP')}"
        for port in every(service, ".spec.ports[*]")
    )


def _endpoints(endpoints: Json) -> str:
    found = (
        f"{address}{port}"
        for subset in every(endpoints, ".subsets[*]")
        for port in [f":{number}" for number in every(subset, ".ports[*].port")] or [""]
        for address in every(subset, ".addresses[*].ip")
    )
    return joined(found, most=3)


def _modes(path: str) -> CellGetter:
    return _of(lambda document: joined((short for mode, short in _MODES.items() if mode in at(document, path, ())), ""))


def _quota(*, limits: bool) -> CellGetter:
    def cell(quota: Json) -> str:
        hard, used = at(quota, ".status.hard", {}), at(quota, ".status.used", {})
        names = (name for name in sorted(hard) if name.startswith("limits.") == limits)
        return ", ".join(f"{name}: {used.get(name, 0)}/{hard[name]}" for name in names)

    return _of(cell)


def _metric(spec: Json, status: Json) -> str:
    """Format one metric of a HorizontalPodAutoscaler as `CURRENT/TARGET`."""
    kind = text(spec, ".type")
    source = f".{kind[:1].lower()}{kind[1:]}"
    name = text(spec, f"{source}.name")
    for field, unit in (("averageUtilization", "%"), ("averageValue", ""), ("value", "")):
        if target := text(spec, f"{source}.target.{field}"):
            current = text(status, f"{source}.current.{field}")
            cell = f"{current + unit if current else _UNKNOWN}/{target}{unit}"
            if field == "averageValue" and kind in ("Object", "External"):
                cell += " (avg)"
            return f"{name}: {cell}" if name else cell
    return _UNKNOWN


def _targets(autoscaler: Json) -> str:
    specs = enumerate(every(autoscaler, ".spec.metrics[*]"))
    metrics = (_metric(spec, at(autoscaler, f".status.currentMetrics[{index}]", {})) for index, spec in specs)
    return joined(metrics, between=", ", most=2)


def _controller(document: Json) -> str:
    owner = at(document, ".metadata.ownerReferences[?(@.controller==true)]")
    if not owner:
        return NONE
    return f"{group_kind(text(owner, '.apiVersion'), text(owner, '.kind').lower())}/{text(owner, '.name')}"


def _accounts(binding: Json) -> str:
    accounts = every(binding, '.subjects[?(@.kind=="ServiceAccount")]')
    return ", ".join(f"{text(account, '.namespace')}/{text(account, '.name')}" for account in accounts)


def _event_source(event: Json) -> str:
    component = text(event, ".source.component") or text(event, ".reportingComponent")
    return joined(
        filter(None, (component, text(event, ".source.host") or text(event, ".reportingInstance"))), "", between=", "
    )


def _storage_class_name(document: Json) -> str:
    annotations = at(document, ".metadata.annotations", {})
    default = any(
        annotations.get(f"storageclass.{beta}kubernetes.io/is-default-class") == "true" for beta in ("", "beta.")
    )
    name = text(document, ".metadata.name")
    return f"{name} (default)" if default else name


def name_cell(kind: str) -> CellGetter:
    return _of(_storage_class_name) if kind == "StorageClass.storage.k8s.io" else _text(".metadata.name")


AGE: Columns = {"Age": _since(".metadata.creationTimestamp")}
CREATED: Columns = {"Created At": _text(".metadata.creationTimestamp")}

_REPLICATED: Columns = {
    "Desired": _number(".spec.replicas"), "Current": _number(".status.replicas"),
    "Ready": _number(".status.readyReplicas"), **AGE, **_template(),
}  # fmt: skip
_BINDING: Columns = {
    "Role": _pair(".roleRef.kind", ".roleRef.name"), **AGE,
    "+Users": _list('.subjects[?(@.kind=="User")].name', "", ", "),
    "+Groups": _list('.subjects[?(@.kind=="Group")].name', "", ", "), "+ServiceAccounts": _of(_accounts),
}  # fmt: skip

BY_KIND: dict[str, Columns] = {
    "Node": {
        "Status": _of(_node_status), "Roles": _of(node_roles), **AGE,
        "Version": _text(".status.nodeInfo.kubeletVersion"),
        "+Internal-IP": _text('.status.addresses[?(@.type=="InternalIP")].address', NONE),
        "+External-IP": _text('.status.addresses[?(@.type=="ExternalIP")].address', NONE),
        "+OS-Image": _text(".status.nodeInfo.osImage", _UNKNOWN),
        "+Kernel-Version": _text(".status.nodeInfo.kernelVersion", _UNKNOWN),
        "+Container-Runtime": _text(".status.nodeInfo.containerRuntimeVersion", _UNKNOWN),
    },
    "Namespace": {"Status": _phase, **AGE},
    "Deployment": {
        "Ready": _pair(".status.readyReplicas", ".spec.replicas"), "Up-to-date": _number(".status.updatedReplicas"),
        "Available": _number(".status.availableReplicas"), **AGE, **_template(),
    },
    "ReplicaSet": _REPLICATED,
    "ReplicationController": _REPLICATED,
    "StatefulSet": {"Ready": _pair(".status.readyReplicas", ".spec.replicas"), **AGE, **_template(selector=False)},
    "DaemonSet": {
        "Desired": _number(".status.desiredNumberScheduled"), "Current": _number(".status.currentNumberScheduled"),
        "Ready": _number(".status.numberReady"), "Up-to-date": _number(".status.updatedNumberScheduled"),
        "Available": _number(".status.numberAvailable"),
        "Node Selector": _selector(".spec.template.spec.nodeSelector"), **AGE, **_template(),
    },
    "ControllerRevision": {"Controller": _of(_controller), "Revision": _number(".revision"), **AGE},
    "Job": {
        "Status": _of(_job_status), "Completions": _of(_completions),
        "Duration": _duration, **AGE, **_template(),
    },
    "CronJob": {
        "Schedule": _text(".spec.schedule"), "Timezone": _text(".spec.timeZone", NONE),
        "Suspend": _of(lambda job: str(at(job, ".spec.suspend", _UNSET))), "Active": _count(".status.active"),
        "Last Schedule": _since(".status.lastScheduleTime", default=NONE), **AGE, **_template(".spec.jobTemplate.spec"),
    },
    "PodTemplate": {
        "Containers": _list(".template.spec.containers[*].name"), "Images": _list(".template.spec.containers[*].image"),
        "Pod Labels": _of(lambda template: labels_text(at(template, ".template.metadata.labels"))),
    },
    "HorizontalPodAutoscaler": {
        "Reference": _pair(".spec.scaleTargetRef.kind", ".spec.scaleTargetRef.name"), "Targets": _of(_targets),
        "MinPods": _text(".spec.minReplicas", _UNSET), "MaxPods": _number(".spec.maxReplicas"),
        "Replicas": _number(".status.currentReplicas"), **AGE,
    },
    "PodDisruptionBudget": {
        "Min Available": _text(".spec.minAvailable", "N/A"), "Max Unavailable": _text(".spec.maxUnavailable", "N/A"),
        "Allowed Disruptions": _number(".status.disruptionsAllowed"), **AGE,
    },
    "PriorityClass": {
        "Value": _number(".value"), "Global-Default": _text(".globalDefault", "false"), **AGE,
        "PreemptionPolicy": _text(".preemptionPolicy"),
    },
    "RuntimeClass": {"Handler": _text(".handler"), **AGE},
    "ResourceQuota": {"Request": _quota(limits=False), "Limit": _quota(limits=True), **AGE},
    "Service": {
        "Type": _text(".spec.type"), "Cluster-IP": _text(".spec.clusterIP", NONE), "External-IP": _of(_external_ip),
        "Port(s)": _of(_service_ports), **AGE, "+Selector": _selector(".spec.selector"),
    },
    "Endpoints": {"Endpoints": _of(_endpoints), **AGE},
    "EndpointSlice": {
        "AddressType": _text(".addressType"), "Ports": _list(".ports[*].port", _UNSET, most=3),
        "Endpoints": _list(".endpoints[*].addresses[*]", _UNSET, most=3), **AGE,
    },
    "Ingress": {
        "Class": _text(".spec.ingressClassName", NONE), "Hosts": _list(".spec.rules[*].host", "*", most=3),
        "Address": _of(lambda ingress: joined(_balancers(ingress), "")),
        "Ports": _of(lambda ingress: "80, 443" if at(ingress, ".spec.tls") else "80"), **AGE,
    },
    "IngressClass": {
        "Controller": _text(".spec.controller"), "Parameters": _text(".spec.parameters.name", NONE), **AGE,
    },
    "NetworkPolicy": {"Pod-Selector": _selector(".spec.podSelector"), **AGE},
    "ConfigMap": {"Data": _count(".data", ".binaryData"), **AGE},
    "Secret": {"Type": _text(".type"), "Data": _count(".data"), **AGE},
    "ServiceAccount": {"Secrets": _count(".secrets"), **AGE},
    "RoleBinding": _BINDING,
    "ClusterRoleBinding": _BINDING,
    "PersistentVolume": {
        "Capacity": _text(".spec.capacity.storage"), "Access Modes": _modes(".spec.accessModes"),
        "Reclaim Policy": _text(".spec.persistentVolumeReclaimPolicy"), "Status": _phase,
        "Claim": _of(lambda v: "/".join(every(v, ".spec.claimRef.namespace") + every(v, ".spec.claimRef.name"))),
        "StorageClass": _text(".spec.storageClassName"),
        "VolumeAttributesClass": _text(".spec.volumeAttributesClassName", _UNSET), "Reason": _text(".status.reason"),
        **AGE, "+VolumeMode": _text(".spec.volumeMode", _UNSET),
    },
    "PersistentVolumeClaim": {
        "Status": _phase, "Volume": _text(".spec.volumeName"), "Capacity": _text(".status.capacity.storage"),
        "Access Modes": _modes(".status.accessModes"), "StorageClass": _text(".spec.storageClassName"),
        "VolumeAttributesClass": _text(".spec.volumeAttributesClassName", _UNSET), **AGE,
        "+VolumeMode": _text(".spec.volumeMode", _UNSET),
    },
    "StorageClass": {
        "Provisioner": _text(".provisioner"), "ReclaimPolicy": _text(".reclaimPolicy", "Delete"),
        "VolumeBindingMode": _text(".volumeBindingMode", "Immediate"),
        "AllowVolumeExpansion": _text(".allowVolumeExpansion", "false"), **AGE,
    },
    "DeviceClass": AGE,
    "DeviceTaintRule": {
        "Key": _text(".spec.taint.key"), "Value": _text(".spec.taint.value"), "Effect": _text(".spec.taint.effect"),
        "TimeAdded": _since(".spec.taint.timeAdded", ".metadata.creationTimestamp"), **AGE,
    },
    "ResourceClaim": {"State": _of(_claim_state), **AGE},
    "ResourceClaimTemplate": AGE,
    "ResourceSlice": {
        "Node": _text(".spec.nodeName"), "Driver": _text(".spec.driver"), "Pool": _text(".spec.pool.name"), **AGE,
    },
    "CSINode": {"Drivers": _count(".spec.drivers"), **AGE},
    "CSIDriver": {
        "AttachRequired": _text(".spec.attachRequired", "true"),
        "PodInfoOnMount": _text(".spec.podInfoOnMount", "false"),
        "StorageCapacity": _text(".spec.storageCapacity", "false"),
        "TokenRequests": _list(".spec.tokenRequests[*].audience", _UNSET),
        "RequiresRepublish": _text(".spec.requiresRepublish", "false"),
        "Modes": _list(".spec.volumeLifecycleModes[*]"), **AGE,
    },
    "VolumeAttachment": {
        "Attacher": _text(".spec.attacher"), "PV": _text(".spec.source.persistentVolumeName"),
        "Node": _text(".spec.nodeName"), "Attached": _text(".status.attached", "false"), **AGE,
    },
    "Lease": {"Holder": _text(".spec.holderIdentity"), **AGE},
    "MutatingWebhookConfiguration": {"Webhooks": _count(".webhooks"), **AGE},
    "ValidatingWebhookConfiguration": {"Webhooks": _count(".webhooks"), **AGE},
    "Event": {
        "Last Seen": _since(".series.lastObservedTime", ".lastTimestamp", ".firstTimestamp", ".eventTime"),
        "Type": _text(".type"), "Reason": _text(".reason"),
        "Object": _of(lambda e: f"{text(e, '.involvedObject.kind').lower()}/{text(e, '.involvedObject.name')}"),
        "+Subobject": _text(".involvedObject.fieldPath"), "+Source": _of(_event_source), "Message": _text(".message"),
        "+First Seen": _since(".firstTimestamp", ".eventTime"),
        "+Count": _of(lambda event: at(event, ".series.count") or at(event, ".count") or 1),
        "+Name": _text(".metadata.name"),
    },
}  # fmt: skip
