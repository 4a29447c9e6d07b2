"""Says why claims cannot be allocated on a node: what rules out which devices, and who holds the rest."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from msgspec.structs import replace

from podplan.model.device_selectors import values_read
from podplan.model.devices import ResourceClaim
from podplan.model.taints import HARD_EFFECTS, untolerated
from podplan.model.words import counted, some
from podplan.scheduler.cache.device_pools import DevicePool, NodeDevice
from podplan.scheduler.cache.devices import DeviceCache, PodClaim, Shortage
from podplan.scheduler.plugins.dynamicresources.allocator import Allocator, allocator_for
from podplan.scheduler.plugins.dynamicresources.problem import Option
from podplan.scheduler.plugins.dynamicresources.search import Usage


class _Cause(Enum):
    """Why a request cannot have a device, or FREE if it can. Each device has the first that applies."""

    CLASS = auto()
    POOL = auto()
    SELECTOR = auto()
    TAINT = auto()
    HELD = auto()
    COUNTER = auto()
    FREE = auto()


class _Verdict(NamedTuple):
    """A cause, with its wording for one device."""

    cause: _Cause
    words: str = ""
    """What follows the names of the devices."""
    expression: str = ""
    """The request's selector that rules them out."""


def _holder(claim: ResourceClaim) -> str:
    return some(claim.pod_keys) or f"claim {claim.key}"


def _verdict(allocator: Allocator, option: Option, pool: DevicePool, entry: NodeDevice, usage: Usage) -> _Verdict:
    device, request, behaviours = entry.device, option.request, allocator.behaviours
    if mismatch := device.mismatch(allocator.node.classes[request.device_class_name].spec.selectors):
        return _Verdict(_Cause.CLASS, f"not selected by the class's `{mismatch.expression}`")
    if behaviours.device_pools_validated and (pool.invalid or pool.incomplete):
        return _Verdict(_Cause.POOL, f"in pool {pool.id[1]}, which has a {pool.invalid or 'slice missing'}")
    if device.spec.binding_conditions and not behaviours.dra_device_binding_conditions:
        return _Verdict(_Cause.POOL, "unusable while the feature gate DRADeviceBindingConditions is off")
    if device.consumes and not behaviours.dra_partitionable_devices:
        return _Verdict(_Cause.POOL, "unusable while the feature gate DRAPartitionableDevices is off")
    if mismatch := device.mismatch(request.selectors):
        return _Verdict(_Cause.SELECTOR, f"not selected by `{mismatch.expression}`", mismatch.expression)
    if request.capacity and device.consumption(request) is None:
        asked = ", ".join(f"{name} {size}" for name, size in request.capacity.requests.items())
        return _Verdict(_Cause.SELECTOR, f"unable to give {asked}")
    if taints := untolerated(entry.taints, request.tolerations, HARD_EFFECTS):
        return _Verdict(_Cause.TAINT, f"tainted {', '.join(map(str, taints))}, which the request does not tolerate")
    is_full = allocator.is_shareable(device) and not usage.has_capacity(device, [request])
    if is_full or (usage.is_held(device) and not request.admin_access):
        return _Verdict(_Cause.HELD)
    if device.consumes and not usage.is_used(device):
        for (set_name, name), size in usage.counters_left(entry.counters).items():
            if size < device.consumes.get((set_name, name), 0):
                return _Verdict(_Cause.COUNTER, f"short of {name} in {set_name}, which other partitions use")
    return _Verdict(_Cause.FREE, "free")


def _verdicts(allocator: Allocator, option: Option, devices: DeviceCache) -> dict[_Verdict, list[NodeDevice]]:
    """Group the node's devices by verdict. Those of other classes are left out, unless the node has only those."""
    found: dict[_Verdict, list[NodeDevice]] = {}
    usage = allocator.usage(devices.held)
    for pool in allocator.node.pools:
        for entry in pool.devices:
            if entry.reachable:
                found.setdefault(_verdict(allocator, option, pool, entry, usage), []).append(entry)
    of_class = {verdict: entries for verdict, entries in found.items() if verdict.cause is not _Cause.CLASS}
    return dict(sorted((of_class or found).items(), key=lambda item: item[0].cause.value))


def _having(verdicts: dict[_Verdict, list[NodeDevice]], cause: _Cause) -> list[NodeDevice]:
    return [entry for verdict, entries in verdicts.items() if verdict.cause is cause for entry in entries]


def _holders(entries: list[NodeDevice], devices: DeviceCache) -> list[ResourceClaim]:
    claims = (claim for entry in entries for claim in devices.holders(entry.device.pool).get(entry.device.name, ()))
    return list({claim.key: claim for claim in claims}.values())


def _is_short(allocator: Allocator, option: Option, devices: DeviceCache) -> bool:
    return len(_having(_verdicts(allocator, option, devices), _Cause.FREE)) < max(option.count, 1)


def _short_request(allocator: Allocator, devices: DeviceCache) -> list[Option] | None:
    """Return the options of the first request that has too few devices even when it is taken alone."""
    requests = (options for claim in allocator.requests for options in claim)
    return next((options for options in requests if all(_is_short(allocator, each, devices) for each in options)), None)


def _subject(claims: Sequence[PodClaim], index: int) -> str:
    claim = claims[index]
    if claim.extended:
        return f"extended resource {', '.join(each.name for each in claims[index:])}"
    return f"claim {claim.claim_name or claim.name}"


