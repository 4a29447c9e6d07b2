import pytest

from podplan import Cluster
from tests.manifests import ZONE, apart, node, pod, priority_class, spread, workload


@pytest.fixture
def why(podplan_cli, saved):
    return lambda dump, *arguments: podplan_cli("why", "--no-fixes", "-c", saved(*dump), *arguments)


def test_every_rule_that_a_node_fails_is_given_with_its_numbers(why):
    taint = {"key": "gpu", "value": "true", "effect": "NoSchedule"}
    dump = [
        node("n", cpu="2", labels={"disk": "hdd"}, taints=[taint]),
        pod("rival", {"app": "db"}, cpu="1500m", nodeName="n"),
        pod("p", cpu="1", nodeSelector={"disk": "ssd"}, affinity=apart("db")),
    ]
    [found] = why(dump, "-o", "json").json()["pods"]
    assert found["message"].startswith("0/1 nodes are available: 1 node(s) had untolerated taint(s).")
    assert [(reason["plugin"], reason["detail"]) for reason in found["nodes"][0]["reasons"]] == [
        ("TaintToleration", "taint gpu=true:NoSchedule is not tolerated"),
        ("NodeAffinity", "nodeSelector needs disk=ssd, but the node has disk=hdd"),
        ("NodeResourcesFit", "cpu: asks 1, 500m of 2 is free"),
        ("InterPodAffinity", "anti-affinity to app=db: default/rival on this node"),
    ]


def test_the_skews_arithmetic_names_the_emptiest_domain(why):
    dump = [node("a1", labels={ZONE: "a"}), node("b1", cpu="0", labels={ZONE: "b"})]
    dump += [pod("one", {"app": "w"}, nodeName="a1"), pod("two", {"app": "w"}, topologySpreadConstraints=[spread("w")])]
    assert f"spread over {ZONE}: 1 in a + this pod - 0 in b > maxSkew 1" in why(dump).stdout


def test_pods_alike_are_explained_once_and_listed_each(podplan_cli, saved):
    arguments = "why", "--no-fixes", "-f", saved(workload("web", 5, affinity=apart("web")))
    run = podplan_cli(*arguments)
    assert run.exit_code == 1
    assert "Deployment/web: 2 of 5 pods are Pending" in run.stdout
    assert run.stdout.count("nodes are available: 1 node(s)") == 1
    assert len({found["name"] for found in podplan_cli(*arguments, "-o", "json").json()["pods"]}) == 2


def test_many_nodes_with_their_own_figures_fold_to_the_nearest(why):
    run = why([*(node(f"n{cores}", cpu=str(cores)) for cores in range(1, 30)), pod("p", cpu="64")])
    assert "cpu: asks 64, the node has 29 in all (on n29)" in run.stdout
    assert run.stdout.count("asks 64") == 1


def test_a_running_pod_gets_the_score_table_and_ties_are_named(why):
    soft = {"key": "spot", "effect": "PreferNoSchedule"}
    run = why([node("a"), node("b"), node("c", taints=[soft]), pod("p", nodeName="a")], "p")
    assert run.exit_code == 0
    assert "one of 2 nodes that tie, by chance: a, b; 300 ahead of c (taints +300)" in run.stdout


def test_preemption_names_its_victims(why):
    dump = [node("n", cpu="1"), priority_class("high", 9), pod("low", cpu="1", nodeName="n")]
    run = why([*dump, pod("p", cpu="1", priorityClassName="high")])
    assert "It preempts default/low on n." in run.stdout


def test_a_partial_dump_is_not_blamed_for_what_it_lacks(why):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    waiting = pod("p", cpu="8", volumes=volumes, priorityClassName="gold", priority=7)
    said = "0/1 nodes are available: 1 node(s) had volume node affinity conflict."
    waiting["status"] = {"conditions": [{"type": "PodScheduled", "status": "False", "message": said}]}
    run = why([node("n"), waiting], "-o", "json")
    [found] = run.json()["pods"]
    assert found["message"].startswith("0/1 nodes are available: 1 Insufficient cpu.")
    assert found["recorded_message"] == said
    assert "kubectl get" in run.stderr


@pytest.mark.parametrize("name", ["web", "deploy/web", "deployments.apps/web", "Deployment/web"])
def test_a_workload_is_named_as_kubectl_names_it(podplan_cli, saved, name):
    run = podplan_cli("why", name, "-o", "json", "-f", saved(workload("web", 2), pod("other", cpu="9")))
    assert run.exit_code == 0
    assert [found["workload"] for found in run.json()["pods"]] == ["Deployment/web"]


