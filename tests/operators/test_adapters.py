"""The pods of each operator's resource, and its rule for a drain. The numbers follow from the operators' source."""

import pytest

from podplan.analysis.place import replicas_of
from podplan.cluster.owners import workload_of
from podplan.model.policies import PodDisruptionBudget
from podplan.model.storage import PersistentVolumeClaim
from podplan.model.workloads import Job
from podplan.steps import runner
from tests.manifests import ZONE, listing, zoned
from tests.operators import resources as r
from tests.operators.resources import CLUSTER, active, requested, uids
from tests.production.dumps import play

MIB = 2**20


def run(plane, line):
    return runner.run(plane, runner.parse(line))


def names(plane):
    return [pod.name for pod in active(plane)]


def budgets(plane):
    return {each.name: each.spec.min_available for each in plane.store.all(PodDisruptionBudget)}


def test_prometheus_has_a_stateful_set_for_each_shard_and_a_reloader_that_can_be_resized():
    plane = play(CLUSTER, r.prometheus(count=1, shards=2))
    assert (names(plane), requested(plane)) == (["prometheus-x-0", "prometheus-x-shard-1-0"], [1010, 1010])
    larger = r.prometheus(count=1, containers=[{"name": "config-reloader", "resources": {"limits": {"cpu": "1"}}}])
    larger["spec"]["containers"][0]["resources"] |= r.asks("200m")
    assert requested(play(CLUSTER, larger)) == [1200]


def test_alertmanager_asks_for_200_mebibytes_by_default():
    assert requested(play(CLUSTER, r.prometheus(count=1, kind="Alertmanager")), "memory") == [(200 + 50) * MIB]


def test_postgres_instances_have_claims_budgets_and_one_primary():
    plane = play(CLUSTER, r.postgres(walStorage={"size": "1Gi"}))
    claims = sorted(claim.name for claim in plane.store.all(PersistentVolumeClaim))
    assert claims == ["x-1", "x-1-wal", "x-2", "x-2-wal", "x-3", "x-3-wal"]
    assert [pod.labels["cnpg.io/instanceRole"] for pod in active(plane)] == ["primary", "replica", "replica"]
    assert budgets(plane) == {"x-primary": 1, "x": 1}


def test_required_anti_affinity_leaves_a_fifth_instance_pending():
    plane = play(CLUSTER, r.postgres(count=5, affinity={"podAntiAffinityType": "required"}))
    assert sum(not pod.node for pod in active(plane)) == 1


@pytest.mark.parametrize(
    ("spec", "drains"),
    [
        ({"count": 2}, True),
        ({"count": 1}, False),
        ({"count": 1, "enablePDB": False}, True),
        ({"count": 1, "nodeMaintenanceWindow": {"inProgress": True}}, True),
    ],
)
def test_the_primarys_node_drains_only_after_a_switchover_or_with_no_budget(spec, drains):
    plane = play(CLUSTER, r.postgres(**spec))
    assert run(plane, f"drain {active(plane)[0].node} --delete-emptydir-data").ok == drains


@pytest.mark.parametrize("build", [r.prometheus, r.postgres, r.node_pool, r.elasticsearch, r.ray, r.spark])
def test_a_drain_needs_leave_to_delete_the_operators_empty_dir(build):
    plane = play(CLUSTER, build())
    drain = f"drain {active(plane)[-1].node}"
    assert not run(plane, drain).ok
    assert run(plane, f"{drain} --delete-emptydir-data").ok


@pytest.mark.parametrize(
    ("document", "pods"),
    [(r.postgres(), 4), (r.node_pool(), 4), (r.prometheus("100m"), 8), (r.leader_worker_set("100m"), 8)],
)
def test_scale_sets_the_field_of_the_scale_subresource(document, pods):
    assert len(active(play(CLUSTER, document, f"scale {document['kind']} x --replicas 4"))) == pods


