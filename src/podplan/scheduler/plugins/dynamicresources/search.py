"""The structured allocator's depth-first search for devices that meet all of a pod's claims on one node.

It finds the allocation that kube-scheduler finds, and fails where that fails. It skips only those branches that
cannot differ from one already tried: the same devices in another order, and devices that no request can tell apart.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable

from podplan.model.devices import MAX_DEVICES_PER_CLAIM, DeviceAttribute, DeviceRequest, PoolId
from podplan.model.quantities import nanos
from podplan.scheduler.cache.device_pools import CounterAmounts, NodeDevice, PublishedDevice, SharedCounters
from podplan.scheduler.cache.devices import Holdings
from podplan.scheduler.plugins.dynamicresources.problem import (
    AllocationError,
    AllocationProblem,
    CandidateDevice,
    Option,
)

MAX_STEPS = 100_000
"""The most devices that one search tries. kube-scheduler has a limit of ten seconds instead."""

Chosen = list[list[tuple[Option, PublishedDevice]]]
"""For each claim, its devices, each with the option that it meets."""


class TooManyDevicesError(AllocationError):
    """A claim would get more devices than an allocation can list. Another subrequest may still do."""


class TooManyStepsError(Exception):
    """The search has taken MAX_STEPS steps."""


def _consume(left: CounterAmounts, device: PublishedDevice, sign: int) -> None:
    """Take a device's counters from what is left or, if `sign` is -1, return them."""
    for counter, size in device.consumes.items():
        if counter in left:
            left[counter] -= sign * size


class Usage:
    """What other claims have of some pools' devices."""

    def __init__(self, holdings: Iterable[tuple[PoolId, Holdings]]) -> None:
        self._whole: set[tuple[PoolId, str]] = set()
        self._shares: dict[tuple[PoolId, str], Counter[str]] = {}
        for pool, held in holdings:
            for device, _, result in held:
                if result.share_id:
                    consumed = {name: nanos(size) for name, size in result.consumed_capacity.items()}
                    self._shares.setdefault((pool, device), Counter()).update(consumed)
                else:
                    self._whole.add((pool, device))

    def is_held(self, device: PublishedDevice) -> bool:
        """Return True if a claim has the whole device."""
        return (device.pool, device.name) in self._whole

    def is_used(self, device: PublishedDevice) -> bool:
        return self.is_held(device) or (device.pool, device.name) in self._shares

    def has_capacity(self, device: PublishedDevice, requests: Iterable[DeviceRequest]) -> bool:
        """Return True if what is left of a shareable device is enough for all of these requests."""
        total = Counter(self._shares.get((device.pool, device.name), ()))
        for request in requests:
            total.update(device.consumption(request))
        return all(total[name] <= nanos(capacity.value) for name, capacity in device.spec.capacities.items())

    def counters_left(self, counters: SharedCounters) -> CounterAmounts:
        left = counters.totals.copy()
        for device in filter(self.is_used, counters.devices):
            _consume(left, device, 1)
        return left


