import pytest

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
