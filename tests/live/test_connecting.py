"""podplan connects as kubectl does. Every server and proxy here is the test's own, on loopback."""

import base64
import json
import os
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading

import pytest
import trustme

from podplan.live.client.address import Address
from podplan.live.client.login import log_in
from tests.live.stand_in import StandIn, status, write_kubeconfig
from tests.manifests import listing, node, pod, stored

ANSWER = """
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr("podplan.live.client.reading.BACKOFF_SECONDS", ())


@pytest.fixture
def serving():
    """`serving(server)` runs a server until the test ends."""
    servers = []

    def start(server):
        server.daemon_threads = True
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def plugin(tmp_path, script, **settings):
    """Return a user whose plugin runs `script`, which sets `status`."""
    (file := tmp_path / "plugin.py").write_text(f"import json, os, sys, time\n{script}\n{ANSWER}")
    command = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": [str(file)]}
    return {"exec": command | settings}


def authorization():
    return log_in(Address()).headers.get("Authorization")


@pytest.mark.parametrize("before", [["-n", "check"], ["--namespace=check"], ["-ncheck", "-R"]])
def test_options_may_come_before_the_command(podplan_cli, before):
    dump = json.dumps(listing(node("n"), pod("check/p", cpu="9"), pod("default/p", cpu="9")))
    run = podplan_cli(*before, "-c", "-", "why", "p", "-o", "json", stdin=dump)
    assert [found["namespace"] for found in run.json()["pods"]] == ["check"]


@pytest.mark.parametrize("before", [["--namespce=shop"], ["--namespce", "shop"]])
def test_an_unknown_option_before_the_command_is_refused(podplan_cli, before):
    run = podplan_cli(*before, "why", "-c", "-")
    assert run.exit_code == 2
    assert "--namespce" in run.stderr


def test_impersonation_is_sent_and_repeated_in_suggested_commands(podplan_cli, server):
    server.items.update(nodes=[stored(node("n"))], pods=[stored(pod("bare", cpu="1", nodeName="n"))])
    flags = "--as ann --as-group dev --as-group ops --as-uid 7"
    run = podplan_cli(*flags.split(), "check", "--live", "--rules", "drain-blocked")
    assert {(r.headers["Impersonate-User"], r.headers["Impersonate-Uid"]) for r in server.requests} == {("ann", "7")}
    assert f"podplan what-if --live {flags} 'kubectl {flags} drain n " in run.stdout
    assert podplan_cli("what-if", "--live", f"kubectl {flags} cordon n").exit_code == 0


def test_each_flag_replaces_its_own_field_of_the_kubeconfig(server):
    user = {"as": "ann", "as-groups": ["dev"], "as-uid": "7", "as-user-extra": {"acme.com/project": ["a", "b"]}}
    write_kubeconfig(server.kubeconfig, server.url, user)
    headers = log_in(Address(as_group=("ops", "qa"))).headers
    names = ("User", "Group", "Uid", "Extra-acme.com%2Fproject")
    assert [headers.getlist(f"Impersonate-{name}") for name in names] == [["ann"], ["ops", "qa"], ["7"], ["a", "b"]]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--as", "ann"], "--as is for a real cluster"),
        (["--live", "--as", ""], "--as cannot be empty"),
        (["--live", "--as-group", "dev"], "add --as"),
        (["--live", "--user", "typo"], "one of: test"),
    ],
)
def test_an_identity_that_cannot_be_used_contacts_no_server(podplan_cli, server, flags, words):
    run = podplan_cli("why", *flags)
    assert (run.exit_code, server.requests) == (2, [])
    assert words in run.stderr


def test_empty_and_missing_kubeconfigs_are_skipped(server, tmp_path, monkeypatch):
    (tmp_path / "empty").write_text("# nothing yet\n")
    write_kubeconfig(tmp_path / "other", server.url, {"token": "other"}, name="other")
    names = ("empty", "missing", "kubeconfig", "other")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in names))
    assert authorization() == "Bearer first"
    assert log_in(Address(user="other")).headers["Authorization"] == "Bearer other"


@pytest.mark.parametrize(
    ("user", "token"),
    [
        ({"token": "stale", "tokenFile": "token"}, "fresh"),
        ({"token": "stale", "tokenFile": "missing"}, "stale"),
        ({"token": "", "tokenFile": "token", "exec": None, "auth-provider": None}, "fresh"),
        ({"token": "stale", "exec": {"command": "./never-run"}}, "stale"),
    ],
)
def test_which_credential_wins(server, tmp_path, user, token):
    (tmp_path / "token").write_text("fresh\n")
    write_kubeconfig(server.kubeconfig, server.url, user)
    assert authorization() == f"Bearer {token}"


@pytest.mark.parametrize(
    ("server", "cluster", "scheme", "token"),
    [
        ("http://cluster.invalid", {}, "http", None),
        ("cluster.invalid:6443", {}, "http", None),
        ("cluster.invalid:6443", {"insecure-skip-tls-verify": True}, "https", "Bearer first"),
    ],
)
def test_credentials_cross_a_network_only_under_tls(tmp_path, server, cluster, scheme, token):
    write_kubeconfig(tmp_path / "kubeconfig", server, **cluster)
    login = log_in(Address())  # this makes no request
    assert (login.server.scheme, login.headers.get("Authorization")) == (scheme, token)


@pytest.mark.parametrize("plural", ["pods", "nodes"])
def test_a_404_for_pods_or_nodes_is_an_error(podplan_cli, server, plural):
    server.interfere = lambda request: status(404) if request.path.endswith(plural) else None
    run = podplan_cli("snapshot", "--live")
    assert (run.exit_code, run.stdout) == (2, "")
    assert f"{plural} cannot be listed" in run.stderr


def test_a_plugins_prompt_is_shown_while_it_waits(server, tmp_path):
    script = """
