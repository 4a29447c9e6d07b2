"""Cases in which the probes claim devices."""

from collections.abc import Iterator

from tests.differential.dice import ZONE, ZONES, Dice, document, present, requirement
from tests.differential.generate import UNUSED, Theme, generate
from tests.reference.control_plane import Obj

GATES = "DRADeviceTaints=true,DRAPartitionableDevices=true,DRAExtendedResource=true"
GPUS, NICS = "gpu.example.com", "nic.example.com"
BACKED = "gpu.example.com/card"
"""An extended resource that a class backs, and that some nodes also have a device plugin for."""

_OWN = f'device.attributes["{GPUS}"]'
_MEMORY = f'device.capacity["{GPUS}"].memory'
SELECTORS = (
    f'{_OWN}.model == "h100"',
    f'{_OWN}.model in ["a100", "l4"]',
    f'!{_OWN}.model.upperAscii().startsWith("H")',
    f"{_OWN}.cores >= 100",
    f"{_OWN}.?ecc.orValue(false)",
    f"!has({_OWN}.ecc) || {_OWN}.ecc",
    f'{_OWN}.driver.isGreaterThan(semver("550.2.0"))',
    f'{_OWN}.driver.compareTo(semver("v550.02", true)) <= 0',
    f'{_OWN}.driver.minor() > 2 || {_OWN}.driver == semver("535.1.0")',
    f'{_MEMORY}.compareTo(quantity("80G")) >= 0',
    f'{_MEMORY}.sub(quantity("16Gi")).add(1).isLessThan(quantity("30Gi"))',
    f'{_MEMORY} == quantity("24576Mi") || {_MEMORY}.asInteger() > 80000000000',
    f"cel.bind(gpu, {_OWN}, gpu.cores < 130 && gpu.model != 'l4')",
    'device.attributes["example.com"].?numa.orValue(0) == 0',
    '"example.com" in device.attributes && device.attributes["example.com"].numa == 1',
    '!has(device.attributes["absent.example.com"].x) && size(device.attributes) == 2',
    'device.attributes.exists(domain, domain.startsWith("example"))',
)
FAILING_SELECTORS = (f"{_OWN}.ecc", 'device.attributes["example.com"].numa == 1', f"{_OWN}.model > 1")
CONSTRAINED = ("example.com/numa", f"{GPUS}/model", f"{GPUS}/driver", f"{GPUS}/ecc")

_SMALL = {"share": 0.08, "nodes": (2, 5), "pods_per_node": (0, 2)}
THEMES = (
    (Theme("devices", "", **_SMALL), "several pools, shared claims, constraints"),
    (Theme("device-taints", "", **_SMALL), "device taints, taint rules, several pools"),
    (Theme("partitions", "", **_SMALL), "partitions, constraints, subrequests"),
    (Theme("device-errors", "", **_SMALL), "failing selectors, broken pools, all devices, subrequests"),
    (Theme("tainted-partitions", "", **_SMALL), "partitions, device taints"),
    (Theme("device-preemption", "priorities, large requests", 0.08, (2, 4), (2, 5)), "shared claims"),
    (Theme("backed-resources", "", **_SMALL), "backed resources, several pools"),
)


def generate_with_devices(seed: int) -> Obj:
    theme, wanted = THEMES[seed % len(THEMES)]
    case = generate(seed, theme)
    features = dict.fromkeys(wanted.split(", "), True)
    # kube-scheduler takes pools in a random order, on which errors and the use of counters depend.
    depends_on_order = features.keys() & {"partitions", "failing selectors"}
    for feature in ("several pools",) if depends_on_order else ("partitions", "failing selectors", "broken pools"):
        features[feature] = False
    features.setdefault("broken pools", False)
    dice = Dice(seed, features, 0.4)
    nodes = [obj for obj in case["objects"] if obj["kind"] == "Node"]
    slices = list(_slices(dice, [node["metadata"]["name"] for node in nodes]))
    held = list(_held_claims(dice, slices))
    objects = [*_classes(dice), *slices, *held, *_rules(dice, slices)]
    if dice.uses("backed resources"):
        for node in nodes:
            node["status"]["allocatable"] |= present(**{BACKED: dice.pick(None, None, None, "0", "2")})
    for probe in case["probes"]:
        objects += _add_claims(dice, probe, held)
    gated = dice.uses("device taints") or dice.uses("partitions") or dice.uses("backed resources")
    gates = GATES if gated or dice.uses("taint rules") or dice.uses("devices by node") else ""
    return case | {"objects": case["objects"] + objects, "gates": gates}


