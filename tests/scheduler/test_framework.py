"""What the scheduler derives from a plugin's declarations, and the simulation that other code changes it through."""

import gc
import weakref
from collections import Counter

import pytest
from msgspec.structs import replace

from podplan import Cluster, InputError
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.scheduler.registry import PLUGINS
from podplan.scheduler.simulation import Simulation
from podplan.simulator.load.loader import Settings, open_cluster
from tests.check.scenarios import checked
from tests.manifests import ZONE, listing, node, pod, spread, workload, zoned
from tests.plugins import LargePodsAvoidFirstNode


def opened(*objects, plugins=()):
    return open_cluster([listing(*objects)], Settings(plugins=plugins))


def fitting(scheduler, waiting):
    return {found.name for found in scheduler.nodes.where(scheduler.prepare(waiting).feasible({}))}


@pytest.fixture
def preparations(monkeypatch):
    """Counts, by plugin name, the calls of `filters`."""
    calls = Counter()
    for plugin in PLUGINS:

        def counted(self, context, filters=plugin.filters):
            calls[self.name] += 1
            return filters(self, context)

        monkeypatch.setattr(plugin, "filters", counted)
    return calls


def test_a_plugin_that_declares_nothing_is_asked_about_each_pod():
    pods = pod("small", {"app": "x"}, cpu="100m"), pod("large", {"app": "x"}, cpu="2")
    plane = opened(node("a"), node("b"), *pods, plugins=[LargePodsAvoidFirstNode()])
    small, large = plane.all(Pod)
    assert fitting(plane.scheduler, small) == {"a", "b"}
    assert fitting(plane.scheduler, large) == {"b"}


def test_forks_share_what_was_prepared_but_not_what_they_change(preparations):
    plane = opened(node("a"), node("b"), pod("p"))
    (waiting,), first = plane.all(Pod), plane.get(Node, "", "a")
    assert fitting(plane.scheduler, waiting) == {"a", "b"}
    fork = plane.fork()
    assert fitting(fork.scheduler, waiting) == {"a", "b"}
    assert set(preparations.values()) == {1}
    fork.write(replace(first, spec=replace(first.spec, unschedulable=True)))
    assert fitting(fork.scheduler, waiting) == {"b"}
    assert fitting(plane.scheduler, waiting) == {"a", "b"}
    assert [name for name, calls in preparations.items() if calls > 1] == ["NodeUnschedulable"]


def test_a_zone_failure_prepares_again_only_the_plugins_that_read_taints(preparations):
    apps = [workload(f"app-{n}", 9, cpu="1", topologySpreadConstraints=[spread(f"app-{n}")]) for n in range(10)]
    result = checked([*zoned("abc", 8), *apps], rules="zone-loss")
    assert len(result.findings) == len(apps)
    # Each workload is prepared once, though 24 nodes are tainted one at a time while its pods wait.
    for name in ("NodeAffinity", "NodePorts", "NodeResourcesFit", "InterPodAffinity", "VolumeBinding"):
        assert preparations[name] <= 2 * len(apps), preparations


def test_a_simulation_adds_and_removes_nodes_and_pods_on_its_own():
    running = pod("running", cpu="3", nodeName="a") | {"status": {"phase": "Running"}}
    plane = opened(node("a", labels={ZONE: "x"}), running, pod("waiting", cpu="3"))
    (running, waiting), first = plane.all(Pod), plane.get(Node, "", "a")
    second = replace(first, key="b", metadata=replace(first.metadata, name="b"))
    simulation = Simulation(plane.scheduler)
    simulation.add_node(second)
    assert simulation.best_nodes(waiting) == [second]
    moved = simulation.fork()
    moved.place_pod(moved.remove_pod(running), "b")
    assert moved.best_nodes(waiting) == [first]
    moved.remove_node(first)
    assert moved.best_nodes(waiting) == []
    assert simulation.best_nodes(waiting) == [second]
    assert fitting(plane.scheduler, waiting) == set()


def test_the_shapes_of_pods_that_are_gone_are_freed_without_a_collection():
    plane = opened(node("a"), pod("model"))
    (model,), shapes = plane.all(Pod), []
    gc.disable()
    try:
        for number in range(4000):
            metadata = replace(model.metadata, name=f"p{number}", labels={"run": str(number)})
            one = replace(model, key=f"default/p{number}", metadata=metadata)
            plane.scheduler.best_nodes(one)
            shapes.append(weakref.ref(plane.scheduler.shape(one)))
            plane.scheduler.observe(None, replace(one, node="a"))
            plane.scheduler.observe(replace(one, node="a"), None)
        assert not any(shape() for shape in shapes[:2000])
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("args", "cause"),
    [({"scoringStrategy": {"type": "Fullest"}}, "Fullest"), ({"ignoredResources": 3}, "ignoredResources")],
)
def test_a_plugins_invalid_args_are_reported_with_their_line(args, cause):
    configuration = (
        "# first line\napiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
        f"profiles: [{{pluginConfig: [{{name: NodeResourcesFit, args: {args}}}]}}]\n"
    )
    with pytest.raises(InputError, match=f":2: .*NodeResourcesFit.*{cause}"):
        Cluster(node("a"), configuration)
