"""Clusters for the tests of `check`, and a way to ask."""

import json
import random

from podplan.analysis.check.apply_run import ApplyRun
from podplan.analysis.check.runner import Options, check
from podplan.readers.manifests import read_manifests
from podplan.simulator.load.loader import Settings, open_cluster
from tests.manifests import (
    HOSTNAME,
    ZONE,
    apart,
    beside,
    claim_templates,
    job,
    listing,
    node,
    pod,
    priority_class,
    rolling,
    spread,
    storage_class,
    stored,
    workload,
)

DISKS = "disks.example.com"


def opened(cluster, manifests=(), seed=0, plugins=()):
    plane = open_cluster([listing(*cluster)], Settings(seed, plugins=plugins))
    return plane, read_manifests([listing(*manifests)], plane.warnings) if manifests else []


def checked(cluster, manifests=(), rules="", seed=0, plugins=(), **options):
    options = Options([rules], **{"fixes": False, "jobs": 1} | options)
    return check(*opened(cluster, manifests, seed, plugins), None, options)


def arrival_of(cluster, manifests, plugins=()):
    return ApplyRun(*opened(cluster, manifests, plugins=plugins), None)


def found(result):
    return {(finding.rule, finding.workload) for finding in result.findings}


def written(folder, cluster, manifests):
    """The options that name the two as files."""
    words = []
    for flag, name, objects in (("-c", "cluster.json", cluster), ("-f", "app.json", manifests)):
        if objects:
            (folder / name).write_text(json.dumps(listing(*objects), indent=1))
            words += [flag, str(folder / name)]
    return words


def running(name, on_nodes, kind="ReplicaSet", **spec):
    """Return a workload, and its ready pods NAME-0, NAME-1 and so on, on the named nodes."""
    on_nodes = on_nodes.split()
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    pods = [
        pod(f"{name}-{number}", {"app": name}, {"ownerReferences": [owner]}, nodeName=on, **spec) | {"status": status}
        for number, on in enumerate(on_nodes)
    ]
    return [stored(workload(name, len(on_nodes), kind, **spec)), *pods]


def with_image(owner, image):
    changed = json.loads(json.dumps(owner))
    changed["spec"]["template"]["spec"]["containers"][0]["image"] = image
    return changed


def as_hook(manifest, events, **annotations):
    """`annotations` are `weight` and `delete_policy`."""
    named = {f"helm.sh/hook-{key.replace('_', '-')}": str(value) for key, value in annotations.items()}
    return manifest | {"metadata": manifest["metadata"] | {"annotations": {"helm.sh/hook": events} | named}}


def _random_rules(draw, name, others):
    other, key = draw.choice([name, *others]), draw.choice([HOSTNAME, ZONE, "rack"])
    rules = [
        {"affinity": apart(other, key)},
        {"affinity": apart(name)},
        {"affinity": beside(other, key)},
        {"topologySpreadConstraints": [spread(name, key)]},
        {"topologySpreadConstraints": [spread(other, key)]},
        {"topologySpreadConstraints": [spread(name), spread(name, HOSTNAME, maxSkew=2)]},
        {"nodeSelector": draw.choice([{"disk": "ssd"}, {ZONE: "a"}, {HOSTNAME: "n1"}])},
        {"tolerations": [{"key": "pool", "operator": "Exists"}]},
        {"priorityClassName": "high"},
        {"nodeSelector": {"disk": "ssd"}},
        {"topologySpreadConstraints": [spread(name, key, matchLabelKeys=["pod-template-hash"])]},
        {"topologySpreadConstraints": [spread(other, key, whenUnsatisfiable="ScheduleAnyway")]},
        {"containers": [{"name": "app", "image": "app:1", "ports": [{"containerPort": 80, "hostPort": 80}]}]},
    ]
    chosen = draw.sample(rules, draw.choice([0, 1, 1, 1, 2]))
    return {field: value for rule in chosen for field, value in rule.items()}


def _random_workload(draw, name, others):
    kind = draw.choice(["Deployment"] * 4 + ["StatefulSet"])
    surge, unavailable = draw.choice([(1, 0), (0, 1), (1, 1), (0, 2)])
    settings = {"strategy": rolling(maxSurge=surge, maxUnavailable=unavailable)}
    settings |= {"minReadySeconds": draw.choice([0, 0, 0, 20])}
    if kind == "StatefulSet":
        settings = draw.choice([{}, claim_templates()])
    cpu = draw.choice(["100m", "600m", "1100m", "1100m", "1600m"])
    return workload(name, draw.randint(1, 3), kind, settings, cpu=cpu, **_random_rules(draw, name, others))


