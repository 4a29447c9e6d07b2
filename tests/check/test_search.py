"""The reduced search and its shortcuts, held to brute force over every tie."""

import os
from collections import Counter

import pytest

from podplan.analysis.check.pods import pods_in
from podplan.analysis.check.proofs.ties import RunSummary, ties_do_not_matter
from podplan.analysis.check.search.tree import FinalState, SearchBudget, TieSearch
from podplan.cluster.choices import ChoiceNeeded
from podplan.cluster.owners import workload_of
from podplan.model.pods import Pod
from podplan.plugin.scheduling import UserPlugin
from tests.check.scenarios import (
    DISKS,
    arrival_of,
    checked,
    found,
    random_change,
    random_chart,
    random_stateful_rollout,
    running,
    with_image,
)
from tests.manifests import (
    HOSTNAME,
    ZONE,
    apart,
    claim_templates,
    node,
    nodes,
    pod,
    spread,
    storage_class,
    workload,
    zoned,
)
from tests.plugins import UNKNOWN_PLUGINS, OneOfEachSize, OnePodPerNode

SEEDS = range(*map(int, os.environ.get("PODPLAN_SEARCH_SEEDS", "0:60").split(":")))
MOST_RUNS = 150


def every_ending(course):
    """Each script is run from the start: no fork is resumed, and no state is recognised. None if there are too many."""
    endings, scripts = [], [[]]
    for _ in range(MOST_RUNS):
        script, plane = scripts.pop(), course.start.fork()
        plane.chooser.script, plane.chooser.stops = script, True
        try:
            for stage in course.phases:
                stage.begin(plane)
            endings.append(FinalState(plane, script, pods_in(plane.log)))
        except ChoiceNeeded as tie:
            scripts += [[*script, option] for option in tie.choice.options]
        if not scripts:
            return endings
    return None


def pods_of(plane):
    return [(str(workload_of(plane.store, pod)), pod.node) for pod in plane.store.all(Pod) if pod.active]


def counts(plane):
    return frozenset(Counter((name, bool(node)) for name, node in pods_of(plane)).items())


def pattern(plane):
    """What each node holds, whichever node it is."""
    held = {}
    for name, place in pods_of(plane):
        held.setdefault(place, []).append(name)
    return tuple(sorted((bool(place), *sorted(names)) for place, names in held.items()))


def compare_with_brute_force(seed, plugins=(), generate=random_change):
    arrival = arrival_of(*generate(seed), plugins)
    endings = every_ending(arrival.resumable)
    if endings is None:
        return "too large"
    search = TieSearch(arrival.resumable, arrival.reference_run, SearchBudget(10 * MOST_RUNS))
    reduced = list(search)
    assert search.exhausted

    def summary(some):
        return {(pattern(ending.plane), frozenset(arrival.failures(ending))) for ending in some}

    assert summary(reduced) == summary(endings)
    assert pods_of(arrival.resumable.run(reduced[-1].choices)) == pods_of(reduced[-1].plane)
    bounded = ties_do_not_matter(RunSummary(arrival.resumable.start, arrival.reference_run))
    assert not bounded or len({counts(ending.plane) for ending in endings}) == 1
    arrival.explore(SearchBudget(10 * MOST_RUNS), lambda _: None, spreads=True)
    seen = Counter(key for ending in endings for key in arrival.failures(ending))
    assert arrival.exploration.counterexamples.keys() == seen.keys()
    for (kind, ref), times in seen.items():
        assert kind == "skewed" or arrival.exploration.always(kind, ref) == (times == len(endings))
    if len(endings) == 1:
        return "no tie"
    return "bounded" if bounded else "luck" if len({counts(e.plane) for e in endings}) > 1 else "searched"


def test_the_search_agrees_with_brute_force():
    kinds = Counter()
    for seed in SEEDS:
        try:
            kinds[compare_with_brute_force(seed)] += 1
        except AssertionError as error:
            raise AssertionError(f"seed {seed}") from error
    print(kinds)
    assert min(kinds["bounded"], kinds["luck"], kinds["searched"]) >= 2, kinds


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_the_search_agrees_with_brute_force_on_a_chart_with_hooks(seed):
    compare_with_brute_force(seed, generate=random_chart)


def test_the_search_agrees_with_brute_force_on_rollouts_of_pods_with_zonal_volumes():
    kinds = Counter(compare_with_brute_force(seed, generate=random_stateful_rollout) for seed in SEEDS[::2])
    assert min(kinds["bounded"], kinds["searched"] + kinds["luck"]) >= 2, kinds


@pytest.mark.parametrize("seed", range(3))
def test_another_kind_called_stateful_set_is_not_taken_to_delete_by_ordinal(seed):
    """If the pod that goes is zone b's, db's replacement would put zone a two ahead."""
    owner, *pods = running("other", "a0 b0", "StatefulSet")
    for one in (owner, *(each["metadata"]["ownerReferences"][0] for each in pods)):
        one["apiVersion"] = "apps.kruise.io/v1beta1"
    rules = {"nodeSelector": {ZONE: "a"}, "topologySpreadConstraints": [spread("db", nodeAffinityPolicy="Ignore")]}
    rules["topologySpreadConstraints"][0]["labelSelector"] = {"matchLabels": {"counted": "yes"}}
    database = workload("db", 1, "StatefulSet", **rules)
    for one in (owner["spec"]["template"], database["spec"]["template"], *pods):
        one["metadata"]["labels"]["counted"] = "yes"
    smaller = owner | {"metadata": {"name": "other"}, "spec": owner["spec"] | {"replicas": 1}}
    manifests = [smaller, with_image(database, "app:2")]
    result = checked([*zoned("ab"), owner, *pods, database], manifests, "rollout-stuck", seed)
    assert ("rollout-stuck", "StatefulSet/db") in found(result)