print("open https://login.example.com/device?secret=hunter2 and enter ABCD", file=sys.stderr)
while not os.path.exists("signed-in"): time.sleep(0.01)
status = {"token": "t"}
"""
    variables = [{"name": "ISSUER", "value": "https://login.example.com"}, {"name": "SECRET", "value": "hunter2"}]
    write_kubeconfig(server.kubeconfig, server.url, plugin(tmp_path, script, env=variables))
    (folder := tmp_path / "elsewhere").mkdir()  # a plugin runs in the user's folder, not in the kubeconfig's
    command = [sys.executable, "-m", "podplan", "snapshot", "--live", "out.json"]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        prompt = process.stderr.readline()
        (folder / "signed-in").touch()
        assert process.wait() == 0
    assert prompt == "open https://login.example.com/device?secret=*** and enter ABCD\n"


@pytest.mark.parametrize(
    ("mode", "terminal", "interactive"),
    [("IfAvailable", True, True), ("IfAvailable", False, False), ("Never", True, False), ("Always", True, True)],
)
def test_interactive_mode_depends_on_standard_input(server, tmp_path, monkeypatch, mode, terminal, interactive):
    script = "status = {'token': str(json.loads(os.environ['KUBERNETES_EXEC_INFO'])['spec']['interactive'])}"
    write_kubeconfig(server.kubeconfig, server.url, plugin(tmp_path, script, interactiveMode=mode))
    monkeypatch.setattr(sys.stdin, "isatty", lambda: terminal)
    assert authorization() == f"Bearer {interactive}"


def test_a_plugin_that_needs_a_terminal_says_so(podplan_cli, server, tmp_path):
    write_kubeconfig(server.kubeconfig, server.url, plugin(tmp_path, "", interactiveMode="Always"))
    assert "standard input is not a terminal" in podplan_cli("why", "--live").stderr


def test_a_plugin_does_not_consume_piped_manifests(server, tmp_path):
    server.items.update(nodes=[stored(node("n"))])
    write_kubeconfig(server.kubeconfig, server.url, plugin(tmp_path, "status = {'token': 't' + sys.stdin.read()}"))
    command = [sys.executable, "-m", "podplan", "place", "--live", "-f", "-", "-o", "json"]
    done = subprocess.run(command, input=json.dumps(pod("p")), capture_output=True, text=True, check=True)
    assert [found["name"] for found in json.loads(done.stdout)["pods"]] == ["p"]


def test_a_plugin_is_told_the_cluster_and_may_give_a_certificate_with_its_token(podplan_cli, serving, tmp_path):
    authority, secure = trustme.CA(), StandIn()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    secure.socket = tls.wrap_socket(secure.socket, server_side=True)
    serving(secure)
    client = authority.issue_cert("ann")
    pair = {"clientCertificateData": client.cert_chain_pems[0], "clientKeyData": client.private_key_pem}
    script = f"""
cluster = json.loads(os.environ['KUBERNETES_EXEC_INFO'])['spec']['cluster']
status = {{'token': cluster['certificate-authority-data']}} | { ({k: v.bytes().decode() for k, v in pair.items()}) }
"""
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    user, url = plugin(tmp_path, script, provideClusterInfo=True), secure.url.replace("http", "https")
    write_kubeconfig(tmp_path / "kubeconfig", url, user, **{"certificate-authority": "ca.crt"})
    assert podplan_cli("snapshot", "--live").exit_code == 0
    token = secure.requests[0].headers["Authorization"].removeprefix("Bearer ")
    assert base64.b64decode(token) == authority.cert_pem.bytes()


class Socks(socketserver.BaseRequestHandler):
    """A SOCKS5 proxy that notes the name it is asked for, and always connects to the stand-in."""

    def handle(self):
        client = self.request
        client.recv(16)
        client.sendall(b"\5\0")
        self.server.names.add(client.recv(512)[5:-2])
        client.sendall(b"\5\0\0\1" + bytes(6))
        with socket.create_connection(self.server.target) as target:
            while True:
                source = select.select([client, target], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (target if source is client else client).sendall(data)


def test_a_socks_proxy_resolves_the_servers_name_whatever_no_proxy_says(podplan_cli, server, serving, monkeypatch):
    proxy = serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks))
    proxy.names, proxy.target = set(), server.server_address
    monkeypatch.setenv("no_proxy", "*")
    url = f"http://localhost:{server.server_port}"
    write_kubeconfig(server.kubeconfig, url, **{"proxy-url": f"socks5://127.0.0.1:{proxy.server_address[1]}"})
    assert podplan_cli("snapshot", "--live").exit_code == 0
    assert proxy.names == {b"localhost"}


def test_an_http_proxy_gets_its_password(podplan_cli, server):
    write_kubeconfig(server.kubeconfig, server.url, **{"proxy-url": server.url.replace("//", "//ann:a%2Fb@")})
    assert podplan_cli("snapshot", "--live").exit_code == 0
    assert server.requests[0].headers["proxy-authorization"] == f"Basic {base64.b64encode(b'ann:a/b').decode()}"


def test_the_environments_proxy_is_not_for_loopback(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", server.url)
    assert not log_in(Address()).has_proxy
    write_kubeconfig(server.kubeconfig, "http://cluster.invalid")
    assert log_in(Address()).has_proxy


def test_in_a_pod_the_service_account_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr("podplan.live.client.kubeconfig.SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "6443")
    for name in ("token", "ca.crt"):
        (tmp_path / name).write_text("mounted")
    login = log_in(Address(as_user="ann"))  # this makes no request
    assert (login.server.url, login.headers["Authorization"]) == ("https://[::1]:6443", "Bearer mounted")
    assert login.headers["Impersonate-User"] == "ann"