def test_the_thanos_sidecar_counts():
    assert requested(play(CLUSTER, r.prometheus(count=1, thanos={"resources": r.asks("500m")}))) == [1510]


@pytest.mark.parametrize(
    ("build", "replicas"), [(r.postgres, 3), (r.prometheus, 2), (r.leader_worker_set, 4), (r.spark, 0)]
)
def test_a_resource_still_wants_the_pods_that_a_dead_node_holds(build, replicas):
    plane = play(CLUSTER, build())
    first = active(plane)[0]
    ref = workload_of(plane.store, first)
    assert run(plane, f"fail node {first.node}").ok
    assert run(plane, "wait 10m").ok
    assert replicas_of(plane, ref) == replicas


def test_a_lost_primary_fails_over():
    plane = play(CLUSTER, r.postgres(), "delete pod x-1")
    assert [pod.labels["cnpg.io/instanceRole"] for pod in active(plane)] == ["replica", "primary", "replica"]


def test_kafka_has_one_budget_over_its_pools_and_passes_its_pod_template_on():
    shared = {"template": {"pod": {"tolerations": [{"key": "kafka", "operator": "Exists"}]}}}
    plane = play(CLUSTER, listing(r.node_pool(), r.kafka(kafka=shared)))
    assert (names(plane), budgets(plane)) == (["k-x-0", "k-x-1", "k-x-2"], {"k-kafka": 2})
    assert [pod.spec.tolerations[0].key for pod in active(plane)] == ["kafka"] * 3
    assert list(active(plane)[0].claim_names()) == ["data-0-k-x-0"]


def test_kafka_without_pools_has_its_own_brokers_and_zookeepers():
    plane = play(CLUSTER, r.kafka(kafka={"replicas": 2}, zookeeper={"replicas": 1, "storage": {"type": "ephemeral"}}))
    assert names(plane) == ["k-kafka-0", "k-kafka-1", "k-zookeeper-0"]


def test_rays_maximum_wins_over_its_minimum():
    plane = play(CLUSTER, r.ray(group={"minReplicas": 4, "maxReplicas": 1}))
    assert len(active(plane)) == 2  # with the head


def test_elasticsearch_defaults_to_two_gibibytes_and_keeps_its_only_master():
    master = {"name": "master", "count": 1, "config": {"node.roles": ["master"]}}
    document = r.elasticsearch(count=2, others=[master])
    assert budgets(play(CLUSTER, document)) == {"x-es-default": 2}
    document["spec"]["nodeSets"][0]["config"] = {"node": {"roles": ["data_hot", "ingest"]}}
    plane = play(CLUSTER, document)
    assert (requested(plane, "memory"), budgets(plane)) == ([0, 0, 2048 * MIB], {"x-es-default": 3})
    assert budgets(play(CLUSTER, r.elasticsearch(podDisruptionBudget={}))) == {}


@pytest.mark.parametrize(
    ("group", "workers"),
    [({"minReplicas": 3}, 3), ({"maxReplicas": 1}, 1), ({"numOfHosts": 2}, 4), ({"suspend": True}, 0)],
)
def test_a_ray_worker_group_is_held_to_its_bounds(group, workers):
    assert len(active(play(CLUSTER, r.ray(group=group)))) == 1 + workers


def test_ray_adds_its_autoscaler_and_keeps_old_pods_unless_told_to_recreate():
    assert requested(play(CLUSTER, r.ray(count=0, enableInTreeAutoscaling=True))) == [1500]
    assert requested(play(CLUSTER, r.ray(), r.ray("2"))) == [1000] * 3
    assert requested(play(CLUSTER, r.ray(), r.ray("2", upgradeStrategy={"type": "Recreate"}))) == [2000] * 3


