"""The scheduler's cache of ResourceClaims and of the devices that they hold."""

import copy
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from podplan.model.base import Object
from podplan.model.devices import (
    MAX_DEVICES_PER_CLAIM,
    AllocatedDevice,
    DeviceClaim,
    DeviceClass,
    DeviceRequest,
    DeviceTaintRule,
    PoolId,
    ResourceClaim,
    ResourceClaimTemplate,
    ResourceSlice,
)
from podplan.model.index import Index
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.podspec import PodResourceClaim, PodSpec
from podplan.model.quantities import amount
from podplan.model.requests import requests_of
from podplan.model.taints import Taint
from podplan.model.versions import Behaviours
from podplan.model.view import ClusterView

if TYPE_CHECKING:
    from podplan.scheduler.cache.device_pools import DeviceInventory

DEVICE_KINDS = (ResourceClaim, ResourceClaimTemplate, ResourceSlice, DeviceClass, DeviceTaintRule)


class Holding(NamedTuple):
    """An allocated device of a pool."""

    device: str
    claim_key: str
    result: AllocatedDevice


Holdings = frozenset[Holding]

_NOTHING_HELD: tuple[int, Holdings] = 0, frozenset()
_CLASS_RESOURCE_PREFIX = "deviceclass.resource.kubernetes.io/"


class PodClaim(NamedTuple):
    """One of a pod's claims, in a form that replicas share. If the dump lacks its template, it has just a name."""

    name: str
    """The name in `spec.resourceClaims`, or else that of an extended resource."""
    claim_name: str = ""
    """The ResourceClaim, if it exists apart from this pod."""
    devices: DeviceClaim | None = None
    """What it asks for, if each replica has a claim of its own."""
    error: str = ""
    """Why the pod's own claim cannot be made."""
    extended: bool = False
    """True for an extended resource that a DeviceClass backs."""

    @property
    def most_devices(self) -> int:
        """An upper bound on the number of devices that the claim takes."""
        if self.devices is None:
            return MAX_DEVICES_PER_CLAIM
        requests = [[details for _, details in request.alternatives()] for request in self.devices.requests]
        if any(details.allocation_mode == "All" for request in requests for details in request):
            return MAX_DEVICES_PER_CLAIM
        return min(sum(max(details.count for details in request) for request in requests), MAX_DEVICES_PER_CLAIM)


class Shortage(NamedTuple):
    """A request for which a node has too few devices, and what would give it more."""

    claim: PodClaim
    request: str
    wanted: int
    free: int
    taints: list[Taint]
    """The taints that it does not tolerate, on the devices that it selects."""
    rules: list[str]
    """The DeviceTaintRules that those taints come from."""


def has_device_plugin(node: Node, resource: str, behaviours: Behaviours) -> bool:
    """Return True if the node's allocatable provides an extended resource, so that no class is asked for it."""
    if behaviours.extended_resources_like_plugins:
        return node.allocatable.get(resource, 0) > 0
    return resource in node.allocatable


def _classes_by_resource(view: ClusterView, classes: Iterable[DeviceClass]) -> dict[str, str]:
    """Return the class that backs each extended resource: the newest that names it, and then the first by name."""
    backed: dict[str, str] = {}
    if view.behaviours.dra_extended_resource:
        by_name = sorted(classes, key=lambda each: each.name, reverse=True)
        for each in sorted(by_name, key=lambda each: str(each.metadata.creation_timestamp)):
            if each.spec.extended_resource_name:
                backed[each.spec.extended_resource_name] = each.name
            if view.behaviours.extended_resources_like_plugins:
                backed[_CLASS_RESOURCE_PREFIX + each.name] = each.name
    return backed


