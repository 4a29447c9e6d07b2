import pytest

from tests import manifests as o
from tests.controllers.story import Story

NODES = o.named_nodes("a1 a2")
HOLD = """-p '{"metadata":{"finalizers":["example.com/hold"]}}'"""
LET_GO = """--type=merge -p '{"metadata":{"finalizers":null}}'"""


@pytest.mark.parametrize(
    ("cascade", "at_once", "in_the_end"),
    [("background", (0, 0, 2), (0, 0, 0)), ("foreground", (1, 1, 2), (0, 0, 0)), ("orphan", (0, 1, 2), (0, 1, 2))],
)
def test_what_goes_with_an_owner(cascade, at_once, in_the_end):
    def counts():
        return tuple(len(story.all(kind)) for kind in ("deploy", "rs", "pods"))

    story = Story(NODES, o.deployment("web", 2), use_grace_periods=True)
    story.do(f"delete deploy web --cascade={cascade} --wait=false")
    assert counts() == at_once
    story.wait()
    assert counts() == in_the_end


@pytest.mark.parametrize("workload", [o.deployment("web", 2), o.stateful_set("web", 2), o.daemon_set("web")])
def test_an_owner_made_again_takes_back_its_orphans(workload):
    story = Story(NODES, workload)
    before = story.uids()
    assert story.do(f"delete {workload['kind']} web --cascade=orphan").apply(workload).uids("web") == before


def test_a_finalizer_holds_a_pod_but_not_its_replacement():
    story = Story(NODES, o.deployment("web", 1))
    name = story.pods()[0].name
    story.do(f"patch pod {name} {HOLD}", f"delete pod {name} --wait=false").wait()
    assert story.states() == {"Ready": 1, "Terminating": 1}
    assert story.do(f"patch pod {name} {LET_GO}").states() == {"Ready": 1}


def test_a_namespace_lasts_until_it_is_empty_and_takes_nothing_new():
    story = Story(NODES, o.namespace("team"), o.deployment("team/web", 2), o.claim("team/data"), o.pod("outside"))
    story.do("fail node a1", "delete namespace team --wait=false")
    assert story.get("namespace", "team")["status"]["phase"] == "Terminating"
    assert "because it is being terminated" in story.attempt("run late -n team --image=app").output[-1]
    story.do("recover node a1")
    assert ("team" in story.names("ns"), story.names("pods"), story.all("pvc")) == (False, ["outside"], [])


@pytest.mark.parametrize(
    ("flags", "grace"),
    [
        ("--grace-period=100", 100),
        ("--grace-period=400", 300),
        ("", 300),
        ("--cascade=foreground", 300),
    ],
)
def test_a_second_deletion_counts_its_grace_from_the_first(flags, grace):
    """As kube-apiserver 1.34.3 answers."""
    story = Story(NODES, o.pod("lone"), use_grace_periods=True).mark()
    story.do("delete pod lone --wait=false --grace-period=300").wait(60).do(f"delete pod lone --wait=false {flags}")
    assert story.get("pod", "lone")["metadata"]["deletionGracePeriodSeconds"] == grace
    assert story.wait().times("-") == [grace]


def test_a_shorter_grace_that_is_already_over_ends_the_pod_now():
    story = Story(NODES, o.pod("lone"), use_grace_periods=True).mark()
    story.do("delete pod lone --wait=false").wait(24).do("delete pod lone --wait=false --grace-period=20")
    assert story.wait().times("-") == [25]


def test_a_dependent_holds_its_owner_only_if_it_blocks_its_deletion():
    unblock = '[{"op":"replace","path":"/metadata/ownerReferences/0/blockOwnerDeletion","value":false}]'
    story = Story(NODES, o.stateful_set("db", 1, {"on": "a1"}))
    assert story.do("fail node a1", "delete sts db --cascade=foreground --wait=false").names("sts") == ["db"]
    story.do(f"patch pod db-0 --type=json -p '{unblock}'")
    assert (story.names("sts"), story.states()) == ([], {"Terminating": 1})


def test_a_deletion_in_the_background_ends_one_in_the_foreground():
    """As 1.34.3 does."""
    story = Story(NODES, o.deployment("web", 2, {"on": "a1"}))
    story.do("fail node a1", "delete deploy web --cascade=foreground --wait=false", "delete deploy web")
    assert (story.names("deploy"), len(story.names("rs")), story.states()) == ([], 1, {"Terminating": 2})


def test_a_namespace_loses_nothing_else_until_its_pods_are_gone():
    """As 1.34.3 does."""
    story = Story(NODES, o.namespace("team"), o.deployment("team/web", 2, {"on": "a1"}), o.claim("team/data"))
    story.do("fail node a1", "delete namespace team --wait=false", "scale deploy web -n team --replicas=3")
    assert (story.states("web"), story.names("pvc"), story.refusals()) == ({"Terminating": 2}, ["data"], [])
    assert story.do("recover node a1").all("deploy") == []


def test_a_pod_and_its_ephemeral_claim_do_not_hold_each_other():
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": o.claim("scratch", "disk")["spec"]}}}
    story = Story([*NODES, o.storage_class("disk", "disk.example.com")], o.deployment("web", 1, {"volumes": [scratch]}))
    assert story.states() == {"Ready": 1}
    assert (story.do("delete deploy web --cascade=foreground").pods(), story.all("pvc")) == ([], [])


def test_before_1_33_a_namespace_loses_everything_at_once():
    nodes = [node | {"status": node["status"] | {"nodeInfo": {"kubeletVersion": "v1.32.3"}}} for node in NODES]
    story = Story(nodes, o.namespace("team"), o.deployment("team/web", 2, {"on": "a1"}))
    story.do("fail node a1", "delete namespace team --wait=false")
    assert (story.all("deploy"), story.states()) == ([], {"Terminating": 2})


def test_an_object_is_kept_if_the_dump_may_have_left_its_owner_out():
    owner = {"apiVersion": "example.com/v1", "kind": "Notebook", "name": "mine", "uid": "1"}
    story = Story([o.node("n1")], o.pod("owned", metadata={"ownerReferences": [owner]}))
    assert (story.states(), story.warned("unless their owners")) == ({"Ready": 1}, True)