@pytest.mark.parametrize(
    ("spec", "mebibytes"),
    [
        ({}, 1024 + 384),
        ({"executor": {"memory": "8g"}}, 8192 + 819),
        ({"executor": {"memory": "8g"}, "type": "Python"}, 8192 + 3276),
        ({"executor": {"memory": "512m", "memoryOverhead": "100"}}, 612),
        ({"executor": {}, "sparkConf": {"spark.executor.memory": "5G"}, "memoryOverheadFactor": "0.5"}, 7680),
    ],
)
def test_a_spark_executor_asks_for_its_heap_and_overhead(spec, mebibytes):
    assert requested(play(CLUSTER, r.spark(**spec)), "memory")[-1] == mebibytes * MIB


def test_spark_starts_no_executor_until_its_driver_runs():
    assert names(play(CLUSTER, r.spark("9"))) == ["x-driver"]


@pytest.mark.parametrize(
    ("policy", "losses", "pods"),
    [
        ({}, 1, 0),
        ({"type": "Always"}, 2, 3),
        *[({"type": "OnFailure", "onFailureRetries": 1}, *n) for n in ((1, 3), (2, 0))],
    ],
)
def test_a_lost_spark_driver_takes_its_executors_along(policy, losses, pods):
    first = uids(play(CLUSTER, r.spark(restartPolicy=policy)))
    plane = play(CLUSTER, r.spark(restartPolicy=policy), *["delete pod x-driver"] * losses)
    assert (len(active(plane)), first & uids(plane)) == (pods, set())


@pytest.mark.parametrize(("policy", "pods"), [({}, 0), ({"maxRestarts": 1}, 4)])
def test_a_failed_job_restarts_or_fails_its_job_set(policy, pods):
    before = play(CLUSTER, r.job_set(failurePolicy=policy))
    plane = play(CLUSTER, r.job_set(failurePolicy=policy), f"delete pod {names(before)[0]}")
    assert (len(active(plane)), uids(before) & uids(plane)) == (pods, set())


def test_a_job_waits_for_those_that_it_depends_on():
    second = r.replicated_job("second", count=1, dependsOn=[{"name": "first", "status": "Ready"}])
    for cpu, jobs in (("9", 1), ("1", 2)):
        plane = play(CLUSTER, r.job_set(replicatedJobs=[r.replicated_job("first", cpu, 1), second]))
        assert plane.store.count(Job) == jobs


@pytest.mark.parametrize(
    ("build", "prefix"), [(r.job_set, "alpha.jobset"), (r.leader_worker_set, "leaderworkerset")], ids=["jobset", "lws"]
)
def test_exclusive_placement_gives_each_group_a_zone_of_its_own(build, prefix):
    document = build(count=3)
    document["metadata"]["annotations"] = {f"{prefix}.sigs.k8s.io/exclusive-topology": ZONE}
    zones = [pod.node[:1] for pod in active(play(zoned("ab", 2), document))]
    assert sorted(zones) == ["", "", "a", "a", "b", "b"]
    assert zones[::2] == zones[1::2]


@pytest.mark.parametrize(
    ("policy", "lost", "recreated"),
    [("RecreateGroupOnPodRestart", "x-0-1", 2), ("None", "x-0-1", 1), ("None", "x-0", 2)],
)
def test_a_group_restarts_with_a_lost_pod(policy, lost, recreated):
    document = r.leader_worker_set(restartPolicy=policy)
    plane = play(CLUSTER, document, f"delete pod {lost}")
    assert names(plane) == ["x-0", "x-0-1", "x-1", "x-1-1"]
    assert len(uids(plane) - uids(play(CLUSTER, document))) == recreated


def test_a_job_that_must_complete_first_gives_its_room_to_the_next():
    second = r.replicated_job("second", "3", dependsOn=[{"name": "first", "status": "Complete"}])
    plane = play(CLUSTER, r.job_set(replicatedJobs=[r.replicated_job("first", "3"), second]))
    assert [(pod.name[:8], pod.status.ready) for pod in active(plane)] == [("x-second", True)] * 4