class DeviceCache:
    """The claims and the published devices, as kube-scheduler's DRA manager holds them.

    A Simulation writes claims to it alone, so plugins read claims here and not from their view.
    """

    def __init__(self, view: ClusterView) -> None:
        self._view = view
        self._claims: Index[str, str, ResourceClaim] = Index()
        """By namespace and name."""
        self._reserved: dict[str, tuple[str, ...]] = {}
        """By pod key, the names of the claims that are reserved for it."""
        self._held: dict[PoolId, tuple[int, Holdings]] = {}
        """Each pool's holdings with the generation of their last change, in that order."""
        self.generation = 0
        self._inventory: DeviceInventory | None = None
        self.backed_resources = _classes_by_resource(view, view.all(DeviceClass))
        """By extended resource, the name of the DeviceClass that backs it."""
        self._allocated_early: frozenset[str] = frozenset()
        """The dump's generated claims that are allocated although their pods have no node."""
        for claim in view.all(ResourceClaim):
            self._observe_claim(claim, deleted=False)
            owner = view.get(Pod, claim.namespace, claim.owner_key.partition("/")[2])
            if claim.status.allocation and owner and not owner.node:
                self._allocated_early |= {claim.key}
        if any(any(view.all(kind)) for kind in (ResourceSlice, DeviceClass)):
            self._inventory = self.inventory  # so that forks share it

    def fork(self, view: ClusterView) -> "DeviceCache":
        fork = copy.copy(self)
        fork._view = view
        fork._claims, fork._reserved, fork._held = self._claims.fork(), self._reserved.copy(), self._held.copy()
        return fork

    @property
    def inventory(self) -> "DeviceInventory":
        if self._inventory is None:
            from podplan.scheduler.cache.device_pools import DeviceInventory  # only a cluster with devices needs it

            view = self._view
            published = view.all(ResourceSlice), view.all(DeviceClass), view.all(DeviceTaintRule)
            self._inventory = DeviceInventory.of(*published, view.behaviours)
        return self._inventory

    @property
    def has_slices(self) -> bool:
        return self._inventory is not None and self._inventory.has_slices

    def claim(self, namespace: str, name: str) -> ResourceClaim | None:
        return self._claims[namespace].get(name)

    def allocated_claims(self) -> list[ResourceClaim]:
        return [claim for claim in self._claims.entries() if claim.status.allocation]

    def reserved_for(self, pod_key: str) -> list[ResourceClaim]:
        """Return the claims that are reserved for a pod."""
        claims = self._claims[pod_key.partition("/")[0]]
        return [claims[name] for name in self._reserved.get(pod_key, ())]

    def held(self, pool: PoolId) -> Holdings:
        """Return a pool's allocated devices. Admin access holds none."""
        return self._held.get(pool, _NOTHING_HELD)[1]

    def holders(self, pool: PoolId) -> dict[str, list[ResourceClaim]]:
        """Return the claims that hold each of a pool's allocated devices. Only a shareable device has several."""
        holders: dict[str, list[ResourceClaim]] = {}
        for device, key in sorted({(each.device, each.claim_key) for each in self.held(pool)}):
            namespace, _, name = key.partition("/")
            holders.setdefault(device, []).append(self._claims[namespace][name])
        return holders

    def pools_changed_since(self, generation: int) -> Iterator[PoolId]:
        """Yield the pools in which a device has been allocated or released since then."""
        for pool, (changed_at, _) in reversed(self._held.items()):
            if changed_at <= generation:
                return
            yield pool

    def generated_claim(self, pod: Pod, name: str) -> ResourceClaim | None:
        """Return the claim that the pod's status gives for an entry of `spec.resourceClaims`, if it exists."""
        for status in pod.status.resource_claims:
            if status.name == name:
                return self.claim(pod.metadata.namespace, status.resource_claim_name)
        return None

    def claims_of(self, pod: Pod) -> tuple[PodClaim, ...]:
        """Return what a pod needs allocated or reserved, wherever it is now."""
        may_have_claims = pod.spec.resource_claims or self.backed_resources
        if not may_have_claims or not self._view.behaviours.dynamic_resource_allocation:
            return ()
        claims = [self._pod_claim(pod, entry) for entry in pod.spec.resource_claims]
        if self.backed_resources:
            claims += self._extended_claims(pod.spec)
        return tuple(claims)

    def _pod_claim(self, pod: Pod, entry: PodResourceClaim) -> PodClaim:
        if entry.resource_claim_name:
            return PodClaim(entry.name, entry.resource_claim_name)
        if claim := self.generated_claim(pod, entry.name):
            if claim.key in self._allocated_early:
                return PodClaim(entry.name, claim.name)
            return PodClaim(entry.name, devices=claim.spec.devices)
        if pod.status.claim_error:
            return PodClaim(entry.name, error=pod.status.claim_error)
        name = entry.resource_claim_template_name
        if template := self._view.get(ResourceClaimTemplate, pod.metadata.namespace, name):
            return PodClaim(entry.name, devices=template.spec.spec.devices)
        if self._view.unknown(ResourceClaimTemplate):
            return PodClaim(entry.name)
        return PodClaim(entry.name, error=f'resourceclaimtemplate.resource.k8s.io "{name}" not found')

    def _extended_claims(self, spec: PodSpec) -> Iterator[PodClaim]:
        """Yield a claim for each extended resource that a pod requests and a DeviceClass backs."""
        requests = [container.resources.requests for container in spec.init_containers + spec.containers]
        backed = {name for each in requests for name in each if name in self.backed_resources}
        for number, resource in enumerate(sorted(backed)):
            if self._view.behaviours.extended_resources_like_plugins:
                count = requests_of(spec)[resource]
            else:
                count = sum(amount(resource, each.get(resource, 0)) for each in requests)
            if count > 0:
                exactly = DeviceRequest(device_class_name=self.backed_resources[resource], count=count)
                request = DeviceRequest(name=f"request-{number}", exactly=exactly)
                yield PodClaim(resource, devices=DeviceClaim(requests=(request,)), extended=True)

    def observe(self, obj: Object, *, deleted: bool) -> None:
        """Take in a write to one of DEVICE_KINDS."""
        if isinstance(obj, ResourceClaim):
            self._observe_claim(obj, deleted=deleted)
        elif not isinstance(obj, ResourceClaimTemplate):
            self._inventory = self.inventory.changed(obj, deleted=deleted)
            if isinstance(obj, ResourceSlice) and not self.held(pool := (obj.spec.driver, obj.spec.pool.name)):
                self._held.pop(pool, None)  # so that the pools of removed nodes are forgotten
            if isinstance(obj, DeviceClass):
                self.backed_resources = _classes_by_resource(self._view, self._inventory.classes.values())

    def _observe_claim(self, claim: ResourceClaim, *, deleted: bool) -> None:
        namespace, name = claim.metadata.namespace, claim.metadata.name
        old = self.claim(namespace, name)
        if old and old.status.allocation:
            self._index(old, add=False)
        if deleted:
            self._claims.discard(namespace, name)
        else:
            self._claims.writable(namespace)[name] = claim
        if claim.status.allocation and not deleted:
            self._index(claim, add=True)
        elif claim.key in self._allocated_early:
            self._allocated_early -= {claim.key}

    def _index(self, claim: ResourceClaim, *, add: bool) -> None:
        """Add an allocated claim's devices and consumers to the indexes, or take them out."""
        for result in claim.allocated_devices:
            if not result.admin_access:
                pool, holding = (result.driver, result.pool), {Holding(result.device, claim.key, result)}
                _, held = self._held.pop(pool, _NOTHING_HELD)
                self.generation += 1
                self._held[pool] = self.generation, held | holding if add else held - holding
        for key in claim.pod_keys:
            names = [name for name in self._reserved.pop(key, ()) if name != claim.name]
            if add:
                names.append(claim.name)
            if names:
                self._reserved[key] = tuple(names)
