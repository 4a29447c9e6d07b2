"""The structured allocator: a depth-first search for devices that meet all of a pod's claims on one node.

It finds the allocation that kube-scheduler finds, and fails where that fails. It skips only those branches that
cannot differ from one already tried: the same devices in another order, and devices that no request can tell apart.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from podplan.model.devices import MAX_DEVICES_PER_CLAIM, DeviceAttribute, DeviceClaim, DeviceRequest, PoolId
from podplan.model.taints import HARD_EFFECTS, NO_EXECUTE, untolerated
from podplan.scheduler.cache.device_pools import (
    CounterAmounts,
    NodeDevice,
    NodeDevices,
    Pool,
    PublishedDevice,
    SharedCounters,
)
from podplan.scheduler.cache.devices import Holdings

MAX_STEPS = 100_000
"""The budget of one search. kube-scheduler has ten seconds instead."""

NO_DEVICES = "cannot allocate all claims"
TIMED_OUT = "timed out trying to allocate devices"
_INVALID_POOLS = "invalid resource pools were encountered"
_MAX_CACHED_OUTCOMES = 16
_MAX_CACHED_ALLOCATORS = 64


class AllocationError(Exception):
    """An error that makes kube-scheduler abandon the pod's attempt, on every node."""

    def __init__(self, text: str, claim: int | None = None) -> None:
        """If the message starts with the name of a claim, `claim` is its index and `text` is the rest."""
        super().__init__(text)
        self.text, self.claim = text, claim


class _TooManyDevicesError(AllocationError):
    """A claim would get more devices than an allocation can list. Another subrequest may still do."""


class _OutOfBudgetError(Exception):
    """The search has taken MAX_STEPS steps."""


class Candidate(NamedTuple):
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
        self.candidates: list[Candidate] = []
        self.can_fail = False
        """True if a candidate is an error."""

    def error(self, text: str) -> AllocationError:
        return AllocationError(f", request {self.name.rpartition('/')[2]}: {text}", self.claim)


Chosen = list[list[tuple[Option, PublishedDevice]]]
"""For each claim, its devices, each with the option that it meets."""


class Outcome(NamedTuple):
    """The result of a search: the devices, or why the node is rejected, or an error."""

    chosen: Chosen | None
    reason: str = ""
    error: AllocationError | None = None