class AllocationSearch:
    """The state of one search: the devices chosen so far, and what they leave."""

    def __init__(self, problem: AllocationProblem, usage: Usage) -> None:
        self._problem, self._usage = problem, usage
        self.chosen: Chosen = [[] for _ in problem.claims]
        self._taken: list[set[PublishedDevice]] = [set() for _ in problem.claims]
        self._values: dict[tuple[int, int], list[DeviceAttribute]] = {}
        """By claim and constraint, the attribute of each chosen device that it covers."""
        self._counters: dict[SharedCounters, CounterAmounts] = {}
        self._free: dict[Option, list[CandidateDevice]] = {}
        self._steps = 0

    def meet_request(self, claim: int, index: int) -> bool:
        """Choose devices for a claim's request at this index and for all later ones. Return True on success."""
        requests = self._problem.requests
        if claim == len(requests):
            return True
        if index == len(requests[claim]):
            try:
                return self.meet_request(claim + 1, 0)
            except TooManyDevicesError:
                return False
        too_large = []
        for option in requests[claim][index]:
            try:
                if self._fill(option, index, 0, 0):
                    return True
            except TooManyDevicesError as error:
                too_large.append(error)
        if len(too_large) == len(requests[claim][index]):
            raise too_large[0]
        return False

    def _fill(self, option: Option, index: int, count: int, start: int) -> bool:
        """Choose the rest of an option's devices, and then those of the later requests. Return True on success.

        The option is of the request at `index`, has `count` devices so far, and tries its candidates from `start` on.
        """
        problem = self._problem
        if option.wants_all and not option.candidates:
            return False
        if count >= option.count:
            return self.meet_request(option.claim, index + 1)
        if len(self.chosen[option.claim]) + option.count - count > MAX_DEVICES_PER_CLAIM:
            raise TooManyDevicesError("allocation max size exceeded")
        if option.wants_all:
            # Older versions go on with the first subrequest once this one has a device.
            fixed = problem.behaviours.subrequests_for_all_devices_fixed
            following = option if fixed else problem.requests[option.claim][index][0]
            return self._try(option, option.candidates[count], lambda: self._fill(following, index, count + 1, 0))
        candidates = self._free_candidates(option)
        end = len(candidates)
        if not problem.exhaustive and not option.can_fail:
            end -= option.count - count - 1  # enough must be left for the rest
        in_order = not problem.exhaustive or problem.behaviours.device_orders_skipped
        skips_alike = not (problem.exhaustive or problem.has_shareable_devices or option.request.admin_access)
        tried: set[Hashable] = set()
        for position in range(start if in_order else 0, end):
            candidate = candidates[position]
            if tried and candidate.entry and problem.equivalence_key(candidate.entry) in tried:
                continue
            if self._try(option, candidate, lambda: self._fill(option, index, count + 1, position + 1)):  # noqa: B023
                return True
            if candidate.entry and skips_alike and not self._is_chosen(candidate.entry.device):
                tried.add(problem.equivalence_key(candidate.entry))
        return False

    def _is_chosen(self, device: PublishedDevice) -> bool:
        return any(device in taken for taken in self._taken)

    def _free_candidates(self, option: Option) -> list[CandidateDevice]:
        if option.request.admin_access:
            return option.candidates
        if option not in self._free:
            self._free[option] = [
                each for each in option.candidates if not (each.entry and self._usage.is_held(each.entry.device))
            ]
        return self._free[option]

    def _try(self, option: Option, candidate: CandidateDevice, go_on: Callable[[], bool]) -> bool:
        """Choose a device if it is available, and return what `go_on` returns. If that fails, release the device."""
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise TooManyStepsError
        entry, claim = candidate.entry, option.claim
        if entry and self._is_in_use(option, entry.device):
            return False
        if candidate.error:
            raise candidate.error
        assert entry is not None
        device = entry.device
        takes_counters = bool(device.consumes) and not self._is_shared_already(device)
        if (takes_counters and not self._take_counters(entry)) or not candidate.tolerated:
            return False
        if option.constraints and not self._add_to_constraints(option, device):
            if option.wants_all:
                raise option.error(f"cannot add device {device} because a claim constraint would not be satisfied")
            return False
        if not self._problem.is_shareable(device):
            self._taken[claim].add(device)
        self.chosen[claim].append((option, device))
        done = False
        try:
            done = go_on()
        finally:
            if not done:
                self._give_back(option, entry, counters=takes_counters)
        return done

    def _is_in_use(self, option: Option, device: PublishedDevice) -> bool:
        if self._problem.is_shareable(device):
            has_room = self._usage.has_capacity(device, [option.request, *self._requests_on(device)])
            return not has_room or (self._usage.is_held(device) and not option.request.admin_access)
        if option.request.admin_access:
            return device in self._taken[option.claim]
        return self._usage.is_held(device) or self._is_chosen(device)

    def _requests_on(self, device: PublishedDevice) -> list[DeviceRequest]:
        """Return the requests for which the device has been chosen."""
        return [option.request for claim in self.chosen for option, chosen in claim if chosen is device]

    def _is_shared_already(self, device: PublishedDevice) -> bool:
        return self._problem.is_shareable(device) and (self._usage.is_used(device) or bool(self._requests_on(device)))

    def _take_counters(self, entry: NodeDevice) -> bool:
        """Consume a device's counters. Return False, and consume none, if too little is left."""
        if not self._problem.behaviours.dra_partitionable_devices:
            return False
        if entry.counters not in self._counters:
            self._counters[entry.counters] = self._usage.counters_left(entry.counters)
        left = self._counters[entry.counters]
        _consume(left, entry.device, 1)
        if min(left.values(), default=0) < 0:
            _consume(left, entry.device, -1)
            return False
        return True

    def _add_to_constraints(self, option: Option, device: PublishedDevice) -> bool:
        """Record a device's attributes for an option's constraints. Return False, and record none, if one is broken."""
        additions = []
        for number in option.constraints:
            constraint = self._problem.claims[option.claim].constraints[number]
            value = device.attribute(constraint.match_attribute or constraint.distinct_attribute)
            values = self._values.setdefault((option.claim, number), [])
            if value is None:
                return False
            if constraint.match_attribute:
                if values and value != values[0]:
                    return False
            elif value in values:
                return False
            additions.append((values, value))
        for values, value in additions:
            values.append(value)
        return True

    def _give_back(self, option: Option, entry: NodeDevice, *, counters: bool) -> None:
        self._taken[option.claim].discard(entry.device)
        self.chosen[option.claim].pop()
        for number in option.constraints:
            self._values[option.claim, number].pop()
        if counters:
            _consume(self._counters[entry.counters], entry.device, -1)
