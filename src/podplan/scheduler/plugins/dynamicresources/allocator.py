"""Allocates claims on one node, and remembers the outcome for as long as the node's devices are held as they were."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from podplan.model.devices import DeviceClaim, PoolId
from podplan.scheduler.cache.device_pools import NodeDevices
from podplan.scheduler.cache.devices import Holdings
from podplan.scheduler.plugins.dynamicresources.problem import AllocationError, AllocationProblem
from podplan.scheduler.plugins.dynamicresources.search import AllocationSearch, Chosen, TooManyStepsError, Usage

NO_DEVICES = "cannot allocate all claims"
TIMED_OUT = "timed out trying to allocate devices"
_INVALID_POOLS = "invalid resource pools were encountered"
_MAX_CACHED_OUTCOMES = 16
_MAX_CACHED_ALLOCATORS = 64


class AllocationOutcome(NamedTuple):
    """The result of a search: the devices, or why the node is rejected, or an error."""

    chosen: Chosen | None
    reason: str = ""
    error: AllocationError | None = None


class Allocator(AllocationProblem):
    """Allocates some claims on one node. It caches each outcome by the devices that other claims hold."""

    def __init__(self, node: NodeDevices, claims: tuple[DeviceClaim, ...]) -> None:
        super().__init__(node, claims)
        self._search = lru_cache(_MAX_CACHED_OUTCOMES)(self._search_uncached)

    def allocate(self, held: Callable[[PoolId], Holdings]) -> AllocationOutcome:
        """Return the outcome while other claims hold these devices."""
        return self._search(tuple(map(held, self.pools)))

    def usage(self, held: Callable[[PoolId], Holdings]) -> Usage:
        """Return what other claims have of the node's devices."""
        return Usage((pool.id, held(pool.id)) for pool in self.node.pools)

    def spare(self, held: Callable[[PoolId], Holdings]) -> int | None:
        """Return how many more devices than needed are free, or None if more than their number matters."""
        if len(self.options) != 1 or self.has_counters or self.has_shareable_devices:
            return None
        (option,) = self.options
        if option.wants_all or option.constraints or option.request.admin_access:
            return None
        usage = self.usage(held)
        usable = (each.entry.device for each in option.candidates if each.entry and each.tolerated)
        return sum(not usage.is_held(device) for device in usable) - option.count

    def _search_uncached(self, holdings: tuple[Holdings, ...]) -> AllocationOutcome:
        if self.error:
            return AllocationOutcome(None, error=self.error)
        search = AllocationSearch(self, Usage(zip(self.pools, holdings, strict=True)))
        try:
            if search.meet_request(0, 0):
                return AllocationOutcome(search.chosen)
        except AllocationError as error:
            return AllocationOutcome(None, error=error.with_traceback(None))
        except (TooManyStepsError, RecursionError):
            return AllocationOutcome(None, TIMED_OUT)
        if self.behaviours.device_pools_validated and any(pool.invalid for pool in self.node.pools):
            return AllocationOutcome(None, _INVALID_POOLS)
        return AllocationOutcome(None, NO_DEVICES)


def allocator_for(node: NodeDevices, claims: tuple[DeviceClaim, ...]) -> Allocator:
    """Return the allocator of these claims on a node. Replicas and forks share it."""
    allocator: Allocator | None = node.allocators.get(claims)
    if allocator is None:
        if len(node.allocators) >= _MAX_CACHED_ALLOCATORS:
            node.allocators.clear()
        allocator = node.allocators[claims] = Allocator(node, claims)
    return allocator
