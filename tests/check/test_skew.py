"""The rule `skew`, and its fix against a search of every order of deletions and every tie."""

import random
from collections import Counter
from itertools import permutations

import pytest

from podplan.analysis.check.steady_state import run_step
from podplan.cluster.choices import ChoiceNeeded
from podplan.model.pods import Pod
from podplan.simulator import clock
from podplan.simulator.phases import start_cluster
from tests.check.scenarios import checked, found, opened, running, with_image, written
from tests.manifests import (
    HOSTNAME,
    ZONE,
    apart,
    beside,
    budget,
    named_nodes,
    node,
    spread,
    workload,
)

SPREAD = {"topologySpreadConstraints": [spread("web")]}


def tainted(name, key):
    return node(name, labels={ZONE: name[0]}, taints=[{"key": key, "effect": "NoSchedule"}])


def deleted_by(finding):
    return [step.split()[3] for step in finding.fix.steps if step.startswith("kubectl delete")]


@pytest.mark.parametrize(
    ("objects", "words", "moves"),
    [
        (running("web", "a1 a1 a1 a1", **SPREAD), "4 in a, 0 in b", 2),
        (running("web", "a1 b1 b1", nodeSelector={ZONE: "a"}), "2 pods on b1, against its nodeSelector", 2),
        ([tainted("b2", "repair"), *running("web", "a1 b2")], "on b2, whose taint repair:NoSchedule", 1),
        (running("web", "a1 a1", affinity=apart("web")), "2 pods on a1 against its required anti-affinity", 1),
        ([*running("db", "b1"), *running("web", "a1 a1", affinity=beside("db"))], "with no pod app=db", 2),
        (running("web", "a1 a1 b1", affinity=beside("web", ZONE)), "1 pod on b1 against its required affinity", 1),
    ],
)
def test_each_broken_constraint_is_a_note_with_a_fix(objects, words, moves):
    (finding,) = checked([*named_nodes("a1 b1"), *objects], rules="skew", fixes=True).findings
    assert (finding.severity, finding.workload) == ("note", "ReplicaSet/web")
    assert words in finding.message
    assert len(deleted_by(finding)) == moves


@pytest.mark.parametrize(
    "objects",
    [
        running("web", "a1 a1 b1", **SPREAD),
        running("web", "a1 a1 a1", topologySpreadConstraints=[spread("web", whenUnsatisfiable="ScheduleAnyway")]),
        [node("b2") | {"spec": {"unschedulable": True}}, *running("web", "b2")],
        [tainted("b2", "repair"), *running("web", "b2", tolerations=[{"operator": "Exists"}])],
        running("web", "a1", affinity=beside("web")),
        running("web", "a1 b1", affinity=apart("web", ZONE)),
    ],
)
def test_pods_that_keep_their_constraints_are_not_noted(objects):
    assert not checked([*named_nodes("a1 b1"), *objects], rules="skew").findings


@pytest.mark.parametrize(("unavailable", "has_fix"), [(1, True), (0, False)])
def test_the_fix_keeps_the_budget(unavailable, has_fix, podplan_cli, tmp_path):
    cluster = [
        *named_nodes("a1 b1"),
        *running("web", "a1 a1 a1 a1", **SPREAD),
        budget("web", maxUnavailable=unavailable),
    ]
    options = [*written(tmp_path, cluster, []), "--startup-time", "30s", "-o", "json"]
    (finding,) = podplan_cli("check", "--rules", "skew", *options).json()["findings"]
    assert bool(finding["fix"]) == has_fix
    if has_fix:
        result = podplan_cli("what-if", *options, *finding["fix"]["steps"]).json()
        assert Counter(each["node"] for each in result["pods"]) == {"a1": 2, "b1": 2}
        assert [each["lowest"] for each in result["availability"]] == [3]


def test_a_full_zone_leaves_no_fix():
    cluster = [*named_nodes("a1 b1"), *running("filler", "b1", cpu="4"), *running("web", "a1 a1 a1", **SPREAD)]
    (finding,) = checked(cluster, rules="skew", fixes=True).findings
    assert finding.fix is None


def test_manifests_are_not_blamed_for_skew_that_was_there():
    web = running("web", "a1 a1 a1 a1", **SPREAD)
    cluster = [*named_nodes("a1 b1"), *web]
    assert not checked(cluster, [workload("api", 4)], rules="skew").findings
    result = checked(cluster, [with_image(workload("web", 4, "ReplicaSet", **SPREAD), "app:2")], rules="skew")
    assert not result.findings
    assert [finding.workload for finding in result.already_there] == ["ReplicaSet/web"]


