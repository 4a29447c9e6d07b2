"""Prepares an allocation: the devices of a node that each request selects, and the errors that a search would meet."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from podplan.model.devices import MAX_DEVICES_PER_CLAIM, DeviceClaim, DeviceRequest
from podplan.model.taints import HARD_EFFECTS, NO_EXECUTE, untolerated
from podplan.scheduler.cache.device_pools import DevicePool, NodeDevice, NodeDevices, PublishedDevice


class AllocationError(Exception):
    """An error that makes kube-scheduler abandon the pod's attempt, on every node."""

    def __init__(self, text: str, claim: int | None = None) -> None:
        """If the message starts with the name of a claim, `claim` is its index and `text` is the rest."""
        super().__init__(text)
        self.text, self.claim = text, claim


class CandidateDevice(NamedTuple):
    """A device that a request selects, or an error that the search meets when it comes to it."""

    entry: NodeDevice | None
    """None for an invalid pool."""
    tolerated: bool = True
    error: AllocationError | None = None


class Option:
    """A request, or one of its subrequests, with the node's devices that it selects."""

    def __init__(self, claim: int, name: str, rank: int, request: DeviceRequest, constraints: list[int]) -> None:
        self.claim, self.name, self.request = claim, name, request
        self.rank = rank
        """Its place in `firstAvailable`."""
        self.constraints = constraints
        """The indexes of the claim's constraints that cover it."""
        self.wants_all = request.allocation_mode == "All"
        self.count = request.count
        self.candidates: list[CandidateDevice] = []
        self.can_fail = False
        """True if a candidate is an error."""

    def error(self, text: str) -> AllocationError:
        """Return an error about this request."""
        return AllocationError(f", request {self.name.rpartition('/')[2]}: {text}", self.claim)