def _describe(allocator: Allocator, option: Option, devices: DeviceCache) -> str:
    wanted = "all devices" if option.wants_all else counted(option.count, "device")
    parts = []
    for verdict, entries in _verdicts(allocator, option, devices).items():
        words = verdict.words
        if verdict.cause is _Cause.HELD:
            words = f"held by {some(list(map(_holder, _holders(entries, devices))))}"
        if verdict.expression:
            values = (value for entry in entries for value in values_read(verdict.expression, entry.device.spec))
            if distinct := list(dict.fromkeys(values)):
                words += f" ({some(distinct, 3)})"
        names = some([entry.device.name for entry in entries], 3)
        if verdict.cause is _Cause.FREE and len(entries) < option.count:
            names = f"only {names}"
        parts.append(f"{names} {'is' if len(entries) == 1 else 'are'} {words}")
    return f"asks for {wanted} of class {option.request.device_class_name}: {'; '.join(parts) or 'the node has none'}"


def _blocking_constraint(allocator: Allocator, claims: Sequence[PodClaim], devices: DeviceCache) -> str | None:
    """Describe the first constraint without which, and without the earlier ones, the claims could be allocated."""
    relaxed = list(allocator.claims)
    for index, claim in enumerate(allocator.claims):
        for number, constraint in enumerate(claim.constraints):
            relaxed[index] = replace(claim, constraints=claim.constraints[number + 1 :])
            if allocator_for(allocator.node, tuple(relaxed)).allocate(devices.held).chosen is None:
                continue
            attribute = constraint.match_attribute or constraint.distinct_attribute
            by_value: dict[str, dict[str, None]] = {}
            for option in allocator.options:
                if option.claim == index and number in option.constraints:
                    for entry in _having(_verdicts(allocator, option, devices), _Cause.FREE):
                        value = str(entry.device.attribute(attribute) or "none")
                        by_value.setdefault(value, {})[entry.device.name] = None
            values = "; ".join(f"{value} on {some(list(names), 3)}" for value, names in by_value.items())
            needs = "the same" if constraint.match_attribute else "a different"
            return (
                f"{_subject(claims, index)} needs {needs} {attribute} on its devices, and the free ones have {values}"
            )
    return None


def explain(allocator: Allocator, claims: Sequence[PodClaim], devices: DeviceCache) -> str:
    """Return why the allocator's claims cannot be met. `claims` names them, with the extended resources last."""
    if options := _short_request(allocator, devices):
        subject = _subject(claims, options[0].claim)
        if len(options) == len(allocator.requests[options[0].claim]) == 1:
            return f"{subject} {_describe(allocator, options[0], devices)}"
        alternatives = [f"request {each.name} {_describe(allocator, each, devices)}" for each in options]
        return f"{subject}, {'. Or '.join(alternatives)}"
    if constraint := _blocking_constraint(allocator, claims, devices):
        return constraint
    verdicts = [_verdicts(allocator, option, devices) for option in allocator.options]
    free = {entry.device: entry.device.name for each in verdicts for entry in _having(each, _Cause.FREE)}
    words = f"each request alone has devices, but {some(list(free.values()), 3)} cannot meet them all at once"
    if any(device.consumes for device in free):
        words = f"the free partitions, {some(list(free.values()), 3)}, share counters that cannot meet all requests"
    if holders := _holders([entry for each in verdicts for entry in _having(each, _Cause.HELD)], devices):
        words += f"; the others are held by {some(list(map(_holder, holders)))}"
    return words


def shortage(allocator: Allocator, claims: Sequence[PodClaim], devices: DeviceCache) -> Shortage | None:
    """Return the figures of the first request that has too few devices, if there is one."""
    options = _short_request(allocator, devices)
    if options is None:
        return None
    option = max(options, key=lambda each: len(each.candidates) - each.count)
    verdicts = _verdicts(allocator, option, devices)
    tainted, tolerations = _having(verdicts, _Cause.TAINT), option.request.tolerations
    taints = (taint for each in tainted for taint in untolerated(each.taints, tolerations, HARD_EFFECTS))
    rules = (rule for each in tainted for rule in devices.inventory.rules_for(each.device))
    rule_names = (rule.name for rule in rules if untolerated([rule.spec.taint], tolerations, HARD_EFFECTS))
    return Shortage(
        claim=claims[option.claim],
        request=option.name,
        wanted=option.count,
        free=len(_having(verdicts, _Cause.FREE)),
        taints=list(dict.fromkeys(replace(taint, time_added=None) for taint in taints)),
        rules=list(dict.fromkeys(rule_names)),
    )


def closeness(allocator: Allocator, devices: DeviceCache) -> int:
    """Return a number that grows with the devices that the requests select, and more with those that are free."""
    usage = allocator.usage(devices.held)
    return sum(1 if usage.is_held(device) else 2 for device in allocator.devices)


def allocated_elsewhere(claim: ResourceClaim) -> str:
    names = some([f"{each.pool}/{each.device}" for each in claim.allocated_devices], 3)
    used_by = f", for {some(claim.pod_keys)}" if claim.pod_keys else ""
    return f"claim {claim.name} already has {names}{used_by}, which the node does not reach"