def _selectors(*expressions: str) -> list[Obj]:
    return [{"cel": {"expression": expression}} for expression in expressions]


def _classes(dice: Dice) -> Iterator[Obj]:
    is_gpu = f'device.driver == "{GPUS}"'
    backs = BACKED if dice.uses("backed resources") else None
    yield document("DeviceClass", "gpu", spec=present(selectors=_selectors(is_gpu), extendedResourceName=backs))
    yield document("DeviceClass", "some-gpus", spec={"selectors": _selectors(is_gpu, dice.choice(SELECTORS))})
    yield document("DeviceClass", "nic", spec={"selectors": _selectors(f'device.driver == "{NICS}"')})
    yield document("ResourceClaim", UNUSED, spec={})
    yield _slice(UNUSED, GPUS, UNUSED, [], nodeName=UNUSED)


def _taint(dice: Dice) -> Obj:
    effect = dice.pick("NoSchedule", "NoExecute")
    return present(key=dice.pick("hot", "reserved"), value=dice.pick(None, "a", "b"), effect=effect)


def _device(dice: Dice, name: str, driver: str) -> Obj:
    attributes = {"example.com/numa": {"int": dice.pick(0, 1)}} if dice.chance(0.9) else {}
    device: Obj = {"name": name, "attributes": attributes}
    if driver == GPUS:
        model, cores, memory = dice.pick(("h100", 132, "80Gi"), ("a100", 108, "40Gi"), ("l4", 58, "24Gi"))
        version = dice.pick("535.1.0", "550.2.0", "550.2.0-rc.1", "550.10.1+b7")
        attributes[dice.pick("model", f"{GPUS}/model")] = {"string": model}
        attributes |= {"cores": {"int": cores}, "driver": {"version": version}}
        attributes |= {"ecc": {"bool": dice.chance(0.7)}} if dice.chance(0.8) else {}
        device["capacity"] = {"memory": {"value": memory}}
    if dice.uses("device taints", 0.3):
        device["taints"] = [_taint(dice) for _ in range(dice.pick(1, 1, 2))]
    return device


def _slice(name: str, driver: str, pool: str, devices: list[Obj], *, count=1, generation=2, **spec: object) -> Obj:
    stated = {"name": pool, "generation": generation, "resourceSliceCount": count}
    return document("ResourceSlice", name, spec={"driver": driver, "pool": stated, "devices": devices, **spec})


def _devices(dice: Dice, driver: str, count: int, first: int = 0) -> list[Obj]:
    return [_device(dice, f"{driver[:3]}-{number}", driver) for number in range(first, first + count)]


def _partitioned(dice: Dice, node: str) -> Obj:
    """One or two cards, each offered whole and in parts."""
    cards, devices = [f"card-{number}" for number in range(dice.pick(1, 2))], []
    for card in cards:
        for number, share in enumerate(dice.pick((4, 2, 2), (4, 2, 1, 1), (3, 2, 1))):
            counters = {"memory": {"value": f"{share * 10}Gi"}, "cores": {"value": str(dice.pick(share, 1))}}
            consumes = [{"counterSet": card, "counters": counters}]
            devices.append(_device(dice, f"{card}-part-{number}", GPUS) | {"consumesCounters": consumes})
    totals = {"memory": {"value": "40Gi"}, "cores": {"value": dice.pick("3", "4")}}
    shared = [{"name": card, "counters": totals} for card in cards]
    return _slice(f"{node}-gpus", GPUS, node, devices, nodeName=node, sharedCounters=shared)


