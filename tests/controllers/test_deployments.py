import pytest

from podplan.apiserver import writes
from podplan.cluster.choices import ChoiceNeeded
from podplan.model.workloads import ReplicaSet
from podplan.simulator import clock
from tests import manifests as o
from tests.controllers.story import NOWHERE, Story

NODES = o.named_nodes("a1 a2 b1")
UPDATE = "set image deployment/web app=app:2"


@pytest.mark.parametrize(
    ("replicas", "limits", "most", "fewest"),
    [
        (10, {}, 13, 8),  # a quarter, rounded up and down
        (1, {}, 2, 1),
        (4, {"maxSurge": 0, "maxUnavailable": 1}, 4, 3),
        (4, {"maxSurge": "100%", "maxUnavailable": 0}, 8, 4),
        (4, {"maxSurge": 0, "maxUnavailable": "10%"}, 4, 3),  # both come to 0
    ],
)
@pytest.mark.parametrize("startup", [0, 10])
def test_a_rollout_uses_its_limits_and_keeps_within_them(replicas, limits, most, fewest, startup):
    story = Story(NODES, o.deployment("web", replicas, strategy=o.rolling(**limits)), startup_seconds=startup).wait()
    story.mark().do(UPDATE).wait()
    assert story.extremes(replicas, replicas) == (most, fewest)
    assert story.images() == {"app:2": replicas}


def test_min_ready_seconds_paces_a_rollout():
    web = o.deployment("web", 3, minReadySeconds=20, strategy=o.rolling(maxSurge=1, maxUnavailable=0))
    story = Story(NODES, web, startup_seconds=5).wait().mark().do(UPDATE).wait()
    assert (story.times("+"), story.times("-")) == ([0, 25, 50], [25, 50, 75])
    assert story.get("deploy", "web")["status"]["availableReplicas"] == 3


def test_recreate_waits_until_the_old_pods_are_gone():
    story = Story(NODES, o.deployment("web", 2, strategy={"type": "Recreate"}), use_grace_periods=True)
    story.mark().do(UPDATE).wait()
    assert (story.times("-"), story.times("+")) == ([30, 30], [30, 30])


def test_recreate_is_stuck_behind_a_dead_node():
    story = Story(NODES, o.deployment("web", 1, {"on": "a1"}, strategy={"type": "Recreate"}))
    assert story.do("fail node a1", UPDATE).wait().states() == {"Terminating": 1}


def test_terminating_pods_do_not_hold_up_a_rolling_update():
    story = Story(NODES, o.deployment("web", 4), use_grace_periods=True).do(UPDATE)
    assert story.states() == {"Ready": 4, "Terminating": 4}


def test_a_paused_deployment_scales_but_does_not_roll():
    story = Story(NODES, o.deployment("web", 2)).do("rollout pause deploy/web", UPDATE, "scale deploy/web --replicas=3")
    assert story.images() == {"app:1": 3}
    assert story.conditions("deploy", "web")["Progressing"] == ("Unknown", "DeploymentPaused")
    assert story.do("rollout resume deploy/web").images() == {"app:2": 3}


def test_history_is_cut_to_its_limit_and_an_undo_reuses_its_set():
    story = Story(NODES, o.deployment("web", 2, revisionHistoryLimit=2))
    story.do(*(f"set image deploy/web app=app:{number}" for number in (2, 3, 4, 5)))
    sets = story.names("rs")
    story.do("rollout undo deploy/web")
    revisions = sorted(rs["metadata"]["annotations"]["deployment.kubernetes.io/revision"] for rs in story.all("rs"))
    assert (story.names("rs"), revisions, story.images()) == (sets, ["3", "5", "6"], {"app:4": 2})


