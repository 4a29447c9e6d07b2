"""Gangs start whole or not at all. The expected counts follow from each scheduler's source."""

from collections import Counter

import pytest

from podplan import Cluster
from tests.check.scenarios import written
from tests.gangs import NATIVE, coscheduling_group, gang_job, join, native_group, volcano_group
from tests.manifests import (
    claim_templates,
    manifest,
    node,
    nodes,
    pod,
    priority_class,
    stateful_set,
    storage_class,
    volume,
    workload,
)

EACH_SCHEDULER = pytest.mark.parametrize("group_of", [coscheduling_group, volcano_group, native_group])


def running(cluster):
    return Counter(found.workload for found in cluster.pods() if found.node)


def messages(cluster):
    return {found.message for found in cluster.pods() if not found.node}


@EACH_SCHEDULER
@pytest.mark.parametrize(("minimum", "node_count", "placed"), [(4, 3, 0), (4, 4, 4), (3, 3, 3), (2, 3, 3), (5, 9, 0)])
def test_no_pod_is_bound_until_the_minimum_fits(group_of, minimum, node_count, placed):
    group = group_of("train", minimum)
    cluster = Cluster(*nodes(node_count), **NATIVE).apply(group, gang_job(group, 4))
    assert running(cluster)["Job/train"] == placed
    assert {found.gang for found in cluster.pods()} == {"train"}


@EACH_SCHEDULER
def test_a_waiting_gang_holds_no_room_and_starts_when_there_is_enough(group_of):
    group = group_of("train", 3)
    cluster = Cluster(*nodes(3), **NATIVE).apply(workload("old", cpu="3")).apply(group, gang_job(group, 3))
    [message] = messages(cluster)
    assert message.startswith("gang train needs 3 pods, and 2 fit; for the next, 0/3 nodes are available: 3 Insuff")
    assert running(cluster.apply(workload("later", 2, cpu="3"))) == {"Deployment/old": 1, "Deployment/later": 2}
    cluster.run("delete deploy old")
    assert running(cluster) == {"Deployment/later": 2}
    cluster.run("delete deploy later")
    assert running(cluster) == {"Job/train": 3}


@EACH_SCHEDULER
def test_two_gangs_never_share_the_room_for_one(group_of):
    first, second = group_of("first", 3), group_of("second", 3)
    cluster = Cluster(*nodes(4), **NATIVE).apply(first, second, gang_job(first, 3), gang_job(second, 3))
    assert running(cluster) == {"Job/first": 3}


@EACH_SCHEDULER
def test_a_gang_waits_for_the_members_of_another_workload(group_of):
    group = group_of("mpi", 3)
    cluster = Cluster(*nodes(3), **NATIVE).apply(group, gang_job(group, 2, "workers"))
    assert messages(cluster) == {"gang mpi needs 3 pods, and has only 2 that can be scheduled."}
    assert running(cluster.apply(gang_job(group, 1, "launcher"))) == {"Job/workers": 2, "Job/launcher": 1}


@EACH_SCHEDULER
def test_pods_wait_for_their_group_and_follow_its_changes(group_of):
    group = group_of("train", 4)
    cluster = Cluster(*nodes(3), **NATIVE).apply(group_of("other", 2), gang_job(group, 4))
    assert messages(cluster) == {"waiting for its group train to be created."}
    assert not running(cluster.apply(group))
    assert running(cluster.apply(group_of("train", 3))) == {"Job/train": 3}


@EACH_SCHEDULER
def test_members_that_run_count_towards_the_minimum(group_of):
    group = group_of("web", 3)
    cluster = Cluster(*nodes(4), **NATIVE).apply(group, join(workload("web", 3, cpu="3"), group))
    cluster.run(f"drain {cluster.pods()[0].node}")
    assert running(cluster) == {"Deployment/web": 3}


def test_no_two_members_count_on_one_volume():
    group = coscheduling_group("db", 2)
    database = join(stateful_set("db", 2, podManagementPolicy="Parallel", **claim_templates("local")), group)
    cluster = Cluster(*nodes(2), storage_class("local"), volume("first", "local", "n0")).apply(group, database)
    assert not running(cluster)
    assert running(cluster.apply(volume("second", "local", "n1"))) == {"StatefulSet/db": 2}


@pytest.mark.parametrize(
    ("group_of", "pods", "expected"),
    [
        (coscheduling_group, 2, {"Job/train": 2, "Deployment/low": 1}),
        (coscheduling_group, 4, {"Deployment/low": 3}),
        (volcano_group, 2, {"Deployment/low": 3}),
    ],
)
def test_a_gang_preempts_only_if_it_then_starts(group_of, pods, expected):
    group = group_of("train", pods)
    cluster = Cluster(*nodes(3), priority_class("high", 10)).apply(workload("low", 3, cpu="3"))
    before = {found.name for found in cluster.pods()}
    cluster.apply(group, gang_job(group, pods, priorityClassName="high"))
    assert running(cluster) == expected
    assert len(before & {found.name for found in cluster.pods()}) == expected["Deployment/low"]


