"""Sidecars, custom owners, autoscalers' minimums, clouds and timing."""

from copy import deepcopy

import pytest

from podplan.analysis import change
from podplan.analysis.summary import summarize_cluster
from podplan.cluster.rendering import render
from podplan.model.errors import LimitError
from podplan.model.policies import PodDisruptionBudget
from podplan.model.requests import requests_of
from podplan.model.view import AssumptionName
from podplan.readers.manifests import read_manifests
from podplan.simulator import clock
from tests.manifests import listing, node, pod, workload
from tests.production.dumps import SIDECAR, play, pods_of, running

NODES = [node(name, labels={"tier": "mesh"}) for name in ("a", "b", "c")]
ROLLOUT = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}


def inject(spec):
    spec["containers"].append(deepcopy(SIDECAR))


def cpus(plane, name):
    return [requests_of(each.spec)["cpu"] for each in pods_of(plane, name)]


def without(guess):
    return {"without": frozenset({guess})}


def test_a_replacement_gets_what_admission_gave_the_pod():
    def admit(spec):
        inject(spec)
        spec["containers"][0]["resources"]["requests"]["cpu"] = "250m"
        spec |= {"nodeSelector": {"tier": "mesh"}, "tolerations": [{"key": "mesh", "operator": "Exists"}]}

    dump = [*NODES, *running("web", ["a"], admit=admit)]
    plane = play(dump, "drain a")
    [new] = pods_of(plane, "web")
    assert (cpus(plane, "web"), new.spec.node_selector, new.spec.tolerations[0].key) == (
        [750],
        {"tier": "mesh"},
        "mesh",
    )
    assert any(line.endswith("[additions]") for line in summarize_cluster(plane).assumptions)
    assert cpus(play(dump, "drain a", **without(AssumptionName.ADDITIONS)), "web") == [100]
    assert cpus(play(dump, workload("web", 1, cpu="1")), "web") == [1500]


@pytest.mark.parametrize("pods_only", [False, True])
def test_a_new_workload_borrows_the_sidecar_that_its_namespace_has_in_common(pods_only):
    def dump(*second):
        found = [*running("web", ["a"], admit=inject), *running("api", ["b"], admit=second[0])]
        return [*NODES, *(obj for obj in found if obj["kind"] == "Pod" or not pods_only)]

    opted_out = workload("plain")
    opted_out["spec"]["template"]["metadata"]["annotations"] = {"sidecar.istio.io/inject": "false"}
    plane = play(dump(inject), listing(workload("new"), pod("bare"), opted_out))
    assert [cpus(plane, name) for name in ("new", "bare", "plain")] == [[600], [600], [100]]
    assert cpus(play(dump(lambda _: None), workload("new")), "new") == [100]


def test_a_manifest_over_an_inferred_owner_keeps_its_sidecar():
    dump = [*NODES, *(obj for obj in running("web", ["a"], admit=inject) if obj["kind"] == "Pod")]
    assert [each.name for each in pods_of(play(dump, workload("web")), "web")] == ["web-abc-0"]
    assert cpus(play(dump, workload("web", cpu="1")), "web") == [1500]


def test_a_new_rollout_is_placed_scaled_and_updated():
    first, second = (workload("shop", count, cpu=cpu) | ROLLOUT for count, cpu in ((3, "100m"), (4, "200m")))
    assert cpus(play(NODES, first), "shop") == [100] * 3
    assert cpus(play(NODES, first, second), "shop") == [200] * 4
    assert cpus(play(NODES, first, **without(AssumptionName.CUSTOM_OWNERS)), "shop") == []


def test_a_rollout_is_listed_as_an_assumption_only_if_something_happens_to_it():
    dump = [*NODES, *running("shop", ["a", "b"], parent=ROLLOUT)]
    assert "custom-owners" not in summarize_cluster(play(dump, workload("web"))).optional
    assert "custom-owners" in summarize_cluster(play(dump, workload("shop", 2, cpu="1") | ROLLOUT)).optional
    assert "custom-owners" in summarize_cluster(play(dump, "drain a")).optional


def test_a_workload_ref_lends_its_template():
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "base"}
    rollout = ROLLOUT | {"metadata": {"name": "shop"}, "spec": {"replicas": 2, "workloadRef": reference}}
    assert cpus(play(NODES, rollout, workload("base", 0, cpu="300m")), "shop") == [300] * 2


def test_a_rollout_of_the_dump_rests_is_replaced_and_counts_for_its_budget():
    spec = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "shop"}}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "shop"}, "spec": spec}
    dump = [*NODES, budget, *running("shop", ["a", "b"], parent=ROLLOUT)]
    assert [each.name for each in pods_of(play(dump, workload("shop", 2) | ROLLOUT), "shop")] == [
        "shop-abc-0",
        "shop-abc-1",
    ]
    assert cpus(play(dump, workload("shop", 3, cpu="1") | ROLLOUT), "shop") == [1000] * 3
    plane = play(dump, "drain a")
    assert {each.node for each in pods_of(plane, "shop")} == {"b", "c"}
    status = plane.get(PodDisruptionBudget, "default", "shop").status
    assert (status.expected_pods, status.disruptions_allowed) == (2, 1)


