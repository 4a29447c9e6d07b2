"""The devices that drivers publish, gathered into pools for each node. Nothing here depends on what is allocated."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from podplan.model import device_selectors
from podplan.model.base import Object
from podplan.model.device_selectors import SelectorError
from podplan.model.devices import (
    Counters,
    Device,
    DeviceAttribute,
    DeviceClass,
    DeviceRequest,
    DeviceSelector,
    DeviceTaintRule,
    PoolId,
    ResourceSlice,
    ResourceSliceSpec,
)
from podplan.model.quantities import nanos
from podplan.model.taints import Taint
from podplan.model.versions import Behaviours
from podplan.scheduler.cache.matching import RequiredNodeAffinity, not_matching_affinity
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, cached

CounterAmounts = dict[tuple[str, str], int]
"""Billionths, by counter set and counter."""

_MAX_CACHED_NODES = 16_384


def _amounts(sets: Iterable[Counters]) -> CounterAmounts:
    return {
        (one.name or one.counter_set, name): nanos(each.value) for one in sets for name, each in one.counters.items()
    }


class SelectorMismatch(NamedTuple):
    """The first of some selectors that does not select a device."""

    number: int
    expression: str
    error: str = ""
    """Why it failed, if it did not simply give false."""


class PublishedDevice:
    """A device of a slice, which remembers what each selector has said of it."""

    def __init__(self, slice_name: str, slice_: ResourceSliceSpec, device: Device) -> None:
        self.name, self.slice_name = device.name, slice_name
        self.spec = spec = device.basic or device
        self.pool: PoolId = slice_.driver, slice_.pool.name
        self.node_selection: Device | ResourceSliceSpec = spec if slice_.per_device_node_selection else slice_
        """The part whose `node_name`, `node_selector` or `all_nodes` says which nodes reach it."""
        self.consumes = _amounts(spec.consumes_counters) if spec.consumes_counters else {}
        self._errors: dict[str, str] = {}
        """By expression, why a selector fails on the device."""
        self._selected: dict[str, bool] = {}

    def __str__(self) -> str:
        return "/".join((*self.pool, self.name))

    def attribute(self, qualified_name: str) -> DeviceAttribute | None:
        """Return an attribute. One in the driver's own domain may be published without that domain."""
        attributes = self.spec.attributes
        return attributes.get(qualified_name) or attributes.get(qualified_name.removeprefix(f"{self.pool[0]}/"))

    def consumption(self, request: DeviceRequest) -> dict[str, int] | None:
        """Return what a request takes of each capacity, in billionths, or None if the device can never give that."""
        capacities, asked = self.spec.capacities, request.capacity.requests if request.capacity else {}
        if not asked.keys() <= capacities.keys():
            return None
        consumed = {}
        for name, capacity in capacities.items():
            policy = capacity.request_policy
            default = capacity.value if policy.default is None else policy.default
            size = policy.rounded_up(nanos(asked[name])) if name in asked else nanos(default)
            if size is None or size > nanos(capacity.value):
                return None
            consumed[name] = size
        return consumed

    def mismatch(self, selectors: Sequence[DeviceSelector]) -> SelectorMismatch | None:
        """Return the first selector that does not select the device, or None if they all do."""
        for number, selector in enumerate(selectors):
            expression = selector.cel.expression
            if expression not in self._selected:
                try:
                    self._selected[expression] = device_selectors.matches(expression, self.pool[0], self.spec)
                except SelectorError as error:
                    self._selected[expression], self._errors[expression] = False, str(error)
            if not self._selected[expression]:
                return SelectorMismatch(number, expression, self._errors.get(expression, ""))
        return None


class _Slice:
    """A ResourceSlice with its devices. It is compared by identity, so it is a cheap key."""

    def __init__(self, obj: ResourceSlice) -> None:
        self.name, self.spec = obj.name, obj.spec
        self.pool: PoolId = obj.spec.driver, obj.spec.pool.name

    @cached_property
    def devices(self) -> list[PublishedDevice]:
        return [PublishedDevice(self.name, self.spec, device) for device in self.spec.devices]


class SharedCounters:
    """Counters, and all the devices that can consume them."""

    def __init__(self, slices: Sequence[_Slice]) -> None:
        self.totals = _amounts(one for each in slices for one in each.spec.shared_counters)
        self.devices = [device for each in slices for device in each.devices if device.consumes]


class NodeDevice(NamedTuple):
    """A device in one of a node's pools."""

    device: PublishedDevice
    taints: tuple[Taint, ...]
    reachable: bool
    """False if its slice names nodes device by device, and this one is for others."""
    counters: SharedCounters


class DevicePool(NamedTuple):
    """The current slices of a pool that are for one node."""

    id: PoolId
    devices: list[NodeDevice]
    incomplete: bool
    invalid: str
    """Why the pool is invalid, if it is."""


