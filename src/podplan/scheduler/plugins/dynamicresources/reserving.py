"""Reserve and PostFilter: the claims as they are to be written when a pod gets a node, or finds none."""

from collections.abc import Iterator
from uuid import NAMESPACE_URL, uuid5

from msgspec.structs import replace

from podplan.model.base import Metadata, OwnerReference
from podplan.model.devices import (
    API_VERSION,
    AllocatedDevice,
    AllocatedDevices,
    Allocation,
    DeviceClaim,
    ResourceClaim,
    ResourceClaimSpec,
)
from podplan.model.pods import Pod
from podplan.model.quantities import format_nanos
from podplan.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from podplan.scheduler.arrays import Ints
from podplan.scheduler.cache.device_pools import PublishedDevice
from podplan.scheduler.cache.devices import PodClaim
from podplan.scheduler.framework import PluginContext, PostFilterStatus
from podplan.scheduler.plugins.dynamicresources.allocator import Allocator, allocator_for
from podplan.scheduler.plugins.dynamicresources.claims import ResolvedClaims
from podplan.scheduler.plugins.dynamicresources.filtering import unreachable
from podplan.scheduler.plugins.dynamicresources.problem import Option

_EXTENDED = PodClaim("extended-resources", extended=True)
_EXTENDED_ANNOTATION = "resource.kubernetes.io/extended-resource-claim"


def _node_selector(devices: list[PublishedDevice], node: str) -> NodeSelector | None:
    """Return the selector of the nodes that reach all of these devices, or None if every node does."""
    if any(device.node_selection.node_name or device.spec.binds_to_node for device in devices):
        term = NodeSelectorTerm(match_fields=(Requirement(key="metadata.name", operator="In", values=(node,)),))
        return NodeSelector(node_selector_terms=(term,))
    selectors = filter(None, (device.node_selection.node_selector for device in devices))
    terms = [term for selector in selectors for term in selector.node_selector_terms]
    term = NodeSelectorTerm(
        match_expressions=tuple(dict.fromkeys(each for term in terms for each in term.match_expressions)),
        match_fields=tuple(dict.fromkeys(each for term in terms for each in term.match_fields)),
    )
    return NodeSelector(node_selector_terms=(term,)) if terms else None


def _result(allocator: Allocator, option: Option, device: PublishedDevice, pod: Pod) -> AllocatedDevice:
    result = AllocatedDevice(
        request=option.name,
        driver=device.pool[0],
        pool=device.pool[1],
        device=device.name,
        admin_access=option.request.admin_access,
        tolerations=option.request.tolerations if allocator.behaviours.device_tolerations_recorded else (),
    )
    if not allocator.is_shareable(device):
        return result
    capacities, consumed = device.spec.capacities, device.consumption(option.request) or {}
    return replace(
        result,
        share_id=str(uuid5(NAMESPACE_URL, f"{pod.key}/{pod.uid}/{option.claim}/{option.name}")),
        consumed_capacity={name: format_nanos(size, capacities[name].value) for name, size in consumed.items()},
    )


def _claim_to_allocate(context: PluginContext, pod: Pod, entry: PodClaim, devices: DeviceClaim) -> ResourceClaim:
    """Return the pod's claim. If it has none, as for an extended resource, return a new one that has no name yet."""
    if entry.claim_name and (named := context.devices.claim(pod.namespace, entry.claim_name)):
        return named
    generated = context.devices.generated_claim(pod, entry.name)
    if generated and generated.owner_key == pod.key:
        return generated
    name = pod.key.partition("/")[2]
    owner = OwnerReference(
        api_version="v1", kind="Pod", name=name, uid=pod.uid, controller=True, block_owner_deletion=True
    )
    metadata = Metadata(
        generate_name=f"{name}-{entry.name}-",
        namespace=pod.namespace,
        owner_references=(owner,),
        annotations={_EXTENDED_ANNOTATION: "true"} if entry.extended else {},
    )
    spec = ResourceClaimSpec(devices=devices)
    return ResourceClaim(api_version=API_VERSION, kind="ResourceClaim", metadata=metadata, spec=spec)


def reserve(context: PluginContext, pod: Pod, row: int) -> Iterator[ResourceClaim]:
    """Yield each of the pod's claims, allocated and reserved for it. One that the node cannot meet is left out."""
    claims, behaviours = ResolvedClaims(context), context.view.behaviours
    if claims.refusal:
        return
    for claim in claims.allocated:
        yield claim.with_pod(pod, claim.status.allocation)
    if wanted := claims.demand.on(context.nodes[row], behaviours):
        devices = context.devices.inventory.by_node(context.nodes).rows[row]
        allocator = allocator_for(devices, wanted)
        outcome = allocator.allocate(context.devices.held)
        entries = [*(each for each in claims.pending if not each.extended), _EXTENDED]
        for entry, asked, chosen in zip(entries, wanted, outcome.chosen or (), strict=False):
            results = tuple([_result(allocator, option, device, pod) for option, device in chosen])
            selector = _node_selector([device for _, device in chosen], context.nodes[row].key)
            allocation = Allocation(devices=AllocatedDevices(results=results), node_selector=selector)
            yield _claim_to_allocate(context, pod, entry, asked).with_pod(pod, allocation)


def post_filter(context: PluginContext, pod: Pod, rows: Ints) -> PostFilterStatus:
    """Deallocate a claim that keeps the pod off one of these nodes, if no other pod uses it."""
    claims = ResolvedClaims(context)
    if claims.refusal:
        return PostFilterStatus("")
    for claim in claims.allocated:
        is_unused = len(claim.status.reserved_for) == claim.pod_keys.count(pod.key)
        if is_unused and unreachable(context.nodes, claim)[rows].any():
            return PostFilterStatus("deallocation of ResourceClaim completed", claim.without_pod(pod.key))
    return PostFilterStatus("still not schedulable")
