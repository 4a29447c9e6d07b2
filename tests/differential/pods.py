"""Random pods: those that run, those to ask about, and those that wait on a nominated node."""

from tests.differential import constraints
from tests.differential.dice import (
    APPS,
    GPU,
    HUGE_PAGES,
    NAMESPACES,
    PAST,
    ZONE,
    ZONES,
    Dice,
    controlled_by,
    document,
    requirement,
)
from tests.reference.control_plane import Obj

PRIORITIES = {"scavenger": -10, "low": 10, "middle": 100, "high": 1000, "polite": 2000}
OVERHEAD = {"cpu": "250m", "memory": "120Mi"}
IMAGES = ("web:1", "db:2", "ml:3", "tool", "example.com:5000/tool", "tiny:1")
OWNER_KINDS = ("ReplicaSet", "StatefulSet", "ReplicationController")
SEAT = "example.com/seat"

_CPU = (None, "0", "50m", "100m", "250m", "333m", "0.5", "1", "1500m")
_MEMORY = (None, "0", "64Mi", "100M", "256Mi", "1e9", "1Gi", "1536Mi")


def _resources(dice: Dice, *, small: bool) -> Obj:
    amounts = {"cpu": dice.choice(_CPU[: 4 if small else None]), "memory": dice.choice(_MEMORY[: 4 if small else None])}
    requests = {name: amount for name, amount in amounts.items() if amount}
    if dice.uses("disk space", 0.25):
        requests["ephemeral-storage"] = dice.pick("1Gi", "5Gi", "12Gi")
    limits = {}
    if dice.uses("gpus", 0.2):
        limits[GPU] = dice.pick("0", "1", "1", "2")
    if not small and any(amounts.values()) and dice.uses("huge pages", 0.25):
        limits[HUGE_PAGES] = dice.pick("64Mi", "256Mi", "512Mi")
    if dice.chance(0.12):
        return {"limits": requests | limits}
    return {"requests": requests | limits} | ({"limits": limits} if limits else {})


def _containers(dice: Dice) -> Obj:
    shared = dice.uses("pod-level resources", 0.3)

    def container(name: str) -> Obj:
        return {"name": name, "image": dice.choice(IMAGES), "resources": _resources(dice, small=shared)}

    spec: Obj = {"containers": [container(f"app-{i}") for i in range(dice.pick(1, 1, 1, 2))]}
    if dice.uses("init containers", 0.45):
        sidecar = {"restartPolicy": "Always"}
        inits = (container(f"init-{i}") | dice.pick({}, sidecar) for i in range(dice.randint(1, 3)))
        spec["initContainers"] = list(inits)
    if shared:
        amounts = dice.some([("cpu", dice.pick("600m", "1", "2")), ("memory", dice.pick("600Mi", "2Gi"))], 2)
        spec["resources"] = {dice.pick("requests", "requests", "limits"): dict(amounts)}
    if dice.uses("host ports", 0.5):
        port = {"containerPort": dice.pick(80, 80, 80, 443)} | dice.pick({}, {}, {"protocol": "UDP"})
        if dice.chance(0.15):
            spec["hostNetwork"] = True
        else:
            port |= {"hostPort": port["containerPort"]} | dice.pick({}, {"hostIP": f"127.0.0.{dice.randint(1, 2)}"})
        dice.choice(spec.get("initContainers", []) * 2 + spec["containers"])["ports"] = [port]
    if dice.uses("overhead", 0.3):
        spec |= {"runtimeClassName": "sandboxed", "overhead": OVERHEAD}
    return spec


def _priority(name: str | None) -> Obj:
    if name is None:
        return {}
    policy = {"preemptionPolicy": "Never"} if name == "polite" else {}
    return {"priorityClassName": name, "priority": PRIORITIES[name], **policy}


def _pod(dice: Dice, name: str, *, affinity: float, required: float) -> Obj:
    app = dice.choice(APPS)
    labels = (
        {"app": app} | dice.pick({}, {"tier": "front"}, {"tier": "back"}) | dice.pick({}, {"rev": "1"}, {"rev": "2"})
    )
    metadata = {"labels": {} if dice.chance(0.05) else labels}
    if dice.uses("namespaces", 0.35):
        metadata["namespace"] = dice.choice(NAMESPACES)
    spec = _containers(dice)
    for kind, rate in (("podAffinity", required), ("podAntiAffinity", required * 0.8)):
        if dice.uses("pod affinity", affinity):
            spec.setdefault("affinity", {})[kind] = constraints.pod_affinity(dice, app, rate)
    return document("Pod", name, metadata, spec=spec)


