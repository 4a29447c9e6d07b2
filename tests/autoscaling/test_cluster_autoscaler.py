"""The cluster autoscaler's rules that no recorded case shows. The expected values follow from its source."""

import json
import random
from collections import Counter

import pytest

from podplan import Cluster
from podplan.analysis.forecast import coming_nodes
from podplan.analysis.summary import warnings_of
from podplan.autoscaling import controller
from podplan.autoscaling.base import ADDED_NODES, REMOVED_NODES
from podplan.autoscaling.pools import pools_of
from podplan.cluster.reasons import WriteReason
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.quantities import amounts
from podplan.model.view import Assumptions
from podplan.sandbox.session import Session
from podplan.simulator import clock
from podplan.simulator.load.loader import Settings, open_cluster
from podplan.simulator.phases import start_cluster
from tests.manifests import (
    HOSTNAME,
    ZONE,
    apart,
    beside,
    budget,
    config_map,
    daemon_set,
    listing,
    manifest,
    pod,
    spread,
    workload,
)
from tests.production.dumps import autoscaler, play, pods_of, pool_node, running

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"


def group(name="g", count=3, **spec):
    spec = {"count": count, "min": 0, "max": 10, "cpu": 4, "memory": "16Gi"} | spec
    return manifest("podplan.dev/v1", "NodeGroup", name, spec={key: v for key, v in spec.items() if v is not None})


def flags(*words, version="1.34.0"):
    """The autoscaler's Deployment, with no pod to take room."""
    found = workload("kube-system/autoscaler", 0, image=f"cluster-autoscaler:v{version}")
    found["spec"]["template"]["spec"]["containers"][0]["args"] = list(words)
    return found


def annotated(objects, safe_to_evict):
    for each in objects:
        holder = each if each["kind"] == "Pod" else each["spec"]["template"]
        holder["metadata"]["annotations"] = {SAFE_TO_EVICT: safe_to_evict}
    return objects


BASE = running("base", ["g-1"], cpu="2100m")
"""It keeps g-1, and leaves room there."""


def sizes(plane):
    return Counter(node.name.split("-")[0] for node in plane.all(Node))


def reasons(plane):
    return {name: kept.reason for name, kept in controller.kept(plane).items()}


def removal_times(plane):
    deletions = (change for change in plane.log if isinstance(change.old, Node) and change.new is None)
    return [(change.time - plane.began).total_seconds() for change in deletions]


# Scale-up


@pytest.mark.parametrize(
    ("expander", "expected"),
    [
        ("least-waste", {"small": 2, "large": 1}),  # the small pool wastes no cpu, but stops at its maximum
        ("most-pods", {"large": 1}),
        ("least-nodes", {"large": 1}),
        ("most-pods,least-waste", {"large": 1}),
    ],
)
def test_the_expander_chooses_the_pool(expander, expected):
    dump = [
        group("small", 0, cpu=2, max=2),
        group("large", 0, cpu=16),
        flags(f"--expander={expander}", "--scale-down-enabled=false"),
    ]
    assert sizes(play(dump, workload("web", 4, cpu="2"))) == expected


@pytest.mark.parametrize(("version", "pools"), [("1.32.0", {"small", "large"}), ("1.33.0", {"small"})])
def test_the_default_expander_follows_the_version(version, pools):
    dump = [group("small", 0, cpu=2), group("large", 0, cpu=3), flags(version=version)]
    clusters = (Cluster(listing(*dump), seed=seed).apply(workload("web", cpu="1900m")) for seed in range(8))
    chosen = set()
    for cluster in clusters:
        cluster.wait("3m")
        chosen |= {node.pool for node in cluster.nodes()}
    assert chosen == pools


@pytest.mark.parametrize("priorities", [None, "[not, a, map]", "10: ['(']"])
def test_a_missing_or_bad_priority_map_passes_the_choice_on_with_a_warning(priorities):
    dump = [group("small", 0, cpu=2), group("large", 0), flags("--expander=priority,least-waste")]
    if priorities:
        dump.append(config_map("kube-system/cluster-autoscaler-priority-expander", priorities=priorities))
    plane = play(dump, workload("web", cpu="1900m"))
    assert sizes(plane) == {"small": 1}
    assert any("priority expander's ConfigMap" in warning.message for warning in warnings_of(plane))


@pytest.mark.parametrize(("flag", "words"), [("--cores-total=0:9", "cpu"), ("--memory-total=0:40", "memory")])
def test_the_clusters_resources_are_limited(flag, words):
    plane = play([group(count=1), flags(flag)], workload("web", 4, cpu="3"))
    waiting = next(each for each in pods_of(plane, "web") if not each.node)
    assert sizes(plane) == {"g": 2}
    assert controller.verdict(plane, waiting) == f"pod didn't trigger scale-up: 1 max cluster {words} limit reached"


