"""The rules of Karpenter's disruption that no recorded case shows. The expectations follow from its source."""

import json
import math
import random
import re
from collections import Counter
from itertools import combinations

import pytest

from podplan.analysis.why_node import explain_node
from podplan.autoscaling.base import Obstacle
from podplan.autoscaling.karpenter.cluster import cluster_of
from podplan.autoscaling.karpenter.consolidation import DisruptionCommand
from podplan.autoscaling.karpenter.obstacles import Obstacles
from podplan.autoscaling.node_pools import read_node_pools
from podplan.autoscaling.pools import pools_of
from podplan.cluster.reasons import WriteReason
from podplan.cluster.rendering import render
from podplan.live.snapshot.anonymizing import Anonymizer
from podplan.model.errors import InputError
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.view import Assumptions
from podplan.readers.redaction import redact
from podplan.scheduler.simulation import Simulation
from podplan.simulator import clock
from podplan.simulator.load.loader import Settings, open_cluster
from podplan.simulator.phases import start_cluster
from podplan.steps import runner
from tests.autoscaling.node_pools import (
    CAPACITY,
    FAMILY,
    KWOK,
    POOL,
    fleet,
    instance_types,
    kept,
    member,
    members,
    node_pool,
    play,
    removed_after,
    requirement,
)
from tests.check.scenarios import checked
from tests.manifests import HOSTNAME, ZONE, apart, budget, daemon_set, listing, manifest, node, pod, spread, workload
from tests.production.dumps import pods_of, running

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
ALL_AT_ONCE = {"budgets": [{"nodes": "100%"}]}
OVERSIZED = [member("k", "c-16"), *running("web", ["k"])]


def protected(dump, value="true"):
    copied = json.loads(json.dumps(dump))
    for one in copied:
        if one["kind"] == "Pod":
            one["metadata"] |= {"annotations": {DO_NOT_DISRUPT: value}, "creationTimestamp": "2026-01-01T00:00:00Z"}
    return copied


def test_several_nodes_become_one_that_is_cheaper():
    dump = [*(member(name, "c-2") for name in "abc"), *running("web", "abc", cpu="1200m")]
    plane = play([node_pool(disruption=ALL_AT_ONCE), *dump])
    assert fleet(plane) == {"c-4": 1}


def test_the_replacement_is_there_before_any_pod_is_evicted():
    plane = play([node_pool(), *OVERSIZED], grow_seconds=300)
    assert fleet(plane) == {"c-2": 1}
    assert removed_after(plane, "k") >= 315
    assert not [event for event in plane.events if event.reason == "FailedScheduling"]


def test_a_node_that_is_being_removed_shows_its_taint_and_keeps_it_through_an_edit():
    plane = open_cluster([listing(node_pool(), *OVERSIZED)], Settings(assumptions=Assumptions(grow_seconds=300)))
    start_cluster(plane)
    for line in ("wait 60s", "label node k team=a", "cordon k"):
        assert runner.run(plane, runner.parse(line)).ok
    shown = render(plane, plane.get(Node, "", "k"))["spec"]["taints"]
    assert [taint["key"] for taint in shown] == ["karpenter.sh/disrupted", "node.kubernetes.io/unschedulable"]


def test_preferred_anti_affinity_counts_as_required_while_a_node_can_be_had():
    term = apart("web")["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0]
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]}
    dump = [member("a", "c-2"), member("b", "c-2"), *running("web", "ab", affinity={"podAntiAffinity": preferred})]
    assert set(members(play([node_pool(), *dump]))) == {"a", "b"}


@pytest.mark.parametrize(
    "option", [{"env": [{"value": "Ignore", "name": "PREFERENCE_POLICY"}]}, {"args": ["--preference-policy", "Ignore"]}]
)
def test_the_preference_policy_is_read_from_karpenters_own_pod(option):
    own = pod("karpenter", on="system")
    own["metadata"]["labels"] = {"app.kubernetes.io/name": "karpenter"}
    own["spec"]["containers"][0] |= option
    web = running(
        "web", "ab", topologySpreadConstraints=[spread("web", HOSTNAME) | {"whenUnsatisfiable": "ScheduleAnyway"}]
    )
    dump = [node_pool(), member("a", "c-2"), member("b", "c-2"), *web]
    assert (fleet(play(dump)), fleet(play([own, *dump]))) == ({"c-2": 2}, {"c-2": 1})


