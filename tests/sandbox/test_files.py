"""`snapshot FILE`, `--save` and `--write-kubeconfig` lose none of the user's files, and `--save` loses no state."""

import gzip
import json
import re
import shutil
import stat
from pathlib import Path

import pytest

from podplan.model.errors import InputError
from podplan.readers.saving import OutputFile, is_podplan_dump
from tests.manifests import config_map, workload
from tests.sandbox.wire import MAPS, serving

NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}
GROUP = {
    "apiVersion": "podplan.dev/v1",
    "kind": "NodeGroup",
    "metadata": {"name": "extra"},
    "spec": {"count": 2, "cpu": 4, "memory": "8Gi"},
}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def assert_refused(podplan_cli, *command):
    before = contents()
    done = podplan_cli(*command)
    assert (done.exit_code, done.stdout) == (2, "")
    assert "podplan did not write this file, and will not overwrite it" in done.stderr
    assert contents() == before


@pytest.mark.parametrize("name", ["config", "link"])
def test_snapshot_does_not_destroy_a_kubeconfig(podplan_sandbox, podplan_cli, name):
    shutil.copy(podplan_sandbox.kubeconfig, "config")
    Path("link").symlink_to("config")
    assert_refused(podplan_cli, "snapshot", "--kubeconfig", "config", name)


@pytest.mark.parametrize(
    "options",
    [
        "-f app.yaml --save app.yaml",
        "--save link",
        "-c app.yaml -f link --save app.yaml",
        "-c . --save nodes.json",
        "--save nodes.json",
        "--save nodes.json.gz",
        "-c groups.json --save groups.json",
        "-c nodes.json --write-kubeconfig nodes.json",
        "--write-kubeconfig link",
    ],
)
def test_serve_does_not_destroy_the_users_files(podplan_cli, options):
    Path("app.yaml").write_text("# by hand\n" + json.dumps(workload("web", 1, cpu=None)))
    Path("link").symlink_to("app.yaml")
    Path("nodes.json").write_text(json.dumps(NODE))
    Path("nodes.json.gz").write_bytes(gzip.compress(json.dumps(NODE).encode()))
    Path("groups.json").write_text(json.dumps(GROUP))
    assert_refused(podplan_cli, "serve", "--port", "0", "--write-kubeconfig", "kc", *options.split())


@pytest.mark.parametrize("name", ["snapshot.json", "snapshot.json.gz"])
def test_a_snapshot_replaces_an_empty_file_or_an_earlier_snapshot(podplan_sandbox, podplan_cli, name):
    Path(name).touch()
    Path(f"{name}.part").write_text("a download")
    for node in ("worker2", "worker3"):
        podplan_sandbox.step(f"delete node {node}")
        assert podplan_cli("snapshot", "--kubeconfig", podplan_sandbox.kubeconfig, name).exit_code == 0
    nodes = podplan_cli("place", "-c", name, "-o", "json").json()["nodes"]
    assert [node["name"] for node in nodes] == ["control-plane", "worker"]
    assert stat.S_IMODE(Path(name).stat().st_mode) == 0o600
    assert contents().keys() == {name, f"{name}.part"}


def test_save_replaces_the_dump_that_c_named_through_a_link(tmp_path):
    Path("nodes.json").write_text(json.dumps(NODE))
    Path("link").symlink_to("nodes.json")
    with serving(tmp_path / "kc", "-c", "nodes.json", "--save", "link") as wire:
        wire.must("POST", MAPS, config_map("kept"))
    assert Path("link").is_symlink()
    assert "kept" in Path("nodes.json").read_text()


def test_a_file_that_appears_while_serving_is_kept_and_so_is_the_state(tmp_path, capfd):
    with serving(tmp_path / "kc", "--save", "state.json", exit_code=2) as wire:
        wire.must("POST", MAPS, config_map("kept"))
        Path("state.json").write_text("notes")
    assert Path("state.json").read_text() == "notes"
    [saved] = re.findall(r"podplan wrote (.*) instead", capfd.readouterr().err)
    with serving(tmp_path / "kc", "-c", saved) as wire:
        assert wire.names(MAPS) == ["kept"]


def test_a_file_that_is_edited_meanwhile_is_kept():
    Path("state").write_text("first")
    file = OutputFile(Path("state"), may_replace=lambda _: True)
    Path("state").write_text("edited")
    with pytest.raises(InputError, match="it changed while podplan ran"):
        file.write([b"new"])
    assert sorted(contents().values()) == [b"edited", b"new"]


def test_the_content_outlasts_the_removal_of_its_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    Path("gone").mkdir()
    file = OutputFile(Path("gone/state"), is_podplan_dump)
    Path("gone").rmdir()
    with pytest.raises(InputError, match=r"podplan wrote .* instead"):
        file.write([b"new"])
    assert list(contents().values()) == [b"new"]


def test_an_interrupted_write_changes_nothing():
    def chunks():
        yield b"half"
        raise KeyboardInterrupt

    Path("state").write_text("first")
    with pytest.raises(KeyboardInterrupt):
        OutputFile(Path("state"), may_replace=lambda _: True).write(chunks())
    assert contents() == {"state": b"first"}


def test_the_dumps_of_earlier_releases_are_known_as_podplans():
    dumps = list((Path(__file__).parents[1] / "cases/released").glob("*/*.json*"))
    assert dumps
    assert [dump.name for dump in dumps if not is_podplan_dump(dump)] == []


def test_a_kubeconfig_that_an_earlier_release_left_is_replaced(tmp_path):
    left = {
        "clusters": [{"name": "podplan", "cluster": {"server": "http://127.0.0.1:6480"}}],
        "users": [{"name": "podplan", "user": {"token": "podplan-sandbox-00"}}],
        "contexts": [],
        "current-context": "podplan",
    }
    Path("kc").write_text(json.dumps(left))
    with serving(tmp_path / "kc") as wire:
        assert "worker" in wire.names("/api/v1/nodes")