@pytest.mark.parametrize(("words", "size"), [((), 1), (("--enforce-node-group-min-size",), 3)])
def test_a_pool_below_its_minimum_is_raised_only_on_request(words, size):
    assert sizes(play([group(count=1, min=3), flags(*words)])) == {"g": size}


def test_unlike_pools_are_not_balanced():
    dump = [group("a", 0), group("b", 0, labels={"disk": "ssd"}), flags("--balance-similar-node-groups")]
    assert list(sizes(play(dump, workload("web", 4, cpu="3"))).values()) == [4]


def test_a_new_node_lacks_the_taints_that_the_flags_name():
    tainted = pool_node("general", "a1", taints=[{"key": "example.com/booting", "effect": "NoSchedule"}])
    for words, added in (((), 0), (("--startup-taint", "example.com/booting"), 1)):
        assert len(ADDED_NODES(play([tainted, autoscaler(*words, on="a1")], workload("web", cpu="3")))) == added


def test_the_status_of_older_versions_gives_the_bounds():
    status = "NodeGroups:\n  Name:        eks-general-1a\n  Health:      Healthy (ready=1 (minSize=0, maxSize=6))\n"
    plane = play([pool_node("general", "a1"), config_map("kube-system/cluster-autoscaler-status", status=status)])
    assert [(pool.min_size, pool.max_size) for pool in pools_of(plane)] == [(0, 6)]


def test_a_flag_that_cannot_be_read_keeps_its_default_with_a_warning():
    plane = play([group(count=1), flags("--scale-down-unneeded-time=soon")])
    assert removal_times(plane) == [610]
    assert any("--scale-down-unneeded-time" in warning.message for warning in warnings_of(plane))


def test_nothing_is_added_while_most_nodes_are_unready():
    dump = [group(count=8, zones=["a", "b"], max=20), *running("web", [f"g-{n}" for n in range(1, 9)], cpu="3")]
    plane = play(dump, "fail node g-1 g-2 g-3 g-4")
    waiting = next(each for each in pods_of(plane, "web") if not each.node)
    assert not ADDED_NODES(plane)
    assert "over 45% of the nodes are unready" in controller.verdict(plane, waiting)


def test_a_node_that_is_on_its_way_is_known():
    plane = play([group(count=0)])
    cluster = Cluster(group(count=0)).apply(workload("web", 2, cpu="3"))
    assert coming_nodes(plane) == []
    assert [(node.pool, node.workloads) for node in coming_nodes(cluster._plane)] == [
        ("g", ["default/Deployment/web"])
    ] * 2


def test_a_refused_pod_is_asked_about_again_when_a_change_may_help_it():
    follower = workload("follower", cpu="3", affinity=beside("leader", ZONE))
    plane = play([group(count=1, zones=["a"])], follower, "wait 5m", workload("leader", cpu="3"))
    assert [each.node for each in pods_of(plane, "follower")] == ["g-new-1"]

    crowding = daemon_set("logs", {"cpu": "2"})
    assert sizes(play([group(count=0)], crowding, workload("web", cpu="3"), "wait 5m", "delete ds logs")) == {"g": 1}

    edit = [{"op": "replace", "path": "/spec/template/spec/containers/0/args/0", "value": "--max-nodes-total=3"}]
    step = f"patch deploy autoscaler -n kube-system --type=json -p '{json.dumps(edit)}'"
    dump = [group(count=1), flags("--max-nodes-total=1")]
    assert sizes(play(dump, workload("web", 4, cpu="3"), "wait 5m", step)) == {"g": 3}


# Scale-down


def test_a_group_with_no_min_shrinks_to_its_starting_size():
    plane = play([group(min=None)], workload("web", 6, cpu="3"), "wait 5m", "scale deploy/web --replicas=0")
    assert (len(ADDED_NODES(plane)), sizes(plane)) == (3, {"g": 3})


def test_ten_empty_nodes_go_at_once_after_ten_minutes_and_then_the_cluster_rests():
    plane = play([group(count=12, max=12)])
    assert removal_times(plane) == [610] * 10 + [620] * 2
    assert plane.workqueue.next_due() is None


def test_no_node_goes_within_the_delay_after_a_scale_up():
    dump = [group(count=1), group("big", 0, cpu=8), flags("--scale-down-delay-after-add=30m")]
    assert removal_times(play(dump, workload("web", cpu="6"))) == [1801]


