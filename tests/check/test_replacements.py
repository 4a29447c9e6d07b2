"""A trial that is passed over would have shown nothing."""

import os

from podplan.analysis.check import failures, restarts
from podplan.analysis.check.search.resumable import run_to_rest
from podplan.analysis.check.steady_state import SteadyState, run_step
from podplan.cluster.choices import Chooser
from podplan.model.rollout import rollout_status
from tests.check.scenarios import arrival_of, checked, found, random_change
from tests.manifests import ZONE, apart, nodes, priority_class, workload, zoned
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


def test_what_is_passed_over_is_harmless():
    spared = tried = 0
    for seed in SEEDS:
        scene = arrival_of(*random_change(seed)).steady_state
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