def _zone(dice: Dice) -> Obj:
    return {"nodeSelectorTerms": [{"matchExpressions": [requirement(ZONE, "In", *dice.some(ZONES, 2))]}]}


def _slices(dice: Dice, nodes: list[str]) -> Iterator[Obj]:
    for node in nodes:
        if dice.uses("broken pools", 0.15):
            yield _slice(f"{node}-gpus", GPUS, node, _devices(dice, GPUS, 2), count=2, nodeName=node)
            if dice.chance(0.5):  # a name is taken twice; otherwise a slice is missing
                yield _slice(f"{node}-more", GPUS, node, _devices(dice, GPUS, 1), count=2, nodeName=node)
            continue
        if dice.uses("partitions", 0.8):
            yield _partitioned(dice, node)
        elif dice.uses("several pools", 0.3):
            yield _slice(f"{node}-gpus", GPUS, node, _devices(dice, GPUS, 2), count=2, nodeName=node)
            yield _slice(f"{node}-more", GPUS, node, _devices(dice, GPUS, 2, 2), count=2, nodeName=node)
        elif dice.chance(0.9):
            yield _slice(f"{node}-gpus", GPUS, node, _devices(dice, GPUS, dice.randint(1, 5)), nodeName=node)
        if dice.chance(0.2):
            yield _slice(f"{node}-old", GPUS, node, _devices(dice, GPUS, 3, 10), generation=1, nodeName=node)
        if dice.chance(0.6):
            yield _slice(f"{node}-nics", NICS, node, _devices(dice, NICS, dice.pick(1, 2)), nodeName=node)
    if dice.uses("several pools"):
        reach = dice.pick({"allNodes": True}, {"nodeSelector": _zone(dice)})
        driver = dice.pick(GPUS, NICS)
        yield _slice("fabric", driver, "fabric", _devices(dice, driver, dice.pick(1, 2)), **reach)
        if dice.uses("devices by node"):
            reaches = [{"nodeName": dice.choice(nodes)}, {"nodeSelector": _zone(dice)}, {"allNodes": True}]
            devices = [device | dice.choice(reaches) for device in _devices(dice, GPUS, 2)]
            yield _slice("rack", GPUS, "rack", devices, perDeviceNodeSelection=True)


def _rules(dice: Dice, slices: list[Obj]) -> Iterator[Obj]:
    for number in range(dice.pick(1, 2, 3) if slices and dice.uses("taint rules") else 0):
        spec = dice.choice(slices)["spec"]
        criteria = {
            "driver": spec["driver"],
            "pool": spec["pool"]["name"],
            "device": dice.choice(spec["devices"])["name"],
            "deviceClassName": dice.pick("some-gpus", "nic", "absent"),
            "selectors": _selectors(dice.choice(SELECTORS)),
        }
        selector = {name: criteria[name] for name in dice.some(list(criteria), 2)}
        yield document("DeviceTaintRule", f"rule-{number}", spec={"deviceSelector": selector, "taint": _taint(dice)})


def _held_claims(dice: Dice, slices: list[Obj]) -> Iterator[Obj]:
    """Claims that hold a device each, for pods that are not among the objects."""
    for published in slices:
        spec, name = published["spec"], f"held-{published['metadata']['name']}"
        if dice.chance(0.45):
            device = dice.choice(spec["devices"])["name"]
            result = {"request": "r", "driver": spec["driver"], "pool": spec["pool"]["name"], "device": device}
            on_node = {
                "nodeSelectorTerms": [{"matchFields": [requirement("metadata.name", "In", spec.get("nodeName"))]}]
            }
            reach = on_node if "nodeName" in spec else spec.get("nodeSelector")
            allocation = present(devices={"results": [result]}, nodeSelector=reach)
            status = {"allocation": allocation, "reservedFor": [{"resource": "pods", "name": name, "uid": name}]}
            requests = [{"name": "r", "exactly": {"deviceClassName": "gpu"}}]
            yield document("ResourceClaim", name, spec={"devices": {"requests": requests}}, status=status)