def test_a_dead_node_goes_after_twenty_minutes_unready():
    plane = play([group(count=2), *BASE, *running("web", ["g-2"], cpu="1500m")], "fail node g-2")
    [seconds] = removal_times(plane)
    assert 1200 < seconds < 1300
    assert [each.node for each in pods_of(plane, "web")] == ["g-1"]


@pytest.mark.parametrize(
    ("version", "size"), [("1.30.7", 2), ("1.32.6", 1), ("1.34.2", 2), ("1.34.3", 1), ("1.36.1", 1)]
)
def test_a_node_exactly_at_the_threshold(version, size):
    dump = [group(count=2), *running("web", ["g-1", "g-2"], cpu="2"), flags(version=version)]
    assert sizes(play(dump)) == {"g": size}


@pytest.mark.parametrize(("version", "times"), [("1.32.0", []), ("1.33.0", [4200])])
def test_a_system_pod_blocks_for_ever_or_for_an_hour(version, times):
    dump = [group(count=2), flags(version=version), manifest("v1", "Namespace", "kube-system"), *BASE]
    plane = play(dump, workload("kube-system/dns"))
    assert [pytest.approx(time, abs=15) for time in removal_times(plane)] == times


@pytest.mark.parametrize(("version", "reason"), [("1.35.0", None), ("1.36.0", "BlockedByOnCompletionPod")])
def test_on_completion(version, reason):
    web = annotated(running("web", ["g-2"]), safe_to_evict="on-completion")
    assert reasons(play([group(count=2), *BASE, *web, flags(version=version)])).get("g-2") == reason


@pytest.mark.parametrize(("version", "size"), [("1.31.0", 3), ("1.33.0", 2), ("1.36.0", 3)])
def test_whether_the_drained_node_is_a_domain_of_a_spread(version, size):
    web = running("web", ["g-1", "g-2", "g-3"], topologySpreadConstraints=[spread("web", HOSTNAME)])
    assert sizes(play([group(min=2), *web, flags(version=version)])) == {"g": size}


def test_daemon_sets_can_be_left_out_of_the_utilization():
    for words, size in (((), 1), (("--ignore-daemonsets-utilization",), 0)):
        assert play([group(count=1), flags(*words)], daemon_set("logs", {"cpu": "3"})).store.count(Node) == size


def test_the_minimum_of_cores_counts_the_nodes_that_are_already_unneeded():
    plane = play([group(), flags("--cores-total=8:100")], without=frozenset({"scale-down"}))
    assert Counter(reasons(plane).values()) == {"NotUnneededLongEnough": 1, "MinimalResourceLimitExceeded": 2}


def test_room_that_is_promised_to_one_node_is_gone_for_the_next():
    dump = [group(), *BASE, *running("web", ["g-2", "g-3"], cpu="1500m", affinity=apart("web"))]
    assert sorted(reasons(play(dump)).values()) == ["NoPlaceToMovePods", "NotUnderutilized"]


def test_a_drain_that_a_budget_refuses_is_given_up_and_the_cluster_rests():
    web = annotated(running("web", ["g-2"]), safe_to_evict="true")
    plane = play([group(count=2), *BASE, *web, budget("web", minAvailable=1)])
    assert reasons(plane)["g-2"] == "ScaleDownFailed"
    assert not plane.get(Node, "", "g-2").spec.taints
    assert [each.name for each in pods_of(plane, "web")] == ["web-abc-0"]