def test_a_gang_keeps_its_nodes_while_its_victims_stop(podplan_cli, tmp_path):
    group = coscheduling_group("train", 2)
    victim = pod("victim", cpu="3", nodeName="n0") | {"status": {"phase": "Running"}}
    manifests = [group, gang_job(group, 2, priorityClassName="high"), workload("rival", cpu="3")]
    files = [*written(tmp_path, [*nodes(2), victim, priority_class("high", 10)], manifests), "--use-grace-periods"]

    def placed_after(wait):
        pods = podplan_cli("what-if", *files, f"wait {wait}", "--for", "0s", "-o", "json").json()["pods"]
        return sorted(found["workload"] for found in pods if found["node"])

    assert placed_after("10s") == ["Pod/victim"]
    assert placed_after("40s") == ["Job/train", "Job/train"]


def test_coscheduling_compares_min_resources_with_all_that_is_free():
    group = coscheduling_group("train", 2, minResources={"cpu": "9"})
    cluster = Cluster(*nodes(2)).apply(group, gang_job(group, 2, cpu="1"))
    assert messages(cluster) == {"gang train has a minResources of 9 cpu, and the nodes have 8 free."}
    assert running(cluster.apply(node("more", cpu="1"))) == {"Job/train": 2}


@pytest.mark.parametrize(("enabled", "placed"), [([{"name": "Coscheduling"}], 0), ([], 3)])
def test_a_scheduler_configuration_says_whether_coscheduling_runs(enabled, placed):
    profiles = [{"schedulerName": "default-scheduler", "plugins": {"multiPoint": {"enabled": enabled}}}]
    configuration = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    group = coscheduling_group("train", 4)
    cluster = Cluster(*nodes(3), configuration | {"profiles": profiles}).apply(group, gang_job(group, 4))
    assert (running(cluster)["Job/train"], cluster.warnings) == (placed, [])


def test_the_label_alone_makes_no_gang():
    cluster = Cluster(*nodes(3)).apply(gang_job(coscheduling_group("train", 4), 4))
    assert running(cluster) == {"Job/train": 3}
    assert "placed one by one" in cluster.warnings[0]


@pytest.mark.parametrize(("minimum", "placed"), [(3, 0), (2, 3)])
def test_volcano_needs_each_tasks_minimum_unless_they_exceed_the_groups(minimum, placed):
    group = volcano_group("train", minimum, minTaskMember={"worker": 2, "master": 1})
    jobs = [gang_job(group, 3, "worker"), gang_job(group, 1, "master", cpu="9")]
    for each in jobs:
        each["spec"]["template"]["metadata"]["annotations"]["volcano.sh/task-spec"] = each["metadata"]["name"]
    assert running(Cluster(*nodes(3)).apply(group, *jobs)).total() == placed


@pytest.mark.parametrize(("minimum", "placed"), [("4", 0), ("3", 3), ("many", 3)])
def test_volcano_makes_a_group_from_a_workloads_annotation(minimum, placed):
    web = workload("web", 4, cpu="3", schedulerName="volcano")
    web["metadata"]["annotations"] = {"scheduling.volcano.sh/group-min-member": minimum}
    assert running(Cluster(*nodes(3)).apply(web)).total() == placed


def test_equal_bare_pods_of_two_volcano_groups_are_told_apart():
    def member(name, group):
        return pod(name, metadata={"annotations": {"scheduling.k8s.io/group-name": group}}, schedulerName="volcano")

    groups = [volcano_group("short", 3), volcano_group("whole", 2)]
    cluster = Cluster().apply(*groups, member("a", "short"), member("b", "whole"), member("c", "whole"))
    assert running(cluster) == {"Pod/b": 1, "Pod/c": 1}


@pytest.mark.parametrize(("minimum", "placed"), [(3, 0), (2, 2)])
def test_no_two_members_count_on_one_device(minimum, placed):
    devices = {"driver": "gpu.example.com", "nodeName": "n0", "devices": [{"name": "gpu-0"}, {"name": "gpu-1"}]}
    pool = {"name": "n0", "generation": 1, "resourceSliceCount": 1}
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu"}}
    dump = [
        manifest("resource.k8s.io/v1", "ResourceSlice", "n0", spec=devices | {"pool": pool}),
        manifest("resource.k8s.io/v1", "DeviceClass", "gpu", spec={}),
        manifest(
            "resource.k8s.io/v1", "ResourceClaimTemplate", "gpu", spec={"spec": {"devices": {"requests": [request]}}}
        ),
    ]
    group, claims = coscheduling_group("train", minimum), [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
    cluster = Cluster(*nodes(1), *dump).apply(group, gang_job(group, 3, cpu="1", resourceClaims=claims))
    assert running(cluster).total() == placed
    assert "\n".join(cluster.run("get resourceclaims -o yaml").output).count("device: gpu-") == placed
