"""What a namespace's Pod Security level, ServiceAccounts and annotations do to answers.

The plugins' own verdicts are compared with kube-apiserver's in tests/differential/test_admission.py.
"""

import json

import pytest

from podplan.cluster.rendering import render
from podplan.controllers.workloads.pod_control import FAILED_CREATES
from podplan.live.snapshot.anonymizing import Anonymizer
from podplan.model.pods import Pod
from podplan.model.policies import DEFAULT_TOLERATIONS, NODE_SELECTOR, TOLERATIONS_WHITELIST
from podplan.model.view import AssumptionName
from podplan.readers.redaction import redact
from tests.controllers.story import Story
from tests.differential.admission import by_podplan, read_cases
from tests.manifests import listing, manifest, namespace, node, pod, quota, workload
from tests.sandbox.wire import Wire

ENFORCE = "pod-security.kubernetes.io/enforce"
KEY = bytes(32)
HOST_PID = 'violates PodSecurity "baseline:latest": host namespaces (hostPID=true)'
CONFINED_POD = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
CONFINED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}}


def shop(level):
    return namespace("shop", labels={ENFORCE: level})


def account(name):
    return manifest("v1", "ServiceAccount", name)


def confined(name="shop/web"):
    container = {"name": "app", "image": "app:1", "securityContext": CONFINED}
    return workload(name, securityContext=CONFINED_POD, containers=[container])


def refusals(story):
    return [refusal.message.partition("forbidden: ")[2] for refusal in FAILED_CREATES(story.plane).values()]


def warnings(story):
    return "\n".join(map(str, story.plane.warnings.grouped()))


def dump_of(*objects):
    """Return the objects of a two-node cluster that runs these."""
    plane = Story([node("a"), node("b")], *objects).plane
    return json.loads(json.dumps([render(plane, obj) for obj in plane.store.all_objects()]))


def without_kinds(dump, *kinds):
    return [obj for obj in dump if obj["kind"] not in kinds]


@pytest.mark.parametrize("command", [["place"], ["why"], ["check", "--rules", "unschedulable"]], ids=lambda c: c[0])
@pytest.mark.parametrize("build", [workload, pod])
def test_each_command_says_that_pods_are_refused(podplan_cli, command, build):
    manifests = listing(shop("baseline"), build("shop/web", hostPID=True))
    run = podplan_cli(*command, "-f", "-", "-o", "json", stdin=json.dumps(manifests))
    assert json.dumps(f"is forbidden: {HOST_PID}")[1:-1] in run.stdout
    assert run.exit_code == 1 or command == ["why"]


def test_refused_pods_are_made_once_the_level_is_lowered():
    story = Story([node("a")], shop("baseline"), workload("shop/web", 2, hostPID=True))
    assert (refusals(story), story.states()) == ([HOST_PID], {})
    story.do(f"label namespace shop --overwrite {ENFORCE}=privileged")
    assert (refusals(story), story.states()) == ([], {"Ready": 2})


def test_a_level_that_only_warns_refuses_nothing():
    warns = namespace("shop", labels={"pod-security.kubernetes.io/warn": "baseline"})
    story = Story([node("a")], warns, workload("shop/web", hostPID=True))
    assert story.states() == {"Ready": 1}
    assert warnings(story) == HOST_PID.replace("violates", "would violate") + " (Deployment/web)"


@pytest.mark.parametrize("left_out", [(), ("Deployment", "ReplicaSet")], ids=["listed", "inferred"])
def test_a_pod_that_is_older_than_the_level_runs_but_is_not_replaced(left_out):
    story = Story(without_kinds(dump_of(workload("shop/web", hostPID=True)), *left_out))
    story.do(f"label namespace shop {ENFORCE}=baseline")
    assert story.states() == {"Ready": 1}
    assert 'existing pods in namespace "shop" violate' in warnings(story)
    story.do("delete pods -n shop --all")
    assert (refusals(story), story.states()) == ([HOST_PID], {})


