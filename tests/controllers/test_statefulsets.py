import pytest

from podplan import Cluster
from tests import manifests as o
from tests.controllers.story import NOWHERE, Story

NODES = o.named_nodes("a1 b1")
DISKS = [*NODES, o.storage_class("disk", "disk.example.com")]
UPDATE = "set image sts/db app=app:2"


@pytest.mark.parametrize(
    ("policy", "growing", "shrinking"), [("OrderedReady", [0, 10, 20], [30, 60, 90]), ("Parallel", [0] * 3, [30] * 3)]
)
def test_pods_come_upwards_and_go_downwards(policy, growing, shrinking):
    db = o.stateful_set("db", 0, podManagementPolicy=policy)
    story = Story(NODES, db, startup_seconds=10, use_grace_periods=True)
    story.mark().do("scale sts/db --replicas=3").wait()
    assert story.history() == list(zip(growing, ["+db-0", "+db-1", "+db-2"], strict=True))
    story.mark().do("scale sts/db --replicas=0").wait()
    assert story.history() == list(zip(shrinking, ["-db-2", "-db-1", "-db-0"], strict=True))


@pytest.mark.parametrize("policy", ["OrderedReady", "Parallel"])
def test_an_update_goes_from_the_top_down_to_the_partition(policy):
    db = o.stateful_set("db", 3, podManagementPolicy=policy, minReadySeconds=7, updateStrategy=o.rolling(partition=1))
    story = Story(NODES, db).wait().mark().do(UPDATE).wait()
    assert story.history() == [(0, "-db-2"), (0, "+db-2"), (7, "-db-1"), (7, "+db-1")]
    assert story.do("delete pod db-0").wait().images() == {"app:1": 1, "app:2": 2}
    status = story.get("sts", "db")["status"]
    assert (status["currentReplicas"], status["updatedReplicas"]) == (1, 2)


@pytest.mark.parametrize(("fields", "ready"), [({}, 3), ({"updateStrategy": {"type": "RollingUpdate"}}, 4)])
def test_a_strategy_with_no_partition_remakes_low_pods_as_they_were(fields, ready):
    story = Story(NODES, o.stateful_set("db", 5, **fields)).do(f"patch sts db {NOWHERE}", "delete pod db-0")
    assert story.states() == {"Ready": ready, "Pending": 5 - ready}


def test_a_pod_on_a_dead_node_is_not_replaced_until_its_object_is_gone():
    story = Story(NODES, o.stateful_set("db", 1))
    dead = story.nodes()
    assert story.do(f"fail node {dead}").wait().states() == {"Terminating": 1}
    assert story.do("delete pod db-0 --force --grace-period=0").nodes() == {"a1": "b1", "b1": "a1"}[dead]


def test_ordinals_may_start_higher():
    assert Story(NODES, o.stateful_set("db", 2, ordinals={"start": 5})).names("pods") == ["db-5", "db-6"]


@pytest.mark.parametrize(
    ("policy", "scaled", "deleted"),
    [("{}", 3, 3), ('{"whenScaled":"Delete"}', 1, 1), ('{"whenDeleted":"Delete"}', 3, 2)],
)
def test_claims_are_kept_unless_the_policy_says_otherwise(policy, scaled, deleted):
    story = Story(DISKS, o.stateful_set("db", 3, storage_class="disk"))
    assert story.names("pvc") == ["data-db-0", "data-db-1", "data-db-2"]
    story.do("scale sts/db --replicas=1" if "whenDeleted" in policy else "wait 1s")
    story.do(f"""patch sts db -p '{{"spec":{{"persistentVolumeClaimRetentionPolicy":{policy}}}}}'""")
    assert len(story.do("scale sts/db --replicas=1").names("pvc")) == scaled
    assert len(story.do("delete sts db").names("pvc")) == len(story.names("pv")) == deleted


def test_a_pod_whose_claim_was_deleted_starts_afresh_in_another_zone():
    story = Story(DISKS, o.stateful_set("db", 1, storage_class="disk"))
    old = story.nodes()
    assert story.do(f"drain {old}").states() == {"Pending": 1}
    assert story.do("delete pvc data-db-0", "delete pod db-0").nodes() == {"a1": "b1", "b1": "a1"}[old]


