"""What the controllers keep up to date write by write equals what they would compute afresh."""

import random
from collections import Counter

import pytest

from podplan.controllers import disruption
from podplan.controllers.nodes import lifecycle
from podplan.controllers.workloads import daemonset, daemonset_nodes, statefulset
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim
from podplan.model.workloads import DaemonSet
from podplan.simulator import clock
from tests import manifests as o
from tests.controllers.story import Story

NODES = "a1 a2 a3 b1 b2 c1"


def random_story(rng):
    limits = rng.choice([{}, {"maxUnavailable": "40%"}, {"maxUnavailable": 0, "maxSurge": 2}])
    return Story(
        o.named_nodes(NODES),
        o.daemon_set("agent", minReadySeconds=rng.choice([0, 7]), updateStrategy=o.rolling(**limits)),
        o.daemon_set("picky", {"nodeSelector": {"role": "x"}}),
        o.deployment("web", 5, {"cpu": "1900m"}),
        o.storage_class("fast", "disks.example.com"),
        o.stateful_set(
            "db",
            4,
            storage_class="fast",
            podManagementPolicy=rng.choice(["Parallel", "OrderedReady"]),
            minReadySeconds=2,
        ),
        o.budget("web", maxUnavailable=2),
        startup_seconds=rng.choice([0, 5]),
        use_grace_periods=rng.random() < 0.5,
    )


def random_step(rng, story):
    node = rng.choice(sorted(node.name for node in story.plane.all(Node)) or ["none"])
    return rng.choice(
        [
            f"label node {node} role=x --overwrite",
            f"label node {node} role-",
            f"taint node {node} t=x:{rng.choice(['NoSchedule', 'NoExecute'])}",
            f"taint node {node} t-",
            f"{rng.choice(['fail', 'recover', 'delete', 'replace'])} node {node}",
            f"delete pods --field-selector spec.nodeName={node} --wait=false",
            f"label pods --field-selector spec.nodeName={node} app={rng.choice(['agent', 'web'])} --overwrite",
            f"set image daemonset/agent app=app:{rng.randrange(3)}",
            f"set resources daemonset/picky --requests=cpu={rng.choice(['100m', '1'])}",
            f"scale deployment web --replicas {rng.randrange(8)}",
            f"scale statefulset db --replicas {rng.randrange(8)}",
            f"set image statefulset/db app=app:{rng.randrange(3)}",
            "delete pvc --all --wait=false",
            f"wait {rng.choice([3, 20, 400])}s",
        ]
    )


def node_states(plane, owner):
    groups = daemonset_nodes.by_state(plane, daemonset._target(plane, owner), daemonset.sync)
    return {node: state for state, nodes in groups.items() for node in nodes}


@pytest.mark.parametrize("seed", range(12))
def test_daemon_sets_and_the_store_agree_with_a_fresh_count(seed):
    rng = random.Random(seed)
    story = random_story(rng)
    for _ in range(25):
        abandoned, story.plane = story.plane, story.plane.fork()
        story.attempt(random_step(rng, story))
        for plane in (abandoned, story.plane):
            assert plane.store.count(Pod) == len(list(plane.all(Pod)))
            for claim in plane.all(PersistentVolumeClaim):
                open_to = [
                    v
                    for v in plane.all(PersistentVolume)
                    if not v.spec.claim_ref or v.spec.claim_ref.name == claim.name
                ]
                assert {v.name: v for v in plane.candidate_volumes(claim.key)} == {v.name: v for v in open_to}
            for owner in plane.all(DaemonSet):
                fresh = plane.fork()
                daemonset_nodes.forget(fresh, owner.uid)
                assert node_states(plane.fork(), owner) == node_states(fresh, owner)
                daemonset.sync(fresh, owner.key)
                daemonset.sync_status(fresh, owner.key)
                assert fresh.log == []
                active = [pod for pod in plane.store.pods_of(owner).values() if pod.active]
                occupied = Counter(map(daemonset_nodes.node_of, active)).keys() & plane.scheduler.nodes.rows
                assert owner.status.current_number_scheduled + owner.status.number_misscheduled == len(occupied)


@pytest.mark.parametrize("seed", range(12))
def test_controllers_that_start_afresh_find_nothing_left_to_do(seed):
    rng = random.Random(seed)
    story = random_story(rng)
    for _ in range(25):
        story.attempt(random_step(rng, story))
        fresh = story.plane.fork()
        fresh.controller_indexes.clear()
        statefulset.AVAILABLE_BELOW(fresh).clear()
        for owner in fresh.all(DaemonSet):
            daemonset_nodes.forget(fresh, owner.uid)
        for controller in (lifecycle, disruption):
            controller.start(fresh)
        fresh.workqueue.add(statefulset.sync, "default/db")
        clock.settle(fresh)
        assert fresh.log == []