def test_manifests_that_add_a_zone_cause_skew():
    cluster = [*named_nodes("a1 b1"), *running("web", "a1 a1 b1 b1", **SPREAD)]
    assert found(checked(cluster, named_nodes("c1"), rules="skew")) == {("skew", "ReplicaSet/web")}


def test_what_if_names_only_the_skew_that_its_steps_leave(podplan_cli, tmp_path):
    old = running("old", "a1 a1 a1", topologySpreadConstraints=[spread("old")])
    options = written(tmp_path, [*named_nodes("a1 b1"), *running("web", "a1 a1 b1 b1", **SPREAD), *old], [])
    timeline = podplan_cli("what-if", *options, "add node c1 --like a1 --zone c", "-o", "json").json()["timeline"]
    said = [(entry["workload"], entry["text"]) for entry in timeline if entry["kind"] == "workload"]
    assert said == [("ReplicaSet/web", f"is left with 2 in a, 2 in b, 0 in c, though maxSkew over {ZONE} is 1")]


# Against brute force


def random_case(draw):
    """Return a cluster, and a test of its rules that takes the names of web's nodes. A name starts with its zone."""
    names = draw.choice(["a1 b1 c1", "a1 a2 b1", "a1 a2 b1 b2", "a1 a2 b1 c1"]).split()
    skews = {key: draw.choice([1, 1, 2]) for key in draw.choice([[ZONE], [HOSTNAME], [ZONE, HOSTNAME]])}
    closed = draw.choice([None, None, names[0]])
    cluster = [tainted(name, "repair") if name == closed else named_nodes(name)[0] for name in names]
    constraints = [spread("web", key, maxSkew=skew, nodeTaintsPolicy="Honor") for key, skew in skews.items()]
    on_nodes = draw.choices(names[: draw.randint(1, 3)], k=draw.randint(3, 5))
    cluster += running("web", " ".join(on_nodes), cpu="500m", topologySpreadConstraints=constraints)
    cluster += running("filler", draw.choice(names[1:]), cpu=draw.choice(["100m", "1500m"]))

    def holds(placed):
        for key, skew in skews.items():
            domain = slice(1) if key == ZONE else slice(None)
            counts = Counter(name[domain] for name in placed)
            sizes = [counts[name[domain]] for name in names if name != closed]
            if max(sizes) - min(sizes) > skew:
                return False
        return "" not in placed and closed not in placed

    return cluster, holds


def every_end(plane):
    """Yield the settled cluster for each way in which its ties can fall."""
    try:
        clock.settle(plane)
    except ChoiceNeeded as pause:
        for option in pause.choice.options:
            fork = plane.fork()
            fork.chooser.script = [option]
            yield from every_end(fork)
    else:
        yield plane


def always_works(plane, names, holds):
    placed = [each.node for each in plane.all(Pod) if each.labels["app"] == "web"]
    if not names or "" in placed:
        return holds(placed)
    fork = plane.fork()
    fork.remove(fork.get(Pod, "default", names[0]))
    return all(always_works(end, names[1:], holds) for end in every_end(fork))


@pytest.mark.parametrize("seed", range(40))
def test_the_fix_moves_no_more_pods_than_brute_force_needs(seed):
    cluster, holds = random_case(random.Random(seed))
    plane, _ = opened(cluster)
    start_cluster(plane)
    web = {each.name: each.node for each in plane.all(Pod) if each.labels["app"] == "web"}
    findings = checked(cluster, rules="skew", fixes=True).findings
    assert bool(findings) != holds(list(web.values()))
    if not findings:
        return
    searched = plane.fork()
    searched.chooser.stops = True
    orders = (order for count in range(1, len(web) + 1) for order in permutations(web, count))
    distinct = {tuple(map(web.get, order)): order for order in orders}.values()
    fewest = next((len(order) for order in distinct if always_works(searched, order, holds)), None)
    fix = findings[0].fix
    assert (len(deleted_by(findings[0])) if fix else None) == fewest
    if fix:
        assert always_works(searched, deleted_by(findings[0]), holds)
        assert all(run_step(plane, step).ok for step in fix.steps)


@pytest.mark.parametrize(
    ("obstacle", "words"),
    [
        ([budget("web", maxUnavailable=0)], "a PodDisruptionBudget lets none of them be evicted"),
        (running("filler", "b1", cpu="4"), "no node fits a replacement for web-"),
    ],
)
def test_a_note_with_no_fix_says_what_is_in_the_way(obstacle, words):
    objects = [*named_nodes("a1 b1"), *running("web", "a1 a1 a1", cpu="1", **SPREAD), *obstacle]
    (finding,) = checked(objects, rules="skew", fixes=True).findings
    assert finding.fix is None
    assert words in finding.message
