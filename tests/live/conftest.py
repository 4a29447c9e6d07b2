import json

import pytest

from tests.live.snapshots import PLURALS
from tests.live.stand_in import serve, write_kubeconfig


@pytest.fixture(autouse=True)
def no_cluster_of_the_users(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


@pytest.fixture
def server(tmp_path):
    """A stand-in, which is the current context."""
    stand_in = serve()
    stand_in.kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", stand_in.url)
    yield stand_in
    stand_in.shutdown()
    stand_in.server_close()


@pytest.fixture
def take(podplan_cli, server, tmp_path):
    """`take(objects, *flags)` gives the path of a snapshot of a server that holds them."""

    def take(objects, *flags):
        server.items.clear()
        for obj in objects:
            server.items[PLURALS[obj["kind"]]].append(obj)
        run = podplan_cli("snapshot", "--live", *flags)
        assert run.exit_code == 0, run.stderr
        (path := tmp_path / "snapshot.json").write_text(run.stdout)
        return path

    return take


@pytest.fixture
def apply(podplan_cli):
    """`apply(dump, manifest)` gives the number of pods that start, and what was said beside the JSON."""

    def apply(dump, manifest):
        run = podplan_cli("place", "-c", dump, "-f", "-", "-o", "json", stdin=json.dumps(manifest))
        assert run.exit_code == 0, run.stderr
        answer = run.json()
        return sum(pod["new"] for pod in answer["pods"]), run.stderr + json.dumps(answer.get("warnings"))

    return apply


@pytest.fixture
def move_home(monkeypatch, tmp_path):
    """`move_home(name)` gives the user another, empty configuration folder."""

    def move(name):
        for variable in ("HOME", "APPDATA"):
            monkeypatch.setenv(variable, str(tmp_path / name))

    move("home")
    return move
