"""A fix's commands do what its text says, to the cluster that was asked about, and no more."""

import json

import pytest

from podplan import Cluster
from podplan.analysis.fixes import fixes_for
from podplan.cluster.rendering import render
from podplan.model.pods import Pod
from podplan.model.workloads import Deployment, Job
from tests.analysis.pending_cases import cluster_of, dump_of, run
from tests.manifests import apart, budget, job, node, workload

SCRATCH = [{"name": "scratch", "emptyDir": {}}]


def tainted(name, **fields):
    return node(name, taints=[{"key": "pool", "effect": "NoSchedule"}], **fields)


def pods_of(plane, name):
    return [pod for pod in plane.all(Pod) if pod.name.startswith(f"{name}-")]


def fixes(plane, name):
    return fixes_for(plane, next(pod for pod in pods_of(plane, name) if not pod.node)).fixes


def fix_that(plane, name, start):
    return next(fix for fix in fixes(plane, name) if fix.summary.startswith(start))


def first_fix_from_pods(plane):
    """The owners are missing from the dump, so podplan infers them."""
    return Cluster(dump_of(plane, "Node", "Pod")).why()[0].fixes[0]


def spec_of(plane, name):
    return render(plane, plane.get(Deployment, "default", name))["spec"]


def preemption_only(*neighbours):
    """`new` needs the one arm64 node, which the neighbour fills. Once preempted, the neighbour moves to `other`."""
    arm = {"kubernetes.io/arch": "arm64"}
    other = node("other") | {"spec": {"unschedulable": True}}
    plane = cluster_of(node("big", "3", labels=arm), other, *neighbours, workload("new", cpu="3", nodeSelector=arm))
    run(plane, ["uncordon other"])
    return plane


# Other workloads


@pytest.mark.parametrize(
    ("volume", "words"),
    [
        ({"emptyDir": {}}, "deletes the data in emptyDir data of StatefulSet/cache"),
        ({"hostPath": {"path": "/data"}}, "leaves the data in hostPath data of StatefulSet/cache behind on big"),
    ],
)
def test_preemption_names_the_data_and_the_budget_that_it_costs(volume, words):
    cache = workload("cache", 1, "StatefulSet", cpu="3", volumes=[{"name": "data", **volume}])
    found = fixes(preemption_only(cache, budget("cache", maxUnavailable=0)), "new")
    assert [(fix.kind, fix.impact) for fix in found] == [("nodes", "none"), ("steps", "damage")]
    assert {
        words,
        "preempts 1 pod of StatefulSet/cache",
        "breaks the disruption budget cache (0 healthy, 1 needed)",
    } <= set(found[1].moves)


def test_a_budget_that_allows_the_disruption_is_not_called_broken():
    plane = preemption_only(workload("cache", cpu="3"), budget("cache", maxUnavailable=1))
    fix = fix_that(plane, "new", "give it a new PriorityClass")
    assert fix.impact == "disruption"
    assert not any("budget" in move for move in fix.moves)


@pytest.mark.parametrize(
    ("retries", "result"), [(0, "it makes Job/train fail"), (6, "it throws away the work of 1 pod of Job/train")]
)
def test_preempting_a_job_is_no_fix(retries, result):
    train = job("train", {"cpu": "3"}, labels={}, backoffLimit=0)
    train["spec"]["backoffLimit"] = retries
    plane = preemption_only(train)
    advice = fixes_for(plane, pods_of(plane, "new")[0])
    assert not any(fix.steps for fix in advice.fixes)
    assert [attempt.result for attempt in advice.tried] == [result]


def test_pods_are_deleted_by_name_and_not_through_a_shared_label():
    migrate = job("migrate", {"nodeSelector": {"pool": "later"}}, labels={"app": "api"}, backoffLimit=0)
    plane = cluster_of(node("a"), workload("api", 1, "ReplicaSet", cpu="9"), migrate)
    (own,), others = pods_of(plane, "api"), pods_of(plane, "migrate")
    steps = fixes(plane, "api")[0].steps
    assert steps[-1] == f"kubectl delete pod {own.name} -n default"
    run(plane, steps)
    assert [pod.uid for pod in pods_of(plane, "migrate")] == [pod.uid for pod in others]
    assert not plane.get(Job, "default", "migrate").finishing


