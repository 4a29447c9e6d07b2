"""What `why`, `place`, `capacity` and `what-if` say where pools grow, and of custom owners."""

import json

import pytest

from podplan import Cluster, Forecast, InputError
from tests.manifests import ZONE, listing, node, spread, workload
from tests.production.dumps import autoscaler, pool_node, running

EXAMPLE = "examples/production/cluster"
ROLLOUT = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}


def group(name="general", count=1, most=3, **spec):
    spec = {"count": count, "max": most, "cpu": "2", "memory": "8Gi"} | spec
    return {"apiVersion": "podplan.dev/v1", "kind": "NodeGroup", "metadata": {"name": name}, "spec": spec}


def cures(cluster, fix):
    trial = cluster.fork()
    return all(trial.run(step).ok for step in [*fix.steps, "wait 20m"]) and not trial.pods(state="Pending")


@pytest.fixture
def ask(podplan_cli, tmp_path):
    """Each node has room for one of the workload's pods, and the pool has one node of at most three."""
    (tmp_path / "pool.json").write_text(json.dumps(group()))

    def run(command, replicas, *more):
        web = json.dumps(workload("web", replicas, cpu="1500m"))
        return podplan_cli(command, "-c", tmp_path / "pool.json", "-f", "-", *more, stdin=web).stdout

    return run


def test_why_leads_with_growth_that_is_enough(ask):
    found = json.loads(ask("why", 3, "-o", "json"))["pods"][0]
    assert found["cause"].startswith("it needs a new node of general")
    first, *others = found["fixes"]
    assert (first["summary"], first["moves"]) == (
        "wait for the autoscaler",
        ["the autoscaler adds 2 nodes to pool general"],
    )
    assert others
    assert all(fix["steps"] and fix["result"] == "3 of 3 run, on general-1" for fix in others)


def test_why_gives_the_maximum_that_would_do(ask):
    said = ask("why", 5)
    assert "Cause  it needs a new node of general, and the autoscaler cannot add enough" in said
    assert "Fix    raise the maximum of pool general from 3 to 5;" in said


def test_without_growth_nothing_counts_on_it(ask):
    assert "the autoscaler" not in ask("why", 3, "--without", "growth") + ask("place", 3, "--without", "growth")


@pytest.mark.parametrize(("replicas", "left"), [(3, 0), (5, 2)])
def test_the_forecast_is_in_json_and_in_python(ask, replicas, left):
    expected = {"namespace": "default", "workload": "Deployment/web", "nodes": {"general": 2}, "pending": left}
    assert json.loads(ask("place", replicas, "-o", "json"))["forecasts"] == [expected]
    cluster = Cluster(group()).apply(workload("web", replicas, cpu="1500m"))
    assert cluster.forecasts() == [Forecast(**expected)]
    cluster.wait("1m")  # the nodes are on their way
    assert cluster.forecasts() == [Forecast(**expected)]
    cluster.wait("5m")
    assert (cluster.forecasts(), len(cluster.pods(state="Pending"))) == ([], left)


def test_a_forecast_that_stops_early_does_not_say_how_many_pods_are_left():
    (forecast,) = Cluster(group(most=2000)).apply(workload("web", 1100, cpu="1500m")).forecasts()
    assert forecast.pending is None


def test_place_capacity_and_what_if_say_how_far_growth_goes(ask):
    assert "should add 2 nodes to pool general, and then none is Pending" in ask("place", 3)
    assert "should add 2 nodes to pool general, which still leaves 2 pods Pending" in ask("place", 5)
    assert "should add 2 nodes to pool general, and then only 3 run" in ask("capacity", 1, "--replicas", 5)
    assert "would take a Pending pod, but the pool is at its maximum of 3" in ask("what-if", 5)


def test_the_largest_request_may_need_a_new_node():
    cluster = Cluster(EXAMPLE)
    [found] = cluster.why("recommender")
    # A node has 3920m, of which its DaemonSets take 150m and the sidecar 100m.
    assert found.fixes[0].summary == "request cpu 3670m for app"
    assert "a new node of general would refuse it too" in found.cause
    assert cures(cluster, found.fixes[0])


def test_an_empty_pools_taint_is_tolerated():
    gpu = group("gpu", 0, resources={"nvidia.com/gpu": 1}, taints=["gpu=yes:NoSchedule"])
    model = workload("model", 2)
    model["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": 1}}
    cluster = Cluster(group(), gpu).apply(model)
    fix = cluster.why()[0].fixes[0]
    assert fix.summary == "tolerate gpu=yes:NoSchedule"
    assert cures(cluster, fix)