class NodeDevices:
    """The pools that a node reaches. Nodes that reach the same devices share one."""

    def __init__(self, pools: list[DevicePool], classes: Mapping[str, DeviceClass], behaviours: Behaviours) -> None:
        self.pools, self.classes, self.behaviours = pools, classes, behaviours
        self.allocators: dict[Any, Any] = {}
        """The DynamicResources plugin's work for these devices, by the claims that it was for."""

    def reachable(self) -> list[NodeDevice]:
        return [each for pool in self.pools for each in pool.devices if each.reachable]


class DevicesByNode:
    """Each node's devices, by row. It is compared by identity."""

    def __init__(self, rows: list[NodeDevices]) -> None:
        self.rows = rows


def _newest(slices: Iterable[_Slice]) -> list[_Slice]:
    """Return the slices of the latest generation, by name."""
    ordered = sorted(slices, key=lambda each: each.name)
    latest = max(each.spec.pool.generation for each in ordered)
    return [each for each in ordered if each.spec.pool.generation == latest]


def _duplicate(names: Iterable[str]) -> str:
    """Return the first name that occurs twice, or "" if none does."""
    return next((name for name, count in Counter(names).items() if count > 1), "")


def _counter_error(slices: Sequence[_Slice], counters: SharedCounters) -> str:
    """Return why a pool's counters make it invalid, or "" if they do not."""
    if name := _duplicate(one.name for each in slices for one in each.spec.shared_counters):
        return f"duplicate counter set name {name}"
    for device in counters.devices:
        for set_name, name in device.consumes:
            if (set_name, name) not in counters.totals:
                return f"counter {name} not found in counter set {set_name}"
    return ""


class _PoolBuilder:
    """Gathers pools under one set of classes and taint rules, and keeps them while their slices stay the same."""

    def __init__(
        self, classes: dict[str, DeviceClass], rules: dict[str, DeviceTaintRule], behaviours: Behaviours
    ) -> None:
        self.classes, self.rules, self.behaviours = classes, rules, behaviours
        self.node_devices = lru_cache(_MAX_CACHED_NODES)(self._node_devices)

    def taints(self, device: PublishedDevice) -> tuple[Taint, ...]:
        if not self.behaviours.dra_device_taints:
            return ()
        return (*device.spec.taints, *(rule.spec.taint for rule in self.rules_for(device)))

    def rules_for(self, device: PublishedDevice) -> list[DeviceTaintRule]:
        if not self.behaviours.dra_device_taint_rules:
            return []
        return [rule for rule in self.rules.values() if self._selects(rule, device)]

    def _selects(self, rule: DeviceTaintRule, device: PublishedDevice) -> bool:
        selector = rule.spec.device_selector
        if selector is None:  # the API's documentation says that this selects no device, but kube-scheduler takes all
            return True
        driver, pool = device.pool
        for wanted, actual in ((selector.driver, driver), (selector.pool, pool), (selector.device, device.name)):
            if wanted not in (None, actual):
                return False
        if selector.device_class_name is not None:
            device_class = self.classes.get(selector.device_class_name)
            if device_class is None or device.mismatch(device_class.spec.selectors):
                return False
        return not device.mismatch(selector.selectors)

    def _node_devices(
        self,
        slices: tuple[_Slice, ...],
        whole_pools: tuple[tuple[_Slice, ...], ...],
        own_devices: frozenset[PublishedDevice],
    ) -> NodeDevices:
        """Return a node's pools.

        `slices` are those that the node reaches, and `whole_pools` has all the slices of each of their pools.
        `own_devices` are the devices that it reaches in slices with perDeviceNodeSelection.
        """
        pools = []
        for whole in whole_pools:
            pool = self._pool(_newest(each for each in slices if each.pool == whole[0].pool), whole, own_devices)
            if pool:
                pools.append(pool)
        if self.behaviours.dra_device_binding_conditions:  # devices that are ready at once are preferred
            pools.sort(key=lambda pool: any(each.device.spec.binding_conditions for each in pool.devices))
        return NodeDevices(pools, self.classes, self.behaviours)

    def _pool(
        self, slices: list[_Slice], whole: Sequence[_Slice], own_devices: frozenset[PublishedDevice]
    ) -> DevicePool | None:
        """Return a pool as one node sees it, or None if the node's slices are of an outdated generation."""
        stated, invalid = slices[0].spec.pool, ""
        if name := _duplicate(device.name for each in slices for device in each.devices):
            invalid = f"duplicate device name {name}"
        if self.behaviours.device_pools_validated:
            whole = _newest(whole)
            if whole[0].spec.pool.generation > stated.generation:
                return None
            shared = SharedCounters(whole)
            counters, incomplete = [shared] * len(slices), len(whole) != stated.resource_slice_count
            if self.behaviours.dra_partitionable_devices and not incomplete:
                invalid = invalid or _counter_error(whole, shared)
        else:
            counters = [SharedCounters([each]) for each in slices]
            incomplete = len(slices) != stated.resource_slice_count
        devices = [
            NodeDevice(
                device, self.taints(device), device.node_selection is each.spec or device in own_devices, of_slice
            )
            for each, of_slice in zip(slices, counters, strict=True)
            for device in each.devices
        ]
        return DevicePool(slices[0].pool, devices, incomplete, invalid)