def test_overwriting_a_label_names_the_neighbour_that_could_not_restart():
    ledger, report = (
        workload("ledger", nodeSelector={"pool": "db"}),
        job("report", {"nodeSelector": {"pool": "batch"}}, labels={}, backoffLimit=0),
    )
    plane = cluster_of(node("a", labels={"pool": "db"}), ledger, report)
    (fix,) = fixes(plane, "report")
    assert fix.impact == "damage"
    assert fix.moves == [
        "Deployment/ledger could not restart: no node would take its next pod",
        "overwrites the label pool=db on a",
    ]
    run(plane, [*fix.steps, "delete pods -l app=ledger"])
    assert not pods_of(plane, "ledger")[0].node


def test_a_neighbour_with_no_pod_today_is_stranded_too():
    nightly, report = (
        workload("nightly", 0, nodeSelector={"pool": "db"}),
        job("report", {"nodeSelector": {"pool": "batch"}}, labels={}, backoffLimit=0),
    )
    (fix,) = fixes(cluster_of(node("a", labels={"pool": "db"}), nightly, report), "report")
    assert fix.moves[0].startswith("Deployment/nightly could not restart")


def test_a_new_label_strands_a_neighbour_that_avoids_it():
    term = {"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}
    avoiding = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    plane = cluster_of(node("a"), workload("plain", affinity=avoiding), workload("web", nodeSelector={"tier": "web"}))
    harmless, harmful = fixes(plane, "web")
    assert (harmless.summary, harmless.impact) == ("make tier=web a preference", "none")
    assert harmful.summary == "label a tier=web"
    assert harmful.moves[0].startswith("Deployment/plain could not restart")


def test_a_node_that_no_pod_selects_is_relabelled_first():
    nodes = node("a", "8", labels={"pool": "db"}), node("b", labels={"pool": "spare"})
    ledger, report = (
        workload("ledger", nodeSelector={"pool": "db"}),
        job("report", {"nodeSelector": {"pool": "batch"}}, labels={}, backoffLimit=0),
    )
    fix = fixes(cluster_of(*nodes, ledger, report), "report")[0]
    assert (fix.summary, fix.moves) == ("label b pool=batch", ["overwrites the label pool=spare on b"])


def test_moving_a_pod_strands_the_neighbour_that_must_be_beside_it():
    beside = {"podAffinity": apart("db")["podAntiAffinity"]}
    db = workload("db", cpu="1", nodeSelector={"disk": "hdd"})
    nodes = node("a", labels={"disk": "hdd"}), tainted("b", labels={"disk": "ssd"})
    plane = cluster_of(*nodes, db, workload("cache", affinity=beside))
    run(plane, ["""patch deploy db -p '{"spec":{"template":{"spec":{"nodeSelector":{"disk":"ssd"}}}}}'"""])
    assert fix_that(plane, "db", "tolerate").moves[0].startswith("Deployment/cache could not restart")


# The workload itself


def crowded(**fields):
    """Two of its three replicas run, and the third needs a change to the template."""
    return workload("db", 3, affinity=apart("db"), **fields)


def test_a_rollout_names_the_data_that_it_deletes():
    fix = fixes(cluster_of(node("a"), node("b"), crowded(volumes=SCRATCH)), "db")[0]
    assert "deletes the data in emptyDir scratch of its pods" in fix.moves


def test_recreate_names_the_outage_and_the_budget():
    db = crowded(settings={"strategy": {"type": "Recreate"}})
    fix = fixes(cluster_of(node("a"), node("b"), db, budget("db", minAvailable=2)), "db")[0]
    assert "leaves it with no ready pod for a time" in fix.moves
    assert "breaks the disruption budget db (0 healthy, 2 needed)" in fix.moves


def test_a_lower_request_names_the_qos_class_and_the_autoscaler():
    web = workload("web")
    web["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "6", "memory": "1Gi"}}
    spec = {"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}
    scaler = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}}
    moves = fix_that(cluster_of(node("a"), web, scaler | {"spec": spec}), "web", "request cpu 4").moves
    assert "from Guaranteed to Burstable" in moves[0]
    assert "HorizontalPodAutoscaler web" in moves[1]


def test_a_toleration_is_for_that_taint_alone():
    plane = cluster_of(tainted("a"), workload("web"))
    run(plane, [*fixes(plane, "web")[0].steps, "taint node a pool=other:NoSchedule --overwrite", "delete pods --all"])
    assert not pods_of(plane, "web")[0].node


# Owners that the dump lacks


def test_an_unseen_recreate_strategy_is_kept_and_named():
    plane = cluster_of(node("a"), node("b"), crowded(settings={"strategy": {"type": "Recreate"}}))
    fix = first_fix_from_pods(plane)
    template, strategy = fix.steps
    run(plane, [template])
    with pytest.raises(AssertionError, match="may not be specified when strategy"):
        run(plane, [strategy])
    assert spec_of(plane, "db")["strategy"] == {"type": "Recreate"}
    assert all(pod.node for pod in plane.all(Pod))
    assert "if its strategy is Recreate, all its pods stop at once" in fix.moves
    assert any(move.startswith("overwrites maxUnavailable") for move in fix.moves)


def test_the_tolerations_that_admission_gave_the_pods_stay_out_of_the_template():
    plane = cluster_of(tainted("a"), workload("web"))
    fix = first_fix_from_pods(plane)
    run(plane, fix.steps)
    assert [toleration["key"] for toleration in spec_of(plane, "web")["template"]["spec"]["tolerations"]] == ["pool"]
    assert "patches tolerations unseen, as the dump lacks the Deployment" in fix.moves


def test_a_toleration_is_appended_to_those_that_the_dump_does_not_show():
    def web(*keys):
        return workload("web", tolerations=[{"key": key, "operator": "Exists"} for key in keys])

    fix = first_fix_from_pods(cluster_of(tainted("a"), web("seen")))
    changed_since = cluster_of(tainted("a"), web("seen", "unseen"))
    run(changed_since, fix.steps)
    tolerations = spec_of(changed_since, "web")["template"]["spec"]["tolerations"]
    assert [toleration["key"] for toleration in tolerations] == ["seen", "unseen", "pool"]


def test_a_patch_for_a_manifest_says_that_the_cluster_has_another_template():
    cluster = Cluster(dump_of(cluster_of(node("a"), workload("web")))).apply(workload("web", cpu="9"))
    assert "the patch is for its new template, so apply that first" in cluster.why("web")[0].fixes[0].moves


def test_a_custom_kind_with_a_built_in_name_is_patched_in_its_own_group():
    custom = workload("db", 1, "StatefulSet", cpu="9") | {"apiVersion": "apps.kruise.io/v1beta1"}
    step = fixes(cluster_of(node("a"), custom), "db")[0].steps[0]
    assert step.startswith("kubectl patch statefulset.apps.kruise.io db ")


# check


@pytest.mark.parametrize("form", ["text", "json", "html", "sarif", "junit"])
def test_every_format_of_check_names_the_harm(form, podplan_cli):
    dump = json.dumps(dump_of(cluster_of(node("a"), node("b"), crowded(volumes=SCRATCH))))
    printed = podplan_cli("check", "-c", "-", "--rules", "unschedulable", "-o", form, stdin=dump).stdout
    assert "deletes the data in emptyDir scratch" in printed


def test_the_fix_for_a_shared_budget_names_what_it_overwrites_and_whom_else_it_covers():
    apps = [workload(name) for name in ("api", "web")]
    for app in apps:
        app["spec"]["template"]["metadata"]["labels"] = app["spec"]["selector"]["matchLabels"] | {"team": "shop"}
    shared = budget("shop", {"team": "shop"}, minAvailable=2)
    findings = Cluster(node("a"), node("b")).check(*apps, shared, rules=["drain-blocked"]).findings
    (finding,) = [finding for finding in findings if finding.workload == "Deployment/api"]
    assert finding.fix.moves == [
        "changes the protection of Deployment/web too",
        "overwrites minAvailable: 2 in the disruption budget shop",
    ]