class AllocationProblem:
    """Some claims and one node's devices, with all that can be worked out before it is known which are held."""

    def __init__(self, node: NodeDevices, claims: Sequence[DeviceClaim]) -> None:
        self.node, self.claims, self.behaviours = node, claims, node.behaviours
        self.requests: list[list[list[Option]]] = []
        """For each claim, for each request, its options."""
        self.error: AllocationError | None = None
        try:
            for number, claim in enumerate(claims):
                self._add_claim(number, claim)
        except AllocationError as error:
            self.error = error.with_traceback(None)
        self.options = [option for claim in self.requests for request in claim for option in request]
        entries = [each.entry for option in self.options for each in option.candidates if each.entry]
        self.has_shareable_devices = any(map(self.is_shareable, (entry.device for entry in entries)))
        self.devices = list(dict.fromkeys(entry.device for entry in entries))
        """Those that any option selects."""
        self.pools = list(dict.fromkeys(device.pool for device in self.devices))
        self.has_counters = any(device.consumes for device in self.devices)
        # Upstream does not give back the counters of a device that it then refuses for a taint or a constraint. What
        # is left then depends on every branch that it has tried, so none can be skipped.
        self.exhaustive = self.has_counters and any(
            option.constraints or not all(each.tolerated for each in option.candidates) for option in self.options
        )

    def is_shareable(self, device: PublishedDevice) -> bool:
        """Return True if several requests can have the device at once, each with a part of its capacity."""
        return device.spec.allow_multiple_allocations and self.behaviours.dra_consumable_capacity

    @cached_property
    def is_node_local(self) -> bool:
        """True if the devices are this node's alone, none would evict its pod, and no search can end in an error."""
        entries = [each.entry for option in self.options for each in option.candidates]
        if not all(entry and entry.device.node_selection.node_name for entry in entries):
            return False
        if any(taint.effect == NO_EXECUTE for entry in entries if entry for taint in entry.taints):
            return False
        may_fail = any(option.can_fail or (option.wants_all and option.constraints) for option in self.options)
        may_be_too_large = sum(option.count for option in self.options) > MAX_DEVICES_PER_CLAIM
        return not (self.error or self.exhaustive or may_fail or may_be_too_large)

    @cached_property
    def _equivalence_keys(self) -> dict[PublishedDevice, Hashable]:
        selected_by: dict[PublishedDevice, list[Hashable]] = {device: [] for device in self.devices}
        for number, option in enumerate(self.options):
            for each in option.candidates:
                if each.entry:
                    selected_by[each.entry.device].append((number, each.tolerated, each.error))
        constraints = [constraint for claim in self.claims for constraint in claim.constraints]
        attributes = [each.match_attribute or each.distinct_attribute for each in constraints]
        return {
            device: (tuple(options), tuple(map(device.attribute, attributes)), tuple(device.consumes.items()))
            for device, options in selected_by.items()
        }

    def equivalence_key(self, entry: NodeDevice) -> Hashable:
        """Return a value that is equal for two devices only if the claims cannot tell them apart."""
        return self._equivalence_keys[entry.device], entry.counters if entry.device.consumes else None

    def _add_claim(self, number: int, claim: DeviceClaim) -> None:
        self.requests.append([])
        least = 0
        for request in claim.requests:
            options: list[Option] = []
            for rank, (name, details) in enumerate(request.alternatives()):
                constraints = [index for index, each in enumerate(claim.constraints) if each.applies_to(name)]
                option = Option(number, name, rank, details, constraints)
                if details.admin_access and not self.behaviours.dra_admin_access:
                    raise option.error("admin access is requested, but the feature is disabled")
                if details.capacity and not self.behaviours.dra_consumable_capacity:
                    raise option.error("has capacity requests, but the DRAConsumableCapacity feature is disabled")
                # Older versions give a second subrequest for all devices those that the first selected.
                confused = rank == 1 and option.wants_all and options[0].wants_all
                if confused and not self.behaviours.subrequests_for_all_devices_fixed:
                    self._add_candidates(option, options[0].request)
                else:
                    self._add_candidates(option, details)
                options.append(option)
            self.requests[-1].append(options)
            least += min(option.count for option in options)
        if least > MAX_DEVICES_PER_CLAIM:
            text = f": number of requested devices {least} exceeds the claim limit of {MAX_DEVICES_PER_CLAIM}"
            raise AllocationError(text, number)

    def _add_candidates(self, option: Option, selecting: DeviceRequest) -> None:
        """Give an option the devices that pass the class and the selectors of `selecting`."""
        for pool in self.node.pools:
            if option.wants_all and (pool.incomplete or pool.invalid):
                state = "being updated" if pool.incomplete else "invalid"
                raise option.error(f"asks for all devices, but resource pool {'/'.join(pool.id)} is currently {state}")
            if self.behaviours.device_pools_validated and (pool.incomplete or pool.invalid):
                continue
            option.candidates += self._candidates(option, selecting, pool)
        errors = [each.error for each in option.candidates if each.error]
        option.can_fail = bool(errors)
        if option.wants_all:
            if errors:
                raise errors[0]
            option.count = len(option.candidates)

    def _candidates(self, option: Option, selecting: DeviceRequest, pool: DevicePool) -> Iterator[CandidateDevice]:
        if pool.invalid:
            yield CandidateDevice(None, error=AllocationError(f"pool {pool.id[1]} is invalid: {pool.invalid}"))
            return
        class_name, request = selecting.device_class_name, option.request
        of_class = self.node.classes[class_name].spec.selectors
        for entry in pool.devices:
            device = entry.device
            if device.spec.binding_conditions and not self.behaviours.dra_device_binding_conditions:
                continue
            by_class = device.mismatch(of_class)
            mismatch = by_class or device.mismatch(selecting.selectors)
            if mismatch and mismatch.error:
                text = f": selector #{mismatch.number}: CEL runtime error: {mismatch.error}"
                if by_class:
                    yield CandidateDevice(entry, error=AllocationError(f"class {class_name}{text}"))
                else:
                    yield CandidateDevice(entry, error=AllocationError(text, option.claim))
            if mismatch or not entry.reachable or (request.capacity and device.consumption(request) is None):
                continue
            yield CandidateDevice(
                entry, not entry.taints or not untolerated(entry.taints, request.tolerations, HARD_EFFECTS)
            )
