import pytest

from podplan.apiserver import eviction
from podplan.model.errors import ApiError
from tests import manifests as o
from tests.controllers.story import NOWHERE, Story

NODES = o.named_nodes("a1 a2")


def figures(story):
    status = story.get("pdb", "web")["status"]
    return tuple(status[name] for name in ("expectedPods", "desiredHealthy", "currentHealthy", "disruptionsAllowed"))


def verdict(story, pod):
    try:
        eviction.check(story.plane, pod)
    except ApiError as error:
        return error.code
    return "granted"


BARE = [o.pod(name, {"app": "web"}) for name in ("one", "two", "three")]


@pytest.mark.parametrize(
    ("workloads", "fields", "expected"),
    [
        ([o.deployment("web", 7)], {"minAvailable": "50%"}, (7, 4, 7, 3)),
        ([o.deployment("web", 7)], {"maxUnavailable": "30%"}, (7, 4, 7, 3)),
        ([o.deployment("web", 3, {"cpu": "3"})], {"maxUnavailable": 1}, (3, 2, 2, 0)),
        ([o.deployment("web", 1)], {"maxUnavailable": 5}, (1, 0, 1, 1)),
        ([o.deployment("web", 2), o.stateful_set("web", 3)], {"maxUnavailable": 1}, (5, 4, 5, 1)),
        ([o.deployment("other", 2)], {"minAvailable": 1, "selector": {}}, (2, 1, 2, 1)),
        ([o.deployment("web", 2)], {"minAvailable": 1, "selector": None}, (0, 1, 0, 0)),
        (BARE, {"minAvailable": 2}, (3, 2, 3, 1)),
        (BARE, {"maxUnavailable": 1}, (0, 0, 3, 0)),
        ([o.daemon_set("web")], {"minAvailable": 1}, (2, 1, 2, 1)),
    ],
)
def test_what_a_budget_counts(workloads, fields, expected):
    assert figures(Story(NODES, *workloads, o.budget("web", **fields))) == expected


@pytest.mark.parametrize("workload", [o.daemon_set("web"), o.job("web", parallelism=2)])
def test_an_owner_without_a_scale_allows_nothing(workload):
    story = Story(NODES, workload, o.budget("web", maxUnavailable=1))
    assert (verdict(story, story.pods()[0]), story.conditions("pdb", "web")) == (
        429,
        {"DisruptionAllowed": ("False", "SyncFailed")},
    )


def test_a_rollout_s_sets_count_as_one_deployment_and_pending_pods_may_go():
    story = Story(NODES, o.deployment("web", 4), o.budget("web", maxUnavailable=1)).do(f"patch deploy web {NOWHERE}")
    assert figures(story) == (4, 3, 3, 0)
    assert {pod.state: verdict(story, pod) for pod in story.pods()} == {"Running": 429, "Pending": "granted"}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"minAvailable": 1}, "granted"),
        ({"minAvailable": 2}, 429),
        ({"minAvailable": 2, "unhealthyPodEvictionPolicy": "AlwaysAllow"}, "granted"),
    ],
)
def test_an_unready_pod_goes_if_the_rest_are_enough(fields, expected):
    story = Story(NODES, o.deployment("web", 2), o.budget("web", **fields)).do("fail node a1", "wait 1m")
    assert {pod.node: verdict(story, pod) for pod in story.pods()} == {"a1": expected, "a2": 429}


def test_a_drain_goes_as_fast_as_replacements_get_ready():
    story = Story(NODES, startup_seconds=12).do("cordon a2")
    story.apply(o.deployment("web", 3), o.budget("web", maxUnavailable=1)).wait().do("uncordon a2")
    assert story.mark().do("drain a1").times("-") == [0, 15, 30]


def test_taints_and_deletions_pass_a_budget_by():
    story = Story(NODES, o.deployment("web", 2), o.budget("web", maxUnavailable=0))
    assert story.do("taint node a1 x:NoExecute").nodes() == "a2 a2"
    before = story.uids()
    assert not before & story.do("delete pods --all").uids()