def running_pod(dice: Dice, node: str, number: int) -> Obj:
    pod = _pod(dice, f"{node}-pod-{number}", affinity=0.12, required=0.3)
    pod["spec"]["nodeName"] = node
    if dice.uses("priorities"):
        pod["spec"] |= _priority(dice.pick(None, None, "scavenger", "low", "low", "middle", "high"))
    # Pods of one node never start together: kube-scheduler would order them as they happened to arrive.
    pod["status"] = {"phase": "Running", "startTime": f"2026-01-01T00:{dice.randint(0, 2):02}:{number:02}Z"}
    if number == 1 and dice.chance(0.2):
        pod["status"] = {"phase": "Pending"}
    elif dice.chance(0.05):
        pod["status"]["phase"] = dice.pick("Succeeded", "Failed", "Pending")
    elif dice.uses("terminating", 0.25):
        pod["metadata"]["deletionTimestamp"] = PAST
    if dice.uses("resize", 0.4):
        pod["status"] |= _resize_status(dice, pod["spec"])
    return pod


def _resize_status(dice: Dice, spec: Obj) -> Obj:
    def amounts() -> Obj:
        return dict(dice.some([("cpu", dice.choice(_CPU[2:])), ("memory", dice.choice(_MEMORY[2:]))], 2))

    def state(container: Obj) -> Obj:
        head = {"name": container["name"], "image": container["image"], "imageID": "", "ready": True, "restartCount": 0}
        sizes = [("resources", {"requests": amounts()}), ("allocatedResources", amounts())]
        return head | dict(dice.some(sizes, 3))

    status = {"containerStatuses": list(map(state, spec["containers"]))}
    if "initContainers" in spec:
        status["initContainerStatuses"] = list(map(state, spec["initContainers"]))
    if reason := dice.pick(None, "Deferred", "Infeasible"):
        status["conditions"] = [{"type": "PodResizePending", "status": "True", "reason": reason}]
    return status


def probe(dice: Dice, name: str, nodes: list[str]) -> Obj:
    pod = _pod(dice, name, affinity=0.35, required=0.5)
    spec, app = pod["spec"], pod["metadata"]["labels"].get("app", "web")
    if dice.uses("taints", 0.6):
        spec["tolerations"] = [constraints.toleration(dice) for _ in range(dice.randint(1, 3))]
    if dice.uses("node affinity", 0.15):
        spec["nodeSelector"] = dice.pick({"disk": "ssd"}, {"disk": ""}, {ZONE: dice.choice(ZONES)})
    if dice.uses("node affinity", 0.45):
        affinity = spec.setdefault("affinity", {})["nodeAffinity"] = constraints.node_affinity(dice, nodes)
        if constraints.REQUIRED in affinity and dice.chance(0.15):
            unparsable = {"matchExpressions": [requirement("gen", "Gt", "new")]}
            affinity[constraints.REQUIRED]["nodeSelectorTerms"].append(unparsable)
    if dice.uses("spread", 0.55):
        spec["topologySpreadConstraints"] = constraints.spread_constraints(dice, app)
    if dice.uses("owners", 0.7):
        pod["metadata"]["ownerReferences"] = controlled_by(dice.choice(OWNER_KINDS), app)
    if dice.uses("priorities"):
        spec |= _priority(dice.pick(None, "low", "middle", "middle", "high", "high", "high", "polite"))
    if "resources" not in spec and (dice.uses("large requests", 0.6) or dice.chance(0.06)):
        size = dice.pick(
            {"cpu": dice.pick("1", "1800m", "3", "9")}, {"cpu": "1500m", "memory": dice.pick("3Gi", "7Gi")}
        )
        spec["containers"][0]["resources"] = {"requests": size}
    if nodes and dice.uses("nominees", 0.15):
        pod["status"] = {"nominatedNodeName": dice.pick(*nodes, *nodes, "gone")}
    return pod


def nominee_and_victim(dice: Dice, node: str) -> list[Obj]:
    """The nominee stays nominated, since its victim never finishes leaving the node's one seat."""
    seat = {"limits": {SEAT: "1"}}
    victim = _pod(dice, f"{node}-victim", affinity=0.1, required=0.3)
    victim["spec"] |= {"nodeName": node, **_priority("scavenger")}
    victim["metadata"]["deletionTimestamp"] = PAST
    preempted = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    victim["status"] = {"phase": "Running", "startTime": "2026-01-01T00:05:00Z", "conditions": [preempted]}
    victim["spec"]["containers"].append({"name": "seat", "image": "tiny:1", "resources": seat})

    nominee = _pod(dice, f"{node}-nominee", affinity=0.3, required=0.7)
    requests = {"cpu": dice.pick("250m", "1", "1500m"), "memory": dice.pick("64Mi", "1Gi", "2Gi")}
    ports = [port for container in nominee["spec"]["containers"] for port in container.get("ports", ())]
    nominee["spec"] = {
        "containers": [{"name": "app", "image": "web:1", "ports": ports, "resources": seat | {"requests": requests}}],
        "tolerations": [{"operator": "Exists"}],
        "affinity": nominee["spec"].get("affinity", {}),
        **_priority(dice.pick("low", "middle", "high")),
    }
    return [victim, nominee | {"status": {"nominatedNodeName": node}}]