def test_a_claim_in_use_goes_with_its_pod_and_is_made_again():
    story = Story(DISKS, o.stateful_set("db", 1, storage_class="disk"))
    volumes = story.names("pv")
    assert story.do("delete pvc data-db-0 --wait=false").names("pv") == volumes
    assert story.do("delete pod db-0").states() == {"Ready": 1}
    assert len(story.names("pv")) == 1
    assert story.names("pv") != volumes


def test_its_events_have_their_own_words():
    story = Story([*DISKS, o.quota("one", {"pods": "1"})], o.stateful_set("db", 2, storage_class="disk"))
    assert story.events("SuccessfulCreate")[:2] == [
        "create Claim data-db-0 Pod db-0 in StatefulSet db success",
        "create Pod db-0 in StatefulSet db successful",
    ]
    refusal = 'create Pod db-1 in StatefulSet db failed error: pods "db-1" is forbidden: exceeded quota: one,'
    assert story.events("FailedCreate")[0].startswith(refusal)


def test_on_delete_never_moves_the_current_revision():
    """As kube-controller-manager 1.34.3 reports it."""
    story = Story(o.named_nodes("a1"), o.stateful_set("db", 1, updateStrategy={"type": "OnDelete"}))
    first = story.get("sts", "db")["status"]["currentRevision"]
    status = story.do("set image sts/db app=app:2", "delete pod db-0").get("sts", "db")["status"]
    assert (status["currentRevision"], status.get("currentReplicas"), status["updatedReplicas"]) == (first, None, 1)


def test_a_parallel_set_passes_over_a_pod_that_it_cannot_make_within_that_batch():
    """As 1.34.3 does."""
    story = Story(NODES, o.pod("db-1"), o.stateful_set("db", 5, podManagementPolicy="Parallel"))
    assert [pod.name for pod in story.pods("db")] == ["db-0", "db-2"]
    assert story.refusals() == ['pods "db-1" already exists']
    assert story.do("delete pod db-1").states("db") == {"Ready": 5}


def test_with_no_history_there_is_nothing_to_undo():
    story = Story(NODES, o.stateful_set("db", 2, revisionHistoryLimit=0)).do(UPDATE)
    assert (story.attempt("rollout undo sts/db").ok, story.images()) == (False, {"app:2": 2})


def gated(db, version):
    return Cluster(o.node("n"), kube_version=version, feature_gates={"MaxUnavailableStatefulSet": True}).apply(db)


def pending(cluster):
    return sorted(int(pod.name[-1]) for pod in cluster.pods(state="Pending"))


@pytest.mark.parametrize(
    ("policy", "limits", "stuck", "still_stuck"),
    [
        ("Parallel", {"maxUnavailable": 3}, [3, 4, 5], [3, 4, 5]),
        ("OrderedReady", {"maxUnavailable": 3}, [3], [3]),
        ("Parallel", {"maxUnavailable": "40%"}, [4, 5], [4, 5]),
        ("Parallel", {"maxUnavailable": "1%"}, [5], [5]),
        ("Parallel", {"maxUnavailable": 3, "partition": 4}, [4, 5], []),
        ("Parallel", {"partition": 0}, [5], [5]),
    ],
)
def test_max_unavailable_bounds_a_bad_update_and_its_repair(policy, limits, stuck, still_stuck):
    """The Pending pods are those of kube-controller-manager 1.34.3, with the gate on."""
    cluster = gated(o.stateful_set("db", 6, podManagementPolicy=policy, updateStrategy=o.rolling(**limits)), "1.34")
    cluster.run(f"patch sts db {NOWHERE}")
    assert pending(cluster) == stuck
    repair = {"nodeSelector": {"pool": None}, "containers": [{"name": "app", "image": "app:2"}]}
    cluster.patch("sts/db", {"spec": {"template": {"spec": repair}}})
    assert pending(cluster) == still_stuck


def test_from_1_37_a_parallel_set_replaces_its_broken_pods_whatever_the_limit():
    cluster = gated(o.stateful_set("db", 3, podManagementPolicy="Parallel"), "1.37")
    cluster.run(f"patch sts db {NOWHERE}")
    assert pending(cluster) == [2]
    cluster.patch("sts/db", {"spec": {"template": {"spec": {"nodeSelector": {"pool": None}}}}})
    assert pending(cluster) == []
