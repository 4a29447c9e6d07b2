"""No output shows a credential."""

import sys

import pytest

from tests.live.running import scheduler
from tests.live.stand_in import DROP, status, write_kubeconfig
from tests.reference.control_plane import wait_for


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr("podplan.live.client.reading.BACKOFF_SECONDS", ())


def with_password(url, password="hunter2"):
    return url.replace("//", f"//admin:{password}@")


def error_of(podplan_cli, command="why"):
    run = podplan_cli(command, "--live")
    assert run.exit_code == 2
    assert "hunter2" not in run.stdout + run.stderr
    return run.stderr


def test_the_scheduler_names_its_server_without_the_password(server, tmp_path):
    write_kubeconfig(server.kubeconfig, with_password(server.url))
    log = tmp_path / "log"
    with scheduler(server.kubeconfig, log):
        wait_for(lambda: f"at {server.url}" in log.read_text(), "the first line")
    assert "hunter2" not in log.read_text()


@pytest.mark.parametrize("command", ["why", "snapshot", "scheduler"])
@pytest.mark.parametrize("answer", [DROP, status(401)])
def test_an_error_names_the_server_without_the_password(podplan_cli, server, command, answer):
    write_kubeconfig(server.kubeconfig, with_password(server.url) + "/hunter2")
    server.interfere = lambda request: answer
    assert server.url in error_of(podplan_cli, command)


def test_a_tls_error_names_the_server_without_the_password(podplan_cli, server, tmp_path):
    (authority := tmp_path / "ca.crt").write_text("not a certificate")
    url = server.url.replace("http", "https")
    write_kubeconfig(server.kubeconfig, with_password(url), **{"certificate-authority": str(authority)})
    assert f"TLS with {url} failed" in error_of(podplan_cli)


@pytest.mark.parametrize("field", ["server", "proxy"])
@pytest.mark.parametrize("password", ["hunter2/x", "hunter2#x", "1/hunter2", "1?hunter2"])
def test_a_malformed_url_is_not_quoted(podplan_cli, server, monkeypatch, field, password):
    monkeypatch.setenv("no_proxy", "")
    malformed = with_password(server.url, password)
    if field == "server":
        write_kubeconfig(server.kubeconfig, malformed)
    else:
        write_kubeconfig(server.kubeconfig, server.url, **{"proxy-url": malformed})
    assert f"the {field} of context test is not a valid URL" in error_of(podplan_cli)


def test_a_failing_proxy_is_not_quoted(podplan_cli, server, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    write_kubeconfig(server.kubeconfig, server.url, **{"proxy-url": with_password(server.url)})
    server.interfere = lambda request: DROP
    assert "cannot be reached" in error_of(podplan_cli)


def test_a_malformed_token_is_not_quoted(podplan_cli, server):
    write_kubeconfig(server.kubeconfig, server.url, {"token": "hunter2\nhunter2"})
    assert "token of context test is malformed" in error_of(podplan_cli)


def test_a_plugin_that_repeats_its_secrets_is_quoted_without_them(podplan_cli, server, tmp_path):
    (script := tmp_path / "plugin.py").write_text("import os, sys; sys.exit(f'denied {sys.argv} {os.getenv(\"KEY\")}')")
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": sys.executable,
        "args": [str(script), "--client-secret=hunter2a", "--password", "hunter2b"],
        "env": [{"name": "KEY", "value": "hunter2c"}],
    }
    write_kubeconfig(server.kubeconfig, server.url, {"exec": plugin})
    assert "--client-secret=***" in error_of(podplan_cli)