def test_the_autoscaler_follows_edits_to_its_deployment():
    def deployed():
        found = flags("--nodes=0:5:general")
        found["spec"]["replicas"] = 1
        return [pool_node("general", "a1"), pool_node("general", "a2"), found]

    edit = [{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--scale-down-enabled=false"}]
    assert REMOVED_NODES(play(deployed()))
    assert not REMOVED_NODES(play(deployed(), "scale deploy/autoscaler -n kube-system --replicas=0"))
    assert not REMOVED_NODES(
        play(deployed(), f"patch deploy autoscaler -n kube-system --type=json -p '{json.dumps(edit)}'")
    )


def random_cluster(rng):
    names = [f"g-{number}" for number in range(1, rng.randint(4, 8) + 1)]
    dump, least_ready = [group(count=len(names), zones=["a", "b"], cpu=8)], {}
    for number in range(rng.randint(2, 6)):
        name, homes = f"app{number}", rng.sample(names, rng.randint(1, 4))
        rules = rng.choice([{}, {"affinity": apart(name)}, {"port": 8000 + number}])
        dump += running(name, homes, cpu=f"{rng.randint(1, 12)}00m", ready_after=rng.choice([0, 20, 50]), **rules)
        if rng.random() < 0.6:
            least_ready[name] = rng.randint(0, len(homes))
            dump.append(budget(name, minAvailable=least_ready[name]))
    return dump, least_ready


@pytest.mark.parametrize("seed", range(25))
def test_no_scale_down_breaks_a_budget_or_a_hard_rule(seed):
    dump, least_ready = random_cluster(random.Random(seed))
    plane = open_cluster(
        [listing(*dump)], Settings(seed=seed, assumptions=Assumptions(use_grace_periods=seed % 2 == 0))
    )
    start_cluster(plane)
    wanted = Counter(each.labels["app"] for each in plane.all(Pod))
    ready, plane.log = wanted.copy(), []
    clock.run_until(plane, None)
    for change in plane.log:
        for each, sign in ((change.old, -1), (change.new, 1)):
            if isinstance(each, Pod) and each.status.ready and not each.terminating:
                ready[each.labels["app"]] += sign
        assert all(ready[name] >= least for name, least in least_ready.items())
        assert change.reason is not WriteReason.NODE_GONE
    assert ready == wanted
    assert not ADDED_NODES(plane)
    for node in plane.all(Node):
        pods = list(plane.store.pods_on(node.name))
        assert sum(amounts(each.spec.containers[0].resources.requests)["cpu"] for each in pods) <= 8000
        alone = [
            each.labels["app"]
            for each in pods
            if each.spec.containers[0].ports or each.spec.affinity.pod_anti_affinity.required
        ]
        assert len(alone) == len(set(alone))
    assert "NotUnneededLongEnough" not in reasons(plane).values()


# What counts against the steps


@pytest.fixture
def what_if(podplan_cli):
    """g-2 and g-3 are due to go, which moves web and leaves the expendable filler Pending."""
    filler = running("filler", ["g-3"], cpu="3", priority=-100)
    other = [group("other", 1, taints=["team:NoSchedule"])]
    other += running("batch", ["other-1"], cpu="3", tolerations=[{"key": "team", "operator": "Exists"}])
    dump = json.dumps(listing(group(), *BASE, *running("web", ["g-2"], ready_after=30), *filler, *other))
    return lambda *words: podplan_cli("what-if", "-c", "-", *words, stdin=dump)


def test_what_the_autoscaler_would_do_anyway_does_not_count_against_the_steps(what_if):
    run = what_if("scale deploy/batch --replicas=0", "-o", "json")
    result = run.json()
    assert run.exit_code == 0
    assert {node["name"]: node["anyway"] for node in result["nodes_removed"]} == {
        "g-2": True,
        "g-3": True,
        "other-1": False,
    }
    assert (result["moved"], result["lost"]) == ([], [])
    assert [each["workload"] for each in result["availability"]] == ["Deployment/batch"]
    assert [(fault["workload"], fault["status"]) for fault in result["faults"]] == [
        ("Deployment/filler", "already there")
    ]
    text = what_if("scale deploy/batch --replicas=0").stdout
    assert "Nodes: 1 removed from other.\nNodes, with or without the steps: 2 removed from g." in text
    assert "Deployment/web" not in text


def test_waiting_shows_all_that_the_autoscaler_does(what_if):
    result = what_if("wait 1h", "-o", "json").json()
    assert [each["workload"] for each in result["moved"]] == ["Deployment/web"]
    assert what_if("wait 1h", "--without", "scale-down", "-o", "json").json()["nodes_removed"] == []


def test_check_finds_what_only_one_choice_of_pool_leads_to(podplan_cli, tmp_path):
    """The first pod's node may come from the pool that alone suits the second pod."""
    dump = listing(group("plain", 0, max=1), group("ssd", 0, max=1, labels={"disk": "ssd"}), flags("--expander=random"))
    (tmp_path / "dump.json").write_text(json.dumps(dump))
    pods = [pod("any", cpu="3500m"), pod("picky", cpu="3", nodeSelector={"disk": "ssd"})]
    (tmp_path / "change.json").write_text(json.dumps(listing(*pods)))
    inputs = "-c", tmp_path / "dump.json", "-f", tmp_path / "change.json", "-o", "json"
    for seed in range(3):
        findings = podplan_cli("check", *inputs, "--rules", "unschedulable,tie-break", "--seed", seed).json()[
            "findings"
        ]
        assert [(finding["rule"], finding["workload"]) for finding in findings] == [("tie-break", "Pod/picky")]
        replay = podplan_cli("what-if", *inputs, "--choices", ",".join(findings[0]["choices"])).json()
        assert [fault["workload"] for fault in replay["faults"]] == ["Pod/picky"]


def test_the_sandbox_scales_down():
    plane = open_cluster([listing(group(min=1))], Settings())
    start_cluster(plane)
    assert Session(plane, speed=0).step("wait 11m").ok
    assert sizes(plane) == {"g": 1}
