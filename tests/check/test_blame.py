"""A change is blamed for what it causes and nothing else, and skipping what it cannot affect loses no finding."""

import os
import random

import pytest

from podplan.analysis.check.change_scope import ChangeScope
from podplan.analysis.check.failures import node_domain, try_failure, zone_domains
from podplan.analysis.check.proofs.lost_domain import spread_forbids_replacement
from podplan.analysis.check.proofs.replacements import ReplacementProver
from podplan.analysis.check.rules import drain_blocked
from podplan.analysis.check.steady_state import SteadyState
from tests.check.scenarios import arrival_of, checked, found, with_image
from tests.manifests import (
    HOSTNAME,
    ZONE,
    apart,
    beside,
    budget,
    limit_range,
    node,
    nodes,
    priority_class,
    quota,
    rolling,
    spread,
    workload,
    zoned,
)

SEEDS = range(*map(int, os.environ.get("PODPLAN_BLAME_SEEDS", "0:12").split(":")))
SWEEPS = "rollout-stuck,drain-blocked,node-loss,zone-loss"
WEB = "Deployment/web"
TAINT = {"key": "reserved", "effect": "NoSchedule"}


def random_workload(draw, name):
    rules = [{}, {}, {"affinity": apart(name)}, {"topologySpreadConstraints": [spread(name)]}]
    rules += [{"affinity": apart("w1")}, {"nodeSelector": {ZONE: "a"}}]
    pool = {"nodeSelector": {"pool": draw.choice("xy")}}
    return workload(name, draw.randint(1, 3), cpu=draw.choice(["400m", "700m", "1100m"]), **pool | draw.choice(rules))