def test_a_stuck_rollout_passes_its_deadline_and_can_still_finish():
    story = Story(NODES, o.deployment("web", 4, progressDeadlineSeconds=60)).do(f"patch deploy web {NOWHERE}")
    assert story.wait(59).conditions("deploy", "web")["Progressing"] == ("True", "ReplicaSetUpdated")
    assert story.wait(2).conditions("deploy", "web") == {
        "Available": ("True", "MinimumReplicasAvailable"),
        "Progressing": ("False", "ProgressDeadlineExceeded"),
    }
    assert story.do("label node a1 pool=none").nodes() == "a1 a1 a1 a1"
    assert story.conditions("deploy", "web")["Progressing"] == ("True", "NewReplicaSetAvailable")


def test_scaling_up_has_no_deadline():
    story = Story(NODES, o.deployment("web", 1, {"cpu": "3"})).do("scale deploy/web --replicas=5").wait()
    assert story.conditions("deploy", "web") == {
        "Available": ("False", "MinimumReplicasUnavailable"),
        "Progressing": ("True", "NewReplicaSetAvailable"),
    }


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_deletion(seed):
    story = Story(o.named_nodes("a1", "1"), o.deployment("web", 4, {"cpu": "300m"}), seed=seed)
    story.do("scale deploy/web --replicas=3")
    assert story.states() == {"Ready": 3}, "the unbound pod goes first"
    story.do("add node b1 --like a1", "wait 1h", "scale deploy/web --replicas=4", "scale deploy/web --replicas=3")
    assert story.nodes() == "a1 a1 b1", "a crowded node comes before youth"
    story.do("scale deploy/web --replicas=2", "scale deploy/web --replicas=1")
    assert story.nodes() == "a1", "then the one ready more recently"
    story.do("scale deploy/web --replicas=2", "fail node a1", "wait 1m")
    story.do("annotate pods --field-selector spec.nodeName=b1 -l app controller.kubernetes.io/pod-deletion-cost=-5")
    assert story.do("scale deploy/web --replicas=1").nodes() == "b1", "an unready pod goes before a cheap one"


def test_a_scale_down_that_stops_at_each_tie_takes_each_answer():
    story = Story(o.named_nodes("a1"), o.replica_set("web", 5))
    names = [pod.name for pod in story.pods()]
    story.plane.chooser.stops = True
    writes.patch(story.plane, story.plane.get(ReplicaSet, "default", "web"), {"spec": {"replicas": 2}})
    for answered, answer in enumerate((names[3], names[0], names[4])):
        with pytest.raises(ChoiceNeeded) as stop:
            clock.settle(story.plane)
        assert (len(stop.value.choice.options), len(story.pods())) == (5 - answered, 5)
        story.plane = story.plane.fork()
        story.plane.chooser.script = [answer]
    clock.settle(story.plane)
    assert [pod.name for pod in story.pods()] == names[1:3]


@pytest.mark.parametrize("owner", [o.replica_set, o.replication_controller])
def test_an_owner_adopts_and_releases_by_label(owner):
    story = Story(NODES, o.pod("stray", {"app": "web"}), owner("web", 2))
    assert (len(story.pods()), len(story.pods("web"))) == (2, 2)
    story.do("label pod stray app=other --overwrite")
    assert (len(story.pods()), len(story.pods("web"))) == (3, 2)
    assert len(story.do("label pod stray app=web --overwrite").pods()) == 2


def test_a_relabelled_set_is_let_go_with_its_pods_and_taken_back():
    """As 1.34.3 does."""
    story = Story(NODES, o.deployment("web", 3))
    first = story.uids()
    assert story.do("label rs -l app=web app=old --overwrite").states() == {"Ready": 6}
    assert story.do("label rs -l app=old app=web --overwrite").uids() == story.uids("web") == first


def test_a_recreate_that_is_stuck_keeps_its_history():
    """As 1.34.3 does."""
    story = Story(NODES, o.deployment("web", 2, strategy={"type": "Recreate"}, revisionHistoryLimit=0))
    assert story.do(f"patch deploy web {NOWHERE}", "rollout undo deploy/web").states() == {"Ready": 2}
    assert len(story.names("rs")) == 1
