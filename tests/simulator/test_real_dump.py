"""A dump of the real control plane with every kind of workload in it: whole, and as nodes and pods alone."""

import json
from collections import Counter

import pytest

from podplan.model.pods import Pod
from tests.controllers.story import Story
from tests.reference.control_plane import scheduling_message
from tests.simulator import real_dump


@pytest.fixture(scope="module")
def folder(real_programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dump")
    real_dump.record(folder)
    return folder


@pytest.fixture(params=["whole.json", "whole.yaml", "partial.json", "partial.yaml"])
def dump(folder, request):
    return folder / request.param


def placed(pods):
    return {(pod.uid, pod.node, pod.state, pod.status.ready) for pod in pods}


def test_loading_moves_nothing(dump):
    story = Story([dump]).wait(3600)
    assert placed(story.pods()) == placed(story.plane.loaded.all(Pod))
    assert story.warned("no disruption budgets") == dump.name.startswith("partial")


def test_loading_a_whole_dump_writes_nothing(folder):
    plane = Story([folder / "whole.json"]).plane
    assert (plane.log, plane.events) == ([], [])


def test_applying_the_same_manifests_moves_nothing(dump):
    story = Story([dump], *real_dump.manifests()).wait()
    assert placed(story.pods()) == placed(story.plane.loaded.all(Pod))


def test_changed_manifests_roll_out_from_the_present_pods(dump):
    story = Story([dump], startup_seconds=5)
    counts, zones = story.states(), [pod.node[0] for pod in story.pods("db")]
    untouched = {pod.uid for pod in story.pods() if pod.labels.get("app") not in ("web", "limited", "db", "agent")}
    story.mark().apply(*real_dump.manifests("app:2"))
    assert (story.images("web"), story.images("db")) == ({"app:1": 5, "app:2": 3}, {"app:1": 2, "app:2": 1})
    story.wait()
    assert (story.states(), story.images()["app:2"]) == (counts, 6 + 2 + 3 + 3)
    assert untouched <= story.uids()
    assert [pod.node[0] for pod in story.pods("db")] == zones


@pytest.mark.parametrize("seed", range(3))
def test_a_drain_ends_as_the_real_one(dump, folder, seed):
    story = Story([dump], seed=seed).do(real_dump.DRAIN).wait()
    counts = Counter(f"{pod.labels.get('app')} {pod.state}" for pod in story.pods())
    assert counts == json.loads((folder / "drained.json").read_text())


def test_owners_made_again_after_an_orphaning_delete_roll_nothing_out(folder):
    story = Story([folder / "whole.json"]).do("delete deploy/web sts/db ds/agent --cascade=orphan")
    assert placed(story.apply(*real_dump.manifests()).pods()) == placed(story.plane.loaded.all(Pod))


def test_an_undo_goes_back_through_the_real_history(folder):
    story = Story([folder / "whole.json"]).do("rollout undo deploy/web sts/db ds/agent").wait()
    assert story.images()["app:0"] == 6 + 3 + 3


def test_why_gives_the_cluster_s_own_message(dump, folder, podplan_cli):
    items = json.loads((folder / "partial.json").read_text())["items"]
    waiting = [item for item in items if item["kind"] == "Pod" and "nodeName" not in item["spec"]]
    (explained,) = podplan_cli("why", "-c", str(dump), "--no-fixes", "-o", "json").json()["pods"]
    assert [explained["message"]] == [scheduling_message(pod) for pod in waiting]
    assert {reason["plugin"] for node in explained["nodes"] for reason in node["reasons"]} <= {
        "NodeResourcesFit",
        *(["VolumeBinding"] if dump.name.startswith("whole") else []),
    }
