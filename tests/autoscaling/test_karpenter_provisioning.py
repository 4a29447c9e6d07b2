"""The rules of Karpenter's provisioning that no recorded case shows. The expectations follow from its source."""

import pytest

from podplan.analysis.pools import pool_verdicts
from podplan.analysis.summary import warnings_of
from podplan.autoscaling import controller
from podplan.model.pods import Pod
from tests.autoscaling.node_pools import (
    FAMILY,
    POOL,
    TYPE,
    fleet,
    member,
    members,
    node_pool,
    play,
    requirement,
)
from tests.manifests import HOSTNAME, ZONE, apart, beside, claim, daemon_set, node, spread, volume, workload
from tests.production.dumps import pods_of, running

CPUS = "karpenter.kwok.sh/instance-cpu"
EC2 = {"nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}}
AUTO_MODE = {"nodeClassRef": {"group": "eks.amazonaws.com", "kind": "NodeClass", "name": "default"}}
AZURE = {"nodeClassRef": {"group": "karpenter.azure.com", "kind": "AKSNodeClass", "name": "default"}}


def pending(plane):
    return [one for one in plane.all(Pod) if not one.node]


def verdict(plane):
    return controller.verdict(plane, pending(plane)[0])


def zones(plane):
    return sorted(one.zone for one in members(plane).values())


def node_affinity(*terms):
    required = {"nodeSelectorTerms": [{"matchExpressions": [term]} for term in terms]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


@pytest.mark.parametrize(
    ("operator", "bound", "expected"), [("Gt", "4", "c-8"), ("Gte", "4", "c-4"), ("Lt", "4", None), ("Lte", "4", "c-4")]
)
def test_bounds_on_a_label(operator, bound, expected):
    plane = play([node_pool(requirement(CPUS, bound, operator=operator))], workload("web", cpu="3"))
    assert list(fleet(plane)) == ([expected] if expected else [])


def test_pools_of_equal_weight_are_tried_by_name_descending():
    plane = play([node_pool(name="a"), node_pool(requirement(FAMILY, "r"), name="b")], workload("web"))
    assert [one.labels[POOL] for one in members(plane).values()] == ["b"]


def test_one_pods_selector_binds_the_node_that_it_shares():
    plane = play([node_pool(), workload("big", cpu="2"), workload("picky", nodeSelector={FAMILY: "r"})])
    assert fleet(plane) == {"r-4": 1}


def test_a_later_required_term_is_tried_when_the_first_fails():
    affinity = node_affinity(requirement(FAMILY, "none"), requirement(FAMILY, "m"))
    assert fleet(play([node_pool()], workload("web", affinity=affinity))) == {"m-2": 1}


def test_a_prefer_no_schedule_taint_is_tolerated_last():
    soft = node_pool(name="soft", weight=9, claim={"taints": [{"key": "x", "effect": "PreferNoSchedule"}]})
    assert [one.labels[POOL] for one in members(play([soft, node_pool()], workload("web"))).values()] == ["default"]
    assert [one.labels[POOL] for one in members(play([soft], workload("web"))).values()] == ["soft"]


@pytest.mark.parametrize(
    "spec", [{"affinity": apart("web")}, {"port": 80}, {"topologySpreadConstraints": [spread("web", HOSTNAME)]}]
)
def test_pods_that_cannot_share_a_node_get_one_each(spec):
    assert fleet(play([node_pool()], workload("web", 3, **spec))) == {"c-2": 3}


def test_anti_affinity_over_zones_gives_a_zone_to_each_until_none_is_left():
    plane = play([node_pool()], workload("web", 4, affinity=apart("web", ZONE)))
    assert (zones(plane), len(pending(plane))) == (["zone-a", "zone-b", "zone-c"], 1)
    assert "unsatisfiable topology constraint for pod anti-affinity" in verdict(plane)


def test_another_pods_anti_affinity_keeps_a_pod_out_of_its_zone():
    dump = [node_pool(), member("k"), *running("loner", ["k"], affinity=apart("web", ZONE))]
    assert zones(play(dump, workload("web", cpu="3"))) == ["zone-a", "zone-b"]


def test_affinity_brings_the_node_to_the_other_pods_zone():
    dump = [node_pool(), member("k", zone="zone-c"), *running("db", ["k"], cpu="3")]
    plane = play(dump, workload("web", cpu="3", affinity=beside("db", ZONE)), without=frozenset({"scale-down"}))
    assert zones(plane) == ["zone-c", "zone-c"]


def test_a_volumes_zone_is_a_requirement():
    disk = volume("disk", "", "z")
    disk["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"][0]["values"] = ["zone-b"]
    assert zones(play([node_pool(), disk, claim("data", "")], workload("db", claim="data"))) == ["zone-b"]


def test_a_daemon_set_counts_only_on_the_types_that_it_selects():
    agent = daemon_set("agent", {"cpu": "1", "nodeSelector": {FAMILY: "c"}})
    assert fleet(play([node_pool(), agent], workload("web", cpu="1500m"))) == {"m-2": 1}


def test_no_node_is_launched_in_a_failed_zone():
    elsewhere = node("elsewhere", cpu="1", labels={ZONE: "zone-c"})
    plane = play(
        [node_pool(), member("k"), elsewhere, *running("web", ["k"], cpu="3")], "fail node k", "fail node system"
    )
    assert [members(plane)[one.node].zone for one in pods_of(plane, "web")] == ["zone-b"]


def test_a_limit_on_nodes():
    plane = play([node_pool(limits={"nodes": 2})], workload("web", 3, affinity=apart("web")))
    assert (fleet(plane), len(pending(plane))) == ({"c-2": 2}, 1)
    assert "node limits have been exhausted" in verdict(plane)


def test_why_names_the_limit_that_stops_a_node():
    plane = play([node_pool(limits={"cpu": 2})], workload("web", cpu="3"))
    [pool] = pool_verdicts(plane, pending(plane)[0])
    assert (pool.takes, pool.hindrance) == (True, "another node would pass the pool's limit of 2 cpu")


def test_a_startup_taint_is_lifted_by_a_daemon_set_that_tolerates_it():
    pool = node_pool(claim={"startupTaints": [{"key": "cni-not-ready", "effect": "NoSchedule"}]})
    cni = daemon_set("cni", {"tolerations": [{"operator": "Exists"}]})
    assert not pending(play([pool, cni], workload("web")))


def test_a_static_pool_keeps_its_replicas_whatever_the_pods_need():
    plane = play([node_pool(replicas=2)], workload("web", cpu="3"))
    assert (fleet(plane), len(pending(plane))) == ({"c-2": 2}, 1)
    assert fleet(play([node_pool(replicas=1), member("a"), member("b")])) == {"c-4": 1}


@pytest.mark.parametrize(
    ("node_class", "selector", "runs"),
    [
        (EC2, {"karpenter.k8s.aws/instance-family": "r6i"}, True),
        (EC2, {"karpenter.k8s.aws/instance-gpu-name": "a10g"}, True),
        (EC2, {"eks.amazonaws.com/instance-family": "r6i"}, False),
        (AUTO_MODE, {"eks.amazonaws.com/instance-family": "r6i", "eks.amazonaws.com/compute-type": "auto"}, True),
        (AUTO_MODE, {"karpenter.k8s.aws/instance-family": "r6i"}, False),
        (AZURE, {"karpenter.azure.com/sku-cpu": "8"}, True),
    ],
)
def test_each_provider_has_its_own_labels(node_class, selector, runs):
    plane = play([node_pool(claim=node_class)], workload("web", nodeSelector=selector), instance_types=())
    assert bool(pending(plane)) != runs


def test_with_no_file_the_smallest_type_is_taken_and_it_has_no_price():
    pool = node_pool(requirement("karpenter.k8s.aws/instance-family", "m7i-flex"), claim=EC2)
    plane = play([pool], workload("web", cpu="4"), instance_types=())
    [made] = members(plane).values()
    assert (made.labels[TYPE], made.allocatable["cpu"]) == ("m7i-flex.2xlarge", 7910)
    assert any("by size and not by price" in sentence for sentence in plane.assumptions_used)


def test_with_no_node_pools_in_the_dump_a_new_node_is_like_the_present_ones():
    tainted = node("k", labels={POOL: "apps", "team": "shop"}, taints=[{"key": "shop", "effect": "NoSchedule"}])
    spec = {"nodeSelector": {"team": "shop"}, "tolerations": [{"key": "shop", "operator": "Exists"}]}
    plane = play([tainted], workload("web", 2, cpu="3", **spec), workload("other"), instance_types=())
    assert [one.allocatable["cpu"] for one in members(plane).values()] == [4000, 4000]
    assert [one.labels["app"] for one in pending(plane)] == ["other"]


def test_a_node_pool_that_cannot_be_read_is_named_in_a_warning():
    plane = play([node_pool(requirement(CPUS, "many", operator="Gt"))], workload("web"))
    assert not fleet(plane)
    assert "Gt needs a single integer" in str(warnings_of(plane))


def test_a_pool_that_allows_no_instance_type_says_so():
    plane = play([node_pool(requirement(FAMILY, "none")), daemon_set("agent")], workload("web"))
    assert verdict(plane) == "Failed to schedule pod, nodepool requirements filtered out all available instance types"
    assert [event.reason for event in plane.events if event.source == "karpenter"] == ["FailedScheduling"]


def test_a_zone_that_no_type_is_offered_in_fails_all_three_of_karpenters_tests():
    plane = play([node_pool()], workload("web", 1, nodeSelector={ZONE: "zone-x"}))
    expected = "no instance type met the scheduling requirements or had enough resources or had a required offering"
    assert expected in pool_verdicts(plane, pending(plane)[0])[0].reasons[0]


def test_a_node_pool_that_allows_no_type_is_warned_of():
    plane = play([node_pool(requirement(FAMILY, "z")), member("a")])
    assert "allow no instance type of --instance-types" in str(warnings_of(plane))


@pytest.mark.parametrize(("family", "is_doubted"), [("m6z", True), ("m6i", False)])
def test_a_family_that_may_be_misspelt_is_warned_of(family, is_doubted):
    pool = node_pool(requirement("karpenter.k8s.aws/instance-family", family), claim=EC2)
    plane = play([pool], workload("web", 1), instance_types=())
    assert ("taken to exist" in str(warnings_of(plane))) == is_doubted
