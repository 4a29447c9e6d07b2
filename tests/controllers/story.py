"""A cluster that tests drive with steps, and ask short questions of."""

from collections import Counter

from podplan.analysis import change
from podplan.cluster.owners import workload_of
from podplan.cluster.rendering import render
from podplan.controllers import hot_loops
from podplan.controllers.workloads.pod_control import FAILED_CREATES
from podplan.model import schema
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.view import Assumptions
from podplan.readers.manifests import read_manifests
from podplan.simulator import clock
from podplan.simulator.load.loader import Settings, open_cluster
from podplan.simulator.phases import start_cluster
from podplan.steps import runner

NOWHERE = """-p '{"spec":{"template":{"spec":{"nodeSelector":{"pool":"none"}}}}}'"""


class Story:
    def __init__(self, dump, *manifests, seed=0, version=None, **assumptions):
        self.plane = open_cluster(dump, Settings(seed, version, Assumptions(**assumptions)))
        start_cluster(self.plane)
        if manifests:
            self.apply(*manifests)

    def apply(self, *manifests):
        change.apply(self.plane, read_manifests(manifests, self.plane.warnings), None)
        clock.settle(self.plane)
        return self

    def attempt(self, line):
        return runner.run(self.plane, runner.parse(line))

    def do(self, *lines):
        """Each step must work. It begins one second after the last."""
        for line in lines:
            result = self.attempt(line)
            assert result.ok, (line, result.output)
        return self

    def wait(self, seconds=None):
        """By default, until nothing is due."""
        clock.run_until(self.plane, None if seconds is None else self.plane.after(seconds))
        return self

    def pods(self, workload=None):
        store = self.plane.store
        return sorted(
            (p for p in store.all(Pod) if workload in (None, workload_of(store, p).name)), key=lambda p: p.key
        )

    def states(self, workload=None):
        """Counts by state, where a pod that runs is either `Ready` or `Unready`."""
        return Counter(
            ("Ready" if pod.status.ready else "Unready") if pod.state == "Running" else pod.state
            for pod in self.pods(workload)
        )

    def images(self, workload=None):
        return Counter(pod.spec.containers[0].image for pod in self.pods(workload) if pod.active)

    def nodes(self, workload=None):
        """Of the pods that run, in order: `a1 a1 b1`."""
        return " ".join(sorted(pod.node for pod in self.pods(workload) if pod.state == "Running"))

    def uids(self, workload=None):
        return {pod.uid for pod in self.pods(workload)}

    def taints(self, node):
        taints = self.plane.get(Node, "", node).spec.taints
        return sorted(str(taint).removeprefix("node.kubernetes.io/") for taint in taints)

    def all(self, kind):
        """As the API shows them. `kind` is as kubectl takes it."""
        return [render(self.plane, obj) for obj in self.plane.store.list_kind(schema.resource_named(kind).group_kind)]

    def names(self, kind):
        return sorted(obj["metadata"]["name"] for obj in self.all(kind))

    def get(self, kind, name):
        return next(obj for obj in self.all(kind) if obj["metadata"]["name"] == name)

    def conditions(self, kind, name):
        return {c["type"]: (c["status"], c.get("reason")) for c in self.get(kind, name)["status"].get("conditions", [])}

    def events(self, reason):
        return [event.message for event in self.plane.events if event.reason == reason]

    def refusals(self):
        return [refusal.message for refusal in FAILED_CREATES(self.plane).values()]

    def loops(self):
        return [loop.owner.name for loop in hot_loops.endless(self.plane)]

    def warned(self, words):
        return any(words in str(warning) for warning in self.plane.warnings.grouped())

    def mark(self):
        """Starts `history` afresh, and its clock at the next step."""
        self.plane.log.clear()
        self.plane.events.clear()
        self._zero = self.plane.after(1)
        return self

    def history(self):
        """Since `mark`, the seconds at which each pod was made (`+name`) and was gone (`-name`)."""
        return [
            (int((c.time - self._zero).total_seconds()), f"+{c.new.name}" if c.new else f"-{c.old.name}")
            for c in self.plane.log
            if isinstance(c.new or c.old, Pod) and not (c.new and c.old)
        ]

    def times(self, sign):
        return [second for second, event in self.history() if event[0] == sign]

    def extremes(self, active, ready):
        """Since `mark`, when there were this many: the most active pods at once, and the fewest ready ones."""
        most, fewest = active, ready
        for write in self.plane.log:
            for pod, sign in ((write.old, -1), (write.new, 1)):
                if isinstance(pod, Pod) and pod.active:
                    active, ready = active + sign, ready + sign * pod.status.ready
            most, fewest = max(most, active), min(fewest, ready)
        return most, fewest
