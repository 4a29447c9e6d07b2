"""What `why`, its fixes, `capacity` and `check` say of gangs and of Kueue's Jobs."""

import pytest

from podplan import Cluster
from tests.check.scenarios import checked, found, written
from tests.gangs import coscheduling_group, gang_job, join, queued_job, queues, volcano_group
from tests.manifests import node, nodes, pod, workload

EACH_SCHEDULER = pytest.mark.parametrize("group_of", [coscheduling_group, volcano_group])


def test_why_says_how_many_fit_and_what_stops_the_next():
    group = coscheduling_group("train", 4)
    cluster = Cluster(*nodes(3), node("spare")).apply(group)
    cluster.cordon("spare")
    first, *others = cluster.apply(gang_job(group, 4)).why()
    assert (len(others), first.gang.minimum, first.gang.fit, first.best) == (3, 4, 3, [])
    assert first.cause.startswith("gang train needs 4 pods, and 3 fit; for the next, spare is cordoned")
    assert sorted(each.nodes for each in first.refusing) == [["n0", "n1", "n2"], ["spare"]]
    assert first.fixes[0].steps == ["kubectl uncordon spare"]


def test_the_fix_is_for_the_member_that_holds_the_others_back():
    group = coscheduling_group("serve", 3)
    leader = join(workload("leader", nodeSelector={"disk": "sdd"}), group)
    cluster = Cluster(node("n", labels={"disk": "ssd"})).apply(group, join(workload("workers", 2), group), leader)
    explained = cluster.why("deploy/workers")[0]
    assert explained.gang.next.startswith("leader-")
    assert "no node has the label disk=sdd" in explained.cause
    assert explained.fixes[0].steps[0].startswith("kubectl patch deployment leader")


@EACH_SCHEDULER
def test_a_gang_is_given_all_the_nodes_that_it_lacks(group_of):
    group = group_of("train", 7)
    explained = Cluster(*nodes(2)).apply(group, gang_job(group, 7)).why()[0]
    assert explained.fixes[-1].summary == "add 5 nodes like n0"


@EACH_SCHEDULER
def test_a_gang_with_too_few_pods_has_its_minimum_lowered(group_of):
    group = group_of("train", 4)
    cluster = Cluster(*nodes(9)).apply(group, gang_job(group, 3))
    explained = cluster.why()[0]
    assert explained.cause == "gang train needs 4 pods, and has only 3 that can be scheduled"
    [step] = explained.fixes[0].steps
    assert cluster.run(step).ok
    assert all(each.node for each in cluster.pods())


def test_a_dumps_waiting_gang_is_explained_with_no_controller_run(podplan_cli, tmp_path):
    members = [pod(name, {"scheduling.x-k8s.io/pod-group": "train"}, cpu="3") for name in "abc"]
    files = written(tmp_path, [*nodes(2), coscheduling_group("train", 3), *members], [])
    gangs = [each["gang"] for each in podplan_cli("why", *files, "-o", "json").json()["pods"]]
    assert gangs == 3 * [{"name": "train", "minimum": 3, "fit": 2, "next": "c"}]


@EACH_SCHEDULER
@pytest.mark.parametrize(("node_count", "fits"), [(3, 0), (4, 4), (6, 6)])
@pytest.mark.parametrize("kind", ["job", "deploy"])
def test_capacity_is_none_or_at_least_the_minimum(group_of, node_count, fits, kind):
    group = group_of("train", 4)
    owner = gang_job(group, 4) if kind == "job" else join(workload("train", 1, cpu="3"), group)
    counted = Cluster(*nodes(node_count)).apply(group, owner).capacity(f"{kind}/train", replicas=7)
    assert (counted.fits, sum(each.count for each in counted.add)) == (fits, 7 - node_count)


@pytest.mark.parametrize("pods", [1, 5])
def test_capacity_stops_at_kueues_quota(pods):
    counted = Cluster(*nodes(9), *queues()).apply(queued_job("train", pods)).capacity("job/train", replicas=4)
    assert (counted.fits, sum(counted.nodes.values()), counted.add) == (3, 3, None)
    assert "a nominal quota of 9" in counted.limit


def test_check_finds_a_job_that_kueue_never_admits_and_not_one_that_waits_its_turn():
    result = checked([*nodes(9), *queues()], [queued_job("a", 3), queued_job("b", 3), queued_job("huge", 4)])
    assert found(result) == {("unschedulable", "Job/huge")}
    assert [each.workload for each in result.skipped if "Kueue" in each.reason] == ["Job/b"]


def test_check_finds_a_rollout_that_a_gang_cannot_finish():
    group = coscheduling_group("web", 3)
    result = checked(nodes(3), [group, join(workload("web", 3, cpu="3"), group)], "rollout-stuck")
    assert found(result) == {("rollout-stuck", "Deployment/web")}


def test_an_autoscaler_adds_the_nodes_that_a_gang_lacks():
    group = coscheduling_group("train", 4)
    pool = nodes(2, labels={"eks.amazonaws.com/nodegroup": "gpu"})
    cluster = Cluster(*pool, grow={"gpu": 10}).apply(group, gang_job(group, 4))
    cluster.wait("10m")
    assert (len(cluster.nodes()), sum(bool(each.node) for each in cluster.pods())) == (4, 4)


def test_a_stateful_set_that_starts_in_order_is_named_as_the_cause():
    group = coscheduling_group("db", 3)
    (waiting,) = Cluster(*nodes(3)).apply(group, join(workload("db", 3, "StatefulSet"), group)).why()
    assert "without podManagementPolicy: Parallel, db creates its pods one at a time" in waiting.cause


def test_a_group_that_is_named_where_no_scheduler_reads_it_gets_a_warning():
    on_the_owner, old_label, no_scheduler = workload("a"), workload("b"), join(workload("c"), volcano_group("g", 2))
    on_the_owner["metadata"]["labels"] = {"scheduling.x-k8s.io/pod-group": "g"}
    old_label["spec"]["template"]["metadata"]["labels"] = {"app": "b", "pod-group.scheduling.sigs.k8s.io": "g"}
    del no_scheduler["spec"]["template"]["spec"]["schedulerName"]
    for mistaken, words in [(on_the_owner, "pod template"), (old_label, "is now"), (no_scheduler, "schedulerName")]:
        (warning,) = Cluster(*nodes(3)).apply(mistaken).warnings
        assert warning.startswith("these are not placed as a gang")
        assert words in warning