def test_a_forecast_that_is_cut_short_claims_no_limit():
    found = (
        Cluster(group(most=99), autoscaler("--max-nodes-per-scaleup=10", on="general-1"))
        .apply(workload("web", 60, cpu="1500m"))
        .why()[0]
    )
    assert "which the autoscaler should add" in found.cause
    assert found.fixes[-1].summary == "add 59 nodes like general-1"


def test_growth_for_a_neighbour_is_no_attempt():
    picky = workload("picky", nodeSelector={"disk": "ssd"})
    [found] = Cluster(group()).apply(workload("web", 2, cpu="1500m"), picky).why("picky")
    assert "wait for the autoscaler" not in [attempt.summary for attempt in found.tried]


def test_a_long_wait_casts_doubt_on_the_autoscaler():
    *_, placed, waiting = running("web", ["a", ""], cpu="3", ready_after=1)
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    waiting["status"] = {"phase": "Pending", "conditions": [refused | {"lastTransitionTime": "2025-12-31T23:00:00Z"}]}
    dump = json.dumps(listing(pool_node("general", "a"), placed, waiting), indent=1)
    [found] = Cluster(dump, grow={"general": 3}).why(fixes=False)
    assert found.notes == ["It has waited 60 minutes, which is too long for a new node: see the autoscaler's log."]


def test_what_if_says_why_a_stateful_pod_is_not_replaced(podplan_cli):
    run = podplan_cli("what-if", "-f", "-", "fail node worker", stdin=json.dumps(workload("db", 3, "StatefulSet")))
    assert "still Terminating: db-" in run.stdout


def rollout(by_reference):
    template = workload("web", 5, cpu="3")
    if not by_reference:
        return [template | ROLLOUT]
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "base"}
    spec = {"replicas": 5, "selector": template["spec"]["selector"], "workloadRef": reference}
    base = template | {"metadata": {"name": "base"}, "spec": template["spec"] | {"replicas": 0}}
    return [base, template | ROLLOUT | {"spec": spec}]


@pytest.mark.parametrize(("by_reference", "patched"), [(False, "rollout web"), (True, "deployment base")])
def test_a_rollout_is_found_by_name_and_gets_a_fix(by_reference, patched):
    cluster = Cluster().apply(*rollout(by_reference))
    fix = cluster.why("web")[0].fixes[0]
    assert fix.steps[0].startswith(f"kubectl patch {patched} ")
    assert cures(cluster, fix)


def test_a_rollouts_replica_set_is_never_patched():
    _, _, *pods = running("web", ["a", ""], cpu="3")
    for each in pods:
        each["metadata"]["labels"] = {"app": "web", "rollouts-pod-template-hash": "abc"}
    pods[1]["status"] = {"phase": "Pending"}
    [found] = Cluster(listing(node("a"), *pods)).why()
    assert [fix.summary for fix in found.fixes] == ["add 1 node like a"]


def test_observed_timing_does_not_cut_a_count_short():
    _, _, *pods = running("db", ["a"], ready_after=30, cpu="1")
    for number, each in enumerate(pods):
        each["metadata"] |= {"name": f"db-{number}", "labels": {"app": "db"}}
        each["metadata"]["ownerReferences"][0] |= {"kind": "StatefulSet", "name": "db"}
    assert Cluster(listing(pool_node("general", "a"), *pods), grow={"general": 9}).capacity("db").fits == 4


def test_a_zone_is_not_called_zone_twice():
    nodes = (
        node("a", labels={ZONE: "zone-a"}),
        node("b", labels={ZONE: "zone-b"}, taints=[{"key": "x", "effect": "NoSchedule"}]),
    )
    cluster = Cluster(*nodes).apply(workload("web", 2, topologySpreadConstraints=[spread("web")]))
    assert cluster.why(fixes=False)[0].cause.startswith("zone-b counts as a domain")


def test_pods_are_chosen_as_kubectl_names_them():
    cluster = Cluster(without=["timing"]).apply(workload("web", 2))
    assert [len(cluster.pods(name)) for name in ("web", "deploy/web", "Deployment/web", "sts/web")] == [2, 2, 2, 0]
    with pytest.raises(InputError, match="Pending"):
        cluster.pods(state="pending")
