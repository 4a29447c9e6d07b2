"""Resources whose pods a dump or a snapshot already has."""

from copy import deepcopy

import msgspec
import pytest

from podplan import Cluster
from podplan.controllers.workloads.operators import registry
from podplan.live.snapshot.anonymizing import Anonymizer
from podplan.live.snapshot.document import redacted_object
from podplan.model.kinds import OPTIONAL
from tests.manifests import listing
from tests.operators import resources as r
from tests.operators.resources import CLUSTER, active, as_real_dump, requested, uids
from tests.production.dumps import owned_by, play

ROLLING = [r.prometheus, r.postgres, r.node_pool, r.elasticsearch, r.spark, r.leader_worker_set]
ALL = [*ROLLING, r.ray, r.job_set]
DRAIN = "drain {} --ignore-daemonsets --delete-emptydir-data"


def snapshot(document):
    return redacted_object(document, b"key")


def anonymized(dump):
    return list(map(Anonymizer.for_cluster(dump).document, map(snapshot, dump)))


def pods_only(dump):
    return [each for each in dump if each["kind"] in ("Node", "Pod", "StorageClass")]


def test_a_snapshot_lists_every_kind_that_has_an_adapter():
    assert registry.MODULES.keys() <= {kind.group_kind for kind in OPTIONAL}


@pytest.mark.parametrize("build", ALL)
def test_a_dump_rests_as_it_is_and_under_the_same_manifest(build):
    made = play(CLUSTER, build())
    dump = as_real_dump(made)
    for plane in (play(dump), play(dump, build()), play(map(snapshot, dump)), play(pods_only(dump))):
        assert uids(plane) == uids(made)
    assert sorted(requested(play(anonymized(dump)))) == sorted(requested(play(dump)))


@pytest.mark.parametrize("view", [list, pods_only])
@pytest.mark.parametrize("build", ROLLING)
def test_a_manifest_changes_only_what_it_changes(build, view):
    dump = as_real_dump(play(CLUSTER, build()))
    plane = play(view(dump), build("1500m"))
    assert requested(plane) == [cpu + 500 for cpu in requested(play(dump))]
    assert all(pod.status.ready for pod in active(plane))


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("build", ALL)
def test_a_manifest_scales_what_the_dump_has(build, count):
    dump = as_real_dump(play(CLUSTER, build()))
    assert len(active(play(dump, build(count=count)))) == len(active(play(CLUSTER, build(count=count))))


@pytest.mark.parametrize("view", [list, pods_only])
@pytest.mark.parametrize("build", [r.prometheus, r.postgres, r.node_pool, r.elasticsearch, r.ray, r.leader_worker_set])
def test_an_evicted_pod_is_replaced_by_a_copy(build, view):
    dump = as_real_dump(play(CLUSTER, build()))
    before = play(dump)
    plane = play(view(dump), DRAIN.format(active(before)[-1].node))
    assert requested(plane) == requested(before)
    assert all(pod.status.ready for pod in active(plane))


def test_a_pool_changes_the_pods_of_its_strimzi_pod_set():
    dump = as_real_dump(play(CLUSTER, r.node_pool()))
    pods = [each for each in dump if each["kind"] == "Pod"]
    pod_set = r.resource("core.strimzi.io/v1beta2", "StrimziPodSet", {"pods": deepcopy(pods)}, "k-x")
    pod_set["metadata"]["uid"] = "set"
    for each in pods:
        each["metadata"]["ownerReferences"] = [owned_by(pod_set)[0] | {"uid": "set"}]
    assert requested(play([*dump, pod_set])) == [1007] * 3
    assert requested(play([*dump, pod_set], r.node_pool("2", count=2))) == [2007] * 2


def test_executors_that_their_driver_owns_are_counted_and_replaced():
    dump = as_real_dump(play(CLUSTER, r.spark()))
    driver, *executors = (each for each in dump if each["kind"] == "Pod")
    for each in executors:
        each["metadata"]["ownerReferences"] = [owned_by(driver)[0] | {"uid": driver["metadata"]["uid"]}]
    assert requested(play(dump, f"delete pod {executors[0]['metadata']['name']}")) == [1007] * 3
    assert requested(play(dump, "delete pod x-driver")) == []


@pytest.mark.parametrize("build", ALL)
def test_a_snapshot_keeps_what_the_adapter_reads_and_no_secret(build):
    def with_secrets(value):
        if isinstance(value, list):
            return [with_secrets(item) for item in value]
        if not isinstance(value, dict) or "cpu" in value:
            return value
        secrets = {"env": [{"name": "TOKEN", "value": "hunter2"}], "password": "hunter2"}
        return {key: with_secrets(item) for key, item in value.items()} | secrets

    document = build()
    spec = with_secrets(document["spec"]) | {"sparkConf": {"spark.password": "hunter2"}}
    redacted = snapshot(document | {"spec": spec, "status": {"password": "hunter2"}})
    assert b"hunter2" not in msgspec.json.encode(redacted)
    assert snapshot(redacted) == redacted
    assert requested(play([*CLUSTER, snapshot(document)])) == requested(play(CLUSTER, document))


def test_a_dump_of_pods_alone_is_enough_for_capacity_but_not_for_scale():
    dump = [each for each in r.as_real_dump(play(CLUSTER, r.postgres("2"))) if each["kind"] != "Cluster"]
    cluster = Cluster(listing(*dump))
    assert cluster.capacity("cluster/x").fits == 4  # with the sidecar, one fits on each node
    assert not cluster.run("scale cluster x --replicas 1").ok
