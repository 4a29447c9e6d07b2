"""Dumps that are partial, or caught in the middle of something. They are taken from podplan and edited."""

import copy

import pytest

from podplan.cluster.rendering import render, timestamp
from tests import manifests as o
from tests.controllers.story import NOWHERE, Story

NODES = o.named_nodes("a1 b1")
UNREADY = [{"type": "Ready", "status": "False"}]


def dump(story, kinds=None):
    """Now, as a kubelet's heartbeat would show it."""
    documents = [render(story.plane, obj) for obj in story.plane.store.all_objects()]
    for node in (document for document in documents if document["kind"] == "Node"):
        beat = {"type": "Heartbeat", "status": "True", "lastHeartbeatTime": timestamp(story.plane.now)}
        node["status"].setdefault("conditions", []).append(beat)
    return [document for document in documents if kinds is None or document["kind"] in kinds]


def nodes_and_pods(story):
    return dump(story, ("Node", "Pod"))


def pods_in(documents):
    return [document for document in documents if document["kind"] == "Pod"]


@pytest.mark.parametrize("take", [dump, nodes_and_pods])
def test_a_toleration_s_timer_goes_on(take):
    story = Story(take(Story(NODES, o.deployment("web", 2)).do("fail node a1").wait(50 + 120)))
    assert (story.wait(179).states(), story.wait(1).states()) == (
        {"Ready": 1, "Unready": 1},
        {"Ready": 2, "Terminating": 1},
    )
    assert story.do("recover node a1").states() == {"Ready": 2}


def test_a_grace_period_goes_on():
    first = Story(NODES, o.stateful_set("db", 1), use_grace_periods=True).do("wait 1h", "delete pod db-0 --wait=false")
    story = Story([document for document in dump(first) if document["kind"] != "Node"] + NODES, use_grace_periods=True)
    assert (story.wait(29).states(), story.wait(1).states()) == ({"Terminating": 1}, {"Ready": 1})


def test_a_progress_deadline_goes_on():
    documents = dump(Story(NODES, o.deployment("web", 2)).do(f"patch deploy web {NOWHERE}").wait(500))
    story = Story(documents)
    assert story.wait(99).conditions("deploy", "web")["Progressing"][0] == "True"
    assert story.wait(2).conditions("deploy", "web")["Progressing"][0] == "False"


def test_an_out_of_service_node_is_cleared():
    first = Story(NODES, o.pod("lone", on="a1")).do("fail node a1", "wait 1m")
    first.do("taint node a1 node.kubernetes.io/out-of-service:NoExecute")
    assert (first.states(), Story(dump(first)).wait().pods()) == ({"Terminating": 1}, [])


def test_a_granted_eviction_counts_against_its_budget_for_two_minutes():
    first = Story(NODES, o.deployment("web", 3), o.budget("web", maxUnavailable=1))
    documents = dump(first)
    (budget,) = (document for document in documents if document["kind"] == "PodDisruptionBudget")
    budget["status"]["disruptedPods"] = {first.pods()[0].name: timestamp(first.plane.now)}
    story = Story(documents)
    assert [story.wait(s).get("pdb", "web")["status"]["disruptionsAllowed"] for s in (119, 1)] == [0, 1]


def test_a_claim_that_is_being_deleted_goes_with_its_pod():
    first = Story([*NODES, o.volume("only", "static", "a")], o.claim("data", "static"), o.pod("lone", claim="data"))
    story = Story(dump(first.do("delete pvc data --wait=false")))
    assert (story.names("pvc"), story.do("delete pod lone").names("pvc")) == (["data"], [])


@pytest.mark.parametrize(("unready", "after"), [(1, {"Ready": 2}), (2, {"Unready": 2})])
@pytest.mark.parametrize("take", [dump, nodes_and_pods])
def test_replacements_get_ready_only_if_some_pod_was(take, unready, after):
    documents = take(Story(NODES, o.deployment("web", 2)))
    for pod in pods_in(documents)[:unready]:
        pod["status"]["conditions"] = UNREADY
    story = Story(documents).wait(3600)
    assert story.states()["Unready"] == unready
    assert (story.do("delete pods --all").wait().states(), story.warned("never to be")) == (after, unready == 2)
    assert story.do("set image deploy/web app=mended").wait().states() == {"Ready": 2}


def test_pods_that_never_get_ready_block_a_drain():
    documents = dump(Story(NODES, o.deployment("web", 2), o.budget("web", maxUnavailable=1)))
    for pod in pods_in(documents):
        pod["status"]["conditions"] = UNREADY
    assert [blocker.budgets for blocker in Story(documents).attempt("drain a1").blockers] == [("web",)]


@pytest.mark.parametrize("kept", [["db-0", "db-9"], ["db-4", "db-6"]])
def test_an_inferred_stateful_set_keeps_its_gaps(kept):
    documents = nodes_and_pods(Story(NODES, o.stateful_set("db", 10)))
    story = Story([d for d in documents if d["kind"] == "Node" or d["metadata"]["name"] in kept])
    assert (story.names("pods"), story.do("drain a1").names("pods"), story.nodes()) == (kept, kept, "b1 b1")