def test_an_unknown_name_gets_the_nearest(why):
    run = why([node("n"), pod("payments")], "paymnets")
    assert (run.exit_code, run.stdout) == (2, "")
    assert "did you mean payments?" in run.stderr


def test_naming_one_pod_does_not_change_the_count_of_those_that_wait(podplan_cli, saved):
    arguments = "why", "--no-fixes", "-f", saved(workload("web", 5, affinity=apart("web")))
    name = podplan_cli(*arguments, "-o", "json").json()["pods"][0]["name"]
    assert f"Deployment/web: 2 of 5 pods are Pending; this is about {name}" in podplan_cli(*arguments, name).stdout


@pytest.mark.parametrize(
    ("name", "explained", "refused"),
    [("deploy/web", ["Deployment/web"], []), ("pod/web", [], ["Pod/web"]), ("default/job", [], ["Pod/job"])],
)
def test_a_refused_pod_answers_only_to_its_own_kind_and_name(podplan_cli, saved, name, explained, refused):
    hard = {"requests.cpu": "1"}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": hard}}
    manifests = saved(quota, workload("web"), pod("web", cpu="2"), pod("job", cpu="2"))
    answer = podplan_cli("why", name, "-o", "json", "-f", manifests).json()
    assert [found["workload"] for found in answer["pods"]] == explained
    assert [found["workload"] for found in answer["refused"]] == refused


@pytest.mark.parametrize("name", ["ro/web", "rollout/web", "rollouts.argoproj.io/web", "rollout.argoproj.io/web"])
def test_a_rollout_is_named_as_kubectl_names_it(podplan_cli, saved, name):
    rollout = workload("web", 2) | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    manifests = saved(workload("web", 0), rollout)
    pods = podplan_cli("why", name, "-o", "json", "-f", manifests).json()["pods"]
    assert [found["workload"] for found in pods] == ["Rollout/web"]
    assert len(Cluster().apply(manifests).pods(name)) == 2


@pytest.mark.parametrize("namespace", ["shop", "ingress", "jobs"])
def test_a_namespace_may_be_spelt_like_a_kind(why, namespace):
    waiting = pod("p", cpu="8")
    waiting["metadata"]["namespace"] = namespace
    [found] = why([node("n"), waiting], f"{namespace}/p", "-o", "json").json()["pods"]
    assert (found["namespace"], found["name"]) == (namespace, "p")


def test_a_kind_without_pods_is_refused(why):
    run = why([node("n"), pod("p")], "ingress/p")
    assert (run.exit_code, "has no pods" in run.stderr) == (2, True)


@pytest.mark.parametrize(("scheduler", "words"), [("podplan", "`podplan scheduler`"), ("other", "scheduler other")])
def test_only_podplans_own_scheduler_is_known_well_enough_for_a_cause(podplan_cli, saved, scheduler, words):
    dump = saved(node("n", cpu="4"), pod("p", cpu="8", schedulerName=scheduler))
    [found] = podplan_cli("why", "-c", dump, "-o", "json").json()["pods"]
    cause = "each pod asks for 8 cpu, and the largest node that it may use has 4"
    assert found["cause"] == (cause if scheduler == "podplan" else None)
    assert [words in note for note in found["notes"]] == [True]


@pytest.mark.parametrize("command", ["why", "place"])
@pytest.mark.parametrize(("priority", "warns"), [(0, False), (5, True)])
def test_missing_budgets_are_mentioned_only_if_a_pod_could_preempt(podplan_cli, saved, command, priority, warns):
    dump = saved(node("n"), pod("running", cpu="3", nodeName="n"), pod("waiting", cpu="3", priority=priority))
    run = podplan_cli(command, "-c", dump, "-o", "json")
    assert ("no disruption budgets" in run.stderr, "no disruption budgets" in run.stdout) == (warns, True)


def test_kubectl_is_suggested_only_for_a_dump_that_kubectl_made(why):
    objects = [node("n"), pod("p", nodeName="n")]
    listed = {"apiVersion": "podplan.dev/v1alpha1", "kind": "Inventory", "metadata": {"name": "cluster"}}
    listed |= {"kinds": ["Node", "Pod"], "forbidden": {"PodDisruptionBudget.policy": "no budget holds back a drain"}}
    for dump, suggests in ((objects, True), ([listed, *objects], False)):
        run = why(dump, "--all")
        assert "the dump has no disruption budgets" in run.stderr
        assert ("kubectl get" in run.stderr) == suggests
