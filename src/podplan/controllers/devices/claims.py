"""The ResourceClaim controller: creates pods' claims from templates, and releases the claims of pods that are done."""

import msgspec
from msgspec.structs import replace

from podplan.apiserver import deletion, quota, writes
from podplan.cluster.fields import ObjectField
from podplan.cluster.owners import reference_to
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.controllers.base import Controller, Watch
from podplan.controllers.nodes import kubelet
from podplan.model.base import Metadata, Object
from podplan.model.devices import ResourceClaim, ResourceClaimTemplate
from podplan.model.errors import ApiError
from podplan.model.pods import GeneratedClaim, Pod
from podplan.model.podspec import PodResourceClaim
from podplan.model.policies import ResourceQuota

_POD_CLAIM_NAME = "resource.kubernetes.io/pod-claim-name"
_MAX_PREFIX_LENGTH = 57

_WAITING = ControllerState[str, None](
    "pods that wait for a template, for room in a quota, or for another pod to have their claim allocated"
)


class _TemplateSpec(msgspec.Struct):
    spec: msgspec.Raw = msgspec.Raw(b"{}")


class _Template(msgspec.Struct):
    """A ResourceClaimTemplate's document, read only as far as the claim's spec."""

    spec: _TemplateSpec = msgspec.field(default_factory=_TemplateSpec)


def _create(plane: ControlPlane, claim: ResourceClaim, spec: object) -> ResourceClaim:
    """Name a new claim and store it, or raise ApiError. `spec` is what its document is to hold."""
    suffix, uid = plane.identities.next()
    name = writes.generated_name(claim.metadata.generate_name, suffix)
    metadata = replace(claim.metadata, name=name, uid=uid, creation_timestamp=plane.now)
    document = msgspec.Raw(msgspec.json.encode({"spec": spec}))
    claim = replace(claim, metadata=metadata, key=f"{metadata.namespace}/{name}", document=document)
    quota.check(plane, claim)
    return plane.write(claim)


def write(plane: ControlPlane, claim: ResourceClaim) -> None:
    """Store a claim as the scheduler has reserved or released it. One that has no name is created."""
    if not claim.name:
        try:
            _create(plane, claim, claim.spec)
        except ApiError as error:
            plane.warnings.add(
                "these pods are bound although a quota would refuse their claims", f"{claim.owner_key}: {error.message}"
            )
        return
    if claim.status.allocation is None:
        document = msgspec.json.decode(claim.document)
        if document.get("status"):  # the dump's allocation has fields that podplan does not read, which go with it
            claim = replace(claim, document=msgspec.Raw(msgspec.json.encode(document | {"status": {}})))
    plane.write(claim)