def _details(dice: Dice, *, may_want_all: bool) -> Obj:
    kind = "absent" if dice.chance(0.01) else dice.pick("gpu", "gpu", "gpu", "some-gpus", "nic")
    details: Obj = {"deviceClassName": kind}
    if may_want_all and dice.uses("all devices", 0.2):
        details["allocationMode"] = "All"
    elif dice.chance(0.6):
        details["count"] = dice.pick(1, 1, 2, 2, 3)
    if kind != "nic" and dice.chance(0.35):
        details["selectors"] = _selectors(
            dice.choice(FAILING_SELECTORS if dice.uses("failing selectors", 0.3) else SELECTORS)
        )
    if (dice.uses("device taints") or dice.uses("taint rules")) and dice.chance(0.5):
        taint = _taint(dice)
        exists = present(operator="Exists", key=dice.pick(None, taint["key"]), effect=dice.pick(None, taint["effect"]))
        details["tolerations"] = [dice.pick(exists, exists, taint)]
    return details


def _claim(dice: Dice, name: str, namespace: str) -> Obj:
    requests, names, constrained = [], [], dice.uses("constraints", 0.5)
    # With a constraint or in a subrequest, the outcome of `All` depends on which device comes first.
    is_ordered = not dice.uses("several pools")
    for number in range(dice.pick(1, 1, 1, 2, 2, 3)):
        names.append(f"r{number}")
        if dice.uses("subrequests", 0.4):
            subrequests = [
                _details(dice, may_want_all=is_ordered) | {"name": f"s{rank}"} for rank in range(dice.pick(2, 2, 3))
            ]
            requests.append({"name": f"r{number}", "firstAvailable": subrequests})
            names.append(f"r{number}/s1")
        else:
            requests.append(
                {"name": f"r{number}", "exactly": _details(dice, may_want_all=is_ordered or not constrained)}
            )
    constraints = [
        present(matchAttribute=dice.choice(CONSTRAINED), requests=dice.pick(None, dice.some(names, 2)))
        for _ in range(dice.pick(1, 1, 2) if constrained else 0)
    ]
    devices = {"requests": requests, "constraints": constraints}
    return document("ResourceClaim", name, {"namespace": namespace}, spec={"devices": devices})


def _add_claims(dice: Dice, probe: Obj, held: list[Obj]) -> list[Obj]:
    """Make a probe use claims or a backed resource, and return the claims that are its alone."""
    metadata, spec = probe["metadata"], probe["spec"]
    if dice.uses("backed resources", 0.7):
        for container in dice.some(spec.get("initContainers", []) + spec["containers"], 2):
            count = str(dice.pick(1, 1, 2, 3))
            for side in ("requests", "limits"):
                resources = container.setdefault("resources", {})
                resources[side] = resources.get(side, {}) | {BACKED: count}
        if dice.chance(0.7):
            return []
    namespace = metadata.get("namespace", "default")
    own = [_claim(dice, f"{metadata['name']}-{number}", namespace) for number in range(dice.pick(1, 1, 1, 2))]
    shared = dice.some(held, 1) if namespace == "default" and dice.uses("shared claims", 0.25) else []
    own = [] if shared and dice.chance(0.5) else own
    names = [claim["metadata"]["name"] for claim in own + shared]
    spec["resourceClaims"] = [{"name": f"c{number}", "resourceClaimName": name} for number, name in enumerate(names)]
    return own