def test_an_inferred_daemon_set_stays_off_nodes_that_it_was_not_on():
    need = {"key": o.ZONE, "operator": "In", "values": ["a"]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [need]}]}}
    story = Story(nodes_and_pods(Story(NODES, o.daemon_set("agent", {"affinity": {"nodeAffinity": required}}))))
    assert (story.nodes(), story.do("delete pods --all").nodes()) == ("a1", "a1")


def test_an_inferred_daemon_set_keeps_the_pod_that_it_has_surged():
    agent = o.daemon_set("agent", {"port": 80}, updateStrategy=o.rolling(maxSurge=1, maxUnavailable=0))
    first = Story(NODES, agent).do("set image ds/agent app=app:2")
    story = Story(nodes_and_pods(first))
    assert (story.states(), story.uids()) == ({"Ready": 2, "Pending": 1}, first.uids())


def test_an_inferred_deployment_in_mid_rollout_rests_until_it_is_changed():
    first = Story(NODES, o.deployment("web", 4)).do(f"patch deploy web {NOWHERE}")
    story = Story(nodes_and_pods(first)).wait()
    assert (story.uids(), story.warned("mid-rollout")) == (first.uids(), True)
    assert story.apply(o.deployment("web", 4, {"image": "app:2"})).images() == {"app:2": 4}


def test_an_inferred_owner_keeps_pods_that_move_to_another_zone():
    """From 1.35, a pod is given its node's zone label."""
    first = Story(NODES, version="1.35").do("cordon b1").apply(o.deployment("web", 2)).do("uncordon b1")
    assert Story(nodes_and_pods(first), version="1.35").do("drain a1").nodes() == "b1 b1"


def test_before_1_35_a_pod_s_zone_label_is_from_its_template():
    web = o.deployment("web", 2)
    web["spec"]["template"]["metadata"]["labels"][o.ZONE] = "a"
    documents = nodes_and_pods(Story(NODES, web))
    story = Story(documents)
    assert Story(documents, web).uids() == story.uids()
    assert [pod.labels.get(o.ZONE) for pod in story.do("drain a1").pods()] == ["a", "a"]


def test_a_failed_pod_of_an_old_set_does_not_spoil_a_budget():
    documents = dump(Story(NODES, o.deployment("web", 2), o.budget("web", maxUnavailable=1)))
    documents = [document for document in documents if document["kind"] in ("Node", "Pod", "PodDisruptionBudget")]
    evicted = copy.deepcopy(pods_in(documents)[0]) | {"status": {"phase": "Failed", "reason": "Evicted"}}
    evicted["metadata"] |= {"name": "web-old-x", "uid": "x"}
    evicted["metadata"]["ownerReferences"][0] |= {"name": "web-old", "uid": "old"}
    assert Story([*documents, evicted]).get("pdb", "web")["status"]["disruptionsAllowed"] == 1


def test_a_waiting_pod_of_a_dump_without_claims_gets_none_made_up():
    cluster = [*NODES, o.storage_class("disk", "disk.example.com")]
    story = Story(nodes_and_pods(Story(cluster, o.stateful_set("db", 3, {"cpu": "3"}, storage_class="disk"))))
    assert (story.do("delete pod db-2").states(), story.all("pvc")) == ({"Ready": 2, "Pending": 1}, [])


def test_manifests_without_replicas_keep_the_dump_s_count():
    manifest = o.deployment("web", 0, {"image": "app:2"})
    del manifest["spec"]["replicas"]
    for take in (dump, nodes_and_pods):
        assert Story(take(Story(NODES, o.deployment("web", 3))), manifest).images() == {"app:2": 3}


def test_what_never_reaches_a_pod_does_not_make_a_manifest_differ():
    web, db = o.deployment("web", 2), o.stateful_set("db", 2, {"subdomain": "other"})
    web["spec"]["template"]["metadata"]["name"] = "ignored"
    first = Story(NODES, web, db)
    assert Story(nodes_and_pods(first), web, db).uids() == first.uids()


def test_pods_on_a_node_that_the_dump_lacks_stay():
    story = Story([*NODES, o.pod("one", nodeName="unlisted"), o.pod("two", nodeName="unlisted")])
    assert story.do("delete pod one").wait().names("pods") == ["two"]


@pytest.mark.parametrize("kinds", [("Node", "Pod"), ("Node", "Pod", "PersistentVolumeClaim")])
def test_a_pod_that_waits_for_a_volume_that_the_dump_lacks_goes_on_waiting(kinds):
    first = Story([*NODES, o.storage_class("disk", "disk.example.com")], o.stateful_set("db", 1, storage_class="disk"))
    message = first.do(f"drain {first.nodes()}").pods()[0].status.waiting_message
    story = Story(dump(first, kinds))
    assert (story.states(), story.warned("the dump cannot show")) == ({"Pending": 1}, True)
    assert [pod.status.waiting_message for pod in story.do("delete pod db-0").pods()] == [message]
