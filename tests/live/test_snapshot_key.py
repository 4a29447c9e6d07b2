"""A snapshot is compared with a manifest only under its key, which is never in the file."""

import json
import stat
from pathlib import Path

import pytest

from podplan.cluster.inventory import Inventory
from podplan.readers import snapshot_key
from podplan.readers.redaction import redact
from tests.live.snapshots import NO_KEY, running, save, web

VERSION_1 = Path(__file__).with_name("snapshot_v1.json")  # written by the first release, of `running(web())`

pytestmark = pytest.mark.usefixtures("move_home")


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_with_the_key_only_a_changed_manifest_rolls_out(take, apply, kind):
    snapshot = take(running(web(kind=kind)))
    (unchanged, said), (changed, _) = (apply(snapshot, web(word, kind)) for word in ("hunter2", "letmein"))
    assert (unchanged, changed, NO_KEY in said) == (0, 1, False)


def test_the_key_is_private_and_not_in_the_snapshot(take):
    text = take(running(web())).read_text()
    assert stat.S_IMODE(snapshot_key.path().stat().st_mode) == 0o600
    assert snapshot_key.path().read_text().strip() not in text
    assert list(snapshot_key.path().parent.iterdir()) == [snapshot_key.path()]
    assert "hunter2" not in text


@pytest.mark.parametrize("other_key", [False, True])
def test_a_snapshot_alone_does_not_confirm_a_guessed_password(take, apply, move_home, other_key):
    snapshot = take(running(web()))
    move_home("elsewhere")
    if other_key:
        snapshot_key.get_or_create()
    right, wrong = (apply(snapshot, web(word)) for word in ("hunter2", "letmein"))
    assert right == wrong
    assert (right[0], NO_KEY in right[1]) == (1, True)


def test_without_the_key_a_job_is_not_refused_as_changed(take, apply, move_home):
    snapshot = take(running(web(kind="Job")))
    move_home("elsewhere")
    right, wrong = (apply(snapshot, web(word, "Job")) for word in ("hunter2", "letmein"))
    assert right == wrong
    assert (right[0], NO_KEY in right[1]) == (0, True)


def test_ci_gives_the_key_in_a_variable(take, apply, move_home, monkeypatch):
    snapshot = take(running(web()))
    monkeypatch.setenv(snapshot_key.VARIABLE, snapshot_key.path().read_text())
    move_home("ci")
    assert apply(snapshot, web())[0] == apply(take(running(web())), web())[0] == 0
    assert not snapshot_key.path().exists()


def test_a_key_that_could_be_guessed_is_refused(podplan_cli, server, monkeypatch):
    monkeypatch.setenv(snapshot_key.VARIABLE, "hunter2")
    run = podplan_cli("snapshot", "--live")
    assert (run.exit_code, run.stdout, "at least 32" in run.stderr, "hunter2" in run.stderr) == (2, "", True, False)


def test_a_snapshot_is_taken_where_no_key_can_be_kept(take, apply, podplan_cli, tmp_path):
    (tmp_path / "home").write_text("not a folder")
    assert "key cannot be kept" in podplan_cli("snapshot", "--live").stderr
    assert NO_KEY in apply(take(running(web())), web())[1]


def test_version_1_compares_as_it_did_and_needs_no_key(apply):
    assert [apply(VERSION_1, web(word))[0] for word in ("hunter2", "letmein")] == [0, 1]
    assert not snapshot_key.path().exists()


def test_a_later_version_is_refused_whatever_it_holds(podplan_cli):
    snapshot = json.loads(VERSION_1.read_text())
    snapshot["items"][0] |= {"formatVersion": 3, "kinds": {"in": "a new form"}}
    run = podplan_cli("place", "-c", "-", stdin=json.dumps(snapshot))
    assert (run.exit_code, "upgrade podplan" in run.stderr) == (2, True)


@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_snapshot_still_knows_an_unchanged_manifest(take, apply, move_home, tmp_path, version):
    snapshot = VERSION_1 if version == 1 else take(running(web()))
    saved = save(save(snapshot, tmp_path / "once.json"), tmp_path / "twice.json")
    assert [apply(saved, web(word))[0] for word in ("hunter2", "letmein")] == [0, 1]
    assert json.loads(VERSION_1.read_text())["items"][0]["salt"] not in saved.read_text()
    move_home("elsewhere")
    assert apply(saved, web("hunter2")) == apply(saved, web("letmein"))
    assert NO_KEY in apply(saved, web())[1]


def test_an_object_that_is_in_clear_beside_a_snapshot_is_compared_in_clear(take, apply, tmp_path):
    snapshot = json.loads(take([obj for obj in running() if obj["kind"] == "Node"]).read_text())
    snapshot["items"] += [obj for obj in running(web()) if obj["kind"] in ("Deployment", "ReplicaSet", "Pod")]
    (mixed := tmp_path / "mixed.json").write_text(json.dumps(snapshot))
    assert [apply(mixed, web(word))[0] for word in ("hunter2", "letmein")] == [0, 1]


@pytest.mark.parametrize(
    ("api_version", "own_fields"), [("argoproj.io/v1alpha1", {}), ("acme.example/v1", {"ownField": 1})]
)
def test_a_custom_workload_rolls_out_only_when_its_template_changes(apply, tmp_path, api_version, own_fields):
    def rollout(password):
        spec = web(password, **own_fields)["spec"] | {"replicas": 1, "strategy": {"canary": {"steps": []}}}
        return web() | {"apiVersion": api_version, "kind": "Rollout", "spec": spec}

    key = snapshot_key.get_or_create()
    items = [Inventory(key_id=snapshot_key.id_of(key)).document()]
    items += [redact(obj, key) for obj in running(rollout("hunter2"))]
    (snapshot := tmp_path / "snapshot.json").write_text(json.dumps(items))
    assert [apply(snapshot, rollout(word))[0] for word in ("hunter2", "letmein")] == [0, 1]


def test_text_that_a_snapshot_would_hide_is_still_validated(take, podplan_cli):
    snapshot, manifest = take(running(web())), web()
    (container,) = manifest["spec"]["template"]["spec"]["containers"]
    container["env"] = [{"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIp"}}}]
    run = podplan_cli("place", "-c", snapshot, "-f", "-", stdin=json.dumps(manifest))
    assert (run.exit_code, "field label not supported: status.podIp" in run.stderr) == (2, True)
