"""Devices through the commands. Single verdicts are held to kube-scheduler by the recorded decisions."""

import json
import subprocess
import sys
from collections import Counter

import pytest

from podplan import Cluster, InputError
from podplan.readers.redaction import redact
from podplan.sandbox import saving
from podplan.scheduler.plugins.dynamicresources import search
from tests.devices import (
    DRIVER,
    claim_template,
    device_claim,
    device_class,
    first_available,
    gpus,
    model_is,
    own,
    request,
    resource_slice,
    shared,
    taint_rule,
)
from tests.manifests import job, listing, node, pod, quota, rolling, stored, workload

TAINTS = {"DRADeviceTaints": True}
RUNNING = {"status": {"phase": "Running"}}


def two_gpu_nodes(*more, models="a100 a100"):
    slices = [resource_slice(name, gpus(models)) for name in ("g0", "g1")]
    return listing(node("cpu"), node("g0"), node("g1"), device_class(), *slices, *more)


def train(replicas, template="one", **fields):
    return workload("train", replicas, resourceClaims=own(template), **fields)


def places(cluster, name="Deployment/train"):
    return Counter(each.node for each in cluster.pods(name) if each.state != "Terminating")


def held(cluster):
    return {
        (each.name, device.name): device.pods for each in cluster.nodes() for device in each.devices if device.claim
    }


def claims_in(cluster):
    return json.loads("\n".join(cluster.run("get resourceclaims -o json").output))["items"]


def details(cluster, name="Deployment/train"):
    explanation = cluster.why(name, fixes=False)[0]
    return {each.name: " ".join(reason.detail for reason in each.reasons) for each in explanation.nodes}


# Claims and their controller


def test_each_replica_gets_a_device_of_its_own_and_gives_it_back():
    cluster = Cluster(two_gpu_nodes()).apply(claim_template("one"), train(5))
    assert places(cluster) == {"g0": 2, "g1": 2, None: 1}
    running = {f"default/{each.name}" for each in cluster.pods(state="Running")}
    assert sorted(held(cluster).values()) == sorted([key] for key in running)
    assert sum("allocation" in claim["status"] for claim in claims_in(cluster)) == 4

    cluster.delete(f"pod/{cluster.pods(state='Running')[0].name}")
    assert places(cluster) == {"g0": 2, "g1": 2, None: 1}
    cluster.scale("deploy/train", 1)
    assert len(held(cluster)) == len(claims_in(cluster)) == 1


def test_a_shared_claim_keeps_its_pods_together_until_the_last_one_goes():
    cluster = Cluster(two_gpu_nodes()).apply(device_claim("team"), workload("train", 3, resourceClaims=shared("team")))
    [home] = places(cluster)
    assert [len(pods) for pods in held(cluster).values()] == [3]
    cluster.cordon(home)
    cluster.scale("deploy/train", 4)
    assert places(cluster) == {home: 3, None: 1}
    cluster.scale("deploy/train", 0)
    assert held(cluster) == {}
    cluster.scale("deploy/train", 2)
    assert places(cluster) == {({"g0", "g1"} - {home}).pop(): 2}


def test_a_claim_in_use_outlives_its_deletion():
    cluster = Cluster(two_gpu_nodes()).apply(device_claim("team"), pod("first", resourceClaims=shared("team")))
    cluster.run("delete resourceclaim team --wait=false")
    cluster.apply(pod("second", resourceClaims=shared("team")))
    assert 'resourceclaim "team" is being deleted' in cluster.pods("Pod/second")[0].message
    cluster.delete("pod/first")
    assert claims_in(cluster) == []


def test_an_allocation_that_nobody_uses_is_given_up_for_a_pod_that_cannot_reach_it():
    result = {"request": "gpu", "driver": DRIVER, "pool": "g0", "device": "gpu-0"}
    on_g0 = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["g0"]}]}]}
    idle = device_claim("team") | {"status": {"allocation": {"devices": {"results": [result]}, "nodeSelector": on_g0}}}
    cluster = Cluster(two_gpu_nodes(idle)).apply(pod("p", on="g1", resourceClaims=shared("team")))
    assert held(cluster) == {("g1", "gpu-0"): ["default/p"]}