def _generate(plane: ControlPlane, pod: Pod, entry: PodResourceClaim, template: ResourceClaimTemplate) -> ResourceClaim:
    """Create a pod's claim from a template, or raise ApiError."""
    prefix = f"{pod.metadata.name}-{entry.name}-"
    if len(prefix) > _MAX_PREFIX_LENGTH:  # both names are shortened, in proportion
        pod_part, entry_part = (
            name[: len(name) * _MAX_PREFIX_LENGTH // len(prefix)] for name in (pod.name, entry.name)
        )
        prefix = f"{pod_part}-{entry_part}"
    metadata = Metadata(
        generate_name=prefix,
        namespace=pod.metadata.namespace,
        labels=template.spec.metadata.labels,
        annotations=template.spec.metadata.annotations | {_POD_CLAIM_NAME: entry.name},
        owner_references=(reference_to(pod),),
    )
    claim = ResourceClaim(
        api_version=template.api_version, kind="ResourceClaim", metadata=metadata, spec=template.spec.spec
    )
    return _create(plane, claim, msgspec.json.decode(template.document, type=_Template).spec.spec)


def _own_claim(plane: ControlPlane, pod: Pod, entry: PodResourceClaim) -> ResourceClaim | None:
    """Return the claim that has been generated for an entry, even if the pod's status does not name it yet."""
    named = plane.scheduler.devices.generated_claim(pod, entry.name)
    if named and named.owner_key == pod.key:
        return named
    owned = plane.store.owned(ResourceClaim, pod)
    return next((claim for claim in owned if claim.metadata.annotations.get(_POD_CLAIM_NAME) == entry.name), None)


def create_claims(plane: ControlPlane, pod: Pod) -> Pod:
    """Create the claims that a pod lacks, and return the pod with their names in its status."""
    statuses, error = [], ""
    for entry in pod.spec.resource_claims:
        name = entry.resource_claim_template_name
        claim = _own_claim(plane, pod, entry) if name else None
        if name and claim is None:
            template = plane.store.get(ResourceClaimTemplate, pod.metadata.namespace, name)
            try:
                if template:
                    claim = _generate(plane, pod, entry, template)
                elif not plane.unknown(ResourceClaimTemplate):
                    raise writes.not_found("resourceclaimtemplate.resource.k8s.io", name)
            except ApiError as refusal:
                error = error or refusal.message
                if error != pod.status.claim_error:
                    message = f"PodResourceClaim {entry.name}: {refusal.message}"
                    plane.record(pod, "resource_claim", "FailedResourceClaimCreation", message, warning=True)
        if claim:
            statuses.append(GeneratedClaim(name=entry.name, resource_claim_name=claim.metadata.name))
    if error:
        _WAITING(plane)[pod.key] = None
    status = replace(pod.status, resource_claims=tuple(statuses) or pod.status.resource_claims, claim_error=error)
    return pod if status == pod.status else plane.write(replace(pod, status=status))


def sync(plane: ControlPlane, key: str) -> None:
    """Create a waiting pod's claims, or release those of a pod that has finished or is gone."""
    pod = plane.store.get_by_key(Pod, key)
    if pod is None or pod.finished or not pod.node:
        for claim in plane.scheduler.devices.reserved_for(key):
            write(plane, claim.without_pod(key))
    _WAITING(plane).pop(key, None)
    if pod and pod.finished:
        for claim in plane.store.owned(ResourceClaim, pod):
            deletion.delete(plane, claim, "its pod has finished")
    elif pod and not pod.terminating:
        pod = create_claims(plane, pod)
        if pod.node:
            _reserve_for_bound_pod(plane, pod)


def _reserve_for_bound_pod(plane: ControlPlane, pod: Pod) -> None:
    """Reserve the claims of a pod that names its node. Only the scheduler allocates, so they must be allocated."""
    for entry in pod.spec.resource_claims:
        claim = plane.store.get(ResourceClaim, pod.namespace, entry.resource_claim_name)
        if claim and claim.status.allocation and pod.key not in claim.pod_keys:
            write(plane, claim.with_pod(pod, claim.status.allocation))
            plane.workqueue.add(kubelet.sync, pod.key)
        elif entry.resource_claim_name and not (claim and claim.status.allocation):
            _WAITING(plane)[pod.key] = None


def _retry(plane: ControlPlane) -> None:
    for key in _WAITING(plane):
        plane.workqueue.add(sync, key)


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    if old is None:
        if new and new.spec.resource_claims:
            plane.workqueue.add(sync, new.key)
    elif (new is None or new.finished) and (old.spec.resource_claims or plane.scheduler.devices.reserved_for(old.key)):
        plane.workqueue.add(sync, old.key)


def on_claim(plane: ControlPlane, old: ResourceClaim | None, new: ResourceClaim | None) -> None:
    """Replace a pod's deleted claim. A deletion may make room in a quota, and an allocation let a pod start."""
    if _WAITING(plane) and (new is None or (new.status.allocation and not new.owner_key)):
        _retry(plane)
    if old and not new:
        owner = plane.store.get_by_key(Pod, old.owner_key)
        if owner and owner.active:
            plane.workqueue.add(sync, owner.key)


def on_template_or_quota(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    _retry(plane)


def start(plane: ControlPlane) -> None:
    """Queue the dump's waiting and finished pods. A reservation for a pod that the dump lacks is left alone."""
    if plane.store.has_any((ResourceClaim.KIND, ResourceClaimTemplate.KIND)):
        for pod in plane.store.all(Pod):
            is_waiting = pod.spec.resource_claims and not pod.node
            if is_waiting or (pod.finished and plane.scheduler.devices.reserved_for(pod.key)):
                plane.workqueue.add(sync, pod.key)


CONTROLLER = Controller(
    [
        Watch(Pod, on_pod, [ObjectField.READINESS]),
        Watch(ResourceClaim, on_claim),
        Watch(ResourceClaimTemplate | ResourceQuota, on_template_or_quota),
    ],
    start=start,
)
