"""A whole case from a seed."""

from collections.abc import Iterator
from typing import NamedTuple

from tests.differential import constraints, pods
from tests.differential.dice import (
    APPS,
    BETA_ZONE,
    GPU,
    HOST,
    HUGE_PAGES,
    NAMESPACES,
    PAST,
    REGION,
    ZONE,
    ZONES,
    Dice,
    document,
    present,
    requirement,
    uid,
)
from tests.differential.profiles import configuration
from tests.differential.storage import DRIVER_ZONE_KEYS, add_storage
from tests.reference.control_plane import Obj

UNUSED = "unused"


class Theme(NamedTuple):
    """A kind of case: the features that it always has, and the share of the others that it turns on."""

    name: str
    features: str
    share: float = 0.3
    nodes: tuple[int, int] = (3, 8)
    pods_per_node: tuple[int, int] = (0, 4)
    probes: int = 40


_CROWDED = {"nodes": (2, 5), "pods_per_node": (3, 7)}
THEMES = (
    Theme("nodes", "taints, node affinity, name terms"),
    Theme("resources", "init containers, host ports, overhead, huge pages, resize, pod-level resources", nodes=(2, 5)),
    Theme("spread", "spread, owners, label keys, terminating", pods_per_node=(0, 6)),
    Theme(
        "bound-volumes",
        "storage, volume limits, attachments, inline disks, in-tree volumes, volume zones",
        0.25,
        (2, 4),
    ),
    Theme("preemption", "priorities, large requests, budgets, terminating", **_CROWDED),
    Theme("profiles", "profiles, owners, gpus, disk space", 0.45),
    Theme("affinity", "pod affinity, namespaces, label keys"),
    Theme("late-volumes", "storage, late binding, ephemeral claims", 0.3, (2, 4)),
    Theme("nominees", "priorities, nominees, large requests, pod affinity, spread", nodes=(2, 4), pods_per_node=(1, 4)),
    Theme("wide", "large requests, taints", 0.4, (12, 26), (0, 2)),
    Theme("displacement", "priorities, budgets, spread, pod affinity, host ports, terminating", **_CROWDED),
    Theme("anything", "", 0.6, (1, 6)),
)
# These take long to load or have little to ask, so only one seed in 25 gives each.
RARE_THEMES = {
    7: Theme("no-nodes", "", nodes=(0, 0), probes=2),
    19: Theme("many-candidates", "priorities, budgets, small nodes", 0, (150, 170), (1, 1), 16),
}


def generate(seed: int, theme: Theme | None = None) -> Obj:
    theme = theme or RARE_THEMES.get(seed % 25, THEMES[seed % len(THEMES)])
    # Nominees and storage would crowd out the rest if they were on as often as other features.
    common = theme in THEMES
    features = {"small nodes": False, "nominees": common and seed % 7 == 0, "storage": common and seed % 11 == 0}
    features |= dict.fromkeys(theme.features.split(", "), True)
    dice = Dice(seed, features, theme.share)
    nodes = [_node(dice, f"node-{i}") for i in range(dice.randint(*theme.nodes))]
    names = [node["metadata"]["name"] for node in nodes]
    running = [pods.running_pod(dice, name, i) for name in names for i in range(dice.randint(*theme.pods_per_node))]
    if dice.uses("a lost node"):
        running += [pods.running_pod(dice, "gone", i) for i in range(3)]
    probes = [pods.probe(dice, f"probe-{i}", names) for i in range(theme.probes)]
    objects = [*_standing_objects(), *nodes, *_selecting_objects(dice)]
    if dice.uses("small nodes"):
        for pod in running + probes:  # no node holds two
            pod["spec"]["containers"] = [{"name": "app", "image": "web:1", "resources": {"requests": {"cpu": "1"}}}]
        for pod in running:
            pod["status"]["phase"] = "Running"
    if names and dice.uses("storage"):
        objects += add_storage(dice, names, running, probes)
    if dice.uses("budgets"):
        objects += [_budget(dice, f"budget-{i}", running) for i in range(dice.randint(2, 5))]
    if dice.uses("nominees"):
        for node in dice.some(nodes, 2):
            node["status"]["allocatable"][pods.SEAT] = "1"
            running += pods.nominee_and_victim(dice, node["metadata"]["name"])
    _release_shared_ports(running)
    if dice.uses("profiles"):
        schedulers = ["default-scheduler", "second", "third"]
        objects.append(configuration(dice, schedulers, names))
        for pod in probes:
            pod["spec"]["schedulerName"] = dice.choice(schedulers)
    return {"name": f"{theme.name}-{seed}", "objects": objects + running, "probes": probes}


def _release_shared_ports(running: list[Obj]) -> None:
    """No kubelet runs two pods on one host port, and kube-scheduler would free the port when either of them left."""
    held = set()
    for pod in running:
        for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]:
            for port in container.get("ports", ()) if "nodeName" in pod["spec"] else ():
                slot = pod["spec"]["nodeName"], port["containerPort"], port.get("protocol"), port.get("hostIP")
                if slot in held:
                    del container["ports"]
                held.add(slot)