@pytest.mark.parametrize("rule", ["drain-blocked", "node-loss"])
def test_check_finds_that_such_a_pod_would_be_lost(podplan_cli, rule):
    dump = dump_of(workload("shop/web", 2, hostPID=True))
    budget = manifest("policy/v1", "PodDisruptionBudget", "shop/web", spec={"selector": {}, "minAvailable": 1})
    next(obj for obj in dump if obj["metadata"]["name"] == "shop")["metadata"]["labels"][ENFORCE] = "baseline"
    for obj in dump:
        if obj["kind"] == "Pod":
            obj["spec"]["nodeName"] = "a"
    run = podplan_cli("check", "-c", "-", "--rules", rule, "-o", "json", stdin=json.dumps([*dump, budget]))
    assert [finding["workload"] for finding in run.json()["findings"]] == ["Deployment/web"]


def _anonymized(dump):
    anonymizer = Anonymizer.for_cluster(dump)
    return [anonymizer.document(redact(obj, KEY)) for obj in dump]


@pytest.mark.parametrize("left_out", [(), ("Deployment", "ReplicaSet")], ids=["listed", "inferred"])
@pytest.mark.parametrize("reduce", [list, lambda dump: [redact(obj, KEY) for obj in dump], _anonymized])
def test_a_restricted_pod_of_a_dump_or_a_snapshot_is_replaced(reduce, left_out):
    story = Story(reduce(without_kinds(dump_of(shop("restricted"), confined()), *left_out)))
    (old,) = story.pods()
    story.do(f"delete pod -n {old.namespace} {old.name}")
    assert (refusals(story), story.states()) == ([], {"Ready": 1})


@pytest.mark.parametrize("anonymize", [False, True])
def test_a_snapshot_keeps_what_decides_each_recorded_verdict(anonymize):
    for case in read_cases()[:200]:
        if "patch" in case:
            continue
        objects = [case["namespace"], case["object"], *case.get("given", ())]
        reduced = _anonymized(objects) if anonymize else [redact(obj, KEY) for obj in objects]
        ours = by_podplan({"namespace": reduced[0], "object": reduced[1], "given": reduced[2:]})
        assert ours.get("code") == case["expect"].get("code"), (case["name"], ours)
        assert len(ours.get("warnings", ())) == len(case["expect"].get("warnings", ())), case["name"]


def test_a_level_that_an_older_release_anonymized_refuses_nothing():
    assert Story([node("a"), shop("qzvxwkrtpl")], workload("shop/web")).states() == {"Ready": 1}


def test_anonymizing_hides_the_container_that_an_annotation_names():
    annotations = {"container.apparmor.security.beta.kubernetes.io/payroll": "localhost/payroll"}
    assert "payroll" not in json.dumps(_anonymized([pod("web", metadata={"annotations": annotations})]))


def test_what_a_webhook_added_to_the_running_pods_keeps_new_ones_within_the_level():
    dump = dump_of(workload("shop/web"))
    for obj in dump:
        if obj["kind"] == "Pod":
            spec = obj["spec"]
            spec["securityContext"] = CONFINED_POD
            spec["containers"].append({"name": "proxy", "image": "proxy:1"})
            for container in spec["containers"]:
                container["securityContext"] = CONFINED
        elif obj["metadata"]["name"] == "shop":
            obj["metadata"]["labels"][ENFORCE] = "restricted"
    story = Story(dump).do("scale -n shop deploy/web --replicas=2")
    assert (refusals(story), story.states()) == ([], {"Ready": 2})


def test_the_level_of_a_namespace_that_the_dump_lacks_is_unknown():
    dump = without_kinds(dump_of(workload("shop/old")), "Namespace")
    story = Story(dump, workload("shop/web", hostPID=True), workload("shop/plain"))
    assert story.states() == {"Ready": 3}
    assert "the baseline level would refuse these pods (Deployment/web)" in warnings(story)


