"""Kueue holds a Job until its queue's nominal quota covers it. The expected outcomes follow from Kueue's source."""

from collections import Counter

import pytest

from podplan import Cluster
from podplan.live.snapshot.document import redacted_object
from tests.check.scenarios import written
from tests.gangs import cluster_queue, flavor, local_queue, queued_job, queues
from tests.manifests import job, limit_range, manifest, node, nodes, workload


def running(cluster):
    return Counter(found.workload.removeprefix("Job/") for found in cluster.pods() if found.node)


def holds(cluster):
    return {found.workload.removeprefix("Job/"): found.message for found in cluster.refused()}


def test_a_job_gets_all_its_pods_or_none():
    cluster = Cluster(*nodes(9), *queues()).apply(queued_job("large", 4), queued_job("small", 3))
    assert {found.workload for found in cluster.pods()} == {"Job/small"}
    assert running(cluster) == {"small": 3}
    quota = "it needs 12 cpu, and ClusterQueue shared has a nominal quota of 9 in flavor default"
    assert (holds(cluster), cluster.warnings) == ({"large": f"Kueue keeps it suspended: {quota}"}, [])


def test_a_job_starts_when_another_gives_its_quota_back_or_the_quota_grows():
    cluster = Cluster(*nodes(9), *queues()).apply(*(queued_job(name, 2) for name in "abc"))
    assert "has 3 left of a nominal quota of 9" in holds(cluster)["b"]
    cluster.run("delete job a")
    assert running(cluster) == {"b": 2}
    assert running(cluster.apply(cluster_queue(cpu={"default": 12}))) == {"b": 2, "c": 2}
    assert not holds(cluster)


def test_the_order_of_the_manifests_does_not_matter():
    spot = flavor("default", nodeLabels={"spot": "yes"})
    manifests = [queued_job("large", 4), queued_job("small", 1), local_queue(), cluster_queue(), spot]
    cluster = Cluster(*nodes(5), node("spot", labels={"spot": "yes"})).apply(*manifests)
    assert [(found.workload, found.node) for found in cluster.pods()] == [("Job/small", "spot")]


def test_only_kueue_suspends_and_resumes_a_queued_job():
    suspended = queued_job("small", 1)
    suspended["spec"]["suspend"] = True
    cluster = Cluster(*nodes(9), *queues()).apply(suspended, queued_job("large", 4))
    cluster.patch("job/large", {"spec": {"suspend": False}})
    assert running(cluster) == {"small": 1}


def test_a_job_that_grows_past_its_quota_is_suspended():
    elastic = queued_job("elastic", 4)
    elastic["spec"]["parallelism"] = 2
    cluster = Cluster(*nodes(9), *queues()).apply(elastic)
    assert running(cluster) == {"elastic": 2}
    cluster.patch("job/elastic", {"spec": {"parallelism": 4}})
    assert (running(cluster), list(holds(cluster))) == ({}, ["elastic"])


@pytest.mark.parametrize(("strategy", "admitted"), [("BestEffortFIFO", {"a": 2, "c": 1}), ("StrictFIFO", {"a": 2})])
def test_only_a_strict_queue_keeps_a_small_job_behind_a_large_one(strategy, admitted):
    cluster = Cluster(*nodes(9), *queues(queueingStrategy=strategy))
    assert running(cluster.apply(queued_job("a", 2), queued_job("b", 2), queued_job("c", 1))) == admitted


def test_a_higher_priority_is_admitted_first():
    urgent = manifest("kueue.x-k8s.io/v1beta2", "WorkloadPriorityClass", "urgent", value=10)
    cluster = Cluster(*nodes(9), *queues(), urgent).apply(queued_job("a", 3), queued_job("b", 3))
    cluster.apply(queued_job("c", 3, {"kueue.x-k8s.io/priority-class": "urgent"})).run("delete job a")
    assert running(cluster) == {"c": 3}