def test_a_restart_of_pods_with_zonal_volumes_is_proved_to_keep_its_spread():
    cluster = [node(f"n{n}", memory=f"{8_000_000 + n}Ki", labels={ZONE: "abc"[n % 3]}) for n in range(30)]
    rules = {"topologySpreadConstraints": [spread("db")], "affinity": apart("db")}
    cluster += [storage_class("fast", DISKS), workload("db", 3, "StatefulSet", claim_templates(), **rules)]
    result = checked(cluster, rules="rollout-stuck,rollout-skew")
    assert [(verdict.verdict, verdict.states) for verdict in result.verdicts] == [("proved absent", 0)] * 2


@pytest.mark.parametrize("plugin", UNKNOWN_PLUGINS, ids=lambda plugin: plugin.name)
def test_the_search_agrees_with_brute_force_under_a_plugin_that_the_proofs_do_not_know(plugin):
    kinds = Counter()
    for seed in SEEDS[: len(SEEDS) // 3]:
        try:
            kinds[compare_with_brute_force(seed, [plugin])] += 1
        except AssertionError as error:
            raise AssertionError(f"seed {seed}") from error
    assert kinds["luck"] + kinds["searched"] >= 3, kinds


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("plugin", [UserPlugin(OneOfEachSize()), OnePodPerNode()], ids=lambda plugin: plugin.name)
def test_an_unknown_filter_is_never_proved_harmless(plugin, seed):
    manifests = [workload("free", cpu="1"), workload("pinned", cpu="1", nodeSelector={HOSTNAME: "n0"})]
    result = checked(nodes(3), manifests, "tie-break", seed, [plugin])
    assert verdicts(result)["Deployment/pinned"] == "found"


def verdicts(result):
    return {verdict.workload: verdict.verdict for verdict in result.verdicts if verdict.rule == "tie-break"}


@pytest.mark.parametrize(
    "rules",
    [
        {},
        {"cpu": "3"},
        {"affinity": apart("web")},
        {"topologySpreadConstraints": [spread("web")]},
        {"topologySpreadConstraints": [spread("web"), spread("web", HOSTNAME)]},
    ],
)
def test_twenty_replicas_on_a_thousand_like_nodes_are_proved_safe(rules):
    result = checked(zoned("abcd", 250), [workload("web", 20, **rules)], "tie-break")
    assert verdicts(result) == {"Deployment/web": "proved absent"}
    assert result.verdicts[0].states < 100


def test_an_ordinary_change_on_unlike_nodes_needs_no_search():
    cluster = [node(f"n{n}", memory=f"{8_000_000 + n}Ki", labels={ZONE: "abc"[n % 3]}) for n in range(60)]
    manifests = [
        workload("web", 12, topologySpreadConstraints=[spread("web")]),
        workload("db", 3, affinity=apart("db")),
    ]
    result = checked(cluster, manifests, "tie-break")
    assert {(verdict.verdict, verdict.states) for verdict in result.verdicts} == {("proved absent", 0)}


@pytest.mark.parametrize("unlike", [0, 1])
def test_one_bad_tie_among_hundreds_is_found(unlike):
    cluster = [node(f"n{n}", cpu="2", memory=f"{8_000_000 + n * unlike}Ki") for n in range(400)]
    cluster[257]["metadata"]["labels"]["disk"] = "ssd"
    manifests = [workload("first", 5, cpu="1500m"), workload("second", cpu="1500m", nodeSelector={"disk": "ssd"})]
    result = checked(cluster, manifests, "tie-break", budget=200)
    assert found(result) == {("tie-break", "Deployment/second")}
    assert "n257" in result.findings[0].choices


def test_a_node_is_told_apart_by_a_pod_that_only_a_later_term_sees():
    cache = pod("cache", {"app": "cache"}, nodeName="n7", cpu="0") | {"status": {"phase": "Running"}}
    decoys = [pod(f"p{n}", nodeName=f"n{n}", cpu="0") | {"status": {"phase": "Running"}} for n in range(7)]
    near = {"podAffinity": apart("cache")["podAntiAffinity"]}
    manifests = [workload("first", cpu="3"), workload("second", cpu="3", affinity=near)]
    assert found(checked([*nodes(8), cache, *decoys], manifests, "tie-break")) == {("tie-break", "Deployment/second")}


def test_a_search_that_runs_out_does_not_claim_a_proof():
    constraints = [spread("web"), spread("web", HOSTNAME)]
    cluster = [node(f"n{n}", memory=f"{8_000_000 + n}Ki", labels={ZONE: "abc"[n % 3]}) for n in range(30)]
    result = checked(cluster, [workload("web", 9, topologySpreadConstraints=constraints)], "tie-break", budget=25)
    assert [(verdict.verdict, verdict.states) for verdict in result.verdicts] == [("not found within the budget", 25)]
