"""A trial that is passed over would have shown nothing."""

import json
import os

import pytest

from podplan import Cluster
from podplan.analysis.check import failures, restarts
from podplan.analysis.check.search.resumable import run_to_rest
from podplan.analysis.check.steady_state import SteadyState, run_step
from podplan.cluster.choices import Chooser
from podplan.model.rollout import rollout_status
from tests.check.scenarios import DISKS, arrival_of, checked, found, random_change, random_stateful_rollout, with_image
from tests.manifests import (
    ZONE,
    apart,
    claim_templates,
    listing,
    nodes,
    priority_class,
    rolling,
    spread,
    storage_class,
    workload,
    zoned,
)
from tests.plugins import OnePodPerNode

SEEDS = range(*map(int, os.environ.get("PODPLAN_SEARCH_SEEDS", "0:60").split(":")))


def reseeded(scene):
    for seed in range(2):
        plane = scene.plane.fork()
        plane.chooser = Chooser(seed)
        yield SteadyState(plane)


def test_no_replacement_is_taken_for_sure_under_an_unknown_filter():
    result = checked(nodes(3), [workload("web", 3)], "node-loss", plugins=[OnePodPerNode()])
    assert found(result) == {("node-loss", "Deployment/web")}
    assert not found(checked(nodes(3), [workload("web", 3)], "node-loss"))


def test_a_waiting_pod_that_would_close_a_zone_is_not_passed_over():
    """Once web's only pod is lost, `solo` takes the zone, and its anti-affinity then keeps web out of every node."""
    cluster = [*zoned("a", 6), priority_class("patient", 10, preemptionPolicy="Never"), workload("web")]
    solo = workload("solo", priorityClassName="patient", affinity=apart("web", ZONE))
    scene = arrival_of(cluster, [solo]).steady_state
    assert not scene.can_spare(*scene.nodes_of(scene.workloads))


@pytest.mark.parametrize(("others", "spared"), [(0, True), (2, False)])
def test_a_pod_with_a_zonal_volume_is_sure_to_return_while_its_zone_is_within_its_spread(others, spared):
    """With two more pods that it counts in its own zone, and none in the other, its replacement would be refused."""
    database = workload("db", 1, "StatefulSet", claim_templates(), topologySpreadConstraints=[spread("db")])
    cluster = [*zoned("ab", 3), storage_class("fast", DISKS), database]
    scene = arrival_of(cluster, []).steady_state
    (home,) = scene.nodes_of(scene.workloads)
    beside = next(name for name in scene.plane.scheduler.nodes.rows if name[0] == home[0] and name != home)
    for number in range(others):
        run_step(scene.plane, f"run other-{number} --image=app --labels=app=db --overrides='{on_node(beside)}'")
    assert SteadyState(scene.plane).can_spare(home) == spared


def test_a_replacement_is_counted_with_the_revision_that_it_would_have():
    """One pod of zone a is updated already, so a second one there would put the new revision two ahead of zone b."""
    constraint = spread("db", matchLabelKeys=["controller-revision-hash"])
    settings = claim_templates() | {"updateStrategy": {"type": "OnDelete"}}
    database = workload("db", 4, "StatefulSet", settings, topologySpreadConstraints=[constraint])
    cluster = Cluster(listing(*zoned("ab", 3), storage_class("fast", DISKS), database))
    cluster.apply(with_image(database, "app:2"))
    cluster.run(f"delete pod {next(pod.name for pod in cluster.pods() if pod.node.startswith('a'))}")
    assert found(cluster.check(rules=["node-loss"], fixes=False)) == {("node-loss", "StatefulSet/db")}


def test_a_spread_that_only_some_replicas_have_is_still_checked():
    cluster = Cluster(listing(*zoned("ab")))
    cluster.cordon("b0")
    cluster.apply(workload("db", 4, "StatefulSet"))
    cluster.uncordon("b0")
    settings = {"updateStrategy": rolling(partition=3)}
    cluster.apply(workload("db", 4, "StatefulSet", settings, topologySpreadConstraints=[spread("db")]))
    cluster.cordon("b0")
    cluster.run("delete pod db-0")  # the newest pod, which has the old template
    cluster.uncordon("b0")
    assert found(cluster.check(rules=["rollout-skew"], fixes=False)) == {("rollout-skew", "StatefulSet/db")}


def on_node(name):
    return json.dumps({"spec": {"nodeName": name}})


@pytest.mark.parametrize("generate", [random_change, random_stateful_rollout])
def test_what_is_passed_over_is_harmless(generate):
    spared = tried = 0
    for seed in SEEDS:
        scene = arrival_of(*generate(seed)).steady_state
        for site in [*map(failures.node_domain, scene.nodes_of(scene.workloads)), *failures.zone_domains(scene)]:
            if scene.can_spare(*site.nodes):
                spared += 1
                assert not any(failures.try_failure(one, site).short for one in reseeded(scene)), (seed, site)
            else:
                tried += 1
        for ref, pods in scene.workloads.items():
            for one in (
                reseeded(scene) if not restarts.why_no_restart(scene, ref) and scene.prover.all_replaced(pods) else ()
            ):
                run_step(one.plane, restarts.restart_step(ref))
                run_to_rest(one.plane)
                assert rollout_status(one.plane.store.find(*ref)).complete, (seed, ref)
    assert min(spared, tried) > len(SEEDS) / 2
