"""What fixes may and may not do, whatever the obstacle."""

import json
import shlex

import pytest

from podplan import Cluster, InputError
from podplan.analysis.fixes import TrialResult, fixes_for, search
from podplan.analysis.fixes.patches import strategic_merge_patch
from podplan.cluster.store import Ref
from podplan.model.pods import Pod
from tests.analysis.pending_cases import cluster_of, dump_of, run, stuck
from tests.manifests import HOSTNAME, ZONE, apart, listing, node, pod, pod_spec, spread, workload

WEB = Ref("Deployment.apps", "default", "web")


def advice_for(plane):
    return fixes_for(plane, next(pod for pod in plane.all(Pod) if not pod.node))


def summaries(*objects):
    return [fix.summary for fix in advice_for(cluster_of(*objects)).fixes]


def tainted(name, key, **fields):
    return node(name, taints=[{"key": key, "effect": "NoSchedule"}], **fields)


def test_tolerating_the_control_plane_never_leads():
    advice = advice_for(cluster_of(tainted("only", "node-role.kubernetes.io/control-plane"), workload("web")))
    assert advice.fixes == []
    assert "the control plane is not for this" in advice.tried[0].result


@pytest.mark.parametrize("key", ["ToBeDeletedByClusterAutoscaler", "node.cilium.io/agent-not-ready"])
def test_a_taint_of_a_sick_or_leaving_node_is_never_tolerated(key):
    advice = advice_for(cluster_of(tainted("sick", key), workload("web")))
    assert not any("tolerate" in found.summary for found in (*advice.fixes, *advice.tried))
    assert advice.cause.startswith("sick is out of service")


def test_a_priority_that_leaves_a_neighbour_pending_is_no_fix():
    advice = advice_for(cluster_of(node("only"), workload("first", cpu="4"), workload("web", cpu="1")))
    assert [fix.summary for fix in advice.fixes] == ["add 1 node like only"]
    assert advice.fixes[0].steps == []
    assert [attempt.result for attempt in advice.tried] == ["it leaves 1 pod of Deployment/first Pending"]


def test_an_architecture_is_not_taken_for_a_misspelling():
    amd = node("amd", labels={"kubernetes.io/arch": "amd64"})
    assert summaries(amd, workload("web", nodeSelector={"kubernetes.io/arch": "arm64"})) == []


def test_a_job_is_not_patched():
    template = {"spec": pod_spec(restartPolicy="Never")}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": {"template": template}}
    assert summaries(tainted("batch", "pool"), job) == ["take the taint pool:NoSchedule off batch"]


def test_a_bare_replica_set_has_its_pending_pods_deleted():
    found = summaries(node("a"), workload("web", 2, "ReplicaSet", cpu="5"))
    assert found == ["request cpu 2, and delete its Pending pods"]


def test_old_pods_stop_counting_towards_a_spread():
    """The tainted node holds the minimum at 0, so a node takes one pod in all, or one of each revision."""
    web = workload("web", 2, topologySpreadConstraints=[spread("web", HOSTNAME)])
    plane = cluster_of(node("a"), node("b"), tainted("c", "pool"), web)
    run(plane, ["rollout restart deploy/web"])
    second = advice_for(plane).fixes[1]
    assert (second.summary, second.result) == ("set matchLabelKeys: [pod-template-hash]", "2 of 2 run, 1/1")


def test_a_rollout_that_waits_for_min_ready_seconds_is_given_the_time():
    nodes = [node("a"), node("b"), tainted("c", "pool")]
    web = workload("web", 4, settings={"minReadySeconds": 300}, topologySpreadConstraints=[spread("web", HOSTNAME)])
    assert summaries(*nodes, web)[0].startswith("set nodeTaintsPolicy: Honor")


def test_the_largest_container_gives_way():
    web = workload("web", cpu="4")
    sidecar = {"name": "proxy", "image": "proxy:1", "resources": {"requests": {"cpu": "500m"}}}
    web["spec"]["template"]["spec"]["containers"].append(sidecar)
    assert summaries(node("a"), web) == ["request cpu 3500m for app"]


def test_new_nodes_go_in_the_zone_that_holds_the_spread_down():
    nodes = [node("a", "8", labels={ZONE: "a"}), node("b", "2", labels={ZONE: "b"})]
    web = workload("web", 12, cpu="1", topologySpreadConstraints=[spread("web")])
    assert summaries(*nodes, web)[-1] == "add 2 nodes like b in zone b"


@pytest.mark.parametrize("name", ["--all", "node/other"])
def test_a_name_that_kubectl_would_misread_is_refused(name):
    for obj in (node(name), pod("p", metadata={"name": name})):
        with pytest.raises(InputError, match="cannot start with - or contain /"):
            Cluster(listing(obj))


@pytest.mark.parametrize("name", ["a --all", "a;reboot"])
def test_a_name_in_a_dump_never_becomes_a_flag_or_a_command(name):
    cordoned = node(name, labels={HOSTNAME: "odd"}) | {"spec": {"unschedulable": True}}
    (found,) = Cluster(listing(cordoned, pod("waiting"))).why()
    assert [step for fix in found.fixes for step in fix.steps] == []
    (found,) = Cluster(listing(tainted("a", "pool"), pod(name))).why()
    assert [step for fix in found.fixes for step in fix.steps] == []


def test_a_quote_in_a_taint_stays_within_one_word():
    for fix in Cluster(listing(tainted("a", "x';reboot;'"), pod("waiting"))).why()[0].fixes:
        assert all(json.loads(shlex.split(step)[-1]) for step in fix.steps)


def test_a_patch_names_list_items_by_key():
    before = {"containers": [{"name": "proxy"}, {"name": "app", "image": "a"}], "priority": 0}
    after = {"containers": [{"name": "proxy"}, {"name": "app", "image": "b"}]}
    assert strategic_merge_patch(before, after) == {"containers": [{"name": "app", "image": "b"}], "priority": None}


def test_a_search_keeps_to_its_trials_and_leaves_the_plane_alone():
    plane = cluster_of(node("a"), node("b"), workload("web", 3, affinity=apart("web")))
    before, judged = dump_of(plane), []
    advice = search(plane, WEB, lambda steps: judged.append(steps) or TrialResult(False, "no"), trials=1)
    assert (len(judged), advice.fixes, len(advice.tried)) == (1, [], 1)
    assert advice_for(plane).fixes
    assert dump_of(plane) == before


def test_many_workloads_share_the_trials_and_a_name_gets_its_own():
    cluster = Cluster(node("a")).apply(*(workload(f"w{n}", 40, nodeSelector={"disk": "ssd"}) for n in range(12)))
    found = {pod.workload: pod for pod in cluster.why()}
    assert found["Deployment/w0"].fixes
    assert found["Deployment/w11"].fixes == []
    assert found["Deployment/w11"].cause == "no node has the label disk=ssd"
    assert "name this pod" in found["Deployment/w11"].notes[-1]
    assert cluster.why("w11")[0].fixes


def test_without_fixes_there_is_still_a_cause():
    found = Cluster(dump_of(stuck("left-cordoned"))).why(fixes=False)[0]
    assert (found.cause, found.fixes) == ("fast is cordoned, and no other node takes these pods", [])


def test_a_cluster_with_no_nodes_has_a_cause():
    assert Cluster(listing(pod("waiting"))).why()[0].cause == "the cluster has no nodes"
