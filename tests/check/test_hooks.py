"""Helm's hooks, as its Chart Hooks page describes them."""

import pytest

from podplan import Cluster
from podplan.analysis.what_if import Scenario, what_if
from tests.check.scenarios import as_hook, checked, found, opened, with_image
from tests.manifests import job, listing, manifest, node, nodes, pod, priority_class, workload

WEB, HOOK = workload("web", 2, cpu="3"), ("unschedulable", "Job/migrate")
RULES = "unschedulable,tie-break"


def migrate(events, spec=None, fields=None, **annotations):
    return as_hook(job("migrate", spec or {"cpu": "3"}, **fields or {}), events, **annotations)


@pytest.mark.parametrize(
    ("events", "installed", "runs"),
    [
        ("pre-install", False, True),
        ("post-install", False, True),
        ("pre-upgrade,post-upgrade", False, False),
        ("pre-install,post-install", True, False),
        ("pre-install, Pre-Upgrade", True, True),
        ("post-upgrade", True, True),
        ("pre-delete,post-delete,pre-rollback,post-rollback,test", True, False),
    ],
)
def test_only_the_hooks_of_the_install_or_upgrade_run(events, installed, runs):
    cluster = [*nodes(2), WEB] if installed else nodes(2)
    assert (HOOK in found(checked(cluster, [WEB, migrate(events, {"cpu": "9"})], RULES))) == runs


@pytest.mark.parametrize(("event", "findings"), [("pre-install", set()), ("post-install", {HOOK})])
def test_only_a_later_hook_needs_room_beside_the_release(event, findings):
    assert found(checked(nodes(2), [migrate(event), WEB], RULES)) == findings


def test_hooks_and_their_pods_take_turns():
    many = migrate("pre-install", fields={"parallelism": 3, "completions": 5})
    bare = as_hook(pod("seed", cpu="3", restartPolicy="Never"), "pre-install")
    assert not checked(nodes(2), [many, bare, WEB], RULES).findings


@pytest.mark.parametrize(("weight", "findings"), [(-1, set()), (1, {HOOK})])
def test_a_hook_has_only_what_lighter_hooks_have_made(weight, findings):
    needed = as_hook(priority_class("high", 100), "pre-install", weight=weight)
    assert found(checked(nodes(2), [migrate("pre-install", {"priorityClassName": "high"}), needed], RULES)) == findings


@pytest.mark.parametrize(("name", "findings"), [("high", set()), ("migrate", set()), ("urgent", {HOOK})])
def test_hooks_of_one_weight_run_by_name_and_only_then_by_kind(name, findings):
    needed = as_hook(priority_class(name, 100), "pre-install")
    assert found(checked(nodes(2), [migrate("pre-install", {"priorityClassName": name}), needed], RULES)) == findings


def test_a_hook_fails_if_only_the_release_would_make_room_for_it():
    cluster, manifests = [*nodes(2), WEB], [workload("web", 1, cpu="3"), migrate("pre-upgrade")]
    assert found(checked(cluster, manifests, RULES)) == {HOOK}
    plane, read = opened(cluster, manifests)
    assert not what_if(plane, Scenario(manifests=read)).ok


@pytest.mark.parametrize(("policy", "findings"), [("before-hook-creation", set()), ("hook-succeeded", {HOOK})])
def test_the_last_run_is_replaced_if_the_policy_allows(policy, findings):
    hook = migrate("pre-install", delete_policy=policy)
    assert found(checked([*nodes(1), hook], [with_image(hook, "app:2")], RULES)) == findings


@pytest.mark.parametrize(("policy", "states"), [("hook-failed", ["Succeeded"]), ("hook-succeeded", [])])
def test_a_hook_is_kept_unless_its_policy_deletes_it(policy, states):
    cluster = Cluster(listing(*nodes(1))).apply(migrate("pre-install", delete_policy=policy))
    assert [one.state for one in cluster.pods()] == states


def test_a_hook_that_its_node_rejects_is_not_deleted_as_succeeded():
    hook = as_hook(pod("seed", cpu="9", nodeName="n0"), "pre-install", delete_policy="hook-succeeded")
    assert found(checked(nodes(1), [hook], RULES)) == {("unschedulable", "Pod/seed")}


def test_a_hook_for_another_scheduler_is_reported_as_skipped():
    hook = migrate("pre-install", {"schedulerName": "other"}, delete_policy="hook-succeeded")
    result = checked(nodes(2), [hook, WEB], RULES)
    assert (result.findings, [one.workload for one in result.skipped]) == ([], ["Job/migrate"])


def test_a_hook_with_a_generated_name_finishes():
    hook = migrate("pre-install")
    hook["metadata"]["generateName"] = hook["metadata"].pop("name")
    assert not checked(nodes(2), [hook, WEB], RULES).findings


def test_a_hook_waits_for_the_autoscaler():
    group = manifest("podplan.dev/v1", "NodeGroup", "general", spec={"count": 1, "max": 3, "cpu": 4, "memory": "8Gi"})
    assert not checked([group], [workload("web", cpu="3"), migrate("post-install")], RULES).findings


def test_a_hook_that_fits_needs_no_search():
    cluster = [node(f"n{n}", memory=f"{8_000_000 + n}Ki") for n in range(40)]
    result = checked(cluster, [migrate("pre-install"), workload("web", 8)], "tie-break")
    assert {(verdict.verdict, verdict.states) for verdict in result.verdicts} == {("proved absent", 0)}


def test_a_failure_that_only_the_search_finds_quotes_the_message_at_which_helm_gives_up():
    def with_memory(document, memory):
        document["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["memory"] = memory
        return document

    # If web takes node a, migrate lacks cpu there at first. Once late is placed there, it lacks memory too.
    cluster = [node("a"), node("b"), priority_class("low", -10), priority_class("high", 10)]
    web, late = {"cpu": "2", "priorityClassName": "high"}, {"on": "a", "priorityClassName": "low"}
    manifests = [
        as_hook(workload("web", 1, **web), "pre-install", weight=1),
        as_hook(with_memory(workload("late", 1, **late), "4Gi"), "pre-install", weight=2),
        with_memory(migrate("pre-install", {"cpu": "3", "on": "a"}, weight=3), "6Gi"),
        workload("web", 0, **web),
        workload("late", 0, **late),
    ]
    (finding,) = checked(cluster, manifests, RULES).findings
    assert finding.message.startswith("if ties put Deployment/web on a")
    assert "1 Insufficient cpu, 1 Insufficient memory" in finding.message
