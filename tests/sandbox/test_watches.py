import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from podplan.sandbox import server, watch_cache
from podplan.sandbox.rest import watch
from podplan.simulator.load.loader import Settings, open_cluster
from tests.manifests import config_map, pod
from tests.sandbox.wire import MAPS, MERGE, PODS, Wire

WRITERS, ROUNDS = 20, 3


def test_twenty_writers_lose_no_update_and_watchers_see_each_once(wire):
    version = wire.must("POST", MAPS, config_map("counter", n="0"))["metadata"]["resourceVersion"]
    watchers = [wire.watch(f"{MAPS}?resourceVersion={version}") for _ in range(3)]

    def count(_):
        own, done = Wire(wire.sandbox), 0
        while done < ROUNDS:
            counter = own.get(f"{MAPS}/counter")
            counter["data"]["n"] = str(int(counter["data"]["n"]) + 1)
            code = own.send("PUT", f"{MAPS}/counter", counter).code
            assert code in (200, 409)
            done += code == 200
        own.connection.close()

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(count, range(WRITERS)))
    wire.must("DELETE", f"{MAPS}/counter")
    total = WRITERS * ROUNDS
    expected = [("MODIFIED", str(n)) for n in range(1, total + 1)] + [("DELETED", str(total))]
    for watcher in watchers:
        assert [(event["type"], event["object"]["data"]["n"]) for event in islice(watcher, total + 1)] == expected


def test_an_object_enters_and_leaves_a_selection(wire):
    watcher = wire.watch(f"{MAPS}?labelSelector=tier=web")
    wire.must("POST", MAPS, config_map("c"))
    for labels in ({"tier": "web"}, {"more": "x"}, {"tier": "db"}):
        wire.must("PATCH", f"{MAPS}/c", {"metadata": {"labels": labels}}, MERGE)
    assert [event["type"] for event in islice(watcher, 3)] == ["ADDED", "MODIFIED", "DELETED"]


def test_bookmarks_end_the_initial_events_and_the_watch(wire):
    options = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&timeoutSeconds=1"
    events = list(wire.watch(f"/api/v1/nodes?{options}"))
    assert [event["type"] for event in events] == ["ADDED"] * 4 + ["BOOKMARK"] * 2
    assert events[4]["object"]["metadata"]["annotations"] == {"k8s.io/initial-events-end": "true"}
    assert events[5]["object"]["metadata"] == {"resourceVersion": wire.version()}


@pytest.mark.parametrize(("limit", "value"), [("MAX_CHANGES", 3), ("MAX_BYTES", 400)])
def test_a_forgotten_version_is_gone(wire, monkeypatch, limit, value):
    monkeypatch.setattr(watch_cache, limit, value)
    version = wire.version()
    for number in range(6):
        wire.must("POST", MAPS, config_map(f"c{number}"))
    [event] = wire.watch(f"{MAPS}?resourceVersion={version}")
    assert (event["type"], event["object"]["code"]) == ("ERROR", 410)
    assert list(wire.watch(f"{PODS}?resourceVersion={version}&timeoutSeconds=1")) == []


def test_a_watcher_that_stops_reading_is_dropped(wire, monkeypatch):
    monkeypatch.setattr(watch, "WRITE_TIMEOUT_SECONDS", 0.05)
    writes, size = 40, 900_000
    with wire.sandbox.ssl_context.wrap_socket(socket.socket(), server_hostname="localhost") as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.settimeout(30)
        deaf.connect((wire.connection.host, wire.connection.port))
        headers = f"Host: localhost\r\nAuthorization: Bearer {wire.sandbox.token}\r\n"
        deaf.sendall(f"GET {MAPS}?watch=1 HTTP/1.1\r\n{headers}\r\n".encode())
        assert deaf.recv(12) == b"HTTP/1.1 200"
        for number in range(writes):
            wire.must("POST", MAPS, config_map(f"c{number}", bulk="x" * size))
        list(wire.watch(f"{PODS}?timeoutSeconds=1"))
        received = sum(map(len, iter(lambda: deaf.recv(2**20), b"")))
    assert received < writes * size / 2


def _tolerant_for(wire, seconds):
    toleration = {"key": "going", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}
    wire.must("POST", PODS, pod("guest", {"app": "guest"}, cpu=None, nodeName="worker", tolerations=[toleration]))
    watcher = wire.watch(PODS)
    wire.must("PATCH", "/api/v1/nodes/worker", {"spec": {"taints": [{"key": "going", "effect": "NoExecute"}]}}, MERGE)
    return watcher


def test_a_stopped_clock_moves_only_by_steps(wire, podplan_sandbox):
    _tolerant_for(wire, 30)
    podplan_sandbox.step("wait 29s")
    assert wire.names(PODS) == ["guest"]
    podplan_sandbox.step("wait 1s")
    assert wire.names(PODS) == []


def test_a_running_clock_fires_timers_with_no_request(tmp_path):
    session = server.start_session(open_cluster([], Settings()), speed=1000)
    with server.in_background(session, tmp_path / "kubeconfig") as sandbox:
        assert "DELETED" in (event["type"] for event in _tolerant_for(Wire(sandbox), 300))