def test_a_job_gets_the_first_flavor_that_suits_it_and_goes_to_that_flavors_nodes():
    taint = {"key": "spot", "effect": "NoSchedule"}
    cluster = Cluster(
        *(node(name, cpu="16", labels={"pool": name}) for name in ("reserved", "tainted")),
        node("spot", cpu="16", labels={"pool": "spot"}, taints=[taint]),
        flavor("reserved", nodeLabels={"pool": "reserved"}),
        flavor("tainted", nodeLabels={"pool": "tainted"}, nodeTaints=[{"key": "special", "effect": "NoSchedule"}]),
        flavor("spot", nodeLabels={"pool": "spot"}, nodeTaints=[taint], tolerations=[taint | {"operator": "Exists"}]),
        cluster_queue(cpu={"reserved": 3, "tainted": 9, "spot": 9}),
        local_queue(),
    )
    cluster.apply(queued_job("choosy", 1, nodeSelector={"pool": "spot"}), queued_job("first", 1), queued_job("next", 1))
    placed = {found.workload: found.node for found in cluster.pods()}
    assert placed == {"Job/choosy": "spot", "Job/first": "reserved", "Job/next": "spot"}


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        ([flavor("default"), cluster_queue()], "LocalQueue team does not exist"),
        ([local_queue()], "ClusterQueue shared does not exist"),
        ([cluster_queue(), local_queue()], "ResourceFlavor default does not exist"),
        (queues(stopPolicy="Hold"), "ClusterQueue shared is stopped"),
        (queues(namespaceSelector=None), "does not select default"),
        ([*queues(), limit_range("l", defaultRequest={"memory": "1Gi"})], "it requests memory, which ClusterQueue"),
    ],
)
def test_a_queue_that_cannot_admit_the_job_says_why(objects, reason):
    cluster = Cluster(*nodes(3), *objects).apply(queued_job("train", 1))
    assert not cluster.pods()
    assert reason in holds(cluster)["train"]


@pytest.mark.parametrize(
    ("spec", "doubt"),
    [
        ({"cohortName": "all"}, "whether it borrows in cohort all"),
        ({"preemption": {"withinClusterQueue": "LowerPriority"}}, "whether it preempts"),
    ],
)
def test_podplan_says_that_it_cannot_tell_about_borrowing_and_preemption(spec, doubt):
    cluster = Cluster(*nodes(9), *queues(**spec)).apply(queued_job("a", 2), queued_job("b", 2))
    assert running(cluster) == {"a": 2}
    assert holds(cluster)["b"].startswith("Kueue may keep it suspended")
    assert f"podplan cannot tell {doubt}" in holds(cluster)["b"]
    assert cluster.warnings == ["podplan cannot tell whether Kueue admits these Jobs, and leaves them out (default/b)"]