def _node(dice: Dice, name: str) -> Obj:
    labels = {
        HOST: dice.pick(name, "twin", None) if dice.uses("odd hostnames", 0.3) else name,
        ZONE: dice.pick(*ZONES * 4, None),
        REGION: dice.pick("east", "east", "west", None),
        "rack": dice.pick("r1", "r2", "r3", "", None),
        "disk": dice.pick("ssd", "ssd", "hdd", "", None),
        "gen": dice.pick("1", "4", "5", "08", "new", None),
    }
    if dice.uses("storage"):
        labels |= {key: labels[ZONE] for key in (*DRIVER_ZONE_KEYS, BETA_ZONE) if dice.chance(0.7)}
    allocatable = {
        "cpu": "1930m" if dice.uses("small nodes") else dice.pick("1930m", "3920m", "4", "8"),
        "memory": dice.pick("4Gi", "7291996Ki", "8Gi", "16G"),
        "pods": dice.pick(*["110"] * 8, "3", "5"),
        "ephemeral-storage": dice.pick("20Gi", "20Gi", "95551679124", None),
        GPU: dice.pick(None, "0", "2", "4", "8"),
        HUGE_PAGES: dice.pick(None, "512Mi", "1Gi", "2Gi"),
    }
    spec = {"taints": constraints.taints(dice)} if dice.uses("taints", 0.5) else {}
    if dice.uses("cordons", 0.2):
        spec["unschedulable"] = True
    sizes = {
        "web:1": 90,
        "db:2": 420,
        "ml:3": 1900,
        "tool:latest": 700,
        "example.com:5000/tool:latest": 333,
        "tiny:1": 5,
    }
    images = [{"names": [image], "sizeBytes": mb * 10**6} for image, mb in sizes.items() if dice.uses("images", 0.4)]
    status = {"allocatable": present(**allocatable), "images": images}
    return document("Node", name, {"labels": present(**labels)}, spec=spec, status=status)


def _owner(kind: str, name: str, selector: Obj, labels: Obj, namespace: str = "default") -> Obj:
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "web:1"}]}}
    spec = {"replicas": 0, "selector": labels if kind == "ReplicationController" else selector, "template": template}
    if kind == "StatefulSet":
        spec["serviceName"] = name
    return document(kind, name, {"namespace": namespace, "uid": uid(kind, name)}, spec=spec)


def _service(name: str, selector: Obj | None, namespace: str = "default") -> Obj:
    return document("Service", name, {"namespace": namespace}, spec=present(clusterIP="None", selector=selector))


def _selecting_objects(dice: Dice) -> Iterator[Obj]:
    """What gives a pod with no constraints of its own a selector to spread by."""
    for app in APPS:
        for kind in pods.OWNER_KINDS:
            if dice.uses("owners", 0.8):
                labels = {"app": app} | dice.pick({}, {}, {"tier": "front"})
                wider = {"matchExpressions": [requirement("app", "In", app, dice.choice(APPS))]}
                yield _owner(kind, app, dice.pick({"matchLabels": labels}, wider), labels)
        if dice.uses("services", 0.7):
            selector = dice.pick({"app": app}, {"app": app}, {"tier": "back"}, {"rev": "1"}, None)
            yield _service(app, selector, dice.pick("default", *NAMESPACES))


def _budget(dice: Dice, name: str, running: list[Obj]) -> Obj:
    allowed = dice.pick(0, 0, 0, 1, 1, 2)
    status = {"disruptionsAllowed": allowed, "currentHealthy": 3, "desiredHealthy": 3 - allowed, "expectedPods": 3}
    if dice.chance(0.25):
        status["disruptedPods"] = {pod["metadata"]["name"]: PAST for pod in dice.some(running, 4)}
    spec = present(minAvailable=3 - allowed, selector=constraints.pod_selector(dice, dice.choice(APPS)))
    namespace = dice.pick(*["default"] * 5, "other")
    return document("PodDisruptionBudget", name, {"namespace": namespace}, spec=spec, status=status)


def _standing_objects() -> Iterator[Obj]:
    yield document("Namespace", "other", {"labels": {"env": "test"}})
    yield document("Namespace", "third", {"labels": {"env": "live"}})
    for name, value in pods.PRIORITIES.items():
        yield document(
            "PriorityClass", name, value=value, **({"preemptionPolicy": "Never"} if name == "polite" else {})
        )
    yield document("RuntimeClass", "sandboxed", handler="sandbox", overhead={"podFixed": pods.OVERHEAD})

    # Where a dump has no object of some kind, podplan takes a reference to one as unknown, and not as missing.
    labels, size, modes = {"app": UNUSED}, {"storage": "1Gi"}, ["ReadWriteOnce"]
    yield from (_owner(kind, UNUSED, {"matchLabels": labels}, labels) for kind in pods.OWNER_KINDS)
    yield _service(UNUSED, labels)
    yield document("StorageClass", UNUSED, provisioner="unused.example.com")
    yield document("PersistentVolumeClaim", UNUSED, spec={"accessModes": modes, "resources": {"requests": size}})
    yield document(
        "PersistentVolume", UNUSED, spec={"accessModes": modes, "capacity": size, "hostPath": {"path": "/x"}}
    )
