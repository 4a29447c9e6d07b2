"""Looks up a pod's claims and their classes, as PreFilter does, and says what is left to allocate on a node."""

from typing import NamedTuple

from podplan.model.devices import DeviceClaim, DeviceClass, ResourceClaim, ResourceSlice
from podplan.model.nodes import Node
from podplan.model.versions import Behaviours
from podplan.scheduler.cache.devices import PodClaim, has_device_plugin
from podplan.scheduler.framework import PluginContext

_ASSUMED_FREE = "the dump has no {}, so these pods are placed as if their devices were free"


class Demand(NamedTuple):
    """What must be allocated for a pod. Pods whose claims differ only in name have equal demands."""

    claims: tuple[DeviceClaim, ...]
    extended: tuple[PodClaim, ...]
    has_allocated_claims: bool

    def on(self, node: Node, behaviours: Behaviours) -> tuple[DeviceClaim, ...]:
        """Return the claims to allocate on a node, with one for the extended resources that it has no plugin for."""
        if not self.extended:
            return self.claims
        backed = [each for each in self.extended if not has_device_plugin(node, each.name, behaviours)]
        uses_devices = backed or self.claims or self.has_allocated_claims
        if uses_devices and not behaviours.extended_resources_like_plugins:
            backed = list(self.extended)  # 1.34 then asks for devices even where a plugin provides the resource
        requests = tuple(request for each in backed if each.devices for request in each.devices.requests)
        return (*self.claims, DeviceClaim(requests=requests)) if requests else self.claims


class ResolvedClaims:
    """A pod's claims, sorted by what the scheduler must do about each."""

    def __init__(self, context: PluginContext) -> None:
        self._context = context
        self.refusal: tuple[str, str] | None = None
        """If the pod cannot be scheduled at all, kube-scheduler's words and an explanation."""
        self.allocated: list[ResourceClaim] = []
        self.pending: list[PodClaim] = []
        """Those to allocate, each with its `devices`."""
        for claim in dict.fromkeys(context.pod.device_claims):
            self._add(claim)
        if self.pending and not context.devices.has_slices and context.view.unknown(ResourceSlice):
            context.warnings.append(_ASSUMED_FREE.format("ResourceSlices"))
            self.pending = []
        own = tuple(each.devices for each in self.pending if each.devices and not each.extended)
        self.demand = Demand(own, tuple(each for each in self.pending if each.extended), bool(self.allocated))

    def _refuse(self, reason: str, explanation: str = "") -> None:
        self.refusal = self.refusal or (reason, explanation or reason)

    def _add(self, claim: PodClaim) -> None:
        context, namespace = self._context, self._context.pod.namespace
        if claim.error:
            self._refuse(claim.error, f"its claim {claim.name} cannot be created: {claim.error}")
        elif claim.devices:
            self._add_pending(claim, claim.devices)
        elif not claim.claim_name:
            context.warnings.append(_ASSUMED_FREE.format("ResourceClaimTemplates"))
        elif found := context.devices.claim(namespace, claim.claim_name):
            if found.terminating:
                self._refuse(f'resourceclaim "{found.name}" is being deleted')
            elif found.status.allocation:
                self.allocated.append(found)
            elif all(each.claim_name != found.name for each in self.pending):
                self._add_pending(claim._replace(devices=found.spec.devices), found.spec.devices)
        elif context.view.unknown(ResourceClaim):
            context.warnings.append(_ASSUMED_FREE.format("ResourceClaims"))
        else:
            self._refuse(f'could not find ResourceClaim "{namespace}/{claim.claim_name}"')

    def _add_pending(self, claim: PodClaim, devices: DeviceClaim) -> None:
        context, claim_name = self._context, claim.claim_name or claim.name
        for request in devices.requests:
            if request.first_available and not context.view.behaviours.dra_prioritized_list:
                which = f"resource claim {context.pod.namespace}/{claim_name}, request {request.name}"
                self._refuse(f"{which}: has subrequests, but the DRAPrioritizedList feature is disabled")
            for name, details in request.alternatives():
                if context.view.get(DeviceClass, "", details.device_class_name):
                    continue
                if context.view.unknown(DeviceClass):
                    context.warnings.append(_ASSUMED_FREE.format("DeviceClasses"))
                    return
                reason = f"request {name}: device class {details.device_class_name} does not exist"
                self._refuse(reason, f"claim {claim_name}, {reason}")
        self.pending.append(claim)