def limited(limit, **spec):
    """Return the queues, with a nominal quota of 9 cpu and a borrowing limit in a cohort."""
    made = queues(cohortName="all", **spec)
    made[1]["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["borrowingLimit"] = limit
    return made


# In pkg/cache/scheduler/resource_node.go, a queue's usage cannot pass its nominal quota plus its borrowing limit.
@pytest.mark.parametrize(
    ("limit", "sizes", "within", "expected"),
    [
        (0, [4], "Never", "keeps it suspended: it needs 12 cpu, and ClusterQueue shared has a nominal quota of 9"),
        ("2999m", [4], "LowerPriority", "keeps it suspended"),
        (3, [4], "Never", "cannot tell whether it borrows"),
        (0, [2, 2], "Never", "keeps it suspended: it needs 6 cpu, and ClusterQueue shared has 3 left"),
        (3, [2, 2], "Never", "cannot tell whether it borrows"),
        (2, [2, 2], "LowerPriority", "cannot tell whether it preempts"),
    ],
)
@pytest.mark.parametrize("view", [dict, lambda document: redacted_object(document, b"key")])
def test_a_job_over_the_borrowing_limit_certainly_waits(limit, sizes, within, expected, view):
    dump = map(view, limited(limit, preemption={"withinClusterQueue": within}))
    cluster = Cluster(*nodes(9), *dump).apply(*(queued_job(f"job-{index}", size) for index, size in enumerate(sizes)))
    [message] = holds(cluster).values()
    assert expected in message
    assert bool(cluster.warnings) == ("cannot tell" in expected)


def reserving(queue, cpu):
    reservation = [{"name": "default", "resources": [{"name": "cpu", "total": cpu}]}]
    return queue | {"status": {"flavorsReservation": reservation}}


def test_nominal_quota_that_a_cohort_has_borrowed_is_not_taken_for_free():
    borrower = reserving(cluster_queue("other", cohortName="all"), "17")
    cluster = Cluster(*nodes(3), *queues(cohortName="all"), borrower).apply(queued_job("train", 1))
    assert "cannot tell whether it gets back what cohort all has borrowed" in holds(cluster)["train"]


def test_the_dumps_jobs_and_other_workloads_hold_their_quota():
    dump = [flavor("default"), reserving(cluster_queue(), "6"), local_queue(), queued_job("old", 1)]
    cluster = Cluster(*nodes(9), *dump).apply(queued_job("new", 2))
    assert running(cluster) == {"old": 1}
    cluster.run("delete job old")
    assert running(cluster) == {"new": 2}
    assert "has 0 left" in holds(cluster.apply(queued_job("more", 1)))["more"]


def test_a_new_job_that_names_no_queue_goes_to_the_default_one():
    unnamed = job("plain", {"cpu": "3"}, parallelism=4)
    assert running(Cluster(*nodes(9), *queues()).apply(unnamed)) == {"plain": 4}
    assert not running(Cluster(*nodes(9), *queues(), local_queue("default")).apply(unnamed))


def test_what_kueue_is_not_modelled_for_runs_with_a_warning():
    served = workload("served", 4, cpu="3")
    served["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "team"}
    assert "Kueue is modelled only for Jobs" in Cluster(*nodes(9), *queues()).apply(served).warnings[0]
    for cluster in (Cluster(*nodes(9)), Cluster(*nodes(9), *queues(), without=["kueue"])):
        assert running(cluster.apply(queued_job("train", 4))) == {"train": 4}
        assert "no quota holds them back" in cluster.warnings[0]


def test_a_job_whose_priority_class_does_not_exist_is_never_admitted():
    urgent = queued_job("urgent", 1, {"kueue.x-k8s.io/priority-class": "high"})
    cluster = Cluster(*nodes(9), *queues()).apply(urgent)
    assert "WorkloadPriorityClass high does not exist" in holds(cluster)["urgent"]
    cluster.apply(manifest("kueue.x-k8s.io/v1beta2", "WorkloadPriorityClass", "high", value=1))
    assert running(cluster) == {"urgent": 1}


def test_a_suspended_job_is_said_to_wait_for_a_kueue_that_is_not_there():
    suspended = queued_job("train", 1)
    suspended["spec"]["suspend"] = True
    assert "so they get no pods" in Cluster(*nodes(9)).apply(suspended).warnings[0]
    assert Cluster(*nodes(9)).apply(suspended, queued_job("other", 1), *queues()).warnings == []


def test_a_deployment_beside_a_default_queue_runs_with_a_warning():
    assert Cluster(*nodes(9), *queues()).apply(workload("web")).warnings == []
    cluster = Cluster(*nodes(9), *queues(), local_queue("default")).apply(workload("web"))
    assert "LocalQueue `default`" in cluster.warnings[0]


def test_the_pods_of_a_job_that_completes_are_not_lost(podplan_cli, tmp_path):
    options = written(tmp_path, [*nodes(9), *queues()], [queued_job("first", 2), queued_job("second", 2)])
    result = podplan_cli("what-if", *options, "complete job first", "-o", "json").json()
    assert {each["workload"] for each in result["pods"] if each["state"] == "Running"} == {"Job/second"}
    assert result["lost"] == result["moved"] == []


def test_a_step_may_name_a_queue_by_its_short_name():
    cluster = Cluster(*nodes(9), *queues()).apply(queued_job("train", 1))
    cluster.run("""patch cq shared --type merge -p '{"spec": {"stopPolicy": "HoldAndDrain"}}'""")
    assert not running(cluster)
