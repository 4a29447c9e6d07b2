"""Random steps on random workloads, and what must hold whatever they are."""

import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from podplan.cluster.choices import ChoiceNeeded
from podplan.cluster.rendering import render
from podplan.model.workloads import ReplicaSet
from podplan.simulator import clock
from tests import manifests as o
from tests.controllers.referee import Referee
from tests.controllers.story import NOWHERE, Story

NODES = ["a1", "a2", "b1", "b2", "c1"]
APPS = ["deployment/web", "deployment/api", "statefulset/db", "daemonset/agent", "job/task"]


def random_pod(dice, name):
    selector = {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": dice.choice([o.ZONE, o.HOSTNAME])}
    repelling = selector | {"labelSelector": {"matchLabels": {"app": dice.choice([name, "web"])}}}
    features = {
        "port": 8080,
        "nodeSelector": {"disk": "fast"},
        "priorityClassName": "high",
        "tolerations": [o.tolerate("x", dice.choice([None, 0, 20]))],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [repelling]}},
    }
    if name != "agent":
        features["topologySpreadConstraints"] = [selector | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    chosen = {field: value for field, value in features.items() if dice.random() < 0.25}
    return chosen | {"cpu": dice.choice(["100m", "500m", "900m"]), "image": f"app:{dice.randrange(3)}"}


def random_manifests(dice, app):
    kind, name = app.split("/")
    pod, replicas = random_pod(dice, name), dice.randint(1, 6)
    if kind == "job":
        return [o.job(name, pod, parallelism=2, backoffLimit=3)]
    limits = o.rolling(**dice.choice([{}, {"maxSurge": 0, "maxUnavailable": 2}, {"maxSurge": 2, "maxUnavailable": 0}]))
    if kind == "daemonset":
        return [o.daemon_set(name, pod, updateStrategy=limits)]
    budget = o.budget(name, **dice.choice([{"minAvailable": 1}, {"minAvailable": "50%"}, {"maxUnavailable": 1}]))
    if kind == "statefulset":
        policy = dice.choice(["OrderedReady", "Parallel"])
        return [o.stateful_set(name, replicas, pod, dice.choice([None, "disk"]), podManagementPolicy=policy), budget]
    strategy = dice.choice([limits, limits, {"type": "Recreate"}])
    return [o.deployment(name, replicas, pod, strategy=strategy, minReadySeconds=dice.choice([0, 7])), budget]


def random_step(dice):
    node, app, scalable = dice.choice(NODES), dice.choice(APPS[:4]), dice.choice(APPS[:3])
    effect = dice.choice(["NoSchedule", "NoExecute", "PreferNoSchedule"])
    drain = f"drain {node} --ignore-daemonsets --force"
    return dice.choice([
        f"taint node {node} x:{effect} --overwrite", f"taint node {node} x-", "taint nodes --all x-",
        f"cordon {node}", f"uncordon {node}", "uncordon -l kubernetes.io/hostname", drain, f"{drain} --timeout=20s",
        f"label node {node} disk=fast --overwrite", f"label node {node} disk-",
        f"fail node {node}", f"fail node {node} --condition NotReady", f"recover node {node}", "recover node --all",
        f"delete node {node}", f"add node {node} --like {dice.choice(NODES)} --zone {node[0]}",
        f"scale {scalable} --replicas={dice.randint(0, 8)}", f"set image {app} app=app:{dice.randrange(3)}",
        f"patch {app} {NOWHERE}", f"rollout undo {app}", f"rollout restart {app}", f"rollout status {app}",
        f"rollout {dice.choice(['pause', 'resume', 'resume'])} deployment/web",
        f"delete pods -l app={dice.choice(APPS).split('/')[1]} --wait=false", "delete pvc --all --wait=false",
        f"delete {app} --wait=false --cascade={dice.choice(['background', 'foreground'])}",
        f"wait {dice.choice([5, 60, 400])}s", "wait 20s",
    ])  # fmt: skip


def state(plane):
    return plane.now, [render(plane, obj) for obj in plane.store.all_objects()], dict(plane.workqueue.due)


def begin(dice, seed):
    nodes = [
        o.node(name, dice.choice("124"), labels={o.ZONE: name[0], **dice.choice([{}, {"disk": "fast"}])})
        for name in NODES
    ]
    cluster = [*nodes, o.priority_class("high", 10), o.storage_class("disk", "disk.example.com")]
    cluster += [o.quota("few", {"pods": "18"})] * (dice.random() < 0.3)
    return Story(cluster, seed=seed, startup_seconds=dice.choice([0, 4]), use_grace_periods=dice.random() < 0.5)


def check_at_rest(story):
    """Nothing was left asleep: each set has its pods or a reason, and no waiting pod fits anywhere."""
    plane = story.plane
    for owner in plane.all(ReplicaSet):
        active = sum(pod.active for pod in plane.store.pods_of(owner).values())
        assert active == owner.status.replicas
        assert active == owner.spec.replicas or owner.terminating or story.refusals() or story.loops()
    for pod in story.pods():
        assert pod.node or not len(plane.scheduler.best_nodes(pod))


def play(seed, steps=25):
    dice = random.Random(seed)
    story = begin(dice, seed)
    referee, said = Referee(story.plane), []
    story.apply(*(manifest for app in APPS for manifest in random_manifests(dice, app)))
    for _ in range(steps):
        line = random_step(dice)
        if dice.random() < 0.2:  # the story goes on in a fork, and its parent must not notice
            referee.follow(story.plane)
            parent, before = story.plane, state(story.plane)
            story.plane = parent.fork()
            said.append(story.attempt(line))
            assert state(parent) == before
            story.plane, fork = parent, story.plane
            assert (story.attempt(line), state(parent)) == (said[-1], state(fork))
        else:
            said.append(story.attempt(line))
        for app in APPS[:4]:
            if app.split("/")[1] not in story.names(app.split("/")[0]) and dice.random() < 0.5:
                story.apply(*random_manifests(dice, app))
        referee.follow(story.plane)
        check_at_rest(story)
    referee.follow(story.wait().plane)
    return said, state(story.plane), referee.judged


def test_no_rule_is_broken_no_budget_is_passed_and_forks_keep_apart():
    judged = sum((play(seed)[2] for seed in range(20)), Counter())
    assert (judged["bindings"] > 200, judged["evictions"] > 10) == (True, True), judged


def outputs():
    return [(said, objects) for said, (_, objects, _), _ in map(play, range(100, 103))]


def test_one_seed_gives_one_output_whatever_the_order_of_sets():
    program = "from tests.simulator.test_properties import outputs; print(outputs())"
    root, other_order = Path(__file__).parents[2], os.environ | {"PYTHONHASHSEED": "12345"}
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=root, env=other_order, text=True)
    assert printed == f"{outputs()}\n"


@pytest.mark.parametrize("seed", range(10))
def test_stopping_at_every_tie_ends_as_going_straight_through(seed):
    dice = random.Random(seed)
    story = begin(dice, seed).apply(*(manifest for app in APPS for manifest in random_manifests(dice, app)))
    for line in ("set image deploy/web app=other", "scale deploy/api --replicas=0", "taint node a1 x:NoExecute"):
        story.do(line)
    straight = story.plane.fork()
    clock.run_until(straight, end := straight.after(120))
    answers, plane = iter(straight.chooser.made), story.plane
    plane.chooser.stops = True
    while True:
        try:
            clock.run_until(plane, end)
            break
        except ChoiceNeeded:
            plane = plane.fork()
            plane.chooser.script = [next(answers)]
    assert state(plane) == state(straight)