def test_a_finished_pod_frees_its_device():
    hook = job("migrate", {"resourceClaims": own("all")})
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
    everything = claim_template("all", request(allocationMode="All"))
    cluster = Cluster(two_gpu_nodes(everything)).apply(hook, train(2, "all"))
    assert places(cluster) == {"g0": 1, "g1": 1}


def test_a_pod_waits_for_its_template_and_for_room_in_a_quota():
    cluster = Cluster(two_gpu_nodes()).apply(train(3), quota("gpus", {"gpu.deviceclass.resource.k8s.io/devices": "2"}))
    assert all('"one" not found' in each.message for each in cluster.pods())
    cluster.apply(claim_template("one"))
    [waiting] = cluster.pods(state="Pending")
    assert "exceeded quota: gpus" in waiting.message
    cluster.delete("quota/gpus")
    assert not cluster.pods(state="Pending")


def test_a_pod_that_names_its_node_starts_only_once_another_has_had_its_claim_allocated():
    direct = pod("direct", nodeName="g0", resourceClaims=shared("team"))
    cluster = Cluster(two_gpu_nodes()).apply(device_claim("team"), direct)
    assert cluster.pods()[0].state == "Pending"
    cluster.apply(pod("scheduled", on="g0", resourceClaims=shared("team")))
    assert [each.state for each in cluster.pods()] == ["Running", "Running"]


def test_a_device_that_several_nodes_reach_is_allocated_once():
    fabric = resource_slice("fabric", gpus("h100"), allNodes=True)
    cluster = Cluster(listing(node("a"), node("b"), device_class(), fabric)).apply(claim_template("one"), train(2))
    assert places(cluster)[None] == 1
    assert [device.shared for each in cluster.nodes() for device in each.devices] == [True, True]


def test_preemption_does_not_free_devices():
    cluster = Cluster(two_gpu_nodes()).apply(claim_template("one"), train(4))
    cluster.apply(pod("urgent", priorityClassName="system-cluster-critical", resourceClaims=own("one")))
    assert places(cluster, "Pod/urgent") == {None: 1}


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (claim_template("one", request(2)), "field is immutable"),
        (claim_template("two", request(-1)), "count: Invalid value: -1: must be greater than zero"),
        (claim_template("two", request(allocationMode="Every")), 'Unsupported value: "Every"'),
        (claim_template("two", {"name": "gpu"}), "exactly one of `exactly` or `firstAvailable`"),
        (claim_template("two", constraints=[{"matchAttribute": "numa"}]), "must include a domain"),
        (taint_rule("soft", "PreferNoSchedule"), 'spec.taint.effect: Unsupported value: "PreferNoSchedule"'),
    ],
)
def test_a_bad_object_is_refused(bad, words):
    with pytest.raises(InputError, match=words):
        Cluster(two_gpu_nodes(), feature_gates=TAINTS).apply(claim_template("one")).apply(bad)


# Versions and gates


@pytest.mark.parametrize(("version", "best"), [("1.34", ["g0", "g1"]), ("1.35", ["g1"])])
def test_from_1_35_an_earlier_subrequest_scores_higher(version, best):
    prefers = device_claim("c", first_available(request(where=model_is("h100")), request()))
    objects = [node("g0"), node("g1"), resource_slice("g0", gpus("l4")), resource_slice("g1", gpus("h100"))]
    cluster = Cluster(listing(*objects, device_class(), prefers), kube_version=version)
    [explanation] = cluster.apply(pod("p", resourceClaims=shared("c"))).why("p")
    assert explanation.best == best
    if version == "1.35":  # 8 and 7, scaled to 100 and 87, with a weight of 2
        assert [each.scores["DynamicResources"] for each in explanation.nodes] == [174, 200]


@pytest.mark.parametrize(("version", "home"), [("1.34", "g0"), ("1.35", None)])
def test_from_1_35_an_incomplete_pool_is_not_used(version, home):
    dump = listing(node("g0"), device_class(), resource_slice("g0", gpus("l4"), slices=2))
    assert places(Cluster(dump, kube_version=version).apply(claim_template("one"), train(1))) == {home: 1}