class DeviceInventory:
    """The cluster's slices, classes and taint rules. It is immutable, so forks share it."""

    def __init__(self, slices: dict[str, _Slice], builder: _PoolBuilder) -> None:
        self._slices, self._builder = slices, builder
        self.classes: Mapping[str, DeviceClass] = builder.classes
        self._gathered = WeakKeyDictionary[_Token, DevicesByNode]()

    @classmethod
    def of(
        cls,
        slices: Iterable[ResourceSlice],
        classes: Iterable[DeviceClass],
        rules: Iterable[DeviceTaintRule],
        behaviours: Behaviours,
    ) -> "DeviceInventory":
        builder = _PoolBuilder({each.name: each for each in classes}, {each.name: each for each in rules}, behaviours)
        return cls({each.name: _Slice(each) for each in slices}, builder)

    def changed(self, obj: Object, *, deleted: bool) -> "DeviceInventory":
        """Return the inventory with a slice, a class or a rule written or deleted."""
        builder = self._builder

        def updated(objects: dict[str, Any], value: object) -> dict[str, Any]:
            objects = objects | {obj.name: value}
            if deleted:
                del objects[obj.name]
            return objects

        if isinstance(obj, ResourceSlice):
            return DeviceInventory(updated(self._slices, _Slice(obj)), builder)
        if isinstance(obj, DeviceClass):
            builder = _PoolBuilder(updated(builder.classes, obj), builder.rules, builder.behaviours)
        else:
            builder = _PoolBuilder(builder.classes, updated(builder.rules, obj), builder.behaviours)
        return DeviceInventory(self._slices, builder)

    @property
    def has_slices(self) -> bool:
        return bool(self._slices)

    @cached_property
    def _by_pool(self) -> dict[PoolId, tuple[_Slice, ...]]:
        pools: dict[PoolId, list[_Slice]] = {}
        for each in self._slices.values():
            pools.setdefault(each.pool, []).append(each)
        return {pool: tuple(slices) for pool, slices in pools.items()}

    def find(self, pool: PoolId, name: str) -> PublishedDevice | None:
        """Return a device of a pool's latest generation."""
        slices = _newest(self._by_pool[pool]) if pool in self._by_pool else []
        return next((device for each in slices for device in each.devices if device.name == name), None)

    def rules_for(self, device: PublishedDevice) -> list[DeviceTaintRule]:
        return self._builder.rules_for(device)

    @cached_property
    def has_taints(self) -> bool:
        """False if no device is tainted, and no rule could taint one."""
        if not self._builder.behaviours.dra_device_taints:
            return False
        own = (device.spec.taints for each in self._slices.values() for device in each.devices)
        return bool(self._builder.rules) or any(own)

    def by_node(self, nodes: NodeArrays) -> DevicesByNode:
        """Return each node's devices. They are gathered again when a node comes, goes or is relabelled."""
        labels = _labels_token(nodes)
        if labels not in self._gathered:
            self._gathered[labels] = self._gather(nodes)
        return self._gathered[labels]

    def _gather(self, nodes: NodeArrays) -> DevicesByNode:
        slices: list[dict[_Slice, None]] = [{} for _ in nodes]
        own_devices: list[list[PublishedDevice]] = [[] for _ in nodes]
        for each in self._slices.values():
            if not each.spec.per_device_node_selection:
                for row in _rows_reaching(nodes, each.spec):
                    slices[row][each] = None
            elif self._builder.behaviours.dra_partitionable_devices:
                for device in each.devices:
                    for row in _rows_reaching(nodes, device.spec):
                        slices[row][each] = None
                        own_devices[row].append(device)
        rows = []
        for of_node, devices in zip(slices, own_devices, strict=True):
            pools = tuple([self._by_pool[pool] for pool in sorted({each.pool for each in of_node})])
            rows.append(self._builder.node_devices(tuple(of_node), pools, frozenset(devices)))
        return DevicesByNode(rows)


class _Token:
    """A value that is equal only to itself, and can be held weakly."""


@cached(NodeField.LABELS)
def _labels_token(nodes: NodeArrays) -> _Token:
    """Return a key that stays the same until a node comes, goes or is relabelled."""
    return _Token()


def _rows_reaching(nodes: NodeArrays, selection: Device | ResourceSliceSpec) -> Iterable[int]:
    """Return the rows of the nodes that a slice or a device is for."""
    if selection.node_name:
        return [nodes.rows[selection.node_name]] if selection.node_name in nodes.rows else []
    if selection.node_selector:
        matching = ~not_matching_affinity(nodes, RequiredNodeAffinity((), selection.node_selector))
        rows: list[int] = matching.nonzero()[0].tolist()
        return rows
    return range(len(nodes)) if selection.all_nodes else []