def test_a_capacity_that_is_no_quantity_gives_way_to_the_allocatable():
    odd = member("k", "c-16")
    odd["status"]["capacity"]["cpu"] = "many"
    assert fleet(play([node_pool(limits={"cpu": 100}), odd, *running("web", ["k"])])) == {"c-2": 1}


def test_an_on_demand_node_becomes_spot_if_the_pool_allows_it():
    pool = node_pool(requirement(CAPACITY, "spot", "on-demand"))
    plane = play([pool, member("k", "c-2"), *running("web", ["k"])])
    assert [one.labels[CAPACITY] for one in members(plane).values()] == ["spot"]


@pytest.mark.parametrize(
    ("disruption", "words"),
    [
        ({"consolidationPolicy": "WhenEmpty"}, "has consolidation policy WhenEmpty"),
        ({"consolidateAfter": "Never"}, "has consolidation disabled"),
        ({"budgets": [{"nodes": "0", "reasons": ["Underutilized"]}]}, "due to blocking budget"),
    ],
)
def test_a_pools_settings_keep_a_node_and_say_what_would_free_it(disruption, words):
    found = kept(play([node_pool(disruption=disruption), *OVERSIZED]), "k")
    assert (found.obstacle, words in found.message, "NodePool default" in found.remedy) == (Obstacle.POOL, True, True)


def test_consolidate_after_counts_from_the_last_pod_that_came_or_went():
    dump = [node_pool(disruption={"consolidationPolicy": "WhenEmpty", "consolidateAfter": "10m"}), *OVERSIZED]
    assert 900 <= removed_after(play(dump, "wait 5m", "delete deployment web"), "k") <= 945


def test_do_not_disrupt_may_be_a_duration():
    assert 3600 <= removed_after(play([node_pool(), *protected(OVERSIZED, "1h")]), "k") <= 3800


def test_a_pod_with_two_budgets_keeps_its_node():
    budgets = [budget(name, {"app": "web"}, maxUnavailable=1) for name in ("one", "two")]
    assert "multiple PDBs" in kept(play([node_pool(), *OVERSIZED, *budgets]), "k").message


def test_a_budget_with_a_schedule_applies_only_in_its_window():
    until_two = {"budgets": [{"nodes": "0", "schedule": "@daily", "duration": "2h"}]}
    dump = [node_pool(disruption=until_two), *OVERSIZED]
    assert "k" in members(play(dump))
    assert 7200 <= removed_after(play(dump, "wait 3h"), "k") <= 7400


def test_balanced_keeps_a_node_that_saves_little_for_the_pods_that_it_moves():
    dump = [member("k", "m-4"), *running("web", ["k"], cpu="3")]
    assert fleet(play([node_pool(), *dump])) == {"c-4": 1}
    assert fleet(play([node_pool(disruption={"consolidationPolicy": "Balanced"}), *dump])) == {"m-4": 1}


def test_with_no_prices_a_node_is_replaced_only_by_one_that_is_no_larger_in_any_resource():
    pool = node_pool(requirement(FAMILY, "c", "m"))
    unpriced = tuple(
        type(one)(
            one.name, one.labels, one.capacity, one.allocatable, tuple(o._replace(price=None) for o in one.offerings)
        )
        for one in instance_types()
    )
    assert fleet(play([pool, *OVERSIZED], instance_types=unpriced)) == {"c-2": 1}
    needs_all = [member("k", "c-4"), *running("web", ["k"], cpu="3")]
    assert "no prices" in kept(play([pool, *needs_all], instance_types=unpriced), "k").message