def test_from_1_35_a_pools_slices_share_counters():
    def part(name, size):
        return {"name": name, "consumesCounters": [{"counterSet": "card", "counters": {"memory": {"value": size}}}]}

    counters = resource_slice("g0", [], "counters", slices=2)
    counters["spec"]["sharedCounters"] = [{"name": "card", "counters": {"memory": {"value": "40Gi"}}}]
    parts = resource_slice("g0", [part("a", "20Gi"), part("whole", "40Gi"), part("b", "20Gi")], slices=2)
    cluster = Cluster(listing(node("g0"), device_class(), counters, parts), kube_version="1.36")
    cluster.apply(claim_template("one"), train(3))
    assert set(held(cluster)) == {("g0", "a"), ("g0", "b")}
    assert "whole is short of memory in card" in details(cluster)["g0"]


def test_from_1_36_claims_share_a_devices_capacity_in_steps_that_its_policy_allows():
    policy = {"default": "1G", "validRange": {"min": "1G", "step": "2G", "max": "7G"}}
    nic = gpus("nic", allowMultipleAllocations=True, capacity={"bandwidth": {"value": "10G", "requestPolicy": policy}})
    cluster = Cluster(listing(node("g0"), device_class(), resource_slice("g0", nic)), kube_version="1.36")
    templates = [claim_template(f"{n}g", request(capacity={"requests": {"bandwidth": f"{n}G"}})) for n in (2, 8)]
    cluster.apply(*templates, train(4, "2g"), pod("greedy", resourceClaims=own("8g")))
    assert places(cluster) == {"g0": 3, None: 1}  # 2G is rounded up to 3G
    assert "gpu-0 is held by default/train-" in details(cluster)["g0"]
    assert "gpu-0 is unable to give bandwidth 8G" in details(cluster, "greedy")["g0"]
    cluster.apply(claim_template("one"), workload("small", 2, resourceClaims=own("one")))
    assert places(cluster, "Deployment/small") == {"g0": 1, None: 1}
    assert len(held(cluster)["g0", "gpu-0"]) == 4


