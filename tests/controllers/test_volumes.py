import pytest

from tests import manifests as o
from tests.controllers.story import Story

NODES = o.named_nodes("a1 b1")
LET_GO = """--type=merge -p '{"metadata":{"finalizers":null}}'"""


def volume_of(story, claim):
    return story.get("pvc", claim)["spec"].get("volumeName")


def test_a_claim_takes_the_smallest_volume_that_is_not_promised():
    promised = o.volume("promised", "static", "a", "2Gi", claimRef={"namespace": "default", "name": "later"})
    volumes = [o.volume(f"of-{size}", "static", "a", f"{size}Gi") for size in (1, 9, 3)]
    story = Story([*NODES, promised, *volumes], o.claim("data", "static", "2Gi"), o.claim("later", "static"))
    assert (volume_of(story, "data"), volume_of(story, "later")) == ("of-3", "promised")


def test_a_dump_s_bound_claim_keeps_a_volume_that_does_not_name_it():
    bound = o.claim("bound", "static", volumeName="only")
    bound["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    story = Story([*NODES, o.claim("rival", "static"), bound, o.volume("only", "static", "a")])
    assert volume_of(story, "rival") is None


def test_a_released_volume_is_free_only_when_its_reference_is_taken_off():
    story = Story([*NODES, o.volume("only", "static", "a")], o.claim("data", "static"))
    story.do("delete pvc data").apply(o.claim("data", "static"))
    assert (story.get("pv", "only")["status"]["phase"], volume_of(story, "data")) == ("Released", None)
    assert volume_of(story.do("""patch pv only -p '{"spec":{"claimRef":null}}'"""), "data") == "only"


def test_a_waiting_class_provisions_where_the_pod_goes():
    story = Story([*NODES, o.storage_class("disk", "disk.example.com")], o.claim("data", "disk"))
    assert story.all("pv") == []
    story.do("cordon a1").apply(o.deployment("web", 1, {"claim": "data"}))
    assert (story.nodes(), story.do("uncordon a1", "drain b1").states()) == ("b1", {"Pending": 1})


def test_an_immediate_class_provisions_in_a_zone_that_it_allows():
    only_b = [{"matchLabelExpressions": [{"key": o.ZONE, "values": ["b"]}]}]
    disk = o.storage_class("disk", "disk.example.com", waits=False, allowedTopologies=only_b)
    story = Story([*NODES, disk], o.claim("data", "disk"), o.pod("lone", on="a1", claim="data"))
    assert (len(story.all("pv")), story.states()) == (1, {"Pending": 1})


@pytest.mark.parametrize(("named", "states"), [(None, {"Ready": 1}), ("", {"Pending": 1})])
def test_a_new_default_class_reaches_claims_that_name_none(named, states):
    story = Story(NODES, o.claim("data", named), o.pod("lone", claim="data"))
    assert story.apply(o.storage_class("disk", "disk.example.com", default=True)).states() == states


def test_an_ephemeral_claim_comes_and_goes_with_its_pod():
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": o.claim("x", "disk")["spec"]}}}
    story = Story([*NODES, o.storage_class("disk", "disk.example.com")], o.pod("lone", volumes=[scratch]))
    assert (story.states(), story.names("pvc")) == ({"Ready": 1}, ["lone-scratch"])
    assert (story.do("delete pod lone").all("pvc"), story.all("pv")) == ([], [])


def test_a_volume_whose_protection_is_taken_off_goes_and_its_claim_is_lost_until_it_is_back():
    """As 1.34.3 does."""
    only = o.volume("only", "static", "a")
    story = Story([*NODES, only], o.claim("data", "static"), o.deployment("web", 1, {"claim": "data"}))
    assert story.do("delete pv only --wait=false").names("pv") == ["only"]
    story.do(f"patch pv only {LET_GO}", "scale deploy web --replicas=2")
    assert (story.get("pvc", "data")["status"]["phase"], story.states()) == ("Lost", {"Ready": 1, "Pending": 1})
    assert story.apply(only).states() == {"Ready": 2}


def test_a_claim_in_use_goes_once_its_protection_is_taken_off():
    story = Story([*NODES, o.volume("only", "static", "a")], o.claim("data", "static"), o.pod("user", claim="data"))
    assert story.do(f"patch pvc data {LET_GO}", "delete pvc data --wait=false").names("pvc") == ["data"]
    assert story.do(f"patch pvc data {LET_GO}").names("pvc") == []


EBS = o.storage_class("disk", "ebs.csi.aws.com")
ONE_ZONE = o.named_nodes("a1 a2")


def mount_errors(story):
    return [pod.status.mount_error for pod in story.pods() if pod.status.mount_error]


def test_a_pod_with_a_node_name_waits_until_its_claim_exists_and_is_bound():
    story = Story([*NODES, EBS], o.pod("named", nodeName="a1", claim="data"))
    assert story.states() == {"Pending": 1}
    assert 'persistentvolumeclaim "data" not found' in mount_errors(story)[0]
    assert "nodeName skips it" in mount_errors(story.apply(o.claim("data", "disk")))[0]
    assert story.apply(o.pod("scheduled", on="a1", claim="data")).states() == {"Ready": 2}


def test_a_pod_with_a_node_name_cannot_mount_another_node_s_volume():
    story = Story([*NODES, o.volume("only", "static", "b1")], o.claim("data", "static"))
    assert "NodeAffinity check failed" in mount_errors(story.apply(o.pod("named", nodeName="a1", claim="data")))[0]


def test_a_disk_is_attached_to_one_node_at_a_time():
    story = Story([*ONE_ZONE, EBS], o.claim("data", "disk"), o.pod("first", on="a1", claim="data"))
    story.apply(o.pod("beside", on="a1", claim="data"), o.pod("apart", on="a2", claim="data"))
    assert (story.nodes(), "Multi-Attach" in mount_errors(story)[0]) == ("a1 a1", True)
    assert story.do("delete pod first").nodes() == "a1"
    assert story.do("delete pod beside").nodes() == "a2"


def test_a_driver_that_does_not_attach_serves_two_nodes():
    driver = o.manifest("storage.k8s.io/v1", "CSIDriver", "ebs.csi.aws.com", spec={"attachRequired": False})
    pods = [o.pod(node, on=node, claim="data") for node in ("a1", "a2")]
    assert Story([*ONE_ZONE, EBS, driver], o.claim("data", "disk"), *pods).nodes() == "a1 a2"


def test_a_pod_on_a_dead_node_keeps_its_disk_from_its_replacement():
    story = Story([*ONE_ZONE, EBS], o.claim("data", "disk"), o.deployment("web", 1, {"claim": "data"}))
    dead = story.nodes()
    assert story.do(f"fail node {dead}").wait().states() == {"Terminating": 1, "Pending": 1}
    assert story.do(f"taint node {dead} node.kubernetes.io/out-of-service:NoExecute").wait().states() == {"Ready": 1}


@pytest.mark.parametrize("waits", [True, False])
@pytest.mark.parametrize("asks", [{"accessModes": ["ReadWriteMany"]}, {"selector": {"matchLabels": {"a": "b"}}}])
def test_a_claim_that_its_provisioner_refuses_starts_no_pod(asks, waits):
    disk = o.storage_class("disk", "ebs.csi.aws.com", waits=waits)
    story = Story([*NODES, disk], o.claim("data", "disk", **asks), o.pod("lone", claim="data"))
    assert (story.states(), story.all("pv"), story.warned("cannot provision")) == ({"Pending": 1}, [], True)


@pytest.mark.parametrize(("installed", "states"), [("ebs.csi.aws.com", {"Ready": 1}), ("nfs.example", {"Pending": 1})])
def test_an_in_tree_class_needs_its_csi_driver(installed, states):
    csi_node = o.manifest("storage.k8s.io/v1", "CSINode", "a1", spec={"drivers": [{"name": installed, "nodeID": "a1"}]})
    dump = [*o.named_nodes("a1"), csi_node, o.storage_class("gp2", "kubernetes.io/aws-ebs")]
    assert Story(dump, o.claim("data", "gp2"), o.pod("lone", claim="data")).states() == states