def _random_hook(draw, name):
    spec = {"cpu": draw.choice(["100m", "1100m", "1600m"]), **_random_rules(draw, name, "xy")}
    if draw.random() < 0.3:
        made = pod(name, {"app": name}, restartPolicy="Never", **spec)
    else:
        made = job(name, spec, **draw.choice([{}, {}, {"parallelism": 2, "completions": 2}]))
    events = draw.choice(["pre-install,pre-upgrade", "post-install,post-upgrade", "post-install,post-upgrade"])
    return as_hook(made, events, delete_policy=draw.choice(["before-hook-creation", "hook-succeeded"]))


def random_chart(seed):
    """A random change of at most two workloads, with a hook or two."""
    draw, (cluster, manifests) = random.Random(f"hooks {seed}"), random_change(seed)
    return cluster, [*manifests[:2], *(_random_hook(draw, name) for name in "hk"[: draw.choice([1, 1, 2])])]


def random_stateful_rollout(seed):
    """A StatefulSet with volumes in two zones that gets a new template, perhaps with other pods that it counts."""
    draw, cluster = random.Random(f"stateful {seed}"), [storage_class("fast", DISKS)]
    for number in range(draw.randint(4, 6)):
        labels = {ZONE: "ab"[number % 2], "rack": f"r{number // 2}"}
        cluster.append(node(f"n{number}", cpu=draw.choice(["2", "4", "4"]), labels=labels))

    def database(replicas, image):
        key, counted = draw.choice([ZONE, ZONE, ZONE, "rack"]), draw.choice(["db", "db", "db", "x"])
        rules = draw.choice([[], [spread(counted, key)], [spread(counted, key)], [spread("db"), spread("db", "rack")]])
        spec = {"cpu": draw.choice(["100m", "100m", "1500m"]), "topologySpreadConstraints": rules, "image": image}
        return workload("db", replicas, "StatefulSet", claim_templates(), **spec)

    replicas = draw.randint(2, 3)
    manifests = [database(replicas + draw.choice([0, 0, 0, 1, -1]), "app:2")]
    if draw.random() < 0.4:
        manifests.insert(0, workload("x", draw.randint(1, 2), **draw.choice([{}, {"nodeSelector": {ZONE: "a"}}])))
    return [*cluster, database(replicas, "app:1")], manifests


def random_change(seed):
    """A cluster of three to five nodes, some of them alike, and manifests that add, update or scale workloads."""
    draw, cluster = random.Random(seed), [priority_class("high", 100)]
    cluster.append(storage_class("fast", DISKS, waits=draw.choice([True, True, True, False])))
    zones = draw.choice(["a", "ab", "ab", "abc"])
    for number in range(draw.randint(3, 5)):
        labels = {ZONE: zones[number % len(zones)], "rack": f"r{number // 2}"}
        labels |= {"disk": "ssd"} if draw.random() < 0.3 else {}
        taints = [{"key": "pool", "effect": "NoSchedule"}] * (draw.random() < 0.1)
        cluster.append(node(f"n{number}", cpu=draw.choice(["2", "2", "2", "4"]), labels=labels, taints=taints))
    if draw.random() < 0.3:
        held = pod("held", {"app": draw.choice("xy")}, nodeName="n0", cpu=draw.choice(["0", "500m"]))
        cluster.append(held | {"status": {"phase": "Running"}})
    manifests = [_random_workload(draw, name, "xy") for name in "xyw"[: draw.choice([1, 2, 2, 3])]]
    if draw.random() < 0.5:
        old = with_image(manifests[0], draw.choice(["app:0", "app:0", "app:1"]))
        old["spec"]["replicas"] = draw.choice([old["spec"]["replicas"]] * 2 + [4])
        cluster.append(old)
    elif draw.random() < 0.4:
        cluster.append(workload("z", 3, cpu="900m"))
    if draw.random() < 0.4:
        manifests[2:] = [workload("choosy", cpu="1500m", nodeSelector={HOSTNAME: "n2"})]
    if draw.random() < 0.1:
        manifests.insert(draw.randint(0, 2), workload("agent", None, "DaemonSet", cpu="500m"))
    return cluster, manifests
