"""The search with gangs, held to brute force over every tie."""

import random
from collections import Counter

import pytest

from tests.check.scenarios import checked, found, random_change
from tests.check.test_search import SEEDS, compare_with_brute_force, verdicts
from tests.gangs import coscheduling_group, gang_job, join, volcano_group
from tests.manifests import HOSTNAME, node, nodes, workload


def random_gangs(seed):
    """A random change in which one or two of the workloads form a gang, which may need fewer or more than them all."""
    draw, (cluster, manifests) = random.Random(f"gangs {seed}"), random_change(seed)
    replicated = [each for each in manifests if each["kind"] != "DaemonSet"]
    members = draw.sample(replicated, min(len(replicated), draw.choice([1, 2, 2])))
    size = sum(each["spec"]["replicas"] for each in members)
    group_of = draw.choice([coscheduling_group, coscheduling_group, volcano_group])
    group = group_of("gang", max(size - draw.choice([0, 0, 0, 1]), 2))
    for each in members:
        join(each, group)
    for each in (*cluster, *manifests):  # a set that waits for each pod in turn could never start a gang
        if each["kind"] == "StatefulSet":
            each["spec"]["podManagementPolicy"] = "Parallel"
    return cluster, [group, *manifests]


def test_the_search_agrees_with_brute_force():
    kinds = Counter()
    for seed in SEEDS[: len(SEEDS) * 2 // 3]:
        try:
            kinds[compare_with_brute_force(seed, generate=random_gangs)] += 1
        except AssertionError as error:
            raise AssertionError(f"seed {seed}") from error
    print(kinds)
    assert min(kinds["bounded"], kinds["luck"], kinds["searched"]) >= 2, kinds


def test_a_tie_within_a_gang_can_keep_all_of_it_from_starting():
    group = coscheduling_group("mpi", 3)
    manifests = [group, gang_job(group, 2, "workers"), gang_job(group, 1, "launcher", nodeSelector={HOSTNAME: "n4"})]
    assert found(checked(nodes(8), manifests, "tie-break")) == {
        ("tie-break", f"Job/{n}") for n in ("workers", "launcher")
    }


def test_members_on_like_nodes_are_not_tried_in_every_order():
    group = coscheduling_group("train", 40)
    cluster = [*nodes(30), node("small", cpu="1")]
    result = checked(cluster, [group, gang_job(group, 40), workload("web", on="small")], "tie-break,unschedulable")
    assert found(result) == {("unschedulable", "Job/train")}
    assert verdicts(result)["Deployment/web"] == "proved absent"
    assert max(verdict.states for verdict in result.verdicts) < 100


@pytest.mark.parametrize("cpu", ["3", "1m"])  # the small members also tie with the nodes that they have taken
def test_the_nodes_that_members_have_taken_before_a_tie_are_told_apart(cpu):
    group = coscheduling_group("train", 3 if cpu == "1m" else 2)
    choosy = [workload(f"on-{name}", cpu="2", on=name) for name in ("n0", "n1")]
    change = nodes(4), [group, gang_job(group, group["spec"]["minMember"], cpu=cpu), *choosy]
    assert compare_with_brute_force(0, generate=lambda _: change) in ("luck", "searched", "bounded")