def test_with_no_prices_a_node_is_not_replaced_by_one_of_the_same_advertised_size():
    ec2 = {"nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}}
    dump = [node_pool(claim=ec2), *running("web", "ab", cpu="3")]
    for name, memory in (("a", "7990000Ki"), ("b", "7980000Ki")):
        labels = {POOL: "default", "karpenter.sh/initialized": "true", "node.kubernetes.io/instance-type": "c6i.xlarge"}
        dump.append(node(name, memory=memory, labels=labels))
    assert set(members(play(dump, instance_types=()))) == {"a", "b"}


@pytest.mark.parametrize(
    "dump",
    [
        [manifest("karpenter.sh/v1", "NodePool", "default", spec={"template": {}}), *OVERSIZED],
        OVERSIZED,
        [node_pool(), member("k")],
    ],
    ids=["an old snapshot", "no NodePools", "no pods"],
)
def test_no_node_is_consolidated_on_what_the_dump_does_not_show(dump):
    assert "dump" in kept(play(dump), "k").message


def test_expiry_heeds_no_budget_and_does_not_keep_the_cluster_from_resting():
    pool = node_pool(claim={"expireAfter": "2h"}, disruption={"budgets": [{"nodes": "0"}]})
    assert "k" in members(play([pool, *OVERSIZED]))
    plane = play([pool, *OVERSIZED], "wait 3h")
    assert (removed_after(plane, "k"), fleet(plane)) == (7200, {"c-2": 1})


@pytest.mark.parametrize("step", ["delete node k --wait=false", "delete nodepool default"])
def test_a_deleted_node_or_pool_is_drained(step):
    finalized = member("k", finalizers=["karpenter.sh/termination"])
    plane = play([node_pool(disruption={"consolidateAfter": "Never"}), finalized, *running("web", ["k"])], step)
    assert "k" not in members(plane)
    assert [event.reason for event in plane.log].count(WriteReason.EVICTED) == 1


FULL = [member("a"), member("b"), *running("web", "ab", cpu="3")]
RELABELLED = node_pool(labels={"release": "2"})


def test_a_new_template_replaces_every_node_one_at_a_time():
    plane = play([node_pool(), *FULL], RELABELLED)
    assert [one.labels["release"] for one in members(plane).values()] == ["2", "2"]
    assert abs(removed_after(plane, "b") - removed_after(plane, "a")) >= 120


def test_the_next_command_does_not_wait_for_the_last_one_or_for_the_next_poll():
    plane = play([node_pool(disruption=ALL_AT_ONCE), *FULL], node_pool(disruption=ALL_AT_ONCE, labels={"release": "2"}))
    assert abs(removed_after(plane, "b") - removed_after(plane, "a")) == 1


def test_a_node_that_a_command_moves_pods_to_is_left_alone_for_twenty_seconds():
    pool = node_pool(requirement(FAMILY, "c"), disruption=ALL_AT_ONCE)
    plane = play([pool, member("drifted", "m-2"), *running("api", ["drifted"]), *OVERSIZED])
    nomination, validation, launch = 20, 15, 120
    assert removed_after(plane, "k") - removed_after(plane, "drifted") == nomination + validation + launch


def test_a_node_has_one_unconsolidatable_event_in_fifteen_minutes():
    later = "wait 5m", workload("second"), "wait 15m", workload("third")
    plane = play([node_pool(), member("k"), *running("web", ["k"], cpu="3")], *later)
    times = [event.time for event in plane.events if event.reason == "Unconsolidatable"]
    assert [(time - plane.began).total_seconds() // 60 for time in times] == [0, 20]


def test_an_unconsolidatable_event_gives_the_reason_that_held_at_its_time():
    plane = play([node_pool(), member("k"), *running("web", ["k"], cpu="3")], "wait 5m", "delete deployment web")
    assert not members(plane)
    [event] = (event for event in plane.events if event.reason == "Unconsolidatable")
    assert event.message == "Can't replace with a cheaper node"


@pytest.mark.parametrize(
    "same",
    [
        node_pool(requirement(FAMILY, "c", "m")),
        node_pool(limits={"cpu": 100}, weight=5),
        node_pool(claim={"expireAfter": "720h0m0s"}),
    ],
)
def test_a_change_that_the_nodes_meet_is_no_drift(same):
    assert set(members(play([node_pool(), *FULL], same))) == {"a", "b"}


def test_a_change_to_the_node_class_is_drift():
    def node_class(image):
        return manifest(f"{KWOK['group']}/v1alpha1", KWOK["kind"], "default", spec={"image": image})

    assert not {"a", "b"} & set(members(play([node_pool(), node_class("1"), *FULL], node_class("2"))))


def test_only_a_termination_grace_period_lets_drift_pass_a_protected_pod():
    assert "it has drifted" in kept(play([node_pool(), *protected(FULL)], RELABELLED), "a").message
    grace = {"terminationGracePeriod": "10m"}
    plane = play([node_pool(claim=grace), *protected(FULL)], node_pool(claim=grace, labels={"release": "2"}))
    assert removed_after(plane, "a") >= 600
    assert all(one.status.ready for one in pods_of(plane, "web"))


@pytest.mark.parametrize(
    ("dump", "change", "rule", "expected"),
    [
        (FULL, RELABELLED, "drift", [("note", "is to replace 2 nodes with 2 pods, 1 at a time")]),
        (protected(FULL), RELABELLED, "drift", [("warning", "cannot replace b")]),
        (FULL, node_pool(limits={"cpu": 100}), "drift", []),
        (FULL, RELABELLED, "no-new-node", []),
        (FULL, node_pool(labels={"release": "2"}, limits={"cpu": 4}), "no-new-node", [("error", "no node for 1 pod")]),
        (
            FULL,
            node_pool(requirement("karpenter.kwok.sh/instance-cpu", "2")),
            "no-new-node",
            [("error", "no new node")],
        ),
    ],
)
def test_check_says_what_drifts_and_what_then_has_no_node(dump, change, rule, expected):
    findings = checked([node_pool(), *dump], [change], rule, fixes=True).findings
    assert [one.severity for one in findings] == [severity for severity, _ in expected]
    assert all(words in one.message for one, (_, words) in zip(findings, expected, strict=True))


def test_check_lets_drifted_nodes_be_replaced_by_several_within_a_limit():
    # Each planned node could have 32 cpus, which is all of the limit, but is launched with 2.
    dump = [*(member(name, "c-2") for name in "abc"), *running("web", "abc", cpu="1", affinity=apart("web"))]
    change = node_pool(labels={"release": "2"}, limits={"cpu": 32})
    assert checked([node_pool(), *dump], [change], "no-new-node").findings == []


def test_a_pod_does_not_keep_itself_from_a_new_node_in_its_zone():
    zones = ["zone-a", "zone-b", "zone-c"]
    dump = [*(member(zone, zone=zone) for zone in zones), *running("db", zones, cpu="3", affinity=apart("db", ZONE))]
    assert checked([node_pool(), *dump], [RELABELLED], "no-new-node").findings == []
    change = node_pool(requirement("karpenter.kwok.sh/instance-cpu", "2"))
    [finding] = checked([node_pool(), *dump], [change], "no-new-node").failing()
    assert "no instance type has enough resources" in finding.message


def test_no_fix_is_said_to_work_while_the_limit_leaves_a_pod_no_node():
    dump = [member("a"), member("b"), *running("web", "ab", cpu="3", topologySpreadConstraints=[spread("web")])]
    change = node_pool(labels={"release": "2"}, limits={"cpu": 2})
    [finding] = checked([node_pool(), *dump], [change], "no-new-node", fixes=True).findings
    assert "matchLabelKeys" not in str(finding.fix)


def test_check_gives_each_blocked_node_its_own_cause():
    dump = [
        member("a"),
        member("b"),
        *protected(running("web", "a")),
        *running("db", "b"),
        budget("db", minAvailable=1),
    ]
    [finding] = checked([node_pool(), *dump], [RELABELLED], "drift").findings
    assert "cannot replace a: Pod has" in finding.message
    assert "cannot replace b: Pdb prevents" in finding.message


@pytest.mark.parametrize(
    ("change", "field"),
    [
        (node_pool(requirement(FAMILY, "4", "8", operator="Gt")), "requirements[2].values"),
        (node_pool(requirement(FAMILY)), "requirements[2].values"),
        (node_pool(requirement(FAMILY, "c", minValues=2)), "requirements[2].values"),
        (node_pool(requirement(FAMILY, 4)), "requirements[2].values[0]"),
        (node_pool(disruption={"consolidationPolicy": "WhenUnderutilized"}), "disruption.consolidationPolicy"),
        (node_pool(disruption={"consolidateAfter": "1d"}), "disruption.consolidateAfter"),
        (node_pool(disruption={"budgets": [{"nodes": 1}]}), "disruption.budgets[0].nodes"),
        (node_pool(disruption={"budgets": [{"nodes": "0", "schedule": "@daily"}]}), "disruption.budgets[0]"),
        (node_pool(limits={"memory": "100GB"}), "limits.memory"),
    ],
)
def test_a_node_pool_that_its_definition_forbids_is_refused(change, field):
    with pytest.raises(InputError, match=re.escape(f"{field}: ")):
        play([node_pool()], change)


def test_why_a_node_stays_counts_a_budget_that_has_no_status():
    plane = open_cluster([listing(node_pool(), *FULL, budget("web", maxUnavailable=1))], Settings())
    assert "Pdb" not in explain_node(plane, members(plane)["a"]).node.kept.message


def test_a_node_is_not_said_to_be_needed_while_only_consolidate_after_keeps_its_pods_from_the_others():
    dump = [member("a", "c-2"), member("b", "c-2"), *running("web", "ab", cpu="500m")]
    settings = Settings(assumptions=Assumptions(instance_types=instance_types()))
    plane = open_cluster([listing(node_pool(disruption={"consolidateAfter": "5m"}), *dump)], settings)
    assert kept(plane, "a").obstacle is Obstacle.TIMER


@pytest.mark.parametrize(
    ("limit", "helps"), [({"minAvailable": 2}, True), ({"minAvailable": "100%"}, False), ({"maxUnavailable": 0}, False)]
)
def test_more_replicas_are_advised_only_where_they_would_free_the_node(limit, helps):
    plane = play([node_pool(), *FULL, budget("web", **limit)])
    assert ("add replicas" in kept(plane, "a").remedy) == helps


FILLER = workload(
    "filler",
    6,
    cpu="5",
    topologySpreadConstraints=[spread("filler")],
    nodeSelector={"karpenter.kwok.sh/instance-cpu": "8", FAMILY: "m"},
)
"""It gets six large nodes, which are left half empty once it is deleted."""


def random_cluster(rng):
    """Return a NodePool with a budget, and workloads with every kind of hard rule."""
    at_once = rng.choice(["1", "2", "50%"])
    objects = [node_pool(disruption={"budgets": [{"nodes": at_once}]}), daemon_set("agent"), pod("static", on="system")]
    rules = {}
    for name in ("a", "b", "c", "d", "e"):
        rules[name] = rng.choice(["none", "apart", "spread", "family", "budget", "protected"])
        spec = {
            "apart": {"affinity": apart(name)},
            "spread": {"topologySpreadConstraints": [spread(name)]},
            "family": {"nodeSelector": {FAMILY: "m"}},
        }.get(rules[name], {})
        made = workload(name, rng.randint(2, 5), cpu=f"{rng.randint(2, 25)}00m", **spec)
        if rules[name] == "protected":
            made["spec"]["replicas"] = 1
            made["spec"]["template"]["metadata"]["annotations"] = {DO_NOT_DISRUPT: "true"}
        objects += [made, *([budget(name, maxUnavailable=1)] if rules[name] == "budget" else [])]
    return objects, at_once, rules


def bill(plane):
    types = {one.name: one for one in instance_types()}
    return sum(
        types[one.labels["node.kubernetes.io/instance-type"]].price(one.zone, "on-demand")
        for one in members(plane).values()
    )


@pytest.mark.parametrize("seed", range(8))
def test_no_consolidation_breaks_a_budget_or_a_hard_rule(seed):
    objects, at_once, rules = random_cluster(random.Random(seed))
    plane = play([*objects, FILLER], startup_seconds=20)
    before, pods = bill(plane), {one.key: one for one in plane.all(Pod)}
    nodes = members(plane)
    replicas = Counter(one.labels.get("app") for one in pods.values())
    plane.log.clear()
    runner.run(plane, runner.parse("delete deployment filler"))
    clock.run_until(plane, None)

    for event in plane.log:
        changed = event.new or event.old
        state = {Pod: pods, Node: nodes}.get(type(changed), {})
        state[changed.key] = event.new
        if not event.new:
            del state[changed.key]
        if isinstance(changed, Node) and event.old and event.new and event.new.spec.taints != event.old.spec.taints:
            going = sum(bool(one.spec.taints) for one in nodes.values())
            assert going <= (math.ceil(len(nodes) / 2) if at_once == "50%" else int(at_once))
        if event.reason is WriteReason.EVICTED:
            app = changed.labels["app"]
            assert rules[app] != "protected"
            ready = sum(one.active and one.status.ready for one in pods.values() if one.labels.get("app") == app)
            assert rules[app] != "budget" or ready >= replicas[app] - 1

    assert bill(plane) < before
    for name, rule in rules.items():
        placed = [members(plane)[one.node] for one in pods_of(plane, name) if one.status.ready]
        assert len(placed) == replicas[name]
        assert rule != "apart" or len({one.name for one in placed}) == len(placed)
        assert rule != "family" or {one.labels[FAMILY] for one in placed} == {"m"}


@pytest.mark.parametrize("seed", range(8))
def test_the_scheduler_accepts_each_place_that_consolidation_plans(seed):
    objects, _, _ = random_cluster(random.Random(seed))
    plane = play([*objects, FILLER], "wait 10m", "delete deployment filler", without=frozenset({"scale-down"}))
    obstacles = Obstacles(cluster_of(plane, pools_of(plane)))
    results = [obstacles.consolidator.command([one]) for one in obstacles.candidates if not one.is_empty]
    deletions = [result for result in results if result and not result.replacements]
    assert deletions
    for command in deletions:
        simulation = Simulation(plane.scheduler)
        [candidate] = command.candidates
        moved = {one.key: simulation.remove_pod(one) for one in candidate.reschedulable}
        simulation.remove_node(candidate.node)
        assert moved.keys() == command.on_existing.keys()
        for key, target in command.on_existing.items():
            assert simulation.feasible(moved[key])[simulation.scheduler.nodes.rows[target.name]]
            simulation.place_pod(moved[key], target.name)


@pytest.mark.parametrize("seed", range(8))
def test_a_simulation_that_stops_early_gives_the_answer_of_a_whole_one(seed):
    objects, _, _ = random_cluster(random.Random(seed))
    plane = play([*objects, FILLER], "wait 10m", "scale deploy/filler --replicas=4", without=frozenset({"scale-down"}))
    obstacles = Obstacles(cluster_of(plane, pools_of(plane)))
    for candidates in (*combinations(obstacles.candidates, 1), *combinations(obstacles.candidates, 2)):
        whole = obstacles.consolidator.explain(candidates)
        assert (obstacles.consolidator.command(candidates) is not None) == isinstance(whole, DisruptionCommand)


def cluster_with_preferences(rng):
    """Return three NodePools, and workloads whose needs change as they are relaxed."""
    soft = {"taints": [{"key": "soft", "effect": "PreferNoSchedule"}]}
    objects = [node_pool(), node_pool(requirement(FAMILY, "r"), name="memory"), node_pool(name="soft", claim=soft)]
    for name in "abcdefgh":
        family = {"matchExpressions": [requirement(FAMILY, rng.choice("cmr"))]}
        preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": family}]}
        spec = rng.choice(
            [
                {},
                {"affinity": apart(name)},
                {"affinity": apart(rng.choice("abc"), ZONE)},
                {"affinity": {"nodeAffinity": preferred}},
                {"topologySpreadConstraints": [spread(name)]},
                {"nodeSelector": {POOL: rng.choice(["memory", "soft"])}},
            ]
        )
        objects.append(workload(name, rng.randint(1, 4), cpu=f"{rng.randint(2, 25)}00m", **spec))
    return objects


@pytest.mark.parametrize("seed", range(6))
def test_what_is_ruled_out_without_a_simulation_would_fail_in_one(seed):
    plane = play([*cluster_with_preferences(random.Random(seed)), FILLER])
    runner.run(plane, runner.parse("delete deployment filler"))
    verdicts = set()
    for _ in range(20):  # while replacements are on their way
        clock.run_until(plane, plane.after(20))
        obstacles = Obstacles(cluster_of(plane, pools_of(plane)))
        for candidates in (*combinations(obstacles.candidates, 1), *combinations(obstacles.candidates[:4], 2)):
            is_possible = isinstance(obstacles.consolidator.explain(candidates), DisruptionCommand)
            assert (obstacles.consolidator.command(candidates) is not None) == is_possible
            verdicts.add(is_possible)
    assert verdicts == {True, False}


@pytest.mark.parametrize("anonymized", [False, True])
def test_a_snapshot_keeps_all_that_karpenter_reads_of_a_node_pool(anonymized):
    window = {"nodes": "20%", "reasons": ["Drifted", "Empty"], "schedule": "0 9 * * mon-fri", "duration": "8h"}
    pool = node_pool(
        requirement("karpenter.k8s.aws/instance-family", "m6i", "c7g", minValues=2),
        requirement("karpenter.k8s.aws/instance-memory", "1048576", operator="Lte"),
        claim={
            "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
            "startupTaints": [{"key": "node.cilium.io/agent-not-ready", "effect": "NoExecute"}],
            "expireAfter": "Never",
            "terminationGracePeriod": "48h",
        },
        disruption={"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1m30s", "budgets": [window]},
        weight=10,
        limits={"cpu": "64"},
    ) | {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    stored = redact(pool, b"key")
    if anonymized:
        stored = Anonymizer.for_cluster([stored]).document(stored)
    assert read_node_pools(play([stored])) == read_node_pools(play([pool]))