@pytest.mark.parametrize(
    ("replicas", "assumptions", "expected"), [(None, {}, 3), (1, {}, 3), (None, without(AssumptionName.HPA_MINIMUM), 1)]
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_workload_with_no_replicas_starts_at_its_autoscalers_minimum(replicas, assumptions, expected, order):
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "minReplicas": 3,
        "maxReplicas": 9,
    }
    scaler = {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "web"},
        "spec": spec,
    }
    assert (
        len(pods_of(play(NODES, listing(*[workload("web", replicas), scaler][::order]), **assumptions), "web"))
        == expected
    )


@pytest.mark.parametrize(
    ("version", "assumptions", "runs"),
    [
        ("v1.33.5-eks-113cf36", {}, True),
        ("v1.33.5-gke.1080000", {}, True),
        ("v1.33.5", {}, False),
        ("v1.33.5", {"extended_resource_toleration": True}, True),
        ("v1.33.5-eks-113cf36", without(AssumptionName.EXTENDED_RESOURCE_TOLERATION), False),
    ],
)
def test_the_clouds_let_a_gpu_pod_tolerate_the_gpu_taint(version, assumptions, runs):
    machine = node("gpu", taints=[{"key": "nvidia.com/gpu", "effect": "NoSchedule"}], **{"nvidia.com/gpu": "1"})
    machine["status"]["nodeInfo"] = {"kubeletVersion": version}
    trainer = pod("train")
    trainer["spec"]["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": 1}
    assert bool(pods_of(play([machine], trainer, **assumptions), "train")[0].node) == runs


def test_gkes_scheduler_packs():
    dump, name = [*NODES, pod("first", cpu="1", nodeName="b")], "gke.io/optimize-utilization-scheduler"
    assert pods_of(play(dump, pod("p", schedulerName=name)), "p")[0].node == "b"
    assert pods_of(play(dump, pod("p")), "p")[0].node != "b"
    assert pods_of(play(dump, pod("p", schedulerName=name), **without(AssumptionName.GKE_SCHEDULER)), "p")[0].node == ""


@pytest.mark.parametrize(
    ("assumptions", "seconds"), [({}, 40), ({"startup_seconds": 5}, 5), (without(AssumptionName.TIMING), 0)]
)
def test_a_replacement_takes_as_long_as_the_dumps_pods_did(assumptions, seconds):
    [new] = pods_of(play([*NODES, *running("web", ["a"], ready_after=40)], "drain a", **assumptions), "web")
    assert new.status.ready
    assert (new.status.ready_changed_at - new.status.scheduled_at).total_seconds() == seconds


@pytest.mark.parametrize("step", ["drain a", "set image deploy/web app=app:2"])
def test_a_dump_with_replica_sets_but_no_deployments_keeps_its_sidecars(step):
    """The sets' templates are real, so their pods have yet to be admitted: 100m, and the sidecar's 500m."""
    dump = [*NODES, *(obj for obj in running("web", ["a"], admit=inject) if obj["kind"] != "Deployment")]
    [new] = pods_of(play(dump, step), "web")
    assert (new.name != "web-abc-0", requests_of(new.spec)["cpu"]) == (True, 600)


def test_an_unchanged_manifest_does_not_roll_out_a_restarted_set_whose_deployment_the_dump_lacks():
    _, member, old = running("web", ["a"])
    member["spec"]["template"]["metadata"]["annotations"] = {
        "kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"
    }
    assert [each.name for each in pods_of(play([*NODES, member, old], workload("web", 1)), "web")] == ["web-abc-0"]


@pytest.mark.parametrize("word", ["ro", "rollout", "rollouts.argoproj.io"])
def test_a_step_names_a_rollout_without_its_definition(word):
    assert cpus(play(NODES, workload("shop", 1) | ROLLOUT, f"scale {word}/shop --replicas=3"), "shop") == [100] * 3


def test_an_autoscalers_minimum_is_held_to_the_limit_on_replicas():
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 300_000, "maxReplicas": 300_000}
    scaler = {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "web"},
        "spec": spec,
    }
    with pytest.raises(LimitError, match="HorizontalPodAutoscaler/web asks for too many replicas"):
        play(NODES, scaler, workload("web", None))


def test_a_rollout_that_podplan_began_goes_on_after_a_reload():
    first, second = (workload("shop", 3, cpu=cpu) | ROLLOUT for cpu in ("100m", "200m"))
    plane = play(NODES, first, startup_seconds=10)
    change.apply(plane, read_manifests([second], plane.warnings), None)
    clock.run_until(plane, plane.after(15))
    assert set(cpus(plane, "shop")) == {100, 200}
    saved = [render(plane, obj) for obj in plane.store.all_objects()]
    for obj in saved:
        if obj["kind"] == "Pod":
            obj["status"] |= {"conditions": [{"type": "Ready", "status": "True"}]}
    assert cpus(play(saved), "shop") == [200] * 3