class Allocator:
    """Allocates some claims from one node's devices. What does not depend on other claims is worked out once."""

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
        self.devices = list(dict.fromkeys(entry.device for entry in entries))
        """Those that any option selects."""
        self.pools = list(dict.fromkeys(device.pool for device in self.devices))
        self.has_counters = any(device.consumes for device in self.devices)
        # Upstream does not give back the counters of a device that it then refuses for a taint or a constraint. What
        # is left then depends on every branch that it has tried, so none can be skipped.
        self.exhaustive = self.has_counters and any(
            option.constraints or not all(each.tolerated for each in option.candidates) for option in self.options
        )
        self._traits: dict[PublishedDevice, Hashable] = {}
        self._search = lru_cache(_MAX_CACHED_OUTCOMES)(self._search_uncached)

    def allocate(self, held: Callable[[PoolId], Holdings]) -> Outcome:
        """Return the outcome while other claims hold these devices."""
        return self._search(tuple(map(held, self.pools)))

    @cached_property
    def is_plain(self) -> bool:
        """True if the devices are this node's alone, none would evict its pod, and no search can end in an error."""
        entries = [each.entry for option in self.options for each in option.candidates]
        if not all(entry and entry.device.reach.node_name for entry in entries):
            return False
        if any(taint.effect == NO_EXECUTE for entry in entries if entry for taint in entry.taints):
            return False
        may_fail = any(option.can_fail or (option.wants_all and option.constraints) for option in self.options)
        may_be_too_large = sum(option.count for option in self.options) > MAX_DEVICES_PER_CLAIM
        return not (self.error or self.exhaustive or may_fail or may_be_too_large)

    def spare(self, held: Callable[[PoolId], Holdings]) -> int | None:
        """Return how many more devices than needed are free, or None if more than their number matters."""
        if len(self.options) != 1 or self.has_counters:
            return None
        (option,) = self.options
        if option.wants_all or option.constraints or option.request.admin_access:
            return None
        usable = {
            (each.entry.device.pool, each.entry.device.name)
            for each in option.candidates
            if each.entry and each.tolerated
        }
        return len(usable - {(pool, name) for pool in self.pools for name, _ in held(pool)}) - option.count

    def traits(self, entry: NodeDevice) -> Hashable:
        """Return a value that is equal for two devices only if the claims cannot tell them apart."""
        device = entry.device
        if not self._traits:
            selected: dict[PublishedDevice, list[Hashable]] = {each: [] for each in self.devices}
            for number, option in enumerate(self.options):
                for each in option.candidates:
                    if each.entry:
                        selected[each.entry.device].append((number, each.tolerated, each.error))
            names = [each.match_attribute or each.distinct_attribute for c in self.claims for each in c.constraints]
            for one, options in selected.items():
                self._traits[one] = tuple(options), tuple(map(one.attribute, names)), tuple(one.consumes.items())
        return self._traits[device], entry.counters if device.consumes else None

    def _search_uncached(self, holdings: tuple[Holdings, ...]) -> Outcome:
        if self.error:
            return Outcome(None, error=self.error)
        search = _Search(
            self, {pool: {name for name, _ in held} for pool, held in zip(self.pools, holdings, strict=True)}
        )
        try:
            if search.meet_request(0, 0):
                return Outcome(search.chosen)
        except AllocationError as error:
            return Outcome(None, error=error.with_traceback(None))
        except (_OutOfBudgetError, RecursionError):
            return Outcome(None, TIMED_OUT)
        if self.behaviours.device_pools_validated and any(pool.invalid for pool in self.node.pools):
            return Outcome(None, _INVALID_POOLS)
        return Outcome(None, NO_DEVICES)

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
                # Before the fix, a second subrequest for all devices is given those that the first selected.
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

    def _candidates(self, option: Option, selecting: DeviceRequest, pool: Pool) -> list[Candidate]:
        if pool.invalid:
            return [Candidate(None, error=AllocationError(f"pool {pool.id[1]} is invalid: {pool.invalid}"))]
        class_name, tolerations = selecting.device_class_name, option.request.tolerations
        of_class, found = self.node.classes[class_name].spec.selectors, []
        for entry in pool.devices:
            device = entry.device
            if device.spec.binding_conditions and not self.behaviours.dra_device_binding_conditions:
                continue
            by_class = device.mismatch(of_class)
            mismatch = by_class or device.mismatch(selecting.selectors)
            if mismatch and mismatch.error:
                text = f": selector #{mismatch.number}: CEL runtime error: {mismatch.error}"
                error = (
                    AllocationError(f"class {class_name}{text}") if by_class else AllocationError(text, option.claim)
                )
                found.append(Candidate(entry, error=error))
            elif not mismatch and entry.reachable:
                found.append(
                    Candidate(entry, not entry.taints or not untolerated(entry.taints, tolerations, HARD_EFFECTS))
                )
        return found


def allocator_for(node: NodeDevices, claims: tuple[DeviceClaim, ...]) -> Allocator:
    """Return the allocator of these claims on a node. Replicas and forks share it."""
    allocator: Allocator | None = node.allocators.get(claims)
    if allocator is None:
        if len(node.allocators) >= _MAX_CACHED_ALLOCATORS:
            node.allocators.clear()
        allocator = node.allocators[claims] = Allocator(node, claims)
    return allocator


def counters_left(counters: SharedCounters, is_held: Callable[[PublishedDevice], bool]) -> CounterAmounts:
    """Return what the allocated devices leave of some counters."""
    left = counters.totals.copy()
    for device in filter(is_held, counters.devices):
        _consume(left, device, 1)
    return left


def _consume(left: CounterAmounts, device: PublishedDevice, sign: int) -> None:
    for counter, size in device.consumes.items():
        if counter in left:
            left[counter] -= sign * size


