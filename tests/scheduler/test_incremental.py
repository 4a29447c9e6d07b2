"""The cached, incremental scheduler gives the verdicts of a freshly loaded one, whatever has happened to it."""

import random

import pytest
from msgspec.structs import replace

from podplan.apiserver import writes
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import Namespace, Service
from podplan.model.storage import PersistentVolume
from podplan.scheduler.engine import Scheduler
from podplan.scheduler.scorers import FeasibleNodes
from podplan.simulator.load.loader import Settings, open_cluster
from tests.differential.generate import generate
from tests.manifests import ZONE, listing


def verdict(scheduler, pod):
    plan, names = scheduler.prepare(pod), [node.name for node in scheduler.nodes]
    feasible = FeasibleNodes(plan.feasible(scheduler.nominated_pods(pod)))
    best = {names[row] for row in scheduler.best_nodes(pod)}
    if best:
        fitting = [names[row] for row in feasible.rows]
        scores = {
            plugin.name: dict(zip(fitting, column, strict=True))
            for plugin, column in plan.scores(feasible).items()
            if column.any()
        }
        return set(fitting), scores, best
    failure = scheduler.failure(pod)
    # Which of two equal pods is the victim follows the order in which they came to their node.
    return failure.message, {candidate.node for candidate in failure.candidates} and "preempts"


class Run:
    def __init__(self, seed):
        case = generate(seed)
        self.dice = random.Random(seed)
        self.plane = open_cluster([listing(*case["objects"], *case["probes"])], Settings())
        self.probes = [pod for pod in self.plane.all(Pod) if not pod.node][:8]
        self.spare_nodes = list(self.plane.all(Node))
        self.left_behind = []

    def any(self, kind, test=lambda _: True):
        found = [obj for obj in self.plane.all(kind) if test(obj)]
        return self.dice.choice(found) if found else None

    def bind(self):
        model, name = self.dice.choice(self.probes), f"bound-{self.plane.version}"
        metadata = replace(model.metadata, name=name, uid=name)
        node = self.dice.choice(self.spare_nodes).name
        self.plane.write(replace(model, metadata=metadata, key=f"{model.namespace}/{name}", node=node))

    def bind_many(self):
        for _ in range(self.dice.choice([3, 20, 150])):
            self.bind()

    def delete(self):
        if pod := self.any(Pod, lambda pod: pod.node):
            self.plane.remove(pod)

    def change_pod(self):
        if pod := self.any(Pod, lambda pod: pod.node):
            other = self.any(Pod)
            changes = [
                {"metadata": replace(pod.metadata, deletion_timestamp=self.plane.now)},
                {"metadata": replace(pod.metadata, labels=other.labels)},
                {"status": replace(pod.status, phase="Succeeded")},
            ]
            self.plane.write(replace(pod, **self.dice.choice(changes)))

    def change_node(self):
        changes = [
            {"metadata": {"labels": {ZONE: self.dice.choice(["a", "b", "new", None])}}},
            {"spec": {"taints": [{"key": "x", "effect": self.dice.choice(["NoSchedule", "PreferNoSchedule"])}]}},
            {"spec": {"taints": None, "unschedulable": self.dice.random() < 0.5}},
            {"status": {"allocatable": {"cpu": self.dice.choice(["0", "1", "64"])}}},
            {"status": {"images": [{"names": ["web:1"], "sizeBytes": 10**9}]}},
        ]
        if node := self.any(Node):
            writes.patch(self.plane, node, self.dice.choice(changes))

    def remove_or_add_node(self):
        node = self.dice.choice(self.spare_nodes)
        if present := self.plane.get(Node, "", node.name):
            self.plane.remove(present)
        else:
            self.plane.write(node)

    def change_other(self):
        if obj := self.any(self.dice.choice([Service, PersistentVolume])):
            self.plane.remove(obj)
        writes.update_metadata(self.plane, self.any(Namespace), labels=self.any(Namespace).labels)

    def fork(self):
        pair = [self.plane, self.plane.fork()]
        self.dice.shuffle(pair)
        self.plane = pair[0]
        self.left_behind.append((pair[1], self.verdicts(pair[1].scheduler)))

    def verdicts(self, scheduler):
        return [verdict(scheduler, pod) for pod in self.probes]


MOVES = [
    *[Run.bind, Run.delete] * 3,
    Run.bind_many, Run.change_pod, Run.change_pod, Run.change_node, Run.remove_or_add_node, Run.change_other, Run.fork,
]  # fmt: skip
SEEDS = [seed for seed in range(40) if 0 < sum(obj["kind"] == "Node" for obj in generate(seed)["objects"]) < 40]


@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_equal_those_of_a_fresh_scheduler(seed):
    run = Run(seed)
    for _ in range(25):
        move = run.dice.choice(MOVES)
        move(run)
        plane = run.plane
        assert run.verdicts(plane.scheduler) == run.verdicts(Scheduler(plane, plane.scheduler.profiles)), move.__name__
    for plane, verdicts in run.left_behind:
        assert run.verdicts(plane.scheduler) == verdicts == run.verdicts(Scheduler(plane, plane.scheduler.profiles))