@pytest.mark.parametrize(
    ("dump", "refused"),
    [
        pytest.param([node("a")], False, id="nodes alone"),
        pytest.param([node("a"), account("shop/other")], False, id="some accounts"),
        pytest.param([node("a"), account("shop/default")], True, id="the namespace's accounts"),
        pytest.param([node("a"), account("shop/default"), account("shop/web")], False, id="the account"),
        pytest.param([node("a"), account("team/default"), namespace("shop")], False, id="another namespace's"),
        pytest.param([node("a"), pod("p"), namespace("default")], True, id="a new namespace"),
        pytest.param([node("a"), pod("p")], False, id="no namespaces"),
    ],
)
def test_only_an_account_that_is_known_to_be_missing_refuses_pods(dump, refused):
    story = Story(dump, namespace("shop"), workload("shop/web", serviceAccountName="web"), workload("shop/plain"))
    missing = 'error looking up service account shop/web: serviceaccount "web" not found'
    assert (refusals(story), story.states("web")) == (([missing], {}) if refused else ([], {"Ready": 1}))
    assert story.states("plain") == {"Ready": 1}


def test_pods_follow_their_account():
    dump = [node("a"), account("default/default")]
    story = Story(dump, workload("web", serviceAccountName="web"), account("web"))
    assert story.states() == {"Ready": 1}
    story.do("delete serviceaccount web", "scale deploy/web --replicas=2")
    assert (len(refusals(story)), story.states()) == (1, {"Ready": 1})


def _pools(label):
    return [node("a", labels={label: "shop"}), node("b", "64", labels={label: "system"})]


def test_on_aks_a_namespace_selects_its_pods_nodes():
    label = "kubernetes.azure.com/agentpool"
    dump = [*_pools(label), namespace("shop", annotations={NODE_SELECTOR: f"{label}=shop"})]
    story = Story(dump, workload("shop/web", 4))
    assert {each.node for each in story.plane.all(Pod)} == {"a"}
    assert AssumptionName.POD_NODE_SELECTOR in story.plane.assumptions_used.values()
    story = Story(dump, workload("shop/web", 4), without=frozenset({AssumptionName.POD_NODE_SELECTOR}))
    assert "b" in {each.node for each in story.plane.all(Pod)}


def test_elsewhere_the_annotations_are_ignored_with_a_warning():
    annotations = {NODE_SELECTOR: "pool=none", DEFAULT_TOLERATIONS: '[{"operator": "Exists"}]'}
    story = Story(_pools("pool"), namespace("shop", annotations=annotations), workload("shop/web"))
    assert story.states() == {"Ready": 1}
    assert "PodNodeSelector admission plugin is taken to be off" in warnings(story)
    assert "PodTolerationRestriction admission plugin is taken to be off" in warnings(story)


def test_a_bare_pod_outside_the_whitelist_is_an_answer_and_not_bad_input():
    strict = namespace("shop", annotations={TOLERATIONS_WHITELIST: '[{"key": "pool", "operator": "Exists"}]'})
    story = Story([*_pools("kubernetes.azure.com/agentpool"), strict], pod("shop/web"))
    (refusal,) = FAILED_CREATES(story.plane).values()
    assert refusal.message.endswith("conflict with its namespace whitelist")


def test_a_deadline_cannot_bring_a_pod_into_a_full_quota():
    story = Story([node("a")], quota("batch", {"pods": "0"}, scopes=["Terminating"]), pod("web"))
    result = story.attempt("""patch pod web -p '{"spec":{"activeDeadlineSeconds":60}}'""")
    assert "exceeded quota: batch, requested: pods=1, used: pods=0, limited: pods=0" in result.output[0]


def test_the_sandbox_refuses_a_pod_and_warns_of_a_template(podplan_sandbox):
    wire = Wire(podplan_sandbox)
    wire.must("POST", "/api/v1/namespaces", shop("baseline"))
    code, status = wire.send("POST", "/api/v1/namespaces/shop/pods", pod("web", hostPID=True))
    assert (code, status["message"]) == (403, f'pods "web" is forbidden: {HOST_PID}')
    headers = wire.credentials | {"Content-Type": "application/json"}
    body = json.dumps(workload("web", hostPID=True))
    wire.connection.request("POST", "/apis/apps/v1/namespaces/shop/deployments", body, headers)
    reply = wire.connection.getresponse()
    wire.connection.close()
    warning = json.dumps(HOST_PID.replace("violates", "would violate"))
    assert (reply.status, reply.headers["Warning"]) == (201, f"299 - {warning}")
