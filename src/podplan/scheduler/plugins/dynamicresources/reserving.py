"""Reserve and PostFilter: the claims as they are to be written when a pod gets a node, or finds none."""

from collections.abc import Iterator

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
from podplan.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from podplan.scheduler.arrays import Ints
from podplan.scheduler.cache.device_pools import PublishedDevice
from podplan.scheduler.cache.devices import PodClaim
from podplan.scheduler.framework import PluginContext, PostFilterStatus
from podplan.scheduler.plugins.dynamicresources.allocator import Option, allocator_for
from podplan.scheduler.plugins.dynamicresources.claims import PodClaims
from podplan.scheduler.plugins.dynamicresources.filtering import unreachable

_EXTENDED = PodClaim("extended-resources", extended=True)
_EXTENDED_ANNOTATION = "resource.kubernetes.io/extended-resource-claim"


def _node_selector(devices: list[PublishedDevice]) -> NodeSelector | None:
    """Return the selector of the nodes that reach all of these devices, or None if every node does."""
    expressions: dict[Requirement, None] = {}
    fields: dict[Requirement, None] = {}
    for device in devices:
        if device.reach.node_name:
            expressions, fields = (
                {},
                {Requirement(key="metadata.name", operator="In", values=(device.reach.node_name,)): None},
            )
            break
        for term in device.reach.node_selector.node_selector_terms if device.reach.node_selector else ():
            expressions |= dict.fromkeys(term.match_expressions)
            fields |= dict.fromkeys(term.match_fields)
    term = NodeSelectorTerm(match_expressions=tuple(expressions), match_fields=tuple(fields))
    return NodeSelector(node_selector_terms=(term,)) if expressions or fields else None


def _allocation(chosen: list[tuple[Option, PublishedDevice]], *, with_tolerations: bool) -> Allocation:
    results = tuple(
        AllocatedDevice(
            request=option.name,
            driver=device.pool[0],
            pool=device.pool[1],
            device=device.name,
            admin_access=option.request.admin_access,
            tolerations=option.request.tolerations if with_tolerations else (),
        )
        for option, device in chosen
    )
    selector = _node_selector([device for _, device in chosen])
    return Allocation(devices=AllocatedDevices(results=results), node_selector=selector)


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
    claims, behaviours = PodClaims(context), context.view.behaviours
    if claims.refusal:
        return
    for claim in claims.allocated:
        yield claim.with_pod(pod, claim.status.allocation)
    if wanted := claims.demand.on(context.nodes[row], behaviours):
        devices = context.devices.inventory.by_node(context.nodes).rows[row]
        outcome = allocator_for(devices, wanted).allocate(context.devices.held)
        entries = [*(each for each in claims.pending if not each.extended), _EXTENDED]
        for entry, asked, chosen in zip(entries, wanted, outcome.chosen or (), strict=False):
            allocation = _allocation(chosen, with_tolerations=behaviours.device_tolerations_recorded)
            yield _claim_to_allocate(context, pod, entry, asked).with_pod(pod, allocation)


def post_filter(context: PluginContext, pod: Pod, rows: Ints) -> PostFilterStatus:
    """Deallocate a claim that keeps the pod off one of these nodes, if no other pod uses it."""
    claims = PodClaims(context)
    if claims.refusal:
        return PostFilterStatus("")
    for claim in claims.allocated:
        is_unused = len(claim.status.reserved_for) == claim.pod_keys.count(pod.key)
        if is_unused and unreachable(context.nodes, claim)[rows].any():
            return PostFilterStatus("deallocation of ResourceClaim completed", claim.without_pod(pod.key))
    return PostFilterStatus("still not schedulable")