def test_a_class_backs_an_extended_resource_where_no_plugin_provides_it():
    backing = device_class(extendedResourceName="example.com/gpu")
    objects = [node("plugin", **{"example.com/gpu": "1"}), node("g0"), resource_slice("g0", gpus("l4 l4")), node("cpu")]
    wants = workload("train", 4)
    wants["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {"example.com/gpu": "1"}
    cluster = Cluster(listing(*objects, backing), kube_version="1.36").apply(wants)
    assert places(cluster) == {"plugin": 1, "g0": 2, None: 1}
    cluster.scale("deploy/train", 0)
    assert held(cluster) == {}
    assert claims_in(cluster) == []


def test_the_beta_forms_of_1_32_are_read():
    beta = {"apiVersion": "resource.k8s.io/v1beta1"}
    devices = [{"name": each.pop("name"), "basic": each} for each in gpus("l4 h100")]
    template = claim_template("one", {"name": "gpu"} | request(where=model_is("h100"))["exactly"])
    dump = listing(node("g0"), device_class() | beta, resource_slice("g0", devices) | beta, template | beta)
    assert set(held(Cluster(dump, kube_version="1.32").apply(train(2)))) == {("g0", "gpu-1")}


@pytest.mark.parametrize(("version", "lasts"), [("1.34", 0), ("1.35", 60)])
def test_a_no_execute_taint_evicts_and_from_1_35_a_toleration_delays_that(version, lasts):
    gates = TAINTS | ({"DRADeviceTaintRules": True} if lasts else {})
    patient = claim_template(
        "one", request(tolerations=[{"key": "hot", "effect": "NoExecute", "tolerationSeconds": 60}])
    )
    cluster = Cluster(two_gpu_nodes(), kube_version=version, feature_gates=gates)
    cluster.apply(patient, pod("p", on="g0", resourceClaims=own("one")), pod("q", on="g1", resourceClaims=own("one")))
    cluster.wait("1h")
    cluster.apply(taint_rule("hot", "NoExecute", pool="g0"))
    if lasts:
        cluster.wait(f"{lasts - 5}s")
        assert len(cluster.pods()) == 2
        cluster.wait("10s")
    assert [each.name for each in cluster.pods()] == ["q"]


@pytest.mark.parametrize(("version", "running"), [("1.34", []), ("1.35", ["p"])])
def test_a_rule_with_no_selector_taints_every_device_and_from_1_35_evicts_no_pod(version, running):
    gates = TAINTS | ({"DRADeviceTaintRules": True} if running else {})
    cluster = Cluster(two_gpu_nodes(), kube_version=version, feature_gates=gates)
    cluster.apply(claim_template("one"), pod("p", resourceClaims=own("one")))
    rule = taint_rule("hot", "NoExecute")
    del rule["spec"]["deviceSelector"]
    cluster.apply(rule, pod("later", resourceClaims=own("one")))
    assert [each.name for each in cluster.pods() if each.node] == running


# Explanations and fixes


def test_why_says_what_rules_out_each_device_and_who_holds_the_rest():
    devices = gpus("l4 a100 a100 a100")
    devices[1]["taints"] = [{"key": "hot", "effect": "NoSchedule"}]
    cluster = Cluster(listing(node("cpu"), node("g0"), device_class(), resource_slice("g0", devices)))
    cluster.apply(device_claim("c", request(where=model_is("a100"))), pod("holder", resourceClaims=shared("c")))
    cluster.apply(claim_template("two", request(2, model_is("a100"))), train(1, "two"))
    assert details(cluster) == {
        "cpu": "claim gpu asks for 2 devices of class gpu: the node has none",
        "g0": f"claim gpu asks for 2 devices of class gpu: gpu-0 is not selected by `{model_is('a100')}` (model: l4); "
        "gpu-1 is tainted hot:NoSchedule, which the request does not tolerate; "
        "gpu-2 is held by default/holder; only gpu-3 is free",
    }
    assert cluster.why("Deployment/train")[0].cause.startswith("on g0, which comes nearest, claim gpu asks")


def test_a_selector_that_selects_nothing_is_explained_on_a_node_that_has_devices():
    cluster = Cluster(two_gpu_nodes()).apply(claim_template("one", request(where=model_is("h100"))), train(1))
    cause = cluster.why("Deployment/train")[0].cause
    assert cause.startswith("on g0, which comes nearest")
    assert cause.endswith(f"gpu-0, gpu-1 are not selected by `{model_is('h100')}` (model: a100)")


def test_the_fix_for_an_unknown_class_is_a_similar_one_that_has_devices():
    classes = device_class("gpu.example.com"), device_class("mig.example.com", "false")
    wrong = claim_template("one", request(deviceClassName="example.com-gpu"))
    [fix] = Cluster(two_gpu_nodes(*classes)).apply(wrong, train(1)).why("Deployment/train")[0].fixes
    assert fix.summary.startswith("ask for the class gpu.example.com")


@pytest.mark.parametrize(("tainted", "findings"), [(("g0", "g1"), 0), (("g0",), 1)])
def test_a_claim_keeps_a_workload_in_the_pool_that_alone_has_devices(tainted, findings):
    cluster = Cluster(two_gpu_nodes())
    for name in tainted:
        assert cluster.run(f"taint node {name} gpu:NoSchedule").ok
    change = listing(claim_template("one"), train(1, tolerations=[{"key": "gpu", "operator": "Exists"}]))
    assert len(cluster.check(change, rules=["dedicated-node"], fixes=False).findings) == findings


def test_why_names_the_constraint():
    alike = claim_template("two", request(2), constraints=[{"matchAttribute": f"{DRIVER}/model"}])
    cluster = Cluster(two_gpu_nodes(models="l4 h100")).apply(alike, train(1, "two"))
    assert details(cluster)["g0"] == (
        f"claim gpu needs the same {DRIVER}/model on its devices, and the free ones have l4 on gpu-0; h100 on gpu-1"
    )


def test_a_selector_that_fails_on_one_node_is_the_cause_although_another_would_do():
    objects = [node("g0"), node("g1"), resource_slice("g0", [{"name": "bare"}]), resource_slice("g1", gpus("l4"))]
    cluster = Cluster(listing(*objects, device_class())).apply(
        claim_template("one", request(where=model_is("l4"))), train(1)
    )
    [explanation] = cluster.why("Deployment/train")
    assert explanation.cause.startswith("an error on one node keeps these pods off all")
    assert explanation.message.endswith("selector #0: CEL runtime error: no such key: model")
    assert cluster.capacity("Deployment/train").fits == 0


def test_a_running_pod_is_judged_with_its_own_device_free():
    cluster = Cluster(two_gpu_nodes(models="l4")).apply(claim_template("one"), train(1))
    assert cluster.why("Deployment/train")[0].best == ["g0", "g1"]


@pytest.mark.parametrize(
    ("manifests", "summaries"),
    [
        ([claim_template("one", request(3))], ["ask for 2 devices, in a copy of ResourceClaimTemplate one"]),
        ([claim_template("one", request(deviceClassName="gpus"))], ["ask for the class gpu, in a copy of"]),
        (
            [taint_rule("hot", "NoSchedule", driver=DRIVER), claim_template("one")],
            ["tolerate the device taint hot:NoSchedule", "delete the DeviceTaintRule hot"],
        ),
    ],
)
def test_the_fixes_change_the_claim_or_the_rule_and_work(manifests, summaries):
    cluster = Cluster(two_gpu_nodes(), feature_gates=TAINTS).apply(*manifests, train(2))
    fixes = cluster.why("Deployment/train")[0].fixes
    assert [fix.summary[: len(start)] for fix, start in zip(fixes, summaries, strict=True)] == summaries
    for fix in fixes:
        fixed = cluster.fork()
        assert all(fixed.run(step).ok for step in fix.steps)
        assert None not in places(fixed)


def test_a_rollout_that_has_no_spare_device_is_found_and_fixed():
    strategy = {"strategy": rolling(maxSurge=1, maxUnavailable=0)}
    cluster = Cluster(two_gpu_nodes()).apply(claim_template("one"), train(4, settings=strategy))
    cluster.set_image("deploy/train", "app:2")
    assert cluster.why("Deployment/train")[0].fixes[0].summary == "set maxUnavailable: 1"


# Capacity and new nodes


def test_capacity_counts_devices_and_copies_a_node_that_has_them():
    cluster = Cluster(two_gpu_nodes()).apply(claim_template("one"), train(1))
    found = cluster.capacity("Deployment/train", replicas=9)
    assert (found.fits, found.nodes) == (4, {"g0": 2, "g1": 2})
    assert [(each.count, each.like) for each in found.add] == [(3, "g0")]


def test_capacity_keeps_the_replicas_of_a_shared_claim_on_one_node():
    cluster = Cluster(two_gpu_nodes())
    cluster.apply(device_claim("team"), workload("train", 0, cpu="1", resourceClaims=shared("team")))
    assert cluster.capacity("Deployment/train").fits == 4


def test_an_autoscaled_copy_of_a_node_has_its_devices():
    pooled = node("g0", labels={"eks.amazonaws.com/nodegroup": "gpus"})
    cluster = Cluster(listing(pooled, device_class(), resource_slice("g0", gpus("l4 l4"))), grow={"gpus": 5})
    cluster.apply(claim_template("one"), train(5)).wait("10m")
    assert sorted(places(cluster).values()) == [1, 2, 2]
    assert len(cluster.nodes()) == 3
    assert len(held(cluster)) == 5


# Snapshots and saved sandboxes


def test_a_saved_sandbox_and_a_snapshot_keep_who_holds_what():
    cluster = Cluster(two_gpu_nodes(models="l4 a100")).apply(
        claim_template("one", request(where=model_is("l4"))), train(3)
    )
    saved = json.loads(b"".join(saving.lines_of(cluster._plane)))["items"]
    for objects in (saved, [obj if obj["kind"] == "Inventory" else redact(obj, b"key") for obj in saved]):
        reopened = Cluster(listing(*objects))
        assert held(reopened) == held(cluster)
        assert places(reopened) == {"g0": 1, "g1": 1, None: 1}
        assert not [warning for warning in reopened.warnings if "device" in warning]


# Partial dumps, and limits


def test_without_slices_a_new_pod_is_placed_with_a_warning_and_a_waiting_one_stays():
    message = "0/1 nodes are available: 1 cannot allocate all claims. still not schedulable, preemption: none."
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    waiting = stored(pod("waiting", resourceClaims=own("one"))) | {"status": {"conditions": [condition]}}
    cluster = Cluster(listing(node("g0"), waiting)).apply(device_class(), claim_template("one"), train(1))
    assert {each.name[:5]: each.state for each in cluster.pods()} == {"waiti": "Pending", "train": "Running"}
    assert any("no ResourceSlices, so these pods are placed as if" in warning for warning in cluster.warnings)
    assert "resourceslices" in cluster.why("waiting")[0].cause


def test_without_claims_a_running_pod_is_taken_to_hold_what_its_template_asks():
    holder = pod("holder", nodeName="g0", resourceClaims=own("one")) | RUNNING
    cluster = Cluster(two_gpu_nodes(claim_template("one"), holder)).apply(train(4))
    assert places(cluster) == {"g0": 1, "g1": 2, None: 1}
    assert any("does not show which devices" in warning for warning in cluster.warnings)


def test_a_search_past_its_budget_says_so(monkeypatch):
    monkeypatch.setattr(search, "MAX_STEPS", 3)
    cluster = Cluster(two_gpu_nodes(models="l4 " * 8)).apply(claim_template("four", request(4)), train(1, "four"))
    assert "2 timed out trying to allocate devices" in cluster.pods()[0].message
    assert any("search for these pods' devices was stopped" in warning for warning in cluster.warnings)


def test_like_devices_are_not_tried_in_every_combination():
    too_many = claim_template("many", request(15, name="a"), request(16, name="b"))
    cluster = Cluster(two_gpu_nodes(models="l4 " * 30)).apply(too_many, train(1, "many"))
    assert "3 cannot allocate all claims" in cluster.pods()[0].message


def test_a_selector_that_cannot_be_compiled_is_an_error_and_no_guess():
    with pytest.raises(InputError, match=r"cannot compile the device selector `device.driver.shout\(\)`"):
        Cluster(two_gpu_nodes()).apply(claim_template("one", request(where="device.driver.shout()")), train(1))


def test_an_operator_between_quantities_is_an_error_that_names_the_methods():
    template = claim_template("one", request(where=f"device.capacity['{DRIVER}'].memory >= quantity('1Gi')"))
    with pytest.raises(InputError, match="have no < or >: use compareTo"):
        Cluster(two_gpu_nodes()).apply(template, train(1))


@pytest.mark.parametrize(("selector", "code"), [(None, 0), (model_is("a100"), 2)])
def test_without_the_extra_only_an_answer_that_needs_a_selector_fails(tmp_path, selector, code):
    (tmp_path / "cluster.json").write_text(json.dumps(two_gpu_nodes(claim_template("one", request(where=selector)))))
    program = "import sys; sys.modules['cel_expr_python'] = None; from podplan.__main__ import main; main()"
    command = [sys.executable, "-c", program, "place", "-c", tmp_path / "cluster.json", "-f", "-"]
    done = subprocess.run(command, input=json.dumps(train(1)), capture_output=True, text=True, check=False)
    assert (done.returncode, "pip install 'cel-expr-python" in done.stderr) == (code, bool(code))


def test_a_cluster_without_devices_imports_neither_cel_nor_the_allocator():
    program = f"import sys, podplan; podplan.Cluster().apply({workload('web', 2)}).nodes(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert [word for word in ("cel_expr", "device_selectors", "device_pools", ".allocator") if word in modules] == []