class _Search:
    """The state of one search: the devices chosen so far, and what they leave."""

    def __init__(self, allocator: Allocator, held: dict[PoolId, set[str]]) -> None:
        self._allocator, self._held = allocator, held
        self.chosen: Chosen = [[] for _ in allocator.claims]
        self._taken: list[set[PublishedDevice]] = [set() for _ in allocator.claims]
        self._values: dict[tuple[int, int], list[DeviceAttribute]] = {}
        """By claim and constraint, the attribute of each chosen device that it covers."""
        self._counters: dict[SharedCounters, CounterAmounts] = {}
        self._free: dict[Option, list[Candidate]] = {}
        self._steps = 0

    def meet_request(self, claim: int, index: int) -> bool:
        """Choose devices for a claim's request at this index and for all later ones. Return True on success."""
        requests = self._allocator.requests
        if claim == len(requests):
            return True
        if index == len(requests[claim]):
            try:
                return self.meet_request(claim + 1, 0)
            except _TooManyDevicesError:
                return False
        too_large = []
        for option in requests[claim][index]:
            try:
                if self._fill(option, index, 0, 0):
                    return True
            except _TooManyDevicesError as error:
                too_large.append(error)
        if len(too_large) == len(requests[claim][index]):
            raise too_large[0]
        return False

    def _fill(self, option: Option, index: int, count: int, start: int) -> bool:
        """Go on from an option that has `count` devices, with its candidates from `start` on."""
        allocator = self._allocator
        if option.wants_all and not option.candidates:
            return False
        if count >= option.count:
            return self.meet_request(option.claim, index + 1)
        if len(self.chosen[option.claim]) + option.count - count > MAX_DEVICES_PER_CLAIM:
            raise _TooManyDevicesError("allocation max size exceeded")
        if option.wants_all:
            # Before the fix, the search goes on as the first subrequest once it has one device.
            fixed = allocator.behaviours.subrequests_for_all_devices_fixed
            following = option if fixed else allocator.requests[option.claim][index][0]
            return self._try(option, option.candidates[count], lambda: self._fill(following, index, count + 1, 0))
        candidates = self._free_candidates(option)
        end = len(candidates)
        if not allocator.exhaustive and not option.can_fail:
            end -= option.count - count - 1  # enough must be left for the rest
        in_order = not allocator.exhaustive or allocator.behaviours.device_orders_skipped
        skips_alike = not allocator.exhaustive and not option.request.admin_access
        tried: set[Hashable] = set()
        for position in range(start if in_order else 0, end):
            candidate = candidates[position]
            if tried and candidate.entry and allocator.traits(candidate.entry) in tried:
                continue
            if self._try(option, candidate, lambda: self._fill(option, index, count + 1, position + 1)):  # noqa: B023
                return True
            if candidate.entry and skips_alike and not self._is_chosen(candidate.entry.device):
                tried.add(allocator.traits(candidate.entry))
        return False

    def _is_held(self, device: PublishedDevice) -> bool:
        return device.name in self._held.get(device.pool, ())

    def _is_chosen(self, device: PublishedDevice) -> bool:
        return any(device in taken for taken in self._taken)

    def _free_candidates(self, option: Option) -> list[Candidate]:
        if option.request.admin_access:
            return option.candidates
        if option not in self._free:
            self._free[option] = [
                each for each in option.candidates if not (each.entry and self._is_held(each.entry.device))
            ]
        return self._free[option]

    def _try(self, option: Option, candidate: Candidate, go_on: Callable[[], bool]) -> bool:
        """Choose a device if it can be had, and go on. It is given back unless that succeeds."""
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise _OutOfBudgetError
        entry, claim = candidate.entry, option.claim
        if entry and self._is_in_use(option, entry.device):
            return False
        if candidate.error:
            raise candidate.error
        assert entry is not None
        device = entry.device
        if (device.consumes and not self._take_counters(entry)) or not candidate.tolerated:
            return False
        if option.constraints and not self._add_to_constraints(option, device):
            if option.wants_all:
                raise option.error(f"cannot add device {device} because a claim constraint would not be satisfied")
            return False
        self._taken[claim].add(device)
        self.chosen[claim].append((option, device))
        done = False
        try:
            done = go_on()
        finally:
            if not done:
                self._give_back(option, entry)
        return done

    def _is_in_use(self, option: Option, device: PublishedDevice) -> bool:
        if option.request.admin_access:
            return device in self._taken[option.claim]
        return self._is_held(device) or self._is_chosen(device)

    def _take_counters(self, entry: NodeDevice) -> bool:
        if not self._allocator.behaviours.dra_partitionable_devices:
            return False
        if entry.counters not in self._counters:
            self._counters[entry.counters] = counters_left(entry.counters, self._is_held)
        left = self._counters[entry.counters]
        _consume(left, entry.device, 1)
        if min(left.values(), default=0) < 0:
            _consume(left, entry.device, -1)
            return False
        return True

    def _add_to_constraints(self, option: Option, device: PublishedDevice) -> bool:
        additions = []
        for number in option.constraints:
            constraint = self._allocator.claims[option.claim].constraints[number]
            value = device.attribute(constraint.match_attribute or constraint.distinct_attribute)
            values = self._values.setdefault((option.claim, number), [])
            if value is None or (values and (value in values) != bool(constraint.match_attribute)):
                return False
            additions.append((values, value))
        for values, value in additions:
            values.append(value)
        return True

    def _give_back(self, option: Option, entry: NodeDevice) -> None:
        self._taken[option.claim].remove(entry.device)
        self.chosen[option.claim].pop()
        for number in option.constraints:
            self._values[option.claim, number].pop()
        if entry.device.consumes:
            _consume(self._counters[entry.counters], entry.device, -1)
