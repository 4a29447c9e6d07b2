"""Only a request with the right token reads or changes anything."""

import base64
import tempfile
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from podplan.sandbox import kubeconfig, server
from podplan.sandbox.client import STEP_PATH
from podplan.simulator.load.loader import Settings, open_cluster
from tests.manifests import config_map, pod
from tests.sandbox.wire import MAPS, PODS, serving

NODES = "/api/v1/nodes"
CORDON = b'{"line": "cordon worker"}'


def page_token(sandbox):
    return sandbox.page_url.split("/")[-2]


def ask_page(sandbox, method, path, body=None, **headers):
    with closing(HTTPConnection(urlsplit(sandbox.page_url).netloc, timeout=60)) as connection:
        connection.request(method, path, body, {"Content-Type": "application/json"} | headers)
        return connection.getresponse()


def wrong_credentials(sandbox):
    tokens = ("", "é", sandbox.token[:-1], sandbox.token + "0", page_token(sandbox))
    return [{}, *({"Authorization": f"Bearer {token}"} for token in tokens)]


def test_no_secret_is_given_without_the_token(wire):
    secret = {"metadata": {"name": "db"}, "data": {"password": base64.b64encode(b"planted").decode()}}
    wire.must("POST", "/api/v1/namespaces/default/secrets", secret)
    wire.must("POST", PODS, pod("p", {"app": "p"}, cpu=None))
    for credentials in wrong_credentials(wire.sandbox):
        wire.credentials = credentials
        for path in ("/api/v1/secrets", "/api/v1/pods", f"{PODS}?watch=1", "/apis", "/version", "/ui/update"):
            code, status = wire.send("GET", path)
            assert (code, status["kind"], status["message"]) == (401, "Status", "Unauthorized")


def test_nothing_is_changed_without_the_token(wire):
    right, before = wire.credentials, wire.version()
    for credentials in wrong_credentials(wire.sandbox):
        wire.credentials = credentials
        assert wire.send("DELETE", f"{NODES}/worker").code == 401
        assert wire.send("POST", MAPS, config_map("c")).code == 401
        assert wire.send("POST", STEP_PATH, {"line": "cordon worker", "folder": "/"}).code == 401
    wire.credentials = right
    assert wire.version() == before
    assert "worker" in wire.names(NODES)


def test_the_page_needs_its_own_token(wire, podplan_sandbox):
    before, token = wire.version(), page_token(podplan_sandbox)
    for root in ("", "/ui", f"/ui/{token[:-1]}", f"/ui/{token}0", f"/ui/{podplan_sandbox.token}"):
        assert [ask_page(podplan_sandbox, "GET", f"{root}/{path}").status for path in ("", "update")] == [401, 401]
        assert ask_page(podplan_sandbox, "POST", f"{root}/step", CORDON).status == 401
    assert wire.version() == before


def test_the_pages_port_does_not_serve_the_api(podplan_sandbox, wire):
    assert ask_page(podplan_sandbox, "GET", NODES, **wire.credentials).status == 401
    assert ask_page(podplan_sandbox, "GET", f"/ui/{page_token(podplan_sandbox)}{NODES}").status == 404


def test_the_printed_address_opens_the_page_and_is_passed_to_no_other(tmp_path):
    with serving(tmp_path / "kubeconfig") as wire:
        address = urlsplit(wire.sandbox.page_url)
        response = ask_page(wire.sandbox, "GET", address.path)
    assert (address.scheme, address.hostname, response.status) == ("http", "127.0.0.1", 200)
    assert (response.headers["Referrer-Policy"], response.headers["Set-Cookie"]) == ("same-origin", None)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.com"},
        {"Host": "localhost.example.com"},
        {"Origin": "http://example.com"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_other_sites_are_refused(wire, podplan_sandbox, headers):
    before = wire.version()
    assert wire.send("POST", MAPS, config_map("c"), headers=headers).code == 403
    assert ask_page(podplan_sandbox, "POST", f"/ui/{page_token(podplan_sandbox)}/step", CORDON, **headers).status == 403
    assert wire.version() == before


def test_the_private_key_is_left_in_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path = tmp_path / "kubeconfig"
    with server.in_background(server.start_session(open_cluster([], Settings()), speed=0), path) as sandbox:
        assert sandbox.step("wait 1s").ok
        assert list(tmp_path.iterdir()) == [path]
        assert b"PRIVATE KEY" not in kubeconfig.read(path).certificate_authority + path.read_bytes()


def test_a_step_is_not_sent_to_another_server_on_the_same_port(tmp_path, podplan_sandbox, podplan_cli, wire):
    before, stale = wire.version(), tmp_path / "stale"
    with serving(tmp_path / "kubeconfig") as earlier:
        stale.write_text(earlier.sandbox.kubeconfig.read_text().replace(earlier.sandbox.url, podplan_sandbox.url))
    done = podplan_cli("step", "--kubeconfig", stale, "cordon worker")
    assert (done.exit_code, "no sandbox answers" in done.stderr, wire.version()) == (2, True, before)