def crowded_cluster(draw):
    """Two pools over three zones, too full to lose a zone. Returns the other objects, and the workloads."""
    cluster = [node(f"n{n}", cpu="2", labels={ZONE: "abc"[n % 3], "pool": "xy"[n // 3]}) for n in range(6)]
    cluster += [budget(f"w{n}", maxUnavailable=draw.choice([0, 1, 1])) for n in range(6) if draw.random() < 0.5]
    return cluster, [random_workload(draw, f"w{n}") for n in range(6)]


def test_a_new_image_gives_no_finding_about_another_workload():
    already_short = 0
    for seed in SEEDS:
        cluster, workloads = crowded_cluster(draw := random.Random(seed))
        changed = with_image(draw.choice(workloads), "app:2")
        result = checked([*cluster, *workloads], [changed], seed=seed, budget=0)
        assert {name for _, name in found(result)} <= {f"Deployment/{changed['metadata']['name']}"}, seed
        already_short += any(finding.rule == "zone-loss" for finding in result.already_there)
    assert already_short > len(SEEDS) / 4


def test_pruned_sweeps_find_what_unpruned_ones_find(monkeypatch):
    def findings(seed):
        cluster, workloads = crowded_cluster(draw := random.Random(seed))
        manifests = [random_workload(draw, draw.choice(["new", "w1"]))] if seed % 4 else []
        return found(checked([*cluster, *workloads[: 3 + seed % 3]], manifests, SWEEPS, seed, budget=0))

    pruned = [findings(seed) for seed in SEEDS]
    monkeypatch.setattr(ChangeScope, "neighbours", lambda scope: list(scope._after.workloads))
    monkeypatch.setattr(ReplacementProver, "all_replaced", lambda *_: False)
    monkeypatch.setattr(SteadyState, "group_interchangeable", lambda _, names: {name: [name] for name in names})
    monkeypatch.setattr(drain_blocked, "_may_block", lambda *_: True)
    assert pruned == [findings(seed) for seed in SEEDS]
    assert {rule for some in pruned for rule, _ in some} == set(SWEEPS.split(","))


def test_another_pool_is_not_swept():
    cluster = [node(f"n{n}", labels={"pool": "xy"[n // 3]}) for n in range(6)]
    cluster.append(workload("web", 3, cpu="3", nodeSelector={"pool": "x"}))
    result = checked(cluster, [workload("db", nodeSelector={"pool": "y"})], "node-loss")
    assert [one.summary for one in result.checked] == ["1 node with pods, of which 0 needed a trial"]


@pytest.mark.parametrize("seed", range(4))
def test_nobody_is_blamed_for_a_draw_in_a_cluster_that_was_short(seed):
    """Nine pods of one cpu have eight places in two zones. The new pod is too small to take one."""
    cluster = [node(zone, cpu="4500m", labels={ZONE: zone}) for zone in "abc"]
    cluster += [workload(f"w{n}", cpu="1") for n in range(9)]
    assert not found(checked(cluster, [workload("small", cpu="10m")], "zone-loss", seed))


def evenly(name, replicas, cpu, when="ScheduleAnyway"):
    return workload(name, replicas, cpu=cpu, topologySpreadConstraints=[spread(name, whenUnsatisfiable=when)])


@pytest.mark.parametrize("seed", range(4))
def test_growth_is_blamed_in_a_cluster_that_was_short_only_if_it_takes_the_last_room(seed):
    """Each zone has ten places and eight pods, so the two that are left have room for four of the third's."""
    cluster = [*zoned("abc", 2, cpu="5250m"), *(evenly(f"w{n}", 3, "1") for n in range(8))]
    assert not found(checked(cluster, [evenly("w7", 3, "1100m")], "zone-loss", seed))
    assert found(checked(cluster, [evenly("w0", 9, "1")], "zone-loss", seed))


@pytest.mark.parametrize("seed", range(4))
def test_growth_is_blamed_for_a_shortage_that_it_brings_on_itself_and_others(seed):
    """Two zones have 16 cpus. That held 12 + 3, and does not hold 12 + 6."""
    cluster = [*zoned("abc", 2), evenly("api", 12, "1"), evenly("web", 6, "500m")]
    result = checked(cluster, [evenly("web", 6, "1")], "zone-loss", seed)
    assert found(result)
    assert not result.already_there


def test_larger_requests_are_blamed_if_they_move_a_workload_to_a_zone_with_no_spare_node():
    cluster = [*(node(f"a{n}", cpu="2", labels={ZONE: "a"}) for n in range(3)), *zoned("b", 2, cpu="8")]
    in_a = {"weight": 100, "preference": {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a"]}]}}
    affinity = apart("web") | beside("web", ZONE)
    affinity["nodeAffinity"] = {"preferredDuringSchedulingIgnoredDuringExecution": [in_a]}
    old, new = (workload("web", 2, settings={"strategy": {"type": "Recreate"}}, cpu=n, affinity=affinity) for n in "13")
    assert found(checked([*cluster, old], [new], "node-loss")) == {("node-loss", WEB)}


def test_larger_requests_are_not_blamed_for_a_hard_spread_but_more_replicas_are():
    """A lost zone counts as the emptiest, so each of the other two can hold only one replica."""
    cluster = [*zoned("abc", 2), evenly("web", 3, "100m", "DoNotSchedule")]
    assert not found(checked(cluster, [evenly("web", 3, "200m", "DoNotSchedule")], "zone-loss"))
    cluster = [*zoned("abc", 2), evenly("web", 2, "100m", "DoNotSchedule")]
    assert ("zone-loss", WEB) in found(checked(cluster, [evenly("web", 3, "100m", "DoNotSchedule")], "zone-loss"))


def test_a_spread_that_is_said_to_forbid_a_replacement_does():
    forbidden = 0
    for seed in range(4 * len(SEEDS)):
        draw = random.Random(seed)
        rules = {"maxSkew": draw.randint(1, 3), "nodeTaintsPolicy": draw.choice(["Ignore", "Ignore", "Honor"])}
        constraint = spread("web", draw.choice([ZONE, ZONE, HOSTNAME]), **rules)
        web = workload("web", draw.randint(2, 7), topologySpreadConstraints=[constraint])
        state = arrival_of([*zoned("abc", draw.randint(1, 2)), web], []).steady_state
        ((ref, pods),) = state.workloads.items()
        for domain in [*zone_domains(state), node_domain(pods[0].node)]:
            if spread_forbids_replacement(state.plane, pods, domain.nodes):
                forbidden += 1
                assert ref in try_failure(state, domain).short, seed
    assert forbidden > len(SEEDS)


@pytest.mark.parametrize(
    ("others", "manifests"),
    [
        pytest.param([], [workload("db", cpu="2")], id="a new workload"),
        pytest.param([workload("db", cpu="500m")], [workload("db", cpu="2")], id="larger requests"),
        pytest.param([workload("db", cpu="1")], [workload("db", 5, cpu="1")], id="more replicas"),
        pytest.param([workload("db")], [workload("db", affinity=apart("web"))], id="anti-affinity"),
        pytest.param([workload("pinned", nodeSelector={ZONE: "a"})], [workload("db", cpu="2")], id="another was short"),
        pytest.param([], [node("c0", labels={ZONE: "c"}, taints=[TAINT]), workload("db")], id="a taint"),
    ],
)
def test_a_change_that_takes_a_neighbours_room_is_reported(others, manifests):
    """web needs two whole nodes of the three, and no failure left it short before."""
    web = workload("web", 2, cpu="3", affinity=apart("web"))
    assert ("zone-loss", WEB) in found(checked([*zoned("abc"), web, *others], manifests, "zone-loss"))


def test_a_shortage_at_a_lower_priority_does_not_hide_one_that_the_change_brings():
    cluster = [*zoned("abc"), priority_class("high", 100), workload("web", 2, cpu="3", priorityClassName="high")]
    cluster.append(workload("batch", 6, cpu="1"))
    result = checked(cluster, [workload("db", cpu="2", priorityClassName="high")], "zone-loss")
    assert ("zone-loss", WEB) in found(result)


def test_a_neighbour_loses_the_quota_to_surge():
    cluster = [*nodes(3), node("own", labels={"pool": "db"}), quota("q", {"pods": "3"}), workload("web", 2)]
    result = checked(cluster, [workload("db", nodeSelector={"pool": "db"})], "rollout-stuck")
    assert ("rollout-stuck", WEB) in found(result)


def test_a_daemon_loses_the_room_to_surge():
    surging = {"updateStrategy": rolling(maxSurge=1, maxUnavailable=0)}
    cluster = [*nodes(2), workload("agent", None, "DaemonSet", surging, cpu="1")]
    assert ("rollout-stuck", "DaemonSet/agent") in found(checked(cluster, [workload("db", cpu="3")], "rollout-stuck"))


def test_larger_requests_that_no_pod_has_yet_are_the_changes_fault():
    before, after = (
        workload("db", 2, "StatefulSet", {"updateStrategy": {"type": "OnDelete"}}, cpu=cpu) for cpu in "19"
    )
    assert ("node-loss", "StatefulSet/db") in found(checked([*nodes(3), before], [after], "node-loss"))


def test_leaving_a_shared_budget_short_is_the_changes_fault():
    shared = budget("both", minAvailable=2)
    shared["spec"]["selector"] = {"matchExpressions": [{"key": "app", "operator": "Exists"}]}
    cluster = [*nodes(3), shared, workload("web", 2), workload("api", 2)]
    assert found(checked(cluster, [workload("api", 0)], "drain-blocked")) == {("drain-blocked", WEB)}


def test_using_up_a_quota_that_a_neighbours_restart_needs_is_the_changes_fault():
    cluster = [*nodes(3), quota("q", {"count/replicasets.apps": "3"}), workload("web", 2), workload("api", 2)]
    result = checked(cluster, [with_image(workload("api", 2), "app:2")], "rollout-stuck")
    assert ("rollout-stuck", WEB) in found(result)


def test_a_limit_range_that_makes_replacements_crowd_out_another_namespace_is_the_changes_fault():
    bare = workload("bare", 2, priorityClassName="high", containers=[{"name": "app", "image": "app:1"}])
    limits = limit_range("defaults", defaultRequest={"cpu": "3"})
    bare["metadata"]["namespace"] = limits["metadata"]["namespace"] = "other"
    cluster = [*nodes(2), priority_class("high", 100), bare, workload("web", 2, cpu="1500m")]
    assert ("node-loss", WEB) in found(checked(cluster, [limits], "node-loss"))


def test_a_neighbours_restart_that_was_not_searched_is_undecided():
    web = workload("web", 3, topologySpreadConstraints=[spread("web"), spread("web", "kubernetes.io/hostname")])
    result = checked([*zoned("abc", 2), web], [workload("new")], "rollout-stuck")
    assert [verdict.workload for verdict in result.undecided()] == [WEB]
